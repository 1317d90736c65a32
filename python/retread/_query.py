"""Turns the arguments that choose rows into a query."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypedDict

from retread import _native
from retread._errors import UsageError

TableName = Literal["samples", "instructions", "blocks", "branches", "calls", "gaps"]

if TYPE_CHECKING:
    Numbers = SupportsIndex | Iterable[SupportsIndex] | None


class Filters(TypedDict, total=False):
    """The keyword arguments of samples() and table(). None is the same as leaving one out.

    `time` is the first and the last nanosecond, or the text of the option --time. `itrace` says which samples
    to make of a trace, such as "i100usg". `threads` is how many may decode, by default one for each core.
    """

    pid: Numbers
    tid: Numbers
    cpu: Numbers
    comm: str | Iterable[str] | None
    time: str | tuple[int | None, int | None] | None
    itrace: str | None
    intel_syntax: bool | None
    threads: int | None


def listed(name: str, values: Iterable[str]) -> bytes:
    text = ",".join(values)
    if not text:
        raise UsageError(f"{name} is empty, so nothing could pass; leave it out to get all")
    return os.fsencode(text)


def numbers(name: str, value: Any) -> bytes:
    if isinstance(value, (str, bytes)):
        raise TypeError(f"{name} takes a number or a list of them, not {value!r}")
    return listed(
        name, (str(operator.index(each)) for each in (value if isinstance(value, Iterable) else [value]))
    )


def names(value: str | Iterable[str]) -> bytes:
    chosen = [value] if isinstance(value, str) else list(value)
    for name in chosen:
        if "," in name or name.startswith("file://"):
            raise UsageError(
                f"comm cannot choose {name!r}; give several names as a list, or filter by the column comm"
            )
    return listed("comm", chosen)


def seconds(time: int | None) -> str:
    return "" if time is None else "{}.{:09}".format(*divmod(operator.index(time), 10**9))


def time_range(first: int | None, last: int | None) -> str:
    # In the text of --time, an end of zero is no end.
    if last == 0:
        raise UsageError("time cannot end at 0; give None for no end")
    return f"{seconds(first)},{seconds(last)}"


def make_query(filters: Mapping[str, Any]) -> dict[str, Any]:
    query: dict[str, Any] = {"flags": 0}
    for name, value in filters.items():
        if name not in Filters.__annotations__:
            raise TypeError(
                f"unexpected argument '{name}'; the filters are {', '.join(Filters.__annotations__)}"
            )
        if value is None:
            continue
        if name in ("pid", "tid", "cpu"):
            query[name + "s"] = numbers(name, value)
        elif name == "comm":
            query["comms"] = names(value)
        elif name == "time":
            query["time"] = os.fsencode(value if isinstance(value, str) else time_range(*value))
        elif name == "itrace":
            query["itrace"] = os.fsencode(value)
            query["flags"] |= _native.QUERY_SCRIPT
        elif name == "intel_syntax":
            query["flags"] |= _native.QUERY_INTEL_SYNTAX if value else 0
        elif operator.index(value) < 1:
            raise UsageError(f"threads must be 1 or more, not {value}")
        else:
            query["threads"] = operator.index(value)
    return query
