"""A STRUCTURE file's layout and missing code, as the data themselves show them.

Every threshold here is a judgement about how such files look, for the reason given above it.

A missing code lies apart from the alleles, or else fills whole calls and never pairs with an allele.
`copies` are the codes of `labels`, arranged as individuals x loci x ploidy.
"""

import re
from functools import reduce
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError
from admixk.io.columns import describes_individuals, meaning, names_come_in_pairs
from admixk.io.formats.structure_rows import MAX_LEADING, PLOIDIES, TEXT_MISSING, Table
from admixk.io.text.labels import SAMPLED_COLUMNS, USUAL_LEADING, Labels, columns_pair_up
from admixk.io.text.rows import commonest

# A label that repeats on more rows than this is more likely a population than an individual's copies.
MAX_ROWS_PER_INDIVIDUAL = 16
# The leading columns that a header may imply beyond those that the data show. More suggest a title.
MAX_UNSEEN_LEADING = 3
# Where no individual's rows differ, nothing shows where the loci start, and at most this many columns after
# the id are taken to be leading ones.
MAX_LEADING_WITHOUT_HETEROZYGOTES = 4
# STRUCTURE's two columns after the id, the population and its flag, are often constant.
FLAG_COLUMNS = 2
# SNPs have at most this many labels: four bases and a missing code.
MAX_SNP_LABELS = 5
# A sorted column is one of populations if its groups average more individuals than this.
MIN_MEAN_POPULATION_SIZE = 3
# A column without heterozygotes is no locus if under this share of the varying loci lack them, in a sample
# that is large enough to have shown some.
MAX_SHARE_WITHOUT_HETEROZYGOTES = 0.01
MIN_INDIVIDUALS_TO_SHOW_HETEROZYGOTES = 20


class Settings(NamedTuple):
    """What the options or `mainparams` say about a file. None means unknown."""

    ploidy: int | None
    one_row: bool | None
    leading_columns: int | None
    missing: str | None

    def completed_by(self, other: "Settings") -> "Settings":
        """These settings, with the other's where these are unknown."""
        known = {name: value for name, value in self._asdict().items() if value is not None}
        return other._replace(**known)


class Layout(NamedTuple):
    """How the calls are arranged. The copies of a call take several rows or several columns, never both."""

    rows_per_individual: int
    columns_per_locus: int
    n_leading: int

    @property
    def ploidy(self) -> int:
        return self.rows_per_individual * self.columns_per_locus


class UnfitHeader(AdmixkError):
    """The row of locus names does not fit the data."""


def run_lengths(values: pl.Series) -> NDArray[np.int64]:
    """The length of each run of equal values."""
    return values.rle().struct.field("len").to_numpy().astype(np.int64)


def has_two_columns_per_locus(table: Table) -> bool:
    return columns_pair_up(table.labels.codes) or names_come_in_pairs(table.names)


def find_layout(table: Table, given: Settings) -> Layout:
    """The layout that the settings give, with whatever they leave open taken from the header or the data."""
    n_rows = _rows_per_individual(table, given)
    n_columns = 1
    if n_rows == 1:
        n_columns = given.ploidy or _ploidy_in_one_row(table, given)
    n_leading = given.leading_columns
    if n_leading is None:
        n_leading = _leading_from_header(table, n_columns)
        if n_leading is None:
            n_leading = _leading_from_data(table, n_rows, n_columns)
        _refuse_doubtful_ids(table, n_rows, n_leading)

    n_loci, n_spare = divmod(table.width - n_leading, n_columns)
    if n_spare or n_loci < 1 or n_leading < table.n_text:
        raise table.body[0].fault(
            f"{table.width} columns, {table.n_text} of them text, do not make {n_leading} leading ones and"
            f" whole loci of {n_columns} each. Check --leading-columns and --ploidy."
        )
    if len(table.names) not in (0, n_loci, n_loci * n_columns, table.width):
        raise UnfitHeader(
            f"this header names {len(table.names)} loci, but the rows have {n_loci}. Correct it, or give"
            " --leading-columns."
        )
    return Layout(n_rows, n_columns, n_leading)


