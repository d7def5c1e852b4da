"""Takes each task's result from the store, or has it computed and stores it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from admixk import _core
from admixk.work.executors import Workers
from admixk.work.progress import Progress
from admixk.work.tasks import Part, Stage, Store, T, digest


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
