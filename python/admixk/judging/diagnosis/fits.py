"""Evidence from the sweep's own fits: the shape of its curves, its boundaries, and its residuals."""

from itertools import combinations

import numpy as np
import polars as pl

from admixk.arrays import Indices
from admixk.data.markers import Markers
from admixk.models.blas import one_numpy_thread
from admixk.models.pca.covariance import residual_correlations
from admixk.results.result import Result

BOUNDARIES = {"k": pl.Int64, "larger_k": pl.Int64, "moved": pl.Float64}


def curve(result: Result) -> pl.DataFrame:
    """The gain in log-likelihood at each K, its ratio to the next, and the excess cross-validation error.

    With distinct sources the gain drops sharply after the last real one. In a gradient it fades slowly.
    """
    gain = pl.col("gain_per_genotype")
    next_gain = pl.when(gain > 0).then(gain).shift(-1)
    error = pl.col("cv_error")
    return result.criteria.select(
        "k", gain, gain_over_next=gain / next_gain, cv_excess=error / error.min() - 1
    )


def boundaries(result: Result) -> pl.DataFrame:
    """For each K and each larger one, the share of individuals that move across a boundary.

    An individual moves if most of its cluster at the larger K is in another cluster than itself at the
    smaller. A real barrier stays put, and the cuts of a gradient move.
    """
    main_clusters = {}
    for k, fit in result.fits.items():
        if k > 1:
            q = fit.fitted_q
            main_clusters[k] = q[np.isfinite(q[:, 0])].argmax(axis=1)
    rows = []
    for k, larger_k in combinations(sorted(main_clusters), 2):
        counts = cross_tabulate(main_clusters[k], main_clusters[larger_k])
        n_stayed = counts.max(axis=0).sum()
        rows.append((k, larger_k, 1 - n_stayed / counts.sum()))
    return pl.DataFrame(rows, BOUNDARIES, orient="row")


def cross_tabulate(first: Indices, second: Indices) -> Indices:
    """The number of individuals with each label in `first` (rows) and each in `second` (columns)."""
    counts = np.zeros((first.max() + 1, second.max() + 1), np.intp)
    np.add.at(counts, (first, second), 1)
    return counts


@one_numpy_thread()
def residuals(result: Result, markers: Markers) -> pl.DataFrame:
    """The correlation of each pair's residuals at the recommended K. A good fit leaves about zero."""
    fit = result.fit(result.recommended_k or min(result.fits))
    q = np.nan_to_num(fit.q[markers.rows], nan=1 / fit.k)
    correlations = residual_correlations(markers.calls, q, markers.threads)
    first, second = np.triu_indices(len(markers.rows), 1)
    ids = result.individuals["individual"].gather(markers.rows)
    return pl.DataFrame(
        {"first": ids.gather(first), "second": ids.gather(second), "correlation": correlations[first, second]}
    )
