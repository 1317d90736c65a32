"""Which file stands for a recorded program."""

import contextlib
import ctypes
import os
import select

import pytest
from support.elf import PAGE, TEXT, elf, functions, put, under
from support.machine import machine_lacks
from support.names import ID, OTHER_ID, PID, UNKNOWN, Sampled, cache_entry

RIGHT = elf(functions("first", "right"), build_id=ID, code=b"\xc3" * PAGE)
WRONG = elf(functions("first", "wrong"), build_id=OTHER_ID)
PLAIN = elf(functions("first", "plain"))
PLACE = TEXT + 0x14


def test_recorded_path(names, tmp_path):
    program = put(tmp_path / "a b/prog", RIGHT)
    data = Sampled().program(program, ID).at(PLACE)
    assert names(data, fields="ip,sym,symoff,dso,insn") == [f"right+0x4 ({program}) insn: c3"]
    assert names.warnings == ""


def test_symfs_hides_the_recorded_path(names, tmp_path):
    program = put(tmp_path / "prog", elf(functions("first", "outside"), build_id=ID))
    data = Sampled().program(program, ID).at(PLACE)
    (tmp_path / "root").mkdir()
    assert names(data, "--symfs", tmp_path / "root") == [UNKNOWN]
    put(under(tmp_path / "root", program), RIGHT)
    assert names(data, "--symfs", tmp_path / "root") == ["right+0x4"]
    assert names(data, "--symfs", "root/") == ["right+0x4"]


def test_symfs_that_is_no_directory(names):
    assert names(Sampled().program("/opt/prog", ID).at(PLACE), "--symfs", "slip") == [UNKNOWN]
    assert "--symfs slip is not a directory" in names.warnings


@pytest.mark.parametrize("how", ["home", "variable", "option", "symfs", "old"])
def test_build_id_cache(names, tmp_path, how):
    cache = tmp_path / {"home": ".debug", "old": ".debug", "symfs": "root/.debug"}.get(how, "cache")
    put(cache_entry(cache, ID, "" if how == "old" else "elf"), RIGHT)
    data = Sampled().program(put(tmp_path / "prog", WRONG), ID).at(PLACE)
    options = {"option": ["--buildid-dir", cache], "symfs": ["--symfs", tmp_path / "root"]}.get(how, [])
    env = {"PERF_BUILDID_DIR": str(cache)} if how == "variable" else None
    # perf takes the directory before its command, and only sets the variable.
    like_perf = how not in ("option", "variable")
    assert names(data, *options, env=env, fields="ip,sym,insn", like_perf=like_perf) == ["right insn: c3"]
    assert names.warnings == ""


@pytest.mark.parametrize("source", ["mapping", "table", "stream"])
def test_another_build_id_gives_no_name(names, tmp_path, source):
    program = put(tmp_path / "prog", WRONG)
    data = Sampled().program(program, ID if source == "mapping" else None).at(PLACE)
    if source != "mapping":
        data.build_id(program, ID)
    assert names(data, fields="ip,sym,insn", pipe=source == "stream", like_perf=False) == [UNKNOWN]
    assert f"{program} has another build ID, {OTHER_ID.hex()}" in names.warnings
    assert f"(recorded build ID {ID.hex()})" in names.warnings and "--symfs DIR" in names.warnings


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file or directory"),
        (b"", "is empty"),
        (b"#!/bin/sh\n", "is not an ELF file"),
        (RIGHT[:100], "is cut short"),
        (RIGHT[:-100], "is cut short"),
        (PLAIN, "has no build ID"),
    ],
    ids=["absent", "empty", "text", "head", "most", "unmarked"],
)
def test_cause_is_named(names, tmp_path, contents, cause):
    if contents is not None:
        put(tmp_path / "prog", contents)
    assert names(Sampled().program(tmp_path / "prog", ID).at(PLACE), like_perf=False) == [UNKNOWN]
    assert cause in names.warnings and str(tmp_path / "prog") in names.warnings


@pytest.mark.parametrize("size", [8, 16, 32])
def test_build_ids_of_other_sizes(names, tmp_path, size):
    """Old versions of perf pad them to 20 bytes, and all cut them there."""
    build_id = bytes(range(1, size + 1))
    program = put(tmp_path / "prog", elf(functions("first", "right"), build_id=build_id))
    for recorded in (build_id[:20], build_id[:20].ljust(20, b"\0")):
        assert names(Sampled().program(program, recorded).at(PLACE), like_perf=False) == ["right+0x4"]
    assert names(Sampled().program(program, build_id[:4]).at(PLACE), like_perf=False) == [UNKNOWN]


