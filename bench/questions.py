"""The jobs of calls, script --last and diff."""

import json

import checks
import inputs
from context import Bench, Command, Job
from measure import ratio_by_turns, run_once
from python_jobs import COPIES_FOR_A_BILLION
from report import Report


def check_answers(bench: Bench) -> None:
    """Each is held against the instructions that script prints for one copy."""
    data = inputs.trace(bench, "cc1")
    ran = [line.split()[0] for line in bench.lines(bench.script(data, "--itrace=i1i -F ip"))]
    last = bench.lines([bench.retread, "script", "--last", "1000", "-i", data])
    listed = [line.split()[0] for line in last if line.startswith(b"      ") and line[17:19].strip()]
    checks.expect("the last instructions", listed[:1000], ran[-1000:])
    entries = sum(
        line.endswith(b" xmalloc+0x0")
        for line in map(bytes.rstrip, bench.lines(bench.script(data, "--itrace=i1i -F ip,sym,symoff")))
    )
    calls = bench.lines([bench.retread, "calls", "xmalloc", "--format", "jsonl", "-i", data])
    checks.expect("the calls of xmalloc", sum(json.loads(line)["type"] == "call" for line in calls), entries)


def questions(bench: Bench, report: Report) -> None:
    """calls, script --last and diff on a billion instructions, against decoding alone"""
    if bench.compares:
        check_answers(bench)
    if not bench.times:
        return
    data = inputs.repeated(bench, "cc1", COPIES_FOR_A_BILLION)
    commands: list[tuple[str, Command, int]] = [
        ("calls", ["calls", "-i", data], 2),
        ("calls xmalloc", ["calls", "xmalloc", "-i", data], 2),
        ("script --last 20", ["script", "--last", "20", "-i", data], 2),
        ("diff of equal runs", ["diff", data, data], 3),
    ]
    for threads in (1, 2):
        for name, arguments, target in commands:
            command: Command = [bench.retread, *arguments, "-j", str(threads)]
            print(f"  {name}, -j {threads}{run_once(bench, command)}")
            ratio = ratio_by_turns(bench, command, bench.script(data, "--itrace=e", threads))
            report.under(f"{name} with -j {threads}, against decoding", ratio, target, "x")


JOBS: dict[str, Job] = {"questions": questions}
