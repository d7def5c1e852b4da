"""The values of a table's coordinates as numbers, with the placeholders left empty.

A cell that has two readings is settled by its heading or by the rest of its column, or else it is refused.
"""

import math
import re
import statistics
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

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

# A judgement: a row looks swapped if it is FAR times the usual distance from the middle of the places, and
# would be within NEAR times it the other way round. The usual distance is at least that of a small survey.
FAR = 10
NEAR = 3
MIN_SPREAD_DEGREES = 0.5
# A judgement: beside a number over ten times its size, such as 850, 1.050 does not look like a decimal.
SIZE_RATIO = 10
# Placeholders that are too large for a latitude, and too short for `is_nines`.
NINETY_NINES = (99, 99.9, 99.99, 99.999, 99.9999)
# What people write in both columns for an unknown place, and could also be a real one.
DOUBTFUL_CODES = (0, -9, -99, 999, 9999)

# The same digits as in 45°39, but too many or too large for minutes.
_NOT_MINUTES = re.compile(r"\D*\d+ ?° ?(\d{3,}|6[1-9]|[7-9]\d)[^\d'.,]*")
_BARE_MINUTES = re.compile(r"\D*\d+ ?° ?\d\d?[^\d'.,]*")
_LETTER_O = re.compile(r"^O(?=[ .:]*\d)|(?<![A-Za-z])O$")
_FOUR_DIGITS = re.compile(r"(?<![0-9.,])[0-9]{4}")
_WITH_UNIT = re.compile(r"(.*[0-9]) ?(km|m)?( ?[EN])?", re.IGNORECASE)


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
            values, reading_notes = _read_planar(columns, has_semicolons=has_semicolons)
        else:
            read = [_read_degrees(column) for column in columns]
            values = [degrees for degrees, _ in read]
            reading_notes = [note for _, column_notes in read for note in column_notes]
        points = np.array(values, float).T
        notes += reading_notes + _empty_the_unknown(points, columns)
        if len(columns) == 2:
            notes += _note_doubtful_codes(points, ids, title)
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


def _read_degrees(column: Column) -> tuple[list[float], list[Note]]:
    """Each row's degrees, or NaN. A hemisphere of the other axis, such as a latitude's E, is not read."""
    positive, negative = HEMISPHERES[column.axis.name]
    spellings, notes = _without_letter_o(column)
    read = {cell: read_angle(spellings.get(cell, cell)) for cell in column.distinct()}
    angles = {
        cell: angle for cell, angle in read.items() if angle and angle.hemisphere in ("", positive, negative)
    }
    _refuse_packed_digits(column, angles)
    _refuse_degree_sign_as_point(column, [cell for cell in read if cell not in angles])

    def signed(angle: Angle) -> float:
        hemisphere = angle.hemisphere or column.axis.hemisphere
        # A minus sign beside S or W says the same thing twice. Nobody means the opposite hemisphere by it.
        return -abs(angle.degrees) if hemisphere == negative else angle.degrees

    numbers: dict[str | None, float] = {cell: signed(angle) for cell, angle in angles.items()}
    return [numbers.get(cell, math.nan) for cell in column.cells], notes + _check_signs(column, angles)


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


def _refuse_packed_digits(column: Column, angles: dict[str, Angle]) -> None:
    """Digits that did not unpack, as in 1234E, could be 12°34' or 123°4'. An x or y may have any number."""
    if column.axis.name in ("x", "y"):
        return
    for cell, angle in angles.items():
        is_one_number = angle.hemisphere and angle.n_parts == 1 and not is_nines(angle.degrees)
        if is_one_number and _FOUR_DIGITS.search(cell):
            raise column.fault(
                cell,
                "Its digits do not show where the degrees end. Write 12°34'E, or give every latitude two"
                " digits of degrees and every longitude three: 0834N, 01234E.",
            )


def _refuse_degree_sign_as_point(column: Column, unread: list[str]) -> None:
    """If 45°65 means 45.65, then 45°39 in the same column is not 39 minutes."""
    odd = next((cell for cell in unread if _NOT_MINUTES.fullmatch(with_plain_marks(cell))), None)
    if odd and any(_BARE_MINUTES.fullmatch(with_plain_marks(cell)) for cell in column.distinct()):
        raise column.fault(
            odd, "Minutes end at 60, so ° may stand for a decimal point. Write 45.65 or 45°39' throughout."
        )


