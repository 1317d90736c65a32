"""The recordings that the jobs read. Each is made on first use and then kept in the cache."""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from context import BENCH, ROOT, Bench, Command
from rewrite import Capture, Copy

PROGRAMS = ("python3", "cc1", "sqlite3")
INSTRUCTIONS = 20_000_000
SMALL_INSTRUCTIONS = 200_000


def workload(bench: Bench, program: str) -> Command:
    """The arguments that capture PROGRAM, leaving out most of a long start-up."""
    if program == "python3":
        return ["--skip=12000000", "/usr/bin/python3", "-I", "-S", "words.py", "100"]
    if program == "cc1":
        cc1 = bench.output(["gcc", "-print-prog-name=cc1"]).strip()
        # Up to there cc1 fills tables in a few small loops; after it, it optimises and repeats little.
        return ["--skip=85000000", cc1, "-quiet", "-O2", "table.c", "-o", "/dev/null"]
    return ["sqlite3", ":memory:", ".read orders.sql"]


def capture(bench: Bench, name: str, *arguments: str | Path) -> Path:
    return bench.cached_file(
        name, lambda path: bench.run([bench.retread, "capture", "-o", path, *arguments], BENCH / "workloads")
    )


def trace(bench: Bench, program: str) -> Path:
    """Intel PT on four CPUs, with timing packets and return compression."""
    options = [f"--limit={INSTRUCTIONS}", "--psb-period=4096"]
    return capture(bench, f"{program}.data", *options, *workload(bench, program))


def small_trace(bench: Bench) -> Path:
    return capture(bench, "small.data", f"--limit={SMALL_INSTRUCTIONS}", "--cpus=1", "sqlite3", "-version")


def trace_with_debug_data(bench: Bench) -> Path:
    """Debian's programs have no line tables, so the traced program is a copy of retread, at work."""
    program = bench.cached_file("retread-copy", lambda path: shutil.copy(bench.retread, path))
    work = ["script", "-j1", "--insn-trace", "-i", trace(bench, "sqlite3")]
    return capture(bench, "retread.data", "--skip=10000000", "--limit=2000000", program, *work)


def calls_through_plt(bench: Bench, count: int) -> Path:
    """A trace of COUNT functions, each with ten calls of a library's function that never runs."""

    def build(path: Path) -> None:
        lines = [
            "int abs(int);",
            *(f"void f{n}(int x) {{ if (x) {{ {'abs(0); ' * 10}}} }}" for n in range(count)),
        ]
        lines += ["int main(void) {", *(f"f{n}(0);" for n in range(count)), "}"]
        source = path.with_suffix(".c")
        source.write_text("\n".join(lines))
        bench.run(["cc", "-fno-builtin", source, "-o", path])

    return capture(bench, f"plt-{count}.data", bench.cached_file(f"plt-{count}", build))


def branch_stacks(bench: Bench, program: str) -> Path:
    """50,000 samples, far enough apart that few instructions are in two of them."""
    arguments = ["--branch-stack=200", "--limit=10000000", *workload(bench, program)]
    return capture(bench, f"{program}-lbr.data", *arguments)


def fewer_branch_stacks(bench: Bench, program: str) -> Path:
    whole = branch_stacks(bench, program)
    return bench.cached_file(f"{program}-lbr-few.data", lambda path: Capture(whole).write_thinned(path, 5))


def call_chains(bench: Bench, program: str) -> Path:
    """222,222 ordinary samples with their true call chains, which perf takes from the trace."""
    command = [bench.perf, "inject", "--itrace=i90ig32", "--strip", "-i", trace(bench, program), "-o"]
    return bench.cached_file(f"{program}-chains.data", lambda path: bench.run([*command, path]))


def arm_trace(bench: Bench) -> Path:
    """A million arm64 instructions as ETMv4 trace, from the tests' encoder."""
    build = ["aarch64-linux-gnu-gcc", "-O2", "-g", "-static", ROOT / "tests/coresight/programs/words.c", "-o"]
    program = bench.cached_file("words", lambda path: bench.run([*build, path]))
    encode = ["env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, "-m", "support.etm_capture"]
    return bench.cached_file(
        "arm64.data", lambda path: bench.run([*encode, "--home", bench.home, path, program, "30"])
    )


def copied(bench: Bench, source: Path, label: str, copies: Iterable[Copy], mappings: int = 0) -> Path:
    # The source's time stamp in the name keeps copies of an earlier capture from being used.
    name = f"{source.stem}-{label}-{source.stat().st_mtime_ns // 10**9:x}.data"
    return bench.cached_file(name, lambda path: Capture(source).write_copies(path, list(copies), mappings))


def repeated(bench: Bench, program: str, count: int) -> Path:
    """PROGRAM's trace COUNT times over, with advancing times."""
    return copied(bench, trace(bench, program), f"x{count}", (Copy(turn=turn) for turn in range(count)))


def repetition(bench: Bench, data: Path, options: str, marker: bytes = b"") -> str:
    """Says how often the addresses recur that begin the lines which OPTIONS print and MARKER is in."""

    def count() -> tuple[int, int]:
        total, distinct = 0, set()
        for line in bench.lines(bench.script(data, options)):
            if marker in line and not line.isspace():
                total += 1
                distinct.add(line.split(None, 1)[0])
        return total, len(distinct)

    total, distinct = bench.cached_value([data, options], count)
    return f"{total:,} addresses, {distinct:,} distinct"
