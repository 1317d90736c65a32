"""The table of calls, against the path that really ran."""

from collections import Counter

import pytest
from support.bts import BtsRecording, one_round
from support.machine import needs_capture
from support.python import rows_of
from support.stepped import step_tangled
from support.toolchain import run_tool

COLUMNS = ["id", "parent", "depth", "sym", "instructions", "complete"]


def test_a_call_and_its_callee(table, prog, tmp_path):
    path = BtsRecording(prog).add([*one_round(prog), one_round(prog)[0]]).write(tmp_path / "perf.data")
    assert rows_of(table(path, "calls", COLUMNS)) == [
        (2, 1, 1, "leaf", 2, True),
        (1, None, 0, "work", 5, True),
        (3, None, 0, "work", 0, False),
    ]


def test_a_gap_cuts_the_open_calls(table, prog, tmp_path):
    call, inner, _, *rest = one_round(prog)
    data = BtsRecording(prog).add([call, inner, *rest])
    rows = rows_of(table(data.write(tmp_path / "perf.data"), "calls", ["sym", "complete"]))
    assert rows == [("leaf", False), ("work", False)]


def test_durations_nest(table, workers):
    calls = {
        row[0]: row
        for row in rows_of(
            table(workers("--cycles"), "calls", ["id", "parent", "start", "duration", "sym", "tid"])
        )
    }
    for _, parent, start, duration, _, tid in calls.values():
        if parent:
            _, _, outer_start, outer_duration, _, outer_tid = calls[parent]
            assert (
                outer_start <= start <= start + duration <= outer_start + outer_duration and tid == outer_tid
            )
    assert Counter(call[4] for call in calls.values() if call[3] > 0)["work"] == 2
    assert sum(call[4] == "descend" and calls[call[1]][4] == "work" for call in calls.values()) == 2000


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_random_programs(table, tmp_path, flags):
    """The calls at each depth hold the instructions that the shadow stack has deeper than that."""
    stepped = step_tangled(tmp_path, flags)
    rows = rows_of(
        table(stepped.data.write(tmp_path / "perf.data"), "calls", ["tid", "depth", "instructions", "id"])
    )
    first = min(stepped.ran)
    found = Counter()
    for tid, depth, instructions, _ in rows:
        found[depth] += instructions * (tid == first)
    depths = Counter(len(stack) for _, stack in stepped.ran[first])
    assert +found == {
        depth: sum(count for at, count in depths.items() if at > depth) for depth in range(max(depths))
    }
    assert sorted(row[3] for row in rows) == list(range(1, len(rows) + 1))


def test_a_tail_call_takes_its_caller_s_place(retread, table, tmp_path):
    needs_capture()
    source = """
    __attribute__((noipa)) int last(int n) { return n + 1; }
    __attribute__((noipa)) int first(int n) { return last(n * 3); }
    int (*volatile way)(int) = first;
    int main(void) { return way(1) != 4; }"""
    for flags in ([], ["-mindirect-branch=thunk", "-fcf-protection=none"]):
        run_tool("gcc", "-O2", "-static", *flags, "-o", tmp_path / "tail", "-xc", "-", input=source)
        retread("capture", "-q", "-o", tmp_path / "perf.data", "--", tmp_path / "tail")
        calls = {row[3]: row for row in rows_of(table(tmp_path / "perf.data", "calls", COLUMNS))}
        under_main = calls["main"][0], calls["main"][2] + 1
        assert [(calls[name][1:3], calls[name][4:]) for name in ("first", "last")] == [
            (under_main, (2, True))
        ] * 2
