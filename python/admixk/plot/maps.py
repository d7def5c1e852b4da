"""Ancestry on a map, as pies: their sites, sizes and places, leader lines and keys.

Lengths are shares of the map's longer side, from its lower left corner. They suit a side of 5 inches.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import polars as pl

from admixk import _core
from admixk.arguments import whole_number
from admixk.arrays import Floats, Indices
from admixk.errors import AdmixkError, counted, listing
from admixk.geo.coordinates import Coordinates, distances_between
from admixk.geo.projection import MapProjection
from admixk.geo.sites import Sites as Places
from admixk.notes import sentences
from admixk.plot.bars import ancestry_matrices
from admixk.plot.basemap import BAR_INSET, MAX_BAR_LENGTH, SITE_ORDER, Basemap
from admixk.plot.style import BLACK, FONT_SIZE, cluster_colour, legend, require
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.path import Path

# The least radius of the median pie, and the greatest of any.
MIN_RADIUS = 0.0145
MAX_RADIUS = 0.032
# A pie's area is proportional to its individuals, unless the smallest would have less of the largest radius.
MIN_RELATIVE_RADIUS = 0.5
# Pies shrink until most need to move no further than this.
USUAL_MOVE = 0.04
# The share of a crowded patch that its pies fill.
PACKING = 0.33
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
OUTLINE: dict[str, Any] = {"fill": False, "edgecolor": BLACK, "linewidth": 0.45}


@runtime_checkable
class Mappable(Protocol):
    """The result of an analysis that draws its own map."""

    def draw_map(self, k: int | None, by: str | None, borders: bool, ax: Any) -> "Figure": ...


def map(
    result: Result | Mappable | pl.DataFrame,
    k: int | None = None,
    *,
    by: str | None = None,
    borders: bool = False,
    ax: Any = None,
) -> "Figure":
    """Each site's mean ancestry as a pie, over coastlines. Crowded pies move aside, with a leader line.

    Args:
        result: A sweep's result, or its `ancestry(k)`, with longitude and latitude or with x and y.
            The result of `tess` or `migration` is drawn as a surface.
        k: By default the recommended K, or the only one in the table.
        by: A column, such as `population`, whose groups each get one pie at their centre. By default,
            individuals share a pie if they have the same coordinates.
        borders: Draw the borders of countries too.
    """
    if isinstance(result, Mappable):
        return result.draw_map(k, by, borders, ax)
    individuals, q = _ancestry_at(result, k)
    if by is not None:
        require(individuals, "result.ancestry(3)", columns=[by])
    sites = Sites.of(individuals, q, by)
    basemap = Basemap.around(sites.points, sites.projection, borders=borders, ax=ax)
    k = q.shape[1]
    draw_pies(
        basemap, sites, result.style(k) if isinstance(result, Result) else ClusterStyle.of_table(result, k)
    )
    basemap.remark(sites.remark)
    return basemap.figure


def pies(table: pl.DataFrame, *, ax: Any = None) -> "Figure":
    """Each site's mean ancestry at its coordinates, from `result.ancestry(k)`. The same as `map(table)`."""
    return map(table, ax=ax)


def _ancestry_at(result: Result | pl.DataFrame, k: int | None) -> tuple[pl.DataFrame, Floats]:
    """The table of individuals, and their ancestry."""
    if k is not None:
        k = whole_number("k", k, 1, _core.MAX_K)
    if isinstance(result, Result):
        k = k or result.recommended_k
        if k is None:
            raise AdmixkError("This result recommends no K, so give k.")
        return result.individuals, result.shown_q(k)
    if not isinstance(result, pl.DataFrame):
        raise AdmixkError("A map draws from a result, or from a Polars table such as result.ancestry(3).")
    individuals, q_by_k = ancestry_matrices(result)
    if k is None and len(q_by_k) == 1:
        (k,) = q_by_k
    if k not in q_by_k:
        raise AdmixkError(
            f"The table has K = {listing(q_by_k)}. Give the table of one K, or one of them as k."
        )
    return individuals, q_by_k[k]


class Sites(NamedTuple):
    """A row for each pie.

    Attributes:
        points: Where each is, in the units of the projection.
        sizes: How many individuals each has.
        q: Their mean ancestry.
        remark: What a reader could not tell from the pies.
    """

    projection: MapProjection
    points: Floats
    sizes: Indices
    q: Floats
    remark: str

    @staticmethod
    def of(individuals: pl.DataFrame, q: Floats, by: str | None = None) -> "Sites":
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
        left_out = {"coordinates": len(q) - n_placed, "ancestry": n_placed - len(rows)}
        counts = [f"{counted(n, 'individual')} without {what}" for what, n in left_out.items() if n]
        remark = f"Not shown: {', and '.join(counts)}." if counts else ""
        coordinates = coordinates.take(rows)
        projection = MapProjection.fitting(coordinates)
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
        return Sites(projection, _means(points, labels), np.bincount(labels), _means(q[rows], labels), remark)


def draw_pies(basemap: Basemap, sites: Sites, style: ClusterStyle) -> None:
    """Pies are sized in the map's units, so they stay apart at any size of figure."""
    size = basemap.high - basemap.low
    side = size.max()
    points = (sites.points - basemap.low) / side
    relative = relative_radii(sites.sizes)
    radii = relative * largest_radius(points, relative)
    centres = basemap.low + side * spread(points, radii, size / side)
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
    radius = np.quantile((room / needed).min(axis=1), 0.1)
    return float(np.clip(radius, MIN_RADIUS / np.median(relative), MAX_RADIUS))


def spread(sites: Floats, radii: Floats, frame: Floats) -> Floats:
    """The centre of each pie: at its site if there is room, and otherwise as near as there is.

    Args:
        frame: The map's width and height.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    # Pies with room of their own go first, so that no other takes it.
    n_overlaps = (cdist(sites, sites) < radii[:, None] + radii + GAP).sum(axis=1)
    centres = sites.copy()
    # No pie hides the dot of another's site.
    discs = np.column_stack([sites, np.zeros(len(sites))])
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
