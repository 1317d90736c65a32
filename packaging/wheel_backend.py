"""Builds the Python package for pip, as PEP 517 asks. It needs meson and the libraries, and no PyPI.

meson-python would need a newer meson than Debian 12 has, to build for the stable ABI.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import re
import shutil
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VERSION = re.findall(r"^ *version: '(.*)',$", (ROOT / "meson.build").read_text(), re.MULTILINE)[0]
TAG = "cp39-abi3-" + re.sub("[-.]", "_", sysconfig.get_platform())
SOURCES = """LICENSE README.md docs examples include meson.build meson_options.txt packaging pyproject.toml
python src"""
METADATA = f"""\
Metadata-Version: 2.1
Name: retread
Version: {VERSION}
Summary: Reads the samples and instruction traces of Linux perf.data recordings
License: MIT
Requires-Python: >=3.9
Provides-Extra: dask
Requires-Dist: dask[dataframe]; extra == "dask"
"""


def meson(*arguments: str | Path) -> None:
    if not shutil.which("meson"):
        raise SystemExit("retread needs meson, ninja and some libraries to build: see docs/installing.md")
    # pip hides the system's Python packages from a build, and meson is one of them.
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")
    }
    subprocess.run(["meson", *arguments], env=environment, check=True)


def package_files(work: Path) -> dict[str, bytes]:
    """The library lies in the package, where the extension looks for it."""
    places = ["--prefix=/", "--libdir=site/retread", "-Dpython_directory=site"]
    options = ["--buildtype=release", "--strip", "-Db_lto=true", "-Dtests=disabled", "-Dpython=enabled"]
    meson("setup", *places, *options, work / "build", ROOT)
    meson("install", "--quiet", "-C", work / "build", "--destdir", work / "root")
    site = work / "root/site"
    patterns = ("*.py", "*.pyi", "py.typed", "*.abi3.so", "libretread.so.?")
    return {
        str(path.relative_to(site)): path.read_bytes()
        for pattern in patterns
        for path in sorted(site.rglob(pattern))
    }


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as work:
        files = package_files(Path(work))
    info = f"retread-{VERSION}.dist-info"
    files[f"{info}/METADATA"] = METADATA.encode()
    files[f"{info}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: retread\nRoot-Is-Purelib: false\nTag: {TAG}\n".encode()
    )
    digests = {
        name: base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        for name, data in files.items()
    }
    rows = [f"{name},sha256={digests[name].decode()},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"]).encode()
    wheel = f"retread-{VERSION}-{TAG}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    top = f"retread-{VERSION}"
    with tarfile.open(Path(sdist_directory, f"{top}.tar.gz"), "w:gz") as archive:
        for name in SOURCES.split():
            archive.add(
                ROOT / name,
                f"{top}/{name}",
                filter=lambda entry: None if "__pycache__" in entry.name else entry,
            )
        entry = tarfile.TarInfo(f"{top}/PKG-INFO")
        entry.size = len(METADATA)
        archive.addfile(entry, io.BytesIO(METADATA.encode()))
    return f"{top}.tar.gz"
