"""The records of <linux/perf_event.h> that scripts hear of."""

from __future__ import annotations

import struct
from typing import NamedTuple

HEADER_SIZE = 8
COMM, THROTTLE, UNTHROTTLE, FORK, SWITCH, SWITCH_CPU_WIDE = 3, 5, 6, 7, 14, 15
MISC_COMM_EXEC = MISC_SWITCH_OUT = 1 << 13
MISC_PREEMPTED = 1 << 14


class Switch(NamedTuple):
    out: bool
    preempted: bool
    other: tuple[int, int] | None
    """The pid and tid of the next thread, or of the one before."""

    @staticmethod
    def parse(kind: int, misc: int, body: bytes) -> Switch:
        out = bool(misc & MISC_SWITCH_OUT)
        pid, tid = struct.unpack_from("ii", body) if kind == SWITCH_CPU_WIDE else (0, 0)
        return Switch(
            out, out and bool(misc & MISC_PREEMPTED), (pid, tid) if kind == SWITCH_CPU_WIDE else None
        )
