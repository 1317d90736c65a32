"""Recordings whose samples ask for the names of addresses, and a fixture that gives the answers."""

import os
import struct

import pytest
from support import perfdata as pd
from support.elf import PAGE, TEXT, put

PID = 4999999  # above the kernel's limit, so that no process here has it
ID, OTHER_ID = bytes(range(1, 21)), bytes(range(101, 121))
KERNEL_TEXT, MODULE_TEXT = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
UNKNOWN = "[unknown]"


class Sampled(pd.Recording):
    """Process PID, called prog. Each record that is not given a time comes a microsecond after the last."""

    def __init__(self, fields=0, host=None, release=None, **attr):
        super().__init__()
        self.now = 10**9
        self.event("cycles", pd.IP | pd.TID | pd.TIME | pd.PERIOD | fields, **attr)
        for feature, text in (("HOSTNAME", host), ("OSRELEASE", release)):
            if text:
                self.feature(feature, self.string(text))
        self.comm(PID, "prog")

    def tick(self):
        self.now += 1000
        return self.now

    def program(self, path, build_id=None, start=TEXT, pid=PID, **options):
        """Maps the code of a file from support.elf."""
        if not build_id and os.path.exists(path):
            options.setdefault("inode", os.stat(path).st_ino)
        self.mmap(pid, start, PAGE, path, PAGE, build_id=build_id, time=self.tick(), **options)
        return self

    def kernel(self, start=KERNEL_TEXT, build_id=None, size=PAGE):
        self.mmap(-1, start, size, "[kernel.kallsyms]_text", start, tid=0, misc=pd.KERNEL, old=True)
        if build_id:
            self.build_id("[kernel.kallsyms]", build_id, pd.KERNEL)
        return self

    def module(self, path, start=MODULE_TEXT, build_id=None):
        self.mmap(-1, start, PAGE, path, tid=0, misc=pd.KERNEL, old=True)
        if build_id:
            self.build_id(path, build_id, pd.KERNEL)
        return self

    def at(self, *addresses, pid=PID, **fields):
        for ip in addresses:
            self.sample(ip=ip, pid=pid, time=self.tick(), misc=pd.KERNEL if ip >> 63 else pd.USER, **fields)
        return self


def cache_entry(cache, build_id, leaf="elf"):
    """Where perf's build-id cache keeps a file."""
    return cache / ".build-id" / build_id.hex()[:2] / build_id.hex()[2:] / leaf


def jitdump(*records, pid=PID, flags=0):
    """Each record is (type, time, body)."""
    header = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, pid, 0, flags)
    return header + b"".join(struct.pack("<IIQ", kind, 16 + len(b), time) + b for kind, time, b in records)


def jit_unwinding(code_size, instructions, misplaced=0, header_first=False):
    """An x86-64 table for the next load. On entry the return address is on top of the stack."""
    common = struct.pack("<II", 20, 0) + b"\1zR\0" + bytes.fromhex("01 78 10 01 1b 0c0708 9001 0000")
    header = bytes.fromhex("011b033b").ljust(20, b"\0")
    distance = (code_size + 7) // 8 * 8 + len(header) * header_first + len(common) + 8
    body = struct.pack("<IiIB", len(common) + 4, misplaced - distance, code_size, 0) + instructions
    body += bytes(-len(body) % 4)
    table = common + struct.pack("<I", len(body)) + body
    data = header + table if header_first else table + header
    return 4, 0, struct.pack("<3Q", len(data), len(header), 0) + data


def jit_load(time, index, name, address, code=b"\x90" * 16, pid=PID):
    head = struct.pack("<II4Q", pid, pid, address, address, len(code), index)
    return 0, time, head + name.encode() + b"\0" + code


class Namer:
    def __init__(self, retread, reference, place):
        self.retread, self.reference, self.place = retread, reference, place
        self.output = self.warnings = ""

    def __call__(self, data, *options, fields="ip,sym,symoff", like_perf=True, env=None, **form):
        """The lines of retread script without their addresses. Sets `output` and `warnings`."""
        path = put(self.place / "perf.data", data.to_bytes(**form))
        arguments = ["script", "-i", path, "-F", fields, *options]
        settings = {"cwd": self.place, "env": {"HOME": str(self.place)} | (env or {})}
        done = (self.reference if like_perf else self.retread).run(*arguments, **settings)
        assert done.returncode == 0, done.stderr
        self.output, self.warnings = done.stdout, done.stderr
        skipped = fields.startswith("ip,")
        return [" ".join(line.split()[skipped:]) for line in done.stdout.splitlines()]


@pytest.fixture
def names(retread, reference, tmp_path):
    """Also holds the output against perf's. The home directory is tmp_path."""
    return Namer(retread, reference, tmp_path)
