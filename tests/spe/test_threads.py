"""Which thread, mapping and place in the output each SPE record gets."""

import pytest
from support.arm_programs import BASE, MAIN, PID, lines, write_program
from support.spe import OTHER_PID, random_records, record, time_of


def shown(tool, path, fields="comm", *options):
    return lines(tool, path, "--itrace=i1i", "-F", fields, *options)


def test_context_packets_name_the_thread(reference, recording, path):
    tids = [PID, None, OTHER_PID, 0, 99]
    recording().add(*(record(MAIN, ticks=n + 1, tid=tid) for n, tid in enumerate(tids))).write(path)
    assert shown(reference, path) == ["prog", "prog", "other", "swapper", ":99"]


def test_switches_of_whole_cpus_name_it(reference, recording, path):
    data = recording()
    for ticks, old, new in ((10, 0, PID), (20, PID, OTHER_PID), (30, OTHER_PID, PID)):
        data.switch(True, (new, new), pid=old, cpu=1, time=time_of(ticks))
        data.switch(False, (old, old), pid=new, cpu=1, time=time_of(ticks + 1))
    data.add(*(record(MAIN, ticks=ticks) for ticks in (15, 19, 20, 25, 35)), cpu=1).write(path)
    assert shown(reference, path) == ["prog", "prog", "other", "other", "prog"]
    assert shown(reference, path, "time,tid", "--show-switch-events")


def test_switches_of_a_workload_name_it(retread, recording, path):
    """perf gives each record to the thread that left last."""
    data = recording()
    data.itrace_start(OTHER_PID, time=time_of(1))
    for ticks, old, new in ((10, OTHER_PID, PID), (20, PID, OTHER_PID)):
        data.switch(True, pid=old, time=time_of(ticks))
        data.switch(False, pid=new, time=time_of(ticks + 1))
    data.add(*(record(MAIN, ticks=ticks) for ticks in (5, 15, 25)), tid=PID).write(path)
    assert shown(retread, path) == ["other", "prog", "other"]
    assert retread.run("script", "-i", path).stderr == ""


def test_a_guessed_thread_gets_a_warning(retread, recording, path):
    recording().add(record(MAIN, ticks=1), tid=PID).write(path)
    assert shown(retread, path) == ["prog"]
    assert "does not say which thread" in retread.run("script", "-i", path).stderr


def test_names_and_mappings_are_those_of_the_time(reference, recording, path, tmp_path):
    data = recording()
    data.comm(PID, "next", exec=True, time=time_of(20))
    data.mmap(PID, BASE, 0x2000, write_program(tmp_path / "next"), time=time_of(30))
    data.exit(PID, time=time_of(50))
    data.add(*(record(MAIN, ticks=ticks, tid=PID) for ticks in (19, 30, 40))).write(path)
    expected = [f"{name} 401000 ({tmp_path / name})" for name in ("prog", "next", "next")]
    assert shown(reference, path, "comm,ip,dso") == expected
    assert shown(reference, path, "time", "--show-task-events", "--show-mmap-events")


def test_buffers_of_threads(reference, retread, recording, path):
    data = recording(per_thread=True)
    for tid in (PID, OTHER_PID):
        data.add(*random_records(tid, 40, timed=False, tids=()), tid=tid)
        data.exit(tid)
    assert " other " in reference("script", "-i", data.write(path), "--show-task-events")
    # perf starts each with an instruction at address 0.
    assert shown(retread, path) == ["prog"] * 40 + ["other"] * 40


@pytest.mark.parametrize("cause", ["no timestamps", "no conversion", "Z"])
def test_cpus_without_times_come_one_after_another(retread, recording, path, cause):
    data = recording()
    if cause == "no conversion":
        del data.records[0]
    for cpu, (tid, ticks) in enumerate([(PID, 9), (OTHER_PID, 3)]):
        data.add(record(MAIN, ticks=None if cause == "no timestamps" else ticks, tid=tid), cpu=cpu)
    done = retread.run("script", "-i", data.write(path), "--itrace=i1i" + "Z" * (cause == "Z"))
    assert [line.split()[:7] for line in done.stdout.splitlines()] == [
        f"{who} 1 instructions: 401000 main+0x0".split() for who in ("prog 70 [000]", "other 80 [001]")
    ]
    assert ("the samples have no times" in done.stderr) == (cause == "no conversion")


def test_another_clock_gets_a_warning(retread, recording, path):
    recording(use_clockid=1, clockid=1).add(record(MAIN, ticks=1, tid=PID)).write(path)
    assert "record without -k" in retread.run("script", "-i", path).stderr


def test_overlapping_snapshots_show_each_record_once(retread, recording, path):
    records = list(random_records(1, 90))
    whole = shown(retread, recording().add(*records).write(path), "time,ip", "--ns")
    data = recording()
    for first, end in ((0, 40), (10, 50), (10, 50), (49, 70), (70, 90)):
        data.add(*records[first:end], offset=0)
    assert shown(retread, data.write(path), "time,ip", "--ns") == whole and len(whole) == 90


@pytest.mark.parametrize("tids", [(PID, OTHER_PID), ()])
def test_output_is_that_of_one_thread(retread, recording, path, tids):
    data = recording()
    for ticks in range(100, 9000, 700):
        data.switch(False, pid=(PID, OTHER_PID)[ticks // 700 % 2], time=time_of(ticks))
    for cpu in range(2):
        records = list(random_records(cpu, 6000, tids=tids))
        for at in range(100, 6000, 500):
            records[at] = records[at][:13] + b"\xff"
        data.add(*records[:2500], cpu=cpu).add(*records[2500:], cpu=cpu)
    data.write(path)
    for letters in ("i1iM", "i3i", "e"):
        one, three = (retread.run("script", "-i", path, f"--itrace={letters}", "-j", jobs) for jobs in (1, 3))
        assert one.stdout and (one.stdout, one.stderr) == (three.stdout, three.stderr)
        assert "24 gaps" in one.stderr
