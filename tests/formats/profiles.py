"""Reads the profile formats, and works out from a true path what they should hold."""

import re
import struct
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from support.machine import needs_capture
from support.toolchain import run_tool

PROGRAMS = Path(__file__).parent / "programs"
MACHINE = [PROGRAMS / "machine.c", PROGRAMS / "shapes.c"]
# Loading the C++ library would take most of a capture.
ORDERS = [PROGRAMS / "orders.cc", "-static-libstdc++", "-static-libgcc", "-Wl,--gc-sections,--as-needed"]
OUTSIDE = None


@dataclass
class Edges:
    branches: Counter = field(default_factory=Counter)  # by (from, to)
    ranges: Counter = field(default_factory=Counter)  # by (first, last)

    def __add__(self, other):
        return Edges(self.branches + other.branches, self.ranges + other.ranges)

    def spread(self, code):
        """How often each instruction ran, and how often it fell through to the next."""
        ran, fell = Counter(), Counter()
        for (at, last), count in self.ranges.items():
            while at < last:
                ran[at] += count
                fell[at] += count
                at += code[at].size
            ran[at] += count
        return ran, fell


def read_bolt(text):
    edges = Edges()
    for kind, *ends, count in (line.split()[:4] for line in text.splitlines()):
        key = tuple(OUTSIDE if end == "X:0" else int(end, 16) for end in ends)
        {"B": edges.branches, "F": edges.ranges, "f": edges.ranges}[kind][key] += int(count)
    return edges


def read_llvm(text, base):
    edges, lines = Edges(), iter(text.splitlines())
    for counts, arrow in ((edges.ranges, "-"), (edges.branches, "->")):
        for _ in range(int(next(lines))):
            ends, count = next(lines).split(":")
            start, end = ((int(at, 16) + base) % 2**64 for at in ends.split(arrow))
            assert (start, end) not in counts
            counts[OUTSIDE if start == 1 else start, end] = int(count)
    assert not list(lines)
    return edges


def read_drcov(data):
    """The (address, size) of each block, by the path of its module."""
    head, count, table = re.split(rb"BB Table: (\d+) bbs\n", data, maxsplit=1)
    version, _, title, columns, *rows = head.decode().splitlines()
    assert (version, title) == ("DRCOV VERSION: 2", f"Module Table: version 2, count {len(rows)}")
    modules = [dict(zip(columns[9:].split(", "), row.strip().split(", "), strict=True)) for row in rows]
    blocks = defaultdict(list)
    for start, size, number in struct.iter_unpack("<IHH", table):
        module = modules[number]
        assert int(module["id"]) == number and start + size <= int(module["end"], 16) - int(
            module["base"], 16
        )
        blocks[module["path"]].append((int(module["base"], 16) + start, size))
    assert sum(map(len, blocks.values())) == int(count)
    return blocks


@dataclass
class Coverage:
    lines: dict = field(default_factory=dict)  # the count by (path, line)
    functions: dict = field(default_factory=dict)  # the count by (path, line, name)
    branches: dict = field(default_factory=dict)  # the counts by (path, line), with None for a '-'

    def calls(self, name):
        (count,) = (count for (*_, each), count in self.functions.items() if each == name)
        return count

    def at(self, path, words):
        """The count of the line of PATH that has WORDS."""
        (number,) = (n for n, line in enumerate(path.read_text().splitlines(), 1) if words in line)
        return self.lines[str(path), number]


