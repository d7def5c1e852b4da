"""Ancestry on a map, as pies: their sites, sizes and places, leader lines and keys.

Lengths are shares of the map's longer side, from its lower left corner. They suit a side of 5 inches.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arguments import number
from admixk.arrays import Floats, Indices
from admixk.data.groups import find_column
from admixk.errors import AdmixkError, counted, listing
from admixk.geo.coordinates import Coordinates, distances_between
from admixk.geo.projection import MapProjection
from admixk.geo.sites import Sites as Places
from admixk.models.fit import Fit
from admixk.notes import sentences
from admixk.plot.bars import EXAMPLE, LEADER_LINE, POINTS_PER_INCH, ancestry_matrices, text_points
from admixk.plot.basemap import (
    BAR_INSET,
    FRAME_ORDER,
    MAX_BAR_LENGTH,
    SITE_ORDER,
    Basemap,
    Extent,
    extent_grid,
)
from admixk.plot.results import table_of
from admixk.plot.style import BLACK, FONT_SIZE, cluster_colour, legend, require, shortened
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.path import Path

# The least radius of pies that are all of one size, and the greatest of any.
MIN_RADIUS = 0.012
MAX_RADIUS = 0.032
# A pie's area is proportional to its individuals, unless the smallest would have less of the largest radius.
MIN_RELATIVE_RADIUS = 0.5
# Pies shrink until most need to move no further than this.
USUAL_MOVE = 0.02
# The share of a crowded patch that its pies fill.
PACKING = 0.33
# The pies hide at most this share of the map. They keep off an island of which they would hide the second.
MAX_COVER = 0.08
MAX_ISLAND_COVER = 0.25
# The room between two pies.
GAP = 0.003
# How far apart the places are that a pie tries, on a spiral from its site, in its own radii.
TRY_SPACING = 0.35
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))

# Beyond this many sites, neighbours share a pie.
MAX_PIES = 150
# A thinner wedge would be narrower than the pie's outline.
MIN_PROPORTION = 0.002
# The height of a row in the keys of clusters and of sizes.
KEY_ROW = 0.05
# In points: the size of a pie's label, and the distances from the pie at which it is tried on each side.
LABEL_SIZE = 6
LABEL_GAPS = (0.5, 5, 10, 16, 24, 34)
LABEL_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1))
LABEL: dict[str, Any] = {"size": LABEL_SIZE, "ha": "center", "va": "center", "parse_math": False}
OUTLINE: dict[str, Any] = {"fill": False, "edgecolor": BLACK, "linewidth": 0.45}


@runtime_checkable
class Mappable(Protocol):
    """The result of an analysis that draws its own map."""

    def draw_map(self, k: int | None, by: str | None, **view: Any) -> "Figure": ...


def map(
    result: Result | Fit | Mappable | pl.DataFrame,
    k: int | None = None,
    *,
    by: str | None = None,
    borders: bool = False,
    extent: Extent = None,
    labels: str | None = None,
    width: float | None = None,
    ax: Any = None,
) -> "Figure":
    """Each site's mean ancestry as a pie, over coastlines. Crowded pies move aside, with a leader line.

    Args:
        result: That of a sweep or a fit, or its `ancestry`, with longitude and latitude or with x and y.
            The result of `tess` or `migration` is drawn as a surface.
        k: By default the recommended K, or the only one in the table.
        by: A column, such as `population`, whose groups each get one pie at their centre. By default,
            individuals share a pie if they have the same coordinates.
        borders: Draw the borders of countries too.
        extent: The west, east, south and north edges, in degrees or as x and y. By default round all sites.
        labels: A column, such as `population`, that names the pies.
        width: In inches. Labels are placed for that size.
    """
    if isinstance(result, Mappable):
        if labels is not None or width is not None:
            raise AdmixkError("labels and width are for pies, and this result is drawn as a surface.")
        return result.draw_map(k, by, borders=borders, extent=extent, ax=ax)
    table = table_of(result, "ancestry", k)
    if not isinstance(table, pl.DataFrame):
        raise AdmixkError("A map draws from a result, or from a Polars table such as result.ancestry(3).")
    individuals, q_by_k = ancestry_matrices(table, k)
    if len(q_by_k) > 1:
        raise AdmixkError(f"The table has K = {listing(q_by_k)}. Give one of them as k.")
    ((k, q),) = q_by_k.items()
    require(individuals, EXAMPLE, columns=[by] if by else [])
    sites = Sites.of(individuals, q, by, extent)
    basemap = Basemap.around(sites.points, sites.projection, borders=borders, extent=extent, ax=ax)
    if width is not None:
        scale = number("width", width, 1, 100) / basemap.figure.get_figwidth()
        basemap.figure.set_size_inches(width, basemap.figure.get_figheight() * max(scale, scale**0.5))
    centres, radii = draw_pies(basemap, sites, ClusterStyle.of_table(table, k))
    basemap.remark(sites.remark)
    if labels is not None:
        names = individuals[find_column(individuals, labels)]
        texts = [listing(names[rows].drop_nulls().unique().sort(), 2) for rows in sites.rows]
        _draw_labels(basemap, texts, centres, radii)
    return basemap.figure


def pies(table: Result | Fit | pl.DataFrame, k: int | None = None, **options: Any) -> "Figure":
    """Each site's mean ancestry at its coordinates. The same as `map`, whose options it takes."""
    return map(table, k, **options)


