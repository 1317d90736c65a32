"""Makes larger and smaller recordings out of one that `retread capture` wrote."""

import random
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

COMM, EXIT, SAMPLE, MMAP2, ITRACE_START, FIRST_USER_TYPE, FINISHED_ROUND, AUXTRACE = (
    3,
    4,
    9,
    10,
    12,
    64,
    68,
    71,
)
NRCPUS_FEATURE, AUXTRACE_FEATURE = 7, 18
AUXTRACE_RECORD = struct.Struct("<QQQQIiiI")  # header, size, offset, reference, buffer, tid, cpu, 0
IDENTITY = struct.Struct("<IIQQQ")  # pid, tid, time, cpu, event ID: the end of each kernel record

# The capture's clock. After TSC_STEP cycles the crystal clock's bits in TMA and MTC packets repeat.
TIME_MULT, TIME_SHIFT, TSC_STEP = 894784853, 31, 100 << 16

# Any packets that a capture writes without --cycles, and then a TSC packet, whose payload is the group.
PACKETS_TO_TSC = re.compile(
    rb"(?:(?:\x02\x82){8}|\x02\x23|\x02\x03..|\x02\x73.{5}|[\x59\x99].|[\x2d\x31\x3d]..|[\x4d\x51\x5d].{4}"
    rb"|[\x6d\x71\x7d].{6}|[\x00\x01" + re.escape(bytes(range(4, 256, 2))) + rb"])*(?:\x19(.{7}))?",
    re.DOTALL,
)


@dataclass
class Copy:
    """Where one copy of a trace goes."""

    turn: int = 0  # it starts after so many lengths of the trace
    process: int = 0  # added to the process ID
    cpu: int = 0  # added to each CPU's number


def kind(record: bytes) -> int:
    return int.from_bytes(record[:4], "little")


def tsc_offsets(record: bytes) -> list[int]:
    """Where the payloads of the TSC packets are in an AUXTRACE record."""
    offsets, position = [], AUXTRACE_RECORD.size
    while position < len(record):
        found = PACKETS_TO_TSC.match(record, position)
        if not found or found.end() == position:
            raise ValueError(f"unexpected packet {record[position]:#x}")
        offsets += [found.start(1)] if found[1] else []
        position = found.end()
    return offsets


def add(record: bytearray, offset: int, size: int, amount: int) -> None:
    value = int.from_bytes(record[offset : offset + size], "little") + amount
    record[offset : offset + size] = value.to_bytes(size, "little")


