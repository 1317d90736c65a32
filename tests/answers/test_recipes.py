"""Runs each recipe of the manual, and expects the lines that it shows."""

import os
import re
import shutil
import subprocess

import pytest
from support.machine import needs_capture
from support.program import ROOT
from support.toolchain import needs

RECIPES = dict(
    re.findall(r"^## (.*?)\n.*?```console\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.M | re.S)
)
# What differs between runs, compilers and C libraries. Source lines and the numbers of calls do not.
VARYING = re.compile(
    r"[\d.]+ [nu]s\b|[\d,]+ instructions|\d+\.\d{9}|thread \d+|\d+ in [AB]|\+0x\w+|\b[0-9a-f]{12}\b"
    r"|^ +[\d.]+% +\d+"
)


def masked(line):
    return " ".join(VARYING.sub("_", line).split())


def test_all_are_found():
    assert len(RECIPES) == (ROOT / "docs/recipes.md").read_text().count("```console") == 5


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(retread, tmp_path, title):
    needs_capture()
    directory = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = retread.env | {"PATH": f"{retread.path.parent}:{os.environ['PATH']}"}
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", RECIPES[title], re.M):
        needs(*({command.split()[0]} - {"retread", "./store"}))
        done = subprocess.run(
            command, shell=True, cwd=directory, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        lines = (
            r"(.*\n)*" if line == "..." else re.escape(masked(line)) + "\n" for line in shown.splitlines()
        )
        found = "".join(masked(line) + "\n" for line in done.stdout.splitlines())
        assert re.fullmatch("".join(lines), found), f"{command}\n{done.stdout}"
