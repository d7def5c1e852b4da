"""What a kind of work must offer to be stored and spread."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from admixk import _core
from admixk.work.memory import Shape

# A task's result: arrays, and values that JSON can hold.
Part = dict[str, Any]
# Takes a task's index and its result.
Deliver = Callable[[int, Part], object]


class Task(Protocol):
    @property
    def name(self) -> str:
        """Unique within a sweep, and fit for a file."""


T = TypeVar("T", bound=Task)
T_contra = TypeVar("T_contra", bound=Task, contravariant=True)


class Stage(Protocol[T_contra]):
    """Stages and tasks are pickled for workers. Those may be forked, so neither may use Polars."""

    def basis(self, task: T_contra) -> object:
        """All that the result depends on, besides the data and the task's name."""

    def memory(self, shape: Shape, task: T_contra, threads: int) -> int:
        """The bytes that one task needs."""

    def perform(
        self, calls: _core.Calls, tasks: Sequence[T_contra], threads: int, at_once: int, deliver: Deliver
    ) -> None:
        """Deliver each result as it ends, on the calling thread."""


def digest(*items: object) -> str:
    """A short hash of arrays and plain values, and of tuples of them."""
    state = hashlib.sha256()
    for item in items:
        if isinstance(item, np.ndarray):
            state.update(repr((item.dtype.str, item.shape)).encode())
            state.update(np.ascontiguousarray(item).data)
        else:
            state.update((digest(*item) if isinstance(item, tuple) else repr(item)).encode() + b"\0")
    return state.hexdigest()[:16]
