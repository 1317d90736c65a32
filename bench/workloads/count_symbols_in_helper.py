"""Like count_symbols.py, but it passes each dictionary on, so that it has to be given all of it."""

from collections import Counter
from typing import Any

counts: Counter[str] = Counter()


def symbol_of(event: dict[str, Any]) -> str:
    symbol: str = event.get("symbol", "[unknown]")
    return symbol


def process_event(event: dict[str, Any]) -> None:
    counts[symbol_of(event)] += 1


def trace_end() -> None:
    for symbol, count in counts.most_common():
        print(count, symbol)
