"""The values of a table's coordinates as numbers, with the placeholders left empty.

A cell that has two readings is settled by its heading or by the rest of its column, or else it is refused.
"""

import math
import re
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats
from admixk.errors import counted, listing
from admixk.geo.coordinates import MAX_COORDINATE, MAX_LATITUDE, find_points_off_earth
from admixk.io.columns import HEMISPHERES, unique, words
from admixk.io.sheets.coordinate_columns import Column, find_columns
from admixk.io.sheets.notation import (
    Angle,
    Number,
    is_nines,
    is_plainly_an_angle,
    is_unknown,
    read_angle,
    read_number,
    with_plain_marks,
)
from admixk.notes import Note

# Placeholders that are too large for a latitude, and too short for `is_nines`.
NINETY_NINES = (99, 99.9, 99.99, 99.999, 99.9999)
# What people write in both columns for an unknown place, and could also be a real one.
DOUBTFUL_CODES = (0, -9, -99, 999, 9999)

# The same digits as in 45°39, but too many or too large for minutes.
_NOT_MINUTES = re.compile(r"\D*\d+ ?° ?(\d{3,}|6[1-9]|[7-9]\d)[^\d'.,]*")
_BARE_MINUTES = re.compile(r"\D*\d+ ?° ?\d\d?[^\d'.,]*")
_LETTER_O = re.compile(r"^O(?=[ .:]*\d)|(?<![A-Za-z])O$")
_FOUR_DIGITS = re.compile(r"(?<![0-9.,])[0-9]{4}")
# As in "512345 mE".
_METRES = re.compile(r"(?<=[0-9]) ?m?( ?[EN])?$", re.IGNORECASE)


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
        points, reading_notes = _read_points(columns, has_semicolons)
        notes += reading_notes + _empty_the_unknown(points, columns)
        if len(columns) == 2:
            notes += _note_doubtful_codes(points, ids, title)
        if len(columns) == 2 and "longitude" in names:
            notes += _check_places(points, ids, title)
        for column, axis_values in zip(columns, points.T, strict=True):
            # Adding zero turns the -0.0 of "0°W" into 0.0.
            numbers[column.axis.name] = pl.Series(column.axis.name, axis_values + 0.0, nan_to_null=True)
    return _with_numbers(table, found, numbers), notes


def _read_points(columns: list[Column], has_semicolons: bool) -> tuple[Floats, list[Note]]:
    """Rows x axes, with NaN for a cell that is empty or cannot be read."""
    if not any(map(_needs_reading, columns)):
        return np.column_stack([_as_floats(column) for column in columns]), []
    notes: list[Note] = []
    values = []
    for column in columns:
        if column.axis.name in ("x", "y"):
            angles, reading_notes = _read_planar(column, columns, has_semicolons)
        else:
            angles, reading_notes = _read_degrees(column)
        positive, negative = HEMISPHERES[column.axis.name]
        # A hemisphere of the other axis, such as a latitude's E, is not read.
        angles = {
            cell: angle for cell, angle in angles.items() if angle.hemisphere in ("", positive, negative)
        }
        notes += reading_notes + _check_signs(column, angles)
        # A minus sign beside S or W says the same thing twice. Nobody means the opposite hemisphere by it.
        signed: dict[str | None, float] = {
            cell: -abs(degrees) if (hemisphere or column.axis.hemisphere) == negative else degrees
            for cell, (degrees, hemisphere, _) in angles.items()
        }
        values.append([signed.get(cell, math.nan) for cell in column.cells])
    return np.array(values, float).T, notes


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


def _read_degrees(column: Column) -> tuple[dict[str, Angle], list[Note]]:
    """The angle in each cell that has one. Digits that have two readings are refused."""
    spellings, notes = _without_letter_o(column)
    cells = column.distinct()
    angles = {cell: angle for cell in cells if (angle := read_angle(spellings.get(cell, cell)))}
    for cell, angle in angles.items():
        # Digits that did not unpack, as in 1234E, could be 12°34' or 123°4'.
        if angle.hemisphere and angle.n_parts == 1 and angle.is_a_place and _FOUR_DIGITS.search(cell):
            raise column.fault(
                cell,
                "Its digits do not show where the degrees end. Write 12°34'E, or give every latitude two"
                " digits of degrees and every longitude three: 0834N, 01234E.",
            )
    # If 45°65 means 45.65, then 45°39 in the same column is not 39 minutes.
    odd = [cell for cell in cells if cell not in angles and _NOT_MINUTES.fullmatch(with_plain_marks(cell))]
    if odd and any(_BARE_MINUTES.fullmatch(with_plain_marks(cell)) for cell in cells):
        raise column.fault(
            odd[0], "Minutes end at 60, so ° may stand for a decimal point. Write 45.65 or 45°39' throughout."
        )
    return angles, notes


