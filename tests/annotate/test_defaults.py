"""perf's settings for annotate, and source that is missing."""

import platform
import re

import pytest
from annotate.programs import PID
from support.perfdata import IP, PERIOD, TID, TIME, Recording
from support.toolchain import run_tool

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an assembler for x86-64")

SOURCE = "// a\r\n\tloop();\r\n"
ASSEMBLY = """
    .file 1 "{source}"
    .globl _ZN3app3topEv
    .type _ZN3app3topEv, @function
_ZN3app3topEv:
    .loc 1 2
1:  mov $3,%ecx
    call *%rax
    jne 1b
    jmp 1b
    .size _ZN3app3topEv, . - _ZN3app3topEv
"""


@pytest.fixture
def annotate(retread, tmp_path):
    """Runs a command with SETTINGS on two samples of a program whose source is app.c."""
    (tmp_path / "app.c").write_text(SOURCE)
    program = tmp_path / "app"
    run_tool(
        "as", "--gdwarf-4", "-o", "app.o", cwd=tmp_path, input=ASSEMBLY.format(source=tmp_path / "app.c")
    )
    run_tool("ld", "-e", "_ZN3app3topEv", "-Ttext=0x401000", "-o", program, "app.o", cwd=tmp_path)
    data = Recording()
    data.event("cycles", IP | TID | TIME | PERIOD)
    data.mmap(PID, 0x401000, 0x1000, program, 0x1000, inode=program.stat().st_ino)
    for time in (1, 2):
        data.sample(pid=PID, time=time, ip=0x401000, period=70)
    data.write(tmp_path / "perf.data")

    def run(settings, *options, command="annotate"):
        (tmp_path / ".perfconfig").write_text("[annotate]\n" + settings.replace(", ", "\n"))
        done = retread.run(command, *options, cwd=tmp_path, env={"HOME": str(tmp_path)})
        assert done.returncode == 0, done.stderr
        return re.sub(" +", " ", done.stdout), done.stderr

    return run


@pytest.mark.parametrize(
    "settings, options, expected",
    [
        ("", "", "<app::top()>:\n // a\n loop();\n 100.00 0: mov $0x3,%ecx\n → call *%rax\n ↑ jne 0\n"),
        ("hide_src_code = true", "", ">:\n 100.00 0: mov"),
        ("hide_src_code = true", "--source", "loop();"),
        ("hide_src_code = true", "--stdio", "loop();"),
        ("show_linenr = yes", "", "\n 1 // a\n 2 loop();\n"),
        ("show_nr_jumps = 1", "", "100.00 2 0: mov"),
        ("offset_level = 2", "", " 5: → call *%rax\n ↑ jne 0\n"),
        ("offset_level = 9", "", " 5: → call *%rax\n 7: ↑ jne 0\n"),
        ("use_offset = off", "", "401007: ↑ jne 401000 <app::top()>\n"),
        ("show_nr_samples = on", "", " 2 0: mov"),
        ("show_nr_samples = on", "--show-total-period", " 140 0: mov"),
        ("show_total_period", "--stdio", " 140 : 401000"),
        ("disassembler_style = intel", "", "mov ecx,0x3"),
        ("disassembler_style = intel", "-M att", "mov $0x3,%ecx"),
        ("demangle = false", "", "<_ZN3app3topEv>"),
        ("demangle = false", "--demangle", "<app::top()>"),
        ("objdump = /gone, of_a_later_perf = 1", "", "loop();"),
    ],
)
def test_settings(annotate, settings, options, expected):
    text, warnings = annotate(settings, "--stdio2", *options.split())
    assert expected in text and not warnings


def test_bad_values_are_named(annotate):
    text, warnings = annotate("offset_level = all, use_offset = maybe, disassembler_style = arm")
    assert text == annotate("")[0]
    assert "line 2 was left out, as annotate.offset_level needs a number, not 'all'" in warnings
    assert "needs true or false, not 'maybe'" in warnings and "needs att or intel, not 'arm'" in warnings


def test_source_keeps_its_tabs_and_loses_its_carriage_returns(annotate):
    assert annotate("", "-F", "ip,srccode", command="script") == (" 401000\n|2 \tloop();\n 401000\n", "")


@pytest.mark.parametrize(
    "command, warns",
    [
        ("annotate", True),
        ("annotate --html -", True),
        ("annotate --no-source", False),
        ("script -F ip,srccode", True),
        ("script -F +srccode --format jsonl", True),
        ("script -F ip,srcline", False),
        ("bundle --source -o out", True),
    ],
)
def test_missing_source_gets_a_warning(annotate, tmp_path, command, warns):
    (tmp_path / "app.c").unlink()
    command, *options = command.split()
    assert (
        annotate("", *options, command=command)[1].count(f"cannot find the source file {tmp_path}/app.c")
        == warns
    )


def test_a_distributions_source_is_expected_only_on_request(annotate, tmp_path):
    (tmp_path / "app.c").unlink()
    run_tool("objcopy", "--only-keep-debug", "app", "app.debug", cwd=tmp_path)
    run_tool("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app", cwd=tmp_path)
    assert "source file" not in annotate("")[1]
    assert f"source file {tmp_path}/app.c; " in annotate("", "--source")[1]
    assert f"source file /moved{tmp_path}/app.c; " in annotate("", "--prefix", "/moved")[1]


def test_source_that_has_become_shorter(annotate, tmp_path):
    (tmp_path / "app.c").write_text("// a\n")
    assert "app.c has fewer lines" in annotate("", "-F", "ip,srccode", command="script")[1]


def test_a_program_without_debug_data(annotate, tmp_path):
    run_tool("objcopy", "--strip-debug", "app", cwd=tmp_path)
    assert "debug data" not in annotate("")[1]
    for warnings in (annotate("", "--source")[1], annotate("", "-F", "ip,srccode", command="script")[1]):
        assert f"{tmp_path}/app has no debug data" in warnings and "source file" not in warnings
