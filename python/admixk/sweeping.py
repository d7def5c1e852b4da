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

from admixk import _core, diagnosis, folder
from admixk.criteria import Evidence, Findings, Inputs, evaluate, gibbs, measure, recommend, select
from admixk.errors import AdmixkError, counted, listing, warn, whole_number
from admixk.fitting import fit_of_run
from admixk.folds import lay_out
from admixk.genotypes import Genotypes
from admixk.inspection import RELATIVES, check_relatives
from admixk.options import Options
from admixk.quality import qc
from admixk.result import SweepResult
from admixk.runs import Job, Role, Start, check_k, check_start, find_called, note_uncalled
from admixk.settings import FOLD_TOLERANCE, SHRINK, TOLERANCE, Optimiser, check_threads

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
    keep_failed: bool = False,
    find_relatives: bool = True,
    progress: Callable[[int, int], object] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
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
        keep_failed: Whether to use VCF records that failed FILTER. Arrays in `folds` and `init`
            cover only the loci that are used.
        find_relatives: Whether to look for duplicates and close relatives. None is removed.
        progress: Called with (finished runs and chains, all of them), on the calling thread.
        out: A folder to save the result in. It is checked before any run starts.
        overwrite: Whether to replace a different result in `out`.
        options: The criteria's settings, such as `inbreeding=True`. `admixk.Options` lists them.
    """
    optimiser = Optimiser(method, precision, iterations, tolerance, fold_tolerance, shrink, seed)
    starts, threads = whole_number("starts", starts, 1, 1000), check_threads(threads)
    g = qc(g, keep_failed=keep_failed)
    called = find_called(g, threads)
    ks = _check_ks(k, called)
    measured, tuning = select(criteria, len(ks)), Options.parse(options)
    layout = lay_out(g, folds, holdout, optimiser.seed)
    n_folds = layout.n_folds if layout else 0
    jobs = _plan(g, ks, {"start": starts, "fold": n_folds}, init)
    settings = {
        "k": ks,
        "starts": starts,
        "folds": n_folds,
        "holdout": "explicit" if np.ndim(folds) > 0 else holdout,
        "init": "default" if init is None else "explicit",
        **asdict(optimiser),
        "criteria": [name for criterion in measured for name in criterion.NAMES],
        **asdict(tuning),
    }
    info = _describe(g, called, settings)
    info["tables"] = [name for criterion in measured for name in criterion.TABLES]
    if out is not None:
        folder.claim(Path(out), info, overwrite)
    info["notes"] += note_uncalled(g, called)
    relatives = pl.DataFrame(schema=RELATIVES)
    if find_relatives:
        relatives, notes = check_relatives(g, threads)
        info["notes"] += map(warn, notes)

    total = len(jobs) + (gibbs in measured) * tuning.chains * len(ks)
    report = None if progress is None else lambda finished: progress(finished, total)
    if report:
        report(0)
    runs = list(zip(jobs, _core.run_jobs(g.calls, layout, jobs, optimiser, threads, report), strict=True))
    info["notes"] += _note_capped(runs)
    report_chains = None if report is None else lambda finished: report(len(jobs) + finished)
    inputs = Inputs(g, called, _ancestries(runs, g), tuning, optimiser.seed, threads, report_chains)
    findings = [measure(criterion, inputs) for criterion in measured]
    result = _collect(g, called, runs, findings, relatives, info, threads)
    if out is not None:
        result.save(out, overwrite=overwrite)
    if diagnose:
        # The sweep is saved first, so that nothing that stops the diagnosis can lose it.
        result = replace(result, diagnosis=diagnosis.diagnose(g, result, threads=threads))
        if out is not None:
            folder.add_diagnosis(Path(out), result, overwrite)
    return result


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


def _note_capped(runs: list[tuple[Job, _core.Run]]) -> list[str]:
    capped = [job.k for job, run in runs if not run.converged]
    if not capped:
        return []
    ks = listing(sorted(set(capped)))
    return [warn(f"{counted(len(capped), 'run')} stopped at the cap of iterations, unconverged (K = {ks}).")]


def _ancestries(runs: list[tuple[Job, _core.Run]], g: Genotypes) -> dict[int, list[NDArray[np.float64]]]:
    ancestries: dict[int, list[NDArray[np.float64]]] = {}
    for job, run in sorted(runs, key=lambda pair: (pair[0].k, -pair[1].fitted.log_likelihood)):
        if job.role == "start":
            ancestries.setdefault(job.k, []).append(run.q.reshape(g.n_individuals, -1))
    return ancestries


def _collect(
    g: Genotypes,
    called: NDArray[np.bool_],
    runs: list[tuple[Job, _core.Run]],
    findings: list[Findings],
    relatives: pl.DataFrame,
    info: dict[str, Any],
    threads: int | None,
) -> SweepResult:
    starts = [(job, run) for job, run in runs if job.role == "start"]
    called_loci = g.calls.locus_totals(threads)[:, 0] > 0
    evidence = Evidence(
        runs=_start_table(starts),
        folds=_fold_table(runs),
        n_individuals=int(called.sum()),
        n_free_frequencies=int((g.calls.n_alleles()[called_loci] - 1).sum()),
        n_genotypes=starts[0][1].fitted.genotypes,
        tolerance=starts[0][1].resolution,
    )
    criteria, choices = evaluate(evidence, findings)
    recommended_k, recommendation = recommend(criteria, choices)
    if recommended_k > 1 and len(evidence.ks) > 1:
        recommendation += " A smooth gradient gets a K too: the diagnosis tells the two apart."
    tables = {name: table for found in findings for name, table in found.tables.items()}
    return SweepResult(
        criteria=criteria,
        choices=choices,
        recommended_k=recommended_k,
        recommendation=recommendation,
        runs=evidence.runs,
        folds=evidence.folds,
        individuals=g.individuals,
        loci=g.loci,
        relatives=relatives,
        fits={job.k: fit_of_run(run, called) for job, run in starts if run.p.size},
        tables=tables,
        info=info | {"tables": list(tables)},
    )


def _start_table(starts: list[tuple[Job, _core.Run]]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "k": job.k,
            "start": job.number,
            "log_likelihood": run.fitted.log_likelihood,
            "log_likelihood_admixture": run.fitted.log_likelihood - run.fitted.constant,
            "iterations": run.iterations,
            "converged": run.converged,
        }
        for job, run in starts
    )


def _fold_table(runs: list[tuple[Job, _core.Run]]) -> pl.DataFrame:
    schema = {
        "k": pl.Int64,
        "fold": pl.Int64,
        "cv_error": pl.Float64,
        "cv_error_admixture": pl.Float64,
        "hidden_genotypes": pl.Int64,
        "training_log_likelihood": pl.Float64,
        "iterations": pl.Int64,
        "converged": pl.Boolean,
    }
    rows = []
    for job, run in runs:
        if hidden := run.hidden:
            loss = -hidden.log_likelihood
            half_deviance = loss + hidden.constant + hidden.saturated
            # On very small data a fold may hide only missing calls.
            errors = [x / hidden.genotypes if hidden.genotypes else None for x in (loss, half_deviance)]
            rest = hidden.genotypes, run.fitted.log_likelihood, run.iterations, run.converged
            rows.append((job.k, job.number, *errors, *rest))
    return pl.DataFrame(rows, schema=schema, orient="row")
