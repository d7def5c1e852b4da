"""PLINK's text, with two alleles for each call.

A `.ped` has a row for each individual, and its `.map` lists the loci. A `.tped` has a row for each locus, and
its `.tfam` lists the individuals.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import evenly_spaced
from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import Dataset, locus_table, numbered_individuals
from admixk.io.formats import Format
from admixk.io.formats.plink import (
    N_PEDIGREE_COLUMNS,
    PEDIGREE,
    SEX_CODES,
    SEX_COLUMN,
    is_pedigree_header,
    read_fam,
    without_negative_positions,
)
from admixk.io.text.labels import NUMBER, SAMPLED_LOCI, Labels, calls_from_copies, canonical, spell_out
from admixk.io.text.missing import MIN_LOCI_WITH_CODE, count_mixed, infer_missing_code, missing_codes
from admixk.io.text.rows import MAX_TITLE_LINES, SAMPLED_COLUMNS, Row, Rows, Source, commonest
from admixk.io.text.table import WIDTH, column, notes_on_stray_rows, read_sites, require_positions
from admixk.notes import Note

SITE_COLUMNS = "contig, id, centimorgans, position"
N_SITE_COLUMNS = 4
# A call in one cell: AG as `--recode compound-genotypes` writes it, or with a mark between the alleles.
COMPOUND_CALL = re.compile(r"([^ /|:]+)[ /|:]+([^ /|:]+)|([^ /|:])([^ /|:])")
# A spreadsheet turns the missing call 00 into 0, so these may stand for a whole call in one cell.
NO_COMPOUND_CALL = missing_codes("ped") | {"0", "-"}
# What people give to `--output-missing-genotype`. Any of them could be an allele.
LETTER_CODES = ("X", "U", "*")
# SNPs have at most four alleles and a few codes. With more labels, rare ones are true alleles.
MAX_SNP_LABELS = 8


class Layout(NamedTuple):
    """The rows of a file, less any titles. Each has `n_leading` columns, and then `n_calls` calls."""

    rows: Rows
    n_leading: int
    n_calls: int
    is_compound: bool

    def misfit(self, entries: str, n_leading: int, leading: str, remedy: str) -> AdmixkError:
        """The error for rows that do not have the calls that the companion file lists."""
        n_alleles = 2 * self.n_calls
        return self.rows[0].fault(
            f"found {self.n_leading + n_alleles} columns, but the {self.n_calls} {entries} need"
            f" {n_leading + n_alleles}: {leading}, then two alleles for each. {remedy}."
        )


def read_ped(source: Source, *, missing: str | None = None, leading_columns: int | None = None) -> Dataset:
    map_path = source.companion(".map", ".pedsnp")
    sites = read_sites(
        map_path,
        range(3, 7),
        SITE_COLUMNS,
        # The centimorgans may be absent. EIGENSOFT adds both alleles, which PLINK ignores.
        position=pl.when(WIDTH.eq(3)).then(column(2)).otherwise(column(3)),
        complete=(4, 6),
        locus=column(1),
        contig=column(0),
    )
    n_loci = len(sites)
    rows, notes = _without_comments(source.rows())
    labels, leading = _read_pairs(_ped_layouts(rows, n_loci, leading_columns))
    calls, alleles, code_notes = _calls(labels, labels.codes.reshape(-1, n_loci, 2), missing)
    # What passed for a title may be all that is left of the first individual.
    notes += code_notes + notes_on_stray_rows([*rows[: -len(labels.rows)]])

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


def looks_like_tped(source: Source) -> bool:
    """Its rows say little by themselves, so it takes a .tfam beside it that they fit."""
    tfam_path = source.companion(".tfam")
    with suppress(AdmixkError):
        is_possible = tfam_path.is_file() and _is_site(source.rows()[-1])
        return is_possible and bool(_tped_layouts(source.rows(), len(read_fam(tfam_path))))
    return False


def read_tped(source: Source, *, missing: str | None = None) -> Dataset:
    individuals = read_fam(source.companion(".tfam", ".fam"))
    labels, leading = _read_pairs(_tped_layouts(source.rows(), len(individuals)))
    n_loci = len(labels.rows)
    positions = require_positions(leading[-1], pl.Series(labels.rows.lines), source.path, SITE_COLUMNS)
    calls, alleles, notes = _calls(labels, labels.codes.reshape(n_loci, -1, 2).swapaxes(0, 1), missing)
    notes += notes_on_stray_rows([*source.rows()[:-n_loci]])
    loci = locus_table(n_loci, locus=leading[1], contig=leading[0], position=positions, alleles=alleles)
    g = Dataset(calls, individuals, loci, layout="PLINK tped", remarks=notes)
    return without_negative_positions(g, source.path)


def _first_tokens(row: Row) -> list[str]:
    """The cells before the calls, and a few more, even with empty cells between them."""
    return [cell for cell in row.first_cells(5 * N_PEDIGREE_COLUMNS) if cell]


def _is_pedigree(row: Row) -> bool:
    cells = _first_tokens(row)
    return len(cells) > SEX_COLUMN and cells[SEX_COLUMN].upper() in SEX_CODES


def _is_site(row: Row) -> bool:
    """Whether a row has centimorgans or a position in its third column, and more columns after it."""
    cells = _first_tokens(row)
    return len(cells) >= N_SITE_COLUMNS and bool(NUMBER.fullmatch(cells[2]))


def _without_comments(rows: Rows) -> tuple[Rows, tuple[Note, ...]]:
    """The rows less any header. PLINK skips a line that starts with #, so that it can leave someone out."""
    if len(rows) > 1 and is_pedigree_header(rows[0].first_cells(N_PEDIGREE_COLUMNS)):
        rows = rows[1:]
    comments = rows.starting_with(b"#")
    if len(comments) == len(rows):
        return rows, ()
    ids = [_first_tokens(rows[at])[1] for at in comments if _is_pedigree(rows[at])]
    how_many = counted(len(ids), "individual was", "individuals were")
    text = f"{how_many} left out, as a # before the line tells PLINK to: {listing(ids)}."
    return rows.without(comments), (Note("commented_out", text),) if ids else ()