def _refuse_doubtful_ids(table: Table, rows_per_individual: int, n_leading: int) -> None:
    """A first column of numbers that mostly repeat may be a locus, in a file that has no ids."""
    n_individuals = len(table.ids) / rows_per_individual
    could_be_locus = table.n_text == 0 and table.ids.n_unique() < n_individuals / 2
    header_confirms = bool(table.names) and n_leading <= USUAL_LEADING
    if could_be_locus and n_leading > 0 and not header_confirms:
        raise table.body[0].fault(
            "the first column repeats too often to be ids. Give --leading-columns, which is 0 if the loci"
            " start there."
        )


def _rows_per_individual(table: Table, given: Settings) -> int:
    if given.one_row or given.ploidy == 1:
        return 1
    runs = run_lengths(table.ids)
    usual_run = commonest(runs.tolist())
    if given.one_row is not False and usual_run == 1:
        return 1
    if given.one_row is not False and given.ploidy is None:
        _refuse_unclear_runs(table, runs, usual_run)
        _refuse_runs_of_populations(table, usual_run)
    n_rows = given.ploidy or max(2, usual_run)

    # Each run of an id must end with an individual. Without repeated ids, only the total can be checked.
    ids_mark_individuals = runs.max() > 1 and given.leading_columns != 0
    ends = np.cumsum(runs) if ids_mark_individuals else np.array([len(table.ids)])
    wrong_ends = ends[ends % n_rows > 0].tolist()
    if wrong_ends:
        last_row = wrong_ends[0] - 1
        raise table.body[last_row].fault(
            f"{table.ids[last_row]!r} does not have {n_rows} rows like the others. A row is lost or "
            "mislabelled: correct it, or give --ploidy with --one-row or --no-one-row."
        )
    return n_rows


def _refuse_unclear_runs(table: Table, runs: NDArray[np.int64], usual_run: int) -> None:
    # Runs of 2 and 4 may be diploids of which two share an id, or a mixture of ploidies.
    has_multiples = (runs % usual_run == 0).all() and (runs != usual_run).any()
    if usual_run > MAX_ROWS_PER_INDIVIDUAL or has_multiples:
        raise table.body[0].fault(
            f"the first column repeats for {runs.min()} to {runs.max()} rows, so it does not show where"
            " each individual starts. Give --ploidy, with --one-row or --no-one-row."
        )


def _refuse_runs_of_populations(table: Table, usual_run: int) -> None:
    """Populations of one size repeat as evenly as the ids of polyploids do."""
    is_headed_otherwise = table.names_every_column and meaning(table.names[table.id_column]) == "population"
    if is_headed_otherwise or (usual_run > 2 and has_two_columns_per_locus(table)):
        raise table.body[0].fault(
            f"the first column repeats for {usual_run} rows, but seems to hold populations and not ids. If"
            " each row is an individual, give --one-row. If not, give --ploidy with --no-one-row."
        )


def _ploidy_in_one_row(table: Table, given: Settings) -> int:
    from_header = _ploidy_from_header(table, given)
    if from_header is not None:
        return from_header
    if has_two_columns_per_locus(table):
        return 2
    if _looks_haploid(table):
        return 1
    raise table.body[0].fault(
        "no label repeats on the next row, and the file does not show its ploidy. Give --ploidy, and "
        "--no-one-row if an individual takes several rows (ploidy= and one_row= in Python)."
    )


def _ploidy_from_header(table: Table, given: Settings) -> int | None:
    """The ploidy above 1 at which the named loci leave room for the leading columns, if that is clear."""
    if not 0 < len(table.names) < table.width:
        return None
    if given.leading_columns is None:
        allowed = range(table.n_text, MAX_LEADING + 1)
    else:
        allowed = range(given.leading_columns, given.leading_columns + 1)
    n_leading_at = {ploidy: table.width - ploidy * len(table.names) for ploidy in PLOIDIES if ploidy > 1}
    fitting = [ploidy for ploidy, n_leading in n_leading_at.items() if n_leading in allowed]
    if not fitting:
        return None
    highest = max(fitting)
    is_clear = len(fitting) == 1 or n_leading_at[highest] <= USUAL_LEADING
    return highest if is_clear else None


def _looks_haploid(table: Table) -> bool:
    """Whether there is a header and a column of ids, and no sign that rows come in pairs."""
    if not table.names:
        return False
    has_ids = table.n_text > 0 or len(table.names) < table.width or describes_individuals(table.names[0])
    # The two rows of a diploid may have ids that differ in a suffix, as in ind1_a and ind1_b.
    stems = table.ids.str.replace(r"(?i)[._-]?[012ab]$", "")
    rows_pair_up = (run_lengths(stems) == 2).all()
    return has_ids and not rows_pair_up


