"""Captures of workers.c that are long enough to be cut into pieces."""

import functools
import platform
from pathlib import Path

import pytest
from support.toolchain import run_tool


@pytest.fixture(scope="session")
def trace(retread, tmp_path_factory):
    """Returns the capture that has the given options."""
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 machine")
    directory = tmp_path_factory.mktemp("workers")
    program = directory / "workers"
    run_tool("cc", "-g", "-static", "-pthread", "-o", program, Path(__file__).parent / "workers.c")

    @functools.cache
    def capture(*options):
        path = directory / f"perf{''.join(options)}.data"
        retread("capture", "-q", "--psb-period=128", "-o", path, *options, "--", program)
        return path

    return capture