def _check_signs(column: Column, angles: dict[str, Angle]) -> list[Note]:
    """Refuse or note whatever leaves the hemisphere of the cells without a letter in doubt."""
    positive, negative = HEMISPHERES[column.axis.name]
    # The sign of a placeholder, such as -99, says nothing of the hemisphere.
    bare = {
        cell: angle.degrees
        for cell, angle in angles.items()
        if not angle.hemisphere and not is_nines(angle.degrees) and angle.degrees != -99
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


def _read_planar(columns: list[Column], *, has_semicolons: bool) -> tuple[list[list[float]], list[Note]]:
    """The numbers of each column, or NaN. Semicolons between a file's cells hint at decimal commas."""
    numbers = [_read_numbers(column) for column in columns]
    values = []
    notes: list[Note] = []
    for column, own in zip(columns, numbers, strict=True):
        written = {cell: number.value for cell, number in own.items()}
        for mark in ".,":
            open_cells = [cell for cell, number in own.items() if number.open_mark == mark]
            if not open_cells or column.is_numeric:
                continue
            typed = [other for source, other in zip(columns, numbers, strict=True) if not source.is_numeric]
            verdict = _judge(mark, own, typed, has_semicolons)
            if verdict is None:
                decimal = open_cells[0].replace(",", ".")
                raise column.fault(
                    open_cells[0],
                    f"That could be {decimal.replace('.', '')} or {decimal}. Write the numbers without"
                    f" thousands separators, and a decimal one with a point and a fourth digit: {decimal}0.",
                )
            if verdict.separates_thousands:
                written |= {cell: round(written[cell] * 1000) for cell in open_cells}
            if not verdict.is_certain:
                text = (
                    f"{column.title} has {open_cells[0]} under {column.heading}, which was read as"
                    f" {written[open_cells[0]]:g}. If that is wrong, write the numbers with decimal points"
                    " and without thousands separators."
                )
                notes.append(Note("separator_assumed", text))
        signed, sign_notes = _with_hemispheres(column, written)
        values.append(signed)
        notes += sign_notes
    return values, notes


def _read_numbers(column: Column) -> dict[str, Number]:
    """The cells that are numbers, perhaps with a unit, as in "512345 mE"."""
    numbers = {}
    example_of_unit: dict[str, str] = {}
    for cell in column.distinct():
        match = _WITH_UNIT.fullmatch(cell)
        number = read_number(match[1] if match else cell)
        if number is not None:
            numbers[cell] = number
            if match and match[2]:
                example_of_unit.setdefault(match[2].lower(), cell)
    if len(example_of_unit) > 1:
        raise column.fault(example_of_unit["km"], f"It also has {example_of_unit['m']}. Use one unit.")
    return numbers


def _with_hemispheres(column: Column, written: dict[str, float]) -> tuple[list[float], list[Note]]:
    """x and y may be degrees too, so angles and hemispheres are read as for those."""
    readable: dict[str | None, str] = {cell: repr(number) for cell, number in written.items()}
    readable |= {
        cell: cell for cell in column.distinct() if cell not in written and is_plainly_an_angle(cell)
    }
    cells = [readable.get(cell) for cell in column.cells]
    return _read_degrees(replace(column, cells=cells))


class Verdict(NamedTuple):
    separates_thousands: bool
    is_certain: bool


def _judge(
    mark: str, own: dict[str, Number], columns: list[dict[str, Number]], has_semicolons: bool
) -> Verdict | None:
    """What an open mark means in the column `own`, which is one of `columns`. None if nothing tells.

    It follows the numbers that have one reading, such as 1,234,567 and 12,5, or else the whole numbers.
    """
    other_mark = "," if mark == "." else "."
    everywhere = [number for column in columns for number in column.values() if not is_nines(number.value)]
    for numbers in ([number for number in own.values() if not is_nines(number.value)], everywhere):
        is_point = any(number.point == mark or number.grouping == other_mark for number in numbers)
        is_grouping = any(number.grouping == mark for number in numbers)
        if is_point and is_grouping:
            return None
        if is_point or is_grouping:
            return Verdict(is_grouping, is_certain=True)

    has_other_point = any(number.point == other_mark for number in everywhere)
    # A number keeps a last decimal of 0 only in a fixed format, and that would give 850 decimals as well.
    ends_in_zero = any(
        number.open_mark == mark and round(number.value * 1000) % 10 == 0 for number in everywhere
    )
    is_too_small = any(_is_too_small_for_decimals(mark, list(column.values())) for column in columns)
    if is_too_small and (ends_in_zero or has_other_point):
        return Verdict(separates_thousands=True, is_certain=False)
    has_both_open = any(number.open_mark == other_mark for number in own.values())
    if is_too_small or has_other_point or has_both_open:
        return None
    if mark == ",":
        return Verdict(separates_thousands=False, is_certain=False) if has_semicolons else None
    has_whole = any(number.value and not (number.point or number.open_mark) for number in everywhere)
    return Verdict(
        separates_thousands=False, is_certain=not has_semicolons and not (has_whole and ends_in_zero)
    )


def _is_too_small_for_decimals(mark: str, numbers: list[Number]) -> bool:
    open_sizes = [abs(number.value) for number in numbers if number.open_mark == mark]
    sizes = [abs(number.value) for number in numbers if not number.open_mark and not is_nines(number.value)]
    return bool(open_sizes) and max(sizes, default=0) > SIZE_RATIO * statistics.median(open_sizes)


def _empty_the_unknown(points: Floats, columns: list[Column]) -> list[Note]:
    """Set the placeholders in `points` to NaN, and name them and the cells that could not be read."""
    notes: list[Note] = []
    is_huge = np.abs(points) >= MAX_COORDINATE
    is_unread = np.isnan(points)
    points[is_huge] = np.nan
    is_placeholder = is_huge | _find_placeholders(points, [column.axis.name for column in columns])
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


def _find_placeholders(points: Floats, names: list[str]) -> NDArray[np.bool_]:
    """Which values of `points` (rows x axes) stand for no place. `names` are the axes."""
    large = np.unique(points[np.abs(points) >= 999])
    found = np.isin(points, [value for value in large if is_nines(value)])
    if "x" in names or "y" in names:
        # On a plot, 0,0 and 999 are ordinary places.
        return found & (points < 0)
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
