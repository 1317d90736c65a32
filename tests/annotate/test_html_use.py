"""Using the web page: the keyboard, the address, and large or awkward recordings."""

import re

import pytest
from annotate.programs import PID, Elf, assemble, function
from support.perfdata import BRANCH_STACK, IDENTIFIER, IP, PERIOD, TID, TIME, Recording
from support.toolchain import run_tool

FIELDS = IDENTIFIER | IP | TID | TIME | PERIOD
BRANCH_ANY = 1 << 3
NOPS = 5000


def record(program, path, *samples, events=("cpu-clock",)):
    """Each of SAMPLES is (function, offset, period), and then the number of its event if that is not 0."""
    data = Recording()
    made = [data.event(name, FIELDS) for name in events]
    program.map_into(data)
    for name, offset, period, *event in samples:
        address = program.functions[name].start + offset
        data.sample(made[sum(event)], pid=PID, time=1, ip=address, period=period)
    return data.write(path)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """`top` is a long loop that is hottest at its end. After it come 400 small functions."""
    directory = tmp_path_factory.mktemp("large")
    top = function("top", "1: cltq", f".fill {NOPS}, 1, 0x90", "jne 1b", "call f0", "ret")
    program = assemble(directory, top + "".join(function(f"f{n}", "nop", "ret") for n in range(400)))
    small = ((f"f{n}", 0, 500 - n) for n in range(400))
    return record(program, directory / "perf.data", ("top", NOPS + 2, 1000), *small)


@pytest.fixture(scope="module")
def two_events(tiny, tmp_path_factory):
    samples = [("top", 5, 3), ("leaf", 0, 1), ("top", 10, 1, 1), ("leaf", 2, 9, 1)]
    path = tmp_path_factory.mktemp("events") / "perf.data"
    return record(tiny, path, *samples, events=("cpu-clock", "page-faults"))


def offset(page):
    return int(page.texts("#code .chosen .offset")[0], 16)


def test_keys_reach_every_instruction_of_a_large_function(show, large):
    page = show(large)
    assert (page.focus(), offset(page)) == ("code-pane", NOPS + 2)
    assert len(page.texts("#code tr")) < 150 and len(page.texts("#functions tr")) < 150
    for keys, least, most in [
        (["HOME"], 0, 0),
        (["DOWN", "DOWN", "UP"], 2, 2),
        (["END"], NOPS + 13, NOPS + 13),
        (["PAGE_UP"] * 50, NOPS - 50 * 45, NOPS - 50 * 25),
        (["HOME", "PAGE_DOWN"], 25, 45),
    ]:
        page.press(*keys)
        assert least <= offset(page) <= most
        assert page.focus() == "code-pane" and page.is_in_view("#code .chosen")
    page.run("document.getElementById('code-pane').scrollTop = 60000")
    page.wait(lambda: not page.texts("#code .chosen"))
    page.press("UP")
    assert page.is_in_view("#code .chosen")


def test_a_held_key_does_not_flood_the_history(show, large):
    page = show(large)
    page.press("HOME")
    writes = page.run(
        """let writes = 0;
        const replace = history.replaceState.bind(history);
        history.replaceState = (...given) => (writes++, replace(...given));
        const down = () => new KeyboardEvent("keydown", { key: "ArrowDown" });
        for (let n = 0; n < 30; n++) document.activeElement.dispatchEvent(down());
        return writes"""
    )
    assert writes <= 1 and page.address().endswith(f"+{31:x}")


def test_the_focus_outlasts_jumps_calls_and_back(show, large):
    page = show(large)
    page.press("ENTER")
    assert (offset(page), page.focus()) == (0, "code-pane")
    page.driver.back()
    assert (offset(page), page.focus()) == (NOPS + 2, "code-pane")
    page.find("#code a.call").click()
    assert (page.texts("#name"), page.focus()) == (["f0"], "code-pane")
    page.press("f", "DOWN", "DOWN")
    assert (page.texts("#name"), page.focus()) == (["f1"], "list-pane")
    page.press("ENTER")
    assert (page.texts("#name"), page.focus()) == (["f1"], "code-pane")
    page.driver.back()
    assert (page.texts("#name"), offset(page), page.focus()) == (["top"], NOPS + 8, "code-pane")


