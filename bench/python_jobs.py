"""The jobs of the Python package: perf's scripts, Arrow tables and Dask."""

import os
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


def script_case(bench: Bench, name: str, data: Path, options: str, note: str) -> versus.Case:
    case = versus.same_case(bench, name, data, f"-s {BENCH / 'workloads/count_symbols.py'} {options}", note)
    case.ours = ["env", f"RETREAD_PYTHON={PERF_PYTHON}", *case.ours]
    return case


def python_script(bench: Bench, report: Report) -> None:
    """a process_event script that counts by symbol"""
    cases = [
        script_case(bench, name, inputs.trace(bench, name), "--itrace=i4i", "every 4th instruction")
        for name in ("python3", "sqlite3")
    ]
    versus.compare(bench, report, "process_event", cases, 10)
    chains = script_case(bench, "sqlite3", inputs.call_chains(bench, "sqlite3"), "", "with call chains")
    versus.compare(bench, report, "process_event with call chains", [chains], None)


def table(bench: Bench, report: Report) -> None:
    """the table of instructions with ip and sym, against --insn-trace; and DuckDB on a billion of its rows"""
    data = inputs.repeated(bench, "cc1", COPIES_FOR_A_BILLION)
    if bench.compares:
        expected = checks.line_count(bench, bench.script(data, "--itrace=i1i -F ip", jobs=2))
        for way in ("stream", "duckdb"):
            checks.expect(f"rows by {way}", int(bench.output(table_job(bench, way, "2", data))), expected)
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
    rate = f"{1000 / grouped.seconds:.0f} million rows a second"
    print(f"  DuckDB groups a billion rows by symbol{grouped}   {rate}")
    report.under("DuckDB's memory for a billion rows", grouped.megabytes, 500, " MB")


def dask(bench: Bench, report: Report) -> None:
    """two Dask workers against one, counting two billion instructions by symbol"""
    paths = [inputs.repeated(bench, name, COPIES_FOR_A_BILLION) for name in ("cc1", "sqlite3")]
    if not bench.times:
        return
    results = [bench.output(table_job(bench, "dask", str(workers), *paths)).split() for workers in (1, 2)]
    (rows, one, partitions), (rows_of_two, two, _) = results
    checks.expect("rows with two workers", rows_of_two, rows)
    print(f"  {int(rows):,} rows in {partitions} partitions: {one} s with one worker, {two} s with two")
    report.at_least("two Dask workers against one", float(one) / float(two), 1.7)
    print("  " + bench.output(table_job(bench, "costs", "1", paths[0])).strip())


JOBS: dict[str, Job] = {job.__name__.replace("_", "-"): job for job in (python_script, table, dask)}
