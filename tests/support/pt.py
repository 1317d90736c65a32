"""Builds Intel PT traces (Intel SDM volume 3, 33.4.2) and recordings that hold them.

    trace = Packets().sync(tsc=1000).begin(0x401000).tnt("TN").tip(0x401020).end()
    data = PtRecording()
    data.add(trace)

The time stamp counter counts nanoseconds, and the crystal clock ticks every CRYSTAL of them.
"""

from support import perfdata as pd

PMU, CRYSTAL, BASE_RATIO = 8, 10, 10
# Bits of the event's config.
EXPLICIT, CYC, POWER, MTC, TSC, NO_RETURN_COMPRESSION, BRANCHES = (1 << n for n in (0, 1, 4, 9, 10, 11, 13))
MTC_PERIOD, CYC_THRESHOLD, EVENTS, NO_TNT = (1 << n for n in (14, 19, 31, 55))
USUAL = EXPLICIT | BRANCHES | TSC | MTC
# How an address is compressed, and which records tell of context switches.
SUPPRESSED, LOW_16, LOW_32, SIGNED_48, LOW_48, FULL = 0, 1, 2, 3, 4, 6
NO_SWITCHES, TRACEPOINT, PER_TASK, CPU_WIDE = range(4)
IDENTITY = pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME | pd.CPU
SCHED_SWITCH = """name: sched_switch
ID: 300
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:pid_t next_pid;\toffset:{offset};\tsize:4;\tsigned:1;

print fmt: "next_pid=%d", REC->next_pid
"""


def little(value, size):
    return (value % 256**size).to_bytes(size, "little")


class Packets:
    """Each method adds packets and returns the trace."""

    def __init__(self):
        self.data, self.last_ip = bytearray(), 0

    def __bytes__(self):
        return bytes(self.data)

    def raw(self, *parts):
        for part in parts:
            self.data += bytes([part]) if isinstance(part, int) else part
        return self

    # The flow

    def tnt(self, outcomes, long=False):
        """OUTCOMES is a string of T and N, oldest first."""
        most = 47 if long else 6
        for start in range(0, len(outcomes), most):
            bits = int("1" + outcomes[start : start + most].replace("T", "1").replace("N", "0"), 2)
            self.raw(*((2, 0xA3, little(bits, 6)) if long else (bits << 1,)))
        return self

    def forms(self, ip):
        """The ways in which IP can be sent now, shortest first."""
        same = [form for form, bits in ((LOW_16, 16), (LOW_32, 32), (LOW_48, 48))
                if self.last_ip and ip >> bits == self.last_ip >> bits]  # fmt: skip
        return [*same, SIGNED_48, FULL]

    def _address(self, header, ip, form):
        if ip is None:
            return self.raw(header)
        form = form or self.forms(ip)[0]
        self.last_ip = ip
        return self.raw(form << 5 | header, little(ip, {LOW_16: 2, LOW_32: 4, FULL: 8}.get(form, 6)))

    def tip(self, ip, form=None):
        return self._address(0x0D, ip, form)

    def begin(self, ip, form=None):
        return self._address(0x11, ip, form)

    def end(self, ip=None, form=None):
        return self._address(0x01, ip, form)

    def fup(self, ip, form=None):
        return self._address(0x1D, ip, form)

    def overflow(self):
        self.last_ip = 0
        return self.raw(2, 0xF3)

    def stop(self):
        return self.raw(2, 0x83)

    # The state

    def psb(self):
        self.last_ip = 0
        return self.raw(b"\x02\x82" * 8)

    def psbend(self):
        return self.raw(2, 0x23)

    def sync(self, ip=None, tsc=None, ratio=None, bits=64, interruptible=False):
        """A PSB with its status packets. IP is where tracing is, if it is on."""
        self.psb()
        if tsc is not None:
            self.time(tsc)
        if ratio:
            self.cbr(ratio)
        self.mode(bits, interruptible)
        return (self if ip is None else self.fup(ip)).psbend()

    def mode(self, bits=64, interruptible=False):
        return self.raw(0x99, {16: 0, 32: 2, 64: 1}[bits] | interruptible << 2)

    def tsx(self, inside=False, abort=False):
        return self.raw(0x99, 0x20 | inside | abort << 1)

    def pip(self, cr3, guest=False):
        return self.raw(2, 0x43, little(cr3 >> 5 << 1 | guest, 6))

    def vmcs(self, address):
        return self.raw(2, 0xC8, little(address >> 12, 5))

    def mnt(self, payload):
        return self.raw(2, 0xC3, 0x88, little(payload, 8))

    # Time

    def tsc(self, ticks):
        return self.raw(0x19, little(ticks, 7))

    def tma(self, crystal, fast):
        return self.raw(2, 0x73, little(crystal, 2), 0, little(fast, 2))

    def time(self, ticks):
        return self.tsc(ticks).tma(*divmod(ticks, CRYSTAL))

    def mtc(self, count):
        return self.raw(0x59, count % 256)

    def cyc(self, cycles):
        self.raw((cycles & 31) << 3 | (cycles > 31) << 2 | 3)
        cycles >>= 5
        while cycles:
            self.raw((cycles & 127) << 1 | (cycles > 127))
            cycles >>= 7
        return self

    def cbr(self, ratio):
        return self.raw(2, 3, ratio, 0)

    # Events. With AT, a FUP packet follows with that address.

    def _at(self, ip):
        return self if ip is None else self.fup(ip)

    def ptwrite(self, value, at=None, size=8):
        return self.raw(2, 0x12 | (size == 8) << 5 | bool(at) << 7, little(value, size))._at(at)

    def mwait(self, hints, extensions):
        return self.raw(2, 0xC2, little(hints, 4), little(extensions, 4))

    def pwre(self, state, sub_state, hardware=False):
        return self.raw(2, 0x22, hardware << 7, state << 4 | sub_state)

    def exstop(self, at=None):
        return self.raw(2, 0x62 | bool(at) << 7)._at(at)

    def pwrx(self, last, deepest, reason):
        return self.raw(2, 0xA2, last << 4 | deepest, little(reason, 4))

    def pebs(self, groups, at=None, size=8):
        """GROUPS maps each type of block to its items, by ID."""
        for kind, items in groups.items():
            self.raw(2, 0x63, (size == 4) << 7 | kind)
            for number, value in items.items():
                self.raw(number << 3 | 4, little(value, size))
        return self.raw(2, 0x33 | bool(at) << 7)._at(at)

    def cfe(self, kind, vector=0, at=None):
        return self.raw(2, 0x13, bool(at) << 7 | kind, vector)._at(at)

    def evd(self, kind, payload):
        return self.raw(2, 0x53, kind, little(payload, 8))


