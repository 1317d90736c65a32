"""The flame graph and the callers in the page of `retread report`."""

import itertools
import json
import re
from collections import Counter

import pytest
from annotate.programs import PID, assemble, capture, function
from support.perfdata import CALLCHAIN, CONTEXT_USER, IDENTIFIER, IP, PERIOD, TID, TIME, Recording
from support.toolchain import run_tool

MARKUP = "</script><b id=made>"
# Stacks from the outside in, and their periods.
CYCLES = {"top parse leaf": 40, "top parse": 10, "top walk walk walk leaf": 30, "top walk": 19, "top leaf": 1}
FAULTS = {"top walk": 3, "top parse": 1}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    calls = {"top": "parse walk leaf", "parse": "leaf", "walk": "walk leaf", "leaf": ""}
    calls |= {f"f{n}": "" for n in range(12)}
    texts = (
        function(name, "nop", *(f"call {callee}" for callee in callees.split()), "ret")
        for name, callees in calls.items()
    )
    return assemble(tmp_path_factory.mktemp("calls"), "".join(texts))


def record(program, path, events, comm="demo", group=False, fields=CALLCHAIN):
    data = Recording()
    made = [data.event(name, IDENTIFIER | IP | TID | TIME | PERIOD | fields) for name in events]
    if group:
        data.groups(("both", 0, len(made)))
    data.comm(PID, comm)
    program.map_into(data)
    starts = {name: code.start for name, code in program.functions.items()} | {"?": 0x1234}
    for event, stacks in zip(made, events.values(), strict=True):
        for stack, period in stacks.items():
            chain = [starts[name] + 1 for name in stack.split()[::-1]]
            data.sample(event, pid=PID, time=1, ip=chain[0], period=period, callchain=[CONTEXT_USER, *chain])
    return data.write(path)


@pytest.fixture
def report(show, program, tmp_path):
    def open_report(events=None, *options, **how):
        data = record(program, tmp_path / "perf.data", events or {"cycles": CYCLES}, **how)
        return show(data, *options, command="report")

    return open_report


def frames(page):
    """Each frame on the screen as (depth, left, width, name), in percent of the graph's width."""
    found = page.run(
        """const all = document.getElementById("frames").getBoundingClientRect();
        return [...document.querySelectorAll(".frame")].map((frame) => {
          const { x, y, width, height } = frame.getBoundingClientRect();
          const numbers = [(y - all.y) / height, (100 * (x - all.x)) / all.width, (100 * width) / all.width];
          return [...numbers.map(Math.round), frame.title.replace(/, [^,]*$/, "")];
        })"""
    )
    return sorted(map(tuple, found))


def chosen(page):
    return page.shown("#frame-name"), page.shown("#frame-share")


def test_frames_are_as_wide_as_their_share(report):
    page = report()
    assert page.focus() == "flame-pane" and frames(page) == [
        (0, 0, 100, "all"),
        (1, 0, 100, "demo"),
        (2, 0, 100, "top"),
        (3, 0, 50, "parse"),
        (3, 50, 49, "walk"),
        (3, 99, 1, "leaf"),
        (4, 0, 40, "leaf"),
        (4, 50, 30, "walk"),
        (5, 50, 30, "walk"),
        (6, 50, 30, "leaf"),
    ]
    assert page.rows("#functions tr") == [
        ["Total", "Self", "Function", "Program"],
        ["71.00", "71.00", "leaf", "tiny"],
        ["49.00", "19.00", "walk", "tiny"],
        ["50.00", "10.00", "parse", "tiny"],
        ["100.00", "", "top", "tiny"],
    ]
    page.find("#functions th", "Total").click()
    assert page.texts("#functions a") == ["top", "leaf", "parse", "walk"]


def test_zoom_by_mouse_and_back(report):
    page = report()
    whole = frames(page)
    page.find(".frame", "parse").click()
    assert frames(page)[2:] == [(2, 0, 100, "top"), (3, 0, 100, "parse"), (4, 0, 80, "leaf")]
    page.find("#show-code").click()
    assert page.shown("#name") == "parse" and page.shown("#share") == "10.00% self, 50.00% total of cycles"
    page.driver.back()
    assert len(frames(page)) == 5 and page.focus() == "flame-pane"
    page.find("#reset").click()
    assert frames(page) == whole and page.focus() == "flame-pane"


