"""Runs retread or perf."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("RETREAD_CACHE") or Path.home() / ".cache/retread")


class Program:
    """Runs a program with an empty home directory, so that no cache or setting of the user's counts."""

    def __init__(self, path, home, script_options=()):
        """SCRIPT_OPTIONS are added to every run of the commands `script` and `report`."""
        self.path, self.script_options = Path(path), script_options
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"], "TZ": "UTC", "LC_ALL": "C"}
        self.env |= {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}

    def run(self, *arguments, env=None, timeout=120, **options):
        """Returns the finished process, with its output as text."""
        if arguments[:1] in (("script",), ("report",)):
            arguments = (arguments[0], *self.script_options, *arguments[1:])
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
