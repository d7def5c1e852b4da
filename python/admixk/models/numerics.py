"""What several models share: limits on the threads of NumPy and SciPy, and the tails of skewed sums.

The BLAS of those libraries would start a thread for each core, whatever `threads` says. On a busy machine
that is many times slower than one thread, and the number of threads can change the last bits of a result.
Work that falls into independent pieces gets its threads from `in_parallel` instead.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from admixk import _core
from admixk.arrays import Floats

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# OpenBLAS has one limit for the whole process, so two threads must not set and restore it in turns.
_LOCK = threading.RLock()

# At this skewness the transformation in `normal_deviates` changes nothing. A sum that leans the other way is
# taken as normal too, which overstates its upper tail.
MIN_SKEWNESS = 1e-6
# A judgement: a sum is this skewed only if one rare allele makes most of its variance. Beyond it, the
# transformation would put the commonest value itself in the tail.
MAX_SKEWNESS = 3.0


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


def normal_deviates(deviations: Floats, variances: Floats, thirds: Floats) -> Floats:
    """Standard normal values with the same upper tails as these deviations from their means.

    Each is taken from the gamma distribution that has its variance and third cumulant, by the cube root of
    Wilson & Hilferty (1931). It is NaN where the variance is zero.
    """
    spread = np.sqrt(np.where(variances > 0, variances, np.nan))
    skewness = (thirds / spread**3).clip(MIN_SKEWNESS, MAX_SKEWNESS)
    root = np.cbrt(1 + skewness * deviations / spread / 2)
    deviates: Floats = 6 * (root - 1) / skewness + skewness / 6
    return deviates
