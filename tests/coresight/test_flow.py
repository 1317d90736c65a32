"""Instructions, branches, exceptions, threads and times from each protocol."""

import random

import pytest
from support.arm_programs import (
    A32,
    A64,
    BASE,
    HANDLER,
    LOOP_PATH,
    MAIN,
    MIXED_PATH,
    PID,
    THUMB,
    WORK,
    lines,
    loop,
    offsets,
    recording_of,
    write_program,
)
from support.etm import (
    CALL,
    CONTEXT_IDS,
    DATA_FAULT,
    IRQ,
    Q_ELEMENTS,
    RETURN_STACK,
    TIMESTAMPS,
    VMIDS,
    Etm3,
    Etm4,
    frames,
)

ELSEWHERE = 0x7000000  # not mapped


def write(path, program, trace, config=CONTEXT_IDS, **options):
    data = recording_of(program, config=config, **options)
    data.trace(frames((0x10, trace)), pid=PID)
    return data.write(path)


def branches(tool, path, itrace="b"):
    return lines(tool, path, f"--itrace={itrace}", "-F", "flags,ip,addr")


def interrupted():
    """An interrupt inside work, then a system call, then an indirect jump."""
    trace = Etm4().start(MAIN, tid=PID).atoms("E").exception(IRQ, WORK + 4).context(HANDLER, level=1)
    trace.atoms("E").exception_return().context(WORK + 4).atoms("E").to(MAIN + 8).atoms("N")
    trace.exception(CALL, MAIN + 0x14).context(HANDLER, level=1).atoms("E").exception_return()
    return trace.context(MAIN + 0x14).atoms("E").to(WORK).atoms("E")


def test_branches_are_the_default(tool, program, path):
    assert lines(tool, write(path, program, loop(tid=PID)), "-F", "event,flags,ip,addr") == [
        "branches: tr strt 0 => 401000",
        "branches: call 401004 => 401020",
        "branches: return 401028 => 401008",
        "branches: jcc 40100c => 401004",
        "branches: call 401004 => 401020",
        "branches: return 401028 => 401008",
    ]


def test_exceptions(tool, program, path):
    write(path, program, interrupted())
    assert offsets(tool, path) == [
        0,
        4,
        0x20,
        0x2C,
        0x30,
        0x24,
        0x28,
        8,
        0xC,
        0x10,
        0x2C,
        0x30,
        0x14,
        0x20,
        0x24,
        0x28,
    ]
    assert branches(tool, path)[2:] == [
        "hw int 401020 => 40102c",
        "iret 401030 => 401024",
        "return 401028 => 401008",
        "syscall 401010 => 40102c",
        "sysret 401030 => 401014",
        "return 401014 => 401020",
    ]


def test_exceptions_as_they_happened(retread, program, path):
    assert branches(retread, write(path, program, interrupted()))[2:] == [
        "hw int 401024 => 40102c",
        "iret 401030 => 401024",
        "return 401028 => 401008",
        "syscall 401010 => 40102c",
        "sysret 401030 => 401014",
        "jmp 401014 => 401020",
        "tr end return 401028 => 0",
    ]


def test_calls_survive_an_exception_and_jumps_are_not_returns(retread, program, path):
    trace = Etm4().start(MAIN, tid=PID).atoms("E").exception(DATA_FAULT, WORK).context(HANDLER, level=1)
    trace.atoms("E").exception_return().context(WORK).atoms("E").to(MAIN + 0x14).atoms("E").to(WORK).atoms(
        "E"
    )
    assert branches(retread, write(path, program, trace), "cr")[:5] == [
        "tr strt 0 => 401000",
        "call 401004 => 401020",
        "int 401020 => 40102c",
        "iret 401030 => 401020",
        "return 401028 => 401014",
    ]
    assert not any("401014 =>" in line for line in branches(retread, path, "cr"))


