"""Calls within one run of the flow are counted apart. Their figures must be those of the listed calls."""

import random
import re
from collections import defaultdict

import pytest
from answers.test_calls import calls_of, rows_of

FUNCTIONS = 9
CLOCKS = {"coarse": [], "fine": ["--cycles"], "none": ["--no-time"]}


def tangle(seed):
    """Its functions call, and at -O2 jump to, each other, themselves and the C library, in two threads."""
    choose = random.Random(seed)

    def callee():
        return choose.choice([f"f{number}(n - 1)" for number in range(FUNCTIONS)] + ["toupper(n)"])

    lines = ["#include <pthread.h>", "int toupper(int);", "volatile int sink;"]
    lines += [f"__attribute__((noipa)) int f{number}(int n);" for number in range(FUNCTIONS)]
    for number in range(FUNCTIONS):
        first = choose.choice(["", f"sink = {callee()};", f"if (n & 2) sink = {callee()};"])
        lines.append(f"int f{number}(int n) {{ if (n <= 0) return 1; {first} return {callee()}; }}")
    calls = "".join(f"sink = f{number}(i % 7);" for number in range(FUNCTIONS))
    lines.append(f"void *work(void *no) {{ for (int i = 0; i < 40; i++) {{ {calls} }} return no; }}")
    lines.append("int main() { pthread_t t; pthread_create(&t, 0, work, 0); work(0); pthread_join(t, 0); }")
    return "\n".join(lines)


@pytest.fixture(scope="module", params=[(seed, clock) for seed in range(3) for clock in CLOCKS], ids=str)
def data(request, trace):
    seed, clock = request.param
    return trace(tangle(seed), flags="-O2 -fno-builtin -Wl,-z,lazy", options=CLOCKS[clock], linking="-pie")


@pytest.fixture(scope="module")
def listed(retread, data):
    """The calls of each function. Listing them all leaves none to be counted apart."""
    found = defaultdict(list)
    for call in calls_of(retread, data):
        found[call.get("sym")].append(call)
    return {f"f{number}": found[f"f{number}"] for number in range(FUNCTIONS)}


def test_the_table_agrees_with_each_function(retread, data, listed):
    text = retread("calls", "-i", data)
    rows, has_clock = rows_of(text), "Instructions  Function" in text
    for name, calls in listed.items():
        assert calls_of(retread, data, name) == calls
        total = re.search(r"In all ([\d,]+) instructions", retread("calls", "-i", data, name))[1]
        assert rows[name][:2] == [str(len(calls)), "0"]
        assert rows[name][-1 if has_clock else 2] == total.replace(",", "")
        if not has_clock:
            lengths = sorted(call["instructions"] for call in calls)
            assert rows[name][3::2] == [str(lengths[(len(lengths) - 1) // 2]), str(lengths[-1])]


def test_callers_and_callees_agree(retread, data, listed):
    callers, callees = {}, {}
    for name in listed:
        above, _, below = retread("calls", "-i", data, name).partition("Callee")
        callers |= {(other, name): row[0] for other, row in rows_of(above).items() if other in listed}
        callees |= {(name, other): row[0] for other, row in rows_of(below).items() if other in listed}
    assert callers == callees and len(callers) >= FUNCTIONS


def test_one_call_is_the_listed_one(retread, data, listed):
    choose = random.Random(1)
    for name, calls in listed.items():
        call = choose.choice(calls)
        options = ["--itrace=i1i", "-F", "tid,ip,sym,symoff", f"--call={name}:{call['number']}"]
        ran = [line.split() for line in retread("script", "-i", data, *options).splitlines()]
        assert (len(ran), ran[0][0], ran[0][2]) == (call["instructions"], str(call["tid"]), f"{name}+0x0")
