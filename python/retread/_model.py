"""Names for the members of the tuples that the binding gives."""

from __future__ import annotations

import sys
from typing import NamedTuple

from retread._native import Cursor

RECORD, GAP = -1, -2


class Place(NamedTuple):
    file: str | None
    file_offset: int
    function: str | None
    function_offset: int
    source: str | None
    line: int
    source_text: str | None
    short_file: str | None
    long_file: str | None
    build_id: str
    position: int
    function_start: int
    function_end: int
    binding: int
    function_id: int
    inlined: bool


class Details(NamedTuple):
    thread: int
    cpumode: int
    misc: int
    id: int
    stream_id: int
    weight: int
    instruction_latency: int
    data_source: int
    transaction: int
    instructions: int
    cycles: int
    epoch: int


class FieldLayout(NamedTuple):
    name: str
    declaration: str
    kind: int
    offset: int
    width: int


class Event(NamedTuple):
    name: str
    flags: int
    attr: bytes
    system: str | None
    format: str | None
    fields: list[FieldLayout]

    def attr_number(self, offset: int, size: int) -> int:
        """A member of its struct perf_event_attr."""
        return int.from_bytes(self.attr[offset : offset + size], sys.byteorder)

    @property
    def type(self) -> int:
        return self.attr_number(0, 4)

    @property
    def config(self) -> int:
        return self.attr_number(8, 8)

    @property
    def sample_type(self) -> int:
        return self.attr_number(24, 8)


def events_of(cursor: Cursor) -> list[Event]:
    events = map(Event._make, cursor.events())
    return [event._replace(fields=list(map(FieldLayout._make, event.fields))) for event in events]
