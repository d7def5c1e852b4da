"""The fitted frequencies that new individuals are projected on, from a result or a `.P` file.

Such a file does not say which allele it counts. With the wrong one, a projection is wrong and looks ordinary.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from admixk.analyses import open_sweep
from admixk.analyses.alignment import match_frequencies
from admixk.arguments import one_of
from admixk.arrays import Floats, Indices, Sketches, evenly_spaced
from admixk.data.genotypes import Genotypes, find_called
from admixk.data.identity import rows_of_ids
from admixk.data.matching import NOT_FOUND, check_names, share_loci
from admixk.errors import AdmixkError, counted
from admixk.io.formats.plink import read_bim
from admixk.io.matrices import ADMIXTURE, COUNTED_ALLELES, FrequencyFile, read_frequencies, read_matrix
from admixk.io.text.rows import Source
from admixk.models.misfit import MemberFit
from admixk.models.projection import Copies, projection_job
from admixk.models.runs import Optimiser, run_jobs
from admixk.notes import Note
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

# The individuals behind each cluster of a .P file that came alone. Few panels have fewer, and
# with more the test of fit only loses power.
ASSUMED_CLUSTER_SIZE = 20

# So many loci and individuals show the allele as well as all would, in under a second.
SAMPLED_LOCI = 5000
SAMPLED_INDIVIDUALS = 50
# Frequencies stay this far from 0 and 1, so that no chance absence from a cluster decides.
MIN_FREQUENCY = 0.01
# One allele must lead in log-likelihood by the first, which chance hardly gives, plus the second for each
# genotype, which allows for new individuals that the reference describes badly.
MIN_LEAD = 10
MIN_LEAD_PER_GENOTYPE = 0.02
REMEDY = (
    "Give --counted-allele (counted_allele= in Python): A1 for the fifth column of the .bim, as fastmixture2"
    " counts, or A2 for the sixth, as ADMIXTURE does."
)


@dataclass(frozen=True, eq=False)
class Reference:
    """The frequencies to project on, and their loci.

    Attributes:
        set_aside: The rows of `loci` that did not shape the fit.
        is_corrected: Whether projections get a correction for the noise in `p`.
        q: The ancestry of the individuals that shaped the fit. For a `.P` file it may be assumed.
        copies: Their `copies_per_genotype`, if it was recorded.
        sketches, fitted_rows: A result's sketches, and those individuals' rows in them.
        namesakes: For each new individual, the row there that has its id, or `NOT_FOUND`.
    """

    name: str
    loci: pl.DataFrame
    p: Floats
    q: Floats
    notes: list[Note]
    set_aside: set[int] = field(default_factory=set)
    is_corrected: bool = False
    sketches: Sketches | None = None
    fitted_rows: Indices = field(default_factory=lambda: np.arange(0))
    namesakes: Indices = field(default_factory=lambda: np.arange(0))
    copies: Copies | None = None
    member_fit: MemberFit | None = None
    style: ClusterStyle = field(default_factory=ClusterStyle)


def find_reference(
    g: Genotypes,
    reference: Result | str | PathLike[str],
    k: int | None,
    loci: str | PathLike[str] | None,
    counted_allele: str | None = None,
    threads: int | None = None,
) -> Reference:
    if not isinstance(reference, Result | str | PathLike):
        raise AdmixkError(
            "The reference must be a result, its folder, or a .P file. For one K, use sweep(g, [k])."
        )
    if isinstance(reference, Result) or Path(reference).is_dir():
        result = reference if isinstance(reference, Result) else open_sweep(reference)
        if loci is not None:
            raise AdmixkError(
                "A result names its own loci. Give --loci (loci= in Python) only with a .P file."
            )
        if counted_allele is not None:
            raise AdmixkError("A result names its own alleles. Give --counted-allele only with a .P file.")
        return _of_result(g, result, k)
    file = read_frequencies(Path(reference))
    known, notes = _loci_of_file(g, file, k, loci)
    has_bim = loci is not None or file.loci is not None or g.layout == "PLINK bed"
    p, allele_notes = _orient(g, file, known, counted_allele, has_bim, threads)
    q, size_notes = _ancestry_beside(file)
    return Reference(file.path.name, known, p, q, notes + allele_notes + size_notes)


def _of_result(g: Genotypes, result: Result, k: int | None) -> Reference:
    result.require_tables("be a reference")
    if result.loci.is_empty():
        raise AdmixkError("Imported runs have no frequencies. Give a .P file as the reference.")
    notes = check_names(g, result.loci, result.provenance.filters)
    if k is None:
        k, supported_k = result.recommended_k, result.answer.supported_k
        if k is None:
            raise AdmixkError("The reference recommends no K. Choose one of its own with -k (k= in Python).")
        if supported_k and k != supported_k:
            text = (
                f"The projection is on K = {k}, but the reference's genotypes support K = {supported_k},"
                " which it did not fit."
            )
            notes.append(Note("reference_lacks_k", text))
    fit = result.fit(k)
    ids = result.individuals["individual"]
    was_fitted = ~ids.is_in(result.set_aside.filter(kind="individual")["id"].implode()).to_numpy()
    loci = result.loci["locus"]
    is_set_aside = loci.is_in(result.set_aside.filter(kind="locus")["id"].implode()) & loci.is_unique()
    namesakes = rows_of_ids(g.individuals["individual"], ids)
    # An id counts only where a sketch could deny it.
    namesakes[~was_fitted[namesakes] | (result.sketches is None)] = NOT_FOUND
    return Reference(
        name=result.provenance.name,
        loci=result.loci,
        p=fit.p,
        q=fit.q[was_fitted],
        notes=notes,
        set_aside=set(is_set_aside.arg_true()),
        # A posterior mean has already shrunk the noise in the frequencies.
        is_corrected=result.shown_model != "posterior",
        sketches=result.sketches,
        fitted_rows=np.flatnonzero(was_fitted),
        namesakes=namesakes,
        copies=result.provenance.source.copies_per_genotype,
        member_fit=next((each for each in result.provenance.member_fit if each["k"] == k), None),
        style=result.style(k),
    )


def _loci_of_file(
    g: Genotypes, file: FrequencyFile, k: int | None, loci: str | PathLike[str] | None
) -> tuple[pl.DataFrame, list[Note]]:
    """Those that the file or its `.bim` names, or else the new data's."""
    reference = file.path
    p = file.p
    named = file.loci
    if named is None and loci is not None:
        named = read_bim(Path(loci))
    known = g.loci if named is None else named
    if known["alleles"].list.len().max() != 2:
        raise AdmixkError(
            f"{reference} is taken as a row for each locus, but some loci have more than two alleles. Give a"
            " result folder as the reference, or the .bim that the file was fitted to as --loci (loci= in"
            " Python)."
        )
    if p.shape[1] != len(known):
        raise AdmixkError(
            f"{reference} has {counted(p.shape[1], 'row')}, and {loci or 'the new data'}"
            f" {counted(len(known), 'locus', 'loci')}. Give the .bim that it was fitted to as --loci (loci="
            " in Python)."
        )
    if np.isnan(p).any():
        row = np.isnan(p).any(axis=0).argmax() + 1
        raise AdmixkError(
            f"{reference}: row {row:,} has a missing frequency. Use the file as it was written."
        )
    if k not in (None, len(p)):
        raise AdmixkError(f"{reference} has {len(p)} clusters, not {k}.")
    if named is not None:
        return named, check_names(g, named, ())
    text = (
        f"{reference} names no loci, so they were taken to be the new data's, in order. --loci checks that."
    )
    return known, [Note("reference_loci_unnamed", text)]


