"""A STRUCTURE file's headers and layout, as the data themselves show them."""

import re
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError
from admixk.io.columns import describes_individuals, meaning, names_come_in_pairs
from admixk.io.text.labels import SAMPLED_LOCI, Labels, canonical, columns_pair_up
from admixk.io.text.missing import missing_codes
from admixk.io.text.rows import Row, Source, commonest
from admixk.io.text.table import part_outer_rows

TEXT_MISSING = missing_codes("structure")
NUMERIC = re.compile(r"-?[\d.,]+(e[-+]?\d+)?")
# The ploidies that a header is tested against.
PLOIDIES = (1, 2, 3, 4, 6, 8)
# The most leading columns that are looked for. STRUCTURE defines five, and allows extra ones.
MAX_LEADING = 24
# Most files have an id and a population before the loci.
USUAL_LEADING = 2
# A label that repeats on more rows than this is more likely a population than an individual's copies.
MAX_ROWS_PER_INDIVIDUAL = 16
# The leading columns that a header may imply beyond those that the data show. More suggest a title.
MAX_UNSEEN_LEADING = 3
# Where no individual's rows differ, nothing shows where the loci start, and at most this many columns after
# the id are taken to be leading ones.
MAX_LEADING_WITHOUT_HETEROZYGOTES = 4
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


class Table:
    """The rows of a STRUCTURE file, sorted into the headers and the data.

    `phase_rows_after` is how many rows of calls come before each row of phase information, or 0 for none.
    With `max_rows`, only the top of the file is read.

    Attributes:
        width: The number of columns in a row of data.
        body: The rows of data.
        stray: The rows of totals below them.
        names: The cells of the header of locus names. Empty if there is none.
        header_row: The row of those names, or else of the other header that counts the loci.
        distances: The cells of the header of map distances, if there is one.
        recessive: The cells of the header of recessive alleles, if there is one.
        id_column: The column of the ids: the first, unless populations stand in front of them.
        ids: That column's cell in each row of data.
        n_text: How many columns at the start are surely not calls. More may be leading columns.
        labels: The columns after those.
    """

    def __init__(self, source: Source, phase_rows_after: int = 0, max_rows: int | None = None) -> None:
        rows = source.rows(spaced=True)[:max_rows]
        # Rows of phase are the shorter.
        self.width = int(rows.sizes().filled.max()) if phase_rows_after else rows.usual_sizes().filled
        start = rows.find(
            lambda row: row.sizes().filled == self.width and _has_calls(row.tokens()), len(rows)
        )
        if start is None or self.width < 2:
            raise rows[-1].fault(
                "found no rows of alleles. A STRUCTURE row has an id, any other columns, then whole numbers."
            )
        self.body, self.stray = part_outer_rows(rows[start:])
        if phase_rows_after:
            self.body = self.body.without(range(phase_rows_after, len(self.body), phase_rows_after + 1))

        self.header_row: Row | None = None
        self.names: list[str] = []
        self.distances: list[str] = []
        self.recessive: list[str] = []
        for row in reversed(rows[:start]):
            self._sort_header(row)

        self.n_text = self._count_text_columns()
        calls = slice(self.n_text, None)
        self._typed, self._text = Labels.read(self.body, self.width, calls, skip_empty=True, verbatim=True)
        self.labels = self._typed.merged()
        self.id_column = self._find_id_column()
        self.ids = self.column(self.id_column)

    def column(self, index: int) -> pl.Series:
        """A column of the rows of data, as it was typed."""
        if index < self.n_text:
            return self._text[index]
        return self._typed.column(index - self.n_text)

    @property
    def names_every_column(self) -> bool:
        """Whether the header names the leading columns too, and not only the loci."""
        return len(self.names) == self.width

    def _sort_header(self, row: Row) -> None:
        """Keep a row as one of the headers, or ignore it as a title. Rows come from the data upwards."""
        tokens = row.tokens()
        is_sentence = len(tokens) == 1 and " " in tokens[0]
        # The locus names are the top header, so anything above them is a title.
        if self.names or is_sentence or not could_name_loci(len(tokens), self.width):
            is_damaged_data = len(tokens) > 2 and _has_calls(tokens)
            if is_damaged_data:
                raise row.ragged(len(tokens), self.width)
            return

        if all(map(NUMERIC.fullmatch, tokens)):
            numbers = [canonical(token) for token in tokens]
            # By the format's rule, the first map distance is -1.
            if numbers[0] == "-1" and not self.distances:
                self.distances = numbers
                self.header_row = self.header_row or row
                return
            # Numbers that name loci would neither repeat nor be negative.
            if _has_repeats(numbers) or numbers[0].startswith("-"):
                self.recessive = numbers
                self.header_row = self.header_row or row
                return
        elif _has_calls(tokens) and _has_repeats(tokens) and tokens[0] == self.body[0].tokens()[0]:
            # This is a damaged first row of the first individual.
            raise row.ragged(len(tokens), self.width)
        self.names = tokens
        self.header_row = row

    def _find_id_column(self) -> int:
        if self.names_every_column and meaning(self.names[0]) == "population":
            return int(meaning(self.names[1]) == "individual")
        if self.n_text < 2:
            return 0
        n_first, n_second = (cells.n_unique() for cells in self._text[:2])
        # An individual is in one population, so a second column with more values than the first is not that.
        return int(n_second >= 2 * n_first)

    def _count_text_columns(self) -> int:
        """All columns up to the last that is mostly text. At least one column is left for calls."""
        sample = list(self.body.spread())
        first_cells = [_first_tokens(row, MAX_LEADING) for row in sample]
        # Splitting a long row is slow, and a wide file has calls at the end of its first cells too.
        last_cells = (token for row in sample for token in _first_tokens(row, 4 * MAX_LEADING)[-2:])
        alleles_are_bases = any(token.upper() in "ACGT" for token in last_cells)

        def is_text(cell: str) -> bool:
            # Where alleles are numbers, a letter is text even if it could be a base.
            return not is_call(cell) or (not alleles_are_bases and cell.upper() in "ACGTN")

        columns = list(zip(*first_cells, strict=False))
        n_text = 0
        for number, cells in enumerate(columns[:-1], 1):
            if sum(map(is_text, cells)) > len(cells) / 2:
                n_text = number
        return n_text


