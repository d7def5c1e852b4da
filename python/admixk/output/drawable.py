"""The figures that can be drawn from a result, by name: a sweep's, and an analysis's maps."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from admixk import plot
from admixk.arrays import Floats
from admixk.data.groups import find_column
from admixk.errors import AdmixkError, listing
from admixk.output.analysis import Analysis
from admixk.output.report import bars, figures
from admixk.plot.bars import default_groups
from admixk.plot.basemap import Extent
from admixk.plot.results import shown_k, table_of
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BARS = "ancestry"
MAP = "map"
# Other words for a sweep's figures.
SYNONYMS = {"bars": BARS, MAP: "pies", "pca": "ordination"}
# The value of `by` that means no groups.
UNGROUPED = "none"

Drawable = Result | Analysis


def is_known(name: str) -> bool:
    """Whether any result could have this figure."""
    return name in (BARS, *SYNONYMS, "fit", *AT_EACH_K, *(figure.name for figure in figures.FIGURES))


def available(result: Drawable) -> list[str]:
    """The figures for which the result has something to show."""
    drawings = _drawings(result, sorted(result.q_by_k), None)
    return [name for name in drawings if name == BARS or isinstance(result, Analysis) or drawings[name]()]


def draw(
    result: Drawable, name: str, ks: Sequence[int], width: float | None, **options: Any
) -> "Figure | None":
    """None if there is no such figure, or the result has nothing for it.

    Args:
        ks: Empty if the result has no ancestry.
        options: Those of `write_figure` that shape a figure, with None or False if not given.
    """
    if isinstance(result, Result) and len(ks) == 1 and SYNONYMS.get(name, name) != BARS:
        result = replace(result, leading_k=ks[0])
    drawings = _drawings(result, ks, width)
    if name not in drawings:
        name = MAP if isinstance(result, Analysis) and name == result.KIND else SYNONYMS.get(name, name)
    if name not in drawings:
        return None
    if len(ks) > 1 and name != BARS:
        raise AdmixkError(f"Only the bar plot shows several K. Give one K for the figure {name}.")
    given = {option: value for option, value in options.items() if value is not None and value is not False}
    taken = signature(drawings[name]).parameters
    if unused := [f"--{option.replace('_', '-')}" for option in given if option not in taken]:
        raise AdmixkError(f"The figure {name} has no use for {listing(unused)}. Leave that out.")
    if "by" in given:
        given["by"] = None if given["by"] == UNGROUPED else find_column(result.individuals, given["by"])
    if "width" in taken:
        given["width"] = width
    drawn = drawings[name](**given)
    # A figure of the report comes with its caption.
    figure: Figure | None = drawn[0] if isinstance(drawn, tuple) else drawn
    return figure


def _drawings(result: Drawable, ks: Sequence[int], width: float | None) -> dict[str, Callable[..., Any]]:
    """The function that draws each figure. Its arguments are the options that the figure takes."""
    drawings: dict[str, Callable[..., Any]] = {BARS: partial(_bars, result, ks, width)} if ks else {}
    if isinstance(result, Result):
        of_sweep = AT_EACH_K | {figure.name: figure.draw for figure in figures.FIGURES}
        return drawings | {name: partial(draw, result) for name, draw in of_sweep.items()}
    drawings[MAP] = lambda borders=False, extent=None: plot.map(result, borders=borders, extent=extent)
    if ks:
        drawings["pies"] = partial(plot.map, table_of(result, "ancestry"))
    return drawings | result.other_figures()


def clusters_at(result: Drawable, k: int) -> tuple[ClusterStyle, Floats]:
    """The names and colours, and the ancestry, that figures show."""
    if isinstance(result, Result):
        return result.style(k), result.shown_q(k)
    return result.styles[k], result.q_by_k[k]


def _pies(
    result: Result,
    by: str | None = None,
    borders: bool = False,
    extent: Extent = None,
    labels: str | None = None,
    width: float | None = None,
) -> "Figure | None":
    if k := figures.mapped_k(result):
        return plot.map(result, k, by=by, borders=borders, extent=extent, labels=labels, width=width)
    return None


def _ordination(result: Result, by: str | None = "cluster", axes: Sequence[int] = (1, 2)) -> "Figure | None":
    k = shown_k(result)
    if k is None or "pc2" not in result.tables.get("components", ()):
        return None
    known = result.tables["components"].columns[1:]
    pair = [f"pc{axis}" for axis in np.ravel(axes)]
    if len(pair) != 2 or not set(pair) <= set(known):
        raise AdmixkError(f"Give two axes from 1 to {len(known)}, as in --axes 1 2.")
    components = table_of(result, "components", k)
    return plot.ordination(components, x=pair[0], y=pair[1], by=by, variance=result.tables.get("axes"))


def _residuals(result: Result) -> "Figure | None":
    k = shown_k(result)
    if k is not None and "misfit" in result.tables:
        return plot.residuals(result, k)
    pairs = figures.evidence(result, "residuals")
    if k is None or k != result.recommended_k or pairs is None:
        return None
    return plot.residuals(pairs, order=bars.ids_in_order(result, k))


def _comparing(draw: Callable[[Result, int], "Figure"], result: Result) -> "Figure | None":
    k = figures.compared_k(result)
    return draw(result, k) if k else None


# With the bars, these are the figures that a report draws in the browser.
AT_EACH_K: dict[str, Callable[..., Any]] = {
    "pies": _pies,
    "ordination": _ordination,
    "residuals": _residuals,
    "tree": partial(_comparing, plot.tree),
    "fst": partial(_comparing, plot.fst),
}


def _bars(
    result: Drawable,
    ks: Sequence[int],
    width: float | None,
    by: str | None = "",
    order: Sequence[object] | None = None,
    sort: str | Sequence[str] = "ancestry",
    cluster_order: Sequence[object] | None = None,
    intervals: bool = False,
) -> "Figure":
    """`by` is None for no groups, and empty if it was not given."""
    table, individuals = table_of(result, "ancestry", ks), result.individuals
    along, first_ids = _sorting(sort, result, max(ks))
    if by == "" and order:
        by = find_column(individuals, "population")
    elif by == "":
        by = None if along else default_groups(individuals)
    if by == "population":
        # `plot.ancestry` takes that name for its default, which it may overrule.
        by = "population, as chosen"
        table = table.with_columns(pl.col("population").alias(by))
    # Individuals are sorted as in the report, if its K is among those drawn.
    report_k = shown_k(result) if isinstance(result, Result) else None
    return plot.ancestry(
        table,
        by=by,
        order=order,
        along=along,
        sort_k=report_k if report_k in ks and report_k != 1 else None,
        individual_order=first_ids,
        cluster_order=cluster_order,
        intervals=intervals,
        width=width,
    )


def _sorting(sort: str | Sequence[str], result: Drawable, k: int) -> tuple[str | None, Sequence[object]]:
    """The numeric column to sort along, or else the ids in their order."""
    individuals = result.individuals
    ids = individuals["individual"]
    if not isinstance(sort, str):
        return None, sort
    if sort in ("ancestry", "input"):
        return None, ids.to_list() if sort == "input" else []
    style, q = clusters_at(result, k)
    if cluster := style.number(sort, k):
        return None, ids.gather(np.argsort(-q[:, cluster - 1], kind="stable")).to_list()
    try:
        column = find_column(individuals, sort)
    except AdmixkError:
        raise AdmixkError(
            f"Individuals cannot be sorted by {sort!r}. Give ancestry, input, a cluster's name or number,"
            f" a file of ids, or one of the columns {listing(individuals.columns, 20)}."
        ) from None
    if individuals[column].dtype.is_numeric():
        return column, []
    numbers = individuals[column].cast(pl.Float64, strict=False)
    # A sheet's numbers may have been read as text.
    if column != "individual" and numbers.count() == individuals[column].count() > 0:
        return column, []
    return None, ids.gather(individuals[column].arg_sort(nulls_last=True)).to_list()
