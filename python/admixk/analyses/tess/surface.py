"""Kriged ancestry on a grid that covers the sampled region, and its contours."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.analyses.tess.kriging import Kriging
from admixk.arrays import Floats
from admixk.files import wide_ancestry
from admixk.geo.coordinates import Coordinates
from admixk.geo.land import is_land
from admixk.geo.projection import MapProjection

# These are judgements of what looks well and claims little, as shares of the sites' longer side.
# The sampled region reaches this far beyond the sites.
BUFFER = 0.06
# It also has the gaps between sites into which no disc of this radius fits.
GAP_RADIUS = 0.2
# The coasts are good to 1-2 km, so the sea is not masked among sites that span fewer km than this.
MIN_MASKED_SIDE = 60
# The proportions at which the contours lie. At the first, a cluster need only be the largest.
LEVELS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9)


class Zone(NamedTuple):
    """Where a cluster is the largest, and has at least `level`. A shape is an outer ring and its holes."""

    cluster: int
    level: float
    shapes: list[list[Floats]]


@dataclass(frozen=True, eq=False)
class Surface:
    """Ancestry on a grid of equal-area cells.

    Attributes:
        x, y: The centres of its columns and rows, in the units of `projection`.
        q: Rows x columns x clusters. It goes on a little beyond the region, and is NaN further out.
        depth: How far each cell is inside the sampled region, in cells. It is negative outside.
        on_land: Which cells are on land, or None if the sea is not masked.
        range, nugget: Those of the kriging.
    """

    projection: MapProjection
    x: Floats = field(repr=False)
    y: Floats = field(repr=False)
    q: Floats = field(repr=False)
    depth: Floats = field(repr=False)
    on_land: NDArray[np.bool_] | None = field(repr=False)
    range: float
    nugget: float

    @staticmethod
    def of(kriging: Kriging, coordinates: Coordinates, cells: int, land: bool | None) -> "Surface":
        projection = MapProjection.fitting(coordinates)
        places = np.unique(coordinates.points, axis=0)
        sites = projection.forward(places)
        side = np.ptp(sites, axis=0).max()
        step = side * (1 + 2 * BUFFER) / cells
        room = GAP_RADIUS * side + 2 * step
        x, y = (np.arange(axis.min() - room, axis.max() + room + step, step) for axis in sites.T)
        grid = np.stack(np.meshgrid(x, y), axis=2)
        depth = _depth(grid / step, sites / step, side / step)

        # Contours are drawn between cells, so they need those just outside the region too.
        is_near = depth > -3
        points = projection.inverse(grid[is_near])
        q = np.full((*depth.shape, kriging.coefficients.shape[1]), np.nan)
        q[is_near] = kriging.predict(points)
        is_off_earth = np.abs(projection.forward(points) - grid[is_near]).max(axis=1) > step / 2
        depth[is_near] = np.where(is_off_earth, -1, depth[is_near])

        if land is None:
            # Most sites of a marine species are at sea.
            land = projection.on_sphere and side >= MIN_MASKED_SIDE and is_land(places).mean() > 0.5
        on_land = None
        if land and projection.on_sphere:
            on_land = np.zeros(depth.shape, bool)
            on_land[is_near] = is_land(points)
        return Surface(projection, x, y, q, depth, on_land, kriging.range, kriging.nugget)

    @property
    def cells(self) -> pl.DataFrame:
        """A row per cell that is not masked: its coordinates, then `cluster_1`, `cluster_2` and so on."""
        rows, columns = np.nonzero((self.depth > 0) & (True if self.on_land is None else self.on_land))
        points = self.projection.inverse(np.column_stack([self.x[columns], self.y[rows]]))
        names = Coordinates(points, self.projection.on_sphere).names
        return wide_ancestry(pl.DataFrame(points, names, orient="row"), self.q[rows, columns])

    def zones(self, mask_sea: bool = True) -> Iterator[Zone]:
        """The nested zones of each cluster, the widest first, in the units of the projection."""
        q = np.nan_to_num(self.q)
        # Proportions change by about a hundredth from cell to cell, so this puts the edges on one scale.
        inside = self.depth / 100
        if mask_sea and self.on_land is not None:
            inside = np.minimum(inside, np.where(self.on_land, 1, -1) * np.abs(inside).clip(max=0.005))
        for cluster in range(q.shape[2]):
            own = q[..., cluster]
            lead = own - np.delete(q, cluster, axis=2).max(axis=2, initial=0)
            # The first of equal clusters leads.
            lead += 1e-9 * (q[..., :cluster].max(axis=2, initial=0) < own)
            for level in LEVELS:
                heights = np.minimum(np.minimum(lead, own - level), inside)
                if heights.max() <= 0:
                    break
                yield Zone(cluster + 1, level, self._shapes_above_zero(heights))

    def _shapes_above_zero(self, heights: Floats) -> list[list[Floats]]:
        from contourpy import contour_generator

        filled: Any = contour_generator(self.x, self.y, heights, fill_type="OuterOffset").filled(0, np.inf)
        return [np.split(points, ring_starts[1:-1]) for points, ring_starts in zip(*filled, strict=True)]


def _depth(grid: Floats, sites: Floats, side: float) -> Floats:
    """Each cell's distance inside the edge of the sampled region. Everything is in cells."""
    from scipy.ndimage import distance_transform_edt, gaussian_filter
    from scipy.spatial import KDTree

    # The region grows by the gaps' radius and shrinks back, all but its buffer, which closes the gaps.
    radius = GAP_RADIUS * side
    to_site, _ = KDTree(sites).query(grid)
    from_outside = distance_transform_edt(np.asarray(to_site) < radius)
    # Blurring hides the steps of the cells, but must not lose a lone site.
    depth: Floats = np.maximum(gaussian_filter(from_outside - radius, 1.5), -to_site) + BUFFER * side
    return depth
