"""The evidence on K and the verdict: criteria, the scree, the tests, stability and the sampler's traces."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.judging.criteria import label as criterion_label
from admixk.models.pca import SOURCE, are_weighted
from admixk.models.pca.textbook import SIGNIFICANT
from admixk.plot import style
from admixk.plot.results import table_of
from admixk.plot.style import BLACK, BLUE, FONT_SIZE, GREY, PAGE_WIDTH, RED, label, legend, panels, require
from admixk.results import phrases
from admixk.results.answer import MEANINGS, QUESTIONS, Answer, Grounds
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Each column's title, the column of its error bars, and the criterion that picks from it.
CURVES = {
    "marginal_likelihood": ("Marginal likelihood", "marginal_likelihood_sd", "marginal_likelihood"),
    "cross_entropy": ("Cross-entropy", "cross_entropy_sd", "cross_entropy"),
    "cv_error": ("Cross-validation error", "cv_se", "cv"),
    "mean_log_likelihood": ("Mean log-likelihood", "run_sd", "elbow"),
    "delta_k": ("Evanno's ΔK", "", "delta_k"),
    "bic": ("BIC", "", "bic"),
    "dic": ("DIC", "dic_se", "dic"),
    "ln_pd": ("ln P(D)", "ln_pd_sd", "ln_pd"),
    "aic": ("AIC", "", "aic"),
    "log_evidence": ("Log marginal likelihood", "", "evidence"),
    "delta_k_ln_pd": ("ΔK of ln P(D)", "", "delta_k_ln_pd"),
}
# The columns that are drawn only if they are asked for.
UNUSUAL_COLUMNS = ("aic", "log_evidence", "delta_k_ln_pd")
# These divide by the SD of the runs. Their criteria put a floor under that SD, but the columns do not.
DELTA_K_COLUMNS = ("delta_k", "delta_k_ln_pd")
# The marker around the K that a criterion picked.
RING: dict[str, Any] = {"markersize": 9, "markerfacecolor": "none", "color": RED}
# The marks for values off the scale are this share of a panel's height from its top or its foot.
MARK_INSET = 0.06
# What each kind of refit was made on.
REFITS = {
    "loci": "half the loci",
    "individuals": "two thirds of the individuals",
    "evened": "evened-out sampling",
}
# Three panels fill the width of a page.
MAX_PANELS_ACROSS = 3

# This many axes beyond the last significant one show where the noise lies.
N_NOISE_AXES = 10
# Where the variances span more than this ratio, a linear scale hides the small ones.
MAX_LINEAR_RATIO = 30
# A bar ends at this multiple of its mark, or a very strong test would dwarf the others.
MAX_BAR = 3
INCHES_PER_BAR = 0.19


def criteria(
    table: Result | pl.DataFrame | Mapping[str, Result | pl.DataFrame],
    choices: pl.DataFrame | Mapping[str, pl.DataFrame] | None = None,
    *,
    columns: Sequence[str] | None = None,
    ax: Any = None,
) -> "Figure":
    """A panel for each criterion, from a result or its `criteria`, with its pick in `choices` ringed.

    Args:
        table: For several data sets side by side, a dictionary by name. `choices` is then one too.
        columns: Those to draw. By default the usual ones that have values.
        ax: An axis, or one for each panel.
    """
    tables = {
        name: require(table_of(given, "criteria"), "result.criteria", numeric=["k", *(columns or ())]).sort(
            "k"
        )
        for name, given in _by_data_set(table).items()
    }
    own = {name: given.choices for name, given in _by_data_set(table).items() if isinstance(given, Result)}
    picks = {name: _picks(given) for name, given in (own | _by_data_set(choices)).items()}
    if not picks.keys() <= tables.keys():
        raise AdmixkError("Give the choices as you gave the criteria: one table, or a dictionary by name.")
    have_values = {column.name for each in tables.values() for column in each if column.count()}
    columns = columns or [name for name in CURVES if name in have_values and name not in UNUSUAL_COLUMNS]
    if not columns:
        raise AdmixkError("The table has no values of any criterion to draw.")

    figure, axes = _grid(ax, len(tables) * len(columns), len(tables) if len(tables) > 1 else None)
    for axis, (column, name) in zip(axes, product(columns, tables), strict=True):
        # A data set is named once, above its top panel.
        heading = f"{name}\n" if name and column == columns[0] else ""
        _draw_curve(axis, tables[name], column, picks.get(name, {}), heading)
    return figure


def _by_data_set(tables: Any) -> dict[str, Any]:
    """The tables by the name of their data set. A single table has the empty name."""
    if tables is None:
        return {}
    return dict(tables) if isinstance(tables, Mapping) else {"": tables}


def _picks(choices: object) -> dict[str, int | None]:
    table = require(choices, "result.choices", columns=["criterion", "k"])
    return dict(table.select("criterion", "k").rows())


def _grid(ax: Any, n_panels: int, n_columns: int | None = None) -> tuple["Figure", list["Axes"]]:
    """By default in the fewest rows that fit a page, filled evenly."""
    n_columns = n_columns or math.ceil(n_panels / math.ceil(n_panels / MAX_PANELS_ACROSS))
    n_rows = math.ceil(n_panels / n_columns)
    # Panels narrow from 3.2 to 2.2 inches to stay within the page.
    width = min(3.2 * n_columns, max(PAGE_WIDTH, 2.2 * n_columns))
    return panels(ax, n_rows, n_columns, (width, 2.1 * n_rows), n_panels)


def _draw_curve(
    axis: "Axes", table: pl.DataFrame, column: str, picks: dict[str, int | None], heading: str
) -> None:
    title, error_column, criterion = CURVES.get(column, (column, "", ""))
    # Imported runs have no elbow. STRUCTURE's log-likelihoods are its ln P(D), so that pick is ringed.
    if criterion == "elbow" and criterion not in picks:
        criterion = "ln_pd"
        title = "Mean ln P(D)" if criterion in picks else title
    # An imported DIC has the SD of its runs, where ours has a standard error.
    if column == "dic" and "dic_sd" in table:
        error_column = "dic_sd"
    ks = table["k"].to_numpy()
    values = table[column].cast(pl.Float64).to_numpy() if column in table else np.full(len(ks), np.nan)
    errors = table[error_column].cast(pl.Float64).fill_null(0).to_numpy() if error_column in table else None
    pick = picks.get(criterion)
    is_pick = ks == pick
    if column in DELTA_K_COLUMNS:
        runs_agree = _where_runs_agree(table, values, is_pick)
        crossed = ks[runs_agree & ~is_pick]
        foot = np.full(len(crossed), MARK_INSET)
        axis.plot(crossed, foot, "x", color=GREY, markersize=4, transform=axis.get_xaxis_transform())
        values = np.where(runs_agree, np.nan, values)
    axis.errorbar(ks, values, errors, color=BLUE, marker="o", markersize=3, linewidth=1, capsize=2)
    if pick is not None and is_pick.any():
        axis.axvline(pick, color=RED, linewidth=0.6, linestyle=":")
        if column in DELTA_K_COLUMNS and np.isnan(values[is_pick][0]):
            _ring_off_scale(axis, pick, values)
        else:
            axis.plot(ks[is_pick], values[is_pick], "o", **RING)
        caption = f"{phrases.capitalised(criterion_label(criterion))}: K = {pick}"
        axis.set_title(caption, loc="right", fontsize=FONT_SIZE - 1, color=BLACK)
    axis.set(xticks=style.spaced_ticks(ks, 12), xlim=(ks.min() - 0.4, ks.max() + 0.4))
    axis.ticklabel_format(axis="y", style="plain", useOffset=False)
    label(axis, "K", title, heading)


def _where_runs_agree(table: pl.DataFrame, delta_k: Floats, is_pick: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The K at which the runs agree, so that ΔK divides by almost nothing and is not worth drawing."""
    runs_agree = np.zeros(len(delta_k), bool)
    if is_pick.any():
        # A value above the pick's can have lost to it only because its SD was raised to the floor.
        runs_agree |= delta_k > delta_k[is_pick][0]
    if "second_difference" in table and "run_sd" in table:
        # Where ΔK is missing although its numerator and denominator are known, the SD was under the floor.
        has_both_parts = table["second_difference"].is_not_null() & table["run_sd"].is_not_null()
        runs_agree |= has_both_parts.to_numpy() & np.isnan(delta_k)
    return runs_agree


