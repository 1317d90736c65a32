"""The web page, in Chromium."""

import os
import re

from annotate.listings import by_name
from annotate.programs import PID, SOURCE, Elf, assemble, capture, function
from support.elf import put
from support.perfdata import IDENTIFIER, IP, PERIOD, TID, TIME, Recording
from support.toolchain import needs, run_tool


def test_numbers_are_those_of_the_text_view(show, retread, primes, samples):
    page = show(samples, "sieve")
    start = primes.functions["sieve"].start
    for measure, options in [
        ("local period", []),
        ("global hits", ["--percent-type=global-hits"]),
        ("Samples", ["-n"]),
    ]:
        page.find(f"#measure option[value='{measure}']").click()
        shown = {start + int(row[2], 16): row[0] for row in page.rows("#code tbody tr") if row[0]}
        assert shown == by_name(retread("annotate", "--stdio", "-i", samples, *options))["sieve"].hot()


def test_sorting_and_filtering(show, retread, samples):
    def names():
        return page.texts("#functions a")

    page, hottest_first = show(samples), list(by_name(retread("annotate", "--stdio", "-i", samples)))
    assert names() == hottest_first and page.texts("#name") == hottest_first[:1]
    page.find("#functions th", "Percent").click()
    assert names() == hottest_first[::-1]
    page.find("#functions th", "Function").click()
    assert names() == ["sieve", "start", "strike_multiples"]
    page.find("#filter").send_keys("MULT")
    assert names() == ["strike_multiples"]


def test_a_wide_group_leaves_room_for_names(show, tiny, tmp_path):
    data = Recording()
    events = [data.event(f"event{n}", IDENTIFIER | IP | TID | TIME | PERIOD) for n in range(8)]
    data.groups(("all", 0, 8))
    tiny.map_into(data)
    data.sample(events[7], pid=PID, time=1, ip=tiny.functions["top"].start)
    page = show(data.write(tmp_path / "perf.data"))
    assert page.rows("#functions tbody tr") == [[""] * 7 + ["100.00", "top", "tiny"]]
    assert page.find("#functions td:has(a)").rect["width"] >= 100


def test_links_to_callees_and_back(show, samples):
    page = show(samples)
    page.find("#functions tr", "sieve").click()
    page.wait_for_function("sieve")
    page.find("#code a.call", "strike_multiples").click()
    page.wait_for_function("strike_multiples")
    assert page.texts("#functions .chosen a") == ["strike_multiples"]
    page.driver.back()
    page.wait_for_function("sieve")
    assert page.texts("#code .chosen a") == ["strike_multiples"]


def test_source_stands_beside_the_assembly(show, samples):
    page = show(samples, "sieve")
    source, code = page.find("#source-pane").rect, page.find("#code-pane").rect
    assert source["y"] == code["y"] and source["x"] + source["width"] <= code["x"] + 1
    lines = SOURCE.read_text().splitlines()
    rows = page.rows("#source tbody tr:has(td)")
    assert all(lines[int(number) - 1] == text for _, number, text in rows)
    page.find("#source tr[data-line]", "hash ^= value").click()
    assert page.texts("#code .chosen .inlined") == ["  # inlined mix"]
    assert page.find("#code .chosen .inlined").get_attribute("title") == "inlined mix at primes.c:31"


def test_counts_heat_and_arrows(show, retread, tiny):
    page = show(capture(retread, tiny.file)[0])
    assert page.rows("#code tr")[4] == ["23.08", "3", "2", "1", "", "c", "↑", "jne", "5"]
    cool, hot = (page.find(f"#code tbody tr:nth-child({n}) .heat") for n in (1, 2))
    assert cool.value_of_css_property("background-color") != hot.value_of_css_property("background-color")

    arrow, call, jump = (page.find(*it).rect for it in [("path",), ("#code tr", "call"), ("#code tr", "jne")])
    assert call["y"] < arrow["y"] < call["y"] + call["height"]
    assert jump["y"] < arrow["y"] + arrow["height"] < jump["y"] + jump["height"]
    page.find("#hottest").click()
    assert page.rows("#code .chosen")[0][-2] == "dec"


