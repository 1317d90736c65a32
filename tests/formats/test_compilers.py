"""BOLT, llvm-profgen and clang read the profiles, and what they build runs."""

import os
import re
import subprocess
from collections import Counter

import pytest
from formats.profiles import MACHINE, PROGRAMS, Run, build, llvm_base, read_bolt, read_llvm
from support.toolchain import needs, run_tool

LINKS = {"pie": ["-pie", "-fPIE"], "fixed": ["-no-pie"], "lld": ["-pie", "-fPIE", "-fuse-ld=lld"]}
# Under Debian's name for it, perf2bolt takes itself for llvm-bolt unless it is told otherwise.
PERF2BOLT = ["perf2bolt-19", "--aggregate-only"]
STEPS = 4 * 60  # two threads, the child and main each do as many rounds


def tool(*command, **options):
    """Returns all that it prints, warnings too."""
    return run_tool(*command, stderr=subprocess.STDOUT, timeout=120, **options)


def saved(run, name, *options):
    path = run.data.with_suffix(f".{name}")
    path.write_text(run(name, *options))
    return path


def read_fdata(path):
    """The mispredictions and the count by (function, offset, function, offset)."""
    rows = (line.split() for line in path.read_text().splitlines())
    return {(row[1], row[2], row[4], row[5]): (int(row[6]), int(row[7])) for row in rows}


def plt_of(binary):
    sections = re.findall(r" \.plt\S* +PROGBITS +(\w+) \w+ (\w+)", run_tool("readelf", "-SW", binary))
    return {int(start, 16) + offset for start, size in sections for offset in range(int(size, 16))}


def through_bolt(run, binary, *options):
    """Replaces BINARY with the optimised one. Returns how often BOLT takes each function to be called."""
    fdata, better = binary.with_name("fdata"), binary.with_name("better")
    said = tool(*PERF2BOLT, "--pa", "-p", saved(run, "bolt", *options), "-o", fdata, binary)
    # BOLT makes no graph of the PLT, and counts each pass through it as a mismatch.
    stubs, ranges = plt_of(binary), read_bolt(run("bolt", *options)).ranges
    in_stubs = sum(count for (first, _), count in ranges.items() if first in stubs)
    assert re.search(rf"mismatching disassembled function contents: {in_stubs}\b", said)
    layout = ["-reorder-blocks=ext-tsp", "-reorder-functions=hfsort", "-split-functions"]
    said = tool("llvm-bolt-19", binary, "-data", fdata, "-o", better, *layout)
    assert re.search(r"BOLT-INFO: [1-9]\d* out of \d+ functions .* have non-empty execution profile", said)
    better.replace(binary)
    calls = Counter()
    for (_, _, name, offset), (_, count) in read_fdata(fdata).items():
        calls[name.split("/")[0]] += count * (offset == "0")
    return calls


@pytest.mark.parametrize("link", LINKS)
def test_bolt_optimises_a_program(retread, tmp_path, link):
    needs("perf2bolt-19", "llvm-bolt-19", *["ld.lld"] * (link == "lld"))
    program = build(tmp_path / "machine", "-O2", "-Wl,--emit-relocs", *LINKS[link], *MACHINE)
    run = Run(retread, tmp_path / "perf.data", [program])
    calls = through_bolt(run, program)
    assert (calls["step"], calls["collatz"], calls["main"], calls["never_called"]) == (STEPS, STEPS / 6, 1, 0)
    assert run_tool(program) == run.printed


def test_bolt_optimises_a_library(retread, tmp_path):
    needs("perf2bolt-19", "llvm-bolt-19")
    library = build(tmp_path / "libshapes.so", "-O2", "-shared", "-fPIC", "-Wl,--emit-relocs", MACHINE[1])
    program = build(tmp_path / "machine", MACHINE[0], library)
    run = Run(retread, tmp_path / "perf.data", [program])
    assert through_bolt(run, library, "--dsos", library.name)["collatz"] == STEPS / 6
    assert run_tool(program) == run.printed


