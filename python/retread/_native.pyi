"""The binding of libretread. Names and numbers are those of retread.h."""

from typing import Any

VERSION: str
OPEN_FORCE: int
OPEN_NO_DEMANGLE: int
OPEN_TIMELESS: int
OPEN_TRACE_TIME: int
OPEN_IN_PLACE: int
QUERY_INTEL_SYNTAX: int
QUERY_SCRIPT: int
QUERY_STACKS: int
SAMPLE: int
GAP: int
RESOLVE_SOURCE: int
RESOLVE_SOURCE_TEXT: int
EVENT_FROM_TRACE: int
EVENT_TARGET_IS_CODE: int
EVENT_SWAPPED: int
FIELD_SIGNED: int

def check_itrace(letters: str) -> None: ...

class Session:
    def __init__(
        self,
        path: bytes,
        *,
        flags: int = ...,
        symfs: bytes | None = ...,
        vmlinux: bytes | None = ...,
        kallsyms: bytes | None = ...,
        buildid_dir: bytes | None = ...,
    ) -> None: ...
    def close(self) -> None:
        """Its cursors and streams go on."""
    def cursor(self, **query: Any) -> Cursor:
        """QUERY has the members of a retread_query, with bytes for its strings."""
    def stream(self, table: str, columns: str | None, /, **query: Any) -> object: ...
    def split(self, most: int, /) -> list[tuple[int, int]]: ...
    def split_in_time(self, most: int, threads: int, /) -> list[bytes]: ...
    def prefers_spans(self, flags: int, /) -> bool: ...
    def all_warnings(self) -> list[str]: ...
    def take_warnings(self) -> list[str]:
        """Those that have not been taken before."""

class Cursor:
    """Its methods tell about the latest item."""

    def __iter__(self) -> Cursor: ...
    def __next__(self) -> int:
        """The index of a sample's event, -1 for a record or -2 for a gap."""
    def close(self) -> None: ...
    def events(self) -> list[tuple[Any, ...]]:
        """Each has the members of _model.Event."""
    def item(self) -> tuple[int, int, int, int, int, int, int, int, int]:
        """Its time, pid, tid, cpu, address, target, period, flags and code_size."""
    def details(self) -> tuple[int, ...]:
        """The members of _model.Details."""
    def comm(self) -> str: ...
    def gap(self) -> tuple[int, str]:
        """Its code and its message."""
    def raw(self) -> bytes: ...
    def code(self) -> bytes: ...
    def branches(self) -> list[tuple[int, int, int]]: ...
    def frames(self) -> list[tuple[int, int, int]]: ...
    def fields(self) -> list[tuple[str, int | str | bytes]]: ...
    def functions(self, frame: tuple[int, int, int], flags: int, /) -> list[tuple[Any, ...]]:
        """Each has the members of _model.Place."""
    def resolve(self, address: int, flags: int, /) -> tuple[Any, ...]: ...
    def perf_callchain(self) -> list[dict[str, Any]]: ...
    def perf_partial_dict(self, parts: int, /) -> dict[str, Any]:
        """It has only those costly PARTS, which are always the same. The script must not change it."""
    def perf_sample_dict(self, callchain: list[dict[str, Any]] | None, /) -> dict[str, Any]: ...
