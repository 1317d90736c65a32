"""What the handlers of a script are given, against perf."""

import ast

import pytest
from support import perfdata as pd
from support.bts import BtsRecording, one_round
from support.recordings import BASIC, everything
from support.tracepoints import FIELDS, USUAL, probes

HEAD = """
import os, sys
sys.path.append(os.environ["PERF_EXEC_PATH"] + "/scripts/python/Perf-Trace-Util/lib/Perf/Trace")
from perf_trace_context import *
from Core import *

def whole(event):
    # perf leaves a hole in each counter's tuple, and cuts the user's registers to the length of the others.
    event["sample"]["values"] = [(value[0], value[1]) for value in event["sample"]["values"]]
    event.pop("uregs", None)
    return event
"""
EVERYTHING = f"""{HEAD}
def trace_begin(): print(("begin", sys.argv[1:], __name__))
def trace_end(): print(("end",))
def process_event(event): print(("event", whole(event)))
def context_switch(*arguments): print(("switch", *arguments))
def throttle(*arguments): print(("throttle", *arguments))
def unthrottle(*arguments): print(("unthrottle", *arguments))
def auxtrace_error(*arguments): print(("error", *arguments))
"""


def calls(text):
    return [ast.literal_eval(line.replace("bytearray(", "(")) for line in text.splitlines()]


@pytest.mark.parametrize("big_endian", [False, True])
def test_every_field_and_record(scripts, reference, big_endian):
    data = everything(big_endian)
    data.record("UNTHROTTLE", data.words([77, 100, 100]), time=1_004_000_000, pid=7, cpu=2)
    # perf 6.12 fails on one of these records in the other byte order.
    found = calls(scripts(EVERYTHING, data, "--", "-x", "a b", reference=None if big_endian else reference))
    assert found[:4] == [
        ("begin", ["-x", "a b"], "__main__"),
        ("switch", 1_000_000_005, 2, 7, 7, -1, -1, -1, True, True, 0, -1),
        ("switch", 1_000_000_006, 2, 7, 7, 9, 10, -1, False, False, 0, -1),
        ("throttle", 1_000_000_014, 100, 100, 2, 7, 7),
    ]
    assert found[-2:] == [("unthrottle", 77, 100, 100, 2, 7, 7), ("end",)]
    event = found[4][1]
    assert (event["ev_name"], event["comm"], event["dso"], event["raw_buf"]) == (
        "cycles:P",
        "app",
        "/opt/app",
        b"raw!",
    )
    assert [frame["dso"] for frame in event["callchain"]] == ["/opt/app", "/opt/libshort.so"]
    assert (event["brstack"][0]["cycles"], event["brstacksym"][0]["pred"]) == (9, "M")
    assert [each[1]["sample"]["values"] for each in found[5:7]] == [
        [(200, 10), (300, 0)],
        [(200, 25), (300, 4)],
    ]


HANDLERS = {
    "lookups": """
def process_event(event):
    print(event["comm"], event.get("symbol", "?"), "brstack" in event, event["sample"]["ip"])
    print(event["callchain"])
    event["sample"]["ip"] = event["sample"]["time"] = 0
    event["callchain"].append(1)
    print(event["sample"]["time"], event["brstacksym"], event.get("iregs"), event["sample"]["period"])""",
    "a key that is no constant": 'def process_event(e): print([e[key] for key in ("comm", "callchain")])',
    "passed on": 'def show(e): print(e["callchain"], e["sample"]["ip"])\ndef process_event(e): show(e)',
    "a change": 'def process_event(e): e["comm"] += "!"; print(e["comm"])',
    "locals": 'def process_event(e): print(sorted(locals()["e"]))',
    "a closure": """
later = []
def process_event(e): later.append(lambda: (e["dso"], e["sample"]["time"]))
def trace_end(): print([each() for each in later])""",
    "a decorator": """
def loud(function): return lambda e: (print(sorted(e)), function(e))
@loud
def process_event(e): print(e["comm"])""",
    "another handler": """
def second(e): print(list(e), list(e["sample"]))
def process_event(e): print(e["comm"]); globals()["process_event"] = second""",
}


@pytest.mark.parametrize("name", HANDLERS)
def test_a_handler_has_all_that_it_can_look_at(scripts, name):
    """A script that names `pdb` is given whole dictionaries."""
    whole = scripts(HANDLERS[name] + "\npdb = None", everything())
    assert len(whole) > 10 and scripts(HANDLERS[name], everything()) == whole


