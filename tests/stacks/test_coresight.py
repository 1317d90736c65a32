"""What CoreSight adds: its records all come before its trace, and perf has habits in its branches."""

import struct

import pytest
from support import etm
from support import perfdata as pd
from support.arm_programs import BASE, MAIN, PID, recording_of, write_program
from support.leaf_stacks import callers_of_leaf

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


KERNEL = 0xFFFF800010000000
DEEP = "main;descend;descend"
DESCEND, BOTTOM, LEAF, HANDLER, RESTORER = (MAIN + offset for offset in (8, 20, 36, 40, 48))
RECURSIVE_CODE = struct.pack(
    "<13I",
    *(0x94000002, 0x14000000),  # main: bl descend; b .
    *(0xB4000060, 0x97FFFFFF, 0xD65F03C0),  # descend: cbz x0, bottom; bl descend; ret
    *(0xD503201F, 0xD4000001, 0x94000002, 0xD65F03C0),  # bottom: nop; svc; bl leaf; ret
    0xD65F03C0,  # leaf: ret
    *(0x97FFFFFF, 0xD65F03C0),  # handler: bl leaf; ret
    0xD4000001,  # restorer: svc
)
RECURSIVE_SYMBOLS = {
    "main": (MAIN, 8),
    "descend": (DESCEND, 28),
    "leaf": (LEAF, 4),
    "handler": (HANDLER, 8),
    "restorer": (RESTORER, 4),
}


def test_a_kernel_that_cannot_be_read(retread, tmp_path):
    data = recording_of(
        write_program(tmp_path / "prog", RECURSIVE_CODE, RECURSIVE_SYMBOLS), config=etm.CONTEXT_IDS
    )
    data.mmap(-1, KERNEL, 0x10000, "[kernel.kallsyms]_text", KERNEL, tid=0, misc=pd.KERNEL, old=True)
    trace = etm.Etm4().start(MAIN, tid=PID).atoms("ENEE")

    def through_kernel(kind, left, resumed):
        trace.exception(kind, left).context(KERNEL, level=1, tid=PID).atoms("E").exception_return()
        return trace.context(resumed, tid=PID)

    through_kernel(etm.IRQ, BOTTOM + 4, BOTTOM + 4)
    through_kernel(etm.CALL, BOTTOM + 8, HANDLER).atoms("EE").to(HANDLER + 4).atoms("E").to(RESTORER)
    through_kernel(etm.CALL, RESTORER + 4, BOTTOM + 8).atoms("EE").to(BOTTOM + 12)
    data.trace(etm.frames((0x10, trace)), pid=PID)
    assert callers_of_leaf(retread, data.write(tmp_path / "perf.data")) == [f"{DEEP};handler", DEEP]


@pytest.mark.parametrize("user_only", [False, True])
@pytest.mark.parametrize(("shared", "stamped"), [(False, True), (True, True), (True, False)])
def test_a_thread_takes_its_callers_to_another_cpu_and_back(retread, tmp_path, user_only, shared, stamped):
    program = write_program(tmp_path / "prog", RECURSIVE_CODE, RECURSIVE_SYMBOLS)
    data = recording_of(program, cpus=2, config=etm.CONTEXT_IDS | etm.TIMESTAMPS, kernel_clock=True)
    data.events[0].attr["exclude_kernel"] = user_only

    def turn(address, time):
        trace = etm.Etm4().start(address, tid=PID)
        return trace.timestamp(time) if stamped else trace

    turns = [
        (0x10, turn(MAIN, 1000).atoms("E").exception(etm.IRQ, DESCEND)),
        (0x12, turn(DESCEND, 2000).atoms("NEE").exception(etm.CALL, BOTTOM + 8)),
        (0x10, turn(BOTTOM + 8, 3000).atoms("EE").to(BOTTOM + 12)),
    ]
    if shared:
        data.trace(etm.frames(*turns), pid=PID)
    else:
        data.trace(etm.frames(*turns[::2]), pid=PID)
        data.trace(etm.frames(turns[1]), pid=PID, cpu=1)
    path = data.write(tmp_path / "perf.data")
    assert callers_of_leaf(retread, path) == [DEEP]
    for letters, is_doubtful in (("cr", False), ("crZ", not shared)):
        warnings = retread.run("script", "-i", path, f"--itrace={letters}", "-F", "callindent").stderr
        assert ("threads that changed CPUs can be wrong" in warnings) == is_doubtful
    lines = retread("script", "-i", path, "--itrace=b", "-F", "cpu,flags,ip").splitlines()
    ends = [line.split()[0:3:2] for line in lines if " tr " in line]
    assert ends == [[cpu, word] for cpu in ("[000]", "[001]", "[000]") for word in ("strt", "end")]
