"""What decided the answer, and the checks of a fit."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.models.pca.components import SOURCE
from admixk.plot.style import (
    BLACK,
    BLUE,
    FONT_SIZE,
    GREY,
    PAGE_WIDTH,
    RED,
    colour,
    label,
    legend,
    panels,
    require,
    spaced_ticks,
)
from admixk.results import phrases
from admixk.results.answer import MEANINGS, QUESTIONS, Answer, Grounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# A judgement: the residuals' scale ends at this quantile, so that a few relatives do not wash out the rest.
SCALE_QUANTILE = 0.999
# A judgement: it reaches at least this correlation, so that the noise of a good fit stays pale.
MIN_SCALE_LIMIT = 0.05
# What each kind of refit was made on.
REFITS = {
    "loci": "half the loci",
    "individuals": "two thirds of the individuals",
    "evened": "evened-out sampling",
}
REFIT_COLOURS = (BLACK, BLUE, RED)
# Three panels fill the width of a page.
MAX_TRACES_ACROSS = 3

# A judgement: this many axes beyond the last significant one show where the noise lies.
N_NOISE_AXES = 10
# A judgement: where the variances span more than this ratio, a linear scale hides the small ones.
MAX_LINEAR_RATIO = 30
# A bar ends at this multiple of its mark, or a very strong test would dwarf the others.
MAX_BAR = 3
INCHES_PER_BAR = 0.19
MAX_RECORDED_STATISTICS = 12


def scree(table: pl.DataFrame, *, ax: Any = None) -> "Figure":
    """Each principal component's share of the variance, from `result.tables["axes"]`.

    Those that stand clear of the noise are coloured.
    """
    table = require(table, 'result.tables["axes"]', columns=["reading"], numeric=["axis", "variance_share"])
    table = table.sort("axis")
    is_structure = (table["reading"] == SOURCE).fill_null(False)
    last_structure = max(is_structure.arg_true(), default=0)
    n_shown = last_structure + 1 + N_NOISE_AXES
    numbers = table["axis"].head(n_shown).to_numpy()
    percents = 100 * table["variance_share"].head(n_shown).to_numpy()
    colours = [BLUE if is_counted else GREY for is_counted in is_structure.head(n_shown)]

    figure, (axis,) = panels(ax, 1, 1, (5.6, 2.6))
    axis.plot(numbers, percents, color=GREY, linewidth=0.6, zorder=1)
    axis.scatter(numbers, percents, c=colours, s=22)
    if percents.min() > 0 and percents.max() > MAX_LINEAR_RATIO * percents.min():
        axis.set_yscale("log")
        axis.yaxis.set_major_formatter("{x:g}")
    else:
        axis.set_ylim(0, 1.08 * percents.max())
    axis.set_xticks(spaced_ticks(numbers, 20))
    legend(axis, ["Stands clear", "Too weak"], [BLUE, GREY])
    label(axis, "Principal component", "Share of variance (%)")
    return figure


def verdict(answer: Answer, *, ax: Any = None) -> "Figure":
    """From `result.answer`: the verdict's probability, and the tests behind it, each against its mark.

    Args:
        ax: An axis, or one for each of the two panels.
    """
    if not isinstance(answer, Answer):
        raise AdmixkError(f"This figure draws from result.answer, not {type(answer).__name__}.")
    if answer.grounds is None or answer.verdict is None or answer.probability is None:
        raise AdmixkError("This answer has no verdict with a probability, so there is nothing to draw.")
    probabilities: dict[str, float] = {f"Verdict: {answer.verdict}": answer.probability}
    n_tests = len(answer.grounds.tests) + len(QUESTIONS)
    if recorded := answer.grounds.recorded:
        probabilities, n_tests = recorded["probabilities"], MAX_RECORDED_STATISTICS
    n_rows = [len(probabilities) + 0.5, n_tests]
    figure, (upper, lower) = panels(ax, 2, 1, (6.4, 1.3 + INCHES_PER_BAR * sum(n_rows)))
    grid = upper.get_gridspec()
    if ax is None and grid:
        grid.set_height_ratios(n_rows)
    bars = upper.barh(range(len(probabilities)), list(probabilities.values()), color=BLUE)
    upper.set_yticks(range(len(probabilities)), list(probabilities))
    texts = [phrases.probability(value) for value in probabilities.values()]
    upper.bar_label(bars, texts, padding=3, fontsize=FONT_SIZE - 1)
    upper.set(xlim=(0, 1.1), xticks=[0, 0.2, 0.4, 0.6, 0.8, 1])
    label(upper, "Probability")
    if recorded:
        _draw_weights(lower, recorded["statistics"])
    else:
        _draw_tests(lower, answer.grounds)
    return figure


def _draw_weights(axis: "Axes", statistics: list[dict[str, Any]]) -> None:
    """A folder of format version 2 has weighted statistics in place of tests."""
    ascending = sorted(statistics, key=lambda row: abs(row["weight"] or 0))[-MAX_RECORDED_STATISTICS:]
    axis.barh(range(len(ascending)), [row["weight"] or 0 for row in ascending], color=GREY)
    axis.set_yticks(range(len(ascending)), [row["name"] for row in ascending])
    label(axis, "Weight for the likeliest verdict (log-odds)")


def _draw_tests(axis: "Axes", grounds: Grounds) -> None:
    # Each question has a row for its heading, and then one for each test.
    names: list[str] = []
    rows = {}
    for question, heading in QUESTIONS.items():
        if tests := grounds.tests_of(question):
            names.append(heading)
            for test in tests:
                rows[len(names)] = test
                names.append(MEANINGS[test.name].label)

    lengths = [min(max(test.value / test.mark, 0), MAX_BAR) for test in rows.values()]
    bars = axis.barh(list(rows), lengths, color=[BLUE if test.passes else GREY for test in rows.values()])
    values = [f"{phrases.statistic(test.value)} (mark {test.mark:g})" for test in rows.values()]
    axis.bar_label(bars, values, padding=3, fontsize=FONT_SIZE - 1)
    axis.axvline(1, color=BLACK, linewidth=0.6, linestyle=":", zorder=0)
    axis.set_yticks(range(len(names)), names)
    for row, text in enumerate(axis.get_yticklabels()):
        text.set_fontweight("normal" if row in rows else "bold")
    axis.tick_params(axis="y", length=0)
    axis.set(xlim=(0, MAX_BAR + 1), xticks=range(MAX_BAR + 1), ylim=(len(names) - 0.4, -0.6))
    label(axis, f"Multiple of the mark (bars end at {MAX_BAR})")


def residuals(table: pl.DataFrame, *, order: Sequence[str] | None = None, ax: Any = None) -> "Figure":
    """The correlation of residuals between individuals, from a diagnosis's `residuals`.

    Args:
        order: The individuals' ids, in the order to draw them. By default as in the table.
    """
    require(table, 'diagnosis.evidence["residuals"]', columns=["first", "second"], numeric=["correlation"])
    matrix = _correlation_matrix(table, [] if order is None else list(order))
    limit = max(float(np.nanquantile(np.abs(matrix), SCALE_QUANTILE)), MIN_SCALE_LIMIT)

    figure, (axis,) = panels(ax, 1, 1, (4.8, 3.9))
    image = axis.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="none")
    scale = figure.colorbar(image, ax=axis)
    scale.set_label("Correlation of residuals", fontsize=FONT_SIZE)
    scale.ax.tick_params(labelsize=FONT_SIZE)
    axis.set(xticks=[], yticks=[])
    label(axis, f"{len(matrix):,} individuals")
    return figure


def _correlation_matrix(pairs: pl.DataFrame, order: list[str]) -> Floats:
    """Individuals x individuals. Those in `order` come first, and the others as they first appear."""
    present = pl.concat([pairs["first"], pairs["second"]]).unique(maintain_order=True).to_list()
    known = set(present)
    leading = [name for name in order if name in known]
    ids = pl.Enum(list(dict.fromkeys(leading + present)))
    first = pairs["first"].cast(ids).to_physical().to_numpy()
    second = pairs["second"].cast(ids).to_physical().to_numpy()
    correlations = pairs["correlation"].to_numpy()
    matrix = np.zeros((len(present), len(present)))
    matrix[first, second] = correlations
    matrix[second, first] = correlations
    return matrix


def stability(table: pl.DataFrame, *, ax: Any = None) -> "Figure":
    """How well clusters survive each kind of refit, from a diagnosis's `stability`: means and quartiles."""
    require(table, 'diagnosis.evidence["stability"]', columns=["refit"], numeric=["k", "stability"])
    refits = table["refit"].unique(maintain_order=True).to_list()
    colours = [REFIT_COLOURS[index % len(REFIT_COLOURS)] for index in range(len(refits))]

    figure, (axis,) = panels(ax, 1, 1, (5.6, 3))
    for index, (refit, shade) in enumerate(zip(refits, colours, strict=True)):
        summary = _means_and_quartiles(table.filter(refit=refit))
        # The kinds of refit stand side by side at each K, so that their bars do not cover one another.
        offset = 0.08 * (index - (len(refits) - 1) / 2)
        ks = summary["k"].to_numpy() + offset
        axis.vlines(ks, summary["lower"], summary["upper"], color=shade, linewidth=0.7)
        axis.plot(ks, summary["mean"], color=shade, marker="o", markersize=3, linewidth=1)
    axis.set(ylim=(0, 1.03), xticks=table["k"].unique().to_list())
    legend(axis, [REFITS.get(refit, refit) for refit in refits], colours, "Refit on")
    label(axis, "K", "Overlap with the sweep's clusters")
    return figure


