"""Reads the table of instructions in one of several ways.

usage: tables.py stream|duckdb|dask|costs THREADS_OR_WORKERS RECORDING...
"""

import pickle
import statistics
import sys
import time
import warnings
from collections.abc import Callable

import pyarrow

import retread

COLUMNS = ["ip", "sym"]


def count_rows(table: object) -> int:
    return sum(batch.num_rows for batch in pyarrow.RecordBatchReader.from_stream(table))


def stream(threads: int, path: str) -> None:
    print(count_rows(retread.open(path).table("instructions", COLUMNS, threads=threads)))


def by_duckdb(threads: int, path: str) -> None:
    import duckdb

    duckdb.register("rows", retread.open(path).table("instructions", COLUMNS, threads=threads))
    print(sum(count for _, count in duckdb.sql("select sym, count(*) from rows group by sym").fetchall()))


def by_dask(workers: int, *paths: str) -> None:
    """Prints the rows, the seconds from when the cluster is up, and the partitions."""
    import distributed

    from retread.dask import read

    cluster = distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster):
        start = time.perf_counter()
        frame = read(paths, "instructions")
        rows = frame["sym"].value_counts(dropna=False, split_out=1).compute().sum()
        print(rows, f"{time.perf_counter() - start:.1f}", frame.npartitions)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def costs(threads: int, path: str) -> None:
    """What a worker pays for its first slice of 256 KB, and for each later one."""
    recording = retread.open(path, in_place=True)
    parts = recording.slices(len(recording.slices(1 << 20)) // 8)
    opening = seconds(lambda: parts[0].table("gaps"))
    first, *later = (
        seconds(count_rows, part.table("instructions", COLUMNS, threads=threads)) for part in parts[::-3]
    )
    whole = seconds(count_rows, recording.table("instructions", COLUMNS, threads=threads))
    calls = seconds(count_rows, parts[0].table("calls", threads=threads))
    print(
        f"{len(parts)} slices of {len(pickle.dumps(parts[0]))} bytes; opening {1000 * opening:.1f} ms, "
        f"the first slice {1000 * first:.0f} ms, later ones {1000 * statistics.mean(later):.0f} ms, "
        f"a share of one reading {1000 * whole / len(parts):.0f} ms; a slice of calls {calls:.1f} s"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", retread.RecordingWarning)
    ways: dict[str, Callable[..., None]] = {
        "stream": stream,
        "duckdb": by_duckdb,
        "dask": by_dask,
        "costs": costs,
    }
    ways[sys.argv[1]](int(sys.argv[2]), *sys.argv[3:])
