"""Builds the programs in programs/ and captures them."""

import functools
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.machine import needs_capture, needs_fixed_addresses
from support.toolchain import needs

SOURCES = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    needs_capture()
    needs("cc")
    directory = tmp_path_factory.mktemp("programs")
    builds = {
        "known": ["known.s", "-static", "-nostdlib"],
        "branches": ["branches.s", "-static", "-nostdlib"],
        # Static programs start in a tenth of the instructions.
        "static": ["scenarios.c", "-static", "-pthread"],
        "dynamic": ["scenarios.c", "-pthread", "-ldl"],
        "calls": ["calls.c", "-g", "-O0", "-pthread", "-ldl"],
        "calls-static": ["calls.c", "-g", "-O0", "-static", "-pthread"],
        "instructions": ["instructions.c", "-static", "-O2", "-pthread", "-lm"],
        "surroundings": ["surroundings.c", "-static", "-pthread"],
        "waits": ["waits.c", "-static", "-pthread"],
        "loops": ["loops.s", "-static", "-nostdlib"],
        "first.so": ["plugin.c", "-shared", "-fPIC"],
        "second.so": ["plugin.c", "-shared", "-fPIC", "-DSECOND"],
    }
    for name, arguments in builds.items():
        command = ["cc", "-O1", "-D_GNU_SOURCE", "-Wl,--build-id", "-o", directory / name, *arguments]
        subprocess.run(command, cwd=SOURCES, check=True, capture_output=True)
    return directory


def by_thread(lines):
    """Turns lines of a thread ID and an address into each thread's list of addresses."""
    threads = {}
    for line in lines.splitlines():
        words = line.split()
        assert len(words) == 2, line
        threads.setdefault(int(words[0]), []).append(words[1])
    return threads


def symbols(program):
    """The range of addresses of each function in a PROGRAM that is not position-independent."""
    listing = subprocess.run(["nm", "-S", program], check=True, capture_output=True, text=True).stdout
    rows = (words for words in map(str.split, listing.splitlines()) if len(words) == 4)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16)) for start, size, _, name in rows}


@pytest.fixture(scope="session")
def functions(programs):
    return functools.cache(lambda name: symbols(programs / name))


@dataclass
class Capture:
    data: Path
    path_file: Path
    home: str  # whose build-id cache has the vdso
    done: subprocess.CompletedProcess = None

    @property
    def path(self):
        return by_thread(self.path_file.read_text())

    def script(self, reader, *options):
        return reader("script", "-i", self.data, *options, env={"HOME": self.home})

    def stacks(self, reader):
        """The instructions of each call stack, from `main` or a thread's start inwards."""
        counts = {}
        for line in self.script(reader, "--format=folded").splitlines():
            stack, count = line.rsplit(" ", 1)
            names = re.sub(r"^.*?;(?=main\b)|^.*;start_thread;", "", stack)
            counts[names] = counts.get(names, 0) + int(count)
        return counts

    def check_with(self, reader):
        """Asserts that READER decodes exactly the instructions that ran, and no error."""
        decoded, path = by_thread(self.script(reader, "--itrace=i1ie", "-F", "tid,ip")), self.path
        assert path and decoded.keys() == path.keys()
        for tid, addresses in path.items():
            pairs = enumerate(zip(decoded[tid], addresses, strict=False))
            assert next(((i, *pair) for i, pair in pairs if pair[0] != pair[1]), None) is None
            assert len(decoded[tid]) == len(addresses)


@pytest.fixture(scope="session")
def new_capture(retread, tmp_path_factory):
    """Returns names for a capture, and the arguments of retread that write to them."""

    def new():
        directory = tmp_path_factory.mktemp("capture")
        result = Capture(directory / "perf.data", directory / "path.txt", retread.env["HOME"])
        return result, ["capture", "-o", result.data, "--path", result.path_file]

    return new


@pytest.fixture(scope="session")
def capture(retread, programs, new_capture):
    """Captures "PROGRAM ARGUMENTS" of programs/, once for each set of options."""
    made = {}

    def run(command, *options, status=0):
        if "--no-aslr" in options:
            needs_fixed_addresses()
        if (command, options) not in made:
            result, arguments = new_capture()
            result.done = retread.run(*arguments, *options, "--", *f"./{command}".split(), cwd=programs)
            made[command, options] = result
        result = made[command, options]
        assert result.done.returncode == status, result.done.stderr
        return result

    return run


@pytest.fixture(params=["retread", "perf"])
def reader(request):
    """Each program that can decode a capture."""
    return request.getfixturevalue(request.param)
