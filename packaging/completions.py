"""Writes the completion scripts for bash and zsh."""

import re
from shlex import quote

from help_text import Command, Option

# Where COMPREPLY stays empty, `-o default` offers file names.
BASH = """\
# bash completion for retread

_retread() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=
    # bash makes a word of the "=" in --name=value.
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    elif [[ $current == -* ]]; then
        previous=-
    fi
    ((COMP_CWORD > 1)) || previous=first

    case "${COMP_WORDS[1]} $previous" in
@CASES@
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _retread retread
"""

ZSH = """\
#compdef retread

_retread_program() {
    # _arguments leaves the "--" in place when no option came before it.
    if [[ $words[1] == -- ]]; then
        shift words
        ((CURRENT--))
    fi
    _normal
}

if ((CURRENT == 2)) || [[ $CURRENT == 3 && $words[2] == help ]]; then
    local -a commands=(
@COMMANDS@
    )
    _describe command commands
    return
fi

shift words
((CURRENT--))
case $words[1] in
@CASES@
esac
"""


def negations(option: Option) -> list[str]:
    return [f"--no-{option.name}"] if option.negatable else []


def bash_cases(command: Command) -> dict[str, str]:
    """Maps patterns of the command and the previous word to what bash does there."""
    spellings = [word for option in command.options for word in option.spellings + negations(option)]
    cases = {quote(f"{command.name} -"): "words=" + quote(" ".join([*spellings, "--help"]))}
    for option in command.options:
        if option.choices:
            pattern = " | ".join(quote(f"{command.name} {spelling}") for spelling in option.spellings)
            cases[pattern] = "words=" + quote(" ".join(option.choices))
    if command.runs_a_program:
        cases[quote(f"{command.name} --")] = 'words=$(compgen -c -- "$current")'
    return cases


def bash_completion(commands: list[Command]) -> str:
    names = " ".join(command.name for command in commands)
    cases = {"*' first'": f"words='{names} help --help --version'", "'help help'": f"words='{names}'"}
    for command in commands:
        cases |= bash_cases(command)
    return BASH.replace(
        "@CASES@", "\n".join(f"    {pattern}) {action} ;;" for pattern, action in cases.items())
    )


def zsh_escape(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", text)


def zsh_specifications(option: Option) -> list[str]:
    description = f"[{zsh_escape(option.help)}]"
    short_mark = long_mark = value = ""
    if option.value:
        short_mark, long_mark = ("-", "=-") if option.optional else ("+", "=")
        action = {"FILE": "_files", "DIR": "_files -/"}.get(option.value, " ")
        action = f"({' '.join(option.choices)})" if option.choices else action
        value = f"{'::' if option.optional else ':'}{zsh_escape(option.value)}:{action}"
    return [
        *(f"*{s}{long_mark if s[1] == '-' else short_mark}{description}{value}" for s in option.spellings),
        *(f"*{spelling}" for spelling in negations(option)),
    ]


def zsh_case(command: Command) -> str:
    specifications = [text for option in command.options for text in zsh_specifications(option)]
    specifications += [
        "(-)--help[show the help]",
        "(-)*::program:_retread_program" if command.runs_a_program else "*: : ",
    ]
    arguments = "".join(f" \\\n        {quote(text)}" for text in specifications)
    return f"{command.name})\n    _arguments -S{arguments}\n    ;;"


def zsh_completion(commands: list[Command]) -> str:
    names = "\n".join("        " + quote(f"{command.name}:{command.summary}") for command in commands)
    return ZSH.replace("@COMMANDS@", names).replace("@CASES@", "\n".join(map(zsh_case, commands)))
