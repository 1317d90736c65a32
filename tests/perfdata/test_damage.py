"""Missing, foreign, cut and oversized input gets a message that says which, after all that was whole."""

import gzip
import lzma
import os
import resource
import struct
import subprocess

import pytest
from support import perfdata as pd
from support.recordings import BASIC, everything


def numbered(count=5):
    data = pd.Recording()
    data.event()
    for number in range(1, count + 1):
        data.sample(time=number, period=number)
    return data


def failure(retread, path, contents=None, **options):
    """Returns the periods printed and the message of a run that must fail."""
    if contents is not None:
        path.write_bytes(contents)
    done = retread.run("script", "-i", path, "-F", "period", **options)
    assert done.returncode == 1 and str(path) in done.stderr, done.stderr
    return list(map(int, done.stdout.split())), done.stderr


def patched(contents, offset, value):
    return contents[:offset] + struct.pack("<Q", value) + contents[offset + 8 :]


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"hello, world\n" * 20, "is not a perf.data file"),
        (b"\x7fELF" + bytes(200), "but an ELF file"),
        (gzip.compress(b"hello, world\n" * 20), "is not a perf.data file"),
        (b"PERF", "cut short: it ends at byte 4, inside its header"),
        (b"PERFILE2" + struct.pack("<Q", 16), "cut short: it ends at byte 16, inside its header"),
        (b"PERFILE2" + bytes(200), "damaged header"),
    ],
    ids=range(8),
)
def test_what_is_no_recording(retread, tmp_path, contents, words):
    assert words in failure(retread, tmp_path / "file", contents)[1]


def test_a_directory_that_is_no_recording(retread, tmp_path):
    assert "is a directory, but not one" in failure(retread, tmp_path)[1]
    os.mkfifo(tmp_path / "data")
    assert "Not a regular file" in failure(retread, tmp_path)[1]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_file_needs_force(retread, tmp_path):
    path = numbered(1).write(tmp_path / "data")
    os.chown(path, 12345, 12345)
    assert "not owned by current user or root (use -f to override)" in failure(retread, path)[1]
    assert retread("script", "-f", "-i", path, "-F", "period").split() == ["1"]


def test_a_cut_in_the_records_or_the_features(retread, tmp_path):
    data = numbered()
    whole = data.to_bytes()
    start = whole.index(data.records[0])
    printed, message = failure(retread, tmp_path / "data", whole[: start + 3 * 40 + 11])
    assert printed == [1, 2, 3] and f"cut short: it ends at byte {start + 131}," in message
    printed, message = failure(retread, tmp_path / "data", whole[:-1])
    assert printed == [1, 2, 3, 4, 5] and "all records were read" in message


@pytest.mark.parametrize("wrap", [gzip.compress, lzma.compress])
def test_a_cut_in_a_compressed_file(retread, tmp_path, wrap):
    packed = wrap(numbered(3000).to_bytes(pipe=True))
    printed, message = failure(retread, tmp_path / "data", packed[: len(packed) // 2])
    assert len(printed) > 500 and printed == list(range(1, len(printed) + 1))
    assert "data is cut short" in message


@pytest.mark.parametrize(("extra", "words"), [(0, "never finished"), (9, "inside a record")])
def test_a_recording_left_by_a_killed_perf(retread, tmp_path, extra, words):
    data = numbered()
    whole = patched(data.to_bytes(), 48, 0)
    end = whole.index(data.records[4]) + extra
    printed, message = failure(retread, tmp_path / "data", whole[:end])
    assert printed == [1, 2, 3, 4]
    assert words in message and "'perf record' killed" in message and f"ends at byte {end}" in message


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (bytes(8), "smaller than its own header"),
        (struct.pack("<IHH", 0x12345678, 0, 8), "cannot exist"),
        (struct.pack("<IHHQ", 9, 0, 16, 1), "smaller than its contents"),
        (struct.pack("<IHH", 9, 0, 60000), "runs past the end"),
        (struct.pack("<IHH", 3, 0, 40) + b"x" * 32, "smaller than its contents"),
        (struct.pack("<IHHQ", 69, 0, 16, 1 << 60), "smaller than its contents"),
        (struct.pack("<IHHQ", 71, 0, 48, 1 << 60) + bytes(32), "runs past the end"),
        (struct.pack("<IHHQ", 83, 0, 16, 100), "smaller than its contents"),
        (struct.pack("<IHH", 81, 0, 24) + b"this is not zstd", "is damaged"),
    ],
    ids=range(9),
)
def test_a_damaged_record_ends_the_reading(retread, tmp_path, record, words):
    data = numbered()
    offset = data.to_bytes().index(data.records[2])
    data.records.insert(2, record)
    printed, message = failure(retread, tmp_path / "data", data.to_bytes())
    assert printed == [1, 2] and words in message and f"at byte {offset}" in message


def test_a_sample_whose_call_chain_overruns_it(retread, tmp_path):
    data = pd.Recording()
    data.event("cycles", BASIC | pd.CALLCHAIN)
    for number in (1, 2, 3):
        data.sample(time=number, period=number)
    data.records[1] = data.records[1][:-8] + data.words([1 << 61])
    printed, message = failure(retread, tmp_path / "data", data.to_bytes())
    assert printed[0] == 1 and 2 not in printed and "damaged" in message


