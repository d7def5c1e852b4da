"""STRUCTURE's input format, which does not describe itself, and the `mainparams` that may lie beside it.

The layout comes from the options, then from a `mainparams` file beside the data, then from the
data. Where the data allow two readings, the error names the option that settles it.

`structure_layout` sorts the rows, and finds the layout.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, listing
from admixk.io.columns import describes_individuals, with_ids_named
from admixk.io.dataset import Dataset, locus_table, numbered_individuals
from admixk.io.formats import Format, structure_layout
from admixk.io.formats.structure_layout import MAX_LEADING, TEXT_MISSING, Layout, Settings, Table, is_call
from admixk.io.text.labels import Labels, calls_from_copies, canonical
from admixk.io.text.missing import count_mixed, infer_missing_code
from admixk.io.text.rows import Rows, Source, padded, read_text
from admixk.io.text.table import notes_on_stray_rows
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
# It keeps an absurd EXTRACOLS from filling the memory.
MAX_EXTRA_COLUMNS = 1000
# The labels in a table of diploid counts, which must not be taken for a STRUCTURE file.
COUNT_LABELS = {*TEXT_MISSING, "0", "1", "2", "9", "-9", "-1"}
# A first column of sorted counts repeats too, but has only three values.
MIN_REPEATED_IDS = 4
# In a file of unknown type, a header that leaves more columns over is too weak a sign.
MAX_LEADING_TO_RECOGNISE = 6
# To bound the cost: enough rows for eight individuals of the highest likely ploidy.
ROWS_TO_RECOGNISE = 130
# A line of more different words than this is a header, not a title.
MAX_TITLE_WORDS = 20


class Mainparams(NamedTuple):
    path: Path
    values: dict[str, str]

    def number(self, name: str, default: int = 0) -> int:
        text = self.values.get(name, "")
        return int(text) if re.fullmatch("[0-9]{1,9}", text) else default

    @property
    def headings(self) -> list[str]:
        """A heading for each leading column. Those of the extra columns are empty."""
        named = [heading for switch, heading in LEADING_COLUMNS.items() if self.number(switch)]
        n_extra = min(self.number("EXTRACOLS"), MAX_EXTRA_COLUMNS)
        return named + [""] * n_extra

    @property
    def ploidy(self) -> int:
        return min(max(self.number("PLOIDY", 2), 1), _core.MAX_PLOIDY)

    @property
    def rows_per_individual(self) -> int:
        return 1 if self.number("ONEROWPERIND") else self.ploidy

    @property
    def settings(self) -> Settings:
        return Settings(
            ploidy=self.ploidy,
            one_row=self.rows_per_individual == 1,
            leading_columns=len(self.headings),
            missing=self.values.get("MISSING"),
        )

    @property
    def phase_rows_after(self) -> int:
        """How many rows of calls come before each row of phase information, or 0 if there are none."""
        return self.rows_per_individual if self.number("PHASEINFO") else 0

    def fits(self, width: int) -> bool:
        """Whether these settings describe rows of this many columns."""
        columns_per_locus = self.ploidy // self.rows_per_individual
        return width == len(self.headings) + self.number("NUMLOCI") * columns_per_locus

    def check_rows(self, body: Rows) -> list[Note]:
        """A note if the number of individuals is not NUMINDS, or an error if this is the INFILE."""
        promised = self.number("NUMINDS")
        found = len(body) / self.rows_per_individual
        if promised in (0, found):
            return []
        note = Note(
            "mainparams_miscounts",
            f"{self.path} promises {promised:,} individuals, and the file has {found:g}.",
        )
        infile_name = re.split(r"[/\\]", self.values.get("INFILE", ""))[-1]
        if infile_name == body.path.name:
            raise body[-1].fault(f"{note.text} Correct NUMINDS, or copy the file again if it is truncated.")
        return [note]


def find(data: Path) -> Mainparams | None:
    """The settings that lie beside a data file, if any do."""
    for name in ("mainparams", "mainparams.txt"):
        path = data.with_name(name)
        if path.is_file() and path != data:
            definitions = DEFINITION.findall(read_text(path))
            if not definitions:
                raise AdmixkError(f"{path} has no #define lines. Restore it, or move it away from the data.")
            return Mainparams(path, {key: value.split("//")[0] for key, value in definitions})
    return None


def looks_like_structure(source: Source) -> bool:
    """Whether a file of unknown type has several rows, or two columns, for each call."""
    params = find(source.path)
    try:
        table = Table(source, params.phase_rows_after if params else 0, ROWS_TO_RECOGNISE)
    except AdmixkError:
        return False
    if (
        (_ids_repeat(table) and _runs_are_individuals(table))
        or _names_half_the_columns(table)
        or table.distances
    ):
        return True
    if params and params.fits(table.width):
        return True
    return structure_layout.has_two_columns_per_locus(table) and not _could_be_counts(table.labels)


def _ids_repeat(table: Table) -> bool:
    """Whether every id is on several rows in turn, and on few enough to be one individual."""
    n_ids = len(set(table.ids))
    # The last id may have more rows than were read.
    return (
        n_ids >= MIN_REPEATED_IDS
        and structure_layout.run_lengths(table.ids)[:-1].min() > 1
        and len(table.ids) // n_ids <= structure_layout.MAX_ROWS_PER_INDIVIDUAL
    )


def _runs_are_individuals(table: Table) -> bool:
    """Whether the rows with one id seem to be an individual's, and not a population's or a contig's."""
    n_rows = int(structure_layout.run_lengths(table.ids)[:-1].min())
    has_counts = {"0", "1", "2"} <= set(table.labels.names) and set(table.labels.names) <= COUNT_LABELS
    if table.id_column == 0 and table.width > 2:
        second = table.column(1)
        n_ids = len(set(table.ids))
        is_constant_in_runs = len(set(zip(table.ids, second, strict=True))) == n_ids
        # A population follows the id.
        if is_constant_in_runs and len(set(second)) < n_ids and not has_counts:
            return True
        # Ids or positions follow a population or a contig.
        if len(set(second)) > n_ids * (n_rows + 1) / 2:
            return False
    if has_counts and not _zero_fills_runs(table, n_rows):
        return False
    names_only_loci = bool(table.names) and table.width - len(table.names) > 1
    return n_rows == 2 or names_only_loci or ("-9" in table.labels.names and not has_counts)


