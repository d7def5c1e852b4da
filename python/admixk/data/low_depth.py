"""What steps that need calls may take from genotype likelihoods.

In place of calls the core gives the likeliest genotypes. At low depth those lack heterozygotes, but their
counts of alleles are right on average. So they can compare individuals, and never one's own two copies.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from admixk import _core
from admixk.arrays import Floats
from admixk.notes import Note


def independent_copies(calls: _core.Calls, threads: int | None) -> _core.Calls:
    """Calls as they are. For likelihoods, haploid calls: one random copy of each likeliest genotype.

    Loci at which those copies do not vary are left out.
    """
    if not calls.has_likelihoods or calls.n_loci == 0:
        return calls
    # Each locus shifts one row of draws along by one. No two genotypes of a locus, or of an individual,
    # then share a draw, and no memory is taken for each genotype.
    draws = np.random.default_rng(0).random(calls.n_loci + calls.n_individuals - 1)
    return calls.one_copy_each(sliding_window_view(draws, calls.n_individuals), threads).varying(threads)


def kept_r2(calls: _core.Calls, threads: int | None) -> float:
    """The share of a squared correlation between two loci that the likeliest genotypes show. 1 for calls.

    Few reads divide a genotype's variance by its reliability, and leave its covariances as they are
    (Spearman's attenuation).
    """
    if not calls.has_likelihoods:
        return 1.0
    # An individual counts where it has reads at both loci.
    weights = calls.individual_totals(threads)[:, 0].astype(float) ** 2
    if not weights.any():
        return 1.0
    inflation = np.average(1 / _core.reliabilities(calls, threads), weights=weights)
    return float(1 / inflation**2)


def information(calls: _core.Calls, threads: int | None) -> Floats:
    """Each individual's share of what complete, certain calls would reveal. It is never quite zero."""
    call_rates = np.maximum(calls.individual_totals(threads)[:, 0], 1) / calls.n_loci
    shares: Floats = call_rates * _core.reliabilities(calls, threads)
    return shares


def note_one_copy(subject: str = "It") -> Note:
    """Say that `subject`, a model that needs calls, was given `independent_copies` of likelihoods."""
    text = f"{subject} needs calls, so it used one random allele copy of each likeliest genotype."
    return Note("one_copy_used", text)
