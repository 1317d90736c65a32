"""Each sample sees the threads and maps of its own moment."""

import random

import pytest
from support import perfdata as pd
from support.elf import PAGE, TEXT, Symbol, elf, functions, put
from support.names import PID, UNKNOWN, Sampled

CHILD, THREAD = PID + 1, PID + 2
WHO = "comm,ip,sym"


@pytest.fixture
def one(tmp_path):
    return put(tmp_path / "one", elf(functions("in_one")))


@pytest.fixture
def two(tmp_path):
    return put(tmp_path / "two", elf(functions("in_two")))


@pytest.fixture
def who(names):
    """The thread's name and the symbol of each sample."""

    def run(data, *options, **settings):
        return [tuple(line.split()[::2]) for line in names(data, *options, fields=WHO, **settings)]

    return run


def test_remapping(names, one, two):
    data = Sampled().at(TEXT).program(one).at(TEXT).program(two).at(TEXT).program(one).at(TEXT)
    assert names(data, fields="ip,sym") == [UNKNOWN, "in_one", "in_two", "in_one"]


def test_records_count_by_time_not_by_place(names, one, two):
    data = Sampled().program(one).at(TEXT).program(two).at(TEXT)
    data.records.reverse()
    assert names(data, fields="ip,sym") == ["in_one", "in_two"]


def test_mapping_in_the_middle_of_another(names, tmp_path, two):
    wide = put(tmp_path / "wide", elf([Symbol("wide", 0, 3 * PAGE)], code=bytes(3 * PAGE)))
    data = Sampled()
    data.mmap(PID, TEXT, 3 * PAGE, wide, PAGE)
    data.program(two, start=TEXT + PAGE).at(TEXT + PAGE - 1, TEXT + PAGE, TEXT + 2 * PAGE, TEXT + 3 * PAGE)
    assert names(data) == ["wide+0xfff", "in_two+0x0", "wide+0x2000", UNKNOWN]


def test_fork_copies_the_maps_and_exec_changes_only_the_child(who, one, two):
    data = Sampled().program(one)
    data.fork(CHILD, PID, time=data.tick())
    data.at(TEXT, pid=CHILD)
    data.comm(CHILD, "next", exec=True, time=data.tick())
    data.program(two, pid=CHILD).at(TEXT, pid=CHILD).at(TEXT)
    data.program(two, start=2 * TEXT).at(2 * TEXT, pid=CHILD)
    assert who(data) == [("prog", "in_one"), ("next", "in_two"), ("prog", "in_one"), ("next", UNKNOWN)]


def test_threads_share_the_maps_but_not_the_name(who, one):
    data = Sampled()
    data.fork(PID, PID, tid=THREAD, time=data.tick())
    data.program(one).at(TEXT, tid=THREAD)
    data.comm(PID, "worker", tid=THREAD, time=data.tick())
    data.at(TEXT, tid=THREAD).at(TEXT)
    assert who(data) == [("prog", "in_one"), ("worker", "in_one"), ("prog", "in_one")]


def test_thread_that_no_record_announces(who, one):
    data = Sampled().program(one).at(TEXT, tid=THREAD).at(TEXT, pid=CHILD).at(TEXT, pid=0)
    assert who(data) == [(f":{THREAD}", "in_one"), (f":{CHILD}", UNKNOWN), ("swapper", UNKNOWN)]


def test_process_that_was_already_running_inherits_no_maps(who, one):
    data = Sampled().program(one)
    data.fork(CHILD, PID, time=data.tick(), misc=pd.USER | 1 << 13)
    assert who(data.at(TEXT, pid=CHILD)) == [("prog", UNKNOWN)]


def test_exited_thread_keeps_its_name_and_maps(who, one):
    data = Sampled().program(one)
    data.comm(PID, "worker", tid=THREAD, time=data.tick())
    data.exit(PID, tid=THREAD, time=data.tick())
    data.exit(PID, time=data.tick())
    assert who(data.at(TEXT, tid=THREAD).at(TEXT), like_perf=False) == [
        ("worker", "in_one"),
        ("prog", "in_one"),
    ]


def test_number_that_is_used_again(who, one, two):
    data = Sampled().program(one)
    data.comm(CHILD, "earlier", time=data.tick())
    data.program(two, pid=CHILD).at(TEXT, pid=CHILD)
    data.exit(CHILD, time=data.tick())
    data.fork(CHILD, PID, time=data.tick())
    assert who(data.at(TEXT, pid=CHILD)) == [("earlier", "in_two"), ("prog", "in_one")]


@pytest.mark.parametrize("jobs", [1, 3])
def test_random_history_against_a_table_of_pages(names, jobs):
    rng, data, expected = random.Random(5), Sampled(), []
    processes = {PID: {}}
    for step in range(3000):
        pid, page, choice = rng.choice(list(processes)), rng.randrange(1, 300), rng.randrange(100)
        if choice == 0:
            processes[PID + 1 + step] = dict(processes[pid])
            data.fork(PID + 1 + step, pid, time=data.tick())
        elif choice < 50:
            count, path = rng.choice([1, 1, 1, 2, 3, 40]), f"/none/{rng.randrange(8)}"
            data.mmap(pid, page * PAGE, count * PAGE, path, step * PAGE, time=data.tick())
            processes[pid] |= {page + n: f"({path}+{(step + n) * PAGE:#x})" for n in range(count)}
        else:
            data.at(page * PAGE, pid=pid)
            expected.append(processes[pid].get(page, f"({UNKNOWN})"))
    options = [] if jobs == 1 else ["-j", jobs]
    assert names(data, *options, fields="ip,dsoff", like_perf=jobs == 1) == expected
