"""Which way round a table is: a row for each individual, or for each locus.

An option decides, and otherwise a heading. Failing both, the calls or the names do, and a note says so.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from statistics import fmean

from admixk.io.tables.cells import SIZE_OR_BASE, Kind, kind
from admixk.io.tables.grid import Grid
from admixk.notes import Note

REMEDY = "Give --loci-in-rows or --individuals-in-rows (loci_in_rows= in Python)."
CONTIG_NAME = re.compile(r"(chr|chrom|scaffold|scaf|contig|lg|nc|nw)[_.]?(\d[\w.]*|[xyzw]|mt?)", re.I)
# Only names that nobody gives an individual. RS1 and P1:101 are ids in many a study.
LOCUS_NAME = re.compile(
    rf"(?-i:rs)\d+|(snp|locus|marker)[_.]?\d+|(ax|affx)-\d+|({CONTIG_NAME.pattern})[:_]\d+|\d+:\d+", re.I
)
# To bound the cost: how many names, and how many columns of calls, are looked at.
SAMPLED_NAMES = 20
COMPARED_COLUMNS = 60
# Nobody numbers individuals this far apart on average, while SNPs lie further.
MIN_MEAN_SNP_SPACING = 50
# Of four bases, a quarter are alike by chance, while at a SNP at least half are.
MIN_SHARING_RATIO = 1.8
# With frequencies from 0.1 to 0.9, alleles are alike 1.2 times as often along a locus as along an individual.
# Nearer to 1, chance would refuse small tables whose loci have much the same frequencies.
MIN_LIKENESS_RATIO = 1.1
# With fewer rows or columns than these, chance could give either ratio.
MIN_LINES_FOR_SHARING = 6
MIN_LINES_FOR_LIKENESS = 16


def find_orientation(grid: Grid, stated: bool | None) -> tuple[bool, tuple[Note, ...]]:
    """Whether the rows are loci, with a note unless the user or a heading said so."""
    if stated is not None:
        return stated, ()
    by_alleles = _alleles_run_along_rows(grid)
    by_names = _rows_are_named_as_loci(grid)
    if grid.loci_in_rows is not None:
        if by_alleles not in (None, grid.loci_in_rows):
            headed, filled = ("loci", "individuals") if grid.loci_in_rows else ("individuals", "loci")
            raise grid.body[0].fault(
                f"the rows are headed as {headed}, but have alleles as {filled} would. {REMEDY}"
            )
        # "Locus" in the corner may label the header, and not the column below it.
        if grid.loci_in_rows and by_names is False:
            raise grid.body[0].fault(f"the rows are headed as loci, but the columns are named so. {REMEDY}")
        return grid.loci_in_rows, ()
    if by_alleles is not None:
        return by_alleles, (_note(by_alleles, "from the alleles that its cells share"),)
    if by_names is not None:
        return by_names, (_note(by_names, "from the names of its loci"),)
    _refuse_possible_loci(grid)
    return False, (_note(False, "by default"),)


def _note(loci_in_rows: bool, reason: str) -> Note:
    rows, option = ("loci", "--individuals-in-rows") if loci_in_rows else ("individuals", "--loci-in-rows")
    return Note(
        "orientation_inferred",
        f"No heading says which way round the table is, so its rows were read as {rows}, {reason}. If that is"
        f" wrong, give {option} (loci_in_rows={not loci_in_rows} in Python).",
    )


def _alleles_run_along_rows(grid: Grid) -> bool | None:
    """Loci differ in their sizes or bases, so alleles are shared along a locus. None if it is unclear."""
    if grid.coding is Kind.DIGIT:
        return None
    columns = [list(map(_first_allele, calls)) for calls in _sampled_calls(grid)]
    # Where all loci have the same two alleles, individuals may differ as much as loci do.
    if len({allele for alleles in columns for allele in alleles if allele}) <= 2:
        return None
    in_columns, in_rows = _likeness(columns, MIN_LINES_FOR_SHARING)
    if max(in_columns, in_rows) <= MIN_SHARING_RATIO * min(in_columns, in_rows):
        return None
    return in_rows > in_columns


def _rows_are_named_as_loci(grid: Grid) -> bool | None:
    """True if only the rows have names such as rs123, False if only the columns do, and otherwise None."""
    names = grid.sample[0]
    rows_are = _are_named(LOCUS_NAME, names) or (_are_named(CONTIG_NAME, names) and has_positions(grid))
    columns_are = _are_named(LOCUS_NAME, grid.headings[1:][-2:])
    return None if rows_are == columns_are else rows_are


def _refuse_possible_loci(grid: Grid) -> None:
    """Refuse a table whose rows look like loci by a sign that rows of individuals can show too."""
    if not grid.has_header and len(set(grid.sample[0])) < len(grid.sample[0]) and has_positions(grid):
        raise grid.body[0].fault(
            f"the first two columns may be contigs and positions, or populations and ids. {REMEDY}"
        )
    # Whole calls would be alike within an inbred individual too. So each gives one allele, in turn.
    columns = [
        [_one_allele(cell, row + column) for row, cell in enumerate(cells)]
        for column, cells in enumerate(_sampled_calls(grid))
    ]
    in_columns, in_rows = _likeness(columns, MIN_LINES_FOR_LIKENESS)
    if in_rows > MIN_LIKENESS_RATIO * in_columns:
        raise grid.body[0].fault(
            "no heading says which way round the table is, and its alleles are more alike along the rows than"
            f" down the columns. The rows may be loci, or individuals at diagnostic markers. {REMEDY}"
        )


def _sampled_calls(grid: Grid) -> list[list[str]]:
    """Some columns of calls, in which any other cell is empty. The first column may be of names."""
    columns = (cells for at, cells in grid.unexplained.items() if at > 0)
    # Among counts, 9 is a missing call.
    return [
        [cell if kind(cell) is grid.coding and cell != "9" else "" for cell in cells]
        for cells in islice(columns, COMPARED_COLUMNS)
    ]


def _first_allele(cell: str) -> str:
    match = SIZE_OR_BASE.match(cell.upper())
    return match[0] if match else ""


def _one_allele(call: str, turn: int) -> str:
    """A call's first allele on even turns and its last on odd ones, as near as a character shows it."""
    if call == "1":
        # This count is the heterozygote of 0 and 2.
        call = "02"
    return call[-1:] if turn % 2 else call[:1]


