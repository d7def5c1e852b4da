"""Coordinates as people type them: degrees in any notation, x and y, and the values that stand for none.

Most numbers show what their marks mean: 1,234,567 and 1.234,5 and 12,5 have one reading each. The others
follow those, or else the whole numbers beside them.
"""

import math
import re
import statistics
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats
from admixk.errors import AdmixkError, listing
from admixk.geo.coordinates import MAX_LATITUDE
from admixk.io.columns import HEMISPHERES, Axis, compass_point, is_part, names_hemispheres, order_of_both
from admixk.io.text.labels import NO_CALL
from admixk.notes import Note

_EMPTY = {*NO_CALL, "-", "--", "\u2013", "\u2014", "<NA>"}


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


# A judgement: no way of writing two coordinates is longer. It bounds the time that a stray cell can take.
MAX_CHARACTERS = 80

# What word processors, keyboards and scanners make of each mark.
_LOOKALIKES = {
    "-": "\u2212\u2010\u2011\u2012\u2013\u2014",
    "°": "\u00ba\u02da\u2070\u2218\u1d52*",
    "'": "\u2032\u2019\u2018\u00b4`\u02b9\u02bc",
    '"': "\u2033\u201d\u201c\u02ba\u02dd\u00a8",
    " ": "\u00a0\u2009\u202f\u2007",
}
_PLAIN_MARKS = str.maketrans({other: mark for mark, others in _LOOKALIKES.items() for other in others})
# East Asian keyboards have a full-width twin of each ASCII character.
_PLAIN_MARKS |= {code + 0xFEE0: chr(code) for code in range(ord("!"), ord("~"))}
DECIMAL = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_NUMBER = r"[0-9]{1,2}(?:[.,][0-9]+)?"
_HEMISPHERE = r"north|south|east|west|[nsew]"
_BETWEEN_PARTS = r"\s+|\s*[:_]\s*|(?<=[0-9])-|(?<![0-9])"
_ANGLE = re.compile(
    rf"""
    (?:(?P<before>{_HEMISPHERE})[.:]?\s*)?
    (?P<sign>[-+])?\s*
    (?P<degrees>[0-9]+(?:[.,][0-9]+)?|[.,][0-9]+)
    # The letter o may stand for °. At the end it is a hemisphere: west in Spanish, but east in German.
    (?P<degree_mark>\s*(?:°|degrees?|deg\.?|d|o(?=\s*[0-9nsew])))?
    # People also put the hemisphere between the degrees and the minutes, as in 45N39.
    (?:\s*(?P<between>[nsew])(?=\s*[0-9]))?
    (?:
        (?:{_BETWEEN_PARTS})
        (?P<minutes>{_NUMBER})(?P<minute_mark>\s*(?:'|minutes?|min\.?|m))?
        (?:
            (?:{_BETWEEN_PARTS})
            (?P<seconds>{_NUMBER})(?P<second_mark>\s*(?:"|'|seconds?|sec\.?))?
        )?
    )?
    # A spreadsheet may leave a quote mark after the hemisphere, where the seconds had an unclosed one.
    (?:\s*\(?(?P<after>{_HEMISPHERE})[.)"]?)?
    """,
    re.IGNORECASE | re.VERBOSE,
)
# In 45d39m17s the s marks the seconds. In 45d39m17S and 45°39'17s it is the south.
_SECONDS_LETTER = re.compile(r"(m(?:in)?\s*[0-9.,]+\s*)s(?!ec|outh)|(M(?:IN)?\s*[0-9.,]+\s*)S(?!EC|OUTH)")
# Surveyors put the mark before the decimals, as in 45°39'.28.
_MARK_BEFORE_DECIMALS = re.compile(r"(?<=[0-9])([°'\"])([.,][0-9]+)")
# 45.39.17N. Without the hemisphere it could as well be a date.
_DOTTED = re.compile(r"(?<![0-9.])([0-9]{1,3})\.([0-9]{2})\.([0-9]{2}(?:[.,][0-9]+)?)(?![0-9.])")
# 453917N and 4539.28N, as charts and GPS receivers write them: two digits of latitude, or three of longitude.
_PACKED = {
    "latitude": re.compile(r"([0-9]{2})([0-9]{2})([0-9]{2})?([.,][0-9]+)?"),
    "longitude": re.compile(r"([0-9]{3})([0-9]{2})([0-9]{2})?([.,][0-9]+)?"),
}


