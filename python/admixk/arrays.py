"""Names for common arrays, and how large arrays and tables are held."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.intp]

# Genotypes are unpacked this many at a time. A judgement: a batch takes a few MB, so memory holds little more
# than the packed genotypes.
BATCH_CELLS = 2**20


def locus_batches(n_loci: int, cells_per_locus: int) -> list[slice]:
    """Consecutive runs of loci, each of at most `BATCH_CELLS` cells or else of one locus."""
    step = max(1, BATCH_CELLS // cells_per_locus)
    return [slice(first, min(first + step, n_loci)) for first in range(0, n_loci, step)]


def evenly_spaced(count: int, most: int) -> Indices:
    """At most so many of the indices below `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)


def whole(table: pl.DataFrame) -> pl.DataFrame:
    """The table with each column in one chunk of memory, which a forked process needs to pickle it."""
    if max(table.n_chunks("all"), default=0) <= 1:
        return table
    # Rechunking the table at once would use Polars' pool of threads, which a fork does not copy.
    return pl.DataFrame([column.rechunk() for column in table])
