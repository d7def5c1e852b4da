"""What lies under and round every map: land, lakes, coasts, borders, the graticule and the scale bar."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.geo.coordinates import EARTH_RADIUS_KM
from admixk.geo.land import Layer, Outlines, outlines
from admixk.geo.projection import EQUAL_EARTH_TRUE_LATITUDE, MapProjection, wrapped
from admixk.plot.style import BLACK, FONT_SIZE, GREY, PAGE_WIDTH, label, panels

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.path import Path

# Straight lines of longitude and latitude are curves on a map. This many steps across it make them smooth.
N_CURVE_STEPS = 100
# A grid with this many lines each way finds the bounds of a curved area.
N_GRID_LINES = 41
# In degrees. It keeps the two edges of a world map from being rounded into one.
HAIR = 1e-9

# In degrees: the round numbers at which the graticule's lines may be drawn, at most MAX_LINES each way.
SPACINGS = [*(digit * 10.0**power for power in range(-6, 1) for digit in (1, 2, 5)), 10, 20, 30]
MAX_LINES = 8
# As shares of the frame's width and height: labels that are any closer could touch.
MIN_LABEL_GAPS = (0.1, 0.05)

GRATICULE = "#00000018"
SEA = "#DCE8F0"
LAND = "#F8F6EF"
COAST = "#8796A1"
BORDER = "#B5A99F"
# The order of drawing. A surface belongs between the land and the sites.
LAND_ORDER = -1
SITE_ORDER = 4
# Coasts lie just under the sites, and the frame and the scale bar above all that belongs to them.
LINE_ORDER = SITE_ORDER - 1
FRAME_ORDER = SITE_ORDER + 2

# As shares of the map's longer side. The room round the points, which is also clear enough for the scale bar:
MARGIN = 0.1
# the most that the bar takes, and its distance from the frame;
MAX_BAR_LENGTH = 0.2
BAR_INSET = 0.02
# how far an outline may stray, and the least island and lake to draw.
TOLERANCE = 1 / 1000
MIN_SIZES: dict[Layer, float] = {"land": 1 / 400, "lakes": 1 / 110, "borders": 0}

# The range of a map's height over its width.
MIN_ASPECT = 0.42
MAX_ASPECT = 1.35
# In inches: the most that a map takes, and the room round it for labels and a key.
MAX_SIZE = (PAGE_WIDTH - 1.2, 5.0)
SURROUND = (1.2, 0.45)
# In points: the diameter of a site's dot among many sites, and among few.
DOT_RANGE = (1.6, 4.6)
# Ragged coasts are simplified further, to this many vertices, so that the report stays small.
MAX_VERTICES = 12_000
# In characters: the longest line that fits under the narrowest map.
REMARK_WIDTH = 80
# The side of a map of one site, in km or in the units of x and y.
ONE_SITE_SIDE = 500.0
# Natural Earth's coasts can be 1-2 km out. A map of fewer km than the first says so, and one of fewer than
# the second leaves them out.
ROUGH_COAST_SIDE = 60
MIN_COAST_SIDE = 12


# A map's west, east, south and north edges, as numbers or as a text with commas.
Extent = Sequence[float] | str | None


def extent_grid(extent: Sequence[float] | str, on_sphere: bool) -> Floats:
    """Points all over an extent, whose edges are curves on a map. The middle one is its centre."""
    try:
        west, east, south, north = map(float, extent.split(",") if isinstance(extent, str) else extent)
    except (TypeError, ValueError):
        west = east = south = north = np.nan
    if on_sphere and east < west:
        # The map crosses the date line.
        east += 360
    is_on_earth = east - west <= 360 and max(abs(south), abs(north)) <= 90
    if not (0 < east - west < np.inf and 0 < north - south < np.inf) or (on_sphere and not is_on_earth):
        raise AdmixkError(
            f"{extent!r} is not an extent. Give the west, east, south and north edges, such as -12,20,35,62."
        )
    x, y = np.meshgrid(np.linspace(west, east, N_GRID_LINES), np.linspace(south, north, N_GRID_LINES))
    return np.column_stack([x.ravel(), y.ravel()])


class Window(NamedTuple):
    """The longitudes and latitudes that a map shows. Longitudes may pass 180, so that they do not jump.

    Attributes:
        low, high: The south-west and north-east corners.
    """

    low: Floats
    high: Floats

    @staticmethod
    def of(projection: MapProjection, low: Floats, high: Floats) -> "Window":
        """The window that covers a rectangle of the map, with a little to spare."""
        x, y = np.meshgrid(*np.linspace(low, high, N_GRID_LINES).T)
        places = projection.inverse(np.column_stack([x.ravel(), y.ravel()]))
        places[:, 0] = wrapped(places[:, 0] - projection.longitude)
        spare = 0.05 * np.ptp(places, axis=0)
        first = np.maximum(places.min(axis=0) - spare, [HAIR - 180, -90])
        last = np.minimum(places.max(axis=0) + spare, [180 - HAIR, 90])
        if projection.kind == "azimuthal" and last[0] - first[0] > 350:
            # The map has a pole. It must not have the antipode too, round which rings turn inside out.
            if projection.latitude > 0:
                first[1], last[1] = max(first[1], 1 - projection.latitude), 90
            else:
                first[1], last[1] = -90, min(last[1], -1 - projection.latitude)
        origin = np.array([projection.longitude, 0])
        return Window(first + origin, last + origin)

    @property
    def goes_round(self) -> bool:
        return bool(self.high[0] - self.low[0] > 350)

    def path(self, outlines: Outlines, projection: MapProjection) -> "Path":
        """Outlines that are in the window, as curves on the map."""
        import shapely
        from matplotlib.path import Path

        step = (self.high[0] - self.low[0]) / N_CURVE_STEPS
        divided = shapely.segmentize(outlines[shapely.length(outlines) > 0], step)
        points, owners = shapely.get_coordinates(divided, return_index=True)
        codes = np.where(np.diff(owners, prepend=-1), Path.MOVETO, Path.LINETO)
        return Path(projection.forward(points), codes)


@dataclass(frozen=True)
class Basemap:
    """A map to draw on. Its axis is in the units of `projection.forward`, and its limits are fixed.

    Attributes:
        low, high: The corners of the view.
        land: The land in view, less its lakes. None if the map has no coasts.
    """

    figure: "Figure"
    axis: "Axes"
    projection: MapProjection
    low: Floats
    high: Floats
    land: "Path | None"

    @staticmethod
    def around(
        points: Floats,
        projection: MapProjection,
        *,
        borders: bool = False,
        extent: Extent = None,
        ax: Any = None,
    ) -> "Basemap":
        """Draw the map of these projected points or of `extent`, on `ax` or a new figure of its shape."""
        low, high = _view(points, projection)
        if extent is not None:
            covered = projection.forward(extent_grid(extent, projection.on_sphere))
            low, high = covered.min(axis=0), covered.max(axis=0)
        inches = (high - low) * (MAX_SIZE / (high - low)).min() + SURROUND
        figure, (axis,) = panels(ax, 1, 1, tuple(inches))
        if ax is None:
            # This layout keeps a key beside an axis whose shape is fixed.
            figure.set_layout_engine("compressed")
        axis.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        axis.spines[:].set(visible=True, linewidth=0.6, color=BLACK, zorder=FRAME_ORDER)
        axis.tick_params(width=0.6)
        land = None
        if projection.on_sphere:
            window = Window.of(projection, low, high)
            _draw_graticule(axis, projection, window)
            side = (high - low).max()
            if side >= MIN_COAST_SIDE:
                land = _draw_earth(axis, projection, window, side, borders)
        else:
            label(axis, "x", "y")
            # Grid references, such as UTM's, are read whole.
            axis.ticklabel_format(useOffset=False, scilimits=(-5, 8))
            axis.locator_params(nbins=6)
        _draw_scale_bar(axis, projection, high - low)
        basemap = Basemap(figure, axis, projection, low, high, land)
        has_coast = any(patch.get_gid() == "coasts" and len(patch.get_path()) for patch in axis.patches)
        if has_coast and (high - low).max() < ROUGH_COAST_SIDE:
            basemap.remark("Coasts may be 1 to 2 km out.")
        return basemap

    def draw_sites(self, points: Floats, fill: str | list[str], edge: str) -> None:
        """A dot at each of these projected points. The more there are, the smaller they are."""
        diameter = np.clip(48 / np.sqrt(len(points)), *DOT_RANGE)
        x, y = points.T
        self.axis.scatter(
            x, y, diameter**2, fill, edgecolors=edge, linewidths=diameter / 9, zorder=SITE_ORDER
        )

    def remark(self, text: str) -> None:
        """Add a line of text under the map."""
        lines = [self.axis.get_xlabel(), *textwrap.wrap(text, REMARK_WIDTH)]
        self.axis.set_xlabel("\n".join(filter(None, lines)), fontsize=FONT_SIZE - 1, parse_math=False)

    def clip_to_land(self, artist: "Artist") -> None:
        """Hide the parts of an artist that are over water. A map without coasts hides nothing."""
        if self.land is not None and len(self.land):
            artist.set_clip_path(self.land, self.axis.transData)
            artist.set_clip_box(self.axis.bbox)


def _view(points: Floats, projection: MapProjection) -> tuple[Floats, Floats]:
    low = np.nanmin(points, axis=0)
    high = np.nanmax(points, axis=0)
    centre = (low + high) / 2
    side = (high - low).max()
    # Points that differ only by rounding are one site.
    noise = 1e-6 if projection.on_sphere else 1e-12 * np.abs(centre).max()
    if side > noise:
        width, height = high - low + 2 * MARGIN * side
    else:
        width = height = max(ONE_SITE_SIDE, 1e3 * noise)
    size = np.array([max(width, height / MAX_ASPECT), max(height, width * MIN_ASPECT)])
    low, high = centre - size / 2, centre + size / 2
    if projection.kind == "equal_earth":
        # There is nothing to show beyond the Earth, but a site on its edge needs room.
        edges = projection.forward(np.array([[projection.longitude + 179.99, 0], [0, 90]]))
        reach = np.maximum(edges.diagonal(), np.nanmax(np.abs(points), axis=0) + MARGIN * side / 3)
        return np.maximum(low, -reach), np.minimum(high, reach)
    return low, high


def _draw_earth(
    axis: "Axes", projection: MapProjection, window: Window, side: float, borders: bool
) -> "Path":
    """Draw the sea, the land and their lines on a map `side` km across, and return the land."""
    import shapely
    from matplotlib.patches import PathPatch

    def draw(outlines: Outlines, **style: Any) -> "Path":
        path = window.path(outlines, projection)
        # Unlike `add_patch`, this does not walk the path for its limits. The layout need not either.
        axis.add_artist(PathPatch(path, in_layout=False, joinstyle="round", snap=False, **style))
        return path

    degrees = np.degrees(side / EARTH_RADIUS_KM)
    tolerance = TOLERANCE * degrees
    while True:
        shores = np.concatenate([_in_view(layer, window, tolerance, degrees) for layer in ("land", "lakes")])
        coasts = _clip_lines(shores, window)
        if shapely.get_num_coordinates(coasts).sum() <= MAX_VERTICES:
            break
        tolerance *= 2
    if projection.kind == "equal_earth":
        edge = shapely.box(*window.low, *window.high).exterior
        draw(np.array([edge]), facecolor=SEA, linewidth=0, zorder=LAND_ORDER)
    else:
        axis.set_facecolor(SEA)
    land = draw(_clip_rings(shores, window), facecolor=LAND, linewidth=0, zorder=LAND_ORDER)
    draw(coasts, edgecolor=COAST, linewidth=0.35, gid="coasts", fill=False, zorder=LINE_ORDER)
    if borders:
        lines = _clip_lines(_in_view("borders", window, tolerance, degrees), window)
        draw(lines, edgecolor=BORDER, linewidth=0.5, gid="borders", fill=False, zorder=LINE_ORDER)
    return land


def _in_view(layer: Layer, window: Window, tolerance: float, side: float) -> Outlines:
    """The outlines that reach into a map `side` degrees across, and are large enough to draw on it."""
    import shapely

    whole = outlines(layer, tolerance)
    low, high = np.hsplit(shapely.bounds(whole), 2)
    shrinkage = np.cos(np.radians(low[:, 1] + high[:, 1]) / 2)
    if layer == "lakes":
        # A long, thin lake would be only a scratch on the map, while a thin island may be somebody's site.
        sizes = np.sqrt(shapely.area(shapely.polygons(whole)) * shrinkage)
    else:
        width, height = (high - low).T
        sizes = np.maximum(width * shrinkage, height)
    is_large = sizes >= MIN_SIZES[layer] * side
    copies = []
    for shift in np.array([[-360, 0], [0, 0], [360, 0]]):
        is_in_view = ((high + shift > window.low) & (low + shift < window.high)).all(axis=1)
        copies.append(shapely.transform(whole[is_in_view & is_large], partial(np.add, shift)))
    return np.concatenate(copies)


def _clip_lines(lines: Outlines, window: Window) -> Outlines:
    """The pieces in the window, but for those that only follow the date line, at which rings are cut."""
    import shapely

    (west, south), (east, north) = window
    meridians = [west, *(line for line in (-180, 180) if west < line < east), east]
    pieces = [
        shapely.clip_by_rect(lines, left + HAIR, south + HAIR, right - HAIR, north)
        for left, right in pairwise(meridians)
        if right - left > 2 * HAIR
    ]
    return np.asarray(shapely.get_parts(np.concatenate(pieces)))


def _clip_rings(rings: Outlines, window: Window) -> Outlines:
    """Rings round the part of each that is in the window.

    A simplified coast can cross itself, which Matplotlib's clipping allows and shapely's does not.
    """
    import shapely
    from matplotlib.path import Path
    from matplotlib.transforms import Bbox

    clipped = [Path(shapely.get_coordinates(ring)).clip_to_bbox(Bbox(np.array(window))) for ring in rings]
    return np.array([shapely.LineString(np.array(path.vertices)) for path in clipped if len(path) > 3])


def _draw_graticule(axis: "Axes", projection: MapProjection, window: Window) -> None:
    from matplotlib.collections import LineCollection

    frame = np.array([axis.get_xlim(), axis.get_ylim()])
    has_pole = projection.kind == "azimuthal" and window.goes_round
    spans = window.high - window.low
    if projection.kind == "azimuthal" and not has_pole:
        # The window is as wide as the map's poleward edge, where meridians crowd. Its middle is narrower.
        sides = projection.inverse(np.column_stack([frame[0], np.full(2, frame[1].mean())]))
        spans[0] = (sides[1, 0] - sides[0, 0]) % 360
    curves = []
    for along, ruler in enumerate((axis.xaxis, axis.yaxis)):
        ticks: dict[float, str] = {}
        min_gap = MIN_LABEL_GAPS[along] * np.ptp(frame[along])
        for degrees in _round_values(window.low[along], window.high[along], spans[along]):
            places = np.linspace(window.low, window.high, N_CURVE_STEPS)
            places[:, along] = degrees
            curves.append(projection.forward(places))
            tick = _meeting(curves[-1], frame, along, projection)
            if has_pole and along == 1:
                _label_ring(axis, projection, degrees, frame)
            elif tick is not None and all(abs(tick - other) > min_gap for other in ticks):
                ticks[tick] = _degree_label(degrees, along)
        ruler.set_ticks(list(ticks), list(ticks.values()), fontsize=FONT_SIZE - 1)
    lines = LineCollection(curves, colors=GRATICULE, linewidths=0.4, zorder=LAND_ORDER + 0.5)
    axis.add_collection(lines, autolim=False)


def _label_ring(axis: "Axes", projection: MapProjection, latitude: float, frame: Floats) -> None:
    """A parallel round a pole need not meet the frame, so it is named on the map."""
    place = projection.forward(np.array([[projection.longitude, latitude]]))[0]
    is_inside = np.abs(place - frame.mean(axis=1)) < 0.47 * np.ptp(frame, axis=1)
    if is_inside.all() and abs(latitude) < 90:
        x, y = place
        axis.text(
            x, y, _degree_label(latitude, 1), ha="center", va="center", fontsize=FONT_SIZE - 2, color=GREY
        )


def _round_values(low: float, high: float, span: float) -> list[float]:
    """The multiples from `low` to `high` of the spacing that suits a map `span` degrees across."""
    spacing = next((spacing for spacing in SPACINGS if span / spacing <= MAX_LINES), SPACINGS[-1])
    return [spacing * step for step in range(int(np.ceil(low / spacing)), int(np.floor(high / spacing)) + 1)]


def _meeting(curve: Floats, frame: Floats, along: int, projection: MapProjection) -> float | None:
    """Where a meridian meets the bottom of the frame, or a parallel its left side, if it does."""
    across = 1 - along
    beyond = curve[:, across] - frame[across, 0]
    crossings = np.flatnonzero((beyond[:-1] > 0) != (beyond[1:] > 0))
    if len(crossings):
        before, after = crossings[0], crossings[0] + 1
        share = beyond[before] / (beyond[before] - beyond[after])
        place = float((1 - share) * curve[before, along] + share * curve[after, along])
    elif projection.kind == "equal_earth":
        # The Earth ends short of the frame.
        place = float(curve[0, along])
    else:
        return None
    return place if frame[along, 0] <= place <= frame[along, 1] else None


def _degree_label(degrees: float, along: int) -> str:
    """Such as 120°W."""
    degrees = round(float(wrapped(np.array(degrees))), 6)
    negative, positive = ("WE", "SN")[along]
    side = "" if abs(degrees) in (0, 180) else negative if degrees < 0 else positive
    return f"{np.format_float_positional(abs(degrees), trim='-')}°{side}"


def _draw_scale_bar(axis: "Axes", projection: MapProjection, size: Floats) -> None:
    """A bar of a round length, in the lower left of the margin. `size` is the map's width and height."""
    side = size.max()
    power = 10 ** np.floor(np.log10(MAX_BAR_LENGTH * side))
    length = max(digit * power for digit in (0.5, 1, 2, 5) if digit * power <= MAX_BAR_LENGTH * side)
    left, foot = BAR_INSET * side / size
    style: dict[str, Any] = {"color": BLACK, "zorder": FRAME_ORDER, "transform": axis.transAxes}
    ticks: dict[str, Any] = {"marker": 2, "markersize": 3, "markeredgewidth": 0.8}
    axis.plot([left, left + length / size[0]], [foot, foot], linewidth=0.8, gid="scale_bar", **ticks, **style)
    name = _length_label(length, projection)
    axis.text(left, 2 * foot, name, fontsize=FONT_SIZE - 1, in_layout=False, **style)


def _length_label(length: float, projection: MapProjection) -> str:
    if projection.kind == "plane":
        return f"{length:,.10g}"
    if projection.kind == "equal_earth":
        return f"{length:,.0f} km at {EQUAL_EARTH_TRUE_LATITUDE}° N/S"
    return f"{length:,.0f} km" if length >= 1 else f"{1000 * length:g} m"
