"""The covariance of standardised calls between individuals, from the loci that each pair shares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from admixk import _core
from admixk.arrays import Floats, Indices

# A pair counts as sharing at least this much of the loci that chance would give it. A judgement: otherwise a
# pair with a few loci in common would get a huge weight.
MIN_OVERLAP = 0.25
# The SD of a prior on a pattern's slopes. A judgement: it is so wide that they stay as least squares has
# them.
FLAT_PRIOR = 30.0
# An individual's noise is at least this share of the median. A judgement, which keeps correlations finite.
MIN_NOISE = 0.2


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance between individuals, with what it takes to allow for missing calls.

    On its scale, an outbred diploid has a variance of one about its population, and two members of a
    population covary by about 2 Fst.

    Attributes:
        artefacts: Patterns over the individuals, such as that of low depth, which are regressed out of every
            locus first.
    """

    calls: _core.Calls
    threads: int | None
    artefacts: tuple[Floats, ...] = ()

    @cached_property
    def n_columns(self) -> int:
        """The number of free allele frequencies: one less than the alleles, summed over loci."""
        return int((self.calls.n_alleles() - 1).sum())

    @cached_property
    def _overlap(self) -> Floats:
        """The share of the columns at which both of a pair are called.

        Likelihoods that reveal half of the variance are as good as a call that is missing half the time.
        """
        reliabilities = _core.reliabilities(self.calls, self.threads)
        overlap = np.outer(reliabilities, reliabilities)
        np.fill_diagonal(overlap, reliabilities)
        n_calls = self.calls.individual_totals(self.threads)[:, 0]
        if n_calls.min() < self.calls.n_loci:
            overlap *= _core.shared_calls(self.calls, self.threads) / self.n_columns
        return overlap

    @cached_property
    def call_rates(self) -> Floats:
        return np.maximum(self._overlap.diagonal(), 1 / self.n_columns)

    @cached_property
    def _weights(self) -> Floats:
        """What scales each pair's sum over its shared loci up to all loci."""
        by_chance = np.outer(self.call_rates, self.call_rates)
        weights: Floats = 1 / np.maximum(self._overlap, MIN_OVERLAP * by_chance)
        # Missing calls make an individual noisier, and the diagonal must say so for the test of the axes.
        np.fill_diagonal(weights, 1 / by_chance.diagonal())
        return weights

    def matrix(self, scores: Floats) -> Floats:
        """Individuals x individuals. Missing calls are filled from the `scores` on axes that are known.

        Scaling by the shared loci is right on average, but a strong axis differs by chance between one set of
        loci and another, and that would pass for a further axis wherever batches miss different loci.
        """
        n = len(scores)
        patterns = np.column_stack([np.full(n, FLAT_PRIOR), scores])
        design = np.column_stack([patterns, *(FLAT_PRIOR * artefact for artefact in self.artefacts)])
        # Each locus is regressed on the design. These are the products of the residuals, and of the slopes.
        products = _core.residual_gram(self.calls, design, self.threads) / self.n_columns
        of_patterns = slice(n, n + patterns.shape[1])
        residual = products[:n, :n]
        residual_by_slope = products[:n, of_patterns]
        slope_by_slope = products[of_patterns, of_patterns]
        # What the patterns explain is added back, and what the artefacts explain is not.
        half = (patterns @ slope_by_slope / 2 + residual_by_slope / self.call_rates[:, None]) @ patterns.T
        covariance: Floats = residual * self._weights + half + half.T
        return covariance


def indicators(labels: Indices) -> Floats:
    """Individuals x groups, with a one in each individual's group."""
    result: Floats = np.eye(labels.max() + 1)[labels]
    return result


def basis_of(patterns: Floats) -> Floats:
    """Orthonormal columns with the same span."""
    vectors, singular_values, _ = np.linalg.svd(patterns, full_matrices=False)
    basis: Floats = vectors[:, singular_values > 1e-6 * singular_values[0]]
    return basis


def project_out(matrix: Floats, basis: Floats) -> Floats:
    """A covariance, without its part along these orthonormal columns."""
    along = matrix @ basis
    along = along - basis @ (basis.T @ along) / 2
    rest: Floats = matrix - np.hstack([along, basis]) @ np.hstack([basis, along]).T
    return rest


class Residuals:
    """Takes some patterns, and each individual's own noise, out of covariances.

    Fitting patterns makes residuals negatively correlated, by -1 / (n - 1) within a group of n. Taking the
    noise off first removes that bias (van Waaij et al. 2023).
    """

    def __init__(self, patterns: Floats) -> None:
        from scipy.linalg import cho_factor

        self.basis = basis_of(patterns)
        n, n_patterns = self.basis.shape
        projection = np.eye(n) - self.basis @ self.basis.T
        # The ridge is for an individual that has a pattern to itself, whose noise then does not matter.
        self._noise_to_diagonal = cho_factor(np.square(projection) + 1e-9 * np.eye(n), check_finite=False)
        self.freedom = (n - n_patterns) * (n - n_patterns + 1) // 2 - n

    def noise(self, matrix: Floats) -> Floats:
        """The variances that alone would give the diagonal of what the patterns leave."""
        from scipy.linalg import cho_solve

        along_basis = matrix @ self.basis
        explained = (2 * along_basis - self.basis @ (self.basis.T @ along_basis)) * self.basis
        noise: Floats = cho_solve(self._noise_to_diagonal, matrix.diagonal() - explained.sum(axis=1))
        return noise

    def of(self, matrix: Floats) -> Floats:
        """Its diagonal is zero."""
        return project_out(matrix - np.diag(self.noise(matrix)), self.basis)

    def along(self, matrix: Floats, pattern: Floats) -> float:
        """The signal that is left in the direction of one more pattern."""
        rest = pattern - self.basis @ (self.basis.T @ pattern)
        rest /= max(float(np.linalg.norm(rest)), 1e-300)
        return float(rest @ matrix @ rest - np.square(rest) @ self.noise(matrix))


def residual_correlations(calls: _core.Calls, patterns: Floats, threads: int | None) -> Floats:
    """Between all pairs, after a fit whose ancestry is `patterns`. A good fit leaves about zero."""
    matrix = Covariance(calls, threads).matrix(patterns)
    with_intercept = np.column_stack([np.ones(len(matrix)), patterns])
    residuals = Residuals(with_intercept)
    noise = residuals.noise(matrix)
    noise = np.maximum(noise, max(MIN_NOISE * float(np.median(noise)), 1e-12))
    correlations: Floats = (residuals.of(matrix) / np.sqrt(np.outer(noise, noise))).clip(-1, 1)
    return correlations
