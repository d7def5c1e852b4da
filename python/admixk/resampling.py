"""Standard errors of ancestry, by a block bootstrap over loci."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.costs import replicate_names
from admixk.errors import AdmixkError, whole_number
from admixk.fitting import Fit
from admixk.forking import fork_safe
from admixk.genotypes import Genotypes, require_genotypes
from admixk.markers import rows_in_order
from admixk.quality import qc
from admixk.runs import Job, run_jobs
from admixk.settings import Optimiser, check_seed, check_threads
from admixk.work import Deliver, Part, Runner, digest, memory

# In a human genome each is 15 megabases, far beyond most linkage.
MOST_BLOCKS = 200
FEWEST_BLOCKS = 20
# A refit starts next to its optimum, and needs only a small part of the standard error.
TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The standard error and the bias of each proportion, as individuals x K."""

    se: NDArray[np.float64] = field(repr=False)
    bias: NDArray[np.float64] = field(repr=False)


@fork_safe
def bootstrap(
    g: Genotypes,
    fit: Fit,
    replicates: int = 200,
    *,
    seed: int = 1,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> Uncertainty:
    """Resample blocks of adjacent loci, and fit ancestry and frequencies again from `fit` each time.

    There are up to 200 blocks, of 25 loci or more where the data have 500. Linked loci so stay together.
    """
    replicates, threads = whole_number("replicates", replicates, 2, 10**6), check_threads(threads)
    if not isinstance(fit, Fit):
        raise AdmixkError("bootstrap needs a fit, from admixk.fit or result.fit(k).")
    g = g if require_genotypes(g).n_frequencies == fit.p.shape[1] else qc(g)
    if (g.n_individuals, g.n_frequencies) != (len(fit.q), fit.p.shape[1]):
        raise AdmixkError("This fit was not made from these genotypes. Give those that were fitted.")
    return refit(Runner(g.calls, threads, 1), g, fit, replicates, seed, progress)


class Replicate(NamedTuple):
    name: str
    number: int
    blocks: NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Replicates:
    """The stage. `job` starts from the fit to all loci."""

    job: Job
    blocks: list[NDArray[np.intp]]
    seed: int

    @cached_property
    def _digest(self) -> str:
        return digest(self.job.init, self.job.labelled, self.seed)

    def basis(self, task: Replicate) -> object:
        return self._digest, task.blocks

    def memory(self, shape: memory.Shape, task: Replicate, threads: int) -> int:
        return memory.for_run(shape, self.job.k, "float32", threads)

    def perform(
        self, calls: _core.Calls, tasks: Sequence[Replicate], threads: int, at_once: int, deliver: Deliver
    ) -> None:
        assert self.job.init
        (q, p), n_alleles = self.job.init, calls.n_alleles()
        optimiser = Optimiser(tolerance=TOLERANCE, seed=self.seed)
        for index, task in enumerate(tasks):
            loci = np.concatenate([self.blocks[block] for block in task.blocks])
            job = replace(self.job, init=(q, p[:, _columns(n_alleles, loci)]))
            (run,) = run_jobs(calls.select_loci(loci.tolist()), [job], optimiser, threads)
            found = run.q.reshape(q.shape)
            deliver(index, {"q": found[:, _core.best_match(q, found)]})


def refit(
    runner: Runner,
    g: Genotypes,
    fit: Fit,
    replicates: int,
    seed: int,
    progress: Callable[[int], object] | None,
) -> Uncertainty:
    random = np.random.default_rng(check_seed(seed))
    count = min(max(g.n_loci // 25, FEWEST_BLOCKS), MOST_BLOCKS, g.n_loci)
    tasks = [
        Replicate(name, number, random.integers(count, size=count).astype(np.uint8))
        for number, name in enumerate(replicate_names(replicates))
    ]
    labelled = None if fit.labelled is None else list(fit.labelled)
    job = Job(fit.k, "start", 1, (np.nan_to_num(fit.q, nan=1 / fit.k), fit.p), labelled)
    totals, early, added = np.zeros((2, *fit.q.shape)), dict[int, NDArray[np.float64]](), 0

    def receive(task: Replicate, part: Part) -> None:
        nonlocal added
        early[task.number] = part["q"] - fit.q
        # Added in order, so that the bits do not depend on which ended first.
        while (change := early.pop(added, None)) is not None:
            totals[:] += change, change**2
            added += 1
        if progress:
            progress(added + len(early))

    runner.complete(Replicates(job, np.array_split(rows_in_order(g), count), int(seed)), tasks, receive)
    sums, squares = totals
    return Uncertainty(
        np.sqrt(np.maximum(squares - sums**2 / replicates, 0) / (replicates - 1)), sums / replicates
    )


def _columns(n_alleles: NDArray[np.int64], loci: NDArray[np.intp]) -> NDArray[np.intp]:
    """The columns of P for these loci. P has one for each allele only while some locus has over two."""
    if n_alleles.max() <= 2:
        return loci
    starts, counts = (np.cumsum(n_alleles) - n_alleles)[loci], n_alleles[loci]
    if counts.max() <= 2:
        return starts + 1
    return np.asarray(np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum()))
