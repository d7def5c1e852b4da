"""Patterns that are found at some loci, and tested at the others.

A test on the loci that gave the pattern must assume a distribution for the noise, and linkage, rare alleles
and drift all distort that. Other loci are independent of the pattern, whatever their noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from admixk.arrays import Floats
from admixk.models.pca.axes import Axes, leading_eigenpairs
from admixk.models.pca.covariance import Covariance, basis_of, project_out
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


@dataclass(frozen=True, eq=False)
class Fold:
    """One run of held-out loci. Individuals are scaled to a noise of one.

    Attributes:
        matrix: The covariance at these loci.
        vectors: The leading eigenvectors of the covariance at all the other loci.
    """

    matrix: Floats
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
        z_scores: list[float] = []
        for sums in zip(*(_test_axes(fold, axes) for fold in folds), strict=True):
            total, variance = np.sum(sums, axis=0)
            # Each pair of folds is counted twice, with one as the test and the other in the training.
            z_scores.append(float(total / np.sqrt(2 * variance)) if variance > 0 else 0.0)
            excess = _excess(np.array(z_scores))
            if len(z_scores) > axes.count and excess.max() - excess[-1] > 3 * MIN_REPLICATION:
                break
        return Replication(folds, np.array(z_scores), axes.count)


def _excess(z_scores: Floats) -> Floats:
    """How far the first 0, 1, 2 and more axes together exceed their marks."""
    return np.cumsum(np.concatenate([[0], z_scores - MIN_REPLICATION]))


def _split(covariance: Covariance, axes: Axes, n_folds: int) -> list[Fold]:
    """Each fold is a run of adjacent loci, so that linked ones stay together."""
    known_scores = axes.scores(axes.count)
    scales = np.outer(axes.scales, axes.scales)
    parts: list[Any] = []
    for loci in np.array_split(np.arange(covariance.calls.n_loci), n_folds):
        at_fold = replace(covariance, calls=covariance.calls.select_loci(loci.tolist()))
        part = at_fold.matrix(known_scores) * scales * at_fold.n_columns / covariance.n_columns
        # Single precision halves the time of all that follows.
        parts.append(project_out(part, basis_of(axes.scales[:, None])).astype(np.float32))
    total = sum(parts)
    return [Fold(part, leading_eigenpairs(total - part, axes.n_tested)[1]) for part in parts]


def _test_axes(fold: Fold, axes: Axes) -> Iterator[tuple[float, float]]:
    """For each axis in turn, the covariance along it between different individuals, and that sum's variance.

    The variance comes from the terms themselves, so a few pairs of relatives cannot give a high z-score.
    """
    residual = fold.matrix
    leverage = np.square(axes.scales) / np.square(axes.scales).sum()
    for vector in fold.vectors.T:
        # Taking patterns out shrinks each individual's own variance by its leverage.
        weights = (np.square(vector) / np.maximum(1 - leverage, 1 / axes.n)).astype(np.float32)
        own_terms = weights * residual.diagonal()
        total = vector @ residual @ vector - own_terms.sum()
        yield float(total), 2 * float(weights @ np.square(residual) @ weights - own_terms @ own_terms)
        residual = project_out(residual, vector[:, None])
        leverage = leverage + np.square(vector)
