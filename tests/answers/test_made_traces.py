"""What capture cannot record: lost trace, and threads that wait."""

import json

import pytest
from support import pt
from support.pt_programs import PID, assemble, recording_of

SOURCE = """
main: call work
 back: jne main
 hlt
work: syscall
 awake: ret
"""


@pytest.fixture
def program(tmp_path):
    return assemble(tmp_path / "prog", SOURCE)


def rounds(trace, program, time, waits):
    """Each call of work() spends one of WAITS in the kernel. Gives the times at which it sleeps and wakes."""
    naps = []
    for wait in waits:
        trace.tsc(time + 10).end()
        naps.append((time + 20, time + 10 + wait))
        time += 20 + wait
        trace.tsc(time).begin(program.awake).tsc(time + 10).tip(program.back).tsc(time + 20).tnt("T")
        time += 20
    return naps


def write(program, path, trace, naps=()):
    data = recording_of(program, switches=pt.PER_TASK)
    data.switch(False, cpu=0, time=900, pid=PID, tid=PID)
    for out, back in naps:
        data.switch(True, cpu=0, time=out, pid=PID, tid=PID)
        data.switch(False, cpu=0, time=back, pid=PID, tid=PID)
    data.add(trace)
    return data.write(path)


def start(program):
    return pt.Packets().sync(tsc=1000).begin(program.main)


def test_a_call_that_waits(retread, program, tmp_path):
    trace = start(program)
    naps = rounds(trace, program, 1000, [50, 50, 90_000, 50])
    data = write(program, tmp_path / "perf.data", trace, naps[2:3])
    _, call = map(
        json.loads, retread("calls", "-i", data, "work", "--explain", "--format=jsonl").splitlines()[:2]
    )
    assert (call["number"], call["off_cpu"]) == (3, 89_990)
    assert call["explanation"] == "waits for 90.0 us in work+0x0"
    assert " on the CPU, and 90.0 us off it." in retread("calls", "-i", data, "work")


def test_lost_trace(retread, program, tmp_path):
    """The overflow hides whole rounds, so the runs go on alike after it."""
    whole, lossy = start(program), start(program)
    rounds(whole, program, 1000, [50] * 6)
    rounds(lossy, program, 1000, [50] * 2)
    rounds(
        lossy.tsc(1500).end().tsc(1600).overflow().fup(program.awake).tip(program.back).tnt("T"),
        program,
        2000,
        [50],
    )
    first, second = write(program, tmp_path / "a.data", whole), write(program, tmp_path / "b.data", lossy)
    done = retread.run("diff", first, second)
    assert done.returncode == 2 and "cannot be compared" in done.stdout and "same up to a gap" in done.stderr
    _, *calls = map(json.loads, retread("calls", "-i", second, "work", "--format=jsonl").splitlines())
    assert [call.get("cut", False) for call in calls[:4]] == [False, False, True, False]
    assert "(a gap: " in retread("script", "-i", second, "--last=100")
