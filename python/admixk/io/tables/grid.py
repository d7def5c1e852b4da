"""Where a table's header and data are, what kind of calls it has, and which way round it is."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from math import sqrt
from weakref import WeakKeyDictionary

from admixk.arrays import evenly_spaced
from admixk.errors import AdmixkError
from admixk.io.columns import meaning, names_sites
from admixk.io.tables.cells import (
    CALLS,
    SIZE_OR_BASE,
    SURE_CALL,
    Kind,
    describes_rows,
    kind,
    names_loci_in_rows,
    site_meaning,
)
from admixk.io.text.labels import MIN_Z, canonical
from admixk.io.text.rows import (
    MAX_HEADER_ROW,
    MAX_TITLE_LINES,
    SAMPLED_COLUMNS,
    SAMPLED_ROWS,
    Row,
    Rows,
    Source,
    first_index,
    padded,
)
from admixk.io.text.table import ROWS_AT_AN_END, SUMMARY_LABEL, Table, is_row_of_units
from admixk.notes import Note

ID_WITH_NUMBER = re.compile(r"\S*\d\S*")
# To bound the cost: a longer table was written by a program, so only its ends are searched.
MAX_ROWS_SEARCHED = 5000
# The heading of the ids or of the loci's names is among this many at the start.
FIRST_HEADINGS = 12
# A table has calls if they fill this share of the columns that no heading explains. A sample sheet has fewer.
MIN_SHARE_OF_CALLS = 1 / 3
# `bcftools query -H` writes headings such as "# [1]CHROM" and "[3]cat:GT", and GATK such as "cat.GT".
QUERY_DECORATION = re.compile(r"^(# ?)?\[\d+\]|[:.]GT$")
SUBHEADING = re.compile(r"(allele|al|a)?[ ._]?[12ab]", re.I)
CONTIG_NAME = re.compile(r"(chr|chrom|scaffold|scaf|contig|lg|nc|nw)[_.]?(\d[\w.]*|[xyzw]|mt?)", re.I)
# Only names that nobody gives an individual. RS1 and P1:101 are ids in many a study.
LOCUS_NAME = re.compile(
    rf"(?-i:rs)\d+|(snp|locus|marker)[_.]?\d+|(ax|affx)-\d+|({CONTIG_NAME.pattern})[:_]\d+|\d+:\d+", re.I
)
REMEDY = "Give --loci-in-rows or --individuals-in-rows (loci_in_rows= in Python)."
# The alleles of a call. A missing one has none.
Call = tuple[str, ...]


def describes_columns(row: Row) -> bool:
    """Whether a row gives each column's population or sex, so that the columns are individuals."""
    label = "".join(row.first_cells(1))
    return names_sites(label) or meaning(label) == "sex"


def part_stray_rows(rows: Rows, header: Row | None) -> tuple[Rows, list[Row]]:
    """The rows of data, and the others. An individual without any calls is known by an id like the rest."""
    sample = list(rows.spread())
    # A sheet may leave its first columns empty, as a margin.
    margin = min(first_index(map(bool, row.first_cells(SAMPLED_COLUMNS))) or 0 for row in sample)

    def label_of(row: Row) -> str:
        return "".join(row.first_cells(margin + 1)[margin:])

    id_shapes = {_row_shape(label_of(row)) for row in sample if _has_calls(row)}
    first_heading = None if header is None else label_of(header)

    def is_stray(index: int) -> bool:
        row = rows[index]
        # This may be what is left of an id in a file that was cut, so it must be refused.
        if index == len(rows) - 1 and rows.ends_in_mid_line and row.sizes().cells < sample[0].sizes().trimmed:
            return False
        label = label_of(row)
        if header is not None and label == first_heading and row.trimmed() == header.trimmed():
            return True
        is_at_top = header is not None and index < ROWS_AT_AN_END
        is_at_an_end = is_at_top or index >= len(rows) - ROWS_AT_AN_END
        if is_at_an_end and (SUMMARY_LABEL.fullmatch(label) or describes_columns(row)):
            # A population may have such a name too, but then its other members share it.
            neighbours = rows[max(0, index - 1) : index + 2]
            return list(map(label_of, neighbours)).count(label) == 1
        if index == 0 and is_at_top and is_row_of_units(row):
            return True
        is_lone_cell = not any(row.first_cells(margin + 2)[margin + 1 :]) and row.sizes().filled == 1
        if _row_shape(label) in id_shapes:
            # Where populations stand first, a subtitle has the name of the row below it.
            below = rows[index + 1 : index + 2] if is_lone_cell else []
            return any(label_of(each) == label and _has_calls(each) for each in below)
        return not _has_calls(row) and (is_lone_cell or not ID_WITH_NUMBER.fullmatch(label))

    ends = [*range(ROWS_AT_AN_END), *range(len(rows) - ROWS_AT_AN_END, len(rows))]
    stray = set(filter(is_stray, range(len(rows)) if len(rows) <= MAX_ROWS_SEARCHED else ends))
    if not id_shapes or len(stray) in (0, len(rows)):
        return rows, []
    return rows.without(sorted(stray)), [rows[at] for at in sorted(stray)]


