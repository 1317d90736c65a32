"""Call stacks in scripted traces: what keeps them, what restarts them, and what the kernel does to them."""

import re

import pytest
from support import pt
from support.perfetto import outline, timeline
from support.pt_programs import KERNEL_TEXT, PID, assemble, recording_of

UNMAPPED = 0x7000000
PROGRAM = """
_start:
    call main
    hlt
main:
    call outer
    after_outer: call far
    syscall
outer:
    call inner
    ret
inner:
    syscall
    resumed: call leaf
    jne inner
    ret
leaf:
    ret
far:
    call *%rax
    back: call leaf
    ret
tail:
    nop
    jmp inner
caller:
    call tail
    call leaf
    syscall
handler:
    call leaf
    ret
restorer:
    syscall
"""
KERNEL = """
_text:
    nop
entry:
    call __schedule
    leave_: sysretq
__schedule:
    call stop_tracing
    jmp *%rax
    switched: call start_tracing
    ret
stop_tracing:
    stopped: wrmsr
start_tracing:
    wrmsr
    started: ret
_etext:
    nop
"""
INNER = "_start;main;outer;inner"


@pytest.fixture(scope="module")
def prog(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("stacks") / "prog", PROGRAM)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("stacks") / "vmlinux", KERNEL, KERNEL_TEXT)


@pytest.fixture
def script(retread, tmp_path):
    def run(data, *options):
        done = retread.run("script", "-i", data.write(tmp_path / "perf.data"), *options)
        assert done.returncode == 0, done.stderr
        run.warnings = done.stderr
        return done.stdout

    return run


@pytest.fixture
def stacks(script):
    """The stack of each instruction in FUNCTION, on which call chains, folded stacks and depths agree."""

    def find(data, function, *options):
        text = script(data, "--itrace=i1ig", "-F", "ip,sym", *options)
        chains = [re.findall(r"^\t *\w+ (\S+)", sample, re.M) for sample in text.split("\n\n")]
        found = [";".join(chain[::-1]) for chain in chains if chain[:1] == [function]]
        folded = re.findall(
            rf"^\w+;((?:.*;)?{function}) (\d+)$", script(data, "--format", "folded", *options), re.M
        )
        assert sorted(found) == sorted(stack for stack, count in folded for _ in range(int(count)))
        return found

    return find


def started(prog, time=1000):
    """From _start to the system call in inner."""
    return pt.Packets().sync(tsc=time).begin(prog._start).end()


def turn(prog, time, trace=None):
    """Once round the loop in inner, which calls leaf."""
    return (trace or pt.Packets()).sync(tsc=time).begin(prog.resumed).tnt("TT").end()


def migrating(prog, cpus, **options):
    """The thread is switched to each of CPUS in turn, at 1000, 2000 and so on."""
    data = recording_of(prog, switches=pt.PER_TASK, **options)
    for number, cpu in enumerate(cpus, 1):
        data.switch(False, pid=PID, cpu=cpu, time=number * 1000 - 10)
        data.switch(True, pid=PID, cpu=cpu, time=number * 1000 + 900)
    return data


def test_a_thread_takes_its_callers_to_another_cpu(stacks, script, prog):
    data = migrating(prog, [0, 1, 0]).add(turn(prog, 3000, started(prog))).add(turn(prog, 2000), cpu=1)
    assert stacks(data, "leaf") == [f"{INNER};leaf"] * 2
    assert stacks(data, "leaf", "--cpu", 1) == [f"{INNER};leaf"]
    assert script(data, "--as-perf", "--itrace=i1ig", "-F", "ip,sym").count("outer") == 2


def test_slices_keep_their_roots_on_another_cpu(retread, prog, tmp_path):
    data = migrating(prog, [0, 1, 0]).add(turn(prog, 3000, started(prog))).add(turn(prog, 2000), cpu=1)
    (slices,) = timeline(retread, data.write(tmp_path / "perf.data")).values()
    assert outline(slices) == [
        "_start",
        " main",
        "  outer",
        "   inner",
        *["    [not traced]", "    leaf"] * 2,
        "    [not traced]",
    ]


