"""Stacks across a kernel that the trace does not follow: BTS of user space, CoreSight without its code."""

import re
import struct

import pytest
from support import arm_programs as arm
from support import etm
from support import perfdata as pd
from support.bts import BtsRecording, sampled_branches
from support.pt_programs import KERNEL_TEXT, PID, assemble

PROGRAM = """
main:
    call descend
    done: call leaf
    hlt
descend:
    nop
    check: je bottom
    again: call descend
    unwound: ret
    bottom: nop
    interrupted: nop
    syscall
    resumed: call leaf
    ret
leaf:
    ret
handler:
    nop
    handles: call leaf
    handled: ret
restorer:
    mov $15, %eax
    syscall
    hlt
"""
DEEP = "main;descend;descend"


@pytest.fixture(scope="module")
def prog(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("unseen") / "prog", PROGRAM)


def branches_of(prog, in_descend):
    """descend calls itself once, and IN_DESCEND happens in the inner call, before that calls leaf."""
    down = [(prog.main, prog.descend), (prog.again, prog.descend), (prog.check, prog.bottom)]
    up = [(prog.resumed + 5, prog.unwound), (prog.unwound, prog.done), (prog.done, prog.leaf)]
    leaf = [(prog.resumed, prog.leaf), (prog.leaf, prog.resumed + 5)]
    return [*down, *in_descend, *leaf, *up, (prog.leaf, prog.done + 5)]


def handler_of(prog):
    return [(prog.handles, prog.leaf), (prog.leaf, prog.handled), (prog.handled, prog.restorer)]


def callers_of_leaf(retread, path):
    """The stack at each call of leaf, on which call chains, folded stacks and depths must agree."""
    text = retread("script", "-i", path, "--itrace=i1ig", "-F", "ip,sym")
    chains = [re.findall(r"^\t *\w+ (\S+)", sample, re.M) for sample in text.split("\n\n")]
    found = [";".join(chain[:0:-1]) for chain in chains if chain[:1] == ["leaf"]]
    folded = retread("script", "-i", path, "--format", "folded")
    assert re.findall(r"^prog;(.*);leaf 1$", folded, re.M) == sorted(found, key=lambda s: f"{s};leaf")
    calls = retread("script", "-i", path, "--call-trace", "--format", "jsonl")
    depths = re.findall(r'"to":{[^}]*"sym":"leaf".*"depth":(\d+)', calls)
    assert list(map(int, depths)) == [stack.count(";") + 1 for stack in found]
    return found


@pytest.mark.parametrize("signal", [False, True])
def test_bts_that_shows_only_the_way_out_of_the_kernel(retread, tmp_path, prog, signal):
    detour = [(KERNEL_TEXT, prog.handler), *handler_of(prog)] * signal
    branches = branches_of(prog, [(KERNEL_TEXT, prog.interrupted), *detour, (KERNEL_TEXT, prog.resumed)])
    path = BtsRecording(prog).add(branches).write(tmp_path / "perf.data")
    assert callers_of_leaf(retread, path) == [*[f"{DEEP};handler"] * signal, DEEP, "main"]
    # The entries to the kernel are no branches of the trace.
    stacks = retread("script", "-i", path, "--itrace=i1il", "-F", "brstack").splitlines()
    assert len(stacks[-1].split()) == len(branches) - 1


def test_a_system_call_between_branch_samples_is_no_gap(retread, tmp_path, prog):
    path = sampled_branches(prog, branches_of(prog, [])).write(tmp_path / "perf.data")
    done = retread.run("script", "-i", path, "--itrace=i1ie", "-F", "ip")
    ran = [int(word, 16) for word in done.stdout.split()]
    assert not done.stderr
    assert ran[6:10] == [prog.bottom, prog.interrupted, prog.interrupted + 1, prog.resumed]


def test_a_signal_between_branch_samples(retread, tmp_path, prog):
    path = sampled_branches(prog, branches_of(prog, handler_of(prog))).write(tmp_path / "perf.data")
    assert callers_of_leaf(retread, path) == [f"{DEEP};handler", DEEP, "main"]


def test_exec_between_branch_samples_is_no_signal(retread, tmp_path, prog):
    data = sampled_branches(prog, branches_of(prog, [])[:3])
    data.comm(PID, "prog", exec=True, time=2000)
    prog.map_into(data, time=2001)
    for time, (source, target) in enumerate(handler_of(prog), 3000):
        data.sample(pid=PID, time=time, ip=source, addr=target)
    assert callers_of_leaf(retread, data.write(tmp_path / "perf.data")) == ["handler"]


ARM_KERNEL = 0xFFFF800010000000
DESCEND, BOTTOM, LEAF, HANDLER, RESTORER = (arm.MAIN + offset for offset in (8, 20, 36, 40, 48))
ARM_CODE = struct.pack(
    "<13I",
    *(0x94000002, 0x14000000),  # main: bl descend; b .
    *(0xB4000060, 0x97FFFFFF, 0xD65F03C0),  # descend: cbz x0, bottom; bl descend; ret
    *(0xD503201F, 0xD4000001, 0x94000002, 0xD65F03C0),  # bottom: nop; svc; bl leaf; ret
    0xD65F03C0,  # leaf: ret
    *(0x97FFFFFF, 0xD65F03C0),  # handler: bl leaf; ret
    0xD4000001,  # restorer: svc
)
ARM_SYMBOLS = {
    "main": (arm.MAIN, 8),
    "descend": (DESCEND, 28),
    "leaf": (LEAF, 4),
    "handler": (HANDLER, 8),
    "restorer": (RESTORER, 4),
}


def test_coresight_through_a_kernel_that_cannot_be_read(retread, tmp_path):
    data = arm.recording_of(
        arm.write_program(tmp_path / "prog", ARM_CODE, ARM_SYMBOLS), config=etm.CONTEXT_IDS
    )
    data.mmap(-1, ARM_KERNEL, 0x10000, "[kernel.kallsyms]_text", ARM_KERNEL, tid=0, misc=pd.KERNEL, old=True)
    trace = etm.Etm4().start(arm.MAIN, tid=arm.PID).atoms("ENEE")

    def through_kernel(kind, left, resumed):
        trace.exception(kind, left).context(ARM_KERNEL, level=1, tid=arm.PID).atoms("E").exception_return()
        return trace.context(resumed, tid=arm.PID)

    through_kernel(etm.IRQ, BOTTOM + 4, BOTTOM + 4)
    through_kernel(etm.CALL, BOTTOM + 8, HANDLER).atoms("EE").to(HANDLER + 4).atoms("E").to(RESTORER)
    through_kernel(etm.CALL, RESTORER + 4, BOTTOM + 8).atoms("EE").to(BOTTOM + 12)
    data.trace(etm.frames((0x10, trace)), pid=arm.PID)
    assert callers_of_leaf(retread, data.write(tmp_path / "perf.data")) == [f"{DEEP};handler", DEEP]
