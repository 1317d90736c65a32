"""The stack at every instruction, against a shadow stack from single-stepping."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from support.library import INSTRUCTION, STACKS
from support.machine import needs_capture
from support.reference import expect_same
from support.stepped import Stepped
from support.tangled import tangled_program
from support.toolchain import needs, run_tool

BUILDS = {
    "optimised": ["-O2", "-static-pie"],
    "plain": ["-O0", "-static-pie"],
    "retpolines": [
        "-O2",
        "-static-pie",
        "-mindirect-branch=thunk",
        "-mfunction-return=thunk",
        "-fcf-protection=none",
    ],
    "shared and stripped": ["-O2", "-static-libstdc++", "-static-libgcc", "-s"],
}
# More seeds are a matter of time: RETREAD_STACK_SEEDS=20.
SEEDS = range(int(os.environ.get("RETREAD_STACK_SEEDS", 1)))
REAL = {
    # dash leaves errors by longjmp, forks for subshells, and runs traps on signals.
    "dash": [
        "dash",
        "-c",
        "trap 'x=1' USR1; f() { kill -USR1 $$; (exit 3); command eval '${u?}'; }; f; f; exit 0",
    ],
    "gzip": ["gzip", "-c", Path(__file__).parents[2] / "examples/gcd.c"],
}


@pytest.fixture(scope="module")
def stepper(tmp_path_factory):
    needs_capture()
    path = tmp_path_factory.mktemp("stepper") / "stepper"
    run_tool("cc", "-O2", "-D_GNU_SOURCE", "-o", path, Path(__file__).with_name("stepper.c"))
    return path


def check_stacks(retread, client, stepper, directory, command, seed):
    subprocess.run(
        [stepper, directory / "log", *command], check=True, capture_output=True, env={}, timeout=300
    )
    stepped = Stepped(directory / "log", seed)
    path = stepped.data.write(directory / "perf.data")

    found = defaultdict(list)
    for item in client.items(path, kinds=INSTRUCTION, flags=STACKS):
        found[item.tid].append((item.address, tuple(item.stack[1:])))
    assert found.keys() == stepped.ran.keys()
    for tid, ran in stepped.ran.items():
        expect_same(ran, found[tid], "the shadow stack")

    # The program's own printer follows ordinary calls on a path of its own.
    depths = defaultdict(list)
    text = retread("script", "-i", path, "--itrace=c", "-F", "tid,flags,callindent")
    for tid, indent, address in re.findall(r"^ *(\d+)   call {18}( +)([0-9a-f]{12}\b)?\S*", text, re.M):
        # An address stands where no function is known, in sixteen columns.
        depths[int(tid)].append(len(indent) // 4 - bool(address))
    assert depths == stepped.calls
    return stepped


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("build", BUILDS)
def test_random_programs(retread, client, stepper, tmp_path, build, seed):
    seed = seed * len(BUILDS) + list(BUILDS).index(build)
    run_tool("g++", *BUILDS[build], "-o", tmp_path / "tangled", "-xc++", "-", input=tangled_program(seed))
    stepped = check_stacks(retread, client, stepper, tmp_path, [tmp_path / "tangled"], seed)
    assert len(stepped.ran) > 1


@pytest.mark.parametrize("name", REAL)
def test_real_programs(retread, client, stepper, tmp_path, name):
    needs(name)
    stepped = check_stacks(retread, client, stepper, tmp_path, [shutil.which(name), *REAL[name][1:]], 0)
    assert sum(map(len, stepped.ran.values())) > 100_000
