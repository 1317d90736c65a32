"""The same recording prints the same text in every form that it can take."""

import gzip
import lzma
import os
import select
import subprocess

import pytest
from support import perfdata as pd
from support.recordings import BASIC, everything

BRIEF = ("-F", "comm,tid,time,period,event", "--ns", "-G")
EVERYTHING = """\
             app       8     1.000001000:         99  cycles:P: 
             app       7     1.002501000:         10 cpu-clock: 
             app       7     1.002502000:         15 cpu-clock: 
             app       7     1.002502000:          4    faults: 
"""  # noqa: W291
SHOW_ALL = [
    f"--show-{kind}-events" for kind in "task mmap switch namespace cgroup lost bpf text-poke".split()
]
ALL_FIELDS = "hw:comm,pid,tid,cpu,time,ip,addr,dso,brstack,uregs,iregs,data_src,weight,ins_lat,retire_lat,"
ALL_FIELDS += "phys_addr,data_page_size,code_page_size,cgroup"


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, stdout=subprocess.PIPE, check=True).stdout


def in_two(compress):
    return lambda data: compress(data[:1001]) + compress(data[1001:])


def through_pipe(retread, path, *arguments):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return retread("script", "-i", "-", *arguments, stdin=cat.stdout)


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("compress", [None, 81, 83])
def test_every_form_gives_the_same_samples_and_records(retread, tmp_path, big_endian, pipe, compress):
    plain = everything().write(tmp_path / "plain", pipe=pipe)
    path = everything(big_endian).write(tmp_path / "other", pipe=pipe, compress=compress)
    assert retread("script", "-i", path, *BRIEF) == EVERYTHING
    expected = retread("script", "-i", plain, "-F", ALL_FIELDS, *SHOW_ALL)
    assert "/M/-/-/9/CALL/SPEC_WRONG_PATH" in expected and "/user.slice" in expected
    assert retread("script", "-i", path, "-F", ALL_FIELDS, *SHOW_ALL) == expected
    assert through_pipe(retread, path, "-F", ALL_FIELDS, *SHOW_ALL) == expected


@pytest.mark.parametrize("wrap", [gzip.compress, lzma.compress, zstd])
@pytest.mark.parametrize("pipe", [False, True])
def test_a_compressed_file_is_read_whatever_its_name(retread, tmp_path, wrap, pipe):
    path = tmp_path / "perf.data"
    path.write_bytes(wrap(everything().to_bytes(pipe=pipe)))
    assert retread("script", "-i", path, *BRIEF) == EVERYTHING
    path.write_bytes(in_two(wrap)(everything().to_bytes(pipe=pipe)))
    assert through_pipe(retread, path, *BRIEF) == EVERYTHING


@pytest.mark.parametrize("size", [64, 72, 80, 96, 112, 136, 144, 4096])
@pytest.mark.parametrize("pipe", [False, True])
def test_attributes_of_any_size(retread, tmp_path, size, pipe):
    data = pd.Recording(attr_size=size)
    first, second = data.event("one", BASIC), data.event("two", BASIC)
    data.sample(second, time=1)
    data.sample(first, time=2)
    assert (
        retread("script", "-i", data.write(tmp_path / "data", pipe=pipe), "-F", "event") == "two: \none: \n"
    )


def test_a_32_bit_big_endian_writer_has_its_feature_bits_in_halves(retread, tmp_path):
    image = bytearray(everything(big_endian=True).to_bytes())
    image[72:80] = image[76:80] + image[72:76]
    (tmp_path / "data").write_bytes(image)
    assert retread("script", "-i", tmp_path / "data", *BRIEF) == EVERYTHING


def test_the_oldest_magic(retread, tmp_path):
    (tmp_path / "data").write_bytes(b"PERFFILE" + everything().to_bytes()[8:])
    assert retread("script", "-i", tmp_path / "data", *BRIEF) == EVERYTHING
    assert "# header version : 0\n" in retread("script", "-i", tmp_path / "data", "--header-only")


@pytest.mark.parametrize("compress", [None, 81])
def test_the_files_of_a_directory_are_merged_by_time(retread, tmp_path, compress):
    data = pd.Recording()
    data.event()
    data.comm(7, "app")
    data.feature("DIR_FORMAT", data.words([1]))
    data.write(tmp_path / "data", compress=compress)
    for number in range(3):
        data.records = []
        for time in range(1 + number, 3000, 3):
            data.sample(pid=7, time=time, period=time)
        (tmp_path / f"data.{number}").write_bytes(data.data(compress))
    (tmp_path / "data.3").touch()
    assert retread("script", "-i", tmp_path, "-F", "period").split() == list(map(str, range(1, 3000)))
    done = retread.run("script", "-i", tmp_path / "data")
    assert done.returncode == 1 and "give -i the directory" in done.stderr


