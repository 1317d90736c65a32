"""The bundle as a file: its format, and how it is written and unpacked."""

import gzip
import os
import random
import re
import resource
import signal
import subprocess
import tarfile
import time
import zlib

import pytest
from support.archives import read_archive, tar, zstd
from support.elf import CORE, PAGE, RELOCATABLE, TEXT, elf, functions, put
from support.names import ID, KERNEL_TEXT, MODULE_TEXT, PID, Sampled, jit_load, jitdump

FORMAT = ("retread-bundle/format", b"retread bundle 1\n")
FAR = 0x7F0000000000


def entry(key, contents, role=""):
    """The name of a file in a bundle, as docs/check-and-bundle.md gives it."""
    leaf = re.sub(r"[^A-Za-z0-9.+-]", "_", key.split(" ", 3)[3].rpartition("/")[2])[:48]
    name = f"retread-bundle/files/{zlib.crc32(key.encode()):08x}/{'_' * leaf.startswith('.')}{leaf}{role}"
    return name, contents


def version_1(data, *files):
    return [FORMAT, ("retread-bundle/perf.data", data.to_bytes()), *files]


def script(journey, contents, *options):
    put(journey.bundle, contents)
    return journey.here("script", "-i", journey.bundle.name, *options)


# Bundles that were made must open in every later release: add to these two tests, but never change them.
@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_version_1_is_read(journey, form):
    data = Sampled(use_clockid=1, clockid=1).kernel().module("/lib/modules/x/xfs.ko")
    data.program("/opt/my app", ID).program("/opt/.lib", start=FAR, inode=0xABC, generation=1)
    data.program("/opt/.lib", start=FAR + PAGE, inode=0xABC, generation=0x1F)
    data.mmap(PID, FAR + 2 * PAGE, 2 * PAGE, "[vdso]")
    data.mmap(PID, FAR + 4 * PAGE, PAGE, "//anon", FAR + 4 * PAGE)
    data.mmap(PID, FAR + 5 * PAGE, PAGE, "/run/jit-7.dump", time=data.tick())
    data.at(TEXT, *(FAR + n * PAGE for n in (0, 1, 3, 4, 6)), KERNEL_TEXT, MODULE_TEXT)
    application, kernel = f"file 0 {ID.hex()} /opt/my app", "kernel ffffffff81000000 - [kernel.kallsyms]"
    entries = version_1(
        data,
        entry(application, elf()),
        entry(application, elf(functions("application"), debug=True), ".symbols"),
        entry("file abc - /opt/.lib", elf(functions("library"))),
        entry("file abc - /opt/.lib", b"a doubt", ".warning"),
        entry("file abc.1f - /opt/.lib", elf(functions("replacement"))),
        entry("vdso 0 - [vdso]", elf(functions("clock"))),
        entry(f"map 0 - /tmp/perf-{PID}.map", f"{FAR + 4 * PAGE:x} 10 mapped\n".encode()),
        entry("file 0 - /run/jit-7.dump", jitdump(jit_load(1, 1, "dumped", FAR + 6 * PAGE))),
        entry(kernel, f"{KERNEL_TEXT:x} T _text\n".encode(), ".kallsyms"),
        entry(
            "module ffffffffc0000000 - /lib/modules/x/xfs.ko", elf(functions("xfs"), text=0, kind=RELOCATABLE)
        ),
    )
    done = script(journey, zstd(tar(entries, form)), "-F", "ip,sym")
    assert (
        done.stdout.split()[1::2] == "application library replacement clock mapped dumped _text xfs".split()
    )
    assert (done.returncode, done.stderr) == (0, "retread: a doubt\n")


