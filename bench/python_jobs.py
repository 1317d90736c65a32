"""The jobs of the Python package: perf's scripts, Arrow tables and Dask."""

import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

import checks
import inputs
import versus
from context import BENCH, ROOT, Bench, BenchError, Command, Job
from measure import ratio_by_turns, run_once
from report import Report

# The reference perf has Debian's Python in it.
PERF_PYTHON = "/usr/bin/python3"
DATA_PYTHON = Path(os.environ.get("RETREAD_DATA_PYTHON") or ROOT / "build-python/bin/python")
COPIES_FOR_A_BILLION = 50


def table_job(bench: Bench, *arguments: str | Path) -> Command:
    if not DATA_PYTHON.exists():
        raise BenchError(f"there is no {DATA_PYTHON}; run scripts/install-data-tools")
    package = f"PYTHONPATH={bench.retread.parent / 'python'}"
    return ["env", package, "OPENBLAS_NUM_THREADS=1", DATA_PYTHON, BENCH / "workloads/tables.py", *arguments]


def script_cases(bench: Bench, script: str) -> Iterator[versus.Case]:
    for name, data, options, note in (
        ("python3", inputs.trace(bench, "python3"), "--itrace=i4i", "every 4th instruction"),
        ("sqlite3", inputs.call_chains(bench, "sqlite3"), "", "with call chains"),
    ):
        case = versus.same_case(bench, name, data, f"-s {BENCH / 'workloads' / script} {options}", note)
        case.ours = ["env", f"RETREAD_PYTHON={PERF_PYTHON}", *case.ours]
        yield case


def python_script(bench: Bench, report: Report) -> None:
    """a process_event script that counts by symbol, and one that needs whole dictionaries for that"""
    versus.compare(bench, report, "process_event", list(script_cases(bench, "count_symbols.py")), 10)
    whole = list(script_cases(bench, "count_symbols_in_helper.py"))
    versus.compare(bench, report, "process_event with whole dictionaries", whole, None)


def table(bench: Bench, report: Report) -> None:
    """the table of instructions with ip and sym, against --insn-trace; and DuckDB on a billion of its rows"""
    data = inputs.repeated(bench, "cc1", COPIES_FOR_A_BILLION)
    rows = int(bench.output(table_job(bench, "duckdb", "2", data)))
    if bench.compares:
        checks.expect(
            "DuckDB's rows", rows, checks.line_count(bench, bench.script(data, "--itrace=i1i -F ip", 2))
        )
        checks.expect("the stream's rows", int(bench.output(table_job(bench, "stream", "2", data))), rows)
    if not bench.times:
        return
    for threads in (1, 2):
        stream, text = (
            table_job(bench, "stream", str(threads), data),
            bench.script(data, "--insn-trace", threads),
        )
        report.under(
            f"ip and sym with -j {threads}, of --insn-trace's time",
            100 * ratio_by_turns(bench, stream, text),
            100,
            "%",
        )
    grouped = run_once(bench, table_job(bench, "duckdb", "2", data))
    rate = f"{rows / grouped.seconds / 1e6:.0f} million rows a second"
    print(f"  DuckDB groups {rows:,} rows by symbol{grouped}   {rate}")
    report.under("DuckDB's memory for a billion rows", grouped.megabytes, 500, " MB")


def dask(bench: Bench, report: Report) -> None:
    """two Dask workers against one, counting 1.5 billion instructions by symbol"""
    paths = [
        inputs.repeated(bench, "cc1", COPIES_FOR_A_BILLION),
        inputs.repeated(bench, "python3", COPIES_FOR_A_BILLION // 2),
    ]
    if not bench.times:
        return
    results = [bench.output(table_job(bench, "dask", str(workers), *paths)).split() for workers in (1, 2)]
    (rows, one, partitions), (rows_of_two, two, _) = results
    checks.expect("rows with two workers", rows_of_two, rows)
    print(f"  {int(rows):,} rows in {partitions} partitions: {one} s with one worker, {two} s with two")
    report.at_least("two Dask workers against one", float(one) / float(two), 1.7)
    print(textwrap.indent(bench.output(table_job(bench, "costs", "1", paths[0])), "  "), end="")


JOBS: dict[str, Job] = {job.__name__.replace("_", "-"): job for job in (python_script, table, dask)}
