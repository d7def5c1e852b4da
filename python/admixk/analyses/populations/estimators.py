"""Diversity and Fst as ratios of sums over blocks of loci, with bootstrap intervals. No model is fitted."""

import math
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import BATCH_CELLS, Floats, evenly_spaced
from admixk.data.genotypes import Genotypes
from admixk.data.groups import Groups
from admixk.data.markers import ENOUGH_BLOCKS, MAX_BLOCKS, find_blocks
from admixk.errors import counted
from admixk.models.numerics import one_blas_thread
from admixk.notes import Note

LEVEL = 0.95
# The usual number for a percentile interval (Efron & Tibshirani 1993).
N_REPLICATES = 1000
# Fewer blocks give no interval. Their replicates take too few values to reach 95%.
MIN_BLOCKS = 5

# By default, richness is rarefied to a number of copies that each population falls short of at no more than
# this share of its loci. The very smallest number, in patchy data, is always 2.
MAX_SHORT_SHARE = 0.1
# That share is found from this many evenly spaced loci, to within 1%.
SAMPLED_LOCI = 2000
# A single copy is always one allele.
MIN_RAREFIED = 2

Estimator = Literal["hudson", "weir-cockerham"]

# A population counts as inbred if its Fis differs from 0 at this level, or by more than `CLEAR_FIS`.
# Inbreeding that passes unseen then moves Fst by less than about one standard error.
INBREEDING_LEVEL = 0.001
CLEAR_FIS = 0.25
# Unless allowing for it would change Fst by less than this, which no table shows.
MIN_CORRECTION = 0.0005
# The core sums each pair within each block. This many sums take 320 MB, with their copy.
MAX_SUMS = 10**7


class Counter:
    """What diversity and Fst share.

    Attributes:
        has_reads: Whether heterozygosity and frequencies are from genotype likelihoods.
        has_calls: Whether there are calls, among which alleles can be counted.
        notes: On the blocks.
    """

    def __init__(
        self, g: Genotypes, groups: Groups, threads: int, reads: _core.Calls, for_pairs: bool = False
    ) -> None:
        """`reads` are what `own_likelihoods` gives for `g`."""
        n_groups = len(groups.names)
        affordable = MAX_SUMS // math.comb(n_groups, 2) if for_pairs else MAX_BLOCKS
        blocks = find_blocks(g.loci, max(ENOUGH_BLOCKS, min(MAX_BLOCKS, affordable)))
        self.groups = groups
        self.n_loci = g.n_loci
        self.notes = _note_blocks(len(blocks.rows), blocks.are_short)
        self.has_reads = reads.has_likelihoods
        self.has_calls = not g.has_likelihoods
        loci = [rows.tolist() for rows in blocks.rows]
        self.core = _core.Populations(g.calls, reads, groups.labels.tolist(), n_groups, loci, threads)


def _note_blocks(n_blocks: int, are_short: bool) -> list[Note]:
    notes: list[Note] = []
    if n_blocks < ENOUGH_BLOCKS:
        how_many = counted(n_blocks, "independent locus or block", "independent loci or blocks")
        consequence = "the intervals are rough" if n_blocks >= MIN_BLOCKS else "there are no intervals"
        notes.append(Note("few_blocks", f"With only {how_many}, {consequence}."))
    if are_short:
        text = (
            f"The loci span too little for blocks of 5 Mb, so the intervals come from {n_blocks} shorter"
            " ones. They are too narrow if linkage reaches across those."
        )
        notes.append(Note("short_blocks", text))
    return notes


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


def diversity_table(counter: Counter, rarefy: int | None, seed: int) -> pl.DataFrame:
    """`admixk.diversity` describes the columns."""
    # A sequencing error looks like a rare allele, so those are not counted from reads.
    copies = (rarefy or _usual_copies(counter)) if counter.has_calls else None
    sums = counter.core.within(copies)
    totals = {name: by_block.sum(axis=0) for name, by_block in sums.items()}
    nothing = np.full(len(counter.groups.names), np.nan)

    he = resample(sums["among_members"], sums["loci"], seed)
    ho = resample(sums["observed"], sums["paired_loci"], seed)
    fis = resample(sums["expected"] - sums["observed"], sums["expected"], seed)
    # Where it lacks a locus, a population is taken to be as far from average as elsewhere. A plain mean would
    # reward it for lacking the poor loci, and to leave out such loci would leave none in patchy data.
    relative_richness = divide(totals["richness"], totals["mean_richness"])
    private_richness = divide(totals["private_richness"], totals["rarefied_loci"])
    has_private = copies is not None and len(counter.groups.names) > 1
    table = pl.DataFrame(
        {
            "population": pl.Series(counter.groups.names, dtype=pl.String),
            "n": counter.groups.sizes.astype(np.int64),
            "ho": ho.estimate,
            "he": he.estimate,
            "fis": fis.estimate,
            "richness": relative_richness * divide(totals["overall_richness"], totals["overall_loci"]),
            "private_alleles": totals["private_alleles"] if has_private else nothing,
            "private_richness": private_richness if has_private else nothing,
            "uhe": divide(totals["among_copies"], totals["loci"]),
            "ho_lower": ho.lower,
            "ho_upper": ho.upper,
            "he_lower": he.lower,
            "he_upper": he.upper,
            "fis_lower": fis.lower,
            "fis_upper": fis.upper,
            "loci": totals["loci"],
        }
    )
    table = table.fill_nan(None).cast({"private_alleles": pl.Int64, "loci": pl.Int64})
    return table.with_columns(rarefied_to=pl.lit(copies, pl.Int64))