def test_version_1_with_the_kernels_code_is_read(journey):
    data, kernel = Sampled().kernel().at(KERNEL_TEXT), "kernel ffffffff81000000 - [kernel.kallsyms]"
    vmlinux = [entry(kernel, elf(functions("_text"), text=KERNEL_TEXT)), entry(kernel, b"/there", ".path")]
    kcore = [
        entry(kernel, f"{KERNEL_TEXT:x} T _text\n".encode(), ".kallsyms"),
        entry(kernel, elf(text=KERNEL_TEXT, kind=CORE), ".kcore"),
        entry(kernel, b"/there", ".kcore.path"),
    ]
    for files in (vmlinux, kcore):
        done = script(
            journey, zstd(tar(version_1(data, *files))), "-F", "ip,sym,dso,insn", "--show-kernel-path"
        )
        assert done.stdout.split() == ["ffffffff81000000", "_text", "(/there)", "insn:", "90"]


@pytest.fixture
def recording(journey):
    data = Sampled().program(put(journey.machine / "prog", elf(functions("main"), build_id=ID)), ID)
    return data.at(TEXT).write(journey.machine / "perf.data")


@pytest.fixture
def made(journey, recording):
    journey.there("bundle", "-i", recording, "-o", journey.bundle)
    return journey.bundle.read_bytes()


def test_version_1_is_written(journey, recording, made):
    program = journey.machine / "prog"
    assert list(read_archive(journey.bundle).items()) == [
        FORMAT,
        ("retread-bundle/perf.data", recording.read_bytes()),
        entry(f"file 0 {ID.hex()} {program}", program.read_bytes()),
    ]
    assert journey.bundle.stat().st_mode & 0o777 == 0o600


def test_bundle_of_a_bundle_is_the_same(journey, made):
    done = journey.here("bundle", "-i", journey.bundle, "-o", "again.tar.zst")
    assert done.stderr == f"retread: wrote again.tar.zst: the recording and 1 file, {len(made)} bytes\n"
    assert (journey.place / "again.tar.zst").read_bytes() == made


def test_unpacked_and_packed_again_by_tar(journey, made):
    subprocess.run(["tar", "xf", journey.bundle], cwd=journey.place, check=True)
    repacked = subprocess.check_output(["tar", "c", "./retread-bundle"], cwd=journey.place)
    for contents in (repacked, gzip.compress(repacked)):
        assert script(journey, contents, "-F", "ip,sym").stdout.split() == ["401000", "main"]


def test_through_pipes(journey, recording):
    command = [journey.retread.path, "bundle", "-q", "-i", "-", "-o", "-"]
    with (
        recording.open() as source,
        subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE) as packer,
    ):
        done = journey.here("check", stdin=packer.stdout)
    assert packer.returncode == 0
    assert done.stdout.startswith("Recording  standard input, ") and done.stdout.endswith("No problems.\n")


def test_input_is_never_the_output(journey, recording, made):
    (journey.place / "link").symlink_to(recording)
    for source, output in ((recording, "link"), (journey.bundle, journey.bundle.name)):
        before = source.read_bytes()
        done = journey.here("bundle", "-i", source, "-o", output)
        assert (done.returncode, done.stderr) == (1, f"retread: {output} is an input; give -o another name\n")
        assert source.read_bytes() == before


def test_packed_file_is_never_the_output(journey, recording):
    before = (journey.machine / "prog").read_bytes()
    done = journey.here("bundle", "-i", recording, "-o", journey.machine / "prog")
    assert done.returncode == 1 and "give -o another name" in done.stderr
    assert (journey.machine / "prog").read_bytes() == before


@pytest.mark.parametrize("on_signal", [signal.SIG_IGN, signal.SIG_DFL])
def test_failed_write_leaves_the_old_file(journey, recording, on_signal):
    """Past the limit a write fails, or by default kills the program."""

    def limit():
        signal.signal(signal.SIGXFSZ, on_signal)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    output = put(journey.place / "out/b.tar.zst", "old")
    done = journey.here("bundle", "-i", recording, "-o", output, preexec_fn=limit)
    assert output.read_text() == "old"
    if on_signal == signal.SIG_IGN:
        assert (done.returncode, done.stderr) == (1, f"retread: cannot write {output}: File too large\n")
        assert list(output.parent.iterdir()) == [output]
    else:
        assert done.returncode == -signal.SIGXFSZ


