"""Code that a program has moved into anonymous memory, for huge pages."""

import pytest
from support.elf import PAGE, Symbol, elf, put, under
from support.names import ID, OTHER_ID, PID, UNKNOWN, Sampled

HUGE = 2 << 20
BASE, LIBRARY = 0x555500000000, 0x7F0000000000
SIZE = 3 * HUGE


@pytest.fixture
def process(tmp_path):
    """The code of the program and of the library starts a page after a huge page does."""
    for name, build_id in (("prog", ID), ("lib.so", OTHER_ID)):
        contents = elf([Symbol(f"in_{name}", 0, SIZE)], code=b"\xc3" * SIZE, build_id=build_id)
        put(under(tmp_path / "root", f"/opt/{name}"), contents)
    return Sampled()


def load(data, base, start=PAGE, end=PAGE + SIZE):
    path, build_id = ("/opt/prog", ID) if base == BASE else ("/opt/lib.so", OTHER_ID)
    data.mmap(PID, base + start, end - start, path, start, build_id=build_id, time=data.tick())


def anonymous(data, start, size, path="//anon", **options):
    data.mmap(PID, start, size, path, time=data.tick(), **options)


@pytest.fixture
def name_at(names, process):
    def run(address):
        return names(process.at(address), "--symfs", "root", fields="ip,sym,insn", like_perf=False)[-1]

    return run


@pytest.mark.parametrize(
    ("start", "size", "name"),
    [
        (BASE + 2 * PAGE, PAGE, "in_prog"),
        (BASE, 4 * HUGE, "in_prog"),
        (LIBRARY + HUGE, HUGE, "in_lib.so"),
        (LIBRARY + PAGE, SIZE, "in_lib.so"),
        # These may be a runtime's, where a library used to be.
        (LIBRARY + 2 * PAGE, PAGE, None),
        (LIBRARY, HUGE, None),
        (BASE + PAGE, SIZE + PAGE, None),
    ],
)
@pytest.mark.parametrize("how", ["at once", "writable first", "hugetlbfs"])
def test_code_keeps_its_names(process, name_at, start, size, name, how):
    load(process, BASE)
    load(process, LIBRARY)
    if how == "writable first":
        anonymous(process, start, size, prot=3)
    options = {"path": "/dev/hugepages/text (deleted)", "flags": 0x40002} if how == "hugetlbfs" else {}
    anonymous(process, start, size, **options)
    assert name_at(start + min(size // 2, HUGE)) == (f"{name} insn: c3" if name else UNKNOWN)


@pytest.mark.parametrize("rest", ["before", "after", "both"])
def test_process_that_was_already_running(process, name_at, rest):
    if rest != "after":
        load(process, LIBRARY, end=HUGE)
    anonymous(process, LIBRARY + HUGE, HUGE, "/anon_hugepage (deleted)")
    if rest != "before":
        load(process, LIBRARY, start=2 * HUGE)
    assert name_at(LIBRARY + HUGE + 5) == "in_lib.so insn: c3"


def test_generated_code_beside_a_file_is_not_the_files(process, name_at):
    anonymous(process, LIBRARY, PAGE)
    load(process, LIBRARY)
    anonymous(process, LIBRARY + PAGE + SIZE, PAGE)
    assert name_at(LIBRARY + 5) == name_at(LIBRARY + PAGE + SIZE) == UNKNOWN


def test_the_program_before_an_exec_is_gone(process, name_at):
    load(process, BASE)
    process.comm(PID, "other", exec=True, time=process.tick())
    load(process, LIBRARY)
    anonymous(process, BASE + PAGE, PAGE)
    assert name_at(BASE + PAGE) == UNKNOWN


@pytest.mark.parametrize(("base", "rest"), [(BASE, "in_prog insn: c3"), (LIBRARY, UNKNOWN)])
def test_a_perf_map_wins(process, name_at, tmp_path, base, rest):
    """Node.js lists a few functions of its own code. A library may have been unloaded, and a program not."""
    start = base + HUGE
    lines = f"{start - 8:x} 10 across\n{start + 0x20:x} 10 generated\n"
    put(under(tmp_path / "root", f"/tmp/perf-{PID}.map"), lines)
    load(process, BASE)
    load(process, LIBRARY)
    anonymous(process, start, HUGE)
    found = [name_at(start + offset) for offset in (7, 8, 0x20, 0x2F, 0x30)]
    assert found == ["across", rest, "generated", "generated", rest]
