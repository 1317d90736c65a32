from pathlib import Path

import pytest
from support.toolchain import needs, run_tool

WHOLE = """\
calls;_start 4
calls;_start;outer 13
calls;_start;outer;leaf 6
calls;_start;tail 2
calls;_start;tail;leaf 2
"""


def folded(retread, path, *options):
    return retread("script", "-i", path, "--format", "folded", *options)


@pytest.mark.parametrize("options", [[], ["--no-time"], ["--per-thread"]])
def test_a_trace_is_weighted_by_instructions(retread, trace, options):
    assert folded(retread, trace(*options)) == WHOLE


def test_globs_and_misspelt_names_on_a_trace(retread, trace):
    path = trace()
    assert folded(retread, path, "--graph-function", "t*l") == folded(
        retread, path, "--graph-function", "tail"
    )
    misspelt = "'otuer' matches no function that was seen; did you mean 'outer'?"
    for view in (["--format", "folded"], ["--call-ret-trace"], ["--call-ret-trace", "--as-perf"]):
        for option in ("--graph-function", "--symbols"):
            done = retread.run("script", "-i", path, *view, option, "outer,leaf,otuer")
            assert done.stderr == f"retread: {option}: {misspelt}\n"


def test_filters_on_a_trace(retread, trace):
    path = trace()
    assert (
        folded(retread, path, "--symbols", "leaf") == "calls;_start;outer;leaf 6\ncalls;_start;tail;leaf 2\n"
    )
    assert (
        folded(retread, path, "--graph-function", "tail") == "calls;_start;tail 2\ncalls;_start;tail;leaf 2\n"
    )
    assert folded(retread, path, "--comms", "another") == ""


def test_a_program_starts_a_new_stack_and_every_instruction_is_counted(retread, trace, program):
    needs("env")
    path = trace(command=["env", "-i", program])
    lines = folded(retread, path).splitlines(keepends=True)
    assert "".join(line for line in lines if line.startswith("calls;_start")) == WHOLE
    instructions = retread("script", "-i", path, "--itrace=i1i", "-F", "ip").count("\n")
    assert sum(int(line.split()[-1]) for line in lines) == instructions


def test_exceptions_and_longjmp_end_the_calls_that_they_skip(retread, trace, program):
    unwinding = program.parent / "unwinding"
    run_tool("g++", "-O0", "-static-libstdc++", Path(__file__).parent / "unwinding.cc", "-o", unwinding)
    lines = folded(retread, trace(command=[unwinding]), "--symbols", "after_catch,after_longjmp").splitlines()
    stacks = [line.partition(";main;")[2].split()[0] for line in lines]
    assert stacks == ["after_catch", "after_longjmp"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_samples_are_weighted_by_period(retread, samples, jobs):
    assert folded(retread, samples(), "-j", jobs) == "calls;_start;outer;leaf 30\nworker;[unknown];outer 5\n"


def test_filters_on_samples(retread, samples):
    path = samples()
    assert folded(retread, path, "--tid", "7", "--stop-bt", "outer") == "calls;outer;leaf 30\n"
    assert folded(retread, path, "-G") == "calls;leaf 30\nworker;outer 5\n"


def test_several_events_are_kept_apart(retread, samples):
    expected = "cycles;calls;_start;outer;leaf 30\nmisses;worker;[unknown];outer 5\n"
    assert folded(retread, samples(second_event=True)) == expected


def test_a_name_cannot_add_frames_or_lines(retread, samples):
    assert folded(retread, samples("a b;c\nd"), "--tid", "8") == "a b:c\\x0ad;[unknown];outer 5\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            ["--format", "xml"],
            "there is no format 'xml'; choose jsonl, folded, perfetto, lcov, bolt, llvm or drcov",
        ),
        (["--format", "folded", "-D"], "--format folded cannot be used with -D"),
        (["--format", "perfetto"], "for samples use --format folded"),
    ],
)
def test_what_cannot_be_done_is_refused(retread, samples, options, message):
    done = retread.run("script", "-i", samples(), *options)
    assert done.returncode != 0
    assert not done.stdout
    assert message in done.stderr


@pytest.mark.parametrize("name", ["jsonl", "folded", "perfetto"])
def test_a_full_disk_is_an_error(retread, trace, name):
    with open("/dev/full", "w") as full:
        done = retread.run("script", "-i", trace(), "--format", name, stdout=full)
    assert done.returncode == 1
    assert "No space left" in done.stderr
