"""Recordings of a whole machine: the paths of real programs, replayed by the tests' model of one."""

import json
from dataclasses import dataclass
from pathlib import Path

import inputs
from context import ROOT, Bench, Command

LONG = 200_000_000
SHORT_PROGRAMS = {
    "ls": ["ls", "-l", "."],
    "sort": ["sort", "table.c"],
    "grep": ["grep", "-c", "int", "table.c"],
}
# Where the kernel is traced, the first program's code is linked into it and does its work.
LONG_PROGRAMS = {
    "frequency": inputs.PROGRAMS,
    "cycles": inputs.PROGRAMS,
    "idle": ("sqlite3",),
    "kernel": ("sqlite3", "python3", "cc1"),
    "pokes": ("sqlite3", "python3", "cc1"),
}


@dataclass
class Shape:
    name: str
    data: Path
    options: str  # that every command needs
    note: str
    instructions: int
    processes: int


def captures(bench: Bench, name: str) -> list[Path]:
    if name in LONG_PROGRAMS:
        return [inputs.trace(bench, program) for program in LONG_PROGRAMS[name]]
    return [
        inputs.capture(bench, f"short-{each}.data", "--", *words) for each, words in SHORT_PROGRAMS.items()
    ]


def shape(bench: Bench, name: str, instructions: int = LONG) -> Shape:
    """NAME is one of the shapes in tests/support/pt_replay.py."""
    stem = f"machine-{name}-{instructions // 10**6}"
    counts_file, kernel = bench.cache / f"{stem}.json", bench.cache / f"{stem}.kernel"

    def replay(path: Path) -> None:
        kernel.mkdir(exist_ok=True)
        # The model needs pytest, which is installed for the system's Python.
        model: Command = [
            "env",
            f"PYTHONPATH={ROOT / 'tests'}",
            "/usr/bin/python3",
            "-m",
            "support.pt_replay",
        ]
        arguments: Command = [bench.retread, name, str(instructions), path, kernel, *captures(bench, name)]
        counts_file.write_text(bench.output([*model, *arguments]))

    data = bench.cached_file(f"{stem}.data", replay)
    counts = json.loads(counts_file.read_text())
    note = f"{counts['instructions']:,} instructions, {counts['processes']:,} processes, "
    note += f"{data.stat().st_size / 1e6:.0f} MB; one round {counts['rounds']} times over"
    options = f"-k {kernel / 'vmlinux'}" if counts["has_kernel"] else ""
    return Shape(name, data, options, note, counts["instructions"], counts["processes"])
