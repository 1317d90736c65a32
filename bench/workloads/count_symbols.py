"""A script for perf that counts the samples of each symbol."""

from collections import Counter
from typing import Any

counts: Counter[str] = Counter()


def process_event(event: dict[str, Any]) -> None:
    counts[event.get("symbol", "[unknown]")] += 1


def trace_end() -> None:
    for symbol, count in counts.most_common():
        print(count, symbol)
