"""x86 programs and kernels with known addresses, and recordings of them."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import perfdata as pd
from support.pt import PtRecording
from support.toolchain import run_tool

USER_TEXT, KERNEL_TEXT, PID = 0x401000, 0xFFFFFFFF81000000, 7


@dataclass
class Program:
    path: Path
    start: int
    labels: dict

    def __getattr__(self, label):
        return self.labels[label]

    def map_into(self, data, pid=PID, **identity):
        if self.start == KERNEL_TEXT:
            name, size = "[kernel.kallsyms]_text", max(self.end_of_code - self.start, 0x10000)
            data.mmap(-1, self.start, size, name, self.start, tid=0, misc=pd.KERNEL, old=True)
        else:
            data.mmap(pid, self.start, 0x10000, self.path, 0x1000, inode=self.path.stat().st_ino, **identity)


def assemble(path, source, start=USER_TEXT, bits=64, build_id=None):
    """A label at the start of a line begins a function. An indented one only names an address."""
    if platform.machine() != "x86_64":
        pytest.skip("needs an assembler for x86")
    functions = re.findall(r"^(\w+):", source, re.M)
    text = source + "\nend_of_code:\n"
    for name, following in zip(functions, [*functions[1:], "end_of_code"], strict=True):
        text += f".globl {name}\n.type {name}, @function\n.size {name}, {following} - {name}\n"
    run_tool("as", f"--{bits}", "-o", f"{path}.o", input=text)
    options = ["-m", "elf_x86_64" if bits == 64 else "elf_i386", f"-Ttext={start:#x}", "-e", functions[0]]
    options += [f"--build-id=0x{build_id.hex()}"] if build_id else []
    symbols = run_tool("nm", f"{path}.o").splitlines()
    run_tool("ld", *options, "--discard-all", "-o", path, f"{path}.o")
    return Program(path, start, {name: start + int(at, 16) for at, _, name in map(str.split, symbols)})


def recording_of(*programs, **options):
    """A recording in which PID, called prog, has mapped PROGRAMS. Thread 8 is called worker."""
    data = PtRecording(kernel=any(program.start == KERNEL_TEXT for program in programs), **options)
    data.comm(PID, "prog")
    data.comm(PID, "worker", tid=8)
    for program in programs:
        program.map_into(data)
    return data