def test_a_large_function_is_drawn_as_it_is_scrolled(show, tmp_path):
    program = assemble(tmp_path, function("top", "1: cltq", ".fill 5000, 1, 0x90", "jne 1b", "ret"))
    data = Recording()
    data.event()
    program.map_into(data)
    data.sample(pid=PID, time=1, ip=program.functions["top"].start + 5002)
    page = show(data.write(tmp_path / "perf.data"))

    def in_view():
        """The offset in the middle of the pane."""
        return page.driver.execute_script(
            """const { x, y, width, height } = document.getElementById("code-pane").getBoundingClientRect();
            const row = document.elementFromPoint(x + width / 2, y + height / 2).closest("tr");
            return row && parseInt(row.cells[2].textContent, 16)"""
        )

    assert len(page.texts("#code tr")) < 2000 and in_view() > 4950
    page.driver.execute_script("document.getElementById('code-pane').scrollTop /= 2")
    page.wait(lambda: 2450 < (in_view() or 0) < 2550)
    assert len(page.texts("path.bright")) == 1
    page.find("#hottest").click()
    page.find("#code a.jump").click()
    page.wait(lambda: page.rows("#code .chosen") == [["", "", "0", "", "cltq", ""]])
    assert in_view() < 50


def test_light_and_dark(show, chromium, samples):
    def background():
        return page.find("body").value_of_css_property("background-color")

    for scheme, colors in [
        ("dark", ["20, 23, 28", "255, 255, 255"]),
        ("light", ["255, 255, 255", "20, 23, 28"]),
    ]:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        chromium.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        page = show(samples)
        assert colors[0] in background()
        page.find("#theme").click()
        assert colors[1] in background()
        page.driver.refresh()
        assert colors[1] in background()
        page.find("#theme").click()
        assert colors[0] in background()


def test_names_and_source_stay_text(show, tmp_path):
    markup = "</script><b id=made>&lt;<!--"
    line = f'void odd(void) __asm__("{markup}"); void top(void) {{ odd(); }} void odd(void) {{}} //'
    (tmp_path / "<i>.c").write_bytes(line.encode() + b"\xff\033\n")
    run_tool("clang", "--target=x86_64-linux-gnu", "-g", "-c", tmp_path / "<i>.c", "-o", tmp_path / "odd.o")
    run_tool("ld.lld", "--build-id", "-e", "top", tmp_path / "odd.o", "-o", tmp_path / "<u>")
    program, data = Elf(tmp_path / "<u>"), Recording()
    events = [data.event(name, IDENTIFIER | IP | TID | TIME | PERIOD) for name in (markup, "other")]
    program.map_into(data)
    top = program.functions.pop("top").start
    (odd,) = (addresses.start for addresses in program.functions.values())
    for event, address, period in [(0, top, 31), (0, odd, 1), (1, odd, 1)]:
        data.sample(events[event], pid=PID, time=1, ip=address, period=period)
    page = show(data.write(tmp_path / "<s>.data"))

    assert page.texts("#made, b, i, u, s") == []
    assert page.rows("#functions tbody tr") == [["96.88", "top", "<u>"], ["3.12", markup, "<u>"]]
    assert page.rows("#source tr:not(tfoot *)") == [["<i>.c"], ["100.00", "1", line + "\\xff\\x1b"]]
    assert page.texts("#code a.call") == [markup] and page.driver.title == "top · <s>.data"
    page.find("#table option", "other").click()
    assert page.texts("#functions a") == [markup]


def test_the_file_names_no_address(retread, samples):
    page = retread("annotate", "-i", samples, "--html", "-")
    assert "</html>" in page and re.findall(r"\w+://[^\"' ]*", page) == []


def test_a_page_is_replaced_but_no_input(retread, primes, samples, tmp_path):
    for path in (samples, primes.file):
        before = path.read_bytes()
        done = retread.run("annotate", "-i", samples, "--html", path)
        assert done.returncode == 1 and f"{path} exists and is not a web page" in done.stderr
        assert path.read_bytes() == before
    for symbol in ([], ["start"]):
        retread("annotate", "-i", samples, "--html", tmp_path / "page", *symbol)
    assert (tmp_path / "page").read_text() == retread("annotate", "-i", samples, "--html", "-", "start")


def test_a_page_goes_where_its_name_leads(retread, samples, tmp_path):
    page = retread("annotate", "-i", samples, "--html", "-")
    (tmp_path / "link").symlink_to("not yet there")
    retread("annotate", "-i", samples, "--html", tmp_path / "link")
    assert (tmp_path / "not yet there").read_text() == page
    with (tmp_path / "log").open("w") as log:
        print("head", file=log, flush=True)
        retread("annotate", "-i", samples, "--html", "/dev/stdout", stdout=log)
        print("tail", file=log)
    assert (tmp_path / "log").read_text() == f"head\n{page}tail\n"


def test_a_page_in_a_directory_that_takes_no_new_file(retread, samples, tmp_path):
    needs("setpriv")
    page = put(tmp_path / "closed/page", "old" * 100_000)
    page.parent.chmod(0o555)
    as_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    run_tool(*as_user, retread.path, "annotate", "-i", samples, "--html", page, env=retread.env)
    assert page.read_text() == retread("annotate", "-i", samples, "--html", "-")
