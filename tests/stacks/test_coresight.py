"""What CoreSight adds: its records all come before its trace, and perf has habits in its branches."""

import struct

from support import etm
from support.arm_programs import BASE, MAIN, PID, recording_of, write_program

CHILD = PID + 1
# main calls spawn, which calls clone and returns.
CODE = struct.pack("<5I", 0x94000002, 0x14000000, 0xD2801B88, 0xD4000001, 0xD65F03C0)
SYMBOLS = {"main": (MAIN, 8), "spawn": (MAIN + 8, 12)}


def forking(program):
    data = recording_of(program, config=etm.CONTEXT_IDS)
    data.fork(CHILD, PID)
    trace = etm.Etm4().start(MAIN, tid=PID).atoms("E").exception(etm.CALL, MAIN + 16)
    for tid in (CHILD, PID):
        trace.on().context(MAIN + 16, tid=tid).atoms("E").to(MAIN + 4).atoms("E")
    data.trace(etm.frames((0x10, trace)), pid=PID)
    return data


def test_a_child_inherits_the_stack(retread, tmp_path):
    forking(write_program(tmp_path / "prog", CODE, SYMBOLS)).write(tmp_path / "perf.data")
    folded = retread("script", "-i", tmp_path / "perf.data", "--format", "folded", "--tid", CHILD)
    assert folded == "prog;main 1\nprog;main;spawn 1\n"


def test_columns_do_not_change_which_branches_there_are(retread, as_perf, tmp_path):
    data = recording_of(write_program(tmp_path / "prog"))
    trace = (
        etm.Etm4().start(MAIN + 0x14, tid=PID).atoms("E").to(BASE << 4).atoms("E").to(MAIN + 8).atoms("EE")
    )
    data.trace(etm.frames((0x10, trace)), pid=PID)
    path = data.write(tmp_path / "perf.data")

    def branches(program, fields):
        return [
            line.split()[-3:]
            for line in program("script", "-i", path, "--itrace=b", "-F", fields).splitlines()
        ]

    for program in (retread, as_perf):
        assert branches(program, "ip,addr") == branches(program, "ip,addr,callindent")
    assert branches(retread, "ip,addr") != branches(as_perf, "ip,addr")
