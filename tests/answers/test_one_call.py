"""--call FUNCTION:N, for script, annotate and report."""

import json
import re
from collections import Counter

import pytest
from annotate.listings import by_name
from answers.test_calls import STORE, calls_of
from matrix.sources import SOURCES

THREADS = """#include <pthread.h>
volatile int n;
__attribute__((noipa)) void spin(long left) { while (left--) n++; }
void *run(void *left) { for (int i = 0; i < 3; i++) spin((long)left + i); return 0; }
int main(void) {
    pthread_t threads[2];
    for (long i = 0; i < 2; i++) pthread_create(&threads[i], 0, run, (void *)(3000 + 10 * i));
    for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
}
"""


@pytest.fixture(scope="module")
def store(trace):
    return trace(STORE)


@pytest.fixture(scope="module")
def ran(retread, store):
    return lines(retread, store, "--itrace=i1i")


def lines(retread, data, *options):
    return retread("script", "-i", data, "--ns", "-F", "tid,time,ip,sym,symoff", *options).splitlines()


def bounds(ran, function, number, caller):
    first = [at for at, line in enumerate(ran) if line.endswith(f" {function}+0x0")][number - 1]
    return first, next(at for at in range(first, len(ran)) if f" {caller}+" in ran[at])


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("function, number", [("handle", 1), ("handle", 200), ("compact", 2), ("even", 1)])
def test_script_shows_its_instructions(retread, store, ran, function, number, jobs):
    """compact() is entered by a jump, and even() jumps to odd() until that jumps back."""
    first, end = bounds(ran, function, number, "main")
    if function == "even":
        end, _ = bounds(ran, function, 2, "main")
    assert (
        lines(retread, store, "--itrace=i1i", "--call", f"{function}:{number}", "-j", jobs) == ran[first:end]
    )


def test_periodic_samples_are_those_within_it(retread, store, ran):
    first, end = bounds(ran, "handle", 100, "main")
    for period in 2, 3, 7:
        found = lines(retread, store, f"--itrace=i{period}i", "--call=handle:100")
        wanted = [ran[at] for at in range(first, end) if (at + 1) % period == 0]
        assert [line.split()[2] for line in found] == [line.split()[2] for line in wanted]


def test_a_call_trace_has_the_call_and_its_return(retread, store):
    whole = retread("script", "-i", store, "--call-ret-trace").splitlines()
    part = retread("script", "-i", store, "--call-ret-trace", "--call=repeat:4").splitlines()
    first = [at for at, line in enumerate(whole) if re.search(r" call .* repeat\b", line)][3]
    assert [line.split() for line in part] == [line.split() for line in whole[first : first + 4]]


def test_annotate_and_report_count_it_alone(retread, store, ran):
    first, end = bounds(ran, "handle", 100, "main")
    wanted = Counter(line.split()[3].split("+")[0] for line in ran[first:end])
    listings = by_name(retread("annotate", "-i", store, "--stdio", "-n", "--call=handle:100"))
    assert {name: sum(map(int, one.hot().values())) for name, one in listings.items()} == wanted
    report = retread("report", "-i", store, "--no-children", "-gnone", "-ssym", "--call=handle:100")
    assert {found[2]: int(found[1]) for found in re.finditer(r"% +(\d+) .*\] (\S+)", report)} == wanted
    folded = retread("script", "-i", store, "--format=folded", "--call=handle:100").splitlines()
    assert all(";main;" in line for line in folded)
    assert sum(int(line.split()[-1]) for line in folded) == end - first


def test_other_threads_are_left_out(retread, trace):
    data = trace(THREADS)
    for call in calls_of(retread, data, "spin"):
        found = [
            line.split() for line in lines(retread, data, "--itrace=i1i", f"--call=spin:{call['number']}")
        ]
        assert {(line[0], line[3].split("+")[0]) for line in found} == {(str(call["tid"]), "spin")}
        assert len(found) == call["instructions"]


@pytest.mark.parametrize("kind", [kind for kind in SOURCES if kind.title and kind.has_flow])
def test_each_source(retread, tmp_path, kind):
    source = kind(tmp_path)
    data = source.whole().write(tmp_path / "perf.data")
    first = [at for at, address in enumerate(source.path) if source.functions.get(address) == "work"][1]
    end = next(at for at in range(first, len(source.path)) if "work" not in source.stacks[at])
    text = retread("script", "-i", data, "--insn-trace=raw", "--format=jsonl", "--call=work:2")
    assert [int(one["ip"], 16) for one in map(json.loads, text.splitlines()[1:])] == source.path[first:end]


def test_a_pipe_and_a_cut_call(retread, store):
    with store.open("rb") as file:
        done = retread.run("script", "-i", "-", "--insn-trace", "--call=leave:1", stdin=file)
    assert done.returncode == 0 and "the call is cut" in done.stderr
    assert len(done.stdout.splitlines()) == calls_of(retread, store, "leave")[0]["instructions"]


@pytest.mark.parametrize("command", ["script", "annotate", "report"])
@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--call=handel:1"], "no call of 'handel'; did you mean 'handle'?"),
        (["--call=handle:301"], "no call 301 of 'handle'; they are numbered from 1 to 300"),
        (["--call=handle"], "needs FUNCTION:N"),
        (["--call=handle:0"], "needs FUNCTION:N"),
        (["--call=handle:1x"], "needs FUNCTION:N"),
        (["--call=handle:1", "--itrace=iq"], "cannot be used with"),
    ],
)
def test_refusals(retread, store, command, arguments, message):
    done = retread.run(command, "-i", store, *arguments)
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
