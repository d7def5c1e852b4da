"""Is there a gradient? There is if near sites are more alike than the clusters explain.

Clusters and their mixtures are explained in full by a few axes. A gradient is not: each of its axes has a
weaker one behind it, which again varies smoothly from place to place.
"""

from typing import NamedTuple

import numpy as np

from admixk.arrays import Floats, Indices, Singles, group_means, in_parallel, indicators, squared_distances
from admixk.judging.answer.boundary import Sites
from admixk.models.pca.axes import Axes
from admixk.models.pca.covariance import Residuals, Square, bands
from admixk.models.pca.held_out import Fold
from admixk.models.pca.ordination import Ordination
from admixk.models.pca.subsample import Subsample
from admixk.results.answer import MIN_SITES, Test

# The z-score that shows a trend. With less, stocks pass for gradients. With more, faint ones are missed.
MIN_Z = 2.25
# This share of the pairs of sites, the nearest, may be alike only because families spread over both.
NEAR_SHARE = 0.25
# With less precise positions than this, the clumps of several faint stocks blur into a curve.
MIN_PRECISION = 0.8
# A gradient's axes fade, each with over this share of the signal of the last. Mixed sources end at once.
MIN_FADING = 0.2
# The first two axes of a gradient hold at least this share of its structure. Those of many demes hold less.
MIN_SMOOTHNESS = 0.5


class Trend(NamedTuple):
    """A correlation over pairs of sites, and its degrees of freedom."""

    correlation: float
    freedom: int

    @staticmethod
    def of(first: Square, second: Square, freedom: int) -> "Trend":
        """Both are residuals, so neither has a mean to take off."""
        lengths = np.sqrt(_product(first, first) * _product(second, second))
        is_defined = freedom > 0 and lengths > 0
        return Trend(float(_product(first, second) / lengths), freedom) if is_defined else Trend(0.0, 0)

    def test(self, name: str) -> Test:
        return Test("gradient", name, self.correlation * self.freedom**0.5, MIN_Z, effect=self.correlation)


def _product(first: Square, second: Square) -> float:
    """The sum over all cells. Rows are added in double precision, as one long sum would lose digits."""
    return float(np.vecdot(first, second).sum(dtype=np.float64))


def tests_on_map(clusters: Ordination, sites: Sites) -> list[Test]:
    """A gradient is shown if both pass. `clusters` has the axes that K counts."""
    covariance = sites.mean_of_pairs(clusters.axes.matrix)
    neighbours = _beyond_patterns(
        covariance.copy(), sites.distances.copy(), sites.mean(clusters.scores), sites.weights
    )
    # Species need not differ more the further apart they live, which would hide a trend within one.
    main_clusters = sites.mean(indicators(clusters.labels)).argmax(axis=1)
    far_trends = [
        _beyond_near_pairs(covariance, sites, groups).test("distance")
        for groups in (np.zeros_like(main_clusters), main_clusters)
    ]
    return [neighbours.test("neighbours"), max(far_trends, key=lambda test: test.value)]


def tests_without_map(clusters: Ordination, sample: Subsample, sites: Sites) -> list[Test]:
    """A gradient is shown if there are tests, and all pass."""
    axes, replication, threads = sample.axes, sample.replication, sample.markers.threads
    if clusters.n_axes == 0:
        return []

    n_axes = max(replication.n_axes, clusters.n_axes)
    last, following = axes.signals(n_axes + 1)[-2:]
    found = [
        Test("gradient", "sites", float(len(sites.sizes)), MIN_SITES),
        Test("gradient", "precision", _precision(axes, n_axes), MIN_PRECISION),
        Test("gradient", "fading", float(following / last), MIN_FADING),
    ]
    # The last two are costly, and of no use if one has failed already.
    if all(test.passes for test in found):
        smoothness = _smoothness(replication.folds, axes, threads)
        found.append(Test("gradient", "smoothness", smoothness, MIN_SMOOTHNESS))
    if all(test.passes for test in found):
        labels = clusters.labels
        curves = in_parallel(lambda fold: _curve(clusters, labels, fold, sites), replication.folds, threads)
        # The median, so that a locus or two cannot make a curve.
        correlation = float(np.median([curve.correlation for curve in curves]))
        found.append(Trend(correlation, sum(curve.freedom for curve in curves)).test("curve"))
    return found


