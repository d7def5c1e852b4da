"""The work of a sweep once it is planned: its runs, criteria, chains and bootstrap, and their result."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from admixk.judging import choosing
from admixk.judging.criteria import Findings, Inputs, measure
from admixk.models import resampling
from admixk.models.fitting import Fit, fit_of_run
from admixk.models.misfit import member_fits
from admixk.models.optimiser import Optimiser
from admixk.models.priors import note_many_migrants
from admixk.models.runs import Job, count_triples, run_jobs
from admixk.notes import Note, warn
from admixk.notes.models import MixedProcessors, OneCopyUsed, RunsCapped, SamplerNotShown
from admixk.output import wording
from admixk.results import clusters
from admixk.results.answers import Answer
from admixk.work import Runner
from admixk.workflows.collecting import Collector, Runs, ancestries, best_without_p, collect
from admixk.workflows.planning import Plan
from admixk.workflows.preparing import Prepared
from admixk.workflows.result import SweepResult

if TYPE_CHECKING:
    from admixk.judging.assessment import Assessment


def compute(work: Prepared, runner: Runner) -> SweepResult:
    """`runner` has the calls that are fitted. The result covers every individual and locus."""
    plan = work.plan
    fitted = work.fitted
    notes = [warn(note) for note in plan.prior.notes]
    runs = _complete_runs(work, runner)
    notes += _note_capped(runs)
    result = collect(fitted.individuals, fitted.loci, runs, _measure(work, runs, runner), work.provenance)
    if plan.shows_posterior and "posterior" in result.tables:
        result = _with_posterior_shown(result, work)
        if fitted.has_likelihoods:
            notes.append(warn(OneCopyUsed("The sampler, whose ancestry is shown,")))
    elif plan.has_other_model:
        notes.append(warn(SamplerNotShown(is_supervised=not plan.shows_posterior)))
    notes += map(warn, note_many_migrants(result.tables.get("migrants")))
    result = replace(result, fst=clusters.fst(fitted, result.fits, plan.threads))
    member_fit = member_fits(fitted, result.fits.values(), plan.threads)
    result = replace(result, provenance=replace(result.provenance, member_fit=member_fit))
    if work.subset:
        from admixk.results.extending import extend

        result = extend(result, plan.g, fitted, work.subset, plan.threads)
    result = _with_answer(result, work.assessment)
    if plan.bootstrap:
        # Plain fits that share a folder were each asked for, so each keeps its standard errors.
        ks = [result.recommended_k or 1] if work.assessment else plan.ks
        errors = pl.concat(_standard_errors(plan, result, k, runner) for k in ks)
        result = replace(result, tables=result.tables | {"standard_errors": errors})
    if result.answer.verdict in ("cline", "clusters_and_cline"):
        from admixk.workflows.migration import surface_for_sweep

        tables, surface_notes = surface_for_sweep(fitted, work.called, plan.threads)
        result = replace(result, tables=result.tables | tables)
        notes += surface_notes
    if work.assessment:
        from admixk.workflows.describing import describe

        tables, table_notes = describe(plan.g, result, plan.optimiser.seed, plan.threads)
        result = replace(result, tables=result.tables | tables)
        notes += table_notes
    notes += _note_instruction_sets(runner)
    provenance = replace(result.provenance, tables=list(result.tables), notes=result.provenance.notes + notes)
    result = replace(result, provenance=provenance)
    return replace(result, recommendation=wording.recommendation(result))


def _complete_runs(work: Prepared, runner: Runner) -> Runs:
    """Every start and fold. The store is left with only the frequencies that a later sweep could use."""
    collector = Collector()
    work.stage.complete(runner, work.jobs, collector.receive)
    for job in collector.outdone():
        runner.amend(work.stage, job, {"p": np.empty(0)})
    runs = collector.runs()
    # A damaged start that is made again on another kind of CPU may lose its lead.
    while lacking := best_without_p(runs):
        made = run_jobs(runner.calls, lacking, work.stage.optimiser.here(), runner.threads)
        again = dict(zip(lacking, made, strict=True))
        runs = [(job, again.get(job, run)) for job, run in runs]
    return runs


def _measure(work: Prepared, runs: Runs, runner: Runner) -> list[Findings]:
    if work.assessment is None:
        return []
    plan = work.plan
    starts = ancestries(runs, work.called)
    inputs = Inputs(
        work.fitted, work.called, work.assessment, starts, plan.options, plan.optimiser.seed, runner
    )
    return [measure(criterion, inputs) for criterion in plan.criteria]


def _with_answer(result: SweepResult, assessment: "Assessment | None") -> SweepResult:
    if assessment is None:
        # Plain fits that share a folder were not compared, so none of them is recommended.
        return replace(result, answer=Answer(max(result.fits) if len(result.fits) == 1 else None))
    return replace(
        result,
        answer=choosing.among(assessment.answer, result.fits),
        set_aside=assessment.set_aside,
        relatives=assessment.relatives,
        merged_groups=choosing.find_merged(assessment, result.fits),
    )


def _with_posterior_shown(result: SweepResult, work: Prepared) -> SweepResult:
    fits = {k: _posterior_fit(fit, result.posterior(k), work) for k, fit in result.fits.items()}
    return replace(result, fits=fits, provenance=replace(result.provenance, shown_model="posterior"))


def _posterior_fit(start: Fit, posterior: pl.DataFrame, work: Prepared) -> Fit:
    """The posterior mean of ancestry, with the frequencies that are likeliest for it."""
    k = start.k
    called = work.called
    q = np.full((len(called), k), 1 / k)
    q[called] = posterior.filter(parameter="ancestry")["mean"].to_numpy().reshape(-1, k)
    job = Job(k, "start", 1, (q, start.p), labelled=list(range(len(q))))
    (run,) = run_jobs(work.fitted.calls, [job], Optimiser(), work.plan.threads)
    fit = fit_of_run(job, run, called, start.labels, count_triples(work.fitted.calls))
    # The optimiser holds ancestry in single precision and off the bounds, so the mean itself is put back.
    return replace(fit, q=np.where(called[:, None], q, np.nan), labelled=None)


def _standard_errors(plan: Plan, result: SweepResult, k: int, runner: Runner) -> pl.DataFrame:
    fit = result.fit(k)
    found = resampling.refit(runner, plan.g, fit, plan.bootstrap, plan.optimiser.seed, None)
    return result.ancestry(fit.k).select(
        pl.lit(fit.k, pl.Int64).alias("k"),
        *("individual", "cluster", "proportion"),
        se=pl.Series(found.se.ravel(), nan_to_null=True),
        bias=pl.Series(found.bias.ravel(), nan_to_null=True),
    )


def _note_capped(runs: Runs) -> list[Note]:
    ks = [job.k for job, run in runs if not run.converged]
    return [warn(RunsCapped(ks))] if ks else []


def _note_instruction_sets(runner: Runner) -> list[Note]:
    used = sorted(runner.instruction_sets)
    return [warn(MixedProcessors(used))] if len(used) > 1 else []
