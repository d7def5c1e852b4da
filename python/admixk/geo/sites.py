"""Pooling individuals into sites."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from admixk.arrays import Floats, Indices
from admixk.geo.coordinates import Coordinates, distances_between

Linkage = Literal["ward", "complete", "average"]


@dataclass(frozen=True, eq=False)
class Sites:
    """The distinct places of the individuals, in an order that does not depend on theirs.

    Attributes:
        points: As `Coordinates.cartesian` gives them, so the many ways to write a pole are one site.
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
        """Cartesian points x sites, in great-circle kilometres or in the units of x and y."""
        return distances_between(points, self.points, self.on_sphere)

    def spread_out(self, most: int, within: float = 0) -> tuple[Indices, Indices]:
        """At most so many sites, each the farthest from those before; and which is nearest to each site.

        No more are chosen once every site is `within` this of one, in the units of `points`.
        """
        if len(self) <= most:
            return np.arange(len(self)), np.arange(len(self))
        axes = np.ascontiguousarray(self.points.T)
        chosen: list[int] = []
        nearest = np.zeros(len(self), np.intp)
        gaps = np.full(len(self), np.inf)
        while len(chosen) < most and gaps.max() > within**2:
            site = int(gaps.argmax())
            squares = np.square(axes - axes[:, site, None]).sum(axis=0)
            nearest[squares < gaps] = len(chosen)
            np.minimum(gaps, squares, out=gaps)
            chosen.append(site)
        return np.array(chosen, np.intp), nearest

    def pooled(self, most: int) -> "Sites":
        """The sites of `spread_out`. Those that are left out give their individuals to the nearest."""
        chosen, nearest = self.spread_out(most)
        return Sites(self.points[chosen], self.on_sphere, self.placed, nearest[self.labels])


def group_points(points: Floats, most: int, method: Linkage = "ward") -> Indices:
    """Each point's group, numbered from 0, among at most `most` compact ones. Equal points stay together.

    The groups follow the gaps between points, unlike those of `Sites.pooled`, but take memory as n squared.
    """
    distinct, labels = np.unique(points, axis=0, return_inverse=True)
    return labels if len(distinct) <= most else join_neighbours(points, most, method)


def join_neighbours(points: Floats, most: int, method: Linkage, share: float = 0) -> Indices:
    """Join the nearest groups until at most `most` are left, and none are within this share of the extent.

    `points` may also be a condensed matrix of distances. The groups are numbered from 0.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    tree = linkage(points, method)
    heights = tree[:, 2]
    cut = max(share * heights[-1], heights[-most] if len(heights) >= most else 0)
    return fcluster(tree, cut, "distance").astype(np.intp) - 1
