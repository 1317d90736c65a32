"""retread check: what a recording holds, and a cause and a remedy for all that it lacks."""

import subprocess

import pytest
from support import perfdata as pd
from support.arm_programs import PID as ARM_PID
from support.arm_programs import loop, recording_of, write_program
from support.elf import PAGE, TEXT, elf, functions, put
from support.etm import frames
from support.names import ID, KERNEL_TEXT, OTHER_ID, Sampled, jit_load, jitdump
from support.pt import BRANCHES, EXPLICIT, Packets, PtRecording

# Fourteen one-byte instructions and an indirect jump, again and again.
CODE = (b"\x90" * 14 + b"\xff\xe0") * 256
LIBRARY, GENERATED = 0x7F0000001000, 0x7E0000000000
SUPPLY = (
    "  Remedy: copy the recorded file to its path under a directory and give --symfs DIR, "
    "or run 'retread bundle' where the recording was made"
)


@pytest.fixture
def program(tmp_path):
    return put(tmp_path / "prog", elf(functions("main", "work"), code=CODE, build_id=ID))


@pytest.fixture
def check(retread, tmp_path):
    """The lines of the report, with DIR for the test's directory."""

    def run(data, *options, status=0):
        put(tmp_path / "perf.data", data if isinstance(data, bytes) else data.to_bytes())
        done = retread.run("check", *options, cwd=tmp_path, stdin=subprocess.DEVNULL)
        assert (done.returncode, done.stderr if status == 0 else "") == (status, "")
        return done.stdout.replace(str(tmp_path), "DIR").splitlines()

    return run


def problems(report):
    return report[report.index("Problems") + 1 :]


def traced(program, *stretches, **options):
    """Each stretch starts at an address, and jumps to each of the others in turn."""
    data = PtRecording(EXPLICIT | BRANCHES, **options)
    data.comm(7, "prog")
    data.mmap(7, TEXT, PAGE, program, PAGE, build_id=ID)
    trace = Packets()
    for first, *targets in stretches:
        trace.sync().begin(first)
        for target in targets:
            trace.tip(target)
        trace.end()
    return data, trace


def test_whole_trace(check, program):
    data, trace = traced(program, [TEXT, TEXT + 0x10, TEXT + 0x10, TEXT + 0x20])
    assert check(data.add(trace), "--strict") == [
        "Recording  perf.data, 4 records",
        "Made on    host builder, Linux 6.12.0-built, x86_64",
        "Covers     1 thread in 1 process",
        "Events     intel_pt//",
        "           dummy",
        "Trace      Intel PT, 40 bytes",
        "Decoded    60 instructions, 0 gaps",
        "",
        "Instructions    Gaps   Named  Code     Symbols  File",
        "          60       0   75.0%  found    found    DIR/prog",
        "",
        "No problems.",
    ]


def test_samples(check, program):
    data = Sampled(pd.CALLCHAIN).program(program, ID).program("/opt/caller.so", ID, LIBRARY)
    data.at(TEXT, TEXT + 0x10, callchain=[pd.CONTEXT_USER, LIBRARY]).at(TEXT + 0x20, 0x1234, tid=5)
    assert check(data)[2:] == [
        "Covers     2 threads in 1 process, from 1.000003000 to 1.000006000",
        "Events     cycles, 4 samples with call chains",
        "Named      2 of 4 samples (50.0%)",
        "Trace      none",
        "",
        "   Samples   Named  Code     Symbols  File",
        "         3   66.6%  found    found    DIR/prog",
        "         0       -  missing  missing  /opt/caller.so",
        "",
        "Problems",
        "- 1 sample without a name: DIR/prog has no symbol at their addresses",
        "",
        "- 1 sample outside every mapping: the records of the mappings were lost, or the kernel's addresses "
        "were hidden",
        "  Remedy: record with a larger buffer (-m), and as root if the kernel matters",
        "",
        f"- cannot read /opt/caller.so: No such file or directory (recorded build ID {ID.hex()})",
        SUPPLY,
    ]


def test_stripped_program(check, program):
    put(program, elf(dynamic=functions("exported"), build_id=ID))
    assert check(Sampled().program(program, ID).at(TEXT, TEXT + 0x10))[-5:] == [
        "         2   50.0%  found    stripped DIR/prog",
        "",
        "Problems",
        "- 1 sample without a name: DIR/prog has no symbol at their addresses, as it is stripped",
        "  Remedy: install its debug package, or set DEBUGINFOD_URLS",
    ]


def test_missing_and_mismatched_programs_share_a_remedy_that_works(check, program, tmp_path):
    data, trace = traced(program, [TEXT], *[[LIBRARY + 0x10 * n] for n in range(5)])
    data.mmap(7, LIBRARY, PAGE, "/opt/lib.so", PAGE, build_id=ID)
    data.add(trace)
    original = program.read_bytes()
    put(program, elf(code=CODE, build_id=OTHER_ID))
    report = check(data, "--strict", status=1)
    assert "Decoded    0 instructions, 6 gaps" in report
    assert problems(report) == [
        f"- 5 gaps: cannot read /opt/lib.so: No such file or directory (recorded build ID {ID.hex()})",
        *(f"    prog 7, address {LIBRARY + 0x10 * n:#x}" for n in range(3)),
        "    and 2 more; --all lists them",
        f"- 1 gap: DIR/prog has another build ID, {OTHER_ID.hex()} (recorded build ID {ID.hex()})",
        "    prog 7, address 0x401000",
        SUPPLY,
    ]
    assert sum(line.startswith("    prog 7,") for line in check(data, "--all")) == 6

    for path in (program, "/opt/lib.so"):
        put(tmp_path / f"root{path}", original)
    assert "Decoded    90 instructions, 0 gaps" in check(data, "--strict", "--symfs", "root")


