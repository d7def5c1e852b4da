"""Does a K fit, and for whom? The correlation of residuals, as in docs/fit.md."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats, Indices, evenly_spaced
from admixk.data.genotypes import Genotypes
from admixk.data.groups import NO_GROUP
from admixk.notes import Note
from admixk.results.clusters import main_clusters, populations_in
from admixk.results.result import Result

# The next four bound the cost. With more individuals than this, a row of the heatmap is the mean of several.
MAX_ROWS = 200
MAX_POPULATIONS = 500
# The loci are thinned to about this many genotypes, but never to more or fewer loci than these.
MAX_GENOTYPES = 10_000_000
LOCUS_RANGE = (5000, 20_000)
# A misfit is beyond chance from this normal deviate. With less, few loci would name populations that fit.
MIN_DEVIATE = 3.5
# It matters from this correlation, which is an unexplained Fst of 0.01. No real population fits exactly, so
# without it enough loci would name them all.
MIN_CORRELATION = 0.02
# The colours reach at least this correlation, so that a misfit which hardly matters is pale.
MIN_SCALE_LIMIT = 0.05
# They also reach this many times the median size of the noise. That is four SD, so the noise is pale too.
SCALE_IN_MEDIANS = 6


class Heatmap(NamedTuple):
    """The correlation of residuals at one K.

    Attributes:
        matrix: Above the diagonal, pairs of rows, each of which is one individual or a few adjacent ones. On
            and below it, the means of their groups. NaN where there is no pair.
        names, sizes: Each group's name and number of rows, from the top.
        limit: The colours run from minus this to this, at every K.
    """

    matrix: Floats
    names: list[str]
    sizes: list[int]
    limit: float


def residual_tables(
    g: Genotypes, result: Result, rows: Indices, loci: Indices, threads: int
) -> tuple[dict[str, pl.DataFrame], list[Note]]:
    """A sweep's tables at every K, from the `rows` that were fitted and some unlinked `loci`."""
    q = result.fit(result.recommended_k or min(result.fits)).q
    rows = rows[np.isfinite(q[rows, 0])]
    if len(rows) < 2 or len(loci) == 0:
        return {}, []
    notes = []
    groups = populations_in(g.individuals)
    if groups and len(groups.names) > min(MAX_POPULATIONS, g.n_individuals // 2):
        text = f"Residuals are grouped by cluster, as {len(groups.names):,} populations are too many."
        notes.append(Note("residuals_by_cluster", text))
        groups = None
    groups = groups or main_clusters(g.individuals["individual"], q)
    labels = np.where(groups.labels == NO_GROUP, len(groups.names), groups.labels)
    # Neighbours are alike, here and at larger K, so that misfit forms blocks and a row's mean blurs little.
    finer = [fit.q.argmax(axis=1) for k, fit in sorted(result.fits.items(), reverse=True) if k > q.shape[1]]
    keys = np.array([*finer, -q.max(axis=1).round(1), q.argmax(axis=1), labels])
    rows = rows[np.lexsort(keys[:, rows])]
    present, sizes = np.unique(labels[rows], return_counts=True)
    all_names = pl.Series([*groups.names, "unknown"])
    names = all_names.gather(present)
    per_row = math.ceil(len(rows) / MAX_ROWS)
    bins = [np.array_split(np.arange(size), math.ceil(size / per_row)) for size in sizes]
    row_sizes = [len(members) for of_group in bins for members in of_group]

    used = loci[_thinned(len(loci), len(rows))]
    if len(used) < len(loci):
        text = f"The correlation of residuals is from {len(used):,} evenly spaced loci, to save time."
        notes.append(Note("residuals_thinned", text))
    calls = g.calls.select_loci(used.tolist()).select_individuals(rows.tolist(), threads)
    ancestries = [fit.q[rows] for fit in result.fits.values()]
    found = _core.residual_correlations(calls, ancestries, row_sizes, list(map(len, bins)), threads)

    of_rows, of_groups = [], []
    row, column = np.triu_indices(len(row_sizes), 1)
    first, second = np.triu_indices(len(names))
    of_pairs = pl.DataFrame({"population_1": names[first], "population_2": names[second]})
    places = pl.DataFrame({"row": row + 1, "column": column + 1})
    for k, (cells, means, deviates) in zip(result.fits, found, strict=True):
        at_k = pl.lit(k, pl.Int64).alias("k")
        of_rows.append(places.select(at_k, pl.all(), correlation=cells[row, column].round(5)))
        z = np.where(first == second, np.array(deviates)[first], np.nan)
        of_groups.append(of_pairs.select(at_k, pl.all(), correlation=means[first, second], z=z))
    members = g.individuals[rows].select(
        "individual",
        population=all_names.gather(labels[rows]),
        row=pl.Series(np.repeat(np.arange(len(row_sizes)) + 1, row_sizes)),
    )
    tables = {"misfit": pl.concat(of_groups), "residuals": pl.concat(of_rows), "residual_rows": members}
    return {name: table.fill_nan(None) for name, table in tables.items()}, notes


def _thinned(n_loci: int, n_individuals: int) -> Indices:
    return evenly_spaced(n_loci, int(np.clip(MAX_GENOTYPES // n_individuals, *LOCUS_RANGE)))


def pair_table(calls: _core.Calls, q: Floats, ids: pl.Series, threads: int | None) -> pl.DataFrame:
    """A row for every pair of a few individuals, as a diagnosis has it."""
    n = len(ids)
    calls = calls.select_loci(_thinned(calls.n_loci, n).tolist())
    ((cells, _, _),) = _core.residual_correlations(calls, [q], [1] * n, [n], threads)
    first, second = np.triu_indices(n, 1)
    correlation = pl.Series(cells[first, second], nan_to_null=True)
    return pl.DataFrame({"first": ids[first], "second": ids[second], "correlation": correlation})


def heatmap(result: Result, k: int) -> Heatmap:
    """What is drawn for a fitted K, from the result's tables alone."""
    misfit = result.misfit(k)
    rows = result.tables["residual_rows"].unique("row", maintain_order=True)
    names, sizes = rows.group_by("population", maintain_order=True).len().get_columns()
    means = np.empty((len(names), len(names)))
    first, second = np.triu_indices(len(names))
    means[first, second] = means[second, first] = misfit["correlation"].to_numpy()
    matrix = means.repeat(sizes, axis=0).repeat(sizes, axis=1)
    cells = result.tables["residuals"]
    matrix[np.triu_indices(len(rows), 1)] = cells.filter(k=k)["correlation"].to_numpy()
    return Heatmap(matrix, names.to_list(), sizes.to_list(), scale_limit(cells))


def scale_limit(pairs: pl.DataFrame) -> float:
    """The end of the colour scale. The K that fits best shows how large the noise is."""
    medians = pairs.group_by("k" if "k" in pairs else None).agg(pl.col("correlation").abs().median())
    noise = medians.select(pl.col("correlation").min()).item() or 0
    return float(np.clip(SCALE_IN_MEDIANS * noise, MIN_SCALE_LIMIT, 1))


def worst_fitted(result: Result, k: int | None) -> dict[str, float]:
    """The groups whose misfit is beyond chance and matters, the worst first, with their mean correlations."""
    if "misfit" not in result.tables or k is None:
        return {}
    # With a handful of loci, ancestry is so rough that even the true K leaves some correlation.
    least = max(MIN_CORRELATION, 1 / result.provenance.source.n_free_frequencies)
    is_clear = (pl.col("z") >= MIN_DEVIATE) & (pl.col("correlation") >= least)
    clear = result.tables["misfit"].filter(is_clear, k=k).sort("correlation", descending=True)
    return dict(clear.select("population_1", "correlation").rows())
