"""Intel BTS, as AUX data and as branch samples."""

import pytest
from support import perfdata as pd
from support.bts import PMU, BtsRecording, one_round, sampled_branches
from support.pt_programs import KERNEL_TEXT, PID, USER_TEXT
from support.pt_script import PLACE, ROUND, brief

FAR = 0x7F1200401000
BRANCH = f"flags,addr,{PLACE}"
LINES = [
    *("call main+0x1 => work+0x0", "call work+0x1 => leaf+0x0"),
    *("return leaf+0x3 => work+0x6", "return work+0x6 => main+0x6", "jcc main+0x8 => main+0x1"),
]


def test_branches(script, prog):
    data = BtsRecording(prog).add(one_round(prog))
    assert script(data, "b", fields=BRANCH) == LINES
    assert script(data, "c", fields=BRANCH) == LINES[:2]
    assert script(data, "r", fields=BRANCH) == LINES[2:4]
    assert script(data, "bs2", fields=BRANCH) == LINES[3:]
    assert brief(script.text(data))[0].startswith(f"prog 7 1 branches:HG: main+0x1 ({prog.path}) => work")
    assert script.text(data, "--no-itrace") == ""


def test_last_record_counts(script, prog):
    assert (
        script(BtsRecording(prog).add(one_round(prog), blank=False), "b", fields=BRANCH, like_perf=False)
        == LINES
    )


def test_kernel_entries_and_ends_of_trace(script, prog):
    data = BtsRecording(prog).add(
        [(0, prog.main), (prog.main, KERNEL_TEXT), (prog.again + 9, KERNEL_TEXT), (prog.after, 0)]
    )
    assert script(data, "b", fields="flags,ip") == [
        "tr strt 0",
        "hw int 401000",
        "syscall 40100a",
        "tr end 40100c",
    ]


def test_call_trace(script, prog):
    lines = script.text(
        BtsRecording(prog).add(one_round(prog)), "--itrace=cr", "-F", "callindent,ip,sym,addr"
    )
    assert [line[4:13].rstrip() for line in lines.splitlines()] == ["work", "    leaf", "    leaf", "work"]


def test_instructions_between_branches(script, prog):
    data = BtsRecording(prog).add([(0, prog.main), *one_round(prog)[:2]]).add(one_round(prog)[2:], time=2000)
    assert script(data, "i0nse", like_perf=False) == ["main+0x0", *ROUND]
    assert script(data, "i4i", like_perf=False) == ["work+0x1", "main+0x6"]
    text = script.text(data, "--insn-trace", like_perf=False)
    assert [line.split("\t")[-1].split()[0] for line in text.splitlines()[:3]] == ["push", "call", "nop"]
    assert script(data, "i100us", like_perf=False) == [] and "has no time" in script.warnings


def test_an_interrupted_instruction_runs_once(script, prog):
    branches = [(0, prog.main), (prog.again, KERNEL_TEXT), (KERNEL_TEXT + 9, prog.again), *one_round(prog)]
    assert script(BtsRecording(prog).add(branches), "i0ns", like_perf=False) == ["main+0x0", *ROUND]


def test_a_missing_branch_is_a_gap(script, prog):
    first, _, *rest = one_round(prog)
    lines = script(BtsRecording(prog).add([first, *rest]), "i0nse", like_perf=False)
    assert lines[1].endswith(f"ip {prog.work:#x} code 6: Trace doesn't match instruction")
    assert [lines[0], *lines[2:]] == [ROUND[0], *ROUND[4:]]


def test_missing_code_and_lost_data(script, prog):
    data = BtsRecording(prog).add([(FAR, USER_TEXT)])
    data.aux(0, 48, flags=1, pid=PID, time=2000)
    lines = script(data, "be")
    assert [line.split("code ")[1] for line in lines if "code" in line] == [
        *("5: Failed to get instruction", "9: Lost trace data")
    ]
    assert script.warnings.count("1 gap") == 2


