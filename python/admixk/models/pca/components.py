"""The principal components as tables, with a row for every individual."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats, Indices
from admixk.data.markers import Markers
from admixk.models.pca import subsample
from admixk.models.pca.axes import Axes, count_nonzero
from admixk.models.pca.subsample import Judged
from admixk.notes import Note, sentences

# The components that are given where fewer are significant. A judgement: as many as are commonly plotted.
N_AXES = 10
# A projection is never stretched by more than one over this. A judgement, for axes that are mostly noise.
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

    @staticmethod
    def empty(ids: pl.Series) -> "Spectrum":
        return Spectrum(pl.DataFrame(schema=AXES), ids.to_frame(), [])


def tabulate(
    judged: Judged,
    axes: Axes,
    n_confirmed: int,
    n_components: int,
    whole: Markers,
    sparse: Indices,
    ids: pl.Series,
) -> Spectrum:
    """Those of `whole` who were not judged are projected, but for the `sparse` rows of the data.

    The first `n_confirmed` axes are real.
    """
    markers = judged.markers
    is_subsampled = axes.n < len(whole.rows)
    notes: list[Note] = []
    if markers.calls.n_loci < whole.calls.n_loci:
        text = f"It used {markers.calls.n_loci:,} unlinked loci of the {whole.calls.n_loci:,} that vary."
        notes.append(Note("used_some_loci", text))
    if is_subsampled:
        text = f"It used {axes.n:,} of the {len(whole.rows):,} individuals."
        notes.append(Note("used_some_individuals", text))

    n_components = min(n_components, count_nonzero(axes.values))
    judged_scores = (
        axes.vectors[:, :n_components] * np.sqrt(axes.values[:n_components]) / axes.scales[:, None]
    )
    scores = np.full((len(ids), n_components), np.nan)
    if is_subsampled:
        scores[whole.rows] = _project(markers, axes, judged_scores, whole)
        scores[sparse] = np.nan
    scores[markers.rows] = judged_scores
    columns = [pl.Series(f"pc{axis + 1}", scores[:, axis], nan_to_null=True) for axis in range(n_components)]
    components = ids.to_frame().hstack(columns)
    return Spectrum(_axes_table(axes, n_confirmed, n_components), components, sentences(notes))


def _project(markers: Markers, axes: Axes, scores: Floats, whole: Markers) -> Floats:
    """Scores for everybody in `whole`, from their covariances with the judged individuals."""
    calls = subsample.at_loci(whole, markers.loci).calls
    positions = np.searchsorted(whole.rows, markers.rows)
    n_called = np.maximum(calls.individual_totals(whole.threads)[:, 0], 1)
    n_calls = (n_called * _core.reliabilities(calls, whole.threads))[:, None]
    weights = np.zeros((len(whole.rows), scores.shape[1]))
    weights[positions] = scores / axes.noise[:, None] / n_calls[positions]
    raw = calls.gram_times(weights, whole.threads) / n_calls

    # They are centred and scaled so that the judged individuals get their own scores back.
    raw -= np.average(raw[positions], axis=0, weights=1 / axes.noise)
    slopes = np.square(scores).sum(axis=0) / (scores * raw[positions]).sum(axis=0)
    # A part of each judged individual's score is its covariance with itself, which the others lack.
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
