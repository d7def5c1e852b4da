"""Which columns of a table hold the coordinates: one for each axis, one for both, or several for one."""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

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
    describes_location,
    holds_both,
    is_part,
    looks_like_coordinates,
    names_hemispheres,
    order_of_both,
    trust_in_spelling,
    words,
)
from admixk.io.sheets.notation import (
    Angle,
    Halves,
    is_in_degrees,
    is_nines,
    is_plainly_a_pair,
    read_angle,
    read_half,
    read_number,
    split_cell,
)
from admixk.io.text.labels import NO_CALL
from admixk.notes import Note

_EMPTY = {*NO_CALL, "-", "--", "\u2013", "\u2014", "<NA>"}
# A judgement: a column whose heading does not say so holds pairs if this many of its first values do.
SAMPLED_CELLS = 20
LATITUDE_FIRST = (Axis("latitude"), Axis("longitude"))
# Headings that mean something only right beside a coordinate. The first is that of a column without one.
_NEIGHBOURS = {
    "minutes": r"column_\d+|(min|mins|minutes?|m|')",
    "seconds": r"column_\d+|(sec|secs|seconds?|s|\")",
    "hemisphere": r"column_\d+|(dir|direction|ref|hem|h|sign|orientation|cardinal|lat\w*|lon\w*)",
}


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


def cells_of(values: pl.Series) -> list[str | None]:
    """The values as text, with None for an empty cell and for NA and its like."""
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        values = pl.Series([None if value is None else str(value) for value in values.to_list()])
    text = values.cast(pl.String).str.strip_chars()
    is_empty = text.str.to_uppercase().is_in(list(_EMPTY)).fill_null(True)
    cells: list[str | None] = text.set(is_empty, None).to_list()
    return cells


def find_columns(table: pl.DataFrame, ids: list[str], title: str) -> tuple[dict[str, Column], list[Note]]:
    """The columns by the name of their axis, and notes on the choice."""
    columns: dict[str, Column] = {}
    used: list[str] = []
    notes: list[Note] = []
    for name in COORDINATES:
        best = _best_heading(table, name)
        if best is None:
            continue
        heading, axis = best
        is_planar = name in ("x", "y")
        cells, pieces = (cells_of(table[heading]), []) if is_planar else _assemble(table, heading, name)
        columns[name] = Column(title, heading, axis, cells, ids, table[heading].dtype.is_numeric())
        used += [heading, *pieces]

    for heading in table.columns:
        split = _split_column(heading, cells_of(table[heading])) if _may_hold_pairs(table[heading]) else None
        if split is None or any(
            axis.name in columns and columns[axis.name].distinct() for axis in split.cells
        ):
            continue
        for axis, cells in split.cells.items():
            columns[axis.name] = Column(title, heading, axis, cells, ids)
        used.append(heading)
        if split.order_is_assumed:
            text = (
                f"{title} has two coordinates in each cell under {heading}, which were read as latitude"
                " and then longitude. If they are the other way round, head the column lon_lat."
            )
            notes.append(Note("order_assumed", text))

    if "latitude" in columns and "longitude" in columns:
        notes += _unswap(columns)
    return columns, notes + _notes_on_others(table.drop(used), columns, title)


def _best_heading(table: pl.DataFrame, name: str) -> tuple[str, Axis] | None:
    """Of several, the best holds values, is not the minutes or seconds, and has the plainest spelling."""
    candidates = [
        (heading, axis) for heading in table.columns if (axis := axis_of(heading)) and axis.name == name
    ]

    # Lat_s is in the south, unless there is a Lat_m too.
    has_minutes = any(is_part(heading, name, "minutes") for heading in table.columns)

    def rank(candidate: tuple[str, Axis]) -> tuple[bool, bool, int]:
        heading, _ = candidate
        could_be_part = is_part(heading, name, "minutes") or (
            has_minutes and is_part(heading, name, "seconds")
        )
        return not _has_digits(table[heading]), could_be_part, trust_in_spelling(heading)

    return min(candidates, key=rank, default=None)


def _has_digits(values: pl.Series) -> bool:
    return any(cell and re.search(r"\d", cell) for cell in cells_of(values))


