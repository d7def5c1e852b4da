"""What the figures share: colours, axes, labels and the check of their tables.

matplotlib is slow to import, so it is imported only when drawing.
"""

import colorsys
import math
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from admixk.errors import AdmixkError, listing
from admixk.plot.saving import new_figure
from admixk.results.clusters import ClusterStyle

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Only the first is blue, since any two clusters can meet in a bar, in a pie or on a map.
PALETTE = (
    # Six of Okabe and Ito's, which stay apart with any common colour blindness.
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#F0E442",
    "#D55E00",
    # Each of these is the farthest from those before it, in the worst of those kinds of vision.
    "#550000",
    "#44DDBB",
    "#551188",
    "#AA0011",
    "#DDAAFF",
    "#116655",
    "#88FF99",
    "#332244",
    "#BB77EE",
    "#33CC66",
    "#BB3377",
    "#FFBBDD",
    "#773377",
    "#88BB99",
)
# For anything but clusters, which are drawn as dots. With 7 colours and 10 markers, 70 groups all differ.
COLUMN_COLOURS = ("#000055", "#DD44DD", "#66DD00", "#336600", "#999944", "#995577", "#770099")
COLUMN_MARKERS = "^sDvPX<p>*"
BLUE = PALETTE[0]
RED = PALETTE[5]
BLACK = "#222222"
GREY = "#888888"
# What a legend calls the individuals that have no ancestry.
NO_CLUSTER = "no cluster"
# Steps of this size round the colour wheel never return to an earlier hue.
GOLDEN_RATIO = 0.618034
# In turns of that wheel: the hues from purple through red to green, which leave out the blues.
FIRST_HUE = 0.8
HUE_SPAN = 0.62
# In points.
FONT_SIZE = 8
# In inches: about the width of a journal's page.
PAGE_WIDTH = 7.2
# In inches: 85 mm, about the width of one of its two columns.
COLUMN_WIDTH = 85 / 25.4
# Longer names would leave little room for the figure itself.
MAX_NAME_LENGTH = 40
# About as many entries as fit beside one panel.
MAX_LEGEND_ROWS = 22


def colour(cluster: int) -> str:
    """A cluster's colour in every figure, unless it was given another. Clusters are numbered from 1."""
    if cluster <= len(PALETTE):
        return PALETTE[cluster - 1]
    hue = (FIRST_HUE + HUE_SPAN * (cluster * GOLDEN_RATIO % 1)) % 1
    # Dark and light take turns, which parts neighbours in any kind of vision.
    lightness = 0.25 if cluster % 2 else 0.7
    saturation = 0.45 + 0.05 * (cluster % 7)
    channels = colorsys.hls_to_rgb(hue, lightness, saturation)
    return "#" + "".join(f"{round(255 * channel):02X}" for channel in channels)


def cluster_colour(cluster: int, style: ClusterStyle) -> str:
    """Whatever draws clusters takes their colours from here, and their names from `style.name`."""
    return style.colours.get(cluster) or colour(cluster)


def column_looks(groups: Iterable[Any]) -> dict[Any, dict[str, Any]]:
    """The `color` and `marker` of each distinct value of a column, in order. No cluster has either."""
    looks = zip(dict.fromkeys(groups), cycle(COLUMN_COLOURS), cycle(COLUMN_MARKERS))
    return {group: {"color": shade, "marker": marker} for group, shade, marker in looks}


def panels(
    ax: Any, n_rows: int, n_columns: int, size: tuple[float, float], n_needed: int | None = None
) -> tuple["Figure", list["Axes"]]:
    """A figure and its grid of axes, row by row.

    Args:
        ax: The caller's axis or axes, or None for a new figure.
        size: The width and height of a new figure, in inches.
        n_needed: How many panels will be drawn, if they do not fill the grid. The rest are hidden.
    """
    n_needed = n_needed or n_rows * n_columns
    if ax is None:
        axes = list(new_figure(size).subplots(n_rows, n_columns, squeeze=False).ravel())
    else:
        axes = _given_axes(ax, n_rows, n_columns, n_needed)
    for axis in axes[n_needed:]:
        axis.set_axis_off()
    for axis in axes:
        axis.tick_params(labelsize=FONT_SIZE, colors=BLACK, length=2.5)
        axis.spines[["top", "right"]].set_visible(False)
    # The axes may belong to a subfigure, whose own `figure` is the whole one.
    return axes[0].figure.figure, axes[:n_needed]


