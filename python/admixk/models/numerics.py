"""What models share: limits on the threads of BLAS, a solver, the tails of skewed sums, and q-values.

The BLAS of NumPy and SciPy would start a thread for each core, whatever `threads` says. On a busy machine
that is many times slower than one thread, and the number of threads can change the last bits of a result.
Work that falls into independent pieces gets its threads from `arrays.in_parallel` instead.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from admixk.arrays import Floats

# OpenBLAS has one limit for the whole process, so two threads must not set and restore it in turns.
_LOCK = threading.RLock()

# At this skewness the transformation in `normal_deviates` changes nothing. A sum that leans the other way is
# taken as normal too, which overstates its upper tail.
MIN_SKEWNESS = 1e-6
# A sum is this skewed only if one rare allele makes most of its variance. Beyond it, the
# transformation would put the commonest value itself in the tail.
MAX_SKEWNESS = 3.0
# Without rounding, conjugate gradients would need one step for each unknown at most.
MAX_STEPS_PER_UNKNOWN = 10


@contextmanager
def one_numpy_thread() -> Iterator[None]:
    """A context or a decorator. It may be nested, and another thread that needs it waits its turn."""
    with _LOCK, _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The same for work in SciPy, which has a BLAS of its own that can be limited only once it is loaded."""
    import scipy.linalg  # noqa: F401

    with one_numpy_thread():
        yield


@functools.cache
def _controller(has_scipy: bool) -> Any:
    """Finding the libraries that are loaded takes a millisecond, so it is repeated only for SciPy's."""
    # The import sets a variable for OpenMP, which we do not use. The caller's environment is kept.
    was_set = "KMP_DUPLICATE_LIB_OK" in os.environ
    import threadpoolctl

    if not was_set:
        os.environ.pop("KMP_DUPLICATE_LIB_OK", None)
    return threadpoolctl.ThreadpoolController()


def conjugate_gradients(
    times: Callable[[Floats], Floats],
    target: Floats,
    precision: float,
    dot: Callable[[Floats, Floats], Any] = np.dot,
    flat: float = 0.0,
) -> Floats:
    """The x for which `times(x)` misses `target` by at most the share `precision` of its length.

    It stops early at a direction in which the system's curvature is no more than `flat`.
    """
    solution = np.zeros_like(target)
    direction = residual = target
    size = dot(residual, residual)
    negligible = precision**2 * size
    for _ in range(MAX_STEPS_PER_UNKNOWN * target.size):
        if size <= negligible:
            break
        image = times(direction)
        curvature = dot(direction, image)
        if curvature <= flat * dot(direction, direction):
            break
        solution += size / curvature * direction
        residual = residual - size / curvature * image
        last_size, size = size, dot(residual, residual)
        direction = residual + size / last_size * direction
    return solution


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


def q_values(p_values: Floats, n_tests: int | None = None) -> Floats:
    """By the rule of Benjamini and Hochberg. `scipy.stats` has it too, but takes a second to import.

    If these are only the smallest p-values, `n_tests` counts all.
    """
    descending = np.argsort(-p_values)
    ranks = np.arange(len(p_values), 0, -1)
    adjusted = np.empty_like(p_values)
    adjusted[descending] = np.minimum.accumulate(p_values[descending] * (n_tests or len(p_values)) / ranks)
    return adjusted
