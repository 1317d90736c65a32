"""Traces of the kernel: where its code comes from, and code that changes while it is traced."""

import shutil
import struct

import pytest
from support import perfdata as pd
from support import pt
from support.pt_programs import KERNEL_TEXT, PID, assemble, recording_of
from support.pt_script import PLACE

ID = bytes(range(20))
MODULE, BPF = 0xFFFFFFFFC0000000, 0xFFFFFFFFC0100000
SOURCE = """
_text:
    nop
entry:
    .byte 0x66, 0x90    # a place to patch
    call *%rax
    leave_: sysretq
helper:
    ret
__switch_to:
    ret
schedule:
    call __switch_to
    sysretq
switch_stacks:
    push %rbp
    jmp __switch_to
leave_early:
    jne helper
_etext:
    nop
"""
SYSTEM_CALL = ["main+0xa", "entry+0x0", "entry+0x2", "helper+0x0", "entry+0x4"]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("kernel") / "vmlinux", SOURCE, KERNEL_TEXT, build_id=ID)


def system_call(prog, kernel, target, trace=None, time=1000, shift=0):
    """The kernel calls TARGET, which returns."""
    trace = (trace or pt.Packets().sync(tsc=time)).time(time).begin(prog.again + 9).tip(kernel.entry + shift)
    return trace.tip(target).tnt("T").tip(prog.after).fup(prog.after).end()


def kcore_directory(directory, data, kernel, shift=0, module=b""):
    """What perf record --kcore leaves."""
    segments = [(KERNEL_TEXT + shift, kernel.path.read_bytes()[0x1000:0x2000]), (MODULE, module)]
    core = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2, 64, 0, 0)
    for page, (address, _) in enumerate(segments, 1):
        core += struct.pack("<IIQQQQQQ", 1, 7, page << 12, address, 0, 0x1000, 0x1000, 0x1000)
    names = [f"{kernel.labels[name] + shift:x} T {name}\n" for name in ("_text", "entry", "helper", "_etext")]
    files = directory / "kcore_dir"
    files.mkdir(parents=True)
    (files / "kcore").write_bytes(
        b"".join(part.ljust(0x1000, b"\0") for part in [core, *dict(segments).values()])
    )
    (files / "kallsyms").write_text("".join(names) + f"{MODULE:x} t probe\t[driver]\n")
    (files / "modules").write_text(f"driver 4096 0 - Live {MODULE:#x}\n")
    data.write(directory / "data")
    return directory


def test_vmlinux(script, prog, kernel):
    data = recording_of(prog, kernel).add(system_call(prog, kernel, kernel.helper))
    assert script(data, "i0nse", "-k", kernel.path) == SYSTEM_CALL
    assert [line.rsplit(" ", 1)[0] for line in script(data, "b", "-k", kernel.path, fields="flags,ip")] == [
        *("tr strt", "syscall", "call", "return", "sysret", "tr end async")
    ]


def test_build_id_cache(script, prog, kernel, tmp_path):
    data = recording_of(prog, kernel).add(system_call(prog, kernel, kernel.helper))
    data.build_id("[kernel.kallsyms]", ID, misc=pd.KERNEL)
    assert "code 5" in script(data, "i0nse")[1]
    assert "--kcore" in script.warnings and "--vmlinux" in script.warnings
    cached = tmp_path / ".debug/.build-id" / ID.hex()[:2] / ID.hex()[2:] / "elf"
    cached.parent.mkdir(parents=True)
    shutil.copy(kernel.path, cached)
    script.env = {"HOME": str(tmp_path)}
    assert script(data, "i0nse") == SYSTEM_CALL


@pytest.mark.parametrize("source", ["kcore", "vmlinux"])
def test_kernel_at_a_random_address(script, prog, kernel, tmp_path, source):
    shift = 0x2A000000
    data = pt.PtRecording(kernel=True)
    prog.map_into(data)
    start = KERNEL_TEXT + shift
    data.mmap(-1, start, 0x1000, "[kernel.kallsyms]_text", start, tid=0, misc=pd.KERNEL, old=True)
    data.add(system_call(prog, kernel, kernel.helper + shift, shift=shift))
    if source == "kcore":
        assert script(kcore_directory(tmp_path / "perf", data, kernel, shift), "i0nse") == SYSTEM_CALL
    else:
        assert script(data, "i0nse", "-k", kernel.path) == SYSTEM_CALL


def test_module_in_kcore(script, prog, kernel, tmp_path):
    data = recording_of(prog, kernel)
    data.mmap(-1, MODULE, 0x1000, "/lib/modules/driver.ko", tid=0, misc=pd.KERNEL, old=True)
    data.add(system_call(prog, kernel, MODULE))
    lines = script(kcore_directory(tmp_path / "perf", data, kernel, module=b"\x90\xc3"), "i0nse")
    assert lines == [*SYSTEM_CALL[:3], "probe+0x0", "probe+0x1", "entry+0x4"]


def test_module_in_its_file(script, prog, kernel, tmp_path):
    assemble(tmp_path / "driver", "probe:\n nop\n ret")
    data = recording_of(prog, kernel)
    module = (tmp_path / "driver.o").rename(tmp_path / "driver.ko")
    data.mmap(-1, MODULE, 0x1000, module, tid=0, misc=pd.KERNEL, old=True)
    data.add(system_call(prog, kernel, MODULE))
    lines = script(data, "i0nse", "-k", kernel.path)
    assert lines == [*SYSTEM_CALL[:3], "probe+0x0", "probe+0x1", "entry+0x4"]


