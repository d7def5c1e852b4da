"""Tasks on a `concurrent.futures.Executor`, and what a Dask cluster offers beyond one."""

import math
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

from admixk import _core
from admixk.errors import LOGGER, AdmixkError, Stopped, file_errors, need_extra
from admixk.work import worker
from admixk.work.tasks import Deliver, Part, Stage, T, Task
from admixk.work.worker import Boxed, MappedCalls, Spooled, Unreachable

# Once Polars is imported, Ctrl-C no longer interrupts a wait that has no timeout. So every wait is made of
# short ones, and this is the longest that Ctrl-C goes unnoticed.
POLL_SECONDS = 0.2
# A cluster may have no workers for this long before the log says so. One that is ready answers sooner.
QUIET_SECONDS = 5
SCHEDULER_GONE = "The Dask scheduler has gone. Start it again, or go on without it."

# Tasks that were lost are submitted again, but a sweep stops after more rounds than this in a row without a
# result. Two can go to finding that workers see neither the .bed nor the temporary folder.
MAX_FRUITLESS_ROUNDS = 3

Outcome = Future[Boxed[Part]]


@contextmanager
def connect(executor: object) -> Iterator[Callable[[_core.Calls, str, int | None], "Workers"]]:
    """What makes the `Workers` of an executor, a Dask client, or a Dask scheduler's address."""
    with ExitStack() as stack:
        if isinstance(executor, str):
            executor = stack.enter_context(_open_client(executor))
        # Dask's executor keeps its client to itself. Should that move, it serves as any other executor.
        client = getattr(executor, "_client", None)
        if hasattr(executor, "get_executor"):
            client, executor = executor, executor.get_executor()
        if not isinstance(executor, Executor):
            raise AdmixkError(
                "executor must be a concurrent.futures.Executor, such as client.get_executor(), or a Dask"
                f" scheduler's address; not {type(executor).__name__}."
            )
        yield partial(Workers, executor, client if hasattr(client, "scatter") else None)


def _open_client(address: str) -> Any:
    with need_extra("A Dask scheduler", "dask"):
        from distributed import Client
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise AdmixkError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that"
            " `dask scheduler` prints, such as tcp://node1:8786."
        ) from error