def test_discontinuity(tool, program, path):
    trace = loop(tid=PID).on().context(MAIN + 8).atoms("N").on().context(WORK).atoms("E")
    assert branches(tool, write(path, program, trace))[6:] == [
        "tr end syscall 401010 => 0",
        "tr strt 0 => 401008",
        "tr end jcc 40100c => 0",
        "tr strt 0 => 401020",
    ]


def test_periodic_samples(tool, program, path):
    shown = lines(tool, write(path, program, loop(tid=PID)), "--itrace=i4i", "-F", "period,ip")
    assert shown == [f"4 {MAIN + offset:x}" for offset in LOOP_PATH[3::4]]


@pytest.mark.parametrize("itrace", ["i1ib", "i2ib", "i3il4", "i1i", "b", "i5"])
def test_samples_equal_those_of_perf(reference, program, path, itrace):
    trace = interrupted().to(ELSEWHERE).atoms("E").to(MAIN + 8).atoms("EE").on().context(MAIN).atoms("EE")
    options = [write(path, program, trace), f"--itrace={itrace}", *["-F", "+brstack"] * ("l" in itrace)]
    assert reference("script", "-i", *options)


def test_call_trace(retread, program, path):
    shown = retread("script", "-i", write(path, program, loop(tid=PID)), "--call-trace")
    assert [line.rstrip().partition("\t")[2] for line in shown.splitlines()][:2] == ["    work", "    work"]


def test_changes_of_mode_and_it_blocks(retread, mixed_program, path):
    trace = Etm4(wide=False).start(MAIN, tid=PID).atoms("EE").to(MAIN + 8).atoms("E")
    write(path, mixed_program, trace, arch="armv7l")
    assert lines(retread, path, "--itrace=i1i", "-F", "ip,disasm")[1:7] == [
        "401004 blx 401010 <choose>",
        "401010 cmp r0, #1",
        "401012 ite eq",
        "401014 moveq r1, #1",
        "401016 movne.w r1, #2",
        "40101a bx lr",
    ]


@pytest.mark.parametrize("protocol", ["ETM4", "PTM1", "ETM3"])
def test_32_bit_protocols(tool, mixed_program, path, protocol):
    trace = {
        "ETM4": Etm4(wide=False).start(MAIN, tid=PID).atoms("EE").to(MAIN + 8).atoms("E"),
        "PTM1": Etm3(ptm=True).start(MAIN, PID).atoms("E").to(MAIN + 8).atoms("E"),
        "ETM3": Etm3(ptm=False)
        .start(MAIN, PID)
        .atoms("EE")
        .to(THUMB + 1)
        .atoms("EEENE")
        .to(MAIN + 8)
        .atoms("EE")
        .to(MAIN),
    }[protocol]
    write(path, mixed_program, trace, protocol=protocol, arch="armv7l")
    assert offsets(tool, path) == MIXED_PATH
    assert branches(tool, path)[1:] == ["call 401004 => 401010", "return 40101a => 401008"]


@pytest.mark.parametrize("protocol", ["PTM1", "ETM3"])
def test_two_32_bit_processes_with_other_code_at_one_address(retread, mixed_program, path, protocol):
    data = recording_of(mixed_program, protocol=protocol, arch="armv7l", config=CONTEXT_IDS)
    data.comm(80, "other")
    data.mmap(80, BASE, 0x2000, write_program(path.with_name("other"), A32[12:16] + A32[4:], wide=False))
    trace = Etm3(protocol == "PTM1").start(MAIN, PID).atoms("EE" if protocol == "ETM3" else "E")
    data.trace(frames((0x10, trace.start(MAIN, 80).atoms("E"))), pid=PID)
    shown = lines(retread, data.write(path), "--itrace=i1ib", "-F", "tid,ip,flags")
    assert [line.split()[-1] for line in shown if line.startswith("80 ") and "tr " not in line] == ["401000"]
    assert any(line.startswith("80 ") and "jmp" in line for line in shown)


