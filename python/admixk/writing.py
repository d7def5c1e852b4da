"""Writing tables as TSV, Parquet and ADMIXTURE's matrices."""

import io
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

# Tables go to a file in pieces of about this many cells. A judgement: some megabytes of text.
CELLS_PER_WRITE = 1 << 20


def write_text(table: pl.DataFrame, path: Path, *, include_header: bool = True, **options: Any) -> None:
    """`table.write_csv`, but Python does the writing.

    Polars cannot open a name that is not UTF-8, and would not say by an `errno` that the disk is full.
    """
    n_rows = max(CELLS_PER_WRITE // max(table.width, 1), 1)
    with path.open("wb") as stream:
        for start in range(0, max(table.height, 1), n_rows):
            text = io.BytesIO()
            table.slice(start, n_rows).write_csv(text, include_header=include_header and not start, **options)
            stream.write(text.getbuffer())


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write TSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = [pl.col(pl.List(pl.String)).list.join(","), pl.col(pl.Categorical, pl.Enum).cast(pl.String)]
    table = table.lazy().with_columns(texts).with_columns(_escape_formulas(pl.col(pl.String))).collect()
    if not all(heading.isidentifier() for heading in table.columns):
        headings = pl.lit(pl.Series(table.columns))
        table.columns = pl.select(_escape_formulas(headings)).to_series().to_list()
    write_text(table, path, separator="\t")


def write_parquet(table: pl.DataFrame, stream: BinaryIO) -> None:
    # Polars would report a full disk as a fault in the table, so it writes to memory and not to the file.
    content = io.BytesIO()
    table.write_parquet(content)
    stream.write(content.getbuffer())


def write_matrix(values: NDArray[np.float64], path: Path) -> None:
    """Write proportions as ADMIXTURE writes its .Q and .P: six decimals, spaces, and no header."""
    table = pl.DataFrame(values, orient="row")
    write_text(table, path, separator=" ", include_header=False, float_precision=6, float_scientific=False)


def wide_ancestry(individuals: pl.DataFrame, q: NDArray[np.float64]) -> pl.DataFrame:
    """The table of individuals with their ancestry, in the columns `cluster_1`, `cluster_2` and so on."""
    names = [f"cluster_{cluster + 1}" for cluster in range(q.shape[1])]
    ancestry = pl.DataFrame(q, schema=names, orient="row")
    return individuals.hstack(ancestry.fill_nan(None))


def _escape_formulas(text: pl.Expr) -> pl.Expr:
    starts_like_formula = text.str.contains(r"^\s*[=+\-@]")
    is_number = text.str.contains(r"^[+\-]?[\d.]*$")
    return pl.when(starts_like_formula & ~is_number).then(text.str.replace("^", "'")).otherwise(text)
