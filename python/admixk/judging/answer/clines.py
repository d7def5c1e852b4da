"""Sampling sites, and the tests among them for a gradient and for a boundary between the clusters.

There is a gradient if near sites are more alike than the clusters explain. Clusters and their mixtures are
explained in full by a few axes. A gradient is not: each of its axes has a weaker one behind it, which again
varies smoothly from place to place.

There is a boundary if a split is more abrupt than a gradient would make it, given where the sites lie.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import (
    Floats,
    Indices,
    Singles,
    group_means,
    in_parallel,
    indicators,
    renumbered,
    squared_distances,
)
from admixk.data.groups import NO_GROUP
from admixk.geo.coordinates import Coordinates, Fault
from admixk.geo.sites import join_neighbours
from admixk.models.pca.axes import Axes
from admixk.models.pca.covariance import Residuals, Square, bands
from admixk.models.pca.held_out import MIN_INDIVIDUALS, Fold
from admixk.models.pca.ordination import STRAY_SHARE, Ordination, Split, gap_width, smaller_side
from admixk.models.pca.subsample import Subsample
from admixk.notes import Note
from admixk.results.answer import MIN_SITES, SiteKind, Test

# Individuals are of one site if they lie within about this share of the sample's extent. With less, a family
# is spread over several sites. With more, a gradient within one part of the range has too few.
SITE_EXTENT = 0.02
# Neighbouring sites are then joined until this many are left, as single individuals are too noisy.
MAX_SITES = 60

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

# A split is a boundary if a gradient leaves this share of it unexplained. With less, unevenly sampled
# gradients have boundaries. With more, stocks with some migrants have none.
MIN_UNEXPLAINED = 0.55
# An axis with this kurtosis rests on about a tenth of the sample. A gradient's rests on both of its ends.
MIN_KURTOSIS = 8.0


@dataclass(frozen=True, eq=False)
class Sites:
    """The places where individuals were sampled, which are the units of the tests for a gradient.

    Individuals of one site share its drift, and some are relatives. Taken one by one, they would make a
    gradient of any sample.

    Attributes:
        labels: Each individual's site, or `NO_GROUP`.
        between_individuals: With coordinates, the distances. They are NaN for an individual without any.
    """

    kind: SiteKind
    labels: Indices
    between_individuals: Floats | None = None

    @staticmethod
    def of(individuals: pl.DataFrame, rows: Indices, populations: Indices) -> tuple["Sites", list[Note]]:
        """By coordinates, or else the `populations`, or else each individual. Notes say what was wrong."""
        coordinates, notes = usable_coordinates(individuals, rows)
        if coordinates:
            distances = coordinates.take(rows).distances()
            return Sites("coordinates", _join_neighbours(distances), distances), notes
        if populations.max(initial=0) > 0:
            return Sites("populations", populations), notes
        return Sites("individuals", np.arange(len(rows))), notes

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.labels[self.labels != NO_GROUP])

    @cached_property
    def weights(self) -> Floats:
        """A larger site has less noise, but no less drift of its own."""
        weights: Floats = np.sqrt(self.sizes / (self.sizes + np.median(self.sizes)))
        return weights

    @cached_property
    def distances(self) -> Floats:
        assert self.between_individuals is not None
        return self.mean_of_pairs(np.nan_to_num(self.between_individuals))

    def mean(self, values: Floats) -> Floats:
        """Sites x columns, from individuals x columns."""
        return values if self.kind == "individuals" else self._averaging @ values

    def mean_of_pairs(self, matrix: Square) -> Square:
        """Sites x sites, from a symmetric matrix of individuals."""
        if self.kind == "individuals":
            return matrix
        return (self._averaging @ matrix @ self._averaging.T).astype(matrix.dtype)

    def contrasts(self, matrices: list[Floats], first: Indices, second: Indices) -> Floats:
        """Pairs x matrices: the weighted entries of those pairs of sites, less each site's own effect.

        A site at the edge is far from all others, and one that lost diversity is unlike all others.
        """
        weights = (self.weights[first] * self.weights[second])[:, None]
        entries = np.column_stack([matrix[first, second] for matrix in matrices]) * weights
        identity = np.eye(len(self.sizes))
        design = (identity[first] + identity[second]) * weights
        contrasts: Floats = entries - design @ np.linalg.lstsq(design, entries)[0]
        return contrasts

    @cached_property
    def _averaging(self) -> Floats:
        shares: Floats = (self.labels == np.arange(len(self.sizes))[:, None]) / self.sizes[:, None]
        return shares


def usable_coordinates(individuals: pl.DataFrame, rows: Indices) -> tuple[Coordinates | None, list[Note]]:
    """Those of all individuals, if enough of `rows` have some that differ. Notes say what was wrong."""
    coordinates, notes = Coordinates.find(individuals)
    if coordinates is None:
        return None, notes
    n_located = int(coordinates.known[rows].sum())
    if n_located < MIN_INDIVIDUALS:
        fault = f"only {n_located} individuals have both them and calls."
    elif coordinates.take(rows).is_one_spot:
        fault = "they are the same for every individual that was used."
    else:
        return coordinates, notes
    return None, [*notes, Fault(fault, allows_map=True).note()]


def _join_neighbours(distances: Floats) -> Indices:
    from scipy.spatial.distance import squareform

    located = np.flatnonzero(np.isfinite(distances.diagonal()))
    pairs = squareform(distances[np.ix_(located, located)], checks=False)
    labels = np.full(len(distances), NO_GROUP)
    labels[located] = renumbered(join_neighbours(pairs, MAX_SITES, "average", SITE_EXTENT))
    return labels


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


def boundary_tests(ordination: Ordination, n_cluster_axes: int, sites: Sites, is_mapped: bool) -> list[Test]:
    """Whether a split that K counts is more abrupt than a gradient would make it. Any one may pass."""
    splits = ordination.splits[:n_cluster_axes]
    found = [Test("boundary", "gap", widest_gap(splits, sites.between_individuals), MIN_UNEXPLAINED)]
    if is_mapped:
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
