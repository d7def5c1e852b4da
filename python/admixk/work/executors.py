"""Tasks on a `concurrent.futures.Executor`, and what a Dask cluster offers beyond one."""

import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

from admixk import _core
from admixk.errors import LOGGER, AdmixkError, Stopped, file_errors, need_extra
from admixk.work import worker
from admixk.work.progress import next_from
from admixk.work.tasks import Deliver, Part, Stage, T, Task
from admixk.work.transport import Boxed, MappedCalls, Spooled, Unreachable

# A cluster may have no workers for this long before the log says so. One that is ready answers sooner.
QUIET_SECONDS = 5
SCHEDULER_GONE = "The Dask scheduler has gone. Start it again, or go on without it."

# Tasks that were lost are submitted again, but a sweep stops after more rounds than this in a row without a
# result. Two can go to finding that workers see neither the .bed nor the temporary folder.
MAX_FRUITLESS_ROUNDS = 3

Outcome = Future[Boxed[Part]]


@contextmanager
def connect(executor: object) -> Iterator[Executor | None]:
    """An executor, from one, from a Dask client, or from a Dask scheduler's address."""
    with ExitStack() as stack:
        if isinstance(executor, str):
            executor = stack.enter_context(open_client(executor))
        if hasattr(executor, "get_executor"):
            yield DaskExecutor(executor.get_executor(), executor, stack)
        elif isinstance(executor, Executor) and is_dask_executor(executor):
            yield DaskExecutor(executor, None, stack)
        elif executor is None or isinstance(executor, Executor):
            yield executor
        else:
            raise AdmixkError(
                "executor must be a concurrent.futures.Executor, such as client.get_executor(), or a Dask"
                f" scheduler's address; not {type(executor).__name__}."
            )


def open_client(address: str) -> Any:
    with need_extra("A Dask scheduler", "dask"):
        from distributed import Client
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise AdmixkError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that"
            " `dask scheduler` prints, such as tcp://node1:8786."
        ) from error


def is_dask_executor(executor: object) -> bool:
    """Whether it came from `Client.get_executor`. This does not import Dask, which is slow and optional."""
    module = sys.modules.get("distributed.cfexecutor")
    return module is not None and isinstance(executor, module.ClientExecutor)


class DaskExecutor(Executor):
    """Dask's executor, together with a client of the same scheduler.

    Tasks go through the executor, so that its options, such as `resources`, hold. Data go through the client.
    An executor does not reveal its client, so if `client` is None, one is looked for once a worker has named
    the scheduler. If one has to be opened, `stack` closes it.
    """

    def __init__(self, executor: Executor, client: Any, stack: ExitStack) -> None:
        self.client = client
        self._executor = executor
        self._stack = stack
        self._should_find_client = client is None

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return self._executor.submit(function, *arguments, **options)

    @property
    def is_disconnected(self) -> bool:
        """Also while the client is trying to reconnect."""
        return self.client is not None and self.client.status != "running"

    def wait_for_worker(self) -> None:
        """This waits for a task to end, because an adaptive cluster starts no worker until there is one."""
        notice_time: float | None = time.monotonic() + QUIET_SECONDS

        def check() -> None:
            nonlocal notice_time
            self.check()
            if notice_time is not None and time.monotonic() >= notice_time:
                LOGGER.info("Waiting for a Dask worker.")
                notice_time = None

        ended: SimpleQueue[Future[worker.Scheduler]] = SimpleQueue()
        self.submit(worker.identify_scheduler, uuid.uuid4().hex).add_done_callback(ended.put)
        scheduler = next_from(ended, check).result()
        if self._should_find_client:
            self._should_find_client = False
            self.client = self._find_client(scheduler)

    def scatter(self, value: object) -> Any:
        """Send the value to one worker, and return a future that stands for it in a task's arguments.

        Other workers fetch it from that one when a task needs it. It is not broadcast, because Dask's active
        memory manager drops every copy that no task is waiting for.
        """
        try:
            return self.client.scatter([value], hash=False)[0]
        except (OSError, KeyError) as error:
            # The worker died as the value was sent.
            raise CancelledError from error

    def check(self, scattered: Iterable[Any] = ()) -> None:
        """Raise if waiting is futile, because the scheduler or one of the `scattered` values is gone."""
        if self.client is None:
            return
        if self.client.status in ("closing", "closed"):
            raise Stopped(SCHEDULER_GONE)
        # If a result is lost together with its task's data, the executor's future for it never ends.
        if any(future.status != "finished" for future in scattered):
            raise CancelledError

    def _find_client(self, scheduler: worker.Scheduler) -> Any:
        """The default client comes first, as it has any credentials that the scheduler asks for."""
        from distributed import Client

        with suppress(ValueError):
            client = Client.current()  # type: ignore[no-untyped-call]
            if client.scheduler_info().get("id") == scheduler.id:
                return client
        with suppress(AdmixkError):
            client = self._stack.enter_context(open_client(scheduler.address))
            if client.scheduler_info().get("id") == scheduler.id:
                return client
        LOGGER.info(
            "The Dask scheduler cannot be reached at %s, so data go to the workers as for any other executor."
            " Give the Client itself as the executor to have Dask send them.",
            scheduler.address,
        )
        return None


class Workers:
    """Performs tasks on an executor, and gets the genotype calls to its workers.

    Workers map the `.bed` where they can. Otherwise Dask is sent the packed calls once, and other executors'
    workers map a temporary file of them. Only workers that see neither file get the calls with each task.
    """

    def __init__(self, executor: Executor, calls: _core.Calls, checksum: str, threads: int | None) -> None:
        self._executor = executor
        self._dask = executor if isinstance(executor, DaskExecutor) else None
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
        """Wait until Dask has a worker. Other executors are taken to be ready."""
        if self._dask:
            with suppress(CancelledError), self._executor_errors():
                self._dask.wait_for_worker()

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
                self._give_up_file()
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
        try:
            with self._executor_errors():
                if self._dask:
                    self._dask.wait_for_worker()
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
                future = next_from(ended, lambda: self._check_dask(shared))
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

    def _give_up_file(self) -> None:
        """A worker could not open the `.bed` or, if none was in use, the temporary folder."""
        if self._bed is None:
            self._is_scratch_visible = False
        self._bed = None
        self._shared_calls = None

    def _calls_or_file(self) -> _core.Calls | MappedCalls:
        if self._bed:
            return self._bed
        has_dask_client = self._dask and self._dask.client
        if has_dask_client or not self._is_scratch_visible:
            return self._calls
        path = self._new_scratch_path()
        with file_errors(path):
            self._calls.write_packed(path)
        return MappedCalls(path, self._checksum)

    def _share(self, value: object) -> object:
        """Something small that stands for the value in a task's arguments, or failing that the value."""
        if self._dask and self._dask.client:
            return self._dask.scatter(value)
        if not self._is_scratch_visible:
            return value
        path = self._new_scratch_path()
        with file_errors(path):
            return Spooled.write(value, path)

    def _new_scratch_path(self) -> Path:
        if self._scratch is None:
            self._scratch = TemporaryDirectory(prefix="admixk-", ignore_cleanup_errors=True)
        return Path(self._scratch.name) / uuid.uuid4().hex

    def _check_dask(self, shared: Sequence[object]) -> None:
        if self._dask:
            self._dask.check(shared)

    def _is_disconnected(self) -> bool:
        return self._dask is not None and self._dask.is_disconnected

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
