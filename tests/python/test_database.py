"""The rows that perf_db_export_mode hands over, against perf."""

import ast
from collections import Counter
from pathlib import Path

import pytest
from support import pt_paths
from support.bts import BtsRecording, one_round
from support.machine import needs_capture
from support.pt_replay import SHAPES, ReplayMachine
from support.recordings import everything
from support.toolchain import run_tool

TABLES = (
    "evsel machine thread comm comm_thread dso symbol branch_type sample call_path call_return context_switch"
)
SCRIPT = f"""
perf_db_export_mode = perf_db_export_calls = perf_db_export_callchains = True
for name in [table + "_table" for table in {TABLES!r}.split()] + ["synth_data"]:
    globals()[name] = lambda *row, name=name: print((name, *row))
"""


def tables(text):
    return Counter(line[2:].partition("'")[0].removesuffix("_table") for line in text.splitlines())


def test_samples_with_call_chains(scripts, reference):
    text = scripts(SCRIPT, everything(), reference=reference)
    assert tables(text).keys() == set(TABLES.split()) - {"call_return"}
    assert "('comm_table', 1, 'app', 1, 1000000000, 1)" in text


def test_calls_and_returns(scripts, reference, prog):
    text = scripts(SCRIPT, BtsRecording(prog).add(one_round(prog)), "--itrace=b", reference=reference)
    rows = [row for row in map(ast.literal_eval, text.splitlines()) if row[0] == "call_return_table"]
    # The branches within each, the samples of its call and of its return, and its flags.
    assert [(row[7], row[8], row[9], row[11]) for row in rows] == [(1, 2, 3, 0), (3, 1, 4, 0), (5, 1, 0, 3)]


@pytest.mark.parametrize("letters", ["bep", "cr", "i499ig"])
def test_threads_that_move(scripts, reference, workers, letters):
    found = tables(scripts(SCRIPT, workers(), f"--itrace={letters}", reference=reference))
    assert found["thread"] == 2 and found["call_return" if "i" not in letters else "call_path"] > 20


def test_retpolines_longjmp_and_exec(retread, scripts, reference, tmp_path):
    needs_capture()
    source = """
    #include <setjmp.h>
    #include <unistd.h>
    static jmp_buf place;
    __attribute__((noipa)) static void leave(void) { longjmp(place, 1); }
    static void (*volatile way)(void) = leave;
    int main(int count, char **words) {
        if (!setjmp(place)) way();
        return count > 1 ? 0 : execl(words[0], "again", "-", (char *)0);
    }"""
    flags = ["-O2", "-static", "-mindirect-branch=thunk", "-fcf-protection=none"]
    run_tool("gcc", *flags, "-o", tmp_path / "jumps", "-xc", "-", input=source)
    retread("capture", "-q", "-o", tmp_path / "jumps.data", "--", tmp_path / "jumps")
    text = scripts(SCRIPT, tmp_path / "jumps.data", "--itrace=b", reference=reference)
    assert "'__x86_indirect_thunk_" in text and tables(text)["comm"] == 2


def test_the_kernel(retread, scripts, reference, tmp_path):
    needs_capture()
    source = "#include <unistd.h>\nint main(void) { for (int i = 0; i < 300; i++) getppid(); }"
    run_tool("cc", "-static", "-o", tmp_path / "calls", "-xc", "-", input=source)
    retread("capture", "-q", "-o", tmp_path / "calls.data", "--", tmp_path / "calls")
    program = pt_paths.read_path(retread.path, tmp_path / "calls.data", Path(retread.env["HOME"]))
    machine = ReplayMachine(tmp_path, [program] * 3, **SHAPES["kernel"])
    data, _ = machine.record(1)
    text = scripts(SCRIPT, data, "--itrace=cr", "-k", machine.kernel.path, reference=reference)
    assert "'[kernel.kallsyms]'" in text and tables(text)["call_return"] > 1000
