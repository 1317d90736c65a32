"""The kinds of recording: per CPU and per thread, snapshots, trace inside samples, and address filters."""

import pytest
from support import perfdata as pd
from support import pt
from support.pt_programs import PID, USER_TEXT, assemble, recording_of
from support.pt_script import PLACE, ROUND, brief, outcomes_of, path_of

TIMELESS = pt.EXPLICIT | pt.BRANCHES


def visits(prog, *ticks):
    """Runs main's system call once at each time."""
    trace = pt.Packets().sync(tsc=ticks[0])
    for time in ticks:
        trace.time(time).begin(prog.again + 9).end()
    return trace


def test_threads_are_merged_by_time(script, prog):
    data = recording_of(prog).add(visits(prog, 1000, 3000)).add(visits(prog, 2000, 4000), tid=8)
    assert script(data, "i0ns", fields="comm,tid") == ["prog 7", "worker 8"] * 2
    assert script(data, "i0nsZ", fields="comm,tid") == ["prog 7"] * 2 + ["worker 8"] * 2


def test_a_thread_without_time_comes_where_it_exits(script, prog):
    data = recording_of(prog, config=TIMELESS)
    for tid in (7, 8):
        data.add(pt.Packets().sync().begin(prog.again + 9).end(), tid=tid)
    data.exit(PID, tid=8, time=100)
    data.exit(PID, time=200)
    assert script(data, "i0ns", fields="comm,tid") == ["worker 8", "prog 7"]


@pytest.mark.parametrize("switches", [pt.TRACEPOINT, pt.PER_TASK, pt.CPU_WIDE])
def test_cpus_follow_context_switches(script, prog, switches):
    data = recording_of(prog, switches=switches)
    for cpu, (first, second) in enumerate([(7, 8), (8, 7)]):
        data.itrace_start(PID, first, cpu=cpu, time=900)
        if switches == pt.TRACEPOINT:
            data.sched_switch(second, pid=PID, tid=first, cpu=cpu, time=2500)
        else:
            wide = switches == pt.CPU_WIDE
            data.switch(True, wide and (PID, second), pid=PID, tid=first, cpu=cpu, time=2500)
            data.switch(False, wide and (PID, first), pid=PID, tid=second, cpu=cpu, time=2600)
        data.add(visits(prog, 1000 + cpu * 1000, 3000 + cpu * 1000), cpu=cpu)
    lines = [line for line in script(data, "i0ns", fields="hw:comm,cpu") if "sched" not in line]
    assert lines == ["prog [000]", "worker [001]", "worker [000]", "prog [001]"]


def test_code_follows_fork_exec_and_remapping(script, prog, tmp_path):
    other = assemble(tmp_path / "other", "other:\n .fill 9, 1, 0x90\n nop\n int $0x80")
    data = recording_of(prog, switches=pt.PER_TASK)
    data.itrace_start(PID, time=900)
    data.fork(20, PID, time=1500)
    data.switch(False, pid=20, time=1600)
    data.comm(20, "other", exec=True, time=2500)
    other.map_into(data, 20, time=2600)
    data.switch(False, pid=PID, time=3500)
    other.map_into(data, time=4500)
    data.add(visits(prog, 1000, 2000, 3000, 4000, 5000))
    assert script(data, "i0nse", fields=f"comm,tid,{PLACE},insn") == [
        "prog 7 main+0xa insn: 0f 05",
        "prog 20 main+0xa insn: 0f 05",
        "other 20 other+0xa insn: cd 80",
        "prog 7 main+0xa insn: 0f 05",
        "prog 7 other+0xa insn: cd 80",
    ]


def test_vdso_comes_from_the_build_id_cache(script, prog, tmp_path):
    address, build_id = 0x7FFD00000000, bytes(range(20))
    cached = tmp_path / ".debug/.build-id" / build_id.hex()[:2] / build_id.hex()[2:] / "vdso"
    cached.parent.mkdir(parents=True)
    assemble(cached, "clock:\n rdtsc\n ret", 0x1000, build_id=build_id)
    data = recording_of(prog)
    data.build_id("[vdso]", build_id)
    data.mmap(PID, address, 0x2000, "[vdso]")
    data.add(pt.Packets().sync(tsc=1000).begin(address + 0x1000).tip(prog.again + 9).end())
    script.env = {"HOME": str(tmp_path)}
    assert script(data, "i0nse") == ["clock+0x0", "clock+0x2", "main+0xa"]


def test_32_bit_program(script, tmp_path):
    program = assemble(tmp_path / "old", "main:\n inc %eax\n mov 0x1234, %eax\n int $0x80", bits=32)
    data = recording_of(program).add(pt.Packets().sync(tsc=1000, bits=32).begin(program.main).end())
    assert script(data, "i0nse") == ["main+0x0", "main+0x1", "main+0x6"]


@pytest.mark.parametrize("pipe", [False, True])
def test_buffers_follow_on_between_any_two_packets(script, prog, pipe):
    trace = pt.Packets().sync(tsc=1000).begin(prog.special).tsx(True)
    data = recording_of(prog).add(trace).add(pt.Packets().fup(prog.special).fup(prog.write))
    data.add(pt.Packets().tip(prog.main).tnt("T")).add(pt.Packets().tnt("TN").end())
    assert script(data.write(script.path, pipe=pipe), "i0nse", like_perf=not pipe) == [
        "special+0x0",
        *path_of(1),
    ]


