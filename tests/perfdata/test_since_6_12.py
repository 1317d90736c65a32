"""What perf has added to its files since 6.12, in generated recordings, apart from deferred chains."""

import json

import pytest
from support import perfdata as pd
from support.recordings import BASIC, off_cpu_data, since_6_12


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
def test_every_new_record_and_field_is_read(retread, tmp_path, big_endian, pipe):
    path = since_6_12(big_endian).write(tmp_path / "data", pipe=pipe)
    fields = ("-F", "hw:period,weight,ip,uregs", "-F", "sw:period,ip")
    done = retread.run("script", "-i", path, *fields, "--show-bpf-events")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.replace("[unknown]", "").split() == [
        *'PERF_RECORD_BPF_METADATA prog bpf_prog_1234_probe entry 0: version = "1.0"'.split(),
        *"5 8 400010 400020 ABI:2 AX:0x1 BX:0x2 1000 400030".split(),
    ]


def test_bpf_metadata_is_shown_as_perf_shows_it(retread, newest_perf, tmp_path):
    data = pd.Recording()
    data.event()
    data.bpf_metadata("probe", version='"1.0"', a_key_of_more_than_twenty_letters="7")
    arguments = ("script", "-i", data.write(tmp_path / "data"), "--show-bpf-events")
    assert retread(*arguments) == newest_perf(*arguments) != ""


def test_bpf_metadata_is_not_trusted(retread, tmp_path):
    data = pd.Recording()
    data.event()
    data.bpf_metadata("p" * 512, **{"k" * 64: "\x1b" * 256})
    data.record("BPF_METADATA", bytes(512) + data.words([1]))
    done = retread.run("script", "-i", data.write(tmp_path / "data"), "--show-bpf-events")
    assert done.stdout.split()[2:] == ["p" * 512, "entry", "0:", "k" * 64, "=", "\\x1b" * 256]
    assert done.returncode == 1 and "a record of type 84 is smaller than its contents" in done.stderr


def counted(inherit, *readings):
    """READINGS has (tid, value), or a tid alone for the start of a thread."""
    data = pd.Recording()
    data.event("cycles", BASIC | pd.READ, read_format=pd.FORMAT_ID | pd.FORMAT_GROUP, inherit=inherit)
    for time, (tid, *value) in enumerate(readings, 1):
        if value:
            data.sample(pid=tid, time=time, counters=[(100, *value)])
        else:
            data.fork(tid, 1, time=time)
    return data


def periods(program, data, tmp_path):
    return list(map(int, program("script", "-i", data.write(tmp_path / "data"), "-F", "period").split()))


def test_each_thread_has_its_own_count_of_an_inherited_counter(retread, tmp_path):
    readings = [(7, 100), (8, 130), (7, 250), (8, 260)]
    assert periods(retread, counted(1, *readings), tmp_path) == [100, 130, 150, 130]
    assert periods(retread, counted(0, *readings), tmp_path) == [100, 30, 120, 10]


def test_a_new_thread_with_an_old_number_counts_from_zero(retread, tmp_path):
    assert periods(retread, counted(1, (7, 100), (7,), (7, 120), (7, 30)), tmp_path) == [100, 120, 30]


def off_cpu_recording(fields):
    data = pd.Recording()
    data.event("cycles", BASIC)
    event = data.event("offcpu-time", BASIC | fields, type=pd.SOFTWARE, config=10)
    data.comm(7, "app")
    data.fork(7, 7, tid=8, time=1)
    data.mmap(7, 0x400000, 0x1000, "/opt/app", time=2)
    return data, event


def with_raw_data(thread=(7, 8)):
    data, event = off_cpu_recording(pd.RAW)
    raw = off_cpu_data(data, thread, 5000, [0x400010, 0x400020])
    data.sample(event, misc=pd.KERNEL, pid=99, time=1000, ip=0xFFFFFFFF81000010, raw=raw)
    return data


@pytest.mark.parametrize("options", [(), ("-G",), ("-F", "+pid")])
def test_off_cpu_samples_print_as_the_older_ones_do(retread, reference, tmp_path, options):
    older, event = off_cpu_recording(pd.CALLCHAIN)
    chain = [pd.CONTEXT_USER, 0x400010, 0x400020]
    older.sample(event, pid=7, tid=8, time=1000, ip=0x400010, period=5000, callchain=chain)
    expected = reference("script", "-i", older.write(tmp_path / "older"), *options)
    assert "5000 offcpu-time:" in expected and "(/opt/app)" in expected
    found = retread("script", "-i", with_raw_data().write(tmp_path / "newer"), *options)
    assert found.split() == expected.split()


def test_perf_reads_the_same_off_cpu_sample(retread, newest_perf, tmp_path):
    arguments = ("script", "-i", with_raw_data().write(tmp_path / "data"), "-F", "comm,pid,tid,period,ip")
    assert retread(*arguments).split() == newest_perf(*arguments).split() != []


def test_off_cpu_samples_from_bpf_have_pid_and_tid_the_other_way_round(retread, tmp_path):
    path = with_raw_data(thread=(8, 7)).write(tmp_path / "data")
    sample = json.loads(retread("script", "-i", path, "--format", "jsonl", "-F", "+pid").splitlines()[1])
    assert (sample["pid"], sample["tid"], sample["period"]) == (7, 8, 5000)
    assert retread("script", "-i", path, "--format", "folded").startswith("app;")


def test_an_off_cpu_sample_that_is_too_short_is_damage(retread, tmp_path):
    data, event = off_cpu_recording(pd.RAW)
    data.sample(event, time=3, raw=data.words([7, 1, 2**61, 0]))
    data.sample(event, time=4, raw=off_cpu_data(data, (7, 7), 20, []))
    done = retread.run("script", "-i", data.write(tmp_path / "data"), "-F", "period")
    assert (done.returncode, done.stdout.split()) == (
        1,
        ["20"],
    ) and "is damaged and was left out" in done.stderr
