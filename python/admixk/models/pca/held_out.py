"""Patterns that are found at some loci, and tested at the others.

A test on the loci that gave the pattern must assume a distribution for the noise, and linkage, rare alleles
and drift all distort that. Other loci are independent of the pattern, whatever their noise.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from admixk import _core
from admixk.arrays import Floats, Singles, in_parallel
from admixk.models.pca.axes import Axes, leading_eigenpairs
from admixk.models.pca.covariance import Covariance
from admixk.models.pca.ordination import MIN_GROUP

# Each fold costs an eigendecomposition. The larger number is for at most `FEW` loci and as few individuals,
# where an axis must be found from nearly all the loci to be found at all.
N_FOLDS = 5
N_FOLDS_OF_FEW = 20
FEW = 400
# With fewer individuals than three populations need, the standard errors of sums over pairs mean little.
MIN_INDIVIDUALS = 3 * MIN_GROUP
# The standard errors by which an axis must replicate. At 3, relatives make one in a third of single real
# populations. At 5, pairs of real populations that are typed at ten microsatellites begin to be missed.
MIN_REPLICATION = 4.0


class Fold(NamedTuple):
    """One run of held-out loci. Individuals are scaled to a noise of one.

    Attributes:
        matrix: The covariance at these loci.
        vectors: The leading eigenvectors of the covariance at all the other loci.
    """

    matrix: Singles
    vectors: Floats


@dataclass(frozen=True, eq=False)
class Replication:
    """How well the axes hold at held-out loci.

    Attributes:
        folds: None are made if there are too few individuals or loci.
        z_scores: Those of the first axes, until it was plain that no later one holds.
        n_significant: The axes that pass the Tracy-Widom test.
    """

    folds: list[Fold]
    z_scores: Floats
    n_significant: int

    @property
    def n_axes(self) -> int:
        """The axes that hold, or without folds those that are significant.

        Axes of like strength swap places between folds, so later ones may make up for a failure.
        """
        return int(np.argmax(_excess(self.z_scores))) if self.folds else self.n_significant

    @property
    def z_score(self) -> float:
        """The highest mean over the first few axes. Any axis holds only if this reaches `MIN_REPLICATION`."""
        return float(np.max(np.cumsum(self.z_scores) / np.arange(1, len(self.z_scores) + 1)))

    @staticmethod
    def of(covariance: Covariance, axes: Axes) -> "Replication":
        if axes.n < MIN_INDIVIDUALS or covariance.calls.n_loci < 2 or axes.n_tested == 0:
            return Replication([], np.empty(0), axes.count)
        n_loci = covariance.calls.n_loci
        n_folds = min(N_FOLDS_OF_FEW if max(n_loci, axes.n) <= FEW else N_FOLDS, n_loci)
        folds = _split(covariance, axes, n_folds)
        totals, variances = np.sum(
            in_parallel(lambda fold: _test_axes(fold, axes), folds, covariance.threads), axis=0
        )
        z_scores = np.zeros(axes.n_tested)
        varies = variances > 0
        # Each pair of folds is counted twice, with one as the test and the other in the training.
        z_scores[varies] = totals[varies] / np.sqrt(2 * variances[varies])
        # The many faint axes of a gradient would otherwise make up for a long run of failures.
        excess = _excess(z_scores)
        is_hopeless = np.maximum.accumulate(excess) - excess > 3 * MIN_REPLICATION
        is_hopeless[: axes.count + 1] = False
        n_kept = np.flatnonzero(is_hopeless).min(initial=axes.n_tested)
        return Replication(folds, z_scores[:n_kept], axes.count)


def _excess(z_scores: Floats) -> Floats:
    """How far the first 0, 1, 2 and more axes together exceed their marks."""
    return np.cumsum(np.concatenate([[0], z_scores - MIN_REPLICATION]))


def _split(covariance: Covariance, axes: Axes, n_folds: int) -> list[Fold]:
    """Each fold is a run of adjacent loci, so that linked ones stay together."""
    known_scores = axes.scores(axes.count)
    # Single precision halves the time and the memory of all that follows.
    parts = np.empty((n_folds, axes.n, axes.n), np.float32)
    for part, loci in zip(parts, np.array_split(np.arange(covariance.calls.n_loci), n_folds), strict=True):
        at_fold = replace(covariance, calls=covariance.calls.select_loci(loci.tolist()), wider=None)
        scales = axes.scales * np.sqrt(at_fold.n_columns / covariance.n_columns)
        _core.centre(at_fold.matrix(known_scores), scales.tolist(), part, covariance.threads)
    total = parts.sum(axis=0)

    def fold_of(part: Singles) -> Fold:
        return Fold(part, leading_eigenpairs(total - part, axes.n_tested)[1])

    return in_parallel(fold_of, list(parts), covariance.threads)


def _test_axes(fold: Fold, axes: Axes) -> tuple[Floats, Floats]:
    """For each axis, the covariance along it between different individuals, and that sum's variance.

    Each is measured in what the earlier axes leave. The variance comes from the terms themselves, so a few
    pairs of relatives cannot give a high z-score.
    """
    vectors = fold.vectors
    shares = np.square(vectors)
    images = fold.matrix @ vectors.astype(np.float32)
    between_axes = vectors.T @ images
    # Taking an axis v out of the covariance takes off u v' + v u', where u is its column of these.
    halves = images - vectors @ (np.triu(between_axes) - np.diag(between_axes.diagonal()) / 2)
    diagonals = fold.matrix.diagonal()[:, None] - 2 * _sum_of_earlier(halves * vectors)
    # Taking patterns out shrinks each individual's own variance by its leverage.
    leverages = (np.square(axes.scales) / np.square(axes.scales).sum())[:, None] + _sum_of_earlier(shares)
    weights = shares / np.maximum(1 - leverages, 1 / axes.n)
    own_terms = weights * diagonals
    totals = between_axes.diagonal() - own_terms.sum(axis=0)
    squares = _core.squares_left(fold.matrix, [halves, vectors], weights)
    return totals, 2 * (squares - np.square(own_terms).sum(axis=0))


def _sum_of_earlier(columns: Floats) -> Floats:
    sums: Floats = np.cumsum(columns, axis=1) - columns
    return sums
