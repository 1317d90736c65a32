"""Traces that are damaged or disagree with their code, and the places where perf misreads a good one."""

import shutil

import pytest
from support import perfdata as pd
from support import pt
from support.pt_programs import PID, USER_TEXT, assemble, recording_of
from support.pt_script import PLACE, ROUND, SOURCE, path_of

ID, OTHER_ID = bytes(range(20)), bytes(range(1, 21))
FAR = 0x7F1200401000


def errors(lines):
    """Each error line is cut down to its address and its number."""
    return [line.split(" ip ")[1].split(":")[0] if "trace error" in line else line for line in lines]


def start(prog):
    return pt.Packets().sync(tsc=1000).begin(prog.main)


def test_mismatch_resumes_at_the_next_address(script, prog):
    data = recording_of(prog).add(start(prog).tnt("N").tnt("TT").tip(prog.again + 5).tnt("N").end())
    lines = script(data, "i0nse")
    assert lines[5] == (
        "instruction trace error type 1 time 0.000001012 cpu -1 pid 7 tid 7 ip 0x401019 "
        "code 6: Trace doesn't match instruction"
    )
    assert lines[:5] + lines[6:] == [*path_of(1)[:5], "main+0x6", "main+0x8", "main+0xa"]
    assert "1 gap (Trace doesn't match instruction)" in script.warnings and "--symfs" in script.warnings


@pytest.mark.parametrize(
    "packets, at",
    [
        (lambda trace, prog: trace.tnt("TT").tip(prog.main), 0x401008),
        (lambda trace, prog: trace.fup(prog.spin).tip(prog.main), 0x401019),
        (lambda trace, prog: trace.tnt("TTNT").mtc(101).tip(prog.again).tnt("TTT"), 0x40100A),
        (lambda trace, prog: trace.sync(prog.leaf, tsc=1100).tnt("T"), 0x401019),
    ],
    ids=["target for a conditional", "interrupt elsewhere", "outcome for a system call", "return over a PSB"],
)
def test_kinds_of_mismatch(script, prog, packets, at):
    data = recording_of(prog).add(packets(start(prog), prog).sync(prog.again, tsc=2000).tnt("TTN").end())
    lines = errors(script(data, "i0nsbe"))
    assert [line for line in lines if "code" in line] == [f"{at:#x} code 6"]
    assert lines[-1] == "main+0xa"


def test_sample_that_falls_on_an_error_is_lost(script, prog):
    trace = pt.Packets().sync(tsc=1018).begin(prog.main).tnt("N").tip(prog.again).tnt("TTN").end()
    assert script(recording_of(prog).add(trace), "i8t", fields=f"period,{PLACE}") == ["14 main+0x8"]


def test_bad_packet_resumes_at_the_next_psb(script, prog):
    trace = (
        start(prog).tnt("TTT").raw(2, 0xFF).tnt("TTT").tip(prog.spin).sync(prog.again, tsc=2000).tnt("TTN")
    )
    assert errors(script(recording_of(prog).add(trace.end()), "i0nse", like_perf=False)) == [
        *("main+0x0", *ROUND, "0x401001 code 3", *ROUND, "main+0xa")
    ]
    assert "1 gap (Bad packet)" in script.warnings


@pytest.mark.parametrize("pairs", [1, 2, 4])
def test_bytes_like_a_psb_just_before_one(script, prog, pairs):
    """They end a packet whose start was overwritten, as in a snapshot."""
    trace = pt.Packets().raw(b"\x02\x82" * pairs).sync(prog.again, tsc=2000).tnt("TTN").end()
    assert script(recording_of(prog).add(trace), "i0nse", like_perf=False) == [*ROUND, "main+0xa"]


def test_trace_cut_anywhere_gives_the_start_of_the_path(retread, prog, tmp_path):
    trace = bytes(start(prog).tnt("TTT").sync(prog.again, tsc=2000).tnt("TTN").end())
    for size in range(30, len(trace), 3):
        path = recording_of(prog).add(bytes(-size % 8) + trace[:size]).write(tmp_path / "perf.data")
        names = retread("script", "-i", path, "--itrace=i0ns", "-F", PLACE).split()[1::2]
        assert names == path_of(2)[: len(names)]
    assert len(names) > len(ROUND)


def test_trace_without_a_sync_point_is_mentioned(script, prog):
    assert script(recording_of(prog).add(pt.Packets().begin(prog.main).tnt("TTN").end()), "i0nse") == []
    assert "no sync point" in script.warnings


