"""Runs a script from its start to its end, however that comes.

The program passes NAME=VALUE for the members of retread_options and retread_query, then `--`, and then the
script with its arguments. Without a script, a starter is written.
"""

from __future__ import annotations

import contextlib
import functools
import os
import select
import signal
import sys
import threading
import traceback
import types
from typing import Any, NoReturn

from retread import _native
from retread._errors import Error, printable
from retread.perf_script import starter
from retread.perf_script.context import context
from retread.perf_script.dispatch import Dispatcher, wanted_records
from retread.perf_script.lookups import keys_looked_up

HERE = os.path.dirname(__file__)
PATHS = ("symfs", "vmlinux", "kallsyms", "buildid_dir")
NUMBERS = ("open_flags", "flags", "threads", "max_stack", "addr_range", "quiet")


class Ended(BaseException):
    """A signal ends the run. It is no Exception, so that a script does not catch it by chance."""

    def __init__(self, number: int) -> None:
        self.number = number


def say(message: str) -> None:
    print(f"retread: {message}", file=sys.stderr)


def output_is_closed(timeout_ms: int | None) -> bool:
    watcher = select.poll()
    watcher.register(1, 0)
    return any(events & select.POLLERR for _, events in watcher.poll(timeout_ms))


def watch_output(main_thread: int) -> None:
    """A script may print nothing for a long time, and so not find out by writing that its reader has gone."""
    if output_is_closed(None):
        signal.pthread_kill(main_thread, signal.SIGPIPE)


def on_signal(number: int, _: object) -> None:
    if number != signal.SIGPIPE or output_is_closed(0):
        signal.signal(number, signal.SIG_IGN if number == signal.SIGPIPE else signal.SIG_DFL)
        raise Ended(number)


def catch_signals() -> None:
    """A process that the script forks does not inherit that."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE):
        if number == signal.SIGPIPE or signal.getsignal(number) != signal.SIG_IGN:
            before = signal.signal(number, on_signal)
            os.register_at_fork(after_in_child=functools.partial(signal.signal, number, before))
    threading.Thread(target=watch_output, args=(threading.get_ident(),), daemon=True).start()


def load(source: bytes, path: str, arguments: list[str]) -> dict[str, Any]:
    """Runs the script as the main program, and returns its names."""
    module = types.ModuleType("__main__")
    module.__file__ = path
    sys.modules["__main__"], sys.argv = module, [path, *arguments]
    sys.path[:0] = [os.path.dirname(os.path.realpath(path)), os.path.join(HERE, "library")]
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    vars(module)["perf_script_context"] = context
    return vars(module)


def call(names: dict[str, Any], handler: str) -> None:
    if callable(names.get(handler)):
        names[handler]()


def run_script(session: _native.Session, query: dict[str, Any], path: str, arguments: list[str]) -> None:
    """The script is told of the end after damage too, and after Ctrl-C, which stops a live one."""
    context.itrace, context.itrace_is_given = query.get("itrace"), "itrace" in query
    with open(path, "rb") as file:
        source = file.read()
    names = load(source, path, arguments)
    call(names, "trace_begin")
    cursor = session.cursor(**query | {"itrace": context.itrace, "records": wanted_records(names)})
    context.cursor = cursor
    with contextlib.closing(cursor):
        dispatcher = Dispatcher(cursor, names)
        try:
            dispatcher.run(keys_looked_up(names.get("process_event"), source, path))
        except (Error, Ended) as reason:
            if isinstance(reason, Error) or reason.number == signal.SIGINT:
                dispatcher.finish()
                call(names, "trace_end")
            raise
        dispatcher.finish()
        call(names, "trace_end")


def show_traceback(error: BaseException) -> None:
    """It starts in the script."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(HERE + os.sep):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


def die_of(number: int) -> NoReturn:
    with contextlib.suppress(AttributeError, OSError, ValueError, Ended):
        sys.stdout.flush()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)


def work(session: _native.Session, query: dict[str, Any], command: list[str], quiet: bool) -> None:
    with contextlib.closing(session):
        try:
            catch_signals()
            if command:
                run_script(session, query, command[0], command[1:])
            else:
                with contextlib.closing(session.cursor(**query)) as cursor:
                    say(f"wrote {starter.write(cursor)}")
        finally:
            with contextlib.suppress(AttributeError, ValueError):
                sys.stdout.flush()
            for message in () if quiet else session.take_warnings():
                say(printable(message))


def main(arguments: list[str]) -> int:
    end = arguments.index("--")
    pairs = (word.split("=", 1) for word in arguments[:end])
    settings: dict[str, Any] = {
        name: int(text) if name in NUMBERS else os.fsencode(text) for name, text in pairs
    }
    paths = {name: settings.pop(name) for name in PATHS if name in settings}
    os.environ.setdefault(
        "PERF_BUILDID_DIR", os.fsdecode(paths.get("buildid_dir") or os.path.expanduser("~/.debug"))
    )
    quiet = bool(settings.pop("quiet"))
    # Opening may wait for the writer of a pipe, and no handler of Python's can run meanwhile.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        session = _native.Session(settings.pop("input"), flags=settings.pop("open_flags"), **paths)
        work(session, settings, arguments[end + 1 :], quiet)
    except Ended as ended:
        die_of(ended.number)
    except Error as error:
        say(str(error))
        return 1
    except Exception as error:
        if isinstance(error, BrokenPipeError) and output_is_closed(0):
            die_of(signal.SIGPIPE)
        show_traceback(error)
        return 1
    return 0
