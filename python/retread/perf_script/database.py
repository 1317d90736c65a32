"""perf_db_export_mode: hands a script the rows of perf's database, through its handlers called *_table."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from retread import _native
from retread._model import Details, Event, Place
from retread.perf_script import branch_types, records
from retread.perf_script.call_rows import Branch, CallRows
from retread.perf_script.catalog import MACHINE, Catalog, Site, signed
from retread.perf_script.threads import Comm, Thread, Threads

TYPE_SYNTH = 1 << 31
SAMPLE_TIME, SAMPLE_ID, SAMPLE_STREAM_ID, SAMPLE_IDENTIFIER = 1 << 2, 1 << 6, 1 << 9, 1 << 16
ATTR_FLAGS, ATTR_SAMPLE_ID_ALL, ATTR_COMM_EXEC = 40, 1 << 18, 1 << 24
MOST_REMEMBERED = 1 << 18
NOWHERE = Site()


def place_in_perf(thread: Thread) -> tuple[int, int]:
    """perf ends the open calls in the order of its hash tables of threads, which shows in the rows' IDs."""
    return thread.tid % 8, thread.tid * 0x9E3779B97F4A7C15 % 2**64


class Database:
    def __init__(self, cursor: _native.Cursor, events: list[Event], names: dict[str, Any]) -> None:
        self.cursor, self.catalog = cursor, Catalog(names)
        self.wants_calls = bool(names.get("perf_db_export_calls"))
        self.wants_chains = bool(names.get("perf_db_export_callchains"))
        self.threads = Threads(
            any(event.attr_number(ATTR_FLAGS, 8) & ATTR_COMM_EXEC for event in events), self.end_calls
        )
        self.records_have_times = any(
            event.attr_number(ATTR_FLAGS, 8) & ATTR_SAMPLE_ID_ALL and event.sample_type & SAMPLE_TIME
            for event in events
            if not event.flags & _native.EVENT_FROM_TRACE
        )
        self.event_ids: dict[int, int] = {}
        self.calls: dict[Thread, dict[int, CallRows]] = {}
        self.sites: dict[tuple[int, int, int, bool], Site] = {}
        self.add_sample, self.add_synth = (
            self.catalog.handler("sample_table"),
            self.catalog.handler("synth_data"),
        )
        for row in branch_types.rows():
            self.catalog.handler("branch_type_table")(*row)

    def taker_for(self, event: Event) -> Callable[[], None]:
        """perf gives -1 for what a recorded sample lacks."""
        has = -1 if event.flags & _native.EVENT_FROM_TRACE else event.sample_type
        time, own_id, stream_id = (
            0 if has & bits else -1 for bits in (SAMPLE_TIME, SAMPLE_ID | SAMPLE_IDENTIFIER, SAMPLE_STREAM_ID)
        )
        return functools.partial(self.take_sample, event, event.type == TYPE_SYNTH, (time, own_id, stream_id))

    def add_machine(self) -> None:
        if not self.catalog.counts["machine"]:
            self.catalog.add("machine", -1, "")

    def add_thread(self, thread: Thread, leader: Thread | None) -> None:
        thread.id = self.catalog.next_id("thread")
        self.catalog.handler("thread_table")(
            thread.id, MACHINE, leader.id if leader else 0, thread.pid, thread.tid
        )

    def add_comm(self, comm: Comm, thread: Thread) -> None:
        comm.id = self.catalog.add("comm", comm.name, thread.id, comm.start, int(comm.from_exec))

    def introduce(self, thread: Thread) -> Comm | None:
        """Hands over what is new of THREAD and its process. Returns the name of the process's program."""
        leader = self.threads.leader(thread)
        program = self.threads.program(leader) if leader else None
        if leader and not leader.id:
            self.add_thread(leader, leader)
        if leader and program and not program.id:
            self.add_comm(program, leader)
            self.catalog.add("comm_thread", program.id, leader.id)
        if not thread.id:
            self.add_thread(thread, leader)
            if program:
                self.catalog.add("comm_thread", program.id, thread.id)
        if not thread.comm.id:
            self.add_comm(thread.comm, thread)
        return program

    def site(self, details: Details, address: int, is_target: bool) -> Site:
        key = details.thread, details.cpumode, address, is_target
        site = self.sites.get(key)
        if site is None:
            if len(self.sites) > MOST_REMEMBERED:
                self.sites.clear()
            frame = address, details.cpumode, 0
            place = self.cursor.resolve(address, 0) if is_target else self.cursor.functions(frame, 0)[0]
            site = self.sites[key] = self.catalog.site(Place._make(place))
        return site

    def chain_id(self) -> int:
        """In a call chain perf puts a missing symbol at the address, and not at the position in the file."""
        path = root = self.catalog.root
        for frame in reversed(self.cursor.frames()):
            for level, place in enumerate(reversed(self.cursor.functions(frame, 0))):
                path = path.child(self.catalog.site(Place._make(place), frame[0], level).symbol, frame[0])
        return 0 if path is root else self.catalog.path_id(path)

    def take_sample(self, event: Event, is_synth: bool, absent: tuple[int, int, int]) -> None:
        time, pid, tid, cpu, ip, addr, period, flags, length = self.cursor.item()
        details, thread = Details._make(self.cursor.details()), self.threads.get(pid, tid)
        has_target = event.flags & _native.EVENT_TARGET_IS_CODE
        # The idle task is another one on each CPU.
        stack = 0 if pid or tid else max(cpu, 0)
        calls = self.calls.get(thread, {}).get(stack) if has_target else None
        if calls:
            calls.enter_epoch(details.epoch)
        if id(event) not in self.event_ids:
            self.event_ids[id(event)] = self.catalog.add("evsel", event.name)
            self.add_machine()
        program = self.introduce(thread)
        sample_id = self.catalog.next_id("sample")
        source = self.site(details, ip, False)
        path_id = self.chain_id() if self.wants_chains else 0
        target = self.site(details, addr, True) if has_target else NOWHERE
        if has_target and self.wants_calls:
            branch = Branch(sample_id, time, flags, ip, ip + length, addr, source, target)
            if not calls:
                calls = self.calls.setdefault(thread, {})[stack] = CallRows(self.catalog, thread, program)
            calls.take(branch, program, details.instructions, details.cycles)
        self.add_sample(
            sample_id,
            self.event_ids[id(event)],
            MACHINE,
            thread.id,
            program.id if program else 0,
            *source.ids,
            signed(ip),
            signed(time) or absent[0],
            cpu,
            *target.ids,
            signed(addr),
            signed(period),
            signed(details.weight),
            signed(details.transaction),
            signed(details.data_source),
            flags & branch_types.TYPE_MASK,
            int(bool(flags & branch_types.IN_TX)),
            path_id,
            details.instructions,
            details.cycles,
            flags,
            signed(details.id) or absent[1],
            signed(details.stream_id) or absent[2],
            details.instruction_latency,
        )
        if is_synth:
            self.add_synth(sample_id, event.config, self.cursor.raw())

    def take_record(self, kind: int, misc: int, body: bytes, time: int) -> None:
        self.threads.take_record(kind, misc, body, signed(time) if self.records_have_times else -1)

    def switched(self, who: tuple[int, int] | None) -> tuple[int, int, bool]:
        """The IDs of a named thread and of its program, and whether it is more than the idle task."""
        thread = self.threads.by_tid.get(who[1]) if who else None
        if not thread or not thread.names:
            return 0, 0, False
        program = self.introduce(thread)
        return thread.id, program.id if program else 0, bool(thread.pid or thread.tid)

    def take_switch(self, time: int, cpu: int, who: tuple[int, int], switch: records.Switch) -> None:
        self.add_machine()
        own, other = self.switched(who), self.switched(switch.other)
        if own[2] or other[2]:
            leaving, coming = (own, other) if switch.out else (other, own)
            row = MACHINE, signed(time), cpu, *leaving[:2], *coming[:2], switch.out | switch.preempted << 1
            self.catalog.add("context_switch", *row)

    def end_calls(self, thread: Thread) -> None:
        for _, rows in sorted(self.calls.pop(thread, {}).items()):
            rows.end_all()

    def finish(self) -> None:
        for thread in sorted(self.calls, key=place_in_perf):
            self.end_calls(thread)
