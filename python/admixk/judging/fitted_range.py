"""How the answer, which the genotypes alone give, meets the values of K that are fitted."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from admixk.arrays import Floats, Indices
from admixk.models.fit import Fit
from admixk.results.answer import Answer, MergedGroups

if TYPE_CHECKING:
    from admixk.judging.assessment import Assessment

# The range goes this far beyond the finest level. Evanno's delta K needs one K beyond it, and a second shows
# that the curves have turned.
N_BEYOND = 2
# The range goes at least this far. It takes so many to show a curve where there is no structure.
MIN_TOP_K = 5
# Levels are fitted up to this K, or to beyond the answer. A fit's cost grows with the square of K.
MAX_TOP_K = 10


def default_range(answer: Answer, largest: int) -> list[int]:
    """From 1 to beyond the answer and its levels, but to `largest` at most."""
    supported = answer.supported_k or 1
    beyond_levels = min(max(answer.levels, default=1) + N_BEYOND, MAX_TOP_K)
    top = min(max(beyond_levels, supported + N_BEYOND, MIN_TOP_K), largest)
    return list(range(1, top + 1))


def among(answer: Answer, fitted: Iterable[int]) -> Answer:
    """With the best fitted `k`: the supported one, else the finest level below it, else the nearest."""
    ks = sorted(fitted)
    supported = answer.supported_k or 1
    levels = [k for k in [*answer.levels, supported] if k <= supported and k in ks]
    nearest = min(ks, key=lambda k: abs(k - supported))
    return replace(answer, k=max(levels, default=nearest))


def find_merged(assessment: "Assessment", fits: dict[int, Fit]) -> MergedGroups | None:
    """The groups that the genotypes tell apart, but that the fit at the supported K puts in one cluster.

    That happens where sampling is very uneven, as splitting a large group can gain more likelihood than
    parting two small ones.
    """
    answer = assessment.answer
    groups = assessment.groups
    # The groups of a gradient are arbitrary cuts, which a fit need not follow.
    has_groups = answer.verdict == "clusters"
    if not has_groups or answer.supported_k is None or answer.supported_k not in fits:
        return None
    clusters_at_k = {k: _main_clusters(fit.q[assessment.sample_rows], groups) for k, fit in fits.items()}
    _, sizes = np.unique(groups, return_counts=True)

    clusters = clusters_at_k[answer.supported_k]
    merged = []
    for cluster in np.unique(clusters):
        sizes_in_cluster = sizes[clusters == cluster].tolist()
        if len(sizes_in_cluster) > 1:
            merged.append(sorted(sizes_in_cluster, reverse=True))
    if not merged:
        return None
    ks_that_part_all = [k for k, found in clusters_at_k.items() if len(set(found)) == len(sizes)]
    return MergedGroups(merged, min(ks_that_part_all, default=None))


def _main_clusters(q: Floats, groups: Indices) -> Indices:
    """The cluster that gives each group most of its ancestry."""
    totals = [np.nansum(q[groups == group], axis=0) for group in np.unique(groups)]
    return np.array([total.argmax() for total in totals], np.intp)
