"""CoreSight trace for tests: packets, formatter frames, and the containers that hold them.

The packets are those of Arm IHI 0064 (ETMv4, which ETE shares), IHI 0035 (PTM) and IHI 0014 (ETMv3).
"""

import itertools
import struct
from pathlib import Path

from support.perfdata import CPU, IDENTIFIER, IP, TID, TIME, Recording

CALL, DATA_FAULT, IRQ = 2, 12, 14  # ETMv4 exceptions
CONTEXT_IDS, VMIDS, TIMESTAMPS = 1 << 6, 1 << 7 | 1 << 15, 1 << 11  # in TRCCONFIGR
RETURN_STACK, Q_ELEMENTS = 1 << 12, 3 << 13
TRUNCATED, OVERWRITE, PARTIAL, COLLISION, RAW = 1, 2, 4, 8, 0x100  # flags of AUX records
BARRIER = b"\xff\xff\xff\x7f" * 4


class Etm4:
    """Writes one unit's ETMv4 packets. Methods return self; bytes() gives the trace."""

    def __init__(self, wide=True):
        self.wide, self.data, self.waiting, self.last = wide, bytearray(), "", None

    def __bytes__(self):
        return bytes(self.packet().data)

    def packet(self, *values):
        atoms, self.waiting = self.waiting, ""
        while atoms:
            run = min(len(atoms) - len(atoms.lstrip("E")), len(atoms) - 1, 23)
            if run >= 3:
                count, header = run + 1, 0xC0 | (atoms[run] == "N") << 5 | run - 3
            else:
                count = min(len(atoms), 3)
                header = (0xF6, 0xD8, 0xF8)[count - 1] | sum((atoms[i] == "E") << i for i in range(count))
            self.data.append(header)
            atoms = atoms[count:]
        self.data += bytes(values)
        return self

    def atoms(self, outcomes):
        """E for each branch that is taken, N for each that is not."""
        self.waiting += outcomes
        return self

    def sync(self):
        self.last = None
        return self.packet(*bytes(11), 0x80, 0x01, 0x01, 0x00)

    def on(self):
        return self.packet(0x04)

    def start(self, address, **context):
        return self.sync().on().context(address, **context)

    def _long(self, address):
        self.last = address
        low = (
            [address >> 1 & 0x7F, address >> 8 & 0xFF]
            if address & 1
            else [address >> 2 & 0x7F, address >> 9 & 0x7F]
        )
        return [*low, *(address >> 16).to_bytes(6, "little")]

    def to(self, address):
        """Here and elsewhere, an odd address is that of Thumb code."""
        thumb = address & 1
        changed = 64 if self.last is None or self.last & 1 != thumb else (address ^ self.last).bit_length()
        if changed > 17 - thumb:
            return self.packet(0x9D + thumb, *self._long(address))
        self.last, bits = address, address >> 2 - thumb
        payload = [bits & 0x7F] if changed <= 9 - thumb else [bits & 0x7F | 0x80, bits >> 7 & 0xFF]
        return self.packet(0x95 + thumb, *payload)

    def source(self, address):
        """ETE's way to say that the branch at ADDRESS is the next to be taken."""
        return self.packet(0xB8, *self._long(address))

    def context(self, address, level=0, tid=None, vmid=None, secure=False):
        info = level | self.wide << 4 | (not secure) << 5 | (vmid is not None) << 6 | (tid is not None) << 7
        identities = b"".join(struct.pack("<I", value) for value in (vmid, tid) if value is not None)
        return self.packet(0x85 + (address & 1), *self._long(address), info, *identities)

    def exception(self, kind, resume):
        return self.packet(0x06, kind << 1 | 1).to(resume)

    def exception_return(self):
        return self.packet(0x07)

    def timestamp(self, value):
        return self.packet(0x02, *(value >> shift & 0x7F | 0x80 for shift in range(0, 56, 7)), value >> 56)

    def commit(self, count):
        return self.packet(0x2D, count)

    def cancel(self, count):
        return self.packet(0x2E, count)

    def mispredict(self):
        return self.packet(0x30)

    def overflow(self):
        return self.packet(0x00, 0x05)


