"""The folds of a sweep, for those who want to score other models on the same calls."""

import numpy as np
from numpy.typing import NDArray

from admixk.arguments import check_seed, check_threads, whole_number
from admixk.data.called import find_called
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes
from admixk.judging.assessment import assess
from admixk.models.folds import DEFAULT_FOLDS, DEFAULT_HOLDOUT, MAX_FOLDS, lay_out
from admixk.models.optimiser import Optimiser


def fold_numbers(
    g: Genotypes,
    folds: int = DEFAULT_FOLDS,
    *,
    holdout: str = DEFAULT_HOLDOUT,
    seed: int = Optimiser.seed,
    screen: bool = True,
    threads: int | None = None,
) -> NDArray[np.uint8]:
    """The fold, from 1, that hides each (individual, locus) in a `sweep` with these settings.

    What the screen sets aside is in no fold. It has numbers all the same, so that the array can be given as
    `folds`.
    """
    folds = whole_number("folds", folds, 2, MAX_FOLDS)
    seed = check_seed(seed)
    g = qc(g)
    numbers = _numbers(g, folds, holdout, seed)
    if screen:
        threads = check_threads(threads)
        found = assess(g, find_called(g, threads), screen=True, find_relatives=False, threads=threads)
        if subset := found.subset(g):
            numbers[np.ix_(subset.rows, subset.loci)] = _numbers(
                subset.take(g, threads), folds, holdout, seed
            )
    return numbers


def _numbers(g: Genotypes, folds: int, holdout: str, seed: int) -> NDArray[np.uint8]:
    layout = lay_out(g, folds, holdout, seed)
    assert layout is not None
    return layout.folds().numbers() + np.uint8(1)