def test_a_run_that_time_cuts_keeps_its_callers(stacks, script, prog):
    trace = started(prog)
    for time in range(2000, 9000, 1000):
        turn(prog, time, trace)
    data, window = recording_of(prog).add(trace), ["--time", "0.000005500,0.000007500"]
    assert stacks(data, "leaf", *window) == [f"{INNER};leaf"] * 2
    whole, part = (
        script(data, "--itrace=c", "-F", "+callindent", "--ns", *time).splitlines() for time in ([], window)
    )
    assert part and part == [line for line in whole if re.search(r"0000[67]000:", line)]


def test_gaps_outside_the_time_are_not_shown(script, prog):
    data = recording_of(prog).add(turn(prog, 5000, turn(prog, 2000, started(prog).overflow())))
    assert "Overflow" in script(data, "--call-trace")
    assert "Overflow" not in script(data, "--call-trace", "--time", "0.000004,") + script.warnings


def test_a_gap_restarts_the_stack(stacks, prog):
    data = recording_of(prog).add(turn(prog, 3000, turn(prog, 2000, started(prog)).overflow()))
    assert stacks(data, "leaf") == [f"{INNER};leaf", "inner;leaf"]


def test_a_gap_spares_threads_on_other_cpus(stacks, prog):
    data = migrating(prog, [0, 0]).add(turn(prog, 2000, started(prog)))
    data.switch(False, pid=PID, tid=8, cpu=1, time=1400)
    data.add(pt.Packets().sync(tsc=1500).begin(prog.inner).end().overflow(), cpu=1)
    assert stacks(data, "leaf") == [f"{INNER};leaf"]


def test_a_thread_that_has_run_inside_a_gap_starts_afresh(stacks, prog):
    data = migrating(prog, [0, 1, 0]).add(turn(prog, 3000, started(prog)))
    data.switch(False, pid=PID, tid=8, cpu=1, time=1400)
    data.add(pt.Packets().sync(tsc=1500).begin(prog.inner).end().overflow(), cpu=1)
    assert stacks(data, "leaf") == ["inner;leaf"]


def test_a_new_snapshot_starts_afresh(stacks, prog):
    data = recording_of(prog, snapshots=True).add(turn(prog, 2000, started(prog))).add(turn(prog, 9000))
    assert stacks(data, "leaf") == [f"{INNER};leaf", "inner;leaf"]


def test_trace_after_a_full_buffer_does_not_continue_what_came_before(stacks, script, prog):
    first = pt.Packets().sync(tsc=1000).begin(prog.resumed).tnt("T")
    data = recording_of(prog).add(first).add(pt.Packets().sync(prog.leaf, tsc=5000).tip(prog.back).tnt("T"))
    data.aux(0, len(bytes(first)), flags=1, pid=PID, time=1500)
    assert stacks(data, "leaf") == ["inner;leaf", "leaf", "far;leaf"]
    assert "Lost trace data" in script.warnings and "match" not in script.warnings


def detour(prog):
    """far calls code that is in no file."""
    return pt.Packets().sync(tsc=1000).begin(prog.after_outer).tip(UNMAPPED)


def ran(script, data):
    return script(data, "--itrace=i1i", "-F", "ip,sym").split()[1::2]


def test_no_return_is_matched_with_a_call_from_before_a_gap(script, prog):
    data = recording_of(prog).add(detour(prog).tip(prog.leaf).tnt("TTT"))
    assert ran(script, data) == ["main", "far"]
    assert "Return to an unknown caller" in script.warnings and "--symfs" not in script.warnings


@pytest.mark.parametrize("interruption", ["interrupt", "end"])
def test_the_flow_does_not_resume_where_it_is_only_interrupted(script, prog, interruption):
    trace = (
        detour(prog).fup(prog.tail).tip(prog.handler)
        if interruption == "interrupt"
        else detour(prog).end(prog.tail)
    )
    trace = trace if interruption == "interrupt" else trace.begin(prog.handler)
    assert ran(script, recording_of(prog).add(trace.tnt("T"))) == ["main", "far", "handler", "leaf"]


