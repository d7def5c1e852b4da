"""Opening a result folder, whether or not its sweep has ended."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import polars as pl

from admixk.analyses.migration import Migration
from admixk.analyses.tess import Tess
from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import locus_table, numbered_individuals
from admixk.models.runs import Job, Role
from admixk.models.subsets import Subset
from admixk.notes import Note, warn
from admixk.output import folder
from admixk.output.analysis import holds_analysis, open_analysis
from admixk.output.folder import tables
from admixk.output.folder.record import PARTS, RECORD, REPORT, Record, Unfinished
from admixk.results import clusters
from admixk.results.answer import Answer
from admixk.results.extension import extend_with_blanks
from admixk.results.provenance import Provenance
from admixk.work.tasks import Store
from admixk.workflows.result import Collector, Runs, SweepResult, best_without_p, collect

# The results that are saved in a subfolder of their own.
ANALYSES = (Tess, Migration)


def load(path: str | PathLike[str]) -> SweepResult | Tess | Migration:
    """Open a folder written by `admixk.sweep`, `SweepResult.save` or the command line.

    If its sweep has not ended, the result's `missing` and its last note say what is left to do. It is then
    the folder's earlier result if there is one, and otherwise the starts so far, with no recommendation.

    The subfolders `tess` and `migration` give the results of those functions.
    """
    path = Path(path)
    return cast(Tess | Migration, open_analysis(path, ANALYSES)) if holds_analysis(path) else load_sweep(path)


def load_sweep(path: str | PathLike[str]) -> SweepResult:
    path = Path(path)
    result, unfinished = folder.read_result(path, SweepResult)
    if unfinished:
        with tables.reading(path / RECORD):
            return _with_unfinished(path, unfinished, result)
    assert result is not None
    return result


def write_report(path: str | PathLike[str], k: int | None = None) -> Path:
    """Write a result folder's `report.html` again, and return its path.

    Args:
        k: The K to lead with. By default, the recommended one.
    """
    # First, so that no folder is made for a mistyped name.
    with tables.reading(Path(path) / RECORD):
        Record.read(Path(path))
    with folder.hold(Path(path), overwrite=True) as held:
        held.rewrite_report(load_sweep(path).report(k))
    return Path(path) / REPORT


def _with_unfinished(path: Path, plan: Unfinished, result: SweepResult | None) -> SweepResult:
    if result is None and not plan.tasks:
        raise AdmixkError(f"{path} was cut short while it was saved. Save the result again.")
    store = Store(path / PARTS)
    stored = store.files()
    absent = [name for name, file in plan.tasks.items() if file not in stored]
    follows_result = result is not None and not result.provenance.has_same_work(plan.provenance)
    note = warn(_note_unfinished(path, plan, absent, follows_result)).text
    return replace(result or _so_far(store, plan, note), missing=(*absent, *plan.steps), unfinished=note)


def _note_unfinished(path: Path, plan: Unfinished, absent: list[str], follows_result: bool) -> Note:
    """If it `follows_result`, the folder also holds the whole result of an earlier sweep."""
    held = "this result, and a later sweep that" if follows_result else "a sweep that"
    missing = " and ".join(f"the {step}" for step in plan.steps)
    if absent:
        runs = f"{len(absent):,} of {counted(len(plan.tasks), 'run')}"
        missing = f"{runs} ({listing(absent, 6)}), and {missing}"
    remedy = "Run the same command again to finish it."
    return Note("sweep_unfinished", f"{path} holds {held} is unfinished. Missing: {missing}. {remedy}")


def _so_far(store: Store, plan: Unfinished, note: str) -> SweepResult:
    provenance = plan.provenance
    collector = Collector()
    counts: dict[Role, int] = {"start": provenance.settings.starts, "fold": provenance.settings.scored_folds}
    for role, count in counts.items():
        ks = provenance.settings.k if role == "start" else sorted({job.k for job, _ in collector.runs()})
        jobs = [Job(k, role, number) for k in ks for number in range(1, count + 1)]
        files = {job: plan.tasks[job.name] for job in jobs}
        # Errors over some folds, or at some K, would not be comparable.
        if role == "start" or set(files.values()) <= store.files():
            for job, file in files.items():
                if file and (part := store.get(Path(file).name)):
                    del part["instruction_set"]
                    collector.receive(job, part)
    runs = _usable(collector.runs())
    if not runs:
        empty: dict[str, Any] = {
            name: pl.DataFrame(schema={"k": pl.Int64})
            for name in ("criteria", "choices", "runs", "folds", "modes")
        }
        empty |= {"individuals": numbered_individuals(0), "loci": locus_table(0)}
        return SweepResult(
            Answer(None), note, **empty, fits={}, mode_ancestries={}, tables={}, provenance=provenance
        )
    result = _collect_stored(store, runs, provenance)
    choices = result.choices.with_columns(k=pl.lit(None, pl.Int64), note=pl.lit("The sweep is unfinished."))
    return replace(result, recommendation=note, choices=choices)


def _usable(runs: Runs) -> Runs:
    """Without any start that would be the best but has no P, nor the folds of a K that is left no start."""
    while lacking := best_without_p(runs):
        runs = [(job, run) for job, run in runs if job not in lacking]
    ks = {job.k for job, _ in runs if job.role == "start"}
    return [(job, run) for job, run in runs if job.k in ks]


def _collect_stored(store: Store, runs: Runs, provenance: Provenance) -> SweepResult:
    def read(name: str) -> pl.DataFrame:
        return tables.read_parquet(store.path / f"{name}.parquet")

    individuals, loci = read("individuals"), read("loci")
    subset = (
        Subset.from_table(read("left_out"), len(individuals), len(loci)) if provenance.set_aside else None
    )
    fitted = (individuals[subset.rows], loci[subset.loci]) if subset else (individuals, loci)
    result = collect(*fitted, runs, [], provenance)
    result = replace(result, fst=clusters.fst_of_frequencies(result.fits, result.loci))
    if subset is None:
        return result
    return replace(extend_with_blanks(result, individuals, loci, subset), set_aside=read("set_aside"))
