"""A traced program does what it does alone, and the code that it generates decodes."""

import os
import re
import resource
import shutil
import signal
import subprocess

import pytest
from support.machine import machine_lacks, succeeds
from support.toolchain import needs


@pytest.mark.parametrize("options", [(), ("--start-at=main",)])
def test_instructions_give_the_processors_results(capture, programs, options):
    alone = subprocess.run([programs / "instructions", "sharing"], check=True, capture_output=True, text=True)
    assert "no fault" not in alone.stdout and "\nsharing " in alone.stdout
    assert capture("instructions sharing", *options).done.stdout == alone.stdout


def test_they_take_the_single_stepped_path(capture, reader):
    stepped, fast = (capture("instructions", "--no-aslr", *more) for more in (["--single-step"], []))
    assert list(fast.path.values()) == list(stepped.path.values())
    fast.check_with(reader)


@pytest.mark.parametrize("options", [(), ("--single-step",), ("--start-at=main",), ("--start-at=exit",)])
@pytest.mark.parametrize("name", ["ignored-signals", "caught-signals"])
def test_signals_do_what_they_do_alone(capture, retread, name, options):
    capture(f"surroundings {name}", *options).check_with(retread)


@pytest.mark.parametrize("options", [(), ("--single-step",), ("--start-at=main",)])
def test_a_blocked_sigtrap_stays_blocked_and_handled(capture, retread, options):
    capture("surroundings blocked-trap", *options).check_with(retread)


@pytest.mark.parametrize("options", [(), ("--start-at=_exit", "--count=81")])
def test_more_children_than_files(retread, programs, new_capture, options):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    result, arguments = new_capture()
    retread(*arguments, "-q", *options, programs / "surroundings", "many-children", preexec_fn=limit_files)
    assert len(result.path) == 81
    result.check_with(retread)


@pytest.fixture
def unprivileged(retread, new_capture):
    """Captures without the capabilities with which root reads any process and any file."""
    prefix = []
    if os.geteuid() == 0:
        needs("setpriv")
        prefix = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        if not succeeds(*prefix, "true"):
            machine_lacks("permission to drop capabilities")

    def run(*command):
        result, arguments = new_capture()
        command = [*prefix, retread.path, *arguments, *command]
        result.done = subprocess.run(
            command, env=retread.env, capture_output=True, text=True, timeout=300, check=False
        )
        assert result.done.returncode == 0, result.done.stderr
        return result

    return run


def test_an_undumpable_process_and_its_child(unprivileged, programs, retread):
    result = unprivileged(programs / "surroundings", "undumpable")
    assert len(result.path) == 2
    result.check_with(retread)


def test_breakpoints_in_undumpable_children(unprivileged, programs, retread):
    result = unprivileged("--start-at=target", "--count=2", programs / "calls", "undumpable")
    assert len(result.path) == 2
    result.check_with(retread)


def test_a_program_that_cannot_be_read_runs_untraced(unprivileged, programs, tmp_path):
    shutil.copy(programs / "static", tmp_path)
    (tmp_path / "static").chmod(0o111)
    messages = unprivileged(tmp_path / "static", "children").done.stderr
    assert "runs untraced" in messages and "nothing was traced" in messages


@pytest.mark.parametrize("name", ["a\nb", "a\\012b", " a b ", "a (deleted)"])
def test_any_name_of_a_program(retread, programs, new_capture, tmp_path, name):
    shutil.copy(programs / "known", tmp_path / name)
    result, arguments = new_capture()
    retread(*arguments, "-q", tmp_path / name)
    result.check_with(retread)
    assert " again\n" in result.script(retread, "--itrace=i1i", "-F", "ip,sym")


@pytest.mark.parametrize(
    "options",
    [(), ("--single-step",), ("--per-thread",), ("--last=1500",), ("--start-at=generate", "--count=99")],
)
def test_generated_code_decodes_as_it_was_each_time(capture, retread, options):
    capture("surroundings generated-code", *options).check_with(retread)


@pytest.mark.parametrize("options", [(), ("--last=2k",), ("--last=60k",)])
def test_only_what_changes_of_generated_code_is_saved(capture, retread, options):
    result = capture("surroundings rewritten-code", *options)
    result.check_with(retread)
    assert result.data.stat().st_size < 500 * 1000


def test_saved_code_is_not_said_to_be_missing(capture, retread):
    data = capture("surroundings generated-code").data
    for command in "check", "script":
        done = retread.run(command, "-i", data)
        assert not re.search("is in no file|memfd:code was deleted", done.stdout + done.stderr)
    assert not re.search(r"% +missing|- +missing", retread.run("check", "-i", data).stdout)


def test_code_that_is_changed_behind_its_protection(capture, retread):
    capture("surroundings read-only-code").check_with(retread)


def test_a_fault_kills_although_its_signal_is_blocked(capture):
    assert (
        "accessing address 0x0"
        in capture("surroundings blocked-fault", status=128 + signal.SIGSEGV).done.stderr
    )


def test_restartable_sequences_are_aborted(capture, reader):
    capture("surroundings sequences").check_with(reader)


def test_protection_keys_hold(capture, programs, retread):
    if not succeeds(programs / "surroundings", "protection-key"):
        machine_lacks("protection keys")
    capture("surroundings protection-key").check_with(retread)


def test_code_that_changes_its_protection_decodes(capture, retread):
    capture("static jit").check_with(retread)


def test_generated_code_keeps_its_names(capture, retread, programs, tmp_path):
    result = capture("surroundings generated-code")
    (tmp_path / "tmp").mkdir()
    shutil.copy(programs / f"perf-{next(iter(result.path))}.map", tmp_path / "tmp")
    copy = tmp_path / programs.relative_to("/")
    copy.mkdir(parents=True)
    shutil.copy(programs / "surroundings", copy)
    lines = result.script(retread, "--symfs", tmp_path, "--itrace=i1i", "-F", "ip,sym,symoff")
    assert lines.count(" made_here+0x0\n") == 111
    assert lines.count(" patched+0x0\n") == 3


def test_perf_reads_the_rest_of_such_a_recording(capture, perf):
    lines = capture("surroundings generated-code").script(perf, "--itrace=c", "-F", "ip,addr,sym")
    assert " generated_code" in lines
