"""A figure's file as a user asks for it: its name, type, size and resolution."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike, fspath, sep
from pathlib import Path
from typing import TYPE_CHECKING, Any

from admixk.arguments import number, whole_number
from admixk.errors import AdmixkError, file_errors
from admixk.notes import Note, warn
from admixk.plot.saving import drawing_lock, save
from admixk.plot.style import COLUMN_WIDTH, PAGE_WIDTH

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VECTOR_TYPES = ("pdf", "svg", "eps")
FILE_TYPES = (*VECTOR_TYPES, "png", "tif", "tiff", "jpg", "jpeg")
NAMED_WIDTHS = {"column": COLUMN_WIDTH, "page": PAGE_WIDTH}
UNITS_PER_INCH = {"mm": 25.4, "cm": 2.54, "in": 1.0}
SIZE = re.compile(r"(\d*\.?\d+)(mm|cm|in)?(?:[x,\u00d7](\d*\.?\d+)(mm|cm|in)?)?")
# In inches: from a stamp to an A0 poster.
MIN_SIDE = 1
MAX_SIDE = 48
# In inches: a little more than matplotlib's layout leaves round a figure.
MARGIN = 0.06
# A judgement: an image of this many pixels takes about a gigabyte to draw.
MAX_PIXELS = 200_000_000
# Without a date, the same figure always gives the same file.
OPTIONS_BY_TYPE: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "tif": {"pil_kwargs": {"compression": "tiff_lzw"}},
    "tiff": {"pil_kwargs": {"compression": "tiff_lzw"}},
}

Size = str | Sequence[float]


@dataclass(frozen=True)
class FigureFile:
    """The width and height are in inches. Either is None where the figure is to choose it."""

    path: Path
    file_type: str
    width: float | None
    height: float | None
    dpi: int

    @staticmethod
    def of(
        out: str | PathLike[str] | None, default: Path, file_type: str | None, size: Size | None, dpi: int
    ) -> "FigureFile":
        """`default` has no suffix. If `out` is a folder, the file has the default's name in it."""
        path = default if out is None else Path(out)
        with file_errors(path):
            if out is not None and (path.is_dir() or fspath(out).endswith(("/", sep))):
                path, out = path / default.name, None
        suffix = "" if out is None else path.suffix[1:].lower()
        chosen = (file_type or suffix or "pdf").lower().lstrip(".")
        if chosen not in FILE_TYPES:
            raise AdmixkError(f"A figure cannot be saved as {chosen!r}. Choose from {', '.join(FILE_TYPES)}.")
        if suffix in FILE_TYPES and suffix != chosen:
            raise AdmixkError(
                f"{path} is named as a {suffix} file, but the format is {chosen}. Give just one."
            )
        if suffix != chosen:
            path = Path(f"{path}.{chosen}")
        return FigureFile(path, chosen, *_inches(size), whole_number("dpi", dpi, 30, 2400))

    def write(self, figure: "Figure") -> None:
        """Call this within `drawing`. With only a width, the figure keeps about its shape."""
        width, height = figure.get_size_inches()
        if self.width:
            # Text keeps its size, so a narrower figure needs more than its share of the height.
            height = self.height or height * min(self.width / width, 1) ** 0.5 * max(self.width / width, 1)
            width = self.width
            figure.set_size_inches(width, height)
            for axis in figure.axes:
                axis.xaxis.label.set_wrap(True)
        if self.height is None and figure.axes[0].get_aspect() != "auto":
            height = _trim_height(figure)
        if width * height * self.dpi**2 > MAX_PIXELS:
            raise AdmixkError(
                f"{width:.0f} x {height:.0f} inches at {self.dpi} dpi is too large to draw. Lower the dpi."
            )
        try:
            save(
                figure,
                self.path,
                format=self.file_type,
                dpi=self.dpi,
                **OPTIONS_BY_TYPE.get(self.file_type, {}),
            )
        except UserWarning:
            raise AdmixkError(
                f"At {25.4 * width:.0f} x {25.4 * height:.0f} mm, the labels leave no room for the figure."
                " Give a larger size."
            ) from None

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Turns matplotlib's warnings into one note, or into the error that `write` words."""
        with drawing_lock(), warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph .* missing from")
            warnings.filterwarnings("error", "constrained_layout not applied")
            yield
        others = [each for each in caught if not str(each.message).startswith("Glyph ")]
        if len(others) < len(caught) and self.file_type != "svg":
            text = (
                "The figure's font lacks some characters of your names, which show as boxes. Save it as SVG,"
                " whose text is drawn in the reader's fonts."
            )
            warn(Note("glyphs_missing", text))
        for each in others:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _trim_height(figure: "Figure") -> float:
    """A map cannot stretch to fill its figure, so take away the blank above and below it."""
    with suppress(UserWarning):
        figure.draw_without_rendering()
        figure.set_figheight(min(figure.get_tightbbox().height + 2 * MARGIN, figure.get_figheight()))
    return figure.get_figheight()


def _inches(size: Size | None) -> tuple[float | None, float | None]:
    if size is None:
        return None, None
    text = (
        size if isinstance(size, str) else "x".join(map(str, size if isinstance(size, Sequence) else [size]))
    )
    text = text.lower().replace(" ", "")
    if text in NAMED_WIDTHS:
        return NAMED_WIDTHS[text], None
    match = SIZE.fullmatch(text)
    if match is None:
        raise AdmixkError(
            f"{size!r} is not a size. Give column, page, a width such as 120mm, or a width and a height"
            " such as 18x6cm or 7x2.5in."
        )
    width, width_unit, height, height_unit = match.groups()

    def side(value: str, unit: str | None) -> float:
        unit = unit or "in"
        scale = UNITS_PER_INCH[unit]
        name = f"A side in {unit} (the size may end in mm, cm or in)"
        return number(name, float(value), MIN_SIDE * scale, MAX_SIDE * scale) / scale

    return side(width, width_unit or height_unit), side(height, height_unit or width_unit) if height else None
