"""A helper interpreter, and the pipe over which it and its caller can call each other.

The managers of `multiprocessing` cannot replace that pipe, as they would run `progress` on another thread.
"""

import io
import logging
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from admixk import _core
from admixk.arrays import whole
from admixk.errors import LOGGER, AdmixkError, Stopped
from admixk.work.executors import POLL_SECONDS
from admixk.work.worker import MappedCalls

# The first byte of a message says which kind it is, so that a request that cannot be unpickled gets a reply.
REQUEST = b"?"
REPLY = b"="

# An endless iterator is cut off here. Any length will do that is far beyond what an argument may have.
MAX_ITERATOR_ITEMS = 10**7

PROGRAM = f"import sys, {__name__} as helper; helper.main(int(sys.argv[1]))"

_THREAD = threading.local()


def delegate(
    name: str, arguments: Iterable[object], options: dict[str, object], helper: "Helper | None" = None
) -> object:
    """Call the function `name`, written as module:attribute, in a helper: by default this thread's own."""
    if options.get("ax") is not None:
        raise AdmixkError("In a forked process, figures cannot be drawn on given axes. Leave out ax.")
    # The first callback of every call takes the helper's log records.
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
                [sys.executable, "-P", "-c", PROGRAM, str(theirs.fileno())],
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


class Callback(NamedTuple):
    """Stands for a function that stays in the forked process, such as `progress`."""

    number: int


class Reply(NamedTuple):
    value: Any = None
    error: Exception | None = None

    def result(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class Channel:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def ask(self, request: tuple[object, ...], handle: Callable[..., object]) -> Reply:
        """Send a request and wait for its reply. If this raises, the pipe can no longer be used."""
        self._send(REQUEST, request)
        return self.serve(handle)

    def serve(self, handle: Callable[..., object]) -> Reply:
        """Answer the other side's requests with `handle`, until a reply arrives."""
        while True:
            while not self._connection.poll(POLL_SECONDS):
                pass
            message = self._connection.recv_bytes()
            if message.startswith(REPLY):
                return Reply(*_unpickle(message))
            try:
                value = handle(*_unpickle(message))
                self._send(REPLY, Reply(value))
            except Exception as error:
                if not isinstance(error, AdmixkError):
                    error.add_note(traceback.format_exc())
                self._send(REPLY, Reply(error=error))

    def _send(self, kind: bytes, content: object) -> None:
        message = io.BytesIO()
        message.write(kind)
        _Pickler(message, pickle.HIGHEST_PROTOCOL).dump(content)
        self._connection.send_bytes(message.getvalue())


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, pl.DataFrame):
            return whole(value).__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(value, _core.Calls):
            # A .bed may be larger than memory, so the other side maps it too, unless it has been replaced.
            bed = MappedCalls.of_bed(value)
            if bed and bed.holds(value):
                return getattr, (bed, "calls")
        return NotImplemented


def _unpickle(message: bytes) -> Any:
    try:
        return pickle.loads(memoryview(message)[1:])
    except (AttributeError, ImportError) as error:
        raise AdmixkError(
            f"In a forked process, arguments must be of classes that can be imported ({error}). Give plain"
            ' values, or start the process with multiprocessing.get_context("spawn").'
        ) from error


def main(descriptor: int) -> None:
    """The helper's own program. It makes calls until its caller ends."""
    channel = Channel(Connection(descriptor))

    def call_back(callback: Callback, *arguments: object) -> object:
        return channel.ask((callback, arguments), run).result()

    def restore(value: object) -> object:
        return partial(call_back, value) if isinstance(value, Callback) else value

    def run(name: str, folder: Path, arguments: list[object], options: dict[str, object]) -> object:
        os.chdir(folder)
        member = pkgutil.resolve_name(name)
        function = getattr(member, "fget", member)
        options = {key: restore(value) for key, value in options.items()}
        return function(*map(restore, arguments), **options)

    class LogForwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            call_back(Callback(0), record)

    # A scheduler may signal every process of a job, and the caller decides what that means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_caller, daemon=True).start()
    LOGGER.addHandler(LogForwarder())
    LOGGER.setLevel(logging.INFO)
    with suppress(EOFError, ConnectionError):
        channel.serve(run)


def _exit_with_caller() -> None:
    """Nothing is written to standard input, so the read returns only when the caller has ended."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
