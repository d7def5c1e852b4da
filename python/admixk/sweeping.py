"""A sweep over K: several starts and cross-validation folds at each value."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import _core, diagnosis, folder, resampling
from admixk.collecting import Runs, ancestries, collect
from admixk.criteria import Inputs, gibbs, measure, select
from admixk.criteria.recommendation import with_verdict
from admixk.errors import AdmixkError, counted, listing, warn, whole_number
from admixk.folds import lay_out
from admixk.genotypes import Genotypes
from admixk.inspection import RELATIVES, check_relatives
from admixk.options import Options
from admixk.quality import qc
from admixk.result import SweepResult
from admixk.runs import Job, Role, Start, check_k, check_start, find_called, note_uncalled
from admixk.settings import FOLD_TOLERANCE, SHRINK, TOLERANCE, Optimiser, check_threads
from admixk.supervision import Labels, Supervision

DEFAULT_LARGEST_K = 8


def sweep(
    g: Genotypes,
    k: int | Iterable[int] | None = None,
    *,
    starts: int = 5,
    folds: int | ArrayLike = 5,
    seed: int = 1,
    threads: int | None = None,
    criteria: str | Iterable[str] | None = None,
    diagnose: bool = False,
    holdout: str = "blocks",
    shrink: float = SHRINK,
    method: str = "newton",
    iterations: int | None = None,
    tolerance: float = TOLERANCE,
    fold_tolerance: float = FOLD_TOLERANCE,
    precision: str = "float32",
    init: Callable[[int, Role, int], Start] | None = None,
    supervised: Labels | None = None,
    bootstrap: int = 0,
    keep_failed: bool = False,
    find_relatives: bool = True,
    progress: Callable[[int, int], object] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    report: bool = True,
    **options: Any,
) -> SweepResult:
    """Fit each K several times, cross-validate it, and recommend one.

    Args:
        k: The values of K. By default 1 to 8, or as many as there are individuals with calls.
        starts: Maximum-likelihood fits per K, each from another start.
        folds: The number of folds, 0 to skip cross-validation, or an individuals x loci array of
            fold numbers from 1.
        seed: The same seed gives the same bits, whatever `threads` and the other values of K.
        threads: By default, one per available core.
        criteria: Costly criteria to add to the cheap ones, or "all": "dic", "ln_pd" and "delta_k_ln_pd",
            which share their chains, "dirichlet_process", "baps" and "regularisation".
        diagnose: Whether to run `admixk.diagnose` too, as the command line does, and keep it in the result.
        holdout: "blocks" hides long runs of an individual's adjacent loci. "entries" hides single
            calls, the classical scheme, which linkage fools. "chromosomes" hides whole chromosomes of
            each individual. "individuals" fits the frequencies without some, estimates their ancestry
            from half their blocks, and scores the other half.
        shrink: Pseudo-counts per allele in the folds' fits. Full-data fits get none.
        method: "newton", or "em" for textbook EM.
        iterations: For "newton", the cap (2,000). For "em", the exact number of steps (by
            default until converged, at most 20,000).
        tolerance: A start has converged when it gains less log-likelihood than this per genotype.
        fold_tolerance: The same for a fold, per individual and allele frequency; 0 means as for a start.
        precision: "float32" or "float64", for the optimiser. Scores are always float64.
        init: A function of (K, "start" or "fold", number from 1) that returns `(q0, p0)`.
        supervised: Known clusters, as for `fit`. There is then one K, and one start.
        bootstrap: Replicates for standard errors of ancestry at the recommended K, or 0 for none.
        keep_failed: Whether to use VCF records that failed FILTER. Arrays in `folds` and `init`
            cover only the loci that are used.
        find_relatives: Whether to look for duplicates and close relatives. None is removed.
        progress: Called with (finished runs and chains, all of them), on the calling thread.
        out: A folder to save the result in. It is checked before any run starts.
        overwrite: Whether to replace a different result in `out`.
        report: Whether to write `report.html` there.
        options: The criteria's settings, such as `inbreeding=True`. `admixk.Options` lists them.
    """
    optimiser = Optimiser(method, precision, iterations, tolerance, fold_tolerance, shrink, seed)
    starts, threads = whole_number("starts", starts, 1, 1000), check_threads(threads)
    g = qc(g, keep_failed=keep_failed)
    called = find_called(g, threads)
    supervision = None if supervised is None else Supervision.of(g, supervised)
    ks = _check_ks(len(supervision.names) if supervision and k is None else k, called)
    bootstrap = 0 if bootstrap == 0 else whole_number("bootstrap", bootstrap, 2, 10**6)
    measured, tuning = select(criteria, len(ks)), Options.parse(options)
    layout = lay_out(g, folds, holdout, optimiser.seed)
    n_folds = layout.n_folds if layout else 0
    starts = 1 if supervision else starts
    jobs = _plan(g, ks, {"start": starts, "fold": n_folds}, init)
    if supervision:
        supervision.check(ks, init is not None, method)
        jobs = [supervision.apply(job, g) for job in jobs]
    settings = {
        "k": ks,
        "starts": starts,
        "folds": n_folds,
        "holdout": "explicit" if np.ndim(folds) > 0 else holdout,
        "init": "default" if init is None else "explicit",
        "supervised": supervision and hashlib.sha256(repr(supervision).encode()).hexdigest()[:16],
        "bootstrap": bootstrap,
        **asdict(optimiser),
        "criteria": [name for criterion in measured for name in criterion.NAMES],
        **asdict(tuning),
    }
    info = _describe(g, called, settings)
    info["tables"] = [name for criterion in measured for name in criterion.TABLES]
    info["tables"] += ["standard_errors"] if bootstrap else []
    if out is not None:
        folder.claim(Path(out), info, overwrite)
    info["notes"] += note_uncalled(g, called)
    relatives = pl.DataFrame(schema=RELATIVES)
    if find_relatives:
        relatives, notes = check_relatives(g, threads)
        info["notes"] += map(warn, notes)

    n_chains = (gibbs in measured) * tuning.chains * len(ks)

    def counting_from(done: int) -> Callable[[int], object] | None:
        return progress and (lambda finished: progress(done + finished, len(jobs) + n_chains + bootstrap))

    if progress:
        progress(0, len(jobs) + n_chains + bootstrap)
    runs = list(
        zip(jobs, _core.run_jobs(g.calls, layout, jobs, optimiser, threads, counting_from(0)), strict=True)
    )
    info["notes"] += _note_capped(runs)
    inputs = Inputs(
        g, called, ancestries(runs, called), tuning, optimiser.seed, threads, counting_from(len(jobs))
    )
    result = collect(
        inputs, runs, [measure(criterion, inputs) for criterion in measured], relatives, supervision, info
    )
    if bootstrap:
        result = _with_standard_errors(result, inputs, bootstrap, counting_from(len(jobs) + n_chains))
    # The sweep is saved first, so that nothing that stops the diagnosis or the report can lose it.
    if out is not None:
        result.save(out, overwrite=overwrite, report=False)
    if diagnose:
        found = diagnosis.diagnose(g, result, threads=threads)
        advice = with_verdict(result.recommendation, result.recommended_k, found.verdict)
        result = replace(result, diagnosis=found, recommendation=advice)
    if out is not None and diagnose:
        folder.add_diagnosis(Path(out), result, overwrite)
    if out is not None and report:
        folder.add_report(Path(out), result.report())
    return result


def _with_standard_errors(
    result: SweepResult, inputs: Inputs, replicates: int, progress: Callable[[int], object] | None
) -> SweepResult:
    fit = result.fit(result.recommended_k or 1)
    found = resampling.bootstrap(
        inputs.g, fit, replicates, seed=inputs.seed, threads=inputs.threads, progress=progress
    )
    table = result.ancestry(fit.k).select(
        pl.lit(fit.k, pl.Int64).alias("k"),
        *("individual", "cluster", "proportion"),
        se=pl.Series(found.se.ravel(), nan_to_null=True),
        bias=pl.Series(found.bias.ravel(), nan_to_null=True),
    )
    tables = result.tables | {"standard_errors": table}
    return replace(result, tables=tables, info=result.info | {"tables": list(tables)})


def _check_ks(k: int | Iterable[int] | None, called: NDArray[np.bool_]) -> list[int]:
    if k is None:
        return list(range(1, min(DEFAULT_LARGEST_K, int(called.sum())) + 1))
    # The slice keeps a mistyped, enormous range from being listed before it is refused.
    values = islice(k, 100_000) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    ks = sorted({check_k(value, called) for value in values})
    if not ks:
        raise AdmixkError("k is empty. Give at least one value, such as k=range(1, 9).")
    return ks


def _plan(
    g: Genotypes, ks: list[int], counts: dict[Role, int], init: Callable[[int, Role, int], Start] | None
) -> list[Job]:
    if init is not None and not callable(init):
        raise AdmixkError('In a sweep, init is a function of (K, "start" or "fold", number from 1).')
    return [
        Job(k, role, number, None if init is None else check_start(init(k, role, number), g, k))
        for k in ks
        for role, count in counts.items()
        for number in range(1, count + 1)
    ]


def _describe(g: Genotypes, called: NDArray[np.bool_], settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "package_version": _core.__version__,
        "name": g.name,
        "input": {
            "path": g.source,
            "layout": g.layout,
            "checksum": g.calls.checksum(),
            "samples_checksum": hashlib.sha256(repr(g.individuals.rows()).encode()).hexdigest(),
            "n_individuals": g.n_individuals,
            "n_loci": g.n_loci,
            "individuals_without_calls": g.individuals["individual"].filter(~called).to_list(),
        },
        "filters": list(g.filters),
        "settings": settings,
        "notes": list(g.notes),
    }


def _note_capped(runs: Runs) -> list[str]:
    capped = [job.k for job, run in runs if not run.converged]
    if not capped:
        return []
    ks = listing(sorted(set(capped)))
    return [warn(f"{counted(len(capped), 'run')} stopped at the cap of iterations, unconverged (K = {ks}).")]
