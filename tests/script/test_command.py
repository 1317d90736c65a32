"""The command as a whole: refusals, terminals and pipes."""

import os
import pty
import select
import subprocess
import time

import pytest
from support import perfdata as p


@pytest.fixture
def data(scene):
    data = scene.recording(("cycles", p.IP | p.TID | p.TIME, {}))
    data.sample(pid=7, time=1, ip=0x401000)
    return data


@pytest.mark.parametrize(
    "options, message",
    [
        ("-l", "--list is not supported"),
        ("-g perl", "-g takes python, not 'perl'"),
        ("-d", "--debug-mode is not supported"),
        ("--list-dlfilters", "--list-dlfilters is not supported"),
        ("--guestmount /mnt", "--guestmount is not supported"),
        ("--guest-code", "--guest-code is not supported"),
        ("-s absent.py", "cannot read the script absent.py"),
        ("report flamegraph", "unexpected argument 'report'"),
        ("--insn-trace=pretty", "takes raw or disasm"),
        ("-M arm", "takes att or intel"),
        ("-j 0", "--jobs needs a number"),
        ("--insn-trace", "holds no trace, which --insn-trace needs"),
        ("--call-trace", "holds no trace, which --call-trace needs"),
    ],
)
def test_refusals(script, data, options, message):
    assert message in script.error(data, *options.split(), like_perf=False)


def test_branch_stacks_are_offered_in_place_of_a_trace(script, scene):
    data = scene.recording(("cycles", p.IP | p.TID | p.BRANCH_STACK, {"branch_sample_type": p.BRANCH_ANY}))
    assert "-F +brstackdisasm" in script.error(data, "--insn-trace", like_perf=False)


def test_every_option_of_perf_is_known(retread, perf):
    options = perf.run("script", "--list-opts").stdout.split()
    assert len(options) > 50
    assert [
        name for name in options if "unknown option" in retread.run("script", name, "-i", "/").stderr
    ] == []


def test_addr2line_is_said_to_be_unused(script, retread, data):
    done = retread.run(*script.arguments(data, ["--addr2line", "/nowhere", "-F", "ip,srcline"]))
    assert done.stdout.split() == ["401000", "prog.c:2"] and "--addr2line is not used" in done.stderr


def test_header_comes_first(script, data):
    assert script(data, "--header", "-F", "ip", like_perf=False).endswith(
        "# ========\n#\n           401000\n"
    )
    assert "401000" not in script(data, "--header-only", like_perf=False)


def read_terminal(terminal):
    text = b""
    try:
        while piece := os.read(terminal, 4096):
            text += piece
    except OSError:  # the other end has closed
        pass
    os.close(terminal)
    return text


@pytest.mark.parametrize("pager, expected", [("tr 0 o", b"4o1ooo"), ("cat", b"401000")])
def test_a_terminal_gets_a_pager(script, retread, data, pager, expected):
    terminal, device = pty.openpty()
    done = retread.run(*script.arguments(data, ["-F", "ip"]), stdout=device, env={"PAGER": pager})
    os.close(device)
    assert (done.returncode, read_terminal(terminal).split()) == (0, [expected])


@pytest.mark.parametrize(
    "before, setting, paged",
    [
        ([], "script = off", False),
        ([], "annotate = off", True),
        (["-p"], "script = off", True),
        (["--no-pager"], "script", False),
    ],
)
def test_the_pager_can_be_turned_off(script, link, data, tmp_path, before, setting, paged):
    (tmp_path / ".perfconfig").write_text(f"[pager]\n{setting}\n")
    terminal, device = pty.openpty()
    link(*before, *script.arguments(data, ["-F", "ip"]), stdout=device, env={"PAGER": "tr 0 o"})
    os.close(device)
    assert read_terminal(terminal).split() == [b"4o1ooo" if paged else b"401000"]


@pytest.fixture
def long_recording(scene):
    data = scene.recording(("cycles", p.IP | p.TID | p.TIME | p.CALLCHAIN, {}))
    data.sample(pid=7, time=1, callchain=[0x401000] * 20)
    data.round()
    data.records += data.records[-2:] * 20_000
    return data


def test_a_closed_pipe_ends_it_quietly(script, retread, long_recording):
    reader, writer = os.pipe()
    os.close(reader)
    done = retread.run(*script.arguments(long_recording, []), stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_full_disk_is_an_error(script, retread, data):
    with open("/dev/full", "w") as full:
        done = retread.run(*script.arguments(data, []), stdout=full)
    assert done.returncode == 1 and "No space left on device" in done.stderr


def test_slow_work_shows_progress_on_a_terminal(script, retread, long_recording):
    terminal, device = pty.openpty()
    command = [retread.path, *script.arguments(long_recording, ["-j", "1"])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=device, env=retread.env) as process:
        os.close(device)
        process.stdout.read(1)
        time.sleep(0.6)
        process.stdout.read()
    text = read_terminal(terminal)
    assert b"\rretread: reading: " in text and b"\r\x1b[K" in text


def test_a_live_recording_is_printed_as_it_comes(retread, data):
    data.round()
    data.sample(pid=7, time=2, ip=0x401001)
    data.round()
    command = [retread.path, "script", "-i", "-", "-F", "ip"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(data.to_bytes(pipe=True))
        assert select.select([process.stdout], [], [], 30)[0]
        assert process.stdout.readline().split() == [b"401000"]
        process.stdin.close()
        assert process.stdout.read().split() == [b"401001"]
