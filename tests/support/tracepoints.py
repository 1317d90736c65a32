"""Recordings of tracepoints that share their fields and differ in how they print them."""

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


def probes(print_formats, payloads, big_endian=False):
    """One event for each print format, with a sample for each (count, name) in PAYLOADS."""
    data = pd.Recording(big_endian=big_endian)
    formats = [
        f"name: probe{n}\nID: {n + 1}\n{FIELDS}print fmt: {text}\n" for n, text in enumerate(print_formats)
    ]
    data.tracepoint_formats({"demo": formats}, printk='0xffffffff81000000 : "idle loop"\n')
    events = [data.event(None, BASIC | pd.RAW, type=pd.TRACEPOINT, config=n + 1) for n in range(len(formats))]
    for event in events:
        for count, name in payloads:
            raw = data.pack(
                "HxxIIIQ", event["config"], 7, count, len(name) + 1 << 16 | 24, 0xFFFFFFFF81000000
            )
            data.sample(event, pid=7, raw=raw + name + b"\0")
    return data
