"""What parts the clusters: their tree, their Fst, and the informative loci along the genome."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from admixk.plot import style
from admixk.plot.style import BLACK, COLUMN_WIDTH, FONT_SIZE, PAGE_WIDTH, label, panels, shortened
from admixk.results.divergence import Comparison
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INCHES_PER_CLUSTER = 0.25
# Of the loci in one cell of this grid, only one is drawn. A cell is about as large as a dot.
GRID = (400, 80)
# A contig with a smaller share of the loci has no room for its name.
MIN_NAMED_SHARE = 0.018
CONTIG_SHADES = ("#444444", "#A0A0A0")
SET_ASIDE_SHADE = "#C1121F"
SMALL_TEXT: dict[str, Any] = {"fontsize": FONT_SIZE - 1, "parse_math": False}


def tree(result: Result, k: int | None = None, *, ax: Any = None) -> "Figure":
    """The clusters' tree, as `result.tree(k)` gives it, with each branch's support in percent."""
    compared = Comparison.of(result, k)
    _, nodes = compared.tree()
    figure, (axis,) = panels(ax, 1, 1, (COLUMN_WIDTH, 0.8 + INCHES_PER_CLUSTER * len(compared.clusters)))
    corners: list[tuple[float, float]] = []
    for parent, tip, depth, row, support in nodes:
        _, _, parent_depth, parent_row, _ = nodes[parent]
        corners += [(parent_depth, parent_row), (parent_depth, row), (depth, row), (np.nan, np.nan)]
        beside = {"xy": (depth, row), "textcoords": "offset points", "va": "center", **SMALL_TEXT}
        if tip is not None:
            cluster = compared.clusters[tip]
            axis.plot(depth, row, "o", color=style.cluster_colour(cluster, compared.style), zorder=3)
            axis.annotate(shortened(compared.style.name(cluster)), xytext=(6, 0), **beside)
        elif support is not None:
            axis.annotate(str(support), xytext=(2, 0), color=CONTIG_SHADES[0], **beside)
    axis.plot(*np.transpose(corners), color=BLACK, linewidth=1)
    axis.set(yticks=[], ylim=(len(compared.clusters) - 0.5, -0.5))
    axis.spines["left"].set_visible(False)
    axis.locator_params(axis="x", nbins=4)
    label(axis, "Drift, on the scale of Fst")
    return figure


def fst(result: Result, k: int | None = None, *, ax: Any = None) -> "Figure":
    """A heatmap of `result.fst` at one K, with each pair's value."""
    compared = Comparison.of(result, k)
    names = [shortened(compared.style.name(cluster)) for cluster in compared.clusters]
    longest = max(map(len, names))
    width = max(COLUMN_WIDTH, 0.4 * len(names) + 0.06 * longest)
    figure, (axis,) = panels(ax, 1, 1, (width, 0.8 + INCHES_PER_CLUSTER * len(names) + 0.03 * longest))
    lower_half = np.where(np.tri(len(names), k=-1), compared.fst, np.nan)[1:, :-1]
    largest = compared.fst.max() or 1
    axis.imshow(lower_half, cmap="Greys", vmin=0, vmax=1.2 * largest, aspect="auto", interpolation="none")
    for column, row in combinations(range(len(names)), 2):
        value = compared.fst[row, column]
        shade = "white" if value > 0.65 * largest else BLACK
        text = f"{value:.4f}" if largest < 0.01 else f"{value:.3f}"
        axis.text(column, row - 1, text, color=shade, ha="center", va="center", in_layout=False, **SMALL_TEXT)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if longest > 5 else {}
    axis.set_xticks(range(len(names) - 1), names[:-1], **SMALL_TEXT, **slant)
    axis.set_yticks(range(len(names) - 1), names[1:], **SMALL_TEXT)
    label(axis, "Fst between clusters")
    return figure


def informative_loci(result: Result, k: int | None = None, *, ax: Any = None) -> "Figure":
    """Each locus's informativeness, evenly spaced along the genome. Crosses were set aside by the screen."""
    loci = Comparison.of(result, k).loci().with_row_index("row")
    loci = loci.sort(pl.col("row").min().over("contig"), "position", "row").with_row_index("x", 1)
    contigs = loci.group_by("contig", maintain_order=True).agg(pl.col("x").mean(), share=pl.len() / len(loci))
    named = contigs.drop_nulls().filter(pl.col("share") >= MIN_NAMED_SHARE)
    # RAD loci and the scraps of a draft assembly are too many to tell apart.
    has_chromosomes = len(named) > 1 and named["share"].sum() > 0.5
    height = pl.col("informativeness") / pl.col("informativeness").max()
    cell = pl.struct(pl.col("x") * GRID[0] // len(loci), (height * GRID[1]).round(), "is_set_aside")
    is_pale = (pl.col("contig").rle_id() % 2 == 1) & has_chromosomes
    dots = loci.with_columns(is_pale=is_pale).filter(cell.is_first_distinct()).sort("is_set_aside", "x")
    figure, (axis,) = panels(ax, 1, 1, (PAGE_WIDTH, 1.9))
    for (is_set_aside, pale), part in dots.group_by("is_set_aside", "is_pale", maintain_order=True):
        marker, shade = ("x", SET_ASIDE_SHADE) if is_set_aside else ("o", CONTIG_SHADES[pale])
        size = 3 if is_set_aside or len(loci) < GRID[0] else 1
        axis.plot(part["x"], part["informativeness"], marker, color=shade, markersize=size, rasterized=True)
    if has_chromosomes:
        names = [shortened(name) for name in named["contig"]]
        axis.set_xticks(named["x"], names, rotation=90 * (max(map(len, names)) > 2), **SMALL_TEXT)
    axis.set(xlim=(0, len(loci) + 1), ylim=(0, None))
    axis.locator_params(axis="y", nbins=4)
    label(axis, f"{len(loci):,} loci, {'by contig' if has_chromosomes else 'in order'}", "Informativeness")
    return figure
