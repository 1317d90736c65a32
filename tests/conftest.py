"""Fixtures for the tests that run the program."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def pytest_configure():
    """A signal that nohup or a shell ignores would stay ignored in the programs that tests send it to."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


class Program:
    """Runs a program with an empty home directory, so that no cache or setting of the user's counts."""

    def __init__(self, path, home):
        self.path = Path(path)
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"], "TZ": "UTC", "LC_ALL": "C"}
        self.env |= {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}

    def run(self, *arguments, env=None, timeout=120, **options):
        """Returns the finished process, with its output as text."""
        options.setdefault("stdout", subprocess.PIPE)
        done = subprocess.run(
            [self.path, *map(str, arguments)],
            stderr=subprocess.PIPE,
            env=self.env | (env or {}),
            timeout=timeout,
            check=False,
            encoding="utf-8",
            errors="surrogateescape",
            **options,
        )
        assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
        return done

    def __call__(self, *arguments, **options):
        """Returns the standard output of a run that must succeed."""
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture(scope="session")
def retread(tmp_path_factory):
    return Program(
        Path(os.environ.get("RETREAD", ROOT / "build/retread")).resolve(), tmp_path_factory.mktemp("home")
    )


@pytest.fixture(scope="session")
def perf(tmp_path_factory):
    """perf 6.12, the reference for output."""
    cache = Path(os.environ.get("RETREAD_CACHE", Path.home() / ".cache/retread"))
    path = Path(os.environ.get("RETREAD_PERF", cache / "perf"))
    if not path.exists():
        pytest.skip("needs perf 6.12: set RETREAD_PERF to its path")
    return Program(path, tmp_path_factory.mktemp("home"))
