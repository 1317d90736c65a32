"""Seeded random walks in view, against script and the single-stepped path."""

import json
import random
import re
from collections import defaultdict

import pytest
from matrix.sources import SOURCES
from pt.test_machine import record
from support import etm_capture
from support.program import ROOT
from support.stepped import step_tangled
from support.toolchain import needs, run_tool
from view.walks import ARM_CALL, ARM_RETURN, Walk, depths_of, set_levels, threads_of

BUSY = """#include <pthread.h>
#include <stdlib.h>
#define APART __attribute__((noipa))
volatile int n;
APART int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
APART void sort(int count) {
    int table[400];
    for (int i = 0; i < count; i++) table[i] = i * 7919 % 1000;
    qsort(table, count, sizeof(int), order);
}
APART int odd(int left);
APART int even(int left) { return left ? odd(left - 1) : 1; }
APART int odd(int left) { return left ? even(left - 1) : 0; }
APART int dive(int depth) { return depth ? dive(depth - 1) + n : even(20); }
APART void choose(int i) { if (i % 3) dive(i); else sort(i == 33 ? 400 : 2 * i); }
APART void *work(void *rounds) { for (long i = 0; i < (long)rounds; i++) choose(i); return 0; }
int main(void) {
    pthread_t other;
    pthread_create(&other, 0, work, (void *)45);
    work((void *)80);
    pthread_join(other, 0);
}
"""


@pytest.fixture(scope="module")
def busy(retread, trace):
    """Its threads take turns and change CPUs, and each has several pieces of the index."""
    data = trace(BUSY, flags="-O2 -g0", options=("--cycles", "--psb-period=512"))
    threads = threads_of(retread, data)
    for path in threads.values():
        set_levels(path, depths_of(path))
    return data, list(threads.values())


@pytest.mark.parametrize("thread, jobs", [(0, 1), (0, 3), (1, 2)])
def test_a_capture(view, busy, thread, jobs):
    data, paths = busy
    assert len(paths[thread]) > 100_000
    view.start(data, "-j", jobs)
    if thread:
        view.press("t", until=r"\(2 of 2\)")
    Walk(view, paths[thread], jobs).run(70)


def test_calls_are_those_of_the_calls_command(retread, view, busy):
    """The longest callee is found across pieces, and f goes from call to call."""
    data, (path, _) = busy
    _, *calls = map(json.loads, retread("calls", "-i", data, "choose", "--format=jsonl").splitlines())
    calls = [call for call in calls if call["tid"] == call["pid"]]
    starts = [at for at, one in enumerate(path) if one.is_first and one.function == "choose"]
    view.start(data)
    view.go("/work", "Enter", to=next(at for at, one in enumerate(path) if one.function == "work"))
    longest = max(range(len(calls)), key=lambda index: calls[index]["duration"])
    view.go("c", to=starts[longest])
    for index in range(longest + 1, longest + 8):
        view.go("f", to=starts[index])
        call = calls[index]
        time = f"{call['duration']} ns" if call["duration"] < 1000 else r"[\d.]+ us"
        view.terminal.wait(rf"▸ choose \(prog\) +{call['instructions']:,} +{time}")
    view.go("F", to=starts[index - 1])
    view.go("u", to=starts[index])
    view.go("u", to=starts[index - 1])


def test_rows_are_the_same_both_ways(view, busy):
    data, (path, _) = busy
    view.start(data)
    first = next(at for at, one in enumerate(path) if one.function == "work")
    level = path[first].level
    end = next(at for at in range(first, len(path)) if path[at].level < level)
    calls = [at for at in range(first, end) if path[at].level > level == path[at - 1].level]
    rows = sorted(calls + [at for at in range(first, end) if path[at].level == level])
    view.go("/work", "Enter", "Right", "Down", to=calls[0])
    view.go(*["Down"] * 70, to=calls[70])
    view.go(*["Up"] * 69, to=calls[1])
    view.go("Left", to=first)
    view.go("Right", *["Down"] * len(rows), to=rows[-1])
    view.go(*["Up"] * (len(rows) - 2), to=rows[1])


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_signals_longjmp_and_exceptions(retread, view, tmp_path, flags):
    stepped = step_tangled(tmp_path, flags)
    data = stepped.data.write(tmp_path / "perf.data")
    (tid, path), *_ = threads_of(retread, data).items()
    assert [one.address for one in path] == [address for address, _ in stepped.ran[tid]]
    set_levels(path, (len(stack) for _, stack in stepped.ran[tid]))
    view.start(data)
    Walk(view, path, 1).run(90)


def test_coresight(retread, view, tmp_path):
    needs("qemu-aarch64", "aarch64-linux-gnu-gcc")
    program, data = tmp_path / "words", tmp_path / "perf.data"
    run_tool(
        "aarch64-linux-gnu-gcc", "-O2", "-static", ROOT / "tests/coresight/programs/words.c", "-o", program
    )
    true_path = etm_capture.capture(data, program, ["8"])
    (path,) = threads_of(retread, data, timed=False).values()
    assert [one.address for one in path] == list(true_path) and len(path) > 200_000
    set_levels(path, depths_of(path, ARM_CALL, ARM_RETURN))
    view.start(data)
    Walk(view, path, 2).run(60, has_stacks=False)


@pytest.mark.parametrize("kind", SOURCES)
def test_each_source(retread, view, tmp_path, kind):
    source = kind(tmp_path)
    data = source.whole().write(tmp_path / "perf.data")
    if not (source.title and source.has_flow):
        done = retread.run("view", "-i", data)
        assert done.returncode == 1 and "holds no trace, which view needs" in done.stderr
        return
    source.needs_disassembler()
    rows = view.tree(view.start(data))
    assert [re.match(r" *. (\w+)", row)[1] for row in rows] == ["main", "work", "work"]
    for number, (address, stack) in enumerate(zip(source.path, source.stacks, strict=True)):
        view.go("s", to=number, address=address)
        view.terminal.wait(lambda screen, stack=stack: view.stack(screen) == list(reversed(stack)))


@pytest.mark.parametrize(
    "shape", ["workload", "all CPUs, cycles", "all CPUs, overflows", "user space, overflows"]
)
def test_a_whole_machine(retread, view, tmp_path, shape):
    """Its threads change CPUs, enter the kernel and lose trace."""
    machine, data = record(tmp_path, 5, shape, 60000)
    kernel, paths, choose = ["-k", machine.kernel.path], defaultdict(list), random.Random(5)
    for line in retread("script", "-q", "-i", data, *kernel, "--itrace=i1i", "-F", "tid,ip").splitlines():
        paths[int(line.split()[0])].append(int(line.split()[1], 16))
    count = int(re.search(r"\(1 of (\d+)\)", view.start(data, *kernel))[1])
    for number in [*range(2, count + 1), 1]:
        tid = int(re.search(r"thread (-?\d+)", view.press("t", until=rf"\({number} of {count}\)"))[1])
        path = paths.pop(tid) if tid > 0 else []
        for at in choose.sample(range(len(path)), min(len(path), 12)):
            screen = view.go("o", "PageUp", "c", f":{at + 1}", "Enter", to=at, address=path[at])
            assert f" of {len(path):,} " in screen
    assert count > 2 and max(paths, default=0) == 0
