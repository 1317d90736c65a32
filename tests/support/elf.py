"""Builds small 64-bit ELF files with chosen symbols, without a compiler."""

import struct
import zlib
from pathlib import Path
from typing import NamedTuple

LOCAL, GLOBAL, WEAK = range(3)
NOTYPE, OBJECT, FUNC = range(3)
RELOCATABLE, EXECUTABLE, CORE = 1, 2, 4
PROGBITS, SYMTAB, STRTAB, NOTE, NOBITS, DYNSYM = 1, 2, 3, 7, 8, 11
TEXT, PAGE = 0x401000, 0x1000


class Symbol(NamedTuple):
    name: str
    offset: int  # in the code
    size: int = 0x10
    binding: int = GLOBAL
    type: int = FUNC


def functions(*names):
    """One every 16 bytes."""
    return [Symbol(name, 0x10 * index) for index, name in enumerate(names)]


def debug_link(path):
    """The section that names the debug file at PATH."""
    name = Path(path).name.encode() + b"\0"
    return {
        ".gnu_debuglink": name
        + bytes(-len(name) % 4)
        + struct.pack("<I", zlib.crc32(Path(path).read_bytes()))
    }


def elf(symbols=(), *, dynamic=(), code=b"\x90" * PAGE, text=TEXT, build_id=None, extra=None, debug=False,
        kind=EXECUTABLE, machine=62):  # fmt: skip
    """CODE lies at offset PAGE and address TEXT. EXTRA has more sections. DEBUG leaves the code out."""
    sections = [(".text", NOBITS if debug else PROGBITS, 6, text, code, 0, 0)]
    for name, strings_name, table_kind, entries in (
        (".symtab", ".strtab", SYMTAB, symbols),
        (".dynsym", ".dynstr", DYNSYM, dynamic),
    ):
        table, strings = bytearray(24), bytearray(1)
        for symbol in entries:
            info = symbol.binding << 4 | symbol.type
            table += struct.pack("<IBBHQQ", len(strings), info, 0, 1, text + symbol.offset, symbol.size)
            strings += symbol.name.encode(errors="surrogateescape") + b"\0"
        if entries:
            sections.append((name, table_kind, 0, 0, table, len(sections) + 2, 24))
            sections.append((strings_name, STRTAB, 0, 0, strings, 0, 0))
    if build_id:
        note = struct.pack("<III4s", 4, len(build_id), 3, b"GNU") + build_id + bytes(-len(build_id) % 4)
        sections.append((".note.gnu.build-id", NOTE, 0, 0, note, 0, 0))
    sections += [(name, PROGBITS, 0, 0, contents, 0, 0) for name, contents in (extra or {}).items()]
    names = b"\0.shstrtab\0" + b"".join(section[0].encode() + b"\0" for section in sections)
    sections.append((".shstrtab", STRTAB, 0, 0, names, 0, 0))

    body, headers = bytearray(PAGE), bytes(64)
    for name, section_kind, flags, address, contents, link, entry_size in sections:
        name_at = names.index(b"\0" + name.encode() + b"\0") + 1
        place = (address, len(body), len(contents))
        headers += struct.pack("<IIQQQQIIQQ", name_at, section_kind, flags, *place, link, 0, 4, entry_size)
        if section_kind != NOBITS:
            body += contents + bytes(-len(contents) % 8)
    # As in a linked file, the first segment holds the headers.
    segments = [(4, 0, text - PAGE, 0x200, 0x200), (5, PAGE, text, 0 if debug else len(code), len(code))]
    segments = {RELOCATABLE: [], CORE: segments[1:]}.get(kind, segments)
    head = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<HHIQQQ", kind, machine, 1, text, 64, len(body))
    head += struct.pack("<I6H", 0, 64, 56, len(segments), 64, len(sections) + 1, len(sections))
    for flags, offset, address, stored, size in segments:
        head += struct.pack("<II6Q", 1, flags, offset, address, address, stored, size, PAGE)
    return head + body[len(head) :] + headers


def put(path, contents):
    """Writes a file, and the directories above it. Returns the path."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def under(root, path):
    """Where --symfs ROOT looks for PATH."""
    return Path(root, *Path(path).parts[1:])
