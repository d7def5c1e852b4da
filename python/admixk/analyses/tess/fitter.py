"""Fits at any K on one set of sites, and their cross-validation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from admixk import _core
from admixk.analyses.tess.adaptive import adapt
from admixk.analyses.tess.alternating import Laplacian, Solution, alternate, weights_of
from admixk.analyses.tess.smoother import Smoother
from admixk.arrays import Floats
from admixk.geo.sites import Sites

# A fold hides 5% of the genotypes, as in TESS3.
N_FOLDS = 20
# Folds are fitted until about this many genotypes were hidden. A judgement: the standard error of a
# difference between two K is then near 0.0003.
ENOUGH_HIDDEN = 100_000
CROSS_VALIDATION = {"k": pl.Int64, "cv_error": pl.Float64, "standard_error": pl.Float64}


@dataclass(frozen=True, eq=False)
class Fitter:
    """`smoothing` is TESS3's lambda, or None to estimate the smoothing."""

    calls: _core.Calls
    sites: Sites
    smoothing: float | None
    threads: int

    @cached_property
    def smoother(self) -> Smoother:
        return Smoother.of(self.sites)

    @cached_property
    def laplacian(self) -> Laplacian:
        return Laplacian.of(self.sites)

    def solve(self, data: _core.LeastSquares, k: int, start: Floats | None = None) -> Solution:
        if self.smoothing is None:
            return adapt(data, self.smoother, k)
        if start is None:
            start = adapt(data, self.smoother, k).basis
        return alternate(data, self.laplacian, self.smoothing, start)

    def cross_validate(self, ks: list[int], folds: _core.Folds, by_genotype: bool) -> pl.DataFrame:
        """A row per K: the mean cross-entropy of hidden calls, and the error of its excess over the least."""
        n = self.calls.n_individuals
        losses = np.zeros((len(ks), n))
        n_hidden = np.zeros(n)
        for fold in range(N_FOLDS):
            data = _core.LeastSquares(self.calls, by_genotype, (folds, fold), self.threads)
            for at, k in enumerate(ks):
                solution = self.solve(data, k)
                loss, count = data.score(weights_of(solution.basis), solution.q).T
                losses[at] += loss
            n_hidden += count
            if n_hidden.sum() >= ENOUGH_HIDDEN:
                break
        total = n_hidden.sum()
        errors = losses.sum(axis=1) / total
        # Individuals are the units, since one's calls are not independent.
        best = errors.argmin()
        departures = losses - losses[best] - np.outer(errors - errors[best], n_hidden)
        standard_errors = np.sqrt(np.square(departures).sum(axis=1)) / total
        return pl.DataFrame([ks, errors, standard_errors], CROSS_VALIDATION, orient="col")


def choose_k(table: pl.DataFrame) -> int:
    """The smallest K whose error is within two standard errors of the least."""
    ks, errors, standard_errors = table.to_numpy().T
    # The margin is for values of K that differ only by rounding.
    return int(ks[errors <= errors.min() + 2 * standard_errors + 1e-6].min())