def _assemble(table: pl.DataFrame, heading: str, axis: str) -> tuple[list[str | None], list[str]]:
    """The cells under `heading`, each with its other pieces written after it, and those pieces' headings."""
    cells = cells_of(table[heading])
    pieces = [heading]
    parts: tuple[Literal["minutes", "seconds"], ...] = ("minutes", "seconds")
    for part, mark in zip(parts, "'\"", strict=True):
        found = _find_part(table, pieces, axis, part)
        if found is None:
            break
        pieces.append(found)
        cells = [
            f"{_without_decimals(cell)} {value.rstrip(mark)}{mark}" if cell and value else cell
            for cell, value in zip(cells, cells_of(table[found]), strict=True)
        ]
    found = _find_hemispheres(table, pieces, axis)
    if found is not None:
        pieces.append(found)
        cells = [
            _with_hemisphere(cell, _hemisphere(value, axis)) if cell and value else cell
            for cell, value in zip(cells, cells_of(table[found]), strict=True)
        ]
    return cells, pieces[1:]


def _without_decimals(cell: str) -> str:
    """A data frame with an empty cell holds 45 as 45.0."""
    return re.sub(r"\.0(?='?$)", "", cell)


def _with_hemisphere(cell: str, hemisphere: str) -> str:
    angle = read_angle(cell)
    return cell if angle and angle.hemisphere == hemisphere else f"{cell} {hemisphere}"


def _beside(table: pl.DataFrame, heading: str, step: int, kind: str) -> list[str]:
    """The next column to the right (`step` 1) or left (-1), if its heading allows it to be of this kind."""
    index = table.columns.index(heading) + step
    if not 0 <= index < table.width:
        return []
    neighbour = table.columns[index]
    # A heading that is repeated has been numbered, by us, R or pandas.
    return [neighbour] if re.fullmatch(rf"(?:{_NEIGHBOURS[kind]})([_.]\d)?", neighbour, re.IGNORECASE) else []


def _find_part(
    table: pl.DataFrame, pieces: list[str], axis: str, part: Literal["minutes", "seconds"]
) -> str | None:
    named = [heading for heading in table.columns if heading not in pieces and is_part(heading, axis, part)]
    candidates = named + _beside(table, pieces[-1], 1, part)
    if not candidates:
        return None
    # Only whole degrees have minutes. Beside decimal ones, "lat_min" is a minimum.
    angles = [read_angle(cell.rstrip("'")) for cell in set(cells_of(table[pieces[-1]])) if cell]
    is_whole = [angle.degrees % 1 == 0 for angle in angles if angle]
    if sum(is_whole) <= len(is_whole) / 2:
        return None
    for heading in candidates:
        if any(cell and cell[0].isdigit() for cell in cells_of(table[heading])):
            return heading
    return None


def _hemisphere(cell: str, axis: str) -> str:
    """The letter of this axis in a cell such as "s", "West" or "SW". Anything else is left as it is."""
    if re.fullmatch("[NS][EW]", cell.upper()):
        return cell.upper()[0 if axis == "latitude" else 1]
    return compass_point(cell) or cell


def _holds_hemispheres(values: pl.Series, axis: str) -> bool:
    """Whether most of a column's cells name a hemisphere of this axis."""
    cells = [cell for cell in cells_of(values) if cell]
    # Whether an O is west or east is settled when the values are read.
    letters = (*HEMISPHERES[axis], "O") if axis == "longitude" else HEMISPHERES[axis]
    is_hemisphere = {cell: _hemisphere(cell, axis) in letters for cell in set(cells)}
    return sum(is_hemisphere[cell] for cell in cells) > len(cells) / 2


def _find_hemispheres(table: pl.DataFrame, pieces: list[str], axis: str) -> str | None:
    """Populations may be called N and S too, so the heading has to allow the column as well."""
    candidates = [
        *_beside(table, pieces[-1], 1, "hemisphere"),
        *_beside(table, pieces[0], -1, "hemisphere"),
        *filter(names_hemispheres, table.columns),
    ]
    return next((heading for heading in candidates if _holds_hemispheres(table[heading], axis)), None)


