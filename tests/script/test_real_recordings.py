"""Recordings made by perf record on this machine."""

import pytest
from support.machine import needs_perf_events, needs_tracepoints


@pytest.fixture(scope="module")
def program(build_workload):
    return build_workload(3_000_000)


@pytest.fixture
def record(perf, program, tmp_path):
    needs_perf_events(perf)

    def run(*options, pipe=False):
        path = tmp_path / "perf.data"
        with path.open("w") as file:
            output = ["-o", "-" if pipe else path]
            perf("record", *output, *options, "--", program, stdout=file if pipe else None)
        return path

    return run


@pytest.mark.parametrize(
    "options, fields, pipe",
    [
        ("-e cpu-clock:u", "+srcline,+insn", False),
        ("-e cpu-clock:u -g -z", "+pid,+misc", False),
        ("-e cpu-clock:u -g", "+pid", True),
        ("-e cpu-clock:u --call-graph dwarf", "+srcline", False),
        ("-e {cpu-clock,task-clock}:Su --user-regs=sp,ip", "+pid", False),
        ("-e cpu-clock:u,page-faults:u -d -k mono", "+addr,+tod", False),
    ],
)
def test_like_perf(reference, record, options, fields, pipe):
    arguments = ["script", "-i", record(*options.split(), pipe=pipe), "-F", fields, "--show-task-events"]
    assert " inner+0x" in reference(*arguments)


@pytest.mark.parametrize("options, pipe", [("", False), ("-g -z", False), ("-g", True)])
def test_tracepoints(reference, perf, record, options, pipe):
    needs_tracepoints(perf)
    path = record("-e", "raw_syscalls:sys_enter,sched:sched_process_exit", *options.split(), pipe=pipe)
    assert "raw_syscalls:sys_enter: NR 60 (0, " in reference("script", "-i", path)


def test_unwound_stacks_have_inline_frames(retread, record):
    arguments = ["script", "-i", record("-e", "cpu-clock:u", "--call-graph", "dwarf"), "-F", "ip,sym"]

    def stacks(*options):
        samples = retread(*arguments, *options).split("\n\n")
        return {" ".join(line[18:] for line in sample.split("\n") if line) for sample in samples}

    assert any(stack.startswith("mix (inlined) inner outer begin") for stack in stacks())
    assert not any("mix" in stack for stack in stacks("--no-inline"))
    assert "mix (inlined)" in stacks("--stop-bt", "mix")
