"""Keeps NumPy's and SciPy's linear algebra to one thread.

Their BLAS would start a thread for each core, whatever `threads` says. On a busy machine that is many times
slower than one thread, and the number of threads can change the last bits of a result. Work
that falls into independent pieces gets its threads from `in_parallel` instead.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from admixk import _core

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# OpenBLAS has one limit for the whole process, so two threads must not set and restore it in turns.
_LOCK = threading.RLock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context or a decorator. It may be nested, and another thread that needs it waits its turn."""
    # SciPy has a BLAS of its own, which can be limited only once it is loaded.
    import scipy.linalg  # noqa: F401

    with _LOCK, _threadpoolctl().threadpool_limits(1, "blas"):
        yield


@contextmanager
def one_numpy_thread() -> Iterator[None]:
    """The same for work that leaves no more than tiny problems to SciPy, and need not wait for its import."""
    with _LOCK, _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


def in_parallel(work: Callable[[Item], Outcome], items: Sequence[Item], threads: int | None) -> list[Outcome]:
    """The outcomes in the order of the items. NumPy and the core let other threads run while they compute.

    The caller limits BLAS. `work` must not, as it would wait for ever, and gives the core one thread.
    """
    from concurrent.futures import ThreadPoolExecutor

    n_threads = min(threads or _core.available_cores(), len(items))
    if n_threads < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, items))


@functools.cache
def _controller(has_scipy: bool) -> Any:
    """Finding the libraries that are loaded takes a millisecond, so it is repeated only for SciPy's."""
    import numpy  # noqa: F401

    return _threadpoolctl().ThreadpoolController()


@functools.cache
def _threadpoolctl() -> Any:
    """Importing it sets a variable for OpenMP, which we do not use. The caller's environment is kept."""
    was_set = "KMP_DUPLICATE_LIB_OK" in os.environ
    import threadpoolctl

    if not was_set:
        os.environ.pop("KMP_DUPLICATE_LIB_OK", None)
    return threadpoolctl
