"""Runs retread script on an Intel trace, and holds it against itself on two threads and against perf."""

import re

import pytest
from support.pt_programs import assemble
from support.reference import expect_same

SOURCE = """
main:
    push %rbp           # +0x0
    again: call work    # +0x1
    dec %ecx            # +0x6
    jne again           # +0x8
    syscall             # +0xa
    after: pop %rbp     # +0xc
    jmp *%rax           # +0xd
work:
    nop                 # +0x0
    call leaf           # +0x1
    ret                 # +0x6
leaf:
    add $1, %eax        # +0x0
    ret                 # +0x3
special:
    xbegin main         # +0x0
    write: ptwrite %rax # +0x6
    commit: xend        # +0xb
    sleep: mwait        # +0xe
    toggle: popf        # +0x11
    syscall             # +0x12
spin:
    jmp spin
"""
# One round of main's loop, of which both returns and the last jump take a TNT bit each.
ROUND = ["main+0x1", "work+0x0", "work+0x1", "leaf+0x0", "leaf+0x3", "work+0x6", "main+0x6", "main+0x8"]
PLACE = "ip,sym,symoff"


def path_of(rounds):
    return ["main+0x0", *ROUND * rounds, "main+0xa"]


def outcomes_of(rounds):
    return "TTT" * (rounds - 1) + "TTN"


def brief(text):
    """The lines without padding, and without the addresses that have a name."""
    text = re.sub(r"\b[0-9a-f]{6,16} (?=\w+\+0x)|(?<=\b0) \[unknown\]", "", text)
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


class Script:
    def __init__(self, retread, reference, path):
        self.retread, self.reference, self.path = retread, reference, path
        self.warnings, self.env = "", {}

    def text(self, data, *options, like_perf=True, jobs=(2,)):
        """DATA is a recording, or the path of one."""
        path = data.write(self.path) if hasattr(data, "write") else data
        arguments = ["script", "-i", path, "--ns", *options]
        program = self.reference.as_perf if like_perf else self.retread
        done = program.run(*arguments, "-j1", env=self.env)
        assert done.returncode == 0, done.stderr
        self.warnings = done.stderr
        for count in jobs:
            again = program.run(*arguments, f"-j{count}", env=self.env)
            expect_same(again.stdout + again.stderr, done.stdout + done.stderr, f"{count} threads {options}")
        if like_perf:
            self.reference.expect(done.stdout, lambda perf: perf(*arguments, env=self.env), arguments)
        return done.stdout

    def __call__(self, data, letters, *options, fields=PLACE, like_perf=True):
        """The brief lines for --itrace=LETTERS."""
        return brief(self.text(data, f"--itrace={letters}", "-F", fields, *options, like_perf=like_perf))


@pytest.fixture
def script(retread, reference, tmp_path):
    return Script(retread, reference, tmp_path / "perf.data")


@pytest.fixture(scope="session")
def prog(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("traced") / "prog", SOURCE)
