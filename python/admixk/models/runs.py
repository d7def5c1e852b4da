"""The optimiser's settings, its runs in the Rust core, and the principal axes that they start from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import check_seed, number, one_of, whole_number
from admixk.arrays import Floats
from admixk.models.folds import Layout
from admixk.models.subsets import Subset, frequency_columns
from admixk.work import Deliver, Part, Runner, memory

SHRINK = _core.DEFAULT_SHRINK

Method = Literal["newton", "em"]
Precision = Literal["float32", "float64"]

Role = Literal["start", "fold"]
# Two log-likelihoods that are this close could change places when their constant is taken off.
ROUNDING = 1e-3
# What a fold's frequencies are shrunk towards. A stored fold that was fitted otherwise is not reused.
FOLD_PRIOR = "pooled"


@dataclass(frozen=True)
class Optimiser:
    """What every run of a sweep shares. `sweep` documents the fields."""

    method: str = _core.DEFAULT_METHOD
    precision: str = _core.DEFAULT_PRECISION
    iterations: int | None = None
    tolerance: float = _core.DEFAULT_TOLERANCE
    fold_tolerance: float = _core.DEFAULT_FOLD_TOLERANCE
    shrink: float = SHRINK
    seed: int = _core.DEFAULT_SEED
    instruction_set: str = field(default_factory=_core.best_instruction_set)

    def __post_init__(self) -> None:
        one_of("method", self.method, get_args(Method))
        one_of("precision", self.precision, get_args(Precision))
        # The checks return Python's numbers, which unlike NumPy's can be written as JSON.
        checked: dict[str, object] = {}
        if self.iterations is not None:
            checked["iterations"] = whole_number("iterations", self.iterations, 0, 10**9)
        checked["tolerance"] = number("tolerance", self.tolerance, 1e-16, 1)
        checked["fold_tolerance"] = number("fold_tolerance", self.fold_tolerance, 0, 1)
        checked["shrink"] = number("shrink", self.shrink, 0, 1000)
        checked["seed"] = check_seed(self.seed)
        # The record is frozen, so its fields cannot be assigned.
        vars(self).update(checked)

    def here(self) -> "Optimiser":
        """With the instruction set of this CPU, as a worker's may differ from that which planned the run."""
        return replace(self, instruction_set=_core.best_instruction_set())


class Leader(NamedTuple):
    """The first start of a K: its ancestry, and its log-likelihood without the constant."""

    q: Floats
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Job:
    """One run: a start on all calls, or a fit without one fold. `number` counts from 1.

    Attributes:
        init: The Q and P to start from. Without them, the core makes a start from principal axes.
        labelled: The individuals whose ancestry stays as in `init`.
        holds_frequencies: Whether the frequencies stay as in `init`.
        leader: For a later start, the first. The run may stop once it has joined that.
        may_be_rough: Whether a start need only converge as a fold does, if its K is plainly too large.
    """

    k: int
    role: Role
    number: int
    init: tuple[Floats, Floats] | None = None
    labelled: list[int] | None = None
    holds_frequencies: bool = False
    leader: Leader | None = None
    may_be_rough: bool = False

    @property
    def name(self) -> str:
        return f"k{self.k}.{self.role}{self.number}"

    @property
    def axes(self) -> str | None:
        """The name of the principal axes that it starts from, which it shares with other jobs."""
        if self.k == 1 or self.init is not None:
            return None
        name = f"axes{_core.axes_for(self.k)}"
        return f"{name}.fold{self.number}" if self.role == "fold" else name

    @property
    def is_follower(self) -> bool:
        """Whether it waits for the first start of its K, so that it can stop if it joins that."""
        return self.role == "start" and self.number > 1 and self.axes is not None

    def within(self, subset: Subset, n_alleles: NDArray[np.int64]) -> "Job":
        """With its start cut down to the subset. `n_alleles` are those of all loci."""
        if self.init is None:
            return self
        q, p = self.init
        columns = frequency_columns(n_alleles, subset.loci)
        return replace(self, init=(q[subset.rows], p.take(columns, axis=1)))


class Score(NamedTuple):
    """How well a run explains some calls.

    Attributes:
        genotypes: The number of those calls.
        constant: The part of the log-likelihood that is the binomial (multinomial) constant. For
            genotype likelihoods, the part that makes each triple sum to one.
        saturated: The log-likelihood of a model that fits every call exactly, from which deviance is counted.
    """

    log_likelihood: float
    genotypes: int
    constant: float
    saturated: float

    @property
    def without_constant(self) -> float:
        return self.log_likelihood - self.constant

    def as_others_print(self, n_triples: int) -> float:
        """The log-likelihood as ADMIXTURE prints it or, for genotype likelihoods, as NGSadmix does.

        Args:
            n_triples: Individuals times loci for likelihoods, and 0 for calls.
        """
        if n_triples == 0:
            return self.without_constant
        # NGSadmix gives a missing genotype three likelihoods of a third.
        return self.log_likelihood - math.log(3) * (n_triples - self.genotypes)


def count_triples(calls: _core.Calls) -> int:
    """The triples of genotype likelihoods, with the missing ones. Calls have none."""
    return calls.n_individuals * calls.n_loci if calls.has_likelihoods else 0