def test_unmapped_code(script, prog):
    data = recording_of(prog).add(
        pt.Packets().sync(tsc=1000).begin(FAR).tnt("T").tip(prog.again + 9, pt.FULL).end()
    )
    assert errors(script(data, "i0nse")) == [f"{FAR:#x} code 5", "main+0xa"]
    assert "no record maps" in script.warnings


def four_visits(address):
    trace = pt.Packets().sync(tsc=1000)
    for _ in range(4):
        trace.begin(address, pt.FULL).end()
    return trace


def test_missing_file_is_an_error_twice_and_named_at_the_end(script, prog, tmp_path):
    data = recording_of(prog)
    data.mmap(PID, FAR, 0x1000, tmp_path / "gone.so")
    assert errors(script(data.add(four_visits(FAR)), "i0nse")) == [f"{FAR:#x} code 5"] * 2
    assert "4 gaps" in script.warnings and "gone.so" in script.warnings and "--symfs" in script.warnings


@pytest.mark.parametrize("recorded", [True, False])
def test_missing_file_is_an_error_once_if_a_sample_was_in_it(script, prog, tmp_path, recorded):
    data = recording_of(prog, sampled={})
    data.mmap(PID, FAR, 0x1000, tmp_path / "gone.so")
    if recorded:
        data.sample(data.sampled, pid=PID, time=500, ip=FAR, id=900)
    else:
        data.add(pt.Packets().sync(tsc=900).begin(FAR).fup(FAR).end())
    assert errors(script(data.add(four_visits(FAR)), "be")).count(f"{FAR:#x} code 5") == 1


@pytest.mark.parametrize("address, count", [(0x200000, 1), (FAR, 2)])
def test_so_it_is_if_it_is_the_first_file_of_a_process_with_a_vdso(script, prog, tmp_path, address, count):
    data = recording_of(prog)
    data.mmap(PID, address, 0x1000, tmp_path / "gone.so")
    data.mmap(PID, FAR + 0x10000, 0x1000, "[vdso]")
    assert errors(script(data.add(four_visits(address)), "i0nse")) == [f"{address:#x} code 5"] * count


def test_file_with_another_build_id_is_not_used(script, tmp_path):
    program = assemble(tmp_path / "prog", SOURCE, build_id=ID)
    data = recording_of(program).add(start(program).tnt("TTN").end())
    data.build_id(program.path, ID)
    saved = tmp_path / "root" / program.path.relative_to("/")
    cached = tmp_path / ".debug/.build-id" / ID.hex()[:2] / ID.hex()[2:] / "elf"
    for copy in (saved, cached):
        copy.parent.mkdir(parents=True)
        shutil.copy(program.path, copy)
    assemble(program.path, SOURCE.replace("push %rbp", "nop; nop"), build_id=OTHER_ID)

    assert errors(script(data, "i0nse", like_perf=False)) == ["0x401000 code 5"]
    assert f"{program.path} has another build ID" in script.warnings
    assert script(data, "i0nse", "--symfs", tmp_path / "root") == path_of(1)
    script.env = {"HOME": str(tmp_path)}
    assert script(data, "i0nse") == path_of(1)


def test_jump_to_itself(script, prog):
    trace = pt.Packets().sync(tsc=1000).begin(prog.spin).fup(prog.spin).tip(prog.spin).tnt("T")
    lines = errors(script(recording_of(prog).add(trace.tip(prog.again + 9).end()), "i0nse"))
    assert lines == ["spin+0x0", "spin+0x0", f"{prog.spin:#x} code 10", "main+0xa"]


def test_endless_loop_of_calls(script, tmp_path):
    program = assemble(tmp_path / "deep", "one:\n nop\n call two\n nop\ntwo:\n jmp three\nthree:\n call one")
    data = recording_of(program).add(pt.Packets().sync(tsc=1000).begin(program.one).tnt("T"))
    assert errors(script(data, "be"))[-1].endswith("code 10")
    assert errors(script(data, "i0nse", like_perf=False))[-1].endswith("code 10")  # perf never ends


def test_guest_code_is_a_gap(script, prog):
    trace = pt.Packets().sync(tsc=1000).begin(prog.after).pip(0x5000, guest=True).tip(prog.main).tnt("TTN")
    data = recording_of(prog).add(trace.pip(0x6000).tip(prog.again + 9, pt.FULL).end())
    lines = errors(script(data, "i0nse", like_perf=False))
    assert lines == ["main+0xc", "main+0xd", "0x401000 code 5", "main+0xa"]
    assert "virtual machine" in script.warnings


