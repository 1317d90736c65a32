"""The module without any other package: samples, errors, warnings and slices."""

import json

import pytest
from support import perfdata as pd
from support.recordings import BASIC, everything
from support.tracepoints import USUAL, probes


def all_samples(path, filters):
    import retread

    def plain(value):
        if hasattr(value, "_asdict"):
            return {name: plain(member) for name, member in value._asdict().items()}
        return list(map(plain, value)) if isinstance(value, tuple) else value

    with retread.open(path) as recording:
        return [plain(sample) for sample in recording.samples(**filters)]


def test_a_sample_with_every_field(python, tmp_path):
    first, *others = python(all_samples, everything().write(tmp_path / "perf.data"), {})
    numbers = {
        "pid": 7,
        "tid": 8,
        "cpu": 1,
        "time": 1_000_001_000,
        "period": 99,
        "ip": 0x400010,
        "addr": 0x7000,
    }
    assert first.items() >= (numbers | {"event": "cycles:P", "comm": "app", "sym": None, "weight": 5}).items()
    assert [(frame["dso"], frame["dsoff"]) for frame in first["frames"]] == [
        ("/opt/app", 0x1010),
        ("/opt/libshort.so", 0x20),
    ]
    branch = first["branches"][0]
    assert (branch["source"]["ip"], branch["target"]["ip"], branch["mispredicted"], branch["cycles"]) == (
        0x400020,
        0x400030,
        True,
        9,
    )
    assert [(each["event"], each["period"], len(each["frames"])) for each in others] == [
        ("cpu-clock", 10, 1),
        ("cpu-clock", 15, 1),
        ("faults", 4, 1),
    ]


def test_the_fields_of_a_tracepoint(python, tmp_path):
    [sample] = python(all_samples, probes([USUAL], [(5, b"odd\xff")]).write(tmp_path / "perf.data"), {})
    assert sample["fields"].items() >= {"count": 5, "name": "odd\\xff", "common_pid": 7}.items()


def test_samples_of_a_trace_are_those_of_the_program(retread, python, workers):
    found = python(all_samples, workers(), {"itrace": "i499ig", "cpu": [0]})
    options = "--itrace=i499ig --cpu 0 --format jsonl -F tid,time,ip,sym,srcline".split()
    shown = list(map(json.loads, retread("script", "-i", workers(), *options).splitlines()))[1:]
    assert [
        (
            sample["tid"],
            sample["time"],
            [(frame["ip"], frame["sym"], frame["file"], frame["line"]) for frame in sample["frames"]],
        )
        for sample in found
    ] == [
        (
            sample["tid"],
            int(sample["time"]),
            [(int(frame["ip"], 16), *map(frame.get, ("sym", "file", "line"))) for frame in sample["stack"]],
        )
        for sample in shown
    ]
    assert any(sample["sym"] == "descend" and sample["file"].endswith("workers.c") for sample in found)


def many_samples(path):
    data = pd.Recording()
    data.event("cycles", BASIC | pd.CPU)
    for thread in (1, 2, 3):
        data.comm(1, f"name{thread}", tid=thread)
    for time in range(1, 6001):
        data.sample(pid=1, tid=time % 3 + 1, cpu=time % 2, time=time)
    return data.write(path)


@pytest.mark.parametrize(
    "filters, times",
    [
        ({"time": (10, 12), "pid": None}, [10, 11, 12]),
        ({"time": (5999, None), "pid": 1}, [5999, 6000]),
        ({"time": ",0.000000009", "tid": [1, 2], "cpu": 0}, [4, 6]),
        ({"time": (None, 6), "comm": "name3"}, [2, 5]),
    ],
)
def test_filters(python, tmp_path, filters, times):
    assert [
        sample["time"] for sample in python(all_samples, many_samples(tmp_path / "perf.data"), filters)
    ] == times


def test_slices_in_other_processes(python, tmp_path):
    def use(path):
        import os
        import pickle
        import subprocess
        import sys

        import retread

        os.chdir(os.path.dirname(path))
        parts = retread.open("perf.data").slices(3)
        code = "import pickle, sys; print(*(each.time for each in pickle.load(sys.stdin.buffer).samples()))"
        outputs = [
            subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(part), cwd="/")
            for part in parts
        ]
        return max(len(pickle.dumps(part)) for part in parts), [
            list(map(int, output.split())) for output in outputs
        ]

    size, times = python(use, many_samples(tmp_path / "perf.data"))
    assert size < 1000 and len(times) == 3 and sum(times, []) == list(range(1, 6001))


