"""What every job needs: the two programs, the cache, and ways to run a command."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from report import Report

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent

Command = Sequence[str | Path]


class BenchError(Exception):
    """Ends one job: a command failed, or the outputs differ."""


def show(command: Command) -> str:
    return shlex.join(map(str, command))


def piped(command: Command, consumer: str) -> Command:
    return ["bash", "-o", "pipefail", "-c", f"{show(command)} | {consumer}"]


@dataclass
class Bench:
    retread: Path
    perf: Path
    perf_source: Path
    cache: Path
    compares: bool  # perf is run
    times: bool  # anything is timed
    baseline: Path | None  # another retread, which is timed beside this one
    baseline_ratios: list[float] = field(default_factory=list)  # of the times of the present job

    @property
    def home(self) -> Path:
        """Keeps the user's settings and build-id cache out of the measurement."""
        return self.cache / "home"

    @property
    def environment(self) -> dict[str, str]:
        return {"HOME": str(self.home), "PATH": os.environ["PATH"], "LC_ALL": "C", "TZ": "UTC"}

    def start(self, command: Command, stdout: int, cwd: Path | None = None) -> subprocess.Popen[bytes]:
        with open(self.messages, "wb") as messages:
            try:
                return subprocess.Popen(
                    command,
                    env=self.environment,
                    cwd=cwd,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=messages,
                )
            except OSError as error:
                raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error

    @property
    def messages(self) -> Path:
        """Where the standard error of the last command is."""
        return self.cache / f"messages-{os.getpid()}.txt"

    def finish(self, process: subprocess.Popen[bytes], command: Command) -> None:
        status, messages = process.wait(), self.messages.read_text(errors="replace")
        self.messages.unlink()
        if status:
            raise BenchError(f"{show(command)} ended with status {status}\n{messages[-2000:]}")

    def run(self, command: Command, cwd: Path | None = None) -> None:
        """Runs COMMAND with its output to /dev/null."""
        self.finish(self.start(command, subprocess.DEVNULL, cwd), command)

    def lines(self, command: Command) -> Iterator[bytes]:
        with self.start(command, subprocess.PIPE) as process:
            yield from process.stdout or ()
            self.finish(process, command)

    def output(self, command: Command) -> str:
        return b"".join(self.lines(command)).decode(errors="replace")

    def script(self, data: Path, options: str, jobs: int = 1) -> Command:
        return [self.retread, "script", "-j", str(jobs), "-i", data, *options.split()]

    def perf_script(self, data: Path, options: str) -> Command:
        return [self.perf, "script", "-i", data, *options.split()]

    def cached_file(self, name: str, make: Callable[[Path], None]) -> Path:
        """The file NAME in the cache, which MAKE writes if it is not there."""
        path, partial = self.cache / name, self.cache / f"{name}.partial"
        if not path.exists():
            print(f"  making {path}", file=sys.stderr, flush=True)
            partial.unlink(missing_ok=True)
            make(partial)
            partial.rename(path)
        return path

    def cached_value(self, key: Command, compute: Callable[[], Any]) -> Any:  # noqa: ANN401
        """What COMPUTE gave for KEY, unless a file named in KEY has changed since."""
        identity = [(str(word), word.stat().st_mtime_ns if isinstance(word, Path) else 0) for word in key]
        path = self.cache / "values" / hashlib.sha256(repr(identity).encode()).hexdigest()
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())

    def compiled(self, source: str, *libraries: str) -> Path:
        """The program built from one of the C files here."""
        name = f"{Path(source).stem}-{hashlib.sha256((BENCH / source).read_bytes()).hexdigest()[:8]}"
        return self.cached_file(
            name, lambda path: self.run(["cc", "-O2", "-o", path, BENCH / source, *libraries])
        )


Job = Callable[[Bench, Report], None]
