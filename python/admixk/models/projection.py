"""Ancestry and frequencies for the individuals and loci that did not shape a fit.

Fitted frequencies carry the sampling noise of those who were fitted. A newcomer shares none of it, so plain
projection draws it towards the middle. Here it is fitted as one more member would have been.
"""

import math

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, evenly_spaced
from admixk.io.dataset import even_frequencies
from admixk.models.runs import Job, Optimiser, run_jobs
from admixk.models.subsets import frequency_columns

# A projection this near a fitted row in every proportion is taken for that individual. In simulations most
# fitted individuals come within 0.00001 of their rows. A wider gap would catch more newcomers by chance.
MAX_GAP = 1e-4
# With few loci the likelihood is flat, and fits end further from its peak. The gap allowed is then this over
# the root of the number of frequencies, which is 0.0003 at 400.
MAX_GAP_AT_ONE_LOCUS = 0.006
# Along an axis of the clusters, P must vary by this many standard errors more than noise would make it, or
# the correction fades. With less, it would divide by a difference that could be zero.
MIN_EXCESS = 3
# The bias from weighting loci by noisy frequencies must fall faster than the signal does. With 5 to 10
# individuals a cluster, simulated backcrosses get 0.86 to 1 without that, and 0.7 to 0.8 with this power of
# the frequencies' reliability. The truth is 0.75.
RELIABILITY_POWER = 4
# With a looser tolerance, the projection of a fitted individual would not come back to its own row.
PROJECTION_TOLERANCE = 1e-12
# A newcomer's search starts from its plain projection at this many loci. More would only take longer.
START_LOCI = 4000

# The allele copies that a genotype is worth: one number for a fit's individuals, or one for each.
Copies = float | list[float]


def ancestry_of(
    calls: _core.Calls, q: Floats, p: Floats, threads: int, *, copies: Copies | None = None
) -> Floats:
    """Newcomers x K, on the scale of the fit's own `q`. One without calls has NaN.

    Args:
        calls: The newcomers, at exactly the loci of `p`.
        q: The fit's ancestry, with NaN for any individual that did not shape `p`.
        copies: `copies_per_genotype` of those individuals. By default the newcomers' ploidy, which
            corrects too little if the fit lacked many calls.
    """
    # The plain projection of likelihoods is a part of the result, and that of calls only a start.
    plain = (projected if calls.has_likelihoods else _roughly_projected)(calls, p, threads)
    is_new = np.ones(len(plain), bool)
    return corrected(calls, plain, is_new, q, p, threads, copies)


def _roughly_projected(calls: _core.Calls, p: Floats, threads: int) -> Floats:
    loci = evenly_spaced(calls.n_loci, START_LOCI)
    rough = projected(
        calls.select_loci(loci.tolist()), p[:, frequency_columns(calls.n_alleles(), loci)], threads
    )
    called = calls.individual_totals(threads)[:, 0] > 0
    return np.where(called[:, None], np.nan_to_num(rough, nan=1 / len(p)), np.nan)


def frequencies_of(
    calls: _core.Calls,
    q: Floats,
    threads: int,
    *,
    start: Floats | None = None,
    tolerance: float = Optimiser.tolerance,
) -> Floats:
    """K x `calls.n_frequencies`, by maximum likelihood with `q` held. Its NaN rows take no part."""
    k = q.shape[1]
    known = np.flatnonzero(np.isfinite(q[:, 0]))
    if len(known) < len(q):
        calls = calls.select_individuals(known.tolist(), threads)
    if start is None:
        start = np.tile(even_frequencies(calls), (k, 1))
    job = Job(k, "start", 1, (q[known], start), labelled=list(range(len(known))))
    (run,) = run_jobs(calls, [job], Optimiser(tolerance=tolerance), threads)
    return run.p.reshape(k, -1)


def copies_per_genotype(calls: _core.Calls, threads: int) -> Copies:
    """The mean number of called allele copies, among the individuals and loci that have any call.

    The copies of genotype likelihoods count only as far as they are reliable. Each individual then has its
    own number, as one cluster may have been sequenced far less deeply than another.
    """
    own_copies = calls.individual_totals(threads)[:, 1]
    copies = calls.locus_totals(threads)[:, 1]
    if calls.has_likelihoods:
        worth = _core.reliabilities(calls, threads) * own_copies / np.count_nonzero(copies)
        return [float(each) for each in worth]
    return float(copies[copies > 0].mean() / np.count_nonzero(own_copies))


def projected(calls: _core.Calls, p: Floats, threads: int) -> Floats:
    """The plain projection, as ADMIXTURE's: the likeliest ancestry if `p` were exact. NaN without calls."""
    called = calls.individual_totals(threads)[:, 0] > 0
    padded, job = projection_job(calls, p, threads)
    (run,) = run_jobs(padded, [job], Optimiser(precision="float64", tolerance=PROJECTION_TOLERANCE), threads)
    q = run.q.reshape(-1, job.k)[: len(called)]
    return np.where(called[:, None], q, np.nan)


