"""Slow and obvious versions of what the core computes. Counts below zero are missing."""

import numpy as np
from scipy.special import xlogy
from scipy.stats import binom

FLOOR = 1e-6


def log_likelihood(counts, q, p):
    called = counts >= 0
    return binom.logpmf(counts[called], 2, np.clip(q @ p, FLOOR, 1 - FLOOR)[called]).sum()


def half_deviance(counts, q, p):
    g, f = counts[counts >= 0], (q @ p)[counts >= 0]
    return np.mean(xlogy(g, g / (2 * f)) + xlogy(2 - g, (2 - g) / (2 - 2 * f)))


def pseudo_counts(pooled, shrink):
    """Those of the second allele and of the first. A locus that does not vary gets none."""
    total = 2 * shrink * (np.minimum(pooled, 1 - pooled) > 1.2 * FLOOR)
    return total * pooled, total * (1 - pooled)


def em(counts, q, p, steps, shrink=0.0, pooled=None):
    if pooled is None:
        pooled = counts.clip(0).sum(axis=0) / np.maximum(2 * (counts >= 0).sum(axis=0), 1)
    prior_second, prior_first = pseudo_counts(pooled, shrink)
    for _ in range(steps):
        f = np.clip(q @ p, FLOOR, 1 - FLOOR)
        a = np.where(counts >= 0, counts / f, 0)
        b = np.where(counts >= 0, (2 - counts) / (1 - f), 0)
        second, first = p * (q.T @ a) + prior_second, (1 - p) * (q.T @ b) + prior_first
        q = q * (a @ p.T + b @ (1 - p).T)
        q = q / q.sum(axis=1, keepdims=True)
        p = np.clip(second / (second + first), FLOOR, 1 - FLOOR)
    return q, p


def random_start(n, n_loci, k, seed=0):
    random = np.random.default_rng(seed)
    return random.dirichlet(np.ones(k), n), random.uniform(0.1, 0.9, (k, n_loci))


def draw_triples(n, n_loci, seed, depth=2.0, qualities=(20, 20)):
    """Likelihoods that sum to one, from three sources. Each read's Phred quality is uniform in a range."""
    random = np.random.default_rng(seed)
    q, p = random.dirichlet([0.2] * 3, n), random.beta(2, 2, (3, n_loci))
    genotypes, depths = random.binomial(2, q @ p), random.poisson(depth, (n, n_loci))
    triples = np.ones((n, n_loci, 3))
    for read in range(depths.max()):
        error = 10 ** (-random.uniform(*qualities, depths.shape) / 10)
        rates = np.stack([error, np.full_like(error, 0.5), 1 - error], axis=-1)
        shows_second = random.random((n, n_loci, 1)) < np.take_along_axis(rates, genotypes[..., None], -1)
        triples *= np.where((read < depths)[..., None], np.where(shows_second, rates, 1 - rates), 1)
    return triples / triples.sum(axis=-1, keepdims=True)


def _joint(triples, q, p):
    """Each genotype's probability with that of its reads, and which genotypes have reads."""
    f = np.clip(q @ p, FLOOR, 1 - FLOOR)[..., None]
    return triples * binom.pmf([0, 1, 2], 2, f), np.ptp(triples, axis=-1) > 0


def log_likelihood_of_triples(triples, q, p):
    joint, has_reads = _joint(triples, q, p)
    return np.log(joint.sum(axis=-1))[has_reads].sum()


def em_of_triples(triples, q, p, steps, shrink=0.0, pooled=None):
    """Skotte et al. (2013): a step for calls, with expected genotypes in their place."""
    for _ in range(steps):
        joint, has_reads = _joint(triples, q, p)
        expected = joint @ [0, 1, 2] / joint.sum(axis=-1)
        q, p = em(np.where(has_reads, expected, -1), q, p, 1, shrink, pooled)
    return q, p
