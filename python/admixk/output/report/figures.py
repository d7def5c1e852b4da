"""The figures that matplotlib draws for a report and for `admixk plot`. The report's script draws the rest.

Each is a function that gives the figure and its caption, or None if the result has nothing for it to show.
`FIGURES` lists them, and docs/extending/figure.md shows how to add one.
"""

import base64
import io
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import polars as pl

from admixk import plot
from admixk.files import long_ancestry
from admixk.geo.coordinates import Coordinates
from admixk.judging.criteria.criterion import SCORES
from admixk.models.spatial.distance import unit
from admixk.plot import style
from admixk.plot.basemap import Extent
from admixk.plot.maps import mappable
from admixk.plot.migration import SMOOTH_IMAGE, describe_surface, migration_map
from admixk.plot.results import shown_k
from admixk.plot.saving import SCREEN_DPI, drawing_lock
from admixk.results.divergence import Comparison
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The sections of `report.html` that can have figures, in the order of the page.
Section = Literal["ancestry", "surface", "divergence", "criteria", "grounds", "gradient", "convergence"]
# The vertices of a path as long as a coast, which is most of a map's size.
LONG_PATH = re.compile(rb' d="M [^"]{5000,}"')
# The style by which matplotlib would keep a browser from smoothing such an image.
PIXELATED = re.compile(rb'(id="%b"[^>]*?) style="image-rendering[^"]*"' % SMOOTH_IMAGE.encode())

Drawn = tuple["Figure", str] | None


class ReportFigure(NamedTuple):
    """A line of `FIGURES`.

    Attributes:
        name: What `admixk plot` calls it. A reader who saves it from the report gets `name.svg`.
        draw: Its function. Any arguments after the result are options of `admixk plot`.
        before_diagnosis: True if it takes nothing from the diagnosis, and so can be drawn while that runs.
    """

    name: str
    section: Section
    draw: Callable[..., Drawn]
    before_diagnosis: bool = False


class Image(NamedTuple):
    """A figure as the data address of an SVG image. Unlike inline SVG, an image can run no script."""

    address: str
    caption: str


def migration(result: Result, borders: bool = False, extent: Extent = None) -> Drawn:
    surface = result.tables_of("migration")
    if not surface:
        return None
    caption = (
        "Across brown areas, individuals differ more than distance explains, as at a barrier or where"
        f" they are sparse. Across green ones they differ less. {describe_surface(surface)}"
    )
    return migration_map(surface, borders=borders, extent=extent), caption


def scree(result: Result) -> Drawn:
    axes = result.tables.get("weighted_axes" if result.has_pca else "axes")
    if result.answer.grounds is None or axes is None or axes.is_empty():
        return None
    caption = (
        "The axes that K is read from, in which each individual is weighted by its noise. Those in blue"
        " stand clear of the noise, though K may count fewer."
    )
    return plot.scree(axes), caption


def verdict(result: Result) -> Drawn:
    if result.answer.probability is None:
        return None
    caption = (
        "Above, the share of such verdicts that were right in a study of real and simulated data. Below, each"
        " test as a multiple of its mark, in blue if it passes."
        if result.answer.current_grounds
        else "What an earlier release recorded: each verdict's probability, and the weightiest statistics."
    )
    return plot.verdict(result.answer), caption


def mapped_k(result: Result) -> int | None:
    """The K that is shown, if anybody has both coordinates and ancestry."""
    k = shown_k(result)
    coordinates = mappable(result.individuals)
    if k is None or coordinates is None or np.isnan(result.shown_q(k)[coordinates.known]).all():
        return None
    return k


def blank_map(result: Result) -> Drawn:
    """The map with pies of one colour, which `map.js` fills at each K. So it is drawn only once."""
    k = mapped_k(result)
    if k is None:
        return None
    as_one_cluster = long_ancestry(result.individuals, result.shown_q(k).sum(axis=1, keepdims=True))
    figure = plot.map(as_one_cluster.with_columns(k=1))
    if key := figure.axes[0].get_legend():
        key.remove()
    caption = "Mean ancestry at each place. A pie that had to move aside has a line to its place."
    if Coordinates.find(result.individuals)[0] is None:
        caption += " Too few individuals have coordinates for them to be used elsewhere."
    if (coordinates := mappable(result.individuals)) and coordinates.on_sphere:
        caption += " The projection is equal-area, with Natural Earth's coasts."
    return figure, caption


def compared_k(result: Result) -> int | None:
    """The K that is shown, if it has clusters that can be compared."""
    k = shown_k(result)
    return k if k and len(Comparison(result, k).clusters) > 1 else None


def loci(result: Result) -> Drawn:
    k = compared_k(result)
    caption = f"Each locus's informativeness for assignment at K = {k}. Any red crosses were set aside."
    return (plot.informative_loci(result, k), caption) if k else None


