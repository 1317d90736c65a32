"""Call stacks of compiled programs, as capture and an Arm emulator trace them."""

import re
from pathlib import Path

import pytest
from support import etm_capture
from support.machine import needs_capture
from support.toolchain import needs, run_tool

SOURCE = Path(__file__).with_name("jumps.c")


def marks(retread, recording):
    """The stacks under main in which mark ran."""
    return re.findall(r";(main;.*);mark \d+$", retread("script", "-i", recording, "--format", "folded"), re.M)


@pytest.fixture(scope="module")
def captured(retread, tmp_path_factory):
    needs_capture()
    directory = tmp_path_factory.mktemp("jumps")
    run_tool("cc", "-O2", "-o", directory / "jumps", SOURCE)
    retread("capture", "-q", "-o", directory / "perf.data", "--", directory / "jumps", "all")
    return directory / "perf.data"


def test_longjmp_a_signal_and_a_child_in_a_capture(retread, captured):
    first, in_handler, in_child = sorted(marks(retread, captured), key=lambda stack: "spawn" in stack)
    assert (first, in_child) == ("main;descend", "main;spawn")
    assert re.fullmatch(r"main;\w*(raise|gsignal);.*;on_signal", in_handler)


def test_graph_function_finds_a_function_through_the_plt(retread, captured):
    options = ["--itrace=cr", "-F", "flags,callindent", "--graph-function", "strtol"]
    lines = [line.split() for line in retread("script", "-i", captured, *options).splitlines()]
    kinds = [line[0] for line in lines]
    assert "strto" in lines[0][1] and kinds == ["call", "return"] * 2


@pytest.mark.parametrize("wide", [True, False], ids=["arm64", "thumb"])
def test_longjmp_on_arm(retread, tmp_path, wide):
    needs(etm_capture.emulator(wide))
    options = ["-O2", "-static", "-Wl,--build-id", *["-mthumb"] * (not wide)]
    run_tool(etm_capture.cross_tool(wide, "gcc"), *options, "-o", tmp_path / "jumps", SOURCE)
    etm_capture.capture(tmp_path / "perf.data", tmp_path / "jumps")
    assert marks(retread, tmp_path / "perf.data") == ["main;descend"]


def test_stripped_functions_have_names_in_the_views_of_stacks(retread, tmp_path):
    needs_capture()
    run_tool("cc", "-O2", "-static", "-o", tmp_path / "jumps", SOURCE)
    symbols = dict(
        line.split()[::-2] for line in run_tool("nm", "--defined-only", tmp_path / "jumps").splitlines()
    )
    main, descend = (f"jumps+{int(symbols[name], 16):#x}" for name in ("main", "descend"))
    run_tool("strip", tmp_path / "jumps")
    retread("capture", "-q", "-o", tmp_path / "perf.data", "--", tmp_path / "jumps")

    def script(*options):
        return retread("script", "-i", tmp_path / "perf.data", *options)

    assert f";{main};{descend};{descend};" in script("--format", "folded")
    assert script("--call-trace").count(f" {descend} ") == 4
    assert (
        script("--call-trace", "--format", "jsonl").count(f'"to":{{"ip":"{descend[6:]}","sym":"{descend}"')
        == 4
    )
    assert descend in script("--format", "perfetto")
    for options in (["--call-trace", "--as-perf"], ["--format", "folded", "--as-perf"], ["--itrace=c"]):
        assert "jumps+0x" not in script(*options)


def test_processes_share_code_at_different_addresses(retread, tmp_path):
    needs_capture()
    run_tool("cc", "-O2", "-static-pie", "-o", tmp_path / "jumps", SOURCE)
    twice = "#include <unistd.h>\nint main(int n, char **w) { fork(); return execl(w[1], w[1], NULL); }"
    run_tool("cc", "-static", "-o", tmp_path / "twice", "-xc", "-", input=twice)
    recording, ran = tmp_path / "perf.data", tmp_path / "path"
    retread("capture", "-q", "-o", recording, "--path", ran, "--", tmp_path / "twice", tmp_path / "jumps")
    lines = retread("script", "-i", recording, "--itrace=i1i", "-F", "tid,ip,sym,symoff,disasm").splitlines()
    assert sorted(tuple(line.split()[:2]) for line in lines) == sorted(
        map(tuple, map(str.split, ran.read_text().splitlines()))
    )
    calls = [re.search(r" (\w+) descend\+0x(\w+)\t\tcall (\w+) <descend>", line) for line in lines]
    assert [int(call[1], 16) - int(call[2], 16) == int(call[3], 16) for call in calls if call] == [True] * 6


THUNKED = """
#include <signal.h>
#define APART __attribute__((noipa))
volatile int sink;
void *escape[5];
APART void mark(void) { sink++; }
APART void deep(int n) { if (!n) __builtin_longjmp(escape, 1); deep(n - 1); sink++; }
APART void attempt(void) { if (!__builtin_setjmp(escape)) deep(2); mark(); sink++; }
void (*volatile pointer)(void) = mark;
APART void machine(int n)
{
    static void *volatile states[] = {&&call, &&stop};
    goto *states[!n];
call:
    machine(n - 1);
    return (void)sink++;
stop:
    pointer();
    sink++;
}
APART void on_signal(int number) { pointer(); sink++; }
int main(void)
{
    attempt(), attempt(), machine(2);
    signal(SIGUSR1, on_signal), raise(SIGUSR1), mark();
    return 0;
}
"""


@pytest.fixture(scope="module")
def thunked(retread, tmp_path_factory):
    needs_capture()
    directory = tmp_path_factory.mktemp("thunked")
    options = ["-O2", "-static", "-fcf-protection=none", "-mindirect-branch=thunk", "-mfunction-return=thunk"]
    run_tool("gcc", *options, "-o", directory / "thunked", "-xc", "-", input=THUNKED)
    retread("capture", "-q", "-o", directory / "perf.data", "--", directory / "thunked")
    return directory / "perf.data"


def test_longjmp_and_a_computed_goto_through_retpolines(retread, thunked):
    text = retread("script", "-i", thunked, "--format", "folded")
    stacks = {
        re.sub(r";\w*(raise|gsignal);.*;", ";", stack)
        for stack in re.findall(r";(main\b.*);mark \d+$", text, re.M)
    }
    assert stacks == {"main", "main;attempt", "main;machine;machine;machine", "main;on_signal"}


@pytest.mark.parametrize(("function", "calls"), [("machine", 4), ("on_signal", 2)])
def test_graph_function_pairs_calls_through_retpolines(retread, thunked, function, calls):
    text = retread("script", "-i", thunked, "--itrace=cr", "-F", "flags,ip", "--graph-function", function)
    assert re.findall("call|return", text) == ["call"] * calls + ["return"] * calls


def test_stop_bt_without_call_chains_is_not_blamed(retread, thunked):
    done = retread.run("script", "-i", thunked, "--itrace=c", "--stop-bt", "main")
    assert done.returncode == 0 and done.stdout and "--stop-bt" not in done.stderr


def test_ranges_say_that_they_take_no_graph(retread, thunked):
    said = retread.run("script", "-i", thunked, "--ranges", "--graph-function", "main").stderr
    assert "--graph-function is not used" in said and "matches no" not in said
