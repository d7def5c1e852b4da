"""What heterozygous calls say of ploidy: who holds one independent copy, and who plainly holds more."""

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices, evenly_spaced

# Having no heterozygous call is telling if this many were expected. Among unlinked loci its chance is then
# 1e-13. A judgement: that leaves room for linkage, inbreeding and half a million individuals.
MIN_EXPECTED = 30
# Where nobody is heterozygous the evidence is pooled, if the median individual expects this many. A
# judgement: clones and populations that are fixed for different alleles expect about one at most.
MIN_EXPECTED_EACH = 2
# A judgement: errors and paralogues leave haploids, and selfing leaves lines, under this share of the
# expected heterozygous calls. An outbred individual has less only at an Fst above 0.75.
MAX_SHARE_IN_HAPLOID = 0.25
# A judgement: fewer heterozygous calls than this can always be errors.
MIN_REFUSED = 5
# A lone individual shows no allele frequencies. A judgement: at least this share of its calls would be
# heterozygous in a panel of common SNPs.
USUAL_HETEROZYGOSITY = 0.1
# How many loci and individuals are looked at to find neighbours, to bound the cost.
SAMPLED_LOCI = 2000
SAMPLED_CANDIDATES = 50
SAMPLED_NEIGHBOURS = 500


def count_heterozygous(calls: _core.Calls, threads: int | None) -> tuple[Floats, Floats]:
    """Each individual's heterozygous calls, and how many random mating in the whole sample would give it."""
    n_calls, observed, expected = calls.heterozygous_calls(threads).T
    if calls.n_individuals == 1:
        expected = USUAL_HETEROZYGOSITY * n_calls
    return observed, expected


def are_outbred(observed: Floats, expected: Floats) -> NDArray[np.bool_]:
    """Who has too many heterozygous calls for a haploid."""
    return (observed >= MIN_REFUSED) & (observed > MAX_SHARE_IN_HAPLOID * expected)


def look_doubled(calls: _core.Calls, threads: int | None) -> bool:
    """Whether these could be haploid calls that were written twice."""
    n_calls, observed, expected = calls.heterozygous_calls(threads).sum(axis=0)
    return bool(n_calls > 0 and observed <= MAX_SHARE_IN_HAPLOID * expected)


def find_haploids(calls: _core.Calls, is_open: NDArray[np.bool_], threads: int | None) -> Indices:
    """The open individuals whose lack of heterozygous calls neither chance nor structure explains."""
    homozygous = np.array(calls.homozygous_diploids(), np.intp)
    candidates = homozygous[is_open[homozygous]]
    if len(candidates) == 0:
        return candidates
    observed, expected = count_heterozygous(calls, threads)
    expected = expected[candidates] * _share_between_neighbours(calls, candidates)
    is_pooled = not observed.any() and calls.n_individuals > 1
    if is_pooled and expected.sum() >= MIN_EXPECTED and np.median(expected) >= MIN_EXPECTED_EACH:
        return candidates
    is_telling = expected >= MIN_EXPECTED
    return candidates[is_telling & (calls.n_individuals > 1)]


def _share_between_neighbours(calls: _core.Calls, candidates: Indices) -> float:
    """How often a candidate differs from the individual most like it, over how often two random copies do.

    An outbred individual's two copies differ about as often as it and its neighbours do. At diagnostic
    markers that is never, so a pure individual has no heterozygous call where the frequencies predict many.
    """
    own = candidates[evenly_spaced(len(candidates), SAMPLED_CANDIDATES)]
    others = evenly_spaced(calls.n_individuals, SAMPLED_NEIGHBOURS)
    loci = calls.select_loci(evenly_spaced(calls.n_loci, SAMPLED_LOCI).tolist())
    sample = loci.select_individuals([*own.tolist(), *others.tolist()], 1)
    n_alleles = sample.n_alleles()
    starts = np.cumsum(n_alleles) - n_alleles

    counts = sample.allele_counts(0, sample.n_loci)
    copies = np.add.reduceat(counts, starts, dtype=np.uint16)
    shares = counts / np.repeat(np.maximum(copies, 1), n_alleles, axis=0)
    is_called = (copies > 0).astype(float)
    ours, theirs = slice(len(own)), slice(len(own), None)
    n_called = np.maximum(is_called[:, theirs].sum(axis=1), 1)
    frequencies = shares[:, theirs].sum(axis=1) / np.repeat(n_called, n_alleles)
    diversity = 1 - np.add.reduceat(frequencies**2, starts)

    # Unlike BLAS, einsum sums in one order on every machine.
    n_shared = np.einsum("la,lb->ab", is_called[:, ours], is_called[:, theirs])
    n_alike = np.einsum("la,lb->ab", shares[:, ours], shares[:, theirs])
    n_expected = np.einsum("la,lb->ab", is_called[:, ours] * diversity[:, None], is_called[:, theirs])
    # The ones keep a pair that shares few loci from looking alike by chance.
    ratios = (n_shared - n_alike + 1) / (n_expected + 1)
    ratios[own[:, None] == others] = 1
    return float(np.median(ratios.min(axis=1, initial=1)))
