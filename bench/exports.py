"""The job of the profile formats: lcov, bolt, llvm and drcov."""

from collections import Counter
from pathlib import Path

import checks
import inputs
from context import Bench, Job
from measure import ratio_by_turns, run_once
from python_jobs import COPIES_FOR_A_BILLION
from report import Report

# cc1 has no line table, so lcov describes the C library, whose debug file comes with libc6-dbg.
FORMATS = {"lcov": "--dsos libc.so.6", "bolt": "", "llvm": "", "drcov": ""}


def branch_counts(bench: Bench, data: Path) -> list[int]:
    """How often each branch within cc1 was taken, in order of size."""
    rows = (line.split() for line in bench.lines(bench.script(data, "--format bolt")))
    return sorted(int(row[3]) for row in rows if row[0] == b"B" and b"X:0" not in row)


def check_counts(bench: Bench) -> None:
    """They are held against the branches that script prints for one copy."""
    data = inputs.trace(bench, "cc1")
    lines = bench.lines(bench.script(data, "--itrace=b -F ip,addr,dso"))
    taken = Counter(line for line in lines if line.count(b"/cc1)") == 2)
    checks.expect("the counts of branches", branch_counts(bench, data), sorted(taken.values()))


def exports(bench: Bench, report: Report) -> None:
    """lcov, bolt, llvm and drcov on a billion instructions, against decoding alone"""
    if bench.compares:
        check_counts(bench)
    if not bench.times:
        return
    data = inputs.repeated(bench, "cc1", COPIES_FOR_A_BILLION)
    for threads in (1, 2):
        for name, options in FORMATS.items():
            command = bench.script(data, f"--format {name} {options}", threads)
            print(f"  {name}, -j {threads}{run_once(bench, command)}")
            ratio = ratio_by_turns(bench, command, bench.script(data, "--itrace=e", threads))
            report.under(f"--format {name} with -j {threads}, against decoding", ratio, 2, "x")


JOBS: dict[str, Job] = {"exports": exports}
