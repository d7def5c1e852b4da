"""The scores of a sweep's runs, and the arithmetic that criteria do on them.

Values for each K are held as arrays, with NaN for no value. They are so few that a data frame's overhead
would outweigh the fits of a small sweep.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats

# Two runs have reached one optimum if their log-likelihoods differ by less than this many times the
# optimiser's tolerance. A judgement: a run ends when one step gains little, a few steps short of its optimum.
TOLERANCES_PER_OPTIMUM = 10
# So have two that differ by less than this. A judgement: a likelihood ratio of 1.1 is no evidence.
MIN_RESOLUTION = 0.1


@dataclass(frozen=True)
class Evidence:
    """What a `RunsCriterion` is given. The sizes leave out individuals and loci without calls.

    Attributes:
        runs: `result.runs`, with a row for each start.
        folds: `result.folds`, with a row for each cross-validation fold at each K.
        n_free_frequencies: The sum over loci of one less than the number of alleles.
        n_genotypes: Those that are called.
        tolerance: The optimiser's, in units of log-likelihood.
        optimism: For each K, its first fold's error on hidden calls less that on fitted ones, in each of
            a few parts of the loci.
    """

    runs: pl.DataFrame
    folds: pl.DataFrame
    n_individuals: int
    n_free_frequencies: int
    n_genotypes: int
    tolerance: float
    optimism: dict[int, Floats] = field(default_factory=dict)

    @property
    def resolution(self) -> float:
        """Log-likelihoods closer than this are one optimum, as far as the optimiser can tell."""
        return max(TOLERANCES_PER_OPTIMUM * self.tolerance, MIN_RESOLUTION)

    @cached_property
    def ks(self) -> list[int]:
        return sorted(set(self.runs["k"]))

    def of_starts(self, column: str) -> list[NDArray[Any]]:
        """For each K, its starts' values in a column of `runs`."""
        return by_k(self.runs, column, self.ks)

    def of_folds(self, column: str) -> list[NDArray[Any]]:
        """For each K, its folds' values in a column of `folds`."""
        return by_k(self.folds, column, self.ks)

    def best(self, column: str) -> Floats:
        """For each K, the highest value among its starts."""
        return np.array([values.max() for values in self.of_starts(column)])


def by_k(rows: pl.DataFrame, column: str, ks: list[int]) -> list[NDArray[Any]]:
    k_of_row = rows["k"].to_numpy()
    values = rows[column].to_numpy()
    return [values[k_of_row == k] for k in ks]


def means(groups: list[Floats]) -> Floats:
    """The mean of each group, ignoring NaN."""
    known = [values[~np.isnan(values)] for values in groups]
    return np.array([values.mean() if len(values) else math.nan for values in known])


def deviations(groups: list[Floats], of_mean: bool = False) -> Floats:
    """The sample standard deviation of each group, or the standard error of its mean, ignoring NaN."""
    found = []
    for values in groups:
        known = values[~np.isnan(values)]
        if len(known) < 2:
            found.append(math.nan)
        elif of_mean:
            found.append(known.std(ddof=1) / len(known) ** 0.5)
        else:
            found.append(known.std(ddof=1))
    return np.array(found)


def at_offset(ks: list[int], values: Floats, offset: int) -> Floats:
    """The value at K + offset, or NaN where that K was not fitted."""
    known = dict(zip(ks, values, strict=True))
    return np.array([known.get(k + offset, math.nan) for k in ks])


def k_with_least(ks: list[int], scores: Floats) -> int | None:
    """The K with the least score, the smallest on a tie, or None if there are no scores."""
    return None if np.isnan(scores).all() else ks[np.nanargmin(scores)]
