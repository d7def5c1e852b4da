"""Long, narrow files such as a `.bim`, as columns of text, and the positions in them."""

import re
from collections.abc import Collection
from pathlib import Path

import polars as pl

from admixk.io.text.labels import split_rows
from admixk.io.text.rows import MAX_TITLE_LINES, Rows, Source, fault

# A long file is split this many lines at a time, whose fields take a few MB.
BATCH_LINES = 2**15
# A position with a spreadsheet's thousands separators. 101.000 is rather a whole number with decimals.
GROUPED = r"^\d{1,3}(([,\s']\d{3})+|(\.\d{3}){2,}|\.([1-9]\d\d|\d[1-9]\d|\d\d[1-9]))$"
NUMERAL = r"^[-+]?\d[\d\s,.']*([eE][-+]?\d+)?$"
# The number of fields in a line.
WIDTH = pl.col("fields").list.len()
ANY_LINE = WIDTH > 0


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
