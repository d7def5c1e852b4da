"""Sorting a STRUCTURE file's rows into titles, headers and data, by what their cells can be."""

import re

import polars as pl

from admixk.io.columns import meaning
from admixk.io.text.labels import NO_CALL, Labels, canonical
from admixk.io.text.non_data_rows import part_outer_rows
from admixk.io.text.rows import Row, Source, commonest, first_index, row_sizes

# The labels that mean a missing call, whatever number the file uses for one.
TEXT_MISSING = NO_CALL | {"-", "N"}
# The most leading columns that are looked for; more can be given as an option. A judgement, with room to
# spare: STRUCTURE defines five, and allows extra ones.
MAX_LEADING = 24
# The ploidies that a header is tested against. A judgement: these are the usual ones.
PLOIDIES = (1, 2, 3, 4, 6, 8)


def is_call(token: str) -> bool:
    """Whether a cell is a whole number, a base, or a missing call."""
    label = canonical(token)
    return label in TEXT_MISSING or re.fullmatch("-?[0-9]+|[ACGT]", label) is not None


def could_name_loci(n_names: int, width: int) -> bool:
    """Whether this many loci, at some ploidy, leave a likely number of leading columns in a row."""
    return any(0 <= width - ploidy * n_names <= MAX_LEADING for ploidy in PLOIDIES)


NUMERIC = re.compile(r"-?[\d.,]+(e[-+]?\d+)?")
# How much of a large file is looked at to tell calls from text. Each is a judgement, to bound the cost.
SAMPLED_ROWS = 50
SAMPLED_CELLS = 20


class Table:
    """The rows of a STRUCTURE file, sorted into the headers and the data.

    `phase_rows_after` is how many rows of calls come before each row of phase information, or 0 for none.
    With `max_rows`, only the top of the file is read.

    Attributes:
        width: The number of columns in a row of data.
        body: The rows of data.
        stray: The rows of totals below them.
        names: The cells of the header of locus names. Empty if there is none.
        header_row: The row of those names, or else of the other header that counts the loci.
        distances: The cells of the header of map distances, if there is one.
        recessive: The cells of the header of recessive alleles, if there is one.
        id_column: The column of the ids: the first, unless populations stand in front of them.
        ids: That column's cell in each row of data.
        n_text: How many columns at the start are surely not calls. More may be leading columns.
        labels: The columns after those.
    """

    def __init__(self, source: Source, phase_rows_after: int = 0, max_rows: int | None = None) -> None:
        rows = source.rows(spaced=True)[:max_rows]
        # The first quarter of a short file may be headers, so it has no say. Rows of phase are the shorter.
        if phase_rows_after:
            self.width = int(row_sizes(rows)[:, 2].max())
        else:
            self.width = commonest(row_sizes(_spread(rows[len(rows) // 4 :]))[:, 2].tolist())
        start = first_index(row.sizes()[2] == self.width and _has_calls(row.tokens()) for row in rows)
        if start is None or self.width < 2:
            raise rows[-1].fault(
                "found no rows of alleles. A STRUCTURE row has an id, any other columns, then whole numbers."
            )
        self.body, self.stray = part_outer_rows(rows[start:])
        if phase_rows_after:
            del self.body[phase_rows_after :: phase_rows_after + 1]

        self.header_row: Row | None = None
        self.names: list[str] = []
        self.distances: list[str] = []
        self.recessive: list[str] = []
        for row in reversed(rows[:start]):
            self._sort_header(row)

        self.n_text = self._count_text_columns()
        calls = slice(self.n_text, None)
        self._typed, self._text = Labels.read_long(
            self.body, self.width, calls, skip_empty=True, verbatim=True
        )
        self.labels = self._typed.merged()
        self.id_column = self._find_id_column()
        self.ids = self.column(self.id_column)

    def column(self, index: int) -> pl.Series:
        """A column of the rows of data, as it was typed."""
        if index < self.n_text:
            return self._text[index]
        return pl.Series(self._typed.names).gather(self._typed.codes[:, index - self.n_text])

    @property
    def names_every_column(self) -> bool:
        """Whether the header names the leading columns too, and not only the loci."""
        return len(self.names) == self.width

    def _sort_header(self, row: Row) -> None:
        """Keep a row as one of the headers, or ignore it as a title. Rows come from the data upwards."""
        tokens = row.tokens()
        is_sentence = len(tokens) == 1 and " " in tokens[0]
        # The locus names are the top header, so anything above them is a title.
        if self.names or is_sentence or not could_name_loci(len(tokens), self.width):
            is_damaged_data = len(tokens) > 2 and _has_calls(tokens)
            if is_damaged_data:
                raise row.ragged(len(tokens), self.width)
            return

        if all(map(NUMERIC.fullmatch, tokens)):
            numbers = [canonical(token) for token in tokens]
            # By the format's rule, the first map distance is -1.
            if numbers[0] == "-1" and not self.distances:
                self.distances = numbers
                self.header_row = self.header_row or row
                return
            # Numbers that name loci would neither repeat nor be negative.
            if _has_repeats(numbers) or numbers[0].startswith("-"):
                self.recessive = numbers
                self.header_row = self.header_row or row
                return
        elif _has_calls(tokens) and _has_repeats(tokens) and tokens[0] == self.body[0].tokens()[0]:
            # This is a damaged first row of the first individual.
            raise row.ragged(len(tokens), self.width)
        self.names = tokens
        self.header_row = row

    def _find_id_column(self) -> int:
        if self.names_every_column and meaning(self.names[0]) == "population":
            return int(meaning(self.names[1]) == "individual")
        if self.n_text < 2:
            return 0
        n_first, n_second = (cells.n_unique() for cells in self._text[:2])
        # An individual is in one population, so a second column with more values than the first is not that.
        return int(n_second >= 2 * n_first)

    def _count_text_columns(self) -> int:
        """All columns up to the last that is mostly text. At least one column is left for calls."""
        sample = _spread(self.body)
        first_cells = [_first_tokens(row, MAX_LEADING) for row in sample]
        # Splitting a long row is slow, and a wide file has calls at the end of its first cells too.
        last_cells = (token for row in sample for token in _first_tokens(row, 4 * MAX_LEADING)[-2:])
        alleles_are_bases = any(token.upper() in "ACGT" for token in last_cells)

        def is_text(cell: str) -> bool:
            # Where alleles are numbers, a letter is text even if it could be a base.
            return not is_call(cell) or (not alleles_are_bases and cell.upper() in "ACGTN")

        columns = list(zip(*first_cells, strict=False))
        n_text = 0
        for number, cells in enumerate(columns[:-1], 1):
            if sum(map(is_text, cells)) > len(cells) / 2:
                n_text = number
        return n_text


def _spread(rows: list[Row]) -> list[Row]:
    return rows[:: max(1, len(rows) // SAMPLED_ROWS)]


def _first_tokens(row: Row, count: int) -> list[str]:
    """The first few cells that are not empty. The rest of the row is split only if some are empty."""
    cells = row.first_cells(count)
    return cells if all(cells) else row.tokens()[:count]


def _has_repeats(cells: list[str]) -> bool:
    return len(set(cells)) < len(cells)


def _has_calls(tokens: list[str]) -> bool:
    """Whether a row is not a header, and at least half of its last cells are calls."""
    if meaning(tokens[0]) == "individual":
        return False
    second_half = tokens[len(tokens) // 2 :]
    last_cells = second_half[-SAMPLED_CELLS:]
    # In a very short row, the one call must be the last cell.
    if len(last_cells) <= 2:
        return is_call(tokens[-1])
    return sum(map(is_call, last_cells)) >= len(last_cells) / 2
