"""Tables that programs write, less the titles, row names, units and totals that R and people add.

`Table` has a header and calls. `read_columns` is for long, narrow lists such as a `.bim`.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from admixk.errors import counted, listing
from admixk.io.text.labels import NO_CALL, Labels, split_rows
from admixk.io.text.rows import MAX_TITLE_LINES, SAMPLED_COLUMNS, Row, Rows, Source, fault, padded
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
# A long file is split this many lines at a time, whose fields take a few MB.
BATCH_LINES = 2**15
# A position with a spreadsheet's thousands separators. 101.000 is rather a whole number with decimals.
GROUPED = r"^\d{1,3}(([,\s']\d{3})+|(\.\d{3}){2,}|\.([1-9]\d\d|\d[1-9]\d|\d\d[1-9]))$"
NUMERAL = r"^[-+]?\d[\d\s,.']*([eE][-+]?\d+)?$"
# The number of fields in a line.
WIDTH = pl.col("fields").list.len()
ANY_LINE = WIDTH > 0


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


def read_columns(
    path: Path, widths: range, what: str, fits: pl.Expr = ANY_LINE, **wanted: pl.Expr
) -> pl.DataFrame:
    """The `line` number and `fields` of each line of a long, narrow file such as a `.bim`, less any title.

    Every line must have the same number of fields, one of `widths`. `what` lists the columns, for errors.
    Any `wanted` columns are made from the fields and returned in their place, which takes far less memory.
    `fits` is true of a line whose fields are as the format usually has them, and settles whether a space in
    a file with tabs separates columns.
    """
    rows = _best_split(Source(path).rows(), widths, fits)
    width = rows.usual_sizes().trimmed

    def is_data(row: Rows) -> bool:
        # Files that were joined or edited have spaces in some lines where the rest have tabs.
        return row[0].sizes().trimmed == width or _suitability(row.split_at(None), [width], fits) == 2

    n_titles = next((at for at in range(MAX_TITLE_LINES) if is_data(rows[at : at + 1])), MAX_TITLE_LINES)
    tables = []
    for first in range(n_titles, len(rows), BATCH_LINES):
        batch = rows[first : first + BATCH_LINES]
        wrong = batch[batch.sizes().trimmed != width] if width in widths else batch
        if wrong:
            batch = batch.split_at(None)
            if rows.separator != "\t" or width not in widths or (batch.sizes().trimmed != width).any():
                found = wrong[0].sizes().trimmed
                raise wrong[0].fault(f"found {found} columns, but every line needs the same ones: {what}.")
        _, cells = split_rows(batch, width, slice(0))
        table = pl.DataFrame({"line": batch.lines, "fields": cells.reshape((-1, width)).arr.to_list()})
        tables.append(table.select("line", **wanted) if wanted else table)
    return pl.concat(tables)


def _best_split(rows: Rows, widths: range, fits: pl.Expr) -> Rows:
    """Split at the file's separator, which lets names hold spaces, unless white space suits more lines.

    PLINK and EIGENSOFT take any run of spaces and tabs for one gap, so their files may mix the two.
    """
    spaced = rows.split_at(None)
    cells = rows[-1].trimmed()
    if rows.separator is None or (rows.separator == "\t" and not cells[0]):
        return spaced
    # A title would favour whichever splitting gives it the right width by chance.
    n_titles = min(MAX_TITLE_LINES, len(rows) // 2)
    return max(rows, spaced, key=lambda split: _suitability(split[n_titles:].spread(), widths, fits))


def _suitability(rows: Rows, widths: Collection[int], fits: pl.Expr) -> int:
    """A point for each row that has one of the widths, and another if it also `fits`."""
    lines = [fields for row in rows if len(fields := row.trimmed()) in widths]
    if not lines:
        return 0
    return len(lines) + int(pl.DataFrame({"fields": lines}).with_columns(fits=fits)["fits"].sum())


def column(index: int) -> pl.Expr:
    """One column of what `read_columns` returns. It is null if the lines are too short to have it."""
    return pl.col("fields").list.get(index, null_on_oob=True)


def as_positions(text: pl.Series) -> pl.Series:
    """Null where there is no whole number. R writes 100000 as 1e+05, and a spreadsheet as 100,000."""
    positions = text.cast(pl.Int64, strict=False)
    if not positions.has_nulls():
        return positions
    text = text.str.replace_all(r"\D", "").zip_with(text.str.contains(GROUPED).fill_null(False), text)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.set((numbers % 1 != 0).fill_null(False), None).cast(pl.Int64, strict=False)


def require_positions(text: pl.Series, lines: pl.Series, path: Path, what: str) -> pl.Series:
    """`as_positions`, for a format in which anything but a number there shows that columns have slipped."""
    positions = as_positions(text)
    if positions.has_nulls():
        for at in (~text.str.contains(NUMERAL).fill_null(False)).arg_true().head(1):
            message = f"the position {text[at]!r} is not a number. The columns are: {what}."
            raise fault(path, lines[at], message)
    return positions


def read_sites(
    path: Path, widths: range, what: str, position: pl.Expr, complete: tuple[int, ...], **wanted: pl.Expr
) -> pl.DataFrame:
    """The `wanted` columns of a list of loci, less any header, with their `position` as a number.

    `complete` are the widths of a line that has all its columns.
    """
    fits = WIDTH.is_in(complete) & position.str.contains(NUMERAL)
    table = read_columns(path, widths, what, fits, **wanted, position=position)
    has_header = len(table) > 1 and not re.search(r"\d", table["position"][0] or "")
    table = table.slice(int(has_header))
    return table.with_columns(position=require_positions(table["position"], table["line"], path, what))
