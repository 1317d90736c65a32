"""The trace field, from sound formats and from ones that would crash libtraceevent."""

import pytest
from support import perfdata as pd
from support.recordings import BASIC

FIELDS = """\
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:unsigned int count;\toffset:8;\tsize:4;\tsigned:0;
\tfield:__data_loc char[] name;\toffset:12;\tsize:4;\tsigned:1;
\tfield:const char * site;\toffset:16;\tsize:8;\tsigned:0;

"""
USUAL = '"name=%s state=%s site=%s", __get_str(name), '
USUAL += '__print_flags(REC->count, "|", {1, "A"}, {4, "C"}), REC->site'


def probes(path, print_formats, payloads, big_endian=False, fields=FIELDS, **form):
    """One event for each print format, with a sample for each (count, name) in PAYLOADS."""
    data = pd.Recording(big_endian=big_endian)
    formats = [
        f"name: probe{n}\nID: {n + 1}\n{fields}print fmt: {text}\n" for n, text in enumerate(print_formats)
    ]
    data.tracepoint_formats({"demo": formats}, printk='0xffffffff81000000 : "idle loop"\n')
    events = [data.event(None, BASIC | pd.RAW, type=pd.TRACEPOINT, config=n + 1) for n in range(len(formats))]
    for event in events:
        for count, name in payloads:
            raw = data.pack(
                "HxxIIIQ", event["config"], 7, count, len(name) + 1 << 16 | 24, 0xFFFFFFFF81000000
            )
            data.sample(event, pid=7, raw=raw + name + b"\0")
    return data.write(path, **form)


def trace(program, path):
    return program("script", "-i", path, "-F", "event,trace")


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
def test_fields_are_formatted_and_events_named(retread, tmp_path, big_endian, pipe):
    path = probes(tmp_path / "data", [USUAL], [(5, b"disk")], big_endian, pipe=pipe)
    text = trace(retread, path)
    assert text.startswith("demo:probe0: name=disk state=A|C site=")
    assert big_endian or text.endswith("site=idle loop\n")  # the library does not swap a string's address


def test_perf_agrees(retread, perf, tmp_path):
    formats = [
        USUAL,
        '"%d", 100 / REC->count',
        '"%s", __print_hex(__get_dynamic_array(name), REC->count)',
        '"%d", unknown(1)',
    ]
    path = probes(tmp_path / "data", formats, [(1, b"x"), (4, b"longer")])
    assert trace(retread, path) == trace(perf, path)


def test_control_characters_are_escaped(retread, tmp_path):
    assert "name=\\x1b[2J state" in trace(retread, probes(tmp_path / "data", [USUAL], [(1, b"\033[2J")]))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ('"%d", 100 / REC->count', "50"),
        ('"%s", __print_hex(__get_dynamic_array(name), REC->count)', "6f 6b"),
        ('"%d", ' + "(" * 100000 + "1", ""),
    ],
    ids=["divisor", "length", "nesting"],
)
def test_what_would_crash_the_library_costs_only_its_own_fields(retread, tmp_path, text, first):
    path = probes(tmp_path / "data", [text, USUAL], [(2, b"ok"), (0, b"zero"), (0x7FFFFFFF, b"huge")])
    done = retread.run("script", "-i", path, "-F", "event,trace")
    lines = done.stdout.splitlines()
    assert done.returncode == 0 and len(lines) == 6
    assert lines[0] == f"demo:probe0: {first}" and lines[4].startswith("demo:probe1: name=zero")
    assert "demo:probe0" in done.stderr and "fields are not shown" in done.stderr


def test_a_tracepoint_without_a_format(retread, tmp_path):
    data = pd.Recording()
    data.sample(data.event("demo:lost", BASIC | pd.RAW, type=pd.TRACEPOINT, config=1), raw=bytes(12))
    done = retread.run("script", "-i", data.write(tmp_path / "data"), "-F", "event,trace")
    assert done.stdout == "demo:lost: \n" and "format of tracepoint demo:lost is missing" in done.stderr
