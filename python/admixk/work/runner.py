"""Takes each task from the store, or has it computed and stores it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from admixk import _core
from admixk.work.progress import Progress
from admixk.work.remote import Workers
from admixk.work.stages import Part, Stage, T, digest
from admixk.work.store import Store


@dataclass
class Runner:
    """`identity` stands for the data in the store's file names. Without `workers`, tasks run here."""

    calls: _core.Calls
    threads: int
    at_once: int
    progress: Progress = field(default_factory=lambda: Progress({}))
    identity: str = ""
    store: Store | None = None
    workers: Workers | None = None
    # Told the files of each stage's tasks, by name, before any is made.
    expect: Callable[[dict[str, str]], object] = lambda _: None
    # Those that made the results so far.
    instruction_sets: set[str] = field(default_factory=set)

    def file(self, name: str, basis: object) -> str:
        return f"{name}.{digest(self.identity, name, basis)}.npz"

    def start(self, has_work: bool) -> None:
        """Time in a cluster's queue says nothing of the time left, so the clock starts after it."""
        if self.workers and has_work:
            self.workers.wait()
        self.progress.start()

    def complete(self, stage: Stage[T], tasks: Sequence[T], receive: Callable[[T, Part], object]) -> None:
        """Hand every task's result to `receive`, in no fixed order."""
        self.compute(stage, self.recall(stage, tasks, receive), receive)

    def recall(self, stage: Stage[T], tasks: Sequence[T], receive: Callable[[T, Part], object]) -> list[T]:
        """Hand over the results that are stored, and return the other tasks."""
        pending, recalled = [], []
        files = {task.name: self.file(task.name, stage.basis(task)) for task in tasks} if self.store else {}
        self.expect(files)
        for task in tasks:
            if self.store and (part := self.store.get(files[task.name])):
                self.instruction_sets.add(part.pop("instruction_set"))
                receive(task, part)
                recalled.append(task.name)
            else:
                pending.append(task)
        self.progress.skip(recalled)
        return pending

    def compute(self, stage: Stage[T], tasks: Sequence[T], receive: Callable[[T, Part], object]) -> None:
        def deliver(index: int, part: Part) -> None:
            task, part = tasks[index], {"instruction_set": here} | part
            if self.store:
                self.store.put(self.file(task.name, stage.basis(task)), part)
            self.instruction_sets.add(part.pop("instruction_set"))
            receive(task, part)
            self.progress.finish(task.name)

        here = _core.best_instruction_set()
        if tasks and self.workers:
            self.workers.perform(stage, tasks, deliver)
        elif tasks:
            stage.perform(self.calls, tasks, self.threads, self.at_once, deliver)

    def remember(self, name: str, basis: object, compute: Callable[[], Part]) -> Part:
        """For work that is worth storing, but is one piece and runs here."""
        if not self.store:
            return compute()
        self.expect({name: (file := self.file(name, basis))})
        if (part := self.store.get(file)) is None:
            self.store.put(file, part := compute())
        return part
