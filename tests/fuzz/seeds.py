"""Writes the first inputs for a fuzz target: seeds.py TARGET DIRECTORY. scripts/fuzz calls it."""

import gzip
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from seed_programs import cfi, dwarf, elf  # noqa: F401
from support import perfdata as pd
from support import pt
from support.etm import Etm3, Etm4, EtmRecording, frames
from support.recordings import everything, since_6_12
from support.spe import NEOVERSE_N1, PMU, random_records
from support.tracepoints import USUAL, probes

KERNEL = 0xFFFFFFFF81000000


def small(big_endian=False, **attr):
    data = pd.Recording(big_endian=big_endian, arch=None)
    data.event(None, **attr)
    data.comm(7, "app")
    for time in (5, 3, 9):
        data.sample(pid=7, time=time)
        data.round()
    return data


def container():
    for big_endian in (False, True):
        traced, probed = small(big_endian), small(big_endian, type=pd.TRACEPOINT, config=3)
        traced.records = []
        traced.auxtrace_info(1, range(16))
        traced.auxtrace(bytes(24))
        probed.tracepoint_formats({"sched": ["name: tick\nID: 3\nformat:\n"]}, printk='0xff : "text"\n')
        for data in (everything(big_endian), since_6_12(big_endian), small(big_endian), traced, probed):
            for form in ({}, {"pipe": True}, {"compress": 81}, {"pipe": True, "compress": 83}):
                yield data.to_bytes(**form)
    yield gzip.compress(small().to_bytes())
    yield lzma.compress(small().to_bytes(), preset=0)


def coresight_recordings():
    for protocol, trace in [
        (
            "ETM4",
            Etm4().start(0x400000, tid=7).atoms("EENE").to(0x400010).timestamp(9).exception(14, 0x400020),
        ),
        ("PTM", Etm3(ptm=True).start(0x400000, 7).atoms("EEN").to(0x400010)),
    ]:
        data = EtmRecording(protocol, arch="aarch64" if protocol == "ETM4" else "armv7l")
        data.mmap(7, 0x400000, 0x1000, "/code")
        data.trace(frames((0x10, bytes(trace))), pid=7, per_thread=True)
        yield data


def intel_recordings(pipe):
    """The program is the thread's name: nop; jne back to it; jmp *%rax."""
    code = bytes.fromhex("90 75fd ffe0")

    def started(data):
        data.comm(7, code)
        data.mmap(7, 0x400000, 0x2000, "/code")
        return data, 0x400001 + data.to_bytes(pipe=pipe).index(code)

    for switches in (pt.NO_SWITCHES, pt.CPU_WIDE):
        data, start = started(pt.PtRecording(switches=switches))
        data.switch(False, other=(0, 0), pid=7, time=900)
        data.aux(0, 64, 1, pid=7, time=2000)
        data.add(pt.Packets().sync(tsc=1000).begin(start).tnt("TTN").tip(start).mtc(101).tnt("N").end())
        yield data

    data = pd.Recording()
    data.event("intel_bts//", type=6)
    data.auxtrace_info(2, [6, 0, 1, 0, 1, 0])
    data, start = started(data)
    data.auxtrace(data.words([start + 1, start, 16, start + 3, start, 16, 0, 0, 0]), reference=9, tid=7)
    yield data


def bundle():
    """As a plain archive, so that changes reach its headers."""
    with tempfile.TemporaryDirectory() as directory:
        packed = Path(directory, "bundle.tar.zst")
        subprocess.run(
            [os.environ["RETREAD"], "bundle", "-i", small().write(Path(directory, "data")), "-o", packed],
            check=True,
            capture_output=True,
        )
        return subprocess.run(["zstd", "-dc", packed], check=True, capture_output=True).stdout


def records():
    """The code at 0x400000 is the input itself."""
    chained = pd.Recording()
    fields = pd.IP | pd.TID | pd.TIME | pd.CALLCHAIN | pd.BRANCH_STACK | pd.REGS_USER | pd.STACK_USER
    calls = chained.event(
        None, fields, branch_sample_type=pd.BRANCH_CALL_STACK | pd.BRANCH_HW_INDEX, sample_regs_user=0x1C0
    )
    chained.mmap(-1, KERNEL, 0x1000, "[kernel.kallsyms]_text", KERNEL, misc=pd.KERNEL, old=True)
    chained.mmap(-1, KERNEL + 0x2000, 0x1000, "/lib/modules/a.ko", misc=pd.KERNEL, old=True)
    for number, path in enumerate(["/code", "//anon", "[vdso]", "/jit-7.dump"]):
        chained.mmap(7, 0x400000 + number * 0x1000, 0x1000, path)
    chained.fork(8, 7, time=1)
    for time in (2, 3):
        chain = [pd.CONTEXT_KERNEL, KERNEL + 0x2000, pd.CONTEXT_USER, 0x401000]
        branches = [(0x400020, 0x400030), (0x400008, 0x400010)]
        chained.sample(
            calls,
            pid=8,
            time=time,
            ip=0x400040,
            callchain=chain,
            branches=branches,
            user_regs=[0x7010, 0x7000, 0x400040],
            stack=bytes(32),
        )
    for choice in range(10):
        for data in (everything(), chained, *coresight_recordings(), *intel_recordings(choice % 2)):
            yield bytes([choice]) + data.to_bytes(pipe=choice % 2)
    yield b"\1" + everything(big_endian=True).to_bytes()
    yield b"\0" + since_6_12().to_bytes()
    yield b"\0" + bundle()
    yield b"\0" + probes([USUAL], [(5, b"disk")]).to_bytes()


