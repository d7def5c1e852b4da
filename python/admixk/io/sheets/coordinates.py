"""Which columns of a table hold the coordinates, and their values as numbers."""

import re
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import counted, listing
from admixk.geo.coordinates import MAX_COORDINATE, MAX_LATITUDE, find_points_off_earth
from admixk.io.columns import (
    COORDINATES,
    Axis,
    axis_of,
    describes_individuals,
    describes_location,
    holds_both,
    is_part,
    looks_like_coordinates,
    names_hemispheres,
    trust_in_spelling,
    unique,
    words,
)
from admixk.io.sheets.notation import (
    Angle,
    Column,
    assemble,
    cells_of,
    find_placeholders,
    holds_hemispheres,
    is_nines,
    is_plainly_an_angle,
    is_unknown,
    read_angle,
    read_degrees,
    read_number,
    read_planar,
    split_cell,
    split_column,
)
from admixk.notes import Note

# A judgement: a column whose heading does not say so holds pairs if this many of its first values do.
SAMPLED_CELLS = 20


class Found(NamedTuple):
    """The columns by the name of their axis, and notes on the choice."""

    columns: dict[str, Column]
    notes: list[Note]


def find_columns(table: pl.DataFrame, ids: list[str], title: str) -> Found:
    columns: dict[str, Column] = {}
    used: list[str] = []
    notes: list[Note] = []
    for name in COORDINATES:
        best = _best_heading(table, name)
        if best is None:
            continue
        heading, axis = best
        is_planar = name in ("x", "y")
        cells, pieces = (cells_of(table[heading]), []) if is_planar else assemble(table, heading, name)
        columns[name] = Column(title, heading, axis, cells, ids, table[heading].dtype.is_numeric())
        used += [heading, *pieces]

    for heading in table.columns:
        split = split_column(heading, cells_of(table[heading])) if _may_hold_pairs(table[heading]) else None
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
    return Found(columns, notes + _notes_on_others(table.drop(used), columns, title))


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


def _may_hold_pairs(values: pl.Series) -> bool:
    """Under any other heading, such as "Location", only degrees with decimals, marks or hemispheres count."""
    if holds_both(values.name):
        return True
    if values.dtype != pl.String or values.name in ("individual", "population"):
        return False
    if not re.search(r"locat|posit|place|site|coord|gps|\blat|^column_\d+$", values.name, re.IGNORECASE):
        return False
    sample = [cell for cell in cells_of(values.drop_nulls().head(SAMPLED_CELLS)) if cell]
    return sum(map(_is_plainly_a_pair, sample)) > len(sample) / 2


def _is_plainly_a_pair(cell: str) -> bool:
    """Whether a cell holds two coordinates that are not just whole numbers, as the name of a plot may."""
    halves = split_cell(cell)
    angles = map(read_angle, (halves.first, halves.second)) if halves else ()
    return halves is not None and all(angle and (angle.degrees % 1 or angle.n_parts > 1) for angle in angles)


def is_in_degrees(cell: str) -> bool:
    """Whether a cell is plainly a coordinate, or two, even without a heading."""
    return is_plainly_an_angle(cell) or _is_plainly_a_pair(cell)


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
        letters = values.str.to_uppercase()
        # O is west in Spanish and French, and east in German, so it is never applied.
        is_unclear = name == "longitude" and names_hemispheres(values.name) and (letters == "O").any()
        if name not in columns or not (is_unclear or (letters == letter).any()):
            continue
        has_signs = columns[name].axis.hemisphere or any(
            re.search("[-\u2212NSEWnsew]", cell) for cell in columns[name].distinct()
        )
        if not has_signs and (is_unclear or holds_hemispheres(values, name)):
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
            if all(name in cells and holds_hemispheres(table[name], axis) for name, axis in beside.items()):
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


# A judgement: a row looks swapped if it is FAR times the usual distance from the middle of the places, and
# would be within NEAR times it the other way round. The usual distance is at least that of a small survey.
FAR = 10
NEAR = 3
MIN_SPREAD_DEGREES = 0.5


