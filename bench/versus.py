"""The jobs that set retread, on one thread, against perf."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import checks
import inputs
from context import Bench, Command, Job
from inputs import INSTRUCTIONS, PROGRAMS
from measure import Measurement, measure
from report import Report
from rewrite import Capture

EVERY_ADDRESS = "--itrace=i1i -F ip"


@dataclass
class Case:
    name: str
    ours: Command
    theirs: Command
    check: Callable[[], object]
    note: str


def compare(
    bench: Bench, report: Report, name: str, cases: list[Case], target: float | None
) -> list[Measurement]:
    """Checks every case, then times them. Returns retread's measurements."""
    for case in cases if bench.compares else ():
        case.check()
    ratios, measurements = [], []
    for case in cases:
        line = f"  {case.name:<12}"
        if bench.times:
            measurements.append(measure(bench, case.ours))
            line += f" retread {measurements[-1]}"
        if bench.times and bench.compares:
            theirs = measure(bench, case.theirs)
            ratios.append(theirs.seconds / measurements[-1].seconds)
            line += f"   perf {theirs} {ratios[-1]:7.1f}x"
        print(f"{line}   {case.note}", flush=True)
    if ratios and target:
        report.at_least(name, geometric_mean(ratios), target)
    elif ratios:
        print(f"  {name}: {geometric_mean(ratios):.1f}x")
    return measurements


def same_case(bench: Bench, name: str, data: Path, options: str, note: str) -> Case:
    ours, theirs = bench.script(data, options), bench.perf_script(data, options)
    check = partial(checks.same_output, bench, [*ours, "--as-perf"], theirs)
    return Case(name, ours, theirs, check, note)


def disassembly_case(
    bench: Bench, name: str, data: Path, ours: str, theirs: str, plain: str, note: str
) -> Case:
    """The text of instructions differs, so the two must agree with the PLAIN options, on as many lines."""

    def check() -> None:
        same_case(bench, name, data, plain, note).check()
        counts = (checks.line_count(bench, bench.script(data, options)) for options in (ours, plain))
        checks.expect(f"lines with {ours}", *counts)

    return Case(name, bench.script(data, ours), bench.perf_script(data, theirs), check, note)


def traces(bench: Bench) -> list[tuple[str, Path, str]]:
    """Each program's name, trace, and how much of that is repeated."""
    files = {program: inputs.trace(bench, program) for program in PROGRAMS}
    return [(name, data, inputs.repetition(bench, data, EVERY_ADDRESS)) for name, data in files.items()]


def insn_trace(bench: Bench, report: Report) -> None:
    """--insn-trace with disassembly, against perf printing raw bytes"""
    raw = "--insn-trace=raw"
    cases = [
        disassembly_case(bench, name, data, "--insn-trace", raw, raw, note)
        for name, data, note in traces(bench)
    ]
    if measurements := compare(bench, report, "--insn-trace", cases, 200):
        report.under("--insn-trace, peak memory", max(each.megabytes for each in measurements), 200, " MB")


def branches(bench: Bench, report: Report) -> None:
    """--itrace=b"""
    cases = [same_case(bench, name, data, "--itrace=b", note) for name, data, note in traces(bench)]
    compare(bench, report, "--itrace=b", cases, 50)


def call_trace(bench: Bench, report: Report) -> None:
    """--call-trace"""
    cases = [same_case(bench, name, data, "--call-trace", note) for name, data, note in traces(bench)]
    compare(bench, report, "--call-trace", cases, 20)


def decode_case(bench: Bench, name: str, data: Path, note: str) -> Case:
    # --itrace=e prints nothing for a sound trace, so occasional samples show that both walk the same path.
    check = same_case(bench, name, data, "--itrace=i10000ie", note).check
    return Case(name, bench.script(data, "--itrace=e"), bench.perf_script(data, "--itrace=e"), check, note)


def libipt_command(bench: Bench, data: Path) -> Command:
    capture = Capture(data)
    command: list[str | Path] = [bench.compiled("libipt_blocks.c", "-lipt")]
    for address, size, offset, path in capture.mappings():
        if path == "[vsyscall]":
            continue
        file = next((bench.home / ".debug/[vdso]").iterdir()) / "vdso" if path == "[vdso]" else path
        command += ["--code", file, str(offset), str(size), str(address)]
    for number, stream in enumerate(capture.streams()):
        command.append(bench.cache / f"{data.stem}-{number}.pt")
        Path(command[-1]).write_bytes(stream)
    return command