def failure_of(code, directory):
    import os

    import retread

    os.chdir(directory)
    recording, seen = retread.open("perf.data"), []
    try:
        exec(code, {"retread": retread, "recording": recording, "seen": seen, "os": os})
    except Exception as error:
        return [kind.__name__ for kind in type(error).__mro__], str(error), len(seen)


@pytest.mark.parametrize(
    "code, kinds, message, seen",
    [
        ("retread.open('absent')", "FileError Error OSError", "absent: No such file", 0),
        ("retread.open('text')", "UnsupportedError Error", "text", 0),
        ("seen.extend(retread.open('cut').samples())", "DamagedError Error", "cut", 5999),
        ("recording.table('lines')", "UsageError Error ValueError", "there is no table 'lines'", 0),
        ("recording.table('samples', ['nope'])", "UsageError", "no column 'nope'; it has time, ", 0),
        ("recording.table('samples', ['ip', 'ip'])", "UsageError", "twice", 0),
        ("recording.table('samples', 'ip')", "TypeError", "takes a list", 0),
        ("recording.table('calls')", "UsageError", "holds no trace", 0),
        ("recording.table('calls', itrace='b')", "UsageError", "has no use in the table calls", 0),
        ("recording.samples(thread=1)", "TypeError", "the filters are pid, ", 0),
        ("recording.samples(tid=[])", "UsageError", "tid is empty", 0),
        ("recording.samples(tid=b'12')", "TypeError", "takes a number", 0),
        ("recording.samples(comm='a,b')", "UsageError", "give several names as a list", 0),
        ("recording.samples(time=(None, 0))", "UsageError", "cannot end at 0", 0),
        ("recording.table('samples', [])", "UsageError", "at least one column", 0),
        ("recording.spans(2)[0].samples(itrace='b')", "UsageError", "ask the whole recording", 0),
        ("recording.samples(time='soon')", "UsageError", "soon", 0),
        ("recording.slices(0)", "UsageError", "at least one", 0),
        ("recording.slices(2)[0].samples(itrace='b')", "UsageError", "ask the whole recording", 0),
        (
            "part = recording.slices(2)[0]; os.truncate('perf.data', 9); part.samples()",
            "FileError",
            "has changed",
            0,
        ),
        ("recording.close(); recording.samples()", "UsageError", "is closed", 0),
        ("retread.open('\\033[2J')", "FileError", "\\x1b[2J", 0),
    ],
)
def test_errors_are_exceptions_by_kind(python, tmp_path, code, kinds, message, seen):
    whole = many_samples(tmp_path / "perf.data").read_bytes()
    (tmp_path / "text").write_text("no recording, but long enough for a header\n" * 9)
    data_end = sum(int.from_bytes(whole[at : at + 8], "little") for at in (40, 48))
    (tmp_path / "cut").write_bytes(whole[: data_end - 8])
    found_kinds, text, count = python(failure_of, code, tmp_path)
    assert set(kinds.split()) <= set(found_kinds) and message in text and count == seen


def test_warnings_are_python_s_and_come_once(python, tmp_path):
    def use(path):
        import warnings

        import retread

        recording = retread.open(path)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            list(recording.samples())
            list(recording.samples())
        return [(each.category.__name__, each.filename == __file__, str(each.message)) for each in caught]

    found = python(use, everything().write(tmp_path / "perf.data"))
    assert sum("cannot read /opt/app" in text for *_, text in found) == 1
    assert {each[:2] for each in found} == {("RecordingWarning", True)}


def test_threads_share_a_recording_and_outlive_its_closing(python, workers):
    def use(path):
        from concurrent.futures import ThreadPoolExecutor

        import retread

        with retread.open(path) as recording:
            readings = [recording.samples(itrace="i199ig") for _ in range(4)]
        with ThreadPoolExecutor(4) as pool:
            first, *others = pool.map(list, readings)
        return len(first), [other == first for other in others]

    count, same = python(use, workers())
    assert count > 1000 and same == [True] * 3
