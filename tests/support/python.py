"""Runs code in a Python that has the package which was built with retread, sanitizers included."""

import inspect
import os
import pickle
import shlex
import sys
import textwrap
from pathlib import Path

import pytest
from support.program import ROOT, Program

DATA_PYTHON = Path(os.environ.get("RETREAD_DATA_PYTHON") or ROOT / "build-python/bin/python")
# A Python that was built without the package's sanitizer must load that first. scripts/test names it.
SANITIZER = os.environ.get("RETREAD_SANITIZER_LIBRARY")
# So many rounds of workers.c fill two or three slices.
LONG = 3500
CALLER = """
import pickle, sys, warnings
import retread
{source}
if __name__ == "__main__":
    warnings.simplefilter("ignore", retread.RecordingWarning)
    with open(sys.argv[1], "r+b") as file:
        result = {name}(*pickle.load(file))
        file.seek(0)
        pickle.dump(result, file, 4)
"""


def wrapped(python, directory):
    """Python never frees all its memory, so leaks are not looked for."""
    if not SANITIZER:
        return Path(python)
    path = directory / "python"
    settings = f"LD_PRELOAD={shlex.quote(SANITIZER)} ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc"
    path.write_text(f'#!/bin/sh\n{settings} exec {shlex.quote(str(python))} "$@"\n')
    path.chmod(0o755)
    return path


class Python:
    def __init__(self, retread, directory, python=sys.executable):
        package = retread.path.parent / "python"
        assert package.exists(), f"there is no {package}: scripts/build makes it where there is python3-dev"
        self.directory, self.path = directory, wrapped(python, directory)
        self.program = Program(self.path, retread.env["HOME"])
        self.program.env |= {"PYTHONPATH": str(package), "OPENBLAS_NUM_THREADS": "1"}

    def __call__(self, function, *arguments, **options):
        """Returns what FUNCTION does there. It must import all that it uses."""
        script, data = self.directory / "caller.py", self.directory / "call.pickle"
        script.write_text(
            CALLER.format(source=textwrap.dedent(inspect.getsource(function)), name=function.__name__)
        )
        data.write_bytes(
            pickle.dumps([str(each) if isinstance(each, Path) else each for each in arguments], 4)
        )
        self.program(script, data, **options)
        return pickle.loads(data.read_bytes())


def with_data_tools(retread, directory):
    if not DATA_PYTHON.exists():
        pytest.skip("needs pyarrow, DuckDB, Polars and Dask: run scripts/install-data-tools")
    return Python(retread, directory, DATA_PYTHON)


def read_columns(path, name, columns, filters):
    """For a Python with the data tools: a list for each column."""
    import pyarrow

    import retread

    table = pyarrow.table(retread.open(path).table(name, columns, **filters))
    table.validate(full=True)
    plain = [
        pyarrow.field(field.name, getattr(field.type, "index_type", None) and pyarrow.string() or field.type)
        for field in table.schema
    ]
    return table.cast(pyarrow.schema(plain)).to_pydict()


def rows_of(columns):
    return list(zip(*columns.values(), strict=True))