def test_bolt_optimises_exceptions(retread, tmp_path):
    needs("perf2bolt-19", "llvm-bolt-19")
    program = build(tmp_path / "orders", "-O1", "-Wl,--emit-relocs", PROGRAMS / "orders.cc", compiler="g++")
    run = Run(retread, tmp_path / "perf.data", [program])
    assert through_bolt(run, program)["main"] == 1
    assert run_tool(program) == run.printed


@pytest.mark.parametrize("link", LINKS)
def test_clang_uses_what_llvm_profgen_makes(retread, tmp_path, link):
    needs("llvm-profgen-19", *["ld.lld"] * (link == "lld"))
    options = ["-O2", "-fdebug-info-for-profiling", *LINKS[link], *MACHINE]
    program, profile = build(tmp_path / "machine", *options, compiler="clang"), tmp_path / "profile"
    run = Run(retread, tmp_path / "perf.data", [program])
    raw = saved(run, "llvm")
    tool(
        "llvm-profgen-19", "--binary", program, "--unsymbolized-profile", raw, "--format=text", "-o", profile
    )
    heads = {name: int(count) for name, count in re.findall(r"^(\w+):\d+:(\d+)$", profile.read_text(), re.M)}
    assert (heads["step"], heads["collatz"], heads["main"]) == (STEPS, STEPS / 6, 1)
    assert "never_called" not in heads
    used = [f"-fprofile-sample-use={profile}", "-Rpass-analysis=sample-profile"]
    said = tool("clang", "-g", "-pthread", *options, *used, "-o", tmp_path / "better")
    assert f"Applied {STEPS} samples from profile" in said
    assert run_tool(tmp_path / "better") == run.printed


@pytest.fixture(params=LINKS)
def sampled(retread, request, tmp_path):
    needs(*["ld.lld"] * (request.param == "lld"))
    options = ["-O2", "-Wl,--emit-relocs", *LINKS[request.param]]
    program = build(tmp_path / "machine", *options, *MACHINE)
    return program, Run(retread, tmp_path / "perf.data", [program, *"x" * 5], "--branch-stack", "101")


def with_perf(link):
    return link.env | {"PATH": f"{link.path.parent}:{os.environ['PATH']}"}


@pytest.mark.parametrize("sampled", ["pie", "fixed"], indirect=True)  # by itself it misplaces lld's code
def test_branch_stacks_give_what_perf2bolt_makes_of_them(sampled, link, tmp_path):
    program, run = sampled
    tool(*PERF2BOLT, "-p", run.data, "-o", tmp_path / "theirs", program, env=with_perf(link))
    tool(*PERF2BOLT, "--pa", "-p", saved(run, "bolt"), "-o", tmp_path / "ours", program)
    ours, theirs = read_fdata(tmp_path / "ours"), read_fdata(tmp_path / "theirs")
    assert len(ours) > 20 and ours == theirs


def test_branch_stacks_give_what_llvm_profgen_makes_of_them(sampled, link, tmp_path):
    program, run = sampled
    options = ["--binary", program, "--perfdata", run.data, "--skip-symbolization", "-o", tmp_path / "theirs"]
    tool("llvm-profgen-19", *options, env=with_perf(link), cwd=tmp_path)
    theirs = read_llvm((tmp_path / "theirs").read_text(), llvm_base(program))
    ours = read_llvm(run("llvm", "--pid", next(iter(run.paths(program)))), llvm_base(program))
    # It follows no child, and leaves out most of the PLT.
    stubs = plt_of(program)
    for pair in ((ours.ranges, theirs.ranges), (ours.branches, theirs.branches)):
        one, other = ({ends: count for ends, count in each.items() if ends[1] not in stubs} for each in pair)
        assert len(one) > 20 and one == other
