import functools
import subprocess
from pathlib import Path

import pytest
from support.machine import needs_capture
from support.program import CACHE
from support.pt_script import prog  # noqa: F401
from support.python import Python, read_columns, with_data_tools
from support.toolchain import run_tool


@pytest.fixture
def python(retread, tmp_path_factory):
    return Python(retread, tmp_path_factory.mktemp("python"))


@pytest.fixture
def data_python(retread, tmp_path_factory):
    return with_data_tools(retread, tmp_path_factory.mktemp("python"))


@pytest.fixture
def table(data_python):
    """table(path, name, columns, **filters) gives a list for each column."""
    return lambda path, name, columns=None, **filters: data_python(read_columns, path, name, columns, filters)


@pytest.fixture(scope="session")
def perf_source():
    return CACHE / "linux-source-6.12/tools/perf"


class Scripts:
    """Runs a script with retread, and holds what it prints against perf."""

    def __init__(self, retread, python, directory, perf_source):
        self.retread, self.path, self.perf_source = retread, directory / "script.py", perf_source
        self.env = {"RETREAD_PYTHON": str(python.path)}

    def arguments(self, source, data, options):
        """SOURCE is a script's text or path, and DATA a recording or its path."""
        if isinstance(source, str):
            self.path.write_text(source)
        path = data.write(self.path.with_name("perf.data")) if hasattr(data, "write") else data
        return ["script", "-i", path, "-s", self.path if isinstance(source, str) else source, *options]

    def run(self, source, data, *options, env=None, **more):
        return self.retread.run(*self.arguments(source, data, options), env=self.env | (env or {}), **more)

    def start(self, source, data, *options, **more):
        command = [self.retread.path, *map(str, self.arguments(source, data, options))]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=self.retread.env | self.env, **pipes | more)

    def __call__(self, source, data, *options, reference=None, view=str, **more):
        done = self.run(source, data, *options, **more)
        assert done.returncode == 0, done.stderr
        if reference:
            arguments, env = self.arguments(source, data, options), {"PERF_EXEC_PATH": str(self.perf_source)}
            reference.expect(
                view(done.stdout), lambda perf: view(perf(*arguments, env=env, **more)), arguments
            )
        return done.stdout


@pytest.fixture
def scripts(retread, python, tmp_path, perf_source):
    return Scripts(retread, python, tmp_path, perf_source)


@pytest.fixture(scope="session")
def workers(retread, tmp_path_factory):
    """Returns a capture of two threads, with the given options."""
    needs_capture()
    directory = tmp_path_factory.mktemp("workers")
    source = Path(__file__).parents[1] / "pipeline/workers.c"

    @functools.cache
    def capture(*options, rounds=1000):
        program, path = directory / f"workers{rounds}", directory / f"perf{''.join(options)}-{rounds}.data"
        if not program.exists():
            run_tool("cc", "-g", "-static", "-pthread", f"-DROUNDS={rounds}", "-o", program, source)
        retread("capture", "-q", "--psb-period=128", "-o", path, *options, "--", program)
        return path

    return capture