def _beyond_patterns(covariance: Square, distances: Square, patterns: Floats, weights: Floats) -> Trend:
    """Nearness against the covariance that neither the patterns nor a site's own drift explain.

    Both matrices are overwritten.
    """
    residuals = Residuals(np.column_stack([np.ones(len(patterns)), patterns]) * weights[:, None])
    likeness = residuals.take_from(_scale(covariance, weights))
    distances *= -1
    nearness = residuals.take_from(_scale(distances, weights))
    return Trend.of(likeness, nearness, residuals.freedom)


def _scale(matrix: Square, scales: Floats) -> Square:
    """Multiplies each row and each column by its scale, in place."""
    matrix *= scales.astype(matrix.dtype)
    matrix *= scales.astype(matrix.dtype)[:, None]
    return matrix


def _beyond_near_pairs(covariance: Floats, sites: Sites, groups: Indices) -> Trend:
    """Nearness against covariance within groups of sites, without the nearest pairs."""
    first, second = np.nonzero(np.triu(groups[:, None] == groups, 1))
    if len(first) <= len(groups):
        return Trend(0.0, 0)
    lengths = sites.distances[first, second]
    is_far = lengths > np.quantile(lengths, NEAR_SHARE)
    # The fall is steepest at short distances.
    contrasts = sites.contrasts([covariance, -np.sqrt(sites.distances)], first[is_far], second[is_far])
    return Trend.of(contrasts[:, :1], contrasts[:, 1:], int(is_far.sum()) - len(covariance))


def _curve(clusters: Ordination, labels: Indices, fold: Fold, sites: Sites) -> Trend:
    """Without coordinates, the ordination at the other loci serves as the map for those of the fold."""
    scales = clusters.axes.scales[:, None]
    vectors = fold.vectors[:, : clusters.n_axes]
    # It is turned to match the ordination at all loci.
    scores = vectors @ (vectors.T @ (clusters.scores * scales)) / scales
    places = sites.mean(scores)
    # Scores have errors, so the nearest clump says more of a cluster's member than they do alone.
    centres = group_means(scores, labels)
    clumps = indicators(squared_distances(scores, centres).argmin(axis=1))
    covariance = sites.mean_of_pairs(_scale(fold.matrix.copy(), 1 / clusters.axes.scales))
    distances = np.empty_like(covariance)
    for rows in bands(len(places)):
        distances[rows] = np.sqrt(squared_distances(places[rows], places))
    return _beyond_patterns(
        covariance,
        distances,
        patterns=np.column_stack([places, sites.mean(clumps)]),
        weights=sites.weights * sites.mean(clusters.axes.scales),
    )


def _precision(axes: Axes, n_axes: int) -> float:
    """The share of the first axis's variance that is not noise (Paul 2007)."""
    signal = axes.signals(n_axes)[0] / axes.noise_means[n_axes - 1]
    aspect_ratio = axes.aspect_ratios[n_axes - 1]
    return float((1 - aspect_ratio / signal**2) / (1 + aspect_ratio / signal))


def _smoothness(folds: list[Fold], axes: Axes, threads: int | None) -> float:
    """The share of all structure that lies in the first two axes, however faint each later one is.

    The folds' noise is independent, so their covariances agree only in the structure. The product of two
    then measures the sum of all axes' squared signals.
    """
    residuals = Residuals(axes.scales[:, None])

    def sum_of_squares(matrix: Singles) -> float:
        rest = residuals.take_from(matrix.copy())
        return _product(rest, rest)

    parts = [fold.matrix for fold in folds]
    whole = parts[0].copy()
    for part in parts[1:]:
        whole += part
    positions = (axes.vectors[:, :2] * np.sqrt(axes.signals(2))).astype(np.float32)
    matrices = [positions @ positions.T.copy(), whole, *parts]
    in_leading, in_whole, *in_parts = in_parallel(sum_of_squares, matrices, threads)
    total = (in_whole - sum(in_parts)) * len(parts) / (len(parts) - 1)
    return float(in_leading / max(total, in_leading, 1e-300))
