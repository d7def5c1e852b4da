"""STRUCTURE's input format, which does not describe itself, and the `mainparams` that may lie beside it.

The layout comes from the options, then from a `mainparams` file beside the data, then from the
data. Where the data allow two readings, the error names the option that settles it.
"""

import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, counted, listing
from admixk.io.columns import describes_individuals, meaning, with_ids_named
from admixk.io.dataset import Dataset, locus_table, numbered_individuals
from admixk.io.formats import Format
from admixk.io.tables.calls import find_groups
from admixk.io.text.labels import SAMPLED_LOCI, Labels, calls_from_copies, canonical, columns_pair_up
from admixk.io.text.missing import count_mixed, infer_missing_code, missing_codes
from admixk.io.text.rows import COUNT, SAMPLED_ROWS, Row, Rows, Source, commonest, padded, read_text
from admixk.io.text.table import notes_on_stray_rows, part_outer_rows
from admixk.notes import Note

# "#define NAME value". A value may be a path that starts with "/", but "//" starts a comment.
DEFINITION = re.compile(r"^\s*#define\s+(\w+)\s+([^\s/]\S*|/[^/\s]\S*)", re.MULTILINE)
# The switches that each add a leading column, in the order of those columns, with our heading for it.
LEADING_COLUMNS = {
    "LABEL": "individual",
    "POPDATA": "population",
    "POPFLAG": "popflag",
    "LOCDATA": "location",
    "PHENOTYPE": "phenotype",
}
# STRUCTURE allows extra columns after those. No more than this many in all are looked for.
MAX_LEADING = 24
# Most files have an id and a population before the loci, and few have more than one extra column.
USUAL_LEADING = 2
MAX_USUAL_LEADING = 6
# A line of more words than this is a header, not a title.
MAX_TITLE_WORDS = 20
# The ploidies that a header is tested against. An id on more rows than the highest may be a population.
PLOIDIES = (1, 2, 3, 4, 6, 8)
TEXT_MISSING = missing_codes("structure")
NUMERIC = re.compile(r"-?[\d.,]+(e[-+]?\d+)?")
# The labels in a table of diploid counts, which must not be taken for a STRUCTURE file.
COUNT_LABELS = {*TEXT_MISSING, "0", "1", "2", "9", "-9", "-1"}
# A first column of sorted counts repeats too, but has only three values.
MIN_REPEATED_IDS = 4
# SNPs have at most this many labels: four bases and a missing code.
MAX_SNP_LABELS = 5
# A sorted column is one of populations if its groups average more individuals than this.
MIN_MEAN_POPULATION_SIZE = 3
# A column without heterozygotes is no locus if under this share of the varying loci lack them, in a sample
# that is large enough to have shown some.
MAX_SHARE_WITHOUT_HETEROZYGOTES = 0.01
MIN_INDIVIDUALS_TO_SHOW_HETEROZYGOTES = 20


class Layout(NamedTuple):
    """How the calls are arranged. The copies of a call take several rows or several columns, never both."""

    rows_per_individual: int
    columns_per_locus: int
    n_leading: int

    @property
    def ploidy(self) -> int:
        return self.rows_per_individual * self.columns_per_locus

    def arrange(self, cells: NDArray[Any]) -> NDArray[Any]:
        """The rows and columns of calls as individuals x loci x ploidy."""
        if self.rows_per_individual == 1:
            return cells.reshape(len(cells), -1, self.ploidy)
        return cells.reshape(-1, self.ploidy, cells.shape[1]).swapaxes(1, 2)


class Mainparams(NamedTuple):
    """What a `mainparams` says. `headings` are those of the leading columns, less any extra ones."""

    path: Path
    layout: Layout
    width: int
    headings: list[str]
    n_individuals: int
    has_phase: bool
    missing: str | None
    infile: str


