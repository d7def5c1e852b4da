"""The triangle plot: heterozygosity between two parents, against the hybrid index."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.errors import AdmixkError
from admixk.plot.points import LEGEND_TITLES, MAX_IN_LEGEND, MAX_VECTOR_DOTS
from admixk.plot.style import (
    BLACK,
    COLUMN_COLOURS,
    FONT_SIZE,
    GREY,
    column_looks,
    label,
    legend,
    panels,
    require,
    shortened,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

EXAMPLE = 'admixk.hybrids(g, ("A", "B"))'
SHADE = "#F5F5F5"
# The legend's words and colours. A backcross has a lighter shade of its parent's.
ENTRIES = {
    "parent_1": ("Pure {0}", COLUMN_COLOURS[0]),
    "backcross_1": ("Backcross to {0}", "#7777FF"),
    "f1": ("F1", COLUMN_COLOURS[1]),
    "f2": ("F2", COLUMN_COLOURS[5]),
    "backcross_2": ("Backcross to {1}", COLUMN_COLOURS[2]),
    "parent_2": ("Pure {1}", COLUMN_COLOURS[3]),
    "misfit": ("Fits no class", BLACK),
    None: ("Not diploid", GREY),
}
# For each class: its index and heterozygosity, its name there, that name's offset in points, and its
# alignment.
LANDMARKS = {
    "parent_1": ((1, 0), "{0}", (6, -8), "right", "top"),
    "parent_2": ((0, 0), "{1}", (-6, -8), "left", "top"),
    "f1": ((0.5, 1), "F1", (0, 7), "center", "bottom"),
    "f2": ((0.5, 0.5), "F2", (0, -8), "center", "top"),
    "backcross_1": ((0.75, 0.5), "Backcross", (9, 3), "left", "bottom"),
    "backcross_2": ((0.25, 0.5), "Backcross", (-9, 3), "right", "bottom"),
}
# A class with less probability than this is in doubt.
MIN_PROBABILITY = 0.9
# With more individuals, their intervals would hide them.
MAX_INTERVALS = 400


def triangle(
    table: pl.DataFrame, *, by: str | None = "class", parents: Sequence[str] | None = None, ax: Any = None
) -> "Figure":
    """Heterozygosity between the parents against the hybrid index, from `admixk.hybrids`.

    Rings mark where each class is expected, and the dashed curve is random mating. Lines are the 95%
    intervals of the index. An individual is a cross if it fits no class, and is hollow if
    its class is in doubt. Polyploids have no class, so a plot of them alone is coloured by population.

    Args:
        by: The column to colour by, such as `population`.
        parents: Their names, first the one whose index is 1. By default those that the table holds.
    """
    require(table, EXAMPLE, columns=[by] if by else [], numeric=["hybrid_index", "heterozygosity"])
    names = _parent_names(table, parents)
    table = table.drop_nulls(["hybrid_index", "heterozygosity"])
    if table.is_empty():
        raise AdmixkError("No individual has a heterozygosity, as haploids have none. Plot the index alone.")
    figure, (axis,) = panels(ax, 1, 1, (5.6, 3.9))
    # A polyploid's crosses lie elsewhere than a diploid's: a tetraploid F1 is at 2/3.
    has_diploids = "class" not in table or table["class"].count() > 0
    _draw_frame(axis, names, list(LANDMARKS) if has_diploids else ["parent_1", "parent_2"])
    if by == "class" and not has_diploids:
        by = "population" if "population" in table else None

    fits = _column(table, "fits_class", True)
    if by == "class":
        groups, looks = _classes(table["class"], fits, names)
    else:
        groups = [shortened(group) for group in table[by]] if by else [""] * len(table)
        looks = column_looks(groups)
    _draw_individuals(axis, table, [looks[group] for group in groups], fits)
    if by and len(looks) <= MAX_IN_LEGEND:
        legend(axis, looks.keys(), looks.values(), (LEGEND_TITLES | {"class": "Class"}).get(by, by))
    label(axis, f"Hybrid index (ancestry from {names[0]})", "Heterozygosity between the parents")
    return figure


def _parent_names(table: pl.DataFrame, parents: Sequence[str] | None) -> list[str]:
    if parents is None:
        kind = table.schema.get("reference")
        parents = kind.categories.to_list() if isinstance(kind, pl.Enum) else ["parent 1", "parent 2"]
    if isinstance(parents, str) or not isinstance(parents, Sequence) or len(parents) != 2:
        raise AdmixkError(f'parents must be two names, such as ("A", "B"), not {parents!r}.')
    return [shortened(name) for name in parents]


def _classes(
    classes: pl.Series, fits: NDArray[np.bool_], parents: list[str]
) -> tuple[list[str], dict[str, dict[str, str]]]:
    """Each individual's entry in the legend, and the looks of those entries, in the legend's order."""
    names = {key: text.format(*parents) for key, (text, _) in ENTRIES.items()}
    groups = [
        names.get(each, names[None]) if fit else names["misfit"]
        for each, fit in zip(classes, fits, strict=True)
    ]
    markers = {key: "x" if key == "misfit" else "o" for key in ENTRIES}
    looks = {names[key]: {"color": shade, "marker": markers[key]} for key, (_, shade) in ENTRIES.items()}
    return groups, {name: look for name, look in looks.items() if name in groups}


def _draw_frame(axis: "Axes", parents: list[str], landmarks: list[str]) -> None:
    axis.fill([0, 0.5, 1], [0, 1, 0], facecolor=SHADE, edgecolor=GREY, linewidth=0.7, zorder=0)
    index = np.linspace(0, 1, 101)
    axis.plot(index, 2 * index * (1 - index), color=GREY, linewidth=0.7, linestyle=(0, (4, 3)), zorder=0)
    for name in landmarks:
        place, text, offset, across, up = LANDMARKS[name]
        axis.plot(
            *place, marker="o", markersize=9, color=BLACK, fillstyle="none", markeredgewidth=0.6, zorder=4
        )
        axis.annotate(
            text.format(*parents),
            place,
            offset,
            textcoords="offset points",
            ha=across,
            va=up,
            fontsize=FONT_SIZE,
            color=BLACK,
            parse_math=False,
            bbox={"facecolor": SHADE, "linewidth": 0, "pad": 0.5, "alpha": 0.8 * (name == "f2")},
            zorder=5,
        )
    ticks = [0, 0.25, 0.5, 0.75, 1]
    axis.set(xlim=(-0.04, 1.04), ylim=(-0.1, 1.09), xticks=ticks, yticks=ticks)
    axis.spines[["left", "bottom"]].set_bounds(0, 1)


def _draw_individuals(
    axis: "Axes", table: pl.DataFrame, looks: list[dict[str, Any]], fits: NDArray[np.bool_]
) -> None:
    colours, markers = np.array([(look["color"], look["marker"]) for look in looks]).T
    x, y = table.select("hybrid_index", "heterozygosity").to_numpy().T
    if len(table) <= MAX_INTERVALS and "lower" in table and "upper" in table:
        axis.hlines(
            y, table["lower"], table["upper"], colors=list(colours), linewidth=0.5, alpha=0.35, zorder=1
        )
    size = float(np.clip(5000 / len(table), 4, 16))
    style: dict[str, Any] = {"s": size, "alpha": 0.8, "rasterized": len(table) > MAX_VECTOR_DOTS}
    style |= {"linewidths": 0.8, "zorder": 2}
    is_doubtful = fits & (_column(table, "probability", 1.0) < MIN_PROBABILITY)
    for marker in np.unique(markers[fits]):
        has = fits & (markers == marker)
        fills = np.where(is_doubtful, "none", colours)[has]
        axis.scatter(x[has], y[has], marker=marker, facecolors=fills, edgecolors=colours[has], **style)
    axis.scatter(x[~fits], y[~fits], c=colours[~fits], marker="x", **style)
    key = [f"\u25cb  Class in doubt (P < {MIN_PROBABILITY})"] if is_doubtful.any() else []
    key += [] if fits.all() else ["\u00d7  Fits no class"]
    axis.text(-0.01, 1.02, "\n".join(key), fontsize=FONT_SIZE - 1, color=BLACK, va="top", linespacing=1.5)


def _column(table: pl.DataFrame, name: str, default: float) -> NDArray[Any]:
    """A column that the table may lack, with the default in its gaps."""
    return table[name].fill_null(default).to_numpy() if name in table else np.full(len(table), default)