def _row_shape(label: str) -> str:
    """What ids of one series have in common: "cat01" and "dog7" are both "a0"."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", label))


def _has_calls(row: Row) -> bool:
    """Whether a quarter of the filled cells are calls, missing or not. A few words may pass for calls."""
    cells = [cell for cell in row.first_cells(SAMPLED_COLUMNS)[1:] if cell]
    n_calls = sum(kind(cell) is not Kind.TEXT for cell in cells)
    return n_calls > 0 and 4 * n_calls >= len(cells)


@dataclass
class Grid(Table):
    """A plain table. `is_whole` unless the header names fewer columns than there are, as STRUCTURE's does."""

    is_whole: bool = True

    @cached_property
    def has_header(self) -> bool:
        return any(self.headings)

    @cached_property
    def loci_in_rows(self) -> bool | None:
        """Whether the headings, or a row such as "Pop", say that each row is a locus. None if none says."""
        if self.column_descriptions:
            return True
        return names_loci_in_rows(self.headings[:FIRST_HEADINGS] + self.headings[-FIRST_HEADINGS:])

    @cached_property
    def column_descriptions(self) -> list[Row]:
        """Rows such as "Pop,north,north,south", unless they repeat a heading."""
        rows = filter(describes_columns, self.stray)
        return [row for row in rows if row.first_cells(1)[0] not in self.headings]

    def sampled_cells(self, column: int) -> list[str]:
        """Some of a column's cells, less the missing ones."""
        return [cell for cell in self.sampled(column) if kind(cell) is not Kind.MISSING]

    def is_explained(self, column: int, *, loci_in_rows: bool) -> bool:
        """Whether a column's heading shows that it holds no calls. Cells such as 120/124 outweigh that."""
        heading = self.headings[column]
        if not describes_rows(heading, loci_in_rows=loci_in_rows):
            return False
        # A locus's own alleles are listed as A/G, and ids and places may be written in any way.
        if loci_in_rows or meaning(heading) in ("individual", "population", "family", "coordinates"):
            return True
        cells = self.sampled_cells(column)
        return sum(bool(SURE_CALL.fullmatch(cell)) for cell in cells) <= len(cells) / 2

    @cached_property
    def unexplained(self) -> dict[int, list[str]]:
        """The columns of `sample` that could be calls for all that their headings say."""
        return {
            index: cells
            for index, cells in enumerate(self.sample)
            if not self.is_explained(index, loci_in_rows=bool(self.loci_in_rows))
        }

    @cached_property
    def starts_with_places(self) -> bool:
        """Whether the first two columns could be contigs and positions, though no heading says so."""
        first, second = self.sample[0], self.sample[min(1, self.width - 1)]
        are_contigs = len(set(first)) < len(first) or all(map(CONTIG_NAME.fullmatch, first))
        are_positions = all(map(str.isdecimal, second)) and kind(second[-1]) is Kind.NUMBER is not self.coding
        return are_contigs and are_positions

    @cached_property
    def coding(self) -> Kind | None:
        """The kind of cell that the calls are, or None if the table shows no calls."""
        kinds = [Counter(map(kind, cells)) for cells in self.unexplained.values()]
        filled = [column for column in kinds if set(column) != {Kind.MISSING}]
        calls = [column for column in filled if sum(column[each] for each in CALLS) > column[Kind.TEXT]]
        # One column may be of ids.
        if not calls or len(calls) < MIN_SHARE_OF_CALLS * (len(filled) - 1):
            return None
        # Homozygotes may be written once, as in "120" beside "120/124", and so be the majority.
        if sum(column[Kind.MARKED] > column[Kind.LETTERS] for column in calls) >= len(calls) / 2:
            return Kind.MARKED
        # A first column of numbers may be ids, so it only settles a tie.
        votes = Counter(max(CALLS, key=column.__getitem__) for column in reversed(calls))
        return votes.most_common(1)[0][0]