def test_tab_goes_by_panes_and_sorting_keeps_the_focus(show, large):
    page = show(large)
    page.press("f", "TAB", "END")
    assert page.texts("#name") == ["f399"] and page.is_in_view("#functions .chosen")
    page.press("TAB", "TAB", "ENTER")
    assert page.focus() == "Function" and page.texts("#functions a")[:3] == ["f0", "f1", "f10"]
    page.press("ENTER")
    assert page.focus() == "Function" and page.texts("#functions a")[0] == "top"
    page.press(*["TAB"] * 4)
    assert page.focus() == "code-pane"


def test_keys_choose_lines_of_source(show, samples):
    page = show(samples, "sieve")
    lines = page.texts("#source tr[data-line] .dim")
    page.find("#hottest").send_keys("")
    page.press("TAB", "HOME")
    for line in lines:
        assert page.focus() == "source-pane" and page.texts("#source .chosen .dim") == [line]
        assert page.find("#code .chosen .offset").get_attribute("title").endswith(f"primes.c:{line}")
        page.press("DOWN")
    page.find("#source tr[data-line]", "hash ^= value").click()
    related, seen = {int(text, 16) for text in page.texts("#code .related .offset")}, set()
    for _ in related:
        page.press("ENTER")
        seen.add(offset(page))
    assert seen == related != set()


def test_search_finds_what_is_not_drawn(show, large, samples):
    page = show(large)
    page.press("/", "CltQ", "ENTER")
    assert (offset(page), page.shown("#found")) == (0, "1 match")
    page.press("x")
    assert page.shown("#found") == "0 matches"
    page.press("ESCAPE", "ESCAPE")
    assert (page.shown("#found"), page.focus()) == ("", "code-pane")
    page = show(samples, "sieve")
    page.press("/", "hash ^=", "ENTER")
    assert "hash ^= value" in page.texts("#source .chosen")[0]


def test_the_address_holds_the_whole_view(show, two_events):
    def view():
        controls = "return [...document.querySelectorAll('select, input')].map(({ value }) => value)"
        return (
            page.run(controls),
            page.rows("#functions tr"),
            page.rows("#code .chosen"),
            page.texts("#about"),
        )

    page = show(two_events)
    page.find("#table option", "page-faults").click()
    page.find("#measure option[value=Period]").click()
    page.find("#functions th", "Period").click()
    page.find("#filter").send_keys("p t")
    page.find("#find").send_keys("& #+")
    page.find("#code tr", "xor").click()
    expected, address = view(), page.address()
    assert expected[1][1:] == [["1", "top", "tiny"]] and expected[3] == ["toptiny10.00% of page-faults"]
    settings = address.partition("&")[2]
    assert page.find("#code a.call").get_attribute("href").partition("&")[2] == settings

    page.driver.get("about:blank")
    page.driver.back()
    page.settle()
    assert view() == expected
    page.open(page.path, address)
    assert view() == expected and page.shown("#notice") == ""


def test_back_returns_to_the_event_that_was_shown(show, two_events):
    page = show(two_events)
    page.find("#code a.call").click()
    page.find("#table option", "page-faults").click()
    page.driver.back()
    assert "cpu-clock" in page.find("#table option:checked").text
    assert page.rows("#functions tbody tr")[0] == ["75.00", "top", "tiny"]


def test_addresses_of_a_function_and_an_offset_alone(show, two_events):
    page = show(two_events)
    for address, name, at in [("#1", "leaf", 0), ("#0+a", "top", 10), ("#0+d", "top", 12), ("#", "top", 5)]:
        page.open(page.path, address)
        assert (page.texts("#name"), offset(page), page.shown("#notice")) == ([name], at, "")