class Workers:
    """Performs tasks on an executor, and gets the genotype calls to its workers.

    Workers map the `.bed` where they can. Otherwise Dask is sent the packed calls once, and other executors'
    workers map a temporary file of them. Only workers that see neither file get the calls with each task.

    Args:
        dask: The executor's client, if it is Dask's. Data go through that, but tasks through the executor,
            so that its options hold.
        threads: For each task. By default, its share of its worker's cores.
    """

    def __init__(
        self, executor: Executor, dask: Any, calls: _core.Calls, checksum: str, threads: int | None
    ) -> None:
        self._executor = executor
        self._dask = dask
        self._calls = calls
        self._checksum = checksum
        self._threads = threads
        self._bed = MappedCalls.of_bed(calls, checksum)
        # What stands for the calls in a task's arguments, once they have been shared.
        self._shared_calls: object = None
        self._scratch: TemporaryDirectory[str] | None = None
        self._is_scratch_visible = True

    def close(self) -> None:
        self._shared_calls = None
        if self._scratch:
            self._scratch.cleanup()

    def wait(self) -> None:
        """Wait until Dask has a worker. Other executors are taken to be ready.

        This waits for a task to end, because an adaptive cluster starts no worker until there is one.
        """
        if not self._dask:
            return
        ended: SimpleQueue[Future[str]] = SimpleQueue()
        with suppress(CancelledError), self._executor_errors():
            # The argument keeps Dask from answering with the result of an earlier call.
            self._executor.submit(str, uuid.uuid4().hex).add_done_callback(ended.put)
            self._next(ended, notice_time=time.monotonic() + QUIET_SECONDS).result()

    def perform(self, stage: Stage[T], tasks: Sequence[T], deliver: Deliver) -> None:
        pending = dict(enumerate(tasks))
        fruitless_rounds = 0
        while pending:
            n_pending = len(pending)
            try:
                self._run_round(stage, pending, deliver)
            except Unreachable as error:
                self._calls.check_unchanged()
                LOGGER.info("A worker cannot open the data (%s), so it gets a copy.", error)
                # It was the .bed or, if none was in use, the temporary folder.
                if self._bed is None:
                    self._is_scratch_visible = False
                self._bed = self._shared_calls = None
            except CancelledError:
                # Dask cancels tasks whose data were lost with the workers that held them.
                self._shared_calls = None
            fruitless_rounds = fruitless_rounds + 1 if len(pending) == n_pending else 0
            if fruitless_rounds > MAX_FRUITLESS_ROUNDS:
                raise Stopped(
                    "The executor keeps losing the runs. Check that its workers have enough memory and time."
                )

    def _run_round(self, stage: Stage[T], pending: dict[int, T], deliver: Deliver) -> None:
        """Submit the pending tasks, and remove from `pending` each one whose result is delivered."""
        indices: dict[Outcome, int] = {}
        # Unlike `as_completed`, a callback hears of futures that an executor cancels as it shuts down.
        ended: SimpleQueue[Outcome] = SimpleQueue()
        self.wait()
        try:
            with self._executor_errors():
                if self._shared_calls is None:
                    self._shared_calls = self._share(self._calls_or_file())
                shared = (self._shared_calls, self._share(Boxed(stage)))
                for index, task in pending.items():
                    arguments = (_core.__version__, *shared, Boxed[Task](task), self._threads)
                    future = self._executor.submit(worker.perform, *arguments)
                    indices[future] = index
                    future.add_done_callback(ended.put)

            # A task that must be tried again waits for the next round, so that the others can finish.
            reason_to_retry = None
            while indices:
                future = self._next(ended, shared)
                index = indices.pop(future)
                try:
                    with self._executor_errors():
                        part = future.result().value
                except (Unreachable, CancelledError) as error:
                    if future.cancelled():
                        raise
                    reason_to_retry = error
                else:
                    deliver(index, part)
                    del pending[index]
            if reason_to_retry:
                raise reason_to_retry
        finally:
            # Cancelling would wait for a scheduler that is gone.
            if not self._is_disconnected():
                for future in indices:
                    future.cancel()

    def _next(
        self, ended: SimpleQueue[Future[Any]], shared: Iterable[Any] = (), notice_time: float = math.inf
    ) -> Future[Any]:
        """The next future to end. It raises once waiting is futile, as Dask or a `shared` value is gone."""
        while True:
            with suppress(Empty):
                return ended.get(timeout=POLL_SECONDS)
            if self._dask and self._dask.status in ("closing", "closed"):
                raise Stopped(SCHEDULER_GONE)
            # If a result is lost together with its task's data, the executor's future for it never ends.
            if self._dask and any(future.status != "finished" for future in shared):
                raise CancelledError
            if time.monotonic() >= notice_time:
                LOGGER.info("Waiting for a Dask worker.")
                notice_time = math.inf

    def _calls_or_file(self) -> _core.Calls | MappedCalls:
        if self._bed:
            return self._bed
        if self._dask or not self._is_scratch_visible:
            return self._calls
        path = self._new_scratch_path()
        with file_errors(path):
            self._calls.write_packed(path)
        return MappedCalls(path, self._checksum)

    def _share(self, value: object) -> object:
        """Something small that stands for the value in a task's arguments, or failing that the value."""
        if self._dask:
            # It goes to one worker, from which the others fetch it. It is not broadcast, because Dask's
            # active memory manager drops every copy that no task is waiting for.
            try:
                return self._dask.scatter([value], hash=False)[0]
            except (OSError, KeyError) as error:
                # The worker died as the value was sent.
                raise CancelledError from error
        if not self._is_scratch_visible:
            return value
        path = self._new_scratch_path()
        with file_errors(path):
            return Spooled.write(value, path)

    def _new_scratch_path(self) -> Path:
        if self._scratch is None:
            self._scratch = TemporaryDirectory(prefix="admixk-", ignore_cleanup_errors=True)
        return Path(self._scratch.name) / uuid.uuid4().hex

    def _is_disconnected(self) -> bool:
        """Also while the client is trying to reconnect."""
        return self._dask is not None and self._dask.status != "running"

    @contextmanager
    def _executor_errors(self) -> Iterator[None]:
        """Turn the executor's own failures into `Stopped`, or `CancelledError` if another round may help."""
        try:
            yield
        except (AdmixkError, Unreachable, CancelledError):
            raise
        except Exception as error:
            # Calls whose file has changed refuse to be pickled, which an executor reports in its own way.
            self._calls.check_unchanged()
            # Dask gives up on a task that was on several workers as they died, as pre-emption can cause.
            if type(error).__name__ == "KilledWorker":
                raise CancelledError from error
            if self._is_disconnected():
                raise Stopped(SCHEDULER_GONE) from error
            raise Stopped(
                f"The executor failed ({type(error).__name__}: {error}). Check that its workers are alive,"
                " have enough memory, and can import admixk."
            ) from error
