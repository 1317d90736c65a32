"""Code that a runtime generates: perf-PID.map and jitdump files."""

import os
import random
import re
import struct

import pytest
from support import perfdata as pd
from support import pt, spe
from support.elf import PAGE, elf, functions, put
from support.names import ID, PID, UNKNOWN, Sampled, jit_load, jit_unwinding, jitdump

CODE = 0x7F0000000000
MAP = f"{CODE:x} 10 LazyCompile:*fib /srv/my app.js:3\n{CODE + 0x20:x} 8 py::f:<string>\n"


def generating(dump=None, **attr):
    data = Sampled(**attr)
    data.mmap(PID, CODE, PAGE, "//anon", CODE, prot=7, time=data.tick())
    if dump:
        data.mmap(PID, 0x7E0000000000, PAGE, dump, time=data.tick())
    return data


@pytest.fixture
def mapped(names, tmp_path):
    def run(contents, *offsets):
        put(tmp_path / f"root/tmp/perf-{PID}.map", contents)
        data = generating().at(*(CODE + offset for offset in offsets))
        # perf looks only in /tmp itself.
        return names(data, "--symfs", "root", like_perf=False)

    return run


FORMS = {
    "plain": MAP,
    "crlf": MAP.replace("\n", "\r\n"),
    "cr": MAP.replace("\n", "\r"),
    "prefixes": MAP.replace("7f0", "0x00007F0").replace(" 10 ", " 0x10 "),
    "blank lines": "\n" + MAP.replace("\n", "\n\n \n"),
    "no last newline": MAP.rstrip(),
    "columns": MAP.replace(" 10 ", "\t10\t").replace(" 8 ", "     8   "),
    "reversed": "".join(reversed(MAP.splitlines(True))),
    "byte order mark": MAP.encode("utf-8-sig"),
    "powershell": MAP.encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_map_as_runtimes_write_it(mapped, names, form):
    assert mapped(FORMS[form], 0xF, 0x10, 0x20) == [
        "LazyCompile:*fib /srv/my app.js:3+0xf",
        UNKNOWN,
        "py::f:<string>+0x0",
    ]
    assert names.warnings == ""


def test_later_line_of_a_map_wins(mapped):
    assert mapped(f"{CODE:x} 40 old\n{CODE:x} 10 new\n", 1, 0x11) == ["new+0x1", "old+0x11"]


def test_later_line_wins_wherever_it_overlaps(mapped):
    lines = [(0, 0x10, "first"), (0x20, 0x10, "inside"), (0x38, 0x10, "sticks out"), (0, 0x40, "current")]
    contents = "".join(f"{CODE + start:x} {size:x} {name}\n" for start, size, name in lines)
    assert mapped(contents, 0, 0x21, 0x3F, 0x40, 0x48) == [
        "current+0x0",
        "current+0x21",
        "current+0x3f",
        "sticks out+0x8",
        UNKNOWN,
    ]


@pytest.mark.parametrize("longest", [4, 40, 400])
def test_any_overlap_of_lines(mapped, longest):
    chance = random.Random(longest)
    lines = [(chance.randrange(1000), chance.randrange(longest)) for _ in range(300)]
    expected = [UNKNOWN] * 1400
    for number, (start, size) in enumerate(lines):
        for offset in range(size or 1):
            expected[start + offset] = f"f{number}+{offset:#x}"
    contents = "".join(f"{CODE + start:x} {size:x} f{n}\n" for n, (start, size) in enumerate(lines))
    assert mapped(contents, *range(len(expected))) == expected


def test_bad_lines_of_a_map_are_told(mapped, names):
    assert mapped(f"{CODE:x} 10 good\nhello\n{CODE + 0x10:x} 1", 1, 0x10) == ["good+0x1", UNKNOWN]
    assert "line 2 and 1 more are not of the form 'START SIZE NAME'" in names.warnings


def test_missing_map(names):
    assert names(generating().at(CODE), fields="ip,sym,dso") == [f"[unknown] (/tmp/perf-{PID}.map)"]
    assert f"cannot read /tmp/perf-{PID}.map" in names.warnings


START = 10**9 + 10_000
MONOTONIC = {"use_clockid": 1, "clockid": 1}
HISTORY = [
    jit_load(START + 1500, 1, "interpreted", CODE, b"\x50" * 16),
    jit_load(START + 2500, 2, "_Z9optimisedv", CODE, b"\x51" * 8),
    (1, START + 4500, struct.pack("<II5Q", PID, PID, CODE + 0x100, CODE, CODE + 0x100, 8, 2)),
]


def history(tmp_path, contents, **attr):
    data = generating(put(tmp_path / f"jit-{PID}.dump", contents), **attr)
    data.now = START
    return data.at(CODE + 1, CODE + 1, CODE + 1, CODE + 0x101, CODE + 0x101)


def test_jitdump_by_time(names, tmp_path):
    data = history(tmp_path, jitdump(*HISTORY), **MONOTONIC)
    assert names(data, fields="ip,sym,symoff,insn", like_perf=False) == [
        UNKNOWN,
        "interpreted+0x1 insn: 50",
        "optimised()+0x1 insn: 51",
        UNKNOWN,
        "optimised()+0x1 insn: 51",
    ]


def test_jitdump_on_another_clock(names, tmp_path):
    assert names(history(tmp_path, jitdump(*HISTORY)), like_perf=False) == ["optimised()+0x1"] * 5
    assert "record with 'perf record -k mono'" in names.warnings


def test_jitdump_on_a_clock_that_is_chosen_but_not_its_own(names, tmp_path):
    data = history(tmp_path, jitdump(*HISTORY), use_clockid=1, clockid=0)
    assert names(data, like_perf=False) == ["optimised()+0x1"] * 5
    assert "record with 'perf record -k mono'" in names.warnings


def test_jitdump_in_ticks_that_the_recording_cannot_convert(names, tmp_path):
    assert names(history(tmp_path, jitdump(*HISTORY, flags=1)), like_perf=False) == ["optimised()+0x1"] * 5
    assert "run without JITDUMP_USE_ARCH_TIMESTAMP" in names.warnings


@pytest.mark.parametrize("has_dump", [False, True])
def test_the_advice_for_intel_pt_is_one_that_perf_accepts(retread, tmp_path, has_dump):
    data = pt.PtRecording()
    data.mmap(7, CODE, PAGE, "//anon", CODE, prot=7, time=1)
    if has_dump:
        dump = put(tmp_path / "jit-7.dump", jitdump(jit_load(1, 1, "f", CODE, b"\xff\xe0"), pid=7))
        data.mmap(7, 0x7E0000000000, PAGE, dump, time=2)
    data.add(pt.Packets().sync(tsc=1000).begin(CODE).end())
    warnings = retread.run("script", "--itrace=be", "-i", data.write(tmp_path / "perf.data")).stderr
    assert "set JITDUMP_USE_ARCH_TIMESTAMP=1" in warnings and "-k" not in warnings.split()


def test_no_clock_is_advised_for_spe(retread, tmp_path):
    data = spe.SpeRecording()
    data.mmap(PID, CODE, PAGE, "//anon", CODE, prot=7, time=1)
    data.mmap(PID, 0x7E0000000000, PAGE, put(tmp_path / f"jit-{PID}.dump", jitdump(*HISTORY)), time=2)
    data.add(spe.record(CODE, ticks=1000, tid=PID))
    warnings = retread.run("script", "--itrace=i1i", "-i", data.write(tmp_path / "perf.data")).stderr
    assert f"jit-{PID}.dump" in warnings and "-k" not in warnings.split()


def test_jitdump_in_ticks_of_the_processor(names, tmp_path):
    in_ticks = [(kind, (time - 1000) * 2, body) for kind, time, body in HISTORY]
    data = history(tmp_path, jitdump(*in_ticks, flags=1))
    data.record("TIME_CONV", data.words([1, 1, 1000, 0, 0, 1]))
    data.records.insert(0, data.records.pop())
    assert names(data, like_perf=False)[:3] == [UNKNOWN, "interpreted+0x1", "optimised()+0x1"]


@pytest.mark.parametrize("in_ticks", [False, True])
@pytest.mark.parametrize("dump_first", [False, True])
def test_jitdump_of_a_process_that_was_already_running(names, tmp_path, in_ticks, dump_first):
    """perf gives its mappings a time of zero."""
    loads = [jit_load(5, 9, "earlier", CODE), *HISTORY]
    dump = put(tmp_path / f"jit-{PID}.dump", jitdump(*loads, flags=in_ticks))
    data = Sampled(host=os.uname().nodename, **{} if in_ticks else MONOTONIC)
    if in_ticks:
        data.record("TIME_CONV", data.words([0, 1, 0, 0, 0, 1]))
    for start, path in sorted([(0x7E0000000000, dump), (CODE, "//anon")], reverse=not dump_first):
        data.mmap(PID, start, PAGE, path, time=0)
    data.now = START
    assert names(data.at(CODE, CODE, CODE), like_perf=False) == [
        f"{name}+0x0" for name in ("earlier", "interpreted", "optimised()")
    ]
    assert names.warnings == ""


def test_jitdump_that_is_cut_short(names, tmp_path):
    data = history(tmp_path, jitdump(*HISTORY[:2])[:-3], **MONOTONIC)
    assert names(data, like_perf=False)[:3] == [UNKNOWN, "interpreted+0x1", "interpreted+0x1"]
    assert "ends inside a record (at byte 124)" in names.warnings


def test_jitdump_that_is_still_in_the_buffer_of_its_runtime(names, tmp_path):
    assert names(history(tmp_path, b"", **MONOTONIC), like_perf=False) == [UNKNOWN] * 5
    assert f"jit-{PID}.dump is empty; a runtime may hold back" in names.warnings


def test_jitdump_lines(names, tmp_path):
    rows = [(CODE, 3, b"app.js"), (CODE + 8, 7, b"\xff")]
    entries = b"".join(struct.pack("<QII", address, line, 0) + name + b"\0" for address, line, name in rows)
    lines = (2, 1, struct.pack("<QQ", CODE, len(rows)) + entries)
    dump = put(tmp_path / f"jit-{PID}.dump", jitdump(lines, jit_load(1, 5, "f", CODE)))
    data = generating(dump, **MONOTONIC).at(CODE + 7, CODE + 8)
    assert (
        names(data, fields="ip,sym,dso,srcline", like_perf=False)[::2]
        == [f"f ({tmp_path}/jitted-{PID}-5.so)"] * 2
    )
    assert names.output.split()[3::4] == ["app.js:3", "app.js:7"]


def test_change_of_protection_keeps_jit_code(names, tmp_path):
    data = generating(put(tmp_path / f"jit-{PID}.dump", jitdump(jit_load(1, 1, "f", CODE))), **MONOTONIC)
    data.mmap(PID, CODE, PAGE, "//anon", CODE, time=data.tick())
    assert names(data.at(CODE), like_perf=False) == ["f+0x0"]


CHILD, GRANDCHILD = PID + 1, PID + 2
MEMORIES = [
    "//anon",
    "/dev/zero (deleted)",
    "/memfd:doublemapper (deleted)",
    "/dev/ashmem/dalvik-jit-code-cache (deleted)",
    "[anon:code]",
    "/dev/shm/shm-id-5f3a (deleted)",
    "/var/tmp/#1234 (deleted)",
]


def write_map(tmp_path, pid, **offsets):
    lines = "".join(f"{CODE + offset:x} 10 {name}\n" for name, offset in offsets.items())
    put(tmp_path / f"root/tmp/perf-{pid}.map", lines)


def grow(data, memory, pages, pid=PID, **options):
    data.mmap(pid, CODE, pages * PAGE, memory, 0x5000, time=data.tick(), **options)
    return data


@pytest.mark.parametrize("memory", MEMORIES)
def test_a_map_names_growing_memory_of_any_kind(names, tmp_path, memory):
    write_map(tmp_path, PID, early=0, late=PAGE)
    data = grow(Sampled(), memory, 1).at(CODE + 1)
    grow(data, memory, 2).at(CODE + 2, CODE + PAGE)
    assert names(data, "--symfs", "root", like_perf=False) == ["early+0x1", "early+0x2", "late+0x0"]
    assert names.warnings == ""


@pytest.mark.parametrize("memory", MEMORIES)
def test_a_jitdump_names_growing_memory_of_any_kind(names, tmp_path, memory):
    write_map(tmp_path, PID, stale=0, stub=0x20, late_stub=PAGE + 0x20)
    loads = [jit_load(1, 1, "early", CODE), jit_load(1, 2, "late", CODE + PAGE)]
    data = grow(Sampled(**MONOTONIC), memory, 1)
    data.mmap(PID, 0x7E0000000000, PAGE, put(tmp_path / f"jit-{PID}.dump", jitdump(*loads)), time=data.tick())
    for protection in (3, 5):
        grow(data, memory, 2, prot=protection)
    data.at(CODE, CODE + 0x20, CODE + PAGE, CODE + PAGE + 0x20)
    assert names(data, "--symfs", "root", like_perf=False) == [
        f"{name}+0x0" for name in ("early", "stub", "late", "late_stub")
    ]


def test_a_memfd_that_no_map_lists_is_a_file_as_in_perf(names):
    data = grow(Sampled(), "/memfd:plugin (deleted)", 1).at(CODE + 1)
    assert names(data, fields="ip,sym,dsoff") == ["[unknown] (/memfd:plugin (deleted)+0x5001)"]
    assert "perf-" not in names.warnings


def test_a_program_in_a_memfd_keeps_its_symbols(names, tmp_path):
    write_map(tmp_path, PID, freed=0)
    put(tmp_path / "root/memfd:plugin (deleted)", elf(functions("main"), build_id=ID))
    data = Sampled().program("/memfd:plugin (deleted)", ID, CODE).at(CODE)
    assert names(data, "--symfs", "root", like_perf=False) == ["main+0x0"]


def forked(data, pid=CHILD, parent=PID):
    data.fork(pid, parent, time=data.tick())
    return data


@pytest.fixture
def family(tmp_path):
    """Samples of three generations, of which each has added a function and replaced one."""

    def record(memory):
        write_map(tmp_path, PID, old=0, in_parent=0x10)
        write_map(tmp_path, CHILD, in_child=0x10, middle=0x20)
        write_map(tmp_path, GRANDCHILD, in_grandchild=0x10)
        data = forked(forked(grow(Sampled(), memory, 1)), GRANDCHILD, CHILD)
        for pid in (PID, CHILD, GRANDCHILD):
            data.at(CODE, CODE + 0x10, CODE + 0x20, pid=pid)
        return data

    return record


FAMILY = ["old", "in_parent", UNKNOWN, "old", "in_child", "middle", "old", "in_grandchild", "middle"]


@pytest.mark.parametrize("memory", MEMORIES[:3])
def test_the_map_of_a_child_wins_over_its_parents(names, family, memory):
    assert names(family(memory), "--symfs", "root", fields="ip,sym", like_perf=False) == FAMILY
    assert names.warnings == ""


def test_a_bundle_has_the_maps_of_a_whole_family(retread, family, tmp_path):
    data = family("//anon").write(tmp_path / "perf.data")
    retread("bundle", "-i", data, "--symfs", tmp_path / "root", "-o", tmp_path / "bundle.tar.zst")
    assert retread("script", "-i", tmp_path / "bundle.tar.zst", "-F", "ip,sym").split()[1::2] == FAMILY


def test_a_child_without_a_map_has_its_parents_as_in_perf(names):
    data = forked(generating()).at(CODE, pid=CHILD)
    assert names(data, fields="ip,dso") == [f"(/tmp/perf-{PID}.map)"]
    assert f"perf-{CHILD}.map" not in names.warnings


def test_a_child_inherits_names_only_where_it_inherited_code(names, tmp_path):
    write_map(tmp_path, PID, before_the_fork=0, after_the_fork=PAGE)
    data = grow(forked(generating()), "//anon", 2, CHILD).at(CODE, CODE + PAGE, pid=CHILD)
    data.comm(CHILD, "other", exec=True, time=data.tick())
    grow(data, "//anon", 1, CHILD).at(CODE, pid=CHILD)
    assert names(data, "--symfs", "root", like_perf=False) == ["before_the_fork+0x0", UNKNOWN, UNKNOWN]


def test_a_child_keeps_jit_code_and_may_log_in_its_parents_file(names, tmp_path):
    late = jit_load(START + 1500, 2, "in_child", CODE + 0x10, pid=CHILD)
    dump = put(tmp_path / f"jit-{PID}.dump", jitdump(jit_load(1, 1, "old", CODE), late))
    data = grow(forked(generating(dump, **MONOTONIC)), "//anon", 2, CHILD)
    data.now = START + 2000
    data.at(CODE, CODE + 0x10, pid=CHILD).at(CODE + 0x10)
    assert names(data, like_perf=False) == ["old+0x0", "in_child+0x0", UNKNOWN]


def test_jit_code_does_not_outlast_its_program(names, tmp_path):
    data = generating(put(tmp_path / f"jit-{PID}.dump", jitdump(jit_load(1, 1, "f", CODE))), **MONOTONIC)
    data.comm(PID, "other", exec=True, time=data.tick())
    assert names(grow(data, "//anon", 1).at(CODE), like_perf=False) == [UNKNOWN]


def test_jitdump_with_a_buffer_that_a_fork_wrote_again(names, tmp_path):
    """Python's child writes the end of what its parent had buffered, which starts anywhere in a record."""
    before = jitdump(jit_load(1, 7, "early", CODE + 0x200), jit_unwinding(16, b""), *HISTORY[:2])
    after = jitdump(jit_unwinding(16, b""), jit_load(START + 3600, 3, "late", CODE + 0x100))[40:]
    expected = [UNKNOWN, "interpreted+0x1", "optimised()+0x1", "late+0x1", "late+0x1"]
    for start in range(41, len(before), 3):
        assert (
            names(history(tmp_path, before + before[start:] + after, **MONOTONIC), like_perf=False)
            == expected
        ), start
        assert "from there on is missing" not in names.warnings
    assert re.search(r"has \d+ bytes that are part of no record", names.warnings)


STACK = 0x7FFC00000000
SUBTRACTS_24 = bytes.fromhex("44 0e20")  # from the fifth byte on, the frame starts 32 bytes above the top


def unwound(names, tmp_path, records, ip, words, frame_pointer=0):
    fields = pd.CALLCHAIN | pd.REGS_USER | pd.STACK_USER
    dump = put(tmp_path / f"jit-{PID}.dump", jitdump(*records, jit_load(1, 9, "outer", CODE + 0x200)))
    data = generating(dump, fields=fields, sample_regs_user=0x1C0, sample_stack_user=64, **MONOTONIC)
    data.at(ip, user_regs=[frame_pointer, STACK, ip], stack=data.words(words))
    return [name for name in names(data, fields="ip,sym", like_perf=False) if name]


@pytest.mark.parametrize("form", [{}, {"header_first": True}, {"misplaced": 8}], ids=str)
@pytest.mark.parametrize(("offset", "depth"), [(3, 0), (4, 3), (12, 3)])
def test_a_jitdump_unwinds_code_without_a_frame_pointer(names, tmp_path, form, offset, depth):
    records = [jit_unwinding(13, SUBTRACTS_24, **form), jit_load(1, 1, "inner", CODE, bytes(13))]
    words = [0] * depth + [CODE + 0x205, 0]
    assert unwound(names, tmp_path, records, CODE + offset, words) == ["inner", "outer"]


def test_unwinding_rules_move_with_their_code(names, tmp_path):
    move = (1, 2, struct.pack("<II5Q", PID, PID, CODE + 0x100, CODE, CODE + 0x100, 16, 1))
    records = [jit_unwinding(16, SUBTRACTS_24), jit_load(1, 1, "inner", CODE), move]
    assert unwound(names, tmp_path, records, CODE + 0x104, [0, 0, 0, CODE + 0x205]) == ["inner", "outer"]


@pytest.mark.parametrize(
    "before",
    [
        [jit_unwinding(16, SUBTRACTS_24), jit_load(1, 1, "another", CODE + 0x100)],
        [(4, 0, struct.pack("<3Q", 20, 20, 0) + bytes.fromhex("011b033b").ljust(24, b"\0"))],
        [(4, 0, struct.pack("<3Q", 1000, 20, 0))],
    ],
    ids=["those of another function", "only a header", "damaged"],
)
def test_code_without_rules_of_its_own_goes_by_the_frame_pointer(names, tmp_path, before):
    records = [*before, jit_load(1, 2, "inner", CODE)]
    assert unwound(names, tmp_path, records, CODE + 4, [0, CODE + 0x205, 0, 0], STACK) == ["inner", "outer"]
