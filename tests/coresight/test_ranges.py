"""--ranges, and -s arm-cs-trace-disasm.py."""

import re

import pytest
from support.arm_programs import MAIN, PID, WORK, loop, recording_of, write_program
from support.etm import CONTEXT_IDS, IRQ, TIMESTAMPS, Etm4, EtmRecording, frames
from support.machine import needs_capture
from support.perfdata import KERNEL

SCRIPT = "scripts/python/arm-cs-trace-disasm.py"
HEAD = "            prog    70/70    [0000]         1.500000000  "


@pytest.fixture
def recording(program, path):
    data = recording_of(program, config=CONTEXT_IDS)
    data.trace(frames((0x10, loop(tid=PID).on().context(WORK).atoms("E"))), pid=PID, time=15 * 10**8)
    return data.write(path)


def test_ranges(retread, recording, program):
    shown = retread("script", "-i", recording, "--ranges").splitlines()
    assert shown[:9] == [
        "\t0000000000401000 <main>:",
        "\t  401000:\td2800040 \tmov\tx0, #2",
        "\t  401004:\t94000007 \tbl\t401020 <work>",
        f"{HEAD}{'main+0x4':40} {program}",
        "\t0000000000401020 <work>:",
        "\t  401020:\t91000421 \tadd\tx1, x1, #1",
        "\t  401024:\td503201f \tnop",
        "\t  401028:\td65f03c0 \tret",
        f"{HEAD}{'work+0x8':40} {program}",
    ]
    labels = [line.split()[1] for line in shown if line.endswith(":")]
    assert labels == ["<main>:", "<work>:", "<main+0x8>:", "<main+0x4>:", "<work>:", "<main+0x8>:", "<work>:"]
    assert sum(":\t" in line for line in shown) == 17


def test_script_without_a_disassembler(retread, recording, program):
    assert retread("script", "-i", recording, "-s", SCRIPT).splitlines() == [
        "ARM CoreSight Trace Data Assembler Dump",
        f"{HEAD}{'main+0x4':40} {program}",
        *(f"{HEAD}{place:40} " for place in ("work+0x8", "main+0xc", "main+0x4", "work+0x8", "main+0x10")),
        "CPU0: CS_ETM_TRACE_ON packet is inserted",
        f"{HEAD}{'work+0x8':40} ",
        "End",
    ]


@pytest.mark.parametrize(
    "arguments, line",
    [
        (["-d", "/nowhere/aarch64-linux-gnu-objdump"], "\t  401000:\td2800040 \tmov\tx0, #2"),
        (["-d", "-k", "/dev/null"], "\t  401000:\td2800040 \tmov\tx0, #2"),
        (["--objdump=llvm-objdump-11"], "\t  401000: 40 00 80 d2  \tmov\tx0, #2"),
        (
            ["-v"],
            "Sample = { cpu: 0000 addr: 0x0000000000401020 phys_addr: 0x0000000000000000 "
            "ip: 0x0000000000401004 pid: 70 tid: 70 period: 1 time: 1500000000 }",
        ),
    ],
)
def test_script_arguments(retread, recording, arguments, line):
    shown = retread("script", "-i", recording, "-s", SCRIPT, "--", *arguments, env={"PATH": ""})
    assert shown.splitlines()[2] == line


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([SCRIPT, "--", "--start-time", "soon"], "--start-time needs a whole number, not 'soon'"),
        ([SCRIPT, "--", "--start-sample=4", "--stop-sample=4"], "must be less than --stop-sample"),
        ([SCRIPT, "--", "-x"], "--start-sample and --stop-sample, not '-x'"),
        ([SCRIPT, "--", "-k"], "-k needs a value"),
        ([SCRIPT, "--", "-d", "gdb"], "-d takes objdump or llvm-objdump"),
    ],
)
def test_refusals(retread, recording, arguments, message):
    done = retread.run("script", "-i", recording, "-s", *arguments)
    assert done.returncode != 0 and message in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "arguments, shown",
    [
        ("--start-sample 2 --stop-sample 4", ["main+0xc", "main+0x4"]),
        ("--stop-sample=1", ["main+0x4"]),
        ("--start-sample 5", ["main+0x10", "CS_ETM_TRACE_ON", "work+0x8", "End"]),
        ("--start-time 1500000001", ["End"]),
        ("--stop-time 1499999999", []),
        ("--start-time 1500000000 --stop-time 1500000001 --stop-sample 2", ["main+0x4", "work+0x8"]),
    ],
)
def test_where_the_script_starts_and_stops(retread, recording, arguments, shown):
    """As in the script, the first sample only starts a range, and a stop leaves out the last line."""
    text = retread("script", "-i", recording, "-s", SCRIPT, "--", *arguments.split())
    assert re.findall(r"\w+\+0x\w+|CS_ETM_TRACE_ON|End", text) == shown


