"""Tables, read through pyarrow, against the library's items and the program's own output."""

import json
import re
from collections import Counter

import pytest
from support import perfdata as pd
from support.arm_programs import A64, PID, loop, recording_of, write_program
from support.bts import BtsRecording, one_round, sampled_branches
from support.etm import CONTEXT_IDS, frames
from support.library import BRANCH, GAP, INSTRUCTION, STACKS
from support.program import ROOT
from support.python import SANITIZER, rows_of
from support.recordings import BASIC, everything

FLOWS = ["instructions", "blocks", "branches", "calls"]
needs_no_sanitizer = pytest.mark.skipif(
    bool(SANITIZER), reason="DuckDB and Polars do not run under a sanitizer"
)


@pytest.fixture(params=["pt", "pt with cycles", "coresight", "bts", "bts samples"])
def trace(request, prog, tmp_path):
    if request.param.startswith("pt"):
        return request.getfixturevalue("workers")(*["--cycles"] * (request.param != "pt"))
    if request.param == "coresight":
        data = recording_of(write_program(tmp_path / "arm", A64), config=CONTEXT_IDS)
        data.trace(frames((0x10, loop(tid=PID))), pid=PID)
    else:
        branches = one_round(prog) * 3
        data = (
            BtsRecording(prog).add(branches) if request.param == "bts" else sampled_branches(prog, branches)
        )
    return data.write(tmp_path / "perf.data")


def place(item):
    return item.function, int(item.offset), item.file


def test_instructions_and_branches(table, client, trace):
    items = client.items(trace, kinds=INSTRUCTION | BRANCH, flags=STACKS)
    columns = ["time", "pid", "tid", "cpu", "comm", "ip", "depth"]
    for name, kind in (("instructions", INSTRUCTION), ("branches", BRANCH)):
        chosen = [item for item in items if item.kind == kind]
        expected = [
            (item.time, item.pid, item.tid, item.cpu, item.comm, item.address, item.depth) for item in chosen
        ]
        assert len(expected) > 5 and rows_of(table(trace, name, columns, threads=3)) == expected
        found = rows_of(table(trace, name, ["ip", "sym", "symoff", "dso"], threads=1))
        assert [row[1:] for row in found if row[1]] == [
            place(item) for item in chosen if item.function not in ("", "-")
        ]
    assert table(trace, "branches", ["addr"], threads=2)["addr"] == [item.target for item in chosen]


def test_the_columns_that_jsonl_has_too(table, retread, workers):
    options = "--itrace=i1i --format jsonl -F ip,sym,dso,dsoff,srcline,insn,insnlen,disasm".split()
    shown = list(map(json.loads, retread("script", "-i", workers(), "--cpu", "0", *options).splitlines()))[1:]
    found = table(workers(), "instructions", ["dsoff", "file", "line", "insn", "insnlen", "disasm"], cpu=0)
    assert rows_of(found) == [
        (
            int(each["dsoff"], 16),
            each.get("file"),
            each.get("line"),
            bytes.fromhex(each["insn"]),
            each["insnlen"],
            each["disasm"],
        )
        for each in shown
    ]


def test_the_kinds_and_targets_of_branches(table, prog, tmp_path):
    path = BtsRecording(prog).add(one_round(prog)).write(tmp_path / "perf.data")
    assert rows_of(table(path, "branches", ["flags", "sym", "addr_sym", "addr_symoff"])) == [
        ("call", "main", "work", 0),
        ("call", "work", "leaf", 0),
        ("return", "leaf", "work", 6),
        ("return", "work", "main", 6),
        ("jcc", "main", "main", 1),
    ]


def test_blocks_hold_each_instruction_once(table, trace):
    ran = rows_of(table(trace, "instructions", ["tid", "ip", "insnlen"]))
    blocks = rows_of(table(trace, "blocks", ["tid", "ip", "size", "instructions"]))
    for tid in {row[0] for row in ran}:
        left = iter(row for row in ran if row[0] == tid)
        for _, ip, size, count in (row for row in blocks if row[0] == tid):
            inside = [next(left) for _ in range(count)]
            assert (inside[0][1], inside[-1][1] + inside[-1][2]) == (ip, ip + size)
        assert not list(left)


def test_a_block_is_not_cut_where_the_time_changes(table, workers):
    rows = rows_of(table(workers("--cycles"), "blocks", ["sym", "symoff", "instructions", "taken"]))
    entries = Counter(row[2:] for row in rows if row[:2] == ("halve", 0))
    # Only a sync point at which a slice may begin can cut one.
    assert entries.most_common(1)[0][1] > 900 and entries.total() - entries.most_common(1)[0][1] <= 3


