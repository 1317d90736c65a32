"""The jobs of report and top."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import checks
import inputs
import versus
from context import Bench, BenchError, Command, Job
from report import Report

SHORT_LIVED = "while :; do /bin/true; ls / >/dev/null; done"
MINUTES = 10


def same_entries(bench: Bench, ours: Command, theirs: Command) -> None:
    """Entries with equal shares can come in any order, and columns can have other widths."""

    def entries(command: Command) -> list[bytes]:
        return sorted(
            b" ".join(line.split()) for line in bench.lines(command) if re.match(rb" +[\d.]+% ", line)
        )

    found, expected = entries([*ours, "--as-perf"]), entries(theirs)
    checks.expect("the number of entries", len(found), len(expected))
    checks.expect("entries that perf lacks", sorted(set(found) - set(expected))[:3], [])


def report_case(bench: Bench, name: str, data: Path, options: str, note: str) -> versus.Case:
    arguments: Command = ["report", "--stdio", "-i", data, *options.split()]
    ours, theirs = [bench.retread, *arguments, "-j", "1"], [bench.perf, *arguments]
    return versus.Case(name, ours, theirs, partial(same_entries, bench, ours, theirs), note)


def report(bench: Bench, report: Report) -> None:
    """report --stdio on every instruction of a trace, and on samples with call chains"""
    traces = [
        report_case(bench, name, inputs.trace(bench, name), "--itrace=i1i", "every instruction")
        for name in ("python3", "cc1", "sqlite3")
    ]
    versus.compare(bench, report, "report --itrace=i1i", traces, 100)
    chains = [
        report_case(bench, name, inputs.call_chains(bench, name), "", "222,222 samples")
        for name in ("python3", "cc1", "sqlite3")
    ]
    versus.compare(bench, report, "report with call chains", chains, 10)


def discard(terminal: int) -> None:
    with contextlib.suppress(OSError):
        while os.read(terminal, 1 << 16):
            pass


@contextlib.contextmanager
def top_in_a_terminal(bench: Bench, *arguments: str) -> Iterator[Path]:
    """Gives its directory in /proc."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    command: Command = ["setsid", "--ctty", bench.retread, "top", *arguments]
    environment = bench.environment | {"TERM": "xterm-256color"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=environment) as process:
        os.close(theirs)
        threading.Thread(target=discard, args=(ours,), daemon=True).start()
        try:
            yield Path(f"/proc/{process.pid}")
            if process.poll() is not None:
                raise BenchError(f"top has ended with status {process.returncode}")
        finally:
            process.terminate()
    os.close(ours)


def cpu_seconds(process: Path) -> float:
    return sum(int((task / "schedstat").read_text().split()[0]) for task in process.glob("task/*")) / 1e9


def top(bench: Bench, report: Report) -> None:
    """the processor time of top's browser, which samples one busy Python 4,000 times a second"""
    workload = (
        "import json\nwhile True: json.loads(json.dumps([{'a': str(i)} for i in range(1000)], indent=1))"
    )
    ways: list[list[str]] = [[], ["-g"]] if bench.times else []
    for options in ways:
        with top_in_a_terminal(bench, *options, "--", "python3", "-c", workload) as process:
            time.sleep(5)
            start, before = time.monotonic(), cpu_seconds(process)
            time.sleep(30)
            share = (cpu_seconds(process) - before) / (time.monotonic() - start)
        report.under(" ".join(["top", *options]) + ", of a core", 100 * share, 3, "%")


def last_pid() -> int:
    return int(Path("/proc/loadavg").read_text().split()[-1])


def top_memory(bench: Bench, report: Report) -> None:
    """the memory of top -g over ten minutes of short-lived processes"""
    if not bench.times:
        return
    sizes, processes, pids = [], 0, int(Path("/proc/sys/kernel/pid_max").read_text())
    with top_in_a_terminal(bench, "-g", "--", "sh", "-c", SHORT_LIVED) as process:
        for _ in range(MINUTES):
            for _ in range(12):
                before = last_pid()
                time.sleep(5)
                processes += (last_pid() - before) % pids
            sizes.append(int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6)
    print(f"  {processes:,} processes; MB after each minute:", *(f"{size:.0f}" for size in sizes))
    half = MINUTES // 2
    report.under(
        "top's memory in the second half, of the first", 100 * max(sizes[half:]) / max(sizes[:half]), 110, "%"
    )


JOBS: dict[str, Job] = {job.__name__.replace("_", "-"): job for job in (report, top, top_memory)}
