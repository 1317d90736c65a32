"""Recordings that have one of everything, for tests of the reader and as seeds for fuzzing."""

from support import perfdata as pd

EVERY_FIELD = (1 << 25) - 1 & ~pd.WEIGHT & ~pd.AUX & ~pd.READ
BASIC = pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME | pd.CPU | pd.PERIOD


def add_features(data):
    def strings(*texts):
        return data.pack("I", len(texts)) + b"".join(map(data.string, texts))

    def capabilities(**values):
        return data.pack("I", len(values)) + b"".join(
            data.string(k) + data.string(v) for k, v in values.items()
        )

    data.build_id("/opt/app", bytes(range(20)))
    data.build_id("/opt/libshort.so", bytes(range(8)))
    data.feature("VERSION", data.string("6.12.1"))
    data.feature("CPUDESC", data.string("Made-up CPU"))
    data.feature("CPUID", data.string("GenuineIntel,6,85,4"))
    data.feature("TOTAL_MEM", data.words([8 << 20]))
    data.feature("CMDLINE", strings("perf", "record", "it's"))
    ids = data.pack("I" * 8, 0, 0, 0, 0, 1, 0, 1, 0)
    dies = strings("0-3") + data.pack("IIII", 0, 0, 0, 0)
    data.feature("CPU_TOPOLOGY", strings("0-3") + strings("0-1", "2-3") + ids + dies)
    data.feature("NUMA_TOPOLOGY", data.pack("IIQQ", 1, 0, 8 << 20, 4 << 20) + data.string("0-3"))
    data.feature("BRANCH_STACK")
    data.pmus(cpu=4, software=1)
    cache = data.pack("IIIIII", 1, 1, 2, 64, 512, 8) + b"".join(map(data.string, ["Unified", "256K", "0-1"]))
    data.feature("CACHE", cache)
    data.feature("SAMPLE_TIME", data.words([1_000_001_000, 1_002_503_000]))
    data.feature("MEM_TOPOLOGY", data.words([1, 128 << 20, 1, 0, 70, 70, 0b110111, 0b1]))
    data.feature("CLOCKID", data.words([1]))
    data.feature("CPU_PMU_CAPS", capabilities(branches="32", max_precise="3"))
    data.feature("CLOCK_DATA", data.pack("IIQQ", 1, 1, 1_700_000_000_123_456_789, 1_000_000_007))
    data.feature("HYBRID_TOPOLOGY", data.pack("I", 1) + data.string("cpu_core") + data.string("0-3"))
    data.feature("PMU_CAPS", data.pack("I", 1) + capabilities(psb_cyc="1") + data.string("intel_pt"))


def add_tool_records(data):
    data.record("TIME_CONV", data.words([31, 1 << 30, 5, 7, 0xFFFF]) + bytes([1, 0, 0, 0, 0, 0, 0, 0]))
    data.record("ID_INDEX", data.words([2, 100, 0, 0, 7, 200, 1, -1, 7]))
    data.record("EVENT_UPDATE", data.words([0, 100]) + pd.terminated("msec"))
    data.record("EVENT_UPDATE", data.words([1, 100]) + data.pack("d", 0.5))
    data.record("THREAD_MAP", data.words([2, 7, 0, 0, 8, 0, 0]))
    data.record("CPU_MAP", data.pack("HHHHHxxxxxx", 0, 3, 0, 1, 3))
    data.record("FINISHED_INIT")


def add_kernel_records(data, time):
    who = {"pid": 7, "cpu": 2}
    data.comm(7, "app", exec=True, time=time)
    data.mmap(7, 0x400000, 0x1000, "/opt/app", 0x1000, device=(8, 1), inode=12, generation=3, time=time + 1)
    data.mmap(7, 0x500000, 0x1000, "/opt/libshort.so", build_id=bytes(range(8)), time=time + 2)
    data.mmap(7, 0x600000, 0x1000, "/opt/old.so", old=True, time=time + 3)
    data.fork(7, 7, tid=8, time=time + 4)
    data.switch(True, preempt=True, time=time + 5, **who)
    data.switch(False, other=(9, 10), time=time + 6, **who)
    links = [word for inode in range(7) for word in (4, 0xF0000000 + inode)]
    data.record("NAMESPACES", data.pack("IIQ", 7, 7, 7) + data.words(links), time=time + 7, **who)
    data.record("CGROUP", data.words([5]) + pd.terminated("/user.slice"), time=time + 8, **who)
    data.ksymbol(0xFFFFFFFFC0001000, 0x40, "bpf_prog_1234_probe", time=time + 9, **who)
    data.record("BPF_EVENT", data.pack("HHI", 1, 0, 42) + b"tagtagta", time=time + 10, **who)
    data.text_poke(0xFFFFFFFF81000010, bytes(range(18)), b"\x90" * 18, time=time + 11, **who)
    data.record("LOST", data.words([100, 17]), time=time + 12, **who)
    data.record("LOST_SAMPLES", data.words([3]), time=time + 13, **who)
    data.record("THROTTLE", data.words([time + 14, 100, 100]), time=time + 14, **who)
    data.itrace_start(7, time=time + 15)
    data.aux(0, 0x100, 1, time=time + 16, **who)
    data.record("AUX_OUTPUT_HW_ID", data.words([0x10]), time=time + 17, **who)


