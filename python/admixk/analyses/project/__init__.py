"""The ancestry of new individuals, on frequencies that were fitted before."""

from dataclasses import replace
from os import PathLike

import numpy as np
import polars as pl

from admixk import _core
from admixk.analyses.alignment import align
from admixk.analyses.assign import ALPHA
from admixk.analyses.project.reference import Reference, find_reference
from admixk.analyses.project.result import Projection
from admixk.arguments import check_threads, number, whole_number
from admixk.arrays import Floats
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled
from admixk.data.identity import find_by_sketches
from admixk.data.matching import NOT_FOUND, Shared, share_loci
from admixk.errors import counted, listing
from admixk.io.dataset import even_frequencies
from admixk.models.call_errors import error_notes
from admixk.models.folds import lay_out
from admixk.models.misfit import misfits
from admixk.models.projection import corrected, is_fitted, projected, projection_job
from admixk.models.runs import SHRINK, Fits, Optimiser, Score
from admixk.notes import Note, sentences, warn
from admixk.results.result import Result
from admixk.work import Part


def project(
    g: Genotypes,
    reference: Result | str | PathLike[str],
    k: int | None = None,
    *,
    loci: str | PathLike[str] | None = None,
    counted_allele: str | None = None,
    ambiguous: str = "auto",
    alpha: float = ALPHA,
    keep_failed: bool = False,
    threads: int | None = None,
) -> Projection:
    """Estimate ancestry on a reference's frequencies.

    On a result, each new individual is fitted as one more member of it would have been, so that its ancestry
    is on the scale of the fitted ones. Those are known by their calls, and are not corrected. A `.P` file
    does not say how many individuals it came from, so its frequencies are taken as exact, as in ADMIXTURE.

    Each individual is tested against its mixture of the clusters, and flagged if that does not explain it.

    Loci are matched by id, and their alleles by name, in whatever order and on either strand. Where
    strands differ, A/T and C/G loci are left out, because a change of strand looks like a swap. Loci that
    ANGSD named are matched to others by position. Either side may be genotype likelihoods.

    Args:
        reference: A result, its folder, or a `.P` file of ADMIXTURE's or fastmixture's.
            NGSadmix's `.fopt.gz` will do too, if it has a row for each of the new data's loci.
        k: Which of the reference's fits. By default the recommended one.
        loci: For a .P file, the .bim that it was fitted to.
            Without it, the file must have the new data's loci and counted alleles, in their order.
        counted_allele: For a .P file, whose frequency it has: A1 (the .bim's fifth column) or A2.
            It is needed only where neither the file nor the new data show it.
        ambiguous: For A/T and C/G SNPs, whose alleles cannot show their strand: auto, keep or drop.
        alpha: An individual is flagged as unexplained if its p-value is at most this.
        keep_failed: Whether to use VCF records that failed FILTER.
    """
    threads = check_threads(threads)
    alpha = number("alpha", alpha, 0, 1)
    g = qc(g, keep_failed=keep_failed)
    k = None if k is None else whole_number("K", k, 1, _core.MAX_K)
    known = find_reference(g, reference, k, loci, counted_allele, threads)
    shared = share_loci(g, known.loci, known.set_aside, ambiguous)
    called = find_called(shared.g, threads)
    new, p = align(shared, known.p, len(known.loci), threads)
    q = projected(new.calls, p, threads)
    if known.is_corrected:
        rows = find_by_sketches(shared, known.sketches, known.fitted_rows, known.namesakes, threads)
        # Fitted individuals shaped the frequencies, so they need no correction.
        is_new = (rows == NOT_FOUND) & ~is_fitted(q, known.q, known.p.shape[1])
        q = corrected(new.calls, q, is_new, known.q, p, threads, known.copies)
    notes = [*map(warn, known.notes + shared.notes), *note_uncalled(g, called)]
    test, miscalls = _test(shared, q, known, alpha, threads)
    notes += map(warn, error_notes(test["individual"], miscalls, np.empty(0)))
    if flagged := test.filter("unexplained")["individual"].to_list():
        tested = counted(test["p_value"].count(), "individual")
        text = (
            f"No cluster, nor any mixture of them, explains {len(flagged):,} of {tested} (p <= {alpha:g}):"
            f" {listing(flagged)}. The ancestry of such an individual is only the nearest that the reference"
            " has."
        )
        notes.append(warn(Note("unexplained", text)))
    return Projection(
        q=q,
        individuals=g.individuals,
        loci=shared.matched,
        name=g.name,
        notes=sentences(notes),
        test=test,
        alpha=alpha,
        reference=known.name,
        is_corrected=known.is_corrected,
        style=known.style,
    )


def _test(
    shared: Shared, q: Floats, reference: Reference, alpha: float, threads: int
) -> tuple[pl.DataFrame, Floats]:
    copies = reference.copies
    if copies is None:
        # Older folders and .P files do not record it, so the new data's ploidy stands in.
        n_genotypes, n_copies = shared.g.calls.individual_totals(threads).sum(axis=0)
        copies = n_copies / n_genotypes
    was_fitted = np.isfinite(reference.q[:, 0])
    fitted = reference.q[was_fitted], np.broadcast_to(copies, len(was_fitted))[was_fitted]
    found = misfits(shared, q, reference.loci, reference.p, fitted, reference.member_fit, threads)
    values = {"p_value": found.p_values, "excess": found.excess, "inbreeding": found.inbreeding}
    table = shared.g.individuals.select("individual").hstack(pl.DataFrame(values, nan_to_null=True))
    return table.insert_column(2, (table["p_value"] <= alpha).alias("unexplained")), found.miscalls


def held_out_likelihood(g: Genotypes, result: Result, k: int, threads: int | None) -> float:
    """Per genotype: ancestry is projected from half of each individual's blocks, and the rest are scored."""
    threads = check_threads(threads)
    g = qc(g)
    known = find_reference(g, result, k, None)
    shared = share_loci(g, known.loci, known.set_aside)
    find_called(shared.g, threads)
    new, p = align(shared, known.p, len(known.loci), threads)
    # Pseudo-counts keep an allele that the fitted individuals happened to lack from ruling the score.
    doubt = SHRINK / (SHRINK + np.nansum(known.q, axis=0)[:, None])
    p = (1 - doubt) * p + doubt * even_frequencies(new.calls)
    calls, job = projection_job(new.calls, p, threads)
    layout = lay_out(replace(new, calls=calls), 2, "blocks", 1)
    parts: dict[int, Part] = {}
    halves = [replace(job, role="fold", number=number) for number in (1, 2)]
    Fits(layout, Optimiser(fold_tolerance=0, shrink=0)).perform(calls, halves, threads, 1, parts.__setitem__)
    scores = [Score(*parts[half]["hidden"]) for half in range(2)]
    return sum(score.log_likelihood for score in scores) / sum(score.genotypes for score in scores)
