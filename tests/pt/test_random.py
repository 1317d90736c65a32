"""Random programs on a model processor: the path that ran, and agreement with perf on every view of it."""

import random

import pytest
from support import perfdata as pd
from support import pt
from support.library import STACKS
from support.pt_processor import MTC_SHIFT, Processor, random_program
from support.pt_programs import PID, recording_of

TIMED = pt.USUAL | MTC_SHIFT * pt.MTC_PERIOD
KINDS = {
    "timed": {},
    "timeless": {"config": pt.EXPLICIT | pt.BRANCHES},
    "whole returns": {"config": TIMED | pt.NO_RETURN_COMPRESSION},
    "cycles": {"config": TIMED | pt.CYC},
    "cycle threshold": {"config": TIMED | pt.CYC | 2 * pt.CYC_THRESHOLD},
    "events": {"config": TIMED | pt.POWER | pt.EVENTS, "extras": ["tsx", "events"]},
    "overflows": {"extras": ["overflows"]},
    "pebs": {"extras": ["pebs"], "sampled": {"aux_output": 1, "fields": pd.ADDR | pd.WEIGHT}},
    "task switches": {"switches": pt.PER_TASK},
    "cpu switches": {"switches": pt.CPU_WIDE},
    "tracepoint": {"switches": pt.TRACEPOINT},
    "kernel": {"kernel": True},
    "kernel, cpu switches": {"kernel": True, "switches": pt.CPU_WIDE},
    "kernel, tracepoint": {"kernel": True, "switches": pt.TRACEPOINT},
}
VIEWS = [
    ["--itrace=i0nsbxwpoIe", "-F", "+flags,+addr,+ipc"],
    ["--itrace=i7iyg4l4", "-F", "+ipc"],
    ["--itrace=i30nsbA", "-F", "+ipc"],
    ["--itrace=i200nse"],
    ["--itrace=i0nsbpq"],
    ["--call-ret-trace"],
]


def record(directory, seed, count, config=TIMED, kernel=False, switches=pt.NO_SWITCHES, extras=(), **options):
    """The recording, the options that it needs, and its processors."""
    programs = [random_program(directory / "user", seed)]
    if kernel:
        programs.append(random_program(directory / "vmlinux", seed, True, switches))
    data = recording_of(*programs, config=config, switches=switches, **options)
    for tid in (9, 10):
        data.comm(PID, f"thread{tid}", tid=tid)
    processors = [
        Processor(seed * 10 + cpu, data, *programs, cpu=cpu, switches=switches, extras=extras)
        for cpu in range(2 if switches else 1)
    ]
    for processor in processors:
        data.add(processor.run(count), cpu=processor.cpu)
    return data, ["-k", programs[1].path] if kernel else [], processors


def check_paths(script, data, options, processors, like_perf=True):
    lines = script(data, "i0ns", *options, fields="hw:tid,ip", like_perf=like_perf)
    ran = [(int(line.split()[0]), int(line.split()[1], 16)) for line in lines if len(line.split()) == 2]
    for processor in processors:
        assert [ip for tid, ip in ran if (tid - 7) // 2 == processor.cpu] == processor.path


# With the last, counting cycles puts the clock exactly at the time of the next MTC packet.
@pytest.mark.parametrize("seed, kind", [*enumerate(KINDS), (116, "cycle threshold")])
def test_path_and_views(script, tmp_path, seed, kind):
    data, options, processors = record(tmp_path, seed, 1500, **KINDS[kind])
    check_paths(script, data, options, processors)
    for view in VIEWS:
        assert script.text(script.path, *options, *view)


@pytest.mark.parametrize("kind", ["events", "kernel, cpu switches"])
def test_a_trace_long_enough_to_be_decoded_in_pieces(script, tmp_path, kind):
    data, options, processors = record(tmp_path, 20, 40000, **KINDS[kind])
    assert len(bytes(processors[0].trace)) > 64 << 10
    check_paths(script, data, options, processors, like_perf=False)
    assert script.text(script.path, *options, "--itrace=cxwpIe", like_perf=len(processors) == 1)


@pytest.mark.parametrize("seed, kind", list(enumerate(KINDS)))
def test_a_seek_gives_what_decoding_from_the_start_gives(client, tmp_path, seed, kind):
    data, options, processors = record(tmp_path, seed, 55000, **KINDS[kind])
    assert len(bytes(processors[0].trace)) > 64 << 10
    settings = {"vmlinux": options[1]} if options else {}
    sizes = client.check_positions(data.write(tmp_path / "perf.data"), **settings)
    assert sum(map(bool, sizes)) > 1
    client.check_positions(tmp_path / "perf.data", flags=STACKS, tries=6, **settings)


@pytest.mark.parametrize("seed", range(3))
def test_a_seek_in_a_damaged_trace(client, tmp_path, seed):
    program, choose = random_program(tmp_path / "user", seed), random.Random(seed)
    data = recording_of(program, config=TIMED)
    trace = bytearray(bytes(Processor(seed, data, program).run(90000)))
    for _ in range(40):
        at = choose.randrange(len(trace))
        trace[at : at + 3] = choose.randbytes(3)
    assert int(client("seek", data.add(trace).write(tmp_path / "perf.data"))) > 50000
