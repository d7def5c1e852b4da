"""The one place where a file becomes rows of text, however it was saved.

Line ends, a byte-order mark, blank lines, comments, quotes and the separator are settled here. A file stays
one text, and the core splits it into cells. Titles and headers are left to `table`, and to each format.
"""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import evenly_spaced
from admixk.errors import AdmixkError, file_errors, listing
from admixk.inputs import declare
from admixk.io.columns import meaning
from admixk.io.text import content
from admixk.notes import Note

# A title, a subtitle and a header may stand above the data. With more, damaged rows would pass for titles.
MAX_TITLE_LINES = 3
# A header that has known headings is looked for in this many rows. DArT has plates and wells above its own.
MAX_HEADER_ROW = 20
# To bound the cost, a layout is judged from this many rows, spread over the file, and this many columns.
SAMPLED_ROWS = 60
SAMPLED_COLUMNS = 300
# The separator is judged from this many first lines, and twice as many last ones, where there are no titles.
SAMPLED_FIRST_LINES = 10
# How much of a long line is searched, in characters.
SAMPLED_CHARACTERS = 10_000
# The later lines of a remark in quotes may by chance match its first in this many separators.
MAX_CHANCE_SEPARATORS = 3

SEPARATORS = (",", ";", "\t")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
# What a spreadsheet may put between and around words, and the mark that ends a file from MS-DOS.
PUNCTUATION = ',;"\x1a'
PADDING = PUNCTUATION + " \t\xa0"
BLANK = re.compile(rf"[\s{PUNCTUATION}]*")
WORD = re.compile(rf"[^\s{PUNCTUATION}]+")
# Nine digits hold any real count, and keep an absurd one from being parsed.
COUNT = re.compile(r"[0-9]{1,9}")
# A header may start with "#", as in "#IID", but then no space follows. "# [1]CHROM" is from bcftools.
COMMENT = re.compile(r'\s*"?#(\s(?!\[1\])|#|$)')
HASHES = re.compile(r"(#\s+)+")
# Excel reads a first line such as "sep=;" as the name of the separator.
DECLARED_SEPARATOR = re.compile(r'"?sep=([\t !#-~])"?')
# A quoted cell, which may have line breaks. Quotes that are whole cells mean "as above", and open none.
QUOTED = r'(?:(?<![^\n,;\t])|(?<=[,;\t] ))"(?! *[,;\t][^"]*[,;\t] *")(?:[^"]++|"")*+"(?= *(?:[,;\t]|$))'
# A line that is no comment, with any further lines that its quoted cells run into.
RECORD = re.compile(rf'^(?! *#)(?:[^"\n]++|{QUOTED}|")++', re.M)
# The mark of seconds in an angle such as 2°0'0", as the first quote in a line.
SECONDS = re.compile(r'\n[^"\n]*\d[\'\u2032] ?\d[\d.]*"(?!")')
# Control characters, which text in no 8-bit encoding has, and more zeros in a row than UTF-16 has.
BINARY = re.compile(rb"[\x01-\x08\x0e-\x19]|\0{4}")

# The columns of `Rows.spans`. A row's initial is its first byte that is not padding, or 0 if it has none.
START, STOP, LINE, INITIAL = range(4)
# The threads that split rows. None is one for each available core.
THREADS: ContextVar[int | None] = ContextVar("threads", default=None)

Size = TypeVar("Size")


class Sizes(NamedTuple, Generic[Size]):
    """The number of a row's cells: all, up to the last that is not empty, and those that are not empty."""

    cells: Size
    trimmed: Size
    filled: Size


