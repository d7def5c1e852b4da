"""The pipe between a forked process and its helper, over which either can call the other.

The managers of `multiprocessing` cannot replace it, as they would run `progress` on another thread.
"""

import io
import pickle
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from admixk import _core
from admixk.errors import AdmixkError
from admixk.work.transport import MappedCalls
from admixk.work.waiting import POLL_SECONDS

# The first byte of a message says which kind it is, so that a request that cannot be unpickled gets a reply.
REQUEST = b"?"
REPLY = b"="


class Callback(NamedTuple):
    """Stands for a function that stays in the forked process, such as `progress`."""

    number: int


# The first callback of every call takes the helper's log records.
LOG = Callback(0)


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
        # A helper can be started before Polars is imported.
        if type(value).__module__.startswith("polars."):
            import polars as pl

            from admixk.arrays import whole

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