def _usual_copies(counter: Counter) -> int:
    loci = evenly_spaced(counter.n_loci, SAMPLED_LOCI)
    usual = []
    for copies in counter.core.copies(loci.tolist()).T:
        typed = copies[copies >= MIN_RAREFIED]
        if len(typed):
            usual.append(int(np.quantile(typed, MAX_SHORT_SHARE, method="lower")))
    return min(usual, default=MIN_RAREFIED)


def pairwise_table(counter: Counter, estimator: str, inbreeding: bool | None, seed: int) -> pl.DataFrame:
    """`admixk.fst` describes the arguments and columns."""
    first, second = np.triu_indices(len(counter.groups.names), 1)
    if estimator == "hudson":
        is_inbred = _find_inbred(counter, inbreeding)
        terms = np.array(counter.core.hudson(is_inbred.tolist()))
        estimators = pl.Series([estimator, "hudson-hs"]).gather((is_inbred[first] | is_inbred[second]) * 1)
    else:
        terms = np.array(counter.core.weir_cockerham())
        estimators = pl.repeat(estimator, len(first), eager=True)
    names = pl.Series(counter.groups.names)
    fst = resample(terms[:, :, 0], terms[:, :, 1], seed)
    return _table(names.gather(first), names.gather(second), fst, estimators)


def overall_table(counter: Counter, seed: int) -> pl.DataFrame:
    """One row, with Weir & Cockerham's Fst and Fis among all the populations."""
    a, b, c = counter.core.variance_components().T[:, :, None]
    nobody = pl.Series([None], dtype=pl.String)
    table = _table(nobody, nobody, resample(a, a + b + c, seed), pl.Series(["weir-cockerham"]))
    # Haploids have no variance within individuals, and so no Fis.
    has_pairs = c.any() or counter.core.within(None)["paired_loci"].any()
    fis = resample(b, (b + c) * has_pairs, seed)
    columns = pl.DataFrame({"fis": fis.estimate, "fis_lower": fis.lower, "fis_upper": fis.upper})
    return table.hstack(columns.fill_nan(None))


def _table(first: pl.Series, second: pl.Series, fst: Ratios, estimators: pl.Series) -> pl.DataFrame:
    columns = {"fst": fst.estimate, "lower": fst.lower, "upper": fst.upper, "estimator": estimators}
    return pl.DataFrame({"population_1": first, "population_2": second, **columns}).fill_nan(None)


def _find_inbred(counter: Counter, inbreeding: bool | None) -> NDArray[np.bool_]:
    """The populations in which two copies of one individual cannot count as two independent draws."""
    from scipy.special import stdtr

    # Where there are few reads, the likeliest genotypes lack heterozygotes, as if inbred.
    if counter.has_reads:
        inbreeding = True
    if inbreeding is not None:
        return np.full(len(counter.groups.names), inbreeding)
    sums = counter.core.within(None)
    expected = sums["expected"]
    deficit = expected - sums["observed"]
    fis = divide(deficit.sum(axis=0), expected.sum(axis=0))
    # The standard error of a ratio of sums over blocks. Its floor only avoids a division by zero.
    n_blocks = effective_blocks(expected)
    squares = np.square(deficit - fis * expected).sum(axis=0) * n_blocks / (n_blocks - 1)
    error = divide(np.sqrt(squares), expected.sum(axis=0)).clip(1e-12)
    is_significant = 2 * stdtr(n_blocks - 1, -np.abs(fis) / error) < INBREEDING_LEVEL
    correction = 1 - divide(sums["among_copies"].sum(axis=0), sums["among_members"].sum(axis=0))
    # Without any diversity the correction is NaN, and there is nothing to correct.
    matters = np.abs(correction) > MIN_CORRECTION
    is_inbred: NDArray[np.bool_] = (is_significant | (np.abs(fis) > CLEAR_FIS)) & matters
    return is_inbred