def test_samples_are_numbered_as_in_perf_across_interrupts(retread, reference, program, path):
    trace = Etm4().start(WORK, tid=PID).atoms("E").to(MAIN + 8).exception(IRQ, MAIN + 0xC)
    trace.on().context(MAIN + 0xC).atoms("EEE").to(MAIN + 8).exception(IRQ, MAIN + 8)
    trace.on().context(MAIN + 8).atoms("EEE").to(MAIN + 8).atoms("EE")
    data = recording_of(program, config=CONTEXT_IDS)
    data.trace(frames((0x10, trace)), pid=PID)
    text = reference("script", "-i", data.write(path), "--itrace=b", "-F", "ip,addr")
    samples = [[int(address, 16) for address in line.split("=>")] for line in text.splitlines()]
    branches = [(number, ip) for number, (ip, target) in enumerate(samples) if ip and target]
    assert len(samples) > len(branches) + 4
    for number, ip in branches[1:]:
        limits = [f"--start-sample={number - 1}", f"--stop-sample={number}"]
        shown = retread("script", "-i", path, "-s", SCRIPT, "--", "-v", *limits)
        assert [int(each, 16) for each in re.findall(r" ip: (\w+)", shown)] == [ip], number


def test_limits_go_by_the_times_and_numbers_of_perf_s_samples(retread, as_perf, program, path):
    data = recording_of(program, cpus=2, config=CONTEXT_IDS | TIMESTAMPS, kernel_clock=True)
    for cpu in range(2):
        trace = Etm4().start(MAIN + 4, tid=PID).timestamp(100 + 7 * cpu)
        for time in range(150 + 7 * cpu, 400, 50):
            trace.atoms("EE").to(MAIN + 8).atoms("E").timestamp(time)
        data.trace(frames((0x10 + 2 * cpu, trace)), pid=PID, cpu=cpu)
    text = as_perf("script", "-i", data.write(path), "--itrace=b", "--ns", "-F", "cpu,time,ip,addr")
    samples = [re.match(r"\[(\d+)\] +(\S+): +(\w+)", line).groups() for line in text.splitlines()]
    expected = [
        (int(cpu), int(ip, 16), int(time.replace(".", "")), index)
        for index, (cpu, time, ip) in enumerate(samples)
        if int(ip, 16)
    ]
    shown = retread("script", "-i", path, "-s", SCRIPT, "--", "-v", "--stop-sample", len(samples) - 1)
    found = re.findall(r"cpu: (\d+) .* ip: (\w+) .* time: (\d+) index: (\d+)}", shown)
    assert len({row[2] for row in expected}) > 8
    assert [(int(cpu), int(ip, 16), int(time), int(index)) for cpu, ip, time, index in found] == expected


