"""The terminal browser, driven through a tmux server of the test's own."""

import re
import shlex

import pytest
from annotate.programs import PID
from support.perfdata import IDENTIFIER, IP, TID, TIME, Recording

COLOR = re.compile(r"\033\[(\d+;)*[349]([0-7]|8;5;\d+)(;\d+)*m")


@pytest.fixture(scope="module")
def loop(tiny):
    """The first event has jne at 50%, dec at 33% and call at 17% of top; the second is all in leaf."""
    data = Recording()
    cycles, misses = (data.event(name, IDENTIFIER | IP | TID | TIME) for name in ("cycles", "misses"))
    tiny.map_into(data)
    for time_, address in enumerate([0x40100C] * 3 + [0x40100A] * 2 + [0x401005, 0x401019, 0x401019], 1):
        data.sample(cycles, pid=PID, time=time_, ip=address)
    data.sample(misses, pid=PID, time=99, ip=0x401017)
    return data.write(tiny.file.with_name("browser.data"))


def at(address):
    """The status row gives the address of the selected instruction."""
    return rf"^ {address:x}\b"


def test_it_is_the_default_and_restores_the_terminal(terminal, loop):
    terminal.start("-i", loop)
    screen = terminal.wait("q quit")
    assert "8 samples of cycles" in screen
    assert re.search(r"75\.00 █+ +tiny +top\n +25\.00 █+\S* +tiny +leaf\n", screen)
    terminal.press("e", until=r"100\.00 █+ +tiny +leaf")
    terminal.press("q", until="^status 0")


def test_perfs_settings(terminal, loop, tmp_path):
    settings = tmp_path / "settings"
    settings.write_text("[annotate]\njump_arrows = off\nuse_offset = off\nshow_nr_jumps = on\n")
    terminal.start("-i", loop, "top", PERF_CONFIG=settings)
    screen = terminal.wait(at(0x40100C))
    assert re.search(r" 1 401005: → call +401017 <leaf>", screen) and "▸" not in screen
    terminal.press("J", "j", "o", until="▸ *5: → call +leaf")


def test_a_setting_makes_text_the_default(terminal, loop, tmp_path):
    (tmp_path / "settings").write_text("[tui]\nannotate = off\n")
    terminal.start("-i", loop, "leaf", PERF_CONFIG=tmp_path / "settings")
    assert "Source code & Disassembly" in terminal.wait("^status 0")


def test_following_and_returning(terminal, loop):
    terminal.start("-i", loop)
    terminal.wait("q quit")
    screen = terminal.press("Enter", until=at(0x40100C))
    assert re.search(r"16\.67 .*┌▸ *5: → call +leaf\n.*│ .*dec.*\n.*50\.00 ███└─ +↑ jne +5\n", screen)
    terminal.press("Enter", until=at(0x401005))
    assert terminal.press("Enter", until=at(0x401017)).startswith(" leaf  tiny  25.00% of cycles")
    terminal.press("Enter", until="Enter follows a call or a jump")
    terminal.press("Escape", until=at(0x401005))
    terminal.press("Left", until=at(0x40100C))
    terminal.press("Escape", until="Program +Function")
    terminal.press("Escape", until="^status 0")


def test_hottest_lines_and_measures(terminal, loop):
    terminal.start("-i", loop, "top")
    terminal.wait(at(0x40100C))
    for key, address in [("Tab", 0x40100A), ("Tab", 0x401005), ("Tab", 0x40100C), ("BTab", 0x401005)]:
        terminal.press(key, until=at(address))
    terminal.press("C-S-DC", "End", until=at(0x401015))  # the first means nothing
    terminal.press("H", until=at(0x40100C))
    terminal.press("p", until=r"37\.50 .*jne")
    terminal.press("t", "t", until=r"Samples\n(.*\n)+ +3 ███.*jne")
    terminal.press("o", until=r"40100c: ↑ jne +401005 <top\+0x5>")
    terminal.press("j", until=lambda screen: "jne" in screen and "│" not in screen)
    terminal.press(">", until=at(0x401019))
    terminal.press("C-c", until="^status 0")


