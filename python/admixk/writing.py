"""Writing files: all at once or not at all, and with users' text kept as text."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.errors import AdmixkError, file_errors, listing

# Begins the names of what is half written under a folder's lock, which the next holder may delete.
SCRATCH = ".admixk.partial."


@contextmanager
def staged(target: Path, prefix: str = ".admixk-") -> Iterator[Path]:
    """A scratch folder whose files move into `target` once all are written."""
    with file_errors(target):
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=target) as name:
            yield Path(name)
            for file in files_under(Path(name)):
                (target / file).parent.mkdir(exist_ok=True)
                (Path(name) / file).replace(target / file)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """One file, which is whole or absent even after a power cut. The caller holds its folder's lock."""
    partial = path.with_name(f"{SCRATCH}{path.name}")
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_existing(paths: list[Path], overwrite: bool) -> None:
    with file_errors(paths[0]):
        taken = [path for path in paths if path.exists()]
    if taken and not overwrite:
        raise AdmixkError(
            f"{listing(taken)}: already there. Choose another name, "
            "or replace with --overwrite (overwrite=True in Python)."
        )


def files_under(root: Path) -> list[str]:
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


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
