"""The shape of the ordination: clumps, straight mixtures between sources, or the arch of a gradient."""

from dataclasses import dataclass

import numpy as np

from admixk.arrays import Floats, Indices
from admixk.diagnosis.likeness import Likeness, indicators

# A corner lies between two others if their squared distance is this share of the sum of its own to
# them. That share is 0.5 for sources that drifted apart, and 1 along a chain of demes.
BETWEEN = 0.72
# A gap is this many times the usual step between small groups, and this share of the distance across it.
GAP = (3.0, 0.35)
MOST_PIECES = 7


@dataclass(frozen=True)
class Shape:
    """Attributes:
    arch: In standard errors, how much more alike neighbours in the ordination are than mixtures
        of sources would be. Mixing is linear, and a gradient bends.
    chain: The median, over the corners, of the share that `BETWEEN` describes.
    links: The corners that lie between two others.
    gap: The widest gap between large groups, as a multiple of what counts as one.
    pieces: The groups that it and any wider gaps separate, if it counts.
    """

    arch: float = 0.0
    chain: float = 0.0
    links: int = 0
    gap: float = 0.0
    pieces: Indices | None = None


def measure(likeness: Likeness) -> Shape:
    from scipy.spatial.distance import cdist

    if likeness.n_axes == 0:
        return Shape()
    scores = likeness.scores
    arch = likeness.autocorrelation(likeness.explained, cdist(scores, scores))
    members = indicators(likeness.clumps(min(max(likeness.n // 6, 10), 40)))
    sizes = members.sum(axis=0)
    centres = members.T @ scores / sizes[:, None]
    # The smallest groups are outliers, or the few hybrids that would bridge a gap.
    is_large = sizes >= min(max(3, 0.4 * sizes.mean()), np.median(sizes))
    centres, sizes = centres[is_large], sizes[is_large]
    shares = _betweenness(centres[_corners(centres, likeness.n_axes + 1)])
    gap, pieces = _widest_gap(centres, sizes)
    labels = pieces[cdist(scores, centres).argmin(axis=1)] if gap > 1 else None
    return Shape(arch, float(np.median(shares)), int((shares > BETWEEN).sum()), gap, labels)


def _corners(points: Floats, count: int) -> list[int]:
    """Each is the point farthest from the span of those before it."""
    rest, corners = np.column_stack([points, np.full(len(points), np.abs(points).max() + 1e-12)]), []
    for _ in range(min(count, len(points))):
        corners.append(int(np.square(rest).sum(axis=1).argmax()))
        direction = rest[corners[-1]] / max(np.linalg.norm(rest[corners[-1]]), 1e-300)
        rest -= np.outer(rest @ direction, direction)
    return sorted(set(corners))


def _betweenness(corners: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    squares, shares = cdist(corners, corners, "sqeuclidean") + 1e-300, np.zeros(len(corners))
    for corner, row in enumerate(squares if len(corners) > 2 else []):
        near = row.argsort()[1:5]
        legs = row[near]
        # With one leg much the longer, any corner would seem to lie between.
        is_even = np.maximum.outer(legs, legs) < 4 * np.minimum.outer(legs, legs)
        shares[corner] = (squares[np.ix_(near, near)] / np.add.outer(legs, legs) * is_even).max()
    return shares


def _widest_gap(centres: Floats, sizes: Floats) -> tuple[float, Indices]:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import pdist, squareform

    squares, best = pdist(centres, "sqeuclidean"), (0.0, np.zeros(len(centres), np.intp))
    tree = linkage(squares, "single") if len(centres) > 1 else np.empty((0, 4))
    for count in range(2, min(MOST_PIECES + 1, len(centres) // 2)):
        pieces = (fcluster(tree, count, "maxclust") - 1).astype(np.intp)
        # Small pieces are outliers. The gap must part two large ones.
        is_large = (np.bincount(pieces, sizes) >= max(5, 0.04 * sizes.sum()))[pieces]
        across = (pieces[:, None] != pieces) & is_large[:, None] & is_large
        if across.any():
            width, steps = squareform(squares)[across], tree[: 1 - count, 2]
            gap = width.min() / max(GAP[0] * np.quantile(steps, 0.8), GAP[1] * width.mean(), 1e-300)
            best = max(best, (float(gap), pieces), key=lambda found: found[0])
    return best
