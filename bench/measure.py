"""Wall time and peak memory."""

import statistics
import time
from dataclasses import dataclass

from context import Bench, Command

MOST_RUNS = 7
ENOUGH_SECONDS = 2.0


@dataclass
class Measurement:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:8.3f} s {self.megabytes:5.0f} MB"


def measure(bench: Bench, command: Command) -> Measurement:
    """Runs COMMAND to /dev/null, several times if it is quick. Gives the median time and the most memory."""
    times: list[float] = []
    kilobytes = 0
    # A child of Python would start with Python's own peak, so GNU time stands in between.
    usage = bench.messages.with_suffix(".usage")
    while len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        bench.run(["/usr/bin/time", "-f", "%M", "-o", usage, *command])
        times.append(time.perf_counter() - start)
        kilobytes = max(kilobytes, int(usage.read_text()))
        usage.unlink()
    return Measurement(statistics.median(times), kilobytes * 1024 / 1e6)