def test_a_mapping_with_a_file_offset(retread, program, path):
    data = EtmRecording(config=CONTEXT_IDS)
    data.mmap(PID, 0x7F0000001000, 0x1000, program, 0x1000)
    data.trace(frames((0x10, Etm4().start(0x7F0000001000, tid=PID).atoms("E"))), pid=PID)
    data.write(path)
    as_run = retread("script", "-i", path, "--ranges").splitlines()
    assert as_run[2] == "\t    7f0000001004:\t94000007 \tbl\t7f0000001020 <work>"
    as_in_file = retread("script", "-i", path, "-s", SCRIPT, "--", "-d", "objdump").splitlines()
    assert as_in_file[3] == "\t  401004:\t94000007 \tbl\t401020 <work>"


def test_thumb_encodings(retread, mixed_program, path):
    data = recording_of(mixed_program, config=CONTEXT_IDS, arch="armv7l")
    data.trace(frames((0x10, Etm4(wide=False).start(MAIN, tid=PID).atoms("EE"))), pid=PID)
    assert retread("script", "-i", data.write(path), "--ranges").splitlines()[4:9] == [
        "\t00401010 <choose>:",
        "\t  401010:\t2801      \tcmp\tr0, #1",
        "\t  401012:\tbf0c      \tite\teq",
        "\t  401014:\t2101      \tmoveq\tr1, #1",
        "\t  401016:\tf04f 0102 \tmovne.w\tr1, #2",
    ]


def test_a_range_stays_whole_while_another_cpu_runs(retread, program, path):
    data = recording_of(program, cpus=2, config=CONTEXT_IDS | TIMESTAMPS, kernel_clock=True)
    first = Etm4().start(MAIN + 8, tid=PID).atoms("N").timestamp(100).timestamp(300).timestamp(301).atoms("E")
    data.trace(frames((0x10, first)), pid=PID, cpu=0)
    data.trace(frames((0x12, Etm4().start(WORK, tid=PID).atoms("E").timestamp(200))), pid=PID, cpu=1)
    shown = retread("script", "-i", data.write(path), "--ranges").splitlines()
    columns = [line.split()[0] if line[0] == "\t" else line.split()[2] for line in shown]
    assert columns[4:] == ["[0001]", "0000000000401008", "401008:", "40100c:", "401010:", "401014:", "[0000]"]
    assert "[0000]" not in retread("script", "-i", path, "--ranges", "--cpu", "1")


def test_intel_pt(retread, path, tmp_path):
    truth = tmp_path / "path.txt"
    needs_capture()
    retread("capture", "-q", "--limit", "3000", "-o", path, "--path", truth, "--", "/bin/true")
    shown = retread("script", "-i", path, "--ranges").splitlines()
    listed = [int(line.split(":")[0], 16) for line in shown if ":\t" in line]
    assert listed == [int(line.split()[1], 16) for line in truth.read_text().splitlines()]
    assert sum(line.endswith(">:") for line in shown) >= sum(line[0] != "\t" for line in shown) > 100


def test_a_recording_without_a_trace(retread, path):
    data = EtmRecording()
    data.records.clear()
    data.comm(PID, "prog")
    done = retread.run("script", "-i", data.write(path), "--ranges")
    assert done.returncode == 1 and "holds no" in done.stderr


def test_kernel_code_comes_from_the_vmlinux_of_the_script(retread, path):
    text = 0xFFFF800008001000
    symbols = {"_text": (text, 0x20), "work": (text + 0x20, 0xC)}
    vmlinux = write_program(path.with_name("vmlinux"), symbols=symbols, base=text - 0x1000)
    data = EtmRecording(config=CONTEXT_IDS)
    data.mmap(-1, text, 0x1000, "[kernel.kallsyms]_text", text, tid=0, misc=KERNEL)
    data.trace(frames((0x10, Etm4().start(text, level=1, tid=PID).atoms("E"))), pid=PID)
    shown = retread("script", "-i", data.write(path), "-s", SCRIPT, "--", "-d", "objdump", "-k", vmlinux)
    assert shown.splitlines()[3] == "\tffff800008001004:\t94000007 \tbl\tffff800008001020 <work>"
