"""The `.Q` and `.P` files of ADMIXTURE and its kin, and what they show of the program that wrote them."""

import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import BATCH_CELLS, Floats
from admixk.io.dataset import locus_table
from admixk.io.text.rows import MAX_TITLE_LINES, Source, fault, read_text
from admixk.io.text.table import column, read_columns

# A line that starts with a proportion and holds only numbers.
ROW_OF_PROPORTIONS = re.compile(r'[\s,;"]*[01]?[.,]\d[\d\s.,;"eE+-]*')
# Commas that leave a field such as "25 0" or "000" are decimal commas, as in "0,25 0,75".
ARE_WHOLE_NUMBERS = ~pl.col("fields").list.eval(pl.element().str.contains(r"\s|^\d\d+$")).list.any()
# Rounding by the program that wrote the file may leave a proportion just above 1.
MAX_PROPORTION = 1 + 1e-4
# Stands for a cell that is not a number. NaN cannot, because it means an individual without calls.
NOT_A_NUMBER = -1


def read_matrix(path: Path) -> Floats:
    """The proportions in a file. A row of NaN is an individual without calls."""
    table = read_columns(path, range(1, _core.MAX_K + 1), "a proportion for each cluster", ARE_WHOLE_NUMBERS)
    values = proportions(table, path)
    _refuse_skipped_proportions(path, first_line=table["line"][0], n_columns=values.shape[1])
    return values


def proportions(table: pl.DataFrame, path: Path) -> Floats:
    """The numbers in the `fields` of each `line` of a file, less any header."""
    batches = table.iter_slices(BATCH_CELLS // _core.MAX_K)
    values = np.concatenate([_parse(batch) for batch in batches])
    is_nan = np.isnan(values)
    is_stray_nan = is_nan & ~is_nan.all(axis=1, keepdims=True)
    is_wrong = (values < 0) | (values > MAX_PROPORTION) | is_stray_nan

    n_headers = _count_headers(values, is_wrong)
    is_wrong_row = is_wrong[n_headers:].any(axis=1)
    if is_wrong_row.any():
        line, fields = table.row(n_headers + int(is_wrong_row.argmax()))
        raise fault(
            path,
            line,
            f"expected proportions from 0 to 1, and found {' '.join(fields)[:60]}. Correct the line, or"
            " remove any column of ids or row numbers.",
        )
    return values[n_headers:].clip(0, 1)


def _parse(table: pl.DataFrame) -> Floats:
    text = table["fields"].explode().str.replace(",", ".", literal=True).str.replace(r"(?i)^NA$", "NaN")
    numbers = text.cast(pl.Float64, strict=False).fill_null(NOT_A_NUMBER)
    return numbers.to_numpy().reshape(len(table), -1)


def _count_headers(values: Floats, is_wrong: NDArray[np.bool_]) -> int:
    """How many rows at the top are titles or headers, as a spreadsheet, R or pandas may have added."""
    has_words = is_wrong.all(axis=1) & (values == NOT_A_NUMBER).any(axis=1)
    counts_up = np.isin(values[:, 0], (0, 1)) & (np.diff(values) == 1).all(axis=1)
    has_column_numbers = is_wrong.any(axis=1) & counts_up
    could_be_header = has_words | has_column_numbers
    n_headers = len(list(takewhile(bool, could_be_header[:MAX_TITLE_LINES])))
    # If no row would be left, they are faulty data and not headers.
    return n_headers if n_headers < len(values) else 0


def _refuse_skipped_proportions(path: Path, first_line: int, n_columns: int) -> None:
    """A short first row passes for a title, but to drop it would give each individual the next one's row."""
    n_skipped = first_line - 1
    if n_skipped == 0:
        return
    skipped = read_text(path).split("\n", n_skipped)[:n_skipped]
    for line, text in enumerate(skipped, 1):
        if ROW_OF_PROPORTIONS.fullmatch(text):
            raise fault(path, line, f"this row lacks the {n_columns} columns of the rest. Correct it.")


ADMIXTURE = "ADMIXTURE"
FASTMIXTURE2 = "fastmixture2"
# The allele whose frequency each program writes, as seen in the output of ADMIXTURE 1.3 and fastmixture2 2.0.
COUNTED_ALLELES = {ADMIXTURE: "A2", FASTMIXTURE2: "A1"}
ADMIXTURE_DECIMALS = 6
FASTMIXTURE2_DECIMALS = 10
# Every version of fastmixture puts K and the seed in the name, as in x.K3.s42.P.
FASTMIXTURE_NAME = re.compile(r".*\.K\d+\.s\d+", re.I)
# The header that fastmixture2 writes with --write-info.
NAMED_HEADER = re.compile(rb"^\W*SNP\W+A1\W+A2\W", re.I | re.M)
N_NAMING_COLUMNS = 3


class FrequencyFile(NamedTuple):
    """A `.P` file.

    Attributes:
        p: K x loci, as written.
        program: The key in `COUNTED_ALLELES` of the program that wrote it, if that shows.
        loci: The table of loci, as from a `.bim`, if the file names them.
    """

    path: Path
    p: Floats
    program: str | None
    loci: pl.DataFrame | None = None


def read_frequencies(path: Path) -> FrequencyFile:
    source = Source(path)
    if not NAMED_HEADER.search(source.start.replace(b"\r", b"\n")):
        return FrequencyFile(path, read_matrix(path).T, _find_program(source))
    widths = range(N_NAMING_COLUMNS + 1, N_NAMING_COLUMNS + _core.MAX_K + 1)
    table = read_columns(path, widths, "SNP, A1, A2 and a frequency for each cluster")
    numbers = table.with_columns(pl.col("fields").list.slice(N_NAMING_COLUMNS))
    p = proportions(numbers, path)
    sites = table.tail(len(p)).select(locus=column(0), alleles=pl.concat_list(column(1), column(2)))
    return FrequencyFile(path, p.T, FASTMIXTURE2, locus_table(len(sites), **sites.to_dict()))


def _find_program(source: Source) -> str | None:
    """From the log beside the file, or else from its name and decimals together."""
    log = source.companion(".log")
    log_start = Source(log).start[:100].lower() if log.is_file() else b""
    if FASTMIXTURE2.encode() in log_start:
        return FASTMIXTURE2
    decimals = max(map(len, re.findall(rb"\b[01]\.(\d+)", source.start)), default=0)
    if b"fastmixture" in log_start or FASTMIXTURE_NAME.fullmatch(source.stem):
        # Older versions write fewer decimals, and we have not seen which allele each of them counts.
        return FASTMIXTURE2 if decimals == FASTMIXTURE2_DECIMALS else None
    return ADMIXTURE if decimals <= ADMIXTURE_DECIMALS else None