def loop(prog, timed):
    """Eight rounds of different packets, each after a PSB; and where those are."""
    trace, syncs = pt.Packets(), []
    for number in range(8):
        syncs.append(len(trace.data))
        trace.sync(prog.again, tsc=1000 * (number + 1) if timed else None).mnt(number + 1).tnt("TTT").mnt(-1)
    return bytes(trace), [*syncs, len(trace.data)]


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    "windows, rounds",
    [
        ([(0, 4), (2, 6)], 6),
        ([(0, 3), (1, 5), (4, 8)], 8),
        ([(0, 2), (5, 8)], 5),
        ([(0, 4), (0, 4)], 4),
    ],
    ids=["overlapping", "three", "apart", "the same"],
)
def test_snapshots(script, prog, timed, windows, rounds):
    trace, syncs = loop(prog, timed)
    data = recording_of(prog, snapshots=True, config=pt.USUAL if timed else TIMELESS)
    for first, last in windows:
        data.add(trace[max(syncs[first] - 5, 0) : syncs[last]])
    # Without time stamps, perf does not see the overlap with a buffer that it has padded.
    like_perf = timed or len(windows) == 2
    assert script(data, "i0nse", like_perf=like_perf) == ROUND * rounds
    assert (
        sum("psb" in line for line in script(data, "p", fields="event,synth", like_perf=like_perf)) == rounds
    )


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("per_cpu", [True, False])
def test_trace_inside_samples(script, prog, timed, per_cpu):
    trace, syncs = loop(prog, timed)
    sampled = {"fields": pd.AUX, "aux_sample_size": 4096}
    switches = pt.PER_TASK if per_cpu else pt.NO_SWITCHES
    data = recording_of(prog, config=pt.USUAL if timed else TIMELESS, sampled=sampled, switches=switches)
    data.itrace_start(PID, time=900)
    for first, last in ((0, 2), (5, 8)):
        aux = trace[max(syncs[first] - 5, 0) : syncs[last]]
        data.sample(data.sampled, pid=PID, time=1000 * last + 500, ip=prog.spin, id=900, aux=aux)
    assert script(data, "i0nse") == [*ROUND * 2, "spin+0x0", *ROUND * 3, "spin+0x0"]
    assert "PSBEND" in script.text(data, "-D")


def offset(address):
    return address - USER_TEXT + 0x1000


def test_filter_ends_the_trace_at_a_direct_call(script, prog):
    data = recording_of(prog, filters=f"filter {offset(prog.main):#x}/0xf@{prog.path}")
    data.add(pt.Packets().sync(tsc=1000).begin(prog.main).end(prog.work).begin(prog.again + 5).tnt("N").end())
    assert script(data, "i0nse") == ["main+0x0", "main+0x1", "main+0x6", "main+0x8", "main+0xa"]
    assert script(data, "b", fields=f"flags,addr,{PLACE}")[1] == "tr end call main+0x1 => work+0x0"


def test_stop_filter(script, prog):
    data = recording_of(prog, filters=f"stop {offset(prog.leaf):#x}/4@{prog.path}")
    data.add(pt.Packets().sync(tsc=1000).begin(prog.main).end().stop())
    assert script(data, "i0nse") == path_of(1)[:4]


def test_conditional_that_leaves_a_filter_keeps_its_own_address(script, prog):
    data = recording_of(prog, filters=f"filter {offset(prog.again + 5):#x}/9@{prog.path}")
    data.add(pt.Packets().sync(tsc=1000).begin(prog.again + 5).end(prog.again))
    assert script(data, "be", fields=f"flags,addr,{PLACE}", like_perf=False)[1:] == [
        "tr end jcc main+0x8 => main+0x1"
    ]


def test_packet_dump(script, prog):
    trace = pt.Packets().sync(prog.main, tsc=1000, ratio=10).tnt(outcomes_of(1)).tnt("TN" * 9, long=True)
    trace.tip(prog.work).end().begin(1 << 47 | 5, pt.LOW_48).fup(2**64 - 1, pt.FULL).overflow().stop()
    trace.mode(32, True).tsx(abort=True).pip(0x5000, True).vmcs(0x6000).mnt(7).mtc(9).cyc(1000).raw(bytes(11))
    trace.ptwrite(1, size=4).mwait(0x20, 1).pwre(2, 1).exstop().pwrx(1, 2, 4).pebs({4: {1: 5}}).cfe(1, 14)
    text = script.text(recording_of(prog, filters="filter 0x1/0x2@/a").add(trace.evd(0, 9).raw(5)), "-D")
    assert "Filter string filter 0x1/0x2@/a" in brief(text)
    listing = text.split("Intel Processor Trace data")[1].splitlines()
    assert [line[62:] for line in listing if line.startswith(".  0")] == [
        *(
            "PSB",
            "TSC 0x3e8",
            "TMA CTC 0x64 FC 0x0",
            "CBR 0xa",
            "MODE.Exec IF:0 64",
            "FUP 0x401000",
            "PSBEND",
        ),
        *("TNT TTN (3)", f"TNT {'TN' * 9} (18)", "TIP 0x100f", "TIP.PGD no ip", "TIP.PGE 0x800000000005"),
        *("FUP 0xffffffffffffffff", "OVF", "TraceSTOP", "MODE.Exec IF:1 32", "MODE.TSX TXAbort:1 InTX:0"),
        *("PIP 0x280 (NR=1)", "VMCS 0x6", "MNT 0x7", "MTC 0x9", "CYC 0x3e8", "PAD", "PTWRITE 0x1 IP:0"),
        *("MWAIT 0x100000020 Hints 0x20 Extensions 0x1", "PWRE 0x2100 HW:0 CState:2 Sub-CState:1"),
        *("EXSTOP IP:0", "PWRX 0x412 Last CState:1 Deepest CState:2 Wake Reason 0x4"),
        *("BBP SZ 8-byte Type 0x4", "BIP ID 0x01 Value 0x5", "BEP IP:0", "CFE IP:0 Type 0x01 Vector 0xe"),
        *("EVD Type 0x00 Payload 0x9", "Bad packet!", "PAD"),
    ]