def test_a_damaged_feature_costs_no_record(retread, tmp_path):
    data = numbered(2)
    data.feature("PMU_MAPPINGS", data.pack("I", 2**32 - 1))
    printed, message = failure(retread, tmp_path / "data", data.to_bytes())
    assert printed == [1, 2] and "its list of PMUs is broken" in message


@pytest.fixture
def memory_cap(retread):
    """Options that give a run 1 GB of address space; none if a sanitizer needs more just to start."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    program = retread.path.read_bytes()
    return {} if b"__asan_init" in program or b"__tsan_init" in program else {"preexec_fn": limit}


def zstd_bomb(start, blocks, window_log=17):
    """A zstd frame of START and then 128 KiB for each block of four bytes."""
    header = b"\x28\xb5\x2f\xfd\x00" + bytes([window_log - 10 << 3])
    run = (1 << 17 << 3 | 2).to_bytes(3, "little") + b"\x08"
    return header + (len(start) << 3).to_bytes(3, "little") + start + run * blocks


def test_sizes_past_the_limits_are_refused(retread, tmp_path, memory_cap):
    whole = numbered().to_bytes()
    attrs = struct.unpack_from("<Q", whole, 24)[0]
    cases = [
        (patched(whole, 16, 1 << 40), "from 64 to 4096 bytes"),
        (patched(whole, 32, 1 << 50), "more events than the limit of 65536"),
        (patched(whole, attrs + 144, 40 << 20) + bytes(41 << 20), "more event IDs than the limit"),
        (zstd_bomb(whole[:200], 1, window_log=31), "more memory to decompress than the limit"),
        (
            zstd_bomb(numbered(0).to_bytes(pipe=True)[:16], 1 << 20),
            "expands more than the limit of 4096 times",
        ),
    ]
    for contents, words in cases:
        assert words in failure(retread, tmp_path / "data", contents, **memory_cap)[1]


def test_no_room_for_a_temporary_file_is_an_error(retread, tmp_path):
    (tmp_path / "data").write_bytes(gzip.compress(numbered().to_bytes()))
    done = retread.run("script", "-i", tmp_path / "data", env={"TMPDIR": str(tmp_path / "absent")})
    assert done.returncode == 1 and "set TMPDIR" in done.stderr


def test_a_stream_past_the_limits_is_refused(retread, tmp_path, memory_cap):
    data = numbered(2)
    start = data.to_bytes(pipe=True)
    skipped = data.pack("IHH", 100, 0, 1 << 15).ljust(1 << 15, b"\0")
    bomb = subprocess.run(["zstd", "-c"], input=skipped * 4096, stdout=subprocess.PIPE, check=True).stdout
    cases = [
        (data.pack("IHHII", 66, 0, 16, 1 << 30, 0), "carries more than the limit of 128 MiB"),
        (data.pack("IHH", 81, 0, 8 + len(bomb)) + bomb, "expands more than the limit"),
        (data.pack("IHH", 81, 0, 17) + zstd_bomb(b"", 0, window_log=31), "more memory to decompress"),
    ]
    for record, words in cases:
        reading, writing = os.pipe()
        os.write(writing, start + record)
        os.close(writing)
        done = retread.run("script", "-i", "-", "-F", "period", stdin=reading, **memory_cap)
        os.close(reading)
        assert (done.returncode, done.stdout.split()) == (1, ["1", "2"]) and words in done.stderr


@pytest.mark.parametrize("compress", [None, 81, 83])
def test_a_cut_in_pipe_mode(retread, tmp_path, compress):
    data = numbered(0)
    for number in (1, 2, 3):
        data.sample(time=number, period=number)
        data.round()
    whole = data.to_bytes(pipe=True, compress=compress)
    printed, message = failure(retread, tmp_path / "data", whole[:-20])
    assert printed == [1, 2] and f"cut short: it ends at byte {len(whole) - 20}," in message


@pytest.mark.parametrize("command", [("script", "--header-only"), ("buildid-list",)], ids=" ".join)
def test_an_incomplete_header_is_reported_though_no_record_is_read(retread, tmp_path, command):
    whole = everything().to_bytes()
    for contents, words in [(whole[:-1], "is cut short"), (patched(whole, 48, 0), "never finished")]:
        (tmp_path / "data").write_bytes(contents)
        done = retread.run(*command, "-i", tmp_path / "data")
        assert done.returncode == 1 and done.stdout and words in done.stderr


@pytest.mark.parametrize(
    "command", [("script",), ("script", "-D"), ("script", "--header-only"), ("buildid-list",)], ids=" ".join
)
def test_a_full_disk_is_an_error(retread, tmp_path, command):
    with open("/dev/full", "w") as full:
        done = retread.run(*command, "-i", everything().write(tmp_path / "data"), stdout=full)
    assert done.returncode == 1 and "cannot write to standard output: No space left" in done.stderr