class Angle(NamedTuple):
    """`degrees` has the sign that was typed, whatever the `hemisphere`, which is empty if none was typed.

    `n_parts` is 1 for degrees alone, 2 with minutes and 3 with seconds.
    """

    degrees: float
    hemisphere: str = ""
    n_parts: int = 1

    @property
    def axis(self) -> str | None:
        """The axis that the hemisphere belongs to."""
        if not self.hemisphere:
            return None
        return "latitude" if self.hemisphere in HEMISPHERES["latitude"] else "longitude"


def with_plain_marks(text: str) -> str:
    """The text with typographic minus signs, degree signs, quote marks and spaces as the plain ones."""
    plain = text.translate(_PLAIN_MARKS).replace("''", '"').replace('""', '"').strip()
    # An apostrophe in front is how a spreadsheet is told that a cell is text.
    return plain.removeprefix("'")


def read_angle(text: str) -> Angle | None:
    """The angle, or None unless all of the text is understood. A comma is always a decimal comma."""
    if len(text) > MAX_CHARACTERS:
        return None
    text = with_plain_marks(text)
    if DECIMAL.fullmatch(text):
        return Angle(_number(text))
    text = _SECONDS_LETTER.sub(r'\1\2"', text)
    text = _MARK_BEFORE_DECIMALS.sub(r"\2\1", text)
    if re.search("[nsew]", text, re.IGNORECASE):
        text = _DOTTED.sub(r"\1 \2 \3", text)
    match = _ANGLE.fullmatch(text)
    # "45-46" is a range as likely as not.
    if match is None or re.fullmatch("[0-9]+-[0-9]+", text):
        return None
    hemispheres = [compass_point(match[place]) for place in ("before", "between", "after") if match[place]]
    if len(hemispheres) > 1:
        return None
    unsigned = Angle(0, "".join(hemispheres))
    parts = [match[part] for part in ("degrees", "minutes", "seconds") if match[part]]
    if unsigned.axis and len(parts) == 1 and not match["degree_mark"]:
        parts = _unpacked(parts[0], unsigned.axis)
    size = _from_parts(parts)
    if size is None:
        return None
    return Angle(-size if match["sign"] == "-" else size, unsigned.hemisphere, len(parts))


def is_plainly_an_angle(text: str) -> bool:
    """Whether the text shows by itself that it is in degrees. An id such as N12 or 12_34 does not."""
    angle = read_angle(text)
    if angle is None:
        return False
    has_fraction = re.search(r"\d[.,]\d|\d[ :dD]\d", text) is not None
    return "°" in with_plain_marks(text) or (bool(angle.hemisphere) and has_fraction)


def _from_parts(parts: list[str]) -> float | None:
    """Unsigned degrees, minutes and seconds as degrees, if in range and only the last has decimals."""
    numbers = [_number(part) for part in parts]
    # Rounding can leave exactly 60 in the last place.
    if any(number % 1 for number in numbers[:-1]) or any(number > 60 for number in numbers[1:]):
        return None
    return sum(number / 60**place for place, number in enumerate(numbers))


def _unpacked(digits: str, axis: str) -> list[str]:
    packed = _PACKED[axis].fullmatch(digits)
    if packed is None:
        return [digits]
    parts = [part for part in packed.groups()[:3] if part]
    return [*parts[:-1], parts[-1] + (packed[4] or "")]


def _number(text: str) -> float:
    return float(text.replace(",", "."))


# What people write for an unknown place, and could also be a real one. Some count only if in both columns.
SHORT_CODES = (-9, -99)
PAIR_CODES = (0, -1, 99, *SHORT_CODES)
# A judgement: a code is no place if its distance from the nearest place is over three times their spread.
GAP_RATIO = 3
# A judgement: fewer places than this have no spread to speak of. A gap then needs to be this many units,
# which is less than any UTM easting and more than any plot or transect that starts at 0.
MIN_PLACES = 3
LONE_GAP = 100_000
# The land nearest to 0°N 0°E is Ghana's coast, a little under 5 degrees away.
SEA_DEGREES = 4

