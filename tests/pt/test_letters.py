"""Each letter of --itrace, and the fields that only a trace has."""

import re

import pytest
from support import perfdata as pd
from support import pt
from support.pt_programs import PID, assemble, recording_of
from support.pt_script import PLACE, brief, outcomes_of, path_of

BRANCH = f"flags,addr,{PLACE}"
EVENT = f"event,synth,{PLACE}"
CALLS = ["call main+0x1 => work+0x0", "call work+0x1 => leaf+0x0"]
RETURNS = ["return leaf+0x3 => work+0x6", "return work+0x6 => main+0x6"]
BEGIN, END = "tr strt 0 => main+0x0", "tr end syscall main+0xa => 0"


def rounds(prog, count, **options):
    trace = pt.Packets().sync(tsc=1000, ratio=10).begin(prog.main).tnt(outcomes_of(count)).end()
    return recording_of(prog, **options).add(trace)


def special(prog):
    return pt.Packets().sync(tsc=1000).begin(prog.special)


def test_every_instruction(script, prog):
    assert script(rounds(prog, 2), "i0ns") == script(rounds(prog, 2), "i1i") == path_of(2)
    assert script.warnings == ""


def test_period_in_instructions(script, prog):
    assert script(rounds(prog, 3), "i7i", fields=f"period,{PLACE}") == [f"7 {at}" for at in path_of(3)[6::7]]


@pytest.mark.parametrize("period", ["4096t", "5000t", "2048ns", "3us"])
def test_period_in_time_is_rounded_down_to_a_power_of_two_ticks(script, prog, period):
    trace = pt.Packets().sync(tsc=4200).begin(prog.main)
    for ticks in (5000, 8300, 9000, 12400):
        trace.tnt("TTT").time(ticks)
    data = recording_of(prog, scale=(1, 1, 0)).add(trace.tnt("TTN").end())
    assert script(data, f"i{period}", fields=f"period,{PLACE}") == ["18 main+0x1", "16 main+0x1"]


