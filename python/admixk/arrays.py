"""Names for common arrays, how large ones are held and worked on, and groups of points."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.intp]
# The arrays from `_core.sketch`, by which a result knows its individuals again. They hold no calls.
Sketches = dict[str, NDArray[np.generic]]

# Genotypes are unpacked this many at a time. A batch takes a few MB, so memory holds little more than the
# packed genotypes.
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


def in_parallel(work: Callable[[Item], Outcome], items: Sequence[Item], threads: int | None) -> list[Outcome]:
    """The outcomes in the order of the items. The first to fail raises its error, and cancels the rest.

    The caller limits BLAS. `work` must not, as it would wait for ever, and gives the core one thread.
    """
    from concurrent.futures import ThreadPoolExecutor

    n_threads = min(threads or _core.available_cores(), len(items))
    if n_threads < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, items))


def renumbered(labels: Indices) -> Indices:
    """From 0, without gaps."""
    return np.unique(labels, return_inverse=True)[1]


def indicators(labels: Indices) -> Floats:
    """Points x groups, with a one in each point's group."""
    result: Floats = np.eye(labels.max() + 1)[labels]
    return result


def group_means(points: Floats, labels: Indices) -> Floats:
    means: Floats = indicators(labels).T @ points / np.bincount(labels)[:, None]
    return means


def squared_distances(points: Floats, others: Floats) -> Floats:
    lengths = np.add.outer(np.square(points).sum(axis=1), np.square(others).sum(axis=1))
    distances: Floats = np.maximum(lengths - 2 * points @ others.T, 0)
    return distances


def k_means(points: Floats, centres: Floats, max_steps: int) -> Indices:
    """Each point's group, by Lloyd's steps from these centres. A group that empties is dropped."""
    labels = np.empty(0, np.intp)
    for _ in range(max_steps):
        nearest = renumbered(squared_distances(points, centres).argmin(axis=1))
        if np.array_equal(nearest, labels):
            break
        labels = nearest
        centres = group_means(points, labels)
    return labels
