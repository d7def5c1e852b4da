"""The distinct places of the individuals, to which all spatial algebra is reduced."""

from dataclasses import dataclass

import numpy as np

from admixk.arrays import Floats, Indices
from admixk.geo.coordinates import EARTH_RADIUS_KM, Coordinates


@dataclass(frozen=True, eq=False)
class Sites:
    """Sites in an order that does not depend on that of the individuals.

    Attributes:
        points: As `Coordinates.cartesian` gives them.
        placed: The rows of the individuals that have coordinates.
        labels: The site of each of those.
    """

    points: Floats
    on_sphere: bool
    placed: Indices
    labels: Indices

    @staticmethod
    def of(coordinates: Coordinates) -> "Sites":
        placed = np.flatnonzero(coordinates.known)
        points = coordinates.cartesian()[placed]
        order = np.lexsort(points.T)
        is_first = np.append(True, np.diff(points[order], axis=0).any(axis=1))
        labels = np.empty_like(order)
        labels[order] = is_first.cumsum() - 1
        return Sites(points[order[is_first]], coordinates.on_sphere, placed, labels)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.labels)

    def sums(self, values: Floats) -> Floats:
        """Each site's sums, from a row for every individual."""
        return np.column_stack([np.bincount(self.labels, column) for column in values[self.placed].T])

    def distances(self, points: Floats) -> Floats:
        """Points x sites, in great-circle kilometres or in the units of x and y."""
        squares = np.zeros((len(points), len(self)))
        for theirs, ours in zip(points.T, self.points.T, strict=True):
            squares += np.subtract.outer(theirs, ours) ** 2
        straight: Floats = np.sqrt(squares, out=squares)
        if not self.on_sphere:
            return straight
        half_angles: Floats = np.arcsin(np.minimum(straight / 2, 1))
        return 2 * EARTH_RADIUS_KM * half_angles

    def spread_out(self, most: int) -> tuple[Indices, Indices]:
        """At most so many sites, each the farthest from those before; and which is nearest to each site."""
        if len(self) <= most:
            return np.arange(len(self)), np.arange(len(self))
        axes = np.ascontiguousarray(self.points.T)
        chosen = np.zeros(most, np.intp)
        nearest = np.zeros(len(self), np.intp)
        gaps = np.full(len(self), np.inf)
        for number in range(most):
            chosen[number] = site = gaps.argmax()
            squares = np.square(axes - axes[:, site, None]).sum(axis=0)
            nearest[squares < gaps] = number
            np.minimum(gaps, squares, out=gaps)
        return chosen, nearest

    def pooled(self, most: int) -> "Sites":
        """At most so many sites. Those that are left out give their individuals to the nearest."""
        chosen, nearest = self.spread_out(most)
        return Sites(self.points[chosen], self.on_sphere, self.placed, nearest[self.labels])
