"""Hudson's Fst between fitted clusters, from one pass over the genotypes.

Fst from a fit's P is too high for three reasons, which are removed in turn.

1. Sampling error counts as divergence. Let D_ij be the chance that a random copy of individual i differs
   from one of j. For i != j its expectation is q_i' H q_j, where H_ab is the diversity between clusters a
   and b. Sampling error sits at i = j, so H is fitted without those terms.
2. Q was chosen to make these very loci differ. Along each axis of Q, that adds as much as noise adds to an
   eigenvalue, which random matrix theory gives.
3. A fit puts its clusters outside the noisy cloud of their members. So a cluster is placed at its members'
   mean, and moves out to the fit's corner only as far as they truly differ in ancestry.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats
from admixk.models.numerics import conjugate_gradients

# In individuals' worth of ancestry. Diversity within a cluster needs a pair, and this allows for rounding.
MIN_CLUSTER_SIZE = 1.99
# With this many unlinked loci, Fst has a standard error of 1% of its value, or 0.0005 with ten individuals a
# cluster.
MAX_LOCI = 20_000
# Members count as admixed once their ancestry varies this many times as much as noise would make it. At 1,
# chance makes pure clusters seem admixed and too far apart. At 4, admixed ones seem pure and too close.
NOISE_MARGIN = 2.5
# Cutting a bell curve in two keeps about this share of its variance between the halves, and a real split
# keeps more. Without this floor, a split at the limit of detection would have an infinite Fst.
MIN_SHARE_BETWEEN = 0.7
# The share of its sums that the fit of H may leave unmet, which takes some ten steps.
PRECISION = 1e-12
# A value under this share of the largest is taken for zero. It is far above rounding error.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class PairSums:
    """Sums over loci and pairs of individuals. The core's struct of this name describes each field."""

    excess: Floats
    pairs: Floats
    diversity: float
    n_loci: Floats
    n_paired_loci: int
    own_diversity: Floats
    own_likeness: Floats
    likeness: Floats
    n_frequencies: float
    n_effective: float

    @property
    def is_paired(self) -> NDArray[np.bool_]:
        """K x K: whether any two individuals of those clusters were called at one locus."""
        return np.asarray(self.pairs > NEGLIGIBLE * max(self.pairs.max(), 1))

    @property
    def weights(self) -> Floats:
        """Each individual's call rate."""
        return self.n_loci / max(self.n_paired_loci, 1)


class Divergence:
    """Fst for any fit of these calls."""

    def __init__(self, calls: _core.Calls, threads: int | None) -> None:
        self._stride = math.ceil(calls.n_loci / MAX_LOCI)
        self._calls = calls.select_loci(range(0, calls.n_loci, self._stride)) if self._stride > 1 else calls
        self._threads = threads

    def fst(self, ancestry: Floats, labelled: tuple[int, ...] | None = None) -> Floats:
        """K x K, from 0 to 1. NaN for a cluster of under two individuals, or a pair that shares no locus."""
        q = np.nan_to_num(ancestry)
        fst = np.full((q.shape[1], q.shape[1]), np.nan)
        if labelled is not None:
            # Clusters that were given have no noise to allow for.
            members = np.zeros_like(q)
            members[list(labelled)] = q[list(labelled)].round()
            fst = hudson(diversity(self._calls, members, self._threads))
        if np.isnan(fst).any():
            sums = PairSums(**_core.pair_sums(self._calls, q, self._threads))
            fitted = _between_fitted(q, sums, sums.n_frequencies * self._stride)
            fst = np.where(np.isnan(fst), fitted, fst)
        return fst.clip(0, 1)


def hudson(h: Floats) -> Floats:
    """One less the diversity within two clusters over that between them, for every pair."""
    within = (np.diag(h)[:, None] + np.diag(h)) / 2
    return 1 - within / np.where(h > 0, h, np.nan)


