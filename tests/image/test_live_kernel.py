"""The running kernel's code, from a mock of /proc in a mount namespace."""

import os
import struct

import pytest
from support.elf import PAGE, elf, functions, put
from support.machine import needs_namespaces
from support.names import ID, KERNEL_TEXT, MODULE_TEXT, OTHER_ID, UNKNOWN, Sampled
from support.perfdata import KERNEL
from support.program import Program
from support.pt import BRANCHES, EXPLICIT, Packets, PtRecording
from support.toolchain import run_tool

FAR = 1 << 36  # the real file is mostly empty too
BPF, DATA = MODULE_TEXT + 0x100000, KERNEL_TEXT + 0x200000
BPF_NAME = "bpf_prog_0123456789abcdef_filter"
PRIVATE = b"what the kernel holds as data"
FIELDS = "ip,sym,dso,insn"

# Sanitizers need the process's own directory.
ENTER = """#!/bin/sh
exec unshare -rm sh -c 'mount --rbind /proc "$0/real" && ln -sf "$0/real/self" "$0/real/$$" "$0/proc" &&
    mount --bind "$0/proc" /proc && mount --bind "$0/sys" /sys/kernel && exec "$@"' '{}' '{}' "$@"
"""


def boot(place, text=KERNEL_TEXT, module=MODULE_TEXT, build_id=ID):
    put(place / "sys/notes", struct.pack("<III4s", 4, len(build_id), 3, b"GNU") + build_id)
    put(place / "proc/modules", f"ext4 {PAGE} 0 - Live {module:#x}\n")
    put(
        place / "proc/kallsyms",
        f"{text:x} T _text\n{text + 0x10:x} T schedule\n{text + PAGE:x} T _etext\n{DATA:x} D jiffies\n"
        f"{module:x} t ext4_open\t[ext4]\n{BPF:x} t {BPF_NAME}\t[bpf]\n",
    )
    segments = [(KERNEL_TEXT, FAR, 1 << 29), (MODULE_TEXT, FAR + (1 << 30), 1 << 29)]
    head = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQI6H", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0
    )
    for address, offset, size in segments:
        head += struct.pack("<II6Q", 1, 7, offset, address, 0, size, size, PAGE)
    with put(place / "proc/kcore", head).open("r+b") as core:
        code = {text + 0x10: b"\xfb\xc3", module: b"\xfa", BPF: b"\xf4", DATA: PRIVATE}
        for address, contents in code.items():
            core.seek(
                FAR
                + address
                - KERNEL_TEXT
                + ((1 << 30) - (MODULE_TEXT - KERNEL_TEXT)) * (address >= MODULE_TEXT)
            )
            core.write(contents)
        core.truncate(FAR + (1 << 31))


def booted(program, place):
    """PROGRAM, run on the mock machine."""
    needs_namespaces()
    (place / "real").mkdir(exist_ok=True)
    wrapper = put(place / f"run-{program.path.name}", ENTER.format(place, program.path))
    wrapper.chmod(0o755)
    return Program(wrapper, place)


@pytest.fixture
def live(retread, tmp_path):
    boot(tmp_path)
    yield booted(retread, tmp_path)
    (tmp_path / "proc/kcore").unlink(missing_ok=True)


@pytest.fixture
def lines(live, tmp_path):
    def run(data, *options, fields=FIELDS):
        done = live.run("script", "-i", data.write(tmp_path / "perf.data"), "-F", fields, *options)
        assert done.returncode == 0, done.stderr
        run.warnings = done.stderr
        return [" ".join(line.split()[1:]) for line in done.stdout.splitlines()]

    return run


def sampled(build_id=ID, **origin):
    data = Sampled(**origin).kernel(build_id=build_id).module("[ext4]")
    data.ksymbol(BPF, 0x40, BPF_NAME, time=data.tick())
    return data.at(KERNEL_TEXT + 0x10, MODULE_TEXT, BPF)


RUNNING = [
    "schedule ([kernel.kallsyms]) insn: fb",
    "ext4_open ([kernel.kallsyms]) insn: fa",
    f"{BPF_NAME} ({BPF_NAME}) insn: f4",
]


@pytest.mark.parametrize("known_by", ["build ID", "host", "address", "option"])
def test_code_of_the_running_kernel(lines, known_by):
    origin = {"release": os.uname().release, "host": os.uname().nodename if known_by == "host" else "other"}
    data = sampled(None, **origin) if known_by in ("host", "address") else sampled()
    assert lines(data, *["--kallsyms", "/proc/kallsyms"] * (known_by == "option")) == RUNNING
    assert lines.warnings == ""


