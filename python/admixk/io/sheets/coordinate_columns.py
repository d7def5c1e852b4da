"""Which columns of a table hold the coordinates: one for each axis, one for both, or several for one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from admixk.errors import AdmixkError, listing
from admixk.geo.coordinates import MAX_LATITUDE
from admixk.io.columns import (
    COORDINATES,
    HEMISPHERES,
    Axis,
    axis_of,
    compass_point,
    describes_individuals,
    holds_both,
    is_part,
    looks_like_coordinates,
    names_hemispheres,
    order_of_both,
    trust_in_spelling,
    words,
)
from admixk.io.sheets.notation import is_one_coordinate, is_plainly_a_pair, read_angle, split_cell
from admixk.io.text.labels import NO_CALL
from admixk.io.text.rows import SAMPLED_ROWS
from admixk.notes import Note

_EMPTY = [*NO_CALL, "-", "--", "\u2013", "\u2014", "<NA>"]
# Headings that mean something only right beside a coordinate.
_NEIGHBOURS = {
    "minutes": r"min|mins|minutes?|m|'",
    "seconds": r"sec|secs|seconds?|s|\"",
    "hemisphere": r"dir|direction|ref|hem|h|sign|orientation|cardinal|lat\w*|lon\w*",
}
_MARKS: dict[Literal["minutes", "seconds"], str] = {"minutes": "'", "seconds": '"'}
_DECIMALS = re.compile(r"[.,]0*[1-9]")


@dataclass(frozen=True)
class Column:
    """`cells` are stripped text, with None where empty, and `ids` name their rows in messages.

    `title` is what messages call the file. `is_numeric` is for a data frame's numbers, which have no marks.
    """

    title: str
    heading: str
    axis: Axis
    cells: list[str | None]
    ids: list[str]
    is_numeric: bool = False

    def distinct(self) -> list[str]:
        return [cell for cell in dict.fromkeys(self.cells) if cell is not None]

    def fault(self, cell: str, message: str) -> AdmixkError:
        """An error that names the file, the column, the value and its first individual."""
        who = self.ids[self.cells.index(cell)]
        return AdmixkError(f"{self.title}: the column {self.heading} has {cell} for {who}. {message}")


def find_columns(table: pl.DataFrame, ids: list[str], title: str) -> tuple[dict[str, Column], list[Note]]:
    """The columns by the name of their axis, and notes on the choice."""
    columns: dict[str, Column] = {}
    used: list[str] = []
    notes: list[Note] = []
    for name in COORDINATES:
        axes = {
            heading: axis for heading in table.columns if (axis := axis_of(heading)) and axis.name == name
        }
        if axes:
            heading = min(axes, key=lambda heading: _rank(table, heading, name))
            cells, pieces = _assemble(table, heading, name)
            columns[name] = Column(
                title, heading, axes[heading], cells, ids, table[heading].dtype.is_numeric()
            )
            used += pieces

    for values in filter(_may_hold_pairs, table):
        halves, order_is_assumed = _split(values)
        if not halves or any(axis.name in columns and columns[axis.name].distinct() for axis in halves):
            continue
        columns |= {axis.name: Column(title, values.name, axis, cells, ids) for axis, cells in halves.items()}
        used.append(values.name)
        if order_is_assumed:
            text = (
                f"{title} has two coordinates in each cell under {values.name}, which were read as latitude"
                " and then longitude. If they are the other way round, head the column lon_lat."
            )
            notes.append(Note("order_assumed", text))
    return columns, notes + _notes_on_others(table.drop(used), columns, title)


def _cells(values: pl.Series) -> list[str | None]:
    """The values as text, with None for an empty cell and for NA and its like."""
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        values = pl.Series([None if value is None else str(value) for value in values.to_list()])
    text = values.cast(pl.String).str.strip_chars()
    cells: list[str | None] = text.set(text.str.to_uppercase().is_in(_EMPTY).fill_null(True), None).to_list()
    return cells


def _mostly(values: pl.Series, test: Callable[[str], object]) -> bool:
    """Whether most of the first cells that are not empty pass the test."""
    cells = [cell for cell in _cells(values) if cell][:SAMPLED_ROWS]
    return sum(bool(test(cell)) for cell in cells) > len(cells) / 2


def _has_digits(values: pl.Series) -> bool:
    return any(cell and re.search(r"\d", cell) for cell in _cells(values))


def _rank(table: pl.DataFrame, heading: str, axis: str) -> tuple[bool, bool, int]:
    """An axis's best heading has values, is not its minutes or seconds, and has the plainest spelling."""
    # Lat_s is in the south, unless there is a Lat_m too.
    has_minutes = any(is_part(other, axis, "minutes") for other in table.columns)
    is_a_part = has_minutes and any(is_part(heading, axis, part) for part in _MARKS)
    return not _has_digits(table[heading]), is_a_part, trust_in_spelling(heading)


