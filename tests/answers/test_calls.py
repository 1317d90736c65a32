"""retread calls."""

import json
import re
import statistics
from collections import Counter

import pytest

STORE = """#include <stdlib.h>
int table[500], used;
volatile int n;
int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
__attribute__((noipa)) void compact(void) { qsort(table, 40, sizeof(int), order); used = 0; }
__attribute__((noipa)) void store(int value) {
    table[used] = value;
    if (++used == 100)
        compact();
}
__attribute__((noipa)) void spin(int left) {
    while (left--)
        n++;
}
__attribute__((noipa)) void handle(int i) { spin(20); store(i * 7919 % 1000); }
__attribute__((noipa)) int dive(int depth) { spin(10); return depth ? dive(depth - 1) + n : 0; }
__attribute__((noipa)) void repeat(int i) { spin(i == 3 ? 900 : 10); n++; }
__attribute__((noipa)) int odd(int left);
__attribute__((noipa)) int even(int left) { return left ? odd(left - 1) : 1; }
__attribute__((noipa)) int odd(int left) { return left ? even(left - 1) : 0; }
__attribute__((noipa)) void leave(void) { exit(0); }
int main(void) {
    for (int i = 0; i < 300; i++) handle(i);
    for (int i = 0; i < 9; i++) repeat(i);
    dive(5);
    n = even(9);
    leave();
}
"""


@pytest.fixture(scope="module")
def store(trace):
    return trace(STORE)


def calls_of(retread, data, *arguments):
    header, *calls = map(json.loads, retread("calls", "-i", data, "--format=jsonl", *arguments).splitlines())
    assert (header["type"], header["version"]) == ("header", 1) and {call["type"] for call in calls} == {
        "call"
    }
    return calls


def rows_of(text):
    return {found[2]: found[1].split() for found in re.finditer(r"^( +\d.*?)  (\S+) \(prog\)$", text, re.M)}


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_calls_against_the_instructions(retread, trace, flags):
    """At -O2 handle() jumps to store(), which jumps to compact(). Its call lasts until main() goes on."""
    data, expected = trace(STORE, flags=flags), []
    ran = [
        line.split()
        for line in retread(
            "script", "-i", data, "--itrace=i1i", "--ns", "-F", "time,ip,sym,symoff"
        ).splitlines()
    ]
    for first in (at for at, line in enumerate(ran) if line[2] == "handle+0x0"):
        end = next(at for at in range(first, len(ran)) if ran[at][2].startswith("main+"))
        start, stop = (int(ran[at - 1][0].strip(":").replace(".", "")) for at in (first, end))
        expected.append((len(expected) + 1, end - first, start, stop - start))
    found = calls_of(retread, data, "handle")
    assert len(found) == 300
    assert [(one["number"], one["instructions"]) for one in found] == [one[:2] for one in expected]
    # A call's last instruction before a jump may have an earlier time than its first.
    assert all(0 <= one[2] - int(call["start"]) < 50 for call, one in zip(found, expected, strict=True))
    assert [int(call["start"]) + call["duration"] for call in found] == [one[2] + one[3] for one in expected]


def test_the_figures_of_a_function(retread, store):
    calls, text = calls_of(retread, store, "handle"), retread("calls", "-i", store, "handle")
    durations = sorted(call["duration"] for call in calls)
    assert (
        f"handle: 300 calls, median {statistics.median_low(durations)} ns, 99% {durations[296]} ns, longest "
        in text
    )
    assert f"In all {sum(call['instructions'] for call in calls):,} instructions" in text
    histogram = [int(count) for count in re.findall(r"^below .*s +(\d+)", text, re.M)]
    assert [count for count in histogram if count] == [
        count for _, count in sorted(Counter(map(int.bit_length, durations)).items())
    ]
    callers, callees = (rows_of(part) for part in text.split("Callee"))
    assert {name: row[0] for name, row in callers.items()} == {"main": "300"}
    assert {name: row[0] for name, row in callees.items()} == {"spin": "300", "store": "300"}
    assert set(re.findall(r"^#(\d+) ", text, re.M)) == {"100", "200", "300"}


def test_the_table_of_functions(retread, store):
    rows = rows_of(retread("calls", "-i", store))
    counts = {
        name: tuple(map(int, rows[name][:2]))
        for name in ("handle", "spin", "dive", "even", "odd", "leave", "main")
    }
    assert counts == {
        "handle": (300, 0),
        "spin": (315, 0),
        "dive": (6, 0),
        "even": (5, 0),
        "odd": (5, 0),
        "leave": (0, 1),
        "main": (0, 1),
    }
    assert int(rows["dive"][-1]) == calls_of(retread, store, "dive")[0]["instructions"]
    numbered = [call["number"] for call in calls_of(retread, store) if call.get("sym") == "spin"]
    assert numbered == list(range(1, 316))


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
@pytest.mark.parametrize("options", [["--cycles"], []])
def test_a_rare_branch_is_named(retread, trace, flags, options):
    text = retread(
        "calls", "-i", trace(STORE, flags=flags, options=options), "handle", "--slowest=3", "--explain"
    )
    assert (
        text.count(
            "leaves the usual path at prog.c:8 `if (++used == 100)`, taken 3 of 300 times: compact > qsort"
        )
        == 3
    )


