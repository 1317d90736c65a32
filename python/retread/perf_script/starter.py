"""Writes a script to start from, with a handler for each tracepoint of a recording."""

from __future__ import annotations

import keyword
import os
import re
import textwrap

from retread._errors import FileError
from retread._model import Event, events_of
from retread._native import Cursor
from retread.perf_script.print_format import definitions
from retread.perf_script.tracepoints import handler_name, own_fields

NAME = "perf-script.py"
COMMON = (
    "event_name context common_cpu common_secs common_nsecs common_pid common_comm common_callchain".split()
)
START = f'''\
# A script to start from. Run it with `retread script -s {NAME}`, or with perf.
import os
import sys

sys.path.append(os.environ["PERF_EXEC_PATH"] + "/scripts/python/Perf-Trace-Util/lib/Perf/Trace")

from Core import *
from perf_trace_context import *


def trace_begin():
    print("in trace_begin")


def trace_end():
    print("in trace_end")


def show(perf_sample_dict, values):
    sample = perf_sample_dict["sample"]
    seconds, nanoseconds = divmod(sample["time"], 10**9)
    time = f"{{seconds}}.{{nanoseconds:09}}"
    print(perf_sample_dict["comm"], sample["tid"], time, perf_sample_dict["ev_name"], end="")
    print("".join(f" {{name}}={{value}}" for name, value in values.items()))
    for frame in perf_sample_dict["callchain"]:
        print(f"\\t{{frame['ip']:x}} {{frame['sym']['name'] if 'sym' in frame else '[unknown]'}}")


def process_event(event):
    """Gets each sample that is no tracepoint's."""
    show(event, {{"ip": hex(event["sample"]["ip"]), "symbol": event.get("symbol"), "dso": event.get("dso")}})


def trace_unhandled(event_name, context, event_fields_dict, perf_sample_dict):
    """Gets the samples of the tracepoints that have no handler of their own."""
    own = {{name: value for name, value in event_fields_dict.items() if not name.startswith("common_")}}
    show(perf_sample_dict, own)
'''


def parameter_for(field: str, taken: list[str]) -> str:
    """A field may be called `from`, or have any name at all in a damaged recording."""
    name = re.sub(r"\W|^(?=\d|$)", "_", field, flags=re.ASCII)
    while keyword.iskeyword(name) or name in (*taken, "perf_sample_dict", "show", "flag_str", "symbol_str"):
        name += "_"
    return name


def handler_for(event: Event) -> str:
    name, parameters, values = handler_name(event), list(COMMON), []
    if not (name.isidentifier() and name.isascii()):
        return ""
    calls = {(call[0], call[1]) for call in definitions(event.format or "")}
    for field in own_fields(event):
        parameters.append(value := parameter_for(field.name, parameters))
        for function, definer in (("flag_str", "define_flag_field"), ("symbol_str", "define_symbolic_field")):
            if (definer, field.name) in calls:
                value = f"{function}(event_name, {field.name!a}, {parameters[-1]})"
        values.append(f"        {field.name!a}: {value},\n")
    head = textwrap.fill(
        ", ".join([*parameters, "perf_sample_dict"]),
        100,
        initial_indent=" " * 4,
        subsequent_indent=" " * 4,
        break_long_words=False,
    )
    return f"\n\ndef {name}(\n{head}\n):\n    show(perf_sample_dict, {{\n{''.join(values)}    }})\n"


def write(cursor: Cursor) -> str:
    """Returns the name of the file, which appears whole or not at all."""
    tracepoints = {handler_name(event): event for event in events_of(cursor) if event.format}
    partial = f"{NAME}.{os.getpid()}"
    try:
        with open(partial, "x", encoding="ascii") as file:
            file.write(START + "".join(map(handler_for, tracepoints.values())))
        os.replace(partial, NAME)
    except OSError as error:
        raise FileError(
            f"cannot write {NAME}: {error.strerror}; go to a directory that has room for it"
        ) from None
    finally:
        if os.path.exists(partial):
            os.remove(partial)
    return NAME
