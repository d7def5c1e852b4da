"""A sweep over K: the screen and the answer, then several starts and cross-validation folds at each K."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import _core
from admixk.arguments import check_seed, check_threads, whole_number
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, require_genotypes
from admixk.data.haploids import for_inbreeding
from admixk.data.low_depth import note_one_copy
from admixk.errors import LOGGER, counted, listing
from admixk.judging.criteria import measure
from admixk.judging.criteria.criterion import Findings, Inputs
from admixk.judging.residuals import residual_tables
from admixk.models import bootstrap
from admixk.models.fit import Fit, Labels, fit_of_run
from admixk.models.folds import DEFAULT_FOLDS, DEFAULT_HOLDOUT, MAX_FOLDS, lay_out
from admixk.models.misfit import member_fits
from admixk.models.options import Options
from admixk.models.priors import note_many_migrants
from admixk.models.runs import Job, Optimiser, count_triples, run_jobs
from admixk.notes import Note, warn_all
from admixk.output import folder, wording
from admixk.output.drawer import Drawings
from admixk.output.folder.tables import inputs_of
from admixk.output.folder.writer import Folder
from admixk.results import clusters
from admixk.results.answer import SET_ASIDE, Answer
from admixk.results.divergence import uncalled_loci
from admixk.work.executors import connect
from admixk.work.runner import is_run
from admixk.workflows.plan import Init, Plan, Work, prepare, source_of
from admixk.workflows.result import Collector, Runs, SweepResult, ancestries, best_without_p, collect


def sweep(
    g: Genotypes,
    k: int | Iterable[int] | None = None,
    *,
    by: str | None = None,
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
        by: The sample sheet's column that is the population, in the answer and in all that is written.
            In a folder, another `by` keeps the fits and replaces the rest.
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
        diagnose: Add further evidence on the verdict: stability and the spatial models.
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
            It may also be a Dask `Client`, or any `concurrent.futures.Executor`.
        memory: The gigabytes that may be used. By default, what is free within any limits.
        **options: The criteria's settings, such as `inbreeding=True`. `admixk.Options` lists them. With
            `admixture`, `frequencies`, `inbreeding`, `usepopinfo` or `locprior`, the ancestry is the
            sampler's posterior mean.
    """
    if options.get("inbreeding"):
        g = for_inbreeding(require_genotypes(g))
    plan = Plan(
        g=g,
        k=k,
        optimiser=Optimiser(method, precision, iterations, tolerance, fold_tolerance, shrink, seed),
        options=Options.parse(options),
        by=by,
        starts=starts,
        folds=folds,
        holdout=holdout,
        init=init,
        supervised=supervised,
        bootstrap=bootstrap,
        keep_failed=keep_failed,
        judges=True,
        screen=screen,
        find_relatives=find_relatives,
        criteria=criteria,
        diagnose=diagnose,
        threads=threads,
        memory=memory,
        executor=executor,
        progress=progress,
        out=out,
        overwrite=overwrite,
        report=report,
    )
    return _carry_out(plan)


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
        **settings: The other fields of a `Plan`, and those of its `Optimiser`.
    """
    tuning = {each.name: settings.pop(each.name) for each in fields(Optimiser) if each.name in settings}
    settings |= {"out": out, "starts": starts, "bootstrap": bootstrap}
    return _carry_out(Plan(g=g, k=k, optimiser=Optimiser(**tuning), **settings))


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
        subset = found.subset
        if len(found.set_aside):
            numbers[np.ix_(subset.rows, subset.loci)] = _numbers(
                subset.take(g, threads), folds, holdout, seed
            )
    return numbers


def _numbers(g: Genotypes, folds: int, holdout: str, seed: int) -> NDArray[np.uint8]:
    layout = lay_out(g, folds, holdout, seed)
    assert layout is not None
    return layout.folds().numbers() + np.uint8(1)


def _carry_out(plan: Plan) -> SweepResult:
    """Prepare, compute and conclude. The checks go from the cheapest to the dearest, to refuse at once."""
    plan.workload().require_memory(plan.n_threads, plan.memory, plan.executor is not None)
    called = find_called(plan.g, plan.n_threads)
    source = source_of(plan.g, called, plan.n_threads)
    with ExitStack() as stack:
        held = None
        if plan.out is not None:
            held = stack.enter_context(folder.hold(Path(plan.out), plan.overwrite))
            # The default saves folds, but never at the cost of those that the folder has.
            if plan.n_scored_folds < plan.n_folds == held.scored_folds():
                plan.n_scored_folds = plan.n_folds
                plan.set_range(plan.ks)
            if not plan.is_open and (ks := held.joined_range(plan.provenance(source))) != plan.ks:
                plan.set_range(ks)
            held.check(plan.provenance(source), plan.steps, may_widen=plan.is_open)
        workers_for = None if plan.executor is None else stack.enter_context(connect(plan.executor))

        work = prepare(plan, called, source)
        if workers_for:
            checksum = work.provenance.source.fitted_checksum or source.checksum
            # Unless told, a worker goes by its own cores.
            workers = workers_for(work.g.calls, checksum, plan.threads and plan.n_threads)
            work.runner.workers = stack.enter_context(closing(workers))
        if held:
            stack.enter_context(_storing(plan, work, held))
        return _conclude(plan, work, _compute(plan, work), held)


def _storing(plan: Plan, work: Work, held: Folder) -> AbstractContextManager[None]:
    """Within this, the runs are stored in the folder, which is marked as unfinished."""
    held.claim(work.provenance)
    work.runner.store = held.store
    work.runner.expect = held.expect
    tasks: dict[str, str | None] = dict.fromkeys(filter(is_run, plan.workload().efforts()))
    tasks |= {job.name: work.runner.file(job.name, work.stage.basis(job)) for job in work.jobs}
    set_aside = work.assessment.set_aside if work.assessment else pl.DataFrame(schema=SET_ASIDE)
    return held.making(tasks, plan.steps, inputs_of(plan.g, set_aside, work.subset))


def _compute(plan: Plan, work: Work) -> SweepResult:
    """The runs and all that follows from them. The result covers every individual and locus."""
    threads = plan.n_threads
    notes = warn_all(plan.prior.notes)
    runs = _complete_runs(work)
    notes += warn_all(_note_capped(runs))
    result = collect(work.g.individuals, work.g.loci, runs, _measure(plan, work, runs), work.provenance)
    shows_posterior = plan.shows_posterior and "posterior" in result.tables
    if shows_posterior:
        fits = {k: _posterior_fit(fit, result.posterior(k), work) for k, fit in result.fits.items()}
        result = replace(result, fits=fits, provenance=replace(result.provenance, shown_model="posterior"))
    notes += warn_all(_note_model(plan, shows_posterior) + note_many_migrants(result.tables.get("migrants")))
    if plan.measures_clusters:
        provenance = replace(result.provenance, member_fit=member_fits(work.g, result.fits.values(), threads))
        result = replace(result, fst=clusters.fst(work.g, result.fits, threads), provenance=provenance)
    if work.subset:
        from admixk.results.extension import extend

        result = extend(result, plan.g, work.g, work.subset, threads)
    result = _with_answer(result, work)
    sketched = result.fit(result.recommended_k or max(result.fits))
    loci = work.subset.loci if work.subset else np.arange(plan.g.n_loci)
    result = replace(result, sketches=_core.sketch(plan.g.calls, loci, sketched.q, sketched.p, threads))

    tables = result.tables | (uncalled_loci(plan.g.calls, result, threads) if plan.measures_clusters else {})
    if plan.bootstrap:
        # Plain fits that share a folder were each asked for, so each keeps its standard errors.
        ks = [result.recommended_k or 1] if plan.judges else plan.ks
        tables["standard_errors"] = pl.concat(_standard_errors(plan, work, result, k) for k in ks)
    if result.answer.verdict in ("cline", "clusters_and_cline"):
        from admixk.analyses.migration import surface_for_sweep

        surface_tables, surface_notes = surface_for_sweep(work.g, work.called, threads)
        tables |= surface_tables
        notes += surface_notes
    if plan.judges:
        from admixk.analyses.populations import population_tables
        from admixk.models.pca.textbook import decompose

        pca = decompose(plan.g, threads)
        group_tables, group_notes = population_tables(plan.g, result, plan.optimiser.seed, threads)
        tables |= {"axes": pca.axes, "components": pca.components} | group_tables
        notes += pca.notes + group_notes
    if found := work.assessment:
        fit_tables, fit_notes = residual_tables(plan.g, result, found.subset.rows, found.sample_loci, threads)
        tables |= fit_tables
        notes += fit_notes
    notes += warn_all(_note_instruction_sets(sorted(work.runner.instruction_sets)))
    provenance = replace(result.provenance, tables=list(tables), notes=result.provenance.notes + notes)
    result = replace(result, tables=tables, provenance=provenance)
    return replace(result, recommendation=wording.recommendation(result))


def _complete_runs(work: Work) -> Runs:
    """Every start and fold. The store is left with only the frequencies that a later sweep could use."""
    runner = work.runner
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


def _measure(plan: Plan, work: Work, runs: Runs) -> list[Findings]:
    if work.assessment is None:
        return []
    starts = ancestries(runs, work.called)
    seed = plan.optimiser.seed
    inputs = Inputs(work.g, work.called, work.assessment, starts, plan.options, seed, work.runner)
    return [measure(criterion, inputs) for criterion in plan.genotype_criteria]


def _with_answer(result: SweepResult, work: Work) -> SweepResult:
    assessment = work.assessment
    if assessment is None:
        # Plain fits that share a folder were not compared, so none of them is recommended.
        return replace(result, answer=Answer(max(result.fits) if len(result.fits) == 1 else None))
    return replace(
        result,
        answer=assessment.answer.among(result.fits),
        set_aside=assessment.set_aside,
        relatives=assessment.relatives,
        merged_groups=assessment.merged_groups(result.fits),
    )


def _posterior_fit(start: Fit, posterior: pl.DataFrame, work: Work) -> Fit:
    """The posterior mean of ancestry, with the frequencies that are likeliest for it."""
    k = start.k
    called = work.called
    q = np.full((len(called), k), 1 / k)
    q[called] = posterior.filter(parameter="ancestry")["mean"].to_numpy().reshape(-1, k)
    job = Job(k, "start", 1, (q, start.p), labelled=list(range(len(q))))
    (run,) = run_jobs(work.g.calls, [job], Optimiser(), work.runner.threads)
    fit = fit_of_run(job, run, called, start.labels, count_triples(work.g.calls))
    # The optimiser holds ancestry in single precision and off the bounds, so the mean itself is put back.
    return replace(fit, q=np.where(called[:, None], q, np.nan), labelled=None)


def _standard_errors(plan: Plan, work: Work, result: SweepResult, k: int) -> pl.DataFrame:
    fit = result.fit(k)
    found = bootstrap.refit(work.runner, plan.g, fit, plan.bootstrap, plan.optimiser.seed, None)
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
    return [Note("runs_capped", text)]


def _note_model(plan: Plan, shows_posterior: bool) -> list[Note]:
    if shows_posterior:
        return [note_one_copy("The sampler, whose ancestry is shown,")] if plan.g.has_likelihoods else []
    if not plan.has_other_model:
        return []
    reason = "it did not run (see the choice dic)" if plan.shows_posterior else "it takes no labels"
    text = f"The ancestry is that of maximum likelihood, not of the sampler's model, because {reason}."
    return [Note("sampler_not_shown", text)]


def _note_instruction_sets(used: list[str]) -> list[Note]:
    if len(used) <= 1:
        return []
    text = f"Runs were made on different kinds of CPU ({listing(used)}), so their last digits vary."
    return [Note("mixed_processors", text)]


def _conclude(plan: Plan, work: Work, result: SweepResult, held: Folder | None) -> SweepResult:
    """Add the diagnosis and the report, and save.

    A folder's first result is saved before those two, so that it is there whatever stops them. An earlier
    result is replaced only after them, so that its own diagnosis and report are not lost.
    """
    result = held.styled(result) if held else result
    drawings = Drawings(result) if held and plan.report else None
    is_first = held and not held.has_result
    if held and is_first:
        held.write(result)
    if work.assessment and plan.diagnose:
        from admixk.workflows.diagnosis import gather

        LOGGER.info("Gathering further evidence on clusters and gradients.")
        found = held.known_diagnosis(result.answer) if held else None
        found = found or gather(plan.g, result, work.assessment, refit=True, threads=plan.n_threads)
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
