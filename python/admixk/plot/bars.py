"""Stacked bars of ancestry, with their labels and legend."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from admixk.arguments import number
from admixk.arrays import Floats
from admixk.errors import AdmixkError, listing
from admixk.notes import Note, warn
from admixk.plot.bar_order import Arrangement, ancestry_matrices, arrange, default_groups, stacking_order
from admixk.plot.style import (
    BLACK,
    FONT_SIZE,
    GREY,
    NO_CLUSTER,
    PAGE_WIDTH,
    cluster_colour,
    label,
    legend,
    panels,
    require,
    shortened,
)
from admixk.results.clusters import ClusterStyle

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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

# Beyond this many bars, neighbours are averaged. A page's width has about as many dots at 300 an inch.
MAX_BARS = 2000
# The next four are judgements of what stays legible. Up to this many bars, white lines part them.
MAX_SEPARATED_BARS = 100
# Up to this many individuals are named, if they are not grouped.
MAX_INDIVIDUAL_NAMES = 60
# Up to this many groups are named, and have borders.
MAX_GROUP_NAMES = 150
MAX_BOLD_BORDERS = 30
# In inches: the width of the y axis's labels, and the height of a lone row of bars and of one of many.
Y_LABEL_WIDTH = 0.55
LONE_ROW = 1.4
STACKED_ROW = 0.75
# A bar in no cluster is hatched, since any plain colour could be a cluster's.
HATCHED: dict[str, Any] = {"facecolor": "#eeeeee", "edgecolor": GREY, "hatch": "//////", "linewidth": 0}


def ancestry(
    table: pl.DataFrame,
    *,
    by: str | None = "population",
    order: Sequence[object] | None = None,
    along: str | None = None,
    sort_k: int | None = None,
    individual_order: Sequence[object] | None = None,
    cluster_order: Sequence[object] | None = None,
    width: float | None = None,
    ax: Any = None,
) -> "Figure":
    """A row of bars for each K, from `result.ancestry(k)`, or from `result.ancestry()` for every K.

    The columns `cluster_name` and `cluster_colour`, if the table has them, give the legend and the colours.
    An individual whose proportions are null, such as an outgroup's member, gets a hatched bar.

    Args:
        by: The column that groups the individuals, or None.
        order: The groups' order. By default, as they first appear.
        along: A numeric column, such as "latitude", to order by.
        sort_k: The K whose ancestry sorts the individuals within groups. By default the largest.
        individual_order: The ids that come first in their groups. The others follow, sorted as usual.
        cluster_order: The clusters' numbers, or their names at the largest K, from the foot of a bar up.
        width: In inches. By default a page's, or more if there are over 62 groups.
        ax: An axis, or one for each K.
    """
    order = [] if order is None else list(order)
    first_ids = [] if individual_order is None else list(individual_order)
    width = None if width is None else number("width", width, 1, 100)
    individuals, q_by_k = ancestry_matrices(table)
    if sort_k is not None and sort_k not in q_by_k:
        raise AdmixkError(f"sort_k is {sort_k}, which the table lacks.")
    if by == "population" and not order:
        by = None if along else default_groups(individuals)
    _check_columns(table, by, along)

    sorting_q = q_by_k[sort_k or max(q_by_k)]
    arrangement = arrange(individuals, sorting_q, by=by, along=along, order=order, individual_order=first_ids)
    names = _names_to_show(individuals, arrangement)
    styles = {k: ClusterStyle.of_table(table, k) for k in q_by_k}
    first_clusters = _cluster_numbers(cluster_order, styles[max(q_by_k)], max(q_by_k))

    width = width or max(PAGE_WIDTH, Y_LABEL_WIDTH + 0.05 + MIN_INCHES_PER_NAME * len(names))
    figure, axes = panels(ax, len(q_by_k), 1, (width, 1))
    given_inches = axes[-1].get_position().width * axes[-1].figure.bbox.width / figure.dpi
    axis_inches = width - Y_LABEL_WIDTH if ax is None else given_inches
    rows = name_rows(names, axis_inches)
    # A narrow figure keeps its bars wider than they are tall.
    row_height = (LONE_ROW if len(q_by_k) == 1 else STACKED_ROW) * min(width / PAGE_WIDTH, 1) ** 0.5
    height = 0.3 + row_height * len(q_by_k) + sum(row.inches for row in rows)
    for axis, (k, q) in zip(axes, q_by_k.items(), strict=True):
        stack = stacking_order(k, first_clusters)
        colours = [cluster_colour(cluster, styles[k]) for cluster in stack]
        _draw_bars(axis, q[:, np.array(stack) - 1], colours, arrangement)
        label(axis, y=f"K = {k}")
        axis.set_yticks([0, 0.5, 1] if len(q_by_k) == 1 else [])
        keys: list[tuple[str, str | dict[str, Any]]] = []
        if styles[k].names:
            keys += zip(map(styles[k].name, stack), colours, strict=True)
        if axis is axes[0] and np.isnan(q).any():
            keys.append((NO_CLUSTER, HATCHED))
        if keys:
            texts, fills = zip(*keys, strict=True)
            n_rows = legend_rows(texts, axis_inches)
            clearance = rows[1].inches if len(rows) > 1 and axis is axes[0] else 0
            draw_legend(axis, texts, fills, n_rows, clearance)
            height += LEGEND_ROW * n_rows
    for row, is_above in zip(rows, (False, True), strict=False):
        row.draw(axes[0] if is_above else axes[-1], is_above)
    if not rows:
        sorted_by = f", by {along}" if along else ""
        label(axes[-1], f"{len(individuals):,} individuals{sorted_by}", f"K = {max(q_by_k)}")
    if ax is None:
        figure.set_figheight(height)
    return figure


def _cluster_numbers(clusters: Sequence[object] | None, style: ClusterStyle, k: int) -> list[int]:
    numbers = []
    for cluster in () if clusters is None else clusters:
        found = style.number(cluster, k)
        if found is None:
            known = listing(map(style.name, range(1, k + 1)), 20)
            raise AdmixkError(f"There is no cluster {cluster} at K = {k}. The clusters are {known}.")
        numbers.append(found)
    return numbers


def _check_columns(table: pl.DataFrame, by: str | None, along: str | None) -> None:
    if by:
        require(table, "result.ancestry(3), with a sample sheet", columns=[by])
    if along:
        require(table, "result.ancestry(3)", columns=[along])
        if table[along].cast(float, strict=False).count() == 0:
            raise AdmixkError(f"along needs a column of numbers, and {along} has none.")


def _names_to_show(individuals: pl.DataFrame, arrangement: Arrangement) -> list[tuple[object, int]]:
    """Each name below the bars, and how many bars it spans. There are none if they would be too many."""
    if arrangement.groups:
        return arrangement.groups if len(arrangement.groups) <= MAX_GROUP_NAMES else []
    if len(individuals) > MAX_INDIVIDUAL_NAMES:
        return []
    return [(name, 1) for name in individuals["individual"].gather(arrangement.rows)]


def _draw_bars(axis: "Axes", q: Floats, colours: list[str], arrangement: Arrangement) -> None:
    n_individuals = len(q)
    group_ends = np.cumsum([size for _, size in arrangement.groups], dtype=int)
    even_edges = np.linspace(0, n_individuals, min(n_individuals, MAX_BARS) + 1).astype(int)
    # A bar that averages several individuals never spans two groups.
    edges = np.union1d(even_edges, group_ends)
    sums = np.add.reduceat(np.nan_to_num(q[arrangement.rows]), edges[:-1])
    means = sums / np.diff(edges)[:, None]
    tops = means.cumsum(axis=1)
    if np.isnan(q).any():
        axis.fill_between(edges, 1, np.append(tops[:, -1], 0), step="post", **HATCHED)
    # Each cluster is painted from the floor, the last first, so that no seam shows between them.
    for cluster in reversed(range(q.shape[1])):
        heights = np.append(tops[:, cluster], 0)
        axis.fill_between(edges, heights, step="post", color=colours[cluster], linewidth=0, antialiased=False)
    if n_individuals <= MAX_SEPARATED_BARS:
        axis.vlines(edges[1:-1], 0, 1, color="white", linewidth=0.4)
    if len(group_ends) <= MAX_GROUP_NAMES:
        # Many borders are finer, so that they do not hide small groups.
        linewidth = 0.6 if len(group_ends) <= MAX_BOLD_BORDERS else 0.3
        axis.vlines(group_ends[:-1], 0, 1, color=BLACK, linewidth=linewidth)
    axis.set(xlim=(0, n_individuals), ylim=(0, 1), xticks=[])
    axis.spines[:].set(visible=True, linewidth=0.6)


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
        message = f"The {len(texts)} names under the bars are too small to print. Make the figure wider."
        warn(Note("names_crowded", message))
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
