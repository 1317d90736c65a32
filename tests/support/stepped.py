"""Turns the log of tests/stacks/stepper.c into an Intel PT recording, and into the true stacks."""

import os
import random
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field

from support import pt
from support.machine import needs_capture
from support.program import ROOT
from support.tangled import tangled_program
from support.toolchain import run_tool

TICKS_PER_LINE, REMEMBERED_CALLS, SYNC_ONE_IN = 10, 64, 300


@dataclass
class Thread:
    pid: int
    cpus: tuple  # it has two to itself, and may move to the other whenever it is in the kernel
    cpu: int = None
    expected: int = None  # where it goes on; None while it is in the kernel
    outcomes: str = ""
    calls: list = field(default_factory=list)  # against which a return can be compressed


class Stepped:
    """`ran` has (address, return addresses) for each thread's instructions, and `calls` each call's depth."""

    def __init__(self, log, seed):
        self.choose = random.Random(seed)
        self.data = pt.PtRecording(switches=pt.PER_TASK)
        self.traces, self.threads, self.mapped = defaultdict(pt.Packets), {}, defaultdict(set)
        self.stacks, self.ran, self.calls = {0: ()}, defaultdict(list), defaultdict(list)
        self.time = 1000
        for line in log.read_text().splitlines():
            self.time += TICKS_PER_LINE
            letter, first, *rest = line.split()
            getattr(self, f"on_{letter}")(int(first, 16), *rest)
        for cpu, trace in sorted(self.traces.items()):
            self.data.add(trace, cpu=cpu)

    def add_thread(self, pid, tid):
        self.threads[tid] = Thread(pid, (2 * len(self.threads), 2 * len(self.threads) + 1))

    def flush(self, thread):
        outcomes, thread.outcomes = thread.outcomes, ""
        return self.traces[thread.cpu].tnt(outcomes)

    def begin(self, tid, thread, address):
        cpu, who = self.choose.choice(thread.cpus), {"pid": thread.pid, "tid": tid}
        if cpu != thread.cpu:
            if thread.cpu is not None:
                self.data.switch(True, cpu=thread.cpu, time=self.time - 4, **who)
            self.data.switch(False, cpu=cpu, time=self.time - 2, **who)
        thread.cpu, thread.calls = cpu, []
        self.traces[cpu].sync(tsc=self.time).begin(address)

    def on_i(self, tid, address, kind, following, frame):
        thread, address, following = self.threads[tid], int(address, 16), int(following, 16)
        if thread.expected not in (None, address):
            self.flush(thread).fup(thread.expected).end()
        if thread.expected != address:
            self.begin(tid, thread, address)
        elif not self.choose.randrange(SYNC_ONE_IN):
            self.flush(thread).sync(address, tsc=self.time)
            thread.calls = []
        self.ran[tid].append((address, self.stacks[int(frame, 16)]))
        thread.expected, self.caller = following, tid if kind in "cC" else None
        if kind in "bB":
            thread.outcomes += "N" if following == address + (2 if kind == "b" else 6) else "T"
        elif kind == "s":
            self.flush(thread).end()
            thread.expected = None
        elif kind == "r" and thread.calls and thread.calls.pop() == following:
            thread.outcomes += "T"
        elif kind in "rCJ":
            self.flush(thread).tip(following)

    def on_f(self, frame, outer, address):
        self.stacks[frame] = (int(address, 16), *self.stacks[int(outer, 16)])
        if self.caller:
            thread = self.threads[self.caller]
            thread.calls = [*thread.calls[1 - REMEMBERED_CALLS :], int(address, 16)]
            self.calls[self.caller].append(len(self.stacks[frame]))
        self.caller = None

    def on_m(self, tid, addresses, _protection, offset, _device, _inode, path):
        pid, (start, end) = self.threads[tid].pid, (int(word, 16) for word in addresses.split("-"))
        if (start, path) not in self.mapped[pid]:
            self.mapped[pid].add((start, path))
            self.data.mmap(
                pid, start, end - start, path, int(offset, 16), inode=os.stat(path).st_ino, time=self.time
            )

    def on_e(self, tid):
        if not self.threads:
            self.add_thread(tid, tid)
        self.mapped[tid].clear()
        self.data.comm(tid, "stepped", exec=True, time=self.time)

    def fork(self, parent, pid, tid):
        self.add_thread(pid, tid)
        self.data.fork(pid, self.threads[parent].pid, tid, parent, time=self.time)

    def on_p(self, parent, child):
        self.fork(parent, int(child, 16), int(child, 16))

    def on_t(self, parent, child):
        self.fork(parent, self.threads[parent].pid, int(child, 16))

    def on_x(self, tid):
        self.data.exit(self.threads[tid].pid, tid=tid, time=self.time)


def step_tangled(directory, flags):
    """Builds a tangled program with FLAGS, and steps through it."""
    needs_capture()
    stepper, program = directory / "stepper", directory / "tangled"
    run_tool("cc", "-O2", "-D_GNU_SOURCE", "-o", stepper, ROOT / "tests/stacks/stepper.c")
    run_tool("g++", flags, "-static-pie", "-o", program, "-xc++", "-", input=tangled_program(3))
    subprocess.run([stepper, directory / "log", program], check=True, capture_output=True, env={})
    return Stepped(directory / "log", 3)
