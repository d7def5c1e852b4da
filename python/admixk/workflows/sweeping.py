"""A sweep over K: the screen and the answer, then several starts and cross-validation folds at each K."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from admixk.data.called import find_called
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.data.haploids import for_inbreeding
from admixk.errors import LOGGER
from admixk.models.folds import DEFAULT_HOLDOUT
from admixk.models.optimiser import Optimiser
from admixk.models.supervision import Labels
from admixk.output import folder
from admixk.output.drawing_aside import Drawings
from admixk.output.folder.holding import Folder
from admixk.output.folder.tables import inputs_of
from admixk.work import Runner
from admixk.work.progress import Progress, is_run
from admixk.work.remote import Workers, connect
from admixk.workflows.computing import compute
from admixk.workflows.planning import Plan, describe
from admixk.workflows.preparing import Prepared, prepare
from admixk.workflows.request import Init, Request
from admixk.workflows.result import SweepResult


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
        from admixk.workflows import diagnosing

        LOGGER.info("Gathering further evidence on clusters and gradients.")
        found = held.known_diagnosis(result.answer) if held else None
        found = found or diagnosing.gather(plan.g, result, assessment, refit=True, threads=plan.threads)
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
