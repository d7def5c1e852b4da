"""The recommended K and the other levels, from the principal components and the sheet's populations.

In real data the axes fade rather than end, as relatives and single sites each make one. A count of them grows
with the sample, so K is read from the ratios between their signals.

Unequal populations give axes that fade as a gradient's do, so the signals alone undercount them. The sheet's
populations are therefore counted too. Its labels never shape the axes, and only show which of those are
differences between populations.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices, group_means, renumbered, squared_distances
from admixk.data.groups import NO_GROUP, Groups
from admixk.errors import AdmixkError
from admixk.models.pca.ordination import MIN_GROUP, Ordination, Split
from admixk.models.pca.subsample import Subsample
from admixk.results.answer import Basis

# A main axis has this share of the first one's signal. With a lower share, herds and the arms of a gradient
# count. With a higher one, the weaker of several equal populations do not.
MAIN_SHARE = 0.5
# At a step, an axis has this many times the mean signal of the next two. With less, a fading spectrum has
# steps. With more, the last of several unequal populations is missed.
MIN_STEP = 2.25
# A further group is distinct if this share of the way to it is empty. With less, flocks and pedigrees count.
DISTINCT_GAP = 0.75
# A split is slight if its Fst is under this, and under this share of the deepest split's. With enough loci,
# any two sampling sites differ that much.
SLIGHT_FST = 0.01
SLIGHT_SHARE = 0.25

# A population is told apart if this share of its members lie nearest to it, and the populations decide K if
# this share of them are told apart. With less, overlapping herds and the sites along a gradient count. With
# more, breeds at a dozen microsatellites do not.
MIN_TOLD_APART = 0.7

# The most free allele frequencies for which mixtures are weighed. A SNP has one.
MAX_FREQUENCIES = 15
# What each further cluster must gain in log marginal likelihood, and what the second must gain besides. With
# less, the model's misfit makes clusters. With more, ten SNPs seldom show over three.
CLUSTER_COST = 0.5
STRUCTURE_COST = 5.0


class Levels(NamedTuple):
    """The recommended K, the rule that gave it, and every level in ascending order."""

    k: int
    basis: Basis
    levels: list[int]
    step: float | None = None

    def at(self, k: int, basis: Basis) -> "Levels":
        """With another K, which becomes a level too."""
        return self._replace(k=k, basis=basis, levels=sorted({*self.levels, k} - {1}) if k > 1 else [1])


NO_STRUCTURE = Levels(1, "no_axis", [1])


def of_signals(ordination: Ordination) -> Levels:
    """One more than the main axes or those before the last step, and than any distinct groups that follow."""
    axes = ordination.axes
    signals = axes.signals(ordination.n_axes + 2)
    n_counted = _count_to_last_clear_split(ordination)
    # A signal is uncertain by up to twice the detection limit, and is given the benefit of that doubt.
    is_main = signals[:n_counted] + 2 * axes.threshold(ordination.n_axes) >= MAIN_SHARE * signals[0]
    # One that is lost in the noise, like those that do not hold, has no signal to doubt.
    is_main &= signals[:n_counted] > signals[-1]
    # K is not 2 where a third group is established, however deep the first split is.
    n_main = min(max(int(is_main.sum()), 2), n_counted, axes.count + 1)

    steps = _steps(ordination, signals, n_main, n_counted)
    n_axes = max([n_main, *steps])
    # The axis before a steep step seems to be one too, as the mean that follows it is low.
    own_steps = [n for n in steps if n + 1 not in steps or signals[n - 1] >= MIN_STEP * signals[n]]
    # Pedigrees make axes that replicate without end, so the finest level must be significant as well.
    n_finest = max(min(ordination.n_axes, axes.count), n_axes)
    levels = sorted({n + 1 for n in (*own_steps, n_finest)})
    found = Levels(n_axes + 1, "step" if n_axes in steps else "main_axes", levels, steps.get(n_axes))
    n_distinct = _count_distinct(ordination.splits[:n_counted], n_axes)
    return found.at(n_distinct + 1, "distinct_groups" if n_distinct > n_axes else found.basis)


def slight_fst(ordination: Ordination) -> float:
    """The Fst under which a split is too slight to count."""
    return min(SLIGHT_FST, SLIGHT_SHARE * max(split.fst for split in ordination.splits))


def _count_to_last_clear_split(ordination: Ordination) -> int:
    """A slight split before a clear one counts too, as a fit spends a cluster on it first."""
    limit = slight_fst(ordination)
    return max(number for number, split in enumerate(ordination.splits, 1) if split.fst >= limit)


def _count_distinct(splits: list[Split], n_counted: int) -> int:
    """A small group has a weak axis, but counts if it stands apart and differs as much as those before."""
    least_fst = min(split.fst for split in splits[:n_counted])
    for split in splits[n_counted:]:
        if not split.is_between_populations or split.gap < DISTINCT_GAP or split.fst < least_fst:
            break
        n_counted += 1
    return n_counted


def _steps(ordination: Ordination, signals: Floats, n_main: int, n_counted: int) -> dict[int, float]:
    """For each number of axes after which the signal steps down, the factor by which it does."""
    steps = {}
    for n_axes, split in enumerate(ordination.splits[:n_counted], 1):
        if n_axes > n_main and not split.is_between_populations:
            break
        step = float(signals[n_axes - 1] / signals[n_axes : n_axes + 2].mean())
        if step >= MIN_STEP:
            steps[n_axes] = step
    return steps


class Count(NamedTuple):
    """The sheet's populations that are large enough to count, and the distinct sources among them."""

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
    distances = squared_distances(scores, group_means(scores, labels))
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


