"""The one way in which tests compare retread with perf 6.12. tests/conftest.py has the fixtures."""

import itertools
import os
from pathlib import Path

import pytest
from support.program import CACHE

# The options that `retread script` gets wherever its output has to be perf's.
AS_PERF = ["--as-perf"]

PERF = Path(os.environ.get("RETREAD_PERF") or CACHE / "perf").absolute()
NEWEST_PERF = Path(os.environ.get("RETREAD_PERF_NEWEST") or CACHE / "perf-newest").absolute()
REQUIRED = os.environ.get("RETREAD_REQUIRE_PERF", "") not in ("", "0")
HOW_TO_GET = "run scripts/build-reference-perf, or set RETREAD_PERF"


def expect_same(other, ours, name):
    """Fails at the first line of two texts, or item of two lists, that differs. NAME says what OTHER is."""
    if ours == other:
        return
    if isinstance(ours, str):
        other, ours = other.splitlines(keepends=True), ours.splitlines(keepends=True)
    first = next(at for at, (a, b) in enumerate(itertools.zip_longest(other, ours)) if a != b)
    report = [f"line {first + 1} differs, of {len(ours)} from retread and {len(other)} from {name}"]
    report += [f"  {line!r}" for line in ours[max(first - 3, 0) : first]]
    for mark, lines in (("-", other), ("+", ours)):
        report += [f"{mark} {line!r}" for line in lines[first : first + 8]]
    pytest.fail("\n".join(report))


class Reference:
    """Holds retread against perf in one test.

    Without perf a comparison still runs retread, so that the test's other assertions run too. If they hold,
    the test is reported as skipped.
    """

    def __init__(self, as_perf, perf):
        self.as_perf, self._perf = as_perf, perf
        self.missed = False

    def __call__(self, *arguments, view=str, **options):
        """Returns VIEW of retread's output, which must equal that of perf's."""
        ours = view(self.as_perf(*arguments, **options))
        self.expect(ours, lambda perf: view(perf(*arguments, **options)), arguments)
        return ours

    def run(self, *arguments, **options):
        """Returns retread's finished process. perf must print the same, or fail if that failed."""
        done = self.as_perf.run(*arguments, **options)
        if done.returncode:
            self.expect(["fails"], lambda perf: [outcome(perf.run(*arguments, **options))], arguments)
        else:
            self.expect(done.stdout, lambda perf: perf(*arguments, **options), arguments)
        return done

    def expect(self, ours, theirs, arguments=()):
        """OURS, a text or a list, must equal what the function THEIRS gets from perf."""
        if self._perf:
            expect_same(theirs(self._perf), ours, " ".join(map(str, ("perf", *arguments))))
        else:
            self.missed = True


def outcome(done):
    return "fails" if done.returncode else "succeeds"
