"""Every command prints the same from a bundle, which holds just the files that this takes."""

import lzma
from pathlib import Path

import pytest
from support import perfdata as pd
from support.arm_programs import A64, MAIN, loop, recording_of, write_program
from support.arm_programs import PID as ARM_PID
from support.elf import CORE, PAGE, RELOCATABLE, TEXT, Symbol, debug_link, elf, functions, put
from support.etm import frames, write_snapshot
from support.machine import needs_capture
from support.names import ID, KERNEL_TEXT, MODULE_TEXT, OTHER_ID, PID, Sampled, cache_entry, jit_load, jitdump
from support.toolchain import run_tool

ANY = ["script", "script --format jsonl", "script --format folded", "check", "buildid-list"]
SAMPLES = [*ANY, "script -F comm,ip,sym,symoff,dsoff,insn --show-kernel-path --show-mmap-events"]
TRACES = [*ANY, "script --insn-trace", "script --call-trace", "script --format perfetto", "annotate --stdio"]
FAR = 0x7F0000000000
KALLSYMS = (
    f"{KERNEL_TEXT:x} T _text\n{KERNEL_TEXT + 0x10:x} T schedule\n{MODULE_TEXT:x} t ext4_read\t[ext4]\n"
)
SOURCE = """\
static inline __attribute__((always_inline)) int twice(int n) { return n * 2; }
__attribute__((noinline)) int leaf(int n) { return twice(n) + 1; }
void begin(void)
{
    for (volatile int i = 0; i < 3; i++)
        leaf(i);
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
"""


def test_programs_from_every_source(journey):
    machine, data = journey.machine, Sampled(pd.CALLCHAIN)
    debug = put(machine / ".debug/stripped.dbg", elf(functions("in_debug_file"), debug=True))
    files = {
        "plain": elf(functions("in_plain")),
        "stripped": elf(extra=debug_link(debug)),
        "mini": elf(extra={".gnu_debugdata": lzma.compress(elf(functions("in_mini"), debug=True))}),
        "caller": elf(functions("in_caller")),
        "unused": elf(functions("in_unused")),
    }
    for index, (name, contents) in enumerate(files.items()):
        data.program(put(machine / name, contents), start=TEXT + index * PAGE)
    cached = put(cache_entry(machine / ".debug", ID), elf(functions("in_cache"), build_id=ID))
    data.program("/opt/cached", ID, FAR)
    vdso = put(
        cache_entry(machine / ".debug", OTHER_ID, "vdso"), elf(functions("in_vdso"), build_id=OTHER_ID)
    )
    data.mmap(PID, FAR + PAGE, 2 * PAGE, "[vdso]")
    data.build_id("[vdso]", OTHER_ID)
    for ip in (TEXT, TEXT + PAGE, TEXT + 2 * PAGE, FAR, FAR + 2 * PAGE):
        data.at(ip, callchain=[pd.CONTEXT_USER, ip, TEXT + 3 * PAGE])
    del files["unused"]
    files |= {
        "stripped.symbols": debug.read_bytes(),
        "cached": cached.read_bytes(),
        "_vdso_": vdso.read_bytes(),
    }
    output = journey.compare(data.write(machine / "perf.data"), SAMPLES)
    assert all(
        f"in_{name}+0x0" in output for name in ("plain", "debug_file", "mini", "caller", "cache", "vdso")
    )
    assert journey.files() == files


def test_file_that_is_only_data_stays_behind(journey):
    data = Sampled(pd.ADDR).program(put(journey.machine / "prog", elf(functions("main"))))
    data.program(put(journey.machine / "customers.db", b"private" * 1000), start=FAR, prot=1)
    data.at(TEXT, addr=FAR)
    assert "customers.db" in journey.compare(
        data.write(journey.machine / "perf.data"), ["script -F ip,addr,sym,dso", "check"]
    )
    assert b"private" not in b"".join(journey.files().values())


def test_warning_about_a_file_travels_with_it(journey):
    data = Sampled().program(put(journey.machine / "prog", elf(functions("main"))), inode=1).at(TEXT)
    assert "does not match: it has another inode" in journey.compare(
        data.write(journey.machine / "p"), ANY[:4]
    )


def test_files_of_the_reading_machine_are_not_used(journey):
    data = Sampled().program(journey.place / "prog").at(TEXT)
    made = journey.there("bundle", "-i", data.write(journey.machine / "p"), "-o", journey.bundle)
    assert f"cannot read {journey.place}/prog" in made.stderr
    put(journey.place / "prog", elf(functions("main")))
    done = journey.here("script", "-i", journey.bundle, "-F", "ip,sym")
    assert done.stdout.split() == ["401000", "[unknown]"] and "the bundle does not hold" in done.stderr
    assert journey.here("script", "-i", journey.bundle, "-F", "ip,sym", "--symfs", "/").stdout.endswith(
        "main\n"
    )


