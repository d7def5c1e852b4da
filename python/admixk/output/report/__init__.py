"""`report.html`: one offline page, and its summary for a notebook. The templates escape all text."""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from admixk.output import wording
from admixk.output.report import bars, figures, methods, panels, tables
from admixk.output.wording import choice, screen
from admixk.plot.results import shown_k
from admixk.results.phrases import prose
from admixk.results.result import Result

if TYPE_CHECKING:
    import jinja2


@cache
def environment() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.PackageLoader("admixk", "output/report/templates")
    found = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    found.policies["json.dumps_kwargs"] = {"separators": bars.SEPARATORS}
    return found


def summarise(result: Result) -> str:
    """The HTML that a notebook shows for a result."""
    return environment().get_template("notebook.html").render(_shared_values(result))


def render(result: Result, get_images: Callable[[], dict[str, figures.Image]] | None = None) -> str:
    """The whole of `report.html`.

    Args:
        get_images: Waits for `figures.images`, if another process is drawing them.
    """
    k = shown_k(result)
    page = environment().get_template("report.html")
    drawn: dict[str, Any] = {"divergence": panels.divergence(result)}
    if k:
        drawn |= {"pca": panels.pca(result, k), "residuals": panels.residuals(result, k)}
    images = (get_images or partial(figures.images, result))()
    data = None
    if k:
        other_bytes = bars.n_bytes([drawn, images])
        drawn["map"] = panels.pies(result, k, images["map"].address) if "map" in images else None
        data = bars.data(result, k, other_bytes) | drawn
    notes = result.notes + (result.diagnosis.notes if result.diagnosis else [])
    return page.render(
        _shared_values(result),
        k=k,
        data=data,
        misfits={each: prose(wording.misfit(result, each)) for each in result.fits},
        figures=figures.FIGURES,
        images=images,
        sections_with_figures={figure.section for figure in figures.FIGURES if figure.name in images},
        statistics=tables.statistics(result),
        set_aside=tables.set_aside(result),
        set_aside_consequences=screen.consequences(result),
        convergence=tables.shown(result.criteria, tables.CONVERGENCE_COLUMNS),
        modes=tables.competing_modes(result),
        clusters=tables.clusters(result),
        mean_ancestry=tables.mean_ancestry(result),
        migrants=tables.migrants(result),
        locprior=tables.locprior(result),
        tests=tables.recorded_tests(result),
        by_population=tables.sections(result),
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
