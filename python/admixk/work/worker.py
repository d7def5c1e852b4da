"""What runs on an executor's workers, and the forms in which calls and other values travel to them."""

import hashlib
import os
import pickle
import socket
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, Stopped
from admixk.work import memory
from admixk.work.memory import Room, find_room
from admixk.work.tasks import Part, Task

Value = TypeVar("Value")


class Unreachable(Exception):
    """A worker has no such file, or has other content under its name."""


@dataclass(frozen=True)
class Boxed(Generic[Value]):
    """A value that travels as plain bytes.

    Dask would otherwise hand over its arrays as views of a network message, where they may be misaligned.
    """

    value: Value

    def __reduce__(self) -> tuple[object, ...]:
        return _unbox, (pickle.dumps(self.value),)


def _unbox(content: bytes) -> Boxed[Any]:
    return Boxed(pickle.loads(content))


@dataclass(frozen=True, eq=False)
class MappedCalls:
    """Calls that the other process maps from a file.

    Attributes:
        checksum: What the calls must have, if it is to be checked.
        shape: The individuals and loci of a `.bed`. None for a file of packed calls, which records its own.
        rows: The loci of the file that are used. None for all.
        haploids: The individuals whose homozygous calls in a `.bed` are one copy.
    """

    path: Path
    checksum: str | None = None
    shape: tuple[int, int] | None = None
    rows: NDArray[np.uintp] | None = None
    haploids: tuple[int, ...] = ()

    @staticmethod
    def of_bed(calls: _core.Calls, checksum: str | None = None) -> "MappedCalls | None":
        """None if the calls are not mapped from a `.bed`."""
        bed = calls.bed_file()
        if not bed:
            return None
        path, n_loci, rows, haploids = bed
        has_all_loci = np.array_equal(rows, np.arange(n_loci))
        shape = (calls.n_individuals, n_loci)
        return MappedCalls(path, checksum, shape, None if has_all_loci else rows, tuple(haploids))

    @cached_property
    def calls(self) -> _core.Calls:
        try:
            if self.shape:
                calls = _core.Calls.read_bed(self.path, *self.shape)
            else:
                calls = _core.Calls.open_packed(self.path)
        except AdmixkError as error:
            raise Unreachable(str(error)) from error
        if self.rows is not None:
            calls = calls.select_loci(self.rows.tolist())
        if self.haploids:
            calls = calls.with_copies(self.haploids, 1, 1)
        if self.checksum and calls.checksum() != self.checksum:
            raise Unreachable(f"{self.path} holds other genotypes")
        return calls

    def holds(self, calls: _core.Calls) -> bool:
        try:
            return self.calls.checksum() == calls.checksum()
        except Unreachable:
            return False

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached calls, which Dask would otherwise copy from worker to worker."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Spooled:
    """A value pickled to a file. Its hash is checked first, so nobody else's pickle is ever loaded."""

    path: Path
    sha256: str

    @staticmethod
    def write(value: object, path: Path) -> "Spooled":
        content = pickle.dumps(value)
        path.write_bytes(content)
        return Spooled(path, hashlib.sha256(content).hexdigest())

    def load(self) -> Any:
        try:
            content = self.path.read_bytes()
        except OSError as error:
            raise Unreachable(str(error)) from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise Unreachable(f"{self.path} has changed")
        return pickle.loads(content)


def perform(version: str, data: Any, stage: Any, boxed_task: Boxed[Task], threads: int | None) -> Boxed[Part]:
    """Perform one task.

    Args:
        version: The caller's version of admixk.
        data: `Calls` or `MappedCalls`, perhaps `Spooled`.
        stage: A `Boxed` stage, perhaps `Spooled`.
        threads: By default, the task's share of the worker's cores.
    """
    if version != _core.__version__:
        raise Stopped(f"A worker has admixk {_core.__version__}, not {version}. Install the same everywhere.")
    scratch = stage.path.parent if isinstance(stage, Spooled) else None
    stage, data = (each.load() if isinstance(each, Spooled) else each for each in (stage, data))
    stage = stage.value
    task = boxed_task.value
    is_mapped = isinstance(data, MappedCalls)
    calls = data.calls if is_mapped else data

    with ExitStack() as stack:
        address = _dask_worker_address()
        cores, pause_bytes = _ask_dask(address) if address else (_cores_beside_others(scratch, stack), 0)
        threads = threads or cores
        needed = memory.SLACK * stage.memory(memory.Shape.of(calls), task, threads)
        room = find_room()
        subject = f"On a worker, the task {task.name}"
        memory.require(needed, room, subject, "Give each worker more, or use a smaller K.", Stopped)
        if pause_bytes:
            # Dask counts the pages of a mapped file, and would pause the worker for good because of them.
            mapped = calls.bytes_for_copy(calls.n_individuals) if is_mapped else 0
            room = Room(room.held, pause_bytes - room.held, "Dask")
            remedy = "Start the workers with --memory-limit 0."
            memory.require(needed + mapped, room, subject, remedy, Stopped)

        result: Part = {"instruction_set": _core.best_instruction_set()}
        stage.perform(calls, [task], threads, 1, lambda _, part: result.update(part))
    return Boxed(result)


def _dask_worker_address() -> str | None:
    """None if this is not a Dask worker."""
    distributed = sys.modules.get("distributed")
    try:
        return distributed.get_worker().address if distributed else None
    except ValueError:
        return None


def _ask_dask(address: str) -> tuple[int, int]:
    """A task's share of the cores, and the bytes at which Dask would pause its worker, or 0.

    The scheduler is asked for each task, as workers may have joined since the task was submitted.
    """
    import dask.config
    from distributed import get_client

    workers = get_client().scheduler_info(n_workers=-1)["workers"]
    if address not in workers:
        # The scheduler has given this worker up, and will have the task performed elsewhere.
        return 1, 0
    memory_limit = workers[address]["memory_limit"] or 0
    pause_fraction = dask.config.get("distributed.worker.memory.pause") or 1
    return _share_of_cores(address, workers), int(memory_limit * pause_fraction)


def _share_of_cores(address: str, workers: dict[str, Any]) -> int:
    """Dask's workers on one host may each have cores of their own, or may all see the same ones."""
    own = workers[address]
    tasks_on_host = sum(other["nthreads"] for other in workers.values() if other["host"] == own["host"])
    share_of_host: int = (os.cpu_count() or 1) // tasks_on_host
    share_of_worker: int = _core.available_cores() // own["nthreads"]
    return max(min(share_of_host, share_of_worker), 1)


def _cores_beside_others(scratch: Path | None, stack: ExitStack) -> int:
    """A task's share of the cores, among those of its sweep that are running on this host.

    An `Executor` does not say how many tasks it runs at a time, so each keeps a file in the sweep's temporary
    folder until its `stack` closes. A task that cannot write there takes itself to be alone.
    """
    n_running = 1
    if scratch:
        prefix = f"running@{socket.gethostname()}@"
        with suppress(OSError):
            stack.enter_context(NamedTemporaryFile(dir=scratch, prefix=prefix))  # noqa: SIM115
            n_running = max(len(list(scratch.glob(f"{prefix}*"))), 1)
    return max(_core.available_cores() // n_running, 1)