def decode(bench: Bench, report: Report) -> None:
    """decoding alone (--itrace=e), also against libipt's block decoder with its cache on"""
    cases = [decode_case(bench, *each) for each in traces(bench)]
    measurements = compare(bench, report, "--itrace=e", cases, 20)
    if bench.compares:
        commands = [libipt_command(bench, inputs.trace(bench, program)) for program in PROGRAMS]
        for command in commands:
            checks.expect("instructions that libipt decodes", int(bench.output(command)), INSTRUCTIONS)
        for program, command, ours in zip(PROGRAMS, commands, measurements, strict=False):
            libipt = measure(bench, command)
            print(f"  {program:<12} retread {ours} libipt {libipt} {libipt.seconds / ours.seconds:7.1f}x")
    note = "the same trace ten times over"
    longer = [decode_case(bench, f"{name} x10", inputs.repeated(bench, name, 10), note) for name in PROGRAMS]
    compare(bench, report, "--itrace=e with a tenth of the start-up's weight", longer, None)


def srcline(bench: Bench, report: Report) -> None:
    """--insn-trace -F +srcline"""
    data, raw = inputs.trace_with_debug_data(bench), "--insn-trace=raw -F +srcline"
    note = inputs.repetition(bench, data, EVERY_ADDRESS)
    case = disassembly_case(bench, "retread", data, "--insn-trace -F +srcline", raw, raw, note)
    compare(bench, report, "--insn-trace -F +srcline", [case], 100)


def samples(bench: Bench, report: Report) -> None:
    """the default output for 222,222 samples with call chains"""
    files = {program: inputs.call_chains(bench, program) for program in PROGRAMS}
    cases = [
        same_case(bench, name, data, "", inputs.repetition(bench, data, "-F ip"))
        for name, data in files.items()
    ]
    compare(bench, report, "samples with call chains", cases, 15)


def stack_repetition(bench: Bench, data: Path) -> str:
    return inputs.repetition(bench, data, "-F brstackinsn", b"insn:")


def brstackinsn(bench: Bench, report: Report) -> None:
    """-F +brstackinsn on 50,000 branch stacks"""
    files = {program: inputs.branch_stacks(bench, program) for program in PROGRAMS}
    cases = [
        same_case(bench, name, data, "-F +brstackinsn", stack_repetition(bench, data))
        for name, data in files.items()
    ]
    compare(bench, report, "brstackinsn", cases, 25)


def brstackdisasm(bench: Bench, report: Report) -> None:
    """-F +brstackdisasm on 10,000 branch stacks"""
    files = {program: inputs.fewer_branch_stacks(bench, program) for program in PROGRAMS}
    options = "-F +brstackdisasm"
    cases = [
        disassembly_case(
            bench, name, data, options, options, "-F +brstackinsn", stack_repetition(bench, data)
        )
        for name, data in files.items()
    ]
    compare(bench, report, "brstackdisasm", cases, 200)


def annotate(bench: Bench, report: Report) -> None:
    """annotate --stdio --itrace=i1i"""
    data = inputs.trace(bench, "sqlite3")
    options = ["--stdio", "--itrace=i1i", "-i", data]
    ours, theirs = [bench.retread, "annotate", "-j", "1", *options], [bench.perf, "annotate", *options]
    check = partial(checks.same_percentages, bench, [*ours, "--as-perf"], theirs)
    case = Case("sqlite3", ours, theirs, check, inputs.repetition(bench, data, EVERY_ADDRESS))
    compare(bench, report, "annotate --stdio", [case], 20)


def arm_ranges(bench: Bench, report: Report) -> None:
    """the range view of a CoreSight trace, against perf's arm-cs-trace-disasm.py"""
    data = inputs.arm_trace(bench)
    options = f"-s {bench.perf_source}/scripts/python/arm-cs-trace-disasm.py -- -d aarch64-linux-gnu-objdump"
    ours, theirs = bench.script(data, options), bench.perf_script(data, options)

    def check() -> None:
        print(
            f"  the script prints {checks.covers_instructions(bench, ours, theirs):.2%} of the instructions"
        )

    case = Case("arm64", ours, theirs, check, inputs.repetition(bench, data, EVERY_ADDRESS))
    compare(bench, report, "CoreSight ranges", [case], 500)


def arm_disasm(bench: Bench, report: Report) -> None:
    """--itrace=i1i -F ip,disasm on a CoreSight trace"""
    data, options = inputs.arm_trace(bench), f"{EVERY_ADDRESS},disasm"
    note = inputs.repetition(bench, data, EVERY_ADDRESS)
    case = disassembly_case(bench, "arm64", data, options, options, EVERY_ADDRESS, note)
    compare(bench, report, "CoreSight -F ip,disasm", [case], 20)


JOBS: dict[str, Job] = {
    job.__name__.replace("_", "-"): job
    for job in (
        insn_trace,
        branches,
        call_trace,
        decode,
        srcline,
        samples,
        brstackinsn,
        brstackdisasm,
        annotate,
        arm_ranges,
        arm_disasm,
    )
}
