"""The text round a bar plot: the names of groups or individuals, and the legend of clusters."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from admixk.arrays import Floats
from admixk.notes import warn
from admixk.notes.figures import NamesCrowded
from admixk.plot.style import FONT_SIZE, GREY, legend, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS_PER_INCH = 72
# The width that a name takes when it is turned upright: at full size, and at 6 points.
INCHES_PER_NAME = 0.13
MIN_INCHES_PER_NAME = 0.105
# In points: the smallest text that Nature's guide to figures allows.
MIN_FONT_SIZE = 5
# In points: the gap between the bars and a name, without leader lines, and its range with them.
GAP = 3
MIN_LEADER_GAP = 12
MAX_LEADER_GAP = 28
# A judgement: a leader line is hard to follow if it falls by less than this share of its run.
LEADER_SLOPE = 0.7
# In inches: the height of a row of the legend, and the width of an entry without its text.
LEGEND_ROW = 0.13
LEGEND_ENTRY = 0.26
# The line from a name to its group, where the name had to move aside.
LEADER_LINE = {
    "arrowstyle": "-",
    "color": GREY,
    "linewidth": 0.4,
    "shrinkA": 0,
    "shrinkB": 0,
    "relpos": (0.5, 1),
}


def text_inches(text: str, font_size: float) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=font_size)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / POINTS_PER_INCH


class NameRow(NamedTuple):
    """Names along one side of the bars. Centres and positions are fractions of the axis's width.

    Attributes:
        centres: The middle of each name's bars.
        positions: Where each is written, which is aside if it is crowded.
    """

    texts: list[str]
    centres: Floats
    positions: Floats
    font_size: float
    is_level: bool
    gap: float = GAP

    @property
    def inches(self) -> float:
        """The height that the row takes."""
        if self.is_level:
            return (self.gap + self.font_size) / POINTS_PER_INCH
        return self.gap / POINTS_PER_INCH + max(text_inches(text, self.font_size) for text in self.texts)

    def draw(self, axis: "Axes", is_above: bool) -> None:
        edge = 1 if is_above else 0
        leader = LEADER_LINE | {"relpos": (0.5, 1 - edge)}
        for text, centre, position in zip(self.texts, self.centres, self.positions, strict=True):
            axis.annotate(
                text,
                (centre, edge),
                (position, self.gap if is_above else -self.gap),
                xycoords="axes fraction",
                textcoords=("axes fraction", "offset points"),
                arrowprops=leader if self.gap > GAP else None,
                rotation=0 if self.is_level else 90,
                ha="center",
                va="bottom" if is_above else "top",
                fontsize=self.font_size,
                parse_math=False,
                annotation_clip=False,
            )


def name_rows(names: list[tuple[object, int]], axis_inches: float) -> list[NameRow]:
    """The row of names below the bars. If they are too many for it, every other one is in a row above.

    Args:
        names: Each name, and how many bars it spans.
    """
    if not names:
        return []
    texts = [shortened(name) for name, _ in names]
    sizes = np.array([size for _, size in names])
    centres = (sizes.cumsum() - sizes / 2) / sizes.sum()
    for font_size in (FONT_SIZE, FONT_SIZE - 1):
        # A space keeps a name from its neighbours.
        widths = np.array([text_inches(f"{text} ", font_size) for text in texts]) / axis_inches
        are_apart = (np.diff(centres) > (widths[:-1] + widths[1:]) / 2).all()
        if are_apart and centres[0] > widths[0] / 2 and 1 - centres[-1] > widths[-1] / 2:
            return [NameRow(texts, centres, centres, font_size, is_level=True)]

    n_rows = 1 if len(texts) * MIN_INCHES_PER_NAME <= axis_inches else min(2, len(texts))
    n_in_row = math.ceil(len(texts) / n_rows)
    # In a row that is three quarters full, smaller names stay nearer to their bars.
    is_crowded = n_in_row * INCHES_PER_NAME > 0.75 * axis_inches
    spacing = min((MIN_INCHES_PER_NAME if is_crowded else INCHES_PER_NAME) / axis_inches, 1 / n_in_row)
    upright_size = min(FONT_SIZE, 0.8 * POINTS_PER_INCH * spacing * axis_inches)
    if upright_size < MIN_FONT_SIZE:
        warn(NamesCrowded(len(texts)))
    rows = []
    for row in range(n_rows):
        own_centres = centres[row::n_rows]
        positions = _pushed_apart(own_centres, spacing)
        shift = np.abs(positions - own_centres).max()
        gap: float = GAP
        if n_rows > 1 or shift > spacing / 4:
            gap = np.clip(
                LEADER_SLOPE * shift * axis_inches * POINTS_PER_INCH, MIN_LEADER_GAP, MAX_LEADER_GAP
            )
        rows.append(NameRow(texts[row::n_rows], own_centres, positions, upright_size, False, gap))
    return rows


def _pushed_apart(centres: Floats, spacing: float) -> Floats:
    """The positions between 0 and 1 that are nearest to `centres` and at least `spacing` apart."""
    from scipy.optimize import isotonic_regression

    # With the spacing taken out, the positions need only ascend, which is an isotonic regression.
    offsets = spacing * np.arange(len(centres))
    ascending = isotonic_regression(centres - offsets).x
    positions: Floats = ascending.clip(spacing / 2, 1 - spacing / 2 - offsets[-1]) + offsets
    return positions


def legend_rows(names: Sequence[str], axis_inches: float) -> int:
    """How many rows a legend above the bars needs."""
    widths = [LEGEND_ENTRY + text_inches(shortened(name), FONT_SIZE - 1) for name in names]
    for n_rows in range(1, len(names)):
        # As matplotlib fills the columns.
        columns = np.array_split(widths, math.ceil(len(names) / n_rows))
        if sum(column.max() for column in columns) <= axis_inches:
            return n_rows
    return len(names)


def draw_legend(
    axis: "Axes", names: Sequence[str], colours: Sequence[str | dict[str, Any]], n_rows: int, clearance: float
) -> None:
    """Above the bars by `clearance` inches, so that it takes none of their width."""
    from matplotlib.transforms import ScaledTranslation

    lifted = axis.transAxes + ScaledTranslation(
        0, clearance + 1 / POINTS_PER_INCH, axis.figure.dpi_scale_trans
    )
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "bbox_transform": lifted, "borderaxespad": 0}
    legend(axis, names, colours, "", n_rows, borderpad=0.3, columnspacing=1.1, handletextpad=0.4, **place)
