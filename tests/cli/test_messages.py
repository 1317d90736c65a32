"""Warnings, and recorded text in every output."""

import re

import pytest
from support import perfdata as pd
from support.elf import PAGE, TEXT, elf, functions, put
from support.names import ID, PID, Sampled
from support.recordings import everything
from support.tracepoints import probes


def lacking(count):
    data = Sampled()
    for number in range(count):
        data.program(f"/gone/lib{number:02}.so", start=TEXT + number * PAGE).at(TEXT + number * PAGE)
    return data


def test_one_warning_is_one_line(names):
    names(lacking(1))
    assert re.fullmatch(r"retread: cannot read /gone/lib00.so: No such file.*; .*--symfs.*\n", names.warnings)


def test_warnings_of_one_kind_are_one_message(names):
    data = lacking(3)
    data.mmap(PID, 0x1000, 0x1000, "//anon", time=data.tick())
    data.record("LOST", data.words([100, 17]), pid=PID, time=data.tick())
    names(data.at(0x1000))
    title, *files, remedy, other_remedy, other_kind = names.warnings.splitlines()
    assert title == "retread: some code, names or debug data could not be found:"
    assert files == [f"  - cannot read /gone/lib0{n}.so: No such file or directory" for n in range(3)]
    assert remedy.startswith("    For these: ") and names.warnings.count("--symfs") == 1
    assert re.fullmatch(rf"  - cannot read /tmp/perf-{PID}.map: .*; have the runtime .*", other_remedy)
    assert other_kind.startswith("retread: ") and "lost 17 records" in other_kind


def test_a_long_list_is_cut(names):
    names(lacking(25))
    assert names.warnings.count("cannot read") == 10
    assert "  - and 15 more; 'retread check' lists them all\n" in names.warnings


@pytest.mark.parametrize("command", ["script --addr2line=x -F ip -F ip,sym", "annotate", "bundle -o out"])
def test_quiet_hides_warnings(retread, tmp_path, command):
    data = lacking(1).program(put(tmp_path / "prog", elf(functions("f"))), start=0x1000).at(0x1000)
    data.write(tmp_path / "perf.data")
    loud, quiet = (retread.run(*command.split(), *more, cwd=tmp_path) for more in ([], ["-q"]))
    assert "/gone/lib00.so" in loud.stderr
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, loud.stdout, "")


def test_quiet_hides_no_error(retread):
    done = retread.run("script", "-q", "-i", "/gone/perf.data")
    assert done.returncode == 1 and "/gone/perf.data" in done.stderr


# The Q after each control character shows where it went, also for those that the layout has too.
CONTROLS = [b"\033", b"\n", b"\t", b"\r", b"\x7f", b"\x9b", b"\xc2\x9b"]
SHOWN = "--header -I --show-task-events --show-mmap-events --show-cgroup-events --show-bpf-events"


def assert_escaped(done, control):
    text = (done.stdout + done.stderr).encode(errors="surrogateescape")
    assert b"Q" in text and control + b"Q" not in text


@pytest.mark.parametrize("control", CONTROLS, ids=repr)
def test_no_recorded_string_is_printed_raw(retread, tmp_path, control):
    """Each string keeps its length, so the file stays whole."""
    whole = everything().to_bytes()
    strings = "6.12.1 Made-up Genuine record Unified 256K branches cpu_core psb_cyc intel_pt software msec "
    for string in (strings + "app libshort user.slice bpf_prog cycles:P faults pair").encode().split():
        assert string in whole
        whole = whole.replace(string, control + b"Q" + string[len(control) + 1 :])
    path = put(tmp_path / "perf.data", whole)
    for command in [
        f"script {SHOWN} -F +brstacksym",
        "script -D",
        "script -L -F comm,event,ip,sym,dso,srcline",
        "script -F +ip --switch-on absent",
        "script --format jsonl",
        "script --format folded",
        "annotate",
        "check",
        "buildid-list",
    ]:
        assert_escaped(retread.run(*command.split(), "-i", path), control)


