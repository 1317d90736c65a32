"""--start-at traces the calls of one function, with their callers, and lets the rest run."""

import re
import subprocess
from pathlib import Path

import pytest
from support.toolchain import needs

SOURCES = Path(__file__).parent / "programs"
LINES = (SOURCES / "calls.c").read_text().splitlines()
MARKED, LAST, INLINED = (
    1 + [mark in line for line in LINES].index(True)
    for mark in ("marked line", "the last line */", "inlined line")
)


def stepped_calls(capture, functions):
    """The instructions of each call of `target`, cut from the single-stepped path of the whole run."""
    (path,) = capture("calls-static four-calls", "--single-step").path.values()
    known = functions("calls-static")
    calls, inside = [], False
    for address in path:
        if int(address, 16) == known["target"].start:
            calls.append([])
            inside = True
        inside &= not any(int(address, 16) in known[caller] for caller in ("left", "right"))
        if inside:
            calls[-1].append(address)
    assert len(calls) == 4
    return calls


def calls_of(result, retread, function):
    return result.script(retread, "--itrace=i1i", "-F", "ip,sym,symoff").count(f" {function}+0x0\n")


@pytest.mark.parametrize("form", [(), ("--single-step",), ("--per-thread",)])
@pytest.mark.parametrize(("after", "count"), [(0, 1), (1, 2), (3, 5)])
def test_the_trace_is_that_of_the_calls(capture, functions, reader, form, after, count):
    result = capture(
        "calls-static four-calls", "--start-at=target", f"--after={after}", f"--count={count}", *form
    )
    wanted = stepped_calls(capture, functions)[after : after + count]
    assert list(result.path.values()) == [[address for call in wanted for address in call]]
    assert f" of {len(wanted)} call" in result.done.stderr
    assert ("there were no more" in result.done.stderr) == (len(wanted) < count)
    result.check_with(reader)


@pytest.mark.parametrize("form", [(), ("--per-thread",)])
def test_each_call_has_its_own_callers(capture, retread, form):
    result = capture("calls four-calls", "--start-at=target", "--count=4", *form)
    assert result.stacks(retread).keys() == {
        f"main;four_calls;{caller};target{inner}" for caller in ("left", "right") for inner in ("", ";leaf")
    }
    assert retread("calls", "target", "-i", result.data).startswith("target: 4 calls")


def test_callers_without_times(capture, retread):
    stacks = capture("calls four-calls", "--start-at=target", "--no-time").stacks(retread)
    assert stacks.keys() == {"main;four_calls;left;target", "main;four_calls;left;target;leaf"}


def test_a_line_is_traced_until_its_function_returns(capture, functions, retread):
    result = capture("calls-static four-calls", f"--start-at=programs/calls.c:{MARKED}", "--after=1")
    (path,) = result.path.values()
    assert path == stepped_calls(capture, functions)[1][-len(path) :]
    assert calls_of(result, retread, "leaf") == 1
    assert result.script(retread, "--itrace=i1i", "-F", "ip,srcline").split()[1] == f"calls.c:{MARKED}"
    assert "main;four_calls;right;target;leaf" in result.stacks(retread)


@pytest.mark.parametrize(("after", "calls"), [(0, 2), (1, 1)])
def test_each_inlined_copy_of_a_line_counts(capture, retread, after, calls):
    result = capture("calls copies", f"--start-at=calls.c:{INLINED}", f"--after={after}")
    assert calls_of(result, retread, "left") == calls


def test_an_indirect_function_with_a_plain_namesake(capture):
    assert (
        "it is an indirect function" in capture("calls four-calls", "--start-at=memcpy", status=1).done.stderr
    )


def test_the_callers_are_whole_in_an_epilogue(capture, retread):
    result = capture("calls four-calls", f"--start-at=calls.c:{LAST}")
    assert result.stacks(retread) == {"main;four_calls;epilogue": 1}


