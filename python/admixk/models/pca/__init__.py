"""Principal components. Users get those of `textbook`.

The screen and the answer read the *weighted axes*, which all the other modules make: those of a sample's
unlinked loci, with each individual scaled by its own noise.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from admixk.data.markers import Markers
from admixk.models.pca.axes import N_AXES, Axes, count_nonzero
from admixk.models.pca.subsample import Subsample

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
class WeightedAxes:
    """The axes that K is read from. `docs/criteria.md` defines the columns.

    Attributes:
        axes: A row per axis that could be tested.
        components: A row per individual: its id, and `pc1`, `pc2` and so on. Only the sample's have values.
        notes: What was left out to bound the cost, or for linkage.
    """

    axes: pl.DataFrame
    components: pl.DataFrame
    notes: list[str]


def are_weighted(axes: pl.DataFrame) -> bool:
    """Whether a table is of weighted axes, as earlier versions' `axes` are, and not of the textbook's."""
    return "reading" in axes and axes["reading"].is_in([SOURCE, WEAK]).any()


def tabulate(sample: Subsample, n_components: int, whole: Markers, ids: pl.Series) -> WeightedAxes:
    if not sample.varies:
        return WeightedAxes(pl.DataFrame(schema=AXES), ids.to_frame(), [])
    axes, n_confirmed = sample.axes, sample.replication.n_axes
    markers = sample.markers
    notes = []
    if markers.calls.n_loci < whole.calls.n_loci:
        notes.append(
            f"It used {markers.calls.n_loci:,} unlinked loci of the {whole.calls.n_loci:,} that vary."
        )
    if axes.n < len(whole.rows):
        notes.append(f"It used {axes.n:,} of the {len(whole.rows):,} individuals.")

    n_components = min(n_components, count_nonzero(axes.values))
    own_scores = axes.vectors[:, :n_components] * np.sqrt(axes.values[:n_components]) / axes.scales[:, None]
    scores = np.full((len(ids), n_components), np.nan)
    scores[markers.rows] = own_scores
    columns = [pl.Series(f"pc{axis + 1}", scores[:, axis], nan_to_null=True) for axis in range(n_components)]
    components = ids.to_frame().hstack(columns)
    return WeightedAxes(_axes_table(axes, n_confirmed, n_components), components, notes)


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