def diversity(calls: _core.Calls, q: Floats, threads: int | None) -> Floats:
    """H for ancestry that is known. An individual whose row of `q` is zero takes no part.

    An entry without a pair is NaN.
    """
    sums = PairSums(**_core.pair_sums(calls, q, threads))
    return np.where(sums.is_paired, _fit_diversity(q, sums), np.nan)


def _between_fitted(q: Floats, sums: PairSums, n_frequencies: float) -> Floats:
    """Fst for ancestry that was fitted to `n_frequencies` free allele frequencies."""
    k = q.shape[1]
    is_large = (q.sum(axis=0) >= MIN_CLUSTER_SIZE) & np.diag(sums.is_paired)
    has_value = sums.is_paired & np.outer(is_large, is_large)
    if is_large.sum() < 2 or sums.n_frequencies == 0:
        return np.full((k, k), np.nan)
    h = _fit_diversity(q, sums)
    weights = sums.weights * q.any(axis=1)
    mean = np.average(q, axis=0, weights=weights)
    centred = q - mean

    # How far a call lies from its individual's expected frequencies. This follows ploidy and inbreeding.
    expected = np.average((_product(q, h) * q).sum(axis=1), weights=weights)
    noise = max(expected - sums.own_diversity.sum() / sums.n_loci.sum(), NEGLIGIBLE)

    # The axes of Q: `centred` is `scores` times `loadings`, and each axis has its own strength.
    vectors, roots = _spanning_eigenpairs(_product(centred.T * weights, centred))
    if roots.size == 0:
        return np.where(has_value, 0.0, np.nan)
    values, rotation = _core.eigenpairs(-_product((vectors * roots).T, h, vectors * roots), len(roots))
    to_scores = _product(vectors / roots, rotation)
    loadings = _product(vectors * roots, rotation).T
    scores = _product(centred, to_scores)

    # A fit is free to overfit only the individuals of the clusters that an axis separates. Among clusters
    # that are all alike, the average loading is about half the largest, and everyone should count.
    involvement = 2 * np.abs(loadings) / np.abs(loadings).max(axis=1, keepdims=True)
    n_involved = (involvement * q.sum(axis=0)).sum(axis=1).clip(max=q.sum())
    strengths, reliabilities = _without_overfit(np.array(values) / noise, n_involved / n_frequencies)

    # Scores from likeness to the others alone. In Q, an individual can pull a whole cluster towards itself.
    likeness = _product(sums.likeness, to_scores) - sums.own_likeness[:, None] * scores
    by_others = likeness / sums.n_loci.clip(1)[:, None]
    # What the other axes add to an individual's likeness to itself is put back. Otherwise two small sister
    # clusters would each seem more like the other, which has one more member to be compared with.
    own_parts = np.array(values).clip(0) * scores**2
    by_others += (own_parts.sum(axis=1, keepdims=True) - own_parts) * scores * weights[:, None]
    by_others -= np.average(by_others, axis=0, weights=weights)
    slopes = (weights[:, None] * by_others * scores).sum(axis=0)
    by_others /= np.where(slopes > NEGLIGIBLE, slopes, np.inf)

    # These scores rest on fewer loci than the fit's did, and weigh rare alleles less.
    score_errors = (1 - reliabilities) / weights.sum() * n_frequencies / sums.n_effective
    ancestry_errors = (score_errors[:, None] * loadings**2).sum(axis=0)
    called = weights > 0
    places = _place_clusters(q[called], mean + _product(by_others[called], loadings), ancestry_errors)

    scales = np.sqrt(noise * strengths / reliabilities.clip(MIN_SHARE_BETWEEN))
    points = _product(places - mean, to_scores) * scales
    net_diversity = np.square(points[:, None] - points).sum(axis=2) / 2
    between = _product(places, h, places.T)
    return np.asarray(net_diversity / np.where(has_value & (between > 0), between, np.nan))