@pytest.mark.parametrize("source", ["kcore", "vmlinux"])
def test_text_pokes_apply_from_their_time(script, prog, kernel, tmp_path, source):
    data = recording_of(prog, kernel)
    data.text_poke(kernel.entry, b"\x66\x90", b"\xeb\x02", time=1500, event=data.events[1])
    data.text_poke(kernel.entry, b"\xeb\x02", b"\x66\x90", time=2500, event=data.events[1])
    trace = system_call(prog, kernel, kernel.helper)
    trace.time(2000).begin(prog.again + 9).tip(kernel.entry).tip(prog.after).fup(prog.after).end()
    data.add(system_call(prog, kernel, kernel.helper, trace, 3000))
    if source == "kcore":
        lines = script(kcore_directory(tmp_path / "perf", data, kernel), "i0nse")
    else:
        lines = script(data, "i0nse", "-k", kernel.path)
    assert lines == [*SYSTEM_CALL, "main+0xa", "entry+0x0", "entry+0x4", *SYSTEM_CALL]


def test_trampoline_is_known_from_its_text_poke(script, prog, kernel):
    data = recording_of(prog, kernel)
    for time, code in ((500, b"\x90\xc3"), (1500, b"\x66\x90\xc3")):
        data.ksymbol(BPF, len(code), "ftrace_trampoline", kind=2, time=time, event=data.events[1])
        data.text_poke(BPF, b"", code, time=time + 1, event=data.events[1])
        data.ksymbol(BPF, len(code), "ftrace_trampoline", 2, True, time=time + 900, event=data.events[1])
    data.add(system_call(prog, kernel, BPF, system_call(prog, kernel, BPF), 2000))
    assert [line for line in script(data, "i0nse", "-k", kernel.path) if line not in SYSTEM_CALL] == [
        f"ftrace_trampoline+{offset:#x}" for offset in (0, 1, 0, 2)
    ]


def test_bpf_program_is_known_from_the_header(script, prog, kernel):
    code, name = b"\x31\xc0\xc3", "bpf_prog_0123456789abcdef_filter"
    info = bytearray(232)  # struct bpf_prog_info, whose arrays follow it
    struct.pack_into("<II8sIIQ", info, 0, 1, 42, bytes.fromhex("0123456789abcdef"), len(code), 0, 0)
    struct.pack_into("<IIQQ", info, 104, 1, 1, 8, 16)
    arrays = pd.padded(code) + struct.pack("<QQ", BPF, len(code))
    data = recording_of(prog, kernel)
    data.feature("BPF_PROG_INFO", struct.pack("<IIIQ", 1, len(info), len(arrays), 0b11001) + info + arrays)
    data.ksymbol(BPF, len(code), name, time=500, event=data.events[1])
    data.record("BPF_EVENT", struct.pack("<HHI8s", 1, 0, 42, info[8:16]), time=501, event=data.events[1])
    data.add(system_call(prog, kernel, BPF))
    lines = script(data, "i0nse", "-k", kernel.path, like_perf=False)  # perf needs libbpf for it
    assert lines == [*SYSTEM_CALL[:3], f"{name}+0x0", f"{name}+0x2", "entry+0x4"]


@pytest.mark.parametrize("recorded", [True, False])
def test_thread_changes_where_the_kernel_switches(script, prog, kernel, recorded):
    data = recording_of(prog, kernel, switches=pt.CPU_WIDE)
    data.itrace_start(PID, time=900)
    trace = pt.Packets().sync(tsc=1000).begin(prog.again + 9)
    for time, (old, new) in ((2000, (7, 8)), (3000, (8, 7))):
        if recorded or old == 7:
            data.switch(True, (PID, new), pid=PID, tid=old, time=time - 10)
            data.switch(False, (PID, old), pid=PID, tid=new, time=time + 500)
        trace.time(time).tip(kernel.schedule).tnt("T").time(time + 600).tip(prog.again + 9)
    lines = script(data.add(trace), "i0nse", "-k", kernel.path, fields=f"tid,{PLACE}", like_perf=recorded)
    last = 7 if recorded else 8
    assert lines == [
        *("7 main+0xa", "7 schedule+0x0", "8 __switch_to+0x0", "8 schedule+0x5"),
        *("8 main+0xa", "8 schedule+0x0", f"{last} __switch_to+0x0", f"{last} schedule+0x5"),
    ]


def test_only_the_branch_to_a_switch_that_was_not_announced_has_an_estimated_time(script, prog, kernel):
    data = recording_of(prog, kernel, switches=pt.CPU_WIDE)
    data.itrace_start(PID, time=900)
    data.switch(False, (PID, 8), pid=PID, tid=PID, time=900)
    trace = pt.Packets().sync(tsc=1000).begin(kernel.switch_stacks).tip(kernel.leave_).end()
    lines = script(data.add(trace), "i0nse", "-k", kernel.path, fields=f"time,{PLACE}")
    assert lines[:2] == ["0.000001000: switch_stacks+0x0", "0.000001004: switch_stacks+0x1"]


def test_after_a_gap_the_kernel_never_returns_to_a_call_of_the_program(script, prog, kernel):
    trace = pt.Packets().sync(tsc=1000)
    trace.begin(prog.work).tnt("T").end()
    for _ in range(3):  # code that has run before takes the fast path
        trace.overflow().fup(prog.work).fup(prog.leaf).tip(kernel.leave_early).tnt("TT").end()
    lines = script(recording_of(prog, kernel).add(trace), "be", "-k", kernel.path, like_perf=False)
    assert sum("unknown caller" in line for line in lines) == 3