def _ancestry_beside(file: FrequencyFile) -> tuple[Floats, list[Note]]:
    """The ancestry that was written with a `.P` file, which shows how well each cluster is known."""
    k = len(file.p)
    path = Source(file.path).companion(".Q", ".qopt")
    # The projection itself does not need the file, so one that is absent or damaged is done without.
    with suppress(AdmixkError):
        q = read_matrix(path) if path.is_file() else np.empty((0, 0))
        if q.shape[1] == k and np.isfinite(q[:, 0]).any():
            return q, []
    assumed = np.repeat(np.eye(k), ASSUMED_CLUSTER_SIZE, axis=0)
    text = (
        f"No .Q file lies beside {file.path}, so the test of fit takes each cluster to come from"
        f" {ASSUMED_CLUSTER_SIZE} individuals. It flags too many if they were fewer, and too few if more."
    )
    return assumed, [Note("reference_size_assumed", text)]


def _orient(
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
            column = "fifth" if allele == "A1" else "sixth"
            reason = f"{program} writes them" if program else "the new genotypes fit far better so"
            text = (
                f"{file.path} was read as frequencies of {allele}, the .bim's {column} column, as {reason}."
                " --counted-allele overrides that."
            )
            notes.append(Note("counted_allele_found", text))
    return 1 - file.p if allele == "A1" else file.p, notes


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
    new, p = match_frequencies(share_loci(g, loci), p, len(loci))
    n_alleles = new.calls.n_alleles()
    snps, individuals = np.flatnonzero(n_alleles == 2), np.flatnonzero(find_called(new, threads))
    if len(snps) == 0:
        return None
    snps = snps[evenly_spaced(len(snps), SAMPLED_LOCI)]
    individuals = individuals[evenly_spaced(len(individuals), SAMPLED_INDIVIDUALS)]
    columns = snps if n_alleles.max() == 2 else np.cumsum(n_alleles)[snps] - 1
    as_written = p[:, columns].clip(MIN_FREQUENCY, 1 - MIN_FREQUENCY)
    calls = new.calls.select_loci(snps.tolist()).select_individuals(individuals.tolist(), threads)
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