def test_keys_move_zoom_and_open_the_code(report):
    page = report()
    for keys, expected in [
        (["DOWN"] * 3, ("parse", "50.00% · 2 samples")),
        (["RIGHT"] * 3, ("leaf", "1.00% · 1 sample")),
        (["LEFT", "DOWN", "LEFT"], ("leaf", "40.00% · 1 sample")),
        (["RIGHT", "ENTER", "LEFT"], ("walk", "30.00% · 1 sample")),
    ]:
        page.press(*keys)
        assert chosen(page) == expected
    assert {width for _, _, width, _ in frames(page)} == {100}
    page.press("BACKSPACE")
    assert (4, 0, 61, "walk") in frames(page)
    page.press("ESCAPE")
    assert len(frames(page)) == 10
    page.press("a")
    assert (page.shown("#name"), page.focus()) == ("walk", "code-pane")
    page.press("g")
    assert (chosen(page)[0], page.focus()) == ("walk", "flame-pane")


def test_search_counts_recursion_once_and_is_in_the_address(report):
    page = report()
    page.press("/", "Wal")
    assert page.shown("#matched") == "3 matches, 49.00%" and page.texts(".frame.match") == ["walk"] * 3
    page.press("ENTER", "n", "ENTER")
    expected = frames(page), chosen(page), page.texts(".frame.match")
    assert len(expected[0]) == 7 and expected[1] == ("walk", "30.00% · 1 sample")
    page.open(page.path, page.address())
    assert (frames(page), chosen(page), page.texts(".frame.match")) == expected
    page.press("/", "nothing")
    assert page.shown("#matched") == "0 matches"
    page.open(page.path, "#0&show=flame&zoom=10")
    assert "“zoom=10”" in page.shown("#notice") and len(frames(page)) == 10


def test_a_match_too_narrow_to_see_is_zoomed_to(report):
    page = report({"cycles": {"top parse": 1_000_000, "top walk leaf": 1, "top walk": 1}})
    assert "leaf" not in page.texts(".frame")
    page.press("/", "leaf", "ENTER")
    assert frames(page)[-2:] == [(3, 0, 100, "walk"), (4, 0, 50, "leaf")]


def test_callers_lead_to_the_call(report):
    page = report()
    assert page.rows("#callers tr") == [
        ["Percent", "Callers of leaf"],
        ["56.34", "parse"],
        ["42.25", "walk"],
        ["1.41", "top"],
    ]
    page.run("document.getElementById('callers-pane').focus()")
    page.press("DOWN", "ENTER")
    assert (page.shown("#name"), page.texts("#code .chosen a")) == ("walk", ["leaf"])
    assert page.rows("#callers tbody tr") == [["100.00", "top"], ["61.22", "walk"]]
    page.find("#callers a", "top").click()
    assert (page.shown("#name"), page.texts("#code .chosen a")) == ("top", ["walk"])
    assert page.rows("#callers tbody tr") == [["100.00", "no caller, in thread demo"]]


@pytest.mark.parametrize("group", [False, True])
def test_each_event_has_its_graph(report, group):
    page = report({"cycles": CYCLES, "faults": FAULTS}, group=group)
    page.find(".frame", "parse").click()
    page.find("#graph option" if group else "#table option", "faults").click()
    for _ in range(2):
        assert frames(page)[3:] == [(3, 0, 75, "walk"), (3, 75, 25, "parse")]
        assert [row[0] for row in page.rows("#functions tbody tr") if "parse" in row] == ["25.00"]
        page.open(page.path, page.address())


def test_a_trace_is_counted_in_instructions(show, retread, tiny):
    page = show(capture(retread, tiny.file)[0], command="report")
    page.press("DOWN", "DOWN", "DOWN")
    assert chosen(page) == ("leaf", "31.58% · 6 instructions")
    page.find("#measure option[value=Samples]").click()
    assert page.rows("#callers tr") == [["Instructions", "Calls", "Callers of leaf"], ["6", "3", "top"]]
    labels = page.run("return [...document.querySelectorAll('option')].map(({ label }) => label)")
    assert "sample" not in (page.shown("nav") + page.shown("main") + " ".join(labels)).lower()


