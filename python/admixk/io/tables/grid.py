"""A table's header and rows of data, and what kind of calls it has."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from admixk.errors import AdmixkError
from admixk.io.columns import meaning, names_sites
from admixk.io.tables.cells import CALLS, SURE_CALL, Kind, kind
from admixk.io.tables.headings import describes_rows, names_loci_in_rows, site_meaning
from admixk.io.text.labels import NUMBER, canonical
from admixk.io.text.rows import (
    MAX_HEADER_ROW,
    MAX_TITLE_LINES,
    SAMPLED_COLUMNS,
    Row,
    Rows,
    Source,
    first_index,
    padded,
)
from admixk.io.text.table import ROWS_AT_AN_END, SUMMARY_LABEL, Table, is_row_of_units

ID_WITH_NUMBER = re.compile(r"\S*\d\S*")
# To bound the cost: a longer table was written by a program, so only its ends are searched.
MAX_ROWS_SEARCHED = 5000
# Fewer rows with one label may be the allele copies of an individual.
MIN_ROWS_UNDER_SUBTITLE = 3
# The heading of the ids or of the loci's names is among this many at the start.
FIRST_HEADINGS = 12
# A table has calls if they fill this share of the columns that no heading explains. A sample sheet has fewer.
MIN_SHARE_OF_CALLS = 1 / 3
# SNPs, however they are coded, have no more different numbers than this.
MAX_SNP_VALUES = 12
# `bcftools query -H` writes headings such as "# [1]CHROM" and "[3]cat:GT", and GATK such as "cat.GT".
QUERY_DECORATION = re.compile(r"^(# ?)?\[\d+\]|[:.]GT$")
SUBHEADING = re.compile(r"(allele|al|a)?[ ._]?[12ab]", re.I)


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
            # Where populations stand first, a subtitle has the name of the rows below it.
            below = rows[index + 1 : index + 1 + MIN_ROWS_UNDER_SUBTITLE] if is_lone_cell else []
            return (
                sum(label_of(each) == label and _has_calls(each) for each in below) == MIN_ROWS_UNDER_SUBTITLE
            )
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
        _GRIDS[source] = _find_grid(source)
    return _GRIDS[source]


def grid_if_any(source: Source) -> Grid | None:
    """`find_grid` for recognisers, which must not raise errors."""
    try:
        grid = find_grid(source)
        return grid if grid.coding else None
    except AdmixkError:
        return None


def _find_grid(source: Source) -> Grid:
    rows = source.rows()
    width = _find_width(rows)
    start = _row_after_known_header(rows, width) or _first_row_of_calls(rows, width)
    above = reversed(range(start))
    at = next((index for index in above if _could_be_header(rows[index], width)), None)
    if at is None:
        _refuse_other_headers([*rows[:start]], width)
        body, stray = part_stray_rows(rows[start:], None)
        return Grid(body[0], [""] * width, body, stray)

    headings = rows[at].trimmed()
    titles = list(rows[:at])
    if titles and sum(bool(SUBHEADING.fullmatch(cell)) for cell in headings[-SAMPLED_COLUMNS:]) > width / 2:
        # The loci are named in the row above, and this one only numbers their alleles.
        upper = padded(titles.pop().trimmed(), len(headings))
        lower = ["" if SUBHEADING.fullmatch(cell) else cell for cell in headings]
        headings = [first or second for first, second in zip(upper, lower, strict=True)]
    _refuse_other_headers(titles, width)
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


def _refuse_other_headers(titles: list[Row], width: int) -> None:
    for row in titles:
        if row.sizes().filled >= width:
            raise row.fault("this is neither a header nor a row of calls. Correct or remove it.")


def _row_after_known_header(rows: Rows, width: int) -> int | None:
    """Where the data start, if a heading such as "Sample" or "POS" shows the header."""
    top = reversed(range(min(MAX_TITLE_LINES + 1, len(rows) - 1)))
    at = next((index for index in top if _has_known_heading(rows[index], width)), None)
    if at is None:
        return None
    return at + 1 + (at + 2 < len(rows) and _is_subheader(rows[at + 1]))


def _first_row_of_calls(rows: Rows, width: int) -> int:
    """The first row that has cells like those of the table's second half, and does not name the columns."""
    usual = {cell for row in rows[len(rows) // 2 :].spread() for cell in row.first_cells(SAMPLED_COLUMNS)[1:]}
    usual = usual or set(rows[-1].first_cells(1))
    usual_calls = {cell for cell in usual if kind(cell) in CALLS}
    shapes = set(map(_shape, usual_calls))
    labels = set(map(canonical, usual_calls))

    def has_calls(row: Row) -> bool:
        cells = row.first_cells(SAMPLED_COLUMNS)
        filled = [cell for cell in cells if cell]
        # A first cell may be an id, whatever it looks like.
        calls = [cell for cell in cells[width > 1 :] if cell and _shape(cell) in (*shapes, Kind.MISSING)]
        is_short = row.sizes().trimmed < width
        if not calls or (is_short and len(calls) < len(filled) / 2):
            return False
        # A header may have a few names that look like calls, such as "A" or "NA".
        n_text = sum(kind(cell) is Kind.TEXT for cell in filled)
        return n_text <= n_usual_text + len(calls) and not _names_columns(calls, labels, cells[0])

    n_usual_text = sum(kind(cell) is Kind.TEXT for cell in rows[-1].first_cells(SAMPLED_COLUMNS))
    found = rows.find(has_calls, 2 * MAX_HEADER_ROW)
    if found is None:
        raise rows[-1].fault("found no rows of calls, such as 0, 1 and 2, or 120/124, or AG.")
    return found


def _shape(cell: str) -> Kind | str:
    """A cell's kind, with its mark if it has one, since loci have names such as "12_345" and "1:345"."""
    cell_kind = kind(cell)
    if cell_kind is Kind.MARKED:
        return re.sub(r"[\d.]", "", cell)[:1].replace("|", "/")
    return Kind.NUMBER if cell_kind is Kind.DIGIT else cell_kind


def _has_known_heading(row: Row, width: int) -> bool:
    """Whether a row is as wide as a header, and heads a column of ids or of loci."""
    cells = row.first_cells(FIRST_HEADINGS)
    is_known = any(
        meaning(cell) == "individual" or site_meaning(cell) in ("locus", "position") for cell in cells
    )
    return is_known and _could_be_header(row, width)


def _is_subheader(row: Row) -> bool:
    first, *others = row.first_cells(SAMPLED_COLUMNS)
    return not first and any(others) and all(SUBHEADING.fullmatch(cell) for cell in others if cell)


def _names_columns(calls: list[str], usual: set[str], first_cell: str) -> bool:
    """Whether cells that could be calls are rather names, such as the numbers of loci or individuals."""
    names = [canonical(cell) for cell in calls]
    # Up to two cells could differ by chance.
    if len(names) < 3 or len(set(names)) < len(names):
        return False
    if all(map(NUMBER.fullmatch, names)):
        first = int(float(names[0]))
        if (
            first <= 2
            and names == [str(first + step) for step in range(len(names))]
            and len(names) > 3 - first
        ):
            return True
    are_unusual = sum(name in usual for name in names) < len(names) / 2
    return are_unusual and (
        (len(usual) <= MAX_SNP_VALUES <= 4 * len(names) and len(names) > 3) or not first_cell
    )
