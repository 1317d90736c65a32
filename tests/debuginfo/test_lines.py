"""Source lines and inline frames at every address of programs built in many ways."""

import random
import re
import shutil
from pathlib import Path

import pytest
from support.perfdata import CALLCHAIN, IP, KERNEL, REGS_USER, STACK_USER, TID, Recording
from support.toolchain import run_tool

PROGRAMS = Path(__file__).parent / "programs"
BASE = 0x10000000
FROM_OUTER = [("innermost", "nested.h:6"), ("middle", "nested.h:11"), ("outer", "main_unit.c:9")]
FROM_OTHER_UNIT = [("innermost", "nested.h:6"), ("middle", "nested.h:11"), ("other_unit", "other_unit.c:7")]


def sections(program):
    """Maps each name to its address, offset and size."""
    found = re.findall(r"\] (\S+) +\w+ +([0-9a-f]+) (\w+) (\w+)", run_tool("readelf", "-SW", program))
    return {name: [int(number, 16) for number in numbers] for name, *numbers in found}


def record(program, limit=2000):
    """Writes a sample for each address of .text, or as many as LIMIT. Returns the path and the addresses."""
    address, offset, size = sections(program)[".text"]
    chosen = sorted(random.Random(1).sample(range(size), min(size, limit)))
    data = Recording()
    fields = IP | TID | CALLCHAIN | REGS_USER | STACK_USER
    data.event("cycles", fields, sample_regs_user=1 << 8, sample_stack_user=8, exclude_callchain_user=1)
    data.mmap(7, BASE, offset + size, program)
    for place in chosen:
        data.sample(pid=7, user_regs=[BASE + offset + place], stack=bytes(8))
    data.write(program.parent / "data")
    return program.parent / "data", [address + place for place in chosen]


def frames(retread, path, *options):
    """The (function, line) pairs of each sample."""
    text = retread("script", "-i", path, "-F", "tid,ip,sym,srcline", "--no-demangle", *options)
    return [re.findall(r"\t +\w+ (.*)\n  (\S+)", sample) for sample in text.split("\n\n")[:-1]]


def build(directory, compiler, *flags):
    for name in ("main_unit.c", "other_unit.c", "nested.h"):
        shutil.copy(PROGRAMS / name, directory)
    run_tool(compiler, "-O1", *flags, "-c", "main_unit.c", "other_unit.c", cwd=directory)
    run_tool(compiler, *flags, "main_unit.o", "other_unit.o", "-o", "program", cwd=directory)
    return directory / "program"


def assert_complete(retread, program):
    found = frames(retread, record(program)[0])
    assert FROM_OUTER in found
    assert FROM_OTHER_UNIT in found
    return found


def assert_same_as_symbolizer(retread, program):
    """LLVM's is the reference: GNU addr2line 2.40 misreads some of DWARF 5."""
    path, addresses = record(program)
    listing = run_tool("llvm-addr2line", "-aife", program, input="".join(f"{a:x}\n" for a in addresses))
    compared = 0
    for ours, entry in zip(frames(retread, path), re.split(r"(?m)^0x\w+\n", listing)[1:], strict=True):
        theirs = re.findall(r"(.*)\n(?:.*/)?(\S+:\d+).*\n", entry)
        if not theirs[0][1].endswith(":0") and ours[0][0] != "[unknown]":
            assert [line for _, line in ours] == [line for _, line in theirs]
            assert ours[:-1] == theirs[:-1]
            compared += len(ours) > 1
    assert compared > 20