def test_recursive_calls_are_part_of_the_outer_one(capture, retread):
    assert calls_of(capture("calls recursion", "--start-at=descend"), retread, "descend") == 4


def test_more_callers_than_a_record_holds(capture, retread):
    text = capture("calls recursion", "--start-at=leaf", "--after=2").script(retread, "--last=1")
    assert re.search(
        r"#0 +leaf .*\n +#1 +target .*\n +#2 +descend (.*\n)+ +#9003 +recursion .*\n +#9004 +main", text
    )


def test_longjmp_ends_the_call(capture, retread):
    result = capture("calls escape", "--start-at=leap")
    assert any("longjmp" in stack for stack in result.stacks(retread))
    assert calls_of(result, retread, "left") == 0


def test_a_handler_on_another_stack_does_not_end_the_call(capture, retread):
    stacks = capture("calls in-handler", "--start-at=provoke").stacks(retread)
    assert "main;in_handler;provoke;right;target" in stacks
    assert any(stack.endswith(";handler;left;target") for stack in stacks)


def test_a_switch_to_another_stack_does_not_end_the_call(capture, retread):
    result = capture("calls coroutine", "--start-at=switch_and_back")
    assert calls_of(result, retread, "left") == calls_of(result, retread, "right") == 1


def test_the_threads_share_the_count(capture, reader, retread):
    result = capture("calls threads", "--start-at=target", "--after=20", "--count=1k")
    assert calls_of(result, retread, "target") == 180
    assert result.stacks(retread).keys() == {"worker;left;target", "worker;left;target;leaf"}
    result.check_with(reader)


def test_other_threads_run_untraced_meanwhile(capture, retread):
    result = capture("calls waiting", "--start-at=ask")
    assert len(result.path) == 1
    assert list(result.stacks(retread)) == ["main;waiting;ask"]


@pytest.mark.parametrize(("count", "calls", "threads"), [(1, 1, 1), (100, 7, 3)])
def test_children_and_the_programs_they_run(capture, reader, retread, count, calls, threads):
    result = capture("calls children", "--start-at=target", f"--count={count}")
    assert (calls_of(result, retread, "target"), len(result.path)) == (calls, threads)
    result.check_with(reader)


def test_libraries_that_are_loaded_later(capture, reader, retread):
    result = capture("calls plugins ./first.so ./second.so ./first.so", "--start-at=plugin", "--count=9")
    lines = result.script(retread, "--itrace=i1i", "-F", "ip,sym,symoff,dso").splitlines()
    entered = [line.rsplit("/", 1)[1] for line in lines if " plugin+0x0 " in line]
    assert entered == ["first.so)", "second.so)", "first.so)"]
    result.check_with(reader)


def test_a_bare_cxx_name_and_an_exception(capture, programs, retread):
    needs("c++")
    subprocess.run(["c++", "-O0", "-o", programs / "names", SOURCES / "names.cc"], check=True)
    result = capture("names", "--start-at=add", "--count=9")
    assert " of 3 calls" in result.done.stderr
    stacks = result.stacks(retread)
    assert any("__cxa_throw" in stack for stack in stacks)
    assert not any("afterwards" in stack for stack in stacks)
    assert " of 1 call " in capture("names", "--start-at=Cart::add(double)", "--count=9").done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("tarket", "'tarket' was not found in the program or its libraries; did you mean 'target'"),
        ("leap", "'leap' was never reached"),
        ("target --after=4", "never reached after the 4 times that --after passed over"),
        (f"calls.c:{MARKED + 1}", f"the next that has is calls.c:{MARKED + 2}"),
        ("alls.c:30", "no line table names that file"),
        ("strlen", "it is an indirect function"),
    ],
)
def test_says_why_no_call_was_traced(retread, programs, tmp_path, options, message):
    (tmp_path / "perf.data").write_text("earlier")
    command = ["capture", "--start-at", *options.split(), programs / "calls-static", "four-calls"]
    done = retread.run(*command, cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"perf.data": "earlier"}
