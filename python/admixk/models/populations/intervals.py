"""Ratios of sums over blocks of loci, with bootstrap intervals."""

from typing import NamedTuple

import numpy as np

from admixk.arrays import BATCH_CELLS, Floats
from admixk.models.numerics import one_blas_thread

LEVEL = 0.95
# The usual number for a percentile interval (Efron & Tibshirani 1993).
N_REPLICATES = 1000
# Fewer blocks give no interval. A judgement: their replicates take too few values to reach 95%.
MIN_BLOCKS = 5


class Ratios(NamedTuple):
    """Estimates and their 95% intervals. NaN stands for none."""

    estimate: Floats
    lower: Floats
    upper: Floats


def divide(numerators: Floats, denominators: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return numerators / np.where(denominators > 0, denominators, np.nan)


def resample(numerators: Floats, denominators: Floats, seed: int) -> Ratios:
    """The ratio of sums for each column of two arrays that have a row for each block."""
    n_blocks, n_ratios = numerators.shape
    estimates = divide(numerators.sum(axis=0), denominators.sum(axis=0))
    draws = np.random.default_rng(seed).multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), N_REPLICATES)
    weights = draws.T.astype(np.float64)
    ranks = np.rint(_tail(denominators) * (N_REPLICATES - 1)).astype(np.intp)
    lower, upper = np.empty((2, n_ratios))
    step = BATCH_CELLS // N_REPLICATES
    with one_blas_thread():
        for first in range(0, n_ratios, step):
            batch = slice(first, first + step)
            replicates = divide(numerators[:, batch].T @ weights, denominators[:, batch].T @ weights)
            # With patchy data, a replicate may draw only blocks that are empty.
            replicates = np.where(np.isnan(replicates), estimates[batch, None], replicates)
            replicates.sort(axis=1)
            rows = np.arange(len(replicates))
            lower[batch] = replicates[rows, ranks[batch]]
            upper[batch] = replicates[rows, -1 - ranks[batch]]
    is_too_few = (denominators > 0).sum(axis=0) < MIN_BLOCKS
    return Ratios(estimates, np.where(is_too_few, np.nan, lower), np.where(is_too_few, np.nan, upper))


def effective_blocks(denominators: Floats) -> Floats:
    """For each column, how many equal blocks its unequal ones are worth (Kish 1965). At least 2."""
    n_blocks = divide(denominators.sum(axis=0) ** 2, np.square(denominators).sum(axis=0))
    return np.nan_to_num(n_blocks).clip(2)


def _tail(denominators: Floats) -> Floats:
    """The share of the replicates that lies beyond each end of the interval.

    Plain percentiles cover too seldom with few blocks, such as nine microsatellites. So they are widened as
    Student's t widens a normal interval: the expanded percentile interval of Hesterberg (2015).
    """
    from scipy.special import ndtr, stdtrit

    # There are far fewer rounded values than pairs of populations, and the quantile of t is slow.
    n_blocks, places = np.unique(effective_blocks(denominators).round(1), return_inverse=True)
    quantiles = np.sqrt(n_blocks / (n_blocks - 1)) * stdtrit(n_blocks - 1, (1 - LEVEL) / 2)
    return np.asarray(ndtr(quantiles)[places], np.float64)