# Two recognisers and then a reader ask for the grid of one file.
_GRIDS: WeakKeyDictionary[Source, Grid] = WeakKeyDictionary()


def find_grid(source: Source) -> Grid:
    """A file as a table. Titles are dropped."""
    if source not in _GRIDS:
        _GRIDS[source] = _find_grid(source.rows())
    return _GRIDS[source]


def grid_if_any(source: Source) -> Grid | None:
    """`find_grid` for recognisers, which must not raise errors."""
    try:
        grid = find_grid(source)
        return grid if grid.coding else None
    except AdmixkError:
        return None


def _find_grid(rows: Rows) -> Grid:
    width = _find_width(rows)
    after_known = _row_after_known_header(rows, width)
    start = after_known or _first_row_of_calls(rows, width)
    above = reversed(range(start))
    at = next((index for index in above if _could_be_header(rows[index], width)), None)
    if at and not after_known and not _numbers_alleles(rows[at], width):
        # Rows of populations or dyes may follow the header, which has more names, and perhaps no corner.
        full = [index for index in range(at) if rows[index].sizes().filled >= width - 1]
        at = max([at, *full], key=lambda index: len(set(rows[index].trimmed())))
    titles = list(rows[: start if at is None else at])
    headings = [] if at is None else rows[at].trimmed()
    if at and _numbers_alleles(rows[at], width):
        upper = padded(titles.pop().trimmed(), len(headings))
        lower = ["" if SUBHEADING.fullmatch(cell) else cell for cell in headings]
        headings = [first or second for first, second in zip(upper, lower, strict=True)]
    for row in titles:
        if row.sizes().filled >= width:
            raise row.fault("this is neither a header nor a row of calls. Correct or remove it.")
    if at is None:
        body, stray = part_stray_rows(rows[start:], None)
        return Grid(body[0], [""] * width, body, stray)

    if titles and titles[-1].first_cells(1) == ["[Data]"] and not headings[0]:
        # This is the matrix of Illumina's GenomeStudio, which has a row for each SNP.
        headings[0] = "SNP"
    if QUERY_DECORATION.search(headings[0]) or QUERY_DECORATION.search(headings[-1]):
        headings = [QUERY_DECORATION.sub("", heading) for heading in headings]
    # Where only a locus's first column has a heading, the header ends early.
    has_gaps = len(headings) > 2 and not headings[-2]
    is_one_short = len(headings) == width - 1
    ends_in_locus = has_gaps or (
        is_one_short and meaning(headings[0]) == "individual" and rows[at].sizes().cells >= width
    )
    is_whole = len(headings) >= width or ends_in_locus
    if is_one_short and not ends_in_locus:
        # R leaves out the heading of the row names.
        headings = ["", *headings]
    # Rows between the header and the first calls are individuals that failed at every locus.
    short = [index for index in range(at + 1, start) if rows[index].sizes().cells < width]
    body, stray = part_stray_rows(rows.without([*range(at + 1), *short]), rows[at])
    return Grid(rows[at], padded(headings, max(width, len(headings))), body, stray, is_whole)


def _find_width(rows: Rows) -> int:
    """The number of columns. Empty cells at the end of a row are missing calls, unless all rows have them."""
    usual = rows.usual_sizes()
    if usual.trimmed == usual.cells:
        return usual.cells
    sizes = rows.sizes()
    return int(sizes.trimmed[sizes.cells == usual.cells].max())


