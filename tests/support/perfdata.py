"""Builds perf.data files for tests, in any of their forms.

    data = Recording(arch="x86_64")          # or big_endian=True
    cycles = data.event("cycles", IP | TID | TIME | PERIOD | CALLCHAIN, exclude_kernel=1)
    data.comm(7, "prog")
    data.mmap(7, 0x400000, 0x1000, "/bin/prog", offset=0x1000, build_id=b"...")
    data.sample(cycles, pid=7, time=1000, ip=0x400010, callchain=[CONTEXT_USER, 0x400010])
    data.round()
    data.write(path)                         # or pipe=True, compress=81 or 83

Records take their identity as keywords: time, cpu, pid, tid and event. Without a time they come first.
With several events, give each of them IDENTIFIER.
"""

import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER, STACK_USER,
 WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE,
 WEIGHT_STRUCT) = (1 << bit for bit in range(25))  # fmt: skip
FORMAT_ENABLED, FORMAT_RUNNING, FORMAT_ID, FORMAT_GROUP, FORMAT_LOST = (1 << bit for bit in range(5))
BRANCH_ANY, BRANCH_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 3, 1 << 11, 1 << 17, 1 << 19
HARDWARE, SOFTWARE, TRACEPOINT, HW_CACHE, RAW_EVENT, BREAKPOINT = range(6)
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640


def _numbered(first, names):
    return {name: number for number, name in enumerate(names.split(), first)}


RECORDS = _numbered(
    1,
    "MMAP LOST COMM EXIT THROTTLE UNTHROTTLE FORK READ SAMPLE MMAP2 AUX ITRACE_START LOST_SAMPLES SWITCH "
    "SWITCH_CPU_WIDE NAMESPACES KSYMBOL BPF_EVENT CGROUP TEXT_POKE AUX_OUTPUT_HW_ID CALLCHAIN_DEFERRED",
) | _numbered(
    64,
    "ATTR EVENT_TYPE TRACING_DATA BUILD_ID FINISHED_ROUND ID_INDEX AUXTRACE_INFO AUXTRACE AUXTRACE_ERROR "
    "THREAD_MAP CPU_MAP STAT_CONFIG STAT STAT_ROUND EVENT_UPDATE TIME_CONV FEATURE COMPRESSED FINISHED_INIT "
    "COMPRESSED2 BPF_METADATA SCHEDSTAT_CPU SCHEDSTAT_DOMAIN",
)
FEATURES = _numbered(
    1,
    "TRACING_DATA BUILD_ID HOSTNAME OSRELEASE VERSION ARCH NRCPUS CPUDESC CPUID TOTAL_MEM CMDLINE EVENT_DESC "
    "CPU_TOPOLOGY NUMA_TOPOLOGY BRANCH_STACK PMU_MAPPINGS GROUP_DESC AUXTRACE STAT CACHE SAMPLE_TIME "
    "MEM_TOPOLOGY CLOCKID DIR_FORMAT BPF_PROG_INFO BPF_BTF COMPRESSED CPU_PMU_CAPS CLOCK_DATA "
    "HYBRID_TOPOLOGY PMU_CAPS",
)
# Bit fields in order; "name:N" is N bits wide.
ATTR_FLAGS = (
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm freq "
    "inherit_stat enable_on_exec task watermark precise_ip:2 mmap_data sample_id_all exclude_host "
    "exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid "
    "context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup text_poke build_id "
    "inherit_thread remove_on_exec sigtrap defer_callchain defer_output"
)
ATTR_TAIL = (
    "wakeup_events bp_type config1 config2 branch_sample_type sample_regs_user sample_stack_user clockid "
    "sample_regs_intr aux_watermark sample_max_stack aux_sample_size aux_action sig_data config3"
)
BRANCH_FLAGS = "mispred predicted in_tx abort cycles:16 type:4 spec:2 new_type:4 priv:3 not_taken"


def padded(data, size=8):
    return data + bytes(-len(data) % size)


def terminated(text, size=8):
    return padded((text if isinstance(text, bytes) else str(text).encode()) + b"\0", size)


