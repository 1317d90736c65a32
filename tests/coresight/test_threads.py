"""Traces long enough for other threads to decode ahead, which must not change the output."""

import random

import pytest
from support.arm_programs import (
    A64,
    BASE,
    HANDLER,
    MAIN,
    MIXED_PATH,
    PID,
    THUMB,
    WORK,
    lines,
    recording_of,
    write_program,
)
from support.etm import (
    BARRIER,
    CONTEXT_IDS,
    IRQ,
    OVERWRITE,
    RAW,
    RETURN_STACK,
    TIMESTAMPS,
    TRUNCATED,
    Etm3,
    Etm4,
    frames,
)

OTHER = 80
TURN = [4, 0x20, 0x24, 0x28, 8, 0xC]  # of the loop in main
INTERRUPTED_TURN = [4, 0x20, 0x2C, 0x30, 0x24, 0x28, 8, 0xC]
VIEWS = [
    "--itrace=i1i -F -event,-period,-sym,-symoff,-dso --ns",
    "--itrace=i1ib -F +flags,+addr,-sym,-symoff,-dso --ns",
    "--itrace=i1ig3 -F tid,ip",
    "--itrace=bl2 -F ip,brstack",
    "--itrace=cre -F tid,flags,ip,callindent",
    "--itrace=i7i -F ip",
    "--itrace=i5il2 -F period,ip,brstack",
    "-s arm-cs-trace-disasm.py",
]


def wander(seed, size, timed=False, sync_period=3000):
    """About SIZE bytes of trace of two threads in main's loop, and the number of its instructions."""
    choose, tid, now, count = random.Random(seed), PID, 10**9, 0
    trace, next_sync = Etm4().start(MAIN + 4, tid=tid), sync_period
    while len(trace.data) < size:
        chance = choose.random()
        if chance < 0.1:
            trace.atoms("E").exception(IRQ, WORK + 4).context(HANDLER, level=1).atoms("E").exception_return()
            trace.context(WORK + 4).atoms("E")
        else:
            trace.atoms("EE")
        count += len(INTERRUPTED_TURN if chance < 0.1 else TURN)
        trace.last = None  # a long address makes more bytes of the same work
        trace.to(MAIN + 8).atoms("E")
        if chance > 0.99:
            trace.on().context(MAIN + 4, tid=(tid := PID + OTHER - tid))
        if timed and choose.random() < 0.2:
            trace.timestamp(now := now + choose.randint(1, 9))
        if len(trace.data) >= next_sync:
            trace.sync().context(MAIN + 4, tid=tid)
            next_sync += sync_period
    return bytes(trace), count


def one_piece(data):
    trace, count = wander(1, 200_000)
    data.trace(frames((0x10, trace)), pid=PID)
    return count


def many_pieces(data):
    parts = [wander(size, size) for size in (50, 70_000, 300, 9000, 64 << 10, 2000, 40_000)]
    for index, (trace, _) in enumerate(parts):
        data.trace(trace, pid=PID, flags=RAW | TRUNCATED * (index % 2), time=index + 1)
    return sum(count for _, count in parts)


def wrapped_buffers(data):
    parts = [wander(size, size) for size in (70_000, 300, 66_000, 40_000)]
    data.trace(*(BARRIER + frames((0x10, trace)) for trace, _ in parts), pid=PID, flags=OVERWRITE)
    return sum(count for _, count in parts)


def rare_synchronisation(data):
    trace, count = wander(2, 250_000, sync_period=20_000)
    data.trace(trace, pid=PID, flags=RAW)
    return count


def shared_buffer(data):
    """CPU 1 falls silent early."""
    (first, count), (second, more) = wander(3, 140_000, sync_period=1000), wander(4, 80_000, sync_period=1000)
    parts = []
    for at in range(0, len(first), 100):
        parts += [(0x10, first[at : at + 100]), (0x12, second[at : at + 100])]
    data.trace(frames(*parts), pid=PID)
    return count + more


def timed_cpus(data):
    parts = [wander(cpu, 150_000, timed=True) for cpu in range(2)]
    for cpu, (trace, _) in enumerate(parts):
        data.trace(trace, pid=PID, cpu=cpu, flags=RAW, time=2 * 10**9)
    return sum(count for _, count in parts)


def damaged(data):
    trace, choose = bytearray(wander(5, 250_000)[0]), random.Random(5)
    for _ in range(60):
        at = choose.randrange(len(trace))
        trace[at : at + 3] = choose.randbytes(3)
    data.trace(bytes(trace), pid=PID, flags=RAW)