def test_threads_come_in_the_order_of_their_buffers(script, prog):
    data = BtsRecording(prog)
    for tid, time in ((8, 1000), (7, 2000), (8, 3000)):
        data.add(one_round(prog)[:1], tid, time)
    data.exit(PID, tid=8, time=4000)
    data.exit(PID, time=5000)
    assert script(data, "b", fields="comm,tid") == ["worker 8", "prog 7", "worker 8"]


def test_snapshots_that_overlap(script, prog):
    data = BtsRecording(prog, snapshots=True).add(one_round(prog)[:3], blank=False)
    assert script(data.add(one_round(prog)[1:], time=2000), "b", fields=BRANCH, like_perf=False) == LINES


def test_dump(script, prog):
    text = script.text(BtsRecording(prog).add(one_round(prog)), "-D")
    assert "Intel BTS data: size 144 bytes" in text and " 401001 -> 40100f pred\n" in text


def test_damaged_description_is_refused(retread, tmp_path):
    data = pd.Recording()
    data.event("intel_bts//", type=PMU)
    data.auxtrace_info(2, [PMU])
    done = retread.run("script", "-i", data.write(tmp_path / "perf.data"))
    assert done.returncode == 1 and "description of the Intel BTS trace is damaged" in done.stderr


@pytest.fixture
def branch_samples(prog):
    return sampled_branches(prog, one_round(prog) * 2)


def test_branch_samples(script, branch_samples):
    lines = brief(script.text(branch_samples, "-F", f"addr,{PLACE}"))
    assert lines == [line.split(" ", 1)[1] for line in LINES] * 2


def test_instructions_between_branch_samples(script, branch_samples):
    assert script(branch_samples, "i0nse", like_perf=False) == ROUND * 2
    assert script(branch_samples, "i5i", like_perf=False) == (ROUND * 2)[4::5]
    lines = brief(script.text(branch_samples, "--insn-trace", like_perf=False))
    assert (
        len(lines) == 16 and lines[1].startswith("prog 7 0.000001001: work+0x0") and lines[1].endswith(" nop")
    )
    lines = brief(script.text(branch_samples, "--call-trace", like_perf=False))
    assert [line.split()[-1] for line in lines] == ["work", "leaf"] * 2


def test_periods_go_on_from_chunk_to_chunk(script, prog):
    data = BtsRecording(prog).add(one_round(prog) * 9000)
    assert script(data, "i131i", like_perf=False) == (ROUND * 9000)[130::131]


def test_each_thread_of_branch_samples_counts_its_own_periods(script, prog):
    data = sampled_branches(prog, [])
    for time, (source, target) in enumerate(one_round(prog) * 2):
        for tid in (PID, 8):
            data.sample(pid=PID, tid=tid, time=2 * time + tid, ip=source, addr=target)
    assert script(data, "i5i", like_perf=False) == [place for place in (ROUND * 2)[4::5] for _ in range(2)]


def test_a_sample_after_a_gap_is_in_the_graph_as_its_instruction_is(script, prog):
    data = BtsRecording(prog).add([*one_round(prog)[:1], *one_round(prog)[3:], *one_round(prog)])
    every = script(data, "i1i", like_perf=False)
    shown = script(data, "i2i", "--graph-function", "leaf", like_perf=False)
    assert shown == [place for place in every[1::2] if place.startswith("leaf")] != []


def test_each_thread_goes_on_from_its_own_branch_until_samples_are_lost(script, prog, branch_samples):
    branch_samples.sample(pid=PID, tid=8, time=2000, ip=prog.leaf + 3, addr=prog.work + 6)
    branch_samples.sample(pid=PID, time=2001, ip=prog.again, addr=prog.work)
    branch_samples.record("LOST", branch_samples.words([100, 5]), time=2002)
    branch_samples.sample(pid=PID, time=2003, ip=prog.work + 1, addr=prog.leaf)
    lines = script(branch_samples, "i0nse", fields=f"tid,{PLACE}", like_perf=False)
    assert lines[16:] == ["8 leaf+0x3", "7 main+0x1", "7 work+0x1"]