def read_lcov(text):
    found = Coverage()
    for record in text.split("end_of_record\n")[:-1]:
        values = defaultdict(list)
        for line in record.splitlines():
            key, value = line.split(":", 1)
            values[key].append(value if key == "SF" else value.split(","))
        (path,), starts = values["SF"], {name: int(line) for line, name in values["FN"]}
        assert len(starts) == len(values["FN"]) and path not in {each for each, _ in found.lines}
        found.lines |= {(path, int(line)): int(count) for line, count in values["DA"]}
        found.functions |= {(path, starts[name], name): int(count) for count, name in values["FNDA"]}
        for line, _, _, count in values["BRDA"]:
            found.branches.setdefault((path, int(line)), []).append(None if count == "-" else int(count))
        for total, key, column in (("L", "DA", 1), ("FN", "FNDA", 0), ("BR", "BRDA", 3)):
            counts = [value[column] for value in values[key]]
            assert values[f"{total}F"] == [[str(len(counts))]]
            assert values[f"{total}H"] == [[str(sum(count not in ("0", "-") for count in counts))]]
    return found


@dataclass
class Instruction:
    size: int
    always_branches: bool = False


def read_x86(program):
    listing = run_tool("objdump", "-d", "--insn-width=16", program)
    return {
        int(at, 16): Instruction(len(code.split()), bool(re.match(r"(\w+ +)*(jmp|call|ret)\b", text)))
        for at, code, text in re.findall(r"^ *(\w+):\t(.*?)\t(.*)", listing, re.M)
    }


def code_segment(program):
    """Its offset in the file and its address."""
    found = re.search(r"LOAD +(\w+) (\w+) .* R E ", run_tool("readelf", "-lW", program))
    return int(found[1], 16), int(found[2], 16)


def llvm_base(program):
    return code_segment(program)[1] & ~0xFFF


def edges_of(paths, code, handlers=()):
    """PATHS have an ELF address or OUTSIDE for each instruction of a thread. No branch leads to HANDLERS."""
    edges = Edges()
    for path in paths:
        first = path[0]
        for at, to in pairwise(path):
            if at is to is OUTSIDE or (at and to == at + code[at].size and not code[at].always_branches):
                continue
            if to not in handlers:
                edges.branches[at, to] += 1
            if at:
                edges.ranges[first, at] += 1
            first = to
        if path[-1]:
            edges.ranges[first, path[-1]] += 1
    return edges


class Run:
    """A recording: with a COMMAND, a new capture of that with its true path."""

    def __init__(self, retread, data, command=(), *options):
        self.retread, self.data = retread, data
        if command:
            needs_capture()
            self.printed = retread("capture", "-o", data, "--path", f"{data}.path", *options, "--", *command)

    def __call__(self, name, *options):
        done = self.retread.run("script", "-i", self.data, "--format", name, *options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def paths(self, program):
        """The path of each thread, by its ID, in the addresses of PROGRAM."""
        text = self.retread("script", "-i", self.data, "--no-itrace", "--show-mmap-events")
        offset, address = code_segment(program)
        pattern = rf"\[(\w+)\((\w+)\) @ (\w+) .* r-xp {re.escape(str(program))}$"
        maps = [[int(number, 16) for number in found] for found in re.findall(pattern, text, re.M)]
        paths, known = defaultdict(list), {}
        for tid, at in map(str.split, Path(f"{self.data}.path").read_text().splitlines()):
            if at not in known:
                inside = (
                    int(at, 16) - start + base
                    for start, size, base in maps
                    if 0 <= int(at, 16) - start < size
                )
                known[at] = next((position - offset + address for position in inside), OUTSIDE)
            paths[int(tid)].append(known[at])
        return paths

    def edges(self, program, tid=None):
        handlers = [int(at, 16) for at in re.findall(r"(\w+) t on_signal$", run_tool("nm", program), re.M)]
        paths = self.paths(program)
        return edges_of([paths[tid]] if tid else paths.values(), read_x86(program), handlers)


def build(path, *arguments, compiler="gcc"):
    """Binding at the start makes captures shorter."""
    run_tool(compiler, "-g", "-pthread", "-Wl,-z,now", "-o", path, *arguments)
    return path


def drcov_of(run, *options):
    """Text mode would change its line ends."""
    with open(f"{run.data}.drcov", "wb") as file:
        run.retread("script", "-i", run.data, "--format", "drcov", *options, stdout=file)
    return read_drcov(Path(file.name).read_bytes())
