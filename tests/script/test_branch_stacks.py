"""The brstack fields."""

import random
import re
from itertools import accumulate

import pytest
from support import perfdata as p

BRANCHES = p.IP | p.TID | p.TIME | p.BRANCH_STACK
ANY = {"branch_sample_type": p.BRANCH_ANY}
CALL, RETURN, LOOP = (0x401001, 0x40100C), (0x40100F, 0x401006), (0x401008, 0x401001)
KERNEL_ADDRESS = 0xFFFFFFFF81000100
STARTS = [0x401000, 0x401001, 0x401006, 0x401008, 0x40100A, 0x40100B, 0x40100C, 0x40100F]


def stack(scene, *oldest_first, ip=0x40100F, attr=ANY):
    data = scene.recording(("cycles", BRANCHES, attr))
    data.sample(pid=7, time=1, ip=ip, branches=oldest_first[::-1])
    return data


@pytest.fixture
def loop(scene):
    return stack(
        scene,
        (*RETURN, {"predicted": 1, "cycles": 5, "type": 6}),
        (*LOOP, {"mispred": 1, "cycles": 16, "in_tx": 1, "spec": 3}),
        (*CALL, {"type": 15, "new_type": 1}),
    )


def test_entries(script, loop):
    flags = ["/-/-/-/0/FAULT_DATA/- ", "/M/X/-/16//SPEC_CORRECT_PATH ", "/P/-/-/5/RET/- \n"]

    def line(*pairs):
        return "".join(map(str.__add__, pairs, flags))

    assert script(loop, "-F", "brstack") == line(
        " 0x401001/0x40100c", " 0x401008/0x401001", " 0x40100f/0x401006"
    )
    assert script(loop, "-F", "brstacksym") == line(
        "main+0x1/leaf+0x0", "main+0x8/main+0x1", "leaf+0x3/main+0x6"
    )
    assert script(loop, "-F", "brstack,dso").startswith(" 0x401001 (PROG)/0x40100c (PROG)/-/")


@pytest.mark.parametrize("target", [0, 0x401001, 0x40100A])
def test_the_flow_passes_a_branch_that_was_not_taken(script, scene, target):
    data = stack(scene, RETURN, (0x401008, target, {"predicted": 1, "not_taken": 1}), ip=0x40100B)
    assert script(data, "-F", "brstack", like_perf=False).split()[0] == f"0x401008/{target:#x}/PN/-/-/0//-"
    listed = re.findall(r"^\t(\w{16})", script(data, "-F", "brstackinsn", like_perf=False), re.M)
    assert [int(address, 16) for address in listed] == [0x40100F, 0x401006, 0x401008, 0x40100A, 0x40100B]
    assert '"not_taken":true' in script(data, "-F", "brstack", "--format", "jsonl", like_perf=False)


def test_offsets_replace_addresses_only_without_symbols(script, scene):
    data = stack(scene, (0x401001, 0x800010))
    data.mmap(7, 0x800000, 0x1000, "/nowhere/lib.so", offset=0x2000)
    assert script(data, "-F", "brstackoff") == " 0x401001/0x2010/-/-/-/0//- \n"


def test_offsets_replace_addresses_until_a_sample_is_in_the_file(script, scene):
    data = stack(scene, CALL, ip=0x900000)
    data.sample(pid=7, time=2, ip=0x401000)
    data.sample(pid=7, time=3, ip=0x900000, branches=[CALL])
    pairs = [entry.split("/")[:2] for entry in script(data, "-F", "brstackoff").split()]
    assert pairs == [["0x1001", "0x100c"], ["0x401001", "0x40100c"]]


def test_instructions(script, loop):
    assert script(loop, "-F", "brstackinsn").split("\n") == [
        "",
        "\tleaf+3:",
        "\t000000000040100f\tinsn: c3                      \t# PRED 5 cycles [5]",
        "\tmain+6:",
        "\t0000000000401006\tinsn: ff c9 ",
        "\t0000000000401008\tinsn: 75 f7                   \t# MISPRED INTX 16 cycles [21] 0.12 IPC",
        "\t0000000000401001\tinsn: e8 06 00 00 00          \t#",
        "\tleaf:",
        "\t000000000040100c\tinsn: 83 c0 01 ",
        "\t000000000040100f\tinsn: c3 ",
        "",
        "",
    ]


def test_lengths_lines_and_limit(script, loop):
    assert script(loop, "-F", "ip,srcline,brstackinsnlen", "--max-blocks", "1").split("\n")[2:6] == [
        "\tmain+8:\tprog.c:4",
        "\t0000000000401008\tinsn: 75 f7                   \tilen: 2\t srcline: prog.c:4"
        "\t# MISPRED INTX 16 cycles [16]",
        "\t0000000000401001\tinsn: e8 06 00 00 00          \tilen: 5\t srcline: prog.c:3\t#",
        "\tleaf:\tprog.c:8",
    ]
    shown = [
        line.split()[0] for line in script(loop, "-F", "ip,srccode,brstackinsn").split("\n") if "|" in line
    ]
    assert shown == ["|8", "|4", "|3", "|8"]


