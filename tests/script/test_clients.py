"""What other tools use: the link named perf, and dlfilter plug-ins."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import perfdata as p
from support.toolchain import run_tool

HERE = Path(__file__).parent


@pytest.fixture
def branches(scene):
    data = scene.recording(("branches", p.IP | p.TID | p.TIME | p.ADDR, {"config": 4, "sample_period": 1}))
    data.sample(pid=7, time=1, ip=0x401001, addr=0x40100C)
    data.sample(pid=7, time=2, ip=0x40100F, addr=0x401006)
    data.sample(pid=7, tid=8, time=3, ip=0x401008, addr=0x401001)
    return data


def test_the_link_answers_as_perf(link, script, branches):
    assert link("--version") == "perf version 6.12\n"
    assert link("--no-pager", *script.arguments(branches, ["-F", "tid"])).split() == ["7", "7", "8"]


def test_other_commands_go_to_the_next_perf(link, tmp_path):
    (tmp_path / "perf").write_text('#!/bin/sh\necho "real $*"\nexit 3\n')
    (tmp_path / "perf").chmod(0o755)
    done = link.run("record", "-o", "a b", env={"PATH": f"{link.path.parent}:/nowhere:{tmp_path}"})
    assert (done.returncode, done.stdout) == (3, "real record -o a b\n")
    done = link.run("record", env={"PATH": str(link.path.parent)})
    assert done.returncode == 1 and "no other perf on PATH" in done.stderr


@pytest.mark.parametrize(
    "command, refusal",
    [
        ("script -F ip -F ip,sym --guest-code", "--guest-code is not supported"),
        ("--no-pager script -l", "--list is not supported"),
        ("script --of-a-later-perf", "unknown option"),
        ("script -s mine.pl -- -x", "cannot run the script"),
        ("script -s arm-cs-trace-disasm.py -- --later 5", "not '--later'"),
        ("script report syscall-counts", "unexpected argument 'report'"),
        ("script -F +metric", "'metric' is not supported"),
        ("script --itrace=bd", "decoder log"),
        ("annotate --data-type", "--data-type is not supported"),
        ("annotate -M power9", "needs att or intel"),
        ("buildid-list -m", "--kernel-maps is not supported"),
    ],
)
def test_what_retread_lacks_goes_to_the_next_perf(link, retread, tmp_path, command, refusal):
    (tmp_path / "perf").write_text('#!/bin/sh\nread -r line\necho "real $* $line"\nexit 3\n')
    (tmp_path / "perf").chmod(0o755)
    both = {"PATH": f"{link.path.parent}:{tmp_path}"}
    done = link.run(*command.split(), env=both, input="unread\n")
    assert (done.returncode, done.stdout, done.stderr) == (3, f"real {command} unread\n", "")
    alone = link.run(*command.split(), env={"PATH": str(link.path.parent)})
    for done in (alone, retread.run(*command.removeprefix("--no-pager").split(), env=both)):
        assert done.returncode == 1 and refusal in done.stderr


@pytest.mark.parametrize("command", ["script", "annotate"])
def test_a_trace_that_retread_lacks_goes_to_the_next_perf(link, tmp_path, command):
    (tmp_path / "perf").symlink_to(shutil.which("echo"))
    both = {"PATH": f"{link.path.parent}:{tmp_path}"}
    data = p.Recording()
    data.event("hisi_ptt//", type=9)
    data.auxtrace_info(6, [9])
    data.auxtrace(bytes(8))
    path = data.write(tmp_path / "data", pipe=True)
    assert link(command, "-i", path, env=both) == f"{command} -i {path}\n"
    # The next perf would get an empty pipe, or print the header again.
    piped = link.run(command, "-i", "-", env=both, input=path.read_bytes().decode(errors="surrogateescape"))
    listed = link.run(command, "-i", path, "--dsos", "file:///dev/stdin", env=both, input="prog\n")
    for done in (piped, listed, link.run("script", "--header", "-i", path, env=both)):
        assert done.returncode == 1 and "which retread does not decode" in done.stderr


@pytest.mark.parametrize("command", ["script -i /gone", "script --reltime --deltatime", "annotate -j x"])
def test_other_errors_stay_with_the_link(link, tmp_path, command):
    (tmp_path / "perf").symlink_to("/bin/true")
    done = link.run(*command.split(), env={"PATH": f"{link.path.parent}:{tmp_path}"})
    assert done.returncode == 1 and done.stderr.startswith("retread: ")


def build_plugin(directory, source):
    library = directory / "plugin.so"
    run_tool("cc", "-shared", "-fPIC", "-I", HERE / "../../src", "-o", library, HERE / source)
    return library


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build_plugin(tmp_path_factory.mktemp("plugin"), "programs/plugin.c")


def test_a_plugin_sees_and_drops_samples(script, branches, plugin):
    text = script(branches, "--dlfilter", plugin, "--dlarg", "drop", "--dlarg", "x", "-F", "ip", "--tid", "7")
    assert text.splitlines() == [
        "start with 2 arguments, ip unknown",
        "early 208 branches 7/7 1 prog filtered=0",
        "late config=4 insn=5:e8 /prog.c:3 code=2:83 ip=main+1@1001[1000-100c],110 "
        "addr=leaf+0@100c[100c-1010],110 old=main+2@1002[1000-100c],110",
        "           401001",
        "early 208 branches 7/7 2 prog filtered=0",
        "late config=4 insn=1:c3 /prog.c:8 code=2:ff ip=leaf+3@100f[100c-1010],110 "
        "addr=main+6@1006[1000-100c],110 old=(null)+0@1010[0-0],010",
        "early 208 branches 7/8 3 worker filtered=1",
        "stop",
    ]


@pytest.mark.parametrize(
    "order, message", [("fail", "filter_event() returned -5"), ("refuse", "start() returned -1")]
)
def test_a_plugin_can_fail(script, retread, branches, plugin, order, message):
    done = retread.run(*script.arguments(branches, ["--dlfilter", plugin, "--dlarg", order]))
    assert done.returncode == 1 and message in done.stderr and "worker" not in done.stdout


def test_the_command_line_of_magic_trace(view, tmp_path):
    library = build_plugin(tmp_path, "programs/crossings.c")
    fields = "pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,event,period"
    lines = view("--ns", "--itrace=bep", "-F", fields, "--dlfilter", library)
    assert any(" cbr: " in line for line in lines)
    branches = re.findall(r" (call|return|jcc) +\w+ (\w+)\+0x\w+ \S+ => +\w+ (\w+)\+0x", "\n".join(lines))
    assert branches[:4] == [
        ("call", "begin", "outer"),
        ("call", "outer", "inner"),
        ("return", "inner", "outer"),
        ("return", "outer", "begin"),
    ]
    assert lines[-1] == "first branch: id 3b9aca01 stream 3b9aca01 source 0 misc 0 vcpu 0"


def test_what_a_plugin_sees_of_fields_that_were_not_recorded(script, branches, tmp_path):
    library = build_plugin(tmp_path, "programs/crossings.c")
    assert script(branches, "--dlfilter", library, "-F", "ip").splitlines() == [
        "           401001",
        "           40100f",
        "first branch: id ffffffffffffffff stream ffffffffffffffff source 1e05080021 misc 2 vcpu -1",
    ]


def test_a_missing_plugin(script, branches):
    assert "cannot load the dlfilter: /nowhere.so" in script.error(branches, "--dlfilter", "/nowhere.so")


@pytest.fixture(scope="module")
def profiled(build_workload, capture):
    program = build_workload(1000, "-Wl,--emit-relocs")
    return program, capture(program, "--branch-stack", "101")


@pytest.mark.parametrize(
    "tool, arguments",
    [
        ("llvm-profgen", "--binary={program} --perfdata={data} --format=text --output={output}"),
        ("perf2bolt", "-p {data} -o {output} {program}"),
    ],
)
def test_clients_write_the_same_profile(link, reference, profiled, tmp_path, tool, arguments):
    client = shutil.which(tool, path="/usr/lib/llvm-19/bin") or shutil.which(tool)
    if not client:
        pytest.skip(f"needs {tool}, from the packages llvm-19 and bolt-19")

    def profile(perf, name):
        place = tmp_path / name
        place.mkdir()
        (place / "perf").symlink_to(perf)
        words = arguments.format(program=profiled[0], data=profiled[1], output=place / "profile").split()
        env = link.env | {"PATH": f"{place}:{os.environ['PATH']}"}
        subprocess.run([client, *words], env=env, cwd=place, check=True, capture_output=True)
        return (place / "profile").read_text()

    ours = profile(link.path, "ours")
    assert "inner" in ours and "aside" in ours
    reference.expect(ours, lambda perf: profile(perf.path, "theirs"))