@pytest.mark.parametrize("config, register", [(CONTEXT_IDS, "tid"), (VMIDS, "vmid")])
def test_context_ids_choose_the_thread_and_its_code(tool, program, path, config, register):
    data = recording_of(program, config=config)
    data.comm(80, "other")
    data.mmap(80, BASE, 0x2000, write_program(path.with_name("other"), A64[0x20:]))
    trace = Etm4().start(MAIN, **{register: PID}).atoms("E").context(MAIN, **{register: 80}).atoms("E")
    data.trace(frames((0x10, trace)), pid=PID)
    assert lines(tool, data.write(path), "--itrace=i1i", "-F", "comm,tid,ip") == [
        *("prog 70 401000", "prog 70 401004"),
        *("other 80 401000", "other 80 401004", "other 80 401008"),
    ]


def test_code_is_taken_from_when_it_ran(retread, program, path):
    data = recording_of(program, config=CONTEXT_IDS)
    piece = frames((0x10, Etm4().start(MAIN, tid=PID).atoms("E")))
    data.trace(piece, pid=PID, time=10)
    data.comm(PID, "other", exec=True, time=20)
    data.mmap(PID, BASE, 0x2000, write_program(path.with_name("other"), A64[0x20:]), time=21)
    data.trace(piece, pid=PID, time=30)
    assert lines(retread, data.write(path), "--itrace=i1i", "-F", "comm,ip") == [
        *("prog 401000", "prog 401004"),
        *("other 401000", "other 401004", "other 401008"),
    ]


def two_cpus(path, program, kernel_clock, **options):
    """CPU 1 calls work between the two calls of CPU 0. A tick is 2.5 ns."""
    data = recording_of(
        program, cpus=2, config=CONTEXT_IDS | TIMESTAMPS, kernel_clock=kernel_clock, **options
    )
    data.time_conversion(1, 5, 10**9)
    for cpu, ticks in enumerate([(1000, 3000), (2000,)]):
        trace = Etm4().sync()
        for tick in ticks:
            trace.on().context(WORK, tid=PID).atoms("E").timestamp(tick).to(ELSEWHERE).atoms("E")
        data.trace(frames((0x10 + 2 * cpu, trace)), pid=PID, cpu=cpu, time=2 * 10**9 + cpu)
    return data.write(path)


@pytest.mark.parametrize(
    "kernel_clock, letters, expected",
    [
        (True, "", ["[000] 1.000002500:", "[001] 1.000005000:", "[000] 1.000007500:"]),
        (False, "T", ["[000] 1.000002500:", "[001] 1.000005000:", "[000] 1.000007500:"]),
        (False, "", ["[000] 2.000000001:", "[001] 2.000000001:", "[000] 2.000000001:"]),
    ],
)
def test_timestamps_merge_cpus(tool, program, path, kernel_clock, letters, expected):
    two_cpus(path, program, kernel_clock)
    assert lines(tool, path, f"--itrace={letters}i3i", "--ns", "-F", "cpu,time") == expected


@pytest.mark.parametrize("reader", ["retread", "newest_perf"])
@pytest.mark.parametrize("protocol", ["ETM4", "ETE"])
def test_timestamps_as_linux_7_asks_for_them(request, program, path, reader, protocol):
    two_cpus(path, program, True, timestamp_option=1 << 4, protocol=protocol, version=2)
    found = lines(request.getfixturevalue(reader), path, "--itrace=i3i", "--ns", "-F", "cpu,time")
    assert found == ["[000] 1.000002500:", "[001] 1.000005000:", "[000] 1.000007500:"]


def test_timeless_decoding_of_a_timed_trace(tool, program, path):
    assert lines(tool, two_cpus(path, program, True), "--itrace=Zi3i", "-F", "cpu") == [
        "[000]",
        "[000]",
        "[001]",
    ]


