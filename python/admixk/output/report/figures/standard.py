"""The figures of `admixk.plot` in the report: when each is shown, and with what caption."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from admixk import plot
from admixk.geo.coordinates import Coordinates
from admixk.judging.criteria.imported import SCORES
from admixk.models.spatial import distance
from admixk.output.report import bars
from admixk.output.report.figures.record import ReportFigure
from admixk.plot import pie_layout
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _evidence(result: Result, name: str) -> pl.DataFrame | None:
    """A table of the diagnosis, if there was one and it made that table."""
    return result.diagnosis.evidence.get(name) if result.diagnosis else None


def _scree(result: Result) -> "Figure | None":
    axes = result.tables.get("axes")
    if result.answer.grounds is None or axes is None or axes.is_empty():
        return None
    return plot.scree(axes)


SCREE = ReportFigure(
    name="scree",
    section="grounds",
    caption="The principal components of the individuals and loci that were judged. Those in blue"
    " stand clear of the noise, though K may count fewer.",
    draw=_scree,
    before_diagnosis=True,
)


def _verdict(result: Result) -> "Figure | None":
    return None if result.answer.probability is None else plot.verdict(result.answer)


def _verdict_caption(result: Result) -> str:
    if result.answer.current_grounds is None:
        return "What an earlier release recorded: each verdict's probability, and the weightiest statistics."
    return (
        "Above, the share of such verdicts that were right in a study of real and simulated data. Below, each"
        " test as a multiple of its mark, in blue if it passes."
    )


VERDICT = ReportFigure(
    name="verdict", section="grounds", caption=_verdict_caption, draw=_verdict, before_diagnosis=True
)


def pies(result: Result, by: str | None = None, borders: bool = False) -> "Figure | None":
    k = bars.shown_k(result)
    coordinates = pie_layout.mappable(result.individuals)
    if k is None or coordinates is None:
        return None
    has_mapped_ancestry = np.isfinite(result.shown_q(k)[coordinates.known]).any()
    return plot.map(result, k, by=by, borders=borders) if has_mapped_ancestry else None


def _pies_caption(result: Result) -> str:
    caption = (
        f"Mean ancestry at each place, at K = {bars.shown_k(result)}. A pie that had to move aside has a line"
        " to its place."
    )
    if Coordinates.find(result.individuals)[0] is None:
        caption += " Too few individuals have coordinates for them to be used elsewhere."
    coordinates = pie_layout.mappable(result.individuals)
    is_on_earth = coordinates is not None and coordinates.on_sphere
    return f"{caption} The projection is equal-area, with Natural Earth's coasts." if is_on_earth else caption


PIES = ReportFigure(
    name="pies",
    section="ancestry",
    caption=_pies_caption,
    draw=pies,
    before_diagnosis=True,
)


def _criteria(result: Result) -> "Figure | None":
    table = result.criteria
    columns = [name for name in ("mean_log_likelihood", "cv_error", *SCORES) if name in table]
    has_curve = len(table) > 1 and any(table[name].count() for name in columns)
    return plot.criteria(table, result.choices) if has_curve else None


def _criteria_caption(result: Result) -> str:
    caption = (
        "Criteria against K, with each one's choice ringed. Bars are standard errors of cross-validation,"
        " or standard deviations over runs."
    )
    on_delta_k = (
        "Where the runs agree, ΔK divides by an SD near zero: it is then off the scale if it is the choice,"
        " and otherwise a cross."
    )
    return f"{caption} {on_delta_k}" if result.criteria["delta_k"].count() else caption


CRITERIA = ReportFigure(
    name="criteria", section="criteria", caption=_criteria_caption, draw=_criteria, before_diagnosis=True
)


def ordination(result: Result, by: str | None = "cluster") -> "Figure | None":
    k = bars.shown_k(result)
    if k is None or "pc2" not in result.tables.get("components", ()):
        return None
    q = result.shown_q(k)
    main_cluster = pl.Series(q.argmax(axis=1) + 1).set(pl.Series(np.isnan(q[:, 0])), None)
    components = result.components.with_columns(cluster=main_cluster)
    components = result.style(k).added_to(components)
    return plot.ordination(components, by=by, variance=result.tables.get("axes"))


ORDINATION = ReportFigure(
    name="ordination",
    section="gradient",
    caption="Principal components, coloured by main source. Sources make clumps, their mixtures lie on"
    " straight lines between them, and a gradient makes an arch.",
    draw=ordination,
    before_diagnosis=True,
)


def _distance(result: Result) -> "Figure | None":
    pairs = _evidence(result, "pairs")
    if pairs is None:
        return None
    # A folder of format version 1 did not record the unit.
    if "unit" not in pairs:
        coordinates, _ = Coordinates.find(result.individuals)
        if coordinates:
            pairs = pairs.with_columns(unit=pl.lit(distance.unit(coordinates)))
    return plot.distance(pairs)


DISTANCE = ReportFigure(
    name="distance",
    section="gradient",
    caption="Genetic against geographic distance. At a barrier, pairs across it differ more than pairs as far"
    " apart on one side.",
    draw=_distance,
)


def _stability(result: Result) -> "Figure | None":
    table = _evidence(result, "stability")
    return None if table is None or table.is_empty() else plot.stability(table)


STABILITY = ReportFigure(
    name="stability",
    section="gradient",
    caption="How well each individual's cluster survives a refit: the mean, and the middle half of"
    " individuals. Clusters fitted to noise fall apart, but the cuts of a gradient can be as stable as real"
    " clusters.",
    draw=_stability,
)


def _residuals(result: Result) -> "Figure | None":
    k = bars.shown_k(result)
    table = _evidence(result, "residuals")
    if k is None or table is None:
        return None
    rows = bars.arrangement(result, k).rows
    return plot.residuals(table, order=result.individuals["individual"].gather(rows).to_list())


RESIDUALS = ReportFigure(
    name="residuals",
    section="gradient",
    caption="What the fit at the recommended K leaves unexplained, with individuals as in the bar plot. Red"
    " blocks are missed structure, and red dots are relatives.",
    draw=_residuals,
)


def _traces(result: Result) -> "Figure | None":
    return plot.traces(result.tables["traces"]) if "traces" in result.tables else None


TRACES = ReportFigure(
    name="traces",
    section="convergence",
    caption="The sampler's chains. They should overlap, and not drift.",
    draw=_traces,
    before_diagnosis=True,
)