def _layouts(rows: Rows, n_calls: int, is_data: Callable[[Row], bool]) -> list[Layout]:
    """Each way to split the rows. The first is PLINK's own, whether or not the rows are long enough.

    Args:
        is_data: Whether a row starts as those of the format do, and so cannot be a title.
    """
    # PLINK mixes tabs and spaces freely, but a name in a file with tabs may hold a space.
    separators = (None, "\t") if rows.separator in (None, "\t") else (rows.separator,)
    layouts: list[Layout] = []
    for split in map(rows.split_at, separators):
        width = commonest(row.sizes().filled for row in split[-2 * MAX_TITLE_LINES - 1 :])
        if layouts and width <= n_calls:
            continue
        last_cells = split[-1].tokens()[-min(n_calls, SAMPLED_COLUMNS) :]
        body = split[_count_titles(split, width, {*last_cells}, is_data) :]
        layouts.append(Layout(body, width - 2 * n_calls, n_calls, is_compound=False))
        called = [cell for cell in last_cells if cell.upper() not in NO_COMPOUND_CALL]
        if called and all(map(COMPOUND_CALL.fullmatch, called)):
            layouts.append(Layout(body, width - n_calls, n_calls, is_compound=True))
    return layouts


def _count_titles(rows: Rows, width: int, alleles: set[str], is_data: Callable[[Row], bool]) -> int:
    """A title or header is a first row that neither starts as data do, nor ends in an allele."""

    def ends_in_allele(row: Row) -> bool:
        *others, last = row.tokens() or [""]
        return last in alleles or (len(others) + 1 == width and bool(re.fullmatch("[ACGT0-9/ ]+|.", last)))

    return rows.find(lambda row: is_data(row) or ends_in_allele(row), MAX_TITLE_LINES + 1) or 0


