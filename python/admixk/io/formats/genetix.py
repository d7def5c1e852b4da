"""Genetix.

Two lines start with the numbers of loci and of populations. Each locus has a line with its name, and one
with the number of its alleles and their list. Each population has a line with its name, one with its size,
and then one for each individual: an id of ten characters, and six digits for each call.
"""

from collections import deque
from contextlib import suppress

import polars as pl

from admixk.errors import AdmixkError
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.text.digit_calls import DIGIT_CALL, MAX_ALLELE_DIGITS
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

# From the format's description: the id fills ten characters, and a call six.
ID_WIDTH = 10
CALL_WIDTH = 6
# The lines that show the format: the two counts, and the first locus's name and alleles.
OPENING_LINES = 4


class _Lines:
    """The rows that are still to be read."""

    def __init__(self, rows: list[Row]) -> None:
        self.left = deque(rows)
        self.last = rows[-1]

    def take(self, what: str) -> Row:
        if not self.left:
            raise self.last.fault(
                f"the file ends where {what} should follow. Copy it again, or correct the numbers of loci,"
                " populations and individuals."
            )
        return self.left.popleft()


def looks_like_genetix(source: Source) -> bool:
    return _find_opening(source.rows()) is not None


def read_genetix(source: Source, *, ploidy: int | None = None, missing: str | None = None) -> Dataset:
    rows = text_rows(source)
    start = _find_opening(rows)
    if start is None:
        raise source.rows()[0].fault(
            "a Genetix file starts with the number of loci and that of populations, on a line each. Each"
            " locus then has a line with its name, and one with the number of its alleles and their list."
        )
    n_loci, n_populations = (leading_counts(row, 1)[0] for row in rows[start : start + 2])
    lines = _Lines(rows[start + 2 :])
    names, listed_alleles = _read_loci(lines, n_loci)
    populations, body = _read_populations(lines, n_populations)
    ids, labels = _read_individuals(body, n_loci)

    numbers = call_numbers(labels, missing)
    digits = _allele_digits(numbers, listed_alleles)
    calls, alleles, kind = read_digit_calls(source, labels, numbers, digits, ploidy)
    individuals = pl.DataFrame({"individual": ids, "population": populations})
    loci = locus_table(n_loci, locus=pl.Series(names), alleles=alleles)
    return Dataset(calls, individuals, loci, layout=f"Genetix ({kind})", has_ids=any(ids))


def _find_opening(rows: list[Row]) -> int | None:
    return first_index(
        _is_opening(rows[start : start + OPENING_LINES]) for start in range(MAX_TITLE_LINES + 1)
    )


def _is_opening(rows: list[Row]) -> bool:
    if len(rows) < OPENING_LINES:
        return False
    loci, populations, name, alleles = rows
    # Any remark may follow a count, but a second number would show a row of a table.
    counts = [leading_counts(row, 2) for row in (loci, populations)]
    if not all(len(found) == 1 and found[0] > 0 for found in counts) or len(leading_counts(name, 2)) == 2:
        return False
    words = as_words(alleles).tokens()
    if not words or not all(map(COUNT.fullmatch, words)):
        return False
    # A long list may go on in the next line.
    return 0 < len(words) - 1 <= int(words[0]) or words == ["0"]


def _read_loci(lines: _Lines, n_loci: int) -> tuple[list[str], set[int]]:
    """The names of the loci, and the alleles that are listed for any of them."""
    names = []
    alleles: set[str] = set()
    # SNPs have only a few different lists, and each is checked once.
    whole_lists = set()
    for _ in range(n_loci):
        names.append(name_in(lines.take("a locus's name")))
        row = lines.take("a locus's alleles")
        if row.text in whole_lists:
            continue
        count, *listed = as_words(row).text.split()
        is_count = COUNT.fullmatch(count) is not None
        if is_count and len(listed) == int(count):
            whole_lists.add(row.text)
        while is_count and len(listed) < int(count) and lines.left and leading_counts(lines.left[0], 1):
            listed += as_words(lines.left.popleft()).tokens()
        if not is_count or len(listed) != int(count) or not all(map(COUNT.fullmatch, listed)):
            raise row.fault(
                f"this should be the number of alleles at {names[-1][:30]!r}, and then that many alleles."
                " Correct it, or the number of loci in the first line."
            )
        alleles.update(listed)
    return names, set(map(int, alleles))


