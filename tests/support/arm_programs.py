"""Two tiny Arm programs that need no cross tools, and traces of them."""

import struct

from support.etm import CALL, Etm4, EtmRecording

BASE, MAIN, PID = 0x400000, 0x401000, 70
WORK, HANDLER = MAIN + 0x20, MAIN + 0x2C
A64_SYMBOLS = {"main": (MAIN, 0x20), "work": (WORK, 0xC), "handler": (HANDLER, 8)}
A64 = struct.pack(
    "<13I",
    0xD2800040,  # 00 main: mov x0, #2
    0x94000007,  # 04 bl work
    0xF1000400,  # 08 subs x0, x0, #1
    0x54FFFFC1,  # 0c b.ne 04
    0xD4000001,  # 10 svc #0
    0xD61F0020,  # 14 br x1
    0xD503201F,  # 18 nop
    0xD503201F,  # 1c nop
    0x91000421,  # 20 work: add x1, x1, #1
    0xD503201F,  # 24 nop
    0xD65F03C0,  # 28 ret
    0xD503201F,  # 2c handler: nop
    0xD69F03E0,  # 30 eret
)
# From main to its system call, as offsets from MAIN.
LOOP_PATH = [0, 4, 0x20, 0x24, 0x28, 8, 0xC, 4, 0x20, 0x24, 0x28, 8, 0xC, 0x10]

THUMB = MAIN + 0x10
A32_SYMBOLS = {"main": (MAIN, 0x10), "choose": (THUMB + 1, 0xC)}
A32 = struct.pack(
    "<4I8H",
    0xE3A00001,  # 00 main: mov r0, #1
    0xFA000001,  # 04 blx choose
    0xE320F000,  # 08 nop
    0xEAFFFFFB,  # 0c b main
    0x2801,  # 10 choose: cmp r0, #1
    0xBF0C,  # 12 ite eq
    0x2101,  # 14 moveq r1, #1
    *(0xF04F, 0x0102),  # 16 movne.w r1, #2
    0x4770,  # 1a bx lr
    *(0xBF00, 0xBF00),
)
MIXED_PATH = [0, 4, 0x10, 0x12, 0x14, 0x16, 0x1A, 8, 0xC]


def write_program(path, code=A64, symbols=A64_SYMBOLS, wide=True, base=BASE):
    """An ELF executable with CODE one page after BASE."""
    word, header_size, segment_size, section_size = ("Q", 64, 56, 64) if wide else ("I", 52, 32, 40)
    names, table = b"\0.text\0.symtab\0.strtab\0", bytes(24 if wide else 16)
    for name, (address, size) in symbols.items():
        fields = ("IBBHQQ", 0x12, 0, 1, address, size) if wide else ("IIIBBH", address, size, 0x12, 0, 1)
        table += struct.pack("<" + fields[0], len(names), *fields[1:])
        names += name.encode() + b"\0"
    code_end = 0x1000 + len(code)
    body = code + table + names + bytes(-(code_end + len(table) + len(names)) % 8)
    sections = [
        (0,) * 10,
        (1, 1, 6, base + 0x1000, 0x1000, len(code), 0, 0, 4, 0),
        (7, 2, 0, 0, code_end, len(table), 3, 1, 1, 24 if wide else 16),
        (15, 3, 0, 0, code_end + len(table), len(names), 0, 0, 1, 0),
    ]
    header = b"\x7fELF" + bytes([1 + wide, 1, 1]).ljust(12, b"\0")
    header += struct.pack(
        f"<HHI3{word}", 2, 183 if wide else 40, 1, base + 0x1000, header_size, 0x1000 + len(body)
    )
    header += struct.pack("<I6H", 0 if wide else 5 << 24, header_size, segment_size, 1, section_size, 4, 3)
    place = (0, base, base, code_end, code_end)
    header += struct.pack("<II6Q", 1, 5, *place, 0x1000) if wide else struct.pack("<8I", 1, *place, 5, 0x1000)
    tail = b"".join(struct.pack(f"<II4{word}II2{word}", *section) for section in sections)
    path.write_bytes(header.ljust(0x1000, b"\0") + body + tail)
    return path


def recording_of(program, **options):
    """A recording in which PID, called prog, has mapped PROGRAM."""
    data = EtmRecording(**options)
    data.comm(PID, "prog")
    data.mmap(PID, BASE, 0x2000, program)
    return data


def loop(**context):
    """The trace of LOOP_PATH."""
    trace = Etm4().start(MAIN, **context).atoms("EE").to(MAIN + 8).atoms("EEE").to(MAIN + 8).atoms("N")
    return trace.exception(CALL, MAIN + 0x14)


def offsets(tool, recording, *options):
    """The instructions that TOOL finds in RECORDING, as offsets from MAIN."""
    text = tool("script", "-i", recording, "--itrace=i1i", "-F", "ip", *options)
    return [int(address, 16) - MAIN for address in text.split()]


def lines(tool, recording, *options):
    """The output of TOOL, with each run of spaces made one."""
    return [" ".join(line.split()) for line in tool("script", "-i", recording, *options).splitlines()]
