"""The migration surface. It leads the report of a gradient, whose bar plot would mislead."""

from typing import TYPE_CHECKING

from admixk import plot
from admixk.models.migration.surface import MigrationSurface, surface_among
from admixk.output.report.figures.record import ReportFigure
from admixk.output.wording.migration import describe_surface
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _caption(result: Result) -> str:
    surface = surface_among(MigrationSurface, result.tables)
    assert surface is not None
    return (
        "Across brown areas, individuals differ more than distance explains, as at a barrier or where"
        f" they are sparse. Across green ones they differ less. {describe_surface(surface)}"
    )


def draw_surface(result: Result, borders: bool = False) -> "Figure | None":
    surface = surface_among(MigrationSurface, result.tables)
    return plot.map(surface, borders=borders) if surface else None


SURFACE = ReportFigure(
    name="migration", section="surface", caption=_caption, draw=draw_surface, before_diagnosis=True
)
