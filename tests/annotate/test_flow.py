"""What traces and branch stacks add: exact counts, and the figures of each block."""

import re
from collections import Counter
from itertools import pairwise

import pytest
from annotate.listings import by_name, numbers, parse
from annotate.programs import PID, TARGETS, Program, assemble, capture, function
from support import etm_capture, pt, pt_programs
from support.perfdata import BRANCH_ANY, BRANCH_CALL_STACK, BRANCH_STACK, IP, PERIOD, TID, TIME, Recording
from support.toolchain import needs

TOP, CALL, DEC, JNE, AFTER, LEAF, RET = 0x401000, 0x401005, 0x40100A, 0x40100C, 0x40100E, 0x401017, 0x401019


def all_lines(output):
    return {at: line for listing in parse(output) for at, line in listing.lines.items()}


def counts(output):
    return {at: int(line.figure("count")) for at, line in all_lines(output).items() if line.figure("count")}


@pytest.fixture(scope="module")
def traced(retread, primes):
    return capture(retread, primes.file)


def check_counts(printed, path, conditional_branch):
    assert counts(printed) == Counter(path)

    lines = all_lines(printed)
    following = dict(pairwise(sorted(lines)))
    taken = Counter(source for source, target in pairwise(path) if target != following.get(source))
    branches = [at for at in set(path) if re.match(conditional_branch, lines[at].text)]
    assert len(branches) >= 3
    assert {at for at, line in lines.items() if line.figure("taken")} == set(branches)
    for at in branches:
        assert (lines[at].figure("taken"), lines[at].figure("not taken")) == (
            str(taken[at]),
            str(path.count(at) - taken[at]),
        )


@pytest.mark.parametrize("jobs", [1, 3])
def test_intel_pt_counts_equal_the_true_path(retread, primes, traced, jobs):
    data, path = traced
    assert path == primes.path
    check_counts(retread("annotate", "--stdio", "-j", jobs, "-i", data), path, "j(?!mp)")


@pytest.mark.parametrize("target", ["aarch64", "a32", "thumb"])
def test_coresight_counts_equal_the_true_path(retread, tmp_path, target):
    needs(etm_capture.cross_tool(target == "aarch64", "objdump"))
    program = Program(TARGETS[target], tmp_path)
    etm_capture.capture(tmp_path / "perf.data", program.file)
    printed = retread("annotate", "--stdio", "-i", tmp_path / "perf.data", env={"PATH": "/nonexistent"})
    check_counts(printed, program.path, rf"(b\.?|bx|pop)({etm_capture.CONDITION}|lo|hs)\b|[ct]bn?z")


@pytest.mark.parametrize("itrace", ["i1i", "i100i", "b"])
def test_trace_agrees_with_perf(reference, traced, itrace):
    arguments = ("annotate", "--stdio", f"--itrace={itrace}", "-i", traced[0])
    assert reference(*arguments, view=numbers)


def test_periodic_samples_of_a_trace_are_not_counts(retread, traced):
    data, path = traced
    printed = retread("annotate", "--stdio", "-n", "--itrace=i100i", "-i", data)
    assert counts(printed) == {}
    assert sum(int(line.numbers[0]) for line in all_lines(printed).values()) == len(path) // 100


def test_a_gap_in_a_trace_is_reported(retread, tmp_path):
    program = assemble(
        tmp_path, function("top", "mov $60,%eax", "xor %edi,%edi", "jmp 1f") + ".org 0x2000\n1: syscall"
    )
    data, path = capture(retread, program.file)
    program.file.write_bytes(program.file.read_bytes().replace(b"\x0f\x05", b"\x06\x06"))
    done = retread.run("annotate", "--stdio", "-i", data)
    assert counts(done.stdout) == Counter(path[:3])
    assert "the trace has 1 gap" in done.stderr


def test_trace_layout(retread, tiny):
    data, _ = capture(retread, tiny.file)
    assert retread("annotate", "--stdio2", "-i", data, "top").splitlines()[2:] == [
        "Percent  Count  Taken  Not taken      0000000000401000 <top>:",
        "   7.69      1                          mov     $0x3,%ecx",
        "  23.08      3                     5: → call    leaf",
        "  23.08      3                          dec     %ecx",
        "  23.08      3      2          1      ↑ jne     5",
        "   7.69      1                          mov     $0x3c,%eax",
        "   7.69      1                          xor     %edi,%edi",
        "   7.69      1                          syscall",
    ]


