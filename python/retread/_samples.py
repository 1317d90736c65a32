"""Samples as plain objects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from retread import _native
from retread._model import Details, Place, events_of

MOST_REMEMBERED = 1 << 17
DATA_SOURCE = 1 << 15  # in sample_type


class Frame(NamedTuple):
    """An address with what is known of it. What is not known is None."""

    ip: int
    sym: str | None
    symoff: int | None
    dso: str | None
    dsoff: int | None
    file: str | None
    line: int | None
    inlined: bool


class Branch(NamedTuple):
    """An entry of a branch stack."""

    source: Frame
    target: Frame
    mispredicted: bool
    cycles: int


class Sample(NamedTuple):
    """A sample. A pid, tid or cpu that is not known is -1, and other numbers are then 0.

    `frames` is the call chain from the innermost function out, or else the sample's own place alone.
    `branches` has the newest first, and `fields` are those of a tracepoint.
    """

    event: str
    comm: str
    pid: int
    tid: int
    cpu: int
    time: int
    period: int
    ip: int
    sym: str | None
    symoff: int | None
    dso: str | None
    file: str | None
    line: int | None
    addr: int
    weight: int
    data_src: int
    frames: tuple[Frame, ...]
    branches: tuple[Branch, ...]
    fields: dict[str, int | str | bytes]


def make_frame(address: int, place: Place) -> Frame:
    return Frame(
        address,
        place.function,
        None if place.function is None else place.function_offset,
        place.file,
        None if place.file is None else place.file_offset,
        place.source,
        place.line or None,
        place.inlined,
    )


class FrameMaker:
    """Works out each address once."""

    def __init__(self, cursor: _native.Cursor, source: bool) -> None:
        self.cursor, self.flags = cursor, _native.RESOLVE_SOURCE if source else 0
        self.known: dict[tuple[int, object], list[Frame]] = {}

    def functions(self, thread: int, frame: tuple[int, int, int]) -> list[Frame]:
        found = self.known.get((thread, frame))
        if found is None:
            places = map(Place._make, self.cursor.functions(frame, self.flags))
            found = self.known[thread, frame] = [make_frame(frame[0], place) for place in places]
        return found

    def anywhere(self, thread: int, address: int) -> Frame:
        found = self.known.get((thread, address))
        if found is None:
            place = Place._make(self.cursor.resolve(address, self.flags))
            found = self.known[thread, address] = [make_frame(address, place)]
        return found[0]


def read_samples(cursor: _native.Cursor, source: bool) -> Iterator[Sample]:
    events, maker = events_of(cursor), FrameMaker(cursor, source)
    for index in cursor:
        if len(maker.known) > MOST_REMEMBERED:
            maker.known.clear()
        time, pid, tid, cpu, ip, addr, period, _, _ = cursor.item()
        details, event = Details._make(cursor.details()), events[index]
        thread = details.thread
        own = maker.functions(thread, (ip, details.cpumode, 0))[0]
        frames = [function for frame in cursor.frames() for function in maker.functions(thread, frame)]
        branches = [
            Branch(
                maker.anywhere(thread, start),
                maker.anywhere(thread, end),
                bool(flags & 1),
                flags >> 4 & 0xFFFF,
            )
            for start, end, flags in cursor.branches()
        ]
        yield Sample(
            event.name,
            cursor.comm(),
            pid,
            tid,
            cpu,
            time,
            period,
            ip,
            own.sym,
            own.symoff,
            own.dso,
            own.file,
            own.line,
            addr,
            details.weight,
            details.data_source if event.sample_type & DATA_SOURCE else 0,
            tuple(frames or [own]),
            tuple(branches),
            dict(cursor.fields()) if event.fields else {},
        )