@dataclass(slots=True, unsafe_hash=True)
class Row:
    """A line, kept as text and split on demand, because a list of its fields is far larger.

    With a `separator`, cells are as in CSV, less the white space around each. With None, they are words
    and quoted phrases.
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

    def sizes(self) -> Sizes[int]:
        return Sizes(*_core.line_sizes(self.text, self.separator))

    def trimmed(self) -> list[str]:
        """The fields, up to the last that is not empty."""
        cells = self.cells()
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def tokens(self) -> list[str]:
        """The fields that are not empty."""
        return list(filter(None, self.cells()))

    def words(self, most: int | None = None) -> list[str]:
        """The first words, or all, whatever spaces and punctuation stand between them."""
        return [word[0] for word in islice(WORD.finditer(self.text), most)]

    def leading_counts(self, most: int) -> list[int]:
        """The whole numbers with which the row starts."""
        return list(map(int, takewhile(COUNT.fullmatch, self.words(most))))

    def fault(self, message: str) -> AdmixkError:
        """An error that names this line."""
        return fault(self.path, self.line, message)

    def ragged(self, found: int, expected: int) -> AdmixkError:
        """The error for a line with the wrong number of columns."""
        return self.fault(
            f"found {found} columns where {expected} were expected. The line is cut short, "
            "or has a value too many or too few: correct it, or copy the file again."
        )


@dataclass(frozen=True, eq=False)
class Rows(Sequence[Row]):
    """Some lines of a UTF-8 text. A `Row` is made only when it is asked for, as a file may have millions.

    A slice, an array of indices or a mask gives other `Rows` of the same text.
    """

    path: Path
    text: bytes
    spans: NDArray[np.uint32]
    separator: str | None

    @staticmethod
    def of(rows: Sequence[Row], *, ends_in_mid_line: bool = False) -> "Rows":
        """Rows that were edited, in a text of their own."""
        lines = [row.text for row in rows]
        text = "\n".join(lines if ends_in_mid_line else [*lines, ""]).encode()
        spans = _core.index_lines(text)[: len(rows)]
        spans[:, LINE] = [row.line for row in rows]
        return Rows(rows[0].path, text, spans, rows[0].separator)

    def __len__(self) -> int:
        return len(self.spans)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any]) -> "Rows": ...
    def __getitem__(self, index: int | slice | NDArray[Any]) -> "Row | Rows":
        if isinstance(index, slice | np.ndarray):
            return Rows(self.path, self.text, self.spans[index], self.separator)
        start, stop, line, _ = self.spans[index].tolist()
        return Row(self.path, line, self.text[start:stop].decode(), self.separator)

    def __iter__(self) -> Iterator[Row]:
        for start, stop, line in zip(*self.spans.T[:INITIAL].tolist(), strict=True):
            yield Row(self.path, line, self.text[start:stop].decode(), self.separator)

    def texts(self) -> list[str]:
        text = self.text
        return [text[start:stop].decode() for start, stop in zip(*self.spans.T[:LINE].tolist(), strict=True)]

    @property
    def lines(self) -> NDArray[np.uint32]:
        """The number of each row's line in the file."""
        return self.spans[:, LINE]

    @property
    def ends_in_mid_line(self) -> bool:
        """Whether the last row ends the file without a line end, so that it may have been cut short."""
        return bool(self.spans[-1, STOP] == len(self.text)) and self.text[-1:].isalnum()

    def sizes(self) -> Sizes[NDArray[np.int64]]:
        return Sizes(*_core.count_cells(self.text, self.spans, self.separator, THREADS.get()).T)

    def spread(self, most: int = SAMPLED_ROWS) -> "Rows":
        """A sample of the rows, from the first to the last."""
        return self[evenly_spaced(len(self), most)]

    def usual_sizes(self) -> Sizes[int]:
        """The sizes that most rows have. The first quarter of a short file may be titles, and has no say."""
        sample = [row.sizes() for row in self[len(self) // 4 :].spread()]
        return Sizes(*map(commonest, zip(*sample, strict=True)))

    def find(self, is_wanted: Callable[[Row], object], most: int = MAX_HEADER_ROW) -> int | None:
        """The index of the first such row near the top, if there is one."""
        return first_index(map(is_wanted, self[:most]))

    def starting_with(self, initials: bytes) -> list[int]:
        """The indices of the rows that start with one of these characters, after any padding."""
        return [*np.flatnonzero(np.isin(self.spans[:, INITIAL], list(initials))).tolist()]

    def without(self, indices: Sequence[int]) -> "Rows":
        return replace(self, spans=np.delete(self.spans, indices, axis=0)) if indices else self

    def after(self, prefixes: Iterable[str]) -> "Rows":
        """What follows the text that each row starts with."""
        spans = self.spans.copy()
        spans[:, START] += np.array([len(prefix.encode()) for prefix in prefixes], np.uint32)
        return replace(self, spans=spans)

    def joined_from(self, firsts: list[int]) -> "Rows":
        """The rows at these indices, each of which now goes on until the next."""
        spans = self.spans[firsts]
        spans[:, STOP] = self.spans[np.array([*firsts[1:], len(self)]) - 1, STOP]
        return replace(self, spans=spans)

    def split_at(self, separator: str | None) -> "Rows":
        return replace(self, separator=separator)

    def as_words(self) -> "Rows":
        """The rows with their `Row.words` for cells."""
        text = self.text
        for mark in PUNCTUATION:
            text = text.replace(mark.encode(), b" ")
        return replace(self, text=text, separator=None)


class Source:
    """A genotype file or sample sheet. Its text is read when first asked for, and only once.

    A path such as "book.xlsx#Sites" means one `sheet` of a workbook. `notes` name any that were passed over.
    """

    def __init__(self, path: Path) -> None:
        book, _, sheet = path.name.partition("#")
        self.sheet = sheet if book.lower().endswith(SPREADSHEETS) else ""
        self.path = path.with_name(book) if self.sheet else path
        self.notes: list[Note] = []
        declare(read=[self.path])

    @contextmanager
    def naming_other_sheets(self) -> Iterator[None]:
        """Add the notes to any error, whose cause may be that the wrong sheet was read."""
        try:
            yield
        except AdmixkError as error:
            error.args = (" ".join([str(error), *(note.text for note in self.notes)]),)
            raise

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
    def all_rows(self) -> Rows:
        """Every line that is not blank, comments included, with no separator."""
        is_spreadsheet = self.suffix in SPREADSHEETS
        text = _spreadsheet_text(self).encode() if is_spreadsheet else _read_utf8(self.path, self.pipe)
        if _core.has_open_quote(text):
            text = RECORD.sub(_in_one_line, text.decode()).encode()
        rows = Rows(self.path, text, _core.index_lines(text), None)
        initials = rows.spans[:, INITIAL]
        is_blank = initials == 0
        # Other kinds of white space are control characters, or lie outside ASCII.
        is_doubtful = ~is_blank & ((initials < ord(" ")) | (initials > ord("~")))
        is_blank[is_doubtful] = [bool(BLANK.fullmatch(line)) for line in rows[is_doubtful].texts()]
        return _unless_empty(rows[~is_blank])

    @property
    def lines(self) -> list[tuple[int, str]]:
        """The number and text of each of `all_rows`."""
        return list(zip(self.all_rows.lines.tolist(), self.all_rows.texts(), strict=True))

    def rows(self, *, spaced: bool = False) -> Rows:
        """The lines that are not comments, with the file's separator.

        `spaced` is for formats whose last column never holds a space. A space there then shows that the
        file mixes spaces and tabs, as several programs' output does, and both separate columns.
        """
        rows = self._rows
        if spaced and rows.separator == "\t":
            _, _, last_cell = rows[-1].text.strip().rpartition("\t")
            if " " in last_cell.strip():
                return rows.split_at(None)
        return rows

    @cached_property
    def _rows(self) -> Rows:
        """Made once, as every format that is asked to recognise the file needs them."""
        rows = _without_comments(self.all_rows)
        if declared := DECLARED_SEPARATOR.fullmatch(rows[0].text):
            return _unless_empty(rows[1:].split_at(declared[1]))
        separator = "\t" if self.suffix in SPREADSHEETS else _find_separator(rows)
        return _without_stray_quotes(rows.split_at(separator))


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    token = THREADS.set(threads)
    try:
        yield
    finally:
        THREADS.reset(token)


def fault(path: Path, line: int, message: str) -> AdmixkError:
    """An error that names a file and a line."""
    return AdmixkError(f"{path}, line {line}: {message}")


def read_text(path: Path, pipe: content.Pipe | None = None) -> str:
    """UTF-8 text, without a byte-order mark and with every line end as a newline."""
    return _read_utf8(path, pipe).decode()


def _read_utf8(path: Path, pipe: content.Pipe | None) -> bytes:
    text = content.read_bytes(path, pipe).removeprefix(BOM_UTF8)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # UTF-8 allows the byte 0, but only binary data and UTF-16 have it.
    first_wrong = text.find(b"\0")
    try:
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        first_wrong = error.start
    if first_wrong >= 0:
        if BINARY.search(text, 0, content.START_BYTES) and not text.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise AdmixkError(
                f"{path} is binary data or damaged, and not text. If it is compressed, unpack it: only gzip"
                " is read. If it is another program's own format, export it from there."
            )
        line = 1 + text.count(b"\n", 0, first_wrong)
        raise fault(path, line, "this is not UTF-8 text. Save the file as UTF-8.")
    return text


def _spreadsheet_text(source: Source) -> str:
    """The chosen sheet, or else the first that has anything in it, as tab-separated text."""
    import fastexcel

    path = source.path
    with file_errors(path):
        data = path.read_bytes()
    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        if source.sheet:
            choices = {str(number): name for number, name in enumerate(names, 1)} | {n: n for n in names}
            if source.sheet not in choices:
                raise AdmixkError(f"{path} has no sheet {source.sheet!r}. It has {listing(names, 50)}.")
            names = [choices[source.sheet]]
        sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names)
        filled = [sheet for sheet in sheets if sheet.height]
        table = filled[0].to_polars() if filled else pl.DataFrame()
    except fastexcel.FastExcelError as error:
        raise AdmixkError(f"{path} is not a readable spreadsheet. Save it again, or as CSV.") from error
    if others := [sheet.name for sheet in filled[1:]]:
        text = (
            f"Only the sheet {filled[0].name!r} of {path} was read, and not {listing(map(repr, others))}. To"
            f" choose one, give --sheet (sheet= in Python), or the path as '{path.name}#{others[0]}'."
        )
        source.notes = [Note("sheets_not_read", text, others)]
    return table.select(pl.all().str.replace_all(r"\s", " ")).write_csv(separator="\t", include_header=False)


def _unless_empty(rows: Rows) -> Rows:
    if not rows:
        raise AdmixkError(f"{rows.path} is empty.")
    return rows


def _without_comments(rows: Rows) -> Rows:
    """The rows that are not comments. One that only looks like a comment loses its "# "."""
    lines = {index: rows[index].text for index in rows.starting_with(b"#")}
    comments = [index for index, line in lines.items() if _is_comment(line)]
    # fastStructure's files fill unused leading columns with "#", so every line looks like a comment.
    if len(comments) == len(rows):
        comments = []
    spans = rows.spans.copy()
    for index, line in lines.items():
        if hashes := HASHES.match(line):
            spans[index, START] += len(hashes[0].encode())
    return replace(rows, spans=spans).without(comments)


def _is_comment(line: str) -> bool:
    """Whether a line starts with "# ", and is not a header such as "# sample lat lon"."""
    if not COMMENT.match(line):
        return False
    words = re.findall(r"\w+", line[:200])
    is_header = len(words) >= 2 and all(meaning(word) for word in words[:2])
    return not is_header


def _find_separator(rows: Rows) -> str | None:
    """Tab, semicolon or comma, whichever is in most lines and in over half, or else None for white space."""
    first_lines = rows[:SAMPLED_FIRST_LINES].texts()
    last_lines = rows[SAMPLED_FIRST_LINES:][-2 * SAMPLED_FIRST_LINES :].texts()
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


def _in_one_line(record: re.Match[str]) -> str:
    """A record with a space for each break in its quoted cells. The lines that are moved up become blank."""
    if "\n" not in record[0] or SECONDS.search(record[0]):
        return record[0]
    lines = record[0].split("\n")
    joined = " ".join(filter(None, lines))
    # Two stray quotes must not swallow rows, of which each is as wide as all would be together.
    separator = max(SEPARATORS, key=lines[0].count)
    counts = [line.count(separator) for line in lines if line]
    n_cells, _, _ = _core.line_sizes(joined, separator)
    # Remarks hardly ever hold tabs, so with those the quotes need not stand in one column.
    are_whole = set(counts) == {counts[0] if separator == "\t" else n_cells - 1}
    are_rows = are_whole and sum(counts) - (n_cells - 1) > MAX_CHANCE_SEPARATORS
    return record[0] if are_rows else joined + "\n" * (len(lines) - 1)


def _without_stray_quotes(rows: Rows) -> Rows:
    """In a row that is short of cells, a quote that opens one and never closes it becomes a space."""
    if rows.separator is None or b'"' not in rows.text:
        return rows
    mark = re.escape(rows.separator)
    inside = '(?:[^"]|"")*'
    closed, stray = f'{inside}+" *(?![^{mark}])', f"(?P<stray>)(?!{mark})(?={inside}?{mark})"
    opening = re.compile(f'(?<![^\n{mark}]) *"(?:{closed}|{stray})'.encode())
    n_cells = rows.sizes().cells
    short = rows.spans[n_cells < n_cells.max(), :LINE].tolist()
    found = [match for span in short for match in opening.finditer(rows.text, *span) if match.lastgroup]
    if not found:
        return rows
    text = np.frombuffer(rows.text, np.uint8).copy()
    text[[match.end() - 1 for match in found]] = ord(" ")
    return replace(rows, text=text.tobytes())


def commonest(values: Iterable[int]) -> int:
    """The most frequent value, and the largest on a tie."""
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


def first_index(flags: Iterable[object]) -> int | None:
    """The index of the first true value, if there is one. No later value is computed."""
    return next((index for index, flag in enumerate(flags) if flag), None)


def padded(cells: list[str], width: int) -> list[str]:
    """Exactly `width` cells: these, cut off or followed by empty ones."""
    return cells[:width] + [""] * (width - len(cells))
