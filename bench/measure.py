"""Wall time and peak memory."""

import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from context import Bench, Command, show

MOST_RUNS = 7
ENOUGH_SECONDS = 2.0
# A difference of a few percent shows only over more runs.
FEWEST_PAIRS, MOST_PAIRS = 4, 60
SECONDS_FOR_PAIRS = 6.0


@dataclass
class Measurement:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:8.3f} s {self.megabytes:5.0f} MB"


def run_once(bench: Bench, command: Command) -> Measurement:
    # A child of Python would start with Python's own peak, so GNU time stands in between.
    usage = bench.messages.with_suffix(".usage")
    start = time.perf_counter()
    bench.run(["/usr/bin/time", "-f", "%M", "-o", usage, *command])
    result = Measurement(time.perf_counter() - start, int(usage.read_text()) * 1024 / 1e6)
    usage.unlink()
    return result


def run_by_turns(bench: Bench, first: Command, second: Command) -> tuple[list[Measurement], float]:
    """FIRST's measurements, and the median ratio of its time to SECOND's."""
    runs: list[Measurement] = []
    ratios: list[float] = []
    while len(runs) < FEWEST_PAIRS or wants_more(runs, MOST_PAIRS, SECONDS_FOR_PAIRS):
        # Each goes first in half of the pairs, as one run leaves its memory and caches to the next.
        if len(runs) % 2:
            ours, theirs = run_once(bench, first), run_once(bench, second)
        else:
            theirs, ours = run_once(bench, second), run_once(bench, first)
        runs.append(ours)
        ratios.append(ours.seconds / theirs.seconds)
    return runs, statistics.median(ratios)


def ratio_by_turns(bench: Bench, first: Command, second: Command) -> float:
    runs, ratio = run_by_turns(bench, first, second)
    seconds = statistics.median(run.seconds for run in runs)
    print(f"  {seconds:.3f} s against {seconds / ratio:.3f} s, in {len(runs)} pairs", flush=True)
    return ratio


def measure_beside(bench: Bench, command: Command, baseline: Path) -> list[Measurement]:
    """Runs COMMAND by turns with BASELINE in retread's place, and notes the ratio of their times."""
    older = [str(word).replace(str(bench.retread), str(baseline)) for word in command]
    runs, ratio = run_by_turns(bench, command, older)
    bench.baseline_ratios.append(ratio)
    return runs


def wants_more(runs: list[Measurement], most: int, seconds: float) -> bool:
    return len(runs) < most and sum(run.seconds for run in runs) < seconds


def measure(bench: Bench, command: Command) -> Measurement:
    """Runs COMMAND to /dev/null, several times if it is quick. Gives the median time and the most memory."""
    runs: list[Measurement] = []
    if bench.baseline and str(bench.retread) in show(command):
        runs = measure_beside(bench, command, bench.baseline)
    while wants_more(runs, MOST_RUNS, ENOUGH_SECONDS):
        runs.append(run_once(bench, command))
    return Measurement(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))
