"""No comparison with perf goes missing: runs pytest on each kind of test, with no perf or a wrong one."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support.elf import put
from support.program import ROOT

TESTS = """
import pytest
from support.machine import machine_lacks

def test_compares(reference):
    assert reference("script", "--help")

def test_compares_and_is_wrong(reference):
    assert not reference("script", "--help")

def test_compares_nothing(reference, retread):
    assert retread("--version")

def test_needs_perf_itself(perf):
    assert perf("--version")

def test_lacks_a_tool(reference):
    pytest.skip("needs a tool")

def test_lacks_a_permission(reference):
    machine_lacks("a permission")
"""


@pytest.mark.parametrize(
    "perf, required, expected",
    [
        (None, "", "skipped failure passed skipped skipped skipped"),
        (None, "1", "failure failure passed error failure skipped"),
        ("#!/bin/sh\necho perf version 6.12.1\n", "1", "failure failure passed passed failure skipped"),
        ("#!/bin/sh\necho perf version 6.1.1\n", "", "error error error error error error"),
    ],
    ids=["absent", "absent and required", "different output", "another version"],
)
def test_outcomes(retread, tmp_path, perf, required, expected):
    put(tmp_path / "test_kinds.py", TESTS)
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    if perf:
        put(tmp_path / "perf", perf).chmod(0o755)
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": ROOT / "tests", "RETREAD": retread.path}
    env |= {"RETREAD_PERF": tmp_path / "perf", "RETREAD_REQUIRE_PERF": required}
    command = [sys.executable, "-m", "pytest", "--junitxml=report.xml", "--basetemp=temporary"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    assert " ".join(case[0].tag if len(case) else "passed" for case in cases) == expected, done.stdout
    assert done.returncode == 1
