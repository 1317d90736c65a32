"""Branch-stack samples describe the path that led to them."""

import re

import pytest

PERIOD = 997


def test_entries_of_a_known_program(capture, reader):
    result = capture("known", "--branch-stack=24")
    (line,) = result.script(reader, "-F", "brstacksym").splitlines()
    assert result.script(reader, "-F", "ip,sym").split()[1] == "leave"
    assert re.findall(r"(\w+)\+0x0/(\w+)\+0x0/([MP])/-/-/(\d+)", line) == [
        ("go", "leave", "M", "17"),
        ("here", "pick", "P", "4"),
        ("back", "count", "P", "3"),
        ("again", "copy", "P", "1"),
        ("repeat", "again", "M", "17"),
        ("back", "count", "P", "3"),
        ("again", "copy", "P", "1"),
    ]


@pytest.mark.parametrize("name", ["threads", "children", "signals"])
def test_instructions_between_the_branches_are_the_path(capture, reader, name):
    result = capture(f"static {name}", f"--branch-stack={PERIOD}")
    samples = {tid: [] for tid in result.path}
    text = result.script(reader, "-F", "tid,ip,brstackinsn")
    for tid, ip, body in re.findall(r"^ *(\d+) +(\w+)\n((?:\t.*\n|\n)*)", text, re.MULTILINE):
        samples[int(tid)].append((ip, re.findall(r"^\t0*([0-9a-f]+)\t", body, re.MULTILINE)))
    for tid, path in result.path.items():
        assert len(samples[tid]) == len(path) // PERIOD
        for number, (ip, shown) in enumerate(samples[tid], 1):
            assert ip == path[number * PERIOD - 1]
            # The listing stops short at a system call, and at the sampled branch's previous run.
            ends = range(number * PERIOD, number * PERIOD - 200, -1)
            assert any(shown == path[end - len(shown) : end] for end in ends)
    assert max(len(shown) for each in samples.values() for _, shown in each) > 64


def test_a_stack_has_32_entries(capture, reader):
    text = capture("static threads", f"--branch-stack={PERIOD}").script(reader, "-F", "brstack")
    assert max(len(line.split()) for line in text.splitlines()) == 32
