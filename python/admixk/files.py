"""Writing files safely, and tables as TSV, Parquet and ADMIXTURE's matrices."""

import io
import os
import re
import shutil
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import BATCH_CELLS, in_parallel
from admixk.errors import LOGGER, OWN_PREFIX, AdmixkError, file_errors, listing
from admixk.inputs import declare

# The prefix of unfinished files in a locked result folder. Whoever next takes the lock may delete them.
SCRATCH = f"{OWN_PREFIX}.partial."
# The prefix of a scratch folder, which has a lock of its own beside it.
STAGE = f"{OWN_PREFIX}.staged."
# Files that are written at a time. Much of that is waiting for the disk, or is in Polars and outside the GIL.
FILES_AT_ONCE = 4
# What a spreadsheet takes for the start of a formula.
FORMULA = r"\s*[=+\-@]"


def together(steps: Iterable[Callable[[], object]]) -> None:
    """Take steps that each write their own files, several at a time. The first to fail raises its error."""
    in_parallel(lambda step: step(), list(steps), FILES_AT_ONCE)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `target` once all are written."""
    with file_errors(target):
        target.mkdir(parents=True, exist_ok=True)
        # A lock that can be taken is that of a process that was killed. `Timeout` is an OSError.
        for left in target.glob(f"{STAGE}*.lock"):
            with suppress(OSError), locking(left):
                remove(left.with_suffix(""))
        stage = target / f"{STAGE}{os.urandom(8).hex()}"
        with locking(Path(f"{stage}.lock"), blocking=True):
            try:
                stage.mkdir()
                yield stage
                move(files_under(stage), stage, target)
            finally:
                remove(stage)


@contextmanager
def locking(path: Path, blocking: bool = False) -> Iterator[None]:
    """The operating system releases the lock if the process is killed."""
    from filelock import FileLock

    with FileLock(path, blocking=blocking):
        try:
            yield
        finally:
            remove(path)


def remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def move(files: list[str], source: Path, target: Path, durably: bool = False) -> None:
    """Move files, named relative to `source`, into `target`. `durably` first flushes them to the disk."""
    if durably:
        together(partial(_flush, source / file) for file in files)
    for file in files:
        (target / file).parent.mkdir(exist_ok=True)
        (source / file).replace(target / file)
        LOGGER.debug("Wrote %s", target / file, extra={"written": target / file})


def _flush(path: Path) -> None:
    with path.open("r+b") as stream:
        os.fsync(stream.fileno())


@contextmanager
def replacing(path: Path, durably: bool = True) -> Iterator[BinaryIO]:
    """Write a file that is whole or absent: `durably`, even after a power cut. The folder is to be locked."""
    unfinished = path.with_name(f"{SCRATCH}{path.name}")
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with unfinished.open("wb") as stream:
                yield stream
            if durably:
                _flush(unfinished)
            unfinished.replace(path)
            LOGGER.debug("Wrote %s", path, extra={"written": path})
        finally:
            unfinished.unlink(missing_ok=True)


def refuse_existing(paths: list[Path], overwrite: bool) -> None:
    declare(replaced=paths)
    with file_errors(paths[0]):
        taken = [path for path in paths if path.exists()]
    if taken and not overwrite:
        raise AdmixkError(
            f"{listing(taken)}: already there. Choose another name, "
            "or replace with --overwrite (overwrite=True in Python)."
        )


def refuse_earlier(names: Iterable[str], folder: Path | None, overwrite: bool) -> None:
    """`refuse_existing` in a folder, if there is one. A command calls it before it computes the result."""
    if folder is not None:
        refuse_existing([folder / name for name in names], overwrite)


def files_under(root: Path) -> list[str]:
    """The relative paths of the files in a folder and its subfolders."""
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


def write_text(table: pl.DataFrame, path: Path, *, include_header: bool = True, **options: Any) -> None:
    """`table.write_csv`, but Python does the writing.

    Polars cannot open a name that is not UTF-8, and would not say by an `errno` that the disk is full.
    """
    n_rows = max(BATCH_CELLS // max(table.width, 1), 1)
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


def write_exact(table: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as stream:
        write_parquet(table, stream)


def write_matrix(values: NDArray[np.float64], path: Path) -> None:
    """Write proportions as ADMIXTURE writes its .Q and .P: six decimals, spaces, and no header."""
    table = pl.DataFrame(values, orient="row")
    write_text(table, path, separator=" ", include_header=False, float_precision=6, float_scientific=False)


def long_ancestry(individuals: pl.DataFrame, q: NDArray[np.float64]) -> pl.DataFrame:
    """The table of individuals with a row for each cluster, and the columns `cluster` and `proportion`."""
    n, k = q.shape
    return individuals[np.repeat(np.arange(n), k)].with_columns(
        cluster=pl.Series(np.tile(np.arange(1, k + 1), n)), proportion=pl.Series(q.ravel(), nan_to_null=True)
    )


def wide_ancestry(individuals: pl.DataFrame, q: NDArray[np.float64]) -> pl.DataFrame:
    """The table of individuals with their ancestry, in the columns `cluster_1`, `cluster_2` and so on."""
    names = [f"cluster_{cluster + 1}" for cluster in range(q.shape[1])]
    ancestry = pl.DataFrame(q, schema=names, orient="row")
    return individuals.hstack(ancestry.fill_nan(None))


def unescaped(cell: str, ids: Container[object] = ()) -> str:
    """A cell without the apostrophe that `write_table` puts in front, unless it is one of `ids` as it is."""
    return cell[1:] if cell[:1] == "'" and cell not in ids and re.match(FORMULA, cell[1:]) else cell


def _escape_formulas(text: pl.Expr) -> pl.Expr:
    starts_like_formula = text.str.contains(f"^{FORMULA}")
    is_number = text.str.contains(r"^[+\-]?[\d.]*$")
    return pl.when(starts_like_formula & ~is_number).then(text.str.replace("^", "'")).otherwise(text)
