"""What runs on an executor's workers, and the ways in which data reach them."""

import hashlib
import os
import pickle
import sys
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, Stopped
from admixk.work import memory
from admixk.work.limits import Room, find_room
from admixk.work.stages import Part, Task

V = TypeVar("V")


@dataclass(frozen=True)
class Boxed(Generic[V]):
    """Travels as plain bytes. Dask would leave arrays where they lay in its message, and misaligned."""

    value: V

    def __reduce__(self) -> tuple[object, ...]:
        return _unbox, (pickle.dumps(self.value),)


def _unbox(content: bytes) -> Boxed[Any]:
    return Boxed(pickle.loads(content))


class Unreachable(Exception):
    """A worker has no such file, or has other content under its name."""


@dataclass(frozen=True, eq=False)
class MappedCalls:
    """Calls in a file of packed genotypes, or in some `rows` of a `.bed` that has this `shape`."""

    path: Path
    checksum: str | None = None
    shape: tuple[int, int] | None = None
    rows: NDArray[np.uintp] | None = None

    @staticmethod
    def of_bed(calls: _core.Calls, checksum: str | None = None) -> "MappedCalls | None":
        if not (found := calls.bed_file()):
            return None
        path, n_loci, rows = found
        is_whole = np.array_equal(rows, np.arange(n_loci))
        return MappedCalls(path, checksum, (calls.n_individuals, n_loci), None if is_whole else rows)

    @cached_property
    def calls(self) -> _core.Calls:
        try:
            calls = (
                _core.Calls.read_bed(self.path, *self.shape)
                if self.shape
                else _core.Calls.open_packed(self.path)
            )
        except AdmixkError as error:
            raise Unreachable(str(error)) from error
        calls = calls if self.rows is None else calls.select_loci(self.rows.tolist())
        if self.checksum and calls.checksum() != self.checksum:
            raise Unreachable(f"{self.path} holds other genotypes")
        return calls

    def holds(self, calls: _core.Calls) -> bool:
        try:
            return self.calls.checksum() == calls.checksum()
        except Unreachable:
            return False

    def __getstate__(self) -> dict[str, Any]:
        """Without the open calls, as Dask copies this from worker to worker."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Spooled:
    """A value in a file. Its hash is checked first, so nobody else's pickle is ever loaded."""

    path: Path
    sha256: str

    @staticmethod
    def write(value: object, path: Path) -> "Spooled":
        path.write_bytes(content := pickle.dumps(value))
        return Spooled(path, hashlib.sha256(content).hexdigest())

    def load(self) -> Any:
        try:
            content = self.path.read_bytes()
        except OSError as error:
            raise Unreachable(str(error)) from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise Unreachable(f"{self.path} has changed")
        return pickle.loads(content)


def greet(_token: str) -> None:
    """Returns once there is a worker that can import admixk."""


def perform(
    version: str, data: Any, stage: Any, boxed: Boxed[Task], threads: int | None, slots: dict[str, int]
) -> Boxed[Part]:
    """`slots` has how many tasks the executor runs at a time on each host, if it says."""
    if version != _core.__version__:
        raise Stopped(f"A worker has admixk {_core.__version__}, not {version}. Install the same everywhere.")
    data, stage = (value.load() if isinstance(value, Spooled) else value for value in (data, stage))
    stage, task = stage.value, boxed.value
    calls = data.calls if isinstance(data, MappedCalls) else data
    dask, shape, room = _dask_worker(), memory.Shape.of(calls), find_room()
    threads = threads or _share_of_cores(dask, slots)
    needed, what = memory.SLACK * stage.memory(shape, task, threads), f"On a worker, the task {task.name}"
    memory.require(needed, room, what, "Give each worker more, or use a smaller K.", Stopped)
    if dask and (limit := dask.memory_manager.memory_limit):
        # Dask would pause the worker for good, as it counts the pages of a mapped file.
        mapped = shape.n * shape.loci / 4 if isinstance(data, MappedCalls) else 0
        room = Room(
            room.held, int(limit * (dask.memory_manager.memory_pause_fraction or 1)) - room.held, "Dask"
        )
        memory.require(needed + mapped, room, what, "Start the workers with --memory-limit 0.", Stopped)
    result: Part = {"instruction_set": _core.best_instruction_set()}
    stage.perform(calls, [task], threads, 1, lambda _, part: result.update(part))
    return Boxed(result)


def host_of(address: str) -> str:
    return address.rpartition(":")[0]


def _share_of_cores(dask: Any, slots: dict[str, int]) -> int:
    """Workers on one host may have been given cores of their own, or may all see the same ones."""
    if not dask:
        return max(_core.available_cores() // slots.get("", 1), 1)
    of_host = (os.cpu_count() or 1) // slots.get(host_of(dask.address), 1)
    return max(min(_core.available_cores() // int(dask.state.nthreads), of_host), 1)


def _dask_worker() -> Any:
    try:
        return sys.modules["distributed"].get_worker()
    except (KeyError, ValueError):
        return None
