"""Calls the handler of a tracepoint with its fields, which have the types that perf gives them."""

from __future__ import annotations

import re
import sys
from typing import Any, Literal

from retread import _native
from retread._errors import DamagedError, printable
from retread._model import Event, FieldLayout
from retread.perf_script.context import context
from retread.perf_script.print_format import definitions

COMMON = ("common_cpu", "common_s", "common_ns", "common_pid", "common_comm", "common_callchain")
TEXT = re.compile(rb"[\t-\r -~]*(?=\0)")
Order = Literal["little", "big"]


class Field:
    def __init__(self, layout: FieldLayout, order: Order) -> None:
        self.name, self.order = layout.name, order
        self.start, self.end = layout.offset, layout.offset + layout.width
        self.is_relative = "__rel_loc" in layout.declaration
        self.is_located = self.is_relative or "__data_loc" in layout.declaration
        self.is_array = self.is_located or "[" in layout.declaration
        self.may_be_text = bool(re.search("char|[us]8", layout.declaration.rpartition(layout.name)[0]))
        # perf extends no sign, so only the widest numbers can be negative.
        self.is_signed = layout.kind == _native.FIELD_SIGNED and layout.width == 8

    def value(self, raw: bytes) -> int | str | bytearray:
        data = raw[self.start : self.end]
        if not self.is_array:
            return int.from_bytes(data, self.order, signed=self.is_signed) if len(data) in (1, 2, 4, 8) else 0
        if self.is_located:
            size, start = divmod(int.from_bytes(data, self.order), 1 << 16)
            start += self.end if self.is_relative else 0
            data = raw[start : start + size]
        text = TEXT.match(data) if self.may_be_text and data.endswith(b"\0") else None
        # As in perf, a field that has once held something else is never text again.
        self.may_be_text = text is not None
        return text[0].decode() if text else bytearray(data)


def handler_name(event: Event) -> str:
    found = re.match(r"name: *(.*)", event.format or "")
    return f"{event.system}__{found[1] if found else ''}"


def own_fields(event: Event) -> list[FieldLayout]:
    """Those after the empty line that ends the fields of all tracepoints."""
    return event.fields[(event.format or "").partition("\n\n")[0].count("field:") :]


class Tracepoint:
    def __init__(self, cursor: _native.Cursor, event: Event, names: dict[str, Any]) -> None:
        self.cursor, self.event, self.names = cursor, event, names
        self.name = handler_name(event)
        order: Order = (
            "little" if (sys.byteorder == "little") != bool(event.flags & _native.EVENT_SWAPPED) else "big"
        )
        self.by_name = {layout.name: Field(layout, order) for layout in event.fields}
        self.fields = [Field(layout, order) for layout in own_fields(event)]
        self.size = max((layout.offset + layout.width for layout in event.fields), default=0)
        self.is_defined = False

    def common_number(self, name: str, raw: bytes) -> int:
        """0 if the kernel has no such field."""
        value = self.by_name[name].value(raw) if name in self.by_name else 0
        return (value + 2**31) % 2**32 - 2**31 if isinstance(value, int) else 0

    def define(self) -> None:
        if self.event.format is None:
            raise DamagedError(
                f"the recording lacks the format of {printable(self.event.name)}; record it again"
            )
        self.is_defined = True
        for function, *arguments in definitions(self.event.format):
            if callable(handler := self.names.get(function)):
                handler(self.name, *arguments)

    def take(self) -> None:
        if not self.is_defined:
            self.define()
        context.tracepoint = self
        handler = self.names.get(self.name)
        is_own = callable(handler)
        handler = handler if is_own else self.names.get("trace_unhandled")
        if not callable(handler):
            return
        cursor = self.cursor
        raw, chain = cursor.raw(), cursor.perf_callchain()
        if len(raw) < self.size:
            raise DamagedError(
                f"a sample of {printable(self.event.name)} is too short for its fields; record it again"
            )
        time, _, _, cpu, *_ = cursor.item()
        common = cpu, *divmod(time, 10**9), self.common_number("common_pid", raw), cursor.comm(), chain
        arguments: list[object] = [self.name, context]
        if is_own:
            arguments += common
            arguments += [field.value(raw) for field in self.fields]
        else:
            arguments.append(
                dict(zip(COMMON, common)) | {field.name: field.value(raw) for field in self.fields}
            )
        if getattr(getattr(handler, "__code__", None), "co_argcount", 0) == len(arguments) + 1:
            arguments.append(cursor.perf_sample_dict(chain))
        handler(*arguments)