def _likeness(columns: list[list[str]], min_lines: int) -> tuple[float, float]:
    """How often two cells are the same within a column, and within a row. Both are 0 in too small a table."""
    in_columns = _shares_alike(columns)
    in_rows = _shares_alike(zip(*columns, strict=True))
    if min(len(in_columns), len(in_rows)) < min_lines:
        return 0, 0
    return fmean(in_columns), fmean(in_rows)


def _shares_alike(lines: Iterable[Sequence[str]]) -> list[float]:
    """For each line with a pair of filled cells, the share of such pairs that are the same."""
    shares = []
    for cells in lines:
        counts = Counter(filter(None, cells))
        n_filled = counts.total()
        if n_filled > 1:
            shares.append(sum(count * (count - 1) for count in counts.values()) / (n_filled * (n_filled - 1)))
    return shares


def _are_named(pattern: re.Pattern[str], names: list[str]) -> bool:
    return bool(names) and all(pattern.fullmatch(name) for name in names[:SAMPLED_NAMES])


def has_positions(grid: Grid) -> bool:
    """Whether the second column has numbers that rise like positions while the first stays the same."""
    rows = [row.first_cells(2) for row in grid.body[:SAMPLED_NAMES]]
    if not all(len(cells) == 2 and re.fullmatch("[0-9]{1,12}", cells[1]) for cells in rows):
        return False
    steps = [int(after[1]) - int(before[1]) for before, after in pairwise(rows) if before[0] == after[0]]
    if not steps:
        return _are_named(CONTIG_NAME, grid.sample[0])
    return min(steps) > 0 and sum(steps) >= MIN_MEAN_SNP_SPACING * len(steps)
