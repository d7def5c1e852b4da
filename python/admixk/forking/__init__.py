"""Keeps the public functions working in a forked process.

A fork copies no threads, and Polars waits for ever on those of its pool, which cannot be started again. So
there each public call is passed to a fresh interpreter, which lives as long as the calling thread.
"""

import functools
import os
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import polars as pl

P = ParamSpec("P")
R = TypeVar("R")


def _began_as_fork() -> bool:
    """For a child that is the first to import admixk, and may have inherited Polars all the same."""
    processes = sys.modules.get("multiprocessing")
    return bool(processes and processes.parent_process() and processes.get_start_method(True) == "fork")


# The process in which Polars can be trusted.
_SOUND_PROCESS = None if _began_as_fork() else os.getpid()


def fork_safe(function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        if os.getpid() == _SOUND_PROCESS:
            return function(*arguments, **options)
        from admixk.forking.helper import delegate

        return cast(R, delegate(f"{function.__module__}:{function.__qualname__}", arguments, options))

    return call


def whole(table: pl.DataFrame) -> pl.DataFrame:
    """In one chunk, without which a forked process cannot pickle it. Column by column needs no pool."""
    is_whole = max(table.n_chunks("all"), default=0) <= 1
    return table if is_whole else pl.DataFrame([column.rechunk() for column in table])
