"""report --stdio on samples, against perf."""

import json
import re

import pytest
from annotate.programs import PID
from support.machine import needs_perf_events
from support.perfdata import BRANCH_STACK, IP, PERIOD, TID, TIME, Recording
from support.reports import comparable, entries
from support.toolchain import run_tool


def test_the_layout(retread, reference, simple):
    def body(text):
        return [line.rstrip() for line in text[text.index("# Children") :].splitlines()[3:24]]

    text = retread("report", "-i", simple, "-s", "comm,sym", "--comms", "worker")
    assert text.startswith("# comm: worker\n#\n# Total Lost Samples: 0\n#\n# Samples: 6  of event 'cycles'\n")
    assert reference("report", "--stdio", "-i", simple, "-s", "dso,sym", "--percent-limit=10", view=body) == [
        "   100.00%     0.00%  tiny           [.] start",
        "            |",
        "            ---start",
        "               |",
        "               |--90.00%--parse",
        "               |          |",
        "               |          |--50.00%--scan",
        "               |          |",
        "               |           --30.00%--expand",
        "               |                     |",
        "               |                      --20.00%--parse",
        "               |                                scan",
        "               |",
        "                --10.00%--emit",
        "",
        "    90.00%    10.00%  tiny           [.] parse",
        "            |",
        "            |--80.00%--parse",
        "            |          |",
        "            |          |--50.00%--scan",
        "            |          |",
    ]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--no-children",
        "-g callee",
        "-G --no-children",
        "-g graph,3,caller,count -n",
        "-g folded,0",
        "-g folded,1,callee,period",
        "-g flat,1 --no-children",
        "-g flat,0,2",
        "-g none --show-total-period",
        "--group -n -g none",
        "-s pid,cpu",
        "-s time,dso --time-quantum 1s --no-children",
        "--percent-limit 20",
        "--max-stack 2 --no-children",
        "--time 1.0,2.5 -C 0,2",
        f"--tid {PID + 1} -g none",
        "--comms worker --no-children",
        "--symbols scan,emit --no-children",
        "--symbols scan,emit --no-children -g none --percentage relative",
    ],
)
def test_random_stacks(reference, tangled, options):
    assert len(reference("report", "--stdio", "-i", tangled, *options.split(), view=comparable)) > 5


def test_a_filter_on_functions_keeps_their_callees_in_their_totals(retread, simple):
    found = entries(retread("report", "-i", simple, "-s", "sym", "--symbols", "expand,emit"))
    assert found == {"expand": ["30.00%", "10.00%"], "emit": ["10.00%", "4.00%"]}


@pytest.mark.parametrize(
    "options, listed",
    [("-S scan,parse", {"scan", "parse"}), ("--percent-limit 25", {"start", "parse", "scan", "expand"})],
)
def test_the_functions_of_the_page(retread, simple, options, listed):
    page = retread("report", "-i", simple, "--html", "-", *options.split())
    index = json.loads(re.search(r'id="index">(.*?)</script>', page)[1])
    assert {each["name"] for each in index["functions"].values()} == listed
    assert len(re.findall(r'id="code-\d+"', page)) == len(listed)


def test_threads(retread, simple):
    found = entries(retread("report", "-i", simple, "-s", "tid", "--no-children", "-n"))
    assert found[f"{PID + 1}:worker"] == ["24.00%", "2"] and len(found) == 2


def test_names_stay_text(retread, chains, tmp_path):
    data = chains([("start", 1, {"tid": 7})])
    data.comm(PID, b"a\x1b[2J\tb", tid=7)
    text = retread("report", "-i", data.write(tmp_path / "perf.data"), "-s", "comm,pid,sym")
    assert "\x1b" not in text and text.count("a\\x1b[2J\\x09b") == 2


@pytest.mark.parametrize("keys", [[], ["-s", "symbol_from,mispredict"], ["-s", "symbol_to,cycles,sym", "-n"]])
def test_branch_stacks(reference, program, tmp_path, keys):
    data = Recording()
    data.event("cycles", IP | TID | TIME | PERIOD | BRANCH_STACK, branch_sample_type=8)
    program.map_into(data)
    parse, scan = program.functions["parse"][1], program.functions["scan"][0]
    for time in range(1, 9):
        branches = [
            (parse, scan, {"predicted": 1, "cycles": time % 3}),
            (scan, parse, {"mispred": time % 4 == 1, "predicted": time % 4 != 1, "cycles": 5}),
        ]
        data.sample(pid=PID, time=time, ip=scan, period=1000, branches=branches[: 1 + time % 2])
    found = reference(
        "report", "--stdio", "-b", "-i", data.write(tmp_path / "perf.data"), *keys, view=comparable
    )
    assert ("# Event count (approx.): 12",) in found and len(found) > 5


@pytest.mark.parametrize("options", ["", "--no-children -s srcline,srcfile -g none", "-g callee -s comm,sym"])
def test_a_real_recording(perf, reference, tmp_path, options):
    needs_perf_events(perf)
    source = """volatile int n;
    void inner(int to) { while (n++ < to); }
    void outer(int depth) { if (depth) outer(depth - 1); inner(n + (1 << 23)); }
    int main(void) { outer(3); inner(n + (1 << 24)); }"""
    (tmp_path / "busy.c").write_text(source)
    run_tool("cc", "-g", "-static", "-fno-omit-frame-pointer", "-o", tmp_path / "busy", tmp_path / "busy.c")
    data = tmp_path / "perf.data"
    perf("record", "-q", "-N", "--no-bpf-event", "-g", "-e", "cpu-clock:u", "-o", data, tmp_path / "busy")
    options = [*options.split(), "--percent-limit", "5"]
    assert len(reference("report", "--stdio", "-i", data, *options, view=comparable)) > 4


@pytest.mark.parametrize(
    "options, message",
    [
        ("-s weight", "--sort has no key 'weight'; choose among pid, comm, "),
        ("-s ,", "--sort has no key ''"),
        ("-g fractal", "--call-graph does not take 'fractal'"),
        ("-s symbol_from", "simple.data has no branch stacks"),
        ("--tid 1", "simple.data: there are no samples that pass the filters"),
        ("--tui", "--tui needs a terminal"),
        ("--time-quantum 5", "needs a time such as 10ms"),
        ("main", "report takes no operand such as 'main'"),
    ],
)
def test_refusals(retread, simple, options, message):
    done = retread.run("report", "-i", simple, *options.split())
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr


def test_what_is_whole_comes_before_the_error(retread, tangled, tmp_path):
    whole = tangled.read_bytes()
    (tmp_path / "cut.data").write_bytes(whole[: len(whole) // 2])
    done = retread.run("report", "-i", tmp_path / "cut.data", "-g", "none")
    assert done.returncode == 1 and "cut.data" in done.stderr and "[.] parse" in done.stdout


@pytest.mark.parametrize(
    "option, share", [("--tid=4243", 20), ("--comms=worker", 20), ("--time=0,0.015", 50), ("--pid=4242", 70)]
)
def test_annotate_takes_the_filters(retread, simple, option, share):
    text = retread("annotate", "-i", simple, "--stdio2", option, "scan")
    assert f"Event count (approx.): {share}," in text
