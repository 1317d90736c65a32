"""Fixtures for the tests that run the program, and the rule that no comparison with perf goes missing."""

import os
import re
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.library import Client  # noqa: E402
from support.machine import BEYOND_SETUP  # noqa: E402
from support.program import ROOT, Program  # noqa: E402
from support.reference import AS_PERF, HOW_TO_GET, NEWEST_PERF, PERF, REQUIRED, Reference  # noqa: E402


def pytest_configure():
    """A signal that nohup or a shell ignores would stay ignored in the programs that tests send it to."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    """A test that passed without its comparison is skipped. Where perf is required, skips are failures."""
    report = (yield).get_result()
    fixtures = getattr(item, "funcargs", None) or {}
    if call.when == "call" and report.passed and "reference" in fixtures and fixtures["reference"].missed:
        # With one place for all, the summary gives them one line.
        reason = f"passed its own assertions, but was not compared with perf 6.12: {HOW_TO_GET}"
        report.outcome, report.longrepr = "skipped", (__file__, 1, f"Skipped: {reason}")
    if REQUIRED and report.skipped and not hasattr(report, "wasxfail") and uses_perf(item):
        reason = report.longrepr[2]
        if not reason.endswith(BEYOND_SETUP):
            report.outcome, report.longrepr = "failed", f"RETREAD_REQUIRE_PERF forbids this. {reason}"


def uses_perf(item):
    """A fixture that gives each program in turn has perf's name as a parameter."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return bool(
        {"perf", "newest_perf", "reference"}
        & {*item.fixturenames, *filter(lambda p: isinstance(p, str), parameters)}
    )


@pytest.fixture(scope="session")
def retread(tmp_path_factory):
    return Program(
        Path(os.environ.get("RETREAD", ROOT / "build/retread")).resolve(), tmp_path_factory.mktemp("home")
    )


@pytest.fixture(scope="session")
def as_perf(retread):
    """retread where it has to print what perf prints."""
    return Program(retread.path, retread.env["HOME"], AS_PERF)


@pytest.fixture(scope="session")
def client(retread):
    """A program that uses the libretread which was built with retread."""
    path = retread.path.parent / "tests/client"
    assert path.exists(), f"there is no {path}: scripts/test builds it"
    return Client(path, retread.env["HOME"])


@pytest.fixture
def link(retread, tmp_path):
    """retread under the name perf."""
    (tmp_path / "link").mkdir()
    (tmp_path / "link/perf").symlink_to(retread.path)
    return Program(tmp_path / "link/perf", tmp_path)


@pytest.fixture(scope="session")
def installed_perf(tmp_path_factory):
    """perf 6.12 or None, for the two fixtures below alone."""
    if not PERF.exists():
        return None
    program = Program(PERF, tmp_path_factory.mktemp("home"))
    assert program("--version").startswith("perf version 6.12"), f"{PERF} is not perf 6.12: {HOW_TO_GET}"
    return program


@pytest.fixture(scope="session")
def perf(installed_perf):
    """perf 6.12 itself, to record or to check a generator. Comparisons go through `reference`."""
    return installed_perf or pytest.skip(f"needs perf 6.12: {HOW_TO_GET}")


@pytest.fixture(scope="session")
def newest_perf(tmp_path_factory):
    """perf 7.3 or later, to record in the formats that 6.12 lacks and to say what they hold."""
    if not NEWEST_PERF.exists():
        pytest.skip("needs the newest perf: run scripts/unpack-newest-perf, or set RETREAD_PERF_NEWEST")
    program = Program(NEWEST_PERF, tmp_path_factory.mktemp("home"))
    version = tuple(map(int, re.findall(r"\d+", program("--version"))))
    assert version >= (7, 3), f"{NEWEST_PERF} is older than perf 7.3"
    return program


@pytest.fixture
def reference(as_perf, installed_perf):
    """Runs retread and holds its output against perf's."""
    return Reference(as_perf, installed_perf)
