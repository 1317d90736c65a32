"""Runs compilers and other tools for a test, which is skipped if one is not installed."""

import shutil
import subprocess

import pytest


def needs(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")


def run_tool(*command, **options):
    """Returns the standard output of a command that must succeed."""
    needs(str(command[0]))
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, encoding="utf-8", **options
    ).stdout
