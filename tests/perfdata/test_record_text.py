"""--show-*-events, --header and -D."""

import os

import pytest
from support import perfdata as pd
from support.recordings import everything

SHOW_ALL = [
    f"--show-{kind}-events" for kind in "task mmap switch namespace cgroup lost bpf text-poke".split()
]

RECORDS = """\
PERF_RECORD_COMM exec: app:7/7
PERF_RECORD_MMAP2 7/7: [0x400000(0x1000) @ 0x1000 08:01 12 3]: r-xp /opt/app
PERF_RECORD_MMAP2 7/7: [0x500000(0x1000) @ 0 <0001020304050607>]: r-xp /opt/libshort.so
PERF_RECORD_MMAP 7/7: [0x600000(0x1000) @ 0]: x /opt/old.so
PERF_RECORD_FORK(7:8):(7:7)
PERF_RECORD_SWITCH OUT preempt
PERF_RECORD_SWITCH_CPU_WIDE IN           prev pid/tid:     9/10
PERF_RECORD_NAMESPACES 7/7 - nr_namespaces: 7
[0/net: 4/0xf0000000, 1/uts: 4/0xf0000001, 2/ipc: 4/0xf0000002, 3/pid: 4/0xf0000003,
4/user: 4/0xf0000004, 5/mnt: 4/0xf0000005, 6/cgroup: 4/0xf0000006]
PERF_RECORD_CGROUP cgroup: 5 /user.slice
PERF_RECORD_KSYMBOL addr ffffffffc0001000 len 64 type 1 flags 0x0 name bpf_prog_1234_probe
PERF_RECORD_BPF_EVENT type 1, flags 0, id 42
PERF_RECORD_TEXT_POKE ffffffff81000010  old len 18 new len 18
Old bytes: 00 01 02 03 04 05 06 07 08 09 0a 0b 0c 0d 0e 0f
Old bytes: 10 11
New bytes: 90 90 90 90 90 90 90 90 90 90 90 90 90 90 90 90
New bytes: 90 90
PERF_RECORD_LOST lost 17
"""

HEADER = """\
# captured on    : Tue Nov 14 22:13:20 2023
# hostname : builder
# total memory : 8388608 kB
# cmdline : perf record it\\'s
# sibling dies    : 0-3
# CPU 2: Core ID 1, Die ID 0, Socket ID 0
# node0 meminfo  : total = 8388608 kB, free = 4194304 kB
# pmu mappings: cpu = 4, software = 1
# group: pair{cpu-clock,faults}
#  L2 Unified             256K [0-1]
# sample duration :      2.502 ms
#    0 [768M]: 0-2,4-5,64
# cpu pmu capabilities: branches=32, max_precise=3
# reference time: 2023-11-14 22:13:20.123456 = 1700000000.123456 (TOD) = 1.000000007 (monotonic)
# cpu_core cpu list : 0-3
# intel_pt pmu capabilities: psb_cyc=1
"""

DUMP = """\
... scale: 0.500000
... id: 200  idx: 1  cpu: -1  tid: 7
.....  0: 0000000000400020 -> 0000000000400030 9 cycles M    0 CALL SPEC_WRONG_PATH
.... CX    0x0000000000000002
... weight: 5,0x6,0x7
.. code page size: 2M
... thread: app:8
...... dso: /opt/app
..... id 000000000000012c, value 0000000000000004, lost 0
"""


def stripped(text):
    return [line.strip() for line in text.splitlines()]


def missing(expected, text):
    return [line for line in stripped(expected) if line not in stripped(text)]


@pytest.fixture
def path(tmp_path):
    path = everything().write(tmp_path / "data")
    os.utime(path, (1_700_000_000, 1_700_000_000))
    return path


def test_shown_records(retread, path):
    assert stripped(retread("script", "-i", path, "-G", "-F", "period", *SHOW_ALL))[:19] == stripped(RECORDS)


def test_header(retread, path):
    text = retread("script", "-i", path, "--header-only", "-I")
    assert not missing(HEADER, text)
    assert (
        "faults, , id = { 300 }, type = 1 (software), size = 136, config = 0x2 (PERF_COUNT_SW_PAGE_FAULTS)"
        in text
    )
    assert "# CACHE info available, use -I to display\n" in retread("script", "-i", path, "--header-only")


def test_a_big_endian_header_says_the_same(retread, tmp_path):
    texts = [
        retread("script", "-i", everything(big).write(tmp_path / "data"), "--header-only", "-I")
        for big in (False, True)
    ]
    assert "precise_ip = 3" in texts[1] and texts[0].splitlines()[2:] == texts[1].splitlines()[2:]


def test_dump(retread, path):
    text = retread("script", "-i", path, "-D")
    assert not missing(DUMP, text)
    assert ".  0000:  44 00 00 00 00 00 08 00                          D.......        \n" in text
    assert "PERF_RECORD_CPU_MAP: 0-1,3\n" in text and "PERF_RECORD_THREAD_MAP nr: 2 threads: 7, 8\n" in text
    assert text.count("PERF_RECORD_SAMPLE(") == 4  # each once, however many counters moved


@pytest.mark.parametrize("form", [{}, {"pipe": True}, {"compress": 81}], ids=str)
@pytest.mark.parametrize(
    "options",
    [SHOW_ALL, ["--show-round-events"], ["--header"], ["--header", "-I"], ["-D"]],
    ids=lambda o: o[-1],
)
def test_perf_prints_the_same(reference, tmp_path, form, options):
    arguments = ("script", "-i", everything().write(tmp_path / "data", **form), *options)
    assert reference(*arguments)


def test_control_characters_in_names_are_escaped(retread, tmp_path):
    name = "a\033[2J\rb"
    data = pd.Recording()
    data.event(name)
    data.feature("CMDLINE", data.pack("I", 1) + data.string(name))
    data.feature("HOSTNAME", data.string(name))
    data.pmus(**{name: 0})
    data.comm(7, name)
    data.mmap(7, 0x1000, 0x1000, name)
    data.record("CGROUP", data.words([1]) + pd.terminated(name))
    data.ksymbol(0x2000, 8, name)
    data.sample(pid=7, ip=0x1000)
    text = retread("script", "-i", data.write(tmp_path / "data"), "--header", "-D", *SHOW_ALL)
    assert "\033" not in text and "PERF_RECORD_COMM: a\\x1b[2J\\x0db:7/7" in text
