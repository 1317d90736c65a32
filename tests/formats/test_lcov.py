"""The format lcov against gcov, against the path that really ran, and in genhtml."""

import json
import os
import re
import shutil
from collections import Counter, defaultdict
from decimal import Decimal

import pytest
from formats.profiles import MACHINE, ORDERS, PROGRAMS, Run, build, read_lcov
from support import etm_capture
from support.program import ROOT
from support.toolchain import needs, run_tool

STEPS = 4 * 60  # two threads, the child and main each do as many rounds
OWN_CODE = [
    PROGRAMS / "parts.c",
    *(ROOT / "src/arch" / f"{name}.c" for name in ("insn", "x86", "arm", "powerpc", "riscv", "s390")),
    *(ROOT / "src/base" / f"{name}.c" for name in ("alloc", "hashmap", "json", "spelling", "text")),
    ROOT / "src/image/function_name.c",
    f"-I{ROOT / 'src'}",
    "-D_GNU_SOURCE",
    "-Dalways_inline=unused",
]


def gcov_counts(directory, *arguments, compiler="gcc"):
    """The counts of lines, the calls of functions and the counts of branches, by (path, line)."""
    program = build(
        directory / "counted", "--coverage", "-fprofile-update=atomic", *arguments, compiler=compiler
    )
    run_tool(program)
    lines, calls, branches = Counter(), Counter(), defaultdict(list)
    for report in run_tool("gcov", "-b", "--json-format", "--stdout", *directory.glob("*.gcda")).splitlines():
        for file in json.loads(report)["files"]:
            path = os.path.normpath(file["file"])
            for line in file["lines"]:
                lines[path, line["line_number"]] += line["count"]
                branches[path, line["line_number"]] += [branch["count"] for branch in line["branches"]]
            for function in file["functions"]:
                calls[path, function["start_line"]] += function["execution_count"]
    return lines, calls, branches


def source_of(place):
    with open(place[0], errors="replace") as file:
        return file.readlines()[place[1] - 1].strip()


def against_gcov(retread, directory, *arguments, compiler="gcc"):
    """Returns the coverage, gcov's lines and the text of those with another count. Calls have to agree."""
    needs("gcov")
    program = build(directory / "plain", *arguments, compiler=compiler)
    ours = read_lcov(Run(retread, directory / "perf.data", [program])("lcov"))
    lines, calls, branches = gcov_counts(directory, *arguments, compiler=compiler)
    our_calls = Counter()
    for (path, line, _), count in ours.functions.items():
        our_calls[path, line] += count
    assert {place: our_calls[place] for place in calls} == dict(calls)
    differing = [source_of(place) for place, count in lines.items() if ours.lines.get(place, count) != count]
    return ours, lines, branches, differing


def test_awkward_shapes_agree_with_gcov(retread, tmp_path):
    ours, lines, branches, differing = against_gcov(retread, tmp_path, *MACHINE)
    assert differing == ["if (fork() == 0)", "if (!setjmp(escape))"]  # these return twice
    assert all(
        re.fullmatch(r"case \d:|default:|again:", source_of(at)) for at in lines.keys() - ours.lines.keys()
    )
    assert {source_of(place) for place in ours.lines.keys() - lines.keys()} == {"{", "}"}
    for words in ("if (n < 2)", "if (++sum % 7)", "while (sum < 50)", "for (long i = 0;", "if (x > 3)"):
        (place,) = (place for place in branches if source_of(place).startswith(words))
        assert sorted(count or 0 for count in ours.branches[place]) == sorted(branches[place])


def test_real_c_agrees_with_gcov_on_any_number_of_threads(retread, tmp_path):
    ours, lines, _, differing = against_gcov(retread, tmp_path, *OWN_CODE)
    run = Run(retread, tmp_path / "perf.data")
    assert run("lcov", "-j1") == run("lcov", "-j2") == run("lcov", "-j7")
    shared = lines.keys() & ours.lines.keys()
    assert len(shared) > 0.94 * len(lines) > 900 and len(differing) < 0.01 * len(shared), differing