@dataclass
class Event:
    name: str | None
    sample_type: int
    ids: list
    attr: dict

    def __getitem__(self, field):
        return self.attr.get(field, 0)


class Recording:
    def __init__(self, arch="x86_64", big_endian=False, attr_size=136, cpus=4):
        self.big_endian, self.attr_size = big_endian, attr_size
        self.events, self.records, self.features = [], [], {}
        self.feature("HOSTNAME", self.string("builder"))
        self.feature("OSRELEASE", self.string("6.12.0-built"))
        self.feature("NRCPUS", self.pack("II", cpus, cpus))
        if arch:
            self.feature("ARCH", self.string(arch))

    def pack(self, layout, *values):
        """Like struct.pack in the recording's byte order, but negative numbers wrap round."""
        return struct.pack(
            (">" if self.big_endian else "<") + layout,
            *(
                value % 256 ** struct.calcsize("<" + code) if code in "BHIQ" else value
                for code, value in zip(layout.replace("x", ""), values, strict=True)
            ),
        )

    def words(self, values):
        return self.pack("Q" * len(values), *values)

    def string(self, text):
        """A string as features hold it."""
        return self.pack("I", len(terminated(text, 64))) + terminated(text, 64)

    def _bit_fields(self, layout, values):
        word = position = 0
        for name, _, width in (field.partition(":") for field in layout.split()):
            width = int(width or 1)
            word |= values.get(name, 0) << (64 - position - width if self.big_endian else position)
            position += width
        return self.pack("Q", word)

    # The header

    def event(self, name="cycles", sample_type=IP | TID | TIME | PERIOD, ids=None, **attr):
        """ATTR has any fields of perf_event_attr. With no name for any event, there is no EVENT_DESC."""
        known = f"type config sample_period read_format {ATTR_FLAGS} {ATTR_TAIL}".replace(":2", "").split()
        assert set(attr) <= set(known), attr
        ids = [100 * (len(self.events) + 1)] if ids is None else ids
        self.events.append(Event(name, sample_type, ids, {"sample_id_all": 1, "sample_period": 1} | attr))
        return self.events[-1]

    def feature(self, name, contents=b""):
        self.features[FEATURES.get(name, name)] = contents

    def build_id(self, path, build_id, misc=USER):
        body = self.pack("I", -1) + padded(build_id, 20) + self.pack("Bxxx", len(build_id))
        entry = self._record(0, body + terminated(path, 64), misc | 1 << 15)
        self.feature("BUILD_ID", self.features.get(FEATURES["BUILD_ID"], b"") + entry)

    def groups(self, *groups):
        """Each group is (name, index of its leader, number of events)."""
        entries = (self.string(name) + self.pack("II", leader, size) for name, leader, size in groups)
        self.feature("GROUP_DESC", self.pack("I", len(groups)) + b"".join(entries))

    def pmus(self, **types):
        entries = (self.pack("I", number) + self.string(name) for name, number in types.items())
        self.feature("PMU_MAPPINGS", self.pack("I", len(types)) + b"".join(entries))

    def tracepoint_formats(self, formats, printk=""):
        """FORMATS maps the name of each system to the texts of its format files."""

        def sized(text, code="Q"):
            return self.pack(code, len(text.encode())) + text.encode()

        page = "".join(
            f"\tfield: {field};\toffset:{offset};\tsize:{size};\tsigned:0;\n"
            for field, offset, size in (
                ("u64 timestamp", 0, 8),
                ("local_t commit", 8, 8),
                ("char data", 16, 4080),
            )
        )
        data = b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.big_endian, 8, 4096)
        data += (
            b"header_page\0" + sized(page) + b"header_event\0" + sized("") + self.pack("II", 0, len(formats))
        )
        for system, texts in formats.items():
            data += terminated(system, 1) + self.pack("I", len(texts)) + b"".join(map(sized, texts))
        self.feature("TRACING_DATA", data + sized("", "I") + sized(printk, "I") + sized(""))

    # Records

    def _record(self, kind, body, misc=0):
        return self.pack("IHH", RECORDS.get(kind, kind), misc, 8 + len(body)) + body

    def record(self, kind, body=b"", misc=0, *, event=None, pid=0, tid=None, time=0, cpu=0):
        """Adds a record of any type, by name or number. Those of the kernel get their identity fields."""
        event = event or self.events[0]
        if RECORDS.get(kind, kind) < 64 and kind != "SAMPLE" and event["sample_id_all"]:
            identity = self._identity(event, pid, tid, time, cpu, None)
            body = padded(body) + b"".join(
                value for bit, value in identity.items() if event.sample_type & bit
            )
        self.records.append(self._record(kind, body, misc))

    def _identity(self, event, pid, tid, time, cpu, id):
        id = self.words([(event.ids or [0])[0] if id is None else id])
        thread = self.pack("II", pid, pid if tid is None else tid)
        return {
            TID: thread,
            TIME: self.words([time]),
            ID: id,
            STREAM_ID: id,
            CPU: self.pack("II", cpu, 0),
            IDENTIFIER: id,
        }

    def _thread_record(self, kind, pid, tid, body, misc, identity):
        tid = pid if tid is None else tid
        self.record(kind, self.pack("II", pid, tid) + body, misc, pid=pid, tid=tid, **identity)

    def comm(self, pid, name, tid=None, exec=False, **identity):
        self._thread_record("COMM", pid, tid, terminated(name), exec << 13, identity)

    def mmap(self, pid, start, size, path, offset=0, *, tid=None, misc=USER, build_id=None, inode=0,
             generation=0, device=(0, 0), prot=5, flags=2, old=False, **identity):  # fmt: skip
        """An MMAP2 record, or MMAP if OLD. For the kernel, give pid -1 and misc=KERNEL."""
        body = self.words([start, size, offset])
        if build_id:
            body += self.pack("Bxxx", len(build_id)) + padded(build_id, 20) + self.pack("II", prot, flags)
            misc |= 1 << 14
        elif not old:
            body += self.pack("IIQQII", *device, inode, generation, prot, flags)
        self._thread_record("MMAP" if old else "MMAP2", pid, tid, body + terminated(path), misc, identity)

    def _task(self, kind, pid, parent, tid, parent_tid, identity):
        tid, parent_tid = pid if tid is None else tid, parent if parent_tid is None else parent_tid
        body = self.pack("IIIIQ", pid, parent, tid, parent_tid, identity.get("time", 0))
        self.record(kind, body, **{"pid": pid, "tid": tid} | identity)

    def fork(self, pid, parent, tid=None, parent_tid=None, **identity):
        self._task("FORK", pid, parent, tid, parent_tid, identity)

    def exit(self, pid, parent=1, tid=None, parent_tid=None, **identity):
        self._task("EXIT", pid, parent, tid, parent_tid, identity)

    def switch(self, out, other=None, preempt=False, **identity):
        """OTHER, the (pid, tid) of the next or previous thread, makes it SWITCH_CPU_WIDE."""
        kind, body = ("SWITCH_CPU_WIDE", self.pack("II", *other)) if other else ("SWITCH", b"")
        self.record(kind, body, out << 13 | preempt << 14, **identity)

    def ksymbol(self, address, size, name, kind=1, unregister=False, **identity):
        self.record(
            "KSYMBOL", self.pack("QIHH", address, size, kind, unregister) + terminated(name), **identity
        )

    def text_poke(self, address, old, new, **identity):
        self.record(
            "TEXT_POKE", self.pack("QHH", address, len(old), len(new)) + old + new, KERNEL, **identity
        )

    def itrace_start(self, pid, tid=None, **identity):
        self._thread_record("ITRACE_START", pid, tid, b"", 0, identity)

    def aux(self, offset, size, flags=0, **identity):
        self.record("AUX", self.words([offset, size, flags]), **identity)

    def deferred_callchain(self, cookie, addresses, **identity):
        self.record("CALLCHAIN_DEFERRED", self.words([cookie, len(addresses), *addresses]), USER, **identity)

    def bpf_metadata(self, program, **entries):
        fields = (padded(key.encode(), 64) + padded(value.encode(), 256) for key, value in entries.items())
        body = padded(program.encode(), 512) + self.words([len(entries)]) + b"".join(fields)
        self.record("BPF_METADATA", body)

    def auxtrace_info(self, kind, words):
        self.record("AUXTRACE_INFO", self.pack("II", kind, 0) + self.words(words))

    def auxtrace(self, trace, offset=0, reference=0, index=0, tid=-1, cpu=-1):
        trace = padded(trace)
        self.record("AUXTRACE", self.pack("QQQIIII", len(trace), offset, reference, index, tid, cpu, 0))
        self.records[-1] += trace

    def round(self):
        self.record("FINISHED_ROUND")

    def _read_values(self, event, counters):
        def wanted(*fields):
            return [value for bit, value in fields if event["read_format"] & bit]

        times = wanted((FORMAT_ENABLED, 2000), (FORMAT_RUNNING, 1000))
        rows = [[value, *wanted((FORMAT_ID, id), (FORMAT_LOST, 0))] for id, value in counters]
        if event["read_format"] & FORMAT_GROUP:
            return self.words([len(rows), *times, *sum(rows, [])])
        return self.words([rows[0][0], *times, *rows[0][1:]])

    def _branch_stack(self, event, branches, counters):
        data = self.words(
            [len(branches), -1] if event["branch_sample_type"] & BRANCH_HW_INDEX else [len(branches)]
        )
        for source, target, *flags in branches:
            data += self.words([source, target]) + self._bit_fields(BRANCH_FLAGS, flags[0] if flags else {})
        return data + self.words(counters)

    def sample(self, event=None, *, misc=USER, ip=0, pid=0, tid=None, time=0, cpu=0, id=None, addr=0,
               period=1, counters=((0, 0),), callchain=(), raw=b"", branches=(), branch_counters=(),
               user_regs=(), stack=b"", weight=0, data_src=0, transaction=0, intr_regs=(), phys_addr=0,
               cgroup=0, data_page_size=0, code_page_size=0, aux=b"", abi=2):  # fmt: skip
        """Writes the fields of EVENT's sample type.

        COUNTERS has (id, value) pairs. BRANCHES has (from, to) or (from, to, {flag: value}), newest first.
        """
        event = event or self.events[0]
        identity = self._identity(event, pid, tid, time, cpu, id)
        raw, stack, aux = raw + bytes(-(len(raw) + 4) % 8), padded(stack), padded(aux)
        fields = identity | {
            IP: [ip],
            ADDR: [addr],
            PERIOD: [period],
            READ: self._read_values(event, counters),
            CALLCHAIN: [len(callchain), *callchain],
            RAW: self.pack("I", len(raw)) + raw,
            BRANCH_STACK: self._branch_stack(event, branches, branch_counters),
            REGS_USER: [abi, *user_regs] if user_regs else [0],
            STACK_USER: self.words([len(stack)]) + stack + (self.words([len(stack)]) if stack else b""),
            WEIGHT | WEIGHT_STRUCT: [weight],
            DATA_SRC: [data_src],
            TRANSACTION: [transaction],
            REGS_INTR: [abi, *intr_regs] if intr_regs else [0],
            PHYS_ADDR: [phys_addr],
            CGROUP: [cgroup],
            DATA_PAGE_SIZE: [data_page_size],
            CODE_PAGE_SIZE: [code_page_size],
            AUX: self.words([len(aux)]) + aux,
        }
        first = [IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU]
        values = (fields[bit] for bit in dict.fromkeys([*first, *fields]) if event.sample_type & bit)
        self.record("SAMPLE", b"".join(v if isinstance(v, bytes) else self.words(v) for v in values), misc)

    # The file

    def _attr(self, event):
        head = (event["type"], self.attr_size, event["config"], event["sample_period"], event.sample_type)
        data = self.pack("IIQQQQ", *head, event["read_format"]) + self._bit_fields(ATTR_FLAGS, event.attr)
        data += self.pack("IIQQQQIIQIHxxIIQQ", *(event[field] for field in ATTR_TAIL.split()))
        return data.ljust(self.attr_size, b"\0")[: self.attr_size]

    def _all_features(self, compress):
        features = dict(self.features)
        if any(event.name for event in self.events):
            features[FEATURES["EVENT_DESC"]] = self.pack("II", len(self.events), self.attr_size) + b"".join(
                self._attr(e) + self.pack("I", len(e.ids)) + self.string(e.name) + self.words(e.ids)
                for e in self.events
            )
        if compress:
            features[FEATURES["COMPRESSED"]] = self.pack("IIIII", 0, 1, 1, 1, 1 << 22)
        return features

    def _kind(self, record):
        return int.from_bytes(record[:4], "big" if self.big_endian else "little")

    def _compressed(self, kind, data):
        """Cuts DATA at a size that splits the records in it, as a full buffer does."""
        for start in range(0, len(data), 30004):
            packed = subprocess.run(
                ["zstd", "-c"], input=data[start : start + 30004], stdout=subprocess.PIPE, check=True
            ).stdout
            yield self._record(kind, packed if kind == 81 else self.words([len(packed)]) + padded(packed))

    def data(self, compress=None):
        """The records alone. COMPRESS is the type of compressed record to put the kernel's records in."""
        if not compress:
            return b"".join(self.records)
        done, waiting = [], []
        for record in [*self.records, b"\xff" * 4]:
            if self._kind(record) < 64:
                waiting.append(record)
            else:
                done += [*self._compressed(compress, b"".join(waiting)), record]
                waiting = []
        return b"".join(done[:-1])

    def _pipe_header(self, features):
        data = [self._record("ATTR", self._attr(event) + self.words(event.ids)) for event in self.events]
        features.pop(FEATURES["BRANCH_STACK"], None)  # as perf leaves it out
        tracing, build_ids = features.pop(1, None), features.pop(2, b"")
        data += [self._record("FEATURE", self.words([n]) + padded(features[n])) for n in sorted(features)]
        if tracing:
            data += [self._record("TRACING_DATA", self.pack("II", len(padded(tracing)), 0)), padded(tracing)]
        while build_ids:
            size = self._kind(bytes(2) + build_ids[6:8] if self.big_endian else build_ids[6:8])
            data.append(self.pack("I", RECORDS["BUILD_ID"]) + build_ids[4:size])
            build_ids = build_ids[size:]
        return b"".join(data)

    def _aux_index(self, offset):
        entries = []
        for record in self.records:
            if self._kind(record) == RECORDS["AUXTRACE"]:
                entries += [offset, 48]
            offset += len(record)
        return self.words([len(entries) // 2, *entries]) if entries else None

    def to_bytes(self, pipe=False, compress=None):
        magic, features = self.words([0x32454C4946524550]), self._all_features(compress)
        data = self.data(compress)
        if pipe:
            return magic + self.words([16]) + self._pipe_header(features) + data
        ids = attrs = b""
        for event in self.events:
            attrs += self._attr(event) + self.words([104 + len(ids), 8 * len(event.ids)])
            ids += self.words(event.ids)
        start = 104 + len(ids) + len(attrs)
        if index := not compress and self._aux_index(start):
            features.setdefault(FEATURES["AUXTRACE"], index)
        table = sections = b""
        for number in sorted(features):
            table += self.words(
                [start + len(data) + 16 * len(features) + len(sections), len(features[number])]
            )
            sections += features[number]
        bits = sum(1 << number for number in features)
        header = [104, self.attr_size + 16, 104 + len(ids), len(attrs), start, len(data), 0, 0]
        header += [bits >> shift for shift in range(0, 256, 64)]
        return magic + self.words(header) + ids + attrs + data + table + sections

    def write(self, path, **form):
        """Returns the path."""
        Path(path).write_bytes(self.to_bytes(**form))
        return Path(path)
