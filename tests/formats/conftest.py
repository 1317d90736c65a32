"""A trace and a sampled recording of calls.s."""

import platform
from pathlib import Path

import pytest
from support.machine import needs_capture
from support.perfdata import CALLCHAIN, CONTEXT_USER, IDENTIFIER, IP, PERIOD, TID, TIME, Recording
from support.toolchain import run_tool

START, OUTER, LEAF = 0x401000, 0x40100E, 0x40102B


@pytest.fixture
def program(tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 machine")
    source = Path(__file__).parent / "calls.s"
    run_tool("cc", "-g", "-static", "-nostdlib", "-Wl,-Ttext=0x401000", source, "-o", tmp_path / "calls")
    return tmp_path / "calls"


@pytest.fixture
def trace(retread, program):
    """Captures the program with the given options."""
    needs_capture()

    def capture(*options, command=(program,)):
        path = program.parent / "trace.data"
        retread("capture", "-o", path, *options, "--", *command)
        return path

    return capture


@pytest.fixture
def samples(program):
    """Two threads sampled in leaf and outer. The second is called NAME, and may count another event."""

    def write(name="worker", second_event=False):
        data = Recording()
        fields = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN
        cycles = data.event("cycles", fields)
        other = data.event("misses", fields, config=3) if second_event else cycles
        data.comm(7, "calls")
        data.comm(7, name, tid=8)
        data.mmap(7, START, 0x1000, program, offset=0x1000, inode=program.stat().st_ino)
        in_leaf = [CONTEXT_USER, LEAF, OUTER + 10, START + 5]
        data.sample(cycles, pid=7, time=2**60 + 1, ip=LEAF, period=10, callchain=in_leaf)
        data.sample(cycles, pid=7, time=2**60 + 2, ip=LEAF, period=20, callchain=in_leaf)
        elsewhere = [CONTEXT_USER, OUTER, 0x7FFF12345678]
        data.sample(other, pid=7, tid=8, time=2**60 + 3, ip=OUTER, period=5, callchain=elsewhere)
        data.write(program.parent / "samples.data")
        return program.parent / "samples.data"

    return write