def _means_and_quartiles(table: pl.DataFrame) -> pl.DataFrame:
    value = pl.col("stability")
    by_k = table.group_by("k").agg(mean=value.mean(), lower=value.quantile(0.25), upper=value.quantile(0.75))
    return by_k.sort("k")


def traces(table: pl.DataFrame, *, column: str = "log_likelihood", ax: Any = None) -> "Figure":
    """Each chain's course, in a panel for each K, from `result.tables["traces"]` or `Samples.traces`."""
    require(table, 'result.tables["traces"]', numeric=["k", "chain", "sweep", column])
    tables_by_k = table.partition_by("k")
    n_panels = len(tables_by_k)
    n_columns = min(n_panels, MAX_TRACES_ACROSS)
    n_rows = math.ceil(n_panels / n_columns)
    size = (min(3.2 * n_columns, PAGE_WIDTH), 1.9 * n_rows)

    figure, axes = panels(ax, n_rows, n_columns, size, n_panels)
    for axis, at_k in zip(axes[:n_panels], tables_by_k, strict=True):
        for chain in at_k.partition_by("chain"):
            shade = colour(int(chain["chain"][0]))
            axis.plot(chain["sweep"], chain[column].cast(pl.Float64), color=shade, linewidth=0.6)
        axis.ticklabel_format(axis="y", style="plain", useOffset=False)
        label(axis, "Sweep", column.replace("_", "-").capitalize(), f"K = {at_k['k'][0]}")
    for axis in axes[n_panels:]:
        axis.set_axis_off()
    return figure
