"""Snapshot directories as input."""

import os
import re
import shutil
import subprocess

import pytest
from support.arm_programs import A32, A64, LOOP_PATH, MAIN, MIXED_PATH, WORK, lines, loop, offsets
from support.etm import Etm3, Etm4, frames, write_snapshot

CORE = ("Cortex-A53", [{"file": A64, "address": MAIN}])
WORK_TRACE, WORK_PATH = bytes(Etm4().start(WORK).atoms("E")), [0x20, 0x24, 0x28]


@pytest.fixture
def snapshot(tmp_path):
    """Two cores in one buffer, of which only the first lists the memory."""
    trace = frames((0x10, loop(tid=7)), (0x20, b"software trace"), (0x11, WORK_TRACE))
    buffers = [("coresight", trace, [(0, "ETM4", 0x10), (1, "ETM4", 0x11)])]
    return write_snapshot(tmp_path / "snapshot", [CORE, ("Cortex-A57", [])], buffers)


def test_cores_and_context_ids(retread, snapshot):
    assert lines(retread, snapshot, "--itrace=i1i", "-F", "comm,tid,cpu,ip") == [
        *(f"cpu_0 7 [000] {MAIN + offset:x}" for offset in LOOP_PATH),
        *(f"cpu_1 0 [001] {MAIN + offset:x}" for offset in WORK_PATH),
    ]
    done = retread.run("script", "-i", snapshot, "--insn-trace")
    assert done.stdout.splitlines()[1].endswith("bl 401020") and done.stderr == ""


def test_the_lister_agrees(snapshot):
    if not shutil.which("trc_pkt_lister"):
        pytest.skip("needs trc_pkt_lister, from libopencsd-bin")
    command = ["trc_pkt_lister", "-ss_dir", snapshot, "-decode_only", "-logstdout"]
    listing = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, cwd=snapshot).stdout
    ranges = re.findall(r"exec range=(\w+):\[(\w+)\]", listing)
    found = [at - MAIN for start, end in ranges for at in range(int(start, 16), int(end, 16), 4)]
    assert found == LOOP_PATH + WORK_PATH


def test_ptm_in_a_raw_buffer(retread, tmp_path):
    trace = bytes(Etm3(ptm=True).start(MAIN, 1).atoms("E").to(MAIN + 8).atoms("E"))
    core = ("Cortex-A15", [{"file": A32, "address": MAIN, "space": "S"}])
    write_snapshot(tmp_path, [core], [("source_data", trace, [(0, "PTM1", 2)])])
    assert offsets(retread, tmp_path) == MIXED_PATH


def test_a_trace_port_capture(retread, tmp_path):
    framed, sync = frames((0x10, bytes(loop()) * 30)), b"\xff\xff\xff\x7f"
    port = b"\x12\x34\x56" + b"".join(
        sync + framed[at : at + 6] + sync[2:] + framed[at + 6 : at + 16] for at in range(0, len(framed), 16)
    )
    saved = b"".join(port[at : at + 504].ljust(504, b"\xff") + b"probe's!" for at in range(0, len(port), 504))
    write_snapshot(tmp_path, [CORE], [("dstream_coresight", saved, [(0, "ETM4", 0x10)])])
    assert offsets(retread, tmp_path) == LOOP_PATH * 30


def test_dumps_with_offsets_at_kernel_addresses(retread, tmp_path):
    high = 0xFFFFFFC000080000
    dumps = [
        {"file": b"junk" + A64, "address": high, "offset": 4, "length": 0x24},
        {"file": A64[0x24:], "address": high + 0x24},
    ]
    trace = bytes(Etm4().start(high, level=1).atoms("EE"))
    write_snapshot(tmp_path, [("ARM-AA64", dumps)], [("source_data", trace, [(0, "ETE", 1)])])
    assert [at + MAIN - high for at in offsets(retread, tmp_path)] == LOOP_PATH[:5]


def test_memory_spaces_and_cores_with_different_code(retread, tmp_path):
    normal, secure = (
        {"file": A64, "address": MAIN, "space": "N"},
        {"file": A64[0x20:], "address": MAIN, "space": "S"},
    )
    trace = bytes(Etm4().start(MAIN).atoms("E").context(MAIN, secure=True).atoms("E"))
    buffers = [("source_data", trace, [(0, "ETM4", 1)]), ("source_data", trace, [(1, "ETM4", 1)])]
    write_snapshot(
        tmp_path,
        [("Cortex-A53", [normal, secure]), ("Cortex-A53", [{"file": A64[4:], "address": MAIN}])],
        buffers,
    )
    assert offsets(retread, tmp_path) == [0, 4, 0, 4, 8, 0, 0]


