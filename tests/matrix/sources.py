"""One small recording of each source of trace, with what really ran.

A new source is a subclass of Source, listed in SOURCES.
"""

import struct
from collections import Counter
from itertools import pairwise

from formats.profiles import read_x86
from support import arm_programs as arm
from support import bts, etm, pt, spe
from support import perfdata as pd
from support.machine import needs_llvm
from support.pt_programs import PID, USER_TEXT, assemble, recording_of
from support.pt_script import ROUND, SOURCE, outcomes_of, path_of
from support.toolchain import run_tool

UNMAPPED = 0x7000000


def line_sections(starts, end):
    """DWARF 4 that puts the instruction at each of STARTS on a line of its own, from 1 on."""

    def unit(body):
        return struct.pack("<IH", len(body) + 2, 4) + body

    def move_to(address):
        return struct.pack("<BBBQ", 0, 9, 2, address)

    header = bytes([1, 1, 1, 0, 2, 1]) + b"\0prog.s\0\0\0\0\0"  # all opcodes are special
    rows = b"".join(move_to(at) + bytes([1 + (at != starts[0])]) for at in starts)
    return {
        ".debug_abbrev": bytes([1, 0x11, 0, 0x10, 0x17, 0x11, 1, 0x12, 1, 0, 0, 0]),
        ".debug_info": unit(struct.pack("<IBBIQQ", 0, 8, 1, 0, starts[0], end)),
        ".debug_line": unit(struct.pack("<I", len(header)) + header + rows + move_to(end) + b"\0\1\1"),
    }


class Source:
    """A thread called prog runs a loop in main that calls work. A subclass says how, and records it."""

    name: str
    title: str  # in the report of check; None if the recording has samples and no whole trace
    in_dump: str  # what only the dump of this source has
    shown_by_default: str  # "calls", "branches" or "samples"
    has_flow = True  # it tells what ran between its samples or branches

    program: object  # the path of the file
    functions: dict  # the name at each start address
    path: list  # the address of each instruction that ran
    branches: list  # (from, to) of each that was taken
    first_mnemonic: str
    code_page: int  # where the executable segment begins
    starts: list  # the address of each instruction in the program
    last_size: int  # of the last of them
    objcopy: str
    # An indirect jump that goes to UNMAPPED, and the address at which that code comes back.
    jump: int
    comeback: int

    def whole(self):
        """The recording of `path`."""
        raise NotImplementedError

    def with_loss(self):
        """The same, after which the kernel lost data once."""
        raise NotImplementedError

    def with_detour(self):
        """A recording of `jump` and `comeback`."""
        raise NotImplementedError

    @property
    def lines(self):
        """The line that add_lines() gives to each instruction."""
        return {at: line for line, at in enumerate(self.starts, 1)}

    def add_lines(self):
        options = []
        for name, data in line_sections(self.starts, self.starts[-1] + self.last_size).items():
            self.program.with_name(name).write_bytes(data)
            options += ["--add-section", f"{name}={self.program.with_name(name)}"]
        run_tool(self.objcopy, *options, self.program)

    def needs_disassembler(self):
        """Skips the test if this machine has none for the program."""

    def place(self, address):
        """The function and the offset in it."""
        start = max(start for start in self.functions if start <= address)
        return self.functions[start], address - start

    @property
    def stacks(self):
        """For each instruction of `path`, the functions from main inward."""
        stacks, stack = [], ()
        for address in self.path:
            name, _ = self.place(address)
            stack = stack[: stack.index(name) + 1] if name in stack else (*stack, name)
            stacks.append(stack)
        return stacks

    @property
    def calls(self):
        """(depth, callee) of each call; main's are at depth 1."""
        return [(len(old), new[-1]) for old, new in pairwise(self.stacks) if len(new) > len(old)]

    @property
    def counts(self):
        return Counter(self.path)


class X86(Source):
    first_mnemonic, code_page, last_size, objcopy = "push", USER_TEXT, 2, "objcopy"

    def __init__(self, directory):
        self.prog = prog = assemble(directory / "prog", SOURCE)
        self.program = prog.path
        self.starts = sorted(read_x86(prog.path))
        self.functions = {prog.labels[name]: name for name in ("main", "work", "leaf")}
        self.path = self.addresses(path_of(2))
        self.branches = (bts.one_round(prog) * 2)[:-1]
        self.jump, self.comeback = prog.after + 1, prog.again + 9
        self.detour = [(self.jump, UNMAPPED), (UNMAPPED + 8, self.comeback)]

    def addresses(self, places):
        return [self.prog.labels[name] + int(offset, 16) for name, offset in (p.split("+") for p in places)]


class IntelPt(X86):
    name, title, in_dump, shown_by_default = "intel-pt", "Intel PT", "TIP.PGE 0x401000", "calls"

    def whole(self):
        trace = pt.Packets().sync(tsc=1000).begin(self.prog.main).tnt(outcomes_of(2)).end()
        return recording_of(self.prog).add(trace)

    def with_loss(self):
        data = self.whole()
        data.aux(0, 48, flags=1, pid=PID, time=5000)
        return data

    def with_detour(self):
        trace = pt.Packets().sync(tsc=1000).begin(self.jump).tip(UNMAPPED).tip(self.comeback).end()
        return recording_of(self.prog).add(trace)


