"""Long, narrow files such as a `.bim`, whose lines Polars splits."""

import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from admixk.errors import AdmixkError
from admixk.io.text.rows import (
    BLANK,
    COMMENT,
    MAX_TITLE_LINES,
    SAMPLED_FIRST_LINES,
    SAMPLED_LAST_LINES,
    fault,
    find_separator,
    read_text,
)

# A long file is split in batches of about this many characters. A judgement: their fields take a few MB.
BATCH_CHARACTERS = 2**19
# A position with a spreadsheet's thousands separators. 101.000 is rather a whole number with decimals.
GROUPED = r"^\d{1,3}(([,\s']\d{3})+|(\.\d{3}){2,}|\.([1-9]\d\d|\d[1-9]\d|\d\d[1-9]))$"
# The number of fields in a line.
WIDTH = pl.col("fields").list.len()


def read_columns(
    path: Path, widths: range, what: str, fits: pl.Expr | None = None, **wanted: pl.Expr
) -> pl.DataFrame:
    """The `line` number and `fields` of each line of a long, narrow file such as a `.bim`, less any title.

    Every line must have the same number of fields, one of `widths`. `what` lists the columns, for errors.
    Polars splits the lines, because there may be millions. Any `wanted` columns are made from the fields
    and returned in their place, which takes far less memory. `fits` is true of a line whose fields are as the
    format usually has them, and settles whether a space in a file with tabs separates columns.
    """
    text = read_text(path)
    batches = _batches(text)
    sample = _sample_lines(text, batches)
    if sample.is_empty():
        raise AdmixkError(f"{path} is empty. It should have a line of {what} for each entry.")
    splitting = _choose_splitting(sample, widths, WIDTH > 0 if fits is None else fits)
    kept = wanted or {"fields": pl.col("fields")}
    table = pl.concat(
        splitting.apply(_data_lines(text, batch)).select("line", width=WIDTH, **kept) for batch in batches
    )

    width = pl.col("width")
    usual_width = table.select(width.mode().max()).item()
    # Titles are the lines of another width, up to the first line of the usual one.
    is_title = (width != usual_width).cum_min()
    n_titles = table.head(MAX_TITLE_LINES).select(is_title.sum()).item()
    table = table.slice(n_titles)
    wrong = table.filter(width != usual_width) if usual_width in widths else table
    if not wrong.is_empty():
        line, found = wrong.select("line", "width").row(0)
        raise fault(path, line, f"found {found} columns, but every line needs the same ones: {what}.")
    return table.drop("width")


class Batch(NamedTuple):
    """Some whole lines of a text: where they are, and the number of the first."""

    characters: slice
    first_line: int


def _batches(text: str) -> list[Batch]:
    batches = []
    start = 0
    line = 1
    while start <= len(text):
        end = text.find("\n", start + BATCH_CHARACTERS)
        if end < 0:
            end = len(text)
        batches.append(Batch(slice(start, end), line))
        line += text.count("\n", start, end) + 1
        start = end + 1
    return batches


def _data_lines(text: str, batch: Batch) -> pl.DataFrame:
    """The `line` number and `text` of each line of a batch that is neither blank nor a comment."""
    lines = pl.Series("text", [text[batch.characters]]).str.split("\n").explode()
    is_blank_or_comment = pl.col("text").str.contains(f"^({BLANK.pattern}$|{COMMENT.pattern})")
    return lines.to_frame().with_row_index("line", offset=batch.first_line).filter(~is_blank_or_comment)


def _sample_lines(text: str, batches: list[Batch]) -> pl.DataFrame:
    """Enough data lines from both ends of the text to judge its separator."""
    first = _data_lines(text, batches[0])
    last = first.clear()
    rest = batches[1:]
    while rest and len(first) < SAMPLED_FIRST_LINES:
        first = first.vstack(_data_lines(text, rest.pop(0)))
    while rest and len(last) < SAMPLED_LAST_LINES:
        last = _data_lines(text, rest.pop()).vstack(last)
    return first.vstack(last)


