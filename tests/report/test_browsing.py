"""report's browser."""

import re

from annotate.programs import PID


def body(screen):
    return [line.rstrip() for line in screen.splitlines()[2:-2] if line.strip()]


def test_callers_callees_and_code(terminal, simple):
    terminal.start("-i", simple, "-s", "sym", command="report")
    screen = terminal.wait("q quit")
    assert body(screen)[:3] == [
        "+  100.00%    0.00%  [.] start",
        "+   90.00%   10.00%  [.] parse",
        "+   70.00%   70.00%  [.] scan",
    ]
    assert body(terminal.press("Down", "e", until=r"20.00% scan"))[1:10] == [
        "-   90.00%   10.00%  [.] parse",
        "    - Called by",
        "        90.00% start",
        "    - Calls",
        "        50.00% scan",
        "      - 30.00% expand",
        "        - 20.00% parse",
        "          20.00% scan",
        "+   70.00%   70.00%  [.] scan",
    ]
    terminal.press(*["Down"] * 5, "Left", until=r"\+ 30.00% expand")
    terminal.press("Enter", until=r"expand  tiny  10.00% of cycles(.|\n)* nop")
    terminal.press("Escape", until=r"\+ 30.00% expand")
    terminal.press("C", until=lambda screen: "Calls" not in screen)
    terminal.press("a", until=r"parse  tiny")
    terminal.press("q", until="status 0")


def test_zooming_and_filtering(terminal, simple):
    terminal.start("-i", simple, "--percent-limit", "5", command="report")
    terminal.wait(r"entries; \d are under 5%")
    screen = terminal.press("/", "work", "Enter", until=r"with 'work' \(Escape")
    assert all(" worker " in row for row in body(screen))
    terminal.press("t", until=f"of thread {PID + 1}")
    terminal.press("F", until=r"100.00%  +0.00%  worker")
    terminal.press("d", until=" in tiny ")
    terminal.press("/", "nothing", "Enter", until=r"^ 0 entries")
    terminal.press(
        "Enter",
        "+",
        "Down",
        "t",
        "Escape",
        until=lambda screen: "Escape shows" not in screen and "scan" in screen,
    )


def test_a_filter_holds_only_once_it_is_entered(terminal, simple):
    terminal.start("-i", simple, command="report")
    before = terminal.wait("q quit").splitlines()[:-1]
    assert terminal.press("/", "work", until="Show only: work").splitlines()[:-1] == before
    filtered = terminal.press("Enter", until="with 'work'").splitlines()[:-1]
    assert terminal.press("/", "sc", until="Show only: sc").splitlines()[:-1] == filtered != before
    assert "with '" not in terminal.press("Escape", until="q quit")


def test_long_names_are_shortened(terminal, simple):
    terminal.start("-i", simple, "-s", "sym", command="report")
    terminal.wait(r"\] store::Table::insert$")
    terminal.press("V", until=r"\] store::Table<std::vector<int")


def test_events(terminal, tangled):
    terminal.start("-i", tangled, command="report")
    terminal.wait(r"samples of cycles  \(event 1 of 2: press Tab")
    terminal.press("E", "Tab", "Home", until=r"samples of misses(.|\n)*Calls")


def test_warnings_show_on_the_screen_and_not_after_it(terminal, simple, tmp_path):
    terminal.start("-i", simple, "--symfs", tmp_path, command="report")
    terminal.wait("1 warning: press w")
    terminal.press("Enter", until="This address is in no known function")
    terminal.press("w", until=r"Warnings(.|\n)*tiny")
    screen = terminal.press("x", "q", until="status 0")
    assert not re.search("retread:", screen)
