"""Calls whose alleles are written side by side in digits, as 120124 is for the alleles 120 and 124.

GENEPOP, FSTAT, Genetix and many spreadsheets write calls like this. The labels must have been read verbatim,
because leading zeros tell the diploid 0101 from the haploid 101. Each is digits, or empty if it is missing.
"""

import re
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.io.text.labels import Labels, calls_from_spellings, look_up

# None of these formats gives an allele more than three digits.
MAX_ALLELE_DIGITS = 3
DIGIT_CALL = re.compile(r"[0-9]{1,6}")
# The digits of an allele at a locus whose calls are single alleles, and so are not cut.
HAPLOID = 0


def call_lengths(labels: Labels) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The digits of each column's shortest and longest call. Zeros alone have no say, as they are missing."""
    lengths = np.array([len(name) if name.strip("0") else 0 for name in labels.names]).clip(max=127)
    if len(set(lengths.tolist()) - {0}) <= 1:
        longest = np.full(labels.codes.shape[1], lengths.max())
        return longest, longest
    found = look_up(lengths.astype(np.uint8), labels.codes)
    # Subtracting 1 wraps 0 round to the largest value, which no minimum takes.
    shortest = (found - np.uint8(1)).min(axis=0) + np.uint8(1)
    return shortest.astype(np.intp), found.max(axis=0).astype(np.intp)


def keeps_zeros(labels: Labels) -> bool:
    """Whether any call starts with a zero. A spreadsheet would have dropped it."""
    return any(name.startswith("0") and name != "0" for name in labels.names)


def all_calls_are(pattern: str, labels: Labels, columns: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those of the columns in which every call that is not missing has this form."""
    if not columns.any():
        return columns
    others = {name for name in labels.names if name.strip("0") and not re.fullmatch(pattern, name)}
    if len(others) == sum(bool(name.strip("0")) for name in labels.names):
        return np.zeros_like(columns)
    found: NDArray[np.bool_] = columns & ~labels.where(others).any(axis=0)
    return found


def allele_digits(labels: Labels, longest: NDArray[np.intp], ploidy: int) -> NDArray[np.intp]:
    """The digits of an allele in each column: the fewest that hold its longest call.

    Only 1002 and its like have two readings, 10/02 and 001/002. The one with fewer alleles is taken.
    """
    digits = -(-longest // ploidy)
    is_doubtful = all_calls_are("[1-9](0..)?", labels, (longest == 4) & (ploidy == 2))
    if is_doubtful.any():
        numbers = calls_in(labels, is_doubtful)
        digits[is_doubtful] = min((2, 3), key=lambda size: count_alleles([cut(n, size) for n in numbers]))
    return digits


def calls_in(labels: Labels, columns: NDArray[np.bool_]) -> set[str]:
    return replace(labels, codes=labels.codes.compress(columns, axis=1)).used()


def count_alleles(calls: list[list[str]]) -> int:
    return len({allele for call in calls for allele in call} - {"0"})


def cut(number: str, digits: int, ploidy: int = 2) -> list[str]:
    """A call's alleles, after any lost zeros are put back. One that is too long has none."""
    if digits == HAPLOID:
        return [number.lstrip("0")]
    if not 0 < len(number) <= digits * ploidy:
        return []
    whole = number.zfill(digits * ploidy)
    return [whole[at : at + digits].lstrip("0") or "0" for at in range(0, len(whole), digits)]


def split_calls(labels: Labels, digits: int | NDArray[np.intp]) -> tuple[_core.Calls, pl.Series]:
    """Calls and each locus's alleles, from a table of individuals x loci. An allele of zeros is missing.

    Args:
        digits: The digits in one allele of a diploid call, or `HAPLOID`: for all loci, or for each.
    """
    sizes, kinds = np.unique(digits, return_inverse=True)
    spellings = [cut(name, size) for size in sizes.tolist() for name in labels.names]
    return calls_from_spellings(labels.by_kind(kinds), spellings, {"0"}, labels.rows.path)