def test_a_long_loop_is_named(retread, store):
    (call,) = calls_of(retread, store, "repeat", "--explain")
    assert call["number"] == 4
    assert "at prog.c:12 `while (left--)` 900 times, against a mean of 10 in" in call["explanation"]


def test_a_coarse_clock(retread, trace):
    data = trace(STORE, options=[])
    text = retread("calls", "-i", data, "handle", "--slowest=3")
    assert "median <333 ns" in text and "coarser" in text and "intel_pt/cyc/" in text and " 0 ns" not in text
    calls = calls_of(retread, data, "handle")
    assert all(call.get("duration") != 0 for call in calls) and calls[0]["coarse"]
    ranked = sorted(calls, key=lambda call: -call["instructions"])[:3]
    assert re.findall(r"^#(\d+) ", text, re.M) == [str(call["number"]) for call in ranked]


def test_a_cut_call_is_in_no_figure(retread, store):
    text = retread("calls", "-i", store, "leave")
    assert "leave: 0 calls\n1 more call is cut" in text and text.endswith("  (cut)\n")
    assert calls_of(retread, store, "leave")[0]["cut"]


def test_filters_keep_the_numbers(retread, store):
    calls = calls_of(retread, store, "handle")
    start = calls[250]["start"]
    assert calls_of(retread, store, "handle", "--time", f"{start[:-9]}.{start[-9:]},") == calls[250:]


def test_threads_and_pipes_change_nothing(retread, store):
    arguments = ["calls", "handle", "--explain"]
    with store.open("rb") as file:
        piped = retread(*arguments, "-i", "-", stdin=file)
    assert piped == retread(*arguments, "-i", store, "-j", 1) == retread(*arguments, "-i", store, "-j", 3)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["handel"], "no call of 'handel'; did you mean 'handle'?"),
        (["handle", "--tid=1"], "no call passes the filters"),
        (["--explain"], "need a function"),
        (["handle", "store"], "unexpected argument 'store'"),
        (["handle", "--slowest=0"], "--slowest"),
    ],
)
def test_refusals(retread, store, arguments, message):
    done = retread.run("calls", "-i", store, *arguments)
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr


FAMILY = """#include <sys/wait.h>
#include <unistd.h>
volatile int n;
void spin(int left) { while (left--) n++; }
void sink(int depth, int left) { if (depth) sink(depth - 1, left); else spin(left); }
void split(void) { if (!fork()) spin(9), _exit(0); wait(0); }
int main(void) { for (int i = 0; i < 30; i++) sink(2, i == 7 ? 2000 : 5); split(); }
"""


def test_a_recursion_is_one_call_among_the_others(retread, trace):
    text = retread("calls", "-i", trace(FAMILY, flags="-O0"), "sink", "--explain")
    assert re.search(r"#22 .*\n +repeats the branch at prog.c:4 .* 2001 times, against a mean of 6 ", text)


def test_callees_leave_out_recursion_and_children(retread, trace):
    data = trace(FAMILY, flags="-O0")
    assert rows_of(retread("calls", "-i", data, "sink"))["sink"] == ["60", "(recursion)"]
    assert "spin" not in rows_of(retread("calls", "-i", data, "split"))


def test_lazy_binding_hides_no_call(retread, trace):
    data = trace(
        "int rand(void); int main(void) { rand(); rand(); }", flags="-O0 -Wl,-z,lazy", linking="-pie"
    )
    text = retread("calls", "-i", data, "main")
    assert re.search(r"^ +2 .* rand \(libc", text, re.M) and ".plt" not in text


DEEP = """#include <pthread.h>
__attribute__((noipa)) void dive(long depth) { if (depth) dive(depth - 1); asm(""); }
void *work(void *no) { dive(1100000); return no; }
int main(void) {
    pthread_t thread;
    pthread_attr_t large;
    pthread_attr_init(&large);
    pthread_attr_setstacksize(&large, 64 << 20);
    pthread_create(&thread, &large, work, 0);
    pthread_join(thread, 0);
}
"""


def test_calls_that_a_stack_forgets_are_cut(retread, trace):
    """A stack holds 2**20 frames."""
    text = retread("calls", "-i", trace(DEEP, options=[]))
    rows = rows_of(text)
    assert (
        len({line.rindex("  ") for line in text.splitlines() if line.endswith(("Function", "(prog)"))}) == 1
    )
    assert rows["work"][:2] == ["0", "1"] and sum(map(int, rows["dive"][:2])) == 1100001