def test_filters(table, workers):
    for name in FLOWS:
        whole = rows_of(table(workers(), name, ["tid", "start" if name == "calls" else "time", "ip"]))
        tid, time = whole[len(whole) // 2][:2]
        found = rows_of(table(workers(), name, ["tid", "ip"], tid=tid, time=(time, None)))
        expected = [(row[0], row[2]) for row in whole if row[0] == tid and row[1] >= time]
        # A block that began before the time gives what is left of it.
        assert len(expected) > 100 and found[len(found) - len(expected) :] == expected
        assert len(found) - len(expected) <= (name == "blocks")


def test_samples(table, tmp_path):
    path = everything().write(tmp_path / "perf.data")
    assert rows_of(table(path, "samples"))[0] == (
        1_000_001_000,
        7,
        8,
        1,
        "app",
        "cycles:P",
        99,
        0x400010,
        None,
        None,
        "/opt/app",
        0x7000,
    )
    found = table(path, "samples", ["stack", "stack_sym", "weight", "data_src"])
    assert rows_of(found)[:2] == [
        ([0x400010, 0x500020], ["[unknown]"] * 2, 5, 0x68100142),
        ([0x500010], ["[unknown]"], 0, 0),
    ]


def test_samples_that_are_made_of_a_trace(table, retread, workers):
    shown = retread("script", "-i", workers(), "--itrace=i997ig", "-F", "ip,sym").strip().split("\n\n")
    stacks = [[line.split()[1] for line in sample.strip().splitlines()] for sample in shown]
    assert table(workers(), "samples", ["stack_sym"], itrace="i997ig")["stack_sym"] == stacks


def test_gaps_and_their_warning(table, data_python, client, prog, tmp_path):
    def warned(path):
        import warnings

        import pyarrow

        import retread

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            rows = retread.open(path).table("instructions")
            assert len(pyarrow.table(rows)) > 1
        return [str(each.message) for each in caught]

    path = BtsRecording(prog).add([*one_round(prog), (0x999000, prog.main)]).write(tmp_path / "perf.data")
    gaps = [(item.tid, item.address, item.error, item.name) for item in client.items(path, kinds=GAP)]
    assert gaps and rows_of(table(path, "gaps", ["tid", "ip", "code", "cause"])) == gaps
    assert any(text.startswith("the trace has 1 gap") for text in data_python(warned, path))


def test_names_are_valid_and_each_is_once_in_its_dictionary(data_python, tmp_path):
    def use(path):
        import pyarrow

        import retread

        return (
            pyarrow.table(retread.open(path).table("samples", ["comm"]))
            .to_pandas()["comm"]
            .cat.categories.tolist()
        )

    data = pd.Recording()
    data.event("cycles", BASIC)
    for pid, name in enumerate([b"odd\xff", b"odd\\xff", "é".encode()], 1):
        data.comm(pid, name)
        data.sample(pid=pid, time=pid)
    assert data_python(use, data.write(tmp_path / "perf.data")) == ["odd\\xff", "é"]


def test_damage_comes_after_the_rows_that_are_whole(data_python, workers, tmp_path):
    def use(path):
        import pyarrow

        import retread

        count = 0
        try:
            for batch in pyarrow.RecordBatchReader.from_stream(
                retread.open(path).table("instructions", ["ip"])
            ):
                count += batch.num_rows
        except pyarrow.ArrowInvalid as error:
            return count, str(error)

    whole = workers().read_bytes()
    (tmp_path / "cut.data").write_bytes(whole[: len(whole) * 3 // 4])
    count, message = data_python(use, tmp_path / "cut.data")
    assert count > 10_000 and "cut.data" in message


def test_a_stream_can_be_dropped_and_outlives_its_recording(data_python, workers):
    def use(path):
        import pyarrow

        import retread

        with retread.open(path) as recording:
            rows = recording.table("instructions", threads=4)
            dropped, kept = (pyarrow.RecordBatchReader.from_stream(rows) for _ in range(2))
        first = dropped.read_next_batch()
        del dropped, rows, recording
        return kept.read_all().slice(0, len(first)).to_pylist() == first.to_pylist()

    assert data_python(use, workers())


def test_the_manual_has_each_column_with_its_type(data_python, workers):
    def schemas(path):
        import pyarrow

        import retread

        recording, found = retread.open(path), set()
        for name in ("samples", "instructions", "blocks", "branches", "calls", "gaps"):
            usual = pyarrow.RecordBatchReader.from_stream(recording.table(name)).schema.names
            try:
                recording.table(name, ["?"])
            except retread.UsageError as error:
                every = str(error).partition("it has ")[2].split(", ")
            for field in pyarrow.RecordBatchReader.from_stream(recording.table(name, every)).schema:
                found.add((field.name, str(field.type), name, field.name in usual))
        return found

    name = "dictionary<values=string, indices=int32, ordered=0>"
    types = {"name": name, "list of name": f"list<item: {name}>", "list of uint64": "list<item: uint64>"}
    tables, listed = ["samples", "instructions", "blocks", "branches", "calls", "gaps"], set()
    for names, kind, marks in re.findall(
        r"^\| (`.*`) \| ([a-z0-9 ]+) \|((?: [•+]? ?\|){6})", (ROOT / "docs/python.md").read_text(), re.M
    ):
        for column in re.findall(r"`(\w+)`", names):
            cells = zip(tables, marks.split("|"), strict=False)
            listed |= {
                (column, types.get(kind, kind), each, "•" in mark) for each, mark in cells if mark.strip()
            }
    assert listed == data_python(schemas, workers())


@needs_no_sanitizer
def test_duckdb_polars_and_parquet(table, data_python, workers, tmp_path):
    def use(path, parquet):
        import duckdb
        import polars
        import pyarrow.parquet

        import retread

        recording = retread.open(path)
        rows = recording.table("instructions", columns=["ip", "sym"])
        duckdb.sql("select * from rows").write_parquet(parquet)
        stacks = recording.table("samples", ["stack", "stack_sym"], itrace="i199ig")
        assert duckdb.from_arrow(stacks).fetchall() == polars.DataFrame(stacks).rows()
        return [
            dict(duckdb.sql("select sym, count(*) from rows group by sym").fetchall()),
            dict(polars.DataFrame(rows).group_by("sym").len().rows()),
            dict(polars.from_arrow(pyarrow.parquet.read_table(parquet)).group_by("sym").len().rows()),
        ]

    expected = Counter(table(workers(), "instructions", ["sym"])["sym"])
    assert data_python(use, workers(), tmp_path / "trace.parquet") == [expected] * 3
