"""The one place where bytes become lines of text."""

from pathlib import Path

import polars as pl

from admixk.errors import AdmixkError, file_errors


def read_text(path: Path) -> str:
    """UTF-8 text, without a byte-order mark and with every line end as a newline."""
    with file_errors(path):
        try:
            return path.read_text("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise fault(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from error


def fault(path: Path, line: int, message: str) -> AdmixkError:
    return AdmixkError(f"{path}, line {line:,}: {message}")


def read_columns(path: Path, widths: range, what: str) -> pl.DataFrame:
    """`line` and `fields` of a long file with few columns, which spaces or tabs separate.

    Every line must have the same number of fields, one of `widths`. `what` lists the columns.
    """
    text = pl.col("text")
    lines = pl.Series("text", [read_text(path)]).str.split("\n").explode().str.strip_chars()
    table = (
        lines.to_frame()
        .with_row_index("line", offset=1)
        .filter(text != "", ~text.str.contains(r"^#(\s|#|$)"))
    )
    if table.is_empty():
        raise AdmixkError(f"{path} is empty. It should have a line of {what} for each entry.")
    # Where tabs alone give the columns, a name may hold spaces.
    table = table.with_columns(fields=text.str.split("\t"))
    width = pl.col("fields").list.len()
    if not table.select(width.is_in(widths).all()).item():
        table = table.with_columns(fields=text.str.extract_all(r"\S+"))
    wrong = table.filter(~width.is_in(widths) | (width != width.mode().max()))
    if not wrong.is_empty():
        line, _, fields = wrong.row(0)
        raise fault(
            path, line, f"found {len(fields)} columns, but every line needs the same ones: {what}."
        )
    return table.select("line", "fields")
