"""FSTAT, with alleles of one, two or three digits, haploid or diploid.

The first line has four numbers: the populations, the loci, the highest allele and the digits in an allele.
The names of the loci follow, one to a line. Each individual then has its population's number and its calls.
"""

import re
from typing import NamedTuple

import polars as pl

from admixk.io.dataset import Dataset, locus_table, numbered_individuals
from admixk.io.formats import Format
from admixk.io.text.digit_calls import MAX_ALLELE_DIGITS
from admixk.io.text.labels import Labels
from admixk.io.text.rows import MAX_TITLE_LINES, Row, Source, first_index
from admixk.io.text.sections import (
    COUNT,
    all_as_words,
    alleles_in,
    as_words,
    call_numbers,
    leading_counts,
    name_in,
    read_digit_calls,
    text_rows,
)

ONE_WORD = re.compile(r"[^\s,;]+")


class _Header(NamedTuple):
    n_populations: int
    n_loci: int
    highest_allele: int
    digits: int


def looks_like_fstat(source: Source) -> bool:
    """Four such numbers might start a table too, but names would not follow them."""
    rows = source.rows()
    start = _find_header(rows)
    if start is None or start + 2 >= len(rows):
        return False
    n_loci = leading_counts(rows[start], 2)[1]
    first_name, next_row = rows[start + 1 : start + 3]
    if _n_words(first_name) == 1:
        return True
    # Names with spaces, or all on one line, count only if an individual follows where it should.
    below_names = [next_row, *rows[start + 1 + n_loci :][:1]]
    return not leading_counts(first_name, 1) and any(_is_individual(row, n_loci) for row in below_names)


def read_fstat(source: Source, *, ploidy: int | None = None, missing: str | None = None) -> Dataset:
    rows = text_rows(source)
    start = _find_header(rows)
    if start is None:
        raise source.rows()[0].fault(
            "an FSTAT file starts with four numbers: the populations, the loci, the highest allele, and the"
            " digits in an allele (1, 2 or 3)."
        )
    header = _Header(*leading_counts(rows[start], 4))
    names, body = _split_off_names(rows[start:], header.n_loci)
    body = all_as_words(body)
    labels, (first_cells,) = Labels.read_long(body, 1 + header.n_loci, slice(1, None), verbatim=True)
    populations = _populations(body, first_cells.to_list(), header.n_populations)

    numbers = call_numbers(labels, missing)
    if ploidy is None:
        _check_digits(labels, numbers, header)
    calls, alleles, kind = read_digit_calls(source, labels, numbers, header.digits, ploidy)
    individuals = numbered_individuals(len(body)).with_columns(population=pl.Series(populations))
    loci = locus_table(header.n_loci, locus=pl.Series(names), alleles=alleles)
    return Dataset(calls, individuals, loci, layout=f"FSTAT ({kind})", has_ids=False)


def _find_header(rows: list[Row]) -> int | None:
    return first_index(_is_header(row) for row in rows[: MAX_TITLE_LINES + 1])


def _is_header(row: Row) -> bool:
    counts = leading_counts(row, 4)
    if len(counts) != 4 or _n_words(row) != 4:
        return False
    header = _Header(*counts)
    # GenAlEx also starts with four numbers if it has one population, and the third is then 1.
    return min(header) > 0 and header.highest_allele > 1 and header.digits <= MAX_ALLELE_DIGITS


def _n_words(row: Row) -> int:
    _, _, n_words = as_words(row).sizes()
    return n_words


def _is_individual(row: Row, n_loci: int) -> bool:
    return _n_words(row) == 1 + n_loci and bool(leading_counts(row, 1))


def _starts_individuals(row: Row, n_loci: int) -> bool:
    """An individual starts with two numbers, or has a word for each locus. No name does either."""
    if ONE_WORD.fullmatch(row.text):
        return False
    return len(leading_counts(row, 2)) == 2 or _is_individual(row, n_loci)


def _split_off_names(rows: list[Row], n_loci: int) -> tuple[list[str], list[Row]]:
    """The names of the loci and the individuals' rows, from the rows that start with the header."""
    header, *below = rows
    n_lines = first_index(_starts_individuals(row, n_loci) for row in below)
    if n_lines is None:
        raise rows[-1].fault("the file ends before any individual, so it is truncated. Copy it again.")
    names = [name_in(row) for row in below[:n_lines]]
    if n_lines != n_loci:
        names = [word for row in below[:n_lines] for word in as_words(row).tokens()]
    if len(names) != n_loci:
        raise header.fault(
            f"this line promises {n_loci:,} loci, and {n_lines:,} lines of names follow it. Correct the"
            " number, or the names."
        )
    return names, below[n_lines:]


def _populations(body: list[Row], cells: list[str], n_promised: int) -> list[str]:
    """Each individual's population."""
    name_of = {cell: str(int(cell)) if COUNT.fullmatch(cell) else cell for cell in set(cells)}
    distinct = set(name_of.values())
    # Where numbers are skipped, the first line may give the highest of them.
    if len(distinct) < n_promised and str(n_promised) not in distinct:
        raise body[-1].fault(
            f"the file ends after {len(distinct):,} of the {n_promised:,} populations that its first line"
            " promises. Copy it again, or correct that line."
        )
    return [name_of[cell] for cell in cells]


def _check_digits(labels: Labels, numbers: dict[str, int], header: _Header) -> None:
    """Without their leading zeros, calls do not confirm the header's digits. Its highest allele does."""
    short_calls = [name for name in numbers if header.digits < len(name) < 2 * header.digits]
    labels.refuse(
        {
            name
            for name in short_calls
            if max(alleles_in([numbers[name]], header.digits)) > header.highest_allele
        },
        f"With {header.digits} digits to an allele, it has one above the highest, {header.highest_allele}."
        " Correct it, or the first line.",
    )


FORMAT = Format("fstat", read_fstat, recognises=looks_like_fstat)
