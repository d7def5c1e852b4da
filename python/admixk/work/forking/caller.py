"""The caller's side: starting a helper interpreter, and passing a call to it."""

import logging
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from itertools import islice
from multiprocessing.connection import Pipe
from pathlib import Path

from admixk.errors import LOGGER, AdmixkError, Stopped
from admixk.work.forking.channel import Callback, Channel

# An endless iterator is cut off here. Any length will do that is far beyond what an argument may have.
MAX_ITERATOR_ITEMS = 10**7

_THREAD = threading.local()


def delegate(
    name: str, arguments: Iterable[object], options: dict[str, object], helper: "Helper | None" = None
) -> object:
    """Call the function `name`, written as module:attribute, in a helper: by default this thread's own."""
    if options.get("ax") is not None:
        raise AdmixkError("In a forked process, figures cannot be drawn on given axes. Leave out ax.")
    callbacks: list[Callable[..., object]] = [_log]
    callback_errors: list[Exception] = []

    def call_back(callback: Callback, given: tuple[object, ...]) -> object:
        try:
            return callbacks[callback.number](*given)
        except Exception as error:
            # The exception stays here, as the helper may be unable to import its class.
            callback_errors.append(error)
        raise Stopped("A callback failed.")

    arguments = [_picklable(value, callbacks) for value in arguments]
    options = {key: _picklable(value, callbacks) for key, value in options.items()}
    helper = helper or _helper_of_thread()
    try:
        reply = helper.channel.ask((name, Path.cwd(), arguments, options), call_back)
    except BaseException as error:
        helper.stop()
        if isinstance(error, EOFError | ConnectionError):
            raise Stopped("The process that made this call died, perhaps for want of memory.") from error
        raise
    if reply.error is not None and callback_errors:
        raise callback_errors[0]
    return reply.result()


def _picklable(value: object, callbacks: list[Callable[..., object]]) -> object:
    """What to send for an argument. A function is added to `callbacks`, and its number is sent."""
    if isinstance(value, Executor) or hasattr(value, "get_executor"):
        raise AdmixkError(
            "In a forked process, executor must be a Dask scheduler's address. Or start the process with"
            ' multiprocessing.get_context("spawn").'
        )
    if callable(value):
        callbacks.append(value)
        return Callback(len(callbacks) - 1)
    if isinstance(value, Iterator):
        return list(islice(value, MAX_ITERATOR_ITEMS))
    return value


def _log(record: logging.LogRecord) -> None:
    if LOGGER.isEnabledFor(record.levelno):
        LOGGER.handle(record)


class Helper:
    """A fresh interpreter. It ends at `stop`, or with this object or this process."""

    def __init__(self) -> None:
        ours, theirs = Pipe()
        # `multiprocessing` and `ProcessPoolExecutor` cannot start it: they refuse to in a `Pool`'s workers,
        # and would run a script that has no `__main__` guard a second time.
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.helper", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                # Ctrl-C does not reach it there, even as it starts. The caller decides what that means.
                process_group=0,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        self.owner_pid = os.getpid()
        self.channel = Channel(ours)
        self.stop = weakref.finalize(self, _kill, process, self.owner_pid)


def _helper_of_thread() -> Helper:
    """Start one if the thread has none, has stopped its own, or inherited its parent's in a fork."""
    helper: Helper | None = getattr(_THREAD, "helper", None)
    if helper is None or not helper.stop.alive or helper.owner_pid != os.getpid():
        helper = Helper()
        _THREAD.helper = helper
    return helper


def _kill(process: subprocess.Popen[bytes], owner_pid: int) -> None:
    if os.getpid() == owner_pid:
        process.kill()
        process.communicate()