def read_locations(
    table: pl.DataFrame, ids: list[str], title: str, *, has_semicolons: bool = False
) -> tuple[pl.DataFrame, list[Note]]:
    """The table with `longitude`, `latitude`, `x` and `y` as numbers, in place of the columns they were in.

    `ids` name the rows in messages, and `title` the table. `has_semicolons` is for a file separated by them.
    """
    found, notes = find_columns(table, ids, title)
    numbers: dict[str, pl.Series] = {}
    for names in (("longitude", "latitude"), ("x", "y")):
        columns = [found[name] for name in names if name in found]
        if not columns:
            continue
        reading_notes: list[Note] = []
        if not any(map(_needs_reading, columns)):
            values = [_as_floats(column).fill_null(np.nan).to_list() for column in columns]
        elif "x" in names:
            values, reading_notes = read_planar(columns, has_semicolons=has_semicolons)
        else:
            read = [read_degrees(column) for column in columns]
            values = [degrees for degrees, _ in read]
            reading_notes = [note for _, column_notes in read for note in column_notes]
        points = np.array(values, float).T
        notes += reading_notes + _empty_the_unknown(points, columns)
        if len(columns) == 2 and "longitude" in names:
            notes += _check_places(points, ids, title)
        for column, axis_values in zip(columns, points.T, strict=True):
            # Adding zero turns the -0.0 of "0°W" into 0.0.
            numbers[column.axis.name] = pl.Series(column.axis.name, axis_values + 0.0, nan_to_null=True)
    return _with_numbers(table, found, numbers), notes


def _as_floats(column: Column) -> pl.Series:
    return pl.Series(column.cells, dtype=pl.String).cast(pl.Float64, strict=False)


def _needs_reading(column: Column) -> bool:
    """Most columns are plain numbers, which Polars converts many times faster than the cells can be read."""
    numbers = _as_floats(column)
    if column.axis.hemisphere or numbers.is_finite().sum() + column.cells.count(None) < len(numbers):
        return True
    # With four decimals or more, a point cannot be between thousands.
    could_be_thousands = column.axis.name in ("x", "y") and not column.is_numeric
    return could_be_thousands and not (numbers.round(3) != numbers).any()


def _empty_the_unknown(points: Floats, columns: list[Column]) -> list[Note]:
    """Set the placeholders in `points` to NaN, and name them and the cells that could not be read."""
    notes: list[Note] = []
    is_huge = np.abs(points) >= MAX_COORDINATE
    is_unread = np.isnan(points)
    points[is_huge] = np.nan
    is_placeholder = is_huge | find_placeholders(points, [column.axis.name for column in columns])
    points[is_placeholder] = np.nan
    examples = []
    for axis, column in enumerate(columns):
        unread = []
        for row in np.flatnonzero(is_unread[:, axis]):
            cell = column.cells[row]
            if cell is not None and is_unknown(cell):
                is_placeholder[row, axis] = True
            elif cell is not None:
                unread.append((column.ids[row], cell))
        if unread:
            name = column.axis.name
            text = (
                f"The {name} of {listing(who for who, _ in unread)} is not a valid {name} (such as"
                f" {unread[0][1]!r}), and was left empty."
            )
            notes.append(Note("coordinate_unread", text))
        examples += [cell for cell in compress(column.cells, is_placeholder[:, axis]) if cell]
    if examples:
        ids = list(compress(columns[0].ids, map(any, is_placeholder)))
        text = (
            f"{columns[0].title} has placeholders ({listing(dict.fromkeys(examples), 3)}) among the"
            f" coordinates of {counted(len(ids), 'individual')}, which were left empty: {listing(ids)}."
        )
        notes.append(Note("placeholders", text))
    return notes


def _check_places(points: Floats, ids: list[str], title: str) -> list[Note]:
    """Notes on longitudes and latitudes that are out of range, or swapped in a few rows."""
    fault = find_points_off_earth(points, pl.Series(ids))
    if fault is not None:
        return [Note("out_of_range", f"{title} has coordinates out of range: {fault.cause}")]
    known = points[~np.isnan(points).any(axis=1)]
    if len(known) == 0:
        return []
    centre = np.median(known, axis=0)
    usual = max(float(np.median(np.abs(known - centre).max(axis=1))), MIN_SPREAD_DEGREES)
    is_far = np.abs(points - centre).max(axis=1) > FAR * usual
    would_be_near = np.abs(points[:, ::-1] - centre).max(axis=1) < NEAR * usual
    swapped = list(compress(ids, is_far & would_be_near))
    text = (
        f"{title} may have latitude and longitude swapped for {listing(swapped)}: as given, and as read, they"
        " are far from the others."
    )
    return [Note("look_swapped", text)] if swapped else []


def _with_numbers(
    table: pl.DataFrame, found: dict[str, Column], numbers: dict[str, pl.Series]
) -> pl.DataFrame:
    """A column of one axis is replaced. One that held both stays as text, and the two axes follow it."""
    result: list[pl.Series] = []
    for values in table:
        axes = [name for name, column in found.items() if column.heading == values.name]
        if len(axes) != 1:
            # A column that was passed over must not keep the name of an axis.
            result.append(values.alias(f"{values.name}_unused") if values.name in numbers else values)
        result += [numbers[axis] for axis in axes]
    names = unique([values.name for values in result])
    return pl.DataFrame([values.alias(name) for values, name in zip(result, names, strict=True)])
