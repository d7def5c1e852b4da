"""A sample sheet's file as a table of text, and lists of individuals."""

import re
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.errors import AdmixkError
from admixk.files import unescaped
from admixk.io.columns import axis_of, compass_point, meaning, unique, unnamed_column
from admixk.io.dataset import Dataset
from admixk.io.frames import is_frame, to_polars
from admixk.io.sheets.notation import is_one_coordinate, is_plainly_a_pair, is_unknown
from admixk.io.text.labels import NO_CALL
from admixk.io.text.rows import SAMPLED_ROWS, SPREADSHEETS, Row, Source, commonest, padded, read_text
from admixk.notes import warn_all

UNIT = re.compile(
    r"[(\[]?(?:(?:decimal|dec|degrees?|deg|dd|[°º]|k?m|[NSEW]|north|south|east|west)[ ._]?){1,3}[)\]]?", re.I
)
# A line of a list of BAM files: one path from a root, whose folders may have spaces in their names.
LONE_ALIGNMENT = re.compile(
    r"(?:[.~]{0,2}/|[A-Z]:\\)(?:(?!\.(?:bam|cram|sam)\s)[^\t,;])*\.(?:bam|cram|sam)", re.I
)


class Sheet(NamedTuple):
    """`lines` has the file's line for each row of the table, and is empty for a data frame."""

    table: pl.DataFrame
    has_header: bool
    separator: str | None
    lines: list[int]