class Sites(NamedTuple):
    """A row for each pie.

    Attributes:
        points: Where each is, in the units of the projection.
        rows: Those of its individuals.
        q: Their mean ancestry.
        remark: What a reader could not tell from the pies.
    """

    projection: MapProjection
    points: Floats
    rows: list[Indices]
    q: Floats
    remark: str

    @property
    def sizes(self) -> Indices:
        return np.array([len(rows) for rows in self.rows])

    @staticmethod
    def of(individuals: pl.DataFrame, q: Floats, by: str | None = None, extent: Extent = None) -> "Sites":
        """A site is the individuals with the same coordinates, or the same value in the column `by`."""
        coordinates = mappable(individuals)
        if coordinates is None:
            _, notes = Coordinates.find(individuals, max_missing=1)
            absent = "A map needs coordinates: longitude and latitude, or x and y, in the sample sheet."
            raise AdmixkError(" ".join(sentences(notes)) or absent)
        rows = np.flatnonzero(coordinates.known & np.isfinite(q).all(axis=1))
        if len(rows) == 0:
            raise AdmixkError("No individual has both coordinates and ancestry, so there are no pies.")
        n_placed = int(coordinates.known.sum())
        left_out = {"without coordinates": len(q) - n_placed, "without ancestry": n_placed - len(rows)}
        projection = MapProjection.fitting(coordinates.take(rows))
        if extent is not None:
            projection, is_shown = _zoomed(coordinates.take(rows), extent)
            left_out["outside the map"] = int((~is_shown).sum())
            rows = rows[is_shown]
        counts = [f"{counted(n, 'individual')} {why}" for why, n in left_out.items() if n]
        remark = f"Not shown: {', and '.join(counts)}." if counts else ""
        coordinates = coordinates.take(rows)
        points = projection.forward(coordinates.points)

        labels = Places.of(coordinates).labels
        if by is not None:
            groups = individuals[by].gather(rows).cast(pl.String).rank("dense")
            # An individual that is in no group stays at its own site.
            keys = np.where(groups.is_null(), -labels, groups.fill_null(0).to_numpy())
            _, labels = np.unique(keys, return_inverse=True)
        if labels.max() >= MAX_PIES:
            places = Places.of(Coordinates(_means(points, labels), on_sphere=False))
            # Sites within a small pie's radius are pooled in any case.
            chosen, nearest = places.spread_out(MAX_PIES, MIN_RADIUS * np.ptp(points, axis=0).max())
            _, labels = np.unique(chosen[nearest][places.labels[labels]], return_inverse=True)
            remark = f"Neighbouring sites share a pie. {remark}"
        members = [rows[labels == pie] for pie in range(labels.max() + 1)]
        return Sites(projection, _means(points, labels), members, _means(q[rows], labels), remark)


