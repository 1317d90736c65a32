"""How a script is found, started and ended."""

import signal
import subprocess

import pytest
from support import perfdata as pd
from support.recordings import BASIC, everything
from support.tracepoints import FIELDS, USUAL, probes

COUNT = """
count = 0
def process_event(event):
    global count
    count += 1
def trace_end(): print(count)
"""


def samples(count):
    data = pd.Recording()
    data.event("cycles", BASIC)
    for time in range(1, count + 1):
        data.sample(pid=7, time=time)
        data.round()
    return data


@pytest.mark.parametrize(
    "source, place, kind",
    [
        ("def process_event(event):\n    return 1 / 0", "line 2, in process_event", "ZeroDivisionError"),
        ("def trace_end():\n    open('/nowhere')", "line 2, in trace_end", "FileNotFoundError"),
        ("import nowhere", "line 1, in <module>", "ModuleNotFoundError"),
        ("def (", "line 1", "SyntaxError"),
    ],
)
def test_an_exception_gives_its_traceback(scripts, source, place, kind):
    done = scripts.run(source, samples(2))
    assert done.returncode == 1 and f'script.py", {place}' in done.stderr and kind in done.stderr
    assert "perf_script" not in done.stderr


def test_a_script_s_own_exit_status(scripts):
    done = scripts.run(COUNT + "def process_event(event): raise SystemExit(3)", samples(2))
    assert (done.returncode, done.stdout, done.stderr) == (3, "", "")


def test_a_recording_that_is_not_there_is_told_before_the_script_runs(scripts, tmp_path):
    done = scripts.run("print('ran')", tmp_path / "absent.data")
    assert (done.returncode, done.stdout) == (1, "") and done.stderr.startswith("retread: ")
    assert "absent.data" in done.stderr


def test_damage_ends_the_script_and_then_fails(scripts, tmp_path):
    (tmp_path / "cut.data").write_bytes(samples(100).to_bytes(pipe=True)[:-20])
    done = scripts.run(COUNT, tmp_path / "cut.data")
    assert (done.returncode, done.stdout) == (1, "99\n") and "cut.data" in done.stderr


def test_warnings_and_quiet(scripts):
    source = "def process_event(event): pass"
    assert "retread: cannot read /opt/app" in scripts.run(source, everything()).stderr
    assert not scripts.run(source, everything(), "-q").stderr


def test_ctrl_c_ends_a_handler_and_tells_of_the_end(scripts):
    source = (
        COUNT + "import time\ndef process_event(event):\n    print('busy', flush=True)\n    time.sleep(600)"
    )
    with scripts.start(source, samples(2)) as process:
        assert process.stdout.readline() == b"busy\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == (b"0\n", b"")
    assert process.returncode == -signal.SIGINT


def test_a_live_pipe_is_handled_as_it_comes(scripts):
    source = "def process_event(e): print(e['sample']['time'], flush=True)\ndef trace_end(): print('end')"
    with scripts.start(source, "-", stdin=subprocess.PIPE) as process:
        process.stdin.write(samples(5).to_bytes(pipe=True))
        process.stdin.flush()
        assert process.stdout.readline() == b"1\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().endswith(b"end\n") and process.wait(60) == -signal.SIGINT


@pytest.mark.parametrize("then", ["while True: print('more')", "import time; time.sleep(600)"])
def test_a_closed_pipe_ends_it_quietly(scripts, then):
    with scripts.start(
        f"def process_event(event):\n    print('first', flush=True)\n    {then}", samples(2)
    ) as process:
        assert process.stdout.readline() == b"first\n"
        process.stdout.close()
        assert process.wait(60) == -signal.SIGPIPE and not process.stderr.read()


def test_a_bundle_is_removed_however_it_ends(retread, scripts, tmp_path):
    retread("bundle", "-i", samples(2).write(tmp_path / "perf.data"), "-o", tmp_path / "bundle")
    (tmp_path / "temporary").mkdir()
    scripts.env["TMPDIR"] = str(tmp_path / "temporary")
    with scripts.start(
        "import time\nprint('up', flush=True)\ntime.sleep(600)", tmp_path / "bundle"
    ) as process:
        assert process.stdout.readline() == b"up\n" and list((tmp_path / "temporary").iterdir())
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert not list((tmp_path / "temporary").iterdir())


