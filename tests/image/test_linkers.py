"""Programs from each linker: their segments lie differently in the file, and so do their PLT stubs."""

import platform
import re
import struct

import pytest
from support.elf import put
from support.names import PID, Sampled
from support.toolchain import needs, run_tool

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a compiler for x86-64")

SOURCE = """
#include <stdio.h>
#include <stdlib.h>
static __attribute__((noinline)) int hidden(const char *text) { return puts(text) + 1; }
int main(int count, char **words) { return hidden(getenv(words[count - 1])) + atoi(*words); }
"""
LINKERS = {"bfd": "ld.bfd", "gold": "ld.gold", "lld": "ld.lld", "mold": "mold"}


@pytest.fixture(scope="module")
def object_file(tmp_path_factory):
    source = put(tmp_path_factory.mktemp("linkers") / "prog.c", SOURCE)
    run_tool("cc", "-fPIE", "-fcf-protection", "-c", "-o", source.with_suffix(".o"), source)
    return source.with_suffix(".o")


def loaded(program, bias):
    """A recording in which PROGRAM's code is mapped as the kernel does it."""
    contents, data = program.read_bytes(), Sampled()
    table, count = struct.unpack_from("<32xQ16xH", contents)
    for place in range(table, table + 56 * count, 56):
        kind, flags, offset, address, size = struct.unpack_from("<IIQQ8xQ", contents, place)
        if kind == 1 and flags & 1:
            size = (address % 0x1000 + size + 0xFFF) & ~0xFFF
            data.mmap(
                PID, bias + address & ~0xFFF, size, program, offset & ~0xFFF, inode=program.stat().st_ino
            )
    return data


@pytest.mark.parametrize("form", ["-pie", "-no-pie", "-pie -Wl,-z,now", "-pie -Wl,-z,ibtplt"])
@pytest.mark.parametrize("linker", LINKERS)
def test_names_and_code(names, object_file, tmp_path, linker, form):
    needs(LINKERS[linker])
    if "ibtplt" in form and linker != "bfd":
        form = {"lld": "-pie -Wl,-z,force-ibt", "gold": "-shared", "mold": "-shared"}[linker]
    program, bias = tmp_path / "prog", 0 if form == "-no-pie" else 0x555500000000
    run_tool("cc", f"-fuse-ld={linker}", "-Wl,--build-id", *form.split(), "-o", program, object_file)
    functions, calls = {}, []
    for name in ("hidden", "main"):
        listing = run_tool("objdump", f"--disassemble={name}", program)
        functions[name] = bias + int(re.search(rf"^(\w+) <{name}>:", listing, re.MULTILINE)[1], 16)
        calls += [bias + int(target, 16) for target in re.findall(r"call +(\w+)", listing)]
    starts = list(functions.values())
    data = loaded(program, bias).at(*starts)
    code = "insn: f3 0f 1e fa"
    assert names(data, fields="ip,sym,symoff,insn") == [f"hidden+0x0 {code}", f"main+0x0 {code}"]

    stubs = [target for target in calls if target not in starts]
    suffix = "$plt" if linker == "mold" else "@plt"
    assert names(loaded(program, bias).at(*stubs)) == [f"{n}{suffix}+0x0" for n in ("puts", "getenv", "atoi")]

    run_tool("objcopy", "--only-keep-debug", program, tmp_path / "prog.dbg")
    run_tool("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/prog.dbg", program)
    assert names(loaded(program, bias).at(*starts)) == ["hidden+0x0", "main+0x0"]

    data = loaded(program, bias).at(*starts)
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run_tool("readelf", "-n", program))[1])
    data.build_id(program, build_id)
    put(tmp_path / ".debug/prog", (tmp_path / "prog.dbg").read_bytes())
    program.unlink()
    assert names(data, like_perf=False) == ["hidden+0x0", "main+0x0"]


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "arm-linux-gnueabihf"])
def test_arm_stubs(names, tmp_path, target):
    """A stub that Thumb code jumps to is longer than the others, which perf does not know."""
    source = put(tmp_path / "lib.c", "int aa(), bb(), cc(); int f(int n) { return n ? aa() : bb(cc()); }")
    library, data = tmp_path / "lib.so", Sampled()
    run_tool(f"{target}-gcc", "-O2", "-shared", "-nostdlib", "-o", library, source)
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run_tool(f"{target}-objdump", "-d", library), re.MULTILINE)
    data.mmap(PID, 0x10000, 0x1000, library)
    data.at(*(0x10000 + int(address, 16) + offset for address, _ in stubs for offset in (0, 8)))
    assert len(stubs) == 3
    expected = [f"{name}+{offset:#x}" for _, name in stubs for offset in (0, 8)]
    assert names(data, like_perf="aarch64" in target) == expected
