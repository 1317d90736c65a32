"""Builds primes.c for any architecture, finds its true path with qemu-user, and records it."""

import re
import shutil
import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support.machine import needs_capture
from support.perfdata import CPU, IP, PERIOD, SOFTWARE, TID, TIME, Recording
from support.toolchain import run_tool

SOURCE = Path(__file__).with_name("primes.c")
PID = 4242


@dataclass(frozen=True)
class Target:
    arch: str  # as the recording's header has it
    triple: str
    qemu: str
    flags: tuple = ()
    linker: str = "ld.lld"


TARGETS = {
    "x86_64": Target("x86_64", "x86_64-linux-gnu", "x86_64"),
    "i386": Target("i686", "i686-linux-gnu", "i386"),
    "a32": Target("armv7l", "armv7a-linux-gnueabihf", "arm", ("-marm",)),
    "thumb": Target("armv7l", "armv7a-linux-gnueabihf", "arm", ("-mthumb",)),
    "aarch64": Target("aarch64", "aarch64-linux-gnu", "aarch64"),
    "ppc": Target("ppc", "powerpc-linux-gnu", "ppc"),
    # Its first ABI, in which symbols name function descriptors. lld knows only the second.
    "ppc64": Target("ppc64", "powerpc64-linux-gnu", "ppc64", linker="powerpc64le-linux-gnu-ld -m elf64ppc"),
    "ppc64le": Target("ppc64le", "powerpc64le-linux-gnu", "ppc64le"),
    "riscv64": Target("riscv64", "riscv64-linux-gnu", "riscv64", ("-mno-relax",)),
    "s390x": Target("s390x", "s390x-linux-gnu", "s390x", linker="s390x-linux-gnu-ld"),
}


class Elf:
    """The code segment and the functions of a program."""

    def __init__(self, path):
        self.file = Path(path)
        data = self.file.read_bytes()
        self.big_endian = data[5] == 2
        self.functions = {}  # name -> range of addresses
        for line in run_tool("readelf", "-sW", path).splitlines():
            fields = line.split()
            if len(fields) >= 8 and fields[3] == "FUNC":
                start = int(fields[1], 16) & ~(self._machine(data) == 40)  # Arm marks Thumb code with bit 0
                start = self._follow_descriptor(data, start)
                self.functions[fields[-1]] = range(start, start + int(fields[2], 0))
        self.build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run_tool("readelf", "-n", path))[1])
        segment = re.search(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R.E", run_tool("readelf", "-lW", path))
        self.offset, self.address, self.size = (int(number, 16) for number in segment.groups())

    def _machine(self, data):
        return struct.unpack_from(">H" if self.big_endian else "<H", data, 18)[0]

    def _follow_descriptor(self, data, address):
        if self._machine(data) != 21 or not self.big_endian:
            return address
        section = re.search(r"\.opd +\w+ +(\w+) (\w+)", run_tool("readelf", "-SW", self.file))
        return struct.unpack_from(">Q", data, address - int(section[1], 16) + int(section[2], 16))[0]

    def map_into(self, data, pid=PID, bias=0, name=None):
        slack, name = self.address % 4096, name or self.file
        data.mmap(pid, bias + self.address - slack, self.size + slack, name, self.offset - slack)
        data.build_id(name, self.build_id)


class Program(Elf):
    """primes.c, with the address of every instruction that it runs in `path`."""

    def __init__(self, target, directory):
        self.target = target
        source = shutil.copy(SOURCE, directory)
        flags = ["-O2", "-g", "-ffreestanding", "-fno-pic", "-fno-stack-protector", *target.flags]
        run_tool("clang", f"--target={target.triple}", *flags, "-c", source, "-o", directory / "primes.o")
        run_tool(
            *target.linker.split(),
            "-static",
            "--build-id=sha1",
            "-e",
            "start",
            directory / "primes.o",
            "-o",
            directory / "primes",
        )
        super().__init__(directory / "primes")

        qemu, log = f"qemu-{target.qemu}", directory / "qemu.log"
        stepping = "-one-insn-per-tb" if "-one-insn-per-tb" in run_tool(qemu, "-h") else "-singlestep"
        run_tool(qemu, stepping, "-d", "exec,nochain", "-D", log, self.file)
        self.path = [
            int(address, 16) for address in re.findall(r"^Trace.*?\[\w+/(\w+)/", log.read_text(), re.M)
        ]

    def start_recording(self, arch=""):
        """Returns a recording with one event, in the program's byte order, in which it is mapped."""
        data = Recording(self.target.arch if arch == "" else arch, self.big_endian)
        data.event("cpu-clock", IP | TID | TIME | CPU | PERIOD, type=SOFTWARE, sample_period=4000)
        data.comm(PID, "primes")
        self.map_into(data)
        return data

    def sampled(self, step=7):
        """Every STEPth instruction of the path, as (address, period, CPU)."""
        return [(address, 1000 + n % 5 * 300, n % 2) for n, address in enumerate(self.path[::step])]

    def record(self, name="perf.data", arch=""):
        data = self.start_recording(arch)
        for time, (address, period, cpu) in enumerate(self.sampled(), 1000):
            data.sample(pid=PID, time=time, ip=address, period=period, cpu=cpu)
        return data.write(self.file.with_name(name))

    def percentages(self, function):
        """What --stdio must show for the recording of record(), by address, where that is not 0.00."""
        periods = Counter()
        for address, period, _ in self.sampled():
            if address in self.functions[function]:
                periods[address] += period
        return {address: f"{100 * period / periods.total():.2f}" for address, period in periods.items()}


def assemble(directory, text, target="x86_64"):
    """Links assembly at 0x401000, starting at `top`."""
    code, program = directory / "code.o", directory / "tiny"
    run_tool("clang", f"--target={TARGETS[target].triple}", "-xassembler", "-c", "-", "-o", code, input=text)
    run_tool("ld.lld", "-static", "--build-id=sha1", "-e", "top", "-Ttext=0x401000", code, "-o", program)
    return Elf(program)


def function(name, *lines):
    """The assembly of a function."""
    return "\n".join(
        [
            f'.globl "{name}"',
            f'.type "{name}",%function',
            f'"{name}":',
            *lines,
            f'.size "{name}",.-"{name}"\n',
        ]
    )


def capture(retread, program, *options):
    """Traces PROGRAM, and returns the recording and the address of each instruction that ran."""
    data, log = program.with_suffix(".trace"), program.with_suffix(".path")
    needs_capture()
    retread("capture", "-q", "-o", data, "--path", log, *options, "--", program)
    return data, [int(line.split()[1], 16) for line in log.read_text().splitlines()]
