"""FSTAT and Genetix, which state their sizes at the top, and write each call as joined digits.

FSTAT's first line has four numbers: the populations, the loci, the highest allele and the digits in an
allele. The names of the loci follow, one to a line. Each individual then has its population and its calls.

In Genetix, two lines start with the numbers of loci and of populations. Each locus has a line with its name,
and one with the number of its alleles and their list. Each population has a line with its name, one with its
size, and then one for each individual: an id of ten characters, and six digits for each call.
"""

import re
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import polars as pl

from admixk import _core
from admixk.errors import AdmixkError, counted
from admixk.io.dataset import Dataset, locus_table, numbered_individuals
from admixk.io.formats import Format
from admixk.io.text.labels import DIGIT_CALL, HAPLOID, MAX_ALLELE_DIGITS, Labels, canonical, cut, split_calls
from admixk.io.text.missing import missing_codes
from admixk.io.text.rows import COUNT, MAX_TITLE_LINES, PADDING, WORD, Row, Rows, Source, first_index

# The characters of an id in Genetix, and a call that has all its digits.
ID_WIDTH = 10
FULL_CALL = re.compile("[0-9]{6}")
# What the simulator quantiNemo may write after the calls. Its ids are such as 980_1.
QUANTINEMO = ("age", "sex", "individual", "mother", "father", "fitness")


def looks_like_fstat(source: Source) -> bool:
    """Four such numbers might start a table too, but names would not follow them."""
    rows = source.rows()
    start = rows.find(_is_fstat_header, MAX_TITLE_LINES + 1)
    if start is None or start + 2 >= len(rows):
        return False
    _, n_loci = rows[start].leading_counts(2)
    first_name, next_row = rows[start + 1 : start + 3]
    if len(first_name.words(2)) == 1:
        return True
    # Names with spaces, or all on one line, count only if an individual follows where it should.
    below_names = [next_row, *rows[start + 1 + n_loci :][:1]]
    return not first_name.leading_counts(1) and any(_is_individual(row, n_loci) for row in below_names)


def read_fstat(source: Source, *, ploidy: int | None = None, missing: str | None = None) -> Dataset:
    rows = source.rows()
    start = rows.find(_is_fstat_header, MAX_TITLE_LINES + 1)
    if start is None:
        raise rows[0].fault(
            "an FSTAT file starts with four numbers: the populations, the loci, the highest allele, and the"
            " digits in an allele (1, 2 or 3)."
        )
    n_populations, n_loci, highest, digits = rows[start].leading_counts(4)
    names, body = _split_off_names(rows[start:], n_loci)
    extra = body[0].words()[1 + n_loci :]
    has_ids = len(extra) == len(QUANTINEMO) and "_" in extra[QUANTINEMO.index("individual")]
    if extra and not has_ids and len(body[-1].words()) == len(body[0].words()):
        raise body[0].fault(
            f"the rows have {counted(len(extra), 'column')} more than a population and {n_loci:,} loci. Move"
            " whatever is not a call to a sample sheet."
        )
    width = 1 + n_loci + len(extra) * has_ids
    labels, (first_cells, *others) = Labels.read(body.as_words(), width, slice(1, 1 + n_loci), verbatim=True)
    populations = first_cells.str.replace(r"^0+(\d+)$", "$1")
    # Where numbers are skipped, the first line may give the highest of them.
    if populations.n_unique() < n_populations and str(n_populations) not in populations:
        raise body[-1].fault(
            f"the file ends after {populations.n_unique():,} of the {n_populations:,} populations that its"
            " first line promises. Copy it again, or correct that line."
        )

    numbers = _keep_numbers(labels, missing)
    if ploidy is None:
        # Without their leading zeros, calls do not confirm the header's digits. Its highest allele does.
        short = [name for name in numbers if digits < len(name) < 2 * digits]
        labels.refuse(
            [name for name in short if max(map(int, cut(name, digits))) > highest],
            f"With {digits} digits to an allele, it has one above the highest, {highest}. Correct it, or the"
            " first line.",
        )
    calls, alleles, kind = _read_calls(labels, numbers, digits, ploidy)
    described = dict(zip(QUANTINEMO, others, strict=False))
    individuals = numbered_individuals(len(body)).with_columns(population=populations, **described)
    loci = locus_table(n_loci, locus=pl.Series(names), alleles=alleles)
    return Dataset(calls, individuals, loci, layout=f"FSTAT ({kind})", has_ids=has_ids)


def _is_fstat_header(row: Row) -> bool:
    counts = row.leading_counts(4)
    if not len(counts) == len(row.words(5)) == 4:
        return False
    *_, highest_allele, digits = counts
    # GenAlEx also starts with four numbers if it has one population, and the third is then 1.
    return min(counts) > 0 and highest_allele > 1 and digits <= MAX_ALLELE_DIGITS


