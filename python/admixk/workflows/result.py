"""The result that users hold, and how it is made from a sweep's finished runs."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.judging.criteria import evaluate
from admixk.judging.criteria.criterion import Evidence, Findings
from admixk.models.fit import fit_of_run
from admixk.models.runs import Job, Run
from admixk.output import folder
from admixk.output.folder import styles
from admixk.results.answer import Answer
from admixk.results.clusters import Matched, match, mode_table
from admixk.results.divergence import Comparison
from admixk.results.provenance import Provenance
from admixk.results.result import Result
from admixk.work import Part
from admixk.work.forking import protecting

if TYPE_CHECKING:
    from admixk.analyses.migration import Migration

Runs = list[tuple[Job, Run]]


@protecting(
    "alleles",
    "ancestry",
    "clusters",
    "components",
    "informative_loci",
    "mean_ancestry",
    "migration",
    "misfit",
    "posterior",
    "save",
    "report",
    "shown_q",
    "tree",
    "_repr_html_",
)
class SweepResult(Result):
    """Criteria, choices and the best fit at each K. `docs/results.md` defines the columns.

    Attributes:
        criteria: A row per K.
        choices: A row per criterion: its K, or null if it cannot say, and a note.
        answer: K, the verdict with its probability, and the levels of the structure.
        recommendation: The recommended K in plain sentences, with its grounds and the criteria that differ.
        runs: A row per K and start.
        folds: A row per K and fold.
        modes: A row per K and group of runs that agree.
        loci: Those that have frequencies, which leaves out any that failed a VCF's FILTER.
        set_aside: A row per individual or locus that the screen kept from shaping the fits.
        fst: A row per K and pair of clusters, among the individuals and loci that were fitted.
        merged_groups: Groups that the genotypes tell apart, and the fit at the recommended K does not.
        relatives: Duplicates and close relatives, as `admixk.relatives` gives them.
        tables: By name: the PCA's `axes` and `components`, the `weighted_axes` behind K, and from the Gibbs
            sampler `chains`, `posterior` and `traces`, with `migrants` or `locprior` for those priors. Also
            `diversity`, `population_fst` and `cluster_diversity`, where the sweep made them, and the
            correlation of residuals in `misfit`, `residuals` and `residual_rows`.
        provenance: The input, settings and notes.
        diagnosis: What `admixk.diagnose` said, if the sweep was asked to run it.
        styles: By K, the `names` and `colours` that its clusters were given.
        missing: Empty, unless it was loaded from an unfinished folder. Then the runs and steps that are left.
        unfinished: The same in a sentence, which is also the last of the `notes`.
    """

    @property
    def migration(self) -> "Migration | None":
        """The migration surface of the screened data, for a gradient whose sites allow one."""
        from admixk.analyses.migration import Migration

        tables = self.tables_of("migration")
        return Migration.from_contents(tables, {}) if tables else None

    def tree(self, k: int | None = None) -> str:
        """Newick: the clusters' neighbour-joining tree, with support in percent from a block bootstrap."""
        newick, _ = Comparison.of(self, k).tree()
        return newick

    def informative_loci(self, k: int | None = None) -> pl.DataFrame:
        """A row per locus, best first: its place, `informativeness` (In), `fst` and `is_set_aside`."""
        return Comparison.of(self, k).ranked_loci()

    def save(self, path: str | PathLike[str], *, overwrite: bool = False, report: bool = True) -> None:
        """Write the result folder. A different result there is replaced only with `overwrite`."""
        self.require_tables("be saved")
        with folder.hold(Path(path), overwrite) as held:
            held.claim(self.provenance)
            with held.making({}, ["tables", "report"] if report else ["tables"]):
                held.write(self)
                styles.write(held.path, self.individuals, self.q_by_k, self.styles)
                if report:
                    held.add_report(held.styled(self).report())

    def report(self, k: int | None = None) -> str:
        """The page that `report.html` holds. With `k`, its figures and tables show that K."""
        from admixk.output.report import render

        self.require_tables("have a report")
        return render(replace(self, unfinished=None, leading_k=None if k is None else self.fit(k).k))

    def _repr_html_(self) -> str | None:
        from admixk.output.report import summarise

        return None if self.missing else summarise(self)


class Collector:
    """Takes runs in any order. Only the best start of each K keeps its P."""

    def __init__(self) -> None:
        self._runs: dict[Job, Run] = {}
        self._best: dict[int, Job] = {}
        self._came_with_p: set[Job] = set()

    def receive(self, job: Job, part: Part) -> None:
        self._runs[job] = Run.of(part)
        if job.role != "start" or self._runs[job].joined:
            return
        if self._runs[job].p.size:
            self._came_with_p.add(job)
        rival = self._best.setdefault(job.k, job)
        if rival is not job:
            better, worse = sorted((job, rival), key=lambda start: _rank((start, self._runs[start])))
            self._best[job.k] = better
            self._runs[worse] = replace(self._runs[worse], p=np.empty(0))

    def runs(self) -> Runs:
        """In order. A start that joined the first of its K has that one's fit."""
        firsts = {job.k: run for job, run in self._runs.items() if (job.role, job.number) == ("start", 1)}
        runs = [
            (job, replace(firsts[job.k], iterations=run.iterations) if run.joined else run)
            for job, run in self._runs.items()
            if not run.joined or job.k in firsts
        ]
        return sorted(runs, key=lambda run: (run[0].k, run[0].role == "fold", run[0].number))

    def outdone(self) -> list[Job]:
        """The starts that came with a P which no number of starts would use, as an earlier one is as good."""
        jobs = []
        for starts in _ranked(self.runs()).values():
            earliest = starts[0][0].number
            for job, _ in starts:
                if job.number > earliest and job in self._came_with_p:
                    jobs.append(job)
                earliest = min(earliest, job.number)
        return jobs


