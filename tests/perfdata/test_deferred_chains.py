"""perf record --call-graph fp,defer: the user frames of a sample come later, in a record of their own."""

import os
import select
import subprocess

import pytest
from support import perfdata as pd
from support.recordings import BASIC

KERNEL_IP = 0xFFFFFFFF81000010


def recording(big_endian=False, fields=0, **attr):
    data = pd.Recording(big_endian=big_endian)
    data.event("cycles", BASIC | pd.CALLCHAIN | fields, defer_callchain=1, defer_output=1, **attr)
    return data


def in_kernel(data, tid, time, cookie, **fields):
    """The period tells the samples apart."""
    chain = [pd.CONTEXT_KERNEL, KERNEL_IP, pd.CONTEXT_USER_DEFERRED, cookie]
    data.sample(misc=pd.KERNEL, ip=KERNEL_IP, pid=tid, time=time, period=time, callchain=chain, **fields)


def stacks(text):
    """(period, frames) of each sample."""
    text = text.replace("[unknown]", "")  # in pipe mode, symbols are always shown
    samples = (sample.split() for sample in text.split("\n\n") if sample.strip())
    return [(int(period), [int(frame, 16) for frame in frames]) for period, *frames in samples]


def read(program, data, tmp_path, **form):
    done = program.run("script", "-i", data.write(tmp_path / "data", **form), "-F", "period,ip")
    assert done.returncode == 0, done.stderr
    return stacks(done.stdout), done.stderr


def two_threads(big_endian=False):
    data = recording(big_endian)
    in_kernel(data, 7, 1, cookie=70)
    in_kernel(data, 8, 2, cookie=80)
    data.round()
    in_kernel(data, 7, 3, cookie=70)
    # The thread has moved to a CPU whose buffer was read first.
    data.deferred_callchain(70, [0x7010, 0x7020], pid=7, time=6, cpu=1)
    data.deferred_callchain(80, [0x8010], pid=8, time=4)
    in_kernel(data, 7, 5, cookie=70)
    data.round()
    data.sample(pid=8, time=7, period=7, ip=0x8030, callchain=[pd.CONTEXT_USER, 0x8030])
    return data


TWO_THREADS = [
    (2, [KERNEL_IP, 0x8010]),
    *((time, [KERNEL_IP, 0x7010, 0x7020]) for time in (1, 3, 5)),
    (7, [0x8030]),
]


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("compress", [None, 83])
def test_samples_get_the_frames_with_their_cookie(retread, tmp_path, big_endian, pipe, compress):
    assert read(retread, two_threads(big_endian), tmp_path, pipe=pipe, compress=compress) == (TWO_THREADS, "")


def test_perf_reads_the_same(newest_perf, tmp_path):
    assert read(newest_perf, two_threads(), tmp_path)[0] == TWO_THREADS


def test_samples_whose_frames_were_lost_keep_their_own(retread, tmp_path):
    data = recording()
    in_kernel(data, 7, 1, cookie=70)
    data.sample(pid=7, time=2, period=2, ip=0x7030, callchain=[pd.CONTEXT_USER_DEFERRED, 71])
    in_kernel(data, 7, 3, cookie=72)
    data.deferred_callchain(72, [0x7010], pid=7, time=4)
    found, warning = read(retread, data, tmp_path)
    assert found == [(1, [KERNEL_IP]), (2, [0x7030]), (3, [KERNEL_IP, 0x7010])]
    assert "the deferred user frames of 2 samples did not come; record with a larger buffer" in warning


def test_a_file_without_any_of_its_chains_gets_a_warning_and_the_names_of_the_time(retread, tmp_path):
    """perf inject leaves them all out."""
    data = recording()
    data.comm(7, "early")
    for time in (1, 2, 3):
        in_kernel(data, 7, time, cookie=time)
    data.comm(7, "late", time=4)
    done = retread.run("script", "-i", data.write(tmp_path / "data"), "-F", "comm,period")
    assert done.stdout.split() == ["early", "1", "early", "2", "late", "3"]
    assert "the deferred user frames of 2 samples did not come; if 'perf inject' wrote" in done.stderr


def test_samples_still_waiting_come_at_the_end_even_of_a_cut_file(retread, tmp_path):
    data = recording()
    for time, tid in enumerate((7, 8, 7), 1):
        in_kernel(data, tid, time, cookie=tid)
    expected = [(time, [KERNEL_IP]) for time in (1, 2, 3)]
    assert read(retread, data, tmp_path) == (expected, "")
    (tmp_path / "cut").write_bytes(data.to_bytes(pipe=True) + data.records[0][:20])
    done = retread.run("script", "-i", tmp_path / "cut", "-F", "period,ip")
    assert (done.returncode, stacks(done.stdout)) == (1, expected)


@pytest.mark.parametrize("whole_cpus", [False, True])
def test_frames_follow_an_exit_only_if_whole_cpus_are_recorded(retread, tmp_path, whole_cpus):
    data = recording()
    data.record("ID_INDEX", data.words([1, 100, 0, 0, -1 if whole_cpus else 7]))
    in_kernel(data, 7, 1, cookie=70)
    data.exit(7, time=2)
    data.sample(pid=8, time=3, period=3, callchain=[pd.CONTEXT_USER, 0x8030])
    if whole_cpus:
        data.deferred_callchain(70, [0x7010], pid=7, time=4)
        assert read(retread, data, tmp_path) == ([(3, [0x8030]), (1, [KERNEL_IP, 0x7010])], "")
    else:
        assert read(retread, data, tmp_path) == ([(1, [KERNEL_IP]), (3, [0x8030])], "")