def _without_letter_o(column: Column) -> tuple[dict[str, str], list[Note]]:
    """Longitudes with E or W in place of O, which is west in Spanish and French but east in German.

    A German or Spanish heading decides. Otherwise it is the one of E and W that the column lacks.
    """
    cells = column.distinct()
    with_o = list(filter(_LETTER_O.search, cells)) if column.axis.name == "longitude" else []
    as_east = {cell: _LETTER_O.sub("E", cell) for cell in with_o}
    # Zero, and a value with a minus sign, are the same place with either letter.
    doubtful = [cell for cell in with_o if (angle := read_angle(as_east[cell])) and angle.degrees > 0]
    if not doubtful:
        return as_east, []
    if "läng" in column.heading.lower():
        letters = {"E"}
    elif "longitud" in words(column.heading):
        letters = {"W"}
    else:
        letters = {"E", "W"} - {angle.hemisphere for angle in map(read_angle, cells) if angle}
    if len(letters) != 1:
        raise column.fault(doubtful[0], "O is west in Spanish and French, and east in German. Write E or W.")
    letter = letters.pop()
    text = (
        f"In {column.title}, the O under {column.heading} was read as {'east' if letter == 'E' else 'west'}."
        " It is west in Spanish and French, and east in German. If that mirrors the map, write E or W."
    )
    return {cell: _LETTER_O.sub(letter, cell) for cell in with_o}, [Note("letter_o_read", text)]


def _check_signs(column: Column, angles: dict[str, Angle]) -> list[Note]:
    """Refuse or note whatever leaves the hemisphere of the cells without a letter in doubt."""
    positive, negative = HEMISPHERES[column.axis.name]
    # The sign of a placeholder, such as -99, says nothing of the hemisphere.
    bare = {
        cell: angle.degrees
        for cell, angle in angles.items()
        if not angle.hemisphere and angle.is_a_place and angle.degrees != -99
    }
    unsigned = next((cell for cell, degrees in bare.items() if degrees > 0), None)
    if unsigned is None:
        return []
    if column.axis.hemisphere == negative:
        with_minus = next((cell for cell, degrees in bare.items() if degrees < 0), None)
        if with_minus is not None:
            raise column.fault(
                with_minus,
                f"Beside {unsigned}, and under a heading that says {negative}, its minus sign could mean"
                " either hemisphere. Put a hemisphere after every value, or take it out of the heading.",
            )
        text = f"{column.title} has the heading {column.heading}, so the values under it were made negative."
        return [Note("hemisphere_in_heading", text)]
    if not column.axis.hemisphere and any(angle.hemisphere == negative for angle in angles.values()):
        ids = [who for who, cell in zip(column.ids, column.cells, strict=True) if bare.get(cell or "", 0) > 0]
        text = (
            f"{column.title} gives a hemisphere for only some values under {column.heading}. Those without,"
            f" such as {unsigned}, were read as {positive}: {listing(ids)}."
        )
        return [Note("hemisphere_assumed", text)]
    return []


def _read_planar(
    column: Column, both: list[Column], has_semicolons: bool
) -> tuple[dict[str, Angle], list[Note]]:
    """The number in each cell of x or y that has one. They may be degrees too."""
    numbers = _read_numbers(column)
    angles = {cell: Angle(number.value) for cell, number in numbers.items()}
    for cell in column.distinct():
        if cell not in numbers and is_plainly_an_angle(cell) and (angle := read_angle(cell)):
            angles[cell] = angle
    open_cells = [cell for cell, number in numbers.items() if number.open_mark]
    if column.is_numeric or not open_cells:
        return angles, []

    example = open_cells[0]
    typed = [_read_numbers(other).values() for other in both if not other.is_numeric]
    places = [[number for number in each if not is_nines(number.value)] for each in typed]
    factor, is_certain = _factor(numbers[example].open_mark, places, has_semicolons)
    if factor is None:
        decimal = example.replace(",", ".")
        raise column.fault(
            example,
            f"That could be {decimal.replace('.', '')} or {decimal}. Write the numbers without"
            f" thousands separators, and a decimal one with a point and a fourth digit: {decimal}0.",
        )
    angles |= {cell: Angle(round(numbers[cell].value * factor, 3)) for cell in open_cells}
    text = (
        f"{column.title} has {example} under {column.heading}, which was read as {angles[example].degrees:g}."
        " If that is wrong, write the numbers with decimal points and without thousands separators."
    )
    return angles, [] if is_certain else [Note("separator_assumed", text)]


def _read_numbers(column: Column) -> dict[str, Number]:
    return {cell: number for cell in column.distinct() if (number := read_number(_METRES.sub("", cell)))}


def _factor(mark: str, columns: list[list[Number]], has_semicolons: bool) -> tuple[int | None, bool]:
    """1 if the mark in a number such as 1,050 is decimal, 1000 if not, or None; and whether that is certain.

    It follows the numbers that have one reading, such as 1,234,567 and 12,5, or else the whole ones.
    """
    other_mark = "," if mark == "." else "."
    numbers = [number for column in columns for number in column]
    if any(number.open_mark == other_mark for number in numbers):
        return None, False
    is_point = any(number.point == mark or number.grouping == other_mark for number in numbers)
    is_grouping = any(number.grouping == mark for number in numbers)
    if is_point != is_grouping:
        return 1000 if is_grouping else 1, True
    has_point = any(number.point for number in numbers)
    # A number keeps a last decimal of 0 only in a fixed format, and that would give 850 decimals as well.
    has_whole = any(number.value and not number.open_mark for number in numbers)
    look_grouped = has_whole and any(n.open_mark and round(n.value * 1000) % 10 == 0 for n in numbers)
    if any(map(_has_hundreds, columns)) and not is_point:
        return 1000 if look_grouped or has_point else None, False
    # Semicolons between a file's cells hint at decimal commas.
    if has_point or (mark == "," and not has_semicolons):
        return None, False
    return 1, not (has_semicolons or look_grouped)


