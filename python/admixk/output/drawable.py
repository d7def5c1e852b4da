"""The figures that can be drawn from a result, by name: the bar plot, the report's, and the maps."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from inspect import signature
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from admixk import plot
from admixk.data.groups import find_column
from admixk.errors import AdmixkError, listing
from admixk.output.analysis import Analysis
from admixk.output.report import bars, figures
from admixk.plot.bars import default_groups
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result, long_ancestry

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BARS = "ancestry"
MAP = "map"
# Other words for a sweep's figures.
SYNONYMS = {"bars": BARS, MAP: "pies", "pca": "ordination"}
BAR_CHOICES = ["by", "order", "sort", "cluster_order"]
# The value of `by` that means no groups.
UNGROUPED = "none"

Drawable = Result | Analysis


@dataclass(frozen=True)
class Choices:
    """What `write_figure`'s arguments of these names ask for. They are None if they were not given."""

    by: str | None = None
    order: Sequence[object] | None = None
    sort: str | Sequence[str] | None = None
    cluster_order: Sequence[object] | None = None
    borders: bool | None = None

    def allow_only(self, names: Sequence[str], figure: str) -> None:
        given = [field.name for field in fields(self) if getattr(self, field.name) is not None]
        if unused := [f"--{name.replace('_', '-')}" for name in given if name not in names]:
            raise AdmixkError(f"The figure {figure} has no use for {listing(unused)}. Leave that out.")

    def column(self, individuals: pl.DataFrame) -> str | None:
        return None if self.by in (None, UNGROUPED) else find_column(individuals, self.by or "")


def default_name(result: Drawable) -> str:
    return BARS if isinstance(result, Result) or result.q_by_k else MAP


def is_known(name: str) -> bool:
    """Whether any result could have this figure."""
    return name in (BARS, *SYNONYMS, "fit", *(figure.name for figure in figures.FIGURES))


def available(result: Drawable) -> list[str]:
    """The figures for which the result has something to show."""
    if isinstance(result, Analysis):
        return [*([BARS, MAP, "pies"] if result.q_by_k else [MAP]), *result.other_figures()]
    drawn = [figure.name for figure in figures.FIGURES if figure.draw(result) is not None]
    return [BARS, *drawn] if result.fits else drawn


def draw(
    result: Drawable, name: str, ks: Sequence[int], choices: Choices, width: float | None
) -> "Figure | None":
    """None if there is no such figure, or the result has nothing for it. `ks` is empty if it has no Q."""
    if isinstance(result, Analysis):
        return _draw_analysis(result, name, choices, width)
    name = SYNONYMS.get(name, name)
    if name == BARS:
        return _sweep_bars(result, ks, choices, width) if ks else None
    registered = {figure.name: figure for figure in figures.FIGURES}
    if name not in registered:
        return None
    if len(ks) > 1:
        raise AdmixkError(f"Only the bar plot shows several K. Give one K for the figure {name}.")
    result = replace(result, leading_k=ks[0]) if ks else result
    given = {"by": choices.column(result.individuals)} if choices.by else {}
    drawing = registered[name].draw
    choices.allow_only(list(signature(drawing).parameters), name)
    drawn = drawing(result, **given, **({"borders": True} if choices.borders else {}))
    return drawn[0] if drawn else None


def _draw_analysis(result: Analysis, name: str, choices: Choices, width: float | None) -> "Figure | None":
    name = {result.KIND: MAP, "bars": BARS}.get(name, name)
    if name not in available(result):
        return None
    choices.allow_only({MAP: ["borders"], "pies": ["by", "borders"], BARS: BAR_CHOICES}.get(name, []), name)
    if name == MAP:
        return plot.map(result, borders=bool(choices.borders))
    if name in result.other_figures():
        return result.other_figures()[name]()
    ((k, q),) = result.q_by_k.items()
    table = result.styles[k].added_to(long_ancestry(result.individuals, q)).with_columns(k=k)
    if name == BARS:
        return _bars(table, result.individuals, choices, width, k)
    return plot.map(table, by=choices.column(result.individuals), borders=bool(choices.borders))


def _sweep_bars(result: Result, ks: Sequence[int], choices: Choices, width: float | None) -> "Figure":
    tables = [result.style(k).added_to(result.ancestry(k)).with_columns(k=k) for k in ks]
    # Individuals are sorted as in the report, if its K is among those drawn.
    shown_k = bars.shown_k(result)
    sort_k = shown_k if shown_k and shown_k > 1 and shown_k in ks else max(ks)
    return _bars(pl.concat(tables), result.individuals, choices, width, sort_k)


def _bars(
    table: pl.DataFrame, individuals: pl.DataFrame, choices: Choices, width: float | None, sort_k: int
) -> "Figure":
    """`table` is a long table of ancestry, with a column `k`."""
    choices.allow_only(BAR_CHOICES, BARS)
    along, first_ids = _sorting(choices.sort, table, individuals)
    by = choices.column(individuals)
    if choices.by is None and choices.order:
        by = find_column(individuals, "population")
    elif choices.by is None and along is None:
        by = default_groups(individuals)
    if by == "population":
        # `plot.ancestry` takes that name for its default, which it may overrule.
        by = "population, as chosen"
        table = table.with_columns(pl.col("population").alias(by))
    return plot.ancestry(
        table,
        by=by,
        order=choices.order,
        along=along,
        sort_k=sort_k,
        individual_order=first_ids,
        cluster_order=choices.cluster_order,
        width=width,
    )


def _sorting(
    sort: str | Sequence[str] | None, table: pl.DataFrame, individuals: pl.DataFrame
) -> tuple[str | None, Sequence[object]]:
    """The numeric column to sort along, or else the ids in their order."""
    ids = individuals["individual"]
    if sort is None or (isinstance(sort, str) and sort == "ancestry"):
        return None, []
    if not isinstance(sort, str):
        return None, sort
    if sort == "input":
        return None, ids.to_list()
    k = table["k"].to_numpy().max()
    if cluster := ClusterStyle.of_table(table, k).number(sort, k):
        shares = table.filter(k=k, cluster=cluster)["proportion"].to_numpy()
        return None, ids.gather(np.argsort(-shares, kind="stable")).to_list()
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