def _could_be_header(row: Row, width: int) -> bool:
    _, n_headings, n_filled = row.sizes()
    # Where only spaces separate the cells, no heading can be empty but that of the row names.
    if row.separator is None and n_headings < width - 1:
        return False
    are_missing = all(kind(cell) is Kind.MISSING for cell in row.trimmed()[max(1, n_headings // 2) :])
    return n_headings > width / 2 and n_filled > 1 and not are_missing


def _numbers_alleles(row: Row, width: int) -> bool:
    """Whether a row only numbers the alleles of loci that are named in the row above."""
    return sum(bool(SUBHEADING.fullmatch(cell)) for cell in row.trimmed()[-SAMPLED_COLUMNS:]) > width / 2


def _row_after_known_header(rows: Rows, width: int) -> int | None:
    """Where the data start, if a heading such as "Sample" or "POS" shows the header."""
    for at in reversed(range(min(MAX_TITLE_LINES + 1, len(rows) - 1))):
        cells = rows[at].first_cells(FIRST_HEADINGS)
        is_known = "individual" in map(meaning, cells) or {"locus", "position"} & {*map(site_meaning, cells)}
        if is_known and _could_be_header(rows[at], width):
            first, *others = rows[at + 1].first_cells(SAMPLED_COLUMNS)
            is_subheader = not first and all(map(SUBHEADING.fullmatch, filter(None, others)))
            return at + 1 + (is_subheader and at + 2 < len(rows))
    return None


def _first_row_of_calls(rows: Rows, width: int) -> int:
    """The first row that has cells like those of the table's second half, and does not name the columns."""
    usual = {cell for row in rows[len(rows) // 2 :].spread() for cell in row.first_cells(SAMPLED_COLUMNS)[1:]}
    shapes = {_shape(cell) for cell in usual or rows[-1].first_cells(1) if kind(cell) in CALLS} | {
        Kind.MISSING
    }
    n_usual_others = sum(_shape(cell) not in shapes for cell in rows[-1].first_cells(SAMPLED_COLUMNS))

    def has_calls(row: Row) -> bool:
        cells = row.first_cells(SAMPLED_COLUMNS)
        filled = [cell for cell in cells if cell]
        # A first cell may be an id, whatever it looks like.
        calls = [cell for cell in cells[width > 1 :] if cell and _shape(cell) in shapes]
        is_short = row.sizes().trimmed < width
        if not calls or (is_short and len(calls) < len(filled) / 2):
            return False
        # A header may have a few names that look like calls, such as "A" or "NA".
        n_others = sum(_shape(cell) not in shapes for cell in filled)
        return n_others <= n_usual_others + len(calls) and not _names_columns(cells, usual)

    found = rows.find(has_calls, 2 * MAX_HEADER_ROW)
    if found is None:
        raise rows[-1].fault("found no rows of calls, such as 0, 1 and 2, or 120/124, or AG.")
    return found


@lru_cache(maxsize=4096)
def _shape(cell: str) -> Kind | str:
    """A cell's kind, with its mark if it has one, since loci have names such as "12_345" and "1:345"."""
    return re.sub(r"[\d.]", "", cell)[:1].replace("|", "/") if kind(cell) is Kind.MARKED else kind(cell)


def _names_columns(cells: list[str], usual: set[str]) -> bool:
    """Whether cells like calls are names: numbers in turn, or unusual ones beside an empty corner."""
    names = [cell for cell in cells[1:] if kind(cell) in CALLS]
    # Up to two cells could differ by chance, and 0, 1 and 2 may be counts.
    if len(names) < 3 or len(set(names)) < len(names):
        return False
    are_in_turn = any(names == [str(first + step) for step in range(len(names))] for first in range(3))
    are_unusual = len(usual.intersection(names)) < len(names) / 2
    return (are_in_turn and names[-1] != "2") or (are_unusual and not cells[0])


def find_orientation(grid: Grid, stated: bool | None) -> tuple[bool, tuple[Note, ...]]:
    """Whether the rows are loci, with a note unless the option or a heading decided."""
    if stated is not None:
        return stated, ()
    calls, has_own_alleles = _sampled_alleles(grid)
    by_names = _rows_are_named_as_loci(grid)
    # Where all loci have the same alleles, individuals may differ as much as loci do.
    by_alleles = _rows_differ_more(calls) if has_own_alleles else None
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
    by_frequencies = _rows_differ_more(calls)
    # Ids such as 3:17, a plot and a tree, look like the names of loci.
    if by_names and by_frequencies is False:
        raise grid.body[0].fault(
            f"the rows are named as loci, but have alleles as individuals would. {REMEDY}"
        )
    if by_names is not None:
        return by_names, (_note(by_names, "from the names of its loci"),)
    if by_frequencies:
        raise grid.body[0].fault(
            "no heading says which way round the table is, and its alleles are more alike along the rows than"
            f" down the columns. The rows may be loci, or individuals at diagnostic markers. {REMEDY}"
        )
    if by_frequencies is None and not grid.has_header and grid.starts_with_places:
        raise grid.body[0].fault(
            f"the first two columns may be contigs and positions, or populations and ids. {REMEDY}"
        )
    return False, (_note(False, "by default"),)


def _note(loci_in_rows: bool, reason: str) -> Note:
    rows, option = ("loci", "--individuals-in-rows") if loci_in_rows else ("individuals", "--loci-in-rows")
    return Note(
        "orientation_inferred",
        f"No heading says which way round the table is, so its rows were read as {rows}, {reason}. If that is"
        f" wrong, give {option} (loci_in_rows={not loci_in_rows} in Python).",
    )


def _rows_are_named_as_loci(grid: Grid) -> bool | None:
    """True if only the rows have names such as rs123, False if only the columns do, and otherwise None."""
    patterns = [LOCUS_NAME, CONTIG_NAME] if grid.starts_with_places else [LOCUS_NAME]
    rows_are = any(all(map(pattern.fullmatch, grid.sample[0])) for pattern in patterns)
    columns_are = all(map(LOCUS_NAME.fullmatch, grid.headings[1:][-2:] or [""]))
    return None if rows_are == columns_are else rows_are


def _sampled_alleles(grid: Grid) -> tuple[list[list[Call]], bool]:
    """The alleles in some columns of calls, and whether they are sizes or bases, in which loci differ."""
    columns = [cells for at, cells in grid.unexplained.items() if at > 0]
    # Adjacent loci may be linked, and would make the individuals differ as much as loci do.
    columns = [columns[at] for at in evenly_spaced(len(columns), SAMPLED_ROWS)]
    distinct = set(chain(*columns))
    # Among counts, 9 is a missing call.
    calls = {cell for cell in distinct if kind(cell) is grid.coding and cell != "9"}
    alleles = {call: SIZE_OR_BASE.findall(call.upper()) for call in calls if SIZE_OR_BASE.match(call.upper())}
    has_own_alleles = len(set(chain(*alleles.values()))) > 2
    if grid.coding is Kind.DIGIT:
        alleles = {call: ["counted"] * int(canonical(call)) for call in calls}
        alleles = {call: copies + ["other"] * (2 - len(copies)) for call, copies in alleles.items()}
    elif not has_own_alleles:
        alleles = {call: re.findall(r"\w", call) for call in calls}
    spelled = {cell: tuple(alleles.get(cell, ())) for cell in distinct}
    return [[spelled[cell] for cell in cells] for cells in columns], has_own_alleles


def _rows_differ_more(columns: list[list[Call]]) -> bool | None:
    """Whether allele frequencies vary more among rows than among columns. None if neither is beyond chance.

    This is an analysis of variance of the calls' allele counts. A line's mean is the same with any
    inbreeding, and loci differ in theirs whether the minor allele is counted or either.
    """
    calls = Counter(filter(None, chain(*columns)))
    copies = Counter(chain(*calls.elements()))
    if len(calls) < 2:
        return None
    of_mean = _squares(copies) / calls.total()
    total = sum(count * sum(map(call.count, call)) for call, count in calls.items()) - of_mean
    # Each allele but one, if they are equally common, gives a line a degree of freedom.
    n_free_alleles = max(1, copies.total() ** 2 / _squares(copies) - 1)

    def excess(lines: Iterable[Sequence[Call]]) -> float:
        """The sum of squares among lines, less that of chance. It is 0 unless it is significant."""
        means = [_squares(Counter(chain(*line))) / sum(map(bool, line)) for line in lines if any(line)]
        if len(means) < 2:
            return 0
        by_chance = total * (len(means) - 1) / (calls.total() - 1)
        found = sum(means) - of_mean - by_chance
        error = by_chance * sqrt(2 / ((len(means) - 1) * n_free_alleles))
        return found if found > MIN_Z * error else 0

    among_rows, among_columns = excess(zip(*columns, strict=True)), excess(columns)
    return None if among_rows == among_columns else among_rows > among_columns


def _squares(counts: Counter[str]) -> int:
    return sum(count**2 for count in counts.values())
