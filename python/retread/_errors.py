"""The exceptions and warnings, which the binding raises through fail() and warn()."""

from __future__ import annotations

import os
import sys
import warnings
from typing import NoReturn


class Error(Exception):
    """Its text names the file, the cause and what to do."""

    __module__ = "retread"


class UsageError(Error, ValueError):
    """An argument is wrong, or does not suit the recording."""

    __module__ = "retread"


class FileError(Error, OSError):
    """A file or another resource of this machine cannot be had."""

    __module__ = "retread"


class DamagedError(Error):
    """The recording is not what its format says. All that was whole has been given before this."""

    __module__ = "retread"


class UnsupportedError(Error):
    """The recording is past a limit, or of a kind that this version does not read."""

    __module__ = "retread"


class RecordingWarning(UserWarning):
    """Something is missing or in doubt, such as a program's file or a part of the trace."""

    __module__ = "retread"


KINDS = {1: UsageError, 2: FileError, 3: DamagedError, 4: UnsupportedError}


def printable(message: str) -> str:
    """A message may hold names from the recording, and goes to a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in message)


def fail(error: tuple[int, str]) -> NoReturn:
    raise KINDS.get(error[0], Error)(printable(error[1]))


def warn(messages: list[str]) -> None:
    """They are shown as coming from the first caller outside this package."""
    level, frame = 2, sys._getframe().f_back
    while frame and frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(printable(message), RecordingWarning, stacklevel=level)