def test_later_sessions_are_shown_on_request(retread, tmp_path):
    buffers = [("source_data", trace, [(0, "ETE", 1)]) for trace in (WORK_TRACE, bytes(loop()))]
    write_snapshot(tmp_path, [CORE], buffers)
    assert offsets(retread, tmp_path) == WORK_PATH
    assert "give its snapshot.ini to -i" in retread.run("script", "-i", tmp_path).stderr
    assert offsets(retread, tmp_path / "snapshot.ini") == WORK_PATH + LOOP_PATH


def test_files_written_on_windows(retread, snapshot):
    (snapshot / "bin").mkdir()
    (snapshot / "memory0_0.bin").rename(snapshot / "bin/memory.bin")
    for file in snapshot.glob("*.ini"):
        text = file.read_text().replace("memory0_0", "bin\\memory").replace("=", " = ").replace("\n", "\r\n")
        file.write_bytes(text.encode("utf-8-sig"))
    assert offsets(retread, snapshot) == LOOP_PATH + WORK_PATH


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    "name, old, new, message",
    [
        (
            "trace.ini",
            r"source_1=ETB_.",
            "source_1=etb_1",
            "source_1.ini is left out, as trace.ini lists no buffer",
        ),
        (
            "trace.ini",
            r"source_1=ETB_.",
            "",
            "source_1.ini is left out, as [source_buffers] gives it no buffer",
        ),
        ("trace.ini", "source_1=", "sauce_1=", "'sauce_1' in [source_buffers] is left out"),
        (
            "trace.ini",
            "cpu_1=",
            "cpu1=",
            "source_1.ini is left out, as [core_trace_sources] gives it no core",
        ),
        ("source_1.ini", "ETM4", "EMT4", "source_1.ini is left out, as its type is 'EMT4'"),
        ("snapshot.ini", r".*=source_1.ini", "", "'source_1' in [source_buffers] is left out"),
    ],
)
def test_a_core_that_is_left_out_is_named(retread, tmp_path, shared, name, old, new, message):
    sources = [(0, "ETM4", 0x10), (1, "ETM4", 0x11)]
    buffers = [("source_data", WORK_TRACE, [source]) for source in sources]
    if shared:
        buffers = [("coresight", frames((0x10, WORK_TRACE), (0x11, WORK_TRACE)), sources)]
    write_snapshot(tmp_path, [CORE, CORE], buffers)
    (tmp_path / name).write_text(re.sub(old, new, (tmp_path / name).read_text()))
    assert offsets(retread, tmp_path) == WORK_PATH
    assert message in retread.run("script", "-i", tmp_path).stderr
    assert message in retread("check", "-i", tmp_path)


def test_a_core_that_was_not_traced_needs_no_warning(retread, tmp_path):
    """Arm's debugger lists every trace unit, and gives a buffer only to those that were on."""
    write_snapshot(tmp_path, [CORE, CORE], [("source_data", WORK_TRACE, [(0, "ETM4", 1), (1, "ETM4", 2)])])
    (tmp_path / "trace.ini").write_text((tmp_path / "trace.ini").read_text().replace("source_1=ETB_0", ""))
    done = retread.run("script", "-i", tmp_path, "--itrace=i1i")
    assert (len(done.stdout.splitlines()), done.stderr) == (len(WORK_PATH), "")


def test_a_missing_dump_is_named(retread, snapshot):
    (snapshot / "memory0_0.bin").unlink()
    done = retread.run("script", "-i", snapshot, "--insn-trace")
    assert f"cannot read the memory dump {snapshot}/memory0_0.bin" in done.stderr and done.stdout == ""
    assert "in no memory dump" in done.stderr


@pytest.mark.parametrize(
    "name, old, new, message",
    [
        ("snapshot.ini", "1.0", "2.0", "must have version=1.0"),
        ("snapshot.ini", "metadata", "other", "it holds no trace"),
        ("snapshot.ini", "cpu_1.ini", "gone.ini", "gone.ini: No such file"),
        ("snapshot.ini", "cpu_1.ini", "trace0.bin", "trace0.bin: it is not a text file"),
        ("cpu_0.ini", "class=", "class ", "cpu_0.ini: line 4 is neither"),
        ("cpu_0.ini", "0x401000", "main", "cpu_0.ini: [dump0] needs a file and an address"),
        ("source_0.ini", "TRCIDR0", "TRCIDR", "source_0.ini: its [regs] section has no number for TRCIDR0"),
        ("trace.ini", "=coresight", "=other", "[buffer0] needs a file, and a format"),
        ("trace.ini", "trace0.bin", "fifo", "cannot read its trace buffer fifo"),
        ("trace.ini", "name=ETB_0", "name=ETB_9", "it holds no instruction trace"),
    ],
)
def test_bad_descriptions(retread, snapshot, name, old, new, message):
    os.mkfifo(snapshot / "fifo")
    (snapshot / name).write_text((snapshot / name).read_text().replace(old, new))
    done = retread.run("script", "-i", snapshot)
    assert done.returncode == 1 and f"{snapshot}: " in done.stderr and message in done.stderr
