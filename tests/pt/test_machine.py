"""A model of a whole machine: the threads, path and stacks that ran, and agreement with perf on them."""

from collections import Counter, defaultdict

import pytest
from support import pt
from support.library import INSTRUCTION, STACKS
from support.pt_machine import Machine
from support.reference import expect_same

SHAPES = {
    "workload": {},
    "workload, its own switches": {"switches": pt.PER_TASK},
    "workload, user space": {"kernel": False, "switches": pt.PER_TASK},
    "all CPUs": {"all_cpus": True},
    "all CPUs, user space": {"all_cpus": True, "kernel": False},
    "all CPUs, cycles": {"all_cpus": True, "cycles": True},
    "all CPUs, text pokes": {"all_cpus": True, "pokes": True},
    "workload, overflows": {"overflows": True},
    "all CPUs, overflows": {"all_cpus": True, "overflows": True},
    "user space, overflows": {"kernel": False, "switches": pt.PER_TASK, "overflows": True},
}
VIEWS = [
    ["--itrace=i0nsbpe", "-F", "+flags,+addr,+ipc", "--show-switch-events"],
    ["--itrace=i7ig8l4"],
    ["--itrace=i100nse"],
    ["--call-ret-trace"],
    ["--insn-trace=raw", "-F", "+flags,+ipc"],
    ["--itrace=b", "-F", "+flags,+addr,+ipc"],
    ["--itrace=b"],
]
every_shape = pytest.mark.parametrize("seed, shape", list(enumerate(SHAPES)))


def record(directory, seed, shape, count, **options):
    machine = Machine(directory, seed, **SHAPES[shape], **options)
    return machine, machine.run(count).write(directory / "perf.data")


def as_shown(machine, ran, item):
    """What ITEM has to say of RAN. Where the trace cannot tell, that is whatever it does say."""
    callers = tuple(item.stack[1:])
    if ran.ends_switch and (machine.overflows or not machine.all_cpus):
        # The trace may have begun within the switch, in calls that it does not show, and before the record.
        is_announced = machine.switches == pt.CPU_WIDE and not machine.overflows
        return ran.tid if is_announced else item.tid, ran.address, callers
    # After an overflow only the calls that were made since are known.
    return ran.tid, ran.address, ran.callers[: len(callers)] if machine.overflows else ran.callers


@every_shape
def test_threads_path_and_stacks(client, tmp_path, seed, shape):
    machine, path = record(tmp_path, seed, shape, 20000)
    found = defaultdict(list)
    for item in client.items(path, kinds=INSTRUCTION, flags=STACKS, vmlinux=machine.kernel.path):
        found[item.cpu].append(item)
    for cpu in machine.cpus:
        items = found[cpu.number]
        expect_same([ran.address for ran in cpu.path], [item.address for item in items], "the path")
        expected = [as_shown(machine, *pair) for pair in zip(cpu.path, items, strict=True)]
        expect_same(
            expected, [(each.tid, each.address, tuple(each.stack[1:])) for each in items], "the stacks"
        )
        assert sum(len(item.stack) > 2 for item in items) > len(items) // 3

    visits = Counter(tid for cpu in machine.cpus for tid in {ran.tid for ran in cpu.path} if tid)
    assert len(visits) > 2 and max(visits.values()) > 1, "no process was forked, or none moved"


@every_shape
def test_views(script, tmp_path, seed, shape):
    machine, path = record(tmp_path, seed, shape, 6000)
    for view in VIEWS:
        assert script.text(path, "-k", machine.kernel.path, *view)


@pytest.mark.parametrize("shape", ["workload", "all CPUs, text pokes"])
def test_a_trace_long_enough_to_be_decoded_in_pieces(script, client, tmp_path, shape):
    machine, path = record(tmp_path, 20, shape, 300000, cpus=2)
    assert max(len(cpu.unit.packets.data) for cpu in machine.cpus) > 32 << 10
    lines = script(path, "i0nse", "-k", machine.kernel.path, fields="hw:cpu,ip", like_perf=False)
    for cpu in machine.cpus:
        found = [int(line.split()[1], 16) for line in lines if line.startswith(f"[{cpu.number:03}]")]
        expect_same([ran.address for ran in cpu.path], found, "the path")
    client.check_positions(path, vmlinux=machine.kernel.path, tries=6)
    client("spans", path, vmlinux=machine.kernel.path, flags=STACKS, slices=50)
