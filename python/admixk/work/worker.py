"""What runs on an executor's workers."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

from admixk import _core
from admixk.errors import Stopped
from admixk.work import memory
from admixk.work.memory import Room, find_room
from admixk.work.tasks import Part, Task
from admixk.work.transport import Boxed, MappedCalls, Spooled

# A .bed has two bits for each genotype.
GENOTYPES_PER_BYTE = 4


class Scheduler(NamedTuple):
    id: str
    address: str


class Allowance(NamedTuple):
    """What one task may use: threads, and the bytes at which Dask would pause its worker, if it would."""

    threads: int
    pause_bytes: int | None = None


def identify_scheduler(_unique: str) -> Scheduler:
    """Runs on Dask only. The argument keeps Dask from answering with the result of an earlier call."""
    from distributed import get_client

    info = get_client().scheduler_info()
    return Scheduler(info["id"], info["address"])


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
    stage = _load(stage).value
    data = _load(data)
    task = boxed_task.value
    is_mapped = isinstance(data, MappedCalls)
    calls = data.calls if is_mapped else data

    with _allowance(scratch) as allowance:
        threads = threads or allowance.threads
        needed = memory.SLACK * stage.memory(memory.Shape.of(calls), task, threads)
        room = find_room()
        subject = f"On a worker, the task {task.name}"
        memory.require(needed, room, subject, "Give each worker more, or use a smaller K.", Stopped)
        if allowance.pause_bytes:
            # Dask counts the pages of a mapped file, and would pause the worker for good because of them.
            mapped = calls.n_individuals * calls.n_loci / GENOTYPES_PER_BYTE if is_mapped else 0
            room = Room(room.held, allowance.pause_bytes - room.held, "Dask")
            remedy = "Start the workers with --memory-limit 0."
            memory.require(needed + mapped, room, subject, remedy, Stopped)

        result: Part = {"instruction_set": _core.best_instruction_set()}
        stage.perform(calls, [task], threads, 1, lambda _, part: result.update(part))
    return Boxed(result)


def _load(value: Any) -> Any:
    return value.load() if isinstance(value, Spooled) else value


@contextmanager
def _allowance(scratch: Path | None) -> Iterator[Allowance]:
    address = _dask_worker_address()
    if address:
        yield _ask_dask(address)
        return
    with _count_running_tasks(scratch) as n_running:
        yield Allowance(max(_core.available_cores() // n_running, 1))


def _dask_worker_address() -> str | None:
    """None if this is not a Dask worker."""
    distributed = sys.modules.get("distributed")
    try:
        return distributed.get_worker().address if distributed else None
    except ValueError:
        return None


def _ask_dask(address: str) -> Allowance:
    """The scheduler is asked for each task, as workers may have joined since the task was submitted."""
    import dask.config
    from distributed import get_client

    workers = get_client().scheduler_info(n_workers=-1)["workers"]
    if address not in workers:
        # The scheduler has given this worker up, and will have the task performed elsewhere.
        return Allowance(threads=1)
    memory_limit = workers[address]["memory_limit"] or 0
    pause_fraction = dask.config.get("distributed.worker.memory.pause") or 1
    return Allowance(_share_of_cores(address, workers), int(memory_limit * pause_fraction))


def _share_of_cores(address: str, workers: dict[str, Any]) -> int:
    """Dask's workers on one host may each have cores of their own, or may all see the same ones."""
    own = workers[address]
    tasks_on_host = sum(other["nthreads"] for other in workers.values() if other["host"] == own["host"])
    share_of_host: int = (os.cpu_count() or 1) // tasks_on_host
    share_of_worker: int = _core.available_cores() // own["nthreads"]
    return max(min(share_of_host, share_of_worker), 1)


@contextmanager
def _count_running_tasks(scratch: Path | None) -> Iterator[int]:
    """How many of the sweep's tasks are running on this host, this one included.

    An `Executor` does not say how many tasks it runs at a time, so each keeps a file in the sweep's temporary
    folder while it runs. A task that cannot write there takes itself to be alone.
    """
    n_running = 1
    with ExitStack() as stack:
        if scratch:
            prefix = f"running@{socket.gethostname()}@"
            with suppress(OSError):
                stack.enter_context(NamedTemporaryFile(dir=scratch, prefix=prefix))
                n_running = max(len(list(scratch.glob(f"{prefix}*"))), 1)
        yield n_running