def test_real_cxx_agrees_with_gcov(retread, tmp_path):
    source = ORDERS[0]
    ours, lines, _, differing = against_gcov(retread, tmp_path, *ORDERS, compiler="g++")
    shared = lines.keys() & ours.lines.keys()
    assert len(shared) > 0.94 * len(lines) > 500 and len(differing) < 0.02 * len(shared), differing
    assert ours.at(source, "throw std::") == ours.at(source, "odd = twice(odd)") == 2
    assert ours.at(source, "if (number > 10)") == 20


@pytest.mark.parametrize(
    "compiler, options",
    [
        ("gcc", "-O2"),
        ("gcc", "-O2 -flto"),
        ("gcc", "-O1 -gdwarf-4 -no-pie"),
        ("gcc", "-O2 -gsplit-dwarf"),
        ("clang", "-O0 -fuse-ld=lld -ffunction-sections -Wl,--gc-sections,--export-dynamic"),
        ("clang", "-O2 -fuse-ld=lld"),
    ],
)
def test_optimised_and_inlined_code(retread, tmp_path, compiler, options):
    needs(*["ld.lld"] * ("lld" in options))
    program = build(tmp_path / "machine", *options.split(), *MACHINE, compiler=compiler)
    ours = read_lcov(Run(retread, tmp_path / "perf.data", [program])("lcov"))
    calls = [ours.calls(name) for name in ("step", "collatz", "clamp", "work", "never_called")]
    assert calls == [STEPS, STEPS / 6, STEPS / 2, 4, 0]
    assert ours.at(MACHINE[0], "each round") == STEPS
    assert ours.at(MACHINE[0], "/* clamps */") == STEPS / 6
    assert ours.at(MACHINE[0], "int never_called") == 0
    assert ours.at(PROGRAMS / "shapes.h", "return value > most") == STEPS / 2


@pytest.fixture(scope="module")
def with_library(retread, tmp_path_factory):
    """The library's debug data is in a file of its own."""
    directory = tmp_path_factory.mktemp("lcov")
    library = build(directory / "libshapes.so", "-shared", "-fPIC", MACHINE[1])
    run_tool("objcopy", "--only-keep-debug", "--compress-debug-sections", library, f"{library}.debug")
    run_tool("objcopy", "--strip-all", f"--add-gnu-debuglink={library}.debug", library)
    return Run(retread, directory / "perf.data", [build(directory / "machine", MACHINE[0], library)])


def test_a_library_with_a_debug_file_and_a_shared_header(with_library):
    both, alone = read_lcov(with_library("lcov")), read_lcov(with_library("lcov", "--dsos", "libshapes.so"))
    assert {path for path, _ in both.lines} == {*map(str, MACHINE), str(PROGRAMS / "shapes.h")}
    assert (both.calls("clamp"), alone.calls("clamp")) == (STEPS / 2, STEPS / 6)
    assert str(MACHINE[0]) not in {path for path, _ in alone.lines}


def test_recordings_add_up(with_library):
    once, twice = read_lcov(with_library("lcov")), read_lcov(with_library("lcov", "-i", with_library.data))
    assert twice.lines == {place: 2 * count for place, count in once.lines.items()}


def test_one_call(with_library):
    ours = read_lcov(with_library("lcov", "--call", "work:4"))
    assert [ours.calls(name) for name in ("work", "step", "main")] == [1, STEPS / 4, 0]


