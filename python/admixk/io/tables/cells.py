"""What a cell of a table can be, judging by that cell alone."""

import re
from enum import StrEnum
from functools import lru_cache

from admixk.io.text.labels import IUPAC, NUMBER, canonical
from admixk.io.text.missing import missing_codes

MISSING = missing_codes("table")
# A size may have one decimal, as forensic microvariants such as 9.3 do.
SIZE = re.compile(r"\d{1,4}(\.\d)?")
# A fragment's size or a base. Smaller numbers rank the alleles, and so recur at every locus.
SIZE_OR_BASE = re.compile(r"[1-9]\d\d|0?[5-9]\d|[ACGT]")
# Nothing but a call is written as 120/124, A/G or 0/1. A date or a season has other numbers.
SURE_CALL = re.compile(rf"({SIZE_OR_BASE.pattern}|[01])([/|]({SIZE_OR_BASE.pattern}|[01]))+")
# Bases, the A and B of arrays, or I and D for an insertion and a deletion.
LETTERS = re.compile(r"[ACGT]+|[ABID]")
# The same with no mark between them. Of two, one may be missing.
JOINED_LETTERS = re.compile(r"[ACGT]{1,12}|[AB]{1,12}|[ID]{1,12}|[ACGTBID][N?0-]|[N?0-][ACGTBID]")
JOINED_MISSING = re.compile(r"N+|-+|\?+")
# Beyond this many alleles, a cell is rather a row whose separator differs.
MAX_ALLELES_IN_CELL = 16
# The marks between alleles. A cell is split at the first of these that it has, so that "-9/-9" is two
# alleles.
MARKS = [re.compile(mark) for mark in (r"\s*[/|\\]\s*", r"\s*[:;]\s*", "_", r"\s+", "(?<=.)-(?=.)")]
DATE = re.compile(r"(19|20)\d\d[-/]\d\d?[-/]\d\d?( .*)?|\d\d?[-/]\d\d?[-/](19|20)\d\d( .*)?")
# A comma or a full stop could be a decimal mark, so it only parts letters, or sizes of three digits.
DOUBTFUL_MARK = re.compile(r"([1-9]\d\d|[A-Z])(?:\.|, ?)([1-9]\d\d|[A-Z])")


class Kind(StrEnum):
    """What a cell holds."""

    MISSING = "missing"
    DIGIT = "0, 1, 2 or another single digit"
    NUMBER = "120 or 120124"
    MARKED = "120/124 or 0/1"
    LETTERS = "A, R, AG or A/G"
    TEXT = "anything else"


CALLS = (Kind.DIGIT, Kind.NUMBER, Kind.MARKED, Kind.LETTERS)


def digits(cell: str) -> str | None:
    """A whole number's digits, with any leading zeros, and without the ".0" that a spreadsheet may add."""
    if cell.isascii() and cell.isdecimal():
        return cell
    label = canonical(cell)
    return label if NUMBER.fullmatch(cell) and label.isascii() and label.isdecimal() else None


def marked_alleles(cell: str, missing: str | None = None) -> list[str] | None:
    """The alleles of a call such as "120/124" or "A G", or None if the cell is not one."""
    cell = cell.upper().strip("[]()'")
    if cell in MISSING or DATE.fullmatch(cell):
        return None
    doubtful = DOUBTFUL_MARK.fullmatch(cell)
    splits = (mark.split(cell) for mark in MARKS)
    parts = list(doubtful.groups()) if doubtful else next((parts for parts in splits if len(parts) > 1), [])
    alleles = [canonical(part) for part in parts]
    called = [allele for allele in alleles if allele not in MISSING and allele not in (missing, "0")]
    is_call = all(map(SIZE.fullmatch, called)) or all(map(LETTERS.fullmatch, called))
    return alleles if 0 < len(alleles) <= MAX_ALLELES_IN_CELL and is_call else None


@lru_cache(maxsize=4096)
def kind(cell: str) -> Kind:
    """What a cell would be if it were a call."""
    label = canonical(cell)
    if label in MISSING or JOINED_MISSING.fullmatch(label):
        return Kind.MISSING
    if label == "0" and len(digits(cell) or "") > 2:
        # This is the missing call among joined alleles, such as 000000, or among sizes.
        return Kind.NUMBER
    alleles = marked_alleles(cell)
    if alleles is not None:
        called = [allele for allele in alleles if allele not in MISSING]
        if not called:
            return Kind.MISSING
        return Kind.LETTERS if any(map(str.isalpha, called)) else Kind.MARKED
    number = digits(cell)
    if number is not None:
        return Kind.DIGIT if len(number) == 1 else Kind.NUMBER
    if label in IUPAC or label == "H" or JOINED_LETTERS.fullmatch(label):
        return Kind.LETTERS
    return Kind.TEXT
