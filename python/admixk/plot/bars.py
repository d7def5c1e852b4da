"""Stacked bars of ancestry."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from admixk.arguments import number
from admixk.arrays import Floats
from admixk.errors import AdmixkError, listing
from admixk.plot.arrangement import Arrangement, ancestry_matrices, arrange, default_groups, stacking_order
from admixk.plot.bar_labels import LEGEND_ROW, MIN_INCHES_PER_NAME, draw_legend, legend_rows, name_rows
from admixk.plot.style import BLACK, GREY, NO_CLUSTER, PAGE_WIDTH, cluster_colour, label, panels, require
from admixk.results.styles import ClusterStyle

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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
