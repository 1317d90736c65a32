"""What a program waits for comes as it does alone: CPU time, pages, room in a pipe, a timeout, a child."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.machine import machine_lacks, wait_until_asleep

MISSING = 77
MANNERS = ["write", "writev", "send", "sendmsg"]


def needs_alone(programs, command):
    status = subprocess.run([programs / "waits", *command.split()], timeout=60, check=False).returncode
    if status == MISSING:
        machine_lacks("userfaultfd, pidfd_getfd or seccomp")
    assert status == 0


@pytest.mark.parametrize("manner", ["virtual", "prof", "posix", "clock", "unseen"])
def test_cpu_time_passes(retread, programs, tmp_path, manner):
    start = ["--start-at=spin"] if manner == "unseen" else []
    # User time is sampled, and so comes by chance.
    limit = "--limit=1G" if manner == "virtual" else "--limit=40M"
    command = [*start, "--last=1k", limit, programs / "waits", "cpu-time", manner]
    done = retread.run("capture", *command, cwd=tmp_path, timeout=600)
    assert done.returncode == 0
    assert "captured" in done.stderr and "limit" not in done.stderr


@pytest.mark.parametrize(
    ("manner", "options"),
    [
        ("seen", ()),
        ("seen", ("--single-step",)),
        ("seen", ("--start-at=touch",)),
        ("unseen", ("--start-at=touch",)),
    ],
)
def test_a_userfaultfd_is_served(capture, programs, retread, manner, options):
    needs_alone(programs, "userfaults")
    capture(f"waits userfaults {manner}", *options).check_with(retread)


@pytest.mark.parametrize("options", [(), ("--start-at=marked",)])
@pytest.mark.parametrize(
    "command",
    [
        *(f"ignored-write {m}" for m in MANNERS),
        "ignored-receive",
        "caught-write write",
        "caught-write sendmsg",
    ],
)
def test_only_a_caught_signal_cuts_a_transfer_short(capture, programs, retread, command, options):
    needs_alone(programs, command)
    capture(f"waits {command}", *options).check_with(retread)


@pytest.mark.parametrize("manner", MANNERS)
def test_a_write_is_whole_although_its_thread_is_held(capture, programs, retread, manner):
    needs_alone(programs, f"held-write {manner}")
    capture(f"waits held-write {manner}", "--start-at=marked").check_with(retread)


def test_the_start_of_an_untraced_wait_is_seen(capture):
    assert "timeout" not in capture("waits timeout", "--start-at=marked").done.stderr


@contextmanager
def started(*command, **settings):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes, **settings) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def attached(retread, programs, tmp_path, *arguments):
    """Gives a program that waits for a byte, and a capture that has attached to it or has ended."""
    with started(programs / "waits", *arguments) as program:
        assert program.stdout.read(1) == b"x"
        if "vfork" not in arguments:
            wait_until_asleep(program)
        command = [retread.path, "capture", "--start-at=marked", "-p", str(program.pid)]
        with started(*command, env=retread.env, cwd=tmp_path) as tracer:
            status = Path(f"/proc/{program.pid}/status")
            while tracer.poll() is None and f"TracerPid:\t{tracer.pid}\n" not in status.read_text():
                continue
            yield program, tracer


def test_a_child_of_vfork_outlives_attaching(retread, programs, tmp_path):
    with attached(retread, programs, tmp_path, "sharing-child", "vfork") as (program, tracer):
        wait_until_asleep(tracer)
        program.stdin.write(b"x")
        assert program.wait(60) == 0
        assert b" of 1 call " in tracer.communicate(timeout=60)[1]


def test_memory_that_another_process_shares_is_refused(retread, programs, tmp_path):
    with attached(retread, programs, tmp_path, "sharing-child", "clone") as (program, tracer):
        assert b"shares its memory" in tracer.communicate(timeout=60)[1]
        assert tracer.returncode == 1
        program.stdin.write(b"x")
        assert program.wait(60) == 0


@pytest.mark.parametrize("options", [(), ("--start-at=marked",)])
@pytest.mark.parametrize("command", ["first-thread", "closed-peer", "filtered-write"])
def test_signals_and_errors_come_as_they_do_alone(capture, programs, retread, command, options):
    needs_alone(programs, command)
    capture(f"waits {command}", *options).check_with(retread)


def test_a_timeout_that_starts_anew_is_told_of(retread, programs, tmp_path):
    with attached(retread, programs, tmp_path, "attached-timeout") as (program, tracer):
        for process in tracer, program, tracer:
            wait_until_asleep(process)
        program.stdin.write(b"x")
        assert b"its timeout starts anew" in tracer.communicate(timeout=60)[1]
        assert program.wait(60) == 0


def test_a_write_that_is_left_blocked_counts_its_bytes(retread, programs, tmp_path):
    needs_alone(programs, "ignored-write write")
    with attached(retread, programs, tmp_path, "attached-write", "write") as (program, tracer):
        for process in tracer, program, tracer:
            wait_until_asleep(process)
        program.stdin.write(b"x")
        assert b"returns a short count" in tracer.communicate(timeout=60)[1]
        program.stdin.write(b"x")
        assert program.wait(60) == 0
