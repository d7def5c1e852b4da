"""The report's figures. `REGISTERED` lists them, and docs/extending/figure.md shows how to add one."""

import io
from importlib import import_module

from admixk.output.report.figures.record import ReportFigure
from admixk.plot.saving import save
from admixk.plot.style import panels
from admixk.results.result import Result

# Each is a file of this folder and a `ReportFigure` in it. A section shows its figures in this order.
REGISTERED = [
    ("migration", "SURFACE"),
    ("standard", "SCREE"),
    ("standard", "VERDICT"),
    ("standard", "PIES"),
    ("standard", "CRITERIA"),
    ("standard", "ORDINATION"),
    ("standard", "DISTANCE"),
    ("standard", "STABILITY"),
    ("standard", "RESIDUALS"),
    ("standard", "TRACES"),
]
FIGURES: list[ReportFigure] = [
    getattr(import_module(f".{file}", __name__), name) for file, name in REGISTERED
]


def images(result: Result, before_diagnosis: bool | None = None) -> dict[str, str]:
    """The image of each figure that this result has, by the figure's name.

    Args:
        before_diagnosis: Unless None, only the figures that have this value of it are drawn.
    """
    chosen = [figure for figure in FIGURES if before_diagnosis in (None, figure.before_diagnosis)]
    drawn = {figure.name: figure.image_for(result) for figure in chosen}
    return {name: image for name, image in drawn.items() if image}


def warm_up() -> None:
    """Load matplotlib and its fonts by drawing an empty figure."""
    figure, _ = panels(None, 1, 1, (2, 2))
    save(figure, io.BytesIO(), format="svg")
