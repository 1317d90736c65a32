"""Recordings of real programs from every architecture, annotated with no other program on PATH."""

import re
import struct
from itertools import pairwise

import pytest
from annotate.listings import by_name, parse
from annotate.programs import PID, TARGETS, Elf, Program, assemble, function
from support.perfdata import Recording
from support.toolchain import run_tool

NO_TOOLS = {"PATH": "/nonexistent"}


@pytest.fixture(scope="module", params=TARGETS)
def program(request, tmp_path_factory):
    return Program(TARGETS[request.param], tmp_path_factory.mktemp(request.param))


def test_percentages_are_those_of_the_true_path(retread, program):
    done = retread.run("annotate", "--stdio", "-i", program.record(), env=NO_TOOLS)
    assert (done.returncode, done.stderr) == (0, "")
    listings = by_name(done.stdout)
    assert list(listings)[:2] in (["sieve", "strike_multiples"], ["strike_multiples", "sieve"])
    for name in ("sieve", "strike_multiples"):
        assert listings[name].hot() == program.percentages(name)
        assert {at for at in program.path if at in program.functions[name]} <= set(listings[name].lines)
    assert (20, "for (unsigned i = prime * prime; i < LIMIT; i += prime)") in listings[
        "strike_multiples"
    ].source
    assert any(line.text.endswith("# inlined mix") for line in listings["sieve"].lines.values())


def test_every_branch_that_ran_is_named_or_linked(retread, program):
    arguments = ("annotate", "--no-source", "-i", program.record(), "sieve")
    addresses = list(parse(retread(*arguments, "--stdio", env=NO_TOOLS))[0].lines)
    lines = dict(zip(addresses, retread(*arguments, "--stdio2", env=NO_TOOLS).splitlines()[3:], strict=True))
    sieve, following = program.functions["sieve"], dict(pairwise(addresses))
    seen = set()
    for source, target in set(pairwise(program.path)):
        if source not in sieve or target == following.get(source):
            continue
        if target in sieve:
            arrow, offset = "↓" if target > source else "↑", f"{target - sieve.start:x}"
            assert re.search(rf"{arrow} .*[ ,]{offset}$", lines[source])
            assert re.search(rf" {offset}: ", lines[target])
        elif target in program.functions["strike_multiples"]:
            arrow = "→"
            assert re.search(r"→ .*[ ,]strike_multiples(\+0x8)?$", lines[source])  # PowerPC has a local entry
        else:
            arrow = "←"
            assert arrow in lines[source]
        seen.add(arrow)
    assert seen >= {"↑", "→", "←"}


def test_the_program_tells_the_architecture_if_the_header_does_not(retread, program):
    told, untold = program.record(), program.record("no-arch.data", arch=None)
    assert retread("annotate", "--stdio", "-i", untold) == retread("annotate", "--stdio", "-i", told)


def test_perf_accepts_the_recording(perf, program):
    printed = perf("script", "-F", "ip", "-i", program.record())
    assert [int(ip, 16) for ip in printed.split()] == [address for address, _, _ in program.sampled()]


def test_data_among_thumb_code(retread, tmp_path):
    def listing(program):
        data = Recording("armv7l")
        data.event()
        program.map_into(data)
        data.sample(pid=PID, time=1, ip=0x401008)
        (top,) = parse(retread("annotate", "--stdio", "-i", data.write(tmp_path / "perf.data")))
        assert top.hot() == {0x401008: "100.00"}
        return [line.text for line in top.lines.values()]

    # Taken for code, the word would be a branch and the first half of a long instruction.
    top = function("top", "ldr r0, 1f", "b 2f", "1: .word 0xf000e7fe", "2: bx lr", ".byte 1, 2, 3", ".byte 4")
    program = assemble(tmp_path, ".thumb\n" + top, "thumb")
    assert listing(program)[2:] == [".word 0xf000e7fe", "bx lr", ".short 0x0201", ".short 0x0403"]
    run_tool("llvm-objcopy", "--wildcard", "--strip-symbol=$*", program.file)
    assert "bx lr" in listing(Elf(program.file))


@pytest.mark.parametrize("name", ["i386", "i486", "i586", "i686", "x86_64"])
def test_names_of_one_architecture(retread, primes, name):
    # A 32-bit kernel's name does not change how a 64-bit file is read.
    assert "(%rip)" in retread("annotate", "--stdio", "-i", primes.record(f"{name}.data", arch=name), "start")


def test_unsupported_header(retread, primes):
    done = retread.run("annotate", "--stdio", "-i", primes.record("mips.data", arch="mips64"))
    assert (done.returncode, done.stdout) == (1, "")
    for word in ("mips.data", "mips64", "x86_64", "i686", "armv7l", "aarch64", "ppc64le", "riscv64", "s390x"):
        assert word in done.stderr


@pytest.mark.parametrize(("machine", "name"), [(43, "sparc64"), (9999, "ELF machine 9999")])
def test_unsupported_program(retread, primes, tmp_path, machine, name):
    contents = primes.file.read_bytes()
    (tmp_path / "alien").write_bytes(contents[:18] + struct.pack("<H", machine) + contents[20:])
    data = primes.start_recording(arch=None)
    primes.map_into(data, name=tmp_path / "alien")
    data.sample(pid=PID, time=1, ip=primes.functions["sieve"].start)
    done = retread.run("annotate", "--stdio", "-i", data.write(tmp_path / "perf.data"))
    assert (done.returncode, done.stdout) == (1, "")
    assert name in done.stderr and "aarch64" in done.stderr