def write(path, program, fill):
    """Returns what FILL does: the number of instructions, if that is known."""
    data = recording_of(
        program, cpus=2, config=CONTEXT_IDS | TIMESTAMPS * (fill is timed_cpus), kernel_clock=True
    )
    data.time_conversion(0, 1, 0)
    data.comm(OTHER, "other")
    data.mmap(OTHER, BASE, 0x2000, write_program(path.with_name("other"), A64))
    count = fill(data)
    data.write(path)
    return count


FILLS = [one_piece, many_pieces, wrapped_buffers, rare_synchronisation, shared_buffer, timed_cpus, damaged]


@pytest.mark.parametrize("fill", FILLS)
def test_a_seek_gives_what_decoding_from_the_start_gives(client, program, path, fill):
    write(path, program, fill)
    assert sum(map(bool, client.check_positions(path))) > 1


@pytest.mark.parametrize("fill", FILLS)
def test_output_is_that_of_one_thread(retread, program, path, fill):
    count = write(path, program, fill)
    for view in VIEWS if fill in (many_pieces, timed_cpus) else VIEWS[:2]:
        one, three = (
            retread("script", "-i", path, "-j", jobs, *view.split()).splitlines() for jobs in (1, 3)
        )
        assert len(one) > 10_000 and one == three, view
        if view == VIEWS[0] and count:
            assert len(one) == count


@pytest.mark.parametrize("fill", [timed_cpus, shared_buffer])
def test_each_cpu_counts_its_own_periods(retread, program, path, fill):
    write(path, program, fill)
    every, sampled = (
        retread("script", "-i", path, "-j3", f"--itrace=i{n}i", "-F", "cpu,ip").splitlines() for n in (1, 131)
    )
    for cpu in ("[000]", "[001]"):
        expected = [line for line in every if cpu in line][130::131]
        assert len(expected) > 100 and [line for line in sampled if cpu in line] == expected


def turns_for_opencsd(protocol, seed):
    """About 200 KB of turns of the 32-bit program's loop, and their number."""
    choose = random.Random(seed)
    trace = Etm4(wide=False) if protocol == "ETM4" else Etm3(ptm=protocol == "PTM1")
    turns = next_sync = 0
    while len(trace.data) < 200_000:
        if len(trace.data) >= next_sync:
            trace.start(MAIN, tid=choose.choice([PID, PID, OTHER]))
            next_sync += choose.randrange(500, 4000)
        if protocol == "ETM3":
            trace.atoms("EE").to(THUMB + 1).atoms("EEENE").to(MAIN + 8).atoms("EE").to(MAIN)
        elif protocol == "PTM1":
            trace.atoms("E").to(MAIN + 8).atoms("E")
        elif choose.random() < 0.9:
            trace.atoms("EE").to(MAIN + 8).atoms("E")
        else:
            trace.atoms("EEE")  # the return stack has the target
        turns += 1
    return bytearray(bytes(trace)), turns


@pytest.mark.parametrize("damage", [0, 40])
@pytest.mark.parametrize("protocol", ["ETM3", "PTM1", "ETM4"])
def test_trace_that_opencsd_follows(retread, client, mixed_program, path, protocol, damage):
    data = recording_of(mixed_program, protocol=protocol, arch="armv7l", config=CONTEXT_IDS | RETURN_STACK)
    data.comm(OTHER, "other")
    data.mmap(OTHER, BASE, 0x2000, mixed_program)
    (trace, turns), choose = turns_for_opencsd(protocol, 1), random.Random(2)
    for _ in range(damage):
        trace[choose.randrange(len(trace))] = choose.randrange(256)
    data.trace(bytes(trace), pid=PID, flags=RAW)
    data.write(path)
    for view in ("--itrace=i1i -F tid,ip", "--itrace=be -F tid,ip,addr"):
        one, three = (retread("script", "-i", path, "-j", jobs, *view.split()) for jobs in (1, 3))
        assert one.splitlines() == three.splitlines(), view
        if "i1i" in view and not damage:
            assert one.count("\n") == turns * len(MIXED_PATH)
    assert sum(map(bool, client.check_positions(path, tries=4))) > 1


