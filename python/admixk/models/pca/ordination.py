"""Groups of similar individuals in the ordination, and the splits between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices, group_means, k_means
from admixk.models.pca.axes import Axes

# The smallest population. With fewer, a family or a few hybrids would count as one.
MIN_GROUP = 4
# This share of each side may stray into a gap. With less, one hybrid or migrant would close it.
STRAY_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Split:
    """A division of a group in two, which may be a real boundary.

    Attributes:
        members, is_second: The individuals on its two sides, and which are on the second.
        gap: The empty share of the way from one side's centre to the other's. An even gradient gives
            twice `STRAY_SHARE`.
        fst: Between the sides, with rare alleles weighted as the covariance weights them.
    """

    members: Indices
    is_second: NDArray[np.bool_]
    gap: float
    fst: float

    @property
    def is_between_populations(self) -> bool:
        return smaller_side(self.is_second) >= MIN_GROUP


def smaller_side(is_second: NDArray[np.bool_]) -> int:
    return int(min(is_second.sum(), (~is_second).sum()))


def gap_width(positions: Floats, is_second: NDArray[np.bool_]) -> float:
    """The stretch between two sides on a line that holds only strays. It is negative if they overlap."""
    end_of_first = np.quantile(positions[~is_second], 1 - STRAY_SHARE)
    start_of_second = np.quantile(positions[is_second], STRAY_SHARE)
    return float(start_of_second - end_of_first)


class Ordination:
    """The individuals on the first `n_axes` principal components."""

    def __init__(self, axes: Axes, n_axes: int) -> None:
        self.axes = axes
        self.n_axes = n_axes
        self.scores = axes.scores(n_axes)

    @cached_property
    def _joins(self) -> list[tuple[Indices, Indices]]:
        """The members on the two sides of each join of Ward's hierarchical clustering, the last first."""
        members = [np.array([individual]) for individual in range(self.axes.n)]
        joins = []
        for first, second in _core.ward(self.scores):
            joins.append((members[first], members[second]))
            members.append(np.concatenate(joins[-1]))
        return joins[::-1]

    def groups(self, count: int) -> Indices:
        """Labels from 0 for at most this many compact groups: Ward's, refined by k-means."""
        labels = np.zeros(self.axes.n, np.intp)
        if count < 2 or self.n_axes == 0:
            return labels
        for _, second in self._joins[: count - 1]:
            # The second side takes the label after the first's.
            labels[labels > labels[second[0]]] += 1
            labels[second] += 1
        return k_means(self.scores, group_means(self.scores, labels), self.axes.n)

    @cached_property
    def labels(self) -> Indices:
        """One group more than there are axes, as distinct sources would give."""
        return self.groups(self.n_axes + 1)

    def covariance_between(self, labels: Indices) -> Floats:
        """Groups x groups, from pairs of different individuals, so that their own noise does not bias it.

        A negative label is no group. Patterson's f2 from this is about four times Fst.
        """
        members = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float64)
        matrix = self.axes.matrix
        sizes = members.sum(axis=0)
        sums = members.T @ matrix @ members - np.diag(members.T @ matrix.diagonal())
        means: Floats = sums / np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)
        return means

    def count_axes_between(self, labels: Indices) -> int:
        """How many axes that are strong enough to detect would come from the differences between groups."""
        sizes = np.bincount(labels[labels >= 0])
        centring = np.sqrt(sizes)[:, None] * (np.eye(len(sizes)) - sizes / sizes.sum())
        signals = np.linalg.eigvalsh(centring @ self.covariance_between(labels) @ centring.T)
        return int((signals / self.axes.noise.mean() > self.axes.threshold(self.n_axes)).sum())

    @cached_property
    def splits(self) -> list[Split]:
        """Ward's first splits, one for each axis, the deepest first."""
        return [self._split(first, second) for first, second in self._joins[: self.n_axes]]

    def _split(self, first: Indices, second: Indices) -> Split:
        members = np.concatenate([first, second])
        is_second = np.arange(len(members)) >= len(first)
        points = self.scores[members]
        # Ward's cut can stray from the middle, where the gap would be. So k-means moves it back there.
        sides = k_means(points, group_means(points, is_second.astype(np.intp)), len(members))
        # Copies of one individual all fall on one side, and keep Ward's cut.
        if sides.any():
            is_second = sides == 1
        first_centre = points[~is_second].mean(axis=0)
        direction = points[is_second].mean(axis=0) - first_centre
        squared_distance = direction @ direction
        # The first side's centre is at 0, and the second's at 1.
        positions = (points - first_centre) @ direction / max(squared_distance, 1e-300)
        noise = self.axes.genotype_noise[members]
        within = 2 * noise[is_second].mean() + 2 * noise[~is_second].mean()
        fst = squared_distance / (squared_distance + within)
        return Split(members, is_second, gap_width(positions, is_second), float(fst))
