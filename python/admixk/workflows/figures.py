"""Figures from a result folder, their files, and the names and colours that it keeps for its clusters."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike, fspath, sep
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from admixk.arguments import number, whole_number
from admixk.errors import LOGGER, AdmixkError, file_errors, listing
from admixk.files import refuse_existing
from admixk.notes import Note, warn
from admixk.output import drawable, folder
from admixk.output.analysis import holds_analysis
from admixk.output.drawable import Drawable
from admixk.output.folder import styles
from admixk.output.folder.record import RECORD, REPORT
from admixk.plot.bars import default_groups
from admixk.plot.results import k_values, shown_k
from admixk.plot.saving import drawing_lock, save
from admixk.plot.style import COLUMN_WIDTH, PAGE_WIDTH, cluster_colour
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result
from admixk.workflows.load import ANALYSES, load

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = "figures"
# The results that are saved in a subfolder. In its parent, each name stands for that result's map.
SUBFOLDERS = [each.KIND for each in ANALYSES]

FILE_TYPES = ("pdf", "svg", "eps", "png", "tif", "tiff", "jpg", "jpeg")
NAMED_WIDTHS = {"column": COLUMN_WIDTH, "page": PAGE_WIDTH}
UNITS_PER_INCH = {"mm": 25.4, "cm": 2.54, "in": 1.0}
SIZE = re.compile(r"(\d*\.?\d+)(mm|cm|in)?(?:[x,\u00d7](\d*\.?\d+)(mm|cm|in)?)?")
# In inches: from a stamp to an A0 poster.
MIN_SIDE = 1
MAX_SIDE = 48
# In inches: a little more than matplotlib's layout leaves round a figure.
MARGIN = 0.06
# An image of this many pixels takes about a gigabyte to draw.
MAX_PIXELS = 200_000_000
# Without a date, the same figure always gives the same file.
OPTIONS_BY_TYPE: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "tif": {"pil_kwargs": {"compression": "tiff_lzw"}},
    "tiff": {"pil_kwargs": {"compression": "tiff_lzw"}},
}

Size = str | Sequence[float]


def write_figure(
    path: str | PathLike[str],
    figure: str | None = None,
    *,
    k: int | Iterable[int] | str | None = None,
    names: Sequence[str] | None = None,
    colours: Sequence[str] | None = None,
    by: str | None = None,
    order: Sequence[object] | None = None,
    sort: str | Sequence[str] | None = None,
    cluster_order: Sequence[object] | None = None,
    intervals: bool = False,
    axes: tuple[int, int] | None = None,
    borders: bool = False,
    extent: Sequence[float] | str | None = None,
    labels: str | None = None,
    out: str | PathLike[str] | None = None,
    format: str | None = None,
    size: Size | None = None,
    dpi: int = 300,
    overwrite: bool = False,
) -> Path:
    """Draw a figure from a result folder, and return the path of its file.

    Args:
        figure: The bar plot, `ancestry`, by default. Or any figure of the report, `tess` or `migration`.
        k: By default the recommended K. The bar plot also takes several, or "all".
        names: A name for each cluster. The folder keeps them for that K.
            With several K, they are for the largest.
        colours: A colour for each cluster, such as teal or #0072B2. The folder keeps them for that K.
            With several K, each takes as many as it needs, from the first.
        by: The sample sheet's column that groups the bars or pies, or colours the ordination; or none.
        order: The groups that come first.
        sort: The individuals' order: ancestry, input, a cluster, a column of the sheet, or their ids.
        cluster_order: The clusters' names or numbers, from the foot of a bar up.
        intervals: Under the bars, show a bootstrap's 95% intervals.
        axes: The two principal components of the ordination, such as 3 4. By default 1 and 2.
        borders: Draw the borders of countries on a map.
        extent: A map's west, east, south and north edges, such as -12,20,35,62.
        labels: The sample sheet's column that names the pies on a map.
        out: The figure's file, or a folder for it. By default it goes in the result's figures/.
        format: pdf, svg, eps, png, tiff or jpg. By default that of the file's name, or else pdf.
        size: column (85 mm), page (183 mm), a width such as 120mm, or both sides, as in 18x6cm or 7x2.5in.
            It may also be a width and a height in inches.
        dpi: The dots an inch of whatever is drawn as pixels.
        overwrite: Replace a file of that name.
    """
    path = Path(path)
    source, name = _locate(path, None if figure is None else str(figure).lower())
    result = _open(source)
    name = name or (drawable.BARS if isinstance(result, Result) or result.q_by_k else drawable.MAP)
    ks = _chosen_ks(result, k)
    given = _given_styles(result.styles, ks, names, colours)
    if isinstance(result, Result):
        result = replace(result, styles=result.styles | given)
    else:
        result = result.with_styles(given)
    shows_k = k is not None or name == drawable.BARS
    stem = f"{name}.K{_span(ks)}" if shows_k and ks else name
    file = _file(out, source / FIGURES / stem, format)
    width, height = _inches(size)
    dpi = whole_number("dpi", dpi, 30, 2400)
    refuse_existing([file], overwrite)
    bar_options = {"order": order, "sort": sort, "cluster_order": cluster_order, "intervals": intervals}
    map_options = {"borders": borders, "extent": extent, "labels": labels}
    # matplotlib warns of missing characters and of a layout without room. `_write` measures both.
    with drawing_lock(), warnings.catch_warnings(action="ignore", category=UserWarning):
        drawn = drawable.draw(result, name, ks, width, by=by, axes=axes, **bar_options, **map_options)
        if drawn is None:
            known = drawable.is_known(name) or name in SUBFOLDERS
            wanted = f"{name} at K = {_span(ks)}" if shows_k and ks else name
            fault = f"{path} has no data for the figure {wanted}" if known else f"There is no figure {name!r}"
            raise AdmixkError(f"{fault}. Its figures are: {listing(figure_names(path), 50) or 'none'}.")
        _write(drawn, file, width, height, dpi)
    if name == drawable.BARS:
        _log_key(result, max(ks))
    try:
        _keep(source, result, given)
    except AdmixkError as error:
        text = f"The figure has the names and colours, but the folder could not keep them: {error}"
        warn(Note("styles_not_kept", text))
    return file


def style_clusters(
    path: str | PathLike[str],
    k: int | Iterable[int] | str | None = None,
    *,
    names: Sequence[str] | None = None,
    colours: Sequence[str] | None = None,
    clear: bool = False,
) -> None:
    """Keep names or colours for the clusters in a result folder, as `write_figure` does, without a figure.

    Args:
        k: By default the recommended K.
        clear: First drop those that the folder has: for `k`, or without it for every K.
    """
    if names is None and colours is None and not clear:
        raise AdmixkError("Give names, colours or clear=True.")
    source, _ = _locate(Path(path), None)
    result = _open(source)
    given = {}
    # A K that is to be cleared need no longer be in the folder.
    if names is not None or colours is not None:
        given = _given_styles({} if clear else result.styles, _chosen_ks(result, k), names, colours)
    if clear:
        cleared = None if k is None or isinstance(k, str) else k_values(k)
        with folder.hold(source):
            styles.clear(source, cleared)
    _keep(source, result, given)


def figure_names(path: Path) -> list[str]:
    """The figures that a folder has the data for."""
    source, _ = _locate(path, None)
    others = [kind for kind in _subfolders(path) if path / kind != source]
    return list(dict.fromkeys([*drawable.available(_open(source)), *others]))


def _subfolders(path: Path) -> list[str]:
    return [kind for kind in SUBFOLDERS if holds_analysis(path / kind)]


def _locate(path: Path, name: str | None) -> tuple[Path, str | None]:
    """The folder of the result that has this figure, and the figure's name there."""
    kinds = _subfolders(path)
    if name in kinds:
        return path / name, drawable.MAP
    if kinds and not (path / RECORD).exists():
        return path / kinds[0], name
    return path, name