def _leading_from_header(table: Table, columns_per_locus: int) -> int | None:
    """The columns that the header's loci leave over, or None if there is no header."""
    n_headings = len(table.names or table.distances or table.recessive)
    if n_headings == 0:
        return None
    if n_headings == table.width:

        def is_leading(index: int) -> bool:
            return index < table.n_text or describes_individuals(table.names[index])

        return len(list(takewhile(is_leading, range(min(len(table.names), MAX_LEADING)))))

    n_leading = table.width - n_headings * columns_per_locus
    if n_leading < table.n_text:
        # Some programs name each of a locus's columns.
        n_leading = table.width - n_headings
    # If a title's words were counted as loci, real calls would be left among the leading columns.
    has_words = all(name.isalpha() for name in table.names[:2])
    is_title = has_words and n_leading > _leading_from_data(table, 1, columns_per_locus) + MAX_UNSEEN_LEADING
    if n_leading < table.n_text or is_title:
        raise UnfitHeader(
            f"this header names {n_headings} loci, which does not fit rows of {table.width} columns."
            " Correct it."
        )
    return n_leading


def _leading_from_data(table: Table, rows_per_individual: int, columns_per_locus: int) -> int:
    """The id and any other text, and the numeric columns after those that do not behave like loci."""
    n_known = max(table.n_text, 1)
    codes = table.labels.codes[:, n_known - table.n_text :][:, :SAMPLED_COLUMNS]
    n_individuals = len(codes) // rows_per_individual
    codes = codes[: n_individuals * rows_per_individual].reshape(-1, rows_per_individual, codes.shape[1])
    n_leading = n_known + _count_columns_unlike_loci(codes, table.labels.names)
    # A column that is left over from whole loci must be a leading one too.
    return n_leading + (table.width - n_leading) % columns_per_locus


