"""Files in containers, files that share a path, and files that have lost theirs."""

import contextlib
import os
import shutil
import subprocess
import tarfile
import time
import zlib
from pathlib import Path

import pytest
from support.elf import PAGE, TEXT, debug_link, elf, functions, put, under
from support.machine import needs_namespaces
from support.names import ID, OTHER_ID, PID, UNKNOWN, Sampled, cache_entry, jit_load, jitdump
from support.toolchain import needs, run_tool

OUTSIDE = elf(functions("outside"), build_id=ID)
INSIDE = elf(functions("inside"), build_id=OTHER_ID, code=b"\xc3" * PAGE)
CODE = 0x7F0000000000
NOT_THE_FILE = "is not the file that was mapped under that name"
NAMESAKES = "the recording does not show which is which"


def recorded_here(**options):
    return Sampled(host=os.uname().nodename, release=os.uname().release, **options)


def identity(path):
    status = os.stat(path)
    return {"inode": status.st_ino, "device": (os.major(status.st_dev), os.minor(status.st_dev))}


@contextlib.contextmanager
def running(*command):
    """COMMAND prints a line when it is ready, and ends with its input."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.first_line = process.stdout.readline()
        assert process.first_line
        yield process


@pytest.fixture
def contain():
    """Starts a process with empty directories of its own. Gives its number outside, and its root."""
    needs_namespaces()
    with contextlib.ExitStack() as stack:

        def start(*directories):
            script = 'for d; do mount -t tmpfs none "$d" || exit; done'
            script += "; read -r pid _ </proc/self/stat; echo $pid; read -r _"
            for directory in directories:
                Path(directory).mkdir(exist_ok=True)
            process = stack.enter_context(running("unshare", "-rmpf", "sh", "-c", script, "sh", *directories))
            return int(process.first_line), Path(f"/proc/{int(process.first_line)}/root")

        yield start


@pytest.fixture
def seen(names, retread, tmp_path):
    """The names in a recording, which its bundle must give too."""

    def run(data, fields="ip,sym"):
        lines = names(data, fields=fields, like_perf=False)
        home = {"cwd": tmp_path, "env": {"HOME": str(tmp_path)}}
        retread("bundle", "-o", "packed", **home)
        bundled = retread.run("script", "-i", "packed", "-F", fields, **home)
        assert bundled.stdout == names.output
        assert bundled.stderr.count("may be wrong") == names.warnings.count("may be wrong")
        return lines

    return run


@pytest.mark.parametrize("table", [[], [ID], [ID, OTHER_ID], [OTHER_ID, ID], [OTHER_ID]], ids=len)
def test_host_and_container_have_one_path(seen, names, contain, tmp_path, table):
    pid, root = contain(tmp_path / "lib")
    path = put(tmp_path / "lib/libc.so", OUTSIDE)
    inner = put(under(root, path), INSIDE)
    data = recorded_here().program(path, **identity(path)).program(path, pid=pid, **identity(inner))
    for build_id in table:
        data.build_id(path, build_id)
    assert seen(data.at(TEXT).at(TEXT, pid=pid), "ip,sym,insn") == ["outside insn: 90", "inside insn: c3"]
    assert names.warnings == ""


def test_build_id_in_the_mapping(seen, names, contain, tmp_path):
    pid, root = contain(tmp_path / "lib")
    path = put(tmp_path / "lib/libc.so", OUTSIDE)
    put(under(root, path), INSIDE)
    data = recorded_here().program(path, OTHER_ID, pid=pid).at(TEXT, pid=pid)
    assert (seen(data), names.warnings) == (["inside"], "")
    assert names(data, "--symfs", tmp_path, like_perf=False) == [UNKNOWN]
    elsewhere = Sampled().program(path, OTHER_ID, pid=pid).at(TEXT, pid=pid)
    assert names(elsewhere, like_perf=False) == [UNKNOWN]


def test_two_containers_with_one_inode_number(seen, names, contain, tmp_path):
    path, data = tmp_path / "lib/libc.so", recorded_here()
    for contents in (OUTSIDE, INSIDE):
        pid, root = contain(path.parent)
        data.program(path, pid=pid, **identity(put(under(root, path), contents))).at(TEXT, pid=pid)
    assert (seen(data), names.warnings) == (["outside", "inside"], "")


def test_process_that_has_ended_in_a_container_that_runs(seen, names, contain, tmp_path):
    pid, root = contain(tmp_path / "bin")
    path = put(tmp_path / "bin/prog", OUTSIDE)
    data = recorded_here()
    data.comm(pid, "init")
    data.build_id(path, ID)
    data.program(path, **identity(put(under(root, path), INSIDE))).at(TEXT)
    assert (seen(data), names.warnings) == (["inside"], "")


def test_debug_file_in_a_container(seen, contain, tmp_path):
    pid, root = contain(tmp_path / "bin", tmp_path / "store")
    path = tmp_path / "bin/prog"
    debug = put(under(root, tmp_path / "store/prog.debug"), elf(functions("hidden"), debug=True))
    # An absolute link means a path in the container.
    under(root, tmp_path / "bin/prog.debug").symlink_to(tmp_path / "store/prog.debug")
    inner = put(under(root, path), elf(extra=debug_link(debug)))
    assert seen(recorded_here().program(path, pid=pid, **identity(inner)).at(TEXT, pid=pid)) == ["hidden"]


def test_perf_map_in_a_container(seen, names, retread, contain, tmp_path):
    pid, root = contain("/tmp")
    put(root / "tmp/perf-1.map", f"{CODE:x} 10 generated\n")
    data = recorded_here()
    data.mmap(pid, CODE, PAGE, "//anon")
    assert seen(data.at(CODE, pid=pid), "ip,sym,dso") == [f"generated (/tmp/perf-{pid}.map)"]
    assert names.warnings == ""
    # A process that started after the recording only has the same number.
    os.utime(tmp_path / "perf.data", (0, time.time() - 60))
    assert retread("script", "-F", "ip,sym", cwd=tmp_path).split()[1] == UNKNOWN


def test_jitdump_in_a_container(seen, names, contain, tmp_path):
    pid, root = contain(tmp_path / "run")
    path = put(tmp_path / "run/jit-1.dump", jitdump(jit_load(1, 1, "of_the_host", CODE, pid=1), pid=1))
    inner = put(under(root, path), jitdump(jit_load(1, 1, "generated", CODE, pid=1), pid=1))
    data = recorded_here(use_clockid=1, clockid=1)
    data.mmap(pid, TEXT, PAGE, path, time=data.tick(), **identity(inner))
    assert (seen(data.at(CODE, pid=pid)), names.warnings) == (["generated"], "")
    inner.unlink()
    assert seen(data) == ["of_the_host"]
    assert NOT_THE_FILE in names.warnings


@pytest.mark.parametrize("difference", ["inode", "device"])
def test_container_that_has_ended(seen, names, retread, contain, tmp_path, difference):
    """perf has then noted the build ID of the host's file."""
    # This is on tmpfs, whose device numbers can be relied on.
    pid, root = contain(tmp_path / "bin")
    path = put(under(root, tmp_path / "bin/prog"), OUTSIDE)
    other = {"inode": path.stat().st_ino + 1} if difference == "inode" else {"device": (0, 0xFFFFF)}
    data = recorded_here().program(path, **identity(path) | other).at(TEXT)
    data.build_id(path, ID)
    assert seen(data) == ["outside"]
    assert f"{path} {NOT_THE_FILE}" in names.warnings
    checked = retread.run("check", "--strict", cwd=tmp_path)
    assert checked.returncode == 1 and NOT_THE_FILE in checked.stdout