def test_names_stay_text_and_unknown_code_is_named(report):
    page = report({MARKUP: {"? leaf": 1}}, comm=MARKUP[9:])
    assert [name for *_, name in frames(page)] == ["all", MARKUP[9:], "[unknown]", "leaf"]
    assert page.rows("#callers tbody tr") == [["100.00", "[unknown]"]]
    assert page.texts("#made, b, #callers a") == []


def test_inlined_code_is_a_frame_and_no_caller(show, retread, tmp_path):
    """The debug data calls `middle` by another name, which makes perf take it for inlined too."""
    (tmp_path / "a.c").write_text(
        """__attribute__((noinline)) void leaf(void) { __asm__("nop; nop"); }
        static inline void within(void) { __asm__("nop; nop"); leaf(); __asm__("nop"); }
        __attribute__((noinline)) void other(void) __asm__("middle");
        void other(void) { within(); }
        void top(void) { other(); __asm__("mov $60,%eax; xor %edi,%edi; syscall"); }"""
    )
    flags = ["--target=x86_64-linux-gnu", "-O2", "-g", "-gdwarf-4"]
    run_tool("clang", *flags, "-c", tmp_path / "a.c", "-o", tmp_path / "a.o")
    run_tool("ld.lld", "--build-id", "-e", "top", tmp_path / "a.o", "-o", tmp_path / "a")
    page = show(capture(retread, tmp_path / "a")[0], "--inline", command="report")
    page.press("/", "leaf", "ENTER")
    assert [name for *_, name in frames(page)][2:] == ["top", "middle", "within", "leaf"]
    assert page.texts(".inlined-frame") == ["within"] and page.texts("#callers a") == ["middle"]


def test_a_recording_without_stacks_says_so(report):
    page = report(fields=0)
    assert "has no call stacks" in page.shown("#flame-note")
    assert frames(page)[2:] == [(2, 0, 71, "leaf"), (2, 71, 19, "walk"), (2, 90, 10, "parse")]


def test_the_limit_holds_for_callers_too(report):
    page = report(None, "--percent-limit", "60")
    assert page.texts("#functions a") == ["leaf", "top"] and page.texts("#callers a") == ["top"]


def test_a_graph_needs_no_code(show, tmp_path):
    data = Recording()
    data.event()
    data.mmap(PID, 0x10000, 0x1000, "//anon")
    data.sample(pid=PID, time=1, ip=0x10004)
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_text("10000 10 compiled\n")
    page = show(data.write(tmp_path / "perf.data"), "--symfs", tmp_path, command="report")
    assert frames(page)[-1] == (2, 0, 100, "compiled")
    page.press("a")
    assert "could not be read" in page.shown("#missing") and page.focus() == "list-pane"


def test_a_large_graph_keeps_its_widest_frames(report):
    """Each of 1,728 paths goes on alone for 100 frames."""
    starts = itertools.product([f"f{n}" for n in range(12)], repeat=3)
    stacks = {" ".join(start) + " walk" * 100: n for n, start in enumerate(starts, 1)}
    page = report({"cycles": stacks}, "-q")
    (text,) = re.findall(r'id="graph-0">(.*?)</script>', page.path.read_text())
    graph = json.loads(text)
    periods = Counter()
    for stack, period in stacks.items():
        names = stack.split()
        periods.update({(*names[:3][:depth], depth): period for depth in range(1, len(names) + 1)})
    kept, left_out = graph["nodes"][3::4][2:], graph["framesLeftOut"]
    assert len(text) < 4 << 20 and left_out == len(periods) - len(kept) > 0
    assert kept == sorted(periods.values(), reverse=True)[: len(kept)]
    assert f"leaves out {left_out:,} frames of up to" in page.shown("#flame-note")
    assert f"leaves out its {left_out} narrowest frames" in page.texts("#notes li")[0]

    page.press(*["DOWN"] * 4, "ENTER", *["DOWN"] * 100)
    assert page.texts(".frame.chosen") == ["walk"] and len(page.texts(".frame")) < 80
    assert page.run(
        "return document.querySelector('.frame.chosen').getBoundingClientRect().bottom <= innerHeight"
    )
