"""Sampling sites, and the tests for a boundary between the clusters, which allow for where the sites lie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from admixk.arrays import Floats, Indices, renumbered
from admixk.data.groups import NO_GROUP
from admixk.geo.coordinates import Coordinates, Fault
from admixk.geo.sites import join_neighbours
from admixk.models.pca.covariance import Square
from admixk.models.pca.held_out import MIN_INDIVIDUALS
from admixk.models.pca.ordination import STRAY_SHARE, Ordination, Split, gap_width, smaller_side
from admixk.notes import Note
from admixk.results.answer import MIN_SITES, SiteKind, Test

# Individuals are of one site if they lie within about this share of the sample's extent. With less, a family
# is spread over several sites. With more, a gradient within one part of the range has too few.
SITE_EXTENT = 0.02
# Neighbouring sites are then joined until this many are left, as single individuals are too noisy.
MAX_SITES = 60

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


def tests(ordination: Ordination, n_cluster_axes: int, sites: Sites, is_mapped: bool) -> list[Test]:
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
