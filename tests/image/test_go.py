"""Stripped Go programs, whose names are in the runtime's table of functions."""

import os
import re

import pytest
from support.go_table import FUNCTIONS, MAGICS, SPACING, go_program
from support.names import PID, UNKNOWN, Sampled
from support.toolchain import needs, run_tool

BIAS = 0x10000000
TEXT = 0x20000 + SPACING


def link(tmp_path, text, target="x86_64", *flags):
    code, program = tmp_path / "code.o", tmp_path / "prog"
    run_tool("clang", f"--target={target}-linux-gnu", "-xassembler", "-c", "-", "-o", code, input=text)
    run_tool("ld.lld", "-s", "-e", "top", f"-Ttext={TEXT - SPACING:#x}", *flags, code, "-o", program)
    return program


def sampled(program, addresses):
    """ADDRESSES are the file's own."""
    data = Sampled()
    for found in re.finditer(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R.E", run_tool("readelf", "-lW", program)):
        offset, address, size = (int(number, 16) for number in found.groups())
        data.mmap(PID, BIAS + address, size, program, offset, inode=program.stat().st_ino)
    return data.at(*(BIAS + address for address in addresses))


def assert_all_named(names, program):
    """Asks for the first and last byte of each function, and for the padding after it."""
    expected = {TEXT - 1: UNKNOWN}
    for index, (name, size) in enumerate(FUNCTIONS.items()):
        start = TEXT + index * SPACING
        expected |= {start: f"{name}+0x0", start + size - 1: f"{name}+{size - 1:#x}", start + size: UNKNOWN}
    assert names(sampled(program, expected), like_perf=False) == list(expected.values())
    assert "Go functions" not in names.warnings


@pytest.mark.parametrize("minor", MAGICS)
@pytest.mark.parametrize(("target", "word"), [("x86_64", 8), ("i686", 4), ("powerpc64", 8), ("powerpc", 4)])
def test_every_version(names, tmp_path, minor, target, word):
    assert_all_named(names, link(tmp_path, go_program(minor, word), target))


@pytest.mark.parametrize("minor", MAGICS)
@pytest.mark.parametrize("section", [".data.rel.ro.gopclntab", ".data.rel.ro"])
def test_pointers_that_are_only_in_relocations(names, tmp_path, minor, section):
    assert_all_named(names, link(tmp_path, go_program(minor, section=section), "x86_64", "-pie"))


def test_an_unknown_version_is_told(names, tmp_path):
    program = link(tmp_path, go_program(20, magic=0xFFFFFFF2))
    assert names(sampled(program, [TEXT]), like_perf=False) == [UNKNOWN]
    assert f"{program}: its table of Go functions is of an unknown form" in names.warnings


def test_a_damaged_table_gives_what_comes_before(names, tmp_path):
    program = link(tmp_path, go_program(20).replace("name1-names", "0x7fffffff"))
    assert names(sampled(program, [TEXT, TEXT + SPACING]), like_perf=False) == ["runtime.main+0x0", UNKNOWN]
    assert f"{program}: its table of Go functions is damaged" in names.warnings


@pytest.fixture(scope="module")
def go_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go")


@pytest.mark.parametrize("linking", ["internal", "external", "external -extldflags=-fuse-ld=lld"])
@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_what_go_builds(names, go_cache, tmp_path, mode, linking):
    """The reference is the symbol table of the same file."""
    needs("gcc", "strip", *["ld.lld"] * ("lld" in linking))
    source, program = tmp_path / "main.go", tmp_path / "prog"
    source.write_text('package main\n\nfunc main() { println("hello") }\n')
    settings = {"GOCACHE": str(go_cache), "GOPATH": str(go_cache), "HOME": str(go_cache), "GOPROXY": "off"}
    options = [f"-buildmode={mode}", f"-ldflags=-w -linkmode={linking}", "-o", program, source]
    run_tool("go", "build", *options, cwd=tmp_path, env=os.environ | settings | {"GOTOOLCHAIN": "local"})
    expected = {}
    pattern = r"(\w+) +([1-9]\w*) FUNC .* ((?:runtime|main)\.\S+?)(?:\.abi0)?$"
    for start, size, name in re.findall(pattern, run_tool("readelf", "-sW", program), re.M):
        # The two tables spell the names of generic functions and of some closures differently.
        if re.fullmatch(r"[\w.()*]+", name):
            expected[int(start, 16) + int(size, 0) - 1] = f"{name}+{int(size, 0) - 1:#x}"
    assert len(expected) > 500
    run_tool("strip", program)
    assert names(sampled(program, expected), like_perf=False) == list(expected.values())
