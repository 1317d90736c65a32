"""Fixtures for the tests of Arm SPE."""

import pytest
from support import perfdata as pd
from support.arm_programs import BASE, PID, write_program
from support.spe import KERNEL_TEXT, OTHER_PID, SpeRecording


@pytest.fixture
def path(tmp_path):
    """Where a test puts its recording."""
    return tmp_path / "perf.data"


@pytest.fixture
def recording(tmp_path):
    """Makes recordings in which PID and OTHER_PID have programs of their own at one address."""

    def make(**options):
        data = SpeRecording(**options)
        # Without a build ID, perf takes the kernel's names from the machine that it runs on.
        data.build_id("[kernel.kallsyms]", bytes(range(20)), misc=pd.KERNEL)
        data.mmap(-1, KERNEL_TEXT, 0x10000, "[kernel.kallsyms]_text", KERNEL_TEXT, tid=0, misc=pd.KERNEL)
        for pid, name in ((PID, "prog"), (OTHER_PID, "other")):
            program = tmp_path / name
            if not program.exists():
                write_program(program)
            data.comm(pid, name)
            data.mmap(pid, BASE, 0x2000, program, inode=program.stat().st_ino)
        return data

    return make