class Splitting(NamedTuple):
    """How a file's lines are split: at `separator` into `width` fields, or at white space if it is None."""

    separator: str | None
    width: int
    fits: pl.Expr

    def apply(self, lines: pl.DataFrame) -> pl.DataFrame:
        """The lines with their `fields`."""
        table = lines.with_columns(fields=_fields(self.separator))
        if self.separator != "\t" or (table["fields"].list.len() == self.width).all():
            return table
        # Files that were joined or edited have spaces in some lines where the rest have tabs.
        spaced = lines.with_columns(fields=_fields(None))
        is_spaced = spaced.with_columns(fits=self.fits & WIDTH.eq(self.width))["fits"].fill_null(False)
        is_spaced &= table["fields"].list.len() != self.width
        return table.with_columns(fields=pl.when(is_spaced).then(spaced["fields"]).otherwise("fields"))


def _choose_splitting(sample: pl.DataFrame, widths: range, fits: pl.Expr) -> Splitting:
    """Split at the file's separator, which lets names hold spaces, unless white space suits more lines.

    PLINK and EIGENSOFT take any run of spaces and tabs for one gap, so their files may mix the two.
    """
    first_lines = sample.head(SAMPLED_FIRST_LINES)
    lines = first_lines.vstack(sample.slice(SAMPLED_FIRST_LINES).tail(SAMPLED_LAST_LINES))
    has_width = WIDTH.is_between(widths.start, widths.stop, closed="left")
    scored = []
    for separator in (find_separator(lines["text"].to_list()), None):
        table = lines.with_columns(fields=_fields(separator))
        is_suited = has_width.cast(pl.Int8) + (has_width & fits).fill_null(False)
        # A title would favour whichever splitting gives it the right width by chance.
        n_titles = min(MAX_TITLE_LINES, len(lines) // 2)
        score, width = table.select(is_suited.slice(n_titles).sum(), width=WIDTH.mode().max()).row(0)
        scored.append((score, Splitting(separator, width, fits)))
    return max(scored, key=lambda pair: pair[0])[1]


def _fields(separator: str | None) -> pl.Expr:
    text = (
        pl.col("text").str.replace_all('"', "", literal=True).str.strip_chars().str.strip_chars_end(",; \t")
    )
    if separator is None:
        return text.str.extract_all(r"\S+")
    return text.str.split(separator).list.eval(pl.element().str.strip_chars())


def column(index: int) -> pl.Expr:
    """One column of what `read_columns` returns. It is null in a line that is too short, such as a title."""
    return pl.col("fields").list.get(index, null_on_oob=True)


def as_position(text: pl.Expr) -> pl.Expr:
    """A position as a whole number, or null."""
    text = pl.when(text.str.contains(GROUPED)).then(text.str.replace_all(r"\D", "")).otherwise(text)
    # R writes round positions as 1e+05, which only a float can parse.
    as_float = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return as_float.cast(pl.Int64, strict=False)


def read_sites(
    path: Path, widths: range, what: str, position: pl.Expr, complete: tuple[int, ...], **wanted: pl.Expr
) -> pl.DataFrame:
    """`read_columns` for a list of loci, less any header, with their `position` as a number.

    `complete` are the widths of a line that has all its columns.
    """
    number = as_position(position)
    fits = WIDTH.is_in(complete) & number.is_not_null()
    kept = wanted or {"fields": pl.col("fields")}
    table = read_columns(path, widths, what, fits, **kept, position=number, position_text=position)
    has_header = len(table) > 1 and not re.search(r"\d", table["position_text"][0] or "")
    if has_header:
        table = table.slice(1)
    unparsed = table.filter(pl.col("position").is_null())
    if not unparsed.is_empty():
        line, found = unparsed.select("line", "position_text").row(0)
        raise fault(path, line, f"the position {found!r} is not a number. The columns are: {what}.")
    return table.drop("position_text")
