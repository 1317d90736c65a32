"""Recordings, their tables and their slices."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from retread import _native
from retread._errors import FileError, UsageError, printable, warn
from retread._query import Filters, TableName, make_query
from retread._samples import Sample, read_samples

if TYPE_CHECKING:
    from typing_extensions import Unpack

    Path = str | bytes | os.PathLike[str]

PATHS = ("symfs", "vmlinux", "kallsyms", "buildid_dir")
FLAGS = {
    "force": _native.OPEN_FORCE,
    "timeless": _native.OPEN_TIMELESS,
    "trace_time": _native.OPEN_TRACE_TIME,
    "in_place": _native.OPEN_IN_PLACE,
}
MOST_SLICES = 1 << 20


class Options(TypedDict, total=False):
    """The keyword arguments of open(). They mean what the program's options of the same names do.

    `timeless` and `trace_time` are as Z and T in --itrace. `in_place` saves the time and room for a private
    copy of the file, which must then not be cut while it is read.
    """

    symfs: Path | None
    vmlinux: Path | None
    kallsyms: Path | None
    buildid_dir: Path | None
    force: bool
    demangle: bool
    timeless: bool
    trace_time: bool
    in_place: bool


@dataclass(frozen=True)
class Origin:
    """What it takes to open a recording again, in any process."""

    path: bytes
    flags: int
    paths: tuple[tuple[str, bytes], ...]
    stamp: tuple[int, int] | None

    def open(self, flags: int = 0) -> _native.Session:
        return _native.Session(self.path, flags=self.flags | flags, **dict(self.paths))

    def open_again(self) -> _native.Session:
        if not self.stamp or stamp_of(self.path) != self.stamp:
            raise FileError(
                f"{printable(os.fsdecode(self.path))} is not here, or has changed since it was opened; "
                "keep it unchanged where every worker finds it"
            )
        return kept_session(self)

    def slices(self, session: _native.Session, count: int) -> list[Slice]:
        parts = session.split(min(count, MOST_SLICES))
        return [Slice(self, *part) for part in parts]

    def spans(self, session: _native.Session, count: int, threads: int | None) -> list[Slice]:
        spans = session.split_in_time(min(count, MOST_SLICES), threads or 0)
        return [Slice(self, index, len(spans), span) for index, span in enumerate(spans)]


def stamp_of(path: bytes) -> tuple[int, int] | None:
    """The size and the time of the last change; None for a pipe, and for what is not there."""
    if path == b"-" or not (os.path.isfile(path) or os.path.isdir(path)):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def origin_of(path: Path, options: Mapping[str, Any]) -> Origin:
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected argument '{name}'; the options are {', '.join(Options.__annotations__)}")
    flags = sum(flag for name, flag in FLAGS.items() if options.get(name))
    flags |= 0 if options.get("demangle", True) else _native.OPEN_NO_DEMANGLE
    paths = {name: os.fsencode(options[name]) for name in PATHS if options.get(name)}
    # A relative vmlinux lies under symfs.
    relative = "vmlinux" if "symfs" in paths else None
    absolute = tuple(
        (name, each if name == relative else os.path.abspath(each)) for name, each in paths.items()
    )
    file = os.fsencode(path)
    return Origin(file if file == b"-" else os.path.abspath(file), flags, absolute, stamp_of(file))


class Table:
    """Rows that pyarrow, DuckDB, Polars and others read through Arrow's C stream interface.

    It holds no rows itself. Each reading decodes them anew, a batch at a time.
    """

    def __init__(
        self, session: _native.Session, name: str, columns: Iterable[str] | None, query: dict[str, Any]
    ) -> None:
        if isinstance(columns, str):
            raise TypeError(f"columns takes a list, such as [{columns!r}]")
        self.name = name
        self._session, self._query = session, query
        self._columns = None if columns is None else ",".join(columns)
        if self._columns == "":
            raise UsageError("a table needs at least one column; leave columns out to get the usual ones")
        # What is wrong with the arguments shows here, as an exception of the right kind.
        self.__arrow_c_stream__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream. It has the table's own schema, whatever is requested."""
        return self._session.stream(self.name, self._columns, **self._query)

    def __repr__(self) -> str:
        return f"<retread.Table {self.name}>"


