"""report on traces, against the path that really ran."""

import re
from collections import Counter

import pytest
from support.machine import needs_capture
from support.reports import comparable, entries
from support.stepped import step_tangled
from support.toolchain import run_tool

SOURCE = """
volatile int n;
static inline __attribute__((always_inline)) void bump(void) { n++; }
__attribute__((noipa)) void spin(int left) { do bump(); while (--left); }
__attribute__((noipa)) void last(void) { spin(20); n++; }
__attribute__((noipa)) void tail(void) { last(); }
__attribute__((noipa)) void dive(int depth) { if (depth) dive(depth - 1); spin(3000); n++; }
__attribute__((noipa)) void run(void) { for (int i = 0; i < 7; i++) tail(); dive(4); n++; }
void _start(void) { run(); __asm__("syscall" :: "a"(60), "D"(0)); }
"""
UNITS = {"ns": 1, "us": 1e3, "ms": 1e6}


@pytest.fixture(scope="module")
def traced(retread, tmp_path_factory):
    needs_capture()
    directory = tmp_path_factory.mktemp("traced")
    (directory / "calls.c").write_text(SOURCE)
    run_tool(
        "gcc",
        "-O2",
        "-g",
        "-static",
        "-nostdlib",
        "-fcf-protection=none",
        "-o",
        directory / "calls",
        directory / "calls.c",
    )
    retread("capture", "-q", "--cycles", "-o", directory / "perf.data", "--", directory / "calls")
    return directory / "perf.data"


def test_instructions_calls_and_times(retread, traced):
    """The loop in spin() goes back to its first instruction, and tail() jumps to last()."""
    text = retread("report", "-i", traced, "-s", "sym")
    found = entries(text)
    ran = Counter(retread("script", "-i", traced, "--itrace=i1i", "-F", "ip,sym").split()[1::2])
    assert f"# Instructions: {ran.total()}\n" in text and "# Samples" not in text
    assert {name: int(row[2]) for name, row in found.items()} == ran
    calls = {name: int(row[3]) for name, row in found.items()}
    assert calls == {"_start": 1, "run": 1, "tail": 7, "last": 7, "dive": 5, "spin": 12}

    times = [
        float(each.rstrip(":"))
        for each in retread("script", "-i", traced, "--itrace=i1i", "--ns", "-F", "time").split()
    ]
    total = {name: float(row[4]) * UNITS[row[5]] for name, row in found.items() if row[4] != "-"}
    assert total["_start"] == pytest.approx((times[-1] - times[0]) * 1e9, rel=0.01)
    assert total["run"] >= total["dive"] > total["last"] and total["spin"] > 0.9 * total["run"]


@pytest.mark.parametrize(
    "options", [["--itrace=i1i"], ["--itrace=i97ig"], ["--itrace=i50il4", "-s", "symbol_from,symbol_to"]]
)
def test_samples_of_a_trace_are_perf_s(reference, traced, options):
    def view(text):
        return [part for part in comparable(text) if not part[0].startswith("#")]

    assert reference("report", "--stdio", "-i", traced, *options, view=view)


def test_each_instruction_in_no_function_is_an_entry(retread, tmp_path):
    """There is neither a symbol nor unwind data."""
    needs_capture()
    program, data = tmp_path / "bare", tmp_path / "perf.data"
    (tmp_path / "bare.c").write_text(SOURCE)
    flags = ["-O2", "-s", "-static", "-nostdlib", "-fno-asynchronous-unwind-tables"]
    run_tool("gcc", *flags, "-o", program, tmp_path / "bare.c")
    retread("capture", "-q", "-o", data, "--", program)
    ran = Counter(retread("script", "-i", data, "--itrace=i1i", "-F", "ip").split())
    found = entries(retread("report", "-i", data, "-s", "sym"))
    assert sorted(int(row[2]) for row in found.values() if row[2] != "0") == sorted(ran.values())


def test_code_that_runs_on_into_the_next_function(retread, tmp_path):
    needs_capture()
    code = {"_start": "call first; mov $60,%eax; xor %edi,%edi; syscall", "first": "nop; nop"}
    code["second"] = "nop; nop; nop; ret"
    source = "".join(
        f".globl {name}; .type {name},@function; {name}: {body}; .size {name},.-{name}\n"
        for name, body in code.items()
    )
    program, data = tmp_path / "falls", tmp_path / "perf.data"
    run_tool("gcc", "-static", "-nostdlib", "-o", program, "-xassembler", "-", input=source)
    retread("capture", "-q", "-o", data, "--", program)
    found = entries(retread("report", "-i", data, "-s", "sym"))
    assert (found["first"][2:4], found["second"][2:4]) == (["2", "1"], ["4", "1"])
    folded = retread("script", "-i", data, "--format", "folded")
    assert "_start;first 2\n" in folded and "_start;second 4\n" in folded


def test_lines_and_inlined_functions(retread, traced):
    by_line = entries(retread("report", "-i", traced, "-s", "srcline", "--no-children", "-g", "none"))
    ran = Counter(retread("script", "-i", traced, "--itrace=i1i", "-F", "ip,srcline").split()[1::2])
    assert {line: int(row[1]) for line, row in by_line.items()} == ran
    text = retread("report", "-i", traced, "-s", "sym", "--inline", "-g", "folded,count", "--no-children")
    assert re.search(r" 12 .*\] spin$", text, re.M) and re.search(r" 0 .*\] bump \(inlined\)$", text, re.M)
    assert f"\n{3 * 20 * 7} bump (inlined);spin;last;run;_start\n" in text


def test_a_bare_itrace_takes_samples(retread, traced):
    done = retread.run("report", "-i", traced, "--itrace")
    assert (
        done.stdout == retread.run("report", "-i", traced, "--itrace=i100us").stdout
        and "Calls" not in done.stdout
    )


def test_names_have_room_at_80_columns(terminal, traced):
    terminal.start("-i", traced, command="report")
    terminal.wait("Shared Object")
    terminal.resize(80, 24)
    terminal.wait(r"(?s)\[\.\] _start.*V shows all columns")
    terminal.press("V", until="Command")


def test_the_text_does_not_depend_on_the_threads(retread, traced):
    texts = {
        retread("report", "-i", traced, "-s", "cpu,time,sym", "--time-quantum=3us", "-j", jobs)
        for jobs in (1, 3)
    }
    assert len(texts) == 1


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_totals_against_a_shadow_stack(retread, tmp_path, flags):
    """The program has recursion, longjmp, exceptions, signals and a child."""
    stepped = step_tangled(tmp_path, flags)
    path = stepped.data.write(tmp_path / "perf.data")
    text = retread(
        "report", "-i", path, "-s", "dso", "--no-children", "-g", "folded,0,count", "--no-demangle"
    )
    found = Counter()
    for count, chain in (line.split(" ", 1) for line in text.splitlines() if line[:1].isdigit()):
        found[chain.count(";")] += int(count)
    assert found == Counter(len(stack) for ran in stepped.ran.values() for _, stack in ran)
