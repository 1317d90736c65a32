"""-p traces a running process and leaves it as it was."""

import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest


class Server:
    def __init__(self, process):
        self.process = process
        self.answer()
        self.code = self.read_code()

    def answer(self):
        self.process.stdin.write(b"x")
        assert self.process.stdout.read(1) == b"x"

    def read_code(self):
        maps = Path(f"/proc/{self.process.pid}/maps").read_text()
        with open(f"/proc/{self.process.pid}/mem", "rb", buffering=0) as memory:
            ranges = re.findall(r"^(\w+)-(\w+) r-xp .* /", maps, re.MULTILINE)
            return [os.pread(memory.fileno(), int(end, 16) - int(at, 16), int(at, 16)) for at, end in ranges]

    def status(self, key):
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/status")
        return {re.search(rf"^{key}:\s*(\w+)", path.read_text(), re.MULTILINE)[1] for path in threads}

    def check_unharmed(self):
        assert self.status("TracerPid") == {"0"}
        assert self.read_code() == self.code
        self.answer()
        self.process.stdin.close()
        assert self.process.wait(60) == 0


@pytest.fixture
def server(programs, tmp_path):
    shutil.copy(programs / "calls", tmp_path)
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([tmp_path / "calls", "serve"], bufsize=0, **pipes) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


@pytest.fixture
def attach(retread, new_capture, server):
    def run(*options, **settings):
        result, arguments = new_capture()
        result.done = retread.run(*arguments, "-p", server.process.pid, *options, **settings)
        return result

    return run


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("options", [(), ("--single-step",), ("--last=9k",)])
def test_traces_all_threads_up_to_the_limit(server, attach, reader, retread, options):
    result = attach("--limit=20k", *options)
    assert result.done.returncode == 0, result.done.stderr
    server.check_unharmed()
    assert len(result.path) >= 2
    result.check_with(reader)
    stacks = result.stacks(retread)
    assert "keep_calling;left;target;leaf" in stacks
    assert [stack for stack in stacks if not stack.startswith(("keep_", "main;serve"))] == []


def test_traces_some_calls_again_and_again(server, attach, reader):
    for _ in range(5):
        result = attach("--start-at=target", "--after=30", "--count=5")
        assert " of 5 calls" in result.done.stderr
        assert result.done.returncode == 0
    server.check_unharmed()
    result.check_with(reader)


@pytest.mark.parametrize(
    "options", [("--last=1k",), ("--start-at=target", "--after=1T"), ("--start-at=leap",)]
)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_it_running(server, retread, new_capture, options, number):
    command = [retread.path, *new_capture()[1], "-p", str(server.process.pid), *options]
    with subprocess.Popen(command, env=retread.env, stderr=subprocess.PIPE, text=True) as tracer:
        wait_until(lambda: server.status("TracerPid") == {str(tracer.pid)})
        server.answer()
        tracer.send_signal(number)
        messages = tracer.communicate(timeout=60)[1]
    assert tracer.returncode == 128 + number
    assert ("never reached" if "--start-at" in options[0] else "(interrupted)") in messages
    server.check_unharmed()


@pytest.mark.parametrize("option", ["--start-at=target", "--limit=20k"])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_program_whose_file_is_gone(server, attach, retread, programs, tmp_path, option, is_replaced):
    (tmp_path / "calls").unlink()
    if is_replaced:
        shutil.copy(programs / "dynamic", tmp_path / "calls")
    result = attach(option)
    assert result.done.returncode == 0, result.done.stderr
    server.check_unharmed()
    result.check_with(retread)
    assert "keep_calling;left;target;leaf" in result.stacks(retread)
    report = retread("check", "-i", result.data)
    assert re.search(r"100.0% +found +found .*/calls \(deleted\)", report) and "JIT" not in report


def test_a_failure_to_write_leaves_it_running(server, attach):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    done = attach("--start-at=target", "--count=1G", preexec_fn=limit_file_size).done
    assert done.returncode == 1
    assert "File too large" in done.stderr
    server.check_unharmed()


def test_a_stopped_process_stays_stopped(server, retread, new_capture):
    server.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: server.status("State") == {"T"})
    command = [retread.path, *new_capture()[1], "-p", str(server.process.pid)]
    with subprocess.Popen(command, env=retread.env, stderr=subprocess.PIPE, text=True) as tracer:
        wait_until(lambda: server.status("TracerPid") == {str(tracer.pid)})
        second = retread.run(*new_capture()[1], "-p", server.process.pid)
        tracer.terminate()
        assert "nothing was traced" in tracer.communicate(timeout=60)[1]
    assert second.returncode == 1
    assert f"process {tracer.pid} is tracing it" in second.stderr
    wait_until(lambda: server.status("State") == {"T"})
    assert server.status("TracerPid") == {"0"}
