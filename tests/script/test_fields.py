"""Choosing fields, and the text of each."""

import random

import pytest
from support import perfdata as p

BASIC = p.IP | p.TID | p.TIME | p.CPU | p.PERIOD
SOFTWARE = {"type": p.SOFTWARE}


def one_sample(scene, sample_type=BASIC, attr=None, name="cycles", **values):
    data = scene.recording((name, sample_type, attr or {}))
    data.sample(
        **{"pid": 7, "tid": 8, "cpu": 2, "time": 12_345_678_901, "ip": 0x401006, "period": 99} | values
    )
    return data


@pytest.fixture
def mixed(scene):
    data = scene.recording(
        ("cycles", BASIC | p.IDENTIFIER, {}), ("cpu-clock", BASIC | p.IDENTIFIER, SOFTWARE)
    )
    for time, event in enumerate(data.events, 1):
        data.sample(event, pid=7, time=time * 10**9, ip=0x40100C)
    return data


@pytest.mark.parametrize(
    "options, expected",
    [
        (
            "",
            "          worker       8 [002]    12.345678:         99 cycles: "
            "           401006 main+0x6 (PROG)",
        ),
        ("-F ip", "           401006"),
        ("-F sym,ip", "           401006 main"),
        ("-F pid,tid,time --ns", "      7/8          12.345678901: "),
        ("-F pid,misc", "      7 U     "),
        ("-F comm,cpu -L", "  worker   2 "),
        ("-F ip,dsoff", "           401006 (PROG+0x1006)"),
        ("-F ip,srcline", "           401006\n  prog.c:4"),
        ("-F ip,srccode", "           401006\n|4            while (--count);"),
        ("-F ip,insn,insnlen", "           401006 ilen: 2 insn: ff c9"),
        ("-F tid,flags,ipc,synth,machine_pid,vcpu", "      8 " + " " * 24),
        ("-F -comm,-tid,-cpu,-time,-dso,-symoff", "        99 cycles:            401006 main"),
        ("-F tid,ip -F +sym -F -tid", "           401006 main"),
    ],
)
def test_fields(script, scene, options, expected):
    assert script(one_sample(scene), *options.split()) == expected + "\n"


def test_disassembly_names_the_target(script, scene):
    data = one_sample(scene, ip=0x401001)
    assert script(data, "-F", "ip,disasm", like_perf=False) == "           401001\t\tcall 40100c <leaf>\n"
    data = one_sample(scene, ip=0x40100C)
    assert script(data, "-F", "ip,insn", "--xed", like_perf=False).endswith("\t\tadd $0x1,%eax\n")
    assert script(data, "-F", "ip,disasm", "-M", "intel", like_perf=False).endswith("\t\tadd eax,0x1\n")


def test_full_source_path(script, scene):
    assert script(one_sample(scene), "-F", "ip,srcline", "--full-source-path").endswith("\n  PROG.c:4\n")


def test_places_without_symbol_or_line(script, scene):
    data = one_sample(scene, ip=0x999)
    data.sample(pid=7, time=2 * 10**10, ip=0xFFFFFFFF81000110, misc=p.KERNEL)
    assert script(data, "-F", "ip,sym,symoff,dso,srcline").splitlines() == [
        "              999 [unknown] ([unknown])",
        " ffffffff81000110 schedule+0x10 ([kernel.kallsyms])",
        "  [kernel.kallsyms][ffffffff81000110]",
    ]


def test_source_code_is_shown_once_for_each_thread(script, scene):
    data = scene.recording(("cycles", BASIC, {}))
    for time, (tid, ip) in enumerate([(7, 0x401006), (7, 0x401008), (8, 0x401008), (7, 0x40100C)], 1):
        data.sample(pid=7, tid=tid, time=time, ip=ip)
    lines = script(data, "-F", "ip,srccode").splitlines()
    assert [line.split()[0] for line in lines] == "401006 |4 401008 401008 |4 40100c |8".split()


def test_type_prefixes(script, mixed):
    assert script(mixed, "-F", "hw:ip", "-F", "sw:event") == "           40100c\ncpu-clock: \n"
    assert script(mixed, "-F", "event", "-F", "sw:") == "   cycles: \n"
    assert script(mixed, "-F", "event", "-F", "hw:+tid") == "      7    cycles: \ncpu-clock: \n"


def test_a_later_list_overrides_with_a_warning(script, retread, mixed):
    done = retread.run(*script.arguments(mixed, ["-F", "sw:comm", "-F", "tid"]))
    assert done.stdout == "      7 \n      7 \n"
    assert "Overriding previous field request for all events." in done.stderr


@pytest.mark.parametrize(
    "fields, message",
    [
        ("", "Cannot set fields to 'none' for all event types."),
        ("nonsense", "Invalid field requested: 'nonsense'"),
        ("gpu:ip", "Invalid event type"),
        ("ip,+sym", "Cannot mix +-field with overridden fields"),
        ("hw:trace", "'trace' not valid for hardware events."),
        ("trace:", "tracepoint events do not exist."),
        ("addr", "Samples for 'cycles' event do not have ADDR attribute set. Cannot print 'addr' field."),
        ("+uregs", "do not have UREGS attribute set. Cannot print 'uregs' field."),
        ("+cgroup", "perf record --all-cgroups"),
        ("ip,symoff", "Display of offsets requested but symbol is not"),
        ("tid,srcline", "Display of source line number requested but sample IP is not"),
        ("+brstackinsn", "non all-branch filter set\nHint: run 'perf record -b ...'"),
        ("+brcntr", "Display of branch counter requested but it's not enabled"),
        ("+tod", "Can't provide 'tod' time, missing clock data."),
    ],
)
def test_refused_fields(script, scene, fields, message):
    assert message in script.error(one_sample(scene), "-F", fields)


