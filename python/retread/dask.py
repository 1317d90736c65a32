"""Tables of many or large recordings as one Dask dataframe. It needs Dask, pandas and pyarrow."""

from __future__ import annotations

import contextlib
import functools
import glob
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import dask.base
import dask.dataframe
import pandas
import pyarrow

from retread import _native
from retread._errors import DamagedError, FileError, RecordingWarning, UnsupportedError, UsageError, printable
from retread._query import Filters, TableName
from retread._recording import MOST_SLICES, Options, Origin, Slice, origin_of

if TYPE_CHECKING:
    from retread._recording import Path

# A byte of trace can stand for 20 instructions, so these make partitions of up to a few million rows.
SLICE_BYTES = {"instructions": 256 << 10, "blocks": 1 << 20, "branches": 2 << 20, "calls": 4 << 20}
OTHER_SLICE_BYTES = 16 << 20
FINEST_SLICE_BYTES = 32 << 10
# For when only the number of rows is needed.
CHEAP_COLUMN = "cpu"
PATH = "path"


def pandas_type(arrow_type: Any) -> Any:
    """Numbers stay whole where they can be null. Names become categories, which None chooses."""
    return None if pyarrow.types.is_dictionary(arrow_type) else pandas.ArrowDtype(arrow_type)


def to_frame(rows: Any, path: str | None) -> Any:
    frame = rows.to_pandas(types_mapper=pandas_type)
    if path is not None:
        name = os.fsencode(path).decode(errors="backslashreplace")
        frame[PATH] = pandas.Series(name, index=frame.index, dtype=pandas.CategoricalDtype([name]))
    return frame


@functools.lru_cache(maxsize=1024)
def tell_clients(message: str) -> None:
    """A worker of a cluster sends each warning on once, as nobody may be reading its log."""
    if distributed := sys.modules.get("distributed"):
        with contextlib.suppress(ValueError):
            distributed.get_worker()
            distributed.warn(printable(message), RecordingWarning)


class SliceReader:
    """Makes the partitions. Dask tells it which columns are used, so that no others are worked out."""

    def __init__(self, table: TableName, filters: Filters, columns: list[str]) -> None:
        self.table, self.filters, self.all_columns = table, filters, columns

    def __dask_tokenize__(self) -> object:
        return self.table, sorted(self.filters.items()), self.all_columns

    def __call__(self, part: Slice, columns: list[str] | None = None) -> Any:
        columns = self.all_columns if columns is None else list(columns)
        own = [name for name in columns if name != PATH] or [CHEAP_COLUMN]
        table = part.table(self.table, own, **self.filters)
        try:
            rows = pyarrow.table(table)
        except pyarrow.ArrowInvalid as error:
            raise DamagedError(printable(str(error))) from None
        except pyarrow.ArrowNotImplementedError as error:
            raise UnsupportedError(printable(str(error))) from None
        except OSError as error:
            raise FileError(printable(str(error))) from None
        for message in table._session.all_warnings():
            # A part knows only its own gaps.
            general = re.sub(r"^the trace has \d+ gaps?", "the trace has gaps", message)
            tell_clients(f"{part.path}: {general}")
        return to_frame(rows, part.path if PATH in columns else None)[columns]


def cut(
    origin: Origin, count: int | None, table: str, needs_stacks: bool, threads: int | None
) -> list[Slice]:
    """Runs on a worker, as opening a recording reads its records."""
    session = origin.open_again()
    # The library cuts no finer than this, so the number of its slices tells the size even of a bundle.
    size = len(session.split(MOST_SLICES)) * FINEST_SLICE_BYTES
    count = count or math.ceil(size / SLICE_BYTES.get(table, OTHER_SLICE_BYTES))
    if count > 1 and table in SLICE_BYTES and session.prefers_spans(_native.QUERY_STACKS * needs_stacks):
        return origin.spans(session, count, threads)
    return origin.slices(session, count)


def schema_of(origin: Origin, table: TableName, columns: list[str] | None, filters: Filters) -> Any:
    return pyarrow.RecordBatchReader.from_stream(Slice(origin, 0, 1).table(table, columns, **filters)).schema


def expand(paths: Path | Iterable[Path]) -> list[str]:
    """A string that names no file is a pattern."""
    if isinstance(paths, (str, bytes, os.PathLike)):
        name = os.fsdecode(paths)
        found = [name] if os.path.exists(name) else sorted(glob.glob(name))
        if not found:
            raise FileError(f"no file is called {printable(name)}, or matches it")
    elif not (found := [os.fsdecode(path) for path in paths]):
        raise UsageError("there are no paths to read")
    return [os.path.abspath(path) for path in found]


def read(
    paths: Path | Iterable[Path],
    table: TableName,
    columns: Iterable[str] | None = None,
    *,
    slices: int | None = None,
    **arguments: Any,
) -> Any:
    """A Dask dataframe of TABLE from recordings or bundles that every worker finds at the same PATHS.

    A single string may be a pattern. Beside the table's COLUMNS there is `path`, which tells the recordings
    apart. Each is cut into up to SLICES partitions, or by default into as many as keep them small. The other
    ARGUMENTS are the options of retread.open() and the filters of Recording.table(). Each task decodes on one
    thread.
    """
    options: Any = {name: arguments.pop(name) for name in Options.__annotations__ if name in arguments}
    filters: Any = {"threads": 1} | {
        name: list(each) if isinstance(each, Iterator) else each for name, each in arguments.items()
    }
    if filters.get("itrace") is not None:
        slices = 1
    elif slices is not None and slices < 1:
        raise UsageError(f"a recording has at least one slice, not {slices}")
    if isinstance(columns, str):
        raise TypeError(f"columns takes a list, such as [{columns!r}]")
    origins = [origin_of(path, options) for path in expand(paths)]
    chosen = None if columns is None else list(columns)
    own = None if chosen is None else [name for name in chosen if name != PATH] or [CHEAP_COLUMN]
    schema = dask.delayed(schema_of, pure=False)(origins[0], table, own, filters).compute()

    needs_stacks = table == "calls" or "depth" in schema.names
    cutter = dask.delayed(cut, pure=False)
    cuts = dask.base.compute(
        *(cutter(origin, slices, table, needs_stacks, filters["threads"]) for origin in origins)
    )
    parts = [part for each in cuts for part in each]
    chosen = [*schema.names, PATH] if chosen is None else chosen
    meta = dask.dataframe.utils.clear_known_categories(to_frame(schema.empty_table(), "")[chosen])
    return dask.dataframe.from_map(
        SliceReader(table, filters, chosen),
        parts,
        meta=meta,
        label=f"retread-{table}",
        enforce_metadata=False,
    )