def test_two_builds_under_one_name(names, tmp_path):
    program = put(tmp_path / "prog", WRONG)
    put(cache_entry(tmp_path / ".debug", ID), RIGHT)
    data = Sampled().program(program, ID).at(PLACE).program(program, OTHER_ID).at(PLACE)
    assert names(data, like_perf=False) == ["right+0x4", "wrong+0x4"]


def test_unchanged_program_without_a_build_id(names, tmp_path):
    assert names(Sampled().program(put(tmp_path / "prog", PLAIN)).at(PLACE)) == ["plain+0x4"]
    assert names.warnings == ""


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("replaced", "does not match: it has another inode"),
        ("rewritten", "does not match: it was modified after the recording"),
        ("old record", "cannot be checked"),
        ("copied", "cannot be checked: it is a copy"),
    ],
)
def test_rebuilt_program_without_a_build_id_warns(names, tmp_path, change, reason):
    program = put(tmp_path / "prog", PLAIN)
    data, options = Sampled().program(program, old=change == "old record").at(PLACE), []
    if change == "replaced":
        put(tmp_path / "new", PLAIN).replace(program)
    elif change == "rewritten":
        os.utime(program, (0, program.stat().st_mtime + 3600))
    elif change == "copied":
        put(under(tmp_path / "root", program), PLAIN)
        options = ["--symfs", "root"]
    assert names(data, *options) == ["plain+0x4"]
    assert f"{program} {reason}" in names.warnings


@contextlib.contextmanager
def watch(path):
    """Gives a function that tells whether PATH has been opened."""
    libc, in_open = ctypes.CDLL(None), 0x20
    events = libc.inotify_init()
    if events < 0 or libc.inotify_add_watch(events, os.fsencode(path), in_open) < 0:
        machine_lacks("inotify")

    def opened():
        return bool(select.select([events], [], [], 0)[0])

    yield opened
    os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
    assert opened()
    os.close(events)


@pytest.mark.parametrize("leaf", ["prog", f"jit-{PID}.dump"])
def test_fifo_is_not_opened(names, tmp_path, leaf):
    os.mkfifo(tmp_path / leaf)
    with watch(tmp_path / leaf) as opened:
        assert names(Sampled().program(tmp_path / leaf).at(PLACE), like_perf=False) == [UNKNOWN]
        assert not opened()
    assert "Not a regular file" in names.warnings


def test_device_is_not_opened(names):
    master, terminal = os.openpty()
    path = os.ttyname(terminal)
    with watch(path) as opened:
        assert names(Sampled().program(path).at(PLACE), like_perf=False) == [UNKNOWN]
        assert not opened()
    os.close(master)
    os.close(terminal)
    assert f"cannot read {path}: Not a regular file" in names.warnings


def test_control_characters_stay_text(names, tmp_path):
    program = put(tmp_path / "p\x1b[2Jq", elf(functions("first", "a\x1b]0;b\x07\n\u009bé"), build_id=ID))
    data = Sampled().program(program, ID).at(PLACE).program(tmp_path / "gone\x1b[0m\nx", ID).at(PLACE)
    assert names(data, fields="ip,sym,dso", like_perf=False) == [
        rf"a\x1b]0;b\x07\x0a\xc2\x9bé ({tmp_path}/p\x1b[2Jq)",
        rf"[unknown] ({tmp_path}/gone\x1b[0m\x0ax)",
    ]
    assert r"gone\x1b[0m\x0ax" in names.warnings and names.warnings.count("\n") == 1


def test_vdso_of_another_kernel(names, tmp_path):
    data = Sampled()
    data.mmap(PID, 0x7FFF00000000, 2 * PAGE, "[vdso]")
    data.at(0x7FFF00001014)
    assert names(data, like_perf=False) == [UNKNOWN]
    assert "[vdso] of the recorded kernel is not on this machine" in names.warnings
    data.build_id("[vdso]", ID)
    put(cache_entry(tmp_path / ".debug", ID, "vdso"), RIGHT)
    assert names(data, fields="ip,sym,dso") == ["right ([vdso])"]