def test_output_must_be_named_and_writable(journey, recording):
    assert "name the bundle with -o" in journey.here("bundle", "-i", recording).stderr
    done = journey.here("bundle", "-i", recording, "-o", "none/b")
    assert (done.returncode, done.stderr) == (1, "retread: cannot write none/b: No such file or directory\n")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([("notes.txt", b"")], "is a tar archive, but not one that 'retread bundle' made"),
        ([("retread-bundle/format", b"retread bundle 2\n"), ("elsewhere", "x")], "format version 2"),
        ([FORMAT], "is a bundle without a recording"),
        ([FORMAT, FORMAT], "has two entries for retread-bundle/format"),
        ([FORMAT, ("retread-bundle/../../../escaped", b"")], "not a regular file under retread-bundle/"),
        ([FORMAT, ("ABSOLUTE", b"")], "not a regular file under retread-bundle/"),
        ([FORMAT, ("retread-bundle/l", "../../.."), ("retread-bundle/l/escaped", b"")], "not a regular file"),
    ],
    ids=["foreign", "newer", "empty", "twice", "upwards", "absolute", "link"],
)
def test_archive_that_is_refused(journey, entries, message):
    entries = [(name.replace("ABSOLUTE", f"{journey.place}/escaped"), contents) for name, contents in entries]
    done = script(journey, zstd(tar(entries)))
    assert done.returncode == 1 and done.stderr.startswith("retread: b.tar.zst ") and message in done.stderr
    assert sorted(os.listdir(journey.place)) == ["b.tar.zst", "machine", "tmp"]


def test_entry_larger_than_the_disk_is_refused_at_once(journey):
    huge = tarfile.TarInfo("retread-bundle/perf.data")
    huge.size = 1 << 60
    done = script(journey, zstd(huge.tobuf(tarfile.GNU_FORMAT) + bytes(4096)))
    assert done.returncode == 1 and "No space left on device" in done.stderr and "TMPDIR" in done.stderr


def test_damaged_bundle(journey):
    noise = entry("file 0 - /noise", random.Random(1).randbytes(300_000))
    whole = zstd(tar(version_1(Sampled().at(TEXT), noise)))
    flipped = whole[:-9000] + bytes([whole[-9000] ^ 1]) + whole[-8999:]
    for contents, cause in (
        (whole[:-9000], "is cut short"),
        (whole[:-1], "is cut short"),
        (flipped, "is damaged"),
    ):
        done = script(journey, contents)
        assert (done.returncode, done.stdout) == (1, "")
        assert f"b.tar.zst is a bundle whose data {cause}" in done.stderr


@pytest.mark.parametrize("ending", [signal.SIGPIPE, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_private_directory_goes_however_the_reader_ends(journey, ending):
    data = Sampled().at(TEXT)
    data.records += data.records[-1:] * 50_000
    put(journey.bundle, zstd(tar(version_1(data))))
    command = [journey.retread.path, "script", "-i", journey.bundle]
    env = journey.retread.env | {"TMPDIR": str(journey.temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, start_new_session=True) as reader:
        reader.stdout.readline()
        (directory,) = journey.temporary.iterdir()
        assert directory.stat().st_mode & 0o777 == 0o700
        if ending != signal.SIGPIPE:
            os.killpg(reader.pid, ending)
    for _ in range(3000):
        if directory.exists():
            time.sleep(0.01)
    assert not directory.exists()


def test_interrupt_under_a_pager(journey, made):
    """The pager interrupts retread and ends. retread must not go on to wait for any other child."""
    master, terminal = os.openpty()
    done = journey.retread.run(
        *("script", "-i", journey.bundle),
        stdout=terminal,
        env={"PAGER": "cat >/dev/null; kill -INT $PPID", "TMPDIR": str(journey.temporary)},
        timeout=60,
    )
    os.close(master)
    os.close(terminal)
    assert done.returncode == 128 + signal.SIGINT
