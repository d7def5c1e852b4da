"""What decided the answer: the principal components for K, and the tests for the verdict."""

from typing import TYPE_CHECKING, Any

import polars as pl

from admixk.errors import AdmixkError
from admixk.models.pca.components import SOURCE
from admixk.plot.style import BLACK, BLUE, FONT_SIZE, GREY, label, legend, panels, require, spaced_ticks
from admixk.results import phrases
from admixk.results.answers import Answer, Grounds
from admixk.results.verdict_tests import MEANINGS, QUESTIONS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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