def find_mainparams(data: Path) -> Mainparams | None:
    """The settings that lie beside a data file, if any do."""
    paths = map(data.with_name, ("mainparams", "mainparams.txt"))
    path = next((path for path in paths if path.is_file() and path != data), None)
    if path is None:
        return None
    values = {key: value.split("//")[0] for key, value in DEFINITION.findall(read_text(path))}
    if not values:
        raise AdmixkError(f"{path} has no #define lines. Restore it, or move it away from the data.")
    numbers = {key: int(value) for key, value in values.items() if COUNT.fullmatch(value)}
    headings = [heading for switch, heading in LEADING_COLUMNS.items() if numbers.get(switch)]
    n_leading = len(headings) + numbers.get("EXTRACOLS", 0)
    ploidy = min(numbers.get("PLOIDY", 2) or 1, _core.MAX_PLOIDY)
    layout = Layout(1, ploidy, n_leading) if numbers.get("ONEROWPERIND") else Layout(ploidy, 1, n_leading)
    return Mainparams(
        path,
        layout,
        width=n_leading + numbers.get("NUMLOCI", 0) * layout.columns_per_locus,
        headings=headings,
        n_individuals=numbers.get("NUMINDS", 0),
        has_phase=bool(numbers.get("PHASEINFO")),
        missing=values.get("MISSING"),
        infile=re.split(r"[/\\]", values.get("INFILE", ""))[-1],
    )


class Table:
    """The rows of a STRUCTURE file, sorted into the headers and the data.

    Attributes:
        width: The number of columns in a row of data.
        body: The rows of data, less any of phase information.
        stray: The rows of totals below them.
        names, distances, recessive: The cells of the headers of locus names, map distances and recessive
            alleles. Each is empty if the file lacks it.
        header_row: The row that an error about those headers names.
        n_text: How many columns at the start are surely not calls. More may be leading columns.
        labels: The columns after those.
        id_column: The column of the ids: the first, unless populations stand in front of them.
        ids: That column's cell in each row of data.
    """

    def __init__(self, rows: Rows, params: Mainparams | None) -> None:
        phase_after = params.layout.rows_per_individual if params and params.has_phase else 0
        # Rows of phase are the shorter.
        self.width = int(rows.sizes().filled.max()) if phase_after else rows.usual_sizes().filled
        start = rows.find(lambda row: row.sizes().filled == self.width and _has_calls(row), len(rows))
        if start is None or self.width < 2:
            raise rows[-1].fault(
                "found no rows of alleles. A STRUCTURE row has an id, any other columns, then whole numbers."
            )
        self.body, self.stray = part_outer_rows(rows[start:])
        if phase_after:
            self.body = self.body.without(range(phase_after, len(self.body), phase_after + 1))

        self.header_row = rows[0]
        self.names: list[str] = []
        self.distances: list[str] = []
        self.recessive: list[str] = []
        for row in reversed(rows[:start]):
            self._sort_header(row)

        self.n_text = _count_text_columns(self.body)
        calls = slice(self.n_text, None)
        self._typed, self._text = Labels.read(self.body, self.width, calls, skip_empty=True, verbatim=True)
        self.labels = self._typed.merged()
        self.id_column = self._find_id_column()
        self.ids = self.column(self.id_column)

    def column(self, index: int) -> pl.Series:
        """A column of the rows of data, as it was typed."""
        return self._text[index] if index < self.n_text else self._typed.column(index - self.n_text)

    @property
    def names_every_column(self) -> bool:
        """Whether the header names the leading columns too, and not only the loci."""
        return len(self.names) == self.width

    def _sort_header(self, row: Row) -> None:
        """Keep a row as one of the headers, or ignore it as a title. Rows come from the data upwards."""
        tokens = row.tokens()
        is_sentence = len(tokens) == 1 and " " in tokens[0]
        could_be_header = any(0 <= self.width - ploidy * len(tokens) <= MAX_LEADING for ploidy in PLOIDIES)
        # The locus names are the top header, so anything above them is a title.
        if self.names or is_sentence or not could_be_header:
            if len(tokens) > 2 and _has_calls(row):
                raise row.ragged(len(tokens), self.width)
            return

        self.header_row = row
        has_repeats = len(set(tokens)) < len(tokens)
        is_numeric = all(map(NUMERIC.fullmatch, tokens))
        # By the format's rule, the first map distance is -1.
        if is_numeric and canonical(tokens[0]) == "-1" and not self.distances:
            self.distances = list(map(canonical, tokens))
        # Numbers that name loci would neither repeat nor be negative.
        elif is_numeric and (has_repeats or tokens[0].startswith("-")):
            self.recessive = list(map(canonical, tokens))
        # This is a damaged first row of the first individual.
        elif has_repeats and _has_calls(row) and tokens[0] == self.body[0].tokens()[0]:
            raise row.ragged(len(tokens), self.width)
        else:
            self.names = tokens

    def _find_id_column(self) -> int:
        if self.names_every_column and meaning(self.names[0]) == "population":
            return int(meaning(self.names[1]) == "individual")
        # An individual is in one population, so a second column with more values than the first is not that.
        return int(self.n_text > 1 and self.column(1).n_unique() >= 2 * self.column(0).n_unique())


