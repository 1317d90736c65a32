"""Memory that must not grow out of proportion to a recording."""

import random

import pytest
from support import perfdata as pd
from support import pt
from support.elf import TEXT, elf, functions, put
from support.names import Sampled
from support.pt_programs import PID, assemble, recording_of
from support.pt_script import SOURCE
from support.toolchain import run_tool


@pytest.fixture
def peak(retread, tmp_path):
    """The most bytes that retread script holds, and its output."""
    if any(name in retread.path.read_bytes() for name in (b"__asan_init", b"__tsan_init")):
        pytest.skip("a sanitizer's memory would be measured")

    def run(data, *options):
        command = retread.path, "script", "-j1", "-i", data.write(tmp_path / "perf.data"), *options
        output = run_tool("time", "-f", "%M", "-o", tmp_path / "peak", *command, env=retread.env)
        return int((tmp_path / "peak").read_text()) << 10, output

    return run


def test_threads_that_have_exited_keep_no_stack(peak, tmp_path):
    prog, count = assemble(tmp_path / "prog", SOURCE), 20_000
    data, trace = recording_of(prog, switches=pt.PER_TASK), pt.Packets()
    for tid in range(100, 100 + count):
        data.fork(PID, PID, tid, time=tid * 1000 - 20)
        data.switch(False, pid=PID, tid=tid, time=tid * 1000 - 10)
        trace.sync(tsc=tid * 1000).begin(prog.main).fup(prog.leaf).end()
        data.exit(PID, tid=tid, time=tid * 1000 + 500)
    without, _ = peak(data.add(trace), "--insn-trace")
    with_stacks, output = peak(data, "--call-trace")
    assert output.count("leaf") == 2 * count  # the call, and the end of the trace
    assert with_stacks - without < 500 * count


def test_folded_stacks_take_a_few_words_for_each_frame(peak, tmp_path):
    program, choose, depth = put(tmp_path / "prog", elf(functions(*"abcd"))), random.Random(1), 127

    def folded(count):
        data = Sampled(pd.CALLCHAIN).program(program)
        for _ in range(count):
            chain = choose.choices(range(TEXT, TEXT + 0x40, 0x10), k=depth)
            data.at(chain[0], callchain=chain)
        size, output = peak(data, "--format", "folded")
        assert output.count("\n") == count
        return size

    assert folded(11_000) - folded(1_000) < 100 * depth * 10_000
