"""The screen's search for outlier loci, outgroups, outliers and individuals of low depth.

Low depth is told from ancestry by its direction. Shallow reads lose heterozygotes to the reference or the
commoner allele. Unlike drift, that moves every locus the same way, and it does so in the individuals that
also lack the most calls.
"""

from typing import NamedTuple

import numpy as np

from admixk import _core
from admixk.arrays import Floats, Indices, squared_distances
from admixk.data.markers import Markers
from admixk.errors import AdmixkError
from admixk.judging.screen import Axis, Finding
from admixk.judging.screen.outlier_loci import remove_outlier_loci
from admixk.models.pca import subsample
from admixk.models.pca.axes import Axes
from admixk.models.pca.covariance import Covariance, basis_of
from admixk.models.pca.ordination import MIN_GROUP
from admixk.models.pca.subsample import Subsample
from admixk.models.spatial.distance import genetic_distances
from admixk.results.answer import LOW_DEPTH, OUTGROUP, OUTLIER

# Batches are refused if more than this share of all pairs have too few loci in common for their covariance.
# Real data sets have under 0.005, and two equal batches a half.
MAX_PAIRS_APART = 0.05

# The share of the variance in missing rates that the axes must explain to show low depth. Simulated shallow
# reads give 0.5 to 0.9, and this leaves a margin.
MIN_MISSING_EXPLAINED = 0.25
# The share of the axis's signal that must be one shift of all loci. Drift gives next to none.
MIN_SHIFT_SHARE = 0.5
# A distant species can pass both tests, as its reads map badly and its alleles are not the reference's. But
# it lies further off than this squared distance, which is an Fst of about 0.15.
MAX_SQUARED_DISTANCE = 0.6
# That distance is between these quantiles of the scores, so that a few outliers do not set it.
ENDS = (0.05, 0.95)
# At least this share of the individuals must stay, or too few would shape the clusters.
MIN_KEPT = 0.25

# If over this share of the individuals are outgroups, the sample was taken that way, as with two or three of
# each species. With a lower share, three strangers among 20 would take a cluster.
MAX_SHARE = 0.2
# Outliers are far less distinct, and pass for the small sites of a sparse sample. So they must be under a
# tenth of the sample, and beyond one trio no more than this share.
MAX_OUTLIER_SHARE = 0.02
# Fst is measured from this many of the nearest individuals, which bounds its cost.
N_PEERS = 10
# An outgroup varies about its peers this many times as much as individuals do within a population. Inbreeding
# and full sibs reach two, and a species at an Fst of 0.5 reaches three.
MIN_VARIANCE_RATIO = 2.5
# With few loci, one rare allele can give an individual that ratio. So it must be this many standard errors.
MIN_Z = 6.0
# Hudson's Fst of an outgroup's member from its peers. A hybrid or a mixed sample has foreign alleles too, but
# is heterozygous for them, and stays near zero. A species that has only drifted reaches 0.3.
MIN_FST = 0.25


def screen_sample(drawn: Markers, whole: Markers) -> tuple[Subsample, list[Finding]]:
    """The sample without its artefacts, and what they were.

    `whole` has all individuals and loci, since what is found in the sample is also looked for outside it.
    """
    sample = Subsample(drawn)
    if sample.is_testable and (apart := sample.covariance.pairs_apart()) > MAX_PAIRS_APART:
        raise AdmixkError(
            f"{apart:.0%} of the pairs of individuals have hardly any loci in common, as when batches were"
            " typed at different loci. Each batch would get clusters of its own. Keep the shared loci with"
            " --max-locus-missing, analyse each batch by itself, or give --no-screen to go on regardless."
        )
    findings: list[Finding] = []
    last_searched: dict[object, Subsample] = {}
    # Loci go first, as an inversion splits a small population into what look like outgroups. One find can
    # hide another, but searching until nothing is found would peel real groups away.
    for search in (remove_outlier_loci, remove_strays, remove_outlier_loci, remove_low_depth):
        has_changed = last_searched.get(search) is not sample
        if sample.is_testable and has_changed:
            last_searched[search] = sample
            sample, found = search(sample, whole)
            findings += found
    return sample, findings


class Strays(NamedTuple):
    """The positions of the `members`, and the mean of their squared distances from their peers' centre.

    `signal` is what a cluster of their own would explain of the sum of those distances.
    """

    members: Indices
    variance: float
    signal: float


