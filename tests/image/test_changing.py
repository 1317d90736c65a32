"""Files that are overwritten, cut or replaced while retread reads them."""

import os
import resource
import shutil
import signal
import subprocess

import pytest
from support.elf import PAGE, TEXT, Symbol, elf, functions, put
from support.machine import wait_until_asleep
from support.names import ID, KERNEL_TEXT, PID, Sampled, jit_load, jitdump
from support.toolchain import needs, run_tool

SIZE = 256 * PAGE
FAR = 0x7F0000000000
CHANGED = "It changed while it was being read"


def large(name, byte):
    return elf([Symbol(name, 0, SIZE)], code=byte * SIZE, build_id=ID)


def meanwhile(retread, place, data, first, last, action, *arguments):
    """Runs ACTION after FIRST was looked up and before LAST is, while a full pipe holds retread back."""
    data.at(first)
    data.records += data.records[-1:] * 200_000
    data.at(last).write(place / "perf.data")
    command = [retread.path, *(arguments or ["script", "-F", "ip,sym,insn"]), "-j1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=place, env=retread.env, **pipes) as reader:
        reader.stdout.readline()
        action()
        lines, warnings = reader.stdout.read().splitlines(), reader.stderr.read()
    assert reader.returncode == 0, warnings
    return " ".join(lines[-1].split()[1:]), warnings


def mapped(program):
    data = Sampled()
    data.mmap(PID, TEXT, SIZE, program, PAGE, build_id=ID)
    return data


def overwrite_keeping_times(path):
    status = path.stat()
    with path.open("r+b") as file:
        file.write(large("work", b"\xc3"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda path: os.truncate(path, 0),
        lambda path: put(path, large("else", b"\xc3")),
        overwrite_keeping_times,
    ],
    ids=["cut", "overwritten", "same-times"],
)
def test_code_of_a_changed_program_is_missing_and_never_wrong(retread, tmp_path, change):
    program = put(tmp_path / "prog", large("work", b"\x90"))
    line, warnings = meanwhile(
        retread, tmp_path, mapped(program), TEXT, TEXT + SIZE // 2, lambda: change(program)
    )
    assert line == "work"
    assert f"cannot read the rest of {program}: {CHANGED}" in warnings


@pytest.mark.parametrize(
    "change",
    [
        lambda path: path.unlink(),
        lambda path: path.rename(path.with_name("old")),
        lambda path: put(path.with_name("new"), large("else", b"\xc3")).rename(path),
        lambda path: os.link(path, path.with_name("cached")),
        lambda path: path.chmod(0o500),
    ],
    ids=["deleted", "renamed", "replaced", "linked", "protected"],
)
def test_program_whose_bytes_stay_is_still_read(retread, tmp_path, change):
    program = put(tmp_path / "prog", large("work", b"\x90"))
    told = meanwhile(retread, tmp_path, mapped(program), TEXT, TEXT + SIZE // 2, lambda: change(program))
    assert told == ("work insn: 90", "")


def test_lists_and_jitdump_are_read_once(retread, tmp_path):
    code = b"\xc3" * SIZE
    dump = put(
        tmp_path / "jit-7.dump",
        jitdump(jit_load(1, 1, "a", FAR, code), jit_load(1, 2, "b", FAR + SIZE, code)),
    )
    data = Sampled(host=os.uname().nodename, use_clockid=1, clockid=1).program(dump)
    told = meanwhile(retread, tmp_path, data, FAR, FAR + 2 * SIZE - 1, lambda: os.truncate(dump, 0))
    assert told == ("b insn: c3", "")

    lines = [f"{KERNEL_TEXT + n:x} T {f'f{n}' if n else '_text'}\n" for n in range(20000)]
    listed = put(tmp_path / "list", "".join(lines))
    arguments = ("script", "-F", "ip,sym", "--kallsyms", listed)
    data = Sampled().kernel(size=SIZE)
    told = meanwhile(
        retread, tmp_path, data, KERNEL_TEXT, KERNEL_TEXT + 19000, lambda: os.truncate(listed, 0), *arguments
    )
    assert told == ("f19000", "")


@pytest.fixture
def built(tmp_path):
    """A program whose second unit has its lines far from the first's, and where its two functions are."""
    needs("gcc", "nm")
    filler = ".text\n" + "nop\n" * 100_000
    units = [".globl _start\n_start: nop\n", filler, ".fill 100000\nlast: nop\n", filler]
    sources = [put(tmp_path / f"{n}.s", text) for n, text in enumerate(units)]
    program = tmp_path / "prog"
    run_tool("gcc", "-g", "-nostdlib", "-static", "-Wl,--build-id=0x" + ID.hex(), *sources, "-o", program)
    listing = subprocess.check_output(["nm", program], text=True)
    places = {line.split()[2]: int(line.split()[0], 16) for line in listing.splitlines()}
    return program, places["_start"], places["last"]


def test_debug_data_that_is_cut(retread, tmp_path, built):
    program, first, last = built
    arguments = ("script", "-F", "ip,srcline")
    assert meanwhile(retread, tmp_path, mapped(program), first, last, lambda: None, *arguments)[1] == ""
    assert retread(*arguments, cwd=tmp_path).split()[-1] == "2.s:2"
    line, warnings = meanwhile(
        retread, tmp_path, mapped(program), first, last, lambda: os.truncate(program, 0), *arguments
    )
    assert ".s:" not in line and f"{program}: {CHANGED}" in warnings


def test_source_that_is_saved(retread, tmp_path, built):
    program, first, _ = built
    source = tmp_path / "1.s"
    arguments = ("script", "-F", "ip,srccode")
    told = meanwhile(
        retread,
        tmp_path,
        mapped(program),
        first + 1,
        first + 90_000,
        lambda: put(source, "other"),
        *arguments,
    )
    assert told == ("nop", "")


def test_more_large_files_than_descriptors(retread, tmp_path):
    data, program = Sampled(), put(tmp_path / "prog", large("work", b"\x90"))
    for n in range(100):
        os.link(program, tmp_path / str(n))
        data.mmap(PID, FAR + n * SIZE, SIZE, tmp_path / str(n), PAGE, build_id=ID)
    data.at(*(FAR + n * SIZE + offset for offset in (0, SIZE // 2) for n in range(100)))
    done = retread.run(
        *("script", "-F", "ip,sym,insn", "-i", data.write(tmp_path / "perf.data")),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert (done.stdout.count("work insn: 90"), done.stderr) == (200, "")


def test_no_bundle_of_a_file_that_changes(retread, tmp_path):
    noise = os.urandom(16 * SIZE)
    program = put(tmp_path / "prog", elf(functions("work"), build_id=ID, extra={".noise": noise}))
    mapped(program).at(TEXT).write(tmp_path / "perf.data")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [retread.path, "bundle", "-o", "-"], cwd=tmp_path, env=retread.env, **pipes
    ) as packer:
        packer.stdout.read(1)
        shutil.copy(tmp_path / "perf.data", program)
        packer.stdout.read()
        assert f"cannot read {program}: {CHANGED}; no bundle was made" in packer.stderr.read().decode()
    assert packer.returncode == 1


@pytest.mark.parametrize(
    "change", [lambda path: os.truncate(path, 9), lambda path: os.rename(path.with_name("new"), path)]
)
def test_no_bundle_of_a_recording_that_changes(retread, tmp_path, change):
    data = mapped(put(tmp_path / "prog", elf(functions("work"), build_id=ID))).at(TEXT)
    path = data.write(tmp_path / "perf.data")
    data.write(tmp_path / "new")
    os.mkfifo(tmp_path / "out")
    command = [retread.path, "bundle", "-o", "out"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=retread.env, stderr=subprocess.PIPE, text=True
    ) as packer:
        # It has read the recording by the time that it sleeps, which is until the pipe has a reader.
        wait_until_asleep(packer)
        change(path)
        (tmp_path / "out").read_bytes()
        assert f"cannot read perf.data: {CHANGED}; no bundle was made" in packer.stderr.read()
    assert packer.returncode == 1


@pytest.mark.parametrize("on_signal", [signal.SIG_IGN, signal.SIG_DFL])
def test_web_page_appears_whole_or_not_at_all(retread, tmp_path, on_signal):
    def limit():
        signal.signal(signal.SIGXFSZ, on_signal)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    program = put(tmp_path / "prog", elf(functions("work"), build_id=ID))
    mapped(program).at(TEXT).write(tmp_path / "perf.data")
    page = put(tmp_path / "out/page.html", "old")
    page.chmod(0o600)
    done = retread.run("annotate", "--html", page, cwd=tmp_path, preexec_fn=limit)
    assert page.read_text() == "old"
    if on_signal == signal.SIG_IGN:
        assert (done.returncode, done.stderr) == (
            1,
            f"retread: cannot write {page}: File too large; it is left as it was\n",
        )
        assert list(page.parent.iterdir()) == [page]
    else:
        assert done.returncode == -signal.SIGXFSZ
    retread("annotate", "--html", page, cwd=tmp_path)
    assert "work" in page.read_text() and page.stat().st_mode & 0o777 == 0o600
