"""The jobs on recordings that are shaped like those of real machines."""

import checks
import machines
import versus
from context import Bench, Job
from measure import ratio_by_turns
from report import Report
from scaling import timed
from serial import serial_share

DECODE = "--itrace=e"
CALLS = "--call-trace"
BRANCH_FIELDS = "--itrace=b -F +flags,+addr,+ipc"
INSTRUCTION_FIELDS = "--insn-trace=raw -F +flags,+ipc"
MANY_PROCESSES = 4_000
# The shape and the options of each job that must gain from more threads.
PARALLEL = [
    ("kernel", "--insn-trace"),
    ("kernel", DECODE),
    ("kernel", CALLS),
    ("frequency", "--insn-trace"),
    ("frequency", DECODE),
    ("frequency", CALLS),
    ("frequency", BRANCH_FIELDS),
    ("frequency", "--itrace=i100us"),
    ("frequency", "--itrace=i10000i"),
    ("cycles", BRANCH_FIELDS),
]


def against_perf(bench: Bench, report: Report, name: str, options: str, target: float) -> None:
    shape = machines.shape(bench, name)
    if options == DECODE:
        case = versus.decode_case(bench, name, shape.data, shape.note)
    else:
        case = versus.same_case(bench, name, shape.data, options, shape.note)
    versus.compare(bench, report, f"{name}, {options}", [case], target)


def processes(bench: Bench, report: Report) -> None:
    """hundreds of short processes at random addresses: decoding alone, and the memory of --insn-trace"""
    against_perf(bench, report, "processes", DECODE, 20)
    few = machines.shape(bench, "processes")
    many = machines.shape(bench, "processes", machines.LONG * (MANY_PROCESSES // few.processes + 1))
    for shape in (few, many) if bench.times else ():
        name = f"--insn-trace of {shape.processes:,} processes"
        report.under(name, timed(bench, name, bench.script(shape.data, "--insn-trace")).megabytes, 100, " MB")
    for jobs in (2, 16) if bench.times else ():
        timed(bench, f"the same with -j {jobs}", bench.script(many.data, "--insn-trace", jobs))


def cycles(bench: Bench, report: Report) -> None:
    """CYC packets: decoding alone, and --call-trace"""
    against_perf(bench, report, "cycles", DECODE, 15)
    against_perf(bench, report, "cycles", CALLS, 20)


def idle(bench: Bench, report: Report) -> None:
    """decoding a trace that is nearly all MTC and PAD packets"""
    against_perf(bench, report, "idle", DECODE, 10)


def long_calls(bench: Bench, report: Report) -> None:
    """--call-trace on a long trace without CYC packets"""
    against_perf(bench, report, "frequency", CALLS, 25)


def fields(bench: Bench, report: Report) -> None:
    """branches and instructions with their flags and IPC"""
    against_perf(bench, report, "frequency", BRANCH_FIELDS, 40)
    against_perf(bench, report, "frequency", INSTRUCTION_FIELDS, 60)


def jsonl(bench: Bench, report: Report) -> None:
    """--insn-trace --format jsonl, against the text"""
    shape = machines.shape(bench, "frequency")
    text, data = (bench.script(shape.data, f"--insn-trace {more}") for more in ("", "--format jsonl"))
    if bench.compares:
        checks.expect("lines after the header", checks.line_count(bench, data) - 1, shape.instructions)
    if bench.times:
        ratio = timed(bench, "jsonl", data).seconds / timed(bench, "text", text).seconds
        report.under("jsonl, of the text's time", ratio, 2.5, "x")


def pokes(bench: Bench, report: Report) -> None:
    """decoding a kernel with 100 text pokes, against the same trace without them"""
    shapes = [machines.shape(bench, name) for name in ("pokes", "kernel")]
    for shape in shapes if bench.compares else ():
        versus.same_case(bench, shape.name, shape.data, f"{shape.options} --itrace=i10000ie", "").check()
    if bench.times:
        poked, plain = (bench.script(shape.data, f"{shape.options} {DECODE}") for shape in shapes)
        print(f"  {shapes[0].note}")
        report.under("with pokes, of the time without", 100 * ratio_by_turns(bench, poked, plain), 110, "%")


def two_threads(bench: Bench, report: Report) -> None:
    """-j 2 against -j 1, on each shape"""
    for name, options in PARALLEL:
        shape = machines.shape(bench, name)
        one, two = (bench.script(shape.data, f"{shape.options} {options}", jobs) for jobs in (1, 2))
        if bench.compares and options != DECODE:
            checks.expect("the checksum with -j 2", checks.checksum(bench, two), checks.checksum(bench, one))
        if bench.times:
            report.at_least(f"-j 2 on {name}, {options}", ratio_by_turns(bench, one, two), 1.7)


def serial(bench: Bench, report: Report) -> None:
    """the share of CPU time that only one thread at a time can spend; needs perf events"""
    for name, options in PARALLEL if bench.times and bench.compares else ():
        shape = machines.shape(bench, name)
        share = serial_share(bench, shape.data, f"{shape.options} {options}")
        report.under(f"serial on {name}, {options}", 100 * share, 5, "%")


JOBS: dict[str, Job] = {
    job.__name__.replace("_", "-"): job
    for job in (processes, cycles, idle, long_calls, fields, jsonl, pokes, two_threads, serial)
}
