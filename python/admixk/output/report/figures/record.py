"""What the report needs to know of a figure."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from admixk import plot
from admixk.plot.migration import SMOOTH_IMAGE
from admixk.plot.saving import drawing_lock
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The sections of `report.html` that can have figures, in the order of the page.
Section = Literal["surface", "grounds", "ancestry", "criteria", "gradient", "convergence"]
# The resolution of the dots and heat maps that an SVG holds as pixels. A judgement of what a screen needs.
DPI = 150
# The vertices of a path as long as a coast, which is most of a map's size.
LONG_PATH = re.compile(rb' d="M [^"]{5000,}"')
# The style by which matplotlib would keep a browser from smoothing such an image.
PIXELATED = re.compile(rb'(id="%b"[^>]*?) style="image-rendering[^"]*"' % SMOOTH_IMAGE.encode())


class ReportFigure(NamedTuple):
    """One figure of the report.

    Attributes:
        name: Unique among the figures. A reader who saves the figure gets `name.svg`.
        caption: Plain text, or a function that makes it from the result.
        draw: Makes the figure from the result, or returns None if that has nothing for it to show.
        before_diagnosis: True if it takes nothing from the diagnosis, and so can be drawn while that runs.
    """

    name: str
    section: Section
    caption: str | Callable[[Result], str]
    draw: Callable[[Result], "Figure | None"]
    before_diagnosis: bool = False

    def caption_for(self, result: Result) -> str:
        return self.caption if isinstance(self.caption, str) else self.caption(result)

    def image_for(self, result: Result) -> str | None:
        """The figure as the data address of an SVG image. Unlike inline SVG, an image can run no script."""
        svg = io.BytesIO()
        with drawing_lock(), warnings.catch_warnings():
            # The browser draws the text in its own fonts, so a character that matplotlib lacks does no harm.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = self.draw(result)
            if figure is None:
                return None
            # The browser enlarges these, which takes a fraction of the time and bytes.
            for image in (image for axis in figure.axes for image in axis.images):
                if image.get_gid() == SMOOTH_IMAGE:
                    image.set_interpolation("none")
            _lay_out(figure)
            # Without a date, the same result always gives the same page.
            plot.save(figure, svg, format="svg", dpi=DPI, metadata={"Date": None})
        content = PIXELATED.sub(rb"\1", LONG_PATH.sub(_shortened, svg.getvalue()))
        return "data:image/svg+xml;base64," + base64.b64encode(content).decode()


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