def _tped_layouts(rows: Rows, n_individuals: int) -> list[Layout]:
    layouts = _layouts(rows, n_individuals, _is_site)
    whole = [layout for layout in layouts if layout.n_leading == N_SITE_COLUMNS]
    # The centimorgans may be absent. With compound calls, that could as well be a .tfam with a line too many.
    short = [each for each in layouts if each.n_leading == N_SITE_COLUMNS - 1 and not each.is_compound]
    if not whole and not short:
        remedy = "Use the .tfam that was written with this file"
        raise layouts[0].misfit("individuals in the .tfam", N_SITE_COLUMNS, SITE_COLUMNS, remedy)
    return whole or short


def _ped_layouts(rows: Rows, n_loci: int, leading_columns: int | None) -> list[Layout]:
    layouts = _layouts(rows, n_loci, _is_pedigree)
    n_leading = N_PEDIGREE_COLUMNS if leading_columns is None else leading_columns
    chosen = [layout for layout in layouts if layout.n_leading == n_leading]
    if not chosen and leading_columns is None:
        chosen = list(filter(_has_other_pedigree, layouts))
    if chosen:
        return chosen
    leading = PEDIGREE if leading_columns is None else f"{n_leading} leading columns"
    remedy = "Use the .map that was written with this file"
    if (n_found := layouts[0].n_leading) >= 0:
        remedy += f" or, if {n_found} columns come before the alleles, give --leading-columns {n_found}"
    raise layouts[0].misfit("loci in the .map", n_leading, leading, remedy)


def _has_other_pedigree(layout: Layout) -> bool:
    """Whether the leading columns are plainly a pedigree, and do not just show that the .map is another's.

    PLINK reads files that lack the family, parents, sex or phenotype. EIGENSOFT may add a column of 1s.
    """
    n_leading = layout.n_leading
    if not 0 < n_leading <= N_PEDIGREE_COLUMNS + 1:
        return False
    rows = list(layout.rows.spread())
    last_leading = {"".join(_first_tokens(row)[n_leading - 1 : n_leading]).upper() for row in rows}
    are_pedigrees = all(map(_is_pedigree, rows))
    if n_leading > N_PEDIGREE_COLUMNS:
        return are_pedigrees and last_leading == {"1"}
    # A .map that is too short would leave alleles among the leading columns.
    if n_leading > 2 and last_leading <= set("ACGT"):
        return False
    # One that is too long takes two columns of a whole pedigree for each locus, or one if calls are compound.
    return not (are_pedigrees and (layout.is_compound or n_leading % 2 == 0))


def _read_pairs(layouts: list[Layout]) -> tuple[Labels, list[pl.Series]]:
    """The alleles, in two columns a call, and the leading columns, by the first layout that fits all rows."""
    errors = []
    for rows, n_leading, n_calls, is_compound in layouts:
        width = n_leading + (n_calls if is_compound else 2 * n_calls)
        try:
            labels, leading = Labels.read(rows, width, slice(n_leading, None), skip_empty=True, verbatim=True)
            labels.refuse_cut_ending()
            return _split_compound(labels) if is_compound else labels.merged(), leading
        except AdmixkError as error:
            errors.append(error)
    raise errors[0]


def _split_compound(labels: Labels) -> Labels:
    def alleles_of(call: str) -> list[str]:
        if call.upper() in NO_COMPOUND_CALL:
            return [canonical(call)] * 2
        match = COMPOUND_CALL.fullmatch(call)
        return [canonical(allele) for allele in match.groups() if allele] if match else []

    labels.refuse(
        [name for name in labels.names if not alleles_of(name)], "A call is two alleles, such as AG."
    )
    copies, names = spell_out(labels.codes, list(map(alleles_of, labels.names)))
    return Labels(copies.reshape(len(copies), -1), names, labels.rows)


