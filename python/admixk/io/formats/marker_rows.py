"""What HapMap and DArT share: a row for each marker, with columns that describe it and then the samples."""

import re
from dataclasses import dataclass

import polars as pl

from admixk.errors import listing
from admixk.io.text.labels import NO_CALL, Labels
from admixk.io.text.rows import Row, commonest, padded
from admixk.notes import Note

# A judgement, with room to spare: a few rows above the header give each sample's plate and well.
MAX_HEADER_ROW = 20
# A judgement: the columns that describe a marker are among this many. DArT's fullest reports have about 40.
MAX_DESCRIBING_COLUMNS = 100
# A judgement: what a column holds is judged from this many pairs of neighbouring rows, spread over the file.
SAMPLED_PAIRS = 50
# Judgements: of very long rows only about this many cells are sampled, but never fewer than these pairs.
SAMPLED_CELLS = 100_000
MIN_SAMPLED_PAIRS = 10
PUNCTUATION = re.compile(r"[\W_]+")


def plain(heading: str) -> str:
    """A heading in lower case and without punctuation, so that "rs#" and R's "rs." are both "rs"."""
    return PUNCTUATION.sub("", heading.lower())


@dataclass
class MarkerRows:
    """`keys` are the `plain` headings. `sample` has the cells of some pairs of rows."""

    header: Row
    body: list[Row]
    headings: list[str]
    keys: list[str]
    sample: list[list[str]]

    @staticmethod
    def below(header: Row, body: list[Row]) -> "MarkerRows":
        if not body:
            raise header.fault("no rows follow this header, so the file is truncated. Copy it again.")
        headings = header.trimmed()
        n_pairs = min(SAMPLED_PAIRS, max(MIN_SAMPLED_PAIRS, SAMPLED_CELLS // (2 * len(headings) + 1)))
        step = 2 * max(1, len(body) // (2 * n_pairs))
        rows = [row.trimmed() for first in range(0, len(body), step) for row in body[first : first + 2]]
        # R's write.table numbers the rows, and gives that column no heading.
        is_wider = commonest([len(cells) for cells in rows]) == len(headings) + 1
        if is_wider and _are_row_names(headings, rows):
            headings = ["", *headings]
        sample = [padded(cells, len(headings)) for cells in rows]
        return MarkerRows(header, body, headings, [plain(heading) for heading in headings], sample)

    def sampled(self, column: int) -> list[str]:
        """Some of a column's cells, in upper case."""
        return [cells[column].upper() for cells in self.sample]

    def read(self, samples: range, *, verbatim: bool = False) -> tuple[Labels, dict[str, pl.Series]]:
        """The samples' columns, and the others by their keys. Where keys repeat, the first column has it."""
        if not samples:
            raise self.header.fault(
                "no samples follow the columns that describe the loci. Add their columns."
            )
        columns = slice(samples.start, samples.stop)
        labels, others = Labels.read_long(self.body, len(self.headings), columns, verbatim=verbatim)
        _refuse_blank_ends(labels)
        keys = self.keys[: samples.start] + self.keys[samples.stop :]
        described: dict[str, pl.Series] = {}
        for key, column in zip(keys, others, strict=True):
            described.setdefault(key, column)
        return labels, described


def _refuse_blank_ends(labels: Labels) -> None:
    """A mostly blank first or last row holds units or totals, unless other rows have blanks too."""
    if "" not in labels.names or len(labels.rows) < 3:
        return
    is_blank = labels.where({""})
    for end in (0, -1):
        if is_blank[end].mean() > 0.5 and not is_blank[1:-1].any():
            raise labels.rows[end].fault(
                "unlike the others, this row is mostly blank. Delete it if it is no locus, or fill it in."
            )


def _are_row_names(headings: list[str], rows: list[list[str]]) -> bool:
    """Whether the first cells number the rows or copy the ids. If not, the header lacks a sample."""
    if min(map(len, rows)) < 2:
        return False
    if all(cells[0] == cells[1] for cells in rows):
        return True
    # Ids that are numbers would be followed by alleles, a sequence or a SNP, and not by more ids.
    second_cells = [cells[1] for cells in rows]
    are_ids = len(set(second_cells)) == len(rows) and not re.fullmatch(r"[ACGTN/+-]+|\d+:.*", second_cells[0])
    return all(cells[0].isdigit() for cells in rows) and are_ids and plain(headings[0]) != "cloneid"


def text_or_null(column: pl.Series) -> pl.Series:
    return column.set(column.str.to_uppercase().is_in(list(NO_CALL)), None)


def whole_numbers(column: pl.Series) -> pl.Series:
    """Null where there is no whole number. R writes 100000 as 1e+05, and a spreadsheet as 100,000."""
    numbers = column.cast(pl.Int64, strict=False)
    if not numbers.has_nulls():
        return numbers
    # One point may be a decimal point. Two in any number show that points group the thousands.
    marks = r"[,\s'.]" if column.str.contains(r"\.\d{3}\.").any() else r"[,\s']"
    is_grouped = column.str.contains(rf"^\d{{1,3}}({marks}\d{{3}})+$").fill_null(False)
    numbers = column.str.replace_all(marks, "").zip_with(is_grouped, column).cast(pl.Float64, strict=False)
    return numbers.set((numbers % 1 != 0).fill_null(False), None).cast(pl.Int64, strict=False)


def note_columns_not_samples(headings: list[str]) -> Note:
    return Note(
        "columns_not_samples",
        f"Columns taken to describe the loci, and not to be samples: {listing(headings)}. If that is wrong,"
        " give --leading-columns.",
    )
