"""Whether what a reader found could be genotypes, or betrays a misread.

Every threshold is set so that real data pass: microsatellites with dozens of alleles in a
handful of individuals, haploids, selfers, clones and first-generation hybrids.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from admixk.arrays import evenly_spaced
from admixk.io.dataset import Dataset
from admixk.notes import Note

# In fewer individuals than this, everyone may differ at a real locus.
MIN_INDIVIDUALS = 16
# Individuals share almost no alleles if there are this many for each that one of them carries.
MIN_SHARE_UNSHARED = 0.95
# Such a locus is suspect if it has this many times the median locus's alleles, or else this many alleles.
# Even among 200 equally common alleles, 60 draws give that share of different ones about once in 60 times.
MIN_TIMES_USUAL_ALLELES = 3
MIN_SURE_ALLELES = 60
# A kind of call is tellingly absent if this many were expected.
MIN_EXPECTED = 30
# How many calls are looked at, to bound the cost.
SAMPLED_CALLS = 200_000
SAMPLED_LOCI = 200
# With fewer ones than this, an array may lack the count 2 by chance.
MIN_ONES_WITHOUT_TWOS = 20
CENTRED_CODING = "only -1, 0 and 1. If those are the three genotypes, add 1 to every value."


def find_doubt(g: Dataset) -> Note | None:
    """The first sign that the data were misread, if there is one."""
    if g.n_individuals == 0 or g.n_loci == 0 or g.has_likelihoods:
        return None
    return next(_doubts(g), None)


def _doubts(g: Dataset) -> Iterator[Note]:
    n_alleles = g.calls.n_alleles()
    usual = np.median(n_alleles)
    least = min(max(MIN_TIMES_USUAL_ALLELES * usual, MIN_INDIVIDUALS), MIN_SURE_ALLELES)
    for locus in np.flatnonzero(n_alleles >= least)[:SAMPLED_LOCI].tolist():
        is_carried = g.calls.allele_counts(locus, locus + 1) > 0
        n_called = int(is_carried.any(axis=0).sum())
        n_seen = int(is_carried.any(axis=1).sum())
        if n_called >= MIN_INDIVIDUALS and n_seen >= MIN_SHARE_UNSHARED * is_carried.sum():
            yield Note(
                "allele_per_individual",
                f"The locus {g.loci['locus'][locus]!r} has {n_seen:,} alleles in {n_called:,} individuals,"
                " who share almost none. It looks like a column of ids, positions or measurements.",
            )

    ploidy = int(g.calls.allele_counts(0, 1).sum(axis=0).max())
    if ploidy == 2 and usual <= 2:
        return
    sampled = evenly_spaced(g.n_loci, min(SAMPLED_LOCI, max(1, SAMPLED_CALLS // g.n_individuals)))
    loci = [g.calls.allele_counts(locus, locus + 1) for locus in sampled.tolist()]
    ploidy = max(int(counts.sum(axis=0).max()) for counts in loci)
    if ploidy > 2 and _look_diploid(loci, ploidy):
        yield Note(
            "ploidy_unsupported",
            f"The calls were read with a ploidy of {ploidy}, but all of them look diploid.",
        )
    # Hybrids and clones may be heterozygous throughout, but then with few alleles.
    if ploidy == 2 and usual > 4 and not any((counts == 2).any() for counts in loci):
        n_expected = sum(map(_expected_homozygotes, loci))
        if n_expected >= MIN_EXPECTED and not _are_few_genotypes(loci):
            yield Note(
                "no_homozygotes",
                f"No call is homozygous, where about {round(n_expected):,} should be. Alleles of different"
                " loci seem to have been paired.",
            )


def _look_diploid(loci: list[NDArray[np.uint8]], ploidy: int) -> bool:
    """Whether full calls never have what only polyploids can, though the allele frequencies predict it."""
    full = [counts[:, counts.sum(axis=0) == ploidy] for counts in loci]
    if any(len(counts) > 2 for counts in full):
        return False
    # Diploid counts that were read with a higher ploidy never have over two copies of the counted allele.
    counted = np.concatenate([counts[1] for counts in full])
    if counted.max(initial=0) > 2:
        return False
    n_ones, n_twos = int((counted == 1).sum()), int((counted == 2).sum())
    # In a binomial, the number of threes follows from those of ones and twos.
    n_expected = n_twos**2 / max(n_ones, 1) * 2 * (ploidy - 2) / (3 * (ploidy - 1))
    return n_expected >= MIN_EXPECTED


def _expected_homozygotes(counts: NDArray[np.uint8]) -> float:
    """Under random mating, among the diploid calls."""
    copies = counts[:, counts.sum(axis=0) == 2].sum(axis=1, dtype=float)
    return float((copies * (copies - 1)).sum() / max(1.0, copies.sum() - 1) / 2)


def _are_few_genotypes(loci: list[NDArray[np.uint8]]) -> bool:
    """Whether most individuals are copies of others, as in a clonal species."""
    genotypes = np.concatenate(loci).T
    return len({row.tobytes() for row in genotypes}) < len(genotypes) / 2
