"""The manual pages and completion scripts that are made from the help text."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest


@pytest.fixture(scope="module")
def generated(retread):
    directory = retread.path.parent / "packaging"
    if not (retread.path.parent / "build.ninja").exists():
        pytest.skip("needs a whole build: run scripts/build")
    return directory


def commands(retread):
    return re.findall(r"^  ([\w-]+)  +[A-Z]", retread("--help"), re.MULTILINE)


def test_manual_pages_show_every_option_without_warnings(retread, generated):
    if not shutil.which("groff"):
        pytest.skip("needs groff")
    assert "capture" in commands(retread)
    for words in [[], *([name] for name in commands(retread))]:
        page = generated / ("-".join(["retread", *words]) + ".1")
        done = subprocess.run(
            ["groff", "-man", "-ww", "-Tascii", "-P-cbou", page], capture_output=True, text=True
        )
        assert done.stderr == ""
        for option in re.findall(r"--[]\w[-]+", retread(*words, "--help")):
            assert option in done.stdout


COMPLETIONS = [
    ("retread bun", "bundle"),
    ("retread help ann", "annotate"),
    ("retread script --insn-t", "--insn-trace"),
    ("retread script --no-inl", "--no-inline"),
    ("retread script -M in", "intel"),
    ("retread script --format js", "jsonl"),
    ("retread script --insn-trace=r", "raw"),
    ("retread capture --branch-", "--branch-stack"),
    ("retread script -i only", "only.data"),
    ("retread capture -- sha256s", "sha256sum"),
]


def press_tab(shell, setup, line, expected, directory):
    """Types LINE and Tab into an interactive shell, and returns what it showed."""
    terminal, other_end = pty.openpty()
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(directory), "TERM": "dumb"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], other_end)
    with subprocess.Popen(["setsid", "-c", *shell], env=environment, cwd=directory, **streams) as process:
        os.write(terminal, f"{setup}\n{line}\t".encode())
        shown = ""
        while expected not in shown and select.select([terminal], [], [], 20)[0]:
            shown += os.read(terminal, 4096).decode()
        process.kill()
    os.close(terminal)
    os.close(other_end)
    return shown


@pytest.mark.parametrize(("line", "expected"), COMPLETIONS)
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes(generated, tmp_path, shell, line, expected):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    (tmp_path / "only.data").touch()
    command, setup = {
        "bash": (["bash", "--norc"], f"source {generated}/retread"),
        "zsh": (["zsh", "-f"], f"fpath+=({generated}); autoload compinit; compinit -D -u"),
    }[shell]
    assert expected in press_tab(command, setup, line, expected, tmp_path)