_UNKNOWN = re.compile(
    r"unknown|unk|missing|n[./]?[ad]\.?|no ?data|not [a-z]+|un(determined|available)|\?+|-+"
)

Mask = NDArray[np.bool_]


def is_unknown(cell: str) -> bool:
    """Whether a cell says in words that there is no value."""
    return _UNKNOWN.fullmatch(cell.lower()) is not None


def is_nines(number: float) -> bool:
    """Whether this is a number such as 999, -9999 or -999.99."""
    return abs(number) >= 999 and re.fullmatch(r"9+\.(0|9+)", repr(abs(float(number)))) is not None


def find_placeholders(points: Floats, names: list[str]) -> Mask:
    """Which values of `points` (rows x axes, with NaN for none) are placeholders. `names` are the axes."""
    on_sphere = "x" not in names and "y" not in names
    found = np.column_stack([_find_nines(values, name) for values, name in zip(points.T, names, strict=True)])
    if len(names) < 2:
        return found
    # -99 is a longitude in Mexico, but not beside a latitude that is a placeholder or empty.
    is_unknown = found | np.isnan(points)
    found |= np.isin(points, PAIR_CODES) & is_unknown[:, ::-1] & (on_sphere | found[:, ::-1])

    is_pair = (points[:, 0] == points[:, 1]) & np.isin(points[:, 0], PAIR_CODES)
    places = points[~is_pair & ~is_unknown.any(axis=1)]
    for code in np.unique(points[is_pair, 0]):
        if _pair_is_placeholder(code, places, on_sphere):
            found[is_pair & (points[:, 0] == code)] = True
    if on_sphere:
        for axis, values in enumerate(places.T):
            for code in np.intersect1d(values, (0, *SHORT_CODES)):
                others = values[values != code, None]
                if len(np.unique(others)) >= MIN_PLACES and _lies_apart(code, others, SEA_DEGREES):
                    found[points[:, axis] == code, axis] = True
    return found


def _find_nines(values: Floats, name: str) -> Mask:
    is_code = np.isin(
        values, [value for value in np.unique(values[np.abs(values) >= 999]) if is_nines(value)]
    )
    if name == "latitude":
        is_short_code = np.isin(np.abs(values), (99, 99.9, 99.99, 99.999, 99.9999))
        # If other latitudes are as large, these are longitudes in the wrong column.
        has_larger = (np.abs(values[~is_code & ~is_short_code]) > MAX_LATITUDE).any()
        return is_code if has_larger else is_code | is_short_code
    if name == "longitude":
        return is_code
    # In metres 999 is an ordinary place, unless it lies far from the others or is the only negative one.
    others = values[~is_code & ~np.isnan(values), None]
    for code in np.unique(values[is_code]):
        is_only_negative = code < 0 and (others >= 0).all()
        if not is_only_negative and not _lies_apart(code, others, 0):
            is_code[values == code] = False
    return is_code


def _pair_is_placeholder(code: float, places: Floats, on_sphere: bool) -> bool:
    if not on_sphere:
        is_only_negative = code < -1 and len(places) >= MIN_PLACES and bool((places >= 0).all())
        return is_only_negative or _lies_apart(code, places, 0)
    if len(places) == 0:
        return True
    # Each code is at sea. Only made-up coordinates, on a line or a grid, run through one.
    is_made_up = (places[:, 0] == places[:, 1]).all() or (places == code).any(axis=0).all()
    return not is_made_up and _gap(code, places) > SEA_DEGREES


def _gap(code: float, places: Floats) -> float:
    return float(np.abs(places - code).max(axis=1).min())


def _lies_apart(code: float, places: Floats, min_gap: float) -> bool:
    if len(places) == 0:
        return False
    if len(np.unique(places, axis=0)) < MIN_PLACES:
        return _gap(code, places) > LONE_GAP
    spread = float(np.ptp(places, axis=0).max())
    return _gap(code, places) > max(GAP_RATIO * spread, min_gap)


