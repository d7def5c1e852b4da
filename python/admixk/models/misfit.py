"""The test that a projected individual comes from the mixture of clusters that it was given.

It is the test of `assign`, with the mixture in the place of a population. The log-frequencies of a stranger's
alleles fall short of a member's, by about the drift that separates the mixture from their common ancestor.
Inbreeding and dropout do not change them on average. Sampling and miscalls do, and are allowed for.

Where the loci were chosen for varying in the reference, a stranger shows instead by lacking heterozygotes.
That counts only beyond the inbreeding of the reference's own members, which a result records.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, TypedDict

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats, Indices, evenly_spaced
from admixk.data.genotypes import Genotypes
from admixk.data.matching import Shared, first_columns
from admixk.models.call_errors import Strays, exclusion_deviates, stated_miscalls
from admixk.models.fit import Fit

# Linkage shows in the scatter among this many stretches of the genome. They are enough to estimate a
# variance to a fifth, and in humans each is far longer than the reach of linkage.
N_BLOCKS = 48
# The share by which the noise in a reference's frequencies may be misjudged, because its missing calls are
# uneven or its members related.
NOISE_DOUBT = 0.15
# However many loci there are, members' excess is taken to vary by this much, since a cluster pools
# populations that differ a little. Held-out HapMap individuals vary by 0.0011 to 0.0018.
TOLERANCE = 0.002
# A cluster of under two copies, or an empty one, is no better known than one of two.
MAX_NOISE = 0.5
# A member may be this much more inbred than the reference. A child of first cousins has 0.06.
MILD_INBREEDING = 0.1
# A fit's members are measured in a sample of this size, which takes milliseconds and gives a spread to 6%.
MAX_MEMBERS = 128
MAX_MEMBER_LOCI = 8192


class MemberFit(TypedDict):
    """How a fit's own members differ from their mixtures.

    Attributes:
        excess_spread: The standard deviation of their excess of unexpected alleles, beyond the loci's noise.
        inbreeding, inbreeding_spread: The mean and standard deviation of their lack of heterozygotes. They
            are None for haploids and likelihoods.
    """

    k: int
    excess_spread: float
    inbreeding: float | None
    inbreeding_spread: float | None


class Misfits(NamedTuple):
    """A value for each individual, which is NaN without calls.

    Attributes:
        excess: How much less expected its alleles are than a member's, as the Fst that would make them so.
        inbreeding: The share of its mixture's heterozygotes that it lacks. NaN for haploids and likelihoods.
        miscalls: The share of its copies that are miscalled, beyond the reference's and any that are stated.
        p_values: The chance that a member fits so badly.
    """

    excess: Floats
    inbreeding: Floats
    miscalls: Floats
    p_values: Floats


def _noise(shares: Floats, q: Floats, copies: Floats) -> Floats:
    """The variance of the frequencies of mixtures with these `shares`, in units of one copy's variance.

    Args:
        q, copies: The ancestry of those who shaped the frequencies, and the copies that their calls hold.
    """
    precisions, vectors = _core.eigenpairs(np.einsum("ia,ib->ab", q * copies[:, None], q), q.shape[1])
    along_axes = np.einsum("ia,aj->ij", shares, vectors)
    noise: Floats = (along_axes**2 / np.maximum(precisions, 1 / MAX_NOISE)).sum(axis=1)
    return noise


def member_fits(g: Genotypes, fits: Iterable[Fit], threads: int) -> list[MemberFit]:
    """For each of these fits of `g`."""
    fits = list(fits)
    # Only those without calls lack ancestry, so no pass over the genotypes is needed to find them.
    called = np.flatnonzero(np.isfinite(fits[0].q[:, 0]))
    members = called[evenly_spaced(len(called), MAX_MEMBERS)]
    rows = evenly_spaced(g.n_loci, MAX_MEMBER_LOCI)
    calls = g.calls.select_loci(rows.tolist()).select_individuals(members.tolist(), threads)
    n_alleles = calls.n_alleles().astype(np.intp)
    places = np.arange(n_alleles.sum()) - np.repeat(np.cumsum(n_alleles) - n_alleles, n_alleles)
    blocks = _blocks(g.loci[rows])
    alleles = places, n_alleles.tolist()
    copies = np.full(len(called), calls.individual_totals(threads)[:, 1].mean() / len(rows))
    found = []
    for fit in fits:
        frequencies = _of_all_alleles(fit.p, g.loci, rows, n_alleles)
        mixtures = fit.q[members], _noise(fit.q[members], fit.q[called], copies).tolist()
        sums = _core.misfits(calls, alleles, mixtures, frequencies, blocks, threads)
        found.append(_member_fit(fit.k, sums))
    return found


def _member_fit(k: int, sums: Floats) -> MemberFit:
    expected, excess, variance, _, block_variance, differing_pairs, expected_pairs = sums[
        sums[:, 0] > 0, :7
    ].T
    found = MemberFit(k=k, excess_spread=0, inbreeding=None, inbreeding_spread=None)
    if len(expected) > 1:
        # Those with few calls say little, so each counts by its copies.
        weights = expected / expected.sum()
        scatter = np.sum(weights * (excess / expected - excess.sum() / expected.sum()) ** 2)
        noise = np.sum(weights * np.maximum(variance, block_variance) / expected**2)
        # Only what exceeds the noise by a standard error is believed.
        surplus = scatter - noise * (1 + math.sqrt(2 / len(expected)))
        found["excess_spread"] = round(math.sqrt(max(surplus, 0)), 5)
    has_pairs = expected_pairs > 0
    if has_pairs.sum() > 1:
        inbreeding = 1 - differing_pairs[has_pairs] / expected_pairs[has_pairs]
        found["inbreeding"] = round(float(inbreeding.mean()), 5)
        found["inbreeding_spread"] = round(float(inbreeding.std(ddof=1)), 5)
    return found


def misfits(
    shared: Shared,
    q: Floats,
    known: pl.DataFrame,
    p: Floats,
    fitted: tuple[Floats, Floats],
    members: MemberFit | None,
    threads: int,
) -> Misfits:
    """Test each individual against its own mixture.

    Args:
        q: The individuals' ancestry.
        known, p: The reference's loci and frequencies.
        fitted: The ancestry of those who shaped them, and the copies that their calls hold.
        members: How well its own members fit, if that was recorded.
    """
    from scipy.special import stdtr

    calls = shared.g.calls
    shares = np.nan_to_num(q)
    n_alleles = known["alleles"].list.len().to_numpy().astype(np.intp)[shared.rows]
    frequencies = _of_all_alleles(p, known, shared.rows, n_alleles)
    alleles = shared.places, n_alleles.tolist()
    genotypes, copies = calls.individual_totals(threads).T
    ploidy = copies / np.maximum(genotypes, 1)
    noise = _noise(shares, *fitted)
    of_members = max((members and members["inbreeding"]) or 0, 0)
    mixtures = shares, (noise * (1 + (ploidy - 1) * of_members)).clip(0, MAX_NOISE).tolist()
    sums = _core.misfits(calls, alleles, mixtures, frequencies, _blocks(shared.g.loci), threads)
    expected, excess, variance, third, block_variance, differing_pairs, expected_pairs, loss, square = sums.T
    sizes = np.einsum("ia,i->a", *fitted)
    found = Strays(*_core.strays_of_clusters(calls, alleles, frequencies * sizes[:, None], threads))
    miscalls = found.miscalls(np.arange(len(q)), shares, stated_miscalls(calls, threads))
    expected = np.where(np.isfinite(q[:, 0]) & (expected > 0), expected, np.nan)

    # If the individual is a member, its inbreeding is the reference's too, whose copies are then worth less.
    heterozygosity = np.divide(differing_pairs, expected_pairs, out=np.ones(len(q)), where=expected_pairs > 0)
    inbreeding = (1 - heterozygosity).clip(0, 1)
    own_noise = (noise * (1 + (ploidy - 1) * inbreeding)).clip(0, MAX_NOISE)
    # Sampling moves the frequencies as that much drift would.
    bias = own_noise / (1 - own_noise)

    variance = variance * (1 + ploidy * own_noise)
    rate = excess / expected - bias
    variance = np.maximum(variance, block_variance) / expected**2 + (NOISE_DOUBT * bias) ** 2
    variance += max(TOLERANCE, members["excess_spread"] if members else 0) ** 2
    deviates = exclusion_deviates(
        (rate, variance, third / expected**3), miscalls, loss / expected, square / expected**2
    )
    p_values = stdtr(N_BLOCKS - 1, -deviates)
    if members and members["inbreeding"] is not None and members["inbreeding_spread"] is not None:
        surplus = inbreeding - members["inbreeding"] - MILD_INBREEDING
        # Heterozygotes vary no more than a Poisson count, which covers an individual with few calls.
        counting = 2 * np.maximum(ploidy - 1, 1) / np.maximum(expected_pairs, 1e-9)
        spread = np.sqrt(members["inbreeding_spread"] ** 2 + counting)
        # It is doubled, as a second test. The first is not, since a member all but never fails this one.
        p_values = np.minimum(p_values, 2 * stdtr(N_BLOCKS - 1, -surplus / spread))
    return Misfits(rate, np.where(expected_pairs > 0, 1 - heterozygosity, np.nan), miscalls, p_values)


def _of_all_alleles(p: Floats, known: pl.DataFrame, rows: Indices, n_alleles: Indices) -> Floats:
    """K x the reference's alleles at these of its loci, whether or not the new data have them."""
    if p.shape[1] == len(known):
        counted = p[:, rows]
        return np.stack([1 - counted, counted], axis=2).reshape(len(p), -1)
    offsets = first_columns(known)[rows] - (np.cumsum(n_alleles) - n_alleles)
    return p[:, np.repeat(offsets, n_alleles) + np.arange(n_alleles.sum())]


def _blocks(loci: pl.DataFrame) -> list[list[int]]:
    """Runs of adjacent loci. Those without positions stay in the file's order."""
    ordered = loci.with_row_index("row").sort("contig", "position", maintain_order=True)["row"].to_numpy()
    return [block.tolist() for block in np.array_split(ordered, min(N_BLOCKS, len(loci)))]
