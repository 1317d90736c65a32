"""perf's configuration files."""

import os

import pytest
from support.elf import TEXT, elf, functions, put
from support.machine import machine_lacks
from support.names import ID, UNKNOWN, Sampled, cache_entry


@pytest.fixture
def cached(names, tmp_path):
    """The name of a sample whose program is only in caches, each of which gives it the cache's own name."""
    for cache in ("one", "two", "a #b", ".debug"):
        put(cache_entry(tmp_path / cache, ID), elf(functions(cache), build_id=ID))
    data = Sampled().program("/gone/prog", ID).at(TEXT)

    def run(settings, *options, encoding="utf-8", **how):
        (tmp_path / ".perfconfig").write_bytes(settings.format(home=tmp_path).encode(encoding))
        return names(data, *options, fields="ip,sym", **how)[0]

    return run


@pytest.mark.parametrize(
    "settings, cache",
    [
        ("", ".debug"),
        ("[buildid]\n\tdir = {home}/one\n", "one"),
        ("# a\n; b\n\n[BuildID] # c\ndir={home}/one  ; d", "one"),
        ("\ufeff[buildid]\r\n\tdir = {home}/one \r\n", "one"),
        ("[buildid] dir = {home}/one\n[report]\ndir = {home}/two\n", "one"),
        ("[buildid]\ndir = {home}/one\n[tui]\ntop = on\n[buildid]\ndir = {home}/two\n", "two"),
        ('[buildid]\ndir = "{home}/a #b" # c\n', "a #b"),
        ("[buildid]\ndir = {home}/\\\none\n", "one"),
        ('[buildid "other"]\ndir = {home}/one\n', ".debug"),
    ],
)
def test_the_build_id_cache(cached, names, settings, cache):
    assert cached(settings) == cache
    assert not names.warnings


ONE = "[buildid]\ndir = {home}/one\n"


def test_which_files_are_read(cached, names, tmp_path):
    other = put(tmp_path / "other", f"[buildid]\ndir = {tmp_path}/two\n".encode())
    assert cached(ONE, env={"PERF_CONFIG": str(other)}) == "two"
    assert cached(ONE, env={"PERF_CONFIG_NOGLOBAL": "0"}) == "one"
    for variable, value in (("PERF_CONFIG_NOGLOBAL", "1"), ("PERF_CONFIG", "/dev/null")):
        assert (cached(ONE, env={variable: value}), names.warnings) == (".debug", "")
    assert cached(ONE, env={"PERF_CONFIG": "absent"}) == ".debug"
    assert "cannot read perf's settings in absent: No such file" in names.warnings
    assert cached("[buildid]\ndir = /dev/null\n") == UNKNOWN
    assert cached(ONE, encoding="utf-16", like_perf=False) == "one"


def test_options_and_variables_win(cached, tmp_path):
    assert cached(ONE, "--buildid-dir", tmp_path / "two", like_perf=False) == "two"
    assert cached(ONE, env={"PERF_BUILDID_DIR": str(tmp_path / "two")}, like_perf=False) == "two"


def test_another_users_file_is_not_read(cached, names, tmp_path):
    if os.geteuid():
        machine_lacks("root, to give a file away")
    os.chown(put(tmp_path / ".perfconfig", b""), 12345, -1)
    assert cached(ONE, like_perf=False) == ".debug"
    assert ".perfconfig belongs to another user" in names.warnings


@pytest.mark.parametrize("line", ["[buildid", "dir /a", 'dir = "/a', "dir = /a\\q", "= /a", "dir"])
def test_a_bad_line_is_named_and_left_out(cached, names, line):
    settings = f"[buildid]\n{line}\n" + ONE * (line != "dir")
    assert cached(settings, like_perf=False) == (".debug" if line == "dir" else "one")
    assert ".perfconfig: line 2 " in names.warnings
    cached(settings, "-q", like_perf=False)
    assert not names.warnings
