"""With coordinates: whether there is a gradient in space, and a jump that distance does not explain."""

from dataclasses import dataclass

import numpy as np

from admixk.arrays import Floats, Indices
from admixk.diagnosis.likeness import Likeness, indicators, nearest

MOST_PAIRS = 20_000
MOST_GROUPS = 5
# Quantiles of distance at which the curve of divergence may bend.
KNOTS = (0.02, 0.08, 0.2, 0.5, 1)


@dataclass(frozen=True)
class Landscape:
    """Attributes:
    gradient: In standard errors, how much more alike neighbours in space are than sources and
        their mixtures explain.
    jump: The share of the explained divergence that needs a jump at the best boundary.
    jump_size: The jump's share of the divergence across that boundary.
    sides: Each individual's side of it.
    extent: The distance between two of a cluster, over that to the nearest other cluster.
    """

    gradient: float
    jump: float = 0.0
    jump_size: float = 0.0
    sides: Indices | None = None
    extent: float = np.inf


def measure(likeness: Likeness, distances: Floats, pieces: Indices | None) -> Landscape:
    n, n_axes, patterns = likeness.n, likeness.n_axes, likeness.explained
    if 0 < n_axes <= 4:
        # Where ancestry follows place, its local average knows it better than a noisy axis does.
        patterns = np.hstack(
            [
                patterns,
                nearest(distances, n // 12) @ likeness.scores[:, :3] / likeness.scores.std() / np.sqrt(n),
            ]
        )
    gradient = likeness.autocorrelation(patterns, distances)
    if n_axes == 0:
        return Landscape(gradient)
    # Each takes its neighbours' side. Its own noise would sort it, and make a jump at any boundary.
    near = nearest(distances, max(n // 12, 4))
    counts = range(2, min(n_axes + 1, MOST_GROUPS) + 1)
    candidates = [(near @ indicators(likeness.clumps(count))).argmax(axis=1) for count in counts]
    jump, size, sides = _best_jump(
        likeness.gram, distances, candidates + ([] if pieces is None else [pieces])
    )
    clumps = likeness.clumps(n_axes + 1)
    is_same = clumps[:, None] == clumps
    apart = np.median(np.where(is_same, np.inf, distances).min(axis=1))
    return Landscape(
        gradient, jump, size, sides, float(np.median(distances[is_same]) / apart) if apart else np.inf
    )


def _best_jump(
    gram: Floats, distances: Floats, candidates: list[Indices]
) -> tuple[float, float, Indices | None]:
    """Fits divergence as a rising, concave function of distance, with and without a jump.

    Stepping stones give such a function in one dimension or two. It can carry the slope within patches
    across the space between them, but cannot make up for a slope that is not there.
    """
    from scipy.optimize import nnls

    first, second = np.triu_indices(len(gram), 1)
    drawn = np.random.default_rng(0).permutation(len(first))[:MOST_PAIRS]
    first, second = first[drawn], second[drawn]
    lengths = distances[first, second]
    if not lengths.any():
        return 0.0, 0.0, None
    knots = np.unique(np.quantile(lengths[lengths > 0], KNOTS))
    # Near pairs tell a jump from a slope, and far ones would outnumber them.
    weights = 1 / (lengths + max(np.quantile(lengths, 0.2), knots[0]))

    def pairs(matrix: Floats) -> Floats:
        """Without each individual's own effect, which holds its noise and its nearness to an edge."""
        n, sums = len(matrix), matrix.sum(axis=1) - matrix.diagonal()
        centred: Floats = matrix[first, second] - (sums[first] + sums[second] - sums.sum() / (n - 1)) / (
            n - 2
        )
        return centred * weights

    divergence, ramps = (
        pairs(-2 * gram),
        np.column_stack([pairs(np.minimum(distances, knot)) for knot in knots]),
    )
    without = nnls(ramps, divergence)[1] ** 2
    best: tuple[float, float, Indices | None] = (0.0, 0.0, None)
    for sides in candidates:
        across = sides[:, None] != sides
        slopes, misfit = nnls(np.column_stack([ramps, pairs(1.0 * across)]), divergence)
        explained = float(divergence @ divergence) - misfit**2
        if (
            across.any()
            and explained > 0
            and (best[2] is None or (without - misfit**2) / explained > best[0])
        ):
            by_distance = np.minimum(distances[across][:, None], knots).mean(axis=0) @ slopes[:-1]
            best = (
                max(without - misfit**2, 0) / explained,
                slopes[-1] / max(slopes[-1] + by_distance, 1e-300),
                sides,
            )
    return best
