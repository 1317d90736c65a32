"""The helpers that scripts import from perf's module of this name. They rely on its `defaultdict` too."""

import typing as _typing
from collections import defaultdict


def autodict() -> defaultdict[_typing.Any, _typing.Any]:
    """A dictionary that makes another one for any key that it lacks."""
    return defaultdict(autodict)


# By event and field: the names of its "values", and for flags the "delim" between them.
flag_fields = autodict()
symbolic_fields = autodict()
trace_flags = dict(
    zip((0, 1, 2, 4, 8, 16), "NONE IRQS_OFF IRQS_NOSUPPORT NEED_RESCHED HARDIRQ SOFTIRQ".split())
)


def define_flag_field(event_name: str, field_name: str, delim: str) -> None:
    flag_fields[event_name][field_name].update(delim=delim)


def define_flag_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    flag_fields[event_name][field_name]["values"].update({value: field_str})


def define_symbolic_field(event_name: str, field_name: str) -> None:
    symbolic_fields[event_name].setdefault(field_name, autodict())


def define_symbolic_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    symbolic_fields[event_name][field_name]["values"].update({value: field_str})


def _names_of_bits(names: dict[int, str], value: int) -> list[str]:
    """Each bit counts for only the lowest flag that has it."""
    if not value:
        return [names.get(0, "")]
    found = []
    for bits, name in sorted(names.items()):
        if bits and not bits & ~value:
            found.append(name)
            value ^= bits
    return found


def flag_str(event_name: str, field_name: str, value: int) -> str:
    """The names of the flags in VALUE, as the tracepoint's format has them."""
    field = flag_fields[event_name][field_name]
    return (f" {field['delim']} " if field.get("delim") else "").join(
        _names_of_bits(field.get("values", {}), value)
    )


def symbol_str(event_name: str, field_name: str, value: int) -> str:
    """The name of VALUE, or an empty string."""
    return str(symbolic_fields[event_name][field_name].get("values", {}).get(value, ""))


def trace_flag_str(value: int) -> str:
    """The names of the flags in common_flags()."""
    return " | ".join(_names_of_bits(trace_flags, value))


def taskState(state: int) -> str:
    return {0: "R", 1: "S", 2: "D", 64: "DEAD"}.get(state, "Unknown")


class EventHeaders:
    """Holds the arguments that all handlers of tracepoints have."""

    def __init__(
        self,
        common_cpu: int,
        common_secs: int,
        common_nsecs: int,
        common_pid: int,
        common_comm: str,
        common_callchain: list[dict[str, _typing.Any]],
    ) -> None:
        self.cpu, self.pid, self.comm, self.callchain = common_cpu, common_pid, common_comm, common_callchain
        self.secs, self.nsecs = common_secs, common_nsecs

    def ts(self) -> int:
        """The time in nanoseconds."""
        return self.secs * 1_000_000_000 + self.nsecs

    def ts_format(self) -> str:
        """The seconds and the microseconds, which as in perf have no leading zeros."""
        return f"{self.secs}.{self.nsecs // 1000}"