def test_a_sample_does_not_pass_to_the_next_thread_with_its_number(retread, tmp_path):
    data = recording()
    data.comm(1, "init")
    data.comm(7, "old")
    in_kernel(data, 7, 1, cookie=70)
    data.fork(7, 1, time=2)
    text = retread("script", "-i", data.write(tmp_path / "data"), "-F", "comm", "--show-task-events")
    assert [line.split()[:2] for line in text.splitlines()[2:]] == [
        ["old"],
        ["init", "PERF_RECORD_FORK(7:7):(1:1)"],
    ]


def test_each_counter_of_a_group_gets_the_frames(retread, tmp_path):
    data = recording(fields=pd.READ, read_format=pd.FORMAT_ID | pd.FORMAT_GROUP)
    data.event("faults", BASIC | pd.CALLCHAIN)
    in_kernel(data, 7, 1, cookie=70, counters=[(100, 10), (200, 3)])
    data.deferred_callchain(70, [0x7010], pid=7, time=2)
    assert read(retread, data, tmp_path) == ([(10, [KERNEL_IP, 0x7010]), (3, [KERNEL_IP, 0x7010])], "")


def test_periods_do_not_depend_on_which_thread_leaves_the_kernel_first(retread, tmp_path):
    """Threads share the counters of a CPU."""
    data = recording(fields=pd.READ, read_format=pd.FORMAT_ID | pd.FORMAT_GROUP)
    data.event("faults", BASIC | pd.CALLCHAIN)
    in_kernel(data, 7, 1, cookie=70, counters=[(100, 100), (200, 3)])
    in_kernel(data, 8, 2, cookie=80, counters=[(100, 230), (200, 3)])
    data.deferred_callchain(80, [0x8010], pid=8, time=3)
    data.deferred_callchain(70, [0x7010], pid=7, time=4)
    in_kernel(data, 8, 5, cookie=81, counters=[(100, 300), (200, 5)])
    data.deferred_callchain(81, [0x8020], pid=8, time=6)
    expected = [(130, 0x8010), (100, 0x7010), (3, 0x7010), (70, 0x8020), (2, 0x8020)]
    assert read(retread, data, tmp_path) == ([(period, [KERNEL_IP, ip]) for period, ip in expected], "")
    dump = retread("script", "-i", tmp_path / "data", "-D", "-F", "ip")
    assert dump.count("PERF_RECORD_SAMPLE") == 3


def test_the_whole_chain_may_be_longer_than_a_record(retread, tmp_path):
    data = recording(fields=pd.RAW)
    in_kernel(data, 7, 1, cookie=70, raw=bytes(60000))
    data.deferred_callchain(70, range(1, 8001), pid=7, time=2)
    text = retread("script", "-i", data.write(tmp_path / "data"), "-F", "period,ip", "--max-stack", "9000")
    assert stacks(text) == [(1, [KERNEL_IP, *range(1, 8001)])]


def test_no_more_than_64_mib_of_samples_wait(retread, tmp_path):
    data = recording(fields=pd.RAW)
    for time in range(1, 1101):
        in_kernel(data, 7, time, cookie=70, raw=bytes(65000))
    data.deferred_callchain(70, [0x7010], pid=7, time=2000)
    found, _ = read(retread, data, tmp_path)
    assert [period for period, _ in found] == list(range(1, 1101))
    assert [len(frames) for _, frames in found[:60] + found[80:]] == [1] * 60 + [2] * 1020


def test_a_thread_that_stays_in_the_kernel_does_not_hold_up_a_pipe(retread):
    data = recording()
    in_kernel(data, 7, 1, cookie=70)
    in_kernel(data, 8, 2, cookie=80)
    data.deferred_callchain(80, [0x8010], pid=8, time=3)
    data.round()
    data.round()
    command = [retread.path, "script", "-i", "-", "-F", "period,ip"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=retread.env) as reader:
        reader.stdin.write(data.to_bytes(pipe=True))
        reader.stdin.flush()
        assert select.select([reader.stdout], [], [], 60)[0]
        assert stacks(os.read(reader.stdout.fileno(), 1000).decode()) == [(2, [KERNEL_IP, 0x8010])]
        data.deferred_callchain(70, [0x7010], pid=7, time=4)
        assert stacks(reader.communicate(data.records[-1])[0].decode()) == [(1, [KERNEL_IP, 0x7010])]


def test_the_dump_shows_each_record_once_as_it_was_written(retread, tmp_path):
    data = recording()
    in_kernel(data, 7, 1, cookie=0x70)
    data.deferred_callchain(0x70, [0x7010], pid=7, time=2)
    text = retread("script", "-i", data.write(tmp_path / "data"), "-D", "-F", "ip")
    assert text.count("PERF_RECORD_SAMPLE") == 1
    assert ".....  2: fffffffffffffd80\n.....  3: 0000000000000070\n" in text
    assert "CALLCHAIN_DEFERRED(IP, 0x2): 7/7: 0x70\n... FP chain: nr:1\n.....  0: 0000000000007010\n" in text
    assert text.split()[-2:] == ["ffffffff81000010", "7010"]


def test_a_chain_that_runs_past_its_record_is_damage(retread, tmp_path):
    data = recording()
    in_kernel(data, 7, 1, cookie=70)
    data.record("CALLCHAIN_DEFERRED", data.words([70, 2, 0x7010]), pid=7, time=2)
    done = retread.run("script", "-i", data.write(tmp_path / "data"), "-F", "period,ip")
    assert (done.returncode, stacks(done.stdout)) == (1, [(1, [KERNEL_IP])])
    assert "a record of type 22 is smaller than its contents" in done.stderr
