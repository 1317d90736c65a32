"""perf's own scripts and shell tests, run from the reference's source tree."""

import json
import os
import re
import shutil
import subprocess

import pytest
from support.machine import needs_perf_events, needs_tracepoints
from support.python import SANITIZER
from support.toolchain import run_tool

BUSY = "volatile int n; void inner(void) { while (n++ < 1 << 26); } int main(void) { inner(); }"
SCHEDULING = "sched:sched_switch,sched:sched_migrate_task"


@pytest.fixture(scope="module")
def own(perf, perf_source):
    if not (perf_source / "scripts/python").exists():
        pytest.skip("needs the source of perf 6.12: run scripts/build-reference-perf")
    return perf_source / "scripts/python"


def record(perf, path, *arguments):
    perf("record", "-q", "-N", "--no-bpf-event", "-o", path, *arguments)
    return path


@pytest.fixture(scope="module")
def profile(perf, tmp_path_factory):
    needs_perf_events(perf)
    directory = tmp_path_factory.mktemp("profile")
    run_tool("cc", "-static", "-fno-omit-frame-pointer", "-o", directory / "busy", "-xc", "-", input=BUSY)
    return record(perf, directory / "perf.data", "-g", "-e", "cpu-clock:u", directory / "busy")


def without_advice(text):
    """perf's Util prints it on standard output where there is no python3-audit."""
    return text.rpartition("etc.\n\n")[2]


def test_stackcollapse(scripts, reference, own, profile):
    assert ";main;inner " in scripts(
        own / "stackcollapse.py", profile, "--", "--include-tid", reference=reference
    )


def test_flamegraph(scripts, reference, own, profile):
    text = scripts(own / "flamegraph.py", profile, "--", "-f", "json", "-o", "-", reference=reference)
    assert json.loads(text)["c"][0]["n"].startswith("busy (") and '"inner"' in text


def test_gecko(scripts, reference, own, profile, tmp_path):
    def saved(_):
        text = (tmp_path / "gecko.json").read_text()
        (tmp_path / "gecko.json").unlink()
        assert "inner (in " in text
        # The script asks a shell for that value, which dies with ThreadSanitizer preloaded.
        return re.sub(r'"product": .*', "", text) if SANITIZER else text

    scripts(
        own / "gecko.py",
        profile,
        "--",
        "--save-only",
        "gecko.json",
        reference=reference,
        view=saved,
        cwd=tmp_path,
    )


@pytest.mark.parametrize("view", ["", "--insn-trace", "--src-trace", "--all-switch-events"])
def test_intel_pt_events(scripts, reference, own, retread, workers, tmp_path, view):
    source = """int main(int count) { for (volatile int i = 0; i < 9; i++); return 0; }
void _start(void) { main(1); __asm__("syscall" :: "a"(60), "D"(0)); for (;;); }
"""
    (tmp_path / "small.c").write_text(source)
    run_tool("cc", "-w", "-g", "-static", "-nostdlib", "-o", tmp_path / "small", tmp_path / "small.c")
    retread("capture", "-q", "-o", tmp_path / "small.data", "--", tmp_path / "small")
    text = scripts(
        own / "intel-pt-events.py", tmp_path / "small.data", "--", *view.split(), reference=reference
    )
    assert "main+0x" in text and text.endswith("End\n")


def test_syscall_counts(perf, scripts, reference, own, tmp_path):
    needs_tracepoints(perf)
    data = record(perf, tmp_path / "calls.data", "-e", "raw_syscalls:sys_enter", "ls", "/")
    assert scripts(own / "syscall-counts.py", data, reference=reference, view=without_advice).count("\n") > 15


def test_task_analyzer(perf, scripts, reference, own, tmp_path):
    needs_tracepoints(perf)
    data = record(perf, tmp_path / "tasks.data", "-a", "-e", SCHEDULING, "sh", "-c", "sleep 0.01; sleep 0.01")
    options = ["--", "--summary-extended", "--extended-times"]
    assert " sleep " in scripts(
        own / "task-analyzer.py", data, *options, reference=reference, view=without_advice
    )


def test_check_perf_trace(perf, scripts, reference, own, tmp_path):
    """Its handlers are older than the fields of today's kernels, so those are other tracepoints' to count."""
    needs_tracepoints(perf)
    busy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=4M", "count=500", "status=none"]
    data = record(perf, tmp_path / "irq.data", "-e", "irq:softirq_entry,raw_syscalls:sys_exit", *busy)
    text = scripts(own / "check-perf-trace.py", data, reference=reference)
    assert "raw_syscalls__sys_exit" in text and text.startswith("trace_begin\n")


@pytest.mark.parametrize("name", ["script.sh", "annotate.sh"])
def test_shell_tests_pass_through_the_link(perf, link, scripts, own, tmp_path, name):
    needs_perf_events(perf)
    (tmp_path / "real").mkdir()
    (tmp_path / "real/perf").symlink_to(perf.path)
    test = own.parents[1] / "tests/shell" / name
    path = os.pathsep.join([str(link.path.parent), str(tmp_path / "real"), link.env["PATH"]])
    done = subprocess.run(
        [test],
        env=link.env | scripts.env | {"PATH": path},
        capture_output=True,
        text=True,
        cwd=tmp_path,
        timeout=300,
    )
    assert done.returncode == 0 and "[Success]" in done.stdout, done.stdout[-2000:] + done.stderr[-2000:]
    assert shutil.which("perf", path=path) == str(link.path)
