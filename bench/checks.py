"""Checks that retread prints what perf prints, so that the two are timed on the same work.

What perf printed is remembered as a checksum or a summary until perf or the input changes.
"""

import re
from collections.abc import Iterable
from contextlib import closing
from itertools import zip_longest

from context import Bench, BenchError, Command, piped, show


def line_count(bench: Bench, command: Command) -> int:
    return int(bench.output(piped(command, "wc -l")))


def checksum(bench: Bench, command: Command) -> str:
    result = bench.output(piped(command, "cksum"))
    if result.split()[1] == "0":
        raise BenchError(f"{show(command)} printed nothing")
    return result


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise BenchError(f"{what}: {found!r}, where {expected!r} was expected")


def same_output(bench: Bench, ours: Command, theirs: Command) -> None:
    if checksum(bench, ours) == bench.cached_value(theirs, lambda: checksum(bench, theirs)):
        return
    with closing(bench.lines(ours)) as our_lines, closing(bench.lines(theirs)) as their_lines:
        for number, (our, their) in enumerate(zip_longest(our_lines, their_lines), 1):
            if our != their:
                raise BenchError(
                    f"line {number} differs: {show(ours)}\n  retread {our!r}\n  perf    {their!r}"
                )
    raise BenchError(f"the output differs from run to run: {show(ours)}")


def matches(lines: Iterable[bytes], pattern: bytes) -> list[str]:
    return [b" ".join(found.groups()).decode() for found in map(re.compile(pattern).match, lines) if found]


def same_percentages(bench: Bench, ours: Command, theirs: Command) -> None:
    """For annotate, where the text of an instruction is the disassembler's own."""

    def percentages(command: Command) -> list[str]:
        return sorted(matches(bench.lines(command), rb" +(?!0\.00)(\d+\.\d\d) +: +([0-9a-f]+):"))

    expected = bench.cached_value(theirs, lambda: percentages(theirs))
    expect("perf annotated some instructions", bool(expected), True)
    expect("percentages that only one has", sorted(set(percentages(ours)) ^ set(expected))[:10], [])


def covers_instructions(bench: Bench, ours: Command, theirs: Command) -> float:
    """For perf's CoreSight script, which loses instructions. Returns the part of ours that it printed."""

    def addresses(command: Command) -> list[str]:
        return matches(bench.lines(command), rb"\t +([0-9a-f]+):\t")

    expected, found = bench.cached_value(theirs, lambda: addresses(theirs)), addresses(ours)
    rest = iter(found)
    expect("perf's script printed instructions", bool(expected), True)
    expect(
        "the first of its instructions that retread lacks",
        next((a for a in expected if a not in rest), None),
        None,
    )
    return len(expected) / len(found)