# The same digits as in 45°39, but too many or too large for minutes.
_NOT_MINUTES = re.compile(r"\D*\d+ ?° ?(\d{3,}|6[1-9]|[7-9]\d)[^\d'.,]*")
_BARE_MINUTES = re.compile(r"\D*\d+ ?° ?\d\d?[^\d'.,]*")
_LETTER_O = re.compile(r"^O(?=[ .:]*\d)|(?<![A-Za-z])O$")


def read_degrees(column: Column) -> tuple[list[float], list[Note]]:
    """Each row's degrees, or NaN. A hemisphere of the other axis, such as a latitude's E, is not read."""
    positive, negative = HEMISPHERES[column.axis.name]
    spellings, notes = _without_letter_o(column)
    read = {cell: read_angle(spellings.get(cell, cell)) for cell in column.distinct()}
    angles = {
        cell: angle for cell, angle in read.items() if angle and angle.hemisphere in ("", positive, negative)
    }
    _refuse_degree_sign_as_point(column, [cell for cell in read if cell not in angles])

    def signed(angle: Angle) -> float:
        hemisphere = angle.hemisphere or column.axis.hemisphere
        # A minus sign beside S or W says the same thing twice. Nobody means the opposite hemisphere by it.
        return -abs(angle.degrees) if hemisphere == negative else angle.degrees

    numbers: dict[str | None, float] = {cell: signed(angle) for cell, angle in angles.items()}
    return [numbers.get(cell, math.nan) for cell in column.cells], notes + _check_signs(column, angles)