def _read_populations(lines: _Lines, n_populations: int) -> tuple[list[str], list[Row]]:
    """Each individual's population, and its row."""
    populations = []
    body = []
    for _ in range(n_populations):
        name = name_in(lines.take("a population's name"))
        size_row = lines.take("a population's size")
        size = leading_counts(size_row, 2)
        if len(size) != 1 or any(map(_is_full_call, as_words(size_row).tokens())):
            raise size_row.fault(
                "this should be a population's size, below its name. Correct it, or the size of the"
                " population or the number of loci above it."
            )
        body += [lines.take("an individual") for _ in range(size[0])]
        populations += [name] * size[0]
    if lines.left or not body:
        raise (lines.left[0] if lines.left else lines.last).fault(
            f"the file promises {n_populations:,} populations with {len(body):,} individuals in all, which is"
            " not what it has. Correct the number of populations, or their sizes."
        )
    return populations, body


def _read_individuals(body: list[Row], n_loci: int) -> tuple[list[str], Labels]:
    """The ids and the calls."""
    # Most files have ids of one word, and are read without first counting the words of each row.
    with suppress(AdmixkError):
        labels, others = Labels.read_long(all_as_words(body), 1 + n_loci, slice(1, None), verbatim=True)
        return others[0].to_list(), labels
    ids, call_rows = zip(*(_split_off_id(row, n_loci) for row in body), strict=True)
    labels, _ = Labels.read(call_rows, n_loci, slice(None), verbatim=True)
    return list(ids), labels


def _is_full_call(word: str) -> bool:
    return len(word) == CALL_WIDTH and DIGIT_CALL.fullmatch(word) is not None


def _split_off_id(row: Row, n_loci: int) -> tuple[str, Row]:
    """An individual's id, and a row of its calls alone. The id may hold spaces, be blank or touch a call."""
    words = as_words(row)
    _, _, n_words = words.sizes()
    n_id_words = n_words - n_loci
    if n_id_words > 0:
        *id_words, calls = words.text.split(maxsplit=n_id_words)
        # A call too many must not pass for the end of an id.
        is_too_long = len(" ".join(id_words)) > ID_WIDTH
        if any(
            _is_full_call(word) or (is_too_long and len(word) > 3 and word.isdigit()) for word in id_words[1:]
        ):
            raise row.ragged(n_words, 1 + n_loci)
        name = " ".join(id_words)
    else:
        name, calls = words.text[:ID_WIDTH].strip(), words.text[ID_WIDTH:]
        touches_call = not words.text[ID_WIDTH - 1 : ID_WIDTH].isspace() and _is_full_call(calls[:CALL_WIDTH])
        if n_id_words < 0 or (name and not touches_call):
            raise row.ragged(n_words, 1 + n_loci)
    return name, Row(row.path, row.line, calls, None)


def _allele_digits(numbers: dict[str, int], listed_alleles: set[int]) -> int:
    """Three, as the format has it, unless the lists of alleles show that a converter wrote two."""
    values = list(numbers.values())
    fits_two = max(map(len, numbers), default=0) <= 4 and alleles_in(values, 2) <= listed_alleles
    fits_three = alleles_in(values, MAX_ALLELE_DIGITS) <= listed_alleles
    return 2 if fits_two and not fits_three else MAX_ALLELE_DIGITS


FORMAT = Format("genetix", read_genetix, suffixes=(".gtx",), recognises=looks_like_genetix)
