"""The covariance of standardised calls between individuals, from the loci that each pair shares."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from admixk import _core
from admixk.arrays import Floats, Indices, Singles
from admixk.models.numerics import conjugate_gradients

# A pair counts as sharing at least this much of the loci that chance would give it. Otherwise a pair with a
# few loci in common would get a huge weight.
MIN_OVERLAP = 0.25
# A pair that should share fewer loci than this can fall that short by chance.
MIN_EXPECTED_LOCI = 20
# The SD of a prior on a pattern's slopes. It is so wide that they stay as least squares has them.
FLAT_PRIOR = 30.0
# An individual's noise is at least this share of the median, or a few clones would outweigh a population.
MIN_NOISE = 0.25
# The share of a diagonal that its noise may leave unexplained.
NOISE_PRECISION = 1e-8
# The cells of a matrix that are worked on at a time, so that all steps but the first find them in the cache.
BAND_CELLS = 2**15

Square = TypeVar("Square", Floats, Singles)


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance between individuals, with what it takes to allow for missing calls.

    On its scale, an outbred diploid has a variance of one about its population, and two members of a
    population covary by about 2 Fst.

    Attributes:
        artefacts: Patterns over the individuals, such as that of low depth, which are regressed out of every
            locus first.
        wider: The same individuals at a few more loci, and the positions of its own among those. If given,
            its sums over loci come by subtraction.
    """

    calls: _core.Calls
    threads: int | None
    artefacts: tuple[Floats, ...] = ()
    wider: "tuple[Covariance, Indices] | None" = None

    @cached_property
    def n_columns(self) -> int:
        """The number of free allele frequencies: one less than the alleles, summed over loci."""
        return int((self.calls.n_alleles() - 1).sum())

    @cached_property
    def _reliabilities(self) -> Floats:
        """Likelihoods that reveal half of the variance are worth a call that is missing half the time."""
        return _core.reliabilities(self.calls, self.threads)

    @cached_property
    def _shared(self) -> Singles | None:
        """The number of columns at which both of a pair are called, or None if no call is missing."""
        if self.calls.individual_totals(self.threads)[:, 0].min() == self.calls.n_loci:
            return None
        return _core.shared_calls(self.calls, self.threads).astype(np.float32)

    @cached_property
    def call_rates(self) -> Floats:
        rates = self._reliabilities
        if self._shared is not None:
            rates = rates * self._shared.diagonal() / self.n_columns
        return np.maximum(rates, 1 / self.n_columns)

    def pairs_apart(self) -> float:
        """The share of pairs that clearly have less than `MIN_OVERLAP`, and so seem to covary too little."""
        if self._shared is None:
            return 0
        rates = self._shared.diagonal() / self.n_columns
        by_chance = np.outer(rates, rates)
        is_clear = by_chance * self.calls.n_loci >= MIN_EXPECTED_LOCI
        return float(np.mean(is_clear & (self._shared < MIN_OVERLAP * self.n_columns * by_chance)))

    def at_loci(self, kept: Indices) -> "Covariance":
        """At some of its loci. If its sums are known and most loci are kept, only the others will be read."""
        whole, positions = (self, kept) if self.wider is None else (self.wider[0], self.wider[1][kept])
        is_quicker = "_own_sums" in vars(whole) and 2 * len(kept) > whole.calls.n_loci
        wider = (whole, positions) if is_quicker else None
        return Covariance(self.calls.select_loci(kept.tolist()), self.threads, self.artefacts, wider)

    def matrix(self, scores: Floats) -> Floats:
        """Individuals x individuals. Missing calls are filled from the `scores` on axes that are known.

        Scaling by the shared loci is right on average, but a strong axis differs by chance between one set of
        loci and another, and that would pass for a further axis wherever batches miss different loci.
        """
        n = len(scores)
        has_nothing_to_fill = self._shared is None and not self.calls.has_likelihoods and not self.artefacts
        if has_nothing_to_fill:
            scores = scores[:, :0]
        sums = self._sums(self.calls, scores) if scores.size else self._sums_without_axes()
        patterns = np.column_stack([np.full(n, FLAT_PRIOR), scores])
        of_patterns = slice(n, n + patterns.shape[1])
        residual = sums[:n, :n]
        residual_by_slope = sums[:n, of_patterns]
        slope_by_slope = sums[of_patterns, of_patterns]
        # What the patterns explain is added back, and what the artefacts explain is not.
        half = (patterns @ slope_by_slope / 2 + residual_by_slope / self.call_rates[:, None]) / self.n_columns
        left, right = np.hstack([half, patterns]), np.hstack([patterns, half])
        covariance: Floats = left @ right.T
        # Missing calls make an individual noisier, and the diagonal must say so for the test of the axes.
        diagonal = covariance.diagonal() + residual.diagonal() / self.call_rates**2 / self.n_columns
        for rows in bands(n):
            covariance[rows] += residual[rows] / self._overlap(rows)
        np.fill_diagonal(covariance, diagonal)
        return covariance

    def _overlap(self, rows: slice) -> Floats | int:
        """The columns that the sum of each pair in these rows is worth."""
        overlap: Floats | int = (
            self.n_columns if self._shared is None else self._shared[rows].astype(np.float64)
        )
        if self.calls.has_likelihoods:
            overlap = overlap * np.outer(self._reliabilities[rows], self._reliabilities)
        elif self._shared is None:
            return overlap
        least = np.outer(MIN_OVERLAP * self.n_columns * self.call_rates[rows], self.call_rates)
        return np.maximum(overlap, least)

    def _sums(self, calls: _core.Calls, scores: Floats) -> Floats:
        """Each locus is regressed on a design. These are the products of the residuals, and of the slopes."""
        artefacts = [FLAT_PRIOR * artefact for artefact in self.artefacts]
        design = np.column_stack([np.full(len(scores), FLAT_PRIOR), scores, *artefacts])
        return _core.residual_gram(calls, design, self.threads)

    def _sums_without_axes(self) -> Floats:
        if self.wider is None:
            return self._own_sums
        whole, kept = self.wider
        dropped = whole.calls.select_loci(np.delete(np.arange(whole.calls.n_loci), kept).tolist())
        sums = self._sums(dropped, np.empty((self.calls.n_individuals, 0)))
        return np.subtract(whole._own_sums, sums, out=sums)

    @cached_property
    def _own_sums(self) -> Floats:
        return self._sums(self.calls, np.empty((self.calls.n_individuals, 0)))


