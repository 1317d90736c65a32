"""What a script knows as its context, and hands to the functions of perf_trace_context."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retread._native import Cursor
    from retread.perf_script.tracepoints import Tracepoint


class Context:
    cursor: Cursor
    """It stands at the sample that is being handled."""
    tracepoint: Tracepoint | None = None
    """The latest that had a sample."""
    itrace: bytes | None = None
    itrace_is_given = False
    """On the command line, which a script cannot overrule."""


context = Context()
