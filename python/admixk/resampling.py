"""Standard errors of ancestry, by a block bootstrap over loci."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, whole_number
from admixk.fitting import Fit
from admixk.genotypes import Genotypes, require_genotypes
from admixk.quality import in_order, qc
from admixk.runs import Job
from admixk.settings import Optimiser, check_threads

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
    optimiser, n_alleles = Optimiser(tolerance=TOLERANCE, seed=seed), g.calls.n_alleles()
    random = np.random.default_rng(optimiser.seed)
    count = min(max(g.n_loci // 25, FEWEST_BLOCKS), MOST_BLOCKS, g.n_loci)
    blocks = np.array_split(in_order(g)["row"].explode().to_numpy(), count)
    job = Job(fit.k, "start", 1, labelled=None if fit.labelled is None else list(fit.labelled))
    q, sums, squares = np.nan_to_num(fit.q, nan=1 / fit.k), np.zeros_like(fit.q), np.zeros_like(fit.q)
    for replicate in range(replicates):
        loci = np.concatenate([blocks[block] for block in random.integers(count, size=count)])
        start = replace(job, init=(q, fit.p[:, _columns(n_alleles, loci)]))
        (run,) = _core.run_jobs(g.calls.select_loci(loci.tolist()), None, [start], optimiser, threads, None)
        refit = run.q.reshape(q.shape)
        change = refit[:, _core.best_match(q, refit)] - fit.q
        sums += change
        squares += change**2
        if progress:
            progress(replicate + 1)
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
