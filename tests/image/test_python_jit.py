"""A real recording of Python's -X perf_jit, whose trampolines only their jitdump can unwind."""

from pathlib import Path

import pytest
from support.machine import needs_perf_events
from support.program import CACHE

PYTHON = CACHE / "python3-newest"
WORK = """
import os
def leaf(): sum(i * i for i in range(2_000_000))
def branch(): leaf()
def trunk(): branch()
trunk()
print(os.getpid())
"""


def test_stacks_pass_through_python_frames(retread, perf, tmp_path):
    needs_perf_events(perf)
    if not PYTHON.exists():
        pytest.skip("needs Python 3.13: run scripts/unpack-newest-perf")
    path, python = tmp_path / "perf.data", (PYTHON, "-S", "-X", "perf_jit", "-c", WORK)
    options = "-k", "mono", "-e", "cpu-clock:u", "-F", 299, "--call-graph", "dwarf,16384"
    dump = Path(f"/tmp/jit-{int(perf('record', '-q', '-o', path, *options, *python))}.dump")
    try:
        stacks = retread("script", "-i", path, "--no-inline", "-F", "ip,sym").split("\n\n")
    finally:
        dump.unlink()
    in_leaf = [stack for stack in stacks if "py::leaf:" in stack]
    assert in_leaf and all("py::branch:" in stack and "py::trunk:" in stack for stack in in_leaf)
