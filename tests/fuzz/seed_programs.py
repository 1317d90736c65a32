"""Builds the small programs that the targets elf, dwarf and cfi start from. Needs clang, lld and llvm."""

import lzma
import re
import subprocess
import tempfile
from pathlib import Path

from support.go_table import MAGICS, go_program

# In the order of tests/fuzz/wrapper.c.
TARGETS = ["x86_64", "i686", "aarch64", "armv7", "powerpc64", "powerpc", "riscv64", "s390x"]

SOURCE = """
namespace app {
struct guard { ~guard(); };
extern volatile int state;
void other(int *);
template <class T> static inline T inner(T n) { if (state) state = n; return n * state; }
static inline int middle(int n) { for (int i = 0; i < n; i++) n -= inner(i); return n; }
int outer(int n) { guard g; other((int *)__builtin_alloca(n)); return middle(n); }
}
extern "C" int _text(int n) { return app::outer(n) + app::inner(n); }
"""

# The rules that compilers seldom write.
RARE_RULES = """
    .cfi_startproc
    .cfi_signal_frame
    .skip 16
    .cfi_remember_state
    .cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
    .cfi_escape 0x10, 16, 2, 0x77, 8
    .cfi_escape 0x16, 6, 9, 0x77, 0, 0x06, 0x12, 0x28, 1, 0, 0x96, 0x96
    .skip 64
    .cfi_restore_state
    .cfi_register 3, 6
    .cfi_same_value 6
    .cfi_escape 0x14, 12, 1, 0x2e, 8
    .skip 64
    .cfi_restore 3
    .cfi_undefined 16
    .skip 64
    .cfi_endproc
"""


class Builder:
    """Runs tools in a directory of its own, in which "code.o" becomes "code"."""

    def __init__(self):
        self.directory = tempfile.TemporaryDirectory()
        self.place = Path(self.directory.name)

    def run(self, command, text=None):
        done = subprocess.run(
            command.split(), cwd=self.place, input=text, text=True, check=True, stdout=subprocess.PIPE
        )
        return done.stdout

    def compile(self, target, flags="", text=SOURCE, language="c++"):
        triple = f"{target}-linux-gnu{'eabi' * target.startswith('arm')}"
        flags += " -mno-relax" * (target == "riscv64")
        self.run(
            f"clang --target={triple} -w -Os -fdebug-compilation-dir=/ {flags} -x{language} -c - -o code.o",
            text,
        )
        return self

    def link(self, flags=""):
        self.run(f"ld.lld -e 0 --unresolved-symbols=ignore-all -z norelro {flags} code.o -o code")
        return self

    def read(self, name="code"):
        return (self.place / name).read_bytes()

    def sections(self, pattern, name="code"):
        """In the form that tests/fuzz/wrapper.h describes."""
        listed = re.findall(r"\] (\.\S+) +\S+ +\w+ (\w+) (\w+)", self.run(f"llvm-readelf -SW {name}"))
        return b"".join(
            b"\f\f" + section.encode() + b"\0" + self.read(name)[int(offset, 16) :][: int(size, 16)]
            for section, offset, size in listed
            if re.match(pattern, section)
        )


def chosen(contents, *choices):
    """A spare byte of the header tells tests/fuzz/fuzz_elf.c what to do with the file."""
    return [contents[:9] + bytes([choice]) + contents[10:] for choice in choices]


def elf():
    build, packed = Builder(), "-z max-page-size=16 -z noseparate-code"
    for target in TARGETS:
        yield from chosen(build.compile(target, "-g1 -fPIC -funwind-tables").read("code.o"), 4, 5)
        if target != "s390x":  # which lld cannot link before version 18
            yield from chosen(build.link(f"{packed} -shared --build-id").read(), 0, 2)
            yield from chosen(build.link(f"{packed} -s --eh-frame-hdr").read(), 1)
    build.compile("x86_64", "-g1 -fPIC -fcf-protection")
    yield from chosen(
        build.link(f"{packed} -shared -z force-ibt --compress-debug-sections=zlib").read(), 0, 2
    )
    yield from chosen(build.link(f"{packed} -Ttext=0xffffffff81000000").read(), 3)
    (build.place / "mini").write_bytes(
        lzma.compress(build.link(f"{packed} -S --eh-frame-hdr").read(), preset=0)
    )
    build.run("llvm-objcopy --strip-sections code bare")
    yield from chosen(build.read("bare"), 1, 2)
    build.run("llvm-objcopy --strip-all --add-section .gnu_debugdata=mini --add-gnu-debuglink=mini code")
    yield from chosen(build.read(), 0)
    for minor in MAGICS:
        build.compile("powerpc", "", go_program(minor, 4), "assembler")
        yield from chosen(build.link(f"{packed} -s").read(), 0)
        build.compile("x86_64", "", go_program(minor, section=".data.rel.ro"), "assembler")
        yield from chosen(build.link(f"{packed} -s -pie").read(), 0)


def dwarf():
    build = Builder()
    forms = [
        "2",
        "3",
        "4",
        "5",
        "5 -gdwarf64",
        "5 -ffunction-sections",
        "4 -ffunction-sections -gdwarf-aranges",
    ]
    for target, flags in [
        *(("x86_64", form) for form in forms),
        ("i686", "4"),
        ("powerpc64", "5"),
        ("armv7", "5"),
    ]:
        build.compile(target, f"-gdwarf-{flags}").link("-Ttext=0x401000")
        yield bytes([TARGETS.index(target)]) + build.sections(r"\.debug_(?!loc|frame)")
    link = b"\f\f.gnu_debugaltlink\0code.sup\0"
    for version in (4, 5):
        build.compile("x86_64", f"-gdwarf-{version} -gsplit-dwarf -ffunction-sections").link(
            "-Ttext=0x401000"
        )
        skeleton = build.sections(r"\.debug_")
        build.run("llvm-dwp code.dwo -o code.dwp")
        for split in ("code.dwo", "code.dwp"):
            yield b"\x08" + skeleton + build.sections(r"\.debug_(?!loc)", split)
        build.compile("x86_64", f"-gdwarf-{version}").link("-Ttext=0x401000")
        yield b"\0" + build.sections(r"\.debug_(?!loc)") + link


def cfi():
    build = Builder()
    for number, target in enumerate(TARGETS[:-1]):
        first, second = (
            (".ARM.exidx", ".ARM.extab") if target == "armv7" else (".eh_frame", ".gcc_except_table")
        )
        places = f"-Ttext=0x401000 --section-start={first}=0x402000 --section-start={second}=0x403000"
        for flags in (
            "-fomit-frame-pointer",
            "-fno-omit-frame-pointer" + " -mbranch-protection=standard" * (target == "aarch64"),
        ):
            build.compile(target, f"{flags} -funwind-tables").link(places)
            yield bytes([number]) + build.sections(first) + build.sections(second)
        build.compile(target, "-g -fno-exceptions -fno-unwind-tables -fno-asynchronous-unwind-tables").link(
            places
        )
        yield bytes([number]) + build.sections(".debug_frame")
    build.compile("x86_64", "", RARE_RULES, "assembler").link(
        "-Ttext=0x401000 --section-start=.eh_frame=0x402000"
    )
    yield b"\0" + build.sections(".eh_frame")