def _has_hundreds(numbers: list[Number]) -> bool:
    """Whether a number such as 850 stands beside ones such as 1.050, with fewer digits before the mark."""
    open_sizes = [abs(number.value) for number in numbers if number.open_mark]
    sizes = [abs(number.value) for number in numbers if not number.open_mark]
    return bool(open_sizes) and min(open_sizes) < 100 <= max(sizes, default=0)


def _empty_the_unknown(points: Floats, columns: list[Column]) -> list[Note]:
    """Set the placeholders in `points` to NaN, and name them and the cells that could not be read."""
    notes: list[Note] = []
    is_unread = np.isnan(points)
    is_placeholder = _find_placeholders(points, [column.axis.name for column in columns])
    points[is_placeholder] = np.nan
    examples = []
    for axis, column in enumerate(columns):
        unread = {row: cell for row in np.flatnonzero(is_unread[:, axis]) if (cell := column.cells[row])}
        is_placeholder[list(unread), axis] = list(map(is_unknown, unread.values()))
        if rows := [row for row in unread if not is_placeholder[row, axis]]:
            name = column.axis.name
            form = "512345.5" if name in ("x", "y") else f"-12.57 or 12°34'17\"{HEMISPHERES[name][1]}"
            text = (
                f"The {name} of {listing(column.ids[row] for row in rows)} is not a valid {name} (such as"
                f" {unread[rows[0]]!r}), and was left empty. Write it as {form}."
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


def _find_placeholders(points: Floats, names: list[str]) -> NDArray[np.bool_]:
    """Which values of `points` (rows x axes) stand for no place. `names` are the axes."""
    is_huge = np.abs(points) >= MAX_COORDINATE
    large = np.unique(points[np.abs(points) >= 999])
    found = is_huge | np.isin(points, [value for value in large if is_nines(value)])
    if "x" in names or "y" in names:
        # On a plot, 0,0 and 999 are ordinary places.
        return found & (is_huge | (points < 0))
    if "latitude" in names:
        axis = names.index("latitude")
        sizes = np.abs(points[:, axis])
        is_code = found[:, axis] | np.isin(sizes, NINETY_NINES)
        # If other latitudes are as large, these are longitudes in the wrong column.
        if not (sizes[~is_code] > MAX_LATITUDE).any():
            found[:, axis] = is_code
    if len(names) == 2:
        longitude, latitude = np.abs(points).T
        # -99 is a longitude in Mexico, but not beside a latitude of -99.
        found[(longitude == latitude) & (found.any(axis=1) | (latitude == 0))] = True
    return found


def _note_doubtful_codes(points: Floats, ids: list[str], title: str) -> list[Note]:
    """Name pairs such as -9,-9, which are kept. On a grid or a line that runs through one, it is no code."""
    is_twice = points[:, 0] == points[:, 1]
    others = points[~is_twice & ~np.isnan(points).any(axis=1)]
    is_doubtful = is_twice & np.isin(points[:, 0], DOUBTFUL_CODES) & ~np.isin(points[:, 0], others)
    if len(others) == 0 or not is_doubtful.any():
        return []
    code = points[is_doubtful.argmax(), 0] + 0.0
    text = (
        f"{title} has coordinates such as {code:g},{code:g} for {listing(compress(ids, is_doubtful))}, which"
        " were kept as places. If they stand for no place, leave the cells empty."
    )
    return [Note("placeholders_kept", text)]


def _check_places(points: Floats, ids: list[str], title: str) -> list[Note]:
    """Notes on longitudes and latitudes that are out of range, or swapped in a few rows."""
    fault = find_points_off_earth(points, pl.Series(ids))
    if fault is not None:
        return [Note("out_of_range", f"{title} has coordinates out of range: {fault.cause}")]
    # A swap mirrors a place in the line on which longitude equals latitude. Most lie on one side of it.
    longitude, latitude = points.T
    odd, usual = sorted((longitude < latitude, longitude > latitude), key=np.count_nonzero)
    if not odd.any():
        return []
    extent = np.ptp(points[usual], axis=0).max()
    is_clear_of_line = np.abs(longitude - latitude)[usual].min() > extent
    would_be_among = np.abs(points[:, ::-1] - np.median(points[usual], axis=0)).max(axis=1) <= extent
    swapped = list(compress(ids, odd & would_be_among & is_clear_of_line))
    text = (
        f"{title} may have latitude and longitude swapped for {listing(swapped)}: as given, and as read, they"
        " are far from the others."
    )
    return [Note("look_swapped", text)] if swapped else []
