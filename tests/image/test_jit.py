"""Code that a runtime generates: perf-PID.map and jitdump files."""

import struct

import pytest
from support.elf import PAGE, put
from support.names import PID, UNKNOWN, Sampled, jit_load, jitdump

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


def test_jitdump_in_ticks_of_the_processor(names, tmp_path):
    in_ticks = [(kind, (time - 1000) * 2, body) for kind, time, body in HISTORY]
    data = history(tmp_path, jitdump(*in_ticks, flags=1))
    data.record("TIME_CONV", data.words([1, 1, 1000, 0, 0, 1]))
    data.records.insert(0, data.records.pop())
    assert names(data, like_perf=False)[:3] == [UNKNOWN, "interpreted+0x1", "optimised()+0x1"]


def test_jitdump_that_is_cut_short(names, tmp_path):
    data = history(tmp_path, jitdump(*HISTORY[:2])[:-3], **MONOTONIC)
    assert names(data, like_perf=False)[:3] == [UNKNOWN, "interpreted+0x1", "interpreted+0x1"]
    assert "ends inside a record (at byte 124)" in names.warnings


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
