"""The job of view, which runs on a pseudo-terminal."""

import fcntl
import os
import pty
import random
import re
import select
import statistics
import struct
import termios
import time
from collections import defaultdict
from pathlib import Path

import inputs
from context import Bench, BenchError, Job
from measure import measure
from python_jobs import COPIES_FOR_A_BILLION
from report import Report

ROWS, COLUMNS = 40, 120
ROUNDS = 40
STARTS = 5
# Ctrl-L follows each key, so that there is an answer even if the screen stays as it is.
REDRAW, CLEARED = "\f", b"\x1b[2J"
KEYS = {
    "steps": "sSnNoO[]",
    "executions": "iIlLfF",
    "the longest callee": "c",
    "searches": ".,",
    "pages": (" ", "\x1b[5~"),
}


class Viewer:
    def __init__(self, bench: Bench, data: Path, threads: int) -> None:
        self.started = time.perf_counter()
        self.pid, self.terminal = pty.fork()
        if not self.pid:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
            command = [str(bench.retread), "view", "-j", str(threads), "-i", str(data)]
            os.execve(command[0], command, bench.environment | {"TERM": "xterm-256color"})
        self.read_until(b"quit")
        self.first_screen = time.perf_counter() - self.started
        while len(list(Path(f"/proc/{self.pid}/task").iterdir())) > 1:
            self.drain(0.005)
        self.indexed = time.perf_counter() - self.started

    def read(self) -> bytes:
        try:
            return os.read(self.terminal, 1 << 16)
        except OSError as error:
            raise BenchError("view has ended") from error

    def read_until(self, wanted: bytes) -> None:
        seen = b""
        while wanted not in seen:
            if not select.select([self.terminal], [], [], 60)[0]:
                raise BenchError("view gives no answer")
            seen += self.read()

    def drain(self, seconds: float) -> None:
        while select.select([self.terminal], [], [], seconds)[0]:
            self.read()

    def press(self, keys: str) -> float:
        """Gives the milliseconds until the screen is drawn."""
        self.drain(0.002)
        start = time.perf_counter()
        os.write(self.terminal, (keys + REDRAW).encode())
        self.read_until(CLEARED)
        return 1000 * (time.perf_counter() - start)

    def quit(self) -> float:
        """Gives the peak of its memory in megabytes."""
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]
        self.drain(0.002)
        os.write(self.terminal, b"q")
        status = os.waitpid(self.pid, 0)[1]
        os.close(self.terminal)
        if status:
            raise BenchError(f"view ended with status {status}")
        return int(peak) * 1024 / 1e6


def walk(viewer: Viewer) -> dict[str, list[float]]:
    """Each round jumps to a place that is not among those kept, and tries keys there."""
    choose, times = random.Random(1), defaultdict(list)
    times["jumps"].append(viewer.press("G"))
    times["searches"].append(viewer.press("/xmalloc\r"))
    for _ in range(ROUNDS):
        times["jumps"].append(viewer.press(f":{choose.uniform(0, 100):.3f}%\r"))
        for _ in range(12):
            kind = choose.choice(list(KEYS))
            times[kind].append(viewer.press(choose.choice(KEYS[kind])))
        times["steps"] += [viewer.press("o") for _ in range(choose.randrange(20))]
        times["the longest callee"].append(viewer.press("c"))
    return times


def view(bench: Bench, report: Report) -> None:
    """view on a billion instructions: its first screen, its index, its keys and its memory"""
    if not bench.times:
        return
    data = inputs.repeated(bench, "cc1", COPIES_FOR_A_BILLION)
    for threads in (1, 2):
        viewers, ratios = [], []
        for _ in range(STARTS):
            decoding = measure(bench, bench.script(data, "--itrace=e", threads))
            viewers.append(Viewer(bench, data, threads))
            ratios.append(viewers[-1].indexed / decoding.seconds)
            times = walk(viewers[-1]) if len(viewers) == STARTS else {}
            megabytes = viewers[-1].quit()
        name = f"view -j {threads}"
        print(f"  {name}: indexed in {statistics.median(one.indexed for one in viewers):.2f} s")
        report.under(
            f"{name}, first screen", statistics.median(one.first_screen for one in viewers), 0.2, " s"
        )
        report.under(f"{name}, index against decoding", statistics.median(ratios), 2, "x")
        for kind, taken in times.items():
            median = statistics.median(taken)
            print(f"  {len(taken)} {kind}: median {median:.1f} ms, longest {max(taken):.1f} ms")
        report.under(f"{name}, slowest key", max(max(taken) for taken in times.values()), 50, " ms")
        report.under(f"{name}, memory", megabytes, 300, " MB")


JOBS: dict[str, Job] = {"view": view}