def projection_job(calls: _core.Calls, p: Floats, threads: int | None) -> tuple[_core.Calls, Job]:
    """The calls to fit, and a job that holds `p`. With under K individuals, the calls repeat them."""
    n = calls.n_individuals
    k = len(p)
    # A run needs at least K individuals. Each is fitted by itself, so copies do no harm.
    if n < k:
        calls = calls.select_individuals(list(range(n)) * math.ceil(k / n), threads)
    even_q = np.full((calls.n_individuals, k), 1 / k)
    return calls, Job(k, "start", 1, (even_q, p), holds_frequencies=True)


def is_fitted(plain: Floats, q: Floats, n_frequencies: int) -> NDArray[np.bool_]:
    """Whose plain projection is a row of `q`. That knows the very calls that were fitted, however few."""
    from scipy.spatial import KDTree

    max_gap = max(MAX_GAP, MAX_GAP_AT_ONE_LOCUS / math.sqrt(n_frequencies))
    gaps, _ = KDTree(q[np.isfinite(q[:, 0])]).query(np.nan_to_num(plain, nan=-1), p=np.inf)
    return np.asarray(gaps < max_gap)


def corrected(
    calls: _core.Calls,
    plain: Floats,
    is_new: NDArray[np.bool_],
    q: Floats,
    p: Floats,
    threads: int,
    copies: Copies | None,
) -> Floats:
    """The plain projections, with those of the new individuals moved to the scale of `q`."""
    rows = np.flatnonzero(is_new & np.isfinite(plain[:, 0]))
    if len(p) == 1 or len(rows) == 0:
        return plain
    if len(rows) < len(plain):
        calls = calls.select_individuals(rows.tolist(), threads)
    if copies is None:
        genotypes, called_copies = calls.individual_totals(threads).sum(axis=0)
        copies = called_copies / genotypes
    # A fit leaves loci without calls at even frequencies, which hold neither noise nor signal.
    even = even_frequencies(calls)
    is_informed = np.maximum(p.max(axis=0) - even, even - p.min(axis=0)) > 1e-6
    if not is_informed.any():
        return plain
    was_fitted = np.isfinite(q[:, 0])
    own_copies = np.broadcast_to(copies, len(q))[was_fitted]
    informed_p = p if is_informed.all() else p.compress(is_informed, axis=1)
    sampling_error = _sampling_error(q[was_fitted], informed_p, own_copies)
    moved = plain.copy()
    moved[rows] = _core.ancestry_as_members(
        calls, np.ascontiguousarray(p), sampling_error, plain[rows], threads
    )
    if calls.has_likelihoods:
        # The core corrected the likeliest genotypes, whose errors look like admixture. So only its shift is
        # kept, and is added to the projection of the likelihoods.
        shift = moved[rows] - projected(calls.as_calls(), p, threads)
        shifted = (plain[rows] + shift).clip(0)
        moved[rows] = shifted / shifted.sum(axis=1, keepdims=True)
    return moved


def _sampling_error(q: Floats, p: Floats, copies: Floats) -> tuple[Floats, list[float], float]:
    """How well a fit knows `p`.

    In units of one allele copy's variance, the noise in P's rows has the inverse of Q'WQ as its
    covariance, where W has each individual's `copies`. Products use `einsum`, since those of BLAS can
    depend on its number of threads.

    Returns:
        That K x K covariance, faded along any axis on which P is no more than noise; each cluster's size in
        allele copies; and how far to shrink the frequencies that weight the loci.
    """
    k = len(p)
    weighted = q * copies[:, None]
    sizes = weighted.sum(axis=0)
    precisions, vectors = _core.eigenpairs(np.einsum("ia,ib->ab", weighted, q), k)
    roots = np.sqrt(np.maximum(precisions, 1e-9))
    # Estimating each cluster's frequencies uses up one of the copies.
    degrees_of_freedom = max(sizes.sum() - k, 1)
    products = np.einsum("al,bl->ab", p, p)
    copy_variance = (sizes * (p.sum(axis=1) - products.diagonal())).sum() / degrees_of_freedom

    # Along each of these axes, the ratio is P's variance over that of its noise.
    whitened = np.einsum("ai,ab,bj->ij", vectors * roots, products, vectors * roots)
    ratios, axes = _core.eigenpairs(whitened / copy_variance, k)
    ratio_standard_error = math.sqrt(2 / p.shape[1])
    trust = ((np.array(ratios) - 1) / (MIN_EXCESS * ratio_standard_error)).clip(0, 1)
    factor = np.einsum("aj,jb->ab", vectors / roots, axes * trust)
    noise_covariance = np.einsum("aj,bj->ab", factor, factor)

    min_reliability = 1 - 1 / max(ratios[-1], 1)
    shrinkage = 1 - min_reliability**RELIABILITY_POWER
    return noise_covariance, sizes.tolist(), shrinkage
