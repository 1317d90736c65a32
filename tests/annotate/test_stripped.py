"""The functions of stripped programs, which only .eh_frame shows."""

import shutil

import pytest
from annotate.listings import by_name
from annotate.programs import PID, SOURCE, Elf, assemble, function
from support.perfdata import CALLCHAIN, IP, PERIOD, TID, Recording
from support.toolchain import needs, run_tool


def sampled(program, path, addresses, bias=0, arch="x86_64"):
    data = Recording(arch, program.big_endian)
    data.event("cycles", IP | TID | PERIOD)
    program.map_into(data, bias=bias)
    for address in addresses:
        data.sample(pid=PID, ip=bias + address, period=1)
    return data.write(path)


def with_frame(name, *lines):
    return function(name, ".cfi_startproc", *lines, ".cfi_endproc")


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("x86_64", "-static"),
        ("x86_64", "-fPIE -pie"),
        ("i686", "-static"),
        ("aarch64", "-fPIE -pie"),
        ("powerpc", "-static"),
    ],
)
@pytest.mark.parametrize("stripping", ["--strip-all", "--strip-sections"])
def test_each_function_has_its_extent(retread, tmp_path, target, flags, stripping):
    needs("ld.lld")
    path = tmp_path / "primes"
    run_tool("clang", f"--target={target}-linux-gnu", "-O2", "-fasynchronous-unwind-tables", "-ffreestanding",
             "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id=sha1,-e,start,--eh-frame-hdr", *flags.split(),
             shutil.copy(SOURCE, tmp_path), "-o", path)  # fmt: skip
    program = Elf(path)
    extents = {f"primes+{code.start:#x}": code for code in program.functions.values()}
    arch, bias = target.replace("powerpc", "ppc"), 0x10000000 * ("-pie" in flags)
    data = sampled(program, tmp_path / "perf.data", [code.start for code in extents.values()], bias, arch)
    named = by_name(retread("annotate", "--stdio", "-i", data))

    run_tool("llvm-objcopy", stripping, path)
    done = retread.run("annotate", "--stdio", "-i", data)
    assert done.stderr == ""
    assert {name: list(listing.lines) for name, listing in by_name(done.stdout).items()} == {
        f"primes+{program.functions[name].start:#x}": list(listing.lines) for name, listing in named.items()
    }
    assert len(named) == len(extents) > 2


@pytest.fixture
def stripped(tmp_path):
    """Of its functions, the second has no unwinding entry."""
    code = with_frame("top", "call leaf", "jmp leaf+1") + function("bare", "ret")
    program = assemble(tmp_path, code + with_frame("leaf", "nop", "ret"))
    run_tool("llvm-objcopy", "--strip-all", program.file)
    return program


def test_calls_are_named_and_the_rest_is_told(retread, stripped, tmp_path):
    top, bare, leaf = (stripped.functions[name].start for name in ("top", "bare", "leaf"))
    data = sampled(stripped, tmp_path / "perf.data", [top, top, bare, leaf + 1])
    done = retread.run("annotate", "--stdio", "-i", data)
    listings = by_name(done.stdout)
    assert list(listings) == ["tiny+0x401000", f"tiny+{leaf:#x}"]
    assert [line.text for line in listings["tiny+0x401000"].lines.values()] == [
        f"call {leaf:x} <tiny+{leaf:#x}>",
        f"jmp {leaf + 1:x} <tiny+{leaf:#x}+0x1>",
    ]
    assert "25.0% of the samples are in code that has no symbol" in done.stderr
    only = by_name(retread("annotate", "--stdio", "-i", data, f"tiny+{leaf:#x}"))
    assert [listing.hot() for listing in only.values()] == [{leaf + 1: "100.00"}]


def test_the_sym_field_stays_as_perf_has_it(reference, stripped, tmp_path):
    data = sampled(stripped, tmp_path / "perf.data", [0x401000])
    assert reference("script", "-i", data, "-F", "ip,sym").split() == ["401000", "[unknown]"]


def test_filters_take_these_names(retread, stripped, tmp_path):
    data = sampled(stripped, tmp_path / "perf.data", [0x401000, stripped.functions["leaf"].start])
    assert retread("script", "-i", data, "-F", "ip", "-S", "tiny+0x401000").split() == ["401000"]
    data = Recording()
    data.event("cycles", IP | TID | CALLCHAIN)
    stripped.map_into(data)
    chain = [stripped.functions["leaf"].start, 0x401001, stripped.functions["leaf"].start]
    data.sample(pid=PID, ip=chain[0], callchain=chain)
    options = "-i", data.write(tmp_path / "chains"), "-F", "ip"
    assert len(retread("script", *options).split()) == 3
    assert len(retread("script", *options, "--stop-bt", "tiny+0x401000").split()) == 2


def test_an_exported_label_does_not_swallow_what_follows(retread, tmp_path):
    code = ".globl top\ntop: .cfi_startproc\nnop\nret\n.cfi_endproc\n" + with_frame("hidden", "nop", "ret")
    program = assemble(tmp_path, code + with_frame("exported", "nop", "ret"))
    run_tool("ld.lld", "-pie", "--build-id=sha1", "-e", "top", "-Ttext=0x401000", tmp_path / "code.o",
             "--export-dynamic-symbol=top", "--export-dynamic-symbol=exported", "-s",
             "-o", program.file)  # fmt: skip
    data = sampled(Elf(program.file), tmp_path / "perf.data", [0x401001] * 3 + [0x401003] * 2 + [0x401005])
    assert list(by_name(retread("annotate", "--stdio", "-i", data))) == ["top", "tiny+0x401002", "exported"]
