"""The jobs that set retread against itself: threads, pipes, memory, seeking and growth.

The long traces here are one capture repeated with advancing times.
"""

import statistics
import subprocess
import time
from pathlib import Path

import checks
import inputs
from context import Bench, BenchError, Command, Job, piped, show
from inputs import INSTRUCTIONS, PROGRAMS, SMALL_INSTRUCTIONS
from measure import Measurement, measure
from report import Report
from rewrite import Capture, Copy

# Ten times the input may take ten times as long, and a fifth more for the noise of timing and for caches.
LINEAR_GROWTH = 12
BILLION_COPIES = 10**9 // INSTRUCTIONS


def timed(bench: Bench, label: str, command: Command) -> Measurement:
    result = measure(bench, command)
    print(f"  {label:<44}{result}", flush=True)
    return result


def check_length(bench: Bench, data: Path, instructions: int) -> None:
    """A line for every 1,000 instructions, and none for an error."""
    if bench.compares:
        lines = checks.line_count(bench, bench.script(data, "--itrace=i1000ie -F ip", jobs=2))
        # Each CPU counts by itself, and leaves a remainder.
        if not 0 <= instructions // 1000 - lines <= 4:
            raise BenchError(f"{data} has {lines} thousand instructions, not {instructions:,}")


def gain_of_two(bench: Bench, name: str, data: Path) -> float:
    one, two = (timed(bench, f"{name} -j {j}", bench.script(data, "--insn-trace", j)) for j in (1, 2))
    return one.seconds / two.seconds


def threads(bench: Bench, report: Report) -> None:
    """--insn-trace with -j 2 against -j 1"""
    for program in PROGRAMS if bench.compares else ():
        one, two = (bench.script(inputs.trace(bench, program), "--insn-trace", jobs) for jobs in (1, 2))
        checks.expect("the checksum with -j 2", checks.checksum(bench, two), checks.checksum(bench, one))
    if bench.times:
        gains = [gain_of_two(bench, name, inputs.trace(bench, name)) for name in PROGRAMS]
        report.at_least("-j 2 against -j 1", statistics.geometric_mean(gains), 1.7)
        gains = [gain_of_two(bench, f"{name} x10", inputs.repeated(bench, name, 10)) for name in PROGRAMS]
        print(f"  -j 2 with a tenth of the start-up's weight: {statistics.geometric_mean(gains):.2f}x")


def pipe(bench: Bench, report: Report) -> None:
    """--insn-trace into a pipe to cat, against a plain write loop"""
    ratios = []
    for program in PROGRAMS:
        ours = bench.script(inputs.trace(bench, program), "--insn-trace")
        size = checks.checksum(bench, ours).split()[1]
        loop = [bench.compiled("write_loop.c"), size]
        if bench.times:
            plain = timed(bench, f"a write loop, {int(size) / 1e9:.2f} GB", piped(loop, "cat"))
            ratios.append(plain.seconds / timed(bench, program, piped(ours, "cat")).seconds)
    if ratios:
        report.at_least(
            "into a pipe, of a write loop's rate", 100 * statistics.geometric_mean(ratios), 80, "%"
        )


def memory(bench: Bench, report: Report) -> None:
    """peak memory of --insn-trace on a billion instructions (one capture 50 times over)"""
    data = inputs.repeated(bench, "cc1", BILLION_COPIES)
    check_length(bench, data, 10**9)
    if bench.times:
        timed(
            bench, "20 million instructions, -j 1", bench.script(inputs.trace(bench, "cc1"), "--insn-trace")
        )
        one, two = (timed(bench, f"a billion, -j {j}", bench.script(data, "--insn-trace", j)) for j in (1, 2))
        report.under("memory on a billion instructions, -j 1", one.megabytes, 200, " MB")
        report.under("memory on a billion instructions, -j 2", two.megabytes, 300, " MB")