@dataclass(frozen=True, eq=False)
class Run:
    """The outcome of a `Job`.

    Attributes:
        q, p: Flat arrays, which are empty if they were not kept.
        fitted: The score of the calls that it was fitted to.
        hidden: For a fold, the score of the calls that were hidden.
        resolution: The optimiser's tolerance, in units of log-likelihood.
        joined: Whether it stopped on reaching its leader, whose fit and score then stand for its own.
        optimism: For a fold, the score of a fitted genotype less that of a hidden one, in a few parts of
            the loci.
    """

    q: Floats
    p: Floats
    fitted: Score
    hidden: Score | None
    iterations: int
    converged: bool
    resolution: float
    joined: bool = False
    optimism: Sequence[float | None] = ()

    @staticmethod
    def of(part: Part) -> "Run":
        hidden = Score(*part["hidden"]) if part["hidden"] else None
        scores: Part = {"fitted": Score(*part["fitted"]), "hidden": hidden}
        return Run(**(part | scores))


def run_jobs(calls: _core.Calls, jobs: list[Job], optimiser: Optimiser, threads: int | None) -> list[Run]:
    """Make a few starts in this process, without storing them or reporting progress."""
    parts: dict[int, Part] = {}
    sweep = _core.Sweep(calls, None, optimiser, threads, None)
    no_stored_axes = [None] * len(jobs)
    sweep.run(jobs, no_stored_axes, parts.__setitem__)
    return [Run.of(parts[index]) for index in range(len(jobs))]


class AxesFor(NamedTuple):
    """The task of finding the principal axes of this name, for `job` and the others that share them."""

    name: str
    job: Job


@dataclass(frozen=True, eq=False)
class _OptimiserStage:
    """What the stages `Axes` and `Fits` share."""

    layout: Layout | None
    optimiser: Optimiser

    def _basis(self, job: Job) -> object:
        # A sweep may be resumed on another kind of CPU.
        settings = astuple(replace(self.optimiser, instruction_set=""))
        folds = self.layout.digest if self.layout and job.role == "fold" else None
        return settings, folds

    def _sweep(self, calls: _core.Calls, threads: int, at_once: int) -> _core.Sweep:
        folds = self.layout.folds() if self.layout else None
        return _core.Sweep(calls, folds, self.optimiser.here(), threads, at_once)


class Axes(_OptimiserStage):
    """The `work.Stage` that finds principal axes, once for all the runs that start from them."""

    def basis(self, task: AxesFor) -> object:
        return self._basis(task.job)

    def memory(self, shape: memory.Shape, task: AxesFor, threads: int) -> int:
        return _core.bytes_for_axes(shape, task.job.k, self.optimiser.precision, threads)

    def perform(
        self, calls: _core.Calls, tasks: Sequence[AxesFor], threads: int, at_once: int, deliver: Deliver
    ) -> None:
        self._sweep(calls, threads, at_once).find_axes([task.job for task in tasks], deliver)


@dataclass(frozen=True, eq=False)
class Fits(_OptimiserStage):
    """The `work.Stage` that runs jobs.

    Attributes:
        axes: The principal axes that they start from, by name.
        leaders: For later starts, the first of each K.
    """

    axes: dict[str, Part] = field(default_factory=dict)
    leaders: dict[int, Leader] = field(default_factory=dict)

    def basis(self, task: Job) -> object:
        basis = self._basis(task), task.init, task.labelled, task.may_be_rough
        return (*basis, FOLD_PRIOR) if task.role == "fold" else basis

    def memory(self, shape: memory.Shape, task: Job, threads: int) -> int:
        return _core.bytes_for_run(shape, task.k, self.optimiser.precision, threads)

    def perform(
        self, calls: _core.Calls, tasks: Sequence[Job], threads: int, at_once: int, deliver: Deliver
    ) -> None:
        jobs = [replace(job, leader=self.leaders.get(job.k)) for job in tasks]

        def finished(index: int, part: Part) -> None:
            run = Run.of(part)
            leader = jobs[index].leader
            # Only the scores of a fold are of use, and only the frequencies of the best start.
            if run.hidden:
                part = part | {"q": np.empty(0), "p": np.empty(0)}
            elif leader and run.fitted.without_constant < leader.log_likelihood - ROUNDING:
                part = part | {"p": np.empty(0)}
            deliver(index, part)

        axes = [self.axes.get(job.axes) if job.axes else None for job in tasks]
        self._sweep(calls, threads, at_once).run(jobs, axes, finished)

    def complete(self, runner: Runner, jobs: list[Job], receive: Callable[[Job, Part], object]) -> None:
        """Pass every job's result to `receive`: first those that are stored, and then the rest as they end.

        It starts the runner's clock, once it is known what is left to do.
        """
        leaders: dict[int, Leader] = {}

        def receive_first(job: Job, part: Part) -> None:
            run = Run.of(part)
            if job.role == "start" and job.number == 1 and run.converged:
                leaders[job.k] = Leader(run.q.reshape(-1, job.k), run.fitted.without_constant)
            receive(job, part)

        # Starts go before folds, and large K before small. With the slowest first, workers finish together.
        pending = sorted(
            runner.recall(self, jobs, receive_first), key=lambda job: (job.role == "fold", -job.k)
        )
        all_axes = {job.axes for job in jobs if job.axes}
        needed_axes = {job.axes: AxesFor(job.axes, job) for job in pending if job.axes}
        runner.progress.skip(all_axes - needed_axes.keys())
        runner.start(bool(pending))

        axes: dict[str, Part] = {}

        def receive_axes(task: AxesFor, part: Part) -> None:
            axes[task.name] = part

        runner.complete(Axes(self.layout, self.optimiser), list(needed_axes.values()), receive_axes)
        stage = replace(self, axes=axes)
        runner.compute(stage, [job for job in pending if not job.is_follower], receive_first)
        followers = [job for job in pending if job.is_follower]
        runner.compute(replace(stage, leaders=leaders), followers, receive)
