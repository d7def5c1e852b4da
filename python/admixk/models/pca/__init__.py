"""Principal components, with tests of which are real. The screen and the answer are read from them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from admixk import _core
from admixk.arguments import check_threads, whole_number
from admixk.arrays import Floats, Indices
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called
from admixk.data.markers import Markers, in_canonical_order
from admixk.models.numerics import one_numpy_thread
from admixk.models.pca import subsample
from admixk.models.pca.axes import MAX_AXES, N_AXES, Axes, count_nonzero
from admixk.models.pca.subsample import Subsample
from admixk.notes import Note, sentences

# A projection is never stretched by more than one over this, even on an axis that is mostly noise.
MIN_PROJECTED_SHARE = 0.25
# The values of the column `reading`.
SOURCE = "source"
WEAK = "too weak"
AXES = {
    "axis": pl.Int64,
    "eigenvalue": pl.Float64,
    "variance_share": pl.Float64,
    "effective_individuals": pl.Float64,
    "effective_markers": pl.Float64,
    "tracy_widom": pl.Float64,
    "p_value": pl.Float64,
    "stands_clear": pl.Boolean,
    "reading": pl.String,
}


@dataclass(frozen=True, eq=False)
class Spectrum:
    """What `pca` found. `docs/criteria.md` defines the columns.

    Attributes:
        axes: A row per axis that could be tested.
        components: A row per individual: its id, and `pc1`, `pc2` and so on.
        notes: What was left out to bound the cost, or for linkage.
    """

    axes: pl.DataFrame
    components: pl.DataFrame
    notes: list[str]


def tabulate(
    sample: Subsample, n_components: int, whole: Markers, sparse: Indices, ids: pl.Series
) -> Spectrum:
    """Those of `whole` who are not in the sample are projected, but for the `sparse` rows of the data."""
    if not sample.varies:
        return Spectrum(pl.DataFrame(schema=AXES), ids.to_frame(), [])
    axes, n_confirmed = sample.axes, sample.replication.n_axes
    markers = sample.markers
    is_subsampled = axes.n < len(whole.rows)
    notes: list[Note] = []
    if markers.calls.n_loci < whole.calls.n_loci:
        text = f"It used {markers.calls.n_loci:,} unlinked loci of the {whole.calls.n_loci:,} that vary."
        notes.append(Note("used_some_loci", text))
    if is_subsampled:
        text = f"It used {axes.n:,} of the {len(whole.rows):,} individuals."
        notes.append(Note("used_some_individuals", text))

    n_components = min(n_components, count_nonzero(axes.values))
    own_scores = axes.vectors[:, :n_components] * np.sqrt(axes.values[:n_components]) / axes.scales[:, None]
    scores = np.full((len(ids), n_components), np.nan)
    if is_subsampled:
        scores[whole.rows] = _project(markers, axes, own_scores, whole)
        scores[sparse] = np.nan
    scores[markers.rows] = own_scores
    columns = [pl.Series(f"pc{axis + 1}", scores[:, axis], nan_to_null=True) for axis in range(n_components)]
    components = ids.to_frame().hstack(columns)
    return Spectrum(_axes_table(axes, n_confirmed, n_components), components, sentences(notes))


def _project(markers: Markers, axes: Axes, scores: Floats, whole: Markers) -> Floats:
    """Scores for everybody in `whole`, from their covariances with the sample."""
    calls = subsample.at_loci(whole, markers.loci).calls
    positions = np.searchsorted(whole.rows, markers.rows)
    n_called = np.maximum(calls.individual_totals(whole.threads)[:, 0], 1)
    n_calls = (n_called * _core.reliabilities(calls, whole.threads))[:, None]
    weights = np.zeros((len(whole.rows), scores.shape[1]))
    weights[positions] = scores / axes.noise[:, None] / n_calls[positions]
    raw = calls.gram_times(weights, whole.threads) / n_calls

    # They are centred and scaled so that the members of the sample get their own scores back.
    raw -= np.average(raw[positions], axis=0, weights=1 / axes.noise)
    slopes = np.square(scores).sum(axis=0) / (scores * raw[positions]).sum(axis=0)
    # A part of each member's score is its covariance with itself, which the others lack.
    mean_eigenvalue = axes.total / axes.n
    share_from_others = 1 - mean_eigenvalue / axes.values[: scores.shape[1]]
    projected: Floats = raw * slopes / np.maximum(share_from_others, MIN_PROJECTED_SHARE)
    return projected


def _axes_table(axes: Axes, n_confirmed: int, n_components: int) -> pl.DataFrame:
    n_rows = min(axes.n_tested, max(n_components, axes.count + N_AXES))
    numbers = np.arange(1, n_rows + 1)
    values = axes.values[:n_rows]
    shares = np.square(axes.vectors[:, :n_rows])
    stands_clear = numbers <= n_confirmed
    columns = {
        "axis": numbers,
        "eigenvalue": values * (axes.n - 1) / axes.total,
        "variance_share": values / axes.total,
        "effective_individuals": 1 / np.square(shares).sum(axis=0),
        "effective_markers": (axes.n - numbers) / axes.aspect_ratios[:n_rows],
        "tracy_widom": axes.statistics[:n_rows],
        "p_value": axes.p_values[:n_rows],
        "stands_clear": stands_clear,
        "reading": [SOURCE if is_clear else WEAK for is_clear in stands_clear],
    }
    return pl.DataFrame(columns, schema=AXES)


def pca(g: Genotypes, n_axes: int = N_AXES, *, threads: int | None = None) -> Spectrum:
    """The leading principal components, with a Tracy-Widom test of each. Nothing is screened out.

    Loci in linkage disequilibrium are pruned first. Above 1,200 individuals the axes come from a sample that
    keeps small groups, and everybody is projected on them.
    """
    threads = check_threads(threads)
    n_axes = whole_number("n_axes", n_axes, 1, _core.MAX_K)
    g = qc(g)
    whole, order = in_canonical_order(g, find_called(g, threads), threads)
    ids = g.individuals["individual"]
    with one_numpy_thread():
        sample = Subsample(subsample.draw(whole, order), n_axes=max(n_axes, MAX_AXES)).unlinked
        return tabulate(sample, n_axes, whole, subsample.sparse_rows(whole), ids)
