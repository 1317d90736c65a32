"""Trace that other events pause and resume, as perf record's aux-action asks from 6.13 on."""

import pytest
from support import arm_programs as arm
from support import perfdata as pd
from support import pt
from support.etm import CONTEXT_IDS, IRQ, Etm4, frames
from support.pt_programs import PID, assemble, recording_of
from support.pt_script import SOURCE

START_PAUSED, PAUSE = 1, 2


def pausable(data):
    """The bit fields of a big-endian writer start at the other end."""
    start, pause = (1 << 31, 1 << 30) if data.big_endian else (START_PAUSED, PAUSE)
    data.events[0].attr["aux_action"] = start
    return data.event("pause", data.events[0].sample_type, type=pd.SOFTWARE, aux_action=pause)


@pytest.fixture
def prog(tmp_path):
    return assemble(tmp_path / "prog", SOURCE)


def three_windows(prog, path, **form):
    """Each starts at work, and is paused in leaf."""
    data, trace = recording_of(prog, **form), pt.Packets().sync(tsc=1000)
    event = pausable(data)
    for time in (2000, 3000, 4000):
        trace.time(time).begin(prog.work).fup(prog.leaf + 3).end()
        data.sample(event, pid=PID, time=time + 500, ip=prog.leaf + 3)
    return data.add(trace).write(path)


def folded(retread, path):
    return retread("script", "-i", path, "--format", "folded").splitlines()


@pytest.mark.parametrize("options", [("--itrace=b",), ("--itrace=i1i",), ("--call-trace",)])
def test_the_text_is_that_of_perf(as_perf, newest_perf, prog, tmp_path, options):
    arguments = ("script", "-i", three_windows(prog, tmp_path / "data"), "--ns", *options)
    ours = as_perf(*arguments)
    assert ours.split() == newest_perf(*arguments).split() and ours.count("leaf") >= 3


@pytest.mark.parametrize("big_endian", [False, True])
def test_calls_that_were_open_at_a_pause_are_forgotten(retread, prog, tmp_path, big_endian):
    path = three_windows(prog, tmp_path / "data", big_endian=big_endian)
    assert folded(retread, path) == ["prog;work 6", "prog;work;leaf 3"]
    chains = retread("script", "-i", path, "--itrace=i1ig", "-F", "hw:ip,sym", "-F", "sw:").split("\n\n")
    assert [chain.split()[1::2] for chain in chains if chain] == [["work"], ["work"], ["leaf", "work"]] * 3


def test_an_interrupt_is_no_pause(retread, prog, tmp_path):
    data = recording_of(prog)
    pausable(data)
    trace = pt.Packets().sync(tsc=1000).begin(prog.main).fup(prog.leaf).end()
    data.add(trace.begin(prog.leaf).fup(prog.leaf + 3).end())
    expected = ["prog;main 2", "prog;main;work 2", "prog;main;work;leaf 1"]
    assert folded(retread, data.write(tmp_path / "data")) == expected


def test_coresight(retread, tmp_path):
    data = arm.recording_of(arm.write_program(tmp_path / "prog"), config=CONTEXT_IDS)
    pausable(data)
    first = Etm4().start(arm.MAIN, tid=arm.PID).atoms("E").exception(IRQ, arm.WORK + 8)
    second = Etm4().start(arm.WORK, tid=arm.PID).exception(IRQ, arm.WORK + 4)
    data.trace(frames((0x10, first)), frames((0x10, second)), pid=arm.PID)
    assert folded(retread, data.write(tmp_path / "data")) == [
        "prog;main 2",
        "prog;main;work 2",
        "prog;work 1",
    ]
