"""Matching the loci and alleles of new individuals to those of the reference that they are projected on."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices
from admixk.data.genotypes import Genotypes, find_called
from admixk.data.matching import NOT_FOUND, Shared, share_loci
from admixk.errors import AdmixkError
from admixk.models.runs import Job, Optimiser, run_jobs
from admixk.notes import Note

# New frequencies rise with the reference's, so a correlation below this means swapped alleles.
MIN_CORRELATION = -0.2
# With fewer loci, such a correlation can arise by chance, and is not tested.
MIN_LOCI_TO_CORRELATE = 50
# A locus's frequencies that fall short of one by no more than this are taken to differ only by rounding.
MAX_ROUNDING_ERROR = 1e-5


class Aligned(NamedTuple):
    """The new data, ready to be projected.

    Attributes:
        g: The new genotypes, at the loci that matched.
        called: Whether each individual has any calls at those loci.
        p: The reference's frequencies, for the loci and alleles of `g`.
        matched: A row for every new locus, with how it matched or why it did not.
    """

    g: Genotypes
    called: NDArray[np.bool_]
    p: Floats
    matched: pl.DataFrame
    notes: list[Note]
    shared: Shared


def align(
    g: Genotypes,
    known: pl.DataFrame,
    p: Floats,
    set_aside: Collection[int],
    threads: int | None,
    ambiguous: str = "auto",
) -> Aligned:
    """`match_frequencies`, refusing data whose frequencies run against the reference's."""
    found = match_frequencies(g, known, p, set_aside, threads, ambiguous)
    if found.g.calls.n_alleles().max() == 2:
        check_agreement(found.g, found.p, threads)
    return found


def match_frequencies(
    g: Genotypes,
    known: pl.DataFrame,
    p: Floats,
    set_aside: Collection[int],
    threads: int | None,
    ambiguous: str = "auto",
) -> Aligned:
    """Keep the new loci that the reference has, and put its frequencies in the order of their alleles.

    Args:
        known, p: The reference's loci and frequencies.
        set_aside: The rows of `known` that did not shape the fit, and so must not shape a projection.
    """
    shared = share_loci(g, known, set_aside, ambiguous)
    g = shared.g
    called = find_called(g, threads)
    frequencies = _matched_frequencies(p, shared.columns, len(known))
    calls, frequencies = _with_other_alleles(g.calls, frequencies)
    if calls.n_alleles().max() == 2:
        # For biallelic data, P has only the counted allele, which is the second.
        frequencies = frequencies[:, 1::2]
    return Aligned(replace(g, calls=calls), called, frequencies, shared.matched, shared.notes, shared)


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
