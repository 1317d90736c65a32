"""Reads the output of annotate --stdio, whether retread's or perf's."""

import re
from dataclasses import dataclass, field

INSTRUCTION = re.compile(r"((?: +[\d.]+)+) : +([0-9a-f]+): +(.*)")


@dataclass
class Line:
    numbers: list
    text: str  # with single spaces

    def figure(self, word):
        """The number after WORD in the comment, as text; or None."""
        found = re.search(rf"(?:# |, ){word} ([\d.]+)", self.text)
        return found and found[1]


@dataclass
class Listing:
    heading: str
    name: str = ""
    lines: dict = field(default_factory=dict)  # by address
    source: list = field(default_factory=list)  # (number, text)

    def hot(self, column=0):
        """The numbers that are not zero, by address."""
        return {at: line.numbers[column] for at, line in self.lines.items() if float(line.numbers[column])}

    def find(self, pattern):
        """The one line that matches."""
        (line,) = (line for line in self.lines.values() if re.search(pattern, line.text))
        return line


def parse(output):
    listings = []
    for line in output.splitlines():
        if "Source code & Disassembly" in line:
            listings.append(Listing(line))
        elif not listings:
            continue
        elif found := INSTRUCTION.fullmatch(line):
            listings[-1].lines[int(found[2], 16)] = Line(found[1].split(), " ".join(found[3].split()))
        elif not listings[-1].name and (found := re.search(r"[0-9a-f]+ <(.*)>:$", line)):
            listings[-1].name = found[1]
        elif found := re.fullmatch(r" +: (\d+) +(.*)", line):
            listings[-1].source.append((int(found[1]), found[2]))
    return listings


def by_name(output):
    return {listing.name: listing for listing in parse(output)}


def numbers(output):
    """What must equal perf's output: the headings, in order, and the numbers that are not zero."""
    return [
        (
            one.heading,
            one.name,
            {at: line.numbers for at, line in one.lines.items() if any(map(float, line.numbers))},
        )
        for one in parse(output)
    ]
