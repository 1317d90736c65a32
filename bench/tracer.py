"""The jobs of capture."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import checks
import inputs
from context import BENCH, Bench, Command, Job
from measure import measure, run_once
from report import Report

INSTRUCTIONS = 10_000_000
CHECKED_INSTRUCTIONS = 200_000
WORKLOADS = BENCH / "workloads"


def program(bench: Bench, name: str) -> list[str]:
    """The command that inputs.py captures, from its start, and with whole paths."""
    whole = {file: str(WORKLOADS / file) for file in ("words.py", "table.c")}
    whole[".read orders.sql"] = f".read '{WORKLOADS}/orders.sql'"
    words = map(str, inputs.workload(bench, name))
    return [whole.get(word, word) for word in words if not word.startswith("--skip")]


def capture(bench: Bench, *arguments: str | Path) -> Command:
    return [bench.retread, "capture", "-q", "-o", bench.cache / "tracer.data", *arguments]


def check_path(bench: Bench, name: str) -> None:
    """The path is held against the one that the program takes when it is single-stepped."""
    paths = []
    forms: list[list[str]] = [[], ["--single-step"]]
    for options in forms:
        listing = bench.cache / "tracer.path"
        limit = f"--limit={CHECKED_INSTRUCTIONS}"
        bench.run(capture(bench, "--no-aslr", limit, "--path", listing, *options, *program(bench, name)))
        paths.append([line.split()[1] for line in listing.read_bytes().splitlines()])
        listing.unlink()
    pairs = enumerate(zip_longest(*paths))
    first = next((number for number, (ours, stepped) in pairs if ours != stepped), None)
    checks.expect(f"the first difference in the path of {name}", first, None)


def speed(bench: Bench, report: Report) -> None:
    """capture of the first instructions of each program; with --baseline, against that build"""
    for name in inputs.PROGRAMS:
        if bench.compares:
            check_path(bench, name)
        if not bench.times:
            continue
        arguments = [f"--limit={INSTRUCTIONS}", *program(bench, name)]
        ours = measure(replace(bench, baseline=None), capture(bench, *arguments))
        print(f"  {name:<8}{ours}, {INSTRUCTIONS / ours.seconds / 1e6:.1f} million instructions a second")
        if bench.baseline:
            theirs = run_once(bench, capture(replace(bench, retread=bench.baseline), *arguments))
            print(f"  baseline{theirs}")
            report.at_least(f"capture of {name}, against the baseline", theirs.seconds / ours.seconds, 3)


def one_call(bench: Bench, report: Report) -> None:
    """what capture --start-at adds to a native run"""
    alone = replace(bench, baseline=None)
    for name, function in (("python3", "PyEval_EvalCode"), ("sqlite3", "sqlite3_open_v2")):
        traced = capture(bench, "--start-at", function, *program(bench, name))
        bench.run(traced)
        calls = bench.output([bench.retread, "calls", function, "-i", bench.cache / "tracer.data"])
        checks.expect(f"the calls of {function}", calls.split()[1], "1")
        if bench.times:
            native, ours = measure(alone, program(bench, name)), measure(alone, traced)
            print(f"  {name:<8}{native} alone, and{ours} with a call of {function}")
            report.under(
                f"one call in {name}, added to the native run", ours.seconds - native.seconds, 1, " s"
            )


JOBS: dict[str, Job] = {"tracer": speed, "one-call": one_call}