class Etm3:
    """Writes ETMv3 or PTM packets, with context IDs. ETMv3 has an atom for every instruction."""

    def __init__(self, ptm):
        self.ptm, self.data = ptm, bytearray()

    def __bytes__(self):
        return bytes(self.data)

    def start(self, address, tid):
        address, info, tid = struct.pack("<I", address), b"\x29", struct.pack("<I", tid)
        self.data += bytes(5) + b"\x80\x08" + (address + info + tid if self.ptm else tid + info + address)
        return self

    def atoms(self, outcomes):
        self.data += bytes({"E": 0x84, "N": 0x86 if self.ptm else 0xC0}[outcome] for outcome in outcomes)
        return self

    def to(self, address):
        """In PTM this stands for the atom of the branch too."""
        thumb = address & 1
        bits = address >> 2 - thumb
        middle = (bits >> shift & 0x7F | 0x80 for shift in (6, 13, 20))
        self.data += bytes([bits << 1 & 0x7F | 0x81, *middle, bits >> 27 | 8 << thumb])
        return self


def frames(*parts):
    """Formatter frames that hold each (trace ID, trace) in turn."""
    out, frame, extra, current = bytearray(), bytearray(), 0, None
    items = itertools.chain(
        ((id, byte) for id, trace in parts for byte in bytes(trace)), itertools.repeat((0, 0))
    )
    for id, byte in items:
        while True:
            if len(frame) == 15:
                out += frame + bytes([extra])
                frame, extra = bytearray(), 0
            if not id and not frame:
                return bytes(out)
            bit = 1 << len(frame) // 2
            if id == current:
                break
            if len(frame) % 2:  # An ID needs an even place, so it goes before the last byte, with a delay.
                frame[-1:] = [id << 1 | 1, frame[-1] | bool(extra & bit)]
                extra |= bit
            else:
                frame.append(id << 1 | 1)
            current = id
        if len(frame) % 2 == 0:
            extra |= bit * (byte & 1)
            byte &= 0xFE
        frame.append(byte)


def registers(protocol, trace_id, config=0, speculation=0):
    """A unit's registers by name, in the order of perf's header."""
    if protocol in ("ETM3", "PTM1"):
        identity = 0x411CF312 if protocol == "PTM1" else 0x410CF250
        control = 3 << 14 | bool(config & TIMESTAMPS) << 28
        return {"ETMCR": control, "ETMTRACEIDR": trace_id, "ETMCCER": 0, "ETMIDR": identity}
    values = {"TRCCONFIGR": 1 | config, "TRCTRACEIDR": trace_id, "TRCIDR0": 0x28000EA1, "TRCIDR1": 0x4100F423}
    values |= {"TRCIDR2": 0x1088, "TRCIDR8": speculation, "TRCAUTHSTATUS": 0xCC}
    return values | ({"TRCIDR1": 0x4100FFF0, "TRCDEVARCH": 0x47705A13} if protocol == "ETE" else {})


