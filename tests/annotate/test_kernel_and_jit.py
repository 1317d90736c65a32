"""Code that is not in an ordinary program."""

import re
import struct

import pytest
from annotate.listings import by_name
from annotate.programs import PID, TARGETS, function
from support.perfdata import KERNEL, Recording
from support.toolchain import run_tool

LINKED = 0xFFFFFFFF81000000
RUNNING = LINKED + 0x3A00000  # moved by KASLR
MODULE = 0xFFFFFFFFC0100000
LOOP = ("1: dec %ecx", "jne 1b", "ret")


def compile_object(path, text):
    run_tool("clang", "--target=x86_64-linux-gnu", "-xassembler", "-c", "-", "-o", path, input=text)
    return path


@pytest.fixture
def kernel(tmp_path):
    """A recording in which the kernel is mapped."""
    code = compile_object(
        tmp_path / "kernel.o", function("_text", "call spin", "ret") + function("spin", *LOOP)
    )
    run_tool("ld.lld", "-static", "-e", "_text", f"-Ttext={LINKED:#x}", code, "-o", tmp_path / "vmlinux")
    data = Recording()
    data.event()
    data.mmap(-1, RUNNING, 0x1000, "[kernel.kallsyms]_text", RUNNING, misc=KERNEL, old=True)
    return data


def add_samples(data, addresses, **fields):
    for address in addresses:
        data.sample(pid=PID, time=5000, ip=address, **fields)


def test_kernel(retread, kernel, tmp_path):
    add_samples(kernel, [RUNNING, RUNNING + 6, RUNNING + 8, RUNNING + 8, RUNNING + 8], misc=KERNEL)
    data = kernel.write(tmp_path / "perf.data")
    listings = by_name(retread("annotate", "--stdio", "-i", data, "-k", tmp_path / "vmlinux"))
    assert "Disassembly of vmlinux for" in listings["spin"].heading
    assert listings["spin"].hot() == {LINKED + 6: "25.00", LINKED + 8: "75.00"}
    assert listings["_text"].lines[LINKED].text == "call ffffffff81000006 <spin>"


def test_kernel_with_symbols_but_no_code(retread, kernel, tmp_path):
    add_samples(kernel, [RUNNING + 6], misc=KERNEL)
    (tmp_path / "kallsyms").write_text(
        f"{RUNNING:x} T _text\n{RUNNING + 6:x} T spin\n{RUNNING + 11:x} T _etext\n"
    )
    data = kernel.write(tmp_path / "perf.data")
    done = retread.run("annotate", "--stdio", "-i", data, "--kallsyms", tmp_path / "kallsyms")
    assert (done.returncode, done.stdout) == (1, "")
    assert "the code of no function could be read" in done.stderr and "--vmlinux" in done.stderr


def test_module(retread, kernel, tmp_path):
    module = compile_object(tmp_path / "disk.ko", function("probe", "ret") + function("poll", *LOOP))
    kernel.mmap(-1, MODULE, 0x1000, module, misc=KERNEL, old=True)
    add_samples(kernel, [MODULE + 1, MODULE + 3], misc=KERNEL)
    data = kernel.write(tmp_path / "perf.data")
    (poll,) = by_name(retread("annotate", "--stdio", "-i", data, "-k", tmp_path / "vmlinux")).values()
    assert "Disassembly of disk.ko for" in poll.heading
    assert poll.hot() == {1: "50.00", 3: "50.00"}
    assert poll.lines[3].text == "jne 1 <poll>"


