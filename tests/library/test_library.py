"""libretread, against what really ran and against the program's own output."""

import gzip
import json
import os
import random
import re
import subprocess

import pytest
from matrix.sources import SOURCES, UNMAPPED, BtsAux, BtsSamples, IntelPt
from support import bts
from support import perfdata as pd
from support.library import BRANCH, GAP, IN_PLACE, INSTRUCTION, INTEL_SYNTAX, SAMPLE, STACKS, parse_items
from support.machine import needs_capture
from support.program import ROOT
from support.pt_programs import PID
from support.toolchain import run_tool
from support.tracepoints import USUAL, probes

HEADER = (ROOT / "include/retread.h").read_text()
FUNCTIONS = set(re.findall(r"^\w[^(\n]*?\b(retread_\w+)\(", HEADER, re.M))
TRACES = [kind for kind in SOURCES if kind.title and kind.has_flow]


@pytest.fixture(params=TRACES, ids=lambda kind: kind.name)
def source(request, tmp_path):
    return request.param(tmp_path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "perf.data"


def symbols(retread, option):
    listing = run_tool("nm", "-D", option, retread.path.with_name("libretread.so"))
    return {line.split()[-1].split("@")[0] for line in listing.splitlines()}


def test_it_exports_the_functions_of_its_header_and_nothing_else(retread):
    assert len(FUNCTIONS) > 10 and symbols(retread, "--defined-only") == FUNCTIONS


def test_it_cannot_fork_take_a_signal_or_write_to_a_stream(retread):
    forbidden = {
        "fork",
        "vfork",
        "posix_spawn",
        "posix_spawnp",
        "system",
        "popen",
        "execv",
        "execvp",
        "execve",
    }
    forbidden |= {"signal", "sigaction", "sigprocmask", "alarm", "exit", "_exit", "setenv", "chdir"}
    forbidden |= {"stdout", "stderr", "printf", "fprintf", "puts", "fputs", "fwrite", "perror"}
    forbidden |= {"vprintf", "vfprintf", "dprintf", "clone"}
    used = {re.sub(r"^__(\w+)_chk$", r"\1", name) for name in symbols(retread, "--undefined-only")}
    assert "pthread_create" in used and not used & forbidden


def test_the_manual_page_has_every_function(retread):
    page = (retread.path.parent / "packaging/libretread.3").read_text()
    text = run_tool(
        "groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rLL=130n", input=page, stderr=subprocess.STDOUT
    )
    assert (
        FUNCTIONS <= set(re.findall(r"retread_\w+", text))
        and "warning:" not in text
        and "/* Errors" not in text
    )


def test_instructions_with_their_places_and_callers(client, source, path):
    source.needs_disassembler()
    items = client.items(source.whole().write(path), kinds=INSTRUCTION, flags=STACKS)
    assert [item.address for item in items] == source.path
    assert [(item.function, int(item.offset)) for item in items] == list(map(source.place, source.path))
    assert {(item.comm, item.file) for item in items} == {("prog", str(source.program))}
    assert items[0].disassembly.startswith(source.first_mnemonic)
    assert [tuple(source.place(at)[0] for at in item.stack[::-1]) for item in items] == source.stacks
    assert [item.depth + 1 for item in items] == list(map(len, source.stacks))


def test_branches_follow_their_instructions(client, source, path):
    items = client.items(source.whole().write(path), kinds=INSTRUCTION | BRANCH)
    taken = [
        (at, item) for at, item in enumerate(items) if item.kind == BRANCH and item.address and item.target
    ]
    assert [(item.address, item.target) for _, item in taken] == source.branches
    assert all(
        (items[at - 1].kind, items[at - 1].address) == (INSTRUCTION, item.address) for at, item in taken
    )
    assert client.items(path, kinds=BRANCH) == [item for item in items if item.kind == BRANCH]


def test_gaps(client, source, path):
    gap, *_ = client.items(source.with_detour().write(path), kinds=GAP)
    assert (gap.kind, gap.error, gap.address & ~0xF) == (GAP, 5, UNMAPPED) and gap.name


@pytest.mark.parametrize("flags", [0, STACKS])
@pytest.mark.parametrize("form", ["whole", "with_loss", "with_detour"])
def test_a_seek_to_every_item(client, source, path, form, flags):
    client.check_positions(getattr(source, form)().write(path), tries=1000, flags=flags)


@pytest.mark.parametrize("kind", [kind for kind in SOURCES if kind not in TRACES], ids=lambda kind: kind.name)
def test_a_source_without_a_path_gives_samples(client, tmp_path, path, kind):
    source = kind(tmp_path)
    items = client.items(source.whole().write(path), flags=STACKS)
    assert {item.kind for item in items} == {SAMPLE} and {item.address for item in items} <= set(source.path)
    client.check_positions(path)


def test_intel_syntax(client, tmp_path, path):
    items = client.items(IntelPt(tmp_path).whole().write(path), kinds=INSTRUCTION, flags=INTEL_SYNTAX)
    assert items[0].disassembly == "push rbp" and items[1].disassembly.endswith(" <work>")


@pytest.mark.parametrize("flags", [0, STACKS])
def test_seeks_and_slices_in_a_long_branch_trace(client, retread, tmp_path, path, flags):
    prog, choose = BtsAux(tmp_path).prog, random.Random(1)
    data = bts.BtsRecording(prog)
    for time in range(1000, 1008):
        data.add(bts.one_round(prog) * choose.randrange(500, 3000), tid=PID + time % 2, time=time)
    sizes = client.check_positions(data.write(path), flags=flags)
    assert len(sizes) == 7 and sum(map(bool, sizes)) > 4
    one, two = (retread("script", "-i", path, "--itrace=i1ib", "-F", "tid,ip", "-j", jobs) for jobs in (1, 2))
    assert one == two


def test_seeks_and_slices_in_samples_of_every_branch(client, tmp_path, path):
    source = BtsSamples(tmp_path)
    assert len(client.check_positions(source.record(source.branches * 400).write(path), flags=STACKS)) == 3
    assert {item.kind for item in client.items(path)} == {INSTRUCTION, BRANCH, SAMPLE}


def sampled(prog, count):
    data = pd.Recording()
    data.event("cycles", pd.IP | pd.TID | pd.TIME | pd.CPU | pd.PERIOD | pd.CALLCHAIN)
    bts.described(data, prog)
    for n in range(count):
        chain = [2**64 - 512, prog.leaf, prog.work + 6, prog.again + 5][: 2 + n % 3]
        data.sample(
            pid=PID, tid=PID + n % 2, cpu=n % 3, time=10**9 + n, ip=prog.leaf, period=n + 1, callchain=chain
        )
    return data


def test_samples_are_those_of_the_program(client, retread, tmp_path, path):
    sampled(IntelPt(tmp_path).prog, 3000).write(path)
    for settings, options in [
        ({}, []),
        ({"tids": 8, "cpus": "1-2"}, ["--tid", 8, "--cpu", "1-2"]),
        (
            {"comms": "prog", "time": "1.000000100,1.000000200"},
            ["-c", "prog", "--time", "1.000000100,1.000000200"],
        ),
    ]:
        _, *rows = map(json.loads, retread("script", "-i", path, "--format", "jsonl", *options).splitlines())
        expected = [
            (r["comm"], int(r["time"]), r["period"], [int(f["ip"], 16) for f in r["stack"]]) for r in rows
        ]
        found = [(item.comm, item.time, item.period, item.stack) for item in client.items(path, **settings)]
        assert found == expected and len(found) > 50
        assert len(client.check_positions(path, **settings)) == 2


@pytest.mark.parametrize("big_endian", [False, True])
def test_tracepoint_fields(client, path, big_endian):
    (item,) = client.items(probes([USUAL], [(5, b"swapper")], big_endian).write(path))
    assert (item.name, item.fields) == (
        "demo:probe0",
        "common_type=1,common_flags=0,common_preempt_count=0,common_pid=+7,count=5,name='swapper',"
        f"site={0xFFFFFFFF81000000}",
    )


def test_arrays_and_fields_that_do_not_fit(client, path):
    declared = [
        ("short delta", 2, 2, 1),
        ("char comm[4]", 4, 4, 0),
        ("unsigned char mac[2]", 8, 2, 0),
        ("__rel_loc char[] path", 12, 4, 0),
        ("char rest[]", 19, 0, 0),
        ("u64 missing", 24, 8, 0),
    ]
    lines = "".join("\tfield:{};\toffset:{};\tsize:{};\tsigned:{};\n".format(*field) for field in declared)
    data = pd.Recording()
    data.tracepoint_formats({"demo": [f'name: probe\nID: 1\nformat:\n{lines}\nprint fmt: "field:x;"\n']})
    data.event(None, pd.TID | pd.RAW, type=pd.TRACEPOINT, config=1)
    data.sample(pid=7, raw=b"\1\0\xfe\xffbash\xab\xcd\0\0\0\0\3\0/x\0z")
    assert client.items(data.write(path))[0].fields == "delta=-2,comm='bash',mac=abcd,path='/x',rest='z'"


def test_what_is_whole_comes_before_the_error(client, tmp_path, path):
    sampled(IntelPt(tmp_path).prog, 100).write(path, pipe=True)
    path.write_bytes(path.read_bytes()[:-500])
    done = client.run("list", path)
    assert 80 < len(parse_items(done.stdout)) < 100
    assert done.returncode == 1 and done.stderr.startswith(f"error 3: {path} is cut short")


def write_form(form, data, path):
    """Returns the file that holds the records."""
    if form == "directory":
        path.mkdir()
    file = data.write(path / "data" if form == "directory" else path)
    if form == "large":
        os.truncate(file, 65 << 20)
    return file


@pytest.mark.parametrize("form", ["small", "large", "directory"])
def test_a_file_may_be_cut_while_it_is_open(client, tmp_path, path, form):
    file = write_form(form, sampled(IntelPt(tmp_path).prog, 10000), path)
    assert client(f"cut={file}", path) == "10000\n" and not file.stat().st_size


@pytest.mark.parametrize("form", ["large", "directory"])
def test_a_file_that_is_read_in_place_needs_no_room_and_must_stay(client, tmp_path, path, form):
    file = write_form(form, sampled(IntelPt(tmp_path).prog, 10000), path)
    nowhere = {"TMPDIR": str(tmp_path / "absent")}
    done = client.run("count", path, env=nowhere)
    assert done.returncode == 1 and "set TMPDIR" in done.stderr
    assert client("count", path, env=nowhere, open=IN_PLACE) == "10000\n"
    done = client.run(f"cut={file}", path, open=IN_PLACE)
    assert done.returncode == 1 and "was cut or overwritten" in done.stderr


def test_a_program_may_be_cut_while_it_is_open(client, tmp_path, path):
    source = IntelPt(tmp_path)
    count = client("count", source.whole().write(path))
    assert client(f"cut={source.program}", path) == count and not source.program.stat().st_size


def test_warnings(client, tmp_path, path):
    source = IntelPt(tmp_path)
    source.whole().write(path)
    source.program.unlink()
    done = client.run("list", path)
    assert GAP in {item.kind for item in parse_items(done.stdout)}
    assert (
        done.stderr.startswith("warning: ")
        and str(source.program) in done.stderr
        and "--symfs" in done.stderr
    )


def test_every_form_of_input(client, retread, tmp_path, path):
    source = IntelPt(tmp_path)
    expected = client("list", source.whole().write(path))
    (tmp_path / "perf.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert client("list", tmp_path / "perf.gz") == expected
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        assert client("list", "-", stdin=cat.stdout) == expected
    retread("bundle", "-i", path, "-o", tmp_path / "bundle.tar.zst")
    source.program.unlink()
    (tmp_path / "temporary").mkdir()
    assert (
        client("list", tmp_path / "bundle.tar.zst", env={"TMPDIR": str(tmp_path / "temporary")}) == expected
    )
    assert not list((tmp_path / "temporary").iterdir())


@pytest.fixture(scope="module")
def captured(retread, tmp_path_factory):
    needs_capture()
    directory = tmp_path_factory.mktemp("workers")
    run_tool(
        "cc", "-g", "-static", "-pthread", "-o", directory / "workers", ROOT / "tests/pipeline/workers.c"
    )
    retread("capture", "-q", "--psb-period=128", "-o", directory / "perf.data", "--", directory / "workers")
    return directory / "perf.data"


def test_a_capture_reads_as_the_program_prints_it(client, retread, captured):
    text = retread("script", "-i", captured, "--insn-trace", "-F", "tid,cpu,time,ip,disasm")
    printed = re.findall(r"^ *(\d+) \[(\d+)\] +(\d+)\.(\d+): +(\w+)\t\t(.*)$", text, re.M)
    expected = [(int(tid), int(cpu), int(s + ns), int(ip, 16), code) for tid, cpu, s, ns, ip, code in printed]
    items = client.items(captured, kinds=INSTRUCTION, threads=2)
    found = [(item.tid, item.cpu, item.time, item.address, item.disassembly) for item in items]
    assert len(found) == text.count("\n") > 100_000
    assert sorted(found, key=lambda row: row[1]) == sorted(expected, key=lambda row: row[1])
    assert any(
        item.function == "main" and item.source.endswith("workers.c") and int(item.line) for item in items
    )


def test_cursors_on_several_threads_share_a_session(client, captured):
    assert client("threads", captured, flags=STACKS, threads=2) == client("count", captured)
