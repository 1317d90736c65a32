"""Writes the manual pages in roff."""

from help_text import Command, Option

DESCRIPTION = """\
retread prints the instructions in an Intel PT, branch-stack, Arm CoreSight or Arm SPE recording, disassembled
and with symbols and source lines, for x86, Arm, PowerPC, RISC-V and s390x. It takes the place of perf script
and perf annotate, and can trace an x86-64 program in software where there is no trace hardware."""


def escape(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def option_lines(option: Option) -> list[str]:
    spellings = [f"--[no-]{option.name}" if option.negatable and s[1] == "-" else s for s in option.spellings]
    line = ", ".join(f"\\fB{escape(spelling)}\\fR" for spelling in spellings)
    if option.value:
        value = f"\\fI{escape(option.value)}\\fR"
        line += f"[={value}]" if option.optional else f" {value}"
    return [".TP", line, escape(option.help)]


def page(command: Command, version: str, body: list[str], related: list[str], manual: str) -> str:
    words = f"retread {command.name}".strip()
    title = words.replace(" ", "-")
    lines = [
        f'.TH {title.upper()} 1 "" "retread {version}" "retread manual"',
        ".nh",
        ".ad l",
        ".SH NAME",
        f"{title} \\- {command.summary[0].lower()}{command.summary[1:]}",
        ".SH SYNOPSIS",
        f".B {escape(words)}",
        escape(command.synopsis),
        *body,
    ]
    for heading, section in command.sections.items():
        name, _, rest = heading.partition(",")
        lines += [f".SH {name.upper()}", *([escape(heading + ":"), ".PP"] if rest else [])]
        lines += [".nf", *map(escape, section), ".fi"]
    lines += [".SH SEE ALSO", ", ".join(f"\\fB{escape(name)}\\fR(1)" for name in related)]
    return "\n".join([*lines, ".PP", f"The full manual is in \\fI{escape(manual)}\\fR.", ""])


def man_pages(program: Command, commands: list[Command], version: str, manual: str) -> dict[str, str]:
    """Maps the name of each page to its text. MANUAL is the directory that docs/ is installed in."""
    overview = [".SH DESCRIPTION", *map(escape, DESCRIPTION.splitlines()), ".SH COMMANDS"]
    pages = {}
    for command in commands:
        overview += [".TP", f".B {escape(command.name)}", escape(command.summary + ".")]
        options = [".SH OPTIONS", *(line for option in command.options for line in option_lines(option))]
        pages[f"retread-{command.name}.1"] = page(command, version, options, ["retread"], manual)
    related = [*(f"retread-{command.name}" for command in commands), "perf-record"]
    return pages | {"retread.1": page(program, version, overview, related, manual)}
