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
    for tid, body in re.findall(r"^ +(\d+) .*\n((?:\t.*\n|\n)*)", text, re.MULTILINE):
        samples[int(tid)].append(re.findall(r"^\t0*([0-9a-f]+)\t", body, re.MULTILINE))
    for tid, path in result.path.items():
        assert len(samples[tid]) == len(path) // PERIOD
        for number, shown in enumerate(samples[tid], 1):
            end = number * PERIOD
            # When the newest branch is the sampled instruction's previous run, the listing stops there.
            previous = max((i + 1 for i in range(end - 1) if path[i] == path[end - 1]), default=end)
            assert shown in (path[end - len(shown) : end], path[previous - len(shown) : previous])
    assert max(len(shown) for each in samples.values() for shown in each) > 64


def test_a_stack_has_32_entries(capture, reader):
    text = capture("static threads", f"--branch-stack={PERIOD}").script(reader, "-F", "brstack")
    assert max(len(line.split()) for line in text.splitlines()) == 32
