"""Which allele a `.P` file counts. With the wrong one, a projection is wrong and yet looks ordinary."""

import numpy as np
import polars as pl

from admixk.arguments import one_of
from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError
from admixk.io.matrices import ADMIXTURE, COUNTED_ALLELES, FrequencyFile
from admixk.models.projection import projection_job
from admixk.models.runs import Optimiser, run_jobs
from admixk.notes import Note
from admixk.results.alignment import match_frequencies

# A judgement: so many loci and individuals show the allele as well as all would, in under a second.
SAMPLED_LOCI = 5000
SAMPLED_INDIVIDUALS = 50
# A judgement: frequencies stay this far from 0 and 1, so that no chance absence from a cluster decides.
MIN_FREQUENCY = 0.01
# One allele must lead in log-likelihood by the first, which chance hardly gives, plus the second for each
# genotype, which allows for new individuals that the reference describes badly. Both are judgements.
MIN_LEAD = 10
MIN_LEAD_PER_GENOTYPE = 0.02
REMEDY = (
    "Give --counted-allele (counted_allele= in Python): A1 for the fifth column of the .bim, as fastmixture2"
    " counts, or A2 for the sixth, as ADMIXTURE does."
)


def orient(
    g: Genotypes,
    file: FrequencyFile,
    loci: pl.DataFrame,
    counted_allele: str | None,
    has_bim: bool,
    threads: int | None,
) -> tuple[Floats, list[Note]]:
    """The frequencies of the second allele of each of `loci`, which in a `.bim` is A2.

    Args:
        has_bim: Whether `loci` have their alleles in the order of a `.bim`.
    """
    notes: list[Note] = []
    if counted_allele is not None:
        allele = one_of("counted_allele", str(counted_allele).upper(), ["A1", "A2"])
    else:
        # Without a .bim, ADMIXTURE's file is promised to count what the new data do. No other is.
        program = file.program if has_bim or file.program == ADMIXTURE else None
        allele = _settle(file, program, _likelier_allele(g, loci, file.p, threads))
        if program != ADMIXTURE:
            notes.append(_note_counted_allele(file, allele, program))
    return 1 - file.p if allele == "A1" else file.p, notes


def _note_counted_allele(file: FrequencyFile, allele: str, program: str | None) -> Note:
    column = "fifth" if allele == "A1" else "sixth"
    reason = f"{program} writes them" if program else "the new genotypes fit far better so"
    return Note(
        "counted_allele_found",
        f"{file.path} was read as frequencies of {allele}, the .bim's {column} column, as {reason}."
        " --counted-allele overrides that.",
    )


def _settle(file: FrequencyFile, program: str | None, likelier: str | None) -> str:
    if program is None:
        if likelier is None:
            raise AdmixkError(
                f"Neither {file.path} nor the new genotypes show which allele it counts. {REMEDY}"
            )
        return likelier
    if likelier not in (None, COUNTED_ALLELES[program]):
        raise AdmixkError(
            f"The alleles look swapped: {file.path} seems to be {program}'s, but the new genotypes fit the"
            f" other allele far better. Check that --loci is the .bim that it was fitted to. {REMEDY}"
        )
    return COUNTED_ALLELES[program]


def _likelier_allele(g: Genotypes, loci: pl.DataFrame, p: Floats, threads: int | None) -> str | None:
    """The allele under which the new genotypes are far likelier, if either is.

    Mean frequencies would not show it where markers were chosen to differ between clusters.
    """
    found = match_frequencies(g, loci, p, (), threads)
    calls = found.g.calls
    n_alleles = calls.n_alleles()
    snps = _spread(np.flatnonzero(n_alleles == 2).tolist(), SAMPLED_LOCI)
    individuals = _spread(np.flatnonzero(found.called).tolist(), SAMPLED_INDIVIDUALS)
    if not snps or not individuals:
        return None
    columns = snps if n_alleles.max() == 2 else np.cumsum(n_alleles)[snps] - 1
    as_written = found.p[:, columns].clip(MIN_FREQUENCY, 1 - MIN_FREQUENCY)
    calls = calls.select_loci(snps).select_individuals(individuals, threads)
    scores = []
    for frequencies in (as_written, 1 - as_written):
        padded, job = projection_job(calls, np.ascontiguousarray(frequencies), threads)
        (run,) = run_jobs(padded, [job], Optimiser(), threads)
        scores.append(run.fitted)
    # A few individuals are fitted as several copies, which are no more evidence.
    share = calls.n_individuals / padded.n_individuals
    lead = share * (scores[0].log_likelihood - scores[1].log_likelihood)
    if abs(lead) < MIN_LEAD + MIN_LEAD_PER_GENOTYPE * share * scores[0].genotypes:
        return None
    return "A2" if lead > 0 else "A1"


def _spread(items: list[int], most: int) -> list[int]:
    """At most so many of the items, evenly spaced."""
    return items[:: len(items) // most + 1]
