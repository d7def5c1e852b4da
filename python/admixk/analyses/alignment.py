"""Matching the loci and alleles of new individuals to those of the reference that they are projected on."""

from dataclasses import replace

import numpy as np

from admixk import _core
from admixk.arrays import Floats, Indices
from admixk.data.genotypes import Genotypes
from admixk.data.matching import NOT_FOUND, Shared
from admixk.errors import AdmixkError
from admixk.models.runs import Job, Optimiser, run_jobs

# New frequencies rise with the reference's, so a correlation below this means swapped alleles.
MIN_CORRELATION = -0.2
# With fewer loci, such a correlation can arise by chance, and is not tested.
MIN_LOCI_TO_CORRELATE = 50
# A locus's frequencies that fall short of one by no more than this are taken to differ only by rounding.
MAX_ROUNDING_ERROR = 1e-5


def align(shared: Shared, p: Floats, n_known_loci: int, threads: int | None) -> tuple[Genotypes, Floats]:
    """`match_frequencies`, refusing data whose frequencies run against the reference's."""
    g, p = match_frequencies(shared, p, n_known_loci)
    if g.calls.n_alleles().max() == 2:
        check_agreement(g, p, threads)
    return g, p


def match_frequencies(shared: Shared, p: Floats, n_known_loci: int) -> tuple[Genotypes, Floats]:
    """The new genotypes, and the reference's frequencies `p` in the order of their loci and alleles."""
    calls, p = _with_other_alleles(shared.g.calls, _matched_frequencies(p, shared.columns, n_known_loci))
    if calls.n_alleles().max() == 2:
        # For biallelic data, P has only the counted allele, which is the second.
        p = p[:, 1::2]
    return replace(shared.g, calls=calls), p


def _matched_frequencies(p: Floats, columns: Indices, n_known_loci: int) -> Floats:
    """The reference's frequencies: K x the alleles of the new loci that matched."""
    has_only_counted_alleles = p.shape[1] == n_known_loci
    if has_only_counted_alleles:
        matched = p[:, columns // 2]
        is_other_allele = columns % 2 == 0
        np.subtract(1, matched, out=matched, where=is_other_allele)
    else:
        matched = p[:, columns]
    # An allele that the reference lacks is as rare in every cluster, so it says nothing about ancestry.
    matched[:, columns == NOT_FOUND] = _core.MIN_FREQUENCY
    return matched


def _with_other_alleles(calls: _core.Calls, p: Floats) -> tuple[_core.Calls, Floats]:
    """Pool the reference's alleles that the new data lack, as one more allele that nobody carries.

    Without it, the core would scale each locus's frequencies to add up to one, and so inflate them.
    """
    n_alleles = calls.n_alleles()
    ends = np.cumsum(n_alleles)
    shortfall = 1 - np.add.reduceat(p, ends - n_alleles, axis=1)
    shortfall.clip(0, out=shortfall)
    lacks_alleles = shortfall.max(axis=0) > MAX_ROUNDING_ERROR
    if not lacks_alleles.any():
        return calls, p
    calls = calls.with_unseen_allele(lacks_alleles.tolist())
    return calls, np.insert(p, ends[lacks_alleles], shortfall[:, lacks_alleles], axis=1)


def pooled_frequencies(g: Genotypes, threads: int | None) -> Floats:
    """A row of P for all individuals as one population."""
    (pooled,) = run_jobs(g.calls, [Job(1, "start", 1)], Optimiser(), threads)
    return pooled.p


def check_agreement(g: Genotypes, p: Floats, threads: int | None) -> None:
    """Refuse data that count the other allele than the reference does, which unnamed alleles cannot show."""
    # Frequencies are centred on one half, about which a swap reflects them.
    new = pooled_frequencies(g, threads) - 0.5
    known = p.mean(axis=0) - 0.5
    cross_product = (new * known).sum()
    scale = np.sqrt(np.square(new).sum() * np.square(known).sum())
    if len(new) >= MIN_LOCI_TO_CORRELATE and cross_product < MIN_CORRELATION * scale:
        raise AdmixkError(
            "The alleles look swapped: those that are common in the reference are rare in the new data. Use"
            " files that name their alleles, and for a .P file give its .bim as --loci (loci= in Python)"
            " and, if ADMIXTURE did not write it, --counted-allele."
        )