def _open(path: Path) -> Drawable:
    result = load(path)
    if isinstance(result, Result):
        result.require_tables("be drawn")
    return result


def _chosen_ks(result: Drawable, k: int | Iterable[int] | str | None) -> list[int]:
    """In ascending order. There are none if the result has no ancestry."""
    fitted = sorted(result.q_by_k)
    if k is None:
        default = shown_k(result) if isinstance(result, Result) else None
        return [default] if default else fitted
    if isinstance(k, str):
        if k != "all":
            raise AdmixkError(f'k must be a number, several, or "all"; not {k!r}.')
        # At K = 1 there is nothing to see.
        return [each for each in fitted if each > 1] or fitted
    ks = k_values(k)
    if absent := [each for each in ks if each not in fitted]:
        has = f"K = {listing(fitted, 20)}" if fitted else "no ancestry"
        raise AdmixkError(f"K = {absent[0]} was not fitted. This result has {has}.")
    return ks


def _given_styles(
    earlier: dict[int, ClusterStyle],
    ks: list[int],
    names: Sequence[str] | None,
    colours: Sequence[str] | None,
) -> dict[int, ClusterStyle]:
    """Names are for the largest K. A colour belongs to a number, which is matched across K."""
    if names is None and colours is None:
        return {}
    if not ks:
        raise AdmixkError("This result has no ancestry, so there are no clusters to name or colour.")
    *smaller_ks, largest_k = ks
    given = {largest_k: earlier.get(largest_k, ClusterStyle()).updated(largest_k, names, colours)}
    if colours is not None:
        checked = list(given[largest_k].colours.values())
        given |= {k: earlier.get(k, ClusterStyle()).updated(k, None, checked[:k]) for k in smaller_ks}
    return given


