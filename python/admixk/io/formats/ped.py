"""PLINK's text `.ped`, with its `.map`: a row for each individual, with two alleles at each locus."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import Dataset, locus_table, numbered_individuals
from admixk.io.formats import Format
from admixk.io.formats.plink import (
    N_PEDIGREE_COLUMNS,
    PEDIGREE,
    SEX_CODES,
    SEX_COLUMN,
    is_pedigree_header,
    without_negative_positions,
)
from admixk.io.text.labels import NO_CALL, Labels, canonical, look_up
from admixk.io.text.long_files import WIDTH, column, read_sites
from admixk.io.text.non_data_rows import notes_on_stray_rows
from admixk.io.text.rows import MAX_TITLE_LINES, Row, Source, commonest
from admixk.notes import Note

# Missing in every file. PLINK's own code, 0, is an allele in some.
MISSING_CODES = frozenset({*NO_CALL, "N", "-1", "-9", "-99", "-999"})
# What people give to `--output-missing-genotype`, or other programs write. Any of them could be an allele.
NUMERIC_CODES = ("9", "99", "999")
LETTER_CODES = ("X", "U", "*")
# The digits that stand for a SNP's alleles.
SNP_DIGITS = frozenset("01234")
# A judgement: so many loci show whether a label is a third one at loci that otherwise have two.
SAMPLED_LOCI = 500
# A judgement: SNPs have at most four alleles and a few codes. With more labels, rare ones are true alleles.
MAX_SNP_LABELS = 8
# A judgement: a label that is no known code needs this many loci at which it behaves like one.
MIN_LOCI_WITH_CODE = 5
# A judgement: where more calls than this are heterozygous, a true allele would pair with others too.
MIN_HETEROZYGOSITY = 0.2
# A judgement: half-called genotypes are rare, so if 0 is half of more calls than this, it may be an allele.
MAX_HALF_CALLED_SHARE = 0.1


def calls_from_pairs(
    labels: Labels, copies: NDArray[np.int16], missing: str | None
) -> tuple[_core.Calls, pl.Series, tuple[Note, ...]]:
    """Calls, each locus's alleles and any notes, from the codes arranged as individuals x loci x 2."""
    pairs = _Pairs(copies, labels.names, labels.rows[0].path)
    codes = set(MISSING_CODES)
    notes: list[Note] = []
    # A dash that ever pairs with another allele is a deletion. Otherwise it is a missing call.
    if "-" in pairs.names and not pairs.n_mixed("-"):
        codes.add("-")
    if missing is not None:
        codes.add(canonical(missing))
    elif inferred := pairs.find_missing_code(codes):
        codes.add(inferred)
        text = (
            f"{inferred} was read as the missing code, as it never pairs with an allele. If it is one, give"
            " --missing=0."
        )
        notes.append(Note("missing_code_inferred", text))
    if "0" not in codes and pairs.is_zero_an_allele(codes, is_code_given=missing is not None):
        if missing is None:
            text = (
                "The alleles are 0 and 1, so 0 was not read as missing. If it is missing, give --missing=0."
            )
            notes.append(Note("zero_is_allele", text))
    else:
        codes.add("0")
    return *labels.calls(copies, codes), tuple(notes)