def is_call(token: str) -> bool:
    """Whether a cell is a whole number, a base, or a missing call."""
    label = canonical(token)
    return label in TEXT_MISSING or re.fullmatch("-?[0-9]+|[ACGT]", label) is not None


def could_name_loci(n_names: int, width: int) -> bool:
    """Whether this many loci, at some ploidy, leave a likely number of leading columns in a row."""
    return any(0 <= width - ploidy * n_names <= MAX_LEADING for ploidy in PLOIDIES)


def _first_tokens(row: Row, count: int) -> list[str]:
    """The first few cells that are not empty. The rest of the row is split only if some are empty."""
    cells = row.first_cells(count)
    return cells if all(cells) else row.tokens()[:count]


def _has_repeats(cells: list[str]) -> bool:
    return len(set(cells)) < len(cells)


def _has_calls(tokens: list[str]) -> bool:
    """Whether a row is not a header, and at least half of its last cells are calls."""
    if meaning(tokens[0]) == "individual":
        return False
    second_half = tokens[len(tokens) // 2 :]
    last_cells = second_half[-MAX_LEADING:]
    # In a very short row, the one call must be the last cell.
    if len(last_cells) <= 2:
        return is_call(tokens[-1])
    return sum(map(is_call, last_cells)) >= len(last_cells) / 2


def run_lengths(values: pl.Series) -> NDArray[np.int64]:
    """The length of each run of equal values."""
    return values.rle().struct.field("len").to_numpy().astype(np.int64)


def has_two_columns_per_locus(table: Table) -> bool:
    return columns_pair_up(table.labels.codes[:, USUAL_LEADING:]) or names_come_in_pairs(table.names)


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
    codes = table.labels.codes[:, n_known - table.n_text :][:, : 2 * SAMPLED_LOCI]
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
        is_flag = is_constant[index] and index < USUAL_LEADING
        if not values <= alleles and (len(alleles) <= MAX_SNP_LABELS or is_flag):
            return True
        # A constant column may be a monomorphic locus, if the file has others.
        if is_constant[index]:
            return not is_constant[first_sure:].any()
        is_sorted = len(run_lengths(column)) == len(values)
        has_large_groups = n_individuals > MIN_MEAN_POPULATION_SIZE * len(values)
        return (is_sorted and has_large_groups) or loci_have_heterozygotes

    return len(list(takewhile(is_leading, range(min(first_sure, MAX_LEADING)))))
