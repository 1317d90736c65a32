"""The rows of call_return_table. A thread's branches open and close calls, and each closed call is a row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from retread.perf_script.branch_types import BRANCH, CALL, INTERRUPT, RETURN, SYSCALL, TRACE_BEGIN, TRACE_END
from retread.perf_script.catalog import KERNEL_START, CallPath, Catalog, Site, signed
from retread.perf_script.threads import Comm, Thread

CALL_UNSEEN, RETURN_UNSEEN, JUMPED_INTO = 1, 2, 4
THUNK_PREFIX = "__x86_indirect_thunk_"


class Branch(NamedTuple):
    sample_id: int
    time: int
    flags: int
    ip: int
    end: int
    """The address after the instruction."""
    addr: int
    source: Site
    target: Site


class Moment(NamedTuple):
    """A point in a thread's run, with the totals up to there."""

    sample_id: int = 0
    time: int = 0
    branches: int = 0
    instructions: int = 0
    cycles: int = 0


@dataclass
class OpenCall:
    path: CallPath
    start: Moment
    returns_to: int | None
    flags: int
    awaits_trace: bool = False
    """It stands for a gap in the trace, and closes when the trace begins again."""
    id: int = 0


class CallRows:
    """The open calls of one thread, outermost first. Calls open and close at the moment `now`."""

    def __init__(self, catalog: Catalog, thread: Thread, program: Comm | None) -> None:
        self.catalog, self.thread, self.program = catalog, thread, program
        self.stack: list[OpenCall] = []
        self.now = Moment()
        self.epoch: int | None = None
        # The number of the branch that would complete a retpoline, if it is a return.
        self.retpoline_due = 0

    def enter_epoch(self, epoch: int) -> None:
        if self.epoch not in (None, epoch):
            self.end_all()
        self.epoch = epoch

    def end_all(self) -> None:
        self.now = self.now._replace(sample_id=0)
        self.abandon_to(0)

    def take(self, branch: Branch, program: Comm | None, instructions: int, cycles: int) -> None:
        if program is not self.program and self.thread.pid == self.thread.tid:
            self.end_all()
            self.program = program
        before, was_empty = self.now, not self.stack
        if was_empty and (branch.ip or branch.addr):
            site, address = (branch.source, branch.ip) if branch.ip else (branch.target, branch.addr)
            self.now = before._replace(sample_id=branch.sample_id, time=branch.time)
            self.open(site, address, address, CALL_UNSEEN)
        self.now = Moment(
            branch.sample_id,
            branch.time,
            before.branches + 1,
            before.instructions + instructions,
            before.cycles + cycles,
        )
        if branch.flags & CALL:
            self.take_call(branch)
        elif branch.flags & RETURN:
            self.take_return(branch)
        elif branch.flags & TRACE_BEGIN:
            if self.stack and self.stack[-1].awaits_trace:
                self.close()
        elif branch.flags & TRACE_END:
            if not was_empty:
                self.open(Site(), 0, branch.end).awaits_trace = True
        elif branch.flags & BRANCH:
            target = branch.target
            if target.symbol and target.symbol is not branch.source.symbol and not target.offset:
                self.open(target, branch.addr, None, JUMPED_INTO)

    def take_call(self, branch: Branch) -> None:
        if not branch.ip or branch.addr in (0, branch.end):
            return
        target = branch.target
        self.open(target, branch.addr, branch.end).awaits_trace = bool(branch.flags & TRACE_END)
        if (
            target.offset
            and target.symbol is branch.source.symbol
            and self.retpoline_due != self.now.branches
        ):
            self.retpoline_due = self.now.branches + 1

    def take_return(self, branch: Branch) -> None:
        if not branch.addr and branch.flags & (SYSCALL | INTERRUPT):
            self.leave_kernel()
        if not branch.ip or not branch.addr:
            return
        stack = self.stack
        if self.retpoline_due == self.now.branches and len(stack) > 2 and stack[-1].returns_to != branch.addr:
            self.fold_retpoline(branch)
        elif depth := self.depth_returned_from(branch):
            self.abandon_to(depth)
            self.close()
        else:
            self.take_stray_return(branch)

    def depth_returned_from(self, branch: Branch) -> int:
        """Which open call a return ends, counting the outermost as 1. It is 0 if there is none."""
        if len(self.stack) == 1 and self.stack[0].path.symbol is branch.source.symbol:
            return 1
        for depth in range(len(self.stack), 0, -1):
            if self.stack[depth - 1].returns_to == branch.addr:
                return depth
        return 0

    def take_stray_return(self, branch: Branch) -> None:
        """No open call expects this return, so its target becomes a call whose start was not seen."""
        target, addr = branch.target, branch.addr
        if min(branch.ip, addr) < KERNEL_START:
            self.leave_kernel()
        if not self.stack and addr < KERNEL_START <= branch.ip:
            self.open(target, addr, 0, CALL_UNSEEN)
        elif self.path.symbol is not branch.source.symbol:
            self.open(target, addr, addr, CALL_UNSEEN)
            self.open(branch.source, branch.ip, None, CALL_UNSEEN)
            self.close()
        elif len(self.stack) > 1:
            self.open(target, addr, None, CALL_UNSEEN | JUMPED_INTO)
        else:
            if self.stack:
                self.close()
            self.open(target, addr, addr, CALL_UNSEEN)

    def fold_retpoline(self, branch: Branch) -> None:
        """A retpoline's call and return are one indirect branch: a call, or a jump within a function."""
        call, target = self.stack.pop(), branch.target
        symbol = call.path.symbol
        if symbol and symbol.name.startswith(THUNK_PREFIX):
            call = self.stack.pop()
            is_jump = target.offset > 0 and target.symbol is self.path.symbol
        else:
            is_jump = symbol is not None and target.symbol is symbol
        if not is_jump:
            call.path = self.path.child(target.symbol, branch.addr)
            self.stack.append(call)

    @property
    def path(self) -> CallPath:
        return self.stack[-1].path if self.stack else self.catalog.root

    def open(self, site: Site, address: int, returns_to: int | None, flags: int = 0) -> OpenCall:
        call = OpenCall(self.path.child(site.symbol, address), self.now, returns_to, flags)
        self.stack.append(call)
        return call

    def abandon_to(self, depth: int) -> None:
        while len(self.stack) > depth:
            self.close(RETURN_UNSEEN)

    def leave_kernel(self) -> None:
        while self.path.in_kernel:
            self.close(RETURN_UNSEEN)

    def row_id(self, call: OpenCall) -> int:
        call.id = call.id or self.catalog.next_id("call_return")
        return call.id

    def close(self, flags: int = 0) -> None:
        """Hands over the row of the innermost call. The order in which IDs are given shows in the rows."""
        call = self.stack.pop()
        start, end = call.start, self.now
        path_id = self.catalog.path_id(call.path)
        self.catalog.handler("call_return_table")(
            self.row_id(call),
            self.thread.id,
            self.program.id if self.program else 0,
            path_id,
            signed(start.time),
            signed(end.time),
            end.branches - start.branches,
            start.sample_id,
            end.sample_id,
            call.path.parent.id if call.path.parent else 0,
            call.flags | flags,
            self.row_id(self.stack[-1]) if self.stack else 0,
            end.instructions - start.instructions,
            end.cycles - start.cycles,
        )
