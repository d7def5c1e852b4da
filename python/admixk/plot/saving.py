"""Writing figures, one at a time and with editable text."""

import os
import threading
from functools import partial
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from admixk.errors import file_errors
from admixk.files import staged

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SAVE_SETTINGS = {
    # Text stays text in an SVG, and is not turned into outlines.
    "svg.fonttype": "none",
    # A PDF embeds TrueType fonts, which drawing programs can edit.
    "pdf.fonttype": 42,
    # The ids in an SVG are otherwise random, so that one figure would never give the same file twice.
    "svg.hashsalt": "admixk",
}
# The resolution of what a notebook or the report shows as pixels.
SCREEN_DPI = 150
_LOCKS_BY_PROCESS: dict[int, "threading.RLock"] = {}


def drawing_lock() -> "threading.RLock":
    """The lock that lets one thread draw at a time, since matplotlib's settings and text layout are global.

    Each process has its own, because a forked process would inherit a held lock and never see it released.
    """
    return _LOCKS_BY_PROCESS.setdefault(os.getpid(), threading.RLock())


def new_figure(inches: tuple[float, float]) -> "Figure":
    """A figure whose `savefig` keeps text editable, and that a notebook shows without pyplot."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=inches, layout="constrained")
    # A subclass would need matplotlib as soon as admixk is imported.
    vars(figure).update(savefig=partial(save, figure), _repr_png_=partial(_png, figure))
    return figure


def _png(figure: "Figure") -> bytes:
    image = BytesIO()
    save(figure, image, format="png", dpi=SCREEN_DPI)
    return image.getvalue()


def save(figure: "Figure", path: str | PathLike[str] | IO[Any], **options: Any) -> None:
    """Write a figure with editable text, at 300 dots an inch."""
    import matplotlib
    from matplotlib.figure import Figure

    if isinstance(path, str | PathLike):
        _save_whole(figure, Path(path), options)
        return
    options.setdefault("dpi", 300)
    with drawing_lock(), matplotlib.rc_context(SAVE_SETTINGS):  # type: ignore[arg-type]
        Figure.savefig(figure, path, **options)


def _save_whole(figure: "Figure", path: Path, options: dict[str, Any]) -> None:
    """A full disk leaves no half of a figure, and keeps any earlier one."""
    import matplotlib

    # The format and the name are chosen as matplotlib chooses them.
    if not options.get("format"):
        if not path.suffix:
            path = Path(f"{path}.{matplotlib.rcParams['savefig.format']}")
        options["format"] = path.suffix[1:]
    # It is drawn in memory, as matplotlib's PDF writer turns a failed write into another error.
    content = BytesIO()
    save(figure, content, **options)
    with file_errors(path):
        # A link or a device, such as /dev/stdout, is to be written through and not replaced.
        if path.is_symlink() or (path.exists() and not path.is_file()):
            path.write_bytes(content.getbuffer())
        else:
            with staged(path.parent) as stage:
                (stage / path.name).write_bytes(content.getbuffer())