@pytest.mark.parametrize("control", CONTROLS, ids=repr)
def test_no_name_of_a_function_or_file_is_printed_raw(retread, tmp_path, control):
    name = "a" + control.decode(errors="surrogateescape") + "Q"
    contents = elf(functions("aXXQ"), build_id=ID).replace(b"aXXQ", (b"a" + control + b"Q").rjust(4, b"a"))
    data = Sampled().program("/" + "Z" * (len(control) + 2), ID).at(TEXT)
    put(tmp_path / name, contents)
    path = put(
        tmp_path / "data", data.to_bytes().replace(b"/" + b"Z" * (len(control) + 2), b"/a" + control + b"Q")
    )
    for command in [
        "script",
        "annotate -l -P",
        "annotate --stdio2",
        "annotate --html -",
        "annotate aaQ",
        "check",
    ]:
        done = retread.run(*command.split(), "-i", path, "--symfs", tmp_path)
        assert done.returncode == ("aaQ" in command), done.stderr
        assert_escaped(done, control)


def test_only_a_tracepoints_format_lays_out_its_text(retread, tmp_path):
    formats = ['"%s", __get_str(name)', '"a\\n\\t%d", REC->count']
    data = probes(formats, [(1, b"x\ny\tz"), (2, b"printed\n")])
    text = retread("script", "-i", data.write(tmp_path / "data"), "-F", "trace")
    assert text == "x\\x0ay\\x09z\nprinted\n\na\n\t1\na\n\t2\n"


def test_the_command_line_stays_one_line(retread, tmp_path):
    data = pd.Recording()
    data.event("cycles")
    data.feature("CMDLINE", data.pack("I", 2) + data.string("-c") + data.string("a\n\tb"))
    data.sample(pid=7)
    assert "\n# cmdline : -c a\\x0a\\x09b \n" in retread(
        "script", "--header-only", "-i", data.write(tmp_path / "data")
    )


@pytest.mark.parametrize(
    "fields, recorded, second_line",
    [
        ("sym", pd.TID, "available. Hence"),
        ("sym", pd.IP, "is selected. Hence"),
        ("srcline", pd.IP, "selected. Hence"),
        ("brstackinsn", pd.IP | pd.BRANCH_STACK, "Hint: run"),
    ],
)
def test_perfs_messages_of_two_lines_have_two(retread, tmp_path, fields, recorded, second_line):
    data = pd.Recording()
    data.event("cycles", recorded)
    done = retread.run("script", "-i", data.write(tmp_path / "data"), "-F", fields)
    first, second = done.stderr.splitlines()
    assert first.startswith("retread: Display of ") and second.startswith(second_line)


def counts():
    data = pd.Recording()
    data.event("cycles", pd.IDENTIFIER)
    data.record("STAT", data.words([100, 0, 5, 6, 6]))
    return data


def test_a_file_of_perf_stat_is_refused_or_handed_on(retread, link, tmp_path):
    data = counts()
    data.feature("STAT")
    path = data.write(tmp_path / "data")
    done = retread.run("script", "-i", path)
    assert done.returncode == 1 and "holds the counts of 'perf stat record'" in done.stderr
    assert "PERF_RECORD_STAT" in retread("script", "-i", path, "-D", "-F", "event")
    (tmp_path / "perf").symlink_to("/bin/echo")
    assert link("script", "-i", path, env={"PATH": f"{link.path.parent}:{tmp_path}"}) == f"script -i {path}\n"


def test_counts_of_perf_stat_in_a_pipe_get_a_warning(retread, tmp_path):
    done = retread.run("script", "-i", counts().write(tmp_path / "data", pipe=True), "-F", "event")
    assert done.returncode == 0 and "the counts that 'perf stat record' wrote are not shown" in done.stderr
