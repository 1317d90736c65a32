"""The helpers that scripts import from perf's module of this name. They rely on its `errno` and `os` too."""

import errno
import functools as _functools
import importlib as _importlib
import os
import sys as _sys
import typing as _typing

NSECS_PER_SEC = 1_000_000_000

# From <linux/futex.h>.
FUTEX_WAIT, FUTEX_WAKE = 0, 1
FUTEX_PRIVATE_FLAG, FUTEX_CLOCK_REALTIME = 128, 256
FUTEX_CMD_MASK = ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME)


def avg(total: float, n: float) -> float:
    return total / n


def nsecs(secs: int, nsecs: int) -> int:
    return NSECS_PER_SEC * secs + nsecs


def nsecs_secs(nsecs: int) -> float:
    return nsecs / NSECS_PER_SEC


def nsecs_nsecs(nsecs: int) -> int:
    return nsecs % NSECS_PER_SEC


def nsecs_str(nsecs: int) -> tuple[str]:
    """As in perf, the text comes in a tuple."""
    return ("{:5}.{:09}".format(*divmod(int(nsecs), NSECS_PER_SEC)),)


def add_stats(dict: dict[_typing.Any, _typing.Any], key: object, value: float) -> None:
    """Keeps the least, the greatest, a mean and the count. As in perf, the latest value is half the mean."""
    least, greatest, mean, count = dict.get(key, (value, value, value, 0))
    dict[key] = min(least, value), max(greatest, value), (mean + value) / 2 if count else value, count + 1


def clear_term() -> None:
    print("\033[H\033[2J")


@_functools.cache
def _audit() -> _typing.Any:
    try:
        return _importlib.import_module("audit")
    except ImportError:
        print(
            "retread: system calls are shown by number; install python3-audit to get their names",
            file=_sys.stderr,
        )
        return None


def syscall_name(id: int) -> str:
    """The name that the system call has on this machine, or else its number."""
    audit = _audit()
    name = (
        audit.audit_syscall_to_name(id, audit.audit_name_to_machine(os.uname().machine))
        if audit and 0 <= id < 2**31
        else None
    )
    return str(name or id)


def strerror(nr: int) -> str:
    """The name of an errno, such as ENOENT."""
    return errno.errorcode.get(abs(nr), f"Unknown {nr} errno")
