"""Ancestry between the sites, by universal kriging with an exponential covariance."""

from dataclasses import dataclass

import numpy as np

from admixk.arrays import Floats, locus_batches
from admixk.geo.coordinates import Coordinates
from admixk.geo.projection import MapProjection
from admixk.geo.sites import Sites
from admixk.models.numerics import one_blas_thread

# Beyond this many sites, neighbours are pooled. The surface then takes about a second.
MAX_SITES = 1000
# The default range, as a share of the largest distance between sites.
RANGE_SHARE = 0.25
# The nuggets among which leave-one-out chooses, relative to the field's variance.
NUGGETS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
# A judgement: the trend leaves out a direction in which the sites spread less than this share of their most.
MIN_SPREAD = 0.05


@dataclass(frozen=True, eq=False)
class Kriging:
    """One linear predictor for all clusters, so that its predictions sum to one.

    Attributes:
        centre, directions: These turn projected points into the trend's terms.
        coefficients: For each site and then each term of the trend, x clusters.
    """

    sites: Sites
    projection: MapProjection
    centre: Floats
    directions: Floats
    range: float
    nugget: float
    coefficients: Floats

    @staticmethod
    @one_blas_thread()
    def fit(coordinates: Coordinates, q: Floats, range: float | None, nugget: float | None) -> "Kriging":
        """Every individual must have coordinates and ancestry."""
        sites = Sites.of(coordinates).pooled(MAX_SITES)
        sizes = sites.sizes
        projection = MapProjection.fitting(coordinates)
        points = sites.sums(projection.forward(coordinates.points)) / sizes[:, None]
        centre = points.mean(axis=0)
        _, spreads, axes = np.linalg.svd(points - centre, full_matrices=False)
        is_wide = spreads > MIN_SPREAD * spreads[0]
        directions = axes[is_wide].T / spreads[is_wide]
        trend = np.column_stack([np.ones(len(sites)), (points - centre) @ directions])

        distances = sites.distances(sites.points)
        range = range or RANGE_SHARE * float(distances.max())
        n_terms = trend.shape[1]
        system = np.block([[np.exp(-distances / range), trend], [trend.T, np.zeros((n_terms, n_terms))]])
        # The mean of a site's individuals, with its share of the nugget, stands for them exactly.
        means = sites.sums(q) / sizes[:, None]
        fits = []
        for candidate in NUGGETS if nugget is None else [nugget]:
            inverse = np.linalg.inv(system + np.diag(np.append(candidate / sizes, np.zeros(n_terms))))
            coefficients = inverse[:, : len(sites)] @ means
            # A site's error when it is left out needs no second fit. If the trend rests on it, there is none.
            precisions = inverse.diagonal()[: len(sites), None]
            errors = coefficients[: len(sites)] / np.where(precisions > 1e-9, precisions, np.inf)
            fits.append((np.square(errors).sum(), candidate, coefficients))
        _, nugget, coefficients = min(fits, key=lambda fit: fit[:2])
        return Kriging(sites, projection, centre, directions, range, nugget, coefficients)

    @one_blas_thread()
    def predict(self, points: Floats, clip: bool = True) -> Floats:
        """Points x clusters. With `clip`, negative proportions become zero and the rest are scaled."""
        cartesian = Coordinates(points, self.sites.on_sphere).cartesian()
        of_sites, (level, *slopes) = np.split(self.coefficients, [len(self.sites)])
        q: Floats = level + (self.projection.forward(points) - self.centre) @ self.directions @ np.array(
            slopes
        )
        for rows in locus_batches(len(points), len(self.sites)):
            q[rows] += np.exp(self.sites.distances(cartesian[rows]) / -self.range) @ of_sites
        if clip:
            q = q.clip(min=0)
            q /= q.sum(axis=1, keepdims=True)
        return q