def bands(n: int) -> list[slice]:
    """The rows of a square matrix, a few at a time."""
    step = max(BAND_CELLS // n, 1)
    return [slice(first, first + step) for first in range(0, n, step)]


def basis_of(patterns: Floats) -> Floats:
    """Orthonormal columns with the same span."""
    vectors, singular_values, _ = np.linalg.svd(patterns, full_matrices=False)
    basis: Floats = vectors[:, singular_values > 1e-6 * singular_values[0]]
    return basis


class Residuals:
    """Takes some patterns, and each individual's own noise, out of covariances.

    Fitting patterns makes residuals negatively correlated, by -1 / (n - 1) within a group of n. Taking the
    noise off first removes that bias (van Waaij et al. 2023).
    """

    def __init__(self, patterns: Floats) -> None:
        self.basis = basis_of(patterns)
        n, n_patterns = self.basis.shape
        self.freedom = (n - n_patterns) * (n - n_patterns + 1) // 2 - n

    def noise(self, matrix: Floats) -> Floats:
        """The variances that alone would give the diagonal of what the patterns leave."""
        return self._noise(matrix.diagonal(), matrix @ self.basis)

    def take_from(self, matrix: Square) -> Square:
        """Changes the matrix, and returns it. Its diagonal is then zero."""
        basis = self.basis
        along = (matrix @ basis.astype(matrix.dtype)).astype(np.float64)
        noise = self._noise(matrix.diagonal().astype(np.float64), along)
        half = self._half_explained(along - noise[:, None] * basis)
        left, right = (np.hstack(pair).astype(matrix.dtype) for pair in ((half, basis), (basis, half)))
        for rows in bands(len(matrix)):
            matrix[rows] -= left[rows] @ right.T
        np.fill_diagonal(matrix, 0)
        return matrix

    def _half_explained(self, along: Floats) -> Floats:
        """The patterns explain H B' + B H' of a matrix. This gives H, from its product with the basis B."""
        half: Floats = along - self.basis @ (self.basis.T @ along) / 2
        return half

    def _diagonal_left(self, diagonal: Floats, along: Floats) -> Floats:
        left: Floats = diagonal - 2 * np.einsum("ia,ia->i", self._half_explained(along), self.basis)
        return left

    def _noise(self, diagonal: Floats, along: Floats) -> Floats:
        """By conjugate gradients, since a step takes linear time where solving directly would take cubic."""

        def times(noise: Floats) -> Floats:
            # The ridge is for an individual that has a pattern to itself, whose noise then does not matter.
            return self._diagonal_left(noise, noise[:, None] * self.basis) + 1e-9 * noise

        return conjugate_gradients(times, self._diagonal_left(diagonal, along), NOISE_PRECISION)

    def along(self, matrix: Floats, pattern: Floats) -> float:
        """The signal that is left in the direction of one more pattern."""
        rest = pattern - self.basis @ (self.basis.T @ pattern)
        rest /= max(float(np.linalg.norm(rest)), 1e-300)
        return float(rest @ matrix @ rest - np.square(rest) @ self.noise(matrix))
