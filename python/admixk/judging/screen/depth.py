"""An axis that low depth or allelic dropout makes.

Shallow reads lose heterozygotes to the reference or the commoner allele. Unlike drift, that moves every locus
the same way, and it does so in the individuals that also lack the most calls.
"""

import numpy as np

from admixk import _core
from admixk.arrays import Floats
from admixk.data.markers import Markers
from admixk.judging.screen.findings import Axis, Finding
from admixk.models.pca import sample
from admixk.models.pca.covariance import Covariance, basis_of
from admixk.models.pca.subsample import Judged
from admixk.results.answers import LOW_DEPTH

# The share of the variance in missing rates that the axes must explain. Simulated shallow reads give 0.5 to
# 0.9, and this leaves a margin.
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


def remove_low_depth(judged: Judged, whole: Markers) -> tuple[Judged, list[Finding]]:
    axes, covariance = judged.axes, judged.covariance
    if axes.count == 0:
        return judged, []
    calls = sample.thinned(whole, sample.MAX_LOCI).calls
    all_missing = 1 - calls.individual_totals(whole.threads)[:, 0] / calls.n_loci
    missing = all_missing[np.searchsorted(whole.rows, judged.markers.rows)]
    if np.ptp(missing) == 0:
        return judged, []
    # Among the significant axes, this is the direction that follows the missing rate most closely.
    centred = (missing - np.average(missing, weights=axes.scales**2)) * axes.scales
    vectors = axes.vectors[:, : axes.count]
    direction = vectors.T @ centred / np.linalg.norm(centred)
    by_chance = axes.count / axes.n
    if direction @ direction - by_chance < MIN_MISSING_EXPLAINED:
        return judged, []
    direction /= np.linalg.norm(direction)

    scores = axes.scores(axes.count) @ direction
    signal = np.square(direction) @ axes.signals(axes.count)
    shift_share = _signal_of_shift(vectors @ direction * axes.scales, covariance) / signal
    squared_distance = np.ptp(np.quantile(scores, ENDS)) ** 2
    if shift_share < MIN_SHIFT_SHARE or squared_distance > MAX_SQUARED_DISTANCE:
        return judged, []
    detectable = np.sqrt(axes.n / covariance.n_columns)
    shallow = whole.rows[all_missing > _max_missing(scores, missing, detectable)]
    axis = Axis(judged.markers.rows, scores - scores.mean())
    # The shallow individuals are still judged. They say much about the structure once their bias is out.
    return Judged(judged.markers, artefacts=(axis.scores,)), [Finding(LOW_DEPTH, shallow, axis=axis)]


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
