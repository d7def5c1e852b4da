"""What FSTAT, Genetix and Arlequin share: lines of words, in sections, with no one separator."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from admixk import _core
from admixk.errors import AdmixkError
from admixk.io.text.digit_calls import (
    DIGIT_CALL,
    HAPLOID,
    MAX_ALLELE_DIGITS,
    refuse_other_labels,
    split_calls,
)
from admixk.io.text.labels import NO_CALL, Labels
from admixk.io.text.rows import Row, Source

# What a spreadsheet may put between and around values, and the mark that ends a file from MS-DOS.
PUNCTUATION = ',;"\x1a'
PADDING = PUNCTUATION + " \t\xa0"
# Nine digits hold any real count, and keep an absurd one from being parsed.
COUNT = re.compile(r"[0-9]{1,9}")


def as_words(row: Row) -> Row:
    """The row with white space alone between its values."""
    text = row.text
    for mark in PUNCTUATION:
        text = text.replace(mark, " ")
    is_unchanged = row.separator is None and text == row.text
    return row if is_unchanged else Row(row.path, row.line, text, None)


def all_as_words(rows: list[Row]) -> list[Row]:
    """`as_words` for many rows, of which few need any change."""
    words = [row if row.separator is None else Row(row.path, row.line, row.text, None) for row in rows]
    for index in _core.lines_with([row.text for row in rows], PUNCTUATION):
        words[index] = as_words(rows[index])
    return words


def text_rows(source: Source) -> list[Row]:
    """The rows that have anything in them."""
    return [row for row in source.rows() if row.text[:1] not in PADDING or row.text.strip(PADDING)]


def leading_counts(row: Row, most: int) -> list[int]:
    """The whole numbers with which a row starts."""
    counts = []
    for word in as_words(row).first_cells(most):
        if not COUNT.fullmatch(word):
            break
        counts.append(int(word))
    return counts


def name_in(row: Row) -> str:
    """A line that is one name, which may hold spaces."""
    return row.text.strip(PADDING)


def call_numbers(labels: Labels, missing: str | None) -> dict[str, int]:
    """The number in each label that is not missing. Labels of missing calls become empty."""
    absent = NO_CALL | {"-", "-9", (missing or "").upper()}
    labels.names = ["" if name.upper() in absent else name for name in labels.names]
    refuse_other_labels(labels, "A call is up to six digits, and 0 if it is missing.", missing={""})
    return {name: int(name) for name in labels.names if DIGIT_CALL.fullmatch(name) and int(name)}


def alleles_in(numbers: Sequence[int], allele_digits: int) -> set[int]:
    """The alleles that calls have, if they are split in this way."""
    return {allele for number in numbers for allele in divmod(number, 10**allele_digits)} - {0}


def read_digit_calls(
    source: Source, labels: Labels, numbers: dict[str, int], digits: int, ploidy: int | None
) -> tuple[_core.Calls, pl.Series, str]:
    """Calls, each locus's alleles and a description, where an allele is known to have `digits` digits.

    Args:
        numbers: From `call_numbers`.
    """
    longest = max(map(len, numbers), default=2 * digits)
    is_haploid = longest <= digits if ploidy is None else ploidy == 1
    if ploidy not in (None, 1, 2):
        raise AdmixkError(f"{source.path}: this format cannot have ploidy {ploidy}. Leave it out.")
    width = MAX_ALLELE_DIGITS if is_haploid else 2 * digits
    labels.refuse(
        {name for name in numbers if len(name) > width},
        f"A call here has at most {width} digits. Correct it, or the top of the file.",
    )
    if not is_haploid and ploidy is None:
        _refuse_short_calls(labels, numbers, digits)
    _refuse_cut_ending(source, labels)
    calls, alleles = split_calls(labels, HAPLOID if is_haploid else digits)
    kind = "haploid" if is_haploid else "diploid"
    return calls, alleles, f"{kind}, {digits} digit{'s' * (digits > 1)}"


def _refuse_short_calls(labels: Labels, numbers: dict[str, int], digits: int) -> None:
    """A spreadsheet drops every leading zero or none, and always leaves part of the first allele."""
    keeps_zeros = any(name.startswith("0") for name in numbers)
    shortest = 2 * digits if keeps_zeros else digits + 1
    labels.refuse(
        {name for name in numbers if len(name) < shortest},
        f"It is too short for two alleles of {digits} digits. Correct it or, if it only lacks leading zeros,"
        " give --ploidy 2 (ploidy= in Python).",
    )


def _refuse_cut_ending(source: Source, labels: Labels) -> None:
    """A cut call would pass for one that lost its leading zeros, unless no other call is so short."""
    if not source.ends_in_mid_line or labels.codes.size == 1:
        return
    last_code = labels.codes[-1, -1]
    last = labels.names[last_code]
    is_only_one = np.count_nonzero(labels.codes == last_code) == 1
    lengths = [len(name) for name in labels.names if name != last and name.strip("0")]
    if last and is_only_one and len(last) < min(lengths, default=0):
        raise labels.rows[-1].fault(
            f"the file stops at {last!r}, which looks cut short. Copy it again or, if it is whole, end it"
            " with a line break."
        )
