"""What lies under and round every map: land, lakes, coasts, borders, the graticule and the scale bar."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from admixk.arrays import Floats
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
N_CURVE_STEPS = 60
# In degrees. It keeps the two edges of a world map from being rounded into one.
HAIR = 1e-9

# In degrees: the round numbers at which the graticule's lines may be drawn.
SPACINGS = [*(digit * 10.0**power for power in range(-6, 1) for digit in (1, 2, 5)), 10, 20, 30]
# A judgement: more lines each way than this clutter a map.
MAX_LINES = 8
# As shares of the frame's width and height: labels that are any closer could touch.
MIN_LABEL_GAPS = (0.1, 0.05)
GRATICULE_COLOUR = "#00000018"

# The scale bar's sizes are judgements of what looks well, as shares of the map's longer side.
MAX_BAR_LENGTH = 0.2
# Half the width of a character, and half the height of the bar with its label.
HALF_CHARACTER = 0.006
HALF_HEIGHT = 0.02
# The room between those and the frame, and how far from the sites is far enough.
INSET = 0.02
CLEARANCE = 0.15

SEA = "#DCE8F0"
LAND = "#F8F6EF"
COAST = "#8796A1"
BORDER = "#B5A99F"
# The order of drawing. A surface belongs between the land and the lines, and sites above the lines.
LAND_ORDER = -1
LINE_ORDER = 3
SITE_ORDER = 4
SCALE_ORDER = 6

# These are judgements of what looks well on a page.
# The room round the points, as a share of their longer side.
MARGIN = 0.1
# The range of a map's height over its width.
MIN_ASPECT = 0.42
MAX_ASPECT = 1.35
# In inches: the most that a map takes, and the room round it for labels and a key.
MAX_SIZE = (PAGE_WIDTH - 1.2, 5.0)
SURROUND = (1.2, 0.45)
# As shares of the map's longer side: how far an outline may stray, and the least island and lake to draw.
TOLERANCE = 1 / 1000
MIN_ISLAND = 1 / 400
MIN_LAKE = 1 / 110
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
        x, y = np.meshgrid(*np.linspace(low, high, 41).T)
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

    def edge(self) -> Floats:
        """The ring round the window."""
        (west, south), (east, north) = self
        corners = np.array([[west, south], [east, south], [east, north], [west, north], [west, south]])
        return _densified(Outlines(corners, np.arange(5) == 0), self).points


@dataclass(frozen=True)
class Basemap:
    """A map to draw on. Its axis is in the units of `projection.forward`, and its limits are fixed.

    Attributes:
        low, high: The corners of the view.
        land: The land in view, less its lakes. None if the map has no coasts.
        scale_bar: Discs that cover it, as rows of x, y and radius in shares of the map's longer side.
    """

    figure: "Figure"
    axis: "Axes"
    projection: MapProjection
    low: Floats
    high: Floats
    land: "Path | None"
    scale_bar: Floats

    @staticmethod
    def around(
        points: Floats, projection: MapProjection, *, borders: bool = False, ax: Any = None
    ) -> "Basemap":
        """Draw the map that shows these projected points, on `ax` or else on a new figure of its shape."""
        low, high = _view(points, projection)
        inches = (high - low) * (MAX_SIZE / (high - low)).min() + SURROUND
        figure, (axis,) = panels(ax, 1, 1, tuple(inches))
        if ax is None:
            # This layout keeps a key beside an axis whose shape is fixed.
            figure.set_layout_engine("compressed")
        axis.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        axis.spines[:].set(visible=True, linewidth=0.6, color=BLACK, zorder=SCALE_ORDER)
        axis.tick_params(width=0.6)
        land = None
        if projection.on_sphere:
            window = Window.of(projection, low, high)
            draw_graticule(axis, projection, window, LAND_ORDER + 0.5)
            side = (high - low).max()
            if side >= MIN_COAST_SIDE:
                land = _draw_earth(axis, projection, window, side, borders)
        else:
            label(axis, "x", "y")
            # Grid references, such as UTM's, are read whole.
            axis.ticklabel_format(useOffset=False, scilimits=(-5, 8))
            axis.locator_params(nbins=6)
        scale_bar = draw_scale_bar(axis, projection, points - low, high - low, SCALE_ORDER)
        basemap = Basemap(figure, axis, projection, low, high, land, scale_bar)
        has_coast = any(patch.get_gid() == "coasts" and len(patch.get_path()) for patch in axis.patches)
        if has_coast and (high - low).max() < ROUGH_COAST_SIDE:
            basemap.remark("Coasts may be 1 to 2 km out.")
        return basemap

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
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    def draw(path: Path, **style: Any) -> None:
        # Unlike `add_patch`, this does not walk the path for its limits. The layout need not either.
        axis.add_artist(PathPatch(path, in_layout=False, joinstyle="round", snap=False, **style))

    degrees = np.degrees(side / EARTH_RADIUS_KM)
    tolerance = TOLERANCE * degrees
    while True:
        islands = visible("land", window, tolerance, max(MIN_ISLAND * degrees, 2 * tolerance))
        lakes = visible("lakes", window, tolerance, MIN_LAKE * degrees)
        shores = joined([islands, lakes])
        if len(shores.points) <= MAX_VERTICES:
            break
        tolerance *= 2
    land = area_path(shores, projection)
    if projection.kind == "equal_earth":
        draw(Path(projection.forward(window.edge())), facecolor=SEA, linewidth=0, zorder=LAND_ORDER)
    else:
        axis.set_facecolor(SEA)
    draw(land, facecolor=LAND, linewidth=0, zorder=LAND_ORDER)
    line_style = {"fill": False, "zorder": LINE_ORDER}
    draw(
        line_path(shores, projection, window),
        edgecolor=COAST,
        linewidth=0.35,
        gid="coasts",
        **line_style,
    )
    if borders:
        lines = visible("borders", window, tolerance, 0)
        draw(
            line_path(lines, projection, window),
            edgecolor=BORDER,
            linewidth=0.5,
            gid="borders",
            **line_style,
        )
    return land


def visible(layer: Layer, window: Window, tolerance: float, min_size: float) -> Outlines:
    """A layer inside a window, to within `tolerance` degrees, without outlines under `min_size` across."""
    whole = outlines(layer, tolerance)
    starts = np.flatnonzero(whole.is_start)
    lengths = np.diff(starts, append=len(whole.points))
    low = np.minimum.reduceat(whole.points, starts)
    high = np.maximum.reduceat(whole.points, starts)
    shrinkage = np.cos(np.radians(low[:, 1] + high[:, 1]) / 2)
    if layer == "lakes":
        # A long, thin lake would be only a scratch on the map, while a thin island may be somebody's site.
        x, y = whole.points.T
        strips = np.where(whole.is_start, 0, np.diff(x, prepend=0) * (y + np.roll(y, 1)) / 2)
        is_large = np.abs(np.add.reduceat(strips, starts)) * shrinkage >= min_size**2
    else:
        width, height = (high - low).T
        is_large = np.maximum(width * shrinkage, height) >= min_size
    copies = []
    for shift in np.array([[-360, 0], [0, 0], [360, 0]]):
        is_in_view = ((high + shift > window.low) & (low + shift < window.high)).all(axis=1)
        copy = whole.take(np.repeat(is_in_view & is_large, lengths))
        copies.append(Outlines(copy.points + shift, copy.is_start))
    return _densified(_clipped(joined(copies), window), window)


def joined(parts: list[Outlines]) -> Outlines:
    points = np.concatenate([part.points for part in parts])
    return Outlines(points, np.concatenate([part.is_start for part in parts]))


def area_path(rings: Outlines, projection: MapProjection) -> "Path":
    return _path(projection.forward(rings.points), rings.is_start)


def line_path(lines: Outlines, projection: MapProjection, window: Window) -> "Path":
    """The outlines, but for where they only follow a cut: the window's edge or the date line."""
    longitude = lines.points[:, :1]
    is_on_cut = np.hstack(
        [
            np.abs(lines.points - window.low) < HAIR,
            np.abs(lines.points - window.high) < HAIR,
            np.abs(longitude % 360 - 180) < HAIR,
        ]
    )
    is_start = lines.is_start | (is_on_cut & np.roll(is_on_cut, 1, axis=0)).any(axis=1)
    is_alone = is_start & np.roll(is_start, -1)
    return _path(projection.forward(lines.points[~is_alone]), is_start[~is_alone])


