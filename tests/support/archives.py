"""Reads and writes .tar.zst files with ordinary tools."""

import io
import subprocess
import tarfile


def zstd(contents, *options):
    return subprocess.run(["zstd", "-c", *options], input=contents, stdout=subprocess.PIPE, check=True).stdout


def read_archive(path):
    with tarfile.open(fileobj=io.BytesIO(zstd(path.read_bytes(), "-d"))) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def tar(entries, form=tarfile.USTAR_FORMAT):
    """ENTRIES has (name, contents) pairs. Contents that are a string make a symbolic link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=form) as archive:
        for name, contents in entries:
            entry = tarfile.TarInfo(name)
            if isinstance(contents, str):
                entry.type, entry.linkname, contents = tarfile.SYMTYPE, contents, b""
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return buffer.getvalue()