class _Pairs(NamedTuple):
    """Individuals x loci x 2 indices into `names`, asked what their labels mean."""

    copies: NDArray[np.int16]
    names: list[str]
    path: Path

    def n_mixed(self, label: str) -> int:
        """The number of calls of which this label is just one half."""
        is_label = self.copies == self.names.index(label)
        return int(np.count_nonzero(is_label[..., 0] != is_label[..., 1]))

    def find_missing_code(self, known_codes: Collection[str]) -> str | None:
        """A label that never pairs with another, and that is unlike the alleles or one too many for SNPs."""
        labels = set(self.names) - set(known_codes)
        for code in NUMERIC_CODES:
            if code in labels and not self.n_mixed(code) and self._is_unlike_alleles(code, labels - {code}):
                return code
        return self._find_third_label(labels)

    def _is_unlike_alleles(self, code: str, others: set[str]) -> bool:
        """Among letters, or the digits that stand for them, 9 is no allele. Among repeat counts it may be."""
        numbers = set(filter(str.isdigit, others))
        if code == NUMERIC_CODES[-1] or numbers <= SNP_DIGITS:
            return True
        n_loci = np.count_nonzero((self.copies[..., 0] == self.names.index(code)).any(axis=0))
        heterozygosity = np.mean(self.copies[..., 0] != self.copies[..., 1])
        return bool(n_loci >= MIN_LOCI_WITH_CODE and heterozygosity > MIN_HETEROZYGOSITY)

    def _find_third_label(self, labels: set[str]) -> str | None:
        if len(labels) > MAX_SNP_LABELS or labels <= set("012ACGT"):
            return None
        step = max(1, self.copies.shape[1] // SAMPLED_LOCI)
        sample = self.copies[:, ::step]
        has = {label: (sample == self.names.index(label)).any(axis=(0, 2)) for label in labels}
        # With `--recode 01`, 0 is one of the two alleles.
        if not {"0", "1"} <= labels or len(labels) > 3 or "2" in labels:
            has.pop("0", None)
        n_labels = np.sum(list(has.values()), axis=0)
        for label in sorted(has.keys() - set("012ACGT")):
            is_all_else_biallelic = (n_labels - has[label] <= 2).all()
            if not is_all_else_biallelic or self.n_mixed(label):
                continue
            n_loci_as_third = np.count_nonzero(n_labels > 2)
            if label in LETTER_CODES and n_loci_as_third and "0" not in has:
                return label
            if n_loci_as_third >= MIN_LOCI_WITH_CODE:
                raise AdmixkError(
                    f"{self.path}: {label} never pairs with another allele, and the loci have two others. If"
                    f" it is the missing code, give --missing={label}. If it is an allele, give --missing=0."
                )
        return None

    def is_zero_an_allele(self, missing_codes: Collection[str], is_code_given: bool) -> bool:
        """Whether alleles are numbered from 0, as `--recode 01` does."""
        alleles = set(self.names) - set(missing_codes)
        if alleles == {"0", "1"}:
            return True
        if not {"0", "1"} <= alleles or not all(allele.isdigit() for allele in alleles):
            return False
        n_mixed = self.n_mixed("0")
        if is_code_given:
            return n_mixed > 0
        if n_mixed > MAX_HALF_CALLED_SHARE * self.copies[..., 0].size:
            raise AdmixkError(
                f"{self.path}: 0 pairs with another allele in {n_mixed:,} calls, so it may be an allele. If"
                " so, give the missing code, such as --missing=-9. If 0 is missing, give --missing=0."
            )
        return False


# How many rows, and cells from the end of a row, show the layout. Each is a judgement, to bound the cost.
SAMPLED_ROWS = 20
SAMPLED_CELLS = 1000
# A judgement: so many cells hold the columns before the calls, even with empty cells between them.
FIRST_CELLS = 32
# A call in one cell: AG as `--recode compound-genotypes` writes it, or with a mark between the alleles.
COMPOUND_CALL = re.compile(r"([^ /|:]+)[ /|:]+([^ /|:]+)|([^ /|:])([^ /|:])")


class Layout(NamedTuple):
    """The rows of a file, less any titles. Each has `n_leading` columns, and then `n_calls` calls."""

    rows: list[Row]
    n_leading: int
    n_calls: int
    is_compound: bool


def find_layouts(rows: list[Row], n_calls: int, is_data: Callable[[Row], bool]) -> list[Layout]:
    """Each way to split the rows, of which the caller takes one that has the right leading columns.

    The last is the plain one, with two columns for each call, whether or not the rows are long enough.

    Args:
        is_data: Whether a row starts as those of the format do, and so cannot be a title.
    """
    separators = [rows[-1].separator]
    if separators[0] in (None, "\t"):
        # PLINK mixes tabs and spaces freely, but a name in a file with tabs may hold a space.
        separators = [None, "\t"]
    layouts = []
    for separator in reversed(separators):
        sample = [replace(row, separator=separator) for row in rows[-SAMPLED_ROWS:]]
        width = commonest([row.sizes()[2] for row in sample])
        if width <= n_calls and separator != separators[0]:
            continue
        split = rows if separator == rows[-1].separator else [replace(r, separator=separator) for r in rows]
        body = _without_titles(split, width, is_data)
        if _are_compound(body[-1].tokens()[-min(n_calls, SAMPLED_CELLS) :]):
            layouts.append(Layout(body, width - n_calls, n_calls, is_compound=True))
        layouts.append(Layout(body, width - 2 * n_calls, n_calls, is_compound=False))
    return layouts


def first_tokens(row: Row) -> list[str]:
    """The first cells that are not empty, at little cost however long the row is."""
    return [cell for cell in row.first_cells(FIRST_CELLS) if cell]


def _are_compound(cells: list[str]) -> bool:
    """A spreadsheet turns the missing call 00 into 0, so some cells may be shorter."""
    called = [cell for cell in cells if cell.upper() not in {*MISSING_CODES, "0", "-"}]
    return bool(called) and all(map(COMPOUND_CALL.fullmatch, called))


def _without_titles(rows: list[Row], width: int, is_data: Callable[[Row], bool]) -> list[Row]:
    """A title or header is a first row that neither starts as data do, nor is mostly the last row's calls."""
    if is_data(rows[0]):
        return rows
    last_rows = rows[MAX_TITLE_LINES:][-2:] or rows[-1:]
    known = {cell.upper() for row in last_rows for cell in set(row.tokens())}
    for index, row in enumerate(rows[: min(MAX_TITLE_LINES, len(rows) - 1)]):
        cells = [cell.upper() for cell in row.tokens()[-SAMPLED_CELLS:]]
        is_like_calls = sum(cell in known for cell in cells) > len(cells) / 2
        ends_in_allele = row.sizes()[2] == width and re.fullmatch(r"[ACGT0-9/ ]+|.", cells[-1])
        if is_data(row) or is_like_calls or ends_in_allele:
            return rows[index:]
    return rows[min(MAX_TITLE_LINES, len(rows) - 1) :]


def read_pairs(layouts: list[Layout]) -> tuple[Layout, Labels, list[pl.Series]]:
    """The last of the layouts that fits every row, its alleles in two columns a call, and leading columns.

    White space comes last, as it is how PLINK itself splits. Tabs alone let a few names hold spaces.
    """
    errors = []
    for layout in reversed(layouts):
        try:
            return layout, *_read_layout(layout)
        except AdmixkError as error:
            errors.append(error)
    raise errors[0]


def _read_layout(layout: Layout) -> tuple[Labels, list[pl.Series]]:
    rows, n_leading, n_calls, is_compound = layout
    width = n_leading + (n_calls if is_compound else 2 * n_calls)
    labels, leading = Labels.read_long(
        rows, width, slice(n_leading, None), skip_empty=True, verbatim=is_compound
    )
    return _split_compound(labels) if is_compound else labels, leading


def _split_compound(labels: Labels) -> Labels:
    pairs = {name: _alleles_of(name) for name in labels.names}
    labels.refuse([name for name, pair in pairs.items() if not pair], "A call is two alleles, such as AG.")
    names = sorted({allele for pair in pairs.values() for allele in pair})
    number_of = {name: number for number, name in enumerate(names)}
    numbers = np.array([[number_of[allele] for allele in pair] for pair in pairs.values()], np.int32)
    # Both alleles' codes are looked up at once, as the two halves of one number.
    both = numbers.astype(np.int16).view(np.int32).ravel()
    codes = np.ascontiguousarray(look_up(both, labels.codes)).view(np.int16)
    return Labels(codes, names, labels.rows)


def _alleles_of(call: str) -> list[str]:
    if call.upper() in {*MISSING_CODES, "0", "-"}:
        return [canonical(call)] * 2
    match = COMPOUND_CALL.fullmatch(call)
    return [canonical(allele) for allele in match.groups() if allele] if match else []


def read_ped(source: Source, *, missing: str | None = None, leading_columns: int | None = None) -> Dataset:
    map_path = source.companion(".map", ".pedsnp")
    sites = read_sites(
        map_path,
        range(3, 7),
        "contig, id, centimorgans, position",
        # The centimorgans may be absent. EIGENSOFT adds both alleles, which PLINK ignores.
        position=pl.when(WIDTH.eq(3)).then(column(2)).otherwise(column(3)),
        complete=(4, 6),
        locus=column(1),
        contig=column(0),
    )
    n_loci = len(sites)
    rows, notes = _without_comments(source.rows())
    layout, labels, leading = read_pairs(_fitting(find_layouts(rows, n_loci, _is_pedigree), leading_columns))
    if source.ends_in_mid_line and len(layout.rows) > 1:
        labels.refuse_cut_ending()
    calls, alleles, code_notes = calls_from_pairs(labels, labels.codes.reshape(-1, n_loci, 2), missing)
    # What passed for a title may be all that is left of the first individual.
    notes += code_notes + notes_on_stray_rows(rows[: -len(layout.rows)])

    individuals = _individuals(leading) if leading else numbered_individuals(calls.n_individuals)
    if 0 < len(leading) < N_PEDIGREE_COLUMNS:
        id_column = 2 if "family" in individuals else 1
        text = (
            f"The .ped has {counted(len(leading), 'column')} before the alleles, and not the usual 6."
            f" Column {id_column} was read as the id."
        )
        notes += (Note("short_pedigree", text),)
    loci = locus_table(n_loci, alleles=alleles, **sites.drop("line").to_dict())
    g = Dataset(calls, individuals, loci, layout="PLINK ped", remarks=notes, has_ids=bool(leading))
    return without_negative_positions(g, map_path)


def _without_comments(rows: list[Row]) -> tuple[list[Row], tuple[Note, ...]]:
    """The rows less any header. PLINK skips a line that starts with #, so that it can leave someone out."""
    if len(rows) > 1 and is_pedigree_header(rows[0].first_cells(N_PEDIGREE_COLUMNS)):
        rows = rows[1:]
    comments = [row for row in rows if row.text[0] == "#"]
    if len(comments) in (0, len(rows)):
        return rows, ()
    ids = [first_tokens(row)[1] for row in comments if _is_pedigree(row)]
    how_many = counted(len(ids), "individual was", "individuals were")
    note = Note(
        "commented_out", f"{how_many} left out, as a # before the line tells PLINK to: {listing(ids)}."
    )
    return [row for row in rows if row.text[0] != "#"], (note,) if ids else ()


def _is_pedigree(row: Row) -> bool:
    cells = first_tokens(row)
    return len(cells) > SEX_COLUMN and cells[SEX_COLUMN].upper() in SEX_CODES


def _fitting(layouts: list[Layout], leading_columns: int | None) -> list[Layout]:
    n_leading = N_PEDIGREE_COLUMNS if leading_columns is None else leading_columns
    chosen = [layout for layout in layouts if layout.n_leading == n_leading]
    if not chosen and leading_columns is None:
        chosen = [layout for layout in layouts if _has_other_pedigree(layout)]
    if chosen:
        return chosen
    rows, n_found, n_loci, _ = layouts[-1]
    needed = f"{PEDIGREE}," if leading_columns is None else f"{n_leading} leading columns,"
    remedy = "Use the .map that was written with this file"
    if n_found >= 0:
        remedy += f" or, if {n_found} columns come before the alleles, give --leading-columns {n_found}"
    raise rows[0].fault(
        f"found {n_found + 2 * n_loci} columns, but the {n_loci} loci in the .map need"
        f" {n_leading + 2 * n_loci}: {needed} then two alleles for each. {remedy}."
    )


def _has_other_pedigree(layout: Layout) -> bool:
    """Whether the leading columns are plainly a pedigree, and do not just show that the .map is another's.

    PLINK reads files that lack the family, parents, sex or phenotype. EIGENSOFT may add a column of 1s.
    """
    n_leading = layout.n_leading
    if not 0 < n_leading <= N_PEDIGREE_COLUMNS + 1:
        return False
    step = max(1, len(layout.rows) // SAMPLED_ROWS)
    rows = layout.rows[::step]
    starts = [first_tokens(row)[: N_PEDIGREE_COLUMNS + 1] for row in rows]
    if n_leading > N_PEDIGREE_COLUMNS:
        return all(map(_is_pedigree, rows)) and all(cells[N_PEDIGREE_COLUMNS:] == ["1"] for cells in starts)
    # A .map that is too short would leave alleles among the leading columns.
    if any(len(cells) < n_leading for cells in starts):
        return False
    if n_leading > 2 and all(cells[n_leading - 1].upper() in "ACGT" for cells in starts):
        return False
    # One that is too long takes two columns of a whole pedigree for each locus, or one if calls are compound.
    could_be_whole = layout.is_compound or n_leading % 2 == 0
    return not (could_be_whole and all(map(_is_pedigree, rows)))


def _individuals(leading: list[pl.Series]) -> pl.DataFrame:
    """The ids are the second column, unless the pedigree is short and only the first could be ids."""
    if len(leading) < N_PEDIGREE_COLUMNS and not _has_families(leading):
        return pl.DataFrame({"individual": leading[0]})
    return pl.DataFrame({"individual": leading[1], "family": leading[0]})


def _has_families(leading: list[pl.Series]) -> bool:
    if len(leading) == 1:
        return False
    first, second = leading[:2]
    if not first.is_unique().all():
        return (first + " " + second).n_unique() > first.n_unique()
    is_phenotype = second.str.contains(r"^-?\d*\.\d+$").any()
    return second.is_unique().all() and not is_phenotype


FORMAT = Format("ped", read_ped, suffixes=(".ped",), companions=(".map",), numbers_sex_chromosomes=True)