def _may_hold_pairs(values: pl.Series) -> bool:
    """Under any other heading, such as "Location", only degrees with decimals, marks or hemispheres count."""
    if holds_both(values.name):
        return True
    if values.dtype != pl.String or values.name in ("individual", "population"):
        return False
    if not re.search(r"locat|posit|place|site|coord|gps|\blat|^column_\d+$", values.name, re.IGNORECASE):
        return False
    sample = [cell for cell in cells_of(values.drop_nulls().head(SAMPLED_CELLS)) if cell]
    return sum(map(is_plainly_a_pair, sample)) > len(sample) / 2


class Split(NamedTuple):
    """The cells of each axis. A cell that does not split is in both as it was, and will not be read."""

    cells: dict[Axis, list[str | None]]
    order_is_assumed: bool


def _split_column(heading: str, cells: list[str | None]) -> Split | None:
    """The column as two, or None if no cell holds a pair.

    The order is that of each cell's hemispheres, or else the heading's, or else that which a value beyond 90
    shows. Otherwise it is latitude first, as ISO 6709 and web maps have it.
    """
    pairs = {cell: halves for cell in set(cells) if cell and (halves := split_cell(cell))}
    if not pairs:
        return None
    unordered = [halves for halves in pairs.values() if halves.first_axis is None]
    order = order_of_both(heading) or _order_by_size(unordered)
    axes = order or LATITUDE_FIRST
    columns: dict[Axis, list[str | None]] = {axis: [] for axis in axes}
    for cell in cells:
        halves = pairs.get(cell or "")
        values = (halves.first, halves.second) if halves else (_unreadable(cell),) * 2
        if halves and halves.first_axis == {"x": "longitude", "y": "latitude"}.get(
            axes[1].name, axes[1].name
        ):
            values = values[::-1]
        for axis, value in zip(axes, values, strict=True):
            columns[axis].append(value)
    return Split(columns, order_is_assumed=order is None and bool(unordered))


def _unreadable(cell: str | None) -> str | None:
    """A lone coordinate must not be read as both, so it is put in brackets."""
    return f"({cell})" if cell and read_half(cell) else cell


def _order_by_size(pairs: list[Halves]) -> tuple[Axis, Axis] | None:
    def has_longitudes(halves: list[str]) -> bool:
        return any(angle and MAX_LATITUDE < abs(angle.degrees) <= 180 for angle in map(read_angle, halves))

    # A pair of equal halves, such as -99, -99, says nothing.
    pairs = [pair for pair in pairs if pair.first != pair.second]
    first_has = has_longitudes([pair.first for pair in pairs])
    second_has = has_longitudes([pair.second for pair in pairs])
    if first_has == second_has:
        return None
    return LATITUDE_FIRST if second_has else LATITUDE_FIRST[::-1]


def _unswap(columns: dict[str, Column]) -> list[Note]:
    """Where the latitude ends in E or W and the longitude in N or S, the letters are believed."""
    latitude, longitude = columns["latitude"], columns["longitude"]

    def misplaced(column: Column) -> set[str]:
        cells = pl.Series(column.cells, dtype=pl.String)
        with_letters = cells.filter(cells.str.contains("[NSEWnsew]")).unique()
        return {
            cell
            for cell in with_letters
            if (angle := read_angle(cell)) and angle.axis not in (None, column.axis.name)
        }

    in_latitude, in_longitude = misplaced(latitude), misplaced(longitude)
    if not in_latitude:
        return []
    latitudes, longitudes = list(latitude.cells), list(longitude.cells)
    ids = []
    for row, who in enumerate(latitude.ids):
        if latitudes[row] in in_latitude and longitudes[row] in in_longitude:
            latitudes[row], longitudes[row] = longitudes[row], latitudes[row]
            ids.append(who)
    columns["latitude"] = replace(latitude, cells=latitudes)
    columns["longitude"] = replace(longitude, cells=longitudes)
    text = (
        f"{latitude.title} has latitude and longitude swapped for {listing(ids)}. They were read as their"
        " hemispheres say."
    )
    return [Note("axes_swapped", text)] if ids else []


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
        is_zone = "zone" in words(values.name) and len(set(words(values.name)) - {"utm", "grid"}) == 1
        if is_zone and "x" in columns and "longitude" not in columns:
            zones = {match[0] for cell in cells_of(values) if cell and (match := re.match(r"\d\d?", cell))}
            if len(zones) > 1:
                text = (
                    f"{title} has the zones {listing(sorted(zones))}. If they are UTM zones, x and y give"
                    " wrong distances between them: give longitude and latitude instead."
                )
                notes.append(Note("several_zones", text))
        if _may_change_signs(values, columns):
            text = (
                f"{title} has compass points under {values.name}, which were not applied to the"
                " coordinates. If they are hemispheres, head the column N/S or E/W."
            )
            notes.append(Note("hemispheres_unused", text))
    return notes


