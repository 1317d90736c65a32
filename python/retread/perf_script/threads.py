"""Threads and their names as the database export counts them: each fork and each naming makes a new one."""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass, field

from retread.perf_script import records


@dataclass(eq=False)
class Comm:
    name: str
    start: int = 0
    from_exec: bool = False
    id: int = 0


@dataclass(eq=False)
class Thread:
    pid: int
    tid: int
    names: list[Comm] = field(default_factory=list)
    """Oldest first."""
    id: int = 0

    def __post_init__(self) -> None:
        self.comm = Comm(f":{self.tid}")

    def rename(self, name: str, start: int, from_exec: bool = False) -> None:
        # The first name takes the place of the number, in the row that this may have had.
        self.comm = Comm(name, start, from_exec, 0 if self.names else self.comm.id)
        self.names.append(self.comm)

    def program(self) -> Comm:
        """The name from its last exec. If none was seen, a name without a time may be only its parent's."""
        from_exec = [comm for comm in self.names if comm.from_exec]
        if from_exec or not self.names:
            return from_exec[-1] if from_exec else self.comm
        return self.names[len(self.names) > 1 and not self.names[0].start and self.pid == self.tid]


class Threads:
    def __init__(self, tells_of_exec: bool, on_replaced: Callable[[Thread], None]) -> None:
        self.tells_of_exec, self.on_replaced = tells_of_exec, on_replaced
        self.by_tid: dict[int, Thread] = {}
        self.get(0, 0).rename("swapper", 0)

    def get(self, pid: int, tid: int) -> Thread:
        thread = self.by_tid.get(tid)
        if not thread:
            thread = self.by_tid[tid] = Thread(-1, tid)
        if thread.pid == -1 and pid != -1:
            thread.pid = pid
            self.get(pid, pid)
        return thread

    def leader(self, thread: Thread) -> Thread | None:
        return (
            thread if thread.pid == thread.tid else None if thread.pid == -1 else self.by_tid.get(thread.pid)
        )

    def program(self, leader: Thread) -> Comm:
        return leader.program() if self.tells_of_exec else leader.comm

    def start(self, pid: int, tid: int) -> Thread:
        if tid in self.by_tid:
            self.on_replaced(self.by_tid.pop(tid))
        return self.get(pid, tid)

    def take_record(self, kind: int, misc: int, body: bytes, time: int) -> None:
        if kind == records.COMM:
            from_exec = bool(misc & records.MISC_COMM_EXEC)
            self.tells_of_exec |= from_exec
            name = body[8:].partition(b"\0")[0].decode(errors="backslashreplace")
            self.get(*struct.unpack_from("ii", body)).rename(name, time, from_exec)
            return
        pid, parent_pid, tid, parent_tid = struct.unpack_from("iiii", body)
        parent = self.get(parent_pid, parent_tid)
        if parent.pid != parent_pid:
            parent = self.start(parent_pid, parent_tid)
        child = self.start(pid, tid)
        if parent.names:
            child.rename(parent.comm.name, time)
