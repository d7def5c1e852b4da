"""How many of the sample sheet's populations the principal components tell apart.

Unequal populations give axes that fade as a gradient's do, so the signals alone undercount them. The labels
never shape the axes. They only show which of those are differences between populations.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats, Indices
from admixk.data.groups import NO_GROUP, Groups
from admixk.errors import AdmixkError
from admixk.judging.answer.levels import slight_fst
from admixk.models.pca.covariance import indicators
from admixk.models.pca.ordination import MIN_GROUP, Ordination, renumbered, squared_distances

# A population is told apart if this share of its members lie nearest to it, and the populations decide K if
# this share of them are told apart. With less, overlapping herds and the sites along a gradient count. With
# more, breeds at a dozen microsatellites do not.
MIN_TOLD_APART = 0.7


class Count(NamedTuple):
    """The sheet's populations that are large enough to judge, and the distinct sources among them."""

    n_populations: int
    n_distinct: int

    @property
    def are_all_distinct(self) -> bool:
        return self.n_distinct == self.n_populations > 1

    @property
    def are_mostly_distinct(self) -> bool:
        return self.n_distinct >= max(MIN_TOLD_APART * self.n_populations, 2)


def labels_of(individuals: pl.DataFrame, rows: Indices) -> Indices:
    """The population of each of those rows, from 0 in the order of the rows, or `NO_GROUP`."""
    try:
        labels = Groups.of(individuals[rows], "population").labels
    except AdmixkError:
        return np.full(len(rows), NO_GROUP)
    return labels.astype(np.intp)


def count(ordination: Ordination, labels: Indices) -> Count:
    sizes = np.bincount(labels[labels != NO_GROUP], minlength=1)
    is_member = (labels != NO_GROUP) & (sizes[labels] >= MIN_GROUP)
    labels = np.where(is_member, np.cumsum(sizes >= MIN_GROUP)[labels] - 1, NO_GROUP)
    n_populations = int(labels.max()) + 1
    if n_populations < 2:
        return Count(n_populations, n_populations)
    axes = ordination.axes
    # Agreement with the labels vouches for an axis that is too faint to replicate.
    scores = axes.scores(min(max(ordination.n_axes, n_populations - 1), axes.n_tested))
    covariance = ordination.covariance_between(labels)
    f2 = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
    n_told_apart = _count_told_apart(scores[is_member], labels[is_member], f2 / 4 < slight_fst(ordination))
    # A mixture of other populations is told apart too, but it adds no axis and needs no cluster.
    return Count(n_populations, min(n_told_apart, ordination.count_axes_between(labels) + 1))


def _count_told_apart(scores: Floats, labels: Indices, is_slight: NDArray[np.bool_]) -> int:
    """The worst assigned population joins the one that it is most taken for, until all are told apart."""
    sizes = np.bincount(labels)
    centres = indicators(labels).T @ scores / sizes[:, None]
    distances = squared_distances(scores, centres)
    # Each individual is left out of its own population's centre.
    distances[np.arange(len(labels)), labels] *= np.square(sizes / (sizes - 1))[labels]
    nearest = distances.argmin(axis=1)

    joined = np.arange(len(sizes))
    for first, second in np.argwhere(is_slight):
        kept, dropped = sorted([joined[first], joined[second]])
        joined[joined == dropped] = kept
    joined = renumbered(joined)
    while True:
        homes = np.eye(joined.max() + 1)[joined]
        assigned = homes[labels].T @ homes[nearest]
        shares = assigned.diagonal() / assigned.sum(axis=1)
        worst = shares.argmin()
        if shares[worst] >= MIN_TOLD_APART:
            return len(shares)
        assigned[worst, worst] = 0
        joined = renumbered(np.where(joined == worst, assigned[worst].argmax(), joined))