def criteria(result: Result) -> Drawn:
    table = result.criteria
    columns = [name for name in ("mean_log_likelihood", "cv_error", *SCORES) if name in table]
    if len(table) < 2 or not any(table[name].count() for name in columns):
        return None
    caption = (
        "Criteria against K, with each one's choice ringed. Bars are standard errors of cross-validation,"
        " or standard deviations over runs."
    )
    if table["delta_k"].count():
        caption += (
            " Where the runs agree, ΔK divides by an SD near zero: it is then off the scale if it is the"
            " choice, and otherwise a cross."
        )
    return plot.criteria(table, result.choices), caption


def distance(result: Result) -> Drawn:
    pairs = evidence(result, "pairs")
    if pairs is None:
        return None
    # A folder of format version 1 did not record the unit.
    if "unit" not in pairs and (coordinates := Coordinates.find(result.individuals)[0]):
        pairs = pairs.with_columns(unit=pl.lit(unit(coordinates)))
    caption = (
        "Genetic against geographic distance. At a barrier, pairs across it differ more than pairs as far"
        " apart on one side."
    )
    return plot.distance(pairs), caption


def stability(result: Result) -> Drawn:
    table = evidence(result, "stability")
    if table is None or table.is_empty():
        return None
    caption = (
        "How well each individual's cluster survives a refit: the mean, and the middle half of individuals."
        " Clusters fitted to noise fall apart, but the cuts of a gradient can be as stable as real clusters."
    )
    return plot.stability(table), caption


def traces(result: Result) -> Drawn:
    if "traces" not in result.tables:
        return None
    return plot.traces(result.tables["traces"]), "The sampler's chains. They should overlap, and not drift."


# A section shows its figures in this order.
FIGURES = [
    ReportFigure("migration", "surface", migration, before_diagnosis=True),
    ReportFigure("loci", "divergence", loci, before_diagnosis=True),
    ReportFigure("criteria", "criteria", criteria, before_diagnosis=True),
    ReportFigure("scree", "grounds", scree, before_diagnosis=True),
    ReportFigure("verdict", "grounds", verdict, before_diagnosis=True),
    ReportFigure("distance", "gradient", distance),
    ReportFigure("stability", "gradient", stability),
    ReportFigure("traces", "convergence", traces, before_diagnosis=True),
]


def evidence(result: Result, name: str) -> pl.DataFrame | None:
    """A table of the diagnosis, if there was one and it made that table."""
    return result.diagnosis.evidence.get(name) if result.diagnosis else None


def images(result: Result, before_diagnosis: bool | None = None) -> dict[str, Image]:
    """The image of each figure that this result has, by the figure's name, and its `blank_map` as "map".

    Args:
        before_diagnosis: Unless None, only the figures that have this value of it are drawn.
    """
    chosen = {each.name: each.draw for each in FIGURES if before_diagnosis in (None, each.before_diagnosis)}
    if before_diagnosis is not False:
        chosen["map"] = blank_map
    return {name: found for name, draw in chosen.items() if (found := image(draw, result))}


def warm_up() -> None:
    """Load matplotlib and its fonts by drawing an empty figure."""
    figure, _ = style.panels(None, 1, 1, (2, 2))
    plot.save(figure, io.BytesIO(), format="svg")


def image(draw: Callable[[Result], Drawn], result: Result) -> Image | None:
    svg = io.BytesIO()
    with drawing_lock(), warnings.catch_warnings():
        # The browser draws the text in its own fonts, so a character that matplotlib lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        drawn = draw(result)
        if drawn is None:
            return None
        figure, caption = drawn
        # The browser enlarges these, which takes a fraction of the time and bytes.
        for pixels in (each for axis in figure.axes for each in axis.images):
            if pixels.get_gid() == SMOOTH_IMAGE:
                pixels.set_interpolation("none")
        _lay_out(figure)
        # Without a date, the same result always gives the same page.
        plot.save(figure, svg, format="svg", dpi=SCREEN_DPI, metadata={"Date": None})
    content = PIXELATED.sub(rb"\1", LONG_PATH.sub(_shortened, svg.getvalue()))
    return Image(f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}", caption)


def _lay_out(figure: "Figure") -> None:
    """Place the panels now. Left to itself, matplotlib would draw the whole figure once more to do that."""
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    if engine := figure.get_layout_engine():
        # The canvas decides how text is measured.
        FigureCanvasSVG(figure)
        for axis in figure.axes:
            axis.apply_aspect()
        engine.execute(figure)
        figure.set_layout_engine(None)


def _shortened(path: re.Match[bytes]) -> bytes:
    """The same path in half the bytes: to a hundredth of a point, where matplotlib writes a millionth."""
    text = re.sub(rb"(?<=\.\d\d)\d+", b"", path[0])
    if b"C" in text or b"Q" in text:
        return text
    # Without curves, a vertex that has no command is joined by a line.
    return text.replace(b" \nL ", b" ")