def _assemble(table: pl.DataFrame, heading: str, axis: str) -> tuple[list[str | None], list[str]]:
    """The cells under `heading`, with any minutes, seconds and hemisphere added, and the headings used."""
    cells = _cells(table[heading])
    pieces = [heading]
    if axis in ("x", "y"):
        return cells, pieces
    for part, mark in _MARKS.items():
        named = [other for other in table.columns if other not in pieces and is_part(other, axis, part)]
        found = [other for other in named + _beside(table, pieces[-1], 1, part) if _has_digits(table[other])]
        # Only whole degrees have minutes. Beside decimal ones, "lat_min" is a minimum.
        if not found or _mostly(table[pieces[-1]], _DECIMALS.search):
            break
        pieces.append(found[0])
        cells = [
            f"{cell} {value.rstrip(mark)}{mark}" if cell and value else cell
            for cell, value in zip(cells, _cells(table[found[0]]), strict=True)
        ]
    # Populations may be called N and S too, so the heading has to allow the column as well.
    beside = _beside(table, pieces[-1], 1, "hemisphere") + _beside(table, heading, -1, "hemisphere")
    for other in (*beside, *filter(names_hemispheres, table.columns)):
        if _holds_hemispheres(table[other], axis):
            letters = [value and _hemisphere(value, axis) for value in _cells(table[other])]
            return list(map(_with_hemisphere, cells, letters)), [*pieces, other]
    return cells, pieces


def _beside(table: pl.DataFrame, heading: str, step: int, kind: str) -> list[str]:
    """The next column to the right (`step` 1) or left (-1), if it has no heading or one of this kind."""
    index = table.columns.index(heading) + step
    # A heading that is repeated has been numbered, by us, R or pandas.
    pattern = re.compile(rf"(column_\d+|{_NEIGHBOURS[kind]})([_.]\d)?", re.IGNORECASE)
    return list(filter(pattern.fullmatch, table.columns[index : index + 1]))


def _hemisphere(cell: str, axis: str) -> str:
    """The letter of this axis in a cell such as "s", "West" or "SW". Anything else is left as it is."""
    if re.fullmatch("[NS][EW]", cell.upper()):
        return cell.upper()[0 if axis == "latitude" else 1]
    return compass_point(cell) or cell


def _holds_hemispheres(values: pl.Series, axis: str) -> bool:
    # Whether an O is west or east is settled when the values are read.
    letters = (*HEMISPHERES[axis], "O") if axis == "longitude" else HEMISPHERES[axis]
    return _mostly(values, lambda cell: _hemisphere(cell, axis) in letters)


def _with_hemisphere(cell: str | None, letter: str | None) -> str | None:
    if not cell or not letter:
        return cell
    angle = read_angle(cell)
    return cell if angle and angle.hemisphere == letter else f"{cell} {letter}"


def _may_hold_pairs(values: pl.Series) -> bool:
    """Under a heading such as "Location", only degrees with decimals or minutes count."""
    is_a_place = re.search(r"locat|posit|place|site|coord|gps|\blat", values.name, re.IGNORECASE)
    return holds_both(values.name) or (bool(is_a_place) and _mostly(values, is_plainly_a_pair))


def _split(values: pl.Series) -> tuple[dict[Axis, list[str | None]], bool]:
    """The cells of each axis, if any cell holds a pair, and whether nothing showed their order.

    The order is that of each cell's hemispheres, or else the heading's, or else that which a value beyond 90
    shows. Otherwise it is latitude first, as ISO 6709 and web maps have it.
    """
    cells = _cells(values)
    pairs = {cell: halves for cell in set(cells) if cell and (halves := split_cell(cell))}
    if not pairs:
        return {}, False
    unordered = [halves for halves in pairs.values() if halves.first_axis is None]
    # A pair of equal halves, such as -99, -99, says nothing.
    telling = [pair for pair in unordered if pair.first != pair.second]
    by_size = _axes_by_size([pair.first for pair in telling], [pair.second for pair in telling])
    named = order_of_both(values.name)
    axes = named or tuple(map(Axis, by_size or ("latitude", "longitude")))
    # A lone coordinate must not be read as both, so it is put in brackets.
    split = {cell: (f"({cell})" if read_angle(cell) else cell,) * 2 for cell in set(cells) if cell}
    second_axis = "longitude" if axes[1].name in ("x", "longitude") else "latitude"
    for cell, (first, second, first_axis) in pairs.items():
        split[cell] = (second, first) if first_axis == second_axis else (first, second)
    columns = {axis: [cell and split[cell][side] for cell in cells] for side, axis in enumerate(axes)}
    return columns, bool(unordered) and not (named or by_size)