def test_damaged_description_is_refused(retread, prog, tmp_path):
    done = retread.run("script", "-i", recording_of(prog, filters="sieve 1/2").write(tmp_path / "perf.data"))
    assert (
        done.returncode == 1 and "perf.data: the description of the Intel PT trace is damaged" in done.stderr
    )


# Where perf differs


def mapped_twice(prog, **options):
    data = recording_of(prog, **options)
    data.mmap(PID, FAR, 0x1000, prog.path, 0x1000, inode=prog.path.stat().st_ino)
    return data


def test_last_address_is_zero_after_a_psb(script, prog):
    trace = pt.Packets().sync(tsc=1000).begin(FAR + 0xD).tip(prog.main, pt.FULL)
    trace.fup(prog.main).tip(FAR + 0xD).tip(FAR + 0xD)
    trace.psb().time(1100).mode().fup(FAR + 0xD).psbend().tip(FAR + 0xA).end()
    trace.sync(tsc=1200).begin(FAR + 0xD).tip(prog.main, pt.FULL).fup(prog.main).tip(FAR + 0xD)
    trace.fup(FAR + 0xD).end().psb().time(1300).mode().fup(prog.again + 9, pt.LOW_32).psbend().end()
    lines = script(mapped_twice(prog).add(trace), "i0nse", fields="ip", like_perf=False)
    assert lines == [f"{at:x}" for at in (*[FAR + 0xD] * 3, FAR + 0xA, FAR + 0xD, USER_TEXT + 0xA)]


def test_address_after_an_overflow_is_compressed_against_the_last_or_zero(script, prog):
    for far, expected in ((FAR, FAR), (FAR + 0x1000, USER_TEXT)):
        data = recording_of(prog)
        data.mmap(PID, far, 0x1000, prog.path, 0x1000)
        data.add(pt.Packets().sync(tsc=1000).begin(far).overflow().fup(prog.again + 9, pt.LOW_32).end())
        assert script(data, "i0ns", fields="ip", like_perf=far == expected) == [f"{expected + 0xA:x}"]


def test_overflow_can_end_at_a_psb(script, prog):
    data = recording_of(prog).add(start(prog).overflow().sync(prog.again, tsc=2000).tnt("TTN").end())
    assert errors(script(data, "i0nse", like_perf=False)) == ["0x401000 code 7", *path_of(1)[1:]]


def test_mode_packet_decides_the_width(script, tmp_path):
    program = assemble(tmp_path / "mixed", "main:\n ljmp *(%rax)\nold:\n .code32\n inc %eax\n int $0x80")
    data = recording_of(program).add(
        pt.Packets().sync(tsc=1000).begin(program.main).mode(32).tip(program.old).end()
    )
    assert script(data, "i0nse", like_perf=False) == ["main+0x0", "old+0x0", "old+0x1"]


def test_far_calls_leave_the_return_stack_alone(script, tmp_path):
    source = "main:\n call near\n syscall\nnear:\n lcall *(%rax)\n back: ret\ndistant:\n jmp *%rax"
    program = assemble(tmp_path / "far", source)
    trace = (
        pt.Packets().sync(tsc=1000).begin(program.main).tip(program.distant).tip(program.back).tnt("T").end()
    )
    assert script(recording_of(program).add(trace), "i0nse", like_perf=False) == [
        *("main+0x0", "near+0x0", "distant+0x0", "near+0x2", "main+0x5")
    ]


def test_pebs_has_no_data_source(script, prog):
    data = recording_of(prog, sampled={"aux_output": 1, "fields": pd.DATA_SRC})
    data.add(start(prog).pebs({4: {0: prog.main}, 5: {1: 1}}).tnt("TTN").end())
    assert "|OP N/A|LVL N/A" in script(data, "o", fields="hw:data_src", like_perf=False)[0]


def test_period_is_always_one_when_every_instruction_is_shown(script, prog):
    data = recording_of(prog).add(start(prog).tnt("N").tip(prog.again).tnt("TTN").end())
    assert script(data, "i0ns", fields="period", like_perf=False) == ["1"] * 14


def test_an_address_after_a_trace_stop_is_not_the_target_of_the_branch_before(script, prog):
    trace = pt.Packets().sync(tsc=1000).begin(prog.leaf).stop().tip(prog.work).fup(prog.leaf).tip(prog.after)
    lines = script(recording_of(prog).add(trace), "b", fields=f"addr,{PLACE}", like_perf=False)
    assert lines[1:3] == ["leaf+0x3 => work+0x0", "leaf+0x3 => main+0xc"]
