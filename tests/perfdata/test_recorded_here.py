"""Files that the reference perf records on this machine. They skip where it may not use perf events."""

import os

import pytest

BUSY = ("sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; /bin/true")
CLOCK = ("-e", "cpu-clock:u", "-F", "1000")
SHOWN = ("-F", "comm,tid,time,period,event,ip,dso", "--show-task-events", "--show-mmap-events")


def record(perf, path, *options, command=BUSY):
    if perf.run("record", "-N", "--no-bpf-event", "-o", path, *options, "--", *command).returncode > 0:
        pytest.skip("needs permission to use perf events")
    return path


def test_a_directory(retread, perf, tmp_path):
    arguments = ("script", "-i", record(perf, tmp_path / "data", *CLOCK, "--threads", "-z"), *SHOWN)
    text = retread(*arguments)
    assert " cpu-clock" in text and "PERF_RECORD_COMM exec: true:" in text
    assert text == perf(*arguments)


@pytest.mark.skipif(not os.path.exists("/sys/kernel/tracing/events/sched"), reason="needs tracefs")
def test_tracepoints(retread, perf, tmp_path):
    path = record(perf, tmp_path / "data", "-e", "sched:sched_process_exec,sched:sched_process_exit")
    text = retread("script", "-i", path)
    assert "sched:sched_process_exec: filename=/bin/true pid=" in text
    assert text == perf("script", "-i", path)


def test_a_killed_perf(retread, perf, tmp_path):
    command = (*BUSY[:2], f"{BUSY[2]}; sleep 0.3; kill -KILL $PPID")
    path = record(perf, tmp_path / "data", *CLOCK, "--no-buffering", command=command)
    done = retread.run("script", "-i", path)
    assert done.returncode == 1 and " cpu-clock" in done.stdout
    assert "never finished" in done.stderr and f"ends at byte {path.stat().st_size}" in done.stderr
