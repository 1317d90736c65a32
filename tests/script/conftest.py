"""A small program with known addresses, and a way to run retread script that holds it against perf."""

import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.machine import needs_capture
from support.perfdata import KERNEL, Recording

SOURCE = """\
int main(void)
{
    do leaf();
    while (--count);
}
int leaf(void)
{
    return total + 1;
}
"""

ASSEMBLY = """
    .file 1 "{source}"
    .globl main, leaf
    .type main, @function
    .type leaf, @function
main:
    .loc 1 2
    push %rbp       # 401000
    .loc 1 3
1:  call leaf       # 401001
    .loc 1 4
    dec %ecx        # 401006
    jne 1b          # 401008
    .loc 1 5
    pop %rbp        # 40100a
    ret             # 40100b
    .size main, . - main
leaf:
    .loc 1 8
    add $1, %eax    # 40100c
    ret             # 40100f
    .size leaf, . - leaf
    .fill 32, 1, 0x66  # 401010: too many prefixes for an instruction
    .fill 256, 1, 0x90
"""

KALLSYMS = """\
ffffffff81000000 T _text
ffffffff81000100 T schedule
ffffffff81000200 T do_syscall_64
ffffffff81000300 T _etext
"""


@dataclass
class Scene:
    """Process 7, "prog", with the program at 0x401000. Its thread 8 is "worker"."""

    program: Path
    kallsyms: Path

    def recording(self, *events, **options):
        """Each event is (name, sample type, attributes)."""
        data = Recording(**options)
        for name, sample_type, attr in events:
            data.event(name, sample_type, **{"sample_period": 1000} | attr)
        text = 0xFFFFFFFF81000000
        data.mmap(-1, text, 0x1000, "[kernel.kallsyms]_text", offset=text, tid=0, misc=KERNEL, old=True)
        data.comm(7, "prog")
        data.comm(7, "worker", tid=8)
        data.mmap(7, 0x401000, 0x1000, self.program, offset=0x1000, inode=self.program.stat().st_ino)
        return data


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("needs an assembler for x86-64")
    place = tmp_path_factory.mktemp("scene")
    (place / "prog.c").write_text(SOURCE)
    (place / "prog.s").write_text(ASSEMBLY.format(source=place / "prog.c"))
    (place / "kallsyms").write_text(KALLSYMS)
    subprocess.run(["as", "--gdwarf-4", "-o", "prog.o", "prog.s"], cwd=place, check=True)
    subprocess.run(["ld", "-e", "main", "-Ttext=0x401000", "-o", "prog", "prog.o"], cwd=place, check=True)
    return Scene(place / "prog", place / "kallsyms")


class Script:
    def __init__(self, retread, reference, scene, path):
        self.retread, self.reference, self.scene, self.path = retread, reference, scene, path

    def arguments(self, data, options, pipe=False):
        data.write(self.path, pipe=pipe)
        return ["script", "-i", self.path, "--kallsyms", self.scene.kallsyms, *options]

    def __call__(self, data, *options, like_perf=True, pipe=False):
        """The output, with PROG for the path of the program."""
        arguments = self.arguments(data, options, pipe)
        text = (self.reference if like_perf else self.retread)(*arguments)
        return text.replace(str(self.scene.program), "PROG")

    def error(self, data, *options, like_perf=True):
        """The message of a run that must fail, and print nothing else."""
        arguments = self.arguments(data, options)
        done = (self.reference if like_perf else self.retread).run(*arguments)
        assert (done.returncode, done.stdout) == (1, "")
        return done.stderr


@pytest.fixture
def script(retread, reference, scene, tmp_path):
    return Script(retread, reference, scene, tmp_path / "perf.data")


@pytest.fixture(scope="session")
def build_workload(scene, tmp_path_factory):
    """Compiles programs/work.c to go round ROUNDS times."""

    def build(rounds, *flags):
        program = tmp_path_factory.mktemp("work") / "work"
        source = Path(__file__).parent / "programs/work.c"
        options = ["-O1", "-g", "-static", "-nostdlib", "-fno-omit-frame-pointer", "-Wl,-e,begin", *flags]
        subprocess.run(["cc", *options, f"-DROUNDS={rounds}", "-o", program, source], check=True)
        return program

    return build


@pytest.fixture(scope="session")
def trace(build_workload, capture):
    """Intel PT of two rounds of the workload."""
    return capture(build_workload(2), "--cycles")


@pytest.fixture
def view(retread, reference, trace):
    """The lines that options print of that trace."""

    def run(*options, like_perf=True):
        return (reference if like_perf else retread)("script", "-i", trace, *options).splitlines()

    return run


@pytest.fixture(scope="session")
def capture(retread):
    """Captures a program, and returns the recording."""
    needs_capture()

    def run(program, *options):
        path = program.parent / "perf.data"
        retread("capture", "-o", path, *options, "--", program)
        return path

    return run
