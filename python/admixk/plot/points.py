"""Individuals on their principal components, and pairs of them by their distance or their residuals."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.judging.residuals import heatmap, scale_limit
from admixk.models.pca import are_weighted
from admixk.models.spatial.distance import classify
from admixk.plot import style
from admixk.plot.bars import MAX_GROUP_NAMES, POINTS_PER_INCH, default_groups, draw_names
from admixk.plot.results import table_of
from admixk.plot.style import (
    BLACK,
    BLUE,
    FONT_SIZE,
    GREY,
    MAX_LEGEND_ROWS,
    RED,
    label,
    legend,
    panels,
    require,
)
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Beyond three columns of groups, a legend is wider than the plot and is left out.
MAX_IN_LEGEND = 3 * MAX_LEGEND_ROWS
# More pairs than this only overprint one another, so a sample is drawn. The means use them all.
MAX_PAIRS = 30_000
# Beyond this many dots, a vector file holds them as one image, which keeps it small.
MAX_VECTOR_DOTS = 1500
# In inches: the room that a group's name asks of a heatmap's side, and the least and most that it gets.
INCHES_PER_NAME = 0.12
HEATMAP_SIDES = (3.8, 8.0)
# The titles of legends for our own columns. The user's columns keep their names.
LEGEND_TITLES = {"cluster": "Cluster", "population": "Population"}


def ordination(
    table: Any,
    k: int | None = None,
    *,
    x: str = "pc1",
    y: str = "pc2",
    by: str | None = "population",
    variance: pl.DataFrame | None = None,
    projected: pl.DataFrame | None = None,
    ax: Any = None,
) -> "Figure":
    """Principal components, from `result.components` or those of `admixk.pca`.

    Args:
        x, y: Any two of its components.
        by: The column to colour by. Decimals get a scale, and a column `cluster` the clusters' colours.
        k: With a result in place of the table, colour by the main cluster at this K.
        variance: `result.tables["axes"]`, to label each component with its share of the variance.
        projected: What a PCA's `project` gave, to draw as black crosses.
    """
    by = "cluster" if k is not None and by == "population" else by
    source, table = table, table_of(table, "components", k)
    if variance is None and table is not source:
        variance = table_of(source, "axes")
    is_default = by == "population"
    require(table, "result.components", columns=[by] if by and not is_default else [], numeric=[x, y])
    has_position = table[x].is_not_null() & table[y].is_not_null()
    table = require(table.filter(has_position), "result.components")
    if is_default:
        by = default_groups(table)

    cluster_style = ClusterStyle.of_table(table) if by == "cluster" else ClusterStyle()
    group_looks = _group_looks(table[by], cluster_style) if by else {}
    n_legend_columns = math.ceil(min(len(group_looks), MAX_IN_LEGEND) / MAX_LEGEND_ROWS)
    figure, (axis,) = panels(ax, 1, 1, (4.6 + 1.3 * n_legend_columns, 3.8))
    look = _dot_style(len(table))
    if not by:
        axis.scatter(table[x], table[y], c=style.BLACK, **look)
    elif group_looks:
        for (group,), members in table.group_by(by, maintain_order=True):
            own = group_looks.get(group, {"color": GREY})
            axis.scatter(members[x], members[y], **look | own)
        if len(group_looks) <= MAX_IN_LEGEND:
            names = [cluster_style.names.get(group, group) for group in group_looks]
            legend(axis, names, group_looks.values(), LEGEND_TITLES.get(by, by))
    else:
        dots = axis.scatter(table[x], table[y], c=table[by], cmap="viridis", **look)
        _draw_scale(axis, dots, by)
    if projected is not None:
        require(projected, "pca.project(new)", numeric=[x, y])
        axis.scatter(projected[x], projected[y], c=BLACK, marker="+", s=24, linewidths=0.7)
        axis.set_title("+ projected", loc="right", fontsize=FONT_SIZE)
    label(axis, component_label(x, variance), component_label(y, variance))
    return figure


def _draw_scale(axis: "Axes", coloured: Any, title: str) -> None:
    scale = axis.figure.colorbar(coloured, ax=axis)
    scale.set_label(title, fontsize=FONT_SIZE, parse_math=False)
    scale.ax.tick_params(labelsize=FONT_SIZE)


def _group_looks(column: pl.Series, given: ClusterStyle) -> dict[Any, dict[str, Any]]:
    """Each group's colour and marker, in the order of the legend. A column of decimals has no groups."""
    if column.dtype.is_float():
        return {}
    groups = column.unique(maintain_order=True).to_list()
    known = [group for group in groups if group is not None]
    are_cluster_numbers = all(isinstance(group, int) and group > 0 for group in known)
    if column.name == "cluster" and are_cluster_numbers:
        colours: dict[Any, str] = {each: style.cluster_colour(each, given) for each in sorted(known)}
        colours |= {style.NO_CLUSTER: GREY} if column.has_nulls() else {}
        return {group: {"color": shade} for group, shade in colours.items()}
    return style.column_looks(groups)


def component_label(column: str, variance: pl.DataFrame | None) -> str:
    component = re.fullmatch(r"pc(\d+)", column)
    if not component:
        return column
    name = column.upper()
    # With very few individuals, no axis can be tested and the table is empty.
    if variance is None or (isinstance(variance, pl.DataFrame) and variance.is_empty()):
        return name
    require(variance, 'result.tables["axes"]', numeric=["axis", "variance_share"])
    if are_weighted(variance):
        name = f"Weighted axis {component[1]}"
    shares = dict(variance.select("axis", "variance_share").rows())
    share = shares.get(int(component[1]))
    return name if share is None else f"{name} ({share:.1%} of variance)"