def test_text_is_perfs(live, perf, tmp_path):
    data = Sampled().kernel(build_id=ID).module("[ext4]")
    data.at(KERNEL_TEXT, KERNEL_TEXT + 0x10, MODULE_TEXT, DATA)
    command = ["script", "-i", data.write(tmp_path / "perf.data"), "-F", "ip,sym,symoff,dso,dsoff"]
    # perf places the first sample before it has read the file, and so gets that one wrong.
    assert live(*command).splitlines()[1:] == booted(perf, tmp_path)(*command).splitlines()[1:]
    assert f"schedule+0x0 (/proc/kcore+{FAR + 0x10:#x})" in live(*command)


def test_list_in_the_cache_does_not_hide_it(lines, tmp_path):
    put(tmp_path / f".debug/[kernel.kallsyms]/{ID.hex()}/kallsyms", (tmp_path / "proc/kallsyms").read_text())
    assert lines(sampled()) == RUNNING


def test_another_kernel_gives_nothing(lines):
    assert lines(sampled(OTHER_ID), fields="ip,sym,insn") == [UNKNOWN, UNKNOWN, BPF_NAME]


def test_another_boot_gives_only_names(lines, tmp_path):
    boot(tmp_path, text=KERNEL_TEXT + 0x100000)
    assert lines(sampled())[0] == "schedule ([kernel.kallsyms])"
    assert "the machine has been restarted since the recording" in lines.warnings


def test_what_has_been_loaded_since_is_not_used(lines, tmp_path):
    boot(tmp_path, module=MODULE_TEXT + PAGE)
    data = Sampled().kernel(build_id=ID)
    data.mmap(-1, MODULE_TEXT, 4 * PAGE, "[ext4]", tid=0, misc=KERNEL, old=True)
    data.ksymbol(BPF, 0x40, "bpf_prog_fedcba9876543210_earlier", time=data.tick())
    data.at(MODULE_TEXT + PAGE, BPF)
    assert lines(data, fields="ip,sym,insn") == [UNKNOWN, "bpf_prog_fedcba9876543210_earlier"]
    assert "--kcore" in lines.warnings


@pytest.mark.parametrize("contents", [None, b"", b"\x7fELF" + bytes(100)], ids=["absent", "empty", "odd"])
def test_names_remain_without_it(lines, tmp_path, contents):
    (tmp_path / "proc/kcore").unlink()
    if contents is not None:
        put(tmp_path / "proc/kcore", contents)
    assert lines(sampled())[:2] == ["schedule ([kernel.kallsyms])", "ext4_open ([ext4])"]
    assert ("cannot read /proc/kcore" in lines.warnings) == (contents is not None)


def test_bundle_holds_the_code_and_no_data(live, retread, tmp_path):
    sampled().at(DATA).write(tmp_path / "perf.data")
    command = ["script", "-F", FIELDS + ",dsoff"]
    live("bundle", "-o", "packed.zst", cwd=tmp_path)
    assert retread(*command, "-i", "packed.zst", cwd=tmp_path) == live(*command, cwd=tmp_path)
    run_tool("zstd", "-dq", tmp_path / "packed.zst")
    unpacked = (tmp_path / "packed").read_bytes()
    assert b"\xfb\xc3" in unpacked and PRIVATE not in unpacked and len(unpacked) < 32 * PAGE


def test_trace_follows_the_patched_code_and_not_vmlinux(live, tmp_path):
    put(tmp_path / "vmlinux", elf(functions("_text", "schedule"), text=KERNEL_TEXT, build_id=ID))
    data = PtRecording(EXPLICIT | BRANCHES, kernel=True)
    data.comm(7, "prog")
    data.mmap(-1, KERNEL_TEXT, PAGE, "[kernel.kallsyms]_text", KERNEL_TEXT, tid=0, misc=KERNEL, old=True)
    data.build_id("[kernel.kallsyms]", ID, KERNEL)
    data.add(Packets().sync().begin(KERNEL_TEXT + 0x10).end()).write(tmp_path / "perf.data")
    output = live("script", "--itrace=i1i", "-F", "ip,insn", cwd=tmp_path)
    assert [line.split()[-1] for line in output.splitlines()] == ["fb", "c3"]