def read_sheet(source: Source, ids: set[str]) -> Sheet:
    """The sheet as text. A row with one of the genotypes' `ids` is data."""
    rows = list(source.rows())
    if all(LONE_ALIGNMENT.fullmatch(row.text.strip()) for row in rows):
        rows = [Row(row.path, row.line, row.text, "\t") for row in rows]
    # The first third of a short sheet may be titles, so it has no say in the width.
    width = commonest([len(row.trimmed()) for row in rows][len(rows) // 3 :])
    while len(rows) > 1 and _is_title(rows[0], rows[1], width, ids):
        del rows[0]
    cells = [[unescaped(cell, ids) for cell in row.trimmed()] for row in rows]
    has_header = _starts_with_header(cells, ids)
    if has_header:
        cells[0] = _headings(cells, width, ids)
        _check_coordinates_are_whole(rows, cells)
        width = max(width, len(cells[0]))
    for row, values in zip(rows, cells, strict=True):
        _check_width(row, len(values), width)
    lines = [row.line for row in rows]
    if not has_header:
        return Sheet(_table([], cells, width), has_header, rows[0].separator, lines)
    header, *body = cells
    if body and _is_row_of_units(body[0], header, ids):
        units = padded(body.pop(0), width)
        header = [
            _with_unit(heading, unit) for heading, unit in zip(padded(header, width), units, strict=True)
        ]
    return Sheet(_table(header, body, width), has_header, rows[0].separator, lines[len(lines) - len(body) :])


def _is_row_of_units(row: list[str], header: list[str], ids: set[str]) -> bool:
    """Whether the row is a second line of the header, with "°S" or "deg" under a coordinate's heading."""
    under_axes = [cell for cell, heading in zip(row, header, strict=False) if cell and axis_of(heading)]
    return bool(under_axes) and all(map(UNIT.fullmatch, under_axes)) and not ids & set(row)


def _with_unit(heading: str, unit: str) -> str:
    return f"{heading} ({unit})" if unit and axis_of(heading) else heading or unit


def _is_title(row: Row, below: Row, width: int, ids: set[str]) -> bool:
    cells = row.tokens()
    if ids & set(cells) or all(map(_is_number, cells)):
        return False
    is_lone_cell = len(cells) == 1 and width > 1
    # A header from R is one cell short.
    is_free_text = row.separator is None and len(cells) not in (width, width - 1)
    is_free_text &= _count_known_headings(cells) < len(cells)
    header_is_below = _count_known_headings(below.tokens()) > _count_known_headings(cells)
    return is_lone_cell or is_free_text or header_is_below


def _count_known_headings(cells: list[str]) -> int:
    return sum(meaning(cell) is not None for cell in cells)


def _starts_with_header(cells: list[list[str]], ids: set[str]) -> bool:
    first, *below = cells
    if ids & set(first):
        return False
    # A known heading that recurs further down is a value, such as a population that is called "pop".
    if any(meaning(cell) and not any(cell in row for row in below) for cell in first):
        return True
    if not below:
        return False
    # R and pandas leave the heading of the row names empty.
    if not first[0]:
        return True
    # A placeholder such as "unknown" in the first row is no heading.
    words = [cell.upper() not in NO_CALL and not (_is_number(cell) or is_unknown(cell)) for cell in first]
    return any(is_word and _holds_numbers(below, index) for index, is_word in enumerate(words))


def _is_number(cell: str) -> bool:
    return is_one_coordinate(cell) or is_plainly_a_pair(cell)


def _holds_numbers(rows: list[list[str]], column: int) -> bool:
    """Whether the first rows have numbers in this column, and otherwise only gaps."""
    cells = [row[column] for row in rows[:SAMPLED_ROWS] if column < len(row)]
    known = [cell for cell in cells if cell.upper() not in NO_CALL and not is_unknown(cell)]
    return bool(known) and all(map(_is_number, known))


def _headings(cells: list[list[str]], width: int, ids: set[str]) -> list[str]:
    """The first row, with a heading for every column and without a "#" in front."""
    header = cells[0]
    # R's write.table has no heading at all for the row names.
    lacks_id_heading = len(header) == width - 1 and cells[-1][0] in ids and not meaning(header[0])
    if lacks_id_heading:
        return ["", *header]
    return [header[0].lstrip("#"), *header[1:]]


def _check_width(row: Row, found: int, width: int) -> None:
    if found < width and row.separator and row.text.count('"') % 2 and row.separator in row.trimmed()[-1]:
        raise row.fault("a quote opens a cell and is never closed. Close it, or take it out.")
    # Where only spaces separate the cells, a short row does not show which of them is empty.
    is_ambiguous = row.separator is None and 1 < found < width
    if found > width or is_ambiguous:
        raise row.fault(
            f"found {found} columns where {width} were expected. If a value holds the separator "
            "or a space, put it in quotes or separate the columns with tabs."
        )


def _check_coordinates_are_whole(rows: list[Row], cells: list[list[str]]) -> None:
    """A bare comma in 45,65 or a space in 45.65 N cuts every row alike, which only the header shows."""
    header = cells[0]
    axes = [index for index, heading in enumerate(header) if axis_of(heading)]
    if not axes or rows[0].separator not in (",", None):
        return
    n_headings = max(len(header), len(rows[0].cells()))
    for row, values in zip(rows[1:], cells[1:], strict=True):
        has_spilled = any(cell[:1].isdigit() or compass_point(cell) for cell in values[n_headings:])
        if has_spilled and not all("." in values[index] for index in axes):
            _check_width(row, len(values), n_headings)


def _table(headings: list[str], body: list[list[str]], width: int) -> pl.DataFrame:
    names = unique(
        [heading or unnamed_column(index) for index, heading in enumerate(padded(headings, width))]
    )
    values = [[cell or None for cell in padded(row, width)] for row in body]
    table = pl.DataFrame(values, schema=dict.fromkeys(names, pl.String), orient="row")
    # A spreadsheet's data may start in any column.
    unnamed = [name for index, name in enumerate(names) if name == unnamed_column(index)]
    return table.drop([name for name in unnamed if table[name].is_null().all()])


def typed_ids(g: Dataset) -> pl.Series:
    """The ids as the genotype file has them, before any repeats were made unique."""
    return g.individuals["name" if "name" in g.individuals else "individual"]


def other_spellings(ids: set[str]) -> dict[str, str]:
    """An accent may be part of its letter or, as on a Mac, a character of its own. Both look the same."""
    spelled = {normalize(form, name): name for name in ids for form in ("NFC", "NFD")}
    return {other: name for other, name in spelled.items() if other not in ids}


# An id, or PLINK's family and id.
Entry = str | tuple[str, str]


def find_listed(g: Dataset, ids: Any) -> tuple[NDArray[np.bool_], list[str]]:
    """Which individuals a list names, and its entries that name nobody.

    A file is read one way throughout: as PLINK's family and id, or by the one column that matches best.
    """
    row_of = _rows_by_entry(g)
    families = set(g.individuals["family"]) if "family" in g.individuals else set()
    lines = [[unescaped(cell, row_of) for cell in line] for line in _lines(ids)]
    readings = _possible_readings(lines, families)
    matches = [{row_of[entry] for entry in reading if entry in row_of} for reading in readings]
    best = max(matches, key=len)
    if any(len(other) == len(best) and other != best for other in matches):
        raise AdmixkError(
            f"{ids}: either of the first two columns could hold the ids. Give one id on each line."
        )

    is_listed = np.zeros(g.n_individuals, bool)
    is_listed[list(best)] = True
    unknown = [entry for entry in readings[matches.index(best)] if entry not in row_of]
    return is_listed, [entry if isinstance(entry, str) else " ".join(entry) for entry in unknown]


def _rows_by_entry(g: Dataset) -> dict[Entry, int]:
    rows: dict[Entry, int] = {name: row for row, name in enumerate(g.individuals["individual"])}
    for other, name in other_spellings(set(g.individuals["individual"])).items():
        rows[other] = rows[name]
    if "family" in g.individuals:
        pairs = zip(g.individuals["family"], typed_ids(g), strict=True)
        rows.update({pair: row for row, pair in enumerate(pairs)})
    return rows


def _possible_readings(lines: list[list[str]], families: set[str]) -> list[Sequence[Entry]]:
    """The entries of the list, under each way in which its lines could be meant."""
    # An id may hold spaces.
    whole_lines = [" ".join(line) for line in lines]
    if len(lines) == 1 and len(lines[0]) > 2:
        all_on_one_line = lines[0]
        return [whole_lines, all_on_one_line]
    if all(len(line) == 1 for line in lines):
        return [whole_lines]
    if any(len(line) > 1 and line[0] in families for line in lines):
        family_and_id = [(line[0], line[1]) if len(line) > 1 else line[0] for line in lines]
        return [family_and_id]
    first_column = [line[0] for line in lines]
    second_column = [line[1] if len(line) > 1 else line[0] for line in lines]
    return [whole_lines, first_column, second_column]


def _lines(ids: Any) -> list[list[str]]:
    """The cells of each line of the list. A list in memory has one on each."""
    if isinstance(ids, str | PathLike):
        return _read_lines(Source(Path(ids)))
    if is_frame(ids) and len(ids.shape) == 2:
        table = to_polars(ids)
        id_columns = (name for name in table.columns if meaning(name) == "individual")
        ids = table[next(id_columns, table.columns[0])]
    if not isinstance(ids, Iterable):
        raise AdmixkError(f"A list of ids or the path of one is needed, not {ids!r}.")
    return [[str(name)] for name in ids]


def _read_lines(source: Source) -> list[list[str]]:
    if source.suffix not in SPREADSHEETS and not read_text(source.path).strip():
        return []
    rows = source.rows()
    warn_all(source.notes)
    lines = [row.tokens() for row in rows]
    # R writes a header whose first cell is empty, and row numbers below that cell.
    first_cells = rows[0].cells()
    if len(first_cells) > 1 and not first_cells[0]:
        lines = [line[1:] for line in lines[1:]]
    return [line for line in lines if line]
