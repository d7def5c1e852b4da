"""`report.html`: one offline page, and its summary for a notebook. The templates escape all text."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from admixk.output import wording
from admixk.output.report import bars, figures, methods, tables
from admixk.output.wording import choice, screen
from admixk.results.phrases import prose
from admixk.results.result import Result

if TYPE_CHECKING:
    import jinja2


@cache
def environment() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.PackageLoader("admixk", "output/report/templates")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )


def summarise(result: Result) -> str:
    """The HTML that a notebook shows for a result."""
    return environment().get_template("notebook.html").render(_shared_values(result))


def render(result: Result, images: dict[str, figures.Image] | None = None) -> str:
    """The whole of `report.html`. `images` are its `figures.images`, if those have been drawn."""
    k = bars.shown_k(result)
    if images is None:
        images = figures.images(result)
    figure_bytes = sum(len(image.address) for image in images.values())
    notes = result.notes + (result.diagnosis.notes if result.diagnosis else [])
    page = environment().get_template("report.html")
    return page.render(
        _shared_values(result),
        k=k,
        bars=bars.data(result, figure_bytes),
        figures=figures.FIGURES,
        images=images,
        sections_with_figures={figure.section for figure in figures.FIGURES if figure.name in images},
        statistics=tables.statistics(result),
        set_aside=tables.set_aside(result),
        set_aside_consequences=screen.consequences(result),
        convergence=tables.shown(result.criteria, tables.CONVERGENCE_COLUMNS),
        modes=tables.competing_modes(result),
        clusters=tables.of_clusters(result, replace(result, styles={}).clusters, k),
        fst=tables.of_clusters(result, result.fst, k),
        migrants=tables.migrants(result),
        locprior=tables.locprior(result),
        tests=tables.recorded_tests(result),
        by_population=tables.sections(result, k),
        methods=methods.describe(result),
        notes=list(dict.fromkeys(notes)),
    )


def _shared_values(result: Result) -> dict[str, Any]:
    """What both the report and the notebook's summary show."""
    # Without grounds, the summary is the result's own recommendation, which has the disagreements already.
    disagreements = choice.disagreements(result) if result.answer.current_grounds else []
    return {
        "result": result,
        "headline": wording.headline(result),
        "summary": wording.summary(result),
        "disagreements": prose(disagreements),
        "choices": tables.choices(result),
        "criteria": tables.scores(result),
    }