def _may_change_signs(values: pl.Series, columns: dict[str, Column]) -> bool:
    """Whether a column may hold hemispheres, and the coordinate that they could belong to has no signs."""
    is_something_else = describes_individuals(values.name) and not describes_location(values.name)
    if values.dtype != pl.String or is_something_else:
        return False
    for name, letter in (("latitude", "S"), ("longitude", "W")):
        if name not in columns or not (values.str.to_uppercase() == letter).any():
            continue
        has_signs = columns[name].axis.hemisphere or any(
            re.search("[-\u2212NSEWnsew]", cell) for cell in columns[name].distinct()
        )
        if not has_signs and _holds_hemispheres(values, name):
            return True
    return False


def guess_headings(table: pl.DataFrame) -> dict[str, str]:
    """A heading for each column that looks like coordinates or their hemispheres. There may be none."""
    cells = {name: cells_of(table[name]) for name in table.columns if name != "individual"}
    angles = {
        name: [angle for cell in column if cell and (angle := _read(cell))] for name, column in cells.items()
    }
    numeric = [name for name in cells if len(angles[name]) > len(table) / 2]
    fractional = [name for name in numeric if any(angle.degrees % 1 for angle in angles[name])]
    candidates = fractional if len(fractional) >= 2 else numeric
    # Whole numbers beside ids are more likely to be populations or sites.
    if len(candidates) < 2 or (not fractional and "individual" in table):
        both = (name for name in cells if name not in numeric and _holds_pairs(cells[name]))
        return dict(zip(both, ["coordinates"], strict=False))
    first, second = candidates[-2:]

    for axes in (("latitude", "longitude"), ("longitude", "latitude")):
        named = {first: axes[0], second: axes[1]}
        if all(any(angle.axis == axis for angle in angles[name]) for name, axis in named.items()):
            return named
        for step in (1, -1):
            beside = {_neighbour(table, name, step): axis for name, axis in named.items()}
            if all(name in cells and _holds_hemispheres(table[name], axis) for name, axis in beside.items()):
                return named | {name: f"{axis}_hemisphere" for name, axis in beside.items()}

    first_extent, second_extent = _extent(angles[first]), _extent(angles[second])
    # Only a value too large for a latitude shows which column is the longitude.
    if second_extent <= MAX_LATITUDE < first_extent <= 180:
        return {first: "longitude", second: "latitude"}
    if first_extent <= MAX_LATITUDE < second_extent <= 180:
        return {first: "latitude", second: "longitude"}
    return {first: "x", second: "y"}


def _read(cell: str) -> Angle | None:
    number = read_number(cell)
    if number is not None:
        return Angle(number.value)
    return read_angle(cell) if is_in_degrees(cell) else None


def _holds_pairs(cells: list[str | None]) -> bool:
    """Whether most cells hold both coordinates."""
    return sum(bool(cell and not read_angle(cell) and is_in_degrees(cell)) for cell in cells) > len(cells) / 2


def _neighbour(table: pl.DataFrame, name: str, step: int) -> str:
    index = table.columns.index(name) + step
    return table.columns[index] if 0 <= index < table.width else ""


def _extent(angles: list[Angle]) -> float:
    return max((abs(angle.degrees) for angle in angles if not is_nines(angle.degrees)), default=0)
