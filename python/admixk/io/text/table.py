"""A header with rows of data below it, less R's row names and the units and totals that people add."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from admixk.errors import counted, listing
from admixk.io.text.labels import NO_CALL, Labels
from admixk.io.text.rows import SAMPLED_COLUMNS, Row, Rows, padded
from admixk.notes import Note

# The labels of rows that describe or sum up the columns, with cells that may look like calls.
SUMMARY_LABEL = re.compile(
    r"(totals?|sum|mean|average|count|maf|call ?rate|missing|dye|motif|repeat|multiplex|(size )?range"
    r"|chr|chrom|chromosome|pos|position|(n|no\.?|number|%) (of )?[a-z]{4,}|(total|mean) [a-z]+):?",
    re.I,
)
UNIT = re.compile(r"-|\[.*\]|\(\D*\)")
NOT_PLAIN = re.compile(r"[\W_]+")
# The `plain` headings of ids that may be numbers, and so look like R's row names.
NUMBERED_IDS = ("cloneid", "markername", "fid")
# Totals and the like are within so many rows of an end. Further in, such a label is somebody's name.
ROWS_AT_AN_END = 10
# To bound the cost, only this many rows are sampled beyond the first columns.
WHOLE_SAMPLED_ROWS = 8


def plain(heading: str) -> str:
    """A heading in lower case and without punctuation, so that "rs#" and R's "rs." are both "rs"."""
    return NOT_PLAIN.sub("", heading.lower())


def first_keys(row: Row, count: int) -> list[str]:
    """A row's first cells, as `plain` headings."""
    return [plain(cell) for cell in row.first_cells(count)]


@dataclass
class Table:
    """Rows of data, with a heading for each column, which is empty if there is none.

    Attributes:
        header: The row that an error about the columns names.
        stray: The rows below the header that are not data.
    """

    header: Row
    headings: list[str]
    body: Rows
    stray: list[Row] = field(default_factory=list)

    @staticmethod
    def below(rows: Rows, at: int) -> "Table":
        """The table whose header has this index, in a format that programs write."""
        header = rows[at]
        if at + 1 == len(rows):
            raise header.fault("no rows follow this header, so the file is truncated. Copy it again.")
        body, stray = part_outer_rows(rows[at + 1 :])
        headings = header.trimmed()
        if _has_row_names(headings, body):
            headings = ["", *headings]
        return Table(header, headings, body, stray)

    @property
    def width(self) -> int:
        return len(self.headings)

    def key(self, column: int) -> str:
        return plain(self.headings[column])

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first columns, as some rows from all over the table have them."""
        n_columns = min(self.width, SAMPLED_COLUMNS)
        rows = [padded(row.first_cells(n_columns), n_columns) for row in self.body.spread()]
        return [list(column) for column in zip(*rows, strict=True)]

    @cached_property
    def _whole_rows(self) -> list[list[str]]:
        return [padded(row.cells(), self.width) for row in self.body.spread(WHOLE_SAMPLED_ROWS)]

    def sampled(self, column: int) -> list[str]:
        """Some of the cells of any column."""
        return self.sample[column] if column < len(self.sample) else [row[column] for row in self._whole_rows]

    def read(self, calls: range, *, verbatim: bool = False) -> tuple[Labels, dict[str, pl.Series]]:
        """The columns of calls, and the others by their keys. Where keys repeat, the first column has it."""
        if not calls:
            raise self.header.fault("the header has no columns of calls. Check the step that wrote the file.")
        labels, others = Labels.read(self.body, self.width, slice(calls.start, calls.stop), verbatim=verbatim)
        described: dict[str, pl.Series] = {}
        for column, cells in zip([*range(calls.start), *range(calls.stop, self.width)], others, strict=True):
            described.setdefault(self.key(column), cells)
        return labels, described


def _has_row_names(headings: list[str], body: Rows) -> bool:
    """R's write.table starts each row with its number or id, and gives that column no heading.

    If the first cells are neither, the header has lost a heading, and the rows are refused as too long.
    """
    if min(body[at].sizes().trimmed for at in (0, -1)) != len(headings) + 1:
        return False
    names, ids = zip(*(padded(row.first_cells(2), 2) for row in body.spread()), strict=True)
    are_distinct = len(set(names)) == len(set(ids)) == len(ids)
    are_numbers = all(map(str.isdigit, names)) and plain(headings[0]) not in NUMBERED_IDS
    return names == ids or (are_distinct and are_numbers)


def part_outer_rows(rows: Rows) -> tuple[Rows, list[Row]]:
    """The data, and the units, totals and remarks above and below them."""
    outer: list[int] = []
    indices = range(len(rows))
    for inwards in (indices[:ROWS_AT_AN_END], indices[::-1][:ROWS_AT_AN_END]):
        labels = [rows[index].first_cells(1) for index in inwards]
        for index, label in zip(inwards, labels, strict=True):
            row = rows[index]
            # An individual or a population may have such a name too, but then on several rows.
            is_summary = SUMMARY_LABEL.fullmatch("".join(label)) and labels.count(label) == 1
            # A spreadsheet pads a remark with separators. A row that was cut short has none.
            sizes = row.sizes()
            is_remark = sizes.trimmed == 1 < sizes.cells
            if not (is_summary or is_remark or is_row_of_units(row)):
                break
            outer.append(index)
    if len(outer) >= len(rows):
        return rows, []
    return rows.without(outer), [rows[index] for index in sorted(outer)]


def is_row_of_units(row: Row) -> bool:
    """Whether the row has neither an id nor a call, but only placeholders and units such as "(bp)"."""
    return all(UNIT.fullmatch(cell) for cell in row.first_cells(SAMPLED_COLUMNS) if cell)


def notes_on_stray_rows(rows: list[Row]) -> tuple[Note, ...]:
    if not rows:
        return ()
    places = [f"line {row.line} ({''.join(row.tokens()[:1])[:30]})" for row in rows]
    how_many = counted(len(rows), "row was", "rows were")
    text = f"{how_many} left out as a heading, a remark or a total: {listing(places)}."
    return (Note("rows_not_calls", text),)


def notes_on_columns_not_samples(headings: list[str]) -> tuple[Note, ...]:
    text = (
        f"Columns taken to describe the loci, and not to be samples: {listing(headings)}. If that is wrong,"
        " give --leading-columns."
    )
    return (Note("columns_not_samples", text),) if headings else ()


def text_or_null(column: pl.Series) -> pl.Series:
    return column.set(column.str.to_uppercase().is_in(list(NO_CALL)), None)
