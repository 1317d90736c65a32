"""The path that a real program took in a capture, as blocks that can be replayed at other addresses."""

import re
import subprocess
from bisect import bisect_right
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from support.toolchain import run_tool

NOT_TAKEN, TAKEN, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN, SYSTEM_CALL = range(8)
BRANCH = re.compile(rb"(jcc|jmp|call|return|syscall) +(\w+) +(\w+) insn: (.*)")
DIRECT = re.compile(rb"(?:f2 |67 )?e[89b] ")
MAPPING = re.compile(r"MMAP2 .*\[(\w+)\((\w+)\) @ (\w+) .*\]: r-xp (.*)")


class Mapping(NamedTuple):
    start: int
    size: int
    offset: int
    file: Path


class Block(NamedTuple):
    count: int  # of instructions
    exit: int
    following: int
    target: int  # where the flow went


@dataclass
class ProgramPath:
    name: str
    mappings: list  # by address
    entry: int
    blocks: list  # each once
    path: list  # indexes of those

    def moved(self, starts):
        """The same path, had the mappings been at STARTS."""
        old = [mapping.start for mapping in self.mappings]

        def move(address):
            index = bisect_right(old, address) - 1
            return address - old[index] + starts[index]

        return replace(
            self,
            mappings=[each._replace(start=start) for each, start in zip(self.mappings, starts, strict=True)],
            entry=move(self.entry),
            blocks=[Block(count, kind, move(end), move(to)) for count, kind, end, to in self.blocks],
        )

    def whole_calls(self, shortest, longest):
        """Calls of so many blocks, none within another: the index of each one's first block and last."""
        found, open_calls = [], []
        for index, block in enumerate(map(self.blocks.__getitem__, self.path)):
            if block.exit in (CALL, INDIRECT_CALL):
                open_calls.append((index + 1, block.following))
            elif block.exit == RETURN and open_calls and open_calls[-1][1] == block.target:
                first = open_calls.pop()[0]
                if shortest <= index - first <= longest:
                    while found and found[-1][0] >= first:
                        found.pop()
                    found.append((first, index))
            elif block.exit in (RETURN, SYSTEM_CALL):
                open_calls = []
        return found


def parse_block(count, line):
    kind, target, address, code = BRANCH.search(line).groups()
    following, target = int(address, 16) + len(code.split()), int(target, 16)
    direct = bool(DIRECT.match(code))
    exit = {
        b"jcc": TAKEN if target else NOT_TAKEN,
        b"jmp": JUMP if direct else INDIRECT_JUMP,
        b"call": CALL if direct else INDIRECT_CALL,
        b"return": RETURN,
        b"syscall": SYSTEM_CALL,
    }[kind]
    return Block(count, exit, following, target or following)


def read_path(retread, capture, home):
    """CAPTURE is of one thread that took no signal. Its vdso is in the build-id cache of HOME."""
    script = [retread, "script", "-i", capture]
    listing = run_tool(*script, "--no-itrace", "--show-mmap-events")
    mappings = sorted(
        Mapping(
            *(int(number, 16) for number in numbers),
            next(home.glob(".debug/[[]vdso]/*/vdso")) if file == "[vdso]" else Path(file),
        )
        for *numbers, file in MAPPING.findall(listing)
    )
    numbers, path, counted = {}, [], 0
    with (
        subprocess.Popen([*script, "--itrace=i0ns", "-Fflags,addr,ip,insn"], stdout=subprocess.PIPE) as every,
        subprocess.Popen(["grep", "-n", "^  [a-z]"], stdin=every.stdout, stdout=subprocess.PIPE) as branches,
    ):
        for line in branches.stdout:
            number, _, line = line.partition(b":")
            path.append(numbers.setdefault((int(number) - counted, line), len(numbers)))
            counted = int(number)
    assert every.returncode == 0
    blocks = [parse_block(*key) for key in numbers]
    return ProgramPath(Path(capture).stem, mappings, blocks[path[0]].target, blocks, path[1:])


def as_assembly(program):
    """The code of PROGRAM with its exported functions. The label of each mapping is `mappingN`."""
    lines = []
    for number, (_, size, offset, file) in enumerate(program.mappings):
        end = min(offset + size, file.stat().st_size)
        symbols = re.findall(r"^(\w+) [TWi] (\w+)", run_tool("nm", "-D", "--defined-only", file), re.M)
        names = {int(at, 16): f"{name}_{at.lstrip('0')}_{number}" for at, name in symbols}
        names[offset] = f"mapping{number}"
        starts = sorted(start for start in names if offset <= start < end)
        lines += [
            f'{names[start]}:\n    .incbin "{file}", {start}, {following - start}'
            for start, following in zip(starts, [*starts[1:], end], strict=True)
        ]
    return "\n".join(lines)
