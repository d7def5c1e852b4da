"""Clusters matched across runs and across K, and runs grouped into modes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats

# Runs at least this similar are one mode. A judgement: it is a little below pong's 0.97 (Behr et al. 2016),
# so runs must differ a little more before they count as two solutions.
MIN_MODE_SIMILARITY = 0.95
# An individual counts towards a cluster's similarity if its ancestry in that cluster, summed over the two
# runs, reaches this over K (Behr et al. 2016).
MIN_SUMMED_ANCESTRY = 0.1
MODES = {
    "k": pl.Int64,
    "mode": pl.Int64,
    "runs": pl.Int64,
    "support": pl.Float64,
    "best_log_likelihood": pl.Float64,
    "similarity": pl.Float64,
    "is_reported": pl.Boolean,
}


@dataclass(frozen=True)
class Matched:
    """The runs at one K.

    Attributes:
        order: For each cluster, its column in the first run as that was given.
        ancestries: Every run's Q, with its clusters in the common order.
        modes: Each run's mode, from 1 for the commonest.
    """

    order: list[int]
    ancestries: list[Floats]
    modes: list[int]

    @property
    def representatives(self) -> list[Floats]:
        """The first run of each mode."""
        return [self.ancestries[self.modes.index(mode)] for mode in range(1, max(self.modes) + 1)]


def match(runs: dict[int, list[Floats]], across_k: bool = True) -> dict[int, Matched]:
    """Match each K's runs to its first, which should be its best, and that to the first of the K below.

    When a cluster splits, the larger part keeps its number, and new clusters take the next numbers.
    """
    matched: dict[int, Matched] = {}
    best_below = None
    for k in sorted(runs):
        best, *others = runs[k]
        order = _column_order(best_below, best) if across_k and best_below is not None else list(range(k))
        best = best[:, order]
        ancestries = [best, *(q[:, _column_order(best, q)] for q in others)]
        matched[k] = Matched(order, ancestries, _group_into_modes(ancestries))
        best_below = best
    return matched


def _column_order(reference: Floats, q: Floats) -> list[int]:
    """The columns of `q` that match those of `reference`, and then any others, the largest first."""
    q = _nan_to_zero(q)
    matching = _core.best_match(_nan_to_zero(reference), q)
    others = set(range(q.shape[1])) - set(matching)
    if not others:
        return matching
    totals = q.sum(axis=0)
    return matching + sorted(others, key=lambda column: -totals[column])


def _nan_to_zero(q: Floats) -> Floats:
    """Individuals without calls have NaN for ancestry. `fmax` is many times quicker than `nan_to_num`."""
    return np.asarray(np.fmax(q, 0))


def similarity(a: Floats, b: Floats) -> float:
    """The similarity of two runs at one K as in pong (Behr et al. 2016), which is 1 if they are the same.

    It is the mean over matched clusters of one minus their distance. Each distance is taken among the
    individuals with some ancestry in that cluster, so a small cluster counts as much as a large one.
    """
    b = _nan_to_zero(b[:, _column_order(a, b)])
    a = _nan_to_zero(a)
    is_counted = a + b >= MIN_SUMMED_ANCESTRY / a.shape[1]
    squared_differences = np.where(is_counted, (a - b) ** 2, 0)
    n_counted = np.maximum(is_counted.sum(axis=0), 1)
    distances = np.sqrt(squared_differences.sum(axis=0) / (2 * n_counted))
    return float(np.mean(1 - distances))


def _group_into_modes(ancestries: list[Floats]) -> list[int]:
    """Each run's mode. A run joins the mode whose first run is most like it, or else starts a new one."""
    first_runs: list[Floats] = []
    groups = []
    for q in ancestries:
        similarities = [similarity(first, q) for first in first_runs]
        if max(similarities, default=0) < MIN_MODE_SIMILARITY:
            groups.append(len(first_runs))
            first_runs.append(q)
        else:
            groups.append(int(np.argmax(similarities)))
    commonest_first = np.argsort(-np.bincount(groups), kind="stable").tolist()
    return [commonest_first.index(group) + 1 for group in groups]


def mode_table(matched: dict[int, Matched], log_likelihoods: dict[int, list[float | None]]) -> pl.DataFrame:
    """A row per K and mode. `log_likelihoods` has the runs in the order in which they were matched."""
    rows = []
    for k, at_k in matched.items():
        for mode, q in enumerate(at_k.representatives, 1):
            n_runs = at_k.modes.count(mode)
            support = n_runs / len(at_k.modes)
            best_run = at_k.modes.index(mode)
            is_reported = best_run == 0
            to_reported = 1.0 if is_reported else similarity(at_k.ancestries[0], q)
            rows.append((k, mode, n_runs, support, log_likelihoods[k][best_run], to_reported, is_reported))
    return pl.DataFrame(rows, MODES, orient="row")