class PtRecording(pd.Recording):
    """What `perf record -e intel_pt//` writes first. SAMPLED has the fields of a second, sampled event."""

    def __init__(self, config=USUAL, switches=NO_SWITCHES, per_cpu=None, kernel=False, snapshots=False,
                 filters="", sampled=None, scale=(0, 1, 0), crystal=(CRYSTAL, 1), next_pid_at=56,
                 **options):  # fmt: skip
        super().__init__(**options)
        self.per_cpu = bool(switches) if per_cpu is None else per_cpu
        self.sizes, self.next_pid_at = {}, next_pid_at
        identity = IDENTITY if self.per_cpu else IDENTITY & ~pd.CPU
        common = {"exclude_kernel": not kernel, "exclude_hv": not kernel}
        self.event("intel_pt//", identity, type=PMU, config=config, **common)
        self.event("dummy", identity, type=pd.SOFTWARE, config=9, context_switch=switches > TRACEPOINT,
                   text_poke=kernel, **common)  # fmt: skip
        if switches == TRACEPOINT:
            self.tracepoint_formats({"sched": [SCHED_SWITCH.format(offset=next_pid_at)]})
            self.tracepoint = self.event(
                "sched:sched_switch", identity | pd.RAW | pd.PERIOD, type=pd.TRACEPOINT, config=300
            )
        if sampled is not None:
            attr = {"sample_period": 1000} | common | sampled
            fields = identity | pd.PERIOD | attr.pop("fields", 0)
            self.sampled = self.event("cycles", fields, ids=[900 + cpu for cpu in range(4)], **attr)
            places = [(900 + cpu, cpu, cpu if self.per_cpu else -1, 7) for cpu in range(4)]
            self.record("ID_INDEX", self.words([len(places), *sum(places, ())]))
        self.pmus(software=pd.SOFTWARE, intel_pt=PMU)
        info = [PMU, *scale, 1, TSC, NO_RETURN_COMPRESSION, switches, snapshots, self.per_cpu, MTC]
        info += [15 * MTC_PERIOD, *crystal, CYC, BASE_RATIO, len(filters)]
        text = pd.terminated(filters) if filters else b""
        head = self.pack("II", 1, 0) + self.words(info)
        self.record("AUXTRACE_INFO", head + text + self.words([bool(config & EVENTS)]))

    def add(self, trace, tid=7, cpu=0, reference=1):
        """Adds a buffer to the trace of TID, or of CPU if there is one for each."""
        place = {"cpu": cpu, "index": cpu} if self.per_cpu else {"tid": tid, "index": tid - 7}
        offset = self.sizes.get(place["index"], 0)
        self.sizes[place["index"]] = offset + len(bytes(trace))
        self.auxtrace(bytes(trace), offset, reference, **place)
        return self

    def sched_switch(self, next_tid, **identity):
        raw = self.pack("H", 300).ljust(self.next_pid_at, b"\0") + self.pack("II", next_tid, 120)
        self.sample(self.tracepoint, misc=pd.KERNEL, raw=raw, **identity)