def test_file_of_the_host_that_cannot_have_been_mapped_so(seen, names, tmp_path):
    path = put(tmp_path / "prog", elf(functions("outside"), build_id=ID, code=bytes(3 * PAGE)))
    data = recorded_here().program(path, inode=1).at(TEXT)
    data.build_id(path, ID)
    assert names(data, fields="ip,sym,insn", like_perf=False) == [UNKNOWN]
    assert f"{path} {NOT_THE_FILE}" in names.warnings


def test_container_that_ended_after_perf_had_copied_its_file(seen, names, tmp_path):
    path = put(tmp_path / "libc.so", OUTSIDE)
    put(cache_entry(tmp_path / ".debug", OTHER_ID), INSIDE)
    data = recorded_here().program(path, **identity(path)).at(TEXT).program(path, inode=1).at(TEXT)
    data.build_id(path, OTHER_ID)
    data.build_id(path, ID)
    assert (seen(data), names.warnings) == (["outside", "inside"], "")


def test_same_build_installed_again_is_not_doubted(retread, tmp_path):
    data = recorded_here().program(tmp_path / "prog", inode=1).at(TEXT)
    data.build_id(tmp_path / "prog", ID)
    os.utime(data.write(tmp_path / "perf.data"), (0, time.time() - 60))
    put(tmp_path / "prog", OUTSIDE)
    done = retread.run("script", "-F", "ip,sym", cwd=tmp_path)
    assert (done.stdout.split()[1], done.stderr) == ("outside", "")


@pytest.mark.parametrize("table", [[ID], [ID, ID], [ID, OTHER_ID]], ids=["one", "repeated", "two"])
@pytest.mark.parametrize("second", [{"inode": 2}, {"device": (8, 2)}], ids=["inode", "device"])
def test_namesakes_from_another_machine_are_doubted(seen, names, tmp_path, table, second):
    put(cache_entry(tmp_path / ".debug", ID), OUTSIDE)
    first = {"inode": 1, "device": (8, 1)}
    data = Sampled().program("/opt/prog", **first).at(TEXT).program("/opt/prog", **first | second).at(TEXT)
    for build_id in table:
        data.build_id("/opt/prog", build_id)
    assert seen(data) == ["outside", "outside"]
    assert NAMESAKES in names.warnings


