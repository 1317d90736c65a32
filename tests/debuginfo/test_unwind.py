"""--call-graph dwarf, on the real registers and stacks of a program that dumps its own."""

import random
import re
from pathlib import Path

import pytest
from support.perfdata import CALLCHAIN, CONTEXT_USER, IP, REGS_USER, STACK_USER, TID, TIME, Recording
from support.toolchain import needs, run_tool

SOURCE = Path(__file__).parent / "programs/dump_stack.c"
CHAIN = ["leaf", "with_alloca", "inlined", "realigned", "recursive", "recursive", "recursive"]
X86_64_MASK = 0xFF0FFF


class Dump:
    def __init__(self, program, *command):
        registers, stack, *maps = run_tool(*command).splitlines()
        self.program = program
        self.registers = [int(value, 16) for value in registers.split()]
        self.stack = bytes.fromhex(stack)
        self.maps = [line.split() for line in maps]

    def recording(self, path, arch="x86_64", abi=2, stacks=None):
        data = Recording(arch=arch, big_endian=arch == "s390x")
        mask = X86_64_MASK if len(self.registers) == 20 else (1 << len(self.registers)) - 1
        fields = IP | TID | TIME | CALLCHAIN | REGS_USER | STACK_USER
        data.event("cycles", fields, sample_regs_user=mask, sample_stack_user=8192, exclude_callchain_user=1)
        data.comm(7, "dump")
        for span, _, offset, *_, name in self.maps:
            start, end = (int(address, 16) for address in span.split("-"))
            if name.startswith("/"):
                data.mmap(7, start, end - start, name, int(offset, 16))
        for stack in stacks or [self.stack]:
            data.sample(pid=7, time=1, user_regs=self.registers, stack=stack, abi=abi)
        data.write(path)
        return path


def native_dump(directory, *flags, arguments=(), compiler="gcc"):
    run_tool(
        compiler,
        "-O2",
        "-fno-ipa-cp" if compiler == "gcc" else "-w",
        *flags,
        SOURCE,
        "-o",
        directory / "dump",
    )
    return Dump(directory / "dump", directory / "dump", *arguments)


def functions(program, path, *options):
    return [
        line.split()[1]
        for line in program("script", "-i", path, "-F", "ip,sym", *options).splitlines()
        if line
    ]


@pytest.fixture(autouse=True)
def x86_64_host():
    if not run_tool("gcc", "-dumpmachine").startswith("x86_64"):
        pytest.skip("needs an x86-64 machine")


@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_linker(retread, tmp_path, linker, position):
    needs(f"ld.{linker}")
    path = native_dump(tmp_path, "-g", f"-fuse-ld={linker}", position).recording(tmp_path / "data")
    found = functions(retread, path)
    assert found[:8] == [*CHAIN, "main"]
    assert found[-1] == "_start"


@pytest.mark.parametrize("arguments", [(), ("signal",)])
def test_the_same_as_perf(reference, tmp_path, arguments):
    path = native_dump(tmp_path, "-g", arguments=arguments).recording(tmp_path / "data")
    for options in (["-F", "ip,sym,symoff,dso"], ["-F", "ip,sym", "--no-inline"], ["--max-stack", "3"]):
        assert reference("script", "-i", path, *options)


def test_through_a_signal_frame(retread, tmp_path):
    found = functions(retread, native_dump(tmp_path, "-g", arguments=["signal"]).recording(tmp_path / "data"))
    assert found[:8] == [*CHAIN, "on_signal"]
    assert "main" in found[8:]


@pytest.mark.parametrize(
    "flags",
    [
        "-g -fno-asynchronous-unwind-tables",  # .debug_frame
        "-g -gz -fno-asynchronous-unwind-tables",
        "-g -static",
    ],
)
def test_other_tables(retread, tmp_path, flags):
    path = native_dump(tmp_path, *flags.split()).recording(tmp_path / "data")
    assert functions(retread, path)[:8] == [*CHAIN, "main"]


