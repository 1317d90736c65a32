"""Reads retread's commands and options from its --help, which is printed from the option tables."""

import re
import subprocess
from dataclasses import dataclass

OPTION = re.compile(
    r"^  (?:-(?P<letter>\w),? | {4})(?:--(?P<negatable>\[no-\])?(?P<name>[\w-]+))?"
    r"(?:\[=(?P<optional>\S+)\]| (?P<value>\S+))?\s{2,}(?P<help>.+)$",
    re.MULTILINE,
)


@dataclass
class Option:
    letter: str | None
    name: str | None
    negatable: bool
    value: str | None  # what its value is called
    optional: bool  # the value can be left out, and must follow "="
    help: str

    @property
    def spellings(self) -> list[str]:
        return [dashes + word for dashes, word in (("-", self.letter), ("--", self.name)) if word]

    @property
    def choices(self) -> list[str]:
        return self.value.split("|") if self.value and "|" in self.value else []


@dataclass
class Command:
    name: str
    summary: str
    synopsis: str
    options: list[Option]
    sections: dict[str, list[str]]  # the examples and what follows them, by heading

    @property
    def runs_a_program(self) -> bool:
        return "PROGRAM" in self.synopsis


def paragraphs(retread: str, *words: str) -> list[str]:
    done = subprocess.run([retread, *words, "--help"], check=True, capture_output=True, text=True)
    return done.stdout.rstrip().split("\n\n")


def read_sections(texts: list[str]) -> dict[str, list[str]]:
    return {
        heading.rstrip(":"): [line.removeprefix("  ") for line in lines]
        for heading, *lines in map(str.splitlines, texts)
    }


def read_options(text: str) -> list[Option]:
    options = [
        Option(
            found["letter"],
            found["name"],
            bool(found["negatable"]),
            found["value"] or found["optional"],
            bool(found["optional"]),
            found["help"],
        )
        for found in OPTION.finditer(text)
    ]
    if len(options) != len(re.findall(r"^ {2,6}-", text, re.MULTILINE)):
        raise ValueError(f"cannot read every option in this help text:\n{text}")
    return options


def read_command(retread: str, name: str) -> Command:
    usage, summary, options, *rest = paragraphs(retread, name)
    synopsis = usage.removeprefix(f"usage: retread {name} ")
    return Command(name, summary.rstrip("."), synopsis, read_options(options), read_sections(rest))


def read_program(retread: str) -> tuple[Command, list[Command]]:
    """Returns the help of the program itself, and that of each command."""
    usage, summary, *rest = paragraphs(retread)
    sections = read_sections(rest)
    commands = [read_command(retread, line.split()[0]) for line in sections.pop("Commands")]
    return Command("", summary.rstrip("."), usage.removeprefix("usage: retread "), [], sections), commands
