"""Reads Linux perf.data recordings: their samples as objects, and their traces as Arrow tables.

    recording = retread.open("perf.data")
    for sample in recording.samples():
        print(sample.comm, sample.frames[0].sym)
    rows = recording.table("instructions", columns=["ip", "sym"], tid=4242)
    duckdb.sql("select sym, count(*) from rows group by sym")

retread.dask spreads that work over a cluster. The manual's page on Python has the tables' columns.
"""

from retread._errors import DamagedError, Error, FileError, RecordingWarning, UnsupportedError, UsageError
from retread._native import VERSION
from retread._query import Filters, TableName
from retread._recording import Options, Recording, Slice, Table, open
from retread._samples import Branch, Frame, Sample

__version__ = VERSION
__all__ = [
    "Branch",
    "DamagedError",
    "Error",
    "FileError",
    "Filters",
    "Frame",
    "Options",
    "Recording",
    "RecordingWarning",
    "Sample",
    "Slice",
    "Table",
    "TableName",
    "UnsupportedError",
    "UsageError",
    "open",
]