def test_keys_that_a_handler_cannot_look_at_are_left_out(scripts, tmp_path):
    (tmp_path / "spy.py").write_text("import sys\ndef look(): print(*sys._getframe(1).f_locals['e'])")
    source = 'import spy\ndef process_event(e): e["callchain"]; spy.look()'
    keys = scripts(source, everything()).splitlines()[0].split()
    assert "callchain" in keys and not {"sample", "brstack"} & set(keys)


def test_user_registers_are_whole(scripts):
    assert scripts('def process_event(e): print(e.get("uregs"))', everything()).startswith(
        "   AX:0x1    CX:0x2 \n"
    )


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--itrace=i997igl4",
        "--itrace=crep --cpu 0",
        "--itrace=i1009i -S count_bits,halve",
        "--itrace=i997ig -G",
        "--itrace=i997ig --max-stack 2",
        "--no-itrace",
        "--itrace=c --graph-function descend",
    ],
)
def test_samples_of_a_trace(scripts, reference, workers, options):
    source = EVERYTHING + "left = 2000\ndef process_event(event):\n global left\n left -= 1\n"
    # For a sync point, perf gives the bytes of an earlier instruction.
    source += " code = event['ev_name'] != 'psb' and perf_sample_insn(perf_script_context)\n"
    source += " if left > 0: print(('event', whole(event), code))\n"
    found = calls(scripts(source, workers(), *options.split(), reference=reference))
    assert sum(call[0] == "event" for call in found) > 20 or options == "--no-itrace"
    assert found[-1] == ("end",)


def test_errors_of_a_trace(scripts, reference, workers, tmp_path):
    source = "def auxtrace_error(*arguments): print(arguments)"
    found = calls(scripts(source, workers(), "--symfs", tmp_path, reference=reference))
    assert found and {(call[0], call[1], call[7]) for call in found} == {(1, 5, "Failed to get instruction")}


def test_bts(scripts, reference, prog):
    source = (
        "def process_event(e): print((e['symbol'], *map(e['sample'].get, ['flags', 'addr_symbol', 'id'])))"
    )
    found = calls(scripts(source, BtsRecording(prog).add(one_round(prog)), "--itrace=b", reference=reference))
    assert [call[:3] for call in found[:3]] == [
        ("main", "bc", "work"),
        ("work", "bc", "leaf"),
        ("leaf", "br", "work"),
    ]


def test_source_lines(scripts, reference, workers):
    source = f"""{HEAD}
seen = set()
def trace_begin():
    print([perf_set_itrace_options(perf_script_context, letters) for letters in ("i101i", "b")])
def process_event(event):
    if event.get("symbol") == "count_bits":
        seen.add((perf_sample_srcline(perf_script_context), perf_sample_srccode(perf_script_context)[2]))
def trace_end(): print(sorted(seen))
"""
    results, lines = calls(scripts(source, workers(), reference=reference))
    assert results == [0, 1]
    assert {(place[0].rpartition("/")[2], text) for place, text in lines} >= {
        ("workers.c", "            count++;")
    }


def test_the_command_line_overrules_a_script_s_itrace(scripts, workers):
    source = f"""{HEAD}
names = set()
def trace_begin(): print(perf_set_itrace_options(perf_script_context, sys.argv[1]))
def process_event(event): names.add(event["ev_name"])
def trace_end(): print(sorted(names))
"""
    assert calls(scripts(source, workers(), "--itrace=i999i", "b")) == [1, ["instructions:uH"]]
    assert calls(scripts(source, workers(), "?"))[0] == -22


CHANGES = [
    "kept.append(event)",
    "kept.append(event['sample'])",
    "kept.append(event['callchain'])",
    "kept.append(event['sample']['values'])",
    "event['comm'] = 'x'",
    "event['more'] = 1",
    "del event['attr']",
    "event['sample']['period'] += 1000",
    "event['sample'].clear()",
    "event['brstack'].append(1)",
    "event['sample']['values'][0] = 1",
    "event['ev_name'] = event.pop('ev_name')",
    "[frame.get('sym', frame).clear() for frame in event['callchain']]",
]


