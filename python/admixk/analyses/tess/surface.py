"""Ancestry between the sites: kriged, on a grid that covers the sampled region, and drawn on a map."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats, locus_batches
from admixk.errors import counted
from admixk.files import wide_ancestry
from admixk.geo.coordinates import Coordinates
from admixk.geo.land import is_land
from admixk.geo.projection import MapProjection
from admixk.geo.sites import Sites
from admixk.models.numerics import one_blas_thread
from admixk.plot.basemap import LAND_ORDER, ROUGH_COAST_SIDE, Basemap
from admixk.plot.style import BLACK, FONT_SIZE, MAX_LEGEND_ROWS, cluster_colour, shortened, spaced_ticks
from admixk.results.clusters import ClusterStyle

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Beyond this many sites, neighbours are pooled. The surface then takes about a second.
MAX_SITES = 1000
# The default range, as a share of the largest distance between sites.
RANGE_SHARE = 0.25
# The nuggets among which leave-one-out chooses, relative to the field's variance.
NUGGETS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
# The trend leaves out a direction in which the sites spread less than this share of their most, as across
# a transect, where its slope would be wild.
MIN_SPREAD = 0.05

# The sampled region reaches this share of the sites' longer side beyond them.
BUFFER = 0.06
# It also has the gaps between sites into which no disc of this radius fits.
GAP_RADIUS = 0.2
# The proportions at which the contours lie. At the first, a cluster need only be the largest.
LEVELS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9)
# The share of a cluster's colour at each level; the rest is white.
STRENGTHS = np.linspace(0.3, 0.95, len(LEVELS))
# The usual sea would pass for the first cluster's palest shade.
GREY_SEA = "#E9EBEC"
# In inches, as its text has one size on any map: the key's width, a row's height, and the gap from the map.
KEY_WIDTH = 0.7
KEY_ROW = 0.135
KEY_GAP = 0.16


class Kriging:
    """Universal kriging with an exponential covariance. All clusters share it, so predictions sum to one.

    Attributes:
        centre, directions: These turn projected points into the trend's terms.
        coefficients: For each site and then each term of the trend, x clusters.
    """

    @one_blas_thread()
    def __init__(
        self, coordinates: Coordinates, q: Floats, range: float | None, nugget: float | None
    ) -> None:
        """Every individual must have coordinates and ancestry."""
        self.sites = sites = Sites.of(coordinates).pooled(MAX_SITES)
        sizes = sites.sizes
        self.projection = MapProjection.fitting(coordinates)
        points = sites.sums(self.projection.forward(coordinates.points)) / sizes[:, None]
        self.centre = points.mean(axis=0)
        _, spreads, axes = np.linalg.svd(points - self.centre, full_matrices=False)
        is_wide = spreads > MIN_SPREAD * spreads[0]
        self.directions = axes[is_wide].T / spreads[is_wide]
        trend = np.column_stack([np.ones(len(sites)), (points - self.centre) @ self.directions])

        distances = sites.distances(sites.points)
        self.range = range or RANGE_SHARE * float(distances.max())
        n_terms = trend.shape[1]
        system = np.block([[np.exp(-distances / self.range), trend], [trend.T, np.zeros((n_terms, n_terms))]])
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
        _, self.nugget, self.coefficients = min(fits, key=lambda fit: fit[:2])

    @one_blas_thread()
    def predict(self, points: Floats, clip: bool = True) -> Floats:
        """Points x clusters. With `clip`, negative proportions become zero and the rest are scaled."""
        cartesian = Coordinates(points, self.sites.on_sphere).cartesian()
        of_sites, (level, *slopes) = np.split(self.coefficients, [len(self.sites)])
        terms = (self.projection.forward(points) - self.centre) @ self.directions
        q: Floats = level + terms @ np.array(slopes)
        for rows in locus_batches(len(points), len(self.sites)):
            q[rows] += np.exp(self.sites.distances(cartesian[rows]) / -self.range) @ of_sites
        if clip:
            q = q.clip(min=0)
            q /= q.sum(axis=1, keepdims=True)
        return q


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
            land = projection.on_sphere and side >= ROUGH_COAST_SIDE and is_land(places).mean() > 0.5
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


def draw_surface(
    surface: Surface, coordinates: Coordinates, q: Floats, style: ClusterStyle, **view: Any
) -> "Figure":
    """Each place in the colour of its largest cluster, deeper where that has more.

    `coordinates` and `q` have a row for every individual, with NaN where unknown.
    """
    is_shown = coordinates.known & np.isfinite(q[:, 0])
    points = surface.projection.forward(coordinates.points[is_shown])
    basemap = Basemap.around(points, surface.projection, **view)
    if basemap.land is not None and surface.projection.kind == "azimuthal":
        basemap.axis.set_facecolor(GREY_SEA)
    colours = [cluster_colour(cluster + 1, style) for cluster in range(q.shape[1])]
    _draw_zones(basemap, surface, colours)
    # A dot has the colour of its site's own largest cluster, from which the surface may depart.
    sites = Sites.of(Coordinates(points, on_sphere=False))
    largest = sites.sums(q[is_shown]).argmax(axis=1)
    basemap.draw_sites(sites.points, [colours[cluster] for cluster in largest], BLACK)
    _draw_key(basemap, colours, style)
    if n_left_out := len(q) - len(points):
        basemap.remark(f"Not shown: {counted(n_left_out, 'individual')} without coordinates or ancestry.")
    return basemap.figure


def _draw_zones(basemap: Basemap, surface: Surface, colours: list[str]) -> None:
    from matplotlib.collections import PathCollection
    from matplotlib.path import Path

    outlines, shades, edges = [], [], []
    # The map's own coast is finer than the cells.
    for zone in surface.zones(mask_sea=False):
        rings = [Path(ring, closed=True) for shape in zone.shapes for ring in shape]
        outlines.append(Path.make_compound_path(*rings))
        shades.append(_shades(colours[zone.cluster - 1])[LEVELS.index(zone.level)])
        if zone.level == 0:
            edges.append(outlines[-1])
    # Each artist writes the whole coast into a PDF as its clip, so there are only two.
    fills = PathCollection(outlines, facecolors=shades, edgecolors=shades, linewidths=0.2, gid="zones")
    # A white line parts the pale shades of neighbouring clusters.
    lines = PathCollection(edges, facecolors="none", edgecolors="white", linewidths=0.7)
    for artist in (fills, lines):
        artist.set(zorder=LAND_ORDER + 1, in_layout=False, snap=False)
        basemap.axis.add_collection(artist, autolim=False)
        if surface.on_land is not None:
            basemap.clip_to_land(artist)


def _shades(colour: str) -> Floats:
    """Levels x red, green and blue."""
    from matplotlib.colors import to_rgb

    return 1 - np.outer(STRENGTHS, 1 - np.array(to_rgb(colour)))


def _draw_key(basemap: Basemap, colours: list[str], style: ClusterStyle) -> None:
    """Beside the map: a row of shades for each cluster."""
    from matplotlib.transforms import ScaledTranslation

    k = len(colours)
    height = KEY_ROW * min(k, MAX_LEGEND_ROWS)
    edge = ScaledTranslation(1, 0.5, basemap.axis.transAxes)  # type: ignore[arg-type]
    from_right_edge = basemap.figure.dpi_scale_trans + edge
    key = basemap.axis.inset_axes((KEY_GAP, -height / 2, KEY_WIDTH, height), transform=from_right_edge)
    shades = np.array([_shades(colour) for colour in colours])
    key.pcolormesh(np.arange(len(LEVELS) + 1), np.arange(k + 1) + 0.5, shades)
    key.hlines(np.arange(1, k) + 0.5, 0, len(LEVELS), color="white", linewidth=2)
    key.invert_yaxis()
    clusters = spaced_ticks(range(1, k + 1), MAX_LEGEND_ROWS)
    key.yaxis.tick_right()
    key.set_yticks(clusters, [shortened(style.name(cluster)) for cluster in clusters], parse_math=False)
    key.set_xticks(range(1, len(LEVELS), 2), [f"{level:g}" for level in LEVELS[1::2]])
    key.tick_params(labelsize=FONT_SIZE - 1, colors=BLACK, length=2, width=0.6, pad=2)
    key.tick_params(axis="y", length=0)
    key.spines[:].set_visible(False)
    key.set_title("Largest cluster", fontsize=FONT_SIZE, pad=4)
    key.set_xlabel("Its ancestry", fontsize=FONT_SIZE - 1, labelpad=2)