def _calls(
    labels: Labels, copies: NDArray[np.int16], missing: str | None
) -> tuple[_core.Calls, pl.Series, tuple[Note, ...]]:
    """Calls, each locus's alleles and any notes, from the codes arranged as individuals x loci x 2."""
    codes = missing_codes("ped", missing)
    notes: list[Note] = []
    # A dash that ever pairs with another allele is a deletion. Otherwise it is a missing call.
    if not _pairs("-", labels, copies):
        codes.add("-")
    alleles = set(labels.names) - codes
    if missing is None:
        code = infer_missing_code(labels, copies, alleles - {"0"}) or _third_label(labels, copies, alleles)
        if code:
            codes.add(code)
            text = (
                f"{code} was read as the missing code, as it never pairs with an allele. If it is one, give"
                " --missing=0."
            )
            notes.append(Note("missing_code_inferred", text))

    # 0 is PLINK's missing code, unless alleles are numbered from 0, as by `--recode 01`.
    alleles -= codes
    if alleles != {"0", "1"} and not ("1" in alleles and "0" in alleles and _pairs("0", labels, copies)):
        codes.add("0")
    elif missing is None and len(alleles) > 2:
        raise AdmixkError(
            f"{labels.rows.path}: 0 pairs with another allele, so it may be an allele. If so, give the"
            " missing code, such as --missing=-9. If 0 is missing, give --missing=0."
        )
    elif missing is None:
        text = "The alleles are 0 and 1, so 0 was not read as missing. If it is missing, give --missing=0."
        notes.append(Note("zero_is_allele", text))
    return *calls_from_copies(copies, labels.names, codes, labels.rows.path), tuple(notes)


def _pairs(label: str, labels: Labels, copies: NDArray[np.int16]) -> bool:
    """Whether a label is ever half of a call. PLINK does not allow that of its missing code."""
    return label in labels.names and count_mixed(copies == labels.names.index(label)) > 0


def _third_label(labels: Labels, copies: NDArray[np.int16], alleles: set[str]) -> str | None:
    """Among SNPs, one further label that never pairs. Unless it is a known code, it is refused."""
    if len(alleles) > MAX_SNP_LABELS:
        return None
    label = next(
        (name for name in sorted(alleles - set("012ACGT")) if not _pairs(name, labels, copies)), None
    )
    if label is None:
        return None
    sample = copies[:, evenly_spaced(copies.shape[1], SAMPLED_LOCI)]
    n_labels = np.sum([(sample == labels.names.index(name)).any(axis=(0, 2)) for name in alleles - {"0"}], 0)
    # A locus with more labels shows that these are not SNPs.
    n_loci_with_three = np.count_nonzero(n_labels == 3) if n_labels.max() == 3 else 0
    if label in LETTER_CODES and n_loci_with_three and "0" not in alleles:
        return label
    if n_loci_with_three >= MIN_LOCI_WITH_CODE:
        raise AdmixkError(
            f"{labels.rows.path}: {label} never pairs with another allele, and the loci have two others."
            f" If it is the missing code, give --missing={label}. If it is an allele, give --missing=0."
        )
    return None


def _individuals(leading: list[pl.Series]) -> pl.DataFrame:
    """The ids are the second column, unless the pedigree is short and only the first could be ids."""
    first, second = leading[0], leading[min(1, len(leading) - 1)]
    if len(leading) >= N_PEDIGREE_COLUMNS or len(leading) == 1:
        has_families = len(leading) > 1
    elif first.is_unique().all():
        is_phenotype = second.str.contains(r"^-?\d*\.\d+$").any()
        has_families = second.is_unique().all() and not is_phenotype
    else:
        has_families = (first + " " + second).n_unique() > first.n_unique()
    return pl.DataFrame({"individual": second, "family": first} if has_families else {"individual": first})


PED = Format("ped", read_ped, suffixes=(".ped",), companions=(".map",), numbers_sex_chromosomes=True)
TPED = Format(
    "tped",
    read_tped,
    suffixes=(".tped",),
    recognises=looks_like_tped,
    companions=(".tfam",),
    numbers_sex_chromosomes=True,
)