def test_each_sample_has_a_dictionary_of_its_own(scripts, workers):
    """Neither what a script keeps nor what comes later may show that dictionaries are used again."""
    source = f"""
import itertools
changes, kept, texts = itertools.cycle({CHANGES!r} + ["pass"] * 4), [], []
def process_event(event):
    print(event)
    if len(sys.argv) > 1:
        exec(next(changes))
        texts.extend(map(repr, kept[len(texts):]))
def trace_end():
    assert list(map(repr, kept)) == texts
import sys
"""
    for letters in ("i499i", "i499ig"):
        plain = scripts(source, workers(), f"--itrace={letters}")
        assert (
            plain.count("\n") > 500 and scripts(source, workers(), f"--itrace={letters}", "change") == plain
        )


@pytest.mark.parametrize("big_endian", [False, True])
def test_tracepoints(scripts, reference, big_endian):
    source = f"""{HEAD}
def demo__probe0(name, context, cpu, secs, nsecs, pid, comm, chain, count, text, site):
    print((name, cpu, secs, nsecs, pid, comm, chain, count, text, site, flag_str(name, "count", count)))
def demo__probe1(name, context, cpu, secs, nsecs, pid, comm, chain, count, text, site, event):
    word = symbol_str(name, "count", count)
    print((name, word, common_pc(context), common_lock_depth(context), whole(event)))
def trace_unhandled(name, context, fields, event):
    print((name, fields, event["ev_name"]))
"""
    symbolic = '"%s", __print_symbolic(REC->count, { 0x2, "two" }, { (1 << 2) | 1, "five" })'
    data = probes([USUAL, symbolic, USUAL], [(5, b"text"), (2, b"\xff\x01")], big_endian)
    found = calls(scripts(source, data, reference=reference))
    assert (
        found[0][4:] == (7, ":7", [], 5, "text", 0xFFFFFFFF81000000, "A | C") and found[1][8] == b"\xff\x01\0"
    )
    assert [call[1] for call in found[2:4]] == ["five", "two"]
    assert found[4][0] == "demo__probe2" and found[4][1]["count"] == 5 and found[4][1]["common_pid"] == 7


def test_the_types_of_fields(scripts, reference):
    fields = ["int small;\toffset:8;\tsize:4;\tsigned:1", "long big;\toffset:16;\tsize:8;\tsigned:1"]
    fields += [
        "char text[4];\toffset:24;\tsize:4;\tsigned:0",
        "unsigned long list[1];\toffset:32;\tsize:8;\tsigned:0",
    ]
    text = FIELDS.partition("\n\n")[0] + "\n\n" + "".join(f"\tfield:{field};\n" for field in fields)
    data = pd.Recording()
    data.tracepoint_formats({"demo": [f'name: types\nID: 1\n{text}\nprint fmt: "%d", REC->small\n']})
    data.event(None, BASIC | pd.RAW, type=pd.TRACEPOINT, config=1)
    data.sample(pid=7, raw=data.pack("HxxIixxxxqBBxxxxxxQxxxx", 1, 7, -1, -2, *b"ab", 3))
    found = calls(scripts("def demo__types(*arguments): print(arguments[8:])", data, reference=reference))
    assert found == [(2**32 - 1, -2, "ab", (3).to_bytes(8, "little"))]


def test_a_tracepoint_s_sample_that_is_too_short(scripts):
    data = probes([USUAL], [(1, b"whole")])
    data.sample(pid=7, time=5, raw=b"\1\0\0\0")
    done = scripts.run("def trace_unhandled(name, context, fields): print(fields['name'])", data)
    assert (done.returncode, done.stdout) == (1, "whole\n") and "is too short for its fields" in done.stderr


def test_the_helpers(scripts, reference):
    source = f"""{HEAD}
from Util import *
stats, tree = {{}}, autodict()
for value in (4, 8, 2): add_stats(stats, "key", value)
tree[1][2] = 3
head = EventHeaders(1, 2, 3000, 4, "comm", [])
print([stats, nsecs(2, 5), nsecs_secs(1500000000), nsecs_nsecs(1500000000), nsecs_str(2000000005), avg(3, 2)])
print([strerror(-2), strerror(9999), trace_flag_str(0), trace_flag_str(9),
       taskState(64), taskState(3), tree[1][2]])
print([head.ts(), head.ts_format(), FUTEX_CMD_MASK, errno.ENOENT,
       defaultdict.__name__, flag_str("a", "b", 1)])
"""
    found = calls(
        scripts(source, everything(), reference=reference, view=lambda text: text.splitlines()[-3:])
    )
    assert found[0][:2] == [{"key": (2, 8, 4.0, 3)}, 2_000_000_005]
    assert found[1] == ["ENOENT", "Unknown 9999 errno", "NONE", "IRQS_OFF | HARDIRQ", "DEAD", "Unknown", 3]
