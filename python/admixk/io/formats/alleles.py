"""A spreadsheet of genotypes: a call's alleles in one cell, or in a column or a row each."""

import polars as pl

from admixk.errors import counted
from admixk.io.dataset import Dataset
from admixk.io.formats import Format
from admixk.io.formats.counts import read_counts
from admixk.io.formats.structure import find_mainparams, looks_like_structure, read_structure
from admixk.io.tables.calls import (
    Arranged,
    Groups,
    arrange_numbers,
    arrange_spelled,
    complete_homozygotes,
    count_rows_per_call,
    find_groups,
    spell,
)
from admixk.io.tables.cells import CALLS, MISSING, SIZE, Kind, digits, kind
from admixk.io.tables.columns import Block, describe, read_block, refuse_long_table
from admixk.io.tables.grid import Grid, find_grid, find_orientation, grid_if_any
from admixk.io.text.labels import IUPAC, MAX_ALLELE_DIGITS, Labels, calls_from_copies, canonical
from admixk.io.text.missing import infer_missing_code
from admixk.io.text.rows import SAMPLED_ROWS, Source, padded
from admixk.notes import Note


def looks_like_alleles(source: Source) -> bool:
    """Whether cells hold whole calls, or the header shows where single alleles belong."""
    grid = grid_if_any(source)
    if grid is None:
        return False
    columns = _sampled_call_columns(grid)
    if _has_whole_calls(grid, columns):
        return True
    # Single alleles are STRUCTURE's layout, unless the header has a place for every column.
    if not grid.has_header or (not grid.is_whole and _names_only_loci(grid)):
        return False
    groups = find_groups({at: grid.headings[at] for at in columns})
    if grid.coding is Kind.DIGIT:
        is_claimed = not _are_counts(grid, groups) if groups else _sampled_rows_per_call(grid) == 2
    else:
        is_claimed = grid.coding is not Kind.MARKED
    could_be_structure = (not groups and not grid.headings[0]) or find_mainparams(source.path)
    return is_claimed and not (could_be_structure and looks_like_structure(source))


def _has_whole_calls(grid: Grid, columns: list[int]) -> bool:
    """Whether the cells hold several alleles each, beyond doubt."""
    if grid.coding is Kind.MARKED:
        # Some programs put tabs after a STRUCTURE file's leading columns, and spaces between all its alleles.
        is_spaced = [" " in "".join(grid.sample[at]) for at in columns]
        return sum(is_spaced) != 1 or not is_spaced[-1]

    def has_whole_calls(cells: list[str]) -> bool:
        if grid.coding is Kind.LETTERS:
            letters = {cell.upper() for cell in cells if kind(cell) is Kind.LETTERS}
            return any(len(cell) > 1 or cell in (*IUPAC, "H") for cell in letters)
        return sum(len(digits(cell) or "") > MAX_ALLELE_DIGITS + 1 for cell in cells) > len(cells) / 2

    return sum(has_whole_calls(grid.sample[at]) for at in columns) > len(columns) / 2


def _names_only_loci(grid: Grid) -> bool:
    """Whether a short header is STRUCTURE's, and not R's, which lacks only the heading of the row names."""
    return bool(grid.headings[0]) or not all(grid.headings[1:])


def _sampled_call_columns(grid: Grid) -> list[int]:
    return [at for at, cells in grid.unexplained.items() if any(kind(cell) in CALLS for cell in cells)]


def _are_counts(grid: Grid, groups: Groups) -> bool:
    """Whether digits are counts, though their headings come in groups."""
    labels = {
        canonical(cell) for at in groups.columns for cell in grid.sample[at] if kind(cell) is Kind.DIGIT
    }
    # Names such as "north_1" to "north_6" are those of individuals, or of the SNPs in one stretch.
    is_series = groups.are_numbered and (groups.size > 2 or grid.loci_in_rows)
    if is_series and {"0", "1"} <= labels <= {"0", "1", "2", "9"}:
        return True
    # Each allele has a column if a locus's add up to one ploidy, as in adegenet's "L1.1,L1.2".
    totals = set()
    for start in groups.starts:
        for cells in zip(*grid.sample[start : start + groups.size], strict=True):
            totals.add(sum(int(canonical(cell)) for cell in cells if kind(cell) is Kind.DIGIT))
    return len(totals - {0}) == 1 and "0" in labels


