"""The genotypes that users hold, and which of their individuals have calls."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from admixk import _core
from admixk.data.haploids import settle_ploidy
from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import Dataset
from admixk.io.formats import arrays
from admixk.io.formats.vcf import own_calls
from admixk.io.samples import add_samples
from admixk.notes import Note, warn
from admixk.work.forking import protecting


@protecting("from_array", "alleles")
class Genotypes(Dataset):
    """Calls of individuals at loci. Make one with `admixk.read` or `Genotypes.from_array`.

    Attributes:
        individuals: A row per individual, in file order, with a unique id in `individual`.
        loci: A row per locus, in file order: `locus`, `contig`, `position`, `alleles` and, where
            there are two, `counted_allele`, whose frequency a fit reports.
        name: What result files are named after.
        source: The file that was read.
        layout: The format that was recognised.
        remarks: The `notes`, as records.
        filters: The steps of `admixk.qc` that were applied, with their counts.
        keeps_failed: Whether `admixk.qc` was told to keep the VCF records that failed FILTER.
        has_ids: False if the individuals were numbered for want of ids.
        truth: Only for simulated data.
        origin: Only for a VCF or BCF: how `admixk.qc` finds the calls' depths and qualities.
        has_dropout: Whether a VCF's likelihoods or depths showed that its calls miss some heterozygotes.
        stated_haploids: The ids of those given ploidy 1, whose calls the file writes with more copies.
        found_haploids: The ids of those read as haploid because they have no heterozygous call.
    """

    @staticmethod
    def from_array(
        counts: Any, *, samples: Any = None, ploidy: ArrayLike | None = None, likelihoods: bool = False
    ) -> "Genotypes":
        """Genotypes from data in memory.

        Args:
            counts: Individuals x loci copies of one allele, with -1 or NaN for a missing call, as
                an array or as a Polars or pandas frame, which may have columns of ids and the like.
                Or variants x samples x ploidy allele numbers, as scikit-allel and sgkit hold them.
            samples: A sample sheet, as a path or a data frame. If `counts` has ids it is joined by
                them, and otherwise it needs a row for each individual, in order.
            ploidy: For counts: one number (2 by default), or one for each individual. Without it,
                individuals with no heterozygous call are read as haploid, as in `admixk.read`.
            likelihoods: `counts` is individuals x loci x 3 genotype likelihoods of diploids, on any
                scale but not as logarithms. Three equal values, or three NaN, are a missing genotype.
        """
        if likelihoods:
            return complete(arrays.from_triples(counts, ploidy), samples)
        # The counts are read with any ploidy that is given, so it only remains not to look for haploids.
        return complete(arrays.from_memory(counts, ploidy), samples, None if ploidy is None else 2)

    def to_array(self) -> NDArray[np.int16]:
        """Individuals x loci copies of the counted allele, with -1 for a missing call.

        Individuals that were recognised as haploid have 0 or 2, as in the file, so that the array can be read
        again. Those that were stated to be haploid have 0 or 1. A VCF whose likelihoods were chosen by
        default is read again for its calls.
        """
        g = own_calls(self, "to_array")
        if g.has_likelihoods:
            raise AdmixkError(
                "These are genotype likelihoods, and calls made from them would lack heterozygotes at low"
                " depth. Use to_likelihoods(), or read a VCF's own calls with likelihoods=False."
            )
        if g.n_frequencies != g.n_loci:
            raise AdmixkError("Some loci have more than two alleles, so one count cannot hold a call.")
        counts = g.calls.allele_counts(0, g.n_loci)
        other_allele = counts[::2]
        counted_allele = counts[1::2]
        dosages = counted_allele.astype(np.int16)
        is_missing = (other_allele | counted_allele) == 0
        dosages[:, g.rows_of(g.found_haploids)] *= 2
        dosages[is_missing] = -1
        return dosages.T

    def to_likelihoods(self) -> NDArray[np.float32]:
        """Individuals x loci x 3: the likelihoods of 0, 1 and 2 copies of the counted allele.

        Each triple sums to one, so a missing genotype has three thirds.
        """
        if not self.has_likelihoods:
            raise AdmixkError("These are calls, not genotype likelihoods. Use to_array().")
        return _core.triples(self.calls).transpose(1, 0, 2)

    def __repr__(self) -> str:
        return f"Genotypes({self.name!r}: {self.n_individuals:,} individuals x {self.n_loci:,} loci)"


def complete(
    dataset: Dataset, samples: Any, ploidy: int | None = None, threads: int | None = None
) -> Genotypes:
    """What a reader found, with unique ids, the columns of any sample sheet, and one copy for haploids."""
    joined = settle_ploidy(add_samples(dataset, samples), ploidy, threads)
    return Genotypes(**{field.name: getattr(joined, field.name) for field in fields(joined)})


def require_genotypes(g: Genotypes) -> Genotypes:
    if not isinstance(g, Genotypes):
        raise AdmixkError(
            f"Genotypes are needed, not {type(g).__name__}. "
            "Make them with admixk.read(path) or admixk.Genotypes.from_array(counts)."
        )
    return g


def find_called(g: Genotypes, threads: int | None) -> NDArray[np.bool_]:
    """Which individuals have at least one call."""
    n_called, _ = require_genotypes(g).calls.individual_totals(threads).T
    called: NDArray[np.bool_] = n_called > 0
    if not called.any():
        raise AdmixkError(f"{g.source or 'The data'}: every call is missing, so there is nothing to fit.")
    return called


def note_uncalled(g: Genotypes, called: NDArray[np.bool_]) -> list[Note]:
    """Log and return a note that names the individuals without calls, if there are any."""
    ids = g.individuals["individual"].filter(~called).to_list()
    if not ids:
        return []
    text = f"No calls, so no ancestry, for {counted(len(ids), 'individual')}: {listing(ids)}."
    return [warn(Note("no_calls", text))]
