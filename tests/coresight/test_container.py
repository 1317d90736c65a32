"""Every form in which perf stores CoreSight trace."""

import random

import pytest
from support.arm_programs import LOOP_PATH, MAIN, PID, WORK, lines, loop, offsets, recording_of
from support.etm import (
    BARRIER,
    COLLISION,
    CONTEXT_IDS,
    OVERWRITE,
    PARTIAL,
    RAW,
    TRUNCATED,
    Etm4,
    EtmRecording,
    frames,
)

WORK_PATH = [0x20, 0x24, 0x28]


def work(**context):
    return Etm4().start(WORK, **context).atoms("E")


def cpus_and_offsets(tool, path):
    rows = (line.split() for line in lines(tool, path, "--itrace=i1i", "-F", "cpu,ip"))
    return [(int(cpu.strip("[]")), int(address, 16) - MAIN) for cpu, address in rows]


@pytest.mark.parametrize("protocol, version", [("ETM4", 0), ("ETM4", 1), ("ETM4", 2), ("ETE", 1), ("ETE", 2)])
def test_header_versions(tool, program, path, protocol, version):
    data = recording_of(program, protocol=protocol, version=version, cpus=2, config=CONTEXT_IDS)
    data.trace(frames((0x12, loop(tid=PID))), pid=PID, cpu=1)
    assert cpus_and_offsets(tool, data.write(path)) == [(1, at) for at in LOOP_PATH]


def test_trace_id_from_a_record_overrides_the_header(tool, program, path):
    data = recording_of(program, version=2, cpus=2, config=CONTEXT_IDS)
    data.announce(0, 0x12)
    data.announce(1, 0x05)
    data.trace(frames((0x12, work(tid=PID))), frames((0x05, work(tid=PID))), pid=PID, cpu=0)
    assert cpus_and_offsets(tool, data.write(path)) == [(cpu, at) for cpu in (0, 1) for at in WORK_PATH]


def test_two_sinks_use_the_same_trace_id(tool, program, path):
    data = recording_of(program, version=2, cpus=3, config=CONTEXT_IDS)
    data.announce(0, 1, sink=0xAAAA)
    data.announce(1, 1, sink=0xBBBB)
    data.announce(2, 2, sink=0xBBBB)
    data.trace(frames((1, work(tid=PID))), pid=PID, cpu=0)
    data.trace(frames((1, work(tid=PID))), pid=PID, cpu=2)
    assert cpus_and_offsets(tool, data.write(path)) == [(cpu, at) for cpu in (0, 1) for at in WORK_PATH]


def test_raw_buffers(tool, program, path):
    data = recording_of(program, protocol="ETE", version=2, cpus=2, config=CONTEXT_IDS)
    data.trace(bytes(work(tid=PID)), bytes(loop(tid=PID)), pid=PID, cpu=1, flags=RAW)
    assert cpus_and_offsets(tool, data.write(path)) == [(1, at) for at in WORK_PATH + LOOP_PATH]


def test_a_thread_moves_between_cpus(tool, program, path):
    data = recording_of(program, cpus=2)
    data.trace(frames((0x12, work())), pid=PID, cpu=1, per_thread=True)
    data.trace(frames((0x10, loop())), pid=PID, cpu=0, per_thread=True)
    expected = [(1, at) for at in WORK_PATH] + [(0, at) for at in LOOP_PATH]
    assert cpus_and_offsets(tool, data.write(path)) == expected


def test_a_thread_moves_between_raw_buffers(retread, program, path):
    data = recording_of(program, protocol="ETE", cpus=2)
    for cpu in (1, 0):
        data.trace(bytes(work()), pid=PID, cpu=cpu, per_thread=True, flags=RAW)
    assert cpus_and_offsets(retread, data.write(path)) == [(cpu, at) for cpu in (1, 0) for at in WORK_PATH]