def _sampled_rows_per_call(grid: Grid) -> int:
    calls = _sampled_call_columns(grid)
    others = [at for at in range(len(grid.sample)) if at == 0 or at not in calls]
    rows = [padded(row.first_cells(others[-1] + 1), others[-1] + 1) for row in grid.body[:SAMPLED_ROWS]]
    columns = {at: pl.Series([cells[at] for cells in rows]) for at in others}
    is_counts = (
        grid.coding is Kind.DIGIT and len({canonical(cell) for cell in columns[0]} - {"0", "1", "2"}) == 0
    )
    return 1 if is_counts else count_rows_per_call(grid, columns, bool(grid.loci_in_rows), None)


def read_alleles(
    source: Source,
    *,
    ploidy: int | None = None,
    missing: str | None = None,
    one_row: bool | None = None,
    leading_columns: int | None = None,
    loci_in_rows: bool | None = None,
) -> Dataset:
    if one_row is False:
        return read_structure(
            source, ploidy=ploidy, one_row=False, leading_columns=leading_columns, missing=missing
        )
    grid = find_grid(source)
    coding = grid.coding or Kind.MARKED
    code = None if missing is None else canonical(missing)
    loci_in_rows, notes = find_orientation(grid, loci_in_rows)

    def could_be_call(cell: str) -> bool:
        is_long_number = coding is not Kind.LETTERS and kind(cell) is Kind.NUMBER
        return (is_long_number and coding is not Kind.MARKED) or spell(cell, coding, code) is not None

    block = read_block(grid, could_be_call, loci_in_rows=loci_in_rows, leading_columns=leading_columns)
    refuse_long_table(block)
    if coding in (Kind.DIGIT, Kind.NUMBER):
        if _are_high_counts(block, ploidy):
            return read_counts(source, ploidy=ploidy, missing=missing, loci_in_rows=loci_in_rows).noting(
                *notes
            )
        if block.columns[-1] == grid.width - 1:
            block.labels.refuse_cut_ending()
        arranged = arrange_numbers(block, ploidy, code, loci_in_rows, bool(one_row))
    else:
        arranged = arrange_spelled(block, coding, ploidy, code, loci_in_rows, bool(one_row))
    return _dataset(arranged, code, loci_in_rows).noting(*notes)


def _are_high_counts(block: Block, ploidy: int | None) -> bool:
    """Counts of a ploidy above 9 have two digits, like alleles."""
    numbers = [canonical(name) for name in block.labels.names if kind(name) in CALLS]
    return ploidy is not None and ploidy > 9 and all(n.isdecimal() and int(n) <= ploidy for n in numbers)


def _dataset(arranged: Arranged, missing: str | None, loci_in_rows: bool) -> Dataset:
    block, (codes, names) = arranged.block, arranged.copies
    rows = block.labels.rows[:: arranged.rows_per_call]
    labels = Labels(codes.reshape(len(codes), -1), names, rows)
    # With REF and ALT, alleles are numbered from 0 as in a VCF.
    has_reference = loci_in_rows and "ref" in map(str.lower, block.grid.headings[: block.columns[0]])
    if missing is None and not has_reference and any(map(SIZE.fullmatch, names)):
        missing = infer_missing_code(labels, codes, labels.used() - MISSING)
    missing_labels = {*MISSING, missing or ""}
    if "0" in names and missing != "0" and not has_reference and not {"1", "2", "3"} & set(names):
        # No allele has a size of 0, whatever other code the table uses too.
        missing_labels.add("0")
    n_completed = complete_homozygotes(arranged.copies, missing_labels)
    calls, alleles = calls_from_copies(
        codes.swapaxes(0, 1) if loci_in_rows else codes, names, missing_labels, rows.path
    )

    described = describe(
        block,
        arranged.names,
        loci_in_rows=loci_in_rows,
        rows_per_call=arranged.rows_per_call,
        alleles=alleles,
    )
    ploidy = codes.shape[2]
    n_short = sum(calls.ploidy_counts()[1:ploidy])
    notes: list[Note] = list(described.notes)
    if n_completed:
        text = (
            f"{n_completed:,} calls have only their first allele, and none has the same allele twice. They"
            " were read as homozygotes."
        )
        notes.append(Note("homozygotes_written_once", text))
    if n_short:
        how_many = counted(n_short, "call has", "calls have")
        text = f"{how_many} fewer than {ploidy} alleles. Only the alleles that are written were counted."
        notes.append(Note("fewer_alleles", text))
    direction = "loci" if loci_in_rows else "individuals"
    layout = (
        f"a table of alleles ({direction} in rows, {arranged.description}, ploidy {ploidy}"
        + f", missing code {missing}" * (missing is not None)
        + ")"
    )
    return Dataset(
        calls,
        described.individuals,
        described.loci,
        layout=layout,
        remarks=tuple(notes),
        has_ids=described.has_ids,
    )


FORMAT = Format("alleles", read_alleles, recognises=looks_like_alleles)