def everything(big_endian=False):
    """Every feature, every type of record but those of a trace, and every field of a sample."""
    data = pd.Recording(big_endian=big_endian)
    layout = {"read_format": pd.FORMAT_ID | pd.FORMAT_GROUP | pd.FORMAT_ENABLED | pd.FORMAT_LOST}
    full = data.event(
        "cycles:P",
        EVERY_FIELD,
        precise_ip=3,
        branch_sample_type=pd.BRANCH_ANY | pd.BRANCH_HW_INDEX,
        sample_regs_user=0b101,
        sample_regs_intr=0b11 << 7,
        sample_stack_user=16,
        **layout,
    )
    leader = data.event("cpu-clock", BASIC | pd.READ, type=pd.SOFTWARE, **layout)
    data.event("faults", BASIC | pd.READ, type=pd.SOFTWARE, config=2, **layout)
    data.groups(("pair", 1, 2))
    add_features(data)
    add_tool_records(data)
    add_kernel_records(data, 1_000_000_000)
    branches = [(0x400020, 0x400030, {"cycles": 9, "mispred": 1, "type": 4, "spec": 1}), (0x400008, 0x500010)]
    data.sample(
        full,
        pid=7,
        tid=8,
        cpu=1,
        time=1_000_001_000,
        ip=0x400010,
        addr=0x7000,
        period=99,
        callchain=[pd.CONTEXT_USER, 0x400010, 0x500020],
        raw=b"raw!",
        branches=branches,
        user_regs=[1, 2],
        intr_regs=[3, 4],
        weight=5 | 6 << 32 | 7 << 48,
        data_src=0x68100142,
        transaction=2,
        phys_addr=0x9000,
        cgroup=5,
        data_page_size=4096,
        code_page_size=2 << 20,
    )
    data.round()
    for step, counters in enumerate([[(200, 10), (300, 0)], [(200, 25), (300, 4)], [(200, 25), (300, 4)]]):
        data.sample(leader, pid=7, time=1_002_501_000 + 1000 * step, ip=0x500010, counters=counters)
    data.exit(7, time=1_003_000_000)
    data.round()
    return data


def off_cpu_data(data, thread, period, addresses, cgroup=0):
    """The raw data of an off-CPU sample. THREAD has the lower and the upper half of its first word."""
    chain = [pd.CONTEXT_USER, *addresses]
    return data.words([thread[0] | thread[1] << 32, period, len(chain), *chain, cgroup])


def since_6_12(big_endian=False):
    """The records and fields that later versions of perf added."""
    data = pd.Recording(big_endian=big_endian, attr_size=176)
    fields = BASIC | pd.CALLCHAIN | pd.READ | pd.REGS_USER | pd.WEIGHT
    flags = {"inherit": 1, "defer_callchain": 1, "defer_output": 1}
    clock = data.event("cycles", fields, read_format=pd.FORMAT_ID, sample_regs_user=0b11, **flags)
    off_cpu = data.event("offcpu-time", BASIC | pd.RAW, type=pd.SOFTWARE, config=10)
    for number in (32, 33, 34):
        data.feature(number, bytes(8))
    data.bpf_metadata("bpf_prog_1234_probe", version='"1.0"')
    data.record("SCHEDSTAT_CPU", data.pack("QIHH", 1, 0, 17, 0) + bytes(48))
    data.record("SCHEDSTAT_DOMAIN", data.pack("QIHH", 1, 0, 17, 0) + bytes(48))
    data.comm(7, "app", time=1)
    vectors = [2, 2, 1, 1, 11, 12, 21, 22, 31]  # two of two words, and a predicate of one
    chain = [pd.CONTEXT_USER_DEFERRED, 9]
    data.sample(
        clock,
        pid=7,
        time=2,
        counters=[(100, 5)],
        callchain=chain,
        abi=6,
        user_regs=[1, 2, *vectors],
        weight=8,
    )
    data.deferred_callchain(9, [0x400010, 0x400020], pid=7, time=3)
    data.sample(off_cpu, time=4, raw=off_cpu_data(data, (7, 7), 1000, [0x400030]))
    return data