def _without_letter_o(column: Column) -> tuple[dict[str, str], list[Note]]:
    """Longitudes with E or W in place of O, which is west in Spanish and French but east in German."""
    cells = column.distinct()
    with_o = list(filter(_LETTER_O.search, cells)) if column.axis.name == "longitude" else []
    if not with_o:
        return {}, []
    others = [angle.hemisphere for angle in map(read_angle, cells) if angle and angle.hemisphere]
    # Among plain numbers, an O is a mistyped zero.
    if len(with_o) + len(others) <= len(cells) / 2:
        return {}, []
    is_east = "W" in others or "läng" in column.heading.lower()
    spellings = {cell: _LETTER_O.sub("E" if is_east else "W", cell) for cell in with_o}
    text = (
        f"In {column.title}, the O under {column.heading} was read as {'east' if is_east else 'west'}. It is"
        " west in Spanish and French, and east in German. If that mirrors the map, write E or W."
    )
    return spellings, [Note("letter_o_read", text)]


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
    bare = {
        cell: angle.degrees
        for cell, angle in angles.items()
        if not angle.hemisphere and not is_nines(angle.degrees) and angle.degrees not in SHORT_CODES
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


_OPEN = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
# Groups have three digits. In India those before the last have two, as in 50,45,123.
_GROUPED = re.compile(
    r"([-+]?[1-9][0-9]{0,2}([., '])(?:(?:[0-9]{3}\2)*|(?<=,)(?:[0-9]{2},)+)[0-9]{3})"
    r"(?:(?!\2)([.,])([0-9]+))?"
)
_WITH_UNIT = re.compile(r"(.*[0-9]) ?(km|m)?( ?[EN])?", re.IGNORECASE)
# A judgement: beside a number over ten times its size, such as 850, 1.050 does not look like a decimal.
SIZE_RATIO = 10


class Number(NamedTuple):
    """`point` and `grouping` are the marks that it certainly has. `open_mark` could be either of them.

    `value` takes an open mark for a decimal point.
    """

    value: float
    point: str = ""
    grouping: str = ""
    open_mark: str = ""


def read_number(text: str) -> Number | None:
    text = with_plain_marks(text)
    if is_open := _OPEN.fullmatch(text):
        return Number(float(text.replace(",", ".")), open_mark=is_open[1])
    if grouped := _GROUPED.fullmatch(text):
        whole, grouping, point, decimals = grouped.groups("")
        return Number(float(f"{whole.replace(grouping, '')}.{decimals}"), point, grouping)
    if DECIMAL.fullmatch(text):
        return Number(float(text.replace(",", ".")), point="".join(re.findall("[.,]", text)))
    return None


def read_planar(columns: list[Column], *, has_semicolons: bool) -> tuple[list[list[float]], list[Note]]:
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
    return read_degrees(replace(column, cells=cells))


class Verdict(NamedTuple):
    separates_thousands: bool
    is_certain: bool


def _judge(
    mark: str, own: dict[str, Number], columns: list[dict[str, Number]], has_semicolons: bool
) -> Verdict | None:
    """What an open mark means in the column `own`, which is one of `columns`. None if nothing tells."""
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


LATITUDE_FIRST = (Axis("latitude"), Axis("longitude"))
# Well-known text, as GIS programs write it, and the c(...) that R's sf leaves in a CSV. Both put x first.
_POINT = re.compile(r"(?:point|c) ?\((.*)\)", re.IGNORECASE)
# The halves meet at a separator, or at a hemisphere or a sign with nothing between.
_JOINT = re.compile(r"[\s,;/|_]+|(?<=[NSEWnsew])(?=[-+0-9])|(?<=[0-9°'\"])(?=[NSEWnsew+-])")


class Halves(NamedTuple):
    """`first_axis` is set if the cell itself shows which half is which."""

    first: str
    second: str
    first_axis: str | None


class Split(NamedTuple):
    """The cells of each axis. A cell that does not split is in both as it was, and will not be read."""

    cells: dict[Axis, list[str | None]]
    order_is_assumed: bool


def split_cell(text: str) -> Halves | None:
    """The two halves, if there is exactly one way to cut the text into two angles of the same form."""
    if len(text) > MAX_CHARACTERS:
        return None
    text = with_plain_marks(text)
    point = _POINT.fullmatch(text)
    text = (point[1] if point else text).strip("()[] ")
    # "45,65" and "45 39" are one coordinate, more likely than two. Whole metres have more digits.
    if (
        not point
        and text not in ("0,0", "0 0")
        and re.fullmatch(r"[-+]?[0-9]{1,3}(,[0-9]+|[ -][0-9]{1,2})", text)
    ):
        return None
    found = {}
    for joint in _JOINT.finditer(text):
        first, second = text[: joint.start()], text[joint.end() :]
        angles = _read_half(first), _read_half(second)
        if angles[0] and angles[1] and _are_a_pair(angles[0], angles[1]):
            found[angles] = Halves(first, second, angles[0].axis or ("longitude" if point else None))
    return next(iter(found.values())) if len(found) == 1 else None


def _read_half(text: str) -> Angle | None:
    angle = read_angle(text)
    number = read_number(text)
    return Angle(number.value) if angle is None and number is not None else angle


def _are_a_pair(first: Angle, second: Angle) -> bool:
    if first.axis or second.axis:
        return {first.axis, second.axis} == {"latitude", "longitude"}
    return first.n_parts == second.n_parts


def split_column(heading: str, cells: list[str | None]) -> Split | None:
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
    return f"({cell})" if cell and _read_half(cell) else cell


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


# Headings that mean something only right beside a coordinate. The first is that of a column without one.
_NEIGHBOURS = {
    "minutes": r"column_\d+|(min|mins|minutes?|m|')",
    "seconds": r"column_\d+|(sec|secs|seconds?|s|\")",
    "hemisphere": r"column_\d+|(dir|direction|ref|hem|h|sign|orientation|cardinal|lat\w*|lon\w*)",
}


def assemble(table: pl.DataFrame, heading: str, axis: str) -> tuple[list[str | None], list[str]]:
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


def holds_hemispheres(values: pl.Series, axis: str) -> bool:
    """Whether most of a column's cells name a hemisphere of this axis."""
    cells = [cell for cell in cells_of(values) if cell]
    is_hemisphere = {cell: _hemisphere(cell, axis) in HEMISPHERES[axis] for cell in set(cells)}
    return sum(is_hemisphere[cell] for cell in cells) > len(cells) / 2


def _find_hemispheres(table: pl.DataFrame, pieces: list[str], axis: str) -> str | None:
    """Populations may be called N and S too, so the heading has to allow the column as well."""
    candidates = [
        *_beside(table, pieces[-1], 1, "hemisphere"),
        *_beside(table, pieces[0], -1, "hemisphere"),
        *filter(names_hemispheres, table.columns),
    ]
    return next((heading for heading in candidates if holds_hemispheres(table[heading], axis)), None)
