"""Files that the reference perf records on this machine. They skip where it may not use perf events."""

from support.machine import needs_perf_events, needs_tracepoints

BUSY = ("sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; /bin/true")
CLOCK = ("-e", "cpu-clock:u", "-F", "1000")
SHOWN = ("-F", "comm,tid,time,period,event,ip,dso", "--show-task-events", "--show-mmap-events")


def record(perf, path, *options, command=BUSY):
    needs_perf_events(perf)
    done = perf.run("record", "-N", "--no-bpf-event", "-o", path, *options, "--", *command)
    assert done.returncode <= 0, done.stderr  # one test kills it
    return path


def test_a_directory(reference, perf, tmp_path):
    arguments = ("script", "-i", record(perf, tmp_path / "data", *CLOCK, "--threads", "-z"), *SHOWN)
    text = reference(*arguments)
    assert " cpu-clock" in text and "PERF_RECORD_COMM exec: true:" in text


def test_tracepoints(reference, perf, tmp_path):
    needs_tracepoints(perf)
    path = record(perf, tmp_path / "data", "-e", "sched:sched_process_exec,sched:sched_process_exit")
    text = reference("script", "-i", path)
    assert "sched:sched_process_exec: filename=/bin/true pid=" in text


def test_a_killed_perf(retread, perf, tmp_path):
    command = (*BUSY[:2], f"{BUSY[2]}; sleep 0.3; kill -KILL $PPID")
    path = record(perf, tmp_path / "data", *CLOCK, "--no-buffering", command=command)
    done = retread.run("script", "-i", path)
    assert done.returncode == 1 and " cpu-clock" in done.stdout
    assert "never finished" in done.stderr and f"ends at byte {path.stat().st_size}" in done.stderr
