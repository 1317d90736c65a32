"""Stacks in BTS of user space, which does not show what the kernel does."""

import pytest
from support.bts import BtsRecording, sampled_branches
from support.leaf_stacks import callers_of_leaf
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


def test_graph_function_alone_on_branch_samples(retread, tmp_path, prog):
    path = sampled_branches(prog, branches_of(prog, [])).write(tmp_path / "perf.data")
    done = retread.run("script", "-i", path, "--itrace=cr", "-F", "ip", "--graph-function", "leaf")
    assert not done.stderr
    assert [int(word, 16) for word in done.stdout.split()] == [prog.resumed, prog.leaf, prog.done, prog.leaf]