def best_without_p(runs: Runs) -> list[Job]:
    """The best starts that were stored without their P, because of a better one that has since been lost."""
    best = (starts[0] for starts in _ranked(runs).values())
    return [job for job, run in best if not run.p.size]


def _rank(run: tuple[Job, Run]) -> tuple[int, float, int]:
    """By K, then the likeliest first, and the earlier on a tie."""
    return run[0].k, -run[1].fitted.log_likelihood, run[0].number


def _ranked(runs: Runs) -> dict[int, Runs]:
    """Each K's starts, the best first."""
    ranked: dict[int, Runs] = {}
    for job, run in sorted(runs, key=_rank):
        if job.role == "start":
            ranked.setdefault(job.k, []).append((job, run))
    return ranked


def ancestries(runs: Runs, called: NDArray[np.bool_]) -> dict[int, list[NDArray[np.float64]]]:
    return {k: [run.q.reshape(len(called), k) for _, run in starts] for k, starts in _ranked(runs).items()}


def collect(
    individuals: pl.DataFrame,
    loci: pl.DataFrame,
    runs: Runs,
    findings: list[Findings],
    provenance: Provenance,
) -> SweepResult:
    """A result for the individuals and loci that were fitted. It has no answer or Fst yet."""
    uncalled = individuals["individual"].is_in(provenance.source.individuals_without_calls)
    called = ~uncalled.to_numpy()
    ranked = _ranked(runs)
    known = {
        k: [np.where(called[:, None], q, np.nan) for q in starts]
        for k, starts in ancestries(runs, called).items()
    }
    # Clusters that were given their starts keep the caller's numbers.
    matched = match(known, across_k=provenance.settings.init == "default")
    modes = {
        (k, job.number): mode
        for k, starts in ranked.items()
        for (job, _), mode in zip(starts, matched[k].modes, strict=True)
    }
    starts = [(job, run) for job, run in runs if job.role == "start"]
    n_triples = len(individuals) * len(loci) if provenance.source.has_likelihoods else 0
    evidence = Evidence(
        runs=_start_table(starts, modes, n_triples),
        folds=_fold_table(runs),
        n_individuals=int(called.sum()),
        n_free_frequencies=provenance.source.n_free_frequencies,
        n_genotypes=starts[0][1].fitted.genotypes,
        tolerance=starts[0][1].resolution,
        optimism={
            job.k: np.array(run.optimism, float) for job, run in runs if run.hidden and job.number == 1
        },
    )
    criteria, choices = evaluate(evidence, findings)
    tables = {name: table for found in findings for name, table in found.tables.items()}
    if "posterior" in tables:
        tables["posterior"] = _renumbered(tables["posterior"], matched)
    labels = provenance.source.labels
    fits = {k: fit_of_run(*starts[0], called, labels, n_triples) for k, starts in ranked.items()}
    return SweepResult(
        criteria=criteria,
        choices=choices,
        answer=Answer(None),
        recommendation="",
        runs=evidence.runs,
        folds=evidence.folds,
        modes=mode_table(
            matched, {k: [run.fitted.log_likelihood for _, run in starts] for k, starts in ranked.items()}
        ),
        individuals=individuals,
        loci=loci,
        fits={
            k: replace(fit, q=matched[k].ancestries[0], p=fit.p[matched[k].order]) for k, fit in fits.items()
        },
        mode_ancestries={k: found.representatives for k, found in matched.items()},
        tables=tables,
        provenance=replace(provenance, tables=list(tables)),
    )


def _renumbered(posterior: pl.DataFrame, matched: dict[int, Matched]) -> pl.DataFrame:
    """The posterior with the matched cluster numbers.

    Chains run before clusters are matched across K, so that none depends on the other values of K.
    """
    ks = posterior["k"].to_numpy()
    clusters = posterior["cluster"].fill_null(0).to_numpy()
    rows = np.arange(len(posterior))
    for k, found in matched.items():
        numbered = (ks == k) & (clusters > 0)
        rows[numbered] = rows[numbered].reshape(-1, k)[:, found.order].ravel()
    return posterior[rows].with_columns(posterior["cluster"])


def _start_table(starts: Runs, modes: dict[tuple[int, int], int], n_triples: int) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "k": job.k,
            "start": job.number,
            "log_likelihood": run.fitted.log_likelihood,
            "log_likelihood_admixture": run.fitted.as_others_print(n_triples),
            "iterations": run.iterations,
            "converged": run.converged,
            "mode": modes[job.k, job.number],
        }
        for job, run in starts
    )


def _fold_table(runs: Runs) -> pl.DataFrame:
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