def _is_individual(row: Row, n_loci: int) -> bool:
    return bool(row.leading_counts(1)) and len(row.words()) == 1 + n_loci


def _split_off_names(rows: Rows, n_loci: int) -> tuple[list[str], Rows]:
    """The names of the loci and the individuals' rows, from the rows that start with the header."""
    below = rows[1:]
    # An individual starts with two numbers, or has a word for each locus. No name does either.
    starts = below.starting_with(b"0123456789")
    is_data = (len(below[at].leading_counts(2)) == 2 or _is_individual(below[at], n_loci) for at in starts)
    first = first_index(is_data)
    if first is None:
        raise rows[-1].fault("the file ends before any individual, so it is truncated. Copy it again.")
    n_lines = starts[first]
    names = [text.strip(PADDING) for text in below[:n_lines].texts()]
    if n_lines != n_loci:
        names = [word for row in below[:n_lines] for word in row.words()]
    if len(names) != n_loci:
        raise rows[0].fault(
            f"this line promises {n_loci:,} loci, and {n_lines:,} lines of names follow it. Correct the"
            " number, or the names."
        )
    return names, below[n_lines:]


def looks_like_genetix(source: Source) -> bool:
    return _find_opening(source.rows()) is not None


def read_genetix(source: Source, *, ploidy: int | None = None, missing: str | None = None) -> Dataset:
    rows = source.rows()
    start = _find_opening(rows)
    if start is None:
        raise rows[0].fault(
            "a Genetix file starts with the number of loci and that of populations, on a line each. Each"
            " locus then has a line with its name, and one with the number of its alleles and their list."
        )
    n_loci, n_populations = (row.leading_counts(1)[0] for row in rows[start : start + 2])
    names, listed_alleles, rest = _read_loci(rows[start + 2 :], n_loci)
    populations, body = _read_populations(rest, n_populations)
    ids, labels = _read_individuals(body.as_words(), n_loci)
    numbers = _keep_numbers(labels, missing)

    def has_listed_alleles(digits: int) -> bool:
        calls = [cut(name, digits) for name in numbers]
        return all(calls) and {int(allele) for call in calls for allele in call} <= {0, *listed_alleles}

    # The format has three digits to an allele, but some converters write two.
    digits = 2 if has_listed_alleles(2) and not has_listed_alleles(3) else 3
    calls, alleles, kind = _read_calls(labels, numbers, digits, ploidy)
    individuals = pl.DataFrame({"individual": ids, "population": populations})
    loci = locus_table(n_loci, locus=pl.Series(names), alleles=alleles)
    return Dataset(calls, individuals, loci, layout=f"Genetix ({kind})", has_ids=any(ids))


def _find_opening(rows: Rows) -> int | None:
    """Where the two counts are, with the first locus's name and alleles below them."""

    def is_opening(start: int) -> bool:
        # Any remark may follow a count, but a second number would show a row of a table.
        loci, populations, name = (row.leading_counts(2) for row in rows[start : start + 3])
        if not (len(loci) == len(populations) == 1 and min(loci + populations) > 0 and len(name) < 2):
            return False
        words = rows[start + 3].words()
        # A long list may go on in the next line.
        return all(map(COUNT.fullmatch, words)) and (0 < len(words) - 1 <= int(words[0]) or words == ["0"])

    return first_index(map(is_opening, range(min(MAX_TITLE_LINES + 1, len(rows) - 3))))


def _require(rows: Rows, count: int, what: str) -> None:
    if len(rows) < count:
        raise rows[-1].fault(
            f"the file ends where {what} should follow. Copy it again, or correct the numbers of loci,"
            " populations and individuals."
        )


def _read_loci(rows: Rows, n_loci: int) -> tuple[list[str], set[int], Rows]:
    """The names of the loci, the alleles that are listed for any of them, and the rows that follow."""
    lines = enumerate(chain(rows[: 2 * n_loci].texts(), (row.text for row in rows[2 * n_loci :])))
    names = []
    # SNPs have only a few different lists, and each is checked once.
    lists: dict[str, list[str]] = {}
    for (_, name), (at, text) in islice(zip(lines, lines, strict=False), n_loci):
        names.append(name.strip(PADDING))
        while text not in lists:
            listed = WORD.findall(text)
            if not all(map(COUNT.fullmatch, listed)) or not 0 < len(listed) <= 1 + int(listed[0]):
                raise rows[at].fault(
                    f"this should be the number of alleles at {names[-1][:30]!r}, and then that many alleles."
                    " Correct it, or the number of loci in the first line."
                )
            if len(listed) > int(listed[0]):
                lists[text] = listed[1:]
            else:
                # A long list goes on in the next line.
                at, more = next(lines, (at, "end"))
                text += f" {more}"
    _require(rows, 1 + (at + 1 if len(names) == n_loci else len(rows)), "a locus or a population")
    return names, {int(allele) for listed in lists.values() for allele in listed}, rows[at + 1 :]


