"""The recording's architecture chooses the disassembler, whatever the host is."""

from pathlib import Path

import pytest
from support.machine import needs_llvm
from support.perfdata import Recording

BASE = 0x7000000


@pytest.mark.parametrize(
    "arch, triple, code, text",
    [
        ("aarch64", "aarch64-linux-gnu", "c0035fd6", "ret"),
        ("ppc", "powerpc-linux-gnu", "7c0802a6", "mflr r0"),
        ("ppc64", "powerpc64-linux-gnu", "7c0802a6", "mflr r0"),
        ("ppc64le", "powerpc64le-linux-gnu", "a602087c", "mflr r0"),
        ("riscv64", "riscv64-linux-gnu", "73000000", "ecall"),
        ("s390x", "s390x-linux-gnu", "07fe0707", "br %r14"),
    ],
)
def test_samples(retread, tmp_path, arch, triple, code, text):
    needs_llvm()
    library = Path("/usr", triple, "lib/libc.so.6")
    if not library.exists():
        pytest.skip(f"needs {library}")
    contents = library.read_bytes()
    data = Recording(arch=arch)
    data.event()
    data.mmap(1, BASE, len(contents), library)
    data.sample(ip=BASE + contents.index(bytes.fromhex(code), 0x40000), pid=1)
    printed = retread("script", "-i", data.write(tmp_path / "perf.data"), "-F", "ip,disasm")
    assert printed.split()[1:] == text.split()