def _keep(path: Path, result: Drawable, given: dict[int, ClusterStyle]) -> None:
    if not given:
        return
    with folder.hold(path):
        styles.write(path, result.individuals, result.q_by_k, given)
    advice = " Run admixk report to put them in its report." if (path / REPORT).exists() else ""
    LOGGER.info("%s keeps the names and colours for K = %s.%s", path, listing(sorted(given)), advice)


def _span(ks: list[int]) -> str:
    is_range = len(ks) > 1 and ks[-1] - ks[0] == len(ks) - 1
    return f"{ks[0]}-{ks[-1]}" if is_range else "_".join(map(str, ks))


def _log_key(result: Drawable, k: int) -> None:
    """Say which cluster is which, as a user must know that to name them."""
    style, q = drawable.clusters_at(result, k)
    by = default_groups(result.individuals)
    holders = result.individuals[by or "individual"].cast(str).fill_null("unknown").to_numpy()
    groups, labels = np.unique(holders.astype(str), return_inverse=True)
    for cluster, shares in enumerate(np.nan_to_num(q).T, 1):
        means = np.bincount(labels, shares) / np.bincount(labels)
        top_three = np.argsort(-means, kind="stable")[:3]
        highest = listing(f"{groups[each]} ({means[each]:.0%})" for each in top_three)
        described = ", ".join(filter(None, [style.names.get(cluster), cluster_colour(cluster, style)]))
        LOGGER.info("Cluster %s (%s) is highest in %s.", cluster, described, highest)


def _file(out: str | PathLike[str] | None, default: Path, file_type: str | None) -> Path:
    """Its suffix is its type. `default` has none. A folder as `out` gets the default's name."""
    path = default if out is None else Path(out)
    with file_errors(path):
        if out is not None and (path.is_dir() or fspath(out).endswith(("/", sep))):
            path, out = path / default.name, None
    suffix = "" if out is None else path.suffix[1:].lower()
    chosen = (file_type or suffix or "pdf").lower().lstrip(".")
    if chosen not in FILE_TYPES:
        raise AdmixkError(f"A figure cannot be saved as {chosen!r}. Choose from {', '.join(FILE_TYPES)}.")
    if suffix in FILE_TYPES and suffix != chosen:
        raise AdmixkError(f"{path} is named as a {suffix} file, but the format is {chosen}. Give just one.")
    return path if suffix == chosen else Path(f"{path}.{chosen}")


def _write(figure: "Figure", file: Path, width: float | None, height: float | None, dpi: int) -> None:
    """The sides are in inches. With only a width, the figure keeps about its shape."""
    if width:
        scale = width / figure.get_figwidth()
        # Text keeps its size, so a narrower figure needs more than its share of the height.
        figure.set_size_inches(width, height or figure.get_figheight() * max(scale, scale**0.5))
        for axis in figure.axes:
            axis.xaxis.label.set_wrap(True)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as warned:
        figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    if height is None and figure.axes[0].get_aspect() != "auto":
        # A map cannot stretch to fill its figure, so the blank above and below it is taken away.
        figure.set_figheight(min(drawn.height + 2 * MARGIN, figure.get_figheight()))
    width, height = figure.get_figwidth(), figure.get_figheight()
    if warned and (drawn.width > width + 2 * MARGIN or drawn.height > height + 2 * MARGIN):
        size = f"{25.4 * width:.0f} x {25.4 * height:.0f} mm"
        raise AdmixkError(f"At {size}, the labels leave no room for the figure. Give a larger size.")
    if width * height * dpi**2 > MAX_PIXELS:
        inches = f"{width:.0f} x {height:.0f} inches"
        raise AdmixkError(f"{inches} at {dpi} dpi is too large to draw. Lower the dpi.")
    file_type = file.suffix[1:].lower()
    save(figure, file, format=file_type, dpi=dpi, **OPTIONS_BY_TYPE.get(file_type, {}))
    if file_type != "svg" and (lacking := _missing_characters(figure)):
        text = (
            f"The figure's font lacks some characters of your names ({listing(lacking, 5)}), which show as"
            " boxes. Save it as SVG, whose text is drawn in the reader's fonts."
        )
        warn(Note("glyphs_missing", text, lacking))


def _missing_characters(figure: "Figure") -> list[str]:
    """Those of its text that none of that text's fonts has."""
    from matplotlib.font_manager import findfont, get_font
    from matplotlib.text import Text

    missing = set()
    for text in figure.findobj(Text):
        lacking = {each for each in text.get_text() if not each.isascii() and text.get_visible()}
        for family in text.get_fontfamily() if lacking else ():
            properties = text.get_fontproperties().copy()
            properties.set_family(family)
            font = get_font(findfont(properties))
            lacking = {each for each in lacking if not font.get_char_index(ord(each))}
        missing |= lacking
    return sorted(missing)


def _inches(size: Size | None) -> tuple[float | None, float | None]:
    if size is None:
        return None, None
    sides = size if isinstance(size, Sequence) and not isinstance(size, str) else [size]
    text = "x".join(map(str, sides)).lower().replace(" ", "")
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
