"""How much of a job is serial, from a profile of it with more threads than the machine has cores."""

from collections import Counter
from pathlib import Path

from context import Bench, BenchError

THREADS = 16
# The innermost of these functions in a sample's stack decides what it is. Without any it is serial.
KINDS = {
    "poll_briefly": "waiting",
    "run_unit": "parallel",
    "decode_chunk": "parallel",
    "write_finished": "serial",
    "decode_sequel": "serial",  # for each stream
    "help": "waiting",
}


def serial_share(bench: Bench, data: Path, options: str) -> float:
    profile = bench.messages.with_suffix(".profile")
    record = "record -q -N -e cpu-clock -F 1999 --call-graph dwarf,32768 -m 64M -o".split()
    bench.run([bench.perf, *record, profile, *bench.script(data, options, THREADS)])
    samples: Counter[str] = Counter()
    for line in bench.output(bench.script(profile, "--format folded --inline")).splitlines():
        stack, _, count = line.rpartition(" ")
        names = (frame.partition(".")[0].removesuffix("_[i]") for frame in reversed(stack.split(";")))
        samples[next((KINDS[name] for name in names if name in KINDS), "serial")] += int(count)
    profile.unlink()
    if not samples["serial"]:
        raise BenchError(f"the profile of {options} has no samples")
    return samples["serial"] / (samples["serial"] + samples["parallel"])