def _ring_off_scale(axis: "Axes", k: int, values: Floats) -> None:
    """Mark the pick at the top of the panel. Its runs agree, so its ΔK is above all that can be drawn."""
    if np.isfinite(values).any():
        axis.set_ylim(0, 1.35 * np.nanmax(values) or 1)
    else:
        axis.set_yticks([])
    top = 1 - MARK_INSET
    k_and_height = axis.get_xaxis_transform()
    axis.plot(k, top, "^", color=BLUE, markersize=4, transform=k_and_height)
    axis.plot(k, top, "o", transform=k_and_height, **RING)
    beside: dict[str, Any] = {"xycoords": k_and_height, "textcoords": "offset points", "va": "center"}
    axis.annotate("off the scale:\nruns agree", (k, top), (7, 0), size=FONT_SIZE - 2, color=BLACK, **beside)


def scree(table: Result | pl.DataFrame, *, ax: Any = None) -> "Figure":
    """Each principal component's share of the variance, from `result.tables["axes"]`.

    The significant ones are coloured. It also draws `result.tables["weighted_axes"]`, under that name.
    """
    table = table_of(table, "axes")
    table = require(table, 'result.tables["axes"]', columns=["reading"], numeric=["axis", "variance_share"])
    table = table.sort("axis")
    is_structure = table["reading"].is_in([SOURCE, SIGNIFICANT]).fill_null(False)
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
    axis.set_xticks(style.spaced_ticks(numbers, 20))
    is_weighted = are_weighted(table)
    readings = ["Stands clear", "Too weak"] if is_weighted else ["Significant", "Not significant"]
    legend(axis, readings, [BLUE, GREY])
    label(axis, "Weighted axis" if is_weighted else "Principal component", "Share of variance (%)")
    return figure