def test_frame_pointers_where_there_is_no_table(retread, tmp_path):
    dump = native_dump(tmp_path, "-O0", "-fno-asynchronous-unwind-tables", compiler="clang")
    expected = [name for name in CHAIN if name != "inlined"]
    assert functions(retread, dump.recording(tmp_path / "data"))[:7] == [*expected, "main"]


@pytest.mark.parametrize(
    ("triple", "arch", "abi", "flags"),
    [
        ("i686-linux-gnu", "i686", 1, "-g"),
        ("i686-linux-gnu", "x86_64", 1, "-g"),
        ("aarch64-linux-gnu", "aarch64", 2, "-g"),
        ("aarch64-linux-gnu", "aarch64", 2, "-g -mbranch-protection=pac-ret"),
        ("arm-linux-gnueabihf", "armv7l", 1, "-g -mthumb"),
        ("arm-linux-gnueabihf", "armv7l", 1, "-funwind-tables -mthumb"),
        ("arm-linux-gnueabihf", "armv7l", 1, "-funwind-tables -marm"),
        ("powerpc64le-linux-gnu", "ppc64le", 2, "-g"),
        ("riscv64-linux-gnu", "riscv64", 2, "-g"),
        ("s390x-linux-gnu", "s390x", 2, "-g"),
    ],
)
def test_other_architectures(retread, tmp_path, triple, arch, abi, flags):
    program = tmp_path / "dump"
    run_tool(f"{triple}-gcc", "-O2", "-fno-ipa-cp", "-static", *flags.split(), SOURCE, "-o", program)
    emulator = {"i686": "i386", "powerpc64le": "ppc64le"}.get(name := triple.split("-")[0], name)
    path = Dump(program, f"qemu-{emulator}", program).recording(tmp_path / "data", arch, abi)
    expected = [name for name in CHAIN if name != "inlined" or "-g" in flags.split()]
    assert functions(retread, path)[: len(expected) + 1] == [*expected, "main"]


def test_the_caller_of_an_arm64_leaf_comes_from_the_link_register(retread, tmp_path):
    program = tmp_path / "dump"
    run_tool("aarch64-linux-gnu-gcc", "-O2", "-static", SOURCE, "-o", program)
    registers = Dump(program, "qemu-aarch64", program).registers
    main = int(re.search(r"(\w+) T main", run_tool("aarch64-linux-gnu-nm", program))[1], 16)
    data = Recording(arch="aarch64")
    data.event("cycles", IP | TID | CALLCHAIN | REGS_USER, sample_regs_user=1 << 30)
    data.mmap(7, 0x400000, 0x100000, program)
    data.sample(pid=7, callchain=[CONTEXT_USER, registers[32], main + 4], user_regs=[registers[30]])
    data.write(tmp_path / "data")
    assert [name.split(".")[0] for name in functions(retread, tmp_path / "data")] == [
        "leaf",
        "with_alloca",
        "main",
    ]


def test_a_short_stack_gives_the_start_of_the_chain(retread, tmp_path):
    dump = native_dump(tmp_path, "-g")
    assert functions(retread, dump.recording(tmp_path / "data", stacks=[dump.stack[:8]])) == CHAIN[:2]


def test_a_missing_program_is_named(retread, tmp_path):
    dump = native_dump(tmp_path)
    path = dump.recording(tmp_path / "data")
    dump.program.unlink()
    assert f"{dump.program}: call chains end where they reach it" in retread.run("script", "-i", path).stderr


def test_damaged_tables_and_stacks_do_no_harm(retread, tmp_path):
    dump = native_dump(tmp_path)
    chance = random.Random(1)
    words = [dump.stack[i : i + 8] for i in range(0, len(dump.stack), 8)]
    stacks = [dump.stack, *(b"".join(chance.choices(words, k=200)) for _ in range(50))]
    path = dump.recording(tmp_path / "data", stacks=stacks)
    section = re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", run_tool("readelf", "-SW", dump.program))
    original = dump.program.read_bytes()
    for _ in range(30):
        damaged = bytearray(original)
        for _ in range(12):
            damaged[int(section[1], 16) + chance.randrange(int(section[2], 16))] = chance.randrange(256)
        dump.program.write_bytes(damaged)
        assert functions(retread, path).count("leaf") >= len(stacks)
