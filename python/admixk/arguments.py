"""The checks of arguments that all packages share. Each returns the value, or raises `AdmixkError`.

A bound that a caller writes as a bare number, such as 10**9, is there to catch a typing error or an
overflow, and is no advice on what to choose.
"""

import math
from collections.abc import Sequence
from numbers import Integral, Real

from admixk import _core
from admixk.errors import AdmixkError

# The core holds a seed in 64 bits.
MAX_SEED = 2**64 - 1
# A larger number is more likely a typing error than a machine.
MAX_THREADS = 1024


def whole_number(name: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise AdmixkError(f"{name} must be a whole number from {lowest:,} to {highest:,}, not {value!r}.")
    return int(value)


def number(name: str, value: object, lowest: float, highest: float) -> float:
    if not isinstance(value, Real) or math.isnan(value) or not lowest <= float(value) <= highest:
        raise AdmixkError(f"{name} must be a number from {lowest:g} to {highest:g}, not {value!r}.")
    return float(value)


def one_of(name: str, value: object, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise AdmixkError(f"{name} must be one of {', '.join(options)}; not {value!r}.")
    return value


def check_seed(seed: object) -> int:
    return whole_number("seed", seed, 0, MAX_SEED)


def check_threads(threads: object) -> int:
    """The number of threads to use. None means one for each available core."""
    if threads is None:
        return _core.available_cores()
    return whole_number("threads", threads, 1, MAX_THREADS)