class BtsAux(X86):
    name, title, in_dump, shown_by_default = "bts-aux", "Intel BTS", "401001 -> 40100f", "calls"

    def between(self, first, branches, last):
        return bts.BtsRecording(self.prog).add([(0, first), *branches, (last, 0)])

    def whole(self):
        return self.between(self.path[0], self.branches, self.path[-1])

    def with_loss(self):
        data = self.whole()
        data.aux(0, 48, flags=1, pid=PID, time=5000)
        return data

    def with_detour(self):
        return self.between(self.jump, self.detour, self.comeback)


class X86Samples(X86):
    """Samples tell nothing of what ran before their first branch."""

    first_mnemonic = "call"

    def __init__(self, directory):
        super().__init__(directory)
        self.path, self.branches = self.addresses(ROUND * 2), bts.one_round(self.prog) * 2

    def record(self, branches):
        raise NotImplementedError

    def whole(self):
        return self.record(self.branches)

    def with_loss(self):
        data = self.whole()
        data.record("LOST", data.words([100, 5]), pid=PID, time=5000)
        return data

    def with_detour(self):
        return self.record(self.detour)


class BtsSamples(X86Samples):
    name, title, in_dump, shown_by_default = "bts-samples", "Intel BTS", "addr: 0x40100f", "branches"

    def record(self, branches):
        return bts.sampled_branches(self.prog, branches)


class BranchStacks(X86Samples):
    """One sample, taken at the target of the last branch."""

    name, title, in_dump, shown_by_default = "branch-stacks", None, "branch stack: nr:10", "samples"

    def __init__(self, directory):
        super().__init__(directory)
        self.path.append(self.branches[-1][1])

    def record(self, branches):
        data = pd.Recording()
        fields = pd.IP | pd.TID | pd.TIME | pd.PERIOD | pd.BRANCH_STACK
        data.event("cycles", fields, branch_sample_type=pd.BRANCH_ANY)
        data.feature("BRANCH_STACK")
        bts.described(data, self.prog)
        data.sample(pid=PID, time=1000, ip=branches[-1][1], branches=branches[::-1])
        return data


class Arm(Source):
    first_mnemonic, code_page, last_size, objcopy = "mov", arm.BASE, 4, "aarch64-linux-gnu-objcopy"
    starts = range(arm.MAIN, arm.MAIN + len(arm.A64), 4)
    functions = {start: name for name, (start, _) in arm.A64_SYMBOLS.items()}
    path = [arm.MAIN + offset for offset in arm.LOOP_PATH]
    branches = [(source, target) for source, target in pairwise(path) if target != source + 4]
    jump, comeback = arm.MAIN + 0x14, arm.MAIN + 8

    def __init__(self, directory):
        self.program = arm.write_program(directory / "prog")

    def needs_disassembler(self):
        needs_llvm()

    def described(self, data):
        data.comm(arm.PID, "prog")
        data.mmap(arm.PID, arm.BASE, 0x2000, self.program, inode=self.program.stat().st_ino)
        return data


class CoreSight(Arm):
    name, title, in_dump, shown_by_default = "coresight", "Arm CoreSight", "I_ATOM_F", "branches"

    def record(self, trace, flags=0):
        data = self.described(etm.EtmRecording(config=etm.CONTEXT_IDS))
        data.trace(etm.frames((0x10, trace)), pid=arm.PID, flags=flags)
        return data

    def whole(self):
        return self.record(arm.loop(tid=arm.PID))

    def with_loss(self):
        return self.record(arm.loop(tid=arm.PID), etm.TRUNCATED)

    def with_detour(self):
        trace = etm.Etm4().start(self.jump, tid=arm.PID).atoms("E").to(UNMAPPED).atoms("E")
        return self.record(trace.to(self.comeback).atoms("EE"))


class Spe(Arm):
    """Every instruction has a record, and every branch that is taken was mispredicted."""

    name, title, in_dump, shown_by_default = "arm-spe", "Arm SPE", "PC 0x401000 el0", "branches"
    has_flow = False

    def record(self, path):
        data = self.described(spe.SpeRecording())
        for ticks, (address, following) in enumerate(pairwise([*path, path[-1] + 4]), 1):
            branch = {"operation": spe.BRANCH, "events": spe.MISPREDICTED, "target": following}
            data.add(
                spe.record(address, ticks=ticks, tid=arm.PID, **(branch if following != address + 4 else {}))
            )
        return data

    def whole(self):
        return self.record(self.path)

    def with_loss(self):
        data = self.whole()
        data.aux(0, 48, spe.TRUNCATED, pid=arm.PID, time=spe.time_of(100))
        return data

    def with_detour(self):
        return self.record([self.jump, UNMAPPED, self.comeback])


SOURCES = [IntelPt, CoreSight, Spe, BtsAux, BtsSamples, BranchStacks]
