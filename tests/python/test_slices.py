"""Slices and spans hold the rows of the whole recording."""

import shutil

import pytest
from support.pt_machine import Machine
from support.python import LONG, SANITIZER, rows_of

# A sanitizer makes pyarrow's sorting slow, and sees the same code of ours with fewer forms.
FORMS = [("--cycles",), (), ("--per-thread", "--no-time")][: 1 if SANITIZER else None]
SHAPES = [{"cycles": True, "all_cpus": True}, {"overflows": True}][: 1 if SANITIZER else None]


def compare(path, way, count, tables, options, filters):
    """For each table, the lengths of its parts, and whether they add up to the whole."""
    import pickle

    import pyarrow

    import retread

    def ordered(*tables):
        rows = pyarrow.concat_tables(tables)
        plain = [each.cast("string") if hasattr(each.type, "index_type") else each for each in rows.columns]
        return pyarrow.table(plain, rows.column_names).sort_by(
            [(each, "ascending") for each in rows.column_names]
        )

    recording = retread.open(path, **options)
    parts = pickle.loads(pickle.dumps(getattr(recording, way)(count)))
    found = {}
    for name, columns in tables.items():
        pieces = [pyarrow.table(part.table(name, columns, threads=2, **filters)) for part in reversed(parts)]
        whole = pyarrow.table(recording.table(name, columns, threads=1, **filters))
        found[name] = list(map(len, pieces)), ordered(*pieces) == ordered(whole)
    return found


def expect_whole(data_python, path, way, tables, options=None, count=3, **filters):
    found = data_python(compare, path, way, count, tables, options or {}, filters)
    for name, (lengths, same) in found.items():
        assert sum(length > 100 for length in lengths) > 1 and same, (name, lengths)
    return found


WITH_DEPTHS = {
    "instructions": ["time", "tid", "ip", "depth"],
    "blocks": ["time", "tid", "ip", "size", "depth"],
    "branches": ["time", "tid", "ip", "addr", "depth"],
    "calls": None,
}


@pytest.mark.parametrize("form", FORMS, ids=" ".join)
def test_slices(data_python, workers, form):
    expect_whole(data_python, workers(*form, rounds=LONG), "slices", dict.fromkeys(WITH_DEPTHS))


@pytest.mark.parametrize("form", FORMS, ids=" ".join)
def test_spans(data_python, workers, form):
    expect_whole(data_python, workers(*form, rounds=LONG), "spans", WITH_DEPTHS)


@pytest.mark.parametrize("shape", SHAPES, ids=" ".join)
def test_spans_of_a_whole_machine(data_python, tmp_path, shape):
    """Its threads fork, exit and move between the CPUs with calls open."""
    machine = Machine(tmp_path, 5, **shape)
    path, options = machine.run(200_000).write(tmp_path / "perf.data"), {"vmlinux": str(machine.kernel.path)}
    expect_whole(data_python, path, "spans", WITH_DEPTHS, options, 40)
    expect_whole(data_python, path, "spans", {"calls": None}, options, 40, cpu=1)


def test_busy_cpus_give_spans_of_like_size(data_python, tmp_path):
    """At nearly every moment some CPU is in the middle of a block."""
    machine = Machine(tmp_path, 6, cpus=8, all_cpus=True, cycles=True)
    path, options = machine.run(300_000).write(tmp_path / "perf.data"), {"vmlinux": str(machine.kernel.path)}
    lengths, _ = expect_whole(data_python, path, "spans", {"blocks": None}, options, 6)["blocks"]
    assert len(lengths) == 6 and max(lengths) < sum(lengths) / 2


def test_a_cpu_has_the_calls_that_begin_on_it(table, workers):
    whole = rows_of(table(workers(), "calls", ["cpu", "id", "instructions"]))
    for cpu in {row[0] for row in whole}:
        found = rows_of(table(workers(), "calls", ["cpu", "id", "instructions"], cpu=cpu))
        assert found == [row for row in whole if row[0] == cpu]


def test_a_span_is_only_for_its_recording_and_programs(data_python, workers, tmp_path):
    def use(path, other, nowhere):
        import dataclasses

        import pyarrow

        import retread

        def failure(part):
            try:
                pyarrow.table(part.table("calls"))
            except (retread.UsageError, pyarrow.ArrowInvalid) as error:
                return str(error)

        first = retread.open(path).spans(2)[0]
        return [
            failure(dataclasses.replace(first, **change))
            for change in (
                {"_span": first._span[:-1]},
                {"_origin": retread.open(other)._origin},
                {"_origin": retread.open(path, symfs=nowhere)._origin},
            )
        ]

    path = shutil.copy(workers(rounds=LONG), tmp_path / "long.data")
    cut, foreign, without_programs = data_python(use, path, workers(), tmp_path)
    assert "the span is damaged" in cut and "or is none of" in foreign
    assert "long.data has other calls here" in without_programs
