"""The trace field, from sound formats and from ones that would crash libtraceevent."""

import pytest
from support import perfdata as pd
from support.recordings import BASIC
from support.tracepoints import USUAL, probes


def trace(program, path):
    return program("script", "-i", path, "-F", "event,trace")


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
def test_fields_are_formatted_and_events_named(retread, tmp_path, big_endian, pipe):
    path = probes([USUAL], [(5, b"disk")], big_endian).write(tmp_path / "data", pipe=pipe)
    text = trace(retread, path)
    assert text.startswith("demo:probe0: name=disk state=A|C site=")
    assert big_endian or text.endswith("site=idle loop\n")  # the library does not swap a string's address


def test_perf_agrees(reference, tmp_path):
    formats = [
        USUAL,
        '"%d", 100 / REC->count',
        '"%s", __print_hex(__get_dynamic_array(name), REC->count)',
        '"%d", unknown(1)',
    ]
    path = probes(formats, [(1, b"x"), (4, b"longer")]).write(tmp_path / "data")
    assert trace(reference, path).count("demo:probe") == 8


def test_control_characters_are_escaped(retread, tmp_path):
    assert "name=\\x1b[2J state" in trace(
        retread, probes([USUAL], [(1, b"\033[2J")]).write(tmp_path / "data")
    )


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ('"%d", 100 / REC->count', "50"),
        ('"%s", __print_hex(__get_dynamic_array(name), REC->count)', "6f 6b"),
        ('"%d", REC->count == 0x7fffffff ? 1 / REC->common_flags : 33', "33"),
        ('"%*d", REC->count, 1', ""),
        ('"%d", ' + "(" * 100000 + "1", ""),
    ],
    ids=["divisor", "length", "rare divisor", "width", "nesting"],
)
def test_what_would_crash_the_library_costs_only_its_own_fields(retread, tmp_path, text, first):
    path = probes([text, USUAL], [(2, b"ok"), (0, b"zero"), (0x7FFFFFFF, b"huge")]).write(tmp_path / "data")
    # The library loses what it had allocated when it is stopped at a fault.
    done = retread.run("script", "-i", path, "-F", "event,trace", env={"LSAN_OPTIONS": "detect_leaks=0"})
    lines = done.stdout.splitlines()
    assert done.returncode == 0 and len(lines) == 6
    assert lines[0] == f"demo:probe0: {first}" and lines[4].startswith("demo:probe1: name=zero")
    assert "demo:probe0" in done.stderr and "fields are not shown" in done.stderr


def test_a_tracepoint_without_a_format(retread, tmp_path):
    data = pd.Recording()
    data.sample(data.event("demo:lost", BASIC | pd.RAW, type=pd.TRACEPOINT, config=1), raw=bytes(12))
    done = retread.run("script", "-i", data.write(tmp_path / "data"), "-F", "event,trace")
    assert done.stdout == "demo:lost: \n" and "format of tracepoint demo:lost is missing" in done.stderr