class Capture:
    """A capture of one thread."""

    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        start, size, _, _, mask = struct.unpack_from("<5Q", data, 40)
        self.head = data[:start]
        self.records: list[bytes] = []
        position = start
        while position < start + size:
            record_type, length = struct.unpack_from("<I2xH", data, position)
            length += AUXTRACE_RECORD.unpack_from(data, position)[1] if record_type == AUXTRACE else 0
            self.records.append(data[position : position + length])
            position += length
        numbers = [number for number in range(64) if mask >> number & 1]
        sections = struct.iter_unpack("<QQ", data[position : position + 16 * len(numbers)])
        self.features = {n: data[at : at + length] for n, (at, length) in zip(numbers, sections, strict=True)}

    def identities(self) -> list[tuple[int, ...]]:
        return [IDENTITY.unpack(r[-IDENTITY.size :]) for r in self.records if kind(r) < FIRST_USER_TYPE]

    def start_time(self) -> int:
        return self.identities()[0][2]

    def turn_cycles(self) -> int:
        """How far apart copies are in time."""
        cycles = ((self.identities()[-1][2] - self.start_time()) << TIME_SHIFT) // TIME_MULT
        return (cycles // TSC_STEP + 1) * TSC_STEP

    def turn_time(self, turn: int) -> int:
        return turn * self.turn_cycles() * TIME_MULT >> TIME_SHIFT

    def mappings(self) -> Iterator[tuple[int, int, int, str]]:
        """The address, size, file offset and path of each."""
        for record in self.records:
            if kind(record) == MMAP2:
                start, size, offset = struct.unpack_from("<3Q", record, 16)
                yield start, size, offset, record[72:].partition(b"\0")[0].decode()

    def streams(self) -> list[bytes]:
        """The packets of each buffer."""
        pieces: dict[int, list[bytes]] = {}
        for record in self.records:
            if kind(record) == AUXTRACE:
                pieces.setdefault(AUXTRACE_RECORD.unpack_from(record)[4], []).append(
                    record[AUXTRACE_RECORD.size :]
                )
        return [b"".join(each) for each in pieces.values()]

    def write(self, path: Path, records: Iterable[bytes], extra_cpus: int = 0) -> None:
        features, index = dict(self.features), []
        with open(path, "wb") as file:
            file.write(self.head)
            for record in records:
                if kind(record) == AUXTRACE:
                    index.append(struct.pack("<QQ", file.tell(), AUXTRACE_RECORD.size))
                file.write(record)
            end = file.tell()
            if index:
                features[AUXTRACE_FEATURE] = struct.pack("<Q", len(index)) + b"".join(index)
            features[NRCPUS_FEATURE] = struct.pack("<I", features[NRCPUS_FEATURE][0] + extra_cpus) * 2
            offset = end + 16 * len(features)
            for contents in features.values():
                file.write(struct.pack("<QQ", offset, len(contents)))
                offset += len(contents)
            file.writelines(features.values())
            file.seek(48)
            file.write(struct.pack("<Q", end - len(self.head)))

    def write_thinned(self, path: Path, stride: int) -> None:
        """Keeps one sample in STRIDE."""
        self.write(path, (r for i, r in enumerate(self.records) if kind(r) != SAMPLE or i % stride == 0))

    def write_copies(self, path: Path, copies: list[Copy], mappings: int) -> None:
        """Writes COPIES of the trace. MAPPINGS more are made at the start, and never run."""
        first = next(i for i, record in enumerate(self.records) if kind(record) < FIRST_USER_TYPE)
        records = self._copy_records(self.records[first:], copies)
        if any(copy.cpu for copy in copies):
            # A round's end says that nothing much earlier follows, which is untrue of copies side by side.
            records = (record for record in records if kind(record) != FINISHED_ROUND)
        opening = [*self.records[:first], *self._unused_mappings(mappings)]
        self.write(path, (r for part in (opening, records) for r in part), max(copy.cpu for copy in copies))

    def _unused_mappings(self, count: int) -> Iterator[bytes]:
        model = next(record for record in self.records if kind(record) == MMAP2)
        for number in random.Random(1).sample(range(count), count):
            yield model[:16] + struct.pack("<QQ", (1 << 40) + (number << 13), 1 << 12) + model[32:]

    def _copy_records(self, records: list[bytes], copies: list[Copy]) -> Iterator[bytes]:
        clocks = {i: tsc_offsets(record) for i, record in enumerate(records) if kind(record) == AUXTRACE}
        last = {copy.process: copy for copy in copies}
        first = {copy.process: copy for copy in reversed(copies)}
        written: dict[int, int] = {}
        turn_cycles = self.turn_cycles()
        for copy in copies:
            cycles = copy.turn * turn_cycles
            for i, original in enumerate(records):
                record, record_type = bytearray(original), kind(original)
                if record_type in (COMM, MMAP2) and copy is not first[copy.process]:
                    continue
                if record_type == EXIT and copy is not last[copy.process]:
                    continue
                if record_type == AUXTRACE:
                    move_trace(record, clocks[i], cycles, copy.cpu, written)
                elif record_type < FIRST_USER_TYPE:
                    move_record(record, cycles * TIME_MULT >> TIME_SHIFT, copy)
                yield bytes(record)


def move_trace(record: bytearray, clocks: list[int], cycles: int, cpus: int, written: dict[int, int]) -> None:
    """WRITTEN has the bytes of trace so far for each CPU."""
    header, size, _, reference, _, tid, cpu, _ = AUXTRACE_RECORD.unpack_from(record)
    cpu += cpus
    AUXTRACE_RECORD.pack_into(
        record, 0, header, size, written.get(cpu, 0), reference + cycles, cpu, tid, cpu, 0
    )
    written[cpu] = written.get(cpu, 0) + size
    for offset in clocks:
        add(record, offset, 7, cycles)


def move_record(record: bytearray, nanoseconds: int, copy: Copy) -> None:
    pid, tid, time, cpu, event = IDENTITY.unpack(record[-IDENTITY.size :])
    moved = pid + copy.process, tid + copy.process, time + nanoseconds, cpu + copy.cpu, event
    record[-IDENTITY.size :] = IDENTITY.pack(*moved)
    for offset in {COMM: (8, 12), MMAP2: (8, 12), ITRACE_START: (8, 12), EXIT: (8, 16)}.get(kind(record), ()):
        add(record, offset, 4, copy.process)
    if kind(record) == EXIT:
        add(record, 24, 8, nanoseconds)