class Mixture(NamedTuple):
    """A mixture without admixture at one K.

    Attributes:
        score: Its log marginal likelihood, less the cost of its clusters.
        labels: Each individual's likeliest cluster.
    """

    score: float
    labels: Indices


def weigh_mixtures(sample: Subsample) -> dict[int, Mixture]:
    """Bayesian evidence for each K from 1 up, until one falls far short. Empty if there is no second K.

    It is also empty unless loci are too few for principal components. Relatives and null alleles mislead the
    model, and they outweigh its gain where there are more loci.
    """
    calls, threads = sample.markers.calls, sample.markers.threads
    # Shallow individuals seem homozygous, and would get a cluster for that.
    if sample.covariance.n_columns > MAX_FREQUENCIES or calls.has_likelihoods:
        return {}
    mixtures = _score_each_k(sample, power=1)
    if mixtures and best_k(mixtures) > 1:
        # Linkage and inbreeding both repeat what other allele copies say, and so make false clusters.
        labels = mixtures[best_k(mixtures)].labels.tolist()
        observed, expected = _core.heterozygosity(calls, labels, threads)
        inbreeding = 1 - observed / expected if expected > 0 else 0
        repeats = _core.redundancy(calls, labels, threads) * (1 + inbreeding)
        if repeats > 1:
            return _score_each_k(sample, power=1 / repeats)
    return mixtures


def best_k(mixtures: dict[int, Mixture]) -> int:
    """1 if no other K beats it, or else the first peak after it.

    Beyond that peak the scores are level but for Monte Carlo error, so the highest of them would be chance.
    """
    if max(mixtures, key=lambda k: mixtures[k].score) == 1:
        return 1
    k = 2
    while k + 1 in mixtures and mixtures[k + 1].score > mixtures[k].score:
        k += 1
    return k


def _score_each_k(sample: Subsample, power: float) -> dict[int, Mixture]:
    """The likelihood is raised to `power`."""
    axes = sample.axes
    # The answer must not depend on the sweep's seed.
    partitioner = _core.Partitioner(sample.markers.calls, _core.DEFAULT_SEED, sample.markers.threads)
    mixtures: dict[int, Mixture] = {}
    for k in range(1, axes.n // MIN_GROUP + 1):
        start = Ordination(axes, min(k - 1, axes.n_tested)).groups(k)
        ((log_evidence, labels),) = partitioner.evidence([(k, start.tolist())], power)
        # The core gives no evidence for a K at which one cluster is a blend of the others.
        if log_evidence is None or np.bincount(labels, minlength=k).min() < MIN_GROUP:
            break
        score = log_evidence - (k - 1) * CLUSTER_COST - (STRUCTURE_COST if k > 1 else 0)
        mixtures[k] = Mixture(score, np.array(labels))
        if max(mixture.score for mixture in mixtures.values()) - score > 2 * STRUCTURE_COST:
            break
    return mixtures if len(mixtures) > 1 else {}
