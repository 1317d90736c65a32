import random

import pytest
from annotate.programs import PID, assemble, function
from support.perfdata import CALLCHAIN, CPU, IDENTIFIER, IP, PERIOD, TID, TIME, Recording
from support.terminal import terminal  # noqa: F401

LONG_NAME = "_ZN5store5TableISt6vectorIiSaIiEESt4lessIiEE6insertERKS3_"
NAMES = ["start", "parse", "expand", "scan", "emit", LONG_NAME]
USER = 2**64 - 512


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Each of its functions has four instructions of one byte."""
    source = "".join(function(name, "nop", "nop", "nop", "ret") for name in NAMES)
    return assemble(tmp_path_factory.mktemp("program"), function("top", "ret") + source)


@pytest.fixture(scope="session")
def chains(program):
    """chains(rows) is a recording. A row has a stack such as "start parse", a period, and other fields."""

    def record(rows, events=("cycles",), into=None):
        data = into or Recording()
        if not into:
            for name in events:
                data.event(name, IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN)
            program.map_into(data)
            data.comm(PID, "worker", tid=PID + 1)
        for time, (stack, period, *more) in enumerate(rows, 1):
            fields = {"time": time * 10**7, "pid": PID, "tid": PID, "cpu": 0, "event": 0} | (
                more[0] if more else {}
            )
            chain = [program.functions[name][time % 3] for name in reversed(stack.split())]
            data.sample(
                data.events[fields.pop("event")],
                ip=chain[0],
                period=period,
                callchain=[USER, *chain],
                **fields,
            )
        return data

    return record


@pytest.fixture(scope="session")
def simple(chains, program):
    """parse has 10% by itself and 90% in all."""
    rows = [
        ("start parse scan", 50),
        ("start parse expand parse scan", 20, {"tid": PID + 1, "cpu": 1}),
        ("start parse", 10),
        ("start parse expand", 10),
        (f"start emit {LONG_NAME}", 6),
        ("start emit", 4, {"tid": PID + 1}),
    ]
    return chains(rows).write(program.file.with_name("simple.data"))


@pytest.fixture(scope="session")
def tangled(chains, program):
    """Random stacks with recursion, of two threads and two events."""
    chance = random.Random(1)
    rows = [
        (
            " ".join(["start", *chance.choices(NAMES[1:5], k=chance.randrange(6))]),
            chance.randrange(1, 10**6),
            {"tid": PID + chance.randrange(2), "cpu": chance.randrange(3), "event": chance.randrange(5) == 0},
        )
        for _ in range(400)
    ]
    return chains(rows, ["cycles", "misses"]).write(program.file.with_name("tangled.data"))
