"""Arm SPE for tests: the packets of Arm DDI 0487, and the recordings that hold them."""

import random
import struct

from support import perfdata as pd
from support.arm_programs import LOOP_PATH, MAIN, PID

PMU = 9
(EXCEPTION, RETIRED, L1D_ACCESS, L1D_REFILL, TLB_ACCESS, TLB_WALK, NOT_TAKEN, MISPREDICTED, LLC_ACCESS,
 LLC_MISS, REMOTE_ACCESS) = (1 << bit for bit in range(11))  # fmt: skip
# An operation is a class and a subclass.
OTHER, LOAD, STORE, BRANCH, CONDITIONAL = (0, 0), (1, 0), (1, 1), (2, 0), (2, 1)
NEOVERSE_N1, NEOVERSE_N2, NEOVERSE_V1, KUNPENG_920 = 0x413FD0C1, 0x410FD490, 0x411FD401, 0x481FD010
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8  # flags of AUX records
# The counter runs at 25 MHz.
TICK, SHIFT, ZERO = 40, 21, 1_000_000_000
OTHER_PID, KERNEL_TEXT = 80, 0xFFFF800080000000
END = b"\x01"


def time_of(ticks):
    return ZERO + ticks * TICK


def indexed(header, index, payload):
    """An index above 7 needs a header of two bytes."""
    return bytes([0x20 | index >> 3] * (index > 7) + [header | index & 7]) + payload


def address(index, value):
    return indexed(0xB0, index, struct.pack("<Q", value))


def code_address(index, value):
    """The kernel runs at EL2, and all is non-secure."""
    return address(index, value % 2**56 | 1 << 63 | (value >> 63) << 62)


def counter(index, value):
    return indexed(0x98, index, struct.pack("<H", value))


def sized(header, value):
    size = next(size for size in range(4) if value < 256 ** (1 << size))
    return bytes([header | size << 4]) + value.to_bytes(1 << size, "little")


def record(pc, operation=OTHER, events=RETIRED, *, ticks=None, tid=None, latency=1, target=None, data=None,
           physical=None, source=None, size=0):  # fmt: skip
    """The packets in the order of a Neoverse core, which pads before the last one up to SIZE."""
    packets = code_address(0, pc)
    if tid is not None:
        packets += b"\x65" + struct.pack("<I", tid)
    packets += bytes([0x48 | operation[0], operation[1]]) + sized(0x42, events)
    packets += counter(1, latency // 2) + counter(0, latency)
    if target is not None:
        packets += code_address(1, target)
    if data is not None:
        packets += address(2, data) + counter(2, 1)
    if physical is not None:
        packets += address(3, physical | 1 << 63)
    if source is not None:
        packets += sized(0x43, source)
    last = END if ticks is None else b"\x71" + struct.pack("<Q", ticks)
    return packets.ljust(size - len(last), b"\0") + last


def random_records(seed, count, timed=True, tids=(PID, OTHER_PID), kernel=True):
    """Operations of every kind in the program of support.arm_programs. Equal times are common."""
    choose, ticks = random.Random(seed), 100
    places = [MAIN + offset for offset in LOOP_PATH] + [KERNEL_TEXT + 0x40] * kernel
    for _ in range(count):
        ticks += choose.randrange(4)
        operation = choose.choice([OTHER, LOAD, LOAD, STORE, BRANCH, CONDITIONAL, (1, choose.randrange(256))])
        fields = {"latency": choose.randrange(4096), "size": choose.choice([0, 64])}
        if operation[0] == LOAD[0]:
            data = choose.choice([0x7F0000001000, 0x0B00AAAA00001000, KERNEL_TEXT]) + choose.randrange(4096)
            fields |= {"data": data, "physical": choose.getrandbits(40), "source": choose.randrange(17)}
        elif operation[0] == BRANCH[0]:
            fields["target"] = choose.choice(places)
        events = choose.getrandbits(24) & choose.getrandbits(24)
        tid = choose.choice(tids) if tids else None
        yield record(
            choose.choice(places), operation, events, ticks=ticks if timed else None, tid=tid, **fields
        )


class SpeRecording(pd.Recording):
    """What perf record -e arm_spe/pa_enable/ writes. MIDRS has one for each CPU.

    perf writes VERSION 2 of the header from 6.13 on.
    """

    def __init__(self, midrs=(NEOVERSE_N1,) * 2, version=1, per_thread=False, big_endian=False, **attr):
        super().__init__(arch="aarch64", cpus=len(midrs), big_endian=big_endian)
        self.per_thread, self.written = per_thread, {}
        fields = pd.IP | pd.TID | pd.IDENTIFIER | (0 if per_thread else pd.TIME | pd.CPU)
        config = 2 | (not per_thread)
        self.event("arm_spe_0//", fields | pd.DATA_SRC | pd.PHYS_ADDR, type=PMU, config=config, **attr)
        self.event("dummy:u", fields, type=pd.SOFTWARE, config=9, context_switch=not per_thread)
        self.pmus(arm_spe_0=PMU)
        self.feature("CPUID", self.string(f"{midrs[0]:#018x}"))
        conversion = self.words([SHIFT, TICK << SHIFT, ZERO, 0, 2**56 - 1]) + self.pack("BBxxxxxx", 1, 1)
        self.record("TIME_CONV", conversion)
        words = [PMU, not per_thread]
        if version > 1:
            words = [version, 4, PMU, len(midrs)]
            for cpu, midr in enumerate(midrs):
                words += [0x1010101010101010, cpu, 4, midr, PMU, 1024, 0]
        self.auxtrace_info(4, words)

    def add(self, *records, cpu=0, tid=-1, offset=None):
        """A buffer that follows the last one of its CPU or thread, unless OFFSET is given."""
        trace, index = b"".join(records), tid % 64 if self.per_thread else cpu
        offset = self.written.get(index, 0) if offset is None else offset
        self.written[index] = offset + len(trace)
        self.auxtrace(trace, offset, len(self.records), index, tid, -1 if self.per_thread else cpu)
        return self
