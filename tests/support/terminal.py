"""A terminal for the browser: a tmux server of the test's own."""

import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest
from support.toolchain import needs, run_tool


class Terminal:
    def __init__(self, retread, directory):
        self.retread, self.directory = retread, directory

    def tmux(self, *arguments):
        return run_tool("tmux", "-u", "-f", "/dev/null", "-S", self.directory / "tmux", *arguments)

    def start(self, *arguments, command="annotate", before="", redirect="", **variables):
        """The shell stays after the program, to show how that ended."""
        variables = (
            self.retread.env | {"LC_ALL": "C.UTF-8", "TERM": "xterm-256color", "PAGER": "cat"} | variables
        )
        program = ["env", "-i", *(f"{name}={value}" for name, value in variables.items()), self.retread.path]
        launcher = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh"]
        line = f"{before} {shlex.join(map(str, [*launcher, *program, command, *arguments]))} {redirect}"
        script = f"stty -g >before; {line}; s=$?; stty -g | cmp - before && echo status $s; cat"
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, "-c", self.directory, "sh", "-c", script)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def is_running(self):
        """Whether the program's first thread, which draws, is in the middle of something."""
        try:
            stat = Path(f"/proc/{int((self.directory / 'pid').read_text())}/stat").read_text()
        except (OSError, ValueError):
            return False
        return stat.rpartition(")")[2].split()[0] in "RD"

    def wait(self, condition):
        """Returns a screen for which CONDITION, a pattern or a function, holds.

        ncurses writes a row at a time, so the screen must still be the same once the program rests.
        """
        holds = condition if callable(condition) else lambda screen: re.search(condition, screen, re.M)
        deadline = time.monotonic() + 20
        while not holds(screen := self.screen()) or self.is_running() or self.screen() != screen:
            assert time.monotonic() < deadline, f"waited for {condition} on\n{screen}"
            time.sleep(0.01)
        return screen

    def press(self, *keys, until):
        self.tmux("send-keys", *keys)
        return self.wait(until)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)


@pytest.fixture
def terminal(retread, tmp_path_factory):
    needs("tmux")
    terminal = Terminal(retread, tmp_path_factory.mktemp("t"))
    yield terminal
    subprocess.run(["tmux", "-S", terminal.directory / "tmux", "kill-server"], check=False)
