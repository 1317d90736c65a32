"""Runs tests/library/client.c, which uses libretread as any program would."""

from typing import NamedTuple

from support.program import Program

INSTRUCTION, BRANCH, SAMPLE, GAP = 1, 2, 4, 8
STACKS, INTEL_SYNTAX = 1, 2
IN_PLACE = 16


class Item(NamedTuple):
    kind: int
    flags: int
    time: int
    address: int
    target: int
    period: int
    pid: int
    tid: int
    cpu: int
    depth: int
    error: int
    comm: str
    name: str
    disassembly: str
    function: str
    offset: str
    file: str
    source: str
    line: str
    addresses: str
    fields: str

    @property
    def stack(self):
        return [int(address) for address in self.addresses.split(",")]


def parse_items(text):
    rows = (line.split("\t") for line in text.splitlines())
    return [Item(*map(int, row[:11]), *row[11:]) for row in rows]


class Client:
    """Settings are the members of retread_options and retread_query."""

    def __init__(self, path, home):
        self.program = Program(path, home)

    def run(self, mode, recording, stdin=None, env=None, **settings):
        words = (f"{name}={value}" for name, value in settings.items())
        return self.program.run(mode, recording, *words, stdin=stdin, env=env)

    def __call__(self, mode, recording, **settings):
        done = self.run(mode, recording, **settings)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def items(self, recording, **settings):
        return parse_items(self("list", recording, **settings))

    def check_positions(self, recording, **settings):
        """Seeks, slices and spans must give what one reading does. Returns the size of each slice."""
        assert int(self("seek", recording, **settings))
        *sizes, total = map(int, self("slices", recording, **settings).split())
        *in_spans, _ = map(int, self("spans", recording, **settings).split())
        assert sum(sizes) == sum(in_spans) == total
        return sizes