@pytest.mark.parametrize("flags", ["-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-g -gdwarf64", "-g -gz"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_compilers_and_versions(retread, tmp_path, compiler, flags):
    program = build(tmp_path, compiler, *flags.split())
    assert_complete(retread, program)
    assert_same_as_symbolizer(retread, program)


@pytest.mark.parametrize(
    "command", ["g++ -O2 -g -flto templates.cc", "clang++ -O2 -g templates.cc", "rustc -O -g sorting.rs"]
)
def test_other_languages(retread, tmp_path, command):
    run_tool(*command.split(), "-o", tmp_path / "program", cwd=PROGRAMS)
    assert_same_as_symbolizer(retread, tmp_path / "program")


def test_the_same_as_perf(reference, tmp_path):
    path, _ = record(build(tmp_path, "gcc", "-gdwarf-4"), limit=100)
    for options in (["-F", "ip,sym,symoff,dso,srcline"], ["-F", "ip,srcline", "--full-source-path"]):
        assert reference("script", "-i", path, *options)


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_separate_debug_file(retread, tmp_path, method):
    if method not in run_tool("objcopy", "--help"):
        pytest.skip(f"needs an objcopy that knows {method}")
    program = build(tmp_path, "gcc", "-g")
    expected = assert_complete(retread, program)
    run_tool(
        "objcopy", "--only-keep-debug", f"--compress-debug-sections={method}", program, f"{program}.debug"
    )
    run_tool("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    assert assert_complete(retread, program) == expected


@pytest.mark.parametrize("options", [[], ["--relative"], ["--dwarf-5"]])
def test_dwz(retread, tmp_path, options):
    program = build(tmp_path, "gcc", "-g")
    expected = assert_complete(retread, program)
    run_tool(
        "dwz", *options, "-m", tmp_path / "common.debug", program, shutil.copy(program, tmp_path / "twin")
    )
    assert assert_complete(retread, program) == expected
    (tmp_path / "common.debug").unlink()
    done = retread.run("script", "-i", tmp_path / "data")
    assert "common.debug, which was not found" in done.stderr


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_split_dwarf(retread, tmp_path, compiler, version):
    expected = assert_complete(retread, build(tmp_path, compiler, version))
    program = build(tmp_path, compiler, version, "-gsplit-dwarf")
    assert assert_complete(retread, program) == expected
    parts = sorted(tmp_path.glob("*.dwo"))
    if (compiler, version) != ("gcc", "-gdwarf-5"):  # for which no packager works
        run_tool("llvm-dwp" if compiler == "clang" else "dwp", *parts, "-o", f"{program}.dwp")
    for part in parts:
        part.unlink()
    if Path(f"{program}.dwp").exists():
        assert assert_complete(retread, program) == expected
    else:
        assert "main_unit.dwo was not found" in retread.run("script", "-i", tmp_path / "data").stderr


def test_a_split_file_from_another_build_is_refused(retread, tmp_path):
    program = build(tmp_path, "clang", "-g", "-gsplit-dwarf")
    shutil.copy(tmp_path / "other_unit.dwo", tmp_path / "main_unit.dwo")
    path, _ = record(program)
    assert FROM_OUTER not in frames(retread, path)
    assert "main_unit.dwo is from another build" in retread.run("script", "-i", path).stderr


def test_a_kernel_module_is_relocated(retread, tmp_path):
    build(tmp_path, "gcc", "-g")
    module = tmp_path / "example.ko"
    run_tool("ld", "-r", "main_unit.o", "other_unit.o", "-o", module, cwd=tmp_path)
    start = int(re.search(r"(\w+) T other_unit", run_tool("nm", module))[1], 16)
    data = Recording()
    data.event("cycles", IP | TID)
    data.mmap(-1, 0xFFFFFFFFC0000000, 0x1000, module, misc=KERNEL, old=True)
    data.sample(pid=7, misc=KERNEL, ip=0xFFFFFFFFC0000000 + start)
    data.write(tmp_path / "data")
    assert re.search(
        r"other_unit\n  other_unit.c:[46]\n",
        retread("script", "-i", tmp_path / "data", "-F", "ip,sym,srcline"),
    )


def test_source_text(retread, tmp_path):
    program = build(tmp_path, "gcc", "-g")
    address, offset, _ = sections(program)[".text"]
    main = int(re.search(r"(\w+) T main", run_tool("nm", program))[1], 16) - address + offset
    data = Recording()
    data.event("cycles", IP | TID)
    data.mmap(7, BASE, 0x10000, program)
    data.sample(pid=7, ip=BASE + main)
    data.write(tmp_path / "data")
    (tmp_path / "main_unit.c").write_text("\n" * 13 + "no final newline")
    assert "|14       no final newline\n" in retread("script", "-i", tmp_path / "data", "-F", "ip,srccode")
    (tmp_path / "main_unit.c").write_text("too short\n")
    assert "|" not in retread("script", "-i", tmp_path / "data", "-F", "ip,srccode")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_damaged_debug_data_does_no_harm(retread, tmp_path, compiler):
    program = build(tmp_path, compiler, "-g")
    path, addresses = record(program)
    places = [
        place
        for name, (_, offset, size) in sections(program).items()
        if name.startswith(".debug")
        for place in range(offset, offset + size)
    ]
    original, chance, warnings = program.read_bytes(), random.Random(2), 0
    for _ in range(40):
        damaged = bytearray(original)
        for place in chance.sample(places, 8):
            damaged[place] = chance.choice([0, 0xFF, chance.randrange(256)])
        program.write_bytes(damaged)
        done = retread.run("script", "-i", path, "-F", "tid,ip,sym,srcline")
        assert done.returncode == 0
        assert done.stdout.count("\n\n") == len(addresses)
        warnings += "debug data is damaged" in done.stderr
    assert warnings
