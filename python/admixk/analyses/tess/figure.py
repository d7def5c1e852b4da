"""Kriged ancestry on a map: each place in the colour of its largest cluster, deeper where that has more."""

from typing import TYPE_CHECKING, Any

import numpy as np

from admixk.analyses.tess.surface import LEVELS, Surface
from admixk.arrays import Floats
from admixk.errors import counted
from admixk.geo.coordinates import Coordinates
from admixk.geo.sites import Sites
from admixk.plot.basemap import LAND_ORDER, SITE_ORDER, Basemap
from admixk.plot.style import BLACK, FONT_SIZE, MAX_LEGEND_ROWS, cluster_colour, shortened, spaced_ticks
from admixk.results.clusters import ClusterStyle

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# These are judgements of what looks well. The share of a cluster's colour at each level; the rest is white.
STRENGTHS = np.linspace(0.3, 0.95, len(LEVELS))
# The usual sea would pass for the first cluster's palest shade.
GREY_SEA = "#E9EBEC"
# In points: the diameter of a site's dot among few sites, and among many.
MAX_DOT = 4.6
MIN_DOT = 1.6
# In inches, as its text has one size on any map: the key's width, a row's height, and the gap from the map.
KEY_WIDTH = 0.7
KEY_ROW = 0.135
KEY_GAP = 0.16


def draw_surface(
    surface: Surface, coordinates: Coordinates, q: Floats, style: ClusterStyle, borders: bool, ax: Any
) -> "Figure":
    """`coordinates` and `q` have a row for every individual, with NaN where unknown."""
    is_shown = coordinates.known & np.isfinite(q[:, 0])
    points = surface.projection.forward(coordinates.points[is_shown])
    basemap = Basemap.around(points, surface.projection, borders=borders, ax=ax)
    if basemap.land is not None and surface.projection.kind == "azimuthal":
        basemap.axis.set_facecolor(GREY_SEA)
    colours = [cluster_colour(cluster + 1, style) for cluster in range(q.shape[1])]
    _draw_zones(basemap, surface, colours)
    _draw_sites(basemap, points, q[is_shown], colours)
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


def _draw_sites(basemap: Basemap, points: Floats, q: Floats, colours: list[str]) -> None:
    """A dot in the colour of each site's own largest cluster, from which the surface may depart."""
    sites = Sites.of(Coordinates(points, on_sphere=False))
    totals = sites.sums(q)
    fills = [colours[cluster] for cluster in totals.argmax(axis=1).tolist()]
    diameter = np.clip(48 / np.sqrt(len(sites)), MIN_DOT, MAX_DOT)
    basemap.axis.scatter(
        sites.points[:, 0],
        sites.points[:, 1],
        s=diameter**2,
        c=fills,
        edgecolors=BLACK,
        linewidths=diameter / 9,
        zorder=SITE_ORDER,
    )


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
