"""Files that the newest perf records on this machine give the samples and stacks that it reads from them."""

import re

import pytest
from support.machine import machine_lacks, may_record, needs_perf_events
from support.toolchain import run_tool

PROGRAM = """
#include <sys/wait.h>
#include <unistd.h>
__attribute__((noinline)) void leaf(void) { for (volatile int i = 0; i < 100; i++) getppid(); }
int main(void) { fork(); for (int i = 0; i < 1000; i++) leaf(); wait(0); }
"""
FIELDS = ("-F", "tid,time,period,event,ip", "--ns", "--no-inline")
COOKIE_IN_DUMP = re.compile(r": fffffffffffffd80.*\n\.+ +\d+: 0*(\w+)")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("newest") / "work"
    run_tool("gcc", "-O0", "-fno-omit-frame-pointer", "-static", "-xc", "-", "-o", path, input=PROGRAM)
    return path


def record(perf, path, program, *options, pipe=False):
    needs_perf_events(perf)
    with open(path, "wb") as out:
        target, output = ("-", out) if pipe else (path.with_suffix(".data"), None)
        done = perf.run("record", "-N", "--no-bpf-event", "-o", target, *options, program, stdout=output)
    assert done.returncode == 0, done.stderr
    return path if pipe else target


def samples(text):
    """Each as a list of words, sorted: perf prints later those that waited until their thread's exit."""
    return sorted(sample.split() for sample in re.split(r"\n(?=[^\t\n])", text))


def frames(reader, path, left_out=()):
    """The samples with the names of their frames. Those in the kernel may be hidden from this user."""
    text = reader("script", "-i", path, "-F", "tid,time,period,event,ip,sym", "--ns", "--no-inline")
    named = samples(re.sub(r"^(\t *\w+) (?!main$|leaf$).*", r"\1", text, flags=re.M))
    return [sample[:4] + [word for word in sample[4:] if word not in left_out] for sample in named]


@pytest.mark.parametrize("form", ["file", "compressed", "pipe", "threads"])
def test_deferred_call_chains(retread, newest_perf, program, tmp_path, form):
    options = {"compressed": ["-z"], "threads": ["--threads"]}.get(form, [])
    options += ["-e", "cpu-clock", "--call-graph", "fp,defer"]
    path = record(newest_perf, tmp_path / "perf", program, *options, pipe=form == "pipe")
    cookies = set(COOKIE_IN_DUMP.findall(newest_perf("script", "-i", path, "-D", "-F", "tid")))
    if not cookies:
        machine_lacks("a kernel that defers call chains")
    # perf lists the cookie of a sample whose frames never came as if it were one.
    ours, theirs = frames(retread, path), frames(newest_perf, path, cookies)
    # A sample of user code whose frames never came keeps its own address, which perf drops.
    ours = [mine if len(other) > 4 else mine[:4] for mine, other in zip(ours, theirs, strict=True)]
    assert ours == theirs and any("main" in sample for sample in ours)


def test_leader_sampling_with_inheritance(retread, newest_perf, program, tmp_path):
    group = "{cpu-clock,task-clock}:uS"
    needs_perf_events(newest_perf)
    if not may_record(newest_perf, group):
        machine_lacks("a kernel that samples groups of software events")
    path = record(newest_perf, tmp_path / "perf", program, "-e", group, "-c", "200000")
    ours = samples(retread("script", "-i", path, *FIELDS))
    assert ours == samples(newest_perf("script", "-i", path, *FIELDS))
    assert 0 < max(int(period) for _, _, period, *_ in ours) < 2**40


@pytest.mark.parametrize(
    "options", [("-g",), ("-d", "--sample-cpu", "-z"), ("--user-regs=ip,sp", "-k", "mono")]
)
def test_ordinary_recordings(retread, newest_perf, program, tmp_path, options):
    path = record(newest_perf, tmp_path / "perf", program, "-e", "cpu-clock:u", "--switch-events", *options)
    done = retread.run("script", "-i", path, *FIELDS, "--show-task-events")
    assert done.stderr == "" and " cpu-clock:u: " in done.stdout
    assert samples(done.stdout) == samples(newest_perf("script", "-i", path, *FIELDS, "--show-task-events"))
