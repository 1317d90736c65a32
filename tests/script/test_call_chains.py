"""Call chains from the kernel's list and from LBR call stacks."""

import random

import pytest
from support import perfdata as p

CHAINED = p.IP | p.TID | p.TIME | p.CALLCHAIN
CHAIN = [p.CONTEXT_KERNEL, 0xFFFFFFFF81000108, 0xFFFFFFFF81000210, p.CONTEXT_USER, 0x40100F, 0x401006, 0x77]
LBR = {"branch_sample_type": p.BRANCH_CALL_STACK | p.BRANCH_HW_INDEX | 1}


def chained(scene, chain=CHAIN, attr=None):
    data = scene.recording(("cycles", CHAINED, attr or {}))
    data.sample(pid=7, time=1000, ip=0xFFFFFFFF81000108, misc=p.KERNEL, callchain=chain)
    return data


def test_default_layout(script, scene):
    assert script(chained(scene)) == (
        "prog       7     0.000001:       1000 cycles: \n"
        "\tffffffff81000108 schedule+0x8 ([kernel.kallsyms])\n"
        "\tffffffff81000210 do_syscall_64+0x10 ([kernel.kallsyms])\n"
        "\t          40100f leaf+0x3 (PROG)\n"
        "\t          401006 main+0x6 (PROG)\n"
        "\t              77 [unknown] ([unknown])\n"
        "\n"
    )


@pytest.mark.parametrize(
    "options, expected",
    [
        ("-F ip", "ffffffff81000108 ffffffff81000210 40100f 401006 77"),
        ("-F ip -G", "ffffffff81000108"),
        ("-F ip --max-stack 3", "ffffffff81000108 ffffffff81000210 40100f"),
        ("-F ip --max-stack 0", ""),
        ("-F ip --stop-bt main,do_syscall_64", "ffffffff81000108 ffffffff81000210"),
    ],
)
def test_options(script, scene, options, expected):
    assert script(chained(scene), *options.split()).split() == expected.split()


def test_source_lines(script, scene):
    text = script(chained(scene, CHAIN[3:]), "-F", "ip,srcline")
    assert text == "\n\t          40100f\n  prog.c:8\n\t          401006\n  prog.c:4\n\t              77\n\n"


def test_a_chain_with_a_false_marker_is_dropped(script, scene):
    assert script(chained(scene, [*CHAIN, 2**64 - 7, 0x401000]), "-F", "ip") == "\n\n"


def test_the_default_depth(script, scene):
    assert len(script(chained(scene, [0x401006] * 300), "-F", "ip").split()) == 127


def test_a_pipe_adds_the_chain_to_any_fields(script, scene):
    data = chained(scene, CHAIN[3:5])
    assert script(data, "-F", "tid") == "      7 \n"
    assert script(data, "-F", "tid", pipe=True) == "      7 \n\t          40100f leaf\n\n"


def test_the_same_address_after_remapping(script, scene):
    data = chained(scene, [0x401006])
    data.mmap(7, 0x401000, 0x1000, "/nowhere/else", time=2000)
    data.sample(pid=7, time=3000, callchain=[0x401006])
    assert script(data, "-F", "ip,dso").split() == ["401006", "(PROG)", "401006", "(/nowhere/else)"]


def lbr_recording(scene, stacks):
    """Each stack is (index of the newest entry in the ring, callers from the innermost)."""
    data = scene.recording(("cycles", CHAINED | p.BRANCH_STACK, LBR))
    data.feature("CPU_PMU_CAPS", data.pack("I", 1) + data.string("branches") + data.string("4"))
    for time, (index, callers) in enumerate(stacks, 1):
        branches = [(caller, caller + 0x1000) for caller in callers]
        data.sample(pid=7, time=time, ip=0x401000, callchain=[p.CONTEXT_USER, 0x401000], branches=branches)
        data.records[-1] = data.records[-1].replace(
            data.words([len(callers), -1]), data.words([len(callers), index])
        )
    return data


def stacks_of(text):
    return [" ".join(stack.split()) for stack in text.split("\n\n") if stack]


def test_lbr_call_stacks_and_stitching(script, scene):
    data = lbr_recording(scene, [(3, [4, 3, 2, 1]), (1, [6, 5, 4, 3]), (2, [7, 6, 5, 4]), (1, [9, 8])])
    assert stacks_of(script(data, "-F", "ip")) == ["1004 4 3 2 1", "1006 6 5 4 3", "1007 7 6 5 4", "1009 9 8"]
    assert stacks_of(script(data, "-F", "ip", "--stitch-lbr")) == [
        "1004 4 3 2 1",
        "1006 6 5 4 3 2 1",
        "1007 7 6 5 4 3 2 1",
        "1009 9 8",
    ]


def test_an_empty_lbr_call_stack(script, scene):
    assert script(lbr_recording(scene, [(0, [])]), "-F", "ip", like_perf=False).split() == ["401000"]


def test_stitching_needs_lbr_call_stacks(script, retread, scene):
    assert (
        "Can't find LBR callchain" in retread.run(*script.arguments(chained(scene), ["--stitch-lbr"])).stderr
    )


@pytest.mark.parametrize("stop", [[], ["--stop-bt", "leaf"]])
def test_chains_that_share_outer_frames(script, scene, stop):
    """Threads 7 and 39 take turns at one remembered chain. An address has a name only at its own level."""
    user = {0x401000: "main", 0x401006: "main", 0x40100C: "leaf", 0xFFFFFFFF81000100: "[unknown]"}
    kernel = dict.fromkeys(user, "[unknown]") | {0xFFFFFFFF81000100: "schedule"}
    chance, data, chain, expected = random.Random(1), scene.recording(("cycles", CHAINED, {})), [], ""
    for time in range(1, 400):
        chain = chance.choices(list(user), k=chance.choice([0, 1, 2, 9])) + chain[chance.randrange(7) :]
        marker, names = chance.choice([(p.CONTEXT_USER, user)] * 4 + [(p.CONTEXT_KERNEL, kernel)])
        data.sample(pid=7, tid=chance.choice([7, 7, 7, 8, 39]), time=time, callchain=[marker, *chain])
        expected += "\n"
        for address in chain:
            expected += f"\t{address:16x} {names[address]}\n"
            if names[address] in stop:
                break
        expected += "\n"
    assert script(data, "-F", "ip,sym", *stop) == expected


def test_output_does_not_depend_on_threads(script, scene):
    data = scene.recording(("cycles", CHAINED, {}))
    for time in range(1, 20_000):
        data.sample(pid=7, tid=7 + time % 2, time=time, callchain=[0x401000 + time % 16, 0x500000 + time])
    text = script(data, "-j", "1", like_perf=False)
    assert text.count("\n") == 4 * 19_999 and text == script(data, "-j", "4", like_perf=False)