def test_search(terminal, loop):
    terminal.start("-i", loop)
    terminal.wait("q quit")
    terminal.press("/", "leax", "BSpace", "f", "Enter", until="^ 2 of 2")
    terminal.press("Home", "Enter", until=at(0x40100C))
    terminal.press("/", "mov", "Enter", until=at(0x40100E))
    terminal.press("n", until=at(0x401000))
    terminal.press("?", "c %e", "Enter", until=at(0x40100A))
    terminal.press("?", "mov", "Enter", until=at(0x401000))
    terminal.press("/", "dec", until="^/dec")
    terminal.press("Escape", until="q quit")
    terminal.press("End", until=at(0x401015))
    terminal.press("n", until=at(0x40100E))  # giving up has changed neither the search nor its direction
    terminal.press("/", "%s", "Enter", until="Not found: %s")


def test_source_inlining_and_help(terminal, samples):
    terminal.start("-i", samples, "sieve")
    terminal.wait(r"28 +if \(composite\[n\]\)")
    screen = terminal.press("s", until=lambda screen: "quit" in screen and "composite[n]" not in screen)
    assert re.search(r"xor .* inlined mix$", screen, re.M)
    terminal.press("/", "mix", "Enter", until=r"primes\.c:13  inlined mix at primes\.c:31")
    terminal.press("s", until=r"13 +hash \^= value;")
    terminal.press("h", until="Go to the hottest instruction")
    terminal.press("x", until=r"primes\.c:13")


def test_resizing(terminal, samples):
    terminal.start("-i", samples, "sieve")
    status = terminal.wait("q quit").splitlines()[-2]
    for width, height in [(40, 8), (1, 1), (200, 60), (3, 2), (80, 24)]:
        terminal.resize(width, height)
        terminal.press("h", "x", "Down", "Up", until=lambda screen: True)
        if height >= 8:
            terminal.wait(lambda screen, row=height - 2: screen.splitlines()[row : row + 1] == [status])
    terminal.press("q", until="^status 0")


def test_color_and_no_color(terminal, loop):
    terminal.start("-i", loop, "top")
    terminal.wait("q quit")
    assert "\033[38;5;208m" in terminal.screen("-e")  # the heat of dec
    terminal.start("-i", loop, "top", NO_COLOR="1")
    terminal.wait("q quit")
    plain = terminal.screen("-e")
    assert not COLOR.search(plain) and "\033[7m" in plain


def test_ascii_locale(terminal, loop):
    terminal.start("-i", loop, "top", LC_ALL="C")
    screen = terminal.wait("q quit")
    assert screen.isascii() and re.search(r"50\.00 ###\+- +\^ jne", screen)


def test_recording_on_standard_input(terminal, loop):
    terminal.start("-i", "-", redirect=f"<{shlex.quote(str(loop))}")
    terminal.wait("q quit")
    terminal.press("Enter", until=at(0x40100C))


def test_a_dumb_terminal_gets_text(terminal, loop):
    terminal.start("-i", loop, "leaf", TERM="dumb")
    assert "Source code & Disassembly" in terminal.wait("^status 0")


def test_an_unknown_terminal_is_explained(terminal, loop):
    terminal.start("-i", loop, TERM="nonesuch")
    assert "--stdio" in terminal.wait("^status 1")


def test_a_large_recording_may_be_emptied_meanwhile(terminal, tiny, tmp_path):
    data = Recording()
    data.event("cycles", IP | TID | TIME)
    tiny.map_into(data)
    data.sample(pid=PID, time=1, ip=0x40100C)
    data.records += data.records[-1:] * ((17 << 20) // len(data.records[-1]))
    path = data.write(tmp_path / "perf.data")
    terminal.start("-i", path)
    terminal.wait("q quit")
    path.write_bytes(b"")
    terminal.press("Enter", until=at(0x40100C))
    terminal.press("Left", until="samples of cycles")
    terminal.press("q", until="^status 0")