@pytest.mark.parametrize("itrace", ["i1i", "b"])
def test_estimated_times_equal_those_of_perf(reference, program, path, itrace):
    data = recording_of(program, cpus=2, config=CONTEXT_IDS | TIMESTAMPS, kernel_clock=True)
    data.time_conversion(0, 1, 0)
    choose = random.Random(1)
    for cpu in range(2):
        trace, now = Etm4().start(MAIN + 4, tid=PID), 10**9 + 10**6 * cpu
        for _ in range(300):
            trace.atoms("EE").to(MAIN + 8).atoms("E")
            if choose.random() < 0.1:
                trace.timestamp(now := now + choose.randint(1, 20))
        data.trace(frames((0x10 + 2 * cpu, trace.timestamp(now + 1))), pid=PID, cpu=cpu)
    options = [data.write(path), f"--itrace={itrace}", "--ns"]
    assert reference("script", "-i", *options)


def test_filters(retread, program, path):
    two_cpus(path, program, True)
    assert offsets(retread, path, "--cpu", "1") == [0x20, 0x24, 0x28]
    assert offsets(retread, path, "--time", "1.000004,") == [0x20, 0x24, 0x28] * 2
    assert offsets(retread, path, "--tid", "71") == []


def test_gaps_are_explained(retread, program, path):
    trace = (
        Etm4().start(WORK, tid=PID).atoms("E").to(ELSEWHERE).atoms("E").to(ELSEWHERE + 64).atoms("E").to(WORK)
    )
    trace.atoms("E").overflow().start(WORK).atoms("E").packet(0x7F ^ 0x3F).start(WORK).atoms("E")
    done = retread.run("script", "-i", write(path, program, trace), "--itrace=e")
    assert [line.partition(" ip ")[2] for line in done.stdout.splitlines()] == [
        "0x7000000 code 5: Failed to get instruction",
        "0 code 7: Overflow packet",
        "0 code 3: Bad packet",
    ]
    assert offsets(retread, path) == [0x20, 0x24, 0x28] * 4
    for cause in ("no recorded mapping covers", "could not keep up", "next synchronisation point"):
        assert cause in done.stderr
        assert cause in retread.run("script", "-i", path).stderr


def test_a_missing_program_is_named(retread, program, path):
    write(path, program, loop(tid=PID))
    program.unlink()
    done = retread.run("script", "-i", path, "--insn-trace")
    assert done.stdout == "" and str(program) in done.stderr and "1 gap" in done.stderr


def test_a_guest_kernel_is_not_decoded_as_the_host(retread, program, path):
    trace = Etm4().start(WORK, vmid=PID).atoms("E").context(MAIN, level=1).atoms("E")
    done = retread.run("script", "-i", write(path, program, trace, VMIDS), "--itrace=i1i", "-F", "ip")
    assert done.stdout.split() == ["401020", "401024", "401028"] and "guest's kernel" in done.stderr


@pytest.mark.parametrize("protocol", ["ETM3", "PTM1", "ETM4", "ETE"])
def test_damage_costs_only_its_own_stretch(retread, program, mixed_program, path, protocol):
    old = protocol in ("ETM3", "PTM1")
    good = bytes(Etm3(protocol == "PTM1").start(MAIN, PID).atoms("EE") if old else loop(tid=PID))
    choose = random.Random(protocol)
    damaged = [good[:-3] + choose.randbytes(40) for _ in range(200)]
    data = recording_of(mixed_program if old else program, protocol=protocol, config=CONTEXT_IDS)
    data.trace(*(frames((0x10, piece)) for piece in [*damaged, good]), pid=PID)
    expected = {"ETM3": [0, 4], "PTM1": MIXED_PATH[:7]}.get(protocol, LOOP_PATH)
    assert offsets(retread, data.write(path))[-len(expected) :] == expected


