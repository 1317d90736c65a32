"""A real program's path, replayed in each shape of the benchmark, and long enough to be decoded in chunks."""

from pathlib import Path

import pytest
from support import pt_paths
from support.machine import needs_capture
from support.pt_replay import SHAPES, ReplayMachine

INSTRUCTIONS = 3_000_000
VIEWS = [
    "--itrace=cre -F tid,cpu,time,callindent",
    "--itrace=c -F cpu,time,addr,ipc",
    "--itrace=i2use -F tid,cpu,time,period,ip,ipc",
    "--itrace=i500ie -F tid,cpu,time,ip",
    "--itrace=i997ip -F event,tid,cpu,time,period,flags,ip,addr,ipc",
    "--itrace=i3001ig4 -F tid,cpu,time,ip",
    "--itrace=i1009icr -F tid,cpu,time,ip,ipc,callindent",
    # With CYC packets a period gives a sample only if it ends at one of them, so this one is short.
    "--itrace=y100ns -F cpu,time,period,ip",
]


@pytest.fixture(scope="module")
def program(retread, tmp_path_factory):
    needs_capture()
    path = tmp_path_factory.mktemp("shapes") / "ls.data"
    retread("capture", "-q", "--limit=120000", "-o", path, "--", "ls", "-d", "/")
    return pt_paths.read_path(retread.path, path, Path(retread.env["HOME"]))


@pytest.mark.parametrize("shape", SHAPES)
def test_views(script, program, tmp_path, shape):
    fewer = {key: 3 for key in ("processes", "poke_count") if key in SHAPES[shape]}
    machine = ReplayMachine(tmp_path, [program] * 3, **SHAPES[shape] | fewer)
    data, counts = machine.record(INSTRUCTIONS)
    path, kernel = data.write(tmp_path / "perf.data"), ["-k", machine.kernel.path] * counts["has_kernel"]
    for view in VIEWS:
        text = script.text(path, *kernel, *view.split(), jobs=(2, 9))
        assert text.count("\n") > 20 and "trace error" not in text, view
    assert f"{counts['instructions']} instructions, 0 gaps" in script.retread("check", "-i", path, *kernel)
