"""Captures of small C programs."""

import itertools

import pytest
from support.machine import needs_capture
from support.toolchain import run_tool


@pytest.fixture(scope="module")
def trace(retread, tmp_path_factory):
    """Gives the capture of a C program, which is built once for each source and flags."""
    needs_capture()
    directory, programs, numbers = tmp_path_factory.mktemp("answers"), {}, itertools.count()

    def capture(source, *arguments, flags="-O2", options=("--cycles",), linking="-static-pie"):
        if (source, flags) not in programs:
            program = programs[source, flags] = directory / f"{next(numbers)}/prog"
            program.parent.mkdir()
            program.with_suffix(".c").write_text(source)
            run_tool(
                "gcc",
                "-g",
                *flags.split(),
                linking,
                "-pthread",
                "-o",
                program,
                program.with_suffix(".c"),
            )
        data = directory / f"{next(numbers)}.data"
        retread.run("capture", "-q", *options, "-o", data, "--", programs[source, flags], *arguments)
        return data

    return capture