def _zero_fills_runs(table: Table, n_rows: int) -> bool:
    """Whether 0 is in all of an id's rows or in none, as a missing code is and a count is not."""
    codes = table.labels.codes[: len(table.ids) // n_rows * n_rows]
    is_zero = (codes == table.labels.names.index("0")).reshape(-1, n_rows, codes.shape[1])
    return not count_mixed(is_zero.swapaxes(1, 2))


def _names_half_the_columns(table: Table) -> bool:
    """Whether the header has a name for every two columns. One that is short or ends in a word is a title."""
    if len(table.names) <= 2 or table.names[-1].isalpha():
        return False
    n_leading = table.width - 2 * len(table.names)
    return 0 <= n_leading <= MAX_LEADING_TO_RECOGNISE


def _could_be_counts(labels: Labels) -> bool:
    """Whether columns that pair up could be counts all the same.

    Among counts, a 0 often stands beside another value. Among alleles up to 2, it would be the missing code
    and fill both columns of a locus.
    """
    n_pairs = max(1, labels.codes.shape[1] // 4)
    second_half = replace(labels, codes=labels.codes[:, -2 * n_pairs :])
    if not second_half.used() <= COUNT_LABELS:
        return False
    is_zero = second_half.where({"0"})
    return bool((is_zero[:, ::2] != is_zero[:, 1::2]).any())


def read_structure(
    source: Source,
    *,
    ploidy: int | None = None,
    one_row: bool | None = None,
    leading_columns: int | None = None,
    missing: str | None = None,
) -> Dataset:
    given = Settings(ploidy, one_row, leading_columns, missing)
    params = find(source.path)
    table = Table(source, params.phase_rows_after if params else 0)
    notes: list[Note] = [*notes_on_stray_rows(table.stray)]
    if params and not params.fits(table.width):
        text = f"{params.path} does not describe this file's columns, and was not used."
        notes.append(Note("mainparams_unused", text))
        params = None
    if params:
        given = given.completed_by(params.settings)
        notes += params.check_rows(table.body)
    table.labels.refuse_cut_ending()

    layout = _find_layout(table, given)
    _refuse_columns_after_loci(table, layout)
    labels = replace(table.labels, codes=table.labels.codes[:, layout.n_leading - table.n_text :])
    copies = _arrange_copies(labels.codes, layout)
    missing_code = _stated_missing_code(source, table, given)
    written = labels.used() - TEXT_MISSING
    if missing_code is None:
        missing_code = infer_missing_code(labels, copies, written)
    missing_labels = {*TEXT_MISSING, missing_code or ""}
    labels.refuse(
        [name for name in written - missing_labels if not is_call(name)],
        "An allele is a whole number or a base. If this means a missing call, give it as --missing.",
    )
    calls, alleles = calls_from_copies(copies, labels.names, missing_labels, source.path)

    if not table.names and given.leading_columns is None:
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
    description = _describe(layout, missing_code, from_mainparams=params is not None)
    return Dataset(calls, individuals, loci, layout=description, remarks=tuple(notes), has_ids=has_ids)


def _find_layout(table: Table, given: Settings) -> Layout:
    """`find_layout`. A header that does not fit is dropped from the table, if it could be a title."""
    try:
        return structure_layout.find_layout(table, given)
    except structure_layout.UnfitHeader as error:
        has_other_headers = table.distances or table.recessive
        has_words = any(name.isalpha() for name in table.names)
        if has_other_headers or not has_words or len(set(table.names)) > MAX_TITLE_WORDS:
            raise (table.header_row or table.body[0]).fault(str(error)) from error
    table.names = []
    return structure_layout.find_layout(table, given)


def _refuse_columns_after_loci(table: Table, layout: Layout) -> None:
    """STRUCTURE has nothing after the loci, so coordinates there would be read as alleles."""
    names = table.names[layout.n_leading :] if table.names_every_column else []
    # One letter could name a locus, but not both X and Y.
    others = [name for name in names[-MAX_LEADING:] if describes_individuals(name)]
    if table.header_row and len("".join(others)) > 1:
        raise table.header_row.fault(
            f"{listing(others)} cannot stand among or after the loci of a STRUCTURE file. Give --format"
            " alleles, which allows that."
        )


def _arrange_copies(codes: NDArray[np.int16], layout: Layout) -> NDArray[np.int16]:
    """The rows and columns of calls as individuals x loci x ploidy."""
    n_individuals = len(codes) // layout.rows_per_individual
    if layout.rows_per_individual == 1:
        return codes.reshape(n_individuals, -1, layout.ploidy)
    return codes.reshape(n_individuals, layout.ploidy, -1).transpose(0, 2, 1)


def _stated_missing_code(source: Source, table: Table, given: Settings) -> str | None:
    """The missing code, if the settings give it or the file comes from a program that has a fixed one."""
    if given.missing is not None:
        return canonical(given.missing)
    is_from_stacks_or_plink = source.all_rows[0].text.startswith("# Stacks") or source.suffix == ".strct_in"
    # Both write 0, so a -9 shows that somebody has recoded the file.
    if is_from_stacks_or_plink and "-9" not in table.labels.names:
        return "0"
    return None


def _individuals(table: Table, layout: Layout, params: Mainparams | None) -> tuple[pl.DataFrame, bool]:
    """The leading columns as the table of individuals, and whether they hold ids."""
    if params and len(params.headings) == layout.n_leading:
        headings = params.headings
    elif table.names_every_column:
        headings = table.names[: layout.n_leading]
    else:
        headings = padded(
            ["population", "individual"] if table.id_column else ["individual", "population"],
            layout.n_leading,
        )
    names = with_ids_named(headings)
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
        names_per_locus = len(names) // n_loci
        columns["locus"] = pl.Series(names[::names_per_locus])
    if len(table.distances) == n_loci:
        # A negative distance starts a new linkage group. The unit is unknown, so no positions are kept.
        distances = pl.Series(table.distances).cast(pl.Float64, strict=False).fill_null(-1).to_numpy()
        columns["contig"] = pl.Series(np.cumsum(distances < 0)).cast(pl.String)
    return locus_table(n_loci, **columns)


def _describe(layout: Layout, missing_code: str | None, from_mainparams: bool) -> str:
    rows = "one row" if layout.rows_per_individual == 1 else f"{layout.rows_per_individual} rows"
    columns = "leading column" if layout.n_leading == 1 else "leading columns"
    basis = "from mainparams" if from_mainparams else "from the data"
    return (
        f"STRUCTURE ({rows} per individual, ploidy {layout.ploidy}, {layout.n_leading} {columns}, "
        f"missing code {missing_code or 'none'}; {basis})"
    )


FORMAT = Format(
    "structure",
    read_structure,
    suffixes=(".str", ".stru", ".structure", ".strct_in", ".ustr"),
    recognises=looks_like_structure,
)
