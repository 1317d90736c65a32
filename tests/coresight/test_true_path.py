"""Real programs, whose path qemu-user has logged."""

import itertools
import shutil
import subprocess
from pathlib import Path

import pytest
from support.etm_capture import capture, cross_tool, emulator, read_instructions

SOURCE = Path(__file__).parent / "programs/words.c"


@pytest.fixture(scope="module", params=[True, False], ids=["arm64", "thumb"])
def captured(request, tmp_path_factory):
    wide, directory = request.param, tmp_path_factory.mktemp("words")
    for needed in (cross_tool(wide, "gcc"), emulator(wide)):
        if not shutil.which(needed):
            pytest.skip(f"needs {needed}")
    options = ["-O2", "-g", "-static", "-Wl,--build-id", *["-mthumb"] * (not wide)]
    subprocess.run([cross_tool(wide, "gcc"), *options, "-o", directory / "words", SOURCE], check=True)
    return directory / "perf.data", list(capture(directory / "perf.data", directory / "words", ["2"]))


def test_instructions(captured, tool):
    recording, path = captured
    assert [
        int(word, 16) for word in tool("script", "-i", recording, "--itrace=i1i", "-F", "ip").split()
    ] == path


def test_branches_equal_those_of_perf(reference, captured):
    options = ["script", "-i", captured[0], "--itrace=b", "-F", "comm,tid,flags,ip,addr,insn"]
    assert reference(*options)


def test_every_jump_in_the_path_is_a_branch_and_every_branch_happened(retread, captured):
    recording, path = captured
    text = retread("script", "-i", recording, "--itrace=b", "-F", "ip,addr")
    branches = [tuple(int(word, 16) for word in line.split("=>")) for line in text.splitlines()]
    sizes = read_instructions(recording.with_name("words"))

    def jumps(pairs):
        return [(at, to) for at, to in pairs if at and to and to != at + sizes[at][0]]

    assert jumps(branches) == jumps(itertools.pairwise(path))
    assert {pair for pair in branches if all(pair)} <= set(itertools.pairwise(path))


def test_ranges_hold_every_instruction_and_its_source(retread, captured):
    recording, path = captured
    shown = retread(
        "script", "-i", recording, "-s", "arm-cs-trace-disasm.py", "--", "-d", "objdump"
    ).splitlines()
    assert [int(line.split(":")[0], 16) for line in shown if line[0] == "\t" and ":\t" in line] == path
    assert not any(".byte" in line for line in shown)
    number, text = next(
        (n, line) for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if "regcomp(" in line
    )
    assert any("main+0x" in line and line.endswith(f"words.c {number:4} {text}") for line in shown)


def test_output_does_not_depend_on_threads(retread, captured):
    one, four = (retread("script", "-i", captured[0], "--insn-trace", "-j", jobs) for jobs in (1, 4))
    assert one.count("\n") == len(captured[1]) and one.splitlines() == four.splitlines()
