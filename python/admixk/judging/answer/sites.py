"""The places where individuals were sampled, which are the units of the tests for a gradient.

Individuals of one site share its drift, and some are relatives. Taken one by one, they would make a gradient
of any sample.
"""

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
from admixk.notes import Note
from admixk.results.answer import SiteKind

# Individuals are of one site if they lie within about this share of the sample's extent. With less, a family
# is spread over several sites. With more, a gradient within one part of the range has too few.
SITE_EXTENT = 0.02
# Neighbouring sites are then joined until this many are left, as single individuals are too noisy.
MAX_SITES = 60
# Fewer sites along a gradient cannot be told from as many populations.
MIN_SITES = 8


def are_mapped(kind: SiteKind, n_sites: int) -> bool:
    """Whether enough sites have coordinates to show a gradient."""
    return kind == "coordinates" and n_sites >= MIN_SITES


@dataclass(frozen=True, eq=False)
class Sites:
    """Groups of the judged individuals.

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
        distances, notes = _distances(individuals, rows)
        if distances is not None:
            return Sites("coordinates", _join_neighbours(distances), distances), notes
        if populations.max(initial=0) > 0:
            return Sites("populations", populations), notes
        return Sites("individuals", np.arange(len(rows))), notes

    @property
    def are_mapped(self) -> bool:
        return are_mapped(self.kind, len(self.sizes))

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


def _distances(individuals: pl.DataFrame, rows: Indices) -> tuple[Floats | None, list[Note]]:
    coordinates, notes = Coordinates.find(individuals)
    if coordinates is None:
        return None, notes
    coordinates = coordinates.take(rows)
    n_located = int(coordinates.known.sum())
    if n_located < MIN_INDIVIDUALS:
        fault = Fault(f"only {n_located} individuals have both them and calls.", allows_map=True)
        return None, [*notes, fault.note()]
    if coordinates.is_one_spot:
        fault = Fault("they are the same for every individual that was judged.", allows_map=True)
        return None, [*notes, fault.note()]
    return coordinates.distances(), notes


def _join_neighbours(distances: Floats) -> Indices:
    from scipy.spatial.distance import squareform

    located = np.flatnonzero(np.isfinite(distances.diagonal()))
    pairs = squareform(distances[np.ix_(located, located)], checks=False)
    labels = np.full(len(distances), NO_GROUP)
    labels[located] = renumbered(join_neighbours(pairs, MAX_SITES, "average", SITE_EXTENT))
    return labels