def intel_pt():
    """A loop that calls a function and then jumps through a register, and packets that fit it."""

    def address(offset):
        return (0x400000 + offset).to_bytes(6, "little")

    # 0: nop; call 0x10; jne 0; jmp *%rax   0x10: ptwrite %eax; ret   0x20: syscall; jmp 0x22
    code = bytes.fromhex("90 e80a000000 75f8 ffe0").ljust(16, b"\x90") + bytes.fromhex("f30faee0 c3").ljust(
        16, b"\x90"
    )
    code = (code + bytes.fromhex("0f05 ebfe")).ljust(64, b"\x90")
    start = b"\x02\x82" * 8 + bytes.fromhex(
        "19 00100000000000 0273 0000000000 0203 1800 9901 0243 020000000000"
    )
    start += b"\x7d" + address(0) + b"\x02\x23"
    loop = bytes.fromhex("3c 5901 0b 2d0000")  # four outcomes, MTC, CYC and TIP
    others = [
        "02a3 1e0000000000 2d2000 01 310000",  # long TNT, then a system call
        "3d0100 2d0000",  # an interrupt
        "02f3 7d000040000000",  # overflow
        "9921 3d0000 9922 3d0100 2d0000",  # a transaction that aborts
        "0292 01020304 3d1000",  # PTWRITE
        "02c2 0100000001000000 0222 0011 02e2 3d0000 02a2 0101000000",  # power events
        "0263 84 04 01000000 0c 02000000 02b3 3d0000",  # a PEBS block
        "0213 81 0e 0253 01 0102030405060708 3d0000 2d0000",  # event trace
        "02c8 0100000000 02c388 0102030405060708 0283",  # VMCS, MNT and TraceStop
        "9902 2d2200",  # 32-bit code that jumps to itself
    ]
    for number, other in enumerate(others * 4):
        trace = start + loop + bytes.fromhex(other) + loop + start + loop
        yield bytes([number % 8, number * 13 % 64 & ~2]) + code + trace


def jitdump():
    for data in (pd.Recording(), pd.Recording(big_endian=True)):

        def record(kind, time, body, data=data):
            return data.pack("IIQ", kind, 16 + len(body), time) + body

        lines = data.pack("QII", 0x1000, 3, 0) + b"app.js\0" + data.pack("QII", 0x1010, 4, 0) + b"\xff\0"
        load = data.pack("IIQQQQ", 7, 7, 0x1000, 0x1000, 32, 1) + b"_ZN3app4mainEv\0" + b"\x90" * 32
        records = record(2, 5, data.words([0x1000, 2]) + lines) + record(0, 5, load)
        records += record(1, 90, data.pack("IIQQQQQ", 7, 7, 0x1020, 0x1000, 0x1020, 32, 1)) + record(
            3, 200, b""
        )
        for flags in (0, 1):
            yield data.pack("IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, 7, 1, flags) + records


def snapshot():
    registers = {
        "ETM4.1": "TRCCONFIGR(0x004) TRCTRACEIDR TRCIDR0 TRCIDR1 TRCIDR2 TRCIDR8 TRCAUTHSTATUS",
        "ETE": "TRCCONFIGR TRCTRACEIDR TRCIDR0 TRCIDR1 TRCIDR2 TRCIDR8 TRCDEVARCH",
        "PTM1.1": "ETMCR(id:0x0) ETMCCER ETMIDR ETMTRACEIDR",
        "ETM3.5": "ETMCR ETMCCER ETMIDR ETMTRACEIDR",
    }
    formats = ["coresight", "source_data", "dstream_coresight", "coresight"]
    for (kind, names), form in zip(registers.items(), formats, strict=True):
        files = [
            "[snapshot]\nversion=1.0\n[device_list]\ndevice0=1\ndevice1=2\n[trace]\nmetadata=3\n",
            "[device]\nname=cpu_0\nclass=core\ntype=Cortex-A53\n[regs]\nPC=0x1000\n"
            "[dump1]\nfile=code.bin\naddress=0x1000\nlength=0x100\noffset=0\nspace=EL1N\n",
            f"[device]\nname=unit\nclass=trace_source\ntype={kind}\n[regs]\n"
            + "".join(f"{name}=0x10\n" for name in names.split()),
            f"[trace_buffers]\nbuffers=buffer0\n[buffer0]\nname=ETB\nfile=trace.bin\nformat={form}\n"
            "; a comment\r\n[source_buffers]\nunit=ETB\n[core_trace_sources]\ncpu_0=unit\n",
        ]
        yield "\f".join(files).encode()


def spe():
    header = pd.Recording().words([2, 4, PMU, 1, 0x1010101010101010, 0, 4, NEOVERSE_N1, PMU, 1024, 0])
    for choice in range(7):
        for settings in (0, 1, 3, 5, 15, 17):
            records = random_records(choice, 8, timed=settings & 1, tids=(7, 8) * (choice % 2))
            yield bytes([choice, settings]) + header + b"".join(records)


def symbol_maps():
    jit = "1000 40 plain\r\n\n0x1020 0x10 LazyCompile:* has spaces\n2000 0 _ZN3app4mainEv\n"
    jit += "ffffffffffffff00 200 top"
    yield jit.encode()
    yield b"10 8 bool (anonymous namespace)::f[abi:x](c*) const::{lambda()#1}::operator< <a>(b) [clone]"
    yield b"10 8 <a::B<fn() -> c> as d>::e::<f>@plt,g*[0-9]"
    yield jit.encode("utf-16")
    yield (
        b"ffffffff81000000 T _text\nffffffff81000000 t alias\nffffffff81000100 W weak\n"
        b"ffffffff82000000 D data\nffffffffc0000000 t probe\t[module]\n"
    )


if __name__ == "__main__":
    target, directory = sys.argv[1:]
    for number, seed in enumerate(globals()[target]()):
        Path(directory, f"seed-{number}").write_bytes(seed)
