"""The one place where files become rows of text, however they were saved.

Line ends, a byte-order mark, blank lines, comments, quotes and the separator are settled here.
Titles and headers are left to each format, which knows what its data look like.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise, repeat
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, file_errors
from admixk.io.columns import meaning
from admixk.io.text import content
from admixk.io.text.content import open_bytes

SEPARATORS = (",", ";", "\t")
# A judgement: the later lines of a note may by chance match its first in this many separators, but no more.
MAX_CHANCE_SEPARATORS = 3
# What stands before the mark of seconds in an angle such as 2°0'0".
SECONDS = re.compile(r"\d['\u2032] ?\d[\d.]*$")


def join_quoted_breaks(lines: list[str]) -> None:
    """Make each break inside a quoted cell a space. The lines that are moved up become blank.

    A quote that nothing closes at the end of a cell is a stray one, and joins no lines.
    """
    if not _core.has_unpaired_quotes(lines):
        return
    # Two quotes together stand for one, or for an empty cell, so they neither open nor close anything.
    bare = ((index, lines[index].replace('""', "")) for index in _core.lines_with(lines, '"'))
    records: list[slice] = []
    for (first, opening), (last, closing) in pairwise(line for line in bare if '"' in line[1]):
        # A cell may start in the line in which another ends.
        ends_a_cell = bool(records) and records[-1].stop == first + 1
        is_open = (opening.count('"') + ends_a_cell) % 2 == 1 and _opens(opening)
        if not is_open or not _closes(opening, closing):
            continue
        is_comment = opening.lstrip().startswith("#")
        if ends_a_cell or not (is_comment or _are_rows(lines[first : last + 1])):
            start = records.pop().start if ends_a_cell else first
            records.append(slice(start, last + 1))
    for record in records:
        parts = lines[record]
        lines[record] = [" ".join(filter(None, parts))] + [""] * (len(parts) - 1)


def _opens(text: str) -> bool:
    """Whether the last quote is at the start of a cell."""
    before, _, _ = text.rpartition('"')
    return before.rstrip(" ")[-1:] in ("", *SEPARATORS)


def _closes(opening: str, text: str) -> bool:
    """Whether the first quote of `text` ends the cell that the last quote of `opening` starts."""
    _, _, start = opening.rpartition('"')
    end, _, after = text.partition('"')
    # Quotes that are whole cells mean "as above".
    are_ditto_marks = start.lstrip(" ")[:1] in ("", *SEPARATORS) and end.rstrip(" ").endswith(SEPARATORS)
    return after.lstrip(" ")[:1] in ("", *SEPARATORS) and not are_ditto_marks and not SECONDS.search(end)


def _are_rows(lines: list[str]) -> bool:
    """Whether each line is as wide as all would be together. Two stray quotes must not swallow such rows."""
    separator = max(SEPARATORS, key=lines[0].count)
    counts = [line.count(separator) for line in lines if line]
    n_cells, _, _ = _core.line_sizes(" ".join(lines), separator)
    return set(counts) == {n_cells - 1} and sum(counts[1:]) > MAX_CHANCE_SEPARATORS


# None is one for each available core.
THREADS: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    token = THREADS.set(threads)
    try:
        yield
    finally:
        THREADS.reset(token)


# Lines are decoded about this many bytes at a time. A judgement: the copies made stay in the cache.
DECODED_BYTES = 2**16
# A judgement: a title, a subtitle and a header may stand above the data.
MAX_TITLE_LINES = 3
# The separator is judged from the start of a few lines. A judgement: more come from the end of the file,
# where there are no titles.
SAMPLED_FIRST_LINES = 10
SAMPLED_LAST_LINES = 20
SAMPLED_CHARACTERS = 10_000
# A judgement: this many rows, spread over a file, show how wide its undamaged rows are.
SAMPLED_WIDTHS = 100

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
BLANK = re.compile(r'[\s,;"]*')
# A header may start with "#", as in "#IID", but then no space follows.
COMMENT = re.compile(r'\s*"?#(\s|#|$)')
# Excel reads a first line such as "sep=;" as the name of the separator.
DECLARED_SEPARATOR = re.compile(r'"?sep=([\t !#-~])"?')


def fault(path: Path, line: int, message: str) -> AdmixkError:
    """An error that names a file and a line."""
    return AdmixkError(f"{path}, line {line}: {message}")


def read_text(path: Path, pipe: content.Pipe | None = None) -> str:
    """UTF-8 text, without a byte-order mark and with every line end as a newline."""
    with open_bytes(path, pipe) as file:
        return _decode(file.read(), path, first_line=1)


def _read_lines(path: Path, pipe: content.Pipe | None) -> list[str]:
    """`read_text` split at its newlines outside quotes. The whole text is never held beside its lines."""
    lines = [""]
    has_quotes = False
    with open_bytes(path, pipe) as file:
        while data := file.read(DECODED_BYTES) + file.readline():
            # A piece that ends with a newline leaves an empty line, which the next replaces.
            lines[-1:] = _core.split_lines(_decode(data, path, first_line=len(lines)))
            has_quotes = has_quotes or b'"' in data
    if has_quotes:
        join_quoted_breaks(lines)
    return lines


def _decode(data: bytes, path: Path, first_line: int) -> str:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
        data = data.replace(b"\r", b"\n")
    try:
        text = data.decode("utf-8-sig" if first_line == 1 else "utf-8")
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise fault(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:
        line = first_line + text.count("\n", 0, text.index("\0"))
        raise fault(path, line, "this is binary data, not UTF-8 text. Save the file as UTF-8.")
    return text


def _spreadsheet_text(path: Path) -> str:
    """The first sheet that has anything in it, as tab-separated text."""
    import fastexcel

    with file_errors(path):
        data = path.read_bytes()
    try:
        book = fastexcel.read_excel(data)
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        )
        table = next((sheet for sheet in sheets if not sheet.is_empty()), pl.DataFrame())
    except fastexcel.FastExcelError as error:
        raise AdmixkError(f"{path} is not a readable spreadsheet. Save it again, or as CSV.") from error
    return table.select(pl.all().str.replace_all(r"\s", " ")).write_csv(separator="\t", include_header=False)


def find_separator(lines: Sequence[str]) -> str | None:
    """Tab, semicolon or comma, whichever is in most lines and in over half, or else None for white space."""
    first_lines = lines[:SAMPLED_FIRST_LINES]
    last_lines = lines[SAMPLED_FIRST_LINES:][-SAMPLED_LAST_LINES:]
    # Quoted text may hold anything, so it is masked.
    sample = [
        re.sub(r'"[^"]*"', "x", line[:SAMPLED_CHARACTERS]).strip(" ") for line in (*first_lines, *last_lines)
    ]
    n_lines_with = {mark: sum(mark in line.rstrip(mark + " ") for line in sample) for mark in "\t;,"}
    best = max("\t;", key=n_lines_with.__getitem__)
    if n_lines_with[","] > n_lines_with[best]:
        # Commas are decimal commas if tabs or semicolons are common too, and no cell between those has two.
        cells = (cell for line in sample for cell in re.split("[\t;]", line))
        are_decimal = n_lines_with[best] > n_lines_with[","] / 2 and all(
            cell.count(",") <= 1 for cell in cells
        )
        if not are_decimal:
            best = ","
    return best if n_lines_with[best] > len(sample) / 2 else None


# It is not frozen, because that makes it several times slower to make, and a file may have millions.
@dataclass(slots=True, unsafe_hash=True)
class Row:
    """A line, kept as text and split on demand, because a list of its fields is far larger.

    With a `separator`, cells are as in CSV, less the white space around each. With None, they are words
    and quoted phrases. The core does the splitting, in the same way here and in `Labels.read`.
    """

    path: Path
    line: int
    text: str
    separator: str | None

    def cells(self) -> list[str]:
        """The fields, with any empty ones."""
        return _core.split_line(self.text, self.separator, None)

    def first_cells(self, count: int) -> list[str]:
        """The first few fields, with any empty ones. It costs little however long the line is."""
        return _core.split_line(self.text, self.separator, count)

    def sizes(self) -> tuple[int, int, int]:
        """The lengths of `cells`, `trimmed` and `tokens`, which are not made."""
        return _core.line_sizes(self.text, self.separator)

    def trimmed(self) -> list[str]:
        """The fields, up to the last that is not empty."""
        cells = self.cells()
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def tokens(self) -> list[str]:
        """The fields that are not empty."""
        return list(filter(None, self.cells()))

    def fault(self, message: str) -> AdmixkError:
        """An error that names this line."""
        return fault(self.path, self.line, message)

    def ragged(self, found: int, expected: int) -> AdmixkError:
        """The error for a line with the wrong number of columns."""
        return self.fault(
            f"found {found} columns where {expected} were expected. The line is cut short, "
            "or has a value too many or too few: correct it, or copy the file again."
        )


def row_sizes(rows: Sequence[Row]) -> NDArray[np.int64]:
    """`Row.sizes` for many rows at once, as rows x 3."""
    return _core.row_sizes(rows, THREADS.get())


def usual_width(rows: Sequence[Row]) -> int:
    """The number of cells that most rows have. The first row may itself be the damaged one."""
    step = max(1, len(rows) // SAMPLED_WIDTHS)
    return commonest(row_sizes(rows[::step])[:, 0].tolist())


class Source:
    """A genotype file or sample sheet. Its text is read when first asked for, and only once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Set when the text is read. A file without a final line end may have been cut short.
        self.ends_in_mid_line = False

    @property
    def suffix(self) -> str:
        """The suffix in lower case, ignoring any ".gz"."""
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def stem(self) -> str:
        """The name without its suffix or any ".gz"."""
        if content.is_nameless(self.path):
            return "piped"
        return Path(self.path.stem).stem if self.path.suffix.lower() == ".gz" else self.path.stem

    @cached_property
    def pipe(self) -> content.Pipe | None:
        """The open pipe, if the path is one. It must then be read through this, and never by its path."""
        return content.Pipe(self.path) if content.is_pipe(self.path) else None

    @cached_property
    def start(self) -> bytes:
        """Up to 64 KB from the start, decompressed. It is cheap, and takes nothing away from a pipe."""
        if self.pipe:
            return content.expanded(self.pipe.start)
        with file_errors(self.path), self.path.open("rb") as file:
            return content.expanded(file.read(content.START_BYTES))

    def companion(self, *suffixes: str) -> Path:
        """The first existing file with this one's stem and one of the suffixes, in upper case or gzipped too.

        If there is none, the path with the first suffix is returned, for an error to name.
        """
        names = [self.stem + form for suffix in suffixes for form in (suffix, suffix.upper(), suffix + ".gz")]
        paths = [self.path.with_name(name) for name in names]
        return next((path for path in paths if path.is_file()), paths[0])

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """Every line that is not blank, with its number."""
        return list(zip(*self.numbers_and_texts, strict=True))

    @cached_property
    def numbers_and_texts(self) -> tuple[list[int], list[str]]:
        """`lines` as two lists, which are quicker to make and to search."""
        if self.suffix in SPREADSHEETS:
            texts = _spreadsheet_text(self.path).split("\n")
        else:
            texts = _read_lines(self.path, self.pipe)
        self.ends_in_mid_line = texts[-1][-1:].isalnum()
        blanks = [index for index in _core.doubtful_lines(texts) if BLANK.fullmatch(texts[index])]
        if len(blanks) == len(texts):
            raise AdmixkError(f"{self.path} is empty.")
        return _without(blanks, range(1, len(texts) + 1), texts)

    def rows(self, *, spaced: bool = False) -> list[Row]:
        """The lines that are not comments, each with the file's separator.

        `spaced` is for formats whose last column never holds a space. A space there then shows that the
        file mixes spaces and tabs, as several programs' output does, and both separate columns.
        """
        rows = self._rows
        if spaced and rows[-1].separator == "\t":
            _, _, last_cell = rows[-1].text.strip().rpartition("\t")
            if " " in last_cell.strip():
                return [Row(self.path, row.line, row.text, None) for row in rows]
        return rows.copy()

    @cached_property
    def _rows(self) -> list[Row]:
        """Made once, as every format that is asked to recognise the file needs them."""
        numbers, texts = self.numbers_and_texts
        doubtful = _core.doubtful_lines(texts)
        comments = [index for index in doubtful if _is_comment(texts[index])]
        if len(comments) == len(texts):
            # fastStructure's files fill unused leading columns with "#", so every line looks like a comment.
            comments = []
        texts = texts.copy()
        for index in doubtful:
            texts[index] = re.sub(r"^(#\s+)+", "", texts[index])
        numbers, texts = _without(comments, numbers, texts)

        declared = DECLARED_SEPARATOR.fullmatch(texts[0])
        separator: str | None
        if declared:
            separator = declared[1]
            del numbers[0], texts[0]
        elif self.suffix in SPREADSHEETS:
            separator = "\t"
        else:
            separator = find_separator(texts)
        if not texts:
            raise AdmixkError(f"{self.path} is empty.")
        return list(map(Row, repeat(self.path), numbers, texts, repeat(separator)))


def _without(indices: list[int], numbers: Iterable[int], texts: list[str]) -> tuple[list[int], list[str]]:
    """The numbers and the texts of all lines but some."""
    is_kept = [True] * len(texts)
    for index in indices:
        is_kept[index] = False
    return list(compress(numbers, is_kept)), list(compress(texts, is_kept))


def _is_comment(line: str) -> bool:
    """Whether a line starts with "# ", and is not a header such as "# sample lat lon"."""
    if not COMMENT.match(line):
        return False
    words = re.findall(r"\w+", line[:200])
    is_header = len(words) >= 2 and all(meaning(word) for word in words[:2])
    return not is_header


def commonest(values: Sequence[int]) -> int:
    """The most frequent value, and the largest on a tie."""
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


def first_index(flags: Iterable[object]) -> int | None:
    """The index of the first true value, if there is one. No later value is computed."""
    return next((index for index, flag in enumerate(flags) if flag), None)


def padded(cells: list[str], width: int) -> list[str]:
    """Exactly `width` cells: these, cut off or followed by empty ones."""
    return cells[:width] + [""] * (width - len(cells))