def remove_strays(sample: Subsample, whole: Markers) -> tuple[Subsample, list[Finding]]:
    findings = []
    # An outgroup can hide another, and dwarfs the axes that outliers are compared with.
    for _ in range(2):
        outgroups, outliers = find_strays(sample)
        reason, groups = (OUTGROUP, outgroups) if outgroups else (OUTLIER, outliers)
        findings += [Finding(reason, sample.markers.rows[group]) for group in groups]
        if groups:
            sample = sample.without_individuals(np.concatenate(groups))
        if not outgroups or not sample.is_testable:
            break
    return sample, findings


def find_strays(sample: Subsample) -> tuple[list[Indices], list[Indices]]:
    """The positions of the members of each outgroup, and of each group of outliers.

    An outgroup belongs to no cluster. An outlier is set aside only if it would take one for itself.
    """
    axes = sample.axes
    scores = axes.scores(axes.count)
    variances = axes.noise * sample.covariance.call_rates
    n_calls = sample.covariance.call_rates * sample.markers.calls.n_loci
    groups = _groups_with_an_axis(axes, scores, variances)
    grouped = {member for group in groups for member in group.members}
    groups += [lone for lone in _lone(variances, n_calls) if lone.members[0] not in grouped]

    # The main axes are the first two, and any with a third of the first one's signal. A fit weighs rare
    # alleles otherwise, so half of the second one's may be enough to take its place.
    signals = np.sort(np.square(scores).sum(axis=0))[::-1]
    min_signal = min(signals[:2] / [3, 2][: axes.count], default=0)
    mean_variance = variances.mean() + signals.sum() / axes.n
    outgroups, outliers = [], []
    for members, variance, signal in groups:
        # Drift shows in how little a group varies within. But sister lines of a selfer vary less still.
        usual = np.clip(variances[members].mean(), mean_variance / 2, mean_variance)
        is_outgroup = np.zeros(len(members), bool)
        if variance / usual > _min_ratio(n_calls[members].sum()):
            is_outgroup = _fst_from_peers(sample, members, scores) > MIN_FST
        if is_outgroup.any():
            outgroups.append(members[is_outgroup])
        elif signal > min_signal:
            outliers.append(members)
    max_outliers = min((axes.n - 1) // 10, max(MIN_GROUP - 1, MAX_OUTLIER_SHARE * axes.n))
    return _if_few(outgroups, MAX_SHARE * axes.n), _if_few(outliers, max_outliers)


def _if_few(groups: list[Indices], limit: float) -> list[Indices]:
    return groups if sum(map(len, groups)) <= limit else []


def _min_ratio(n_calls: Floats) -> Floats:
    """A variance from n calls has a relative error of about the root of 2 / n."""
    ratio: Floats = np.maximum(MIN_VARIANCE_RATIO, np.exp(MIN_Z * np.sqrt(2 / n_calls)))
    return ratio


def _groups_with_an_axis(axes: Axes, scores: Floats, variances: Floats) -> list[Strays]:
    """Pairs and trios. The members of any group with an axis of its own share a leverage of one."""
    vectors = axes.vectors[:, : axes.count]
    leverages = np.square(vectors).sum(axis=1)
    candidates = np.flatnonzero(MIN_GROUP * leverages > 0.5)
    # An individual's companions lie at least half as far out in its direction.
    is_companion = vectors[candidates] @ vectors.T >= leverages[candidates, None] / 2
    sizes = is_companion.sum(axis=1)
    seeds = np.flatnonzero((sizes > 1) & (sizes < MIN_GROUP) & (sizes * leverages[candidates] > 0.5))
    groups = []
    is_taken = np.zeros(axes.n, bool)
    for seed in seeds[np.argsort(-sizes[seeds], kind="stable")]:
        members = np.flatnonzero(is_companion[seed])
        if not is_taken[members].any():
            is_taken[members] = True
            distances = squared_distances(scores[members], scores[~is_companion[seed]])
            # The nearest of the others may be a hybrid with this group, so the gap ends at the second.
            gaps = np.sort(distances, axis=1)[:, :2].max(axis=1)
            groups.append(Strays(members, np.mean(gaps + variances[members]), gaps.sum()))
    return groups


def _lone(variances: Floats, n_calls: Floats) -> list[Strays]:
    """A single stranger covaries with nobody, but alleles that the others lack give it a high variance."""
    # A small population may be more variable than the others, but then four individuals are so.
    usual = np.sort(variances)[-MIN_GROUP:][0]
    rows = np.flatnonzero(variances / usual > _min_ratio(n_calls))
    return [Strays(np.array([row]), variances[row], variances[row] - usual) for row in rows]


def _fst_from_peers(sample: Subsample, members: Indices, scores: Floats) -> Floats:
    """Each member's from its typical peer, with their own heterozygosities as the diversity within."""
    by_distance = np.argsort(squared_distances(scores[members], scores).mean(axis=0), kind="stable")
    peers = by_distance[~np.isin(by_distance, members)][:N_PEERS]
    markers = subsample.take(subsample.thinned(sample.markers, subsample.SURVEY_LOCI), np.r_[members, peers])
    _, diversity = genetic_distances(markers.calls, markers.threads)
    heterozygosities = np.nan_to_num(diversity.diagonal())
    n = len(members)
    within = np.add.outer(heterozygosities[:n], heterozygosities[n:]) / 2
    fst: Floats = np.median(1 - within / np.maximum(diversity[:n, n:], 1e-12), axis=1)
    return fst


def remove_low_depth(sample: Subsample, whole: Markers) -> tuple[Subsample, list[Finding]]:
    axes, covariance = sample.axes, sample.covariance
    if axes.count == 0:
        return sample, []
    calls = subsample.thinned(whole, subsample.MAX_LOCI).calls
    all_missing = 1 - calls.individual_totals(whole.threads)[:, 0] / calls.n_loci
    missing = all_missing[np.searchsorted(whole.rows, sample.markers.rows)]
    if np.ptp(missing) == 0:
        return sample, []
    # Among the significant axes, this is the direction that follows the missing rate most closely.
    centred = (missing - np.average(missing, weights=axes.scales**2)) * axes.scales
    vectors = axes.vectors[:, : axes.count]
    direction = vectors.T @ centred / np.linalg.norm(centred)
    by_chance = axes.count / axes.n
    if direction @ direction - by_chance < MIN_MISSING_EXPLAINED:
        return sample, []
    direction /= np.linalg.norm(direction)

    scores = axes.scores(axes.count) @ direction
    signal = np.square(direction) @ axes.signals(axes.count)
    shift_share = _signal_of_shift(vectors @ direction * axes.scales, covariance) / signal
    squared_distance = np.ptp(np.quantile(scores, ENDS)) ** 2
    if shift_share < MIN_SHIFT_SHARE or squared_distance > MAX_SQUARED_DISTANCE:
        return sample, []
    detectable = np.sqrt(axes.n / covariance.n_columns)
    shallow = whole.rows[all_missing > _max_missing(scores, missing, detectable)]
    axis = Axis(sample.markers.rows, scores - scores.mean())
    # The shallow individuals stay in the sample. They say much about the structure once their bias is out.
    return Subsample(sample.markers, artefacts=(axis.scores,)), [Finding(LOW_DEPTH, shallow, axis=axis)]


def _signal_of_shift(pattern: Floats, covariance: Covariance) -> float:
    """The part of a pattern's signal that moves all loci towards the reference or the commoner allele."""
    weights = (pattern / covariance.call_rates)[:, None]
    loadings, frequencies = _core.loadings(covariance.calls, weights, covariance.threads)
    sd = np.sqrt(frequencies * (1 - frequencies))
    shifts = basis_of(np.column_stack([sd, sd * frequencies]))
    return float(np.square(shifts.T @ loadings).sum() / covariance.n_columns)


def _max_missing(scores: Floats, missing: Floats, detectable: float) -> float:
    """The missing rate above which individuals are set aside.

    They are sorted by that rate, and cut where the scores on the two sides differ most. Those that are kept
    are cut again, until what is left of the axis has under half the signal that is `detectable`.
    """
    order = np.argsort(missing, kind="stable")
    min_kept = max(int(MIN_KEPT * len(order)), 2)
    n_kept = len(order)
    while n_kept > min_kept:
        kept_scores = scores[order[:n_kept]]
        cuts = np.arange(min_kept, n_kept)
        sums = np.cumsum(kept_scores - kept_scores.mean())[cuts - 1]
        squares_between_sides = sums**2 * n_kept / (cuts * (n_kept - cuts))
        was_cut = n_kept < len(order)
        if was_cut and squares_between_sides.max() < detectable / 2:
            break
        n_kept = int(cuts[squares_between_sides.argmax()])
    return float(missing[order[n_kept - 1]])
