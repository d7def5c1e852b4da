"""What a kind of task must offer, and the results of finished ones on disk."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import file_errors
from admixk.files import replacing
from admixk.work.memory import Shape

# A task's result: arrays, and values that JSON can hold.
Part = dict[str, Any]
# Takes a task's index and its result.
Deliver = Callable[[int, Part], object]

# The hexadecimal digits of a digest. They are in the names of stored files, so a change would orphan those.
DIGEST_LENGTH = 16

# A file is named after its task and a digest of everything that the result depends on. So none can be
# mistaken for the result of other settings.
FILE_NAME = re.compile(rf"[\w.]+\.[0-9a-f]{{{DIGEST_LENGTH}}}\.npz")
# The entry of `values` that names the float64 arrays which are stored as float32.
NARROWED = "stored_as_float32"


class Task(Protocol):
    @property
    def name(self) -> str:
        """Unique within a sweep, and usable in a file name."""


T = TypeVar("T", bound=Task)
T_contra = TypeVar("T_contra", bound=Task, contravariant=True)


class Stage(Protocol[T_contra]):
    """One kind of work, such as fits or chains, with the settings that its tasks share.

    Stages and tasks are pickled for workers. Those may be forked processes, so neither may use Polars.
    """

    def basis(self, task: T_contra) -> object:
        """Everything that the result depends on, besides the data and the task's name."""

    def memory(self, shape: Shape, task: T_contra, threads: int) -> int:
        """The bytes that one task needs."""

    def perform(
        self, calls: _core.Calls, tasks: Sequence[T_contra], threads: int, at_once: int, deliver: Deliver
    ) -> None:
        """Run up to `at_once` tasks at a time, and deliver each result as it ends, on the calling thread."""


def digest(*items: object) -> str:
    """A short hash of arrays and plain values, and of tuples of them."""
    sha256 = hashlib.sha256()
    for item in items:
        if isinstance(item, np.ndarray):
            sha256.update(repr((item.dtype.str, item.shape)).encode())
            sha256.update(np.ascontiguousarray(item).data)
        else:
            text = digest(*item) if isinstance(item, tuple) else repr(item)
            sha256.update(text.encode() + b"\0")
    return sha256.hexdigest()[:DIGEST_LENGTH]


@dataclass(frozen=True)
class Store:
    """A folder of NumPy archives. Whatever in a result is not an array is JSON in the entry `values`."""

    path: Path

    def put(self, file: str, part: Part) -> None:
        arrays = {name: value for name, value in part.items() if isinstance(value, np.ndarray)}
        values = {name: value for name, value in part.items() if name not in arrays}
        # Fits are made in single precision by default, so half of their bytes hold nothing.
        if narrowed := [name for name, array in arrays.items() if _fits_float32(array)]:
            arrays |= {name: arrays[name].astype(np.float32) for name in narrowed}
            values[NARROWED] = narrowed
        # There is no waiting for the disk: `get` notices what a power cut damaged, and it is computed again.
        with replacing(self.path / file, durably=False) as stream:
            np.savez(stream, allow_pickle=False, values=json.dumps(values).encode(), **arrays)

    def get(self, file: str) -> Part | None:
        """None if the file is absent, or if the archive's checksums show that it is damaged."""
        try:
            with (self.path / file).open("rb") as stream, np.load(stream) as archive:
                arrays = dict(archive)
            values: Part = json.loads(arrays.pop("values").item())
            for name in values.pop(NARROWED, []):
                arrays[name] = arrays[name].astype(np.float64)
        except MemoryError:
            raise
        except Exception:
            # The zip, NumPy and JSON readers raise many kinds of exception for a damaged file.
            return None
        return values | arrays

    def files(self) -> set[str]:
        return {path.name for path in self.path.glob("*") if FILE_NAME.fullmatch(path.name)}

    def keep_only(self, files: Collection[str]) -> None:
        with file_errors(self.path):
            for file in self.files() - set(files):
                (self.path / file).unlink()


def _fits_float32(array: NDArray[Any]) -> bool:
    """Whether this is a float64 array that would come back from float32 with the same bits."""
    if array.dtype != np.float64 or array.size == 0:
        return False
    with np.errstate(over="ignore", under="ignore"):
        return np.array_equal(array.astype(np.float32), array)