def _count_columns_unlike_loci(codes: NDArray[np.int16], names: list[str]) -> int:
    """How many columns at the start are not loci. `codes` are individuals x rows x columns of `names`."""
    n_individuals, _, n_columns = codes.shape
    has_heterozygotes = (codes[:, 1:] != codes[:, :1]).any(axis=(0, 1))
    is_constant = (codes == codes[:1, :1]).all(axis=(0, 1))
    # From the first column in which someone's rows differ, all are surely loci.
    # They show what a locus is like.
    if has_heterozygotes.any():
        first_sure = int(has_heterozygotes.argmax())
    else:
        first_sure = min(MAX_LEADING_WITHOUT_HETEROZYGOTES, n_columns // 2)
    alleles = {names[code] for code in _core.used_codes(codes.reshape(-1, n_columns)[:, first_sure:])}
    smallest_allele = min((int(name) for name in alleles if name.isdecimal() and name != "0"), default=0)
    share_without_heterozygotes = (~has_heterozygotes & ~is_constant)[first_sure:].mean()
    loci_have_heterozygotes = (
        bool(share_without_heterozygotes < MAX_SHARE_WITHOUT_HETEROZYGOTES)
        and n_individuals >= MIN_INDIVIDUALS_TO_SHOW_HETEROZYGOTES
    )

    def is_leading(index: int) -> bool:
        column = pl.Series(names).gather(codes[:, 0, index])
        values = set(column.unique())
        # Only a locus has missing calls.
        if values & {*TEXT_MISSING, "-9"}:
            return False
        # Population numbers lie far below the lengths of microsatellites.
        if all(name.isdecimal() and 2 * int(name) < smallest_allele for name in values):
            return True
        # A value that no locus has is telling among SNPs, or in a constant column right after the id.
        is_flag = is_constant[index] and index < FLAG_COLUMNS
        if not values <= alleles and (len(alleles) <= MAX_SNP_LABELS or is_flag):
            return True
        # A constant column may be a monomorphic locus, if the file has others.
        if is_constant[index]:
            return not is_constant[first_sure:].any()
        is_sorted = len(run_lengths(column)) == len(values)
        has_large_groups = n_individuals > MIN_MEAN_POPULATION_SIZE * len(values)
        return (is_sorted and has_large_groups) or loci_have_heterozygotes

    return len(list(takewhile(is_leading, range(min(first_sure, MAX_LEADING)))))


# The codes that lie below the alleles, with the most trusted first.
LOW_CODES = (-9, -99, -999, -1, 0)
# These are also ordinary allele sizes, so they must both lie apart and fill whole calls.
HIGH_CODES = (9, 99, 999, 9999)
# A high code lies apart if it is this many times the largest allele. A judgement: sizes leave no such gap.
MIN_HIGH_CODE_RATIO = 1.5
# The calls in which a missing code pairs with an allele, as a share of those that it fills. A judgement:
# half-missing calls are rare, while a true allele is often heterozygous.
MAX_PARTLY_MISSING = 0.02
# A judgement, to bound the cost: how many loci show the heterozygosity.
SAMPLED_LOCI = 1000


def find_missing_code(labels: Labels, copies: NDArray[np.int16]) -> str | None:
    """The number that stands for a missing allele, if any does."""
    numbers = {int(name) for name in labels.used() if re.fullmatch("-?[0-9]+", name)}
    found: list[int] = []
    for code in LOW_CODES:
        if code not in numbers:
            continue
        # The weaker evidence of whole calls counts only if there is no code yet.
        if _lies_apart(code, numbers, ploidy=copies.shape[2]) or (
            not found and _behaves_as_missing(code, numbers, labels, copies)
        ):
            found.append(code)
    if len(found) > 1:
        first, second = found[:2]
        row, _ = labels.first_with({str(second)})
        raise row.fault(
            f"both {first} and {second} look like missing codes. Recode one as the other, "
            f"or give --missing={first} if {second} is an allele."
        )
    return str(found[0]) if found else _find_high_code(numbers, labels, copies)


def _lies_apart(code: int, numbers: set[int], ploidy: int) -> bool:
    # Bases may be coded 0 to 3, of which a file may use only some.
    neighbours = {-1, 1, 2, 3} if code == 0 else {code - 1, code + 1}
    if not numbers & neighbours:
        return True
    # Haploid calls have no pairs to go by, so -1 is missing if it is the only negative number.
    return code == -1 and ploidy == 1 and min(numbers) == -1


def _behaves_as_missing(code: int, numbers: set[int], labels: Labels, copies: NDArray[np.int16]) -> bool:
    """Whether a code fills whole calls. It is an error if an allele could have done so by chance."""
    if code == 0 and numbers <= {-1, 0, 1}:
        # SNPs are often coded 0 and 1, so with no larger number 0 is taken for an allele.
        return False
    n_whole, n_partial = _count_calls_with(code, labels, copies)
    if n_partial > MAX_PARTLY_MISSING * n_whole:
        return False
    sample = copies[:, :SAMPLED_LOCI]
    heterozygosity = _any_copy(sample != sample[:, :, :1]).mean()
    expected_heterozygotes = n_whole * heterozygosity
    if expected_heterozygotes < 1:
        row, _ = labels.first_with({str(code)})
        raise row.fault(
            f"{code} may be an allele or the missing code. Give --missing={code} if it means missing, "
            "or --missing=-9 if it is an allele (missing= in Python)."
        )
    return True


def _find_high_code(numbers: set[int], labels: Labels, copies: NDArray[np.int16]) -> str | None:
    code = max(numbers, default=0)
    largest_allele = max(numbers - {code}, default=code)
    if code not in HIGH_CODES or code < MIN_HIGH_CODE_RATIO * largest_allele:
        return None
    _, n_partial = _count_calls_with(code, labels, copies)
    return str(code) if n_partial == 0 else None


def _count_calls_with(code: int, labels: Labels, copies: NDArray[np.int16]) -> tuple[int, int]:
    """The calls in which all copies are the code, and those in which only some are."""
    is_code = copies == labels.names.index(str(code))
    n_whole = is_code[:, :, 0].size - int(np.count_nonzero(_any_copy(~is_code)))
    n_any = int(np.count_nonzero(_any_copy(is_code)))
    return n_whole, n_any - n_whole


def _any_copy(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """`flags.any(axis=2)`, which NumPy is many times slower to do along so short an axis."""
    found: NDArray[np.bool_] = reduce(np.logical_or, flags.transpose(2, 0, 1))
    return found
