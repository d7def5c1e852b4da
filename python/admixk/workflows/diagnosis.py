"""The diagnosis of a sweep: its verdict in words, with the evidence by which to check it."""

from dataclasses import replace

from admixk.arguments import check_threads
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, require_genotypes
from admixk.errors import AdmixkError
from admixk.io.columns import COORDINATES
from admixk.io.formats.vcf import own_calls
from admixk.judging.assessment import Assessment, assess
from admixk.judging.diagnosis import gather_evidence
from admixk.notes import sentences, warn_all
from admixk.output import wording
from admixk.results.answer import Diagnosis
from admixk.workflows.result import SweepResult


def diagnose(
    g: Genotypes, result: SweepResult, *, refit: bool = True, threads: int | None = None
) -> Diagnosis:
    """Say whether the genotypes hold clusters, a gradient, both or neither, and give the evidence.

    The verdict is that of `result.answer`, unless `g` has other coordinates. It works without them, and
    better with `longitude` and `latitude`, or `x` and `y`, among the columns of the individuals. Coordinates
    that cannot be used get a note, and are left out.

    Args:
        g: The genotypes that were swept. They are screened as the sweep screened them.
        refit: Whether to add the evidence that needs further fits: stability, conStruct and SpaceMix.
            It takes most of the time, and does not change the verdict.
    """
    threads, g = check_threads(threads), _matching(g, result)
    screen = result.provenance.settings.screen
    assessment = assess(g, find_called(g, threads), screen=screen, find_relatives=False, threads=threads)
    warn_all(assessment.notes)
    return gather(g, result, assessment, refit=refit, threads=threads)


def gather(
    g: Genotypes, result: SweepResult, assessment: Assessment, *, refit: bool, threads: int
) -> Diagnosis:
    """The diagnosis of genotypes that were already judged."""
    answer = assessment.answer.among(result.fits)
    evidence, notes = gather_evidence(g, result, answer, assessment, refit=refit, threads=threads)
    notes = [*assessment.notes, *warn_all(notes)]
    explanation = wording.explanation(replace(result, answer=answer))
    return Diagnosis(answer.verdict or "unclear", explanation, evidence, sentences(notes))


def _matching(g: Genotypes, result: SweepResult) -> Genotypes:
    """The genotypes as they were swept, with the populations of its `by`, and its coordinates if need be."""
    if not isinstance(result, SweepResult):
        raise AdmixkError(f"diagnose needs the result of admixk.sweep, not {type(result).__name__}.")
    result.require_tables("be diagnosed")
    g = qc(g, keep_failed=require_genotypes(g).n_loci == len(result.loci))
    source = result.provenance.source
    needs_calls = g.has_likelihoods and not source.has_likelihoods
    if needs_calls:
        g = own_calls(g, "the diagnosis of a sweep of calls")
    if g.calls.checksum() != source.checksum:
        remedy = " The sweep was of calls: read a VCF with likelihoods=False." if needs_calls else ""
        raise AdmixkError(
            f"These are not the genotypes that were swept. Give the same ones, with the same filters.{remedy}"
        )
    has_places = any(name in g.individuals for name in COORDINATES)
    if not has_places:
        return replace(g, individuals=result.individuals)
    if result.provenance.settings.by is None:
        return g
    return replace(g, individuals=g.individuals.with_columns(result.individuals["population"]))