def test_jit_code(journey):
    data = Sampled(use_clockid=1, clockid=1)
    put(journey.machine / f"root/tmp/perf-{PID}.map", f"{FAR:x} 10 from_map\n")
    put(journey.machine / f"root/jit-{PID}.dump", jitdump(jit_load(10**9 + 2500, 1, "from_dump", FAR)))
    data.mmap(PID, FAR, PAGE, "//anon", FAR, time=1)
    data.mmap(PID, TEXT, PAGE, f"/jit-{PID}.dump", prot=1, time=2)
    output = journey.compare(
        data.at(FAR, FAR, FAR).write(journey.machine / "p"), SAMPLES[:4], "--symfs", "root"
    )
    assert "from_map" in output and "from_dump" in output


@pytest.mark.parametrize("source", ["kallsyms", "vmlinux", "kcore"])
def test_kernel(journey, source):
    machine, options = journey.machine, []
    module = put(machine / "xfs.ko.xz", lzma.compress(elf([Symbol("xfs_read", 0)], text=0, kind=RELOCATABLE)))
    data = Sampled().kernel(build_id=ID).module("[ext4]").module(module, MODULE_TEXT + PAGE)
    data.at(KERNEL_TEXT + 0x10, *{"kallsyms": [MODULE_TEXT, MODULE_TEXT + PAGE]}.get(source, []))
    recording = machine / "perf.data"
    if source == "kallsyms":
        put(machine / f".debug/[kernel.kallsyms]/{ID.hex()}/kallsyms", KALLSYMS)
    elif source == "vmlinux":
        options = [
            "-k",
            put(machine / "k", elf(functions("_text", "schedule"), text=KERNEL_TEXT, build_id=ID)),
        ]
    else:
        put(recording / "kcore_dir/kallsyms", KALLSYMS)
        put(recording / "kcore_dir/kcore", elf(text=KERNEL_TEXT, kind=CORE))
    data.write(recording / "data" if source == "kcore" else recording)
    output = journey.compare(recording, SAMPLES, *options)
    assert "schedule+0x0" in output and "insn: 90" in output
    assert ("ext4_read" in output and "xfs_read" in output) == (source == "kallsyms")


def test_recording_of_several_files(journey):
    data, directory = (
        Sampled().program(put(journey.machine / "prog", elf(functions("main")))),
        journey.machine / "d",
    )
    data.feature("DIR_FORMAT", data.words([1]))
    put(directory / "data", data.to_bytes())
    data.records.clear()
    put(directory / "data.0", data.at(TEXT).data())
    assert "main+0x0" in journey.compare(directory, ANY[:4])


def test_coresight(journey):
    data = recording_of(write_program(journey.machine / "prog"))
    data.trace(frames((0x10, loop(tid=ARM_PID))), pid=ARM_PID)
    output = journey.compare(data.write(journey.machine / "p"), [*TRACES[:4], *TRACES[5:], "script --ranges"])
    assert "Decoded    14 instructions" in output


def test_snapshot(journey):
    cores = [("Cortex-A53", [{"file": A64, "address": MAIN}])]
    buffers = [("coresight", frames((0x10, loop(tid=7))), [(0, "ETM4", 0x10)])]
    snapshot = write_snapshot(journey.machine / "snapshot", cores, buffers)
    assert "Decoded    14 instructions" in journey.compare(snapshot, ["script --insn-trace", "check"])


@pytest.mark.parametrize("debug", ["inside", "linked", "split", "dwz"])
def test_captured_program_with_its_source(journey, debug):
    needs_capture()
    machine, flags = journey.machine, ["-gsplit-dwarf"] * (debug == "split")
    put(machine / "prog.c", SOURCE)
    run_tool(
        "cc", "-O1", "-g", *flags, "-static", "-nostdlib", "-e", "begin", "-o", "prog", "prog.c", cwd=machine
    )
    if debug == "linked":
        run_tool("objcopy", "--only-keep-debug", "prog", "prog.dbg", cwd=machine)
        run_tool("objcopy", "--strip-debug", "--add-gnu-debuglink=prog.dbg", "prog", cwd=machine)
    elif debug == "dwz":
        put(machine / "twin", (machine / "prog").read_bytes())
        run_tool("dwz", "-r", "-m", "common.dwz", "prog", "twin", cwd=machine)
    journey.retread("capture", "-o", "perf.data", "--", "./prog", cwd=machine)
    commands = [
        "script --insn-trace -F +srcline,+srccode --inline",
        "script --header-only",
        "annotate --stdio -l",
    ]
    commands += TRACES * (debug == "inside")
    output = journey.compare("perf.data", commands, packing=["--source"])
    assert "prog.c:6" in output and "leaf(i);" in output and "twice" in output
    extra = {"inside": [], "linked": [".symbols"], "split": [".dwo"], "dwz": [".debug"]}[debug]
    assert sorted(Path(name).suffix for name in journey.files()) == ["", ".c", *extra]


def test_source_is_packed_only_on_request(journey):
    put(journey.machine / "prog.c", SOURCE.replace('__asm__ volatile("syscall" : : "a"(60), "D"(0));', ""))
    options = ["-g", "-static", "-nostdlib", "-e", "begin", f"-Wl,-Ttext={TEXT:#x},-z,max-page-size=4096"]
    run_tool("cc", *options, "-o", "prog", "prog.c", cwd=journey.machine)
    data = Sampled().program(journey.machine / "prog").at(TEXT)
    assert "prog.c:2" in journey.compare(data.write(journey.machine / "p"), ["script -F ip,srcline"])
    assert list(journey.files()) == ["prog"]