class EtmRecording(Recording):
    """A recording with a cs_etm event. CPU N has the trace ID 0x10 + 2N, unless announce() says otherwise."""

    def __init__(
        self,
        protocol="ETM4",
        cpus=1,
        version=1,
        config=0,
        kernel_clock=False,
        arch="aarch64",
        speculation=0,
        timestamp_option=1 << 28,
        **form,
    ):
        """TIMESTAMP_OPTION is what attr.config has for TIMESTAMPS. From Linux 7.0 on it is in bits 4 to 7."""
        super().__init__(arch=arch, cpus=cpus, **form)
        self.written = {}
        option = timestamp_option if config & TIMESTAMPS else 0
        self.event("cs_etm//", IP | TID | TIME | CPU | IDENTIFIER, type=8, config=option, exclude_guest=1)
        words = [version, 8 << 32 | cpus, 0]
        for cpu in range(cpus):
            values = (
                list(registers(protocol, 0x10 + 2 * cpu, config, speculation).values()) + [1] * kernel_clock
            )
            magic = {"ETM4": 0x40, "ETE": 0x50}.get(protocol, 0x30) * 0x0101010101010101
            words += [magic, cpu, *[len(values)] * bool(version), *values]
        self.auxtrace_info(3, words)

    def time_conversion(self, shift, multiplier, zero):
        self.record("TIME_CONV", self.words([shift, multiplier, zero, 0, 0]) + self.pack("BBxxxxxx", 1, 0))
        self.records.insert(0, self.records.pop())  # perf needs it before the trace's header

    def announce(self, cpu, trace_id, sink=None):
        word = trace_id if sink is None else 1 << 56 | sink << 8 | trace_id
        self.record("AUX_OUTPUT_HW_ID", self.words([word]), cpu=cpu)

    def trace(self, *pieces, pid, cpu=0, per_thread=False, flags=0, time=0, index=None):
        """Adds an AUX record for each piece, and one AUXTRACE record for all."""
        index = (0 if per_thread else cpu) if index is None else index
        start = offset = self.written.get(index, 0)
        for piece in pieces:
            self.aux(
                offset + len(piece) * bool(flags & OVERWRITE), len(piece), flags, pid=pid, cpu=cpu, time=time
            )
            offset += len(piece)
        self.written[index] = offset + -offset % 8
        owner = {"tid": pid} if per_thread else {"cpu": cpu}
        self.auxtrace(b"".join(pieces), start, len(self.records), index, **owner)


def write_snapshot(directory, cores, buffers):
    """CORES has (type, dumps) and each dump is a dict of its keys, with the contents as `file`.

    BUFFERS has (format, contents, sources) and each source is (index of the core, protocol, trace ID).
    """
    directory = Path(directory)
    directory.mkdir(exist_ok=True)
    devices, in_buffer, of_core, metadata = {}, [], [], {}

    def write(name, sections):
        lines = (f"[{title}]\n" + "".join(f"{k}={v}\n" for k, v in rows) for title, rows in sections.items())
        (directory / name).write_text("; made for a test\n" + "\n".join(lines))

    for index, (kind, dumps) in enumerate(cores):
        sections = devices[f"cpu_{index}"] = {
            "device": [("name", f"cpu_{index}"), ("class", "core"), ("type", kind)]
        }
        for number, dump in enumerate(dumps):
            (directory / f"memory{index}_{number}.bin").write_bytes(dump["file"])
            numbers = {key: hex(value) for key, value in dump.items() if isinstance(value, int)}
            sections[f"dump{number}"] = (dump | numbers | {"file": f"memory{index}_{number}.bin"}).items()
    for index, (form, contents, sources) in enumerate(buffers):
        (directory / f"trace{index}.bin").write_bytes(contents)
        metadata[f"buffer{index}"] = [
            ("name", f"ETB_{index}"),
            ("file", f"trace{index}.bin"),
            ("format", form),
        ]
        for core, protocol, trace_id in sources:
            name = f"source_{len(in_buffer)}"
            values = [
                (f"{key}(0x0)", hex(value))
                for key, value in registers(protocol, trace_id, CONTEXT_IDS).items()
            ]
            devices[name] = {
                "device": [("name", name), ("class", "trace_source"), ("type", protocol)],
                "regs": values,
            }
            in_buffer.append((name, f"ETB_{index}"))
            of_core.append((f"cpu_{core}", name))
    for name, sections in devices.items():
        write(f"{name}.ini", sections)
    listed = {"trace_buffers": [("buffers", ",".join(metadata))]}
    write("trace.ini", listed | metadata | {"source_buffers": in_buffer, "core_trace_sources": of_core})
    files = [(f"device{index}", f"{name}.ini") for index, name in enumerate(devices)]
    write(
        "snapshot.ini",
        {"snapshot": [("version", "1.0")], "device_list": files, "trace": [("metadata", "trace.ini")]},
    )
    return directory