def _zoomed(sites: Coordinates, extent: Sequence[float] | str) -> tuple[MapProjection, NDArray[np.bool_]]:
    """The projection that suits an extent, and which sites its map has."""
    grid = extent_grid(extent, sites.on_sphere)
    projection = MapProjection.fitting(Coordinates(grid, sites.on_sphere))
    if projection.kind == "equal_earth":
        projection = replace(projection, longitude=grid[len(grid) // 2, 0])
    covered, points = projection.forward(grid), projection.forward(sites.points)
    is_shown = ((points >= covered.min(axis=0)) & (points <= covered.max(axis=0))).all(axis=1)
    if not is_shown.any():
        raise AdmixkError(
            f"No site lies in the extent {extent}. Give west, east, south, north, in that order."
        )
    return projection, is_shown


def draw_pies(basemap: Basemap, sites: Sites, style: ClusterStyle) -> tuple[Floats, Floats]:
    """Returns their centres and radii. Those are in the map's units, so pies stay apart at any size."""
    size = basemap.high - basemap.low
    side = size.max()
    points = (sites.points - basemap.low) / side
    relative = relative_radii(sites.sizes)
    covering = np.sqrt(MAX_COVER * (size / side).prod() / (np.pi * relative**2).sum())
    radii = relative * min(largest_radius(points, relative), covering)
    centres = basemap.low + side * spread(points, radii, size / side, _shores(basemap, points, radii))
    radii = side * radii

    _draw_leaders(basemap, sites.points, centres, radii)
    clusters = range(1, sites.q.shape[1] + 1)
    colours = [cluster_colour(cluster, style) for cluster in clusters]
    starts = sites.q.cumsum(axis=1) - sites.q
    for cluster, shares in enumerate(sites.q.T):
        has = shares >= MIN_PROPORTION
        wedges = _wedges(centres[has], radii[has], starts[has, cluster], shares[has])
        _add(basemap, wedges, facecolor=colours[cluster], linewidth=0, gid=f"cluster_{cluster + 1}")
    _add(basemap, _circles(centres, radii), gid="pies", **OUTLINE)
    names = [style.name(cluster) for cluster in clusters]
    legend(basemap.axis, names, colours, "Cluster", int(size[1] / side / KEY_ROW))
    _draw_size_key(basemap, sites.sizes, radii)
    return centres, radii


def _shores(basemap: Basemap, sites: Floats, radii: Floats) -> Floats:
    """Points round each island or lake that the pies of its own sites would bury."""
    import shapely

    side = (basemap.high - basemap.low).max()
    rings: list[Any] = basemap.land.to_polygons() if basemap.land else []
    shapes = [shapely.Polygon((ring - basemap.low) / side) for ring in rings if len(ring) > 3]
    islands = np.array(shapes, np.object_)
    has_site = shapely.distance(islands[:, None], shapely.points(sites)) <= GAP
    is_buried = has_site @ (np.pi * radii**2) > MAX_ISLAND_COVER * shapely.area(islands)
    points = shapely.get_coordinates(shapely.segmentize(shapely.get_exterior_ring(islands[is_buried]), GAP))
    return GAP * np.unique(np.round(points / GAP), axis=0)


def _draw_labels(basemap: Basemap, names: list[str], centres: Floats, radii: Floats) -> None:
    """Each name at the nearest place that is free, with a line to its pie unless it is right beside it."""
    axis = basemap.axis
    # The layout settles how much of the map a point of text takes.
    basemap.figure.draw_without_rendering()
    point = (basemap.high - basemap.low)[0] / axis.bbox.width * basemap.figure.dpi / POINTS_PER_INCH
    # What is taken, as the centres and the half sides of boxes.
    taken, halves = centres, np.column_stack([radii, radii])
    steps = np.repeat(LABEL_GAPS, len(LABEL_SIDES))
    directions = np.tile(LABEL_SIDES, (len(LABEL_GAPS), 1))
    for name, centre, radius in zip(names, centres, radii, strict=True):
        text = shortened(name)
        half = point * np.array([text_points(text, LABEL_SIZE) + 1, LABEL_SIZE]) / 2
        places = centre + directions * (radius + point * steps[:, None] + half)
        overlaps = (half + halves - np.abs(places[:, None] - taken)).clip(0).prod(axis=2).sum(axis=1)
        is_outside = ((places - half < basemap.low) | (places + half > basemap.high)).any(axis=1)
        best = np.lexsort((overlaps, is_outside))[0]
        is_beside = steps[best] == LABEL_GAPS[0] and not directions[best].all()
        leader = LEADER_LINE | {"color": BLACK, "shrinkB": radius / point} if text and not is_beside else None
        # A line that passed under another pie would seem to end there, so it is drawn on top.
        axis.annotate(text, centre, places[best], arrowprops=leader, zorder=FRAME_ORDER, **LABEL)
        taken, halves = np.vstack([taken, places[best]]), np.vstack([halves, half])


def _add(basemap: Basemap, path: "Path", **style: Any) -> None:
    from matplotlib.patches import PathPatch

    basemap.axis.add_artist(PathPatch(path, zorder=SITE_ORDER + 0.5, in_layout=False, snap=False, **style))


def _draw_leaders(basemap: Basemap, points: Floats, centres: Floats, radii: Floats) -> None:
    """A dot at each site whose pie has moved off it, and a line from there to the pie."""
    has_left = np.hypot(*(centres - points).T) > radii
    breaks = np.full_like(points, np.nan)
    lines = np.stack([points, centres, breaks], axis=1)[has_left].reshape(-1, 2)
    look: dict[str, Any] = {"color": BLACK, "linewidth": 0.4, "markersize": 2, "markeredgewidth": 0}
    basemap.axis.plot(*lines.T, "o-", markevery=3, zorder=SITE_ORDER, gid="leaders", **look)


def _wedges(centres: Floats, radii: Floats, starts: Floats, shares: Floats) -> "Path":
    """One path for all of a cluster's wedges. Angles are shares of a turn, clockwise from the top."""
    from matplotlib.path import Path

    units = [Path.wedge(top - 360 * share, top) for top, share in zip(90 - 360 * starts, shares, strict=True)]
    placed = zip(units, centres, radii, strict=True)
    return Path.make_compound_path(
        *(Path(at + radius * unit.vertices, unit.codes) for unit, at, radius in placed)
    )


def _circles(centres: Floats, radii: Floats) -> "Path":
    from matplotlib.path import Path

    return Path.make_compound_path(*(Path.circle(*disc) for disc in zip(centres, radii, strict=True)))


def _draw_size_key(basemap: Basemap, sizes: Indices, radii: Floats) -> None:
    """Beside the foot of the map: the smallest pie, the largest, and one between them."""
    if sizes.min() == sizes.max():
        return
    between = np.abs(radii - (radii.min() + radii.max()) / 2).argmin()
    examples = np.array([sizes.argmin(), between, sizes.argmax()])
    counts, first = np.unique(sizes[examples], return_index=True)
    radii = radii[examples[first]]
    side = (basemap.high - basemap.low).max()
    heights = np.maximum(2.3 * radii, KEY_ROW * side)
    left = basemap.high[0] + radii.max()
    x = np.full(len(radii), left + radii.max())
    y = basemap.low[1] + heights.cumsum() - heights / 2
    _add(basemap, _circles(np.column_stack([x, y]), radii), clip_on=False, **OUTLINE)
    for count, row in zip(counts, y, strict=True):
        basemap.axis.text(left + 2.4 * radii.max(), row, f"{count:,}", va="center", fontsize=FONT_SIZE - 1)
    basemap.axis.text(left, basemap.low[1] + heights.sum(), "Individuals", va="bottom", fontsize=FONT_SIZE)


def mappable(individuals: pl.DataFrame) -> Coordinates | None:
    """The coordinates for a map. Unlike a spatial test, it is of use even if most individuals have none."""
    return Coordinates.find(individuals)[0] or Coordinates.find(individuals, max_missing=1)[0]


def _means(values: Floats, labels: Indices) -> Floats:
    sums = np.column_stack([np.bincount(labels, column) for column in values.T])
    means: Floats = sums / np.bincount(labels)[:, None]
    return means


def relative_radii(sizes: Indices) -> Floats:
    """As shares of the largest pie's radius."""
    shares = sizes / sizes.max()
    power = 0.5
    if shares.min() ** power < MIN_RELATIVE_RADIUS:
        power = np.log(MIN_RELATIVE_RADIUS) / np.log(shares.min())
    radii: Floats = shares**power
    return radii


def largest_radius(sites: Floats, relative: Floats) -> float:
    """The radius at which, round nine sites in ten, any number of nearest neighbours have room for pies."""
    distances = distances_between(sites, sites, on_sphere=False)
    nearest_first = distances.argsort(axis=1)
    room = np.sort(distances, axis=1) + USUAL_MOVE
    needed = np.sqrt((relative[nearest_first] ** 2).cumsum(axis=1) / PACKING)
    # The nearest to each site is itself, and a pie alone always has room.
    radius = np.quantile((room / needed)[:, 1:].min(axis=1, initial=MAX_RADIUS), 0.1)
    # Where most pies are small, they and the largest share the shrinking.
    return float(np.clip(radius, MIN_RADIUS / np.sqrt(np.median(relative)), MAX_RADIUS))


def spread(sites: Floats, radii: Floats, frame: Floats, shores: Floats) -> Floats:
    """The centre of each pie: at its site if there is room, and otherwise as near as there is.

    Args:
        frame: The map's width and height.
        shores: Points that no pie may hide.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    # Pies with room of their own go first, so that no other takes it.
    n_overlaps = (cdist(sites, sites) < radii[:, None] + radii + GAP).sum(axis=1)
    centres = sites.copy()
    # No pie hides the dot of another's site.
    discs = np.pad(np.vstack([sites, shores]), ((0, 0), (0, 1)))
    for pie in np.lexsort((-radii, n_overlaps)):
        centres[pie] = _nearest_place(sites[pie], radii[pie], frame, np.delete(discs, pie, axis=0))
        discs = np.vstack([discs, [*centres[pie], radii[pie]]])

    # Moved pies of one size can swap places. When their leader lines are shortest, none cross.
    has_moved = (centres != sites).any(axis=1)
    for radius in np.unique(radii[has_moved]):
        pies = np.flatnonzero(has_moved & (radii == radius))
        _, places = linear_sum_assignment(cdist(sites[pies], centres[pies]))
        centres[pies] = centres[pies[places]]
    return centres


def _nearest_place(site: Floats, radius: float, frame: Floats, discs: Floats) -> Floats:
    """A place in the frame that is clear of the scale bar and of `discs`: rows of x, y and radius."""
    from scipy.spatial.distance import cdist

    # So many tries reach across the map. They are made in batches that grow, as most pies need few.
    turns = np.arange((TRY_SPACING * radius) ** -2)
    room = radius + GAP
    for turn in np.split(turns, 4 ** np.arange(8)):
        angles = GOLDEN_ANGLE * turn
        moves = TRY_SPACING * radius * np.sqrt(turn)
        places: Floats = site + moves[:, None] * np.column_stack([np.sin(angles), np.cos(angles)])
        is_in_frame = ((places >= room) & (places <= frame - room)).all(axis=1)
        hides_bar = (places < room + np.array([BAR_INSET + MAX_BAR_LENGTH, 3 * BAR_INSET])).all(axis=1)
        places = places[is_in_frame & ~hides_bar]
        places = places[(cdist(places, discs[:, :2]) >= room + discs[:, 2]).all(axis=1)]
        if len(places):
            return np.asarray(places[0])
    return site
