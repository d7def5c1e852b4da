"""Tables as files, with users' text kept as text."""

import io
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write TSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    table = table.with_columns(pl.col(pl.List(pl.String)).list.join(","))
    table = table.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    table = table.with_columns(_defuse(pl.col(pl.String)))
    table.columns = pl.select(_defuse(pl.lit(pl.Series(table.columns)))).to_series().to_list()
    table.write_csv(path, separator="\t")


def write_parquet(table: pl.DataFrame, stream: BinaryIO) -> None:
    """Through memory, as Polars would report a full disk as a fault in the table."""
    table.write_parquet(content := io.BytesIO())
    stream.write(content.getbuffer())


def write_matrix(values: NDArray[np.float64], path: Path) -> None:
    """As ADMIXTURE writes its .Q and .P."""
    table = pl.DataFrame(values, orient="row")
    table.write_csv(path, separator=" ", include_header=False, float_precision=6, float_scientific=False)


def wide_ancestry(individuals: pl.DataFrame, q: NDArray[np.float64]) -> pl.DataFrame:
    shares = pl.DataFrame(q, schema=[f"cluster_{c + 1}" for c in range(q.shape[1])], orient="row")
    return individuals.hstack(shares.fill_nan(None))


def _defuse(text: pl.Expr) -> pl.Expr:
    is_formula = text.str.contains(r"^\s*[=+\-@]") & ~text.str.contains(r"^[+\-]?[\d.]*$")
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
