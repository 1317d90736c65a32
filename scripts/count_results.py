"""Prints how many unit and program tests passed, failed and were skipped in a build directory."""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def count_unit_tests(log: Path) -> Counter[str]:
    total: Counter[str] = Counter()
    for program in map(json.loads, log.read_text(errors="replace").splitlines()):
        counts: Counter[str] = Counter()
        output = program["stdout"] + program.get("stderr", "")
        for outcome, number in re.findall(
            r"^\[ +(PASSED|FAILED|SKIPPED) +\] (\d+) test", output, re.MULTILINE
        ):
            counts[outcome.lower()] += int(number)
        # A crash or a leak fails a program without failing any of its cases.
        if program["result"] not in ("OK", "SKIP") and not counts["failed"]:
            counts["failed"] = 1
        total += counts
    return total


def count_program_tests(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        marks = {child.tag for child in case}
        counts[
            "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"
        ] += 1
    return counts


def main(directory: Path) -> None:
    total: Counter[str] = Counter()
    for count, name in ((count_unit_tests, "meson-logs/testlog.json"), (count_program_tests, "pytest.xml")):
        total += count(directory / name) if (directory / name).exists() else Counter(failed=1)
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