def _read_populations(rows: Rows, n_populations: int) -> tuple[list[str], Rows]:
    """Each individual's population, and its row."""
    populations: list[str] = []
    is_individual = np.zeros(len(rows), bool)
    at = 0
    for _ in range(n_populations):
        _require(rows, at + 2, "a population")
        name, size_row = rows[at : at + 2]
        size = size_row.leading_counts(2)
        if len(size) != 1 or any(map(FULL_CALL.fullmatch, size_row.words())):
            raise size_row.fault(
                "this should be a population's size, below its name. Correct it, or the size of the"
                " population or the number of loci above it."
            )
        first, at = at + 2, at + 2 + size[0]
        _require(rows, at, "an individual")
        is_individual[first:at] = True
        populations += [name.text.strip(PADDING)] * size[0]
    if at < len(rows) or not populations:
        raise rows[min(at, len(rows) - 1)].fault(
            f"the file promises {n_populations:,} populations with {len(populations):,} individuals in all,"
            " which is not what it has. Correct the number of populations, or their sizes."
        )
    return populations, rows[is_individual]


def _read_individuals(body: Rows, n_loci: int) -> tuple[list[str], Labels]:
    """The ids and the calls."""
    # Most files have ids of one word, and are read without first counting the words of each row.
    with suppress(AdmixkError):
        labels, (ids,) = Labels.read(body, 1 + n_loci, slice(1, None), verbatim=True)
        return ids.to_list(), labels
    starts = [_id_in(row, n_loci) for row in body]
    labels, _ = Labels.read(body.after(starts), n_loci, slice(None), verbatim=True)
    return [" ".join(start.split()) for start in starts], labels


def _id_in(row: Row, n_loci: int) -> str:
    """What stands before an individual's calls. The id may hold spaces, be blank or touch a call."""
    n_words = row.sizes().filled
    if n_words > n_loci:
        *words, calls = row.text.split(maxsplit=n_words - n_loci)
        start = row.text.removesuffix(calls)
        # A call too many must not pass for the end of an id.
        call = "[0-9]{4,}" if len(" ".join(words)) > ID_WIDTH else FULL_CALL
        is_whole = not any(re.fullmatch(call, word) for word in words[1:])
    else:
        start = row.text[:ID_WIDTH]
        touches_call = not start[-1].isspace() and bool(FULL_CALL.match(row.text, ID_WIDTH))
        is_whole = n_words == n_loci and (start.isspace() or touches_call)
    if not is_whole:
        raise row.ragged(n_words, 1 + n_loci)
    return start


def _keep_numbers(labels: Labels, missing: str | None) -> list[str]:
    """The labels that are not missing. The others become empty."""
    codes = missing_codes("fstat", missing)
    labels.names = ["" if canonical(name) in codes else name for name in labels.names]
    wrong = [name for name in labels.names if name and not DIGIT_CALL.fullmatch(name)]
    labels.refuse(wrong, "A call is up to six digits, and 0 if it is missing.")
    return [name for name in labels.names if name.strip("0")]


def _read_calls(
    labels: Labels, numbers: list[str], digits: int, ploidy: int | None
) -> tuple[_core.Calls, pl.Series, str]:
    """Calls, each locus's alleles and a description, where an allele is known to have `digits` digits."""
    if ploidy not in (None, 1, 2):
        raise AdmixkError(f"{labels.rows.path}: this format cannot have ploidy {ploidy}. Leave it out.")
    is_haploid = max(map(len, numbers), default=2 * digits) <= digits if ploidy is None else ploidy == 1
    width = MAX_ALLELE_DIGITS if is_haploid else 2 * digits
    labels.refuse(
        [name for name in numbers if len(name) > width],
        f"A call here has at most {width} digits. Correct it, or the top of the file.",
    )
    if not is_haploid and ploidy is None:
        # A spreadsheet drops every leading zero or none, and always leaves part of the first allele.
        shortest = width if any(name.startswith("0") for name in numbers) else digits + 1
        labels.refuse(
            [name for name in numbers if len(name) < shortest],
            f"It is too short for two alleles of {digits} digits. Correct it or, if it only lacks leading"
            " zeros, give --ploidy 2 (ploidy= in Python).",
        )
    labels.refuse_cut_ending()
    calls, alleles = split_calls(labels, HAPLOID if is_haploid else digits)
    return calls, alleles, f"{'haploid' if is_haploid else 'diploid'}, {digits} digit{'s' * (digits > 1)}"


FSTAT = Format("fstat", read_fstat, recognises=looks_like_fstat)
GENETIX = Format("genetix", read_genetix, suffixes=(".gtx",), recognises=looks_like_genetix)