def test_kernel_and_module_from_a_copy_of_kcore(retread, kernel, tmp_path):
    module, copies = RUNNING + 0x2000, tmp_path / "perf.data/kcore_dir"
    copies.mkdir(parents=True)
    text = function("_text", *LOOP) + ".org 0x2000\n" + function("poll", "call _text", "ret")
    code = compile_object(tmp_path / "memory.o", text)
    run_tool("ld.lld", "-s", "-e", "_text", f"-Ttext={RUNNING:#x}", code, "-o", copies / "kcore")
    (copies / "kallsyms").write_text(
        f"{RUNNING:x} T _text\n{RUNNING + 5:x} T _etext\n"
        f"{module:x} t poll\t[disk]\n{module + 6:x} t end\t[disk]\n"
    )
    (copies / "modules").write_text(f"disk 4096 0 - Live {module:#x}\n")
    kernel.mmap(-1, module, 0x1000, "/lib/modules/disk.ko", misc=KERNEL, old=True)
    add_samples(kernel, [RUNNING + 2, module], misc=KERNEL)
    kernel.write(tmp_path / "perf.data/data")
    listings = by_name(retread("annotate", "--stdio", "-i", tmp_path / "perf.data"))
    assert listings["_text"].hot() == {RUNNING + 2: "100.00"}
    assert listings["poll"].lines[module].text == f"call {RUNNING:x} <_text>"


MODULE_SOURCE = """
#define NOINLINE __attribute__((noinline))
volatile int busy;
void kernel_service(void);
NOINLINE void poll(void);
NOINLINE void helper(void) { busy = 1; }
__attribute__((section(".text.unlikely"))) NOINLINE void rare(void) { busy = 2; }
void poll(void)
{
    do {
        kernel_service();
        helper();
        rare();
    } while (busy);
}
"""


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_calls_in_a_modules_file_are_named_by_their_relocations(retread, tmp_path, target):
    source, module = tmp_path / "disk.c", tmp_path / "disk.ko"
    source.write_text(MODULE_SOURCE)
    flags = ["-O1", "-g", "-fno-pic", *(flag for flag in target.flags if flag != "-mno-relax")]
    flags += ["-mabi=elfv2"] * (target.arch == "ppc64")
    run_tool("clang", f"--target={target.triple}", *flags, "-c", source, "-o", module)
    start = int(re.search(r"(\w+) +\d+ FUNC.* poll$", run_tool("readelf", "-sW", module), re.M)[1], 16) & ~1
    base = 0xF0100000 if module.read_bytes()[4] == 1 else MODULE
    data = Recording(target.arch, big_endian=module.read_bytes()[5] == 2)
    data.event()
    data.mmap(-1, base, 0x1000, module, misc=KERNEL, old=True)
    add_samples(data, [base + start], misc=KERNEL)
    printed = retread("annotate", "--stdio2", "-i", data.write(tmp_path / "perf.data"))
    assert re.findall(r"→ .*[ ,](\S+)$", printed, re.M)[:3] == ["kernel_service", "helper", "rare"]
    assert re.search(rf" {re.search(r'↑ .*[ ,](.+)', printed)[1]}: ", printed)
    assert "} while (busy);" in printed


def jit_record(kind, body):
    return struct.pack("<IIQ", kind, 16 + len(body), 1000) + body


def test_jit(retread, tmp_path):
    first, second = 0x7F0000001000, 0x7F0000001100
    (tmp_path / "app.js").write_text("// one\n\nwhile (--n) step();\n")
    lines = struct.pack("<QQQII", first, 1, first, 3, 0) + f"{tmp_path}/app.js\0".encode()
    dump = struct.pack("<IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, PID, 0, 0) + jit_record(2, lines)
    for index, (name, address, code) in enumerate(
        [("run", first, "e8fb000000ffc975f7c3"), ("step", second, "c3")]
    ):
        head = struct.pack("<IIQQQQ", PID, PID, address, address, len(code) // 2, index)
        dump += jit_record(0, head + f"JS:{name}\0".encode() + bytes.fromhex(code))
    (tmp_path / f"jit-{PID}.dump").write_bytes(dump)

    data = Recording()
    data.event(use_clockid=1, clockid=1)
    data.mmap(PID, 0x7F0000000000, 0x10000, "//anon", time=1)
    data.mmap(PID, 0x7E0000000000, 0x1000, tmp_path / f"jit-{PID}.dump", time=2)
    add_samples(data, [first + 5, first + 7, second])
    listing = by_name(retread("annotate", "--stdio", "-i", data.write(tmp_path / "perf.data")))["JS:run"]
    assert listing.hot() == {first + 5: "50.00", first + 7: "50.00"}
    assert listing.lines[first].text == "call 7f0000001100 <JS:step>"
    assert listing.source == [(3, "while (--n) step();")]
