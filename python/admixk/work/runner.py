"""Takes each task's result from the store, or has it computed and stores it, and reports the progress."""

import math
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from admixk import _core
from admixk.errors import LOGGER
from admixk.work.executors import Workers
from admixk.work.tasks import Part, Stage, Store, T, digest

# Each unit's length in seconds, and how many of it are shown before the next takes over.
TIME_UNITS = {"s": (1, 90), "min": (60, 90), "h": (3600, 48), "days": (86_400, math.inf)}


class Progress:
    """Logs each step, with the attributes `finished`, `total` and `seconds_left`.

    Args:
        efforts: The expected cost of each task, by name, in any unit.
        callback: Is called with the finished runs and all runs, at the start and whenever more have finished.

    Attributes:
        is_cancelled: Whether the callback has raised an exception. It is then not called again.
    """

    def __init__(
        self, efforts: dict[str, float], callback: Callable[[int, int], object] | None = None
    ) -> None:
        self.is_cancelled = False
        self._callback = callback
        self._pending = dict(efforts)
        self._total_runs = sum(map(is_run, efforts))
        self._finished_runs = 0
        self._effort_spent = 0.0
        self._effort_left = sum(efforts.values())
        self._start_time: float | None = None

    def start(self) -> None:
        self._start_time = time.monotonic()
        self._report(call_back=True)

    def skip(self, names: Iterable[str]) -> None:
        """Count tasks that took no time, because they were stored or are not needed."""
        if self._remove(names):
            self._report(call_back=True)

    def finish(self, name: str) -> None:
        self._effort_spent += self._pending.get(name, 0)
        self._report(call_back=self._remove([name]))

    def _remove(self, names: Iterable[str]) -> bool:
        """Take tasks off those that are pending, and say whether any was a run."""
        removed = {name: self._pending.pop(name) for name in names if name in self._pending}
        n_runs = sum(map(is_run, removed))
        self._finished_runs += n_runs
        self._effort_left -= sum(removed.values())
        return n_runs > 0

    def _report(self, call_back: bool) -> None:
        if self._start_time is None:
            return
        elapsed = time.monotonic() - self._start_time
        seconds_left = None
        estimate = ""
        if self._effort_spent and self._pending:
            seconds_left = elapsed * self._effort_left / self._effort_spent
            estimate = f", about {duration(seconds_left)} left"
        finished = self._finished_runs
        total = self._total_runs
        attributes = {"finished": finished, "total": total, "seconds_left": seconds_left}
        LOGGER.info("%d/%d runs, %s%s", finished, total, duration(elapsed), estimate, extra=attributes)

        if call_back and self._callback and not self.is_cancelled:
            try:
                self._callback(finished, total)
            except BaseException:
                self.is_cancelled = True
                raise


@dataclass
class Runner:
    """Gets the results of tasks on one set of genotype calls.

    Attributes:
        threads: The threads for tasks that run in this process.
        at_once: How many of those tasks may be under way at a time.
        identity: Stands for the data in the names of stored files.
        store: Where results are kept. Without one, every task is computed.
        workers: Where tasks run. Without them, in this process.
        expect: Is told the file of each task of a stage, by the task's name, before any is computed.
        instruction_sets: The vector instructions of the CPUs that computed the results so far.
    """

    calls: _core.Calls
    threads: int
    at_once: int
    progress: Progress = field(default_factory=lambda: Progress({}))
    identity: str = ""
    store: Store | None = None
    workers: Workers | None = None
    expect: Callable[[dict[str, str]], object] = lambda _: None
    instruction_sets: set[str] = field(default_factory=set)

    def file(self, name: str, basis: object) -> str:
        """The name under which a task's result is stored."""
        return f"{name}.{digest(self.identity, name, basis)}.npz"

    def start(self, has_work: bool) -> None:
        """Start the clock once there is a worker, as time in a cluster's queue would distort the estimate."""
        if self.workers and has_work:
            self.workers.wait()
        self.progress.start()

    def complete(self, stage: Stage[T], tasks: Sequence[T], receive: Callable[[T, Part], object]) -> None:
        """Hand every task's result to `receive`, in no fixed order."""
        pending = self.recall(stage, tasks, receive)
        self.compute(stage, pending, receive)

    def recall(self, stage: Stage[T], tasks: Sequence[T], receive: Callable[[T, Part], object]) -> list[T]:
        """Hand the stored results to `receive`, and return the tasks that have none."""
        if not self.store:
            return list(tasks)
        files = {task.name: self.file(task.name, stage.basis(task)) for task in tasks}
        self.expect(files)
        pending = []
        recalled = []
        for task in tasks:
            part = self.store.get(files[task.name])
            if part:
                self.instruction_sets.add(part.pop("instruction_set"))
                receive(task, part)
                recalled.append(task.name)
            else:
                pending.append(task)
        self.progress.skip(recalled)
        return pending

    def compute(self, stage: Stage[T], tasks: Sequence[T], receive: Callable[[T, Part], object]) -> None:
        """Compute the tasks, store each result, and hand it to `receive`."""
        if not tasks:
            return
        local_instruction_set = _core.best_instruction_set()

        def deliver(index: int, part: Part) -> None:
            task = tasks[index]
            # The core checks its own results. This is for workers, which may see a change later than we do.
            self.calls.check_unchanged()
            # A result from a worker already names that worker's instruction set.
            part = {"instruction_set": local_instruction_set} | part
            if self.store:
                self.store.put(self.file(task.name, stage.basis(task)), part)
            self.instruction_sets.add(part.pop("instruction_set"))
            receive(task, part)
            self.progress.finish(task.name)

        if self.workers:
            self.workers.perform(stage, tasks, deliver)
        else:
            stage.perform(self.calls, tasks, self.threads, self.at_once, deliver)

    def amend(self, stage: Stage[T], task: T, changes: Part) -> None:
        """Replace some entries of a task's stored result, if it has one."""
        file = self.file(task.name, stage.basis(task))
        if self.store and (part := self.store.get(file)):
            self.store.put(file, part | changes)

    def remember(self, name: str, basis: object, compute: Callable[[], Part]) -> Part:
        """Recall or compute a result that is worth storing, but is one piece and runs in this process."""
        if not self.store:
            return compute()
        file = self.file(name, basis)
        self.expect({name: file})
        part = self.store.get(file)
        if part is None:
            part = compute()
            self.store.put(file, part)
        return part


def is_run(name: str) -> bool:
    """Fits, chains and replicates count as runs. Other tasks, such as finding axes, only take time."""
    return re.fullmatch(r"k\d+\.\w+|replicate\d+", name) is not None


def duration(seconds: float) -> str:
    """A time for people to read, such as "3.8 min" or "40 s"."""
    amount, unit = next(
        (seconds / length, unit) for unit, (length, most) in TIME_UNITS.items() if seconds / length < most
    )
    return f"{amount:.{1 if amount < 10 else 0}f} {unit}"