def _given_axes(ax: Any, n_rows: int, n_columns: int, n_needed: int) -> list["Axes"]:
    from matplotlib.axes import Axes

    axes = list(np.ravel(ax))
    if not all(isinstance(axis, Axes) for axis in axes):
        raise AdmixkError("ax must be a matplotlib axis, or one for each panel.")
    if len(axes) == 1 and n_needed > 1:
        # One axis is hidden, and filled with a grid that leaves room for the panels' labels.
        (host,) = axes
        host.set_axis_off()
        size = (1 if n_columns == 1 else 0.78 / n_columns, 0.85 / n_rows)
        cells = np.ndindex(n_rows, n_columns)
        axes = [host.inset_axes((column / n_columns, 1 - (row + 1) / n_rows, *size)) for row, column in cells]
    if not n_needed <= len(axes) <= n_rows * n_columns:
        raise AdmixkError(f"This figure has {n_needed} panels. Give one axis, or one for each.")
    return axes


def label(axis: "Axes", x: object = "", y: object = "", title: object = "") -> None:
    """Label an axis. The text is drawn as typed, so a `$` in a user's name does not start mathematics."""
    axis.set_xlabel(str(x), fontsize=FONT_SIZE, parse_math=False)
    axis.set_ylabel(str(y), fontsize=FONT_SIZE, parse_math=False)
    if title:
        axis.set_title(str(title), fontsize=FONT_SIZE + 1, parse_math=False)


def legend(
    axis: "Axes",
    names: Iterable[object],
    colours: Iterable[str | dict[str, Any]],
    title: str = "",
    max_rows: int = MAX_LEGEND_ROWS,
    **placement: Any,
) -> None:
    """A legend with a patch of colour for each name: right of the axis, unless `placement` says otherwise.

    In place of a colour there can be the arguments of a `Patch`, or one of `column_looks`.
    """
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    def handle(look: str | dict[str, Any]) -> Patch | Line2D:
        if isinstance(look, str):
            return Patch(color=look)
        return Line2D([], [], linewidth=0, markersize=4, **look) if "marker" in look else Patch(**look)

    texts = [shortened(name) for name in names]
    beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    box = axis.legend(
        [handle(look) for look in colours],
        # The names are set below, since matplotlib before 3.10 drops one that starts with an underscore.
        [" "] * len(texts),
        title=title,
        ncols=math.ceil(len(texts) / max_rows),
        frameon=False,
        fontsize=FONT_SIZE - 1,
        title_fontsize=FONT_SIZE,
        handlelength=1,
        labelspacing=0.25,
        **(placement or beside),
    )
    for entry, text in zip(box.get_texts(), texts, strict=True):
        entry.set(text=text, parse_math=False)
    box.get_title().set(text=title, parse_math=False)


def spaced_ticks(values: Any, max_ticks: int) -> Any:
    """The values at a regular step, so that at most `max_ticks` of them are left."""
    step = math.ceil(len(values) / max_ticks)
    return values[::step]


def shortened(name: object) -> str:
    """A user's name for something, on one line and cut to `MAX_NAME_LENGTH`."""
    if name is None:
        return "unknown"
    text = " ".join(str(name).split())
    return text if len(text) <= MAX_NAME_LENGTH else text[: MAX_NAME_LENGTH - 1] + "\u2026"


def require(
    table: object, example: str, *, columns: Sequence[str] = (), numeric: Sequence[str] = ()
) -> pl.DataFrame:
    """Return the table if a figure can be drawn from it, and otherwise say what is wrong.

    Args:
        example: Code that gives a suitable table, for the message.
        columns: Those that it needs, of any type.
        numeric: Those that it needs, and that must hold numbers.
    """
    if not isinstance(table, pl.DataFrame):
        raise AdmixkError(f"This figure draws from a Polars table, such as {example}.")
    absent = [name for name in (*columns, *numeric) if name not in table]
    if absent:
        raise AdmixkError(
            f"The table has no {listing(absent)}. This figure draws from one such as {example}."
        )
    if table.is_empty():
        raise AdmixkError("The table is empty, so there is nothing to draw.")
    not_numeric = [name for name in numeric if table[name].count() and not table[name].dtype.is_numeric()]
    if not_numeric:
        raise AdmixkError(f"{listing(not_numeric)} must hold numbers, not {table[not_numeric[0]].dtype}.")
    return table
