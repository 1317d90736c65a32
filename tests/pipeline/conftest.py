"""Captures of workers.c that are long enough to be cut into pieces."""

import functools
from pathlib import Path

import pytest
from support.machine import needs_capture
from support.toolchain import run_tool


@pytest.fixture(scope="session")
def trace(retread, tmp_path_factory):
    """Returns the capture that has the given options."""
    needs_capture()
    directory = tmp_path_factory.mktemp("workers")
    program = directory / "workers"
    run_tool("cc", "-g", "-static", "-pthread", "-o", program, Path(__file__).parent / "workers.c")

    @functools.cache
    def capture(*options):
        path = directory / f"perf{''.join(options)}.data"
        retread("capture", "-q", "--psb-period=128", "-o", path, *options, "--", program)
        return path

    return capture
