"""The rows of the database export that others refer to. Each is handed over just before its first use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from retread._model import Place

MACHINE = 1
KERNEL_START = 1 << 63


def signed(number: int) -> int:
    """Databases have no unsigned numbers."""
    return number - (number >> 63 << 64)


@dataclass(eq=False)
class Symbol:
    id: int
    start: int
    name: str


class Site(NamedTuple):
    """An address as the database has it."""

    dso_id: int = 0
    symbol: Symbol | None = None
    offset: int = 0

    @property
    def ids(self) -> tuple[int, int, int]:
        return self.dso_id, self.symbol.id if self.symbol else 0, self.offset


@dataclass(eq=False)
class CallPath:
    """A function under a chain of callers. Without a symbol, each address counts as one."""

    parent: CallPath | None = None
    symbol: Symbol | None = None
    ip: int = 0
    in_kernel: bool = False
    id: int = 0
    children: dict[Symbol | int, CallPath] = field(default_factory=dict)

    def child(self, symbol: Symbol | None, ip: int) -> CallPath:
        found = self.children.get(symbol or ip)
        if not found:
            found = self.children[symbol or ip] = CallPath(
                self, symbol, 0 if symbol else ip, ip >= KERNEL_START
            )
        return found


class Catalog:
    def __init__(self, names: dict[str, Any]) -> None:
        self.names = dict(names)
        self.counts: Counter[str] = Counter()
        self.dsos: dict[tuple[str | None, str], int] = {}
        self.symbols: dict[tuple[int, int | tuple[int, int], str | None], Symbol] = {}
        self.root = CallPath()

    def handler(self, name: str) -> Callable[..., object]:
        found = self.names.get(name)
        return found if callable(found) else lambda *_: None  # type: ignore[no-any-return]

    def next_id(self, table: str) -> int:
        self.counts[table] += 1
        return self.counts[table]

    def add(self, table: str, *values: object) -> int:
        row_id = self.next_id(table)
        self.handler(f"{table}_table")(row_id, *values)
        return row_id

    def dso_id(self, place: Place) -> int:
        key = place.long_file, place.build_id
        if key not in self.dsos:
            self.dsos[key] = self.add("dso", MACHINE, place.short_file, place.long_file, place.build_id)
        return self.dsos[key]

    def site(self, place: Place, unknown_at: int | None = None, level: int = 0) -> Site:
        """An address without a symbol gets one called `unknown`, at its position or else at UNKNOWN_AT.

        An inlined function is another symbol at each position, and at each LEVEL of inlining there.
        """
        if place.file is None:
            return Site()
        dso_id = self.dso_id(place)
        start, end = place.function_start, place.function_end
        which: int | tuple[int, int] = (place.position, level) if place.inlined else place.function_id
        key = dso_id, which, place.function
        if place.function is None:
            is_there = (dso_id, place.position, None) in self.symbols
            start = end = place.position if is_there or unknown_at is None else unknown_at
            key = dso_id, start, None
        if key not in self.symbols:
            name = "unknown" if place.function is None else place.function
            self.symbols[key] = Symbol(
                self.add("symbol", dso_id, signed(start), signed(end), place.binding, name), start, name
            )
        return Site(dso_id, self.symbols[key], place.function_offset)

    def path_id(self, path: CallPath) -> int:
        """Hands over those of its callers that are new, from the outermost in."""
        new: list[CallPath] = []
        each: CallPath | None = path
        while each and not each.id:
            new.append(each)
            each = each.parent
        for each in reversed(new):
            parent_id, symbol_id = each.parent.id if each.parent else 0, each.symbol.id if each.symbol else 0
            each.id = self.add("call_path", parent_id, symbol_id, signed(each.ip))
        return path.id
