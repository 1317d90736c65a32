"""Runs a static arm64 or 32-bit Arm program under qemu-user and records its true path as ETMv4 trace.

    PYTHONPATH=tests python3 -m support.etm_capture [--home DIR] OUTPUT PROGRAM [ARGUMENT...]

Branches are told by objdump's mnemonics, so that the encoder shares no knowledge with the decoder.
"""

import argparse
import os
import re
import shutil
import struct
import subprocess
from array import array
from pathlib import Path

from support.etm import CALL, CONTEXT_IDS, Etm4, EtmRecording, frames

PID = 4242
SYNC_PERIOD = 4096
CONDITION = "(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f]{4}(?: ?[0-9a-f]{4})?) *\t(\S+)\t?([^@;\n]*)", re.MULTILINE)


def is_wide(program):
    return Path(program).read_bytes()[4] == 2


def cross_tool(wide, name):
    return ("aarch64-linux-gnu-" if wide else "arm-linux-gnueabihf-") + name


def emulator(wide):
    return "qemu-aarch64" if wide else "qemu-arm"


def classify(mnemonic, operands):
    """What ETMv4 says about an instruction: None, "always", "maybe", "indirect" or "svc"."""
    mnemonic = re.sub(r"\.[nw]$", "", mnemonic)
    if mnemonic in ("b", "bl", "isb") or (mnemonic == "blx" and "<" in operands):
        return "always"
    if re.fullmatch(rf"(b\.?|bl){CONDITION}|[ct]bn?z", mnemonic) or (
        mnemonic[:3] == "blx" and "<" in operands
    ):
        return "maybe"
    writes_pc = operands.startswith("pc,") or ("pc}" in operands and mnemonic.startswith(("pop", "ldm")))
    if writes_pc or re.fullmatch(rf"(br|blr|ret|bx|blx|tbb|tbh){CONDITION}?", mnemonic):
        return "indirect"
    return "svc" if mnemonic == "svc" else None


def read_instructions(program):
    """Maps each address to the size, the Thumb bit and the kind of its instruction."""
    command = [cross_tool(is_wide(program), "objdump"), "-dz", program]
    listing = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {
        int(address, 16): (2 if len(code) == 4 else 4, len(code) != 8, classify(mnemonic, operands))
        for address, code, mnemonic, operands in LINE.findall(listing)
    }


def true_path(program, arguments=()):
    """The address of every instruction that PROGRAM executes."""
    qemu = shutil.which(emulator(is_wide(program)))
    usage = subprocess.run([qemu, "-h"], stdout=subprocess.PIPE, text=True, check=False).stdout
    step = "-one-insn-per-tb" if "-one-insn-per-tb" in usage else "-singlestep"
    cpu = ["-cpu", "cortex-a57"] if is_wide(program) else []
    reader, writer = os.pipe()
    command = [
        qemu,
        *cpu,
        "-seed",
        "1",
        step,
        "-d",
        "exec,nochain",
        "-D",
        f"/dev/fd/{writer}",
        program,
        *arguments,
    ]
    with subprocess.Popen(command, pass_fds=[writer], stdout=subprocess.DEVNULL, env={}) as process:
        os.close(writer)
        with open(reader, "rb") as log:
            path = array("Q", (int(line.split(b"/", 2)[1], 16) for line in log if line.startswith(b"Trace")))
    assert process.returncode == 0, f"{program} failed"
    return path


def encode(path, instructions, wide):
    """The trace of user space alone, which stops at each system call. PATH must end with one."""
    trace = Etm4(wide).start(path[0] | instructions[path[0]][1], tid=PID)
    next_sync = SYNC_PERIOD
    for index, address in enumerate(path, 1):
        size, thumb, kind = instructions[address]
        if not kind:
            continue
        if kind == "svc":
            trace.exception(CALL, address + size | thumb)
            if index < len(path):
                trace.on().context(path[index] | instructions[path[index]][1], tid=PID)
            continue
        target = path[index] | instructions[path[index]][1]
        taken = kind == "always" or path[index] != address + size
        trace.atoms("E" if taken else "N")
        if taken and kind == "indirect":
            trace.to(target)
            if len(trace.data) >= next_sync:
                trace.sync().context(target, tid=PID)
                next_sync += SYNC_PERIOD
    return trace


def code_segment(program):
    """The address, size and file offset of the pages that hold PROGRAM's code."""
    data, wide = Path(program).read_bytes(), is_wide(program)
    table, entry_size, count = struct.unpack_from("<32xQ14xHH" if wide else "<28xI10xHH", data)
    for place in range(table, table + count * entry_size, entry_size):
        if wide:
            kind, flags, offset, address, size = struct.unpack_from("<IIQQ8xQ", data, place)
        else:
            kind, offset, address, size, flags = struct.unpack_from("<III4xI4xI", data, place)
        if kind == 1 and flags & 1:
            return address & ~0xFFF, (address % 0x1000 + size + 0xFFF) & ~0xFFF, offset & ~0xFFF
    raise ValueError(f"{program} has no code")


def capture(output, program, arguments=(), home=None):
    """Writes the recording and returns the true path.

    With HOME, PROGRAM is also put in the build-id cache there, where arm-cs-trace-disasm.py looks for it.
    """
    program = Path(program).resolve()
    wide, path = is_wide(program), true_path(program, arguments)
    data = EtmRecording(config=CONTEXT_IDS, arch="aarch64" if wide else "armv7l")
    notes = subprocess.run(
        [cross_tool(wide, "readelf"), "-n", program], stdout=subprocess.PIPE, text=True, check=True
    )
    build_id = re.search(r"Build ID: (\w+)", notes.stdout)[1]
    data.build_id(program, bytes.fromhex(build_id))
    if home:
        entry = Path(home, ".debug", *program.parts[1:], build_id)
        entry.mkdir(parents=True, exist_ok=True)
        shutil.copy(program, entry / "elf")
    start, size, offset = code_segment(program)
    data.comm(PID, program.name[:15])
    data.mmap(PID, start, size, program, offset)
    data.trace(frames((0x10, encode(path, read_instructions(program), wide))), pid=PID, time=10**9)
    data.write(output)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--home", help="a directory to use as HOME for perf's arm-cs-trace-disasm.py")
    parser.add_argument("output")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    print(len(capture(options.output, options.program, options.arguments, options.home)), "instructions")


if __name__ == "__main__":
    main()