def gigabyte_trace(bench: Bench) -> tuple[Path, int]:
    """The trace, and how many copies it has: whole hundreds, so that 1% of it is whole copies."""
    copies = (10**9 // inputs.trace(bench, "sqlite3").stat().st_size // 100 + 1) * 100
    return inputs.repeated(bench, "sqlite3", copies), copies


def seek(bench: Bench, report: Report) -> None:
    """--itrace=b on the last 1% of a 1 GB trace (one capture hundreds of times over), and --cpu and --tid"""
    data, copies = gigabyte_trace(bench)
    once = inputs.trace(bench, "sqlite3")
    capture = Capture(once)
    start = capture.start_time() + capture.turn_time(copies * 99 // 100)
    window = bench.script(data, f"--itrace=b --time {start // 10**9}.{start % 10**9:09},")
    if bench.compares:
        expected = checks.line_count(bench, bench.script(once, "--itrace=b")) * copies // 100
        checks.expect("lines in the window", checks.line_count(bench, window), expected)
    wide, tid = side_by_side(bench, 200), Capture(inputs.small_trace(bench)).identities()[0][1]
    if bench.times:
        whole = timed(bench, f"all {data.stat().st_size / 1e9:.2f} GB", bench.script(data, "--itrace=b"))
        report.under(
            "the last 1% of 1 GB, of the whole",
            100 * timed(bench, "the last 1%", window).seconds / whole.seconds,
            5,
            "%",
        )
        for options in ("", "--cpu 0", f"--tid {tid}"):
            timed(bench, f"200 threads on 200 CPUs {options}", bench.script(wide, f"--insn-trace {options}"))


def time_to_first_line(bench: Bench, command: Command) -> float:
    start = time.perf_counter()
    with bench.start(command, subprocess.PIPE) as process:
        line = process.stdout and process.stdout.readline()
        seconds = time.perf_counter() - start
        process.kill()
    bench.messages.unlink()
    if not line:
        raise BenchError(f"{show(command)} printed nothing")
    return seconds


def first_line(bench: Bench, report: Report) -> None:
    """the time until the first line"""
    commands = {
        "--insn-trace of 1 GB": bench.script(gigabyte_trace(bench)[0], "--insn-trace"),
        "--insn-trace of cc1": bench.script(inputs.trace(bench, "cc1"), "--insn-trace"),
        "call chains of cc1": bench.script(inputs.call_chains(bench, "cc1"), ""),
        "brstackdisasm of cc1": bench.script(inputs.branch_stacks(bench, "cc1"), "-F +brstackdisasm"),
    }
    for name, command in commands.items() if bench.times else ():
        seconds = statistics.median(time_to_first_line(bench, command) for _ in range(5))
        report.under(f"first line, {name}", seconds, 0.2, " s")


def side_by_side(bench: Bench, count: int) -> Path:
    copies = (Copy(process=number, cpu=number) for number in range(count))
    return inputs.copied(bench, inputs.small_trace(bench), f"{count}-cpus", copies)


def one_after_another(bench: Bench, count: int) -> Path:
    copies = (Copy(turn=number, process=number) for number in range(count))
    return inputs.copied(bench, inputs.small_trace(bench), f"{count}-processes", copies)


def with_mappings(bench: Bench, count: int) -> Path:
    return inputs.copied(bench, inputs.small_trace(bench), f"{count}-mappings", [Copy()], count)


def growth(bench: Bench, report: Report) -> None:
    """the time of --insn-trace on ten times the trace, CPUs, processes and mappings"""
    # Each entry has a size, what makes an input of a size, and the instructions in that.
    dimensions = {
        "copies of the trace": (5, lambda n: inputs.repeated(bench, "cc1", n), lambda n: n * INSTRUCTIONS),
        "CPUs": (20, lambda n: side_by_side(bench, n), lambda n: n * SMALL_INSTRUCTIONS),
        "processes": (100, lambda n: one_after_another(bench, n), lambda n: n * SMALL_INSTRUCTIONS),
        "mappings": (20_000, lambda n: with_mappings(bench, n), lambda _: SMALL_INSTRUCTIONS),
    }
    for name, (size, make, instructions) in dimensions.items():
        times = []
        for count in (size, 10 * size):
            check_length(bench, make(count), instructions(count))
            if bench.times:
                times.append(
                    timed(bench, f"{count:,} {name}", bench.script(make(count), "--insn-trace")).seconds
                )
        if times:
            report.under(f"time for ten times the {name}", times[1] / times[0], LINEAR_GROWTH, "x")


def page_growth(bench: Bench, report: Report) -> None:
    """the time of annotate --html on ten times the functions, which call through the PLT"""
    times = []
    for count in (1_000, 10_000):
        data = inputs.calls_through_plt(bench, count)
        command: Command = [bench.retread, "annotate", "-j", "1", "--html", "-", "-i", data]
        if bench.compares and f'"f{count - 1}"' not in bench.output(command):
            raise BenchError(f"the page of {data} lacks its last function")
        if bench.times:
            times.append(timed(bench, f"{count:,} functions", command).seconds)
    if times:
        report.under("time for a page of ten times the functions", times[1] / times[0], LINEAR_GROWTH, "x")


JOBS: dict[str, Job] = {
    job.__name__.replace("_", "-"): job
    for job in (threads, pipe, memory, seek, first_line, growth, page_growth)
}
