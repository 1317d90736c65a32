"""Names and code of the kernel, its modules, and the code that it generates."""

import gzip
import lzma
import os
from pathlib import Path

import pytest
from support.elf import CORE, PAGE, RELOCATABLE, Symbol, elf, functions, put
from support.machine import machine_lacks
from support.names import ID, KERNEL_TEXT, MODULE_TEXT, OTHER_ID, UNKNOWN, Sampled, cache_entry

MOVED = KERNEL_TEXT + 0x2A000000
BPF = MODULE_TEXT + 0x100000


def kallsyms(start=KERNEL_TEXT, module=MODULE_TEXT):
    return (
        f"{start:x} T _text\n{start + 0x10:x} T schedule\n{start + 0x20:x} t idle\n"
        f"{start + PAGE:x} T _etext\n"
        f"{module:x} t ext4_open\t[ext4]\n{module + 0x40:x} T ext4_read\t[ext4]\n"
    )


def vmlinux(build_id=ID):
    symbols = [*functions("_text", "from_vmlinux", "_ZN4core3fmt5write17h5c1a9f03e7a2b1c4E")]
    return elf(symbols, text=KERNEL_TEXT, build_id=build_id, code=b"\xf4" * PAGE)


def module(build_id=OTHER_ID):
    return elf([Symbol("from_file", 0x40)], text=0, kind=RELOCATABLE, build_id=build_id)


@pytest.mark.parametrize("start", [KERNEL_TEXT, MOVED])
def test_vmlinux(names, tmp_path, start):
    data = Sampled().kernel(start, ID).at(start + 0x14)
    kernel = put(tmp_path / "kernel", vmlinux())
    assert names(data, "-k", kernel, fields="ip,sym,symoff,dso,insn") == [
        "from_vmlinux+0x4 ([kernel.kallsyms]) insn: f4"
    ]
    assert names(data, "-k", kernel, "--show-kernel-path", fields="ip,dso") == [f"({kernel})"]
    assert names.warnings == ""


def test_kernel_names_are_demangled_on_request(names, tmp_path):
    data, kernel = Sampled().kernel().at(KERNEL_TEXT + 0x20), put(tmp_path / "kernel", vmlinux())
    assert names(data, "-k", kernel, fields="ip,sym") == ["_ZN4core3fmt5write17h5c1a9f03e7a2b1c4E"]
    assert names(data, "-k", kernel, "--demangle-kernel", fields="ip,sym", like_perf=False) == [
        "core::fmt::write"
    ]


def test_vmlinux_with_only_debug_data_gives_names_but_no_code(names, tmp_path):
    kernel = put(tmp_path / "kernel", elf(functions("_text", "schedule"), text=KERNEL_TEXT, debug=True))
    data = Sampled().kernel(MOVED).at(MOVED + 0x14)
    assert names(data, "-k", kernel, fields="ip,sym,insn", like_perf=False) == ["schedule"]
    assert "the kernel's code is not on this machine" in names.warnings


def test_vmlinux_of_another_build(names, tmp_path):
    data = Sampled().kernel(build_id=ID).at(KERNEL_TEXT + 0x14)
    assert names(data, "-k", put(tmp_path / "kernel", vmlinux(OTHER_ID))) == [UNKNOWN]
    assert f"kernel has another build ID, {OTHER_ID.hex()}" in names.warnings


@pytest.mark.parametrize("place", ["vmlinux", cache_entry(Path(".debug"), ID)])
def test_vmlinux_is_found(names, tmp_path, place):
    put(tmp_path / place, vmlinux())
    assert names(Sampled().kernel(MOVED, ID).at(MOVED + 0x14)) == ["from_vmlinux+0x4"]