def _axes_by_size(first: list[str], second: list[str]) -> tuple[str, str] | None:
    """The axes of two columns of degrees, if only one has values that are too large for a latitude."""
    first_size, second_size = (
        max(
            (abs(angle.degrees) for angle in map(read_angle, set(cells)) if angle and angle.is_a_place),
            default=0,
        )
        for cells in (first, second)
    )
    if not min(first_size, second_size) <= MAX_LATITUDE < max(first_size, second_size) <= 180:
        return None
    return ("longitude", "latitude") if first_size > second_size else ("latitude", "longitude")


def _notes_on_others(others: pl.DataFrame, columns: dict[str, Column], title: str) -> list[Note]:
    """Notes on the columns that were not read, and that bear on where the individuals are."""
    notes: list[Note] = []
    # E and N alone may be anything, such as a sample size. Together they are an easting and a northing.
    initials = [heading for heading in others.columns if re.fullmatch("[°º]? ?[NSEWnsew]", heading)]
    unused = [
        heading
        for heading in others.columns
        if (looks_like_coordinates(heading) or (heading in initials and len(initials) > 1))
        and _has_digits(others[heading])
    ]
    if unused:
        remedy = "To use two columns, head them latitude and longitude, or x and y."
        if used := list(dict.fromkeys(column.heading for column in columns.values())):
            remedy = f"Coordinates were read from {listing(used)}."
        text = f"{title} has what look like coordinates, unused, under {listing(unused)}. {remedy}"
        notes.append(Note("columns_unused", text))
    for values in others:
        is_zone = set(words(values.name)) - {"utm", "grid"} == {"zone"}
        if is_zone and "x" in columns and "longitude" not in columns:
            zones = {match[0] for cell in _cells(values) if cell and (match := re.match(r"\d\d?", cell))}
            if len(zones) > 1:
                text = (
                    f"{title} has the zones {listing(sorted(zones))}. If they are UTM zones, x and y give"
                    " wrong distances between them: give longitude and latitude instead."
                )
                notes.append(Note("several_zones", text))
        if any(_may_change_signs(values, column) for column in columns.values()):
            text = (
                f"{title} has compass points under {values.name}, which were not applied to the"
                " coordinates. If they are hemispheres, head the column N/S or E/W."
            )
            notes.append(Note("hemispheres_unused", text))
    return notes


def _may_change_signs(values: pl.Series, column: Column) -> bool:
    """Whether the values could be the hemispheres of degrees that have no signs."""
    name, hemisphere = column.axis
    if hemisphere or name in ("x", "y") or values.dtype != pl.String or describes_individuals(values.name):
        return False
    _, negative = HEMISPHERES[name]
    if negative not in values.str.to_uppercase() or not _holds_hemispheres(values, name):
        return False
    return not re.search("[-\u2212NSEWnsew]", "".join(column.distinct()))


def guess_headings(table: pl.DataFrame) -> dict[str, str]:
    """Without a header, the last two columns of decimals are coordinates, or else one of pairs is."""
    others = [values for values in table if values.name != "individual"]
    numeric = [values for values in others if _mostly(values, is_one_coordinate)]
    # The digits after a point or a degree sign are a fraction.
    decimal = [values for values in numeric if values.str.contains(r"([.,]|\d\D+)0*[1-9]").any()]
    # Whole numbers beside ids are more likely to be populations or sites.
    if len(numeric) < 2 or (not decimal and "individual" in table):
        pairs = [values.name for values in others if _mostly(values, is_plainly_a_pair)]
        return dict.fromkeys(pairs[:1], "coordinates")
    first, second = (decimal if len(decimal) >= 2 else numeric)[-2:]

    for axes in (("latitude", "longitude"), ("longitude", "latitude")):
        named = dict(zip((first.name, second.name), axes, strict=True))
        if all(axis in _typed_axes(table[name]) for name, axis in named.items()):
            return named
        for step in (1, -1):
            beside = {
                other: f"{axis}_hemisphere"
                for name, axis in named.items()
                for other in _beside(table, name, step, "hemisphere")
                if _holds_hemispheres(table[other], axis)
            }
            if len(beside) == 2:
                return named | beside
    by_size = _axes_by_size(first.drop_nulls().to_list(), second.drop_nulls().to_list())
    return dict(zip((first.name, second.name), by_size or ("x", "y"), strict=True))


def _typed_axes(values: pl.Series) -> set[str | None]:
    """The axes that the cells' own hemispheres belong to."""
    return {angle.axis for angle in map(read_angle, values.drop_nulls().unique()) if angle}
