"""A sweep over K: the screen and the answer, then several starts and cross-validation folds at each K."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk.arguments import check_seed, check_threads, whole_number
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, require_genotypes
from admixk.data.haploids import for_inbreeding
from admixk.data.low_depth import note_one_copy
from admixk.errors import LOGGER, counted, listing
from admixk.judging import fitted_range
from admixk.judging.criteria import measure
from admixk.judging.criteria.criterion import Findings, Inputs
from admixk.models import bootstrap
from admixk.models.fit import Fit, Labels, fit_of_run
from admixk.models.folds import DEFAULT_FOLDS, DEFAULT_HOLDOUT, MAX_FOLDS, lay_out
from admixk.models.misfit import member_fits
from admixk.models.priors import note_many_migrants
from admixk.models.runs import Job, Optimiser, count_triples, run_jobs
from admixk.notes import Note, warn
from admixk.output import folder, wording
from admixk.output.drawer import Drawings
from admixk.output.folder.tables import inputs_of
from admixk.output.folder.writer import Folder
from admixk.results import clusters
from admixk.results.answer import Answer
from admixk.work import Runner
from admixk.work.executors import Workers, connect
from admixk.work.progress import Progress, is_run
from admixk.workflows.plan import Init, Plan, Prepared, Request, describe, prepare
from admixk.workflows.result import SweepResult
from admixk.workflows.runs import Collector, Runs, ancestries, best_without_p, collect

if TYPE_CHECKING:
    from admixk.judging.assessment import Assessment


def sweep(
    g: Genotypes,
    k: int | Iterable[int] | None = None,
    *,
    starts: int = 5,
    folds: int | ArrayLike | None = None,
    seed: int = Optimiser.seed,
    threads: int | None = None,
    screen: bool = True,
    criteria: str | Iterable[str] | None = None,
    diagnose: bool = False,
    holdout: str = DEFAULT_HOLDOUT,
    shrink: float = Optimiser.shrink,
    method: str = Optimiser.method,
    iterations: int | None = None,
    tolerance: float = Optimiser.tolerance,
    fold_tolerance: float = Optimiser.fold_tolerance,
    precision: str = Optimiser.precision,
    init: Init | None = None,
    supervised: Labels | None = None,
    bootstrap: int = 0,
    keep_failed: bool = False,
    find_relatives: bool = True,
    progress: Callable[[int, int], object] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    report: bool = True,
    executor: Executor | str | None = None,
    memory: float | None = None,
    **options: Any,
) -> SweepResult:
    """Screen the genotypes, judge K and the verdict, and fit and cross-validate each K.

    Args:
        g: The genotypes.
        k: The values of K. By default from 1 to two beyond the answer and its levels, and at least to 5.
        starts: Fits per K, each from another start.
        folds: Cross-validation folds, or 0 for none. By default five, of which large data get one.
            It may also be an individuals x loci array of fold numbers from 1.
        seed: The same seed gives the same result at any number of threads.
            Nor do the other values of K change a bit of it.
        threads: By default, one per available core.
            With an executor, also those of each run.
        screen: Keep relatives, outgroups, low depth and outlier loci from shaping the clusters.
            `result.set_aside` lists them. All but outgroups still get ancestry or frequencies. A supervised
            sweep is never screened.
        criteria: Costly criteria to add, or all.
            They are "dic", "ln_pd" and "delta_k_ln_pd", which share their chains, "dirichlet_process",
            "baps" and "regularisation".
        diagnose: Add further evidence on the verdict: residuals, stability and the spatial models.
            It is that of `admixk.diagnose`. The verdict is in `result.answer` either way.
        holdout: What a fold hides. Linkage fools entries, and the last two are the strictest.
            "blocks" hides long runs of an individual's adjacent loci. "entries" hides single calls, the
            classical scheme. "chromosomes" hides whole chromosomes of each individual. "individuals" fits
            the frequencies without some, estimates their ancestry from half their blocks, and scores the
            other half.
        shrink: Pseudo-counts per allele in the folds' fits.
            A locus's alleles share them in proportion to their pooled frequencies.
            Full-data fits get none.
        method: The optimiser.
            It is "newton", or "em" for textbook EM.
        iterations: The cap for newton, or the exact number of steps for em.
            By default the cap is 2,000, and EM runs until it converges, or for 20,000 steps.
        tolerance: The gain in log-likelihood per genotype below which a fit has converged.
        fold_tolerance: The same for a fold, per individual and allele frequency; 0 means as for a start.
            It also ends the starts at a K that is plainly too large.
        precision: The optimiser's arithmetic.
            It is "float32" or "float64". Scores are always float64.
        init: A function of (K, "start" or "fold", number from 1) that returns `(q0, p0)`. Like an array
            of folds, they cover every individual and locus, whatever the screen sets aside.
        supervised: A column of the sample sheet, or a .pop file, with known clusters. It sets K.
            It may also be a label for each individual, as for `fit`. There is then one start.
        bootstrap: Replicates for standard errors of ancestry at the recommended K.
            ADMIXTURE makes 200.
        keep_failed: Whether to use VCF records that failed FILTER. Arrays in `folds` and `init`
            cover only the loci that are used.
        find_relatives: Whether to look for duplicates and close relatives even without the screen.
        progress: Called with (finished runs and chains, all of them), on the calling thread.
        out: The result folder. The same command resumes in it, and one with more or other K adds to it.
            Each run is stored there as it ends.
        overwrite: Replace a different result in the output folder.
        report: Whether to write `report.html` there.
        executor: The address of a Dask scheduler, whose workers then make the runs.
            It may also be any `concurrent.futures.Executor`, such as Dask's `client.get_executor()`.
        memory: The gigabytes that may be used. By default, what is free within any limits.
        **options: The criteria's settings, such as `inbreeding=True`. `admixk.Options` lists them. With
            `admixture`, `frequencies`, `inbreeding`, `usepopinfo` or `locprior`, the ancestry is the
            sampler's posterior mean.
    """
    if options.get("inbreeding"):
        g = for_inbreeding(require_genotypes(g))
    return _carry_out(Request.of(locals(), judges=True))


def fit_only(
    g: Genotypes,
    k: int | None,
    *,
    out: str | PathLike[str] | None = None,
    starts: int = 1,
    bootstrap: int = 0,
    **settings: Any,
) -> SweepResult:
    """One K, with a sweep's starts, folder, workers and bootstrap. Nothing is screened or judged.

    Args:
        out: The result folder. A fit at another K adds to it.
            The result then has the folder's other K too.
        starts: Fits to make, of which the best is kept.
        bootstrap: Replicates for standard errors of ancestry, such as 200.
        **settings: Those of `sweep`. By default there are no folds and no report.
    """
    defaults = (sweep.__kwdefaults__ or {}) | {"folds": 0, "report": False, "options": {}}
    settings |= {"out": out, "starts": starts, "bootstrap": bootstrap}
    return _carry_out(Request.of(defaults | settings | {"g": g, "k": k}, judges=False))


def fold_numbers(
    g: Genotypes,
    folds: int = DEFAULT_FOLDS,
    *,
    holdout: str = DEFAULT_HOLDOUT,
    seed: int = Optimiser.seed,
    screen: bool = True,
    threads: int | None = None,
) -> NDArray[np.uint8]:
    """The fold, from 1, that hides each (individual, locus) in a `sweep` with these settings.

    What the screen sets aside is in no fold. It has numbers all the same, so that the array can be given as
    `folds`.
    """
    folds = whole_number("folds", folds, 2, MAX_FOLDS)
    seed = check_seed(seed)
    g = qc(g)
    numbers = _numbers(g, folds, holdout, seed)
    if screen:
        from admixk.judging.assessment import assess

        threads = check_threads(threads)
        found = assess(g, find_called(g, threads), screen=True, find_relatives=False, threads=threads)
        if subset := found.subset(g):
            numbers[np.ix_(subset.rows, subset.loci)] = _numbers(
                subset.take(g, threads), folds, holdout, seed
            )
    return numbers


def _numbers(g: Genotypes, folds: int, holdout: str, seed: int) -> NDArray[np.uint8]:
    layout = lay_out(g, folds, holdout, seed)
    assert layout is not None
    return layout.folds().numbers() + np.uint8(1)


def _carry_out(request: Request) -> SweepResult:
    """The checks go from the cheapest to the dearest, so that a mistake is refused at once."""
    plan = Plan.of(request)
    resources, saving = request.resources, request.saving
    plan.workload().require_memory(plan.threads, resources.memory, resources.executor is not None)
    called = find_called(plan.g, plan.threads)
    source = describe(plan.g, called, plan.threads)
    with ExitStack() as stack:
        held = None
        if saving.out is not None:
            held = stack.enter_context(folder.hold(Path(saving.out), saving.overwrite))
            # The default saves folds, but never at the cost of those that the folder has.
            if plan.n_scored_folds < plan.n_folds == held.scored_folds():
                plan = Plan.of(replace(request, design=replace(request.design, folds=plan.n_folds)))
            if not plan.is_open and (ks := held.joined_range(plan.provenance(source))) != plan.ks:
                plan = plan.with_range(ks)
            held.check(plan.provenance(source), plan.steps, may_widen=plan.is_open)
        executor = stack.enter_context(connect(resources.executor))
        work = prepare(plan, called, source)
        runner = _start(work, held, executor, stack)
        return _conclude(compute(work, runner), work, held)


def _start(work: Prepared, held: Folder | None, executor: Executor | None, stack: ExitStack) -> Runner:
    """A runner with the workers and the folder's store. The folder is unfinished from here on."""
    plan = work.plan
    calls = work.fitted.calls
    efforts = plan.workload().efforts()
    runner = Runner(
        calls, plan.threads, work.at_once, Progress(efforts, plan.request.resources.progress), work.identity
    )
    if executor:
        # Unless told, a worker goes by its own cores.
        threads = plan.request.resources.threads and plan.threads
        workers = Workers(
            executor, calls, work.provenance.source.fitted_checksum or calls.checksum(), threads
        )
        runner.workers = stack.enter_context(closing(workers))
    if held:
        held.claim(work.provenance)
        runner.store = held.store
        runner.expect = held.expect
        tasks: dict[str, str | None] = dict.fromkeys(filter(is_run, efforts))
        tasks |= {job.name: runner.file(job.name, work.stage.basis(job)) for job in work.jobs}
        stack.enter_context(held.making(tasks, plan.steps, inputs_of(plan.g, work.set_aside, work.subset)))
    return runner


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
            notes.append(warn(note_one_copy("The sampler, whose ancestry is shown,")))
    elif plan.has_other_model:
        reason = "it did not run (see the choice dic)" if plan.shows_posterior else "it takes no labels"
        text = f"The ancestry is that of maximum likelihood, not of the sampler's model, because {reason}."
        notes.append(warn(Note("sampler_not_shown", text)))
    notes += map(warn, note_many_migrants(result.tables.get("migrants")))
    result = replace(result, fst=clusters.fst(fitted, result.fits, plan.threads))
    member_fit = member_fits(fitted, result.fits.values(), plan.threads)
    result = replace(result, provenance=replace(result.provenance, member_fit=member_fit))
    if work.subset:
        from admixk.results.extension import extend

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
        from admixk.workflows import describing

        tables, table_notes = describing.describe(plan.g, result, plan.optimiser.seed, plan.threads)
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
        answer=fitted_range.among(assessment.answer, result.fits),
        set_aside=assessment.set_aside,
        relatives=assessment.relatives,
        merged_groups=fitted_range.find_merged(assessment, result.fits),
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
    found = bootstrap.refit(runner, plan.g, fit, plan.bootstrap, plan.optimiser.seed, None)
    return result.ancestry(fit.k).select(
        pl.lit(fit.k, pl.Int64).alias("k"),
        *("individual", "cluster", "proportion"),
        se=pl.Series(found.se.ravel(), nan_to_null=True),
        bias=pl.Series(found.bias.ravel(), nan_to_null=True),
    )


