"""The program of the fresh interpreter that makes a forked process's calls."""

import logging
import os
import pkgutil
import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace

from admixk.errors import LOGGER
from admixk.work.forking.caller import LOG, Callback, Channel


class _LogForwarder(QueueHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """An exception from the caller's own handlers ends the call, as it would without a fork."""
        raise


def main(descriptor: int) -> None:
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

    # A scheduler may signal every process of a job, and the caller decides what that means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_caller, daemon=True).start()
    log_queue = SimpleNamespace(put_nowait=partial(call_back, LOG))
    LOGGER.addHandler(_LogForwarder(log_queue))
    LOGGER.setLevel(logging.INFO)
    with suppress(EOFError, ConnectionError):
        channel.serve(run)


def _exit_with_caller() -> None:
    """Nothing is written to standard input, so the read returns only when the caller has ended."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