def test_a_directory_with_one_file(retread, tmp_path):
    everything().write(tmp_path / "data")
    (tmp_path / "kcore_dir").mkdir()
    (tmp_path / "data.old").write_bytes(b"not part of it")
    assert retread("script", "-i", tmp_path, *BRIEF) == EVERYTHING


def test_a_pipe_prints_before_its_writer_ends(retread):
    data = pd.Recording()
    data.event()
    for time in (1, 2):
        data.sample(time=time, period=time)
        data.round()
    command = [retread.path, "script", "-i", "-", "-F", "period"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=retread.env) as reader:
        # Half a record must not hold back the ones before it.
        reader.stdin.write(data.to_bytes(pipe=True) + data.records[0][:20])
        reader.stdin.flush()
        assert select.select([reader.stdout], [], [], 60)[0]
        assert os.read(reader.stdout.fileno(), 100).split() == [b"1"]
        assert reader.communicate(data.records[0][20:])[0].split() == [b"1", b"2"]
    assert reader.returncode == 0


def test_perfs_closing_message_may_follow_a_pipe(retread, tmp_path):
    (tmp_path / "data").write_bytes(everything().to_bytes(pipe=True) + b"[ perf record: Woken up 1 times ]\n")
    assert retread("script", "-i", tmp_path / "data", *BRIEF) == EVERYTHING


def test_records_of_other_writers_and_newer_kernels_are_skipped(retread, tmp_path):
    data = pd.Recording()
    data.event("one", BASIC)
    second = data.event("two", BASIC)
    data.record(32769, b"simpleperf's own")
    data.record(32774, data.words([1, 1, 555]))  # gives the second event another ID
    data.record(40, bytes(8))
    data.sample(second, id=555, time=1)
    data.sample(second, id=556, time=2)
    done = retread.run("script", "-i", data.write(tmp_path / "data"), "-F", "event")
    assert (done.returncode, done.stdout) == (0, "two: \n")
    assert "skipped 1 records of types newer" in done.stderr
    assert "left out 1 samples of events that its header does not list" in done.stderr


def test_lost_records_are_reported(retread, tmp_path):
    done = retread.run("script", "-i", everything().write(tmp_path / "data"))
    assert done.returncode == 0 and "the kernel lost 17 records" in done.stderr


NAMES = [
    ({"exclude_guest": 1}, "cycles"),
    ({}, "cycles:HG"),
    ({"config": 1, "exclude_kernel": 1, "exclude_hv": 1, "precise_ip": 2}, "instructions:upp"),
    ({"config": 4, "exclude_user": 1, "exclude_guest": 1}, "branches:khH"),
    ({"config": 8 << 32 | 5, "exclude_host": 1}, "cpu/branch-misses/:G"),
    ({"type": pd.SOFTWARE, "config": 2, "exclude_guest": 1}, "page-faults"),
    ({"type": pd.SOFTWARE, "config": 99, "exclude_guest": 1}, "unknown-software"),
    ({"type": pd.HW_CACHE, "config": 0x10102, "exclude_guest": 1}, "LLC-store-misses"),
    ({"type": pd.HW_CACHE, "config": 0x201, "exclude_guest": 1}, "L1-icache-prefetches"),
    ({"type": pd.HW_CACHE, "config": 0x104, "exclude_guest": 1}, "invalid-cache"),
    ({"type": pd.RAW_EVENT, "config": 0x1CD, "exclude_guest": 1}, "raw 0x1cd"),
    ({"type": pd.BREAKPOINT, "config1": 0x1000, "bp_type": 3, "exclude_guest": 1}, "mem:0x1000:rw"),
    ({"type": 9}, "unknown attr type: 9"),
]


def unnamed(path, big_endian=False):
    data = pd.Recording(big_endian=big_endian)
    events = [data.event(None, BASIC, **attr) for attr, _ in NAMES]
    for event in events:
        data.sample(event)
    return data.write(path)


@pytest.mark.parametrize("big_endian", [False, True])
def test_unnamed_events_get_perfs_names(retread, tmp_path, big_endian):
    lines = retread("script", "-i", unnamed(tmp_path / "data", big_endian), "-F", "event").splitlines()
    assert [line.strip() for line in lines] == [f"{name}:" for _, name in NAMES]


def test_perf_agrees_on_names(reference, tmp_path):
    arguments = ("script", "-i", unnamed(tmp_path / "data"), "-F", "event")
    assert reference(*arguments)


def test_names_that_a_pipe_sends_before_its_events_are_not_used(retread, tmp_path):
    """perf 4.14 wrote them in that order."""
    data = pd.Recording()
    data.sample(data.event("named", exclude_guest=1))
    whole, attr_end = data.to_bytes(pipe=True), 16 + 8 + data.attr_size + 8
    sample = len(whole) - len(data.records[0])
    (tmp_path / "data").write_bytes(whole[:16] + whole[attr_end:sample] + whole[16:attr_end] + whole[sample:])
    assert retread("script", "-i", tmp_path / "data", "-F", "event") == "cycles: \n"
