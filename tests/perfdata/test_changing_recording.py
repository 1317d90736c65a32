"""A recording that is cut, overwritten or replaced while retread reads it or waits for a pager."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.elf import PAGE, TEXT, elf, functions, put
from support.machine import wait_until_asleep
from support.names import ID, Sampled
from support.pt import BRANCHES, EXPLICIT, Packets, PtRecording

CHANGED = "perf.data was cut or overwritten while it was being read"
LARGE = 8 << 20
SCRIPT = ["script", "-F", "ip,sym", "--itrace=b", "-i"]


def samples(place, size, name="work"):
    data = Sampled().program(put(place / "prog", elf(functions(name), build_id=ID)), ID).at(TEXT)
    sample = data.records[-1]
    # Rounds let the first lines out before the last record has been read.
    data.round()
    data.records += ([sample] * 1000 + data.records[-1:]) * (size // len(sample) // 1000)
    return data.write(place / "original")


def trace(place):
    data = PtRecording(EXPLICIT | BRANCHES)
    data.comm(7, "prog")
    data.mmap(7, TEXT, PAGE, put(place / "prog", elf(code=b"\xff\xe0" * 99, build_id=ID)), PAGE, build_id=ID)
    packets = Packets().sync().begin(TEXT)
    for _ in range(1000):
        packets.tip(TEXT)
    return data.add((bytes(packets.end()) + bytes(16 << 10)) * (LARGE >> 14)).write(place / "original")


@pytest.fixture(scope="module")
def recordings(retread, tmp_path_factory):
    """Each with the text that it gives."""
    made = {
        "small": samples(tmp_path_factory.mktemp("small"), 200 << 10, "long" * 200),
        "samples": samples(tmp_path_factory.mktemp("samples"), LARGE),
        "trace": trace(tmp_path_factory.mktemp("trace")),
    }
    return {kind: (path, retread(*SCRIPT, path)) for kind, path in made.items()}


def paged(retread, path, action, *options):
    """Runs ACTION once a full pipe has brought retread to a halt."""
    command = [retread.path, *SCRIPT, path, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=retread.env, **pipes) as reader:
        first = reader.stdout.readline()
        wait_until_asleep(reader)
        action(path)
        output, message = first + reader.stdout.read(), reader.stderr.read()
    return reader.returncode, output, message


def overwrite(path, extra=0):
    with path.open("r+b") as file:
        file.write(b"\x09" * (path.stat().st_size + extra))


def append(path):
    with path.open("ab") as file:
        file.write(bytes(100))


def record_again(path):
    path.rename(path.with_suffix(".old"))
    put(path, "new")


HARMFUL = {
    "emptied": lambda path: os.truncate(path, 0),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "overwritten": overwrite,
    "larger": lambda path: overwrite(path, PAGE),
}


@pytest.mark.parametrize("jobs", ["-j1", "-j3"])
@pytest.mark.parametrize("change", HARMFUL)
@pytest.mark.parametrize("kind", ["samples", "trace"])
def test_large_recording_ends_with_an_error(retread, recordings, tmp_path, kind, change, jobs):
    original, whole = recordings[kind]
    path = Path(shutil.copy(original, tmp_path / "perf.data"))
    status, output, message = paged(retread, path, HARMFUL[change], jobs)
    assert status == 1 and CHANGED in message and message.count("\n") == 1
    assert output.endswith("\n") and whole.startswith(output)
    path.unlink()


@pytest.mark.parametrize(
    ("kind", "change"),
    [("small", HARMFUL["emptied"]), ("small", overwrite), ("samples", append), ("trace", record_again)],
    ids=["small emptied", "small overwritten", "grown", "recorded again"],
)
def test_reading_goes_on(retread, recordings, tmp_path, kind, change):
    original, whole = recordings[kind]
    status, output, message = paged(retread, Path(shutil.copy(original, tmp_path / "perf.data")), change)
    assert (status, message, output == whole) == (0, "", True)


def cut_while_busy(retread, path, options):
    command = [retread.path, *options, path]
    with (
        path.with_name("output").open("w") as output,
        subprocess.Popen(
            command, env=retread.env, stdout=output, stderr=subprocess.PIPE, text=True
        ) as reader,
    ):
        while reader.poll() is None and str(path) not in Path(f"/proc/{reader.pid}/maps").read_text():
            continue
        reader.send_signal(signal.SIGSTOP)
        os.truncate(path, PAGE)
        reader.send_signal(signal.SIGCONT)
        message = reader.stderr.read()
    return reader.returncode, path.with_name("output").read_text(), message


@pytest.mark.parametrize("options", [SCRIPT, ["annotate", "--stdio", "-i"], ["check", "-i"]], ids=" ".join)
@pytest.mark.parametrize("kind", ["samples", "trace"])
def test_a_cut_while_retread_is_busy(retread, recordings, tmp_path, kind, options):
    for _ in range(100):
        path = Path(shutil.copy(recordings[kind][0], tmp_path / "perf.data"))
        status, output, message = cut_while_busy(retread, path, options)
        if status:
            break
        # The cut came too late to matter.
        assert output == retread(*options, shutil.copy(recordings[kind][0], path))
    assert status == 1 and CHANGED in message


def test_file_of_a_directory(retread, recordings, tmp_path):
    (tmp_path / "perf.data").mkdir()
    shutil.copy(recordings["small"][0], tmp_path / "perf.data/data")
    status, _, message = paged(retread, tmp_path / "perf.data", lambda path: os.truncate(path / "data", 0))
    assert status == 1 and CHANGED in message