def distance(table: Result | pl.DataFrame, *, ax: Any = None) -> "Figure":
    """Genetic against geographic distance, from a diagnosis's `pairs`, or those of `isolation_by_distance`.

    Lines join the means of classes of distance: within and across the best boundary, if the table has one.
    """
    table = require(table_of(table, "pairs"), 'diagnosis.evidence["pairs"]', numeric=["distance", "genetic"])
    table = table.with_columns(distance_class=pl.Series(classify(table["distance"].to_numpy())))
    figure, (axis,) = panels(ax, 1, 1, (5.2, 3.4))
    shown = table.sample(min(len(table), MAX_PAIRS), seed=0)
    look = _dot_style(len(shown))
    look["alpha"] = 0.25
    axis.scatter(shown["distance"], shown["genetic"], c=GREY, **look)
    if "across" in table:
        _draw_class_means(axis, table.filter(~pl.col("across")), BLUE)
        _draw_class_means(axis, table.filter("across"), RED)
        legend(axis, ["one side", "across"], [BLUE, RED], "Best boundary")
    else:
        _draw_class_means(axis, table, BLUE)
    unit = f" ({table['unit'][0]})" if "unit" in table else ""
    label(axis, f"Geographic distance{unit}", "Genetic distance (share of alleles that differ)")
    return figure


def _draw_class_means(axis: "Axes", pairs: pl.DataFrame, shade: str) -> None:
    means = pairs.group_by("distance_class").agg(pl.col("distance", "genetic").mean()).sort("distance")
    axis.plot(means["distance"], means["genetic"], color=shade, marker="o", markersize=3, linewidth=1.2)


def _dot_style(n_dots: int) -> dict[str, Any]:
    """The options of `scatter`. The more dots there are, the smaller they are drawn."""
    size = float(np.clip(3000 / n_dots, 1.5, 18))
    return {"s": size, "linewidths": 0, "alpha": 0.8, "rasterized": n_dots > MAX_VECTOR_DOTS}


def residuals(
    table: Result | pl.DataFrame, k: int | None = None, *, order: Sequence[str] | None = None, ax: Any = None
) -> "Figure":
    """The correlation of residuals: individuals above the diagonal, and their populations' means below.

    Args:
        table: The result of a sweep. Or a diagnosis's `residuals`, which has only pairs of individuals.
        k: For a result: by default the recommended K.
        order: For a table: the individuals' ids, in the order to draw them. By default as in the table.
    """
    if (order if isinstance(table, Result) else k) is not None:
        raise AdmixkError("k goes only with a sweep's result, and order only with a table of pairs.")
    if isinstance(table, Result):
        k = (table.recommended_k or 1) if k is None else k
        matrix, names, sizes, limit = heatmap(table, k)
    else:
        require(
            table, 'diagnosis.evidence["residuals"]', columns=["first", "second"], numeric=["correlation"]
        )
        matrix = correlation_matrix(table, [] if order is None else list(order))
        names, sizes, limit = [], [], scale_limit(table)

    side = float(np.clip(len(names) * INCHES_PER_NAME, *HEATMAP_SIDES))
    figure, (axis,) = panels(ax, 1, 1, (side + 1.6, side + 0.7))
    image = axis.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="none", aspect="auto")
    _draw_scale(axis, image, "Correlation of residuals" + (f" at K = {k}" if k else ""))
    # The background shows where there is no pair.
    axis.set(xticks=[], yticks=[], facecolor="#cccccc")
    axis.spines[:].set(visible=True, linewidth=0.6)
    if names:
        _draw_groups(axis, names, sizes, POINTS_PER_INCH * side)
    else:
        label(axis, f"{len(matrix):,} individuals")
    return figure


def _draw_groups(axis: "Axes", names: list[str], sizes: list[int], side_points: float) -> None:
    """Borders and names on a heatmap. At its side, only the groups that are as tall as a name have one."""
    ends = np.cumsum(sizes) - 0.5
    if len(names) <= MAX_GROUP_NAMES:
        axis.vlines(ends[:-1], -0.5, ends[-1], color=BLACK, linewidth=0.3)
        axis.hlines(ends[:-1], -0.5, ends[-1], color=BLACK, linewidth=0.3)
        draw_names([axis], list(zip(names, sizes, strict=True)), side_points)
    tall = np.flatnonzero(np.array(sizes) / sum(sizes) * side_points >= FONT_SIZE - 1)
    texts = [style.shortened(names[group]) for group in tall]
    axis.set_yticks((ends - np.array(sizes) / 2)[tall], texts, fontsize=FONT_SIZE - 1, parse_math=False)


def correlation_matrix(pairs: pl.DataFrame, order: list[str]) -> Floats:
    """Individuals x individuals. Those in `order` come first, and the others as they first appear."""
    present = pl.concat([pairs["first"], pairs["second"]]).unique(maintain_order=True).to_list()
    known = set(present)
    ids = pl.Enum(list(dict.fromkeys([*(name for name in order if name in known), *present])))
    first, second = (pairs[side].cast(ids).to_physical().to_numpy() for side in ("first", "second"))
    matrix = np.zeros((len(present), len(present)))
    matrix[first, second] = matrix[second, first] = pairs["correlation"].to_numpy()
    return matrix
