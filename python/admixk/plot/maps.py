"""Results on a map."""

from typing import TYPE_CHECKING, Any

import polars as pl

from admixk import _core
from admixk.arguments import whole_number
from admixk.arrays import Floats
from admixk.errors import AdmixkError, listing
from admixk.models.migration.surface import MigrationSurface
from admixk.plot.bar_order import ancestry_matrices
from admixk.plot.basemap import Basemap
from admixk.plot.migration import migration_map
from admixk.plot.pie_layout import Sites, draw_pies
from admixk.plot.style import require
from admixk.plot.surfaces import draw_ancestry_surface
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result
from admixk.results.tess import TessResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def map(
    result: Result | TessResult | MigrationSurface | pl.DataFrame,
    k: int | None = None,
    *,
    by: str | None = None,
    borders: bool = False,
    ax: Any = None,
) -> "Figure":
    """Each site's mean ancestry as a pie, over coastlines. Crowded pies move aside, with a leader line.

    Args:
        result: A sweep's result, or its `ancestry(k)`, with longitude and latitude or with x and y.
            The result of `tess` or `migration` is drawn as a surface.
        k: By default the recommended K, or the only one in the table.
        by: A column, such as `population`, whose groups each get one pie at their centre. By default,
            individuals share a pie if they have the same coordinates.
        borders: Draw the borders of countries too.
    """
    if isinstance(result, TessResult):
        if k not in (None, result.k) or by is not None:
            raise AdmixkError(
                f"This result is a surface at K = {result.k}. For another K, run tess again. For pies,"
                " map its ancestry()."
            )
        return draw_ancestry_surface(result, borders=borders, ax=ax)
    if isinstance(result, MigrationSurface):
        if k is not None or by is not None:
            raise AdmixkError("A migration surface has no clusters or groups, so map it without k and by.")
        return migration_map(result, borders=borders, ax=ax)
    individuals, q = _ancestry_at(result, k)
    if by is not None:
        require(individuals, "result.ancestry(3)", columns=[by])
    sites = Sites.of(individuals, q, by)
    basemap = Basemap.around(sites.points, sites.projection, borders=borders, ax=ax)
    k = q.shape[1]
    draw_pies(
        basemap, sites, result.style(k) if isinstance(result, Result) else ClusterStyle.of_table(result, k)
    )
    basemap.remark(sites.remarks())
    return basemap.figure


def pies(table: pl.DataFrame, *, ax: Any = None) -> "Figure":
    """Each site's mean ancestry at its coordinates, from `result.ancestry(k)`. The same as `map(table)`."""
    return map(table, ax=ax)


def _ancestry_at(result: Result | pl.DataFrame, k: int | None) -> tuple[pl.DataFrame, Floats]:
    """The table of individuals, and their ancestry."""
    if k is not None:
        k = whole_number("k", k, 1, _core.MAX_K)
    if isinstance(result, Result):
        k = k or result.recommended_k
        if k is None:
            raise AdmixkError("This result recommends no K, so give k.")
        return result.individuals, result.shown_q(k)
    if not isinstance(result, pl.DataFrame):
        raise AdmixkError("A map draws from a result, or from a Polars table such as result.ancestry(3).")
    individuals, q_by_k = ancestry_matrices(result)
    if k is None and len(q_by_k) == 1:
        (k,) = q_by_k
    if k not in q_by_k:
        raise AdmixkError(
            f"The table has K = {listing(q_by_k)}. Give the table of one K, or one of them as k."
        )
    return individuals, q_by_k[k]
