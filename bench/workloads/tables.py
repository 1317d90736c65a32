"""Reads the table of instructions in one of several ways.

usage: tables.py stream|duckdb|dask|costs THREADS_OR_WORKERS RECORDING...
"""

import math
import os
import pickle
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterable

import pyarrow

import retread
from retread._query import TableName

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
    """What a worker pays for parts of the sizes that Dask takes."""
    import retread.dask

    def each_of(parts: Iterable[retread.Slice], table: TableName, columns: list[str] | None) -> list[float]:
        return [1000 * seconds(count_rows, part.table(table, columns, threads=threads)) for part in parts]

    recording = retread.open(path, in_place=True)
    size = os.path.getsize(path)
    parts = recording.slices(math.ceil(size / retread.dask.SLICE_BYTES["instructions"]))
    opening = seconds(lambda: parts[0].table("gaps"))
    first, *later = each_of(parts[::-3], "instructions", COLUMNS)
    whole = seconds(count_rows, recording.table("instructions", COLUMNS, threads=threads))
    reader = retread.dask.SliceReader("instructions", {"threads": threads}, COLUMNS)
    with_pandas = statistics.mean(seconds(reader, part) for part in parts[::-3])
    print(
        f"{len(parts)} slices of instructions, of {len(pickle.dumps(parts[0]))} bytes: opening "
        f"{1000 * opening:.1f} ms, the first {first:.0f} ms, later ones {statistics.mean(later):.0f} ms, "
        f"{1000 * with_pandas:.0f} ms as pandas; a share of one reading {1000 * whole / len(parts):.0f} ms"
    )
    start = time.perf_counter()
    spans = recording.spans(math.ceil(size / retread.dask.SLICE_BYTES["calls"]), threads=threads)
    finding = time.perf_counter() - start
    whole = seconds(count_rows, recording.table("calls", threads=threads))
    print(
        f"{len(spans)} spans of calls, of up to {max(len(pickle.dumps(span)) for span in spans)} bytes: "
        f"finding them {finding:.1f} s, each {statistics.mean(each_of(spans, 'calls', None)):.0f} ms; "
        f"a share of one reading {1000 * whole / len(spans):.0f} ms"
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