def test_what_cannot_be_shown_is_said(show, two_events):
    page = show(two_events)
    for address, complaint in [
        ("#99+5", "function “99+5”"),
        ("#constructor", "function “constructor”"),
        ("#0+17", "offset 17 in top"),
        ("#0&event=2&sort=7&measure=%", "“event=2”, “sort=7”, “measure=%”"),
        ("#0&<b>=1", "“<b>=1”"),
    ]:
        page.run("location.hash = arguments[0]", address)
        page.wait(lambda complaint=complaint: page.shown("#notice").endswith(f"have: {complaint}."))
        assert (page.texts("#name"), offset(page)) == (["top"], 5)
    page.press("f", "none")
    assert (page.shown("#no-functions"), page.shown("#notice")) == (
        "No function or program matches “none”.",
        "",
    )
    page.press("ESCAPE")
    assert page.shown("#no-functions") == "" and page.texts("#functions a") == ["top", "leaf"]


def test_long_paths_and_names_leave_room(show, tmp_path):
    directory = tmp_path / ("long" * 50)
    directory.mkdir()
    wide = "wide" * 100
    program = assemble(
        directory, function("top", f"call {wide}") + function(wide, "call top", f"call {wide}")
    )
    page = show(record(program, tmp_path / ("name" * 50), ("top", 0, 2), (wide, 0, 1)), "--full-paths")
    is_whole = "const it = document.querySelector(arguments[0]); return it.scrollWidth <= it.clientWidth"
    assert all(page.run(is_whole, selector) for selector in ("#name", "#share", "html"))
    assert page.find("#image").value_of_css_property("direction") == "rtl"

    left = "return document.getElementById('code-pane').scrollLeft"
    page.run("document.getElementById('code-pane').scrollLeft = 500")
    assert page.run(left) == 500
    page.press("ENTER")
    assert page.texts("#name") == [wide] and page.run(left) == 0
    assert all(page.run(is_whole, selector) for selector in ("#share", "html"))


def test_resizing_keeps_the_selection_in_view(show, samples, large):
    for data, chosen in [(samples, ["#code", "#source"]), (large, ["#code", "#functions"])]:
        page = show(data, *["sieve"] * (data == samples))
        page.resize(1400, 900)
        page.press("f", "DOWN", "PAGE_DOWN", "ENTER", "END", "UP", "UP")
        for size in [(1400, 300), (600, 700), (1400, 900)]:
            page.resize(*size)
            assert all(page.is_in_view(f"{table} .chosen") for table in chosen), size


def test_mispredictions_and_cycles_have_heat_and_keys(show, tmp_path):
    program = assemble(tmp_path, function("top", "1: nop", "je 1b", "js 1b", "jc 1b", "ret"))
    top, data = program.functions["top"].start, Recording()
    data.event("cycles", IP | TID | TIME | PERIOD | BRANCH_STACK, branch_sample_type=BRANCH_ANY)
    program.map_into(data)
    # The branch that is always mispredicted is so less often than the next.
    passes = [(1, "mispred", 1), *[(3, "mispred", 1), (3, "predicted", 1)] * 3, *[(5, "predicted", 50)] * 2]
    branches = [(top + at, top, {outcome: 1, "cycles": cycles}) for at, outcome, cycles in passes]
    data.sample(pid=PID, time=1, ip=top, branches=branches)
    page = show(data.write(tmp_path / "perf.data"))

    column = page.texts("#code th").index("Mispred%")
    assert [row[column] for row in page.rows("#code tbody tr")] == ["", "100.00", "50.00", "0.00", ""]
    cells = page.driver.find_elements("css selector", f"#code tbody td:nth-child({column + 1})")
    heat = [float(cell.value_of_css_property("background-color").split()[-1][:-1]) for cell in cells]
    assert heat[2] > heat[1] > heat[3] == 0
    for key, expected in [("m", 3), ("m", 1), ("m", 3), ("c", 5), ("c", 3)]:
        page.press(key)
        assert offset(page) == expected


