"""Is there a boundary? There is if a split that K counts is more abrupt than a gradient would make it."""

import numpy as np

from admixk.arrays import Floats
from admixk.judging.answer.sites import MIN_SITES, Sites
from admixk.models.pca.ordination import STRAY_SHARE, Ordination, Split, gap_width, smaller_side
from admixk.results.answer import Test

# A split is a boundary if a gradient leaves this share of it unexplained. With less, unevenly sampled
# gradients have boundaries. With more, stocks with some migrants have none.
MIN_UNEXPLAINED = 0.55
# An axis with this kurtosis rests on about a tenth of the sample. A gradient's rests on both of its ends.
MIN_KURTOSIS = 8.0


def tests(ordination: Ordination, n_cluster_axes: int, sites: Sites) -> list[Test]:
    """A boundary is shown if any passes."""
    splits = ordination.splits[:n_cluster_axes]
    found = [Test("boundary", "gap", widest_gap(splits, sites.between_individuals), MIN_UNEXPLAINED)]
    if sites.are_mapped:
        covariance = sites.mean_of_pairs(ordination.axes.matrix)
        jump = max((_jump(covariance, split, sites) for split in splits), default=0.0)
        found.append(Test("boundary", "jump", jump, MIN_UNEXPLAINED))
    scores = ordination.scores[:, :n_cluster_axes]
    squares = np.square(scores - scores.mean(axis=0))
    kurtosis = np.square(squares).mean(axis=0) / np.square(squares.mean(axis=0))
    return [*found, Test("boundary", "minority", float(kurtosis.max()), MIN_KURTOSIS)]


def widest_gap(splits: list[Split], distances: Floats | None) -> float:
    return max((_gap(split, distances) for split in splits if split.is_between_populations), default=0.0)


def _gap(split: Split, distances: Floats | None) -> float:
    """The share of the way across a split that is empty, of that which a gradient would fill.

    Ground that was not sampled leaves a gap in any gradient, so only a wider one argues for a boundary.
    """
    gap_of_gradient = 2 * STRAY_SHARE if distances is None else _gap_on_map(distances, split)
    return max(split.gap - gap_of_gradient, 0) / max(1 - gap_of_gradient, 1e-9)


def _gap_on_map(distances: Floats, split: Split) -> float:
    is_located = np.isfinite(distances.diagonal()[split.members])
    members, is_second = split.members[is_located], split.is_second[is_located]
    if smaller_side(is_second) < 2:
        return 0.0
    squared = np.square(distances[np.ix_(members, members)])
    # This difference is linear in the position along the line between the two sides' centres.
    positions = squared[:, ~is_second].mean(axis=1) - squared[:, is_second].mean(axis=1)
    between_centres = positions[is_second].mean() - positions[~is_second].mean()
    return float(max(gap_width(positions, is_second), 0) / between_centres) if between_centres > 0 else 0.0


def _jump(covariance: Floats, split: Split, sites: Sites) -> float:
    """The share of the divergence across a split that distance does not explain (Hausdorf & Hennig 2020).

    Divergence between sites is fitted as a jump, plus a rising, concave function of distance, which is what
    stepping stones give. That function can carry the slope within each side across the space between them,
    but cannot make up for a slope that is not there.
    """
    from scipy.optimize import nnls

    votes = np.zeros((len(sites.labels), 2))
    votes[split.members, split.is_second.astype(int)] = 1
    shares = sites.mean(votes)
    involved = np.flatnonzero(shares.sum(axis=1) > 0.5)
    sides = shares.argmax(axis=1)
    first, second = involved[np.array(np.triu_indices(len(involved), 1))]
    is_across = sides[first] != sides[second]
    if len(involved) < MIN_SITES or not is_across.any() or not split.is_between_populations:
        return 0.0
    curves = [sites.distances, np.log(np.maximum(sites.distances / sites.distances[first, second].min(), 1))]
    # Apart from the sites' own effects, f2 is minus twice the covariance.
    columns = sites.contrasts(
        [-2 * covariance, np.not_equal.outer(sides, sides) * 1.0, *curves], first, second
    )
    (jump, *slopes), _ = nnls(columns[:, 1:], columns[:, 0])
    by_distance = np.dot(slopes, [curve[first, second][is_across].mean() for curve in curves])
    return float(jump / max(jump + by_distance, 1e-300))
