"""Reads of known genotypes, and the likelihoods that they give."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from admixk import _core
from admixk.arguments import check_seed, number
from admixk.arrays import Floats, locus_batches
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.errors import AdmixkError

# Genotypes are certain long before this depth, so more is likely to be a typing error.
MAX_DEPTH = 10_000
# No sequencer comes near it, and at 0.75 reads would say nothing.
MAX_ERROR = 0.5
# Likelihoods allow for at least this error, so that their logarithms are finite.
MIN_ASSUMED_ERROR = 1e-30


def reads(
    g: Genotypes, *, depth: ArrayLike = 2.0, error: ArrayLike = 0.01, called: bool = False, seed: int = 1
) -> Genotypes:
    """The genotype likelihoods that sequencing these diploid SNPs would give. The tables and `truth` stay.

    The number of reads is Poisson, and a genotype without any is missing. The likelihoods are those of
    McKenna et al. (2010), which ANGSD gives with `-GL 2`.

    Args:
        g: Calls, simulated or real. A missing call gets no reads.
        depth: The mean number of reads of a genotype: one number, or one for each individual.
        error: The chance that a read shows one of the three wrong bases.
            It too may differ by individual.
        called: Give the likeliest genotypes of the same reads, as a caller without a prior does.
        seed: The same seed gives the same reads.
    """
    g = require_genotypes(g)
    if g.calls.has_likelihoods:
        raise AdmixkError("Reads are simulated from calls, and these are genotype likelihoods already.")
    depths = _for_each_individual("depth", depth, g.n_individuals, MAX_DEPTH)
    errors = _for_each_individual("error", error, g.n_individuals, MAX_ERROR)
    # This stream differs from those that drew the genotypes with the same seed.
    random = np.random.default_rng([check_seed(seed), 2])
    # Reads of the two bases that are not alleles say nothing about the genotype, and are left out.
    right_per_copy = depths / 2 * (1 - errors)
    wrong_per_copy = depths / 2 * errors / 3

    builder = _core.LikelihoodsBuilder(g.n_individuals)
    for loci in locus_batches(g.n_loci, 3 * g.n_individuals):
        first, second = _diploid_copies(g, loci)
        first_reads = random.poisson(first * right_per_copy + second * wrong_per_copy)
        second_reads = random.poisson(second * right_per_copy + first * wrong_per_copy)
        builder.push(_likelihoods(first_reads, second_reads, errors))
    calls = builder.finish()
    return replace(g, calls=calls.as_calls() if called else calls, source=None, origin=None)


def _for_each_individual(name: str, value: ArrayLike, n_individuals: int, highest: float) -> Floats:
    values = np.asarray(value, object)
    if values.shape not in [(), (n_individuals,)]:
        raise AdmixkError(f"{name} must be one number, or one for each of the {n_individuals:,} individuals.")
    return np.broadcast_to([number(name, each, 0, highest) for each in values.flat], n_individuals)


def _diploid_copies(g: Genotypes, loci: slice) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The copies of the first allele and of the second, each as loci x individuals."""
    counts = g.calls.allele_counts(loci.start, loci.stop)
    if len(counts) != 2 * (loci.stop - loci.start):
        raise AdmixkError("Reads are simulated only of SNPs, and some loci have more than two alleles.")
    first, second = counts[::2], counts[1::2]
    ploidies = first + second
    if ((ploidies != 0) & (ploidies != 2)).any():
        raise AdmixkError("Reads are simulated only of diploids, and some calls have another ploidy.")
    return first, second


def _likelihoods(
    first_reads: NDArray[np.int64], second_reads: NDArray[np.int64], errors: Floats
) -> NDArray[np.float32]:
    """Loci x individuals x 3, with the largest of each triple at one."""
    wrong = np.maximum(errors, MIN_ASSUMED_ERROR) / 3
    right = 1 - errors
    # A read's log-likelihood from a homozygote, less that from a heterozygote.
    if_right, if_wrong = np.log(2 * np.array([right, wrong]) / (right + wrong)).astype(np.float32)
    first = first_reads.astype(np.float32)
    second = second_reads.astype(np.float32)
    no_copies = first * if_right + second * if_wrong
    two_copies = first * if_wrong + second * if_right
    highest = np.maximum(np.maximum(no_copies, two_copies), 0)
    triples: NDArray[np.float32] = np.exp(np.stack([no_copies - highest, -highest, two_copies - highest], -1))
    return triples