def test_a_span_of_time_and_the_rest_make_the_whole(with_library):
    times = with_library.retread(
        "script", "-i", with_library.data, "--itrace=b", "--ns", "-S", "step", "-F", "time"
    )
    middle = Decimal(times.split()[len(times.split()) // 2].rstrip(":"))
    spans = [f",{middle}", f"{middle + Decimal('1e-9')},"]
    first, second = (read_lcov(with_library("lcov", "--time", span)).calls("step") for span in spans)
    assert first and second and first + second == STEPS


def test_genhtml_reads_it(with_library, tmp_path):
    text = with_library("lcov")
    (tmp_path / "info").write_text(text)
    said = run_tool("genhtml", "--branch-coverage", "-o", tmp_path / "html", tmp_path / "info")
    ours = read_lcov(text)
    ways = [count for counts in ours.branches.values() for count in counts]
    for kind, counts in (
        ("lines", ours.lines.values()),
        ("functions", ours.functions.values()),
        ("branches", ways),
    ):
        assert 0 < sum(map(bool, counts)) < len(counts)
        assert f"({sum(map(bool, counts))} of {len(counts)} {kind})" in said


@pytest.mark.parametrize("wide", [True, False], ids=["arm64", "thumb"])
def test_coresight_agrees_with_gcov(retread, tmp_path, wide):
    needs(etm_capture.emulator(wide), "gcov")
    options, compiler = ["-static", "-Wl,--build-id", "-fsigned-char"], etm_capture.cross_tool(wide, "gcc")
    program = build(tmp_path / "parts", *options, *["-mthumb"] * (not wide), *OWN_CODE, compiler=compiler)
    etm_capture.capture(tmp_path / "perf.data", program)
    ours, (lines, _, _) = (
        read_lcov(Run(retread, tmp_path / "perf.data")("lcov")),
        gcov_counts(tmp_path, *OWN_CODE),
    )
    shared = lines.keys() & ours.lines.keys()
    differing = [source_of(place) for place in shared if ours.lines[place] != lines[place]]
    assert len(shared) > 900 and len(differing) < 0.02 * len(shared), differing


@pytest.mark.parametrize("step", ["bfd", "gold", "lld", "dwz"])
def test_an_inline_function_that_two_units_define(retread, tmp_path, step):
    needs("dwz" if step == "dwz" else f"ld.{step}")
    (tmp_path / "a.h").write_text("inline int half(int n)\n{\n    return n / 2;\n}\nint other();\n")
    (tmp_path / "a.cc").write_text('#include "a.h"\nint main() { return half(0) + other(); }\n')
    (tmp_path / "b.cc").write_text('#include "a.h"\nint other() { return half(1) + half(1); }\n')
    link = f"-fuse-ld={step.replace('dwz', 'bfd')}"
    program = build(tmp_path / "two", link, tmp_path / "a.cc", tmp_path / "b.cc")
    if step == "dwz":
        run_tool("dwz", "-m", tmp_path / "common", program, shutil.copy(program, tmp_path / "copy"))
    ours = read_lcov(Run(retread, tmp_path / "perf.data", [program])("lcov"))
    assert ours.functions[str(tmp_path / "a.h"), 1, "_Z4halfi"] == ours.at(tmp_path / "a.h", "return") == 3


def test_odd_names_stay_on_their_lines(retread, tmp_path):
    source = tmp_path / "odd.c"
    source.write_text(
        '#line 1 "/a\\nb\\033.c"\nint f(void) asm("\\"f,g\\"");\n'
        "int f(void) { return 0; }\nint main() { return f(); }"
    )
    ours = read_lcov(Run(retread, tmp_path / "perf.data", [build(tmp_path / "odd", source)])("lcov"))
    assert ours.lines == {(r"/a\x0ab\x1b.c", 2): 1, (r"/a\x0ab\x1b.c", 3): 1}
    assert len(ours.functions) == 2


def test_a_program_without_lines_is_an_error(retread, tmp_path):
    program = build(tmp_path / "machine", "-g0", *MACHINE)
    done = retread.run("script", "--format=lcov", "-i", Run(retread, tmp_path / "perf.data", [program]).data)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"needs source lines, and {program} has none; build it with -g" in done.stderr
