"""Standard errors of ancestry, by a block bootstrap over loci."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import check_seed, check_threads, whole_number
from admixk.arrays import Floats, Indices
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.data.markers import ENOUGH_BLOCKS, rows_in_order
from admixk.errors import AdmixkError
from admixk.models.costs import replicate_names
from admixk.models.fit import Fit, fit_of_run
from admixk.models.projection import ancestry_of, copies_per_genotype
from admixk.models.runs import Job, Optimiser, Run, count_triples, run_jobs
from admixk.models.subsets import Subset, frequency_columns, select
from admixk.work import Deliver, Part, Runner, digest, memory

# In a human genome each block is then 15 megabases, far beyond most linkage. A block's number must fit in a
# byte.
MAX_BLOCKS = 200
# Between `ENOUGH_BLOCKS` and that limit, a block has this many loci, so that linked neighbours stay together.
LOCI_PER_BLOCK = 25
# The refits' tolerance. Each starts next to its optimum, and needs to come only within a small part of the
# standard error.
TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """What `bootstrap` found.

    Attributes:
        se: Individuals x K, the standard error of each ancestry proportion.
        bias: Individuals x K, the replicates' mean less the fit's own proportion.
    """

    se: NDArray[np.float64] = field(repr=False)
    bias: NDArray[np.float64] = field(repr=False)


def bootstrap(
    g: Genotypes,
    fit: Fit,
    replicates: int = 200,
    *,
    seed: int = _core.DEFAULT_SEED,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> Uncertainty:
    """Resample blocks of adjacent loci, and fit ancestry and frequencies again from `fit` each time.

    There are up to 200 blocks, of 25 loci or more where the data have 500. Linked loci so stay together.
    What a sweep set aside shapes no replicate: such individuals are projected on each.
    """
    replicates = whole_number("replicates", replicates, 2, 10**6)
    threads = check_threads(threads)
    if not isinstance(fit, Fit):
        raise AdmixkError("bootstrap needs a fit, from admixk.fit or result.fit(k).")
    fit_has_all_loci = require_genotypes(g).n_frequencies == fit.p.shape[1]
    g = qc(g, keep_failed=fit_has_all_loci)
    if g.n_individuals != len(fit.q) or g.n_frequencies != fit.p.shape[1]:
        raise AdmixkError("This fit was not made from these genotypes. Give those that were fitted.")
    calls = select(g.calls, fit.subset.rows, fit.subset.loci, threads) if fit.subset else g.calls
    return refit(Runner(calls, threads, 1), g, fit, replicates, seed, progress)


class Replicate(NamedTuple):
    """One bootstrap sample. `number` counts from 0, and `blocks` are those that were drawn for it."""

    name: str
    number: int
    blocks: NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Replicates:
    """The `work.Stage` that fits replicates.

    Attributes:
        job: A run that starts from the fit to all loci.
        blocks: The loci of each block.
        newcomers: The calls of the `subset`'s newcomers, which are projected on each replicate.
    """

    job: Job
    blocks: list[Indices]
    seed: int
    subset: Subset | None
    newcomers: _core.Calls | None

    @cached_property
    def _digest(self) -> str:
        items: list[object] = [self.job.init, self.job.labelled, self.seed]
        if self.subset:
            items += [self.subset.rows, self.subset.originals]
        if self.newcomers:
            items.append(self.newcomers.checksum())
        return digest(*items)

    def basis(self, task: Replicate) -> object:
        return self._digest, task.blocks

    def memory(self, shape: memory.Shape, task: Replicate, threads: int) -> int:
        return _core.bytes_for_run(shape, self.job.k, _core.DEFAULT_PRECISION, threads)

    def perform(
        self, calls: _core.Calls, tasks: Sequence[Replicate], threads: int, at_once: int, deliver: Deliver
    ) -> None:
        assert self.job.init
        start_q, start_p = self.job.init
        n_alleles = calls.n_alleles()
        optimiser = Optimiser(tolerance=TOLERANCE, seed=self.seed)
        for index, task in enumerate(tasks):
            loci = np.concatenate([self.blocks[block] for block in task.blocks])
            resampled = calls.select_loci(loci.tolist())
            job = replace(self.job, init=(start_q, start_p[:, frequency_columns(n_alleles, loci)]))
            (run,) = run_jobs(resampled, [job], optimiser, threads)
            q = run.q.reshape(start_q.shape)
            cluster_order = _core.best_match(start_q, q)
            if self.subset:
                q = self.subset.whole_q(q, self._project_newcomers(resampled, loci, run, threads))
            deliver(index, {"q": q[:, cluster_order]})

    def _project_newcomers(self, fitted: _core.Calls, loci: Indices, run: Run, threads: int) -> Floats | None:
        if self.newcomers is None:
            return None
        has_calls = fitted.individual_totals(threads)[:, 0] > 0
        refitted = fit_of_run(self.job, run, has_calls, None, count_triples(fitted))
        calls = self.newcomers.select_loci(loci.tolist())
        copies = copies_per_genotype(fitted, threads)
        return ancestry_of(calls, refitted.q, refitted.p, threads, copies=copies)


def refit(
    runner: Runner,
    g: Genotypes,
    fit: Fit,
    replicates: int,
    seed: int,
    progress: Callable[[int], object] | None,
) -> Uncertainty:
    """Run the bootstrap. `g` and `fit` cover everything, and the runner has the calls that shaped the fit."""
    seed = check_seed(seed)
    blocks = _blocks(g, fit.subset)
    random = np.random.default_rng(seed)
    tasks = []
    for number, name in enumerate(replicate_names(replicates)):
        drawn = random.integers(len(blocks), size=len(blocks))
        tasks.append(Replicate(name, number, drawn.astype(np.uint8)))

    start = fit.within_subset(g.calls.n_alleles())
    start_q = np.nan_to_num(start.q, nan=1 / fit.k)
    labelled = None if fit.labelled is None else list(fit.labelled)
    job = Job(fit.k, "start", 1, (start_q, start.p), labelled)
    newcomers = fit.subset.newcomer_calls(g.calls, runner.threads) if fit.subset else None
    # Running sums of the differences from the fit, so that no replicate need be kept.
    sums, squares = np.zeros((2, *fit.q.shape))
    waiting: dict[int, Floats] = {}
    n_added = 0

    def receive(task: Replicate, part: Part) -> None:
        nonlocal sums, squares, n_added
        waiting[task.number] = part["q"] - fit.q
        # They are added in order of number, so that the bits do not depend on which ended first.
        while n_added in waiting:
            deviation = waiting.pop(n_added)
            sums += deviation
            squares += deviation**2
            n_added += 1
        if progress:
            progress(n_added + len(waiting))

    runner.complete(Replicates(job, blocks, seed, fit.subset, newcomers), tasks, receive)
    variance = np.maximum(squares - sums**2 / replicates, 0) / (replicates - 1)
    return Uncertainty(se=np.sqrt(variance), bias=sums / replicates)


def _blocks(g: Genotypes, subset: Subset | None) -> list[Indices]:
    """Runs of adjacent loci, which count among those that were fitted."""
    loci = rows_in_order(g)
    if subset:
        fitted = loci[np.isin(loci, subset.loci)]
        loci = np.searchsorted(subset.loci, fitted)
    n_blocks = max(len(loci) // LOCI_PER_BLOCK, ENOUGH_BLOCKS)
    return np.array_split(loci, min(n_blocks, MAX_BLOCKS, len(loci)))