@pytest.mark.parametrize(
    "fields, message", [("comm,sym", "Add 'ip' or 'addr'"), ("+metric", "'metric' is not")]
)
def test_fields_refused_unlike_perf(script, scene, fields, message):
    assert message in script.error(one_sample(scene), "-F", fields, like_perf=False)


def test_defaults_that_the_event_lacks_are_dropped(script, scene):
    data = one_sample(scene, p.IP | p.TID)
    assert script(data) == "          worker       8       1000 cycles:            401006 main+0x6 (PROG)\n"


def test_time_of_day(script, scene):
    data = one_sample(scene)
    data.feature("CLOCK_DATA", data.pack("IIQQ", 1, 1, 1_700_000_000 * 10**9, 20 * 10**9))
    assert script(data, "-F", "tod") == "2023-11-14 22:13:12.345678 \n"
    assert script(data, "-F", "tod", "--ns") == "2023-11-14 22:13:12.345678901 \n"


def test_relative_times(script, scene):
    data = scene.recording(("cycles", BASIC, {}))
    for time in (5_000_000, 7_000_000, 7_500_000):
        data.sample(pid=7, time=time)
    assert script(data, "-F", "time", "--reltime").split() == ["0.000000:", "0.002000:", "0.002500:"]
    assert script(data, "-F", "time", "--deltatime").split() == ["0.000000:", "0.002000:", "0.000500:"]
    assert "exclude each other" in script.error(data, "--reltime", "--deltatime")


def test_memory_fields_are_the_default_of_raw_events(script, scene):
    sample_type = p.IP | p.TID | p.ADDR | p.DATA_SRC | p.WEIGHT_STRUCT | p.PHYS_ADDR | p.DATA_PAGE_SIZE
    values = {"addr": 0xBEEF, "data_src": 0x1A68100142, "weight": 3 << 48 | 2 << 32 | 41, "phys_addr": 0xFEED}
    data = one_sample(
        scene, sample_type | p.CODE_PAGE_SIZE, {"type": p.RAW_EVENT}, data_page_size=1 << 30, **values
    )
    assert script(data, "-F", "-comm,-tid,-period,-event,-dso,-symoff,-sym") == (
        "            beef      1a68100142 |OP LOAD|LVL RAM hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A"
        "              41               2               3           401006            feed 1024M N/A\n"
    )


def test_random_data_sources(script, scene):
    rng = random.Random(3)
    data = scene.recording(("loads", BASIC | p.DATA_SRC, {}))
    for time in range(1, 500):
        sparse = rng.getrandbits(43) & rng.getrandbits(43) & rng.getrandbits(43)
        # perf overruns its buffer if many bits of one group are set.
        levels_and_snoops = 0x7FF << 8 | 0x1F << 19 | 0xF << 29
        value = sparse & ~levels_and_snoops | 1 << rng.randrange(8, 33) | rng.randrange(5) << 43
        data.sample(pid=7, time=time, data_src=value & ~(1 << 37 if value >> 43 else 0))
    widths = [len(line) for line in script(data, "-F", "data_src").splitlines()]
    assert widths == sorted(widths) and widths[-1] == 99


def test_registers(script, scene):
    attr = {"sample_regs_intr": 0b11, "sample_regs_user": 1 << 7 | 1 << 8}
    data = one_sample(
        scene, BASIC | p.REGS_INTR | p.REGS_USER, attr, intr_regs=[1, 0xFF], user_regs=[0x7F00, 2]
    )
    assert script(data, "-F", "iregs,uregs") == " ABI:2    AX:0x1    BX:0xff  ABI:2    SP:0x7f00    IP:0x2 \n"


def test_cgroup(script, scene):
    data = one_sample(scene, BASIC | p.CGROUP, cgroup=5)
    data.record("CGROUP", data.words([5]) + p.terminated("/system.slice"), time=1)
    data.sample(pid=7, time=2 * 10**10, cgroup=6)
    assert script(data, "-F", "cgroup") == " /system.slice\n unknown\n"


def test_bpf_output(script, scene):
    data = one_sample(scene, BASIC | p.RAW, SOFTWARE | {"config": 10}, raw=b"hello, bpf\0")
    assert script(data).split("\n")[1:] == [
        "      BPF output: 0000: 68 65 6c 6c 6f 2c 20 62  hello, b",
        "                  0008: 70 66 00 00              pf..    ",
        '      BPF string: "hello, bpf"',
        "",
        "",
    ]


def test_page_faults_name_their_address(script, scene):
    data = one_sample(scene, BASIC | p.ADDR, SOFTWARE | {"config": 2}, addr=0x40100D)
    assert script(data, "-F", "addr,sym,symoff") == "          40100d leaf+0x1\n"


def test_branch_samples(script, scene):
    attr = {"config": 4, "sample_period": 1}
    data = one_sample(scene, p.IP | p.TID | p.ADDR, attr, name="branches:u", ip=0x401001, addr=0x40100C)
    assert script(data) == (
        "          worker       8          1 branches:u:            401001 main+0x1 (PROG) =>"
        "           40100c leaf+0x0 (PROG)\n"
    )
    expected = "           401001 =>           40100c\n  prog.c:3 insn: e8 06 00 00 00\n"
    assert script(data, "-F", "ip,addr,srcline,insn") == expected


def test_control_characters_in_names_are_escaped(script, scene):
    data = one_sample(scene, name="a\x1b[2Jb")
    data.comm(7, "x\ny", tid=8, time=5)
    assert script(data, "-F", "comm,event", like_perf=False).split() == ["x\\x0ay", "a\\x1b[2Jb:"]