def _path(points: Floats, is_start: NDArray[np.bool_]) -> "Path":
    from matplotlib.path import Path

    return Path(points, np.where(is_start, Path.MOVETO, Path.LINETO))


def _clipped(lines: Outlines, window: Window) -> Outlines:
    """Whatever is outside the window is pressed onto its edge, so that a ring keeps its area inside."""
    for axis in (0, 1):
        for bound, outward in ((window.low[axis], -1), (window.high[axis], 1)):
            is_outside = outward * (lines.points[:, axis] - bound) > 0
            ends = np.flatnonzero((is_outside != np.roll(is_outside, 1)) & ~lines.is_start)
            before = lines.points[ends - 1]
            step = lines.points[ends] - before
            crossings = before + step * ((bound - before[:, axis]) / step[:, axis])[:, None]
            points = np.insert(lines.points, ends, crossings, axis=0)
            is_start = np.insert(lines.is_start, ends, False)
            is_outside = np.insert(is_outside, ends, False)
            points[is_outside, axis] = bound
            # The two ends of an outline stay, so that a ring stays closed.
            lines = Outlines(points, is_start).take(~is_outside | is_start | np.roll(is_start, -1))
    return lines


def _densified(lines: Outlines, window: Window) -> Outlines:
    """The same outlines, with long edges divided."""
    if len(lines.points) == 0:
        return lines
    steps = np.abs(np.diff(lines.points, axis=0, prepend=0)) / (window.high - window.low)
    n_pieces = np.where(lines.is_start, 1, np.ceil(N_CURVE_STEPS * steps.max(axis=1)).clip(min=1))
    places = n_pieces.cumsum() - 1
    every_place = np.arange(places[-1] + 1)
    points = np.column_stack([np.interp(every_place, places, column) for column in lines.points.T])
    return Outlines(points, np.isin(every_place, places[lines.is_start]))


