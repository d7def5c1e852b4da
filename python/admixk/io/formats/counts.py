"""A plain table of allele counts, with or without a header and columns that describe each row."""

from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError
from admixk.io.dataset import Dataset, allele_labels
from admixk.io.formats import Format
from admixk.io.plausibility import CENTRED_CODING
from admixk.io.tables.calls import count_rows_per_call
from admixk.io.tables.cells import Kind, kind
from admixk.io.tables.columns import Block, describe, read_block, refuse_long_table
from admixk.io.tables.grid import find_grid, find_orientation, grid_if_any
from admixk.io.text.labels import NUMBER, calls_from_matrix, canonical, look_up
from admixk.io.text.rows import Source

HINT = (
    "For another format give --format, for haploids or polyploids --ploidy, for another missing code"
    " --missing, and for columns in front that are not loci --leading-columns."
)
# LEA and VCFtools write these, with a row for each individual.
SUFFIXES = (".lfmm", ".012")
# LEA and EIGENSOFT write a call as one digit, and this one if it is missing.
MISSING_DIGIT = 9


def looks_like_counts(source: Source) -> bool:
    grid = grid_if_any(source)
    return grid is not None and grid.coding is Kind.DIGIT


def has_too_many_digits(source: Source) -> bool:
    """Whether most columns have a digit that no haploid's count has, even if doubled, and so hold alleles."""
    columns = [set(map(canonical, cells)) for cells in find_grid(source).unexplained.values()]
    # Without a 0, the digits 1 and 2 are two alleles.
    too_high = set("345678" if any("0" in cells for cells in columns) else "2345678")
    return sum(bool(cells & too_high) for cells in columns) > len(columns) / 2


def read_counts(
    source: Source,
    *,
    ploidy: int | None = None,
    missing: str | None = None,
    leading_columns: int | None = None,
    loci_in_rows: bool | None = None,
) -> Dataset:
    grid = find_grid(source)
    if loci_in_rows is None and source.suffix in SUFFIXES and not grid.has_header:
        loci_in_rows = False
    loci_in_rows, orientation_notes = find_orientation(grid, loci_in_rows)
    max_count = ploidy or 2

    def is_count(cell: str) -> bool:
        return _value(cell, max_count, missing) is not None

    def could_be_count(cell: str) -> bool:
        """A dosage such as 0.93, or a count of a higher ploidy, is a wrong count and not a description."""
        is_dosage = bool(NUMBER.fullmatch(cell)) and 0 <= float(canonical(cell)) <= max_count
        return (
            is_dosage
            or kind(cell) is Kind.DIGIT
            or is_count(cell)
            or (kind(cell) is Kind.MARKED and "/" in cell[:2])
        )

    block = read_block(
        grid, could_be_count, loci_in_rows=loci_in_rows, leading_columns=leading_columns, is_call=is_count
    )
    refuse_long_table(block)
    if ploidy is None:
        _refuse_rows_of_alleles(block, loci_in_rows)
    dosages, ploidy = _dosages(block, ploidy, missing)
    names, alleles = block.headings, None
    by_allele = None if loci_in_rows else _read_column_per_allele(dosages, names, ploidy)
    if by_allele:
        arrangement = "a column per allele"
        calls, names, alleles = by_allele
    else:
        arrangement = "loci in rows" if loci_in_rows else "individuals in rows"
        calls = calls_from_matrix(dosages if loci_in_rows else dosages.T, ploidy)
    individuals, loci, has_ids, notes = describe(block, names, loci_in_rows=loci_in_rows, alleles=alleles)
    layout = f"a table of counts ({arrangement}, ploidy {ploidy})"
    return Dataset(
        calls, individuals, loci, layout=layout, remarks=notes + orientation_notes, has_ids=has_ids
    )


def _refuse_rows_of_alleles(block: Block, loci_in_rows: bool) -> None:
    """A STRUCTURE file with the alleles 1 and 2 comes here if a damaged line hides its format."""
    has_zero = "0" in map(canonical, block.labels.names)
    if not has_zero and count_rows_per_call(block.grid, block.others, loci_in_rows, None) > 1:
        raise block.grid.body[0].fault(
            "the ids repeat and no count is 0, so the rows may hold alleles. Give --format structure or, if"
            " they are counts, --ploidy (format= and ploidy= in Python)."
        )


def _value(cell: str, max_count: int, missing: str | None) -> int | None:
    """The count in a cell, or -1 for a missing call, or None if it is neither."""
    label = canonical(cell)
    if kind(cell) is Kind.MISSING or label == canonical(missing or ""):
        return -1
    if not (NUMBER.fullmatch(label) and label.isdecimal()):
        return None
    if int(label) <= max_count:
        return int(label)
    return -1 if int(label) == MISSING_DIGIT else None


def _dosages(block: Block, ploidy: int | None, missing: str | None) -> tuple[NDArray[np.integer], int]:
    """The checked counts, with -1 for a missing call, and the ploidy."""
    max_count = ploidy or 2
    values = {name: _value(name, max_count, missing) for name in block.labels.names}
    wrong = [name for name, value in values.items() if value is None]
    block.refuse(wrong, f"A count is 0 to {max_count}, or NA. {HINT}")
    counts = np.array(list(values.values()), np.int16)
    largest = int(counts.max())
    path = block.labels.rows.path
    if largest == 1 and ploidy != 1 and missing is None and "-1" in map(canonical, values):
        raise AdmixkError(
            f"{path} has {CENTRED_CODING} If -1 means missing, give --missing=-1 with --ploidy 1 or 2."
        )
    return look_up(counts, block.labels.codes), require_ploidy(path, ploidy, largest)


def require_ploidy(path: Path, ploidy: int | None, largest: int) -> int:
    """The ploidy that was given, or else 2, unless the largest count leaves that in doubt."""
    if ploidy is None and largest == 1:
        raise AdmixkError(
            f"{path} has only the counts 0 and 1, which may be haploid or diploid. "
            "Say which with --ploidy 1 or --ploidy 2 (ploidy= in Python)."
        )
    return ploidy or 2


def _read_column_per_allele(
    dosages: NDArray[np.integer], headings: list[str], ploidy: int
) -> tuple[_core.Calls, list[str], pl.Series] | None:
    """Calls, loci and alleles, if columns are named LOCUS.ALLELE and add up to the ploidy, as in adegenet."""
    names = []
    alleles = []
    mark = "." if "." in headings[0] else "_"
    split_headings = (heading.rpartition(mark) for heading in headings)
    for locus, columns in groupby(split_headings, key=lambda parts: parts[0]):
        if not locus:
            return None
        names.append(locus)
        alleles.append([allele for _, _, allele in columns])
    if len(names) == len(headings):
        return None

    n_alleles = np.array([len(labels) for labels in alleles])
    stops = np.cumsum(n_alleles)
    counts = np.maximum(dosages, 0).T
    copies_per_call = np.add.reduceat(counts, stops - n_alleles, dtype=np.int32)
    if not np.isin(copies_per_call, (0, ploidy)).all():
        return None
    # A monomorphic locus has one column, and needs an empty second.
    counts = np.insert(counts, stops[n_alleles == 1], 0, axis=0)
    alleles = [allele_labels(labels) for labels in alleles]
    builder = _core.Builder(len(dosages))
    builder.push_counts(counts.astype(np.uint8), [len(labels) for labels in alleles])
    return builder.finish(), names, pl.Series(alleles)


FORMAT = Format("counts", read_counts, suffixes=SUFFIXES, recognises=looks_like_counts)
