"""The choice of command, and the ways to write an option."""

import re

import pytest
from support import perfdata as p

COMMANDS = [
    "script",
    "report",
    "top",
    "annotate",
    "view",
    "calls",
    "diff",
    "capture",
    "check",
    "bundle",
    "buildid-list",
]


def test_the_usage_lists_every_command(retread):
    usage = retread("--help")
    assert re.findall(r"^  ([a-z-]+)  +[A-Z]", usage, re.M) == COMMANDS
    alone = retread.run()
    assert (alone.returncode, alone.stdout, alone.stderr) == (1, "", usage)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(retread, command):
    text = retread(command, "--help")
    assert text.startswith(f"usage: retread {command} ")
    assert f"retread {command}" in text.partition("\nExamples:\n")[2]
    assert retread("help", command) == retread(command, "-h") == text


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("scrip", "unknown command 'scrip'; did you mean 'script'?"),
        ("anotate", "did you mean 'annotate'?"),
        ("chekc", "did you mean 'check'?"),
        ("buildid", "did you mean 'buildid-list'?"),
        ("help Bundle", "did you mean 'bundle'?"),
        ("--verison", "did you mean 'version'?"),
        ("record", "unknown command 'record'; record with 'perf record'"),
        ("/dev/null", "use 'retread script -i /dev/null'"),
        ("frobnicate", "unknown command 'frobnicate'; see 'retread --help'"),
        ("script --inst-trace", "unknown option --inst-trace; did you mean --insn-trace?"),
        ("script --nonsense=1", "unknown option --nonsense; see 'retread script --help'"),
        ("script -fY", "unknown option -Y"),
        ("script --sym", "option --sym is ambiguous"),
        ("script --input", "option --input needs a value"),
        ("script -i", "option --input needs a value"),
        ("script --ns=1", "option --ns takes no value"),
        ("script --no-demangle=1", "option --no-demangle takes no value"),
        ("script -j -1", "needs a number from 1 to"),
        ("script -j 2x", "not '2x'"),
        ("script -j 99999999999999999999", "needs a number from 1 to"),
        ("script -- --ns", "unexpected argument '--ns'"),
    ],
)
def test_a_mistake_is_named(retread, arguments, message):
    done = retread.run(*arguments.split())
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    "spelling", ["-F tid", "-Ftid", "-fFtid", "--fields tid", "--fields=tid", "--fie tid"]
)
def test_spellings_of_one_option(retread, tmp_path, spelling):
    data = p.Recording()
    data.event("cycles", p.IP | p.TID)
    data.sample(pid=7, ip=1)
    path = data.write(tmp_path / "perf.data")
    assert retread("script", "-i", path, *spelling.split()).split() == ["7"]