def test_missing_code_keeps_the_stack_if_every_return_is_traced(stacks, prog):
    trace = detour(prog).tip(prog.leaf).tip(UNMAPPED + 5).tip(prog.back).tip(prog.back + 5)
    data = recording_of(prog, config=pt.USUAL | pt.NO_RETURN_COMPRESSION).add(trace)
    assert stacks(data, "leaf") == ["main;far;leaf"] * 2


def test_a_kernel_that_cannot_be_read_spares_the_program(stacks, script, prog):
    trace = pt.Packets().sync(tsc=1000).begin(prog._start).tip(KERNEL_TEXT).tnt("TNT").tip(prog.resumed)
    data = recording_of(prog).add(trace.tnt("TNTT").tip(prog.leaf).tnt("T"))
    assert stacks(data, "leaf") == [f"{INNER};leaf", "_start;main;far;leaf"]
    assert "unknown caller" not in script.warnings


def sleeping(prog, kernel):
    """inner's system call sleeps, which stops the trace, and is about to return."""
    trace = pt.Packets().sync(tsc=1000).begin(prog._start).tip(kernel.entry).fup(kernel.stopped).end()
    return trace.sync(tsc=2000).begin(kernel.started).tip(kernel.switched + 5).tip(kernel.leave_)


def test_a_context_switch_in_the_kernel(stacks, prog, kernel):
    data = recording_of(prog, kernel).add(sleeping(prog, kernel).tip(prog.resumed).tnt("T"))
    assert stacks(data, "start_tracing", "-k", kernel.path) == [f"{INNER};entry;__schedule;start_tracing"]
    assert stacks(data, "__schedule", "-k", kernel.path) == [f"{INNER};entry;__schedule"] * 2
    assert stacks(data, "leaf", "-k", kernel.path) == [f"{INNER};leaf"]


def test_a_signal_and_exec_on_return_from_the_kernel(stacks, prog, kernel):
    trace = sleeping(prog, kernel).tip(prog.handler).tnt("T").tip(prog.restorer).tip(kernel.leave_)
    trace.tip(prog.resumed).tnt("TT").tip(kernel.leave_).tip(prog._start).tip(kernel.leave_)
    data = recording_of(prog, kernel).add(trace.tip(prog.resumed).tnt("T"))
    assert stacks(data, "leaf", "-k", kernel.path) == [f"{INNER};handler;leaf", *[f"{INNER};leaf"] * 2]


def test_graph_function_finds_a_tail_call(script, prog):
    trace = pt.Packets().sync(tsc=1000).begin(prog.caller).end().begin(prog.resumed).tnt("TNTT").end()
    data = recording_of(prog).add(trace)

    def graph(name):
        text = script(data, "--itrace=cr", "-F", "flags,callindent", "--graph-function", name)
        return [" ".join(line.split()) for line in text.splitlines()]

    inside = ["call leaf", "return leaf", "return inner"]
    assert [line for line in graph("inner") if "tr " not in line] == ["call inner", *inside]
    assert [line for line in graph("tail") if "tr " not in line] == ["call tail", *inside]
    text = script(data, "--itrace=i1i", "-F", "ip,sym", "--graph-function", "tail")
    assert text.split()[1::2] == ["tail", "tail", "inner", "inner", "leaf", "inner", "inner"]
    folded = script(data, "--format", "folded", "--graph-function", "tail")
    assert folded == "prog;caller;inner 4\nprog;caller;inner;leaf 1\nprog;caller;tail 2\n"


def test_an_address_selects_one_of_the_processes_that_share_its_code(script, prog):
    data, shift = recording_of(prog, switches=pt.PER_TASK), 0x100000
    data.comm(20, "other")
    data.mmap(20, prog.start + shift, 0x10000, prog.path, 0x1000, inode=prog.path.stat().st_ino)
    for cpu, (pid, start) in enumerate([(PID, prog.resumed), (20, prog.resumed + shift)]):
        data.switch(False, pid=pid, cpu=cpu, time=900)
        data.add(pt.Packets().sync(tsc=1000).begin(start).tnt("TT").end(), cpu=cpu)
    for comm, address in (("prog", prog.leaf), ("other", prog.leaf + shift)):
        assert script(data, "--format", "folded", "-S", f"{address:x}") == f"{comm};inner;leaf 1\n"