def test_namesakes_are_told_apart_by_the_size_of_their_code(names, tmp_path):
    put(cache_entry(tmp_path / ".debug", ID), OUTSIDE)
    put(
        cache_entry(tmp_path / ".debug", OTHER_ID),
        elf(functions("large"), build_id=OTHER_ID, code=bytes(2 * PAGE)),
    )
    data = Sampled().program("/opt/prog", inode=1).at(TEXT)
    data.mmap(PID, TEXT, 2 * PAGE, "/opt/prog", PAGE, inode=2, time=data.tick())
    data.build_id("/opt/prog", ID)
    data.build_id("/opt/prog", OTHER_ID)
    assert names(data.at(TEXT), fields="ip,sym", like_perf=False) == ["outside", "large"]
    assert names.warnings == ""


def test_program_overwritten_during_the_recording(names, tmp_path):
    path = put(tmp_path / "prog", OUTSIDE)
    data = recorded_here().program(path).at(TEXT)
    data.build_id(path, ID)
    data.feature("SAMPLE_TIME", data.words([data.now, data.now + 3600 * 10**9]))
    assert names(data, like_perf=False) == ["outside+0x0"]
    assert f"{path} was overwritten while it was being recorded" in names.warnings
    os.utime(path, (0, time.time() - 7200))
    assert (names(data, like_perf=False), names.warnings) == (["outside+0x0"], "")


def test_early_bundle_has_one_file_for_all_devices(retread, tmp_path):
    needs("zstd")
    data = Sampled()
    for minor in (1, 2):
        data.program("/opt/prog", inode=7, device=(8, minor)).at(TEXT)
    top = tmp_path / "retread-bundle"
    name = f"files/{zlib.crc32(b'file 7 - /opt/prog'):08x}/prog"
    entries = {"format": "retread bundle 1\n", "perf.data": data.to_bytes(), name: OUTSIDE}
    with tarfile.open(tmp_path / "old.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        for entry, contents in entries.items():
            archive.add(put(top / entry, contents), f"{top.name}/{entry}")
    run_tool("zstd", "-q", tmp_path / "old.tar")
    done = retread.run("script", "-F", "ip,sym", "-i", tmp_path / "old.tar.zst")
    assert (done.stdout.split()[1::2], done.stderr) == (["outside", "outside"], "")


@pytest.fixture(scope="module")
def waiter(tmp_path_factory):
    """A program that prints where its function `waiting` is."""
    needs("gcc")
    place = tmp_path_factory.mktemp("waiter")
    source = """#include <stdio.h>
        void waiting(void) { printf("%p\\n", waiting); fflush(stdout); getchar(); }
        int main(void) { waiting(); }"""
    run_tool("gcc", f"-Wl,--build-id=0x{OTHER_ID.hex()}", put(place / "w.c", source), "-o", place / "waiter")
    return place / "waiter"


def attach(process, build_id=None):
    """A recording with the mapping that perf would note for the program now, and a sample in it."""
    data, address = recorded_here(), int(process.first_line, 16)
    for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
        span, _, offset, device, inode, *path = line.split(maxsplit=5)
        start, end = (int(part, 16) for part in span.split("-"))
        if start <= address < end:
            numbers = {"inode": int(inode), "device": [int(part, 16) for part in device.split(":")]}
            data.mmap(process.pid, start, end - start, path[0], int(offset, 16), build_id=build_id, **numbers)
    return data.at(address, pid=process.pid)


@pytest.mark.parametrize("build_id", [None, OTHER_ID], ids=["inode", "build-id"])
@pytest.mark.parametrize("change", ["deleted before", "deleted", "replaced", "renamed"])
def test_program_that_has_lost_its_path(seen, names, waiter, tmp_path, change, build_id):
    path = Path(shutil.copy(waiter, tmp_path))
    with running(path) as process:
        if change == "deleted before":
            path.unlink()
        data = attach(process, build_id)
        if change == "renamed":
            path.rename(tmp_path / "earlier")
        path.unlink(missing_ok=True)
        if change in ("replaced", "renamed"):
            data.build_id(put(path, OUTSIDE), ID)
        assert (seen(data), names.warnings) == (["waiting"], "")
    if change == "deleted before":
        assert names(data, like_perf=False) == [UNKNOWN]
        assert f"{path} was deleted or replaced while it was in use" in names.warnings


def test_replaced_program_that_an_earlier_recording_has_cached(seen, names, tmp_path):
    path = put(tmp_path / "prog", INSIDE)
    data = recorded_here().program(path, **identity(path)).at(TEXT)
    entry = under(tmp_path / ".debug", path) / OTHER_ID.hex()
    entry.mkdir(parents=True)
    path.rename(entry / "elf")
    data.build_id(put(path, OUTSIDE), ID)
    assert (seen(data), names.warnings) == (["inside"], "")
