"""What one cell says, as people type coordinates: an angle, a number, a pair of them, or that none is known.

A cell is read by itself here. What only its heading or column can settle is left to `coordinates`.
"""

import re
from typing import NamedTuple

from admixk.io.columns import HEMISPHERES, compass_point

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


def with_plain_marks(text: str) -> str:
    """The text with typographic minus signs, degree signs, quote marks and spaces as the plain ones."""
    plain = text.translate(_PLAIN_MARKS).replace("''", '"').replace('""', '"').strip()
    # An apostrophe in front is how a spreadsheet is told that a cell is text.
    return plain.removeprefix("'")


_DECIMAL = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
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
    (?:
        (?:{_BETWEEN_PARTS})
        (?P<minutes>{_NUMBER})(?:\s*(?:'|minutes?|min\.?|m))?
        (?:
            (?:{_BETWEEN_PARTS})
            (?P<seconds>{_NUMBER})(?:\s*(?:"|'|seconds?|sec\.?))?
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

    @property
    def is_a_place(self) -> bool:
        return not is_nines(self.degrees)


def read_angle(text: str) -> Angle | None:
    """The angle, or None unless all of the text is understood. A comma is always a decimal comma."""
    if len(text) > MAX_CHARACTERS:
        return None
    text = with_plain_marks(text)
    if _DECIMAL.fullmatch(text):
        return Angle(_number(text))
    text = _SECONDS_LETTER.sub(r'\1\2"', text)
    text = _MARK_BEFORE_DECIMALS.sub(r"\2\1", text)
    if re.search("[nsew]", text, re.IGNORECASE):
        text = _DOTTED.sub(r"\1 \2 \3", text)
    match = _ANGLE.fullmatch(text)
    # "45-46" is a range as likely as not.
    if match is None or re.fullmatch("[0-9]+-[0-9]+", text):
        return None
    hemispheres = [compass_point(match[place]) for place in ("before", "after") if match[place]]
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


def is_plainly_an_angle(text: str) -> bool:
    """Whether the text shows by itself that it is in degrees. An id such as N12 or 12_34 does not."""
    angle = read_angle(text)
    if angle is None:
        return False
    has_fraction = re.search(r"\d[.,]\d|\d[ :dD]\d", text) is not None
    return "°" in with_plain_marks(text) or (bool(angle.hemisphere) and has_fraction)


_OPEN = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
# Groups have three digits. In India those before the last have two, as in 50,45,123.
_GROUPED = re.compile(
    r"([-+]?[1-9][0-9]{0,2}([., '])(?:(?:[0-9]{3}\2)*|(?<=,)(?:[0-9]{2},)+)[0-9]{3})"
    r"(?:(?!\2)([.,])([0-9]+))?"
)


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
    if _DECIMAL.fullmatch(text):
        return Number(float(text.replace(",", ".")), point="".join(re.findall("[.,]", text)))
    return None


# Well-known text, as GIS programs write it, and the c(...) that R's sf leaves in a CSV. Both put x first.
_POINT = re.compile(r"(?:point|c) ?\((.*)\)", re.IGNORECASE)
# The halves meet at a separator, or at a hemisphere or a sign with nothing between.
_JOINT = re.compile(r"[\s,;/|_]+|(?<=[NSEWnsew])(?=[-+0-9])|(?<=[0-9°'\"])(?=[NSEWnsew+-])")


class Halves(NamedTuple):
    """`first_axis` is set if the cell itself shows which half is which."""

    first: str
    second: str
    first_axis: str | None


def split_cell(text: str) -> Halves | None:
    """The two halves, if there is exactly one way to cut the text into two angles of the same form."""
    if len(text) > MAX_CHARACTERS:
        return None
    text = with_plain_marks(text)
    point = _POINT.fullmatch(text)
    text = (point[1] if point else text).strip("()[] ")
    # "45,65" and "45 39" are one coordinate, more likely than two. Whole metres have more digits.
    is_one = re.fullmatch(r"[-+]?[0-9]{1,3}(,[0-9]+|[ -][0-9]{1,2})", text)
    if is_one and not point and text not in ("0,0", "0 0"):
        return None
    found = {}
    for joint in _JOINT.finditer(text):
        first, second = text[: joint.start()], text[joint.end() :]
        angles = read_angle(first), read_angle(second)
        if angles[0] and angles[1] and _are_a_pair(angles[0], angles[1]):
            found[angles] = Halves(first, second, angles[0].axis or ("longitude" if point else None))
    return next(iter(found.values())) if len(found) == 1 else None


def _are_a_pair(first: Angle, second: Angle) -> bool:
    if first.axis or second.axis:
        return {first.axis, second.axis} == {"latitude", "longitude"}
    return first.n_parts == second.n_parts


def is_plainly_a_pair(cell: str) -> bool:
    """Whether a cell holds two coordinates that are not just whole numbers, as the name of a plot may."""
    halves = split_cell(cell)
    angles = map(read_angle, (halves.first, halves.second)) if halves else ()
    return halves is not None and all(angle and (angle.degrees % 1 or angle.n_parts > 1) for angle in angles)


def is_one_coordinate(cell: str) -> bool:
    """Whether a cell is a number or, even without a heading, an angle."""
    return read_number(cell) is not None or is_plainly_an_angle(cell)


_UNKNOWN = re.compile(
    r"unknown|unk|missing|n[./]?[ad]\.?|no ?data|not [a-z]+|un(determined|available)|\?+|-+"
)


def is_unknown(cell: str) -> bool:
    """Whether a cell says in words that there is no value."""
    return _UNKNOWN.fullmatch(cell.lower()) is not None


def is_nines(number: float) -> bool:
    """Whether this is a number such as 999, -9999 or -999.99."""
    return abs(number) >= 999 and re.fullmatch(r"9+\.(0|9+)", repr(abs(float(number)))) is not None