def test_a_jump_into_an_instruction_and_a_fall_into_the_next_function(retread, tmp_path):
    loop = (
        "mov $3,%ecx",
        "1: test $1,%cl",
        "jne 2f",
        ".byte 0xf0",
        "2: incl (%rsp)",
        "dec %ecx",
        "jne 1b",
        "nop",
    )
    text = function("top", *loop) + function("leave", "mov $60,%eax", "xor %edi,%edi", "syscall")
    data, path = capture(retread, assemble(tmp_path, text).file)
    printed = retread("annotate", "--stdio", "-i", data)
    assert counts(printed) == Counter(path)
    top = by_name(printed)["top"]
    assert (top.find("^lock incl").figure("count"), top.find("^incl").figure("count")) == ("1", "2")


def record_branches(tiny, path, kind=BRANCH_ANY, timed=True):
    """One sample with the whole run of the loop. The first jne is mispredicted."""
    data = Recording()
    data.event("cycles", IP | TID | TIME | PERIOD | BRANCH_STACK, branch_sample_type=kind)
    data.feature("BRANCH_STACK")
    tiny.map_into(data)
    call, back, again = (CALL, LEAF, 1), (RET, DEC, 4), (JNE, CALL, 2)
    branches = [
        (source, target, {"cycles": cycles * timed, "mispred" if cycles > 10 else "predicted": 1})
        for source, target, cycles in [call, back, (JNE, CALL, 14), call, back, again, call, back]
    ]
    branches.append((AFTER + 5, 0xFFFFFFFF81000000, {"cycles": 3 * timed, "predicted": 1}))
    data.sample(pid=PID, time=1, ip=DEC, branches=branches[::-1])
    return data.write(path)


def test_blocks_of_a_branch_stack(retread, tiny, tmp_path):
    data = record_branches(tiny, tmp_path / "perf.data")
    assert retread("annotate", "--stdio2", "-i", data).splitlines()[2:7] == [
        "Percent   IPC Cycle  Taken% Mispred%      0000000000401000 <top>:",
        "                                            mov     $0x3,%ecx",
        "         1.00     1             0.00   5: → call    leaf",
        " 100.00                                     dec     %ecx",
        "         0.25     8   66.67    50.00      ↑ jne     5",
    ]
    (top,) = parse(retread("annotate", "--stdio", "-i", data))
    assert top.lines[DEC].text == "dec %ecx # +100.00%"
    assert top.lines[JNE].text.endswith("# -66.67% (p:50.00%), IPC 0.25, cycles 8, mispredicted 50.00%")


def test_an_entry_that_was_not_taken_is_not_counted_as_taken(retread, tiny, tmp_path):
    data = Recording()
    data.event("cycles", IP | TID | TIME | PERIOD | BRANCH_STACK, branch_sample_type=BRANCH_ANY)
    tiny.map_into(data)
    taken, passed = (JNE, CALL, {"predicted": 1}), (JNE, CALL, {"mispred": 1, "not_taken": 1})
    for time, last in enumerate((taken, passed, passed, passed), 1):
        data.sample(pid=PID, time=time, ip=DEC, branches=[last, (RET, DEC)])
    (top,) = parse(retread("annotate", "--stdio", "-i", data.write(tmp_path / "perf.data")))
    assert top.lines[JNE].text.endswith("# -25.00% (p:100.00%), mispredicted 75.00%")


def test_flow_comments_are_perfs(reference, tiny, tmp_path):
    def comments(output):
        (top,) = parse(output)
        return [line.text.partition("#")[2].split(",")[0] for line in top.lines.values()]

    data = record_branches(tiny, tmp_path / "perf.data", timed=False)
    assert any(reference("annotate", "--stdio", "-i", data, view=comments))


def test_filtered_branch_stacks_give_no_blocks(retread, tiny, tmp_path):
    conditional = 1 << 10
    (top,) = parse(
        retread("annotate", "--stdio", "-i", record_branches(tiny, tmp_path / "a.data", conditional))
    )
    assert top.lines[JNE].text.endswith("> # mispredicted 50.00%")
    assert "#" not in retread(
        "annotate", "--stdio", "-i", record_branches(tiny, tmp_path / "b", BRANCH_CALL_STACK)
    )


def test_the_order_in_which_functions_first_ran_does_not_show(retread, tmp_path):
    """With more threads it is not certain which of them is met first."""
    prog = pt_programs.assemble(tmp_path / "prog", "one: syscall\nother: syscall\n")
    pages = []
    for first, second in ((prog.one, prog.other), (prog.other, prog.one)):
        trace = pt.Packets().sync(tsc=1000).begin(first).end().begin(second).end()
        path = pt_programs.recording_of(prog).add(trace).write(tmp_path / "perf.data")
        pages.append(retread("annotate", "-i", path, "--html", "-"))
    assert pages[0] == pages[1] and '"name":"other"' in pages[0]
