"""Real recordings, on which the link named perf must print what perf prints.

They are other people's files, so they stay outside the repository. See docs/development.md.
"""

import csv
import os
import re
import shlex
from pathlib import Path

import pytest
from support.machine import machine_lacks
from support.program import CACHE, ROOT

RECORDINGS = Path(os.environ.get("RETREAD_RECORDINGS") or ROOT.parent / "shared/recordings").absolute()
# perf forgets some threads that have exited, with their maps; see docs/differences.md.
NAMELESS_THREAD = re.compile(r" *:\d+ ")


def table(name):
    with (RECORDINGS / name).open() as rows:
        return list(csv.DictReader(rows, delimiter="\t"))


def cases():
    if not RECORDINGS.is_dir():
        return [pytest.param(None, id="none")]
    found = [pytest.param(case, id=f"{case['file']} {case['arguments']}") for case in table("cases.tsv")]
    assert found, f"{RECORDINGS}/cases.tsv lists no case"
    return found


def programs_of(case, empty):
    """The directory for --symfs. Programs that may not be stored with the recordings are in the cache."""
    symfs = case["symfs"]
    if symfs == "-":
        return empty
    if (RECORDINGS / symfs).is_dir():
        return RECORDINGS / symfs
    needed = [row["file"] for row in table("code.tsv") if row["file"].startswith(f"{symfs}/")]
    assert needed, f"{symfs} is neither among the recordings nor in code.tsv"
    if not all((CACHE / file).exists() for file in needed):
        machine_lacks(f"the traced programs that code.tsv lists, in {CACHE / symfs}")
    return CACHE / symfs


@pytest.mark.parametrize("case", cases())
def test_the_link_prints_what_perf_prints(link, reference, tmp_path_factory, case):
    if not case:
        machine_lacks(f"the real recordings in {RECORDINGS}")
    arguments = [*shlex.split(case["arguments"]), "-f", "-i", RECORDINGS / case["file"]]
    arguments += ["--symfs", programs_of(case, tmp_path_factory.mktemp("empty")), "--kallsyms", os.devnull]
    # With another perf on PATH, the link would hand it whatever retread refuses.
    done = link.run(*arguments, env={"PATH": str(link.path.parent)})
    assert done.returncode in (0, 1), done.stderr
    ours = [f"failed: {bool(done.returncode)}", *done.stdout.split("\n")]

    def theirs(perf):
        done = perf.run(*arguments)
        lines = [f"failed: {bool(done.returncode)}", *done.stdout.split("\n")]
        for at, line in enumerate(lines[: len(ours)]):
            if NAMELESS_THREAD.match(line) and ours[at]:
                lines[at] = ours[at]
        return lines

    reference.expect(ours, theirs, arguments)
