"""--last keeps the end of a run, and a fatal signal is named."""

import re
import signal

import pytest

CRASHED = 128 + signal.SIGSEGV


@pytest.mark.parametrize("count", [1, 777, 1000000])
def test_keeps_the_end_of_the_single_stepped_path(capture, reader, count):
    (whole,) = capture("calls-static crash", "--single-step", status=CRASHED).path.values()
    result = capture("calls-static crash", f"--last={count}", status=CRASHED)
    (part,) = result.path.values()
    assert len(part) == min(count, len(whole))
    assert part[-20000:] == whole[-len(part) :][-20000:]
    result.check_with(reader)


@pytest.mark.parametrize("name", ["threads", "children", "signals", "exec-from-thread"])
@pytest.mark.parametrize("form", [(), ("--per-thread",)])
def test_the_end_of_any_run_decodes(capture, reader, name, form):
    result = capture(f"static {name}", "--last=6k", *form)
    assert sum(map(len, result.path.values())) == 6000
    result.check_with(reader)


def test_the_callers_at_the_start_are_whole_after_longjmp(capture, retread):
    stacks = capture("calls crash", "--last=500", status=CRASHED).stacks(retread)
    inner = ["", ";store", ";right", ";right;check", ";right;target", ";right;target;leaf"]
    assert stacks.keys() == {f"main;crash{names}" for names in inner}


def test_the_callers_at_the_start_include_what_a_signal_interrupted(capture, retread):
    whole = capture("calls in-handler", "--start-at=provoke").stacks(retread)
    part = capture("calls in-handler", "--start-at=provoke", "--last=500").stacks(retread)
    assert any(stack.endswith(";handler;left;target") for stack in part)
    assert part.keys() <= whole.keys()
    inside = capture("calls in-handler", "--start-at=handler").stacks(retread)
    assert any(stack.endswith(";handler;left;target") for stack in inside)


def test_the_file_does_not_grow_with_the_run(capture):
    short, long = (capture("static spin", "--last=1k", f"--limit={limit}") for limit in ("50k", "1M"))
    assert long.data.stat().st_size < 1.2 * short.data.stat().st_size


@pytest.mark.parametrize(
    "options", [(), ("--last=100",), ("--start-at=store",), ("--no-time",), ("--single-step",)]
)
def test_a_fault_is_named_and_ends_the_trace(capture, retread, reader, functions, options):
    result = capture("calls-static crash", *options, status=CRASHED)
    (path,) = result.path.values()
    offset = int(path[-1], 16) - functions("calls-static")["store"].start
    words = f"by SIGSEGV at 0x{path[-1]} (store+{offset:#x}), accessing address 0x18"
    assert f"was killed {words}" in result.done.stderr
    assert re.search(
        rf"^Killed +calls-static .* {re.escape(words)}$", retread("check", "-i", result.data), re.M
    )
    assert "movl $0x1,(%rax)" in result.script(retread, "--insn-trace").splitlines()[-1]
    assert re.search(r"stopped it at this instruction:\n.*\n.*movl \$0x1", result.script(retread, "--last=2"))
    result.check_with(reader)


def test_a_crash_outside_the_traced_call_is_named(capture, retread):
    result = capture("calls crash", "--start-at=target", status=CRASHED)
    for text in result.done.stderr, retread("check", "-i", result.data):
        assert re.search(r"by SIGSEGV at 0x\w+ \(store\+0x\w+\), accessing address 0x18", text)


def test_a_signal_that_is_no_fault_is_named(capture, retread):
    result = capture("static abort", status=128 + signal.SIGABRT)
    for text in result.done.stderr, retread("check", "-i", result.data):
        assert "by SIGABRT at 0x" in text
        assert "accessing" not in text


def test_a_fault_that_is_handled_is_not_named(capture, retread):
    result = capture("static signals")
    assert "illed" not in result.done.stderr + retread("check", "-i", result.data)