def test_disassembly(script, loop):
    lines = script(loop, "-F", "brstackdisasm", like_perf=False).split("\n")
    assert lines[4:7] == [
        "\t0000000000401006\tdec %ecx",
        "\t0000000000401008\tjne 401001 <main+0x1>         \t# MISPRED INTX 16 cycles [21] 0.12 IPC",
        "\t0000000000401001\tcall 40100c <leaf>            \t#",
    ]
    assert script(loop, "-F", "brstackinsn", "--xed", like_perf=False).split("\n") == lines


def test_code_that_does_not_fit_the_stack(script, scene):
    inside_the_call = stack(scene, LOOP, (0x401003, 0x40100C))
    assert "\tmismatch of LBR data and executable\n" in script(inside_the_call, "-F", "brstackinsn")
    lagging = stack(scene, LOOP, ip=0x401006)
    assert script(lagging, "-F", "brstackinsn").endswith("e8 06 00 00 00 \n\t... not reaching sample ...\n\n")


def test_a_filtered_visit_to_the_kernel_is_bridged(script, scene):
    data = stack(scene, RETURN, (KERNEL_ADDRESS, 0x401008), LOOP, ip=0x401001)
    addresses = [line[11:17] for line in script(data, "-F", "brstackinsn").split("\n") if "insn" in line]
    assert addresses == ["40100f", "401006", "401008", "401001"]


@pytest.mark.parametrize(
    "branches, ip, detail, summary",
    [
        (
            [CALL, (KERNEL_ADDRESS, 0x40100C)],
            0x40100C,
            "40100c-ffffffff81000100 transfers between",
            "and user",
        ),
        ([CALL, (0x409000, 0x40100C)], 0x40100C, "block 40100c-409000 (32756) too long to dump", "too long"),
        ([CALL], 0x409000, "brstack does not reach to final jump (40100c-409000)", "reach the sample"),
        (
            [(0x401001, 0x900000), (0x900010, 0x40100C)],
            0x40100C,
            "cannot resolve 900000-900010",
            "no mapping",
        ),
        (
            [(0x401001, 0x800000), (0x800010, 0x40100C)],
            0x40100C,
            "fetch code for block at 800000-",
            "be read",
        ),
    ],
)
def test_missing_blocks_are_explained(script, retread, scene, branches, ip, detail, summary):
    data = stack(scene, *branches, ip=ip)
    data.mmap(7, 0x800000, 0x1000, "/nowhere/lib.so")
    assert "\t0000000000401001\t" in script(data, "-F", "brstackinsn")
    assert summary in retread.run(*script.arguments(data, ["-F", "brstackinsn"])).stderr
    assert detail in retread.run(*script.arguments(data, ["-F", "brstackinsn", "-v"])).stderr


def test_a_branch_filter_is_refused(script, scene):
    data = stack(scene, CALL, attr={"branch_sample_type": 1 << 4})
    assert "non all-branch filter set" in script.error(data, "-F", "brstackinsn")


def test_branch_counters(script, scene):
    counted = {"branch_sample_type": p.BRANCH_ANY | p.BRANCH_COUNTERS}
    data = scene.recording(
        ("branches", BRANCHES | p.IDENTIFIER, counted), ("misses", BRANCHES | p.IDENTIFIER, counted)
    )
    data.groups(("pair", 0, 2))
    capabilities = ["branch_counter_nr", "4", "branch_counter_width", "2"]
    data.feature("CPU_PMU_CAPS", data.pack("I", 2) + b"".join(map(data.string, capabilities)))
    data.sample(pid=7, time=1, ip=LOOP[0], branches=[LOOP, RETURN], branch_counters=[0b0110, 0b0001])
    lines = script(data, "-F", "brstackinsn,brcntr").split("\n")
    assert lines[:3] == ["# Branch counter abbr list:", "# branches = A", "# misses = B"]
    assert [line.split("\t")[3] for line in lines if "br_cntr" in line] == ["br_cntr: A", "br_cntr: AAB"]


@pytest.mark.parametrize(
    "fields", ["brstackinsn", "ip,brstackinsnlen,srcline,srccode", "brstacksym,dso,dsoff"]
)
def test_random_stacks_agree_with_perf(script, scene, fields):
    rng = random.Random(fields)
    data = scene.recording(("cycles", BRANCHES, ANY))

    def address():
        return rng.choice(STARTS * 4 + [0, KERNEL_ADDRESS, 0x900000])

    for time in range(1, 400):
        flags = [{"cycles": rng.randrange(40), "abort": rng.random() < 0.1} for _ in range(rng.randrange(6))]
        data.sample(
            pid=7, time=time, ip=rng.choice(STARTS), branches=[(address(), address(), f) for f in flags]
        )
    assert script(data, "-F", fields).count("\n") >= 399


@pytest.mark.parametrize("count", [39, 40, 41, 81])
def test_long_stacks_with_large_cycle_counts(script, scene, count):
    cycles = [3**index % 1201 for index in range(count)]
    data = stack(scene, *((0x401008, 0x401006, {"cycles": each}) for each in cycles), ip=0x401006)
    text = script(data, "-F", "brstackinsn")
    assert re.findall(r"# (\d+) cycles \[(\d+)\]", text) == [
        (str(each), str(total)) for each, total in zip(cycles, accumulate(cycles), strict=True)
    ]
    assert re.findall(r"(\S+) IPC", text) == [f"{2 / each:.2f}" for each in cycles[1:]]
    assert text.endswith("IPC\n\t0000000000401006\tinsn: ff c9 \n\n")
