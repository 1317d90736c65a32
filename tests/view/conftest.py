import re

import pytest
from support.captures import trace  # noqa: F401
from support.terminal import terminal  # noqa: F401


class View:
    def __init__(self, tmux):
        self.terminal = tmux

    def start(self, data, *options, **variables):
        self.terminal.start("-i", data, *options, command="view", **variables)
        return self.terminal.wait(lambda screen: "? keys" in screen and "Reading" not in screen)

    def press(self, *keys, until):
        return self.terminal.press(*keys, until=until)

    def go(self, *keys, to, address=None):
        """Presses KEYS, and expects the instruction that is TO from the thread's first."""
        place = rf"  {address:x}\b" if address else ""
        return self.press(*keys, until=rf"^ {to + 1:,} of [\d,]+(  [\d.]+)?{place}")

    @staticmethod
    def stack(screen):
        return re.findall(r"│ (\S+)", screen)

    @staticmethod
    def tree(screen):
        """The rows, with single spaces after their indentation."""
        rows = screen[: screen.index("Call stack")].splitlines()[1:-1]
        return [re.sub(r"(?<=\S) +", " ", row[1:]) for row in rows if row]


@pytest.fixture
def view(terminal):  # noqa: F811
    return View(terminal)