def test_overflow(check, program):
    data, trace = traced(program)
    trace.sync().begin(TEXT).tip(TEXT + 0x10).overflow().fup(TEXT + 0x20).end()
    cause, _, remedy = problems(check(data.add(trace)))
    assert cause == "- 1 gap: Overflow packet: the processor made trace faster than it could store it"
    assert remedy.startswith("  Remedy: record with fewer timing packets")


def test_lost_trace_is_told_once(check, program):
    data, trace = traced(program, [TEXT])
    data.aux(0, 32, flags=1, pid=7, time=5000)
    assert problems(check(data.add(trace))) == [
        "- 1 gap: Lost trace data: the buffer filled up",
        "    prog 7 at 0.000005000",
        "  Remedy: record with a larger one (perf record -m,128M)",
    ]


def test_lost_records_and_throttling(check, program):
    data = Sampled().program(program, ID).at(TEXT)
    data.record("LOST", data.words([100, 17]), time=data.tick())
    data.record("THROTTLE", data.words([0, 100, 100]), time=data.tick())
    text = "\n".join(problems(check(data)))
    assert "the kernel lost 17 records" in text and "Remedy: record with a larger buffer" in text
    assert "1 pause in sampling" in text and "Remedy: lower the frequency" in text


def test_jit_code(check, program, tmp_path):
    data, trace = traced(program, [TEXT, GENERATED])
    data.mmap(7, GENERATED, PAGE, "//anon", GENERATED)
    cause, place, remedy = problems(check(data.add(trace)))[:3]
    assert cause == "- 1 gap: code that was generated at run time (/tmp/perf-7.map) is in no file"
    assert place == f"    prog 7, address {GENERATED:#x}"
    assert remedy == (
        "  Remedy: have the runtime write a jitdump file, and set JITDUMP_USE_ARCH_TIMESTAMP=1, "
        "so that the runtime logs TSC times, as Intel PT does"
    )

    data, trace = traced(program, [TEXT, GENERATED, GENERATED + 0x10])
    loads = (jit_load(1, n, f"f{n}", GENERATED + 0x10 * n, CODE[:16]) for n in range(2))
    data.mmap(7, LIBRARY, PAGE, put(tmp_path / "jit-7.dump", jitdump(*loads)))
    assert "          30       0  100.0%  found    found    [JIT code]" in check(data.add(trace))


def test_kernel_without_kcore(check, program, tmp_path):
    data, trace = traced(program, [TEXT, KERNEL_TEXT], kernel=True)
    data.mmap(-1, KERNEL_TEXT, PAGE, "[kernel.kallsyms]_text", KERNEL_TEXT, tid=0, misc=pd.KERNEL, old=True)
    assert problems(
        check(data.add(trace), "--kallsyms", put(tmp_path / "list", f"{KERNEL_TEXT:x} T _text"))
    ) == [
        "- 1 gap: the kernel's code is not on this machine",
        f"    prog 7, address {KERNEL_TEXT:#x}",
        "  Remedy: record with 'perf record --kcore', or give --vmlinux FILE",
    ]
    kernel = put(tmp_path / "kernel", elf(functions("_text"), text=KERNEL_TEXT, code=CODE))
    assert "Decoded    30 instructions, 0 gaps" in check(data, "--strict", "--vmlinux", kernel)


@pytest.mark.parametrize(("address", "remedy"), [(KERNEL_TEXT, "--kcore"), (LIBRARY, "--per-thread")])
def test_unmapped_code(check, program, address, remedy):
    data, trace = traced(program, [TEXT, address], kernel=True)
    lines = problems(check(data.add(trace)))
    assert "no record maps" in lines[0] and lines[2].endswith(remedy)


def test_coresight(check, tmp_path):
    data = recording_of(write_program(tmp_path / "prog"))
    data.trace(frames((0x10, loop(tid=ARM_PID))), pid=ARM_PID)
    report = check(data)
    assert report[4].startswith("Trace      Arm CoreSight, ")
    assert report[5] == "Decoded    14 instructions, 0 gaps"


def test_trace_of_a_kind_that_is_not_decoded(check, program):
    data = Sampled().program(program, ID)
    data.auxtrace_info(6, [0, 0])
    data.auxtrace(bytes(64))
    report = check(data.at(TEXT))
    assert report[4:7] == ["Named      1 of 1 sample (100.0%)", "Trace      HiSilicon PTT, 64 bytes", ""]
    assert "which retread does not decode" in problems(report)[0]


def test_recording_that_is_cut_short(check, program):
    report = check(Sampled().program(program, ID).at(TEXT, TEXT, TEXT).to_bytes(pipe=True)[:-8], status=1)
    assert "Named      2 of 2 samples (100.0%)" in report
    assert "cut short" in problems(report)[0]


def test_control_characters(check):
    data = Sampled(host="a\x1b[2J").program("/b\x1b[2J\n").at(TEXT)
    report = check(data)
    assert "\x1b" not in "".join(report)
    assert r"         1    0.0%  missing  missing  /b\x1b[2J\x0a" in report


def test_full_disk(retread, program, tmp_path):
    with open("/dev/full", "w") as full:
        done = retread.run("check", "-i", Sampled().write(tmp_path / "perf.data"), stdout=full)
    assert done.returncode == 1 and "No space left on device" in done.stderr
