"""Exit status, limits, interruptions and refusals of the capture command."""

import contextlib
import os
import pty
import re
import resource
import select
import signal
import subprocess

import pytest
from support.machine import machine_lacks, needs_capture


def count(result):
    return sum(map(len, result.path.values()))


@pytest.mark.parametrize(("name", "status"), [("exit-42", 42), ("abort", 128 + signal.SIGABRT)])
def test_passes_on_the_exit_status(capture, reader, name, status):
    capture(f"static {name}", status=status).check_with(reader)


@pytest.mark.parametrize("limit", [1, 2, 30000])
def test_the_limit_is_exact(capture, reader, limit):
    result = capture("static spin", f"--limit={limit}")
    assert f"captured {limit} instructions in {result.data} (reached the limit)" in result.done.stderr
    assert count(result) == limit
    result.check_with(reader)


@pytest.mark.parametrize(("text", "limit"), [("2k", 2000), ("0.03M", 30000), ("1e4", 10000), ("2.5E3", 2500)])
def test_counts_have_suffixes_and_exponents(capture, text, limit):
    assert count(capture("static spin", f"--limit={text}")) == limit


def test_says_when_nothing_was_traced(capture):
    assert "nothing was traced" in capture("known", "--quiet", "--skip=1M").done.stderr
    assert "holds no samples" in capture("known", "--quiet", "--branch-stack=1M").done.stderr


def test_skip_leaves_out_the_start(capture):
    (whole,) = capture("known").path.values()
    (part,) = capture("known", "--skip=3", "--limit=10").path.values()
    assert part == whole[3:13]


@pytest.mark.parametrize("name", ["spin", "sleep"])
@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interrupted_capture_is_whole(retread, programs, new_capture, name, send, number):
    result, arguments = new_capture()
    with subprocess.Popen(
        [retread.path, *arguments, "--single-step", programs / "static", name],
        env=retread.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        _, messages = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert f"captured {count(result)} instructions in {result.data} (interrupted)" in messages
    result.check_with(retread)


def test_shows_progress_on_a_terminal(retread, programs, new_capture):
    terminal, other_end = pty.openpty()
    command = [retread.path, *new_capture()[1], programs / "static", "sleep"]
    with subprocess.Popen(command, env=retread.env, stdout=subprocess.DEVNULL, stderr=other_end) as process:
        os.close(other_end)
        shown = b""
        while not re.search(rb"retread: [1-9]\d* instructions so far", shown):
            assert select.select([terminal], [], [], 120)[0], shown
            shown += os.read(terminal, 1000)
        process.terminate()
        with contextlib.suppress(OSError):
            while os.read(terminal, 1000):
                pass
    os.close(terminal)
    assert process.returncode == 128 + signal.SIGTERM


def test_goes_on_after_ctrl_z(retread, programs, new_capture):
    result, arguments = new_capture()
    command = [retread.path, *arguments, programs / "static", "echo"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=retread.env, text=True, preexec_fn=os.setpgrp, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        os.killpg(process.pid, signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate("x", timeout=120)[0] == "x"
    assert process.returncode == 0
    result.check_with(retread)


def test_quiet_says_nothing(capture):
    assert capture("known", "--quiet").done.stderr == ""


def test_keeps_the_previous_recording(retread, programs, tmp_path):
    (tmp_path / "perf.data").write_text("earlier")
    assert retread.run("capture", "no-such-program", cwd=tmp_path).returncode == 127
    assert (tmp_path / "perf.data").read_text() == "earlier"
    retread("capture", programs / "known", cwd=tmp_path)
    assert (tmp_path / "perf.data.old").read_text() == "earlier"
    assert (tmp_path / "perf.data").read_bytes().startswith(b"PERFILE2")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 1, "name a program to trace"),
        ("./missing", 127, "cannot run ./missing: No such file or directory"),
        ("/", 126, "cannot run /: Permission denied"),
        ("-o missing/file ./known", 1, "cannot create missing/file: No such file or directory"),
        ("-o - ./known", 1, "cannot write a capture to a pipe"),
        ("--limit 0 ./known", 1, "--limit"),
        ("--limit 1.5 ./known", 1, "--limit needs a number"),
        ("--limit 1m ./known", 1, "--limit needs a number"),
        ("--limit 2e19 ./known", 1, "--limit needs a number"),
        ("--limit 1.2345k ./known", 1, "--limit needs a number"),
        ("--count 2 ./known", 1, "--count counts calls, so it needs --start-at"),
        ("--start-at f --count 2 --no-time ./known", 1, "--count cannot go with --no-time"),
        ("-p 1 ./known", 1, "cannot go with a program to start"),
        ("-p 2147483647", 1, "cannot attach to process 2147483647: No such process"),
        ("--branch-stack 10 --cycles ./known", 1, "--cycles is about Intel PT"),
    ],
)
def test_says_what_is_wrong(retread, programs, arguments, status, message):
    done = retread.run("capture", *arguments.split(), cwd=programs)
    assert done.returncode == status
    assert message in done.stderr


def test_a_failed_write_is_an_error(retread, programs, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    done = retread.run("capture", programs / "known", cwd=tmp_path, preexec_fn=limit_file_size)
    assert done.returncode == 1
    assert "cannot write perf.data: File too large" in done.stderr
    assert not list(tmp_path.iterdir())


def test_refuses_a_32_bit_program(retread, programs, tmp_path):
    source = ".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n"
    build = ["cc", "-m32", "-static", "-nostdlib", "-x", "assembler", "-", "-o", tmp_path / "old"]
    subprocess.run(build, input=source, text=True, check=True)
    try:
        subprocess.run([tmp_path / "old"], check=True)
    except OSError:
        machine_lacks("a kernel that runs 32-bit programs")
    done = retread.run("capture", "./old", cwd=tmp_path)
    assert done.returncode == 1
    assert "cannot trace old: it is a 32-bit program" in done.stderr


def test_sync_points_are_16_kb_apart_as_with_perf(retread, tmp_path):
    needs_capture()
    path = tmp_path / "perf.data"
    retread("capture", "-q", "--cpus=1", "--cycles", "--limit=800000", "-o", path, "--", "ls", "-lR", "/usr")
    # The packets before a sync point can end in the same two bytes, so only the pattern's end is certain.
    ends = [found.end() for found in re.finditer(rb"(\x02\x82){8,}", path.read_bytes())]
    lengths = [later - earlier for earlier, later in zip(ends, ends[1:], strict=False)]
    assert lengths and all(16384 <= length < 2 * 16384 for length in lengths)