def _is_call(cell: str) -> bool:
    """Whether a cell is a whole number, a base, or a missing call."""
    label = canonical(cell)
    return label in TEXT_MISSING or re.fullmatch("-?[0-9]+|[ACGT]", label) is not None


def _has_calls(row: Row) -> bool:
    """Whether a row is not a header, and at least half of its last cells are calls."""
    tokens = row.tokens()
    last_cells = tokens[len(tokens) // 2 :][-MAX_LEADING:]
    # In a very short row, the one call must be the last cell.
    if len(last_cells) <= 2:
        last_cells = tokens[-1:]
    return meaning(tokens[0]) != "individual" and sum(map(_is_call, last_cells)) >= len(last_cells) / 2


def _count_text_columns(body: Rows) -> int:
    """All columns up to the last that is mostly text. At least one column is left for calls."""
    # Splitting a long row is slow, and a wide file has calls at the end of its first cells too.
    sample = [list(filter(None, row.first_cells(4 * MAX_LEADING))) for row in body.spread()]
    alleles_are_bases = any(cell.upper() in "ACGT" for cells in sample for cell in cells[-2:])

    def is_text(cell: str) -> bool:
        # Where alleles are numbers, a letter is text even if it could be a base.
        return not _is_call(cell) or (not alleles_are_bases and cell.upper() in "ACGTN")

    columns = list(zip(*sample, strict=False))[:MAX_LEADING][:-1]
    texts = [at for at, cells in enumerate(columns) if sum(map(is_text, cells)) > len(cells) / 2]
    return max(texts, default=-1) + 1


def _run_lengths(values: pl.Series) -> NDArray[np.int64]:
    """The length of each run of equal values."""
    return values.rle().struct.field("len").to_numpy().astype(np.int64)


def _columns_per_locus(table: Table) -> int:
    """As the last headings show, such as "L1a L1b L2a L2b", or else 2 if the columns pair up, or else 1."""
    names = [name for name in table.names[-2 * max(PLOIDIES) :] if not describes_individuals(name)]
    groups = find_groups(dict(enumerate(names)))
    if groups and len(groups.starts) > 1 and groups.columns[-1] == len(names) - 1:
        return groups.size
    return 2 if columns_pair_up(table.labels.codes[:, USUAL_LEADING:]) else 1


def looks_like_structure(source: Source) -> bool:
    """Whether a file of unknown type has several rows, or two columns, for each call."""
    params = find_mainparams(source.path)
    try:
        table = Table(source.rows(spaced=True)[: 2 * SAMPLED_ROWS], params)
    except AdmixkError:
        return False
    if table.distances or (params and params.width == table.width) or _has_rows_of_alleles(table):
        return True
    # A header that is short or ends in a word is a title.
    is_header = len(table.names) > 2 and not table.names[-1].isalpha()
    if is_header and 0 <= table.width - 2 * len(table.names) <= MAX_USUAL_LEADING:
        return True
    return _columns_per_locus(table) == 2 and not _could_be_counts(table.labels, 1)


def _has_rows_of_alleles(table: Table) -> bool:
    """Whether each id is on several rows in turn, and is not rather a population or a contig."""
    runs = _run_lengths(table.ids)
    # The last id may have more rows than were read.
    n_rows = int(runs[:-1].min()) if len(runs) >= MIN_REPEATED_IDS else 1
    if not 1 < n_rows <= max(PLOIDIES) or _could_be_counts(table.labels, n_rows):
        return False
    second = table.column(1 - table.id_column)
    # Ids or positions follow a population or a contig.
    if second.is_unique().all():
        return False
    has_populations = len(set(zip(table.ids, second, strict=True))) == len(runs) > second.n_unique()
    names_only_loci = 0 < len(table.names) < table.width - 1
    return n_rows == 2 or has_populations or names_only_loci or "-9" in table.labels.names


def _could_be_counts(labels: Labels, n_rows: int) -> bool:
    """Whether the later columns could be counts, and not alleles in pairs of columns or in `n_rows` rows.

    Among counts, a 0 often stands beside another value. Among alleles up to 2, it would be the missing code
    and fill the whole call.
    """
    n_pairs = max(1, labels.codes.shape[1] // 4)
    later = replace(labels, codes=labels.codes[: len(labels.codes) // n_rows * n_rows, -2 * n_pairs :])
    # Where ids repeat, 0 and 1 alone are two alleles.
    if not later.used() <= COUNT_LABELS or (n_rows > 1 and "2" not in later.used()):
        return False
    layout = Layout(n_rows, 1, 0) if n_rows > 1 else Layout(1, min(2, later.codes.shape[1]), 0)
    return count_mixed(layout.arrange(later.where({"0"}))) > 0


def read_structure(
    source: Source,
    *,
    ploidy: int | None = None,
    one_row: bool | None = None,
    leading_columns: int | None = None,
    missing: str | None = None,
) -> Dataset:
    params = find_mainparams(source.path)
    table = Table(source.rows(spaced=True), params)
    notes: list[Note] = [*notes_on_stray_rows(table.stray)]
    if params and params.width != table.width:
        text = f"{params.path} does not describe this file's columns, and was not used."
        notes.append(Note("mainparams_unused", text))
        params = None
    if params:
        notes += _check_individuals(params, table.body)
        ploidy = ploidy or params.layout.ploidy
        one_row = params.layout.rows_per_individual == 1 if one_row is None else one_row
        leading_columns = params.layout.n_leading if leading_columns is None else leading_columns
        missing = params.missing if missing is None else missing
    table.labels.refuse_cut_ending()

    layout = _find_layout(table, ploidy, one_row, leading_columns)
    labels = replace(table.labels, codes=table.labels.codes[:, layout.n_leading - table.n_text :])
    copies = layout.arrange(labels.codes)
    written = labels.used() - TEXT_MISSING
    is_from_stacks_or_plink = source.all_rows[0].text.startswith("# Stacks") or source.suffix == ".strct_in"
    # Both write 0, so a -9 shows that somebody has recoded the file.
    if missing is None and is_from_stacks_or_plink and "-9" not in written:
        missing = "0"
    missing = infer_missing_code(labels, copies, written) if missing is None else canonical(missing)
    missing_labels = {*TEXT_MISSING, missing or ""}
    labels.refuse(
        [name for name in written - missing_labels if not _is_call(name)],
        "An allele is a whole number or a base. If this means a missing call, give it as --missing.",
    )
    calls, alleles = calls_from_copies(copies, labels.names, missing_labels, source.path)

    if not table.names and leading_columns is None:
        text = (
            f"With no header to go by, the loci were taken to start in column {layout.n_leading + 1}. If they"
            " do not, give --leading-columns."
        )
        notes.append(Note("first_locus_guessed", text))
    if set(table.recessive) - missing_labels:
        text = "The row of recessive alleles was not used: calls are read as codominant."
        notes.append(Note("recessive_alleles_unused", text))
    individuals, has_ids = _individuals(table, layout, params)
    loci = _loci(table, layout, alleles)
    rows = "one row" if layout.rows_per_individual == 1 else f"{layout.rows_per_individual} rows"
    description = (
        f"STRUCTURE ({rows} per individual, ploidy {layout.ploidy},"
        f" {counted(layout.n_leading, 'leading column')}, missing code {missing or 'none'};"
        f" from {'mainparams' if params else 'the data'})"
    )
    return Dataset(calls, individuals, loci, layout=description, remarks=tuple(notes), has_ids=has_ids)


def _check_individuals(params: Mainparams, body: Rows) -> list[Note]:
    """A note if the number of individuals is not NUMINDS, or an error if this is the INFILE."""
    found = len(body) / params.layout.rows_per_individual
    if params.n_individuals in (0, found):
        return []
    text = f"{params.path} promises {params.n_individuals:,} individuals, and the file has {found:g}."
    if params.infile == body.path.name:
        raise body[-1].fault(f"{text} Correct NUMINDS, or copy the file again if it is truncated.")
    return [Note("mainparams_miscounts", text)]


def _find_layout(table: Table, ploidy: int | None, one_row: bool | None, n_leading: int | None) -> Layout:
    """The layout that the settings give, with whatever they leave open taken from the header or the data."""
    n_rows = _rows_per_individual(table, ploidy, one_row, has_ids=n_leading != 0)
    if _is_title(table, 1 if n_rows > 1 else ploidy, n_leading):
        table.names = []
    n_columns = 1 if n_rows > 1 else ploidy or _ploidy_in_one_row(table, n_leading)
    if n_leading is None:
        n_leading = _count_leading(table, n_rows, n_columns)
        could_be_locus = table.n_text == 0 and table.ids.n_unique() < len(table.ids) / n_rows / 2
        if could_be_locus and n_leading > (USUAL_LEADING if table.names else 0):
            raise table.body[0].fault(
                "the first column repeats too often to be ids. Give --leading-columns, which is 0 if the loci"
                " start there."
            )

    # Coordinates after the loci would be read as alleles. One letter could name a locus, but not X and Y.
    others = list(filter(describes_individuals, table.names[n_leading:][-MAX_LEADING:]))
    if table.names_every_column and len("".join(others)) > 1:
        raise table.header_row.fault(
            f"{listing(others)} cannot stand among or after the loci of a STRUCTURE file. Give --format"
            " alleles, which allows that."
        )
    n_loci, n_spare = divmod(table.width - n_leading, n_columns)
    if n_spare or n_loci < 1 or n_leading < table.n_text:
        raise table.body[0].fault(
            f"{table.width} columns, {table.n_text} of them text, do not make {n_leading} leading ones and"
            f" whole loci of {n_columns} each. Check --leading-columns and --ploidy."
        )
    if len(table.names) not in (0, n_loci, n_loci * n_columns, table.width):
        raise table.header_row.fault(
            f"this header names {len(table.names)} loci, but the rows have {n_loci}. Correct it, or give"
            " --leading-columns."
        )
    return Layout(n_rows, n_columns, n_leading)


def _is_title(table: Table, columns_per_locus: int | None, n_leading: int | None) -> bool:
    """Whether the names are a few words that, as loci, would not leave STRUCTURE's leading columns."""
    names = table.names
    if (
        table.names_every_column
        or len(names) > MAX_TITLE_WORDS
        or sum(map(str.isalpha, names)) < len(names) / 2
    ):
        return False
    # A sentence fits some high ploidy by chance, so only names such as Adh and Pgi may show one.
    are_genes = all(name.isalpha() and not name.islower() for name in names)
    ploidies = PLOIDIES if are_genes and not columns_per_locus else (1, columns_per_locus or 2)
    left_over = {table.width - ploidy * len(names) for ploidy in ploidies}
    usual = range(table.n_text, max(table.n_text, MAX_USUAL_LEADING) + 1)
    return left_over.isdisjoint(usual if n_leading is None else [n_leading])


def _rows_per_individual(table: Table, ploidy: int | None, one_row: bool | None, has_ids: bool) -> int:
    runs = _run_lengths(table.ids)
    usual_run = commonest(runs.tolist())
    if one_row or ploidy == 1 or (one_row is None and usual_run == 1):
        return 1
    if one_row is None and ploidy is None:
        # Runs of 2 and 4 may be diploids of which two share an id, or a mixture of ploidies.
        has_multiples = (runs % usual_run == 0).all() and (runs != usual_run).any()
        # Populations of one size repeat as evenly as the ids of polyploids do.
        are_populations = usual_run > max(PLOIDIES) or (usual_run > 2 and _columns_per_locus(table) > 1)
        heading = table.names[table.id_column] if table.names_every_column else ""
        if has_multiples or are_populations or meaning(heading) == "population":
            raise table.body[0].fault(
                f"the first column repeats for up to {runs.max()} rows, and may hold populations and not ids."
                " If each row is an individual, give --one-row. If not, give --ploidy with --no-one-row."
            )
    n_rows = ploidy or max(2, usual_run)

    # Each run of an id must end with an individual. Without repeated ids, only the total can be checked.
    ends = np.cumsum(runs) if has_ids and runs.max() > 1 else np.array([len(table.ids)])
    for end in ends[ends % n_rows > 0][:1].tolist():
        raise table.body[end - 1].fault(
            f"{table.ids[end - 1]!r} does not have {n_rows} rows like the others. A row is lost or "
            "mislabelled: correct it, or give --ploidy with --one-row or --no-one-row."
        )
    return n_rows


def _ploidy_in_one_row(table: Table, n_leading: int | None) -> int:
    """From the room that the named loci leave for leading columns, or else from the columns' likeness."""
    allowed = range(table.n_text, MAX_LEADING + 1) if n_leading is None else [n_leading]
    left_over = {ploidy: table.width - ploidy * len(table.names) for ploidy in PLOIDIES[1:]}
    fitting = [ploidy for ploidy, n_left in left_over.items() if table.names and n_left in allowed]
    if len(fitting) == 1 or (fitting and left_over[fitting[-1]] <= USUAL_LEADING):
        return fitting[-1]
    if (n_columns := _columns_per_locus(table)) > 1:
        return n_columns
    # The two rows of a diploid may have ids that differ in a suffix, as in ind1_a and ind1_b.
    rows_pair_up = (_run_lengths(table.ids.str.replace(r"(?i)[._-]?[012ab]$", "")) == 2).all()
    has_ids = table.n_text > 0 or not table.names_every_column or describes_individuals(table.names[0])
    if table.names and has_ids and not rows_pair_up:
        return 1
    raise table.body[0].fault(
        "no label repeats on the next row, and the file does not show its ploidy. Give --ploidy, and "
        "--no-one-row if an individual takes several rows (ploidy= and one_row= in Python)."
    )


def _count_leading(table: Table, rows_per_individual: int, columns_per_locus: int) -> int:
    """The columns that a header's loci leave over, or else the id and those that do not behave like loci."""
    if table.names_every_column:
        return table.n_text + len(list(takewhile(describes_individuals, table.names[table.n_text :])))
    if n_headings := len(table.names or table.distances or table.recessive):
        # Some programs name each of a locus's columns.
        for n_columns in (n_headings * columns_per_locus, n_headings):
            if table.width - n_columns >= table.n_text:
                return table.width - n_columns
        raise table.header_row.fault(
            f"this header names {n_headings} loci, which does not fit rows of {table.width} columns."
            " Correct it."
        )
    n_leading = max(table.n_text, 1)
    codes = table.labels.codes[:, n_leading - table.n_text :][:, : 2 * SAMPLED_LOCI]
    codes = codes.reshape(-1, rows_per_individual, codes.shape[1])
    n_leading += _count_columns_unlike_loci(codes, table.labels.names)
    # A column that is left over from whole loci must be a leading one too.
    return n_leading + (table.width - n_leading) % columns_per_locus


def _count_columns_unlike_loci(codes: NDArray[np.int16], names: list[str]) -> int:
    """How many columns at the start are not loci. `codes` are individuals x rows x columns of `names`."""
    n_individuals, _, n_columns = codes.shape
    has_heterozygotes = (codes[:, 1:] != codes[:, :1]).any(axis=(0, 1))
    is_constant = (codes == codes[:1, :1]).all(axis=(0, 1))
    # The columns from the first heterozygote on, or else after STRUCTURE's own, show what a locus is like.
    first_sure = int(has_heterozygotes.argmax())
    if not has_heterozygotes.any():
        first_sure = min(len(LEADING_COLUMNS) - 1, n_columns // 2)
    alleles = {names[code] for code in _core.used_codes(codes.reshape(-1, n_columns)[:, first_sure:])}
    smallest_allele = min((int(name) for name in alleles if name.isdecimal() and name != "0"), default=0)
    loci_have_heterozygotes = (
        bool((~has_heterozygotes & ~is_constant)[first_sure:].mean() < MAX_SHARE_WITHOUT_HETEROZYGOTES)
        and n_individuals >= MIN_INDIVIDUALS_TO_SHOW_HETEROZYGOTES
    )

    def is_leading(index: int) -> bool:
        column = pl.Series(names).gather(codes[:, 0, index])
        values = set(column.unique())
        # Missing values show a locus, unless it varies without a heterozygote where the other loci have some.
        known = values - {*TEXT_MISSING, "-9"}
        if known != values:
            return len(known) > 1 and loci_have_heterozygotes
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
        is_sorted = len(_run_lengths(column)) == len(values)
        has_large_groups = n_individuals > MIN_MEAN_POPULATION_SIZE * len(values)
        return (is_sorted and has_large_groups) or loci_have_heterozygotes

    return len(list(takewhile(is_leading, range(min(first_sure, MAX_LEADING)))))


def _individuals(table: Table, layout: Layout, params: Mainparams | None) -> tuple[pl.DataFrame, bool]:
    """The leading columns as the table of individuals, and whether they hold ids."""
    if params and params.layout.n_leading == layout.n_leading:
        headings = params.headings
    elif table.names_every_column:
        headings = table.names
    else:
        headings = ["population", "individual"] if table.id_column else ["individual", "population"]
    names = with_ids_named(padded(headings, layout.n_leading))
    step = layout.rows_per_individual
    leading = pl.DataFrame({name: table.column(at).gather_every(step) for at, name in enumerate(names)})
    if "individual" in names:
        return leading, True
    return numbered_individuals(len(table.body) // step).hstack(leading.get_columns()), False


def _loci(table: Table, layout: Layout, alleles: pl.Series) -> pl.DataFrame:
    n_loci = len(alleles)
    columns = {"alleles": alleles}
    names = table.names[layout.n_leading :] if table.names_every_column else table.names
    if names:
        columns["locus"] = pl.Series(names[:: len(names) // n_loci])
    if len(table.distances) == n_loci:
        # A negative distance starts a new linkage group. The unit is unknown, so no positions are kept.
        distances = pl.Series(table.distances).cast(pl.Float64, strict=False).fill_null(-1).to_numpy()
        columns["contig"] = pl.Series(np.cumsum(distances < 0)).cast(pl.String)
    return locus_table(n_loci, **columns)


FORMAT = Format(
    "structure",
    read_structure,
    suffixes=(".str", ".stru", ".structure", ".strct_in", ".ustr"),
    recognises=looks_like_structure,
)
