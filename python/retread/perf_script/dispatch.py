"""Calls a script's handlers for what a cursor gives."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

from retread._model import GAP, RECORD, Details, Event, events_of
from retread._native import Cursor
from retread.perf_script import records
from retread.perf_script.database import Database
from retread.perf_script.tracepoints import Tracepoint

TYPE_TRACEPOINT = 2
INSTRUCTION_TRACE_ERROR = 1
HOST = -1
# As enum dict_part in the binding.
COSTLY_KEYS = {"sample": 1, "callchain": 2, "brstack": 4, "brstacksym": 4, "iregs": 8, "uregs": 8}


def wanted_records(names: dict[str, Any]) -> int:
    """The types of record that the script's handlers need, as a set of bits."""
    types = [records.THROTTLE, records.UNTHROTTLE, records.SWITCH, records.SWITCH_CPU_WIDE]
    if names.get("perf_db_export_mode"):
        types += [records.COMM, records.FORK]
    return sum(1 << each for each in types)


class Dispatcher:
    """Handlers are looked up each time, as a script may change them while it runs."""

    def __init__(self, cursor: Cursor, names: dict[str, Any]) -> None:
        self.cursor, self.names = cursor, names
        events = events_of(cursor)
        self.database = Database(cursor, events, names) if names.get("perf_db_export_mode") else None
        self.takers = dict(enumerate(map(self.taker_for, events)))
        self.takers |= {RECORD: self.take_record, GAP: self.take_gap}

    def taker_for(self, event: Event) -> Callable[[], None] | None:
        """None stands for process_event."""
        if event.type == TYPE_TRACEPOINT:
            return Tracepoint(self.cursor, event, self.names).take
        return self.database.taker_for(event) if self.database else None

    def run(self, keys: set[object] | None) -> None:
        """KEYS are all that the present process_event uses of its dictionary, if that is known."""
        takers, find, partial_dict = self.takers, self.names.get, self.cursor.perf_partial_dict
        known = object() if keys is None else find("process_event")
        parts = sum({part for key, part in COSTLY_KEYS.items() if key in (keys or ())})
        for index in self.cursor:
            taker = takers[index]
            if taker:
                taker()
            elif (handler := find("process_event")) is known:
                handler(partial_dict(parts))
            elif callable(handler):
                handler(self.cursor.perf_sample_dict(None))

    def finish(self) -> None:
        if self.database:
            self.database.finish()

    def call(self, name: str, *arguments: object) -> None:
        if callable(handler := self.names.get(name)):
            handler(*arguments)

    def take_gap(self) -> None:
        time, pid, tid, cpu, ip, *_ = self.cursor.item()
        code, message = self.cursor.gap()
        self.call("auxtrace_error", INSTRUCTION_TRACE_ERROR, code, cpu, pid, tid, ip, time, message, 0, 0, 0)

    def take_record(self) -> None:
        time, pid, tid, cpu, _, _, _, kind, _ = self.cursor.item()
        misc, body = Details._make(self.cursor.details()).misc, self.cursor.raw()[records.HEADER_SIZE :]
        if kind in (records.THROTTLE, records.UNTHROTTLE):
            name = "throttle" if kind == records.THROTTLE else "unthrottle"
            self.call(name, *struct.unpack_from("QQQ", body), cpu, pid, tid)
        elif kind in (records.SWITCH, records.SWITCH_CPU_WIDE):
            switch = records.Switch.parse(kind, misc, body)
            if self.database:
                self.database.take_switch(time, cpu, (pid, tid), switch)
            else:
                other = switch.other or (-1, -1)
                self.call(
                    "context_switch", time, cpu, pid, tid, *other, HOST, switch.out, switch.preempted, 0, -1
                )
        elif self.database:
            self.database.take_record(kind, misc, body, time)