def draw_graticule(axis: "Axes", projection: MapProjection, window: Window, zorder: float) -> None:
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
            places = np.linspace(window.low, window.high, 61)
            places[:, along] = degrees
            curves.append(projection.forward(places))
            tick = _meeting(curves[-1], frame, along, projection)
            if has_pole and along == 1:
                _label_ring(axis, projection, degrees, frame)
            elif tick is not None and all(abs(tick - other) > min_gap for other in ticks):
                ticks[tick] = _degree_label(degrees, along)
        ruler.set_ticks(list(ticks), list(ticks.values()), fontsize=FONT_SIZE - 1)
    axis.add_collection(
        LineCollection(curves, colors=GRATICULE_COLOUR, linewidths=0.4, zorder=zorder), autolim=False
    )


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


def draw_scale_bar(
    axis: "Axes", projection: MapProjection, sites: Floats, size: Floats, zorder: float
) -> Floats:
    """Draw a bar of a round length in a corner that is clear of the sites, and return discs that cover it.

    Args:
        sites: From the lower left corner of the map, in its units.
        size: Its width and height.
    """
    side = size.max()
    power = 10 ** np.floor(np.log10(MAX_BAR_LENGTH * side))
    length = max(digit * power for digit in (0.5, 1, 2, 5) if digit * power <= MAX_BAR_LENGTH * side)
    half_length = length / side / 2
    name = _length_label(length, projection)
    half_box = np.array([max(half_length, HALF_CHARACTER * len(name)), HALF_HEIGHT])
    width, height = size / side
    left, bottom = INSET + half_box
    right, top = [width - left, height - bottom]
    corners = np.array([[left, bottom], [right, bottom], [left, top], [right, top]])
    gaps = [np.nanmin((np.abs(sites / side - corner) - half_box).max(axis=1)) for corner in corners]
    x, y = corners[np.minimum(gaps, CLEARANCE).argmax()]

    ends = np.array([x - half_length, x + half_length]) / width
    foot = (y - HALF_HEIGHT) / height
    style: dict[str, Any] = {"color": BLACK, "zorder": zorder, "in_layout": False}
    ticks: dict[str, Any] = {"marker": 2, "markersize": 3, "markeredgewidth": 0.8}
    axis.plot(ends, [foot, foot], transform=axis.transAxes, linewidth=0.8, gid="scale_bar", **ticks, **style)
    axis.annotate(
        name,
        (x / width, foot),
        xycoords="axes fraction",
        xytext=(0, 4),
        textcoords="offset points",
        ha="center",
        va="bottom",
        fontsize=FONT_SIZE - 1,
        **style,
    )
    along = x + np.linspace(-half_box[0], half_box[0], 9)
    return np.column_stack([along, np.full_like(along, y), np.full_like(along, HALF_HEIGHT)])


def _length_label(length: float, projection: MapProjection) -> str:
    if projection.kind == "plane":
        return f"{length:,.10g}"
    if projection.kind == "equal_earth":
        return f"{length:,.0f} km at {EQUAL_EARTH_TRUE_LATITUDE}° N/S"
    return f"{length:,.0f} km" if length >= 1 else f"{1000 * length:g} m"
