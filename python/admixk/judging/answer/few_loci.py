"""Bayesian evidence for the number of clusters, where loci are too few for principal components.

The model is a mixture without admixture, so the count stops at any K at which one cluster is a blend of the
others. Relatives and null alleles mislead it, and they outweigh its gain where there are more loci.
"""

from typing import NamedTuple

import numpy as np

from admixk import _core
from admixk.arrays import Indices
from admixk.models.pca.ordination import MIN_GROUP, Ordination
from admixk.models.pca.subsample import Judged

# The most free allele frequencies for which it is computed. A SNP has one.
MAX_FREQUENCIES = 15
# What each further cluster must gain in log marginal likelihood, and what the second must gain besides. With
# less, the model's misfit makes clusters. With more, ten SNPs seldom show over three.
CLUSTER_COST = 0.5
STRUCTURE_COST = 5.0
# The answer must not depend on the sweep's seed.
SEED = 1


class Mixture(NamedTuple):
    """The model at one K.

    Attributes:
        score: Its log marginal likelihood, less the cost of its clusters.
        labels: Each individual's likeliest cluster.
    """

    score: float
    labels: Indices


def weigh(judged: Judged) -> dict[int, Mixture]:
    """Each K from 1 up, until one falls far short. Empty if loci are many, or there is no second K."""
    calls, threads = judged.markers.calls, judged.markers.threads
    # Shallow individuals seem homozygous, and would get a cluster for that.
    if judged.covariance.n_columns > MAX_FREQUENCIES or calls.has_likelihoods:
        return {}
    mixtures = _score_each_k(judged, power=1)
    if mixtures and best_k(mixtures) > 1:
        # Linkage and inbreeding both repeat what other allele copies say, and so make false clusters.
        labels = mixtures[best_k(mixtures)].labels.tolist()
        observed, expected = _core.heterozygosity(calls, labels, threads)
        inbreeding = 1 - observed / expected if expected > 0 else 0
        repeats = _core.redundancy(calls, labels, threads) * (1 + inbreeding)
        if repeats > 1:
            return _score_each_k(judged, power=1 / repeats)
    return mixtures


def best_k(mixtures: dict[int, Mixture]) -> int:
    return max(mixtures, key=lambda k: mixtures[k].score)


def _score_each_k(judged: Judged, power: float) -> dict[int, Mixture]:
    """The likelihood is raised to `power`."""
    axes = judged.axes
    partitioner = _core.Partitioner(judged.markers.calls, SEED, judged.markers.threads)
    mixtures: dict[int, Mixture] = {}
    for k in range(1, axes.n // MIN_GROUP + 1):
        start = Ordination(axes, min(k - 1, axes.n_tested)).groups(k)
        ((log_evidence, labels),) = partitioner.evidence([(k, start.tolist())], power)
        # The core gives no evidence for a K at which one cluster is a blend of the others.
        if log_evidence is None or np.bincount(labels, minlength=k).min() < MIN_GROUP:
            break
        score = log_evidence - (k - 1) * CLUSTER_COST - (STRUCTURE_COST if k > 1 else 0)
        mixtures[k] = Mixture(score, np.array(labels))
        if mixtures[best_k(mixtures)].score - score > 2 * STRUCTURE_COST:
            break
    return mixtures if len(mixtures) > 1 else {}
