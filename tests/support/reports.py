"""Reads what retread report and perf report print."""

import re
from collections import Counter

ENTRY = re.compile(r" {2,5}\d+\.\d\d% ")


def comparable(text):
    """The totals, titles and entries with their graphs, whatever the widths and the order of equal shares."""
    parts = []
    for line in re.sub(r"\[[.kH]\] |IPC +\[IPC Coverage\]|0.00 +\[ +0.0%\]", "", text).splitlines():
        if ENTRY.match(line) or re.match(r"# +(Total|Samples|Event|Children|Overhead|comm|dso)", line):
            parts.append([" ".join(line.split())])
        elif not line.startswith("#") and (words := re.sub(r"[| -]+", " ", line).strip()):
            parts[-1].append(words)
    return sorted((head, *sorted(graph)) for head, *graph in parts)


def entries(text):
    """The words of each entry's line, by the last of them."""
    rows = [line.replace("[.] ", "").split() for line in text.splitlines() if ENTRY.match(line)]
    assert max(Counter(row[-1] for row in rows).values(), default=1) == 1, text
    return {row[-1]: row[:-1] for row in rows}