def test_vmlinux_under_symfs(names, tmp_path):
    put(tmp_path / "root/usr/lib/debug/boot/vmlinux-6.12.0-built", vmlinux())
    data = Sampled().kernel(MOVED, ID).at(MOVED + 0x14)
    assert names(data, "--symfs", "root", like_perf=False) == ["from_vmlinux+0x4"]
    assert names(data, "--symfs", "root", "--ignore-vmlinux", like_perf=False) == [UNKNOWN]


@pytest.mark.parametrize("listed_at", [MOVED, KERNEL_TEXT])
def test_kallsyms_of_any_boot(names, tmp_path, listed_at):
    data = Sampled().kernel(MOVED).at(MOVED + 0x14, MOVED + 0xFFF)
    assert names(data, "--kallsyms", put(tmp_path / "list", kallsyms(listed_at))) == [
        "schedule+0x4",
        "idle+0xfdf",
    ]


def test_kallsyms_in_the_cache(names, tmp_path):
    put(tmp_path / f".debug/[kernel.kallsyms]/{ID.hex()}/kallsyms", kallsyms())
    assert names(Sampled().kernel(build_id=ID).at(KERNEL_TEXT + 0x14)) == ["schedule+0x4"]


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no last newline": lambda text: text.rstrip(),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "spaces": lambda text: text.replace("\t", "    ").replace("\n", " \n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "prefixes": lambda text: text.replace("ffffffff", "0xFFFFFFFF"),
    "sorted by name": lambda text: "".join(sorted(text.splitlines(True), key=lambda line: line[19:])),
    "nm": lambda text: "                 U printk\n# a comment\n" + text,
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_kallsyms_as_people_save_it(names, tmp_path, form):
    data = Sampled().kernel().module("[ext4]").at(KERNEL_TEXT + 0x14, MODULE_TEXT + 0x41)
    path = put(tmp_path / "list", FORMS[form](kallsyms()))
    assert names(data, "--kallsyms", path, like_perf=False) == ["schedule+0x4", "ext4_read+0x1"]
    assert names.warnings == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no kernel symbols"),
        ("0000000000000000 T _text\n0000000000000000 T schedule\n", "read without privilege"),
        (kallsyms().replace("_text", "other"), "lacks _text"),
        (kallsyms().replace(" ", ","), "line 1 and 5 more are not of the form 'ADDRESS TYPE NAME'"),
    ],
    ids=["empty", "hidden", "no reference", "commas"],
)
def test_useless_kallsyms(names, tmp_path, text, cause):
    data = Sampled().kernel().at(KERNEL_TEXT + 0x14)
    assert names(data, "--kallsyms", put(tmp_path / "list", text), like_perf=False) == [UNKNOWN]
    assert cause in names.warnings


@pytest.mark.parametrize("option", ["--kallsyms", "--vmlinux"])
def test_given_file_must_exist(retread, tmp_path, option):
    done = retread.run("script", "-i", Sampled().write(tmp_path / "perf.data"), option, "slip")
    assert (done.returncode, done.stderr) == (
        1,
        f"retread: cannot read {option} slip: No such file or directory\n",
    )


@pytest.fixture(scope="module")
def live_text():
    """The address of this machine's kernel."""
    path = Path("/proc/kallsyms")
    with path.open() if os.access(path, os.R_OK) else open(os.devnull) as lines:
        start = next((int(line.split()[0], 16) for line in lines if line.endswith(" _text\n")), 0)
    if not start or os.uname().machine != "x86_64":
        machine_lacks("the addresses of an x86-64 kernel in /proc/kallsyms")
    return start


def test_this_machines_kallsyms_names_only_its_own_recordings(names, live_text):
    def name(build_id=None, **origin):
        data = Sampled(**origin).kernel(live_text, build_id, 0x400000).at(live_text + 0x200000)
        return names(data, "--ignore-vmlinux", like_perf=False)[0]

    here = os.uname()
    assert name(host=here.nodename, release=here.release) != UNKNOWN
    assert names.warnings == ""
    assert name(ID, host=here.nodename, release=here.release) == UNKNOWN
    assert name(host=here.nodename) == UNKNOWN
    assert name(release=here.release) == UNKNOWN
    assert "--kallsyms" in names.warnings