def _without_overfit(observed: Floats, ratios: Floats) -> tuple[Floats, Floats]:
    """Each axis's true strength, in units of noise, and the share of its scores' variance that is true.

    With r individuals for each frequency, an axis of strength s is observed at s + r + r / s. That is the
    spiked covariance model's eigenvalue, less the one that leaving out i = j removes.
    """
    limits = np.sqrt(ratios)
    excess = observed - ratios
    shortfall = 2 * limits - excess
    solved = (excess + np.sqrt((excess**2 - 4 * ratios).clip(0))) / 2
    # Noise alone reaches an excess of twice the limit, where the solution ends. A real axis at the limit can
    # fall just short by chance, so the strength fades to zero over the next sixth and does not jump.
    strengths = np.where(shortfall < 0, solved, limits - 3 * shortfall).clip(0)
    detectable = np.maximum(strengths, limits)
    return strengths, (1 - ratios / detectable**2) / (1 + ratios / detectable)


def _place_clusters(q: Floats, by_others: Floats, errors: Floats) -> Floats:
    """K x K: each cluster as a mixture of the fit's, from its members' mean out to the fit's own corner.

    `by_others` is ancestry as the other individuals show it, and `errors` the variance of its noise.
    """
    places = np.eye(q.shape[1])
    main_clusters = q.argmax(axis=1)
    for cluster, error in enumerate(errors):
        members = np.flatnonzero(main_clusters == cluster)
        if len(members) < 2:
            # A cluster that is spread thinly over many individuals still needs a pair.
            members = np.argsort(-q[:, cluster], kind="stable")[:2]
        centre = by_others[members].mean(axis=0)
        spread = max(by_others[members, cluster].var(), NEGLIGIBLE)
        admixed_share = max(1 - NOISE_MARGIN * error / spread, 0)
        places[cluster] = centre + admixed_share * (places[cluster] - centre)
    return places


def _fit_diversity(q: Floats, sums: PairSums) -> Floats:
    """H by least squares over pairs of individuals, which weigh as the product of their numbers of calls.

    Each entry of Q'DQ is averaged over the calls that its pairs share, so the time is linear in individuals.
    """
    weighted = q * sums.weights[:, None]
    totals = weighted.sum(axis=0)
    all_pairs = np.outer(totals, totals) - _product(weighted.T, weighted)
    excess = all_pairs * sums.excess / np.where(sums.is_paired, sums.pairs, np.inf)
    return sums.diversity + _solve(q, sums.weights, excess)


def _solve(q: Floats, weights: Floats, sums: Floats) -> Floats:
    """The H for which A H A - sum_i w_i^2 (q_i' H q_i) q_i q_i' = `sums`, where A = Q'WQ.

    There are K^2 unknowns, so the system is never formed. In a basis where A is the identity it is nearly
    the identity too, and conjugate gradients need few steps.
    """
    vectors, roots = _spanning_eigenpairs(_product(q.T * weights, q))
    basis = vectors / roots
    rows = _product(q, basis) * np.sqrt(weights)[:, None]

    def times(h: Floats) -> Floats:
        own_terms = (_product(rows, h) * rows).sum(axis=1)
        return h - _product(rows.T * own_terms, rows)

    # The data say nothing of the diversity within a cluster of one, so the system is flat along it.
    target = _product(basis.T, sums, basis)
    solution = conjugate_gradients(times, target, PRECISION, dot=lambda a, b: (a * b).sum(), flat=1e-6)
    return _product(basis, solution, basis.T)


def _spanning_eigenpairs(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvectors whose eigenvalues are not zero, and the square roots of those eigenvalues."""
    values, vectors = _core.eigenpairs(matrix, len(matrix))
    is_spanned = np.array(values) > NEGLIGIBLE * values[0]
    return vectors[:, is_spanned], np.sqrt(np.array(values)[is_spanned])


def _product(first: Floats, *others: Floats) -> Floats:
    """The matrix product without BLAS, whose threads ignore `threads` and could change the last bits."""
    for other in others:
        first = np.einsum("ab,bc->ac", first, other)
    return first