def test_an_exception_beyond_a_branch_is_a_gap(retread, program, path):
    trace = Etm4().start(MAIN, tid=PID).exception(IRQ, WORK + 4).context(WORK).atoms("E")
    done = retread.run("script", "-i", write(path, program, trace), "--itrace=i1i", "-F", "ip")
    assert done.stdout.split() == ["401020", "401024", "401028"]
    assert "1 gap (Trace doesn't match instruction)" in done.stderr


@pytest.mark.parametrize("config", [CONTEXT_IDS, CONTEXT_IDS | RETURN_STACK])
def test_an_exception_without_its_address(retread, program, path, config):
    trace = Etm4().start(WORK, tid=PID).atoms("E").to(WORK).packet(0x06, 0x1D, 0x2D, 1).start(WORK).atoms("E")
    assert offsets(retread, write(path, program, trace, config)) == [0x20, 0x24, 0x28] * 2


def test_return_stack(tool, program, path):
    trace = Etm4().start(MAIN, tid=PID).atoms("EEEEEN").exception(CALL, MAIN + 0x14)
    assert offsets(tool, write(path, program, trace, CONTEXT_IDS | RETURN_STACK)) == LOOP_PATH


def test_source_addresses(tool, program, path):
    trace = Etm4().start(MAIN + 8, tid=PID).source(MAIN + 0x14).to(MAIN + 8).source(MAIN + 0xC).atoms("E")
    write(path, program, trace, protocol="ETE")
    assert offsets(tool, path) == [8, 0xC, 0x10, 0x14, 8, 0xC, 4]
    assert branches(tool, path)[1:] == ["return 401014 => 401008", "jcc 40100c => 401004"]


def test_a_barrier_has_an_atom(tool, path):
    program = write_program(path.with_name("isb"), A64[:0x20] + bytes.fromhex("df3f03d5") + A64[0x24:])
    trace = Etm4().start(MAIN, tid=PID).atoms("EEE").to(MAIN + 8).atoms("E")
    assert offsets(tool, write(path, program, trace)) == LOOP_PATH[:7]


def test_context_ids_of_a_32_bit_kernel(retread, mixed_program, path):
    trace = Etm3(ptm=True).start(MAIN, PID << 8 | 0x2A).atoms("E")
    write(path, mixed_program, trace, protocol="PTM1", arch="armv7l")
    assert lines(retread, path, "--itrace=i1i", "-F", "tid,ip") == ["70 401000", "70 401004"]


@pytest.mark.parametrize("seed", range(4))
def test_our_follower_agrees_with_that_of_opencsd(retread, program, path, seed):
    """Saying that Q elements may occur, though none does, hands the work to OpenCSD."""
    choose, trace = random.Random(seed), Etm4().start(MAIN, tid=PID)
    for now in range(1000, 1400):
        place = choose.choice([MAIN, MAIN + 8, MAIN + 0x14, WORK, HANDLER, ELSEWHERE])
        [
            lambda t, at: t.atoms("E").to(at),
            lambda t, at: t.to(MAIN + 8).atoms("EEE").to(MAIN + 8).atoms("NE").to(at),
            lambda t, at: t.to(WORK).exception(IRQ, WORK + 8).context(at, level=1),
            lambda t, at: t.to(HANDLER).atoms("E").exception_return().context(at, tid=PID),
            lambda t, at: t.on().context(at),
            lambda t, at: t.overflow().start(at, tid=PID),
        ][choose.choices(range(6), [9, 9, 3, 3, 1, 1])[0]](trace, place)
        if choose.random() < 0.3:
            trace.timestamp(now * 7)
    for itrace in ("i1ib", "cr"):
        ours, theirs = (
            lines(retread, write(path, program, trace, config), f"--itrace=T{itrace}", "--ns", "-F", "+flags")
            for config in (CONTEXT_IDS | TIMESTAMPS, CONTEXT_IDS | TIMESTAMPS | Q_ELEMENTS)
        )
        assert ours == theirs and len(ours) > 200