def test_module_from_kallsyms(names, tmp_path):
    data = (
        Sampled().kernel().module("/lib/modules/none/ext4.ko.xz").at(KERNEL_TEXT + 0x10, MODULE_TEXT + 0x41)
    )
    assert names(data, "--kallsyms", put(tmp_path / "list", kallsyms()), fields="ip,sym,symoff,dso") == [
        "schedule+0x0 ([kernel.kallsyms])",
        "ext4_read+0x1 ([ext4])",
    ]


def test_module_that_has_moved_gets_no_name(names, tmp_path):
    data = Sampled().kernel(MOVED).module("[ext4]").at(MODULE_TEXT + 0x41)
    path = put(tmp_path / "list", kallsyms(module=MODULE_TEXT + 0x20))
    assert names(data, "--kallsyms", path, like_perf=False) == [UNKNOWN]


@pytest.mark.parametrize("packing", ["", ".xz", ".gz"])
def test_module_from_its_file(names, tmp_path, packing):
    pack = {"": bytes, ".xz": lzma.compress, ".gz": gzip.compress}[packing]
    path = put(tmp_path / f"snd-pcm.ko{packing}", pack(module()))
    data = Sampled().kernel().module(path, build_id=OTHER_ID).at(MODULE_TEXT + 0x41)
    assert names(data, fields="ip,sym,symoff,dso") == [f"from_file+0x1 ({path})"]
    put(path, pack(module(ID)))
    assert names(data) == [UNKNOWN]
    assert "has another build ID" in names.warnings


def test_kcore_beside_kallsyms(names, tmp_path):
    put(tmp_path / "kcore_dir/kcore", elf(text=MOVED, kind=CORE, code=b"\xfb" * PAGE))
    path = put(tmp_path / "kcore_dir/kallsyms", kallsyms(MOVED))
    data = Sampled().kernel(MOVED).at(MOVED + 0x14)
    assert names(data, "--kallsyms", path, fields="ip,sym,insn", like_perf=False) == ["schedule insn: fb"]
    data = Sampled().kernel().at(KERNEL_TEXT + 0x14)
    assert names(data, "--kallsyms", path, fields="ip,sym,insn", like_perf=False) == ["schedule"]
    assert "kcore was not used: it is from another boot" in names.warnings


def test_ksymbols_by_time(names, tmp_path):
    data = Sampled().kernel().at(BPF + 1)
    data.ksymbol(BPF, 0x40, "bpf_prog_0123456789abcdef_first", time=data.tick())
    data.at(BPF + 1, BPF + 0x40)
    data.ksymbol(BPF, 0x40, "bpf_prog_0123456789abcdef_first", unregister=True, time=data.tick())
    data.at(BPF + 1)
    data.ksymbol(BPF, 0x20, "ftrace_trampoline", kind=2, time=data.tick())
    data.at(BPF + 2)
    path = put(tmp_path / "list", "".join(kallsyms().splitlines(True)[:4]))
    assert names(data, "--kallsyms", path) == [
        *(UNKNOWN, "bpf_prog_0123456789abcdef_first+0x1", UNKNOWN, UNKNOWN),
        "ftrace_trampoline+0x2",
    ]


def test_text_pokes_by_time(names, tmp_path):
    data = Sampled().kernel(MOVED).at(MOVED + 0x3F)
    data.text_poke(MOVED + 0x3F, b"\xf4\xf4", b"\xeb\x05", time=data.tick())
    data.at(MOVED + 0x3E, MOVED + 0x3F, MOVED + 0x41)
    assert names(data, "-k", put(tmp_path / "kernel", vmlinux()), fields="ip,insn", like_perf=False) == [
        f"insn: {code}" for code in ("f4", "f4", "eb 05", "f4")
    ]