def _note_capped(runs: Runs) -> list[Note]:
    ks = [job.k for job, run in runs if not run.converged]
    if not ks:
        return []
    where = listing(sorted(set(ks)))
    text = f"{counted(len(ks), 'run')} stopped at the cap of iterations, unconverged (K = {where})."
    return [warn(Note("runs_capped", text))]


def _note_instruction_sets(runner: Runner) -> list[Note]:
    used = sorted(runner.instruction_sets)
    if len(used) <= 1:
        return []
    text = f"Runs were made on different kinds of CPU ({listing(used)}), so their last digits vary."
    return [warn(Note("mixed_processors", text))]


def _conclude(result: SweepResult, work: Prepared, held: Folder | None) -> SweepResult:
    """Add the diagnosis and the report, and save.

    A folder's first result is saved before those two, so that it is there whatever stops them. An earlier
    result is replaced only after them, so that its own diagnosis and report are not lost.
    """
    plan = work.plan
    assessment = work.assessment
    result = held.styled(result) if held else result
    drawings = Drawings(result) if held and plan.request.saving.report else None
    is_first = held and not held.has_result
    if held and is_first:
        held.write(result)
    if assessment and plan.diagnoses:
        from admixk.workflows.diagnose import gather

        LOGGER.info("Gathering further evidence on clusters and gradients.")
        found = held.known_diagnosis(result.answer) if held else None
        found = found or gather(plan.g, result, assessment, refit=True, threads=plan.threads)
        result = replace(result, diagnosis=found)
    if drawings:
        drawings.add_diagnosis(result)
    if held and is_first and result.diagnosis:
        held.add_diagnosis(result)
    page = drawings and drawings.page(result)
    if held and not is_first:
        held.write(result)
    if held and page:
        held.add_report(page)
    return result