def test_escape_and_a_click_elsewhere_close_the_warnings(show, samples):
    page = show(samples, "--prefix", "/nowhere")
    page.find("#notes summary").click()
    assert "primes.c" in page.shown("#notes ul")
    page.press("TAB", "ESCAPE")
    assert (page.shown("#notes ul"), page.focus()) == ("", "1 warning")
    page.press("ENTER")
    assert page.shown("#notes ul") != ""
    page.find("#hottest").click()
    assert page.shown("#notes ul") == ""


def test_copied_assembly_has_its_parts_apart(show, samples):
    page = show(samples, "sieve")
    copy = (
        "getSelection().selectAllChildren(document.querySelector('#code tbody')); return `${getSelection()}`"
    )
    lines = page.run(copy).strip("\n").splitlines()
    marked = [line for line in lines if "inlined" in line]
    assert len(lines) == len(page.texts("#code tbody tr"))
    assert marked and all(re.search(r"\w\t.*  # inlined \w+$", line) for line in marked)


def test_marked_text_outlasts_scrolling(show, large):
    page = show(large)
    page.run("getSelection().selectAllChildren(document.querySelector('#code .chosen'))")
    page.run("document.getElementById('code-pane').scrollTop -= 4000")
    page.settle()
    assert "jne" in page.run("return `${getSelection()}`")


def test_code_is_bounded_and_each_event_keeps_its_hottest(show, retread, tmp_path):
    """Each function is 10 MB of calls to a long name."""
    name = "n" * 10_000
    calls = [f"1: jmp {name}", ".rept 1000", "call .Lnamed", ".endr"]
    text = "".join(function(caller, *calls) for caller in ["top", *(f"f{n}" for n in range(8))])
    program = assemble(tmp_path, text + function(name, ".Lnamed: ret"))
    samples = [("top", 0, 100), *((f"f{n}", 0, 50 - n) for n in range(7)), ("f7", 0, 1, 1)]
    data = record(program, tmp_path / "perf.data", *samples, events=("cycles", "faults"))
    told = "the page holds at most 64 MB of code, and leaves out that of 3 of its 9 functions"
    assert told in retread.run("annotate", "-i", data, "--html", "/dev/null").stderr

    page = show(data, "-q")
    assert page.path.stat().st_size < 65 << 20 and told in page.texts("#notes li")[0]
    page.press("f", "TAB", "END")
    assert "was left out to keep the page small" in page.shown("#missing")
    page.open(page.path, "#&event=1")
    assert (page.texts("#name"), page.shown("#missing"), offset(page)) == (["f7"], "", 0)


def test_the_list_is_bounded(show, tmp_path):
    names = ["top", *(f"f{n}" + "n" * 100_000 for n in range(100))]
    program = assemble(tmp_path, "".join(function(name, "ret") for name in names))
    data = record(program, tmp_path / "perf.data", *((name, 0, 200 - n) for n, name in enumerate(names)))
    page = show(data, "-q")
    assert "the page lists only the hottest 85 of 101 functions" in page.texts("#notes li")[0]
    assert page.run("return document.querySelectorAll('#functions a').length") == 85


def test_the_warnings_are_bounded(show, tmp_path):
    lines = "".join(f'#line 1 "/nowhere/{n}.c"\n__asm__("nop");\n' for n in range(1005))
    source = f'#line 1 "/nowhere/0.c"\nvoid top(void) {{\n{lines}}}'
    run_tool(
        "clang", "--target=x86_64-linux-gnu", "-g", "-xc", "-c", "-", "-o", tmp_path / "a.o", input=source
    )
    run_tool("ld.lld", "--build-id", "-e", "top", tmp_path / "a.o", "-o", tmp_path / "a")
    program = Elf(tmp_path / "a")
    page = show(record(program, tmp_path / "perf.data", ("top", 0, 1)), "-q", "--source")
    notes = page.texts("#notes li")
    assert len(notes) == 1001 and notes[-1] == "the page leaves out 5 more warnings"