@pytest.mark.parametrize("ticks", [8, 32, 64, 128])
def test_period_in_time_within_a_long_stretch_without_branches(script, tmp_path, ticks):
    """The time stamp takes back the time that the first round was guessed to last."""
    prog = assemble(tmp_path / "prog", "main: .rept 299\nnop\n.endr\njne main\nsyscall\n")
    trace = pt.Packets().sync(tsc=1024).begin(prog.main).tnt("TT").tsc(1030).tnt("N").end()
    offsets = [int(line[5:], 16) for line in script(recording_of(prog).add(trace), f"i{ticks}t")]
    assert offsets[-(300 // ticks) :] == list(range(ticks - 1, 300, ticks))


def test_two_interrupts_at_one_instruction_can_begin_a_period(script, tmp_path):
    prog = assemble(tmp_path / "prog", "main: nop\nnop\n middle: nop\nnop\njne main\nsyscall\n")
    trace = pt.Packets().sync(tsc=4096).begin(prog.main).tnt("T").fup(prog.middle).end()
    trace.tsc(8300).begin(prog.middle).fup(prog.middle).end()
    trace.tsc(8400).begin(prog.middle).tnt("TT").tsc(12400).tnt("TT").tsc(16500).tnt("TTN").end()
    assert script(recording_of(prog).add(trace), "i4096t", fields=f"period,{PLACE}") == ["26 main+0x0"]


def test_default_period_is_100_microseconds(script, prog):
    trace = pt.Packets().sync(tsc=70000).begin(prog.main).tnt("TTT").time(130000).tnt("TTT").time(140000)
    data = recording_of(prog).add(trace.tnt("TTN").end())
    assert script(data, "i", fields=f"period,{PLACE}") == ["18 main+0x1"]


@pytest.mark.parametrize(
    "letters, lines",
    [
        ("b", [BEGIN, *CALLS, *RETURNS, "jcc main+0x8 => main+0x1", *CALLS, *RETURNS, END]),
        ("c", [*CALLS, *CALLS, END]),
        ("r", [BEGIN, *RETURNS, *RETURNS]),
        ("cr", [BEGIN, *CALLS, *RETURNS, *CALLS, *RETURNS, END]),
    ],
)
def test_branches(script, prog, letters, lines):
    assert script(rounds(prog, 2), letters, fields=BRANCH) == lines


def test_default_and_none(script, prog):
    events = [line.split()[0] for line in brief(script.text(rounds(prog, 1), "-F", "event"))]
    assert events == ["psb:", "cbr:", *["branches:u:"] * 3]
    assert script.text(rounds(prog, 1), "--no-itrace") == ""


def test_start_of_trace_has_the_instruction_that_ended_it(script, prog):
    trace = pt.Packets().sync(tsc=1000).begin(prog.again + 9).end().begin(prog.after).tip(prog.main)
    assert script(recording_of(prog).add(trace), "b", fields=f"{PLACE},insn") == [
        *("0", "main+0xa insn: 0f 05", "0 insn: 0f 05", "main+0xd insn: ff e0")
    ]


def test_transactions(script, prog):
    trace = special(prog).tsx(True).fup(prog.special).tsx().fup(prog.commit).end()
    trace.begin(prog.special).tsx(True).fup(prog.special).tsx(abort=True).fup(prog.write).tip(prog.main)
    data = recording_of(prog).add(trace)
    assert script(data, "x", fields=f"flags,{PLACE}") == [
        "x special+0x0",
        "special+0xb",
        "x special+0x0",
        "tx abrt special+0x6",
    ]
    assert script(data, "i0ns", fields=f"flags,{PLACE}") == [
        *("x special+0x0", "x special+0x6", "special+0xb", "special+0xe", "special+0x11"),
        *("tr end syscall special+0x12", "x special+0x0"),
    ]


def test_ptwrite(script, prog):
    trace = special(prog).ptwrite(0x6261, size=4).ptwrite(1 << 63, at=prog.write).end()
    assert script(recording_of(prog).add(trace), "w", fields=EVENT) == [
        "ptwrite: IP: 0 payload: 0x6261 ab special+0x0",
        "ptwrite: IP: 1 payload: 0x8000000000000000 special+0x6",
    ]


def test_emulated_ptwrite(script, tmp_path):
    source = """
emit:
    jmp 1f
    ud2
    .ascii "perf,ptwrite  "
    1: .rept 64
    jc .+2
    .endr
    syscall
"""
    program = assemble(tmp_path / "emit", source)
    bits = f"{0x123456789ABCDEF0:064b}".replace("1", "T").replace("0", "N")
    data = recording_of(program).add(pt.Packets().sync(tsc=1000).begin(program.emit).tnt(bits).end())
    assert script(data, "we", fields=EVENT) == ["ptwrite: IP: 0 payload: 0x123456789abcdef0 emit+0x12"]
    data = recording_of(program).add(pt.Packets().sync(tsc=1000).begin(program.emit).tnt(bits[:6]).overflow())
    assert script(data, "we", fields=EVENT)[0].endswith("code 11: Broken emulated ptwrite")


def test_power(script, prog):
    trace = special(prog).cbr(8).mwait(0x20, 1).pwre(2, 1, hardware=True).exstop(prog.sleep).pwrx(1, 2, 4)
    data = recording_of(prog, config=pt.USUAL | pt.POWER).add(trace.sync(prog.toggle, tsc=1100).end())
    assert script(data, "p", fields=EVENT) == [
        "psb: psb offs: 0 0",
        "cbr: cbr: 0 freq: 0 MHz ( 0%) 0",
        "cbr: cbr: 8 freq: 800 MHz ( 80%) special+0x0",
        "mwait: hints: 0x20 extensions: 0x1 special+0xe",
        "pwre: hw: 1 cstate: 2 sub-cstate: 1 special+0xe",
        "exstop: IP: 1 special+0xe",
        "pwrx: deepest cstate: 2 last cstate: 1 wake reason: 0x4 special+0xe",
        "psb: psb offs: 0x48 special+0x11",
    ]


def test_power_entry_without_mwait_has_its_own_payload(script, prog):
    data = recording_of(prog, config=pt.USUAL | pt.POWER).add(special(prog).pwre(6, 2).end())
    assert (
        script(data, "p", fields=EVENT, like_perf=False)[-1]
        == "pwre: hw: 0 cstate: 6 sub-cstate: 2 special+0x0"
    )


def test_pebs(script, prog):
    groups = {
        1: {2: 0xAA, 3: 0xCC},
        4: {0: prog.commit, 1: 1, 2: 1234},
        5: {0: 0x7000, 2: 40},
        8: {0: prog.again, 1: prog.work, 2: 1 << 63 | 9},
    }
    fields = pd.ADDR | pd.WEIGHT | pd.REGS_INTR | pd.BRANCH_STACK
    sampled = {
        "aux_output": 1,
        "fields": fields,
        "sample_regs_intr": 0b101,
        "branch_sample_type": pd.BRANCH_ANY,
    }
    data = recording_of(prog, sampled=sampled).add(special(prog).pebs(groups, at=prog.sleep).end())
    assert script(data, "o", fields=f"hw:time,period,addr,weight,iregs,brstacksym,{PLACE}") == [
        "0.000001234: 1000 7000 40 special+0xb ABI:2 AX:0xaa CX:0xcc main+0x1/work+0x0/M/-/-/9//-"
    ]


def test_interrupt_events(script, prog):
    trace = special(prog).mode(64, True).fup(prog.write).evd(0, 0x7000).cfe(1, 14).fup(prog.commit)
    data = recording_of(prog, config=pt.USUAL | pt.EVENTS).add(
        trace.mode(64).tip(prog.leaf).cfe(2, at=prog.leaf)
    )
    assert script(data, "I", fields=EVENT) == [
        "iflag: IFLAG: 0->1 non branch special+0x6",
        "evt: cfe: INTR IP: 1 vector: 14 PFA: 0x7000 special+0xb",
        "iflag: IFLAG: 1->0 via branch special+0xb",
        "evt: cfe: IRET IP: 1 vector: 0 leaf+0x0",
    ]


@pytest.mark.parametrize(
    "letters, codes", [("e", "78"), ("e-o", "8"), ("e-l", "7"), ("e-o-l", ""), ("x", "")]
)
def test_error_flags(script, prog, letters, codes):
    data = recording_of(prog).add(special(prog).overflow().fup(prog.special).end())
    data.aux(0, 64, flags=1, pid=PID, time=2000)
    assert "".join(line.split("code ")[1][0] for line in script(data, letters)) == codes
    assert "1 gap (Overflow packet)" in script.warnings and "1 gap (Lost trace data)" in script.warnings


def test_call_chains(script, prog):
    assert script(rounds(prog, 1), "i4ig") == ["work+0x1", "main+0x6", "main+0x6"]
    assert script(rounds(prog, 1), "i5ig")[:3] == ["leaf+0x0", "work+0x6", "main+0x6"]
    assert script(rounds(prog, 1), "i5ig2")[:3] == ["leaf+0x0", "work+0x6", "main+0xa"]


def test_last_branches(script, prog):
    assert script(rounds(prog, 1), "i8il2", fields="brstacksym") == [
        "work+0x6/main+0x6/-/-/-/0//- leaf+0x3/work+0x6/-/-/-/0//-"
    ]


@pytest.fixture
def sampled_in_leaf(prog):
    data = recording_of(prog, sampled={})
    data.sample(data.sampled, pid=PID, time=1500, ip=prog.leaf, id=900)
    trace = pt.Packets().sync(tsc=1000).begin(prog.main).fup(prog.leaf).end()
    return data.add(trace.time(2000).begin(prog.leaf).tnt("TTN").end())


def test_call_chains_for_recorded_samples(script, sampled_in_leaf):
    assert script(sampled_in_leaf, "G") == ["work+0x6", "main+0x6"]


def test_last_branches_for_recorded_samples(script, sampled_in_leaf):
    assert script(sampled_in_leaf, "L2", fields="brstacksym") == [
        "work+0x1/leaf+0x0/-/-/-/0//- main+0x1/work+0x0/-/-/-/0//-"
    ]


def test_skip(script, prog):
    assert script(rounds(prog, 2), "i0nss11") == path_of(2)[11:]
    assert script(rounds(prog, 2), "cs3", fields=BRANCH) == [CALLS[1], END]


@pytest.mark.parametrize("skip, frequency_at", [(3, "0"), (9, "leaf+0x0")])
def test_skip_keeps_the_frequency(script, prog, skip, frequency_at):
    lines = script(rounds(prog, 2), f"i0nsps{skip}", fields=f"event,{PLACE}")
    assert lines == [f"cbr: {frequency_at}", *(f"instructions:u: {at}" for at in path_of(2)[skip - 1 :])]


def test_quick(script, prog):
    trace = (
        pt.Packets().sync(tsc=1000).begin(prog.main).tnt("TT").sync(prog.again + 5, tsc=1100).tnt("N").end()
    )
    data = recording_of(prog).add(trace.begin(prog.after).tip(prog.work).fup(prog.leaf).tip(prog.special))
    assert script(data, "i0nsq") == [
        "main+0x0",
        "main+0x6",
        "main+0xc",
        "work+0x0",
        "leaf+0x0",
        "special+0x0",
    ]
    assert script(data, "i0nsqq") == ["main+0x6"]


def test_trace_without_tnt_is_read_quickly(script, prog):
    trace = pt.Packets().sync(tsc=1000).begin(prog.main).tip(prog.work + 6).tip(prog.again + 5).end()
    data = recording_of(prog, config=pt.USUAL | pt.NO_TNT).add(trace)
    assert script(data, "i0nse") == ["main+0x0", "work+0x6", "main+0x6"]


def test_trace_without_branches_has_only_events(script, prog):
    data = recording_of(prog, config=pt.USUAL & ~pt.BRANCHES)
    data.add(pt.Packets().sync(tsc=1000).ptwrite(5, at=prog.write))
    assert script(data, "i0nsbwe", fields=f"event,{PLACE}") == ["ptwrite: special+0x6"]


@pytest.fixture
def with_cycles(prog):
    trace = pt.Packets().sync(tsc=1000, ratio=10).begin(prog.main).cyc(12).tnt("TTT").cyc(4).tnt("TTN").cyc(8)
    return recording_of(prog, config=pt.USUAL | pt.CYC).add(trace.end())


def test_ipc(script, with_cycles):
    assert [line for line in script(with_cycles, "b", fields=f"ipc,{PLACE}") if "IPC" in line] == [
        *("leaf+0x3 IPC: 0.50 (6/12)", "leaf+0x3 IPC: 2.00 (8/4)", "main+0xa IPC: 0.50 (4/8)")
    ]


def test_approximate_ipc(script, with_cycles):
    assert script(with_cycles, "i8i", fields=f"ipc,{PLACE}") == ["main+0x6", "main+0x6"]
    assert script(with_cycles, "i8iA", fields=f"ipc,{PLACE}") == [
        *("main+0x6 IPC: 0.66 (8/12)", "main+0x6 IPC: 2.00 (8/4)")
    ]


def test_cycles(script, with_cycles):
    assert script(with_cycles, "y0ns", fields=f"event,period,{PLACE}") == [
        *("12 cycles:u: leaf+0x3", "4 cycles:u: leaf+0x3", "8 cycles:u: main+0xa")
    ]


def test_timeless(script, prog):
    assert script(rounds(prog, 1), "cZ", fields="-dso,-period,-event")[0] == "prog 7 main+0x1"


def test_call_indent(script, prog):
    lines = script.text(rounds(prog, 1), "--itrace=cr", "-F", "callindent,ip,sym,addr").splitlines()
    assert [line[:13].rstrip() for line in lines] == [
        *("main", "    work", "        leaf", "        leaf", "    work", "")
    ]


def test_call_traces(script, prog):
    def names(*options):
        lines = brief(script.text(rounds(prog, 1), *options))
        return [re.sub(r"\(.*\) ?", "", line.split(": ")[1]) for line in lines[2:]]

    assert names("--call-trace") == ["work", "leaf", ""]
    assert names("--call-ret-trace")[1:5] == ["call work", "call leaf", "return leaf", "return work"]
    lines = brief(script.text(rounds(prog, 2), "--call-ret-trace", "--graph-function", "leaf"))
    assert [line.split()[-1] for line in lines] == ["leaf"] * 2


def test_guests_and_the_log_are_refused_by_name(retread, prog, tmp_path):
    path = rounds(prog, 1).write(tmp_path / "perf.data")
    for option, words in (
        ("--guest-code",) * 2,
        ("--guestmount=/", "--guestmount"),
        ("--itrace=d", "log (d)"),
    ):
        done = retread.run("script", "-i", path, option)
        assert done.returncode and not done.stdout and words in done.stderr