def test_a_thread_is_decoded_when_it_ends(tool, program, path):
    data = recording_of(program)
    data.trace(frames((0x10, work())), pid=PID, per_thread=True, time=10)
    data.exit(PID, time=20)
    shown = lines(tool, data.write(path), "--itrace=i1i", "-F", "ip", "--show-task-events")
    assert [line.partition("(")[0].partition(":")[0] for line in shown] == [
        "PERF_RECORD_COMM",
        *("401020", "401024", "401028"),
        "PERF_RECORD_EXIT",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_cpus_mixed_in_one_buffer(retread, program, path, seed):
    choose = random.Random(seed)
    left, parts = {0x10: bytes(loop(tid=PID)) * 3, 0x12: bytes(work(tid=PID)) * 5}, []
    while left:
        trace_id, size = choose.choice(sorted(left)), choose.randint(1, 9)
        parts.append((trace_id, left[trace_id][:size]))
        left = {key: rest for key, trace in left.items() if (rest := trace[size * (key == trace_id) :])}
    data = recording_of(program, cpus=2, config=CONTEXT_IDS)
    data.trace(frames(*parts), pid=PID)
    found = cpus_and_offsets(retread, data.write(path))
    assert [at for cpu, at in found if cpu == 0] == LOOP_PATH * 3
    assert [at for cpu, at in found if cpu == 1] == WORK_PATH * 5


def test_snapshot_mode(tool, program, path):
    data = recording_of(program, config=CONTEXT_IDS)
    data.trace(frames((0x10, work(tid=PID))), frames((0x10, loop(tid=PID))), pid=PID, flags=OVERWRITE)
    assert offsets(tool, data.write(path)) == WORK_PATH + LOOP_PATH


def test_overlapping_snapshots_show_each_stretch_once(retread, program, path):
    first, second = frames((0x10, work(tid=PID))), frames((0x10, loop(tid=PID)))
    data = recording_of(program, config=CONTEXT_IDS)
    data.aux(4096 + len(first), 4096 + len(first), OVERWRITE, pid=PID)  # most of it was overwritten
    data.auxtrace(first, 4096, cpu=0)
    data.aux(4096 + len(first + second), len(second), OVERWRITE, pid=PID)
    data.auxtrace(first + second, 4096, cpu=0)
    assert offsets(retread, data.write(path)) == WORK_PATH + LOOP_PATH


@pytest.mark.parametrize("form", [{"pipe": True}, {"big_endian": True}, {"aux_records": False}], ids=str)
def test_other_files(retread, program, path, form):
    data = recording_of(program, config=CONTEXT_IDS, big_endian="big_endian" in form)
    data.trace(frames((0x10, loop(tid=PID))), pid=PID)
    if "aux_records" in form:
        del data.records[-2]
    assert offsets(retread, data.write(path, pipe="pipe" in form)) == LOOP_PATH


def test_atoms_after_a_barrier_are_not_joined_to_those_before(tool, program, path):
    data = recording_of(program, config=CONTEXT_IDS)
    after = bytes(Etm4().atoms("EEE")) + bytes(work(tid=PID))
    data.trace(
        frames((0x10, Etm4().start(MAIN, tid=PID).atoms("E"))) + BARRIER + frames((0x10, after)), pid=PID
    )
    assert offsets(tool, data.write(path)) == [0, 4, *WORK_PATH]


def with_gaps(retread, path):
    """The offset of each call's target, with the CPU of each gap in its place."""
    found = []
    for line in retread("script", "-i", path, "--itrace=ce", "-F", "addr").splitlines():
        if "Lost trace data" in line:
            found.append("lost on " + line.partition(" cpu ")[2].split()[0])
        elif int(line.split()[-1], 16):
            found.append(int(line.split()[-1], 16) - MAIN)
    return found


def call(trace_id=0x10):
    return frames((trace_id, Etm4().start(MAIN, tid=PID).atoms("EE")))


@pytest.mark.parametrize("flags", [OVERWRITE, TRUNCATED, 0])
def test_a_buffer_that_wrapped_has_its_gap_at_the_start(retread, program, path, flags):
    data = recording_of(program, config=CONTEXT_IDS)
    data.trace(call(), pid=PID, flags=flags & OVERWRITE)
    data.trace(BARRIER + call(), pid=PID, flags=flags)
    data.trace(call(), pid=PID, flags=flags & OVERWRITE)
    assert with_gaps(retread, data.write(path)) == [0x20, "lost on 0", 0x20, 0x20]
    problems = retread("check", "-i", path).partition("Problems")[2]
    assert "- 1 gap: Lost trace data" in problems and "cut short" not in problems


def test_each_cpu_of_a_buffer_that_wrapped_has_the_gap(retread, program, path):
    data = recording_of(program, cpus=2, config=CONTEXT_IDS)
    data.trace(BARRIER + call(0x10) + call(0x12), pid=PID, flags=OVERWRITE)
    assert [one for one in with_gaps(retread, data.write(path)) if one != 0x20] == ["lost on 0", "lost on 1"]


@pytest.mark.parametrize("empty_record", [False, True])
def test_a_buffer_that_filled_up_has_its_gap_at_the_end(retread, program, path, empty_record):
    data = recording_of(program, config=CONTEXT_IDS)
    data.trace(call(), pid=PID, flags=0 if empty_record else TRUNCATED)
    if empty_record:
        data.aux(len(call()), 0, TRUNCATED, pid=PID)
    data.trace(call(), pid=PID)
    assert with_gaps(retread, data.write(path)) == [0x20, "lost on 0", 0x20]


def test_trace_that_was_overwritten_between_two_snapshots_is_a_gap(retread, program, path):
    data = recording_of(program, config=CONTEXT_IDS)
    for start in (4096, 8192):
        data.aux(start + len(call()), 4096, OVERWRITE, pid=PID)
        data.auxtrace(call(), start, cpu=0)
    assert with_gaps(retread, data.write(path)) == [0x20, "lost on 0", 0x20]


@pytest.mark.parametrize("flags, words", [(PARTIAL, "has holes"), (COLLISION, "lost data to collisions")])
def test_flags_of_aux_records_are_reported(retread, program, path, flags, words):
    data = recording_of(program, config=CONTEXT_IDS)
    for one in (0, flags, 0):
        data.trace(frames((0x10, work(tid=PID))), pid=PID, flags=one)
    message = f"{words} in 1 of its 3 AUX records"
    assert offsets(retread, data.write(path)) == WORK_PATH * 3
    assert message in retread.run("script", "-i", path).stderr
    done = retread.run("check", "--strict", "-i", path)
    assert done.returncode and done.stdout.count(message) == 1


def test_lost_and_missing_trace_is_reported(retread, program, path):
    data = recording_of(program, config=CONTEXT_IDS)
    data.trace(frames((0x10, work(tid=PID)), (0x33, work(tid=PID))), pid=PID, flags=TRUNCATED)
    data.aux(1 << 20, 64, pid=PID)
    done = retread.run("script", "-i", data.write(path), "--itrace=i1i", "-F", "ip")
    assert done.stdout.split() == ["401020", "401024", "401028"]
    assert "1 gap (Lost trace data): a buffer was full" in done.stderr
    assert "the trace that 1 AUX records announce is not in the file" in done.stderr
    assert "comes from no CPU that the recording describes" in done.stderr


@pytest.mark.parametrize(
    "words, message",
    [
        ([3, 8 << 32 | 1, 0], "its CoreSight header has version 3"),
        ([1, 8 << 32, 0], "lists no CPU"),
        ([1, 8 << 32 | 1, 0, 0x60 * 0x0101010101010101, 0, 0], "CPU 0 has a kind of trace unit"),
        ([1, 8 << 32 | 1, 0, 0x40 * 0x0101010101010101, 0, 1 << 61], "its CoreSight header is damaged"),
        ([1, 9 << 32 | 1, 0, 0x40 * 0x0101010101010101, 0, 0], "no cs_etm event"),
    ],
)
def test_bad_headers(retread, path, words, message):
    data = EtmRecording()
    data.records.clear()
    data.auxtrace_info(3, words)
    data.trace(frames((0x10, loop())), pid=PID)
    done = retread.run("script", "-i", data.write(path), "--insn-trace")
    assert done.returncode == 1 and f"{path}: " in done.stderr and message in done.stderr


def test_packet_dump(tool, program, path):
    data = recording_of(program, config=CONTEXT_IDS)
    data.trace(frames((0x10, work(tid=PID))), pid=PID)
    shown = lines(tool, data.write(path), "-D")
    assert {"Header version 1", "NR_TRC_PARAMS 7", "TRCCONFIGR 41", "TRCIDR0 28000ea1"} <= set(shown)
    start = shown.index(". ... CoreSight ETMV4I Trace data: size 0x30 bytes")
    assert [line.partition(" :")[0] for line in shown[start + 1 : start + 6]] == [
        "Idx:0; ID:10; I_ASYNC",
        "Idx:12; ID:10; I_TRACE_INFO",
        "Idx:17; ID:10; I_TRACE_ON",
        "Idx:18; ID:10; I_ADDR_CTXT_L_64IS0",
        "Idx:33; ID:10; I_ATOM_F1",
    ]
