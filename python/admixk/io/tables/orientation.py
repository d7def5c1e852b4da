"""Which way round a table is: a row for each individual, or for each locus."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from admixk.io.columns import meaning
from admixk.io.tables.cells import Kind, kind
from admixk.io.tables.grid import FIRST_HEADINGS, Grid
from admixk.io.tables.headings import SAMPLE_HEADING, site_meaning

REMEDY = "Give --loci-in-rows or --individuals-in-rows (loci_in_rows= in Python)."
LOCUS_NAME = re.compile(
    r"(rs|snp|locus|marker)[_.]?\d+|(ax|affx)-\d+|\w+:\d+|(chr|scaffold|contig)\w+_\d+", re.I
)
PLAIN_LOCUS_NAME = re.compile(r"(snp|locus|marker)[_.]?\d.*", re.I)
CONTIG_NAME = re.compile(r"(chr|chrom|scaffold|scaf|contig|lg|nc|nw)[_.]?(\d[\w.]*|[xyzw]|mt?)", re.I)
# A judgement, to bound the cost: how many names show whether they are of loci.
SAMPLED_NAMES = 20
# A judgement: nobody numbers individuals this far apart on average, while SNPs lie further.
MIN_MEAN_SNP_SPACING = 50
# A fragment's size or a base. Smaller numbers rank the alleles, and so recur at every locus.
SIZE_OR_BASE = re.compile(r"[1-9]\d\d|0?[5-9]\d|[ACGT]")
# A judgement: of four bases, a quarter are alike by chance, while at a SNP at least half are.
MIN_SHARING_RATIO = 1.8
# A judgement: with fewer rows or columns, alleles could be shared along either by chance.
MIN_LINES_COMPARED = 6


def has_loci_in_rows(grid: Grid) -> bool:
    """Whether the rows are loci. The surer signs come first."""
    first_headings = grid.headings[:FIRST_HEADINGS]
    n_site_headings = sum(site_meaning(heading) is not None for heading in first_headings)
    if grid.column_descriptions or (grid.loci_in_rows and n_site_headings != 1):
        return True
    if "population" in map(meaning, first_headings):
        return False
    in_columns, in_rows = _allele_sharing(grid)
    if in_columns > MIN_SHARING_RATIO * in_rows:
        return False
    if in_rows > MIN_SHARING_RATIO * in_columns:
        if any(map(SAMPLE_HEADING.fullmatch, first_headings)):
            raise grid.body[0].fault(
                f"the rows are headed as individuals, but have alleles as loci would. {REMEDY}"
            )
        return True
    rows_are_named = _are_named(LOCUS_NAME, grid.sample[0]) and not _are_numbered_in_turn(grid)
    if grid.loci_in_rows:
        # One word in the corner says little: "Locus" may label the header, and "Probe" is a German sample.
        return rows_are_named or not _are_named(PLAIN_LOCUS_NAME, grid.headings[-2:])
    if rows_are_named:
        return not _are_named(LOCUS_NAME, grid.headings[1:])
    if meaning(grid.headings[0]) in (None, "individual") and has_positions(grid):
        if _are_named(CONTIG_NAME, grid.sample[0]):
            return True
        if not grid.has_header and len(set(grid.sample[0])) < len(grid.sample[0]):
            raise grid.body[0].fault(
                f"the first two columns may be contigs and positions, or populations and ids. {REMEDY}"
            )
    return False


def _allele_sharing(grid: Grid) -> tuple[float, float]:
    """How often two cells start with the same allele in a typical column, and in a typical row.

    Loci differ in their sizes or bases, so alleles are shared along a locus. Both are 0 where the calls
    cannot show this, as when all loci have the same two alleles.
    """
    if grid.coding is Kind.DIGIT:
        return 0, 0
    table = [
        [_first_allele(cell) if kind(cell) is grid.coding else "" for cell in cells]
        for at, cells in grid.unexplained.items()
        if at > 0
    ]
    columns = [alleles for alleles in table if any(alleles)]
    n_alleles = len({allele for alleles in columns for allele in alleles if allele})
    if min(len(columns), len(grid.sample[0])) < MIN_LINES_COMPARED or n_alleles <= 2:
        return 0, 0
    # Neighbouring columns may be of one call, so a row's two halves are compared.
    half = len(columns) // 2
    in_rows = [_share_alike(row[:half], row[half:]) for row in zip(*columns, strict=True)]
    in_columns = [_share_alike(alleles[::2], alleles[1::2]) for alleles in columns]
    return median(in_columns), median(in_rows)


def _first_allele(cell: str) -> str:
    match = SIZE_OR_BASE.match(cell.upper())
    return match[0] if match else ""


def _share_alike(first: Sequence[str], second: Sequence[str]) -> float:
    """The share of the pairs, with one allele from each list, that are the same."""
    counts = Counter(filter(None, first))
    others = list(filter(None, second))
    return sum(counts[allele] for allele in others) / max(1, counts.total() * len(others))


def _are_numbered_in_turn(grid: Grid) -> bool:
    """Whether names such as "scat:1" and "scat:2" count the rows, and so are not positions."""
    ends = ["".join(row.first_cells(1)).partition(":")[2] for row in grid.body[:SAMPLED_NAMES]]
    numbers = sorted({int(end) for end in ends if re.fullmatch("[0-9]{1,12}", end)})
    return len(numbers) > 1 and numbers[-1] - numbers[0] < 2 * len(numbers)


def _are_named(pattern: re.Pattern[str], names: list[str]) -> bool:
    return all(pattern.fullmatch(name) for name in names[:SAMPLED_NAMES])


def has_positions(grid: Grid) -> bool:
    """Whether the second column has numbers that rise like positions while the first stays the same."""
    rows = [row.first_cells(2) for row in grid.body[:SAMPLED_NAMES]]
    if not all(len(cells) == 2 and re.fullmatch("[0-9]{1,12}", cells[1]) for cells in rows):
        return False
    steps = [int(after[1]) - int(before[1]) for before, after in pairwise(rows) if before[0] == after[0]]
    if not steps:
        return _are_named(CONTIG_NAME, grid.sample[0])
    return min(steps) > 0 and sum(steps) >= MIN_MEAN_SNP_SPACING * len(steps)
