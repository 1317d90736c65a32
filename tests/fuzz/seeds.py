"""Writes the first inputs for a fuzz target: seeds.py TARGET DIRECTORY, with tests/ on the Python path."""

import gzip
import lzma
import sys
from pathlib import Path

from support import perfdata as pd
from support.recordings import everything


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
        for data in (everything(big_endian), small(big_endian), traced, probed):
            for form in ({}, {"pipe": True}, {"compress": 81}, {"pipe": True, "compress": 83}):
                yield data.to_bytes(**form)
    yield gzip.compress(small().to_bytes())
    yield lzma.compress(small().to_bytes(), preset=0)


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


def symbol_maps():
    jit = "1000 40 plain\r\n\n0x1020 0x10 LazyCompile:* has spaces\n2000 0 _ZN3app4mainEv\n"
    jit += "ffffffffffffff00 200 top"
    yield jit.encode()
    yield jit.encode("utf-16")
    yield (
        b"ffffffff81000000 T _text\nffffffff81000000 t alias\nffffffff81000100 W weak\n"
        b"ffffffff82000000 D data\nffffffffc0000000 t probe\t[module]\n"
    )


if __name__ == "__main__":
    target, directory = sys.argv[1:]
    for number, seed in enumerate(globals()[target]()):
        Path(directory, f"seed-{number}").write_bytes(seed)
