"""What a script can ask about the sample that it is handling. CONTEXT is its `perf_script_context`."""

from __future__ import annotations

from retread import _native
from retread._errors import Error
from retread._model import Details, Place
from retread.perf_script.context import Context
from retread.perf_script.context import context as perf_script_context

__all__ = [
    "common_flags",
    "common_lock_depth",
    "common_pc",
    "perf_sample_insn",
    "perf_sample_srccode",
    "perf_sample_srcline",
    "perf_script_context",
    "perf_set_itrace_options",
]


def _common(context: Context, name: str) -> int:
    return context.tracepoint.common_number(name, context.cursor.raw()) if context.tracepoint else 0


def common_pc(context: Context) -> int:
    """The preemption count at a tracepoint."""
    return _common(context, "common_preempt_count")


def common_flags(context: Context) -> int:
    return _common(context, "common_flags")


def common_lock_depth(context: Context) -> int:
    return _common(context, "common_lock_depth")


def perf_sample_insn(context: Context) -> bytes | None:
    """The bytes of the sample's instruction."""
    return context.cursor.code() or None


def _place(context: Context, flags: int) -> Place:
    cursor = context.cursor
    frame = cursor.item()[4], Details._make(cursor.details()).cpumode, 0
    return Place._make(cursor.functions(frame, flags)[0])


def perf_sample_srcline(context: Context) -> tuple[str | None, int]:
    """The sample's source file and line."""
    place = _place(context, _native.RESOLVE_SOURCE)
    return place.source, place.line


def perf_sample_srccode(context: Context) -> tuple[str | None, int, str | None]:
    """The same, and the text of that line."""
    place = _place(context, _native.RESOLVE_SOURCE_TEXT)
    return place.source, place.line, place.source_text


def perf_set_itrace_options(context: Context, letters: str) -> int:
    """Chooses --itrace, up to the end of trace_begin. Returns 0; 1 if it is already chosen; or else -22."""
    if context.itrace_is_given:
        return 1
    try:
        _native.check_itrace(letters)
    except Error:
        return -22
    context.itrace, context.itrace_is_given = letters.encode(), True
    return 0
