"""Libraries that are mapped from inside a zip archive."""

import io
import struct
import zipfile

import pytest
from support.elf import PAGE, TEXT, elf, functions, put
from support.names import ID, PID, UNKNOWN, Sampled, cache_entry

FIRST = elf(functions("first"))
SECOND = elf(functions("second"), code=b"\xc3" * 20 * PAGE)
FAR = 0x7F0000000000


def package(members, before=b"", comment=b"", wide=False):
    """Returns the archive and the offset of each member, which is padded to a page as zipalign does."""
    file, offsets = io.BytesIO(), []
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        archive.writestr("AndroidManifest.xml", "text" * 99, zipfile.ZIP_DEFLATED)
        for name, contents in members.items():
            entry = zipfile.ZipInfo(name)
            padding = -(len(before) + file.tell() + 30 + len(name) + 4 + 20 * wide) % PAGE
            entry.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            with archive.open(entry, "w", force_zip64=wide) as member:
                offsets.append(len(before) + file.tell())
                member.write(contents)
    return before + file.getvalue(), offsets


def mapped(path, *offsets):
    data = Sampled()
    inode = path.stat().st_ino
    data.mmap(PID, TEXT, PAGE, path, 0, inode=inode, prot=1)
    for number, offset in enumerate(offsets):
        data.mmap(PID, FAR + number * PAGE, PAGE, path, offset + PAGE, inode=inode)
        data.at(FAR + number * PAGE + 1)
    return data


@pytest.mark.parametrize(
    "form", [{}, {"before": b"#!/bin/sh\n"}, {"comment": b"PK\5\6 signed"}, {"wide": True}], ids=str
)
def test_each_library_has_its_own_names(names, retread, monkeypatch, tmp_path, form):
    if "wide" in form:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    contents, offsets = package({"lib/a.so": FIRST, "lib/b.so": SECOND}, **form)
    path, fields = put(tmp_path / "base.apk", contents), "ip,sym,symoff,dso,dsoff,insn"
    assert names(mapped(path, *offsets), fields=fields, like_perf=False) == [
        f"first+0x1 ({path}+{offsets[0] + PAGE + 1:#x}) insn: 90",
        f"second+0x1 ({path}+{offsets[1] + PAGE + 1:#x}) insn: c3",
    ]
    assert names.warnings == ""
    retread("bundle", "-o", "packed", cwd=tmp_path)
    path.unlink()
    assert retread("script", "-i", "packed", "-F", fields, cwd=tmp_path) == names.output


@pytest.mark.parametrize("name", ["com.sonos.acr.apk", "app.sources.jar", "lib.so.zip", "bundle"])
def test_archive_may_have_any_name(names, tmp_path, name):
    contents, offsets = package({"a.so": FIRST})
    assert names(mapped(put(tmp_path / name, contents), *offsets), like_perf=False) == ["first+0x1"]


def test_stripped_library_gets_its_debug_file(names, tmp_path):
    contents, offsets = package({"a.so": elf(build_id=ID)})
    put(cache_entry(tmp_path / ".debug", ID, "debug"), elf(functions("hidden"), build_id=ID, debug=True))
    assert names(mapped(put(tmp_path / "app.zip", contents), *offsets), like_perf=False) == ["hidden+0x1"]


def test_member_named_in_the_path(names, tmp_path):
    path = put(
        tmp_path / "base.apk", package({"lib/a.so": FIRST, "lib/b.so": elf(functions("b"), build_id=ID)})[0]
    )
    data = Sampled().program(f"{path}!/lib/b.so", ID).at(TEXT).program(f"{path}!/lib/c.so", ID).at(TEXT)
    assert names(data, like_perf=False) == ["b+0x0", UNKNOWN]
    assert "c.so: No such file" in names.warnings


def test_damaged_archive_still_gives_its_code(names, tmp_path):
    contents, offsets = package({"a.so": SECOND})
    for place in range(len(contents) - 200, len(contents), 7):
        path = put(tmp_path / "base.apk", contents[:place] + b"\xff" * 4 + contents[place + 4 :])
        (line,) = names(mapped(path, *offsets), fields="ip,sym,insn", like_perf=False)
        assert line in ("second insn: c3", f"{UNKNOWN} insn: c3")