def samples_of(session: _native.Session, source: bool, query: dict[str, Any]) -> Iterator[Sample]:
    cursor = session.cursor(kinds=_native.SAMPLE, **query)

    def read() -> Iterator[Sample]:
        try:
            yield from read_samples(cursor, source)
        finally:
            cursor.close()
            warn(session.take_warnings())

    return read()


class Recording:
    """An open recording, which any number of threads may use. Leaving a `with` block closes it."""

    def __init__(self, path: Path, **options: Unpack[Options]) -> None:
        self.path = os.fsdecode(path)
        self._origin = origin_of(path, options)
        self._session = self._origin.open()
        warn(self._session.take_warnings())

    def samples(self, *, source: bool = True, **filters: Unpack[Filters]) -> Iterator[Sample]:
        """The samples in order of time. Without SOURCE, no debug data is loaded for their source lines."""
        return samples_of(self._session, source, make_query(filters))

    def table(
        self, name: TableName, columns: Iterable[str] | None = None, **filters: Unpack[Filters]
    ) -> Table:
        """A table with its usual columns, or with those that are named. Only they are worked out."""
        return Table(self._session, name, columns, make_query(filters))

    def slices(self, count: int) -> list[Slice]:
        """Up to COUNT parts of about equal size, found without decoding. Each row is in exactly one."""
        self._check_cut(count)
        return self._origin.slices(self._session, count)

    def spans(self, count: int, *, threads: int | None = None) -> list[Slice]:
        """Like slices(), but in order of time and with the call stacks at their starts.

        Finding them decodes the trace once. In return their `calls` and `depth` need not decode it all again.
        """
        self._check_cut(count)
        return self._origin.spans(self._session, count, make_query({"threads": threads}).get("threads"))

    def _check_cut(self, count: int) -> None:
        if operator.index(count) < 1:
            raise UsageError(f"a recording has at least one slice, not {count}")
        if not self._origin.stamp:
            raise UsageError(
                f"{printable(self.path)} is a pipe, which a slice cannot open again; save it to a file"
            )

    def close(self) -> None:
        """Frees what it holds, once the readings that have begun are over."""
        warn(self._session.take_warnings())
        self._session.close()

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<retread.Recording {self.path!r}>"


@functools.lru_cache(maxsize=2)
def kept_session(origin: Origin) -> _native.Session:
    """The slices of one recording share its records, code and symbols."""
    import multiprocessing.util

    # A worker process frees nothing as it ends, and would leave its unpacked bundles behind.
    multiprocessing.util.Finalize(None, kept_session.cache_clear, exitpriority=0)
    return origin.open(_native.OPEN_IN_PLACE)


@dataclass(frozen=True, repr=False)
class Slice:
    """A part of a recording that can be pickled. Where it is used, the file must be at the same path."""

    _origin: Origin
    _index: int
    _count: int
    _span: bytes | None = None

    @property
    def path(self) -> str:
        return os.fsdecode(self._origin.path)

    def samples(self, *, source: bool = True, **filters: Unpack[Filters]) -> Iterator[Sample]:
        """As Recording.samples()."""
        return samples_of(self._origin.open_again(), source, self._query(filters))

    def table(
        self, name: TableName, columns: Iterable[str] | None = None, **filters: Unpack[Filters]
    ) -> Table:
        """As Recording.table()."""
        return Table(self._origin.open_again(), name, columns, self._query(filters))

    def _query(self, filters: Filters) -> dict[str, Any]:
        if self._span:
            return make_query(filters) | {"span": self._span}
        return make_query(filters) | {"slice": (self._index, self._count)}

    def __repr__(self) -> str:
        return f"<retread.Slice {self._index + 1} of {self._count} of {self.path!r}>"


def open(path: Path = "perf.data", **options: Unpack[Options]) -> Recording:
    """Opens anything that `retread script -i` takes, and reads its records once."""
    return Recording(path, **options)