def test_where_scripts_and_modules_are_found(retread, scripts, tmp_path):
    home, data = tmp_path / "perf/scripts/python", samples(1).write(tmp_path / "perf.data")
    home.mkdir(parents=True)
    (home / "beside.py").write_text("name = 'beside'")
    (home / "tool").write_text(
        "import os, beside, Core, Util\nprint(beside.name, os.environ['PERF_EXEC_PATH'])"
    )
    (tmp_path / "struct.py").write_text("raise SystemExit('the current directory was searched')")
    env = scripts.env | {"PERF_EXEC_PATH": str(tmp_path / "perf")}
    assert retread("script", "-s", "python:tool", env=env, cwd=tmp_path) == f"beside {tmp_path / 'perf'}\n"
    assert retread("script", "-i", data, "-s", f"py:{home / 'tool'}", env=scripts.env).startswith("beside /")


@pytest.mark.parametrize(
    "arguments, env, message",
    [
        ("-s absent.py", {}, "cannot read the script absent.py: No such file"),
        ("-s script.pl", {}, "retread runs Python, and no Perl"),
        ("-g perl", {}, "-g takes python, not 'perl'"),
        ("-s script.py --show-mmap-events", {}, "cannot be used with a Python script"),
        ("-s script.py", {"PATH": "/nowhere"}, "install the package python3"),
    ],
)
def test_refusals(retread, tmp_path, arguments, env, message):
    samples(1).write(tmp_path / "perf.data")
    (tmp_path / "script.py").write_text("print('ran')")
    done = retread.run("script", *arguments.split(), env=env, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr


def test_the_link_hands_over_what_only_perf_can_read(link, scripts, tmp_path):
    other = tmp_path / "other/perf"
    other.parent.mkdir()
    other.write_text('#!/bin/sh\necho "perf $1"\n')
    other.chmod(0o755)
    counts = samples(1)
    counts.feature("STAT")
    env = scripts.env | {"PATH": f"{other.parent}:/usr/bin:/bin"}
    assert link(*scripts.arguments(COUNT, counts, []), env=env) == "perf script\n"
    assert link(*scripts.arguments(COUNT, samples(3), []), env=env) == "3\n"


def test_the_starter_runs(retread, scripts, reference, tmp_path):
    data = probes([USUAL], [(5, b"text")]).write(tmp_path / "perf.data")
    done = retread.run("script", "-g", "python", env=scripts.env, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "retread: wrote perf-script.py\n")
    lines = scripts(tmp_path / "perf-script.py", data, reference=reference).splitlines()
    assert lines[1].endswith("demo:probe0 count=A | C name=text site=18446744071578845184")
    assert "cycles ip=0x0" in scripts(tmp_path / "perf-script.py", samples(1))


def test_names_from_a_recording_stay_text_in_the_starter(retread, scripts, tmp_path):
    data = pd.Recording()
    formats = [
        f'name: {name}\nID: {n}\n{FIELDS.replace("int count", "int from")}print fmt: ""\n'
        for n, name in ((1, "ok"), (2, "x(): pass\\"))
    ]
    data.tracepoint_formats({"demo": formats})
    for number in (1, 2):
        data.sample(data.event(None, BASIC | pd.RAW, type=pd.TRACEPOINT, config=number), raw=bytes(28))
    path = data.write(tmp_path / "perf.data")
    retread("script", "-g", "python", env=scripts.env, cwd=tmp_path)
    assert scripts(tmp_path / "perf-script.py", path).count(" from=0 ") == 2


def test_a_script_that_forks(retread, scripts, workers, tmp_path):
    source = """
import multiprocessing, os, sys
seen = set()
def leave():
    os.fork() or sys.exit()
    os.wait()
def trace_begin():
    leave()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]
def process_event(event):
    seen or leave()
    seen.add(event.get("symbol"))
def trace_end(): print("descend" in seen, os.environ["PERF_BUILDID_DIR"])
"""
    retread("bundle", "-i", workers(), "-o", tmp_path / "bundle")
    done = scripts.run(source, tmp_path / "bundle", "--itrace=i99i", "-j4")
    assert (done.stdout, done.stderr) == (f"True {retread.env['HOME']}/.debug\n", "")
