"""The samples that SPE records become, and their fields."""

import json
from collections import Counter

import pytest
from annotate.listings import numbers, parse
from support import spe
from support.arm_programs import MAIN, PID, WORK, lines
from support.machine import needs_llvm
from support.spe import BRANCH, LOAD, STORE, random_records, record
from support.toolchain import needs

ALL_FIELDS = ("-F", "+pid,+addr,+data_src,+weight,+phys_addr,+misc", "--ns")
MISSES = spe.L1D_ACCESS | spe.L1D_REFILL | spe.TLB_ACCESS | spe.TLB_WALK | spe.LLC_ACCESS | spe.LLC_MISS


@pytest.fixture(params=["as_perf", "perf"])
def tool(request):
    """Both programs in turn. That perf gives the expected value checks the generator."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def three(recording, path):
    """A load that misses everything, a mispredicted call, and a store that hits."""
    load = {"data": 0x0B00000000005000, "physical": 0x9000, "source": 0xE, "latency": 300}
    return recording().add(
        record(MAIN, LOAD, MISSES | spe.REMOTE_ACCESS, ticks=25, tid=PID, size=64, **load),
        record(MAIN + 4, BRANCH, spe.MISPREDICTED, ticks=50, tid=PID, target=WORK, latency=17),
        record(WORK, STORE, spe.L1D_ACCESS, ticks=75, tid=PID, data=0x00FF800080000010, latency=4),
    ).write(path)  # fmt: skip


@pytest.mark.parametrize(
    "letters, expected",
    [
        ("f", ["l1d-miss: 401000", "l1d-access: 401000", "l1d-access: 401020"]),
        ("m", ["llc-miss: 401000", "llc-access: 401000"]),
        ("t", ["tlb-miss: 401000", "tlb-access: 401000"]),
        ("a", ["remote-access: 401000"]),
        ("M", ["memory: 401000", "memory: 401020"]),
        ("b", ["branch-miss: 401004"]),
        ("i1i", ["instructions: 401000", "instructions: 401004", "instructions: 401020"]),
        ("i2i", ["instructions: 401004"]),
        ("xe", []),
    ],
)
def test_letters(tool, three, letters, expected):
    assert lines(tool, three, f"--itrace={letters}", "-F", "event,ip") == expected


def test_fields(tool, three):
    assert lines(tool, three, "--itrace=Mb", "-F", "tid,cpu,time,addr,weight,phys_addr") == [
        "70 [000] 1.000001: 5000 300 9000",
        "70 [000] 1.000002: 401020 17 0",
        "70 [000] 1.000003: ffff800080000010 4 0",
    ]
    assert "|OP LOAD|LVL RAM hit|SNP None|TLB Walker miss|" in lines(tool, three, "-F", "data_src")[0]


@pytest.mark.parametrize("letters", [None, "", "=i1i", "=i0i", "=i7iM", "=i1ifmtbaM", "=cr", "=i10usf"])
def test_random_records_print_as_in_perf(reference, recording, path, letters):
    data = recording(midrs=[spe.NEOVERSE_N1] * 3)
    for cpu in range(3):
        records = list(random_records(cpu, 300))
        data.add(*records[:100], cpu=cpu).add(*records[100:], cpu=cpu)
    options = ["script", "-i", data.write(path), *([] if letters is None else [f"--itrace{letters}"])]
    assert reference(*options).count("\n") > 100
    assert reference(*options, *ALL_FIELDS)


@pytest.mark.parametrize("midr", [spe.NEOVERSE_N2, spe.NEOVERSE_V1, spe.KUNPENG_920, 0])
def test_data_sources_depend_on_the_processor(reference, recording, path, midr):
    recording(midrs=[midr]).add(*random_records(midr, 500)).write(path)
    text = reference("script", "-i", path, "--itrace=M", "-F", "data_src")
    assert ("SNP Peer" in text) == (midr in (spe.NEOVERSE_N2, spe.NEOVERSE_V1))


@pytest.mark.parametrize("reader", ["retread", "newest_perf"])
def test_the_newer_header_has_a_processor_for_each_cpu(request, recording, path, reader):
    data = recording(midrs=[0x410FD030, spe.NEOVERSE_N1], version=2)
    for cpu in range(2):
        data.add(record(MAIN, LOAD, spe.L1D_ACCESS, ticks=cpu + 1, tid=PID, data=8, source=8), cpu=cpu)
    first, second = lines(request.getfixturevalue(reader), data.write(path), "--itrace=M", "-F", "data_src")
    assert "|LVL L1 hit|" in first and "|LVL L2 hit|" in second


@pytest.mark.parametrize("form", [{"version": 2}, {"big_endian": True}, {"pipe": True}], ids=str)
def test_other_files_print_the_same(retread, recording, path, form):
    def text(pipe=False, **options):
        recording(**options).add(*random_records(1, 50)).write(path, pipe=pipe)
        return lines(retread, path, "-F", "comm,time,event,ip,sym,addr,data_src,weight")

    assert text(**form) == text() != []


@pytest.mark.parametrize(
    "options", ["--cpu 1", "--tid 80", "--time 1.000005,1.000008", "-S work", "--comms prog", "-F hw:sym,ip"]
)
def test_filters(reference, recording, path, options):
    recording().add(*random_records(1, 200)).add(*random_records(2, 200), cpu=1).write(path)
    assert reference("script", "-i", path, "--itrace=i1iM", *options.split())


def test_the_first_samples_can_be_skipped(retread, three):
    assert lines(retread, three, "--itrace=i1is2", "-F", "ip") == ["401020"]


@pytest.mark.parametrize(
    "letters, message", [("i", "cannot be sampled by time"), ("Mg", "adds no call chains or branch stacks")]
)
def test_letters_that_do_not_apply_get_a_warning(retread, three, letters, message):
    done = retread.run("script", "-i", three, f"--itrace={letters}")
    assert done.returncode == 0 and message in done.stderr
    assert retread.run("script", "-i", three).stderr == ""


def test_the_sampled_instructions_can_be_disassembled(retread, three):
    needs_llvm()
    shown = lines(retread, three, "--itrace=i1i", "-F", "ip,disasm")
    assert [line.split()[1] for line in shown] == ["mov", "bl", "add"]


def test_jsonl(retread, three):
    _, load, branch, _ = map(json.loads, lines(retread, three, "--format=jsonl", "--itrace=Mb", *ALL_FIELDS))
    wanted = {"event": "memory", "time": "1000001000", "addr": "0x5000", "phys_addr": "0x9000", "weight": 300}
    assert wanted.items() <= load.items() and int(load["data_src"], 16)
    assert (branch["event"], branch["sym"], branch["addr"]) == ("branch-miss", "main", "0x401020")


@pytest.mark.parametrize(
    "options, expected",
    [
        ((), ["prog;main 2", "prog;work 1"]),
        (("--itrace=M",), ["prog;main 1", "prog;work 1"]),
        (("--itrace=f",), ["l1d-access;prog;main 1", "l1d-access;prog;work 1", "l1d-miss;prog;main 1"]),
    ],
)
def test_folded(retread, three, options, expected):
    assert lines(retread, three, "--format=folded", *options) == expected


def hits(text):
    """By event, the samples at each address."""
    found = {}
    for listing in parse(text):
        event = listing.heading.partition(" for ")[2].split()[0]
        found.setdefault(event, Counter()).update({at: int(count) for at, count in listing.hot().items()})
    return found


def test_annotate_has_the_samples_of_script(retread, recording, path):
    needs_llvm()
    recording().add(*random_records(1, 400, tids=[PID], kernel=False)).write(path)
    expected = {}
    for event, address in map(str.split, lines(retread, path, "--itrace=i1ifmtbaM", "-F", "event,ip")):
        expected.setdefault(event.rstrip(":"), Counter())[int(address, 16)] += 1
    assert len(expected) == 10 and hits(retread("annotate", "-i", path, "--stdio", "-n")) == expected
    chosen = hits(retread("annotate", "-i", path, "--stdio", "-n", "--itrace=b"))
    assert chosen == {"branch-miss": expected["branch-miss"]}


def test_annotate_has_the_numbers_of_perf(reference, recording, path):
    needs_llvm()
    needs("aarch64-linux-gnu-objdump")
    recording().add(*random_records(1, 400, tids=[PID], kernel=False)).write(path)
    options = ("annotate", "-i", path, "--stdio", "-n")
    ours = numbers(reference.as_perf(*options, "--as-perf"))
    reference.expect(ours, lambda perf: numbers(perf(*options, "--objdump=aarch64-linux-gnu-objdump")))
    assert len(ours) == 18


def test_check_counts_each_record_once(retread, three):
    report = " ".join(retread("check", "-i", three).split())
    assert "Named 3 of 3 samples (100.0%) Trace Arm SPE, 152 bytes Decoded 3 records, 0 gaps" in report