@pytest.mark.parametrize("jobs", ["-j1", "-j3"])
@pytest.mark.parametrize(
    "percentages", [[(0, 3)], [(40, 45)], [(97, 99)], [(10, 11), (12, 13), (70, 80)]], ids=str
)
def test_time_ranges(retread, program, path, percentages, jobs):
    write(path, program, timed_cpus)
    view = ["--itrace=b", "--ns", "-F", "time,cpu,tid,ip,addr"]
    whole = [line.split() for line in lines(retread, path, *view)]
    times = [row[2].rstrip(":") for row in whole]
    ranges = [[times[len(times) * percent // 100] for percent in each] for each in percentages]
    wanted = [row for row, time in zip(whole, times, strict=True) if any(a <= time <= b for a, b in ranges)]
    shown = lines(retread, path, *view, jobs, "--time", " ".join(map(",".join, ranges)))
    assert wanted and [line.split() for line in shown] == wanted


@pytest.mark.parametrize("spacing", [5_000, 16_000, 30_000])
def test_time_ranges_with_rare_timestamps(retread, program, path, spacing):
    data = recording_of(program, config=CONTEXT_IDS | TIMESTAMPS, kernel_clock=True)
    data.time_conversion(0, 1, 0)
    trace, stamps, syncs = Etm4().start(MAIN + 4, tid=PID), 0, 1
    while len(trace.data) < 250_000:
        trace.last = None
        trace.atoms("EE").to(MAIN + 8).atoms("E")
        if len(trace.data) >= stamps * spacing:
            trace.timestamp(10**9 + (stamps := stamps + 1) * 10**5)
        if len(trace.data) >= syncs * 3000:
            trace.sync().context(MAIN + 4, tid=PID)
            syncs += 1
    data.trace(bytes(trace), pid=PID, flags=RAW, time=2 * 10**9)
    view = [data.write(path), "--itrace=b", "--ns", "-F", "time,ip"]
    whole = lines(retread, *view)
    for number in range(1, 16):
        start, end = (whole[len(whole) * number // 16 + more].partition(":")[0] for more in (0, 300))
        wanted = [line for line in whole if start <= line.partition(":")[0] <= end]
        assert lines(retread, *view, "--time", f"{start},{end}") == wanted


def test_time_range_in_a_buffer_whose_times_go_back(retread, program, path):
    data = recording_of(program, config=CONTEXT_IDS | TIMESTAMPS, kernel_clock=True)
    data.time_conversion(0, 1, 0)
    data.mmap(OTHER, BASE, 0x2000, program)
    for seed in range(2):
        data.trace(wander(seed, 150_000, timed=True)[0], pid=PID, flags=RAW, time=2 * 10**9 + seed)
    view = [data.write(path), "--itrace=b", "--ns", "-F", "time,ip"]
    whole = lines(retread, *view)
    times = [line.partition(":")[0].strip() for line in whole]
    start, end = times[len(times) // 8], times[len(times) // 4]
    wanted = [line for line, time in zip(whole, times, strict=True) if start <= time <= end]
    assert len(wanted) > len(whole) // 6
    assert lines(retread, *view, "--time", f"{start},{end}") == wanted


def test_trace_far_from_the_time_that_is_asked_for_is_not_decoded(retread, program, path):
    data = recording_of(program, config=CONTEXT_IDS | TIMESTAMPS, kernel_clock=True)
    data.time_conversion(0, 1, 0)
    data.mmap(OTHER, BASE, 0x2000, program)
    overflow = bytes(Etm4().start(MAIN + 4, tid=PID).atoms("E").overflow())
    data.trace(overflow + wander(0, 300_000, timed=True)[0] + overflow, pid=PID, flags=RAW, time=2 * 10**9)
    arguments = ["script", "-i", data.write(path), "--itrace=b", "--ns", "-F", "time,ip"]
    whole = retread.run(*arguments)
    middle = whole.stdout.splitlines()[whole.stdout.count("\n") // 2].split(":")[0].strip()
    part = retread.run(*arguments, "--time", f"{middle},{middle}")
    assert "2 gaps" in whole.stderr and part.stdout and "gap" not in part.stderr


def test_a_break_on_one_cpu_leaves_the_branch_stack_of_another(tool, program, path):
    data = recording_of(program, cpus=2, config=CONTEXT_IDS | TIMESTAMPS, kernel_clock=True)
    data.time_conversion(0, 1, 0)
    data.comm(OTHER, "other")
    data.mmap(OTHER, BASE, 0x2000, program)
    steady, broken = Etm4().start(MAIN + 4, tid=PID), Etm4().sync()
    for now in range(10**9, 10**9 + 30_000, 10):
        steady.atoms("EE").to(MAIN + 8).atoms("E").timestamp(now)
        broken.on().context(WORK, tid=OTHER).atoms("E").timestamp(now)
    for cpu, trace in enumerate((steady, broken)):
        data.trace(bytes(trace), pid=PID, cpu=cpu, flags=RAW, time=2 * 10**9)
    shown = lines(tool, data.write(path), "--itrace=i6il4", "--tid", PID, "-F", "brstack")
    assert [len(line.split()) for line in shown[:3000]] == [2] + [4] * 2999