def verdict(answer: Result | Answer, *, ax: Any = None) -> "Figure":
    """From a result or its `answer`: the verdict's probability, and each test against its mark.

    Args:
        ax: An axis, or one for each of the two panels.
    """
    answer = table_of(answer, "answer")
    if not isinstance(answer, Answer):
        raise AdmixkError(f"This figure draws from result.answer, not {type(answer).__name__}.")
    if answer.grounds is None or answer.verdict is None or answer.probability is None:
        raise AdmixkError("This answer has no verdict with a probability, so there is nothing to draw.")
    probabilities: dict[str, float] = {f"Verdict: {answer.verdict}": answer.probability}
    n_tests = len(answer.grounds.tests) + len(QUESTIONS)
    if recorded := answer.grounds.recorded:
        probabilities, n_tests = recorded["probabilities"], len(MEANINGS)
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
    """A folder of format version 2 has weighted statistics in place of tests. As many are shown."""
    ascending = sorted(statistics, key=lambda row: abs(row["weight"] or 0))[-len(MEANINGS) :]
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


def stability(table: Result | pl.DataFrame, *, ax: Any = None) -> "Figure":
    """How well clusters survive each kind of refit, from a diagnosis's `stability`: means and quartiles."""
    table = require(
        table_of(table, "stability"),
        'diagnosis.evidence["stability"]',
        columns=["refit"],
        numeric=["k", "stability"],
    )
    refits = table["refit"].unique(maintain_order=True).to_list()
    colours = [look["color"] for look in style.column_looks(refits).values()]

    value = pl.col("stability")
    figure, (axis,) = panels(ax, 1, 1, (5.6, 3))
    for index, (refit, shade) in enumerate(zip(refits, colours, strict=True)):
        by_k = table.filter(refit=refit).sort("k").group_by("k", maintain_order=True)
        summary = by_k.agg(mean=value.mean(), lower=value.quantile(0.25), upper=value.quantile(0.75))
        # The kinds of refit stand side by side at each K, so that their bars do not cover one another.
        offset = 0.08 * (index - (len(refits) - 1) / 2)
        ks = summary["k"].to_numpy() + offset
        axis.vlines(ks, summary["lower"], summary["upper"], color=shade, linewidth=0.7)
        axis.plot(ks, summary["mean"], color=shade, marker="o", markersize=3, linewidth=1)
    axis.set(ylim=(0, 1.03), xticks=table["k"].unique().to_list())
    legend(axis, [REFITS.get(refit, refit) for refit in refits], colours, "Refit on")
    label(axis, "K", "Overlap with the sweep's clusters")
    return figure


def traces(table: Result | pl.DataFrame, *, column: str = "log_likelihood", ax: Any = None) -> "Figure":
    """Each chain's course, in a panel for each K, from `result.tables["traces"]` or `Samples.traces`."""
    table = require(
        table_of(table, "traces"), 'result.tables["traces"]', numeric=["k", "chain", "sweep", column]
    )
    tables_by_k = table.partition_by("k")
    figure, axes = _grid(ax, len(tables_by_k))
    for axis, at_k in zip(axes, tables_by_k, strict=True):
        for chain, shade in zip(at_k.partition_by("chain"), cycle(style.COLUMN_COLOURS)):
            axis.plot(chain["sweep"], chain[column].cast(pl.Float64), color=shade, linewidth=0.6)
        axis.ticklabel_format(axis="y", style="plain", useOffset=False)
        label(axis, "Sweep", column.replace("_", "-").capitalize(), f"K = {at_k['k'][0]}")
    return figure
