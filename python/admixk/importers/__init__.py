"""Other programs' runs, as a result like a sweep's."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from admixk import _core
from admixk.arguments import one_of
from admixk.arrays import Floats
from admixk.errors import AdmixkError, as_text, counted, listing
from admixk.importers import files, structure
from admixk.importers.criteria import assess
from admixk.importers.programs import ADMIXTURE_FAMILY, PROGRAMS, family
from admixk.importers.run import Run
from admixk.io.dataset import Dataset, locus_table, numbered_individuals, samples_checksum
from admixk.io.formats.plink import read_fam
from admixk.io.samples import add_samples, sheets_in
from admixk.judging.criteria.criterion import SCORES
from admixk.models.fit import Fit
from admixk.notes import Note, sentences, warn_all
from admixk.output import wording
from admixk.results.answer import Answer
from admixk.results.clusters import Matched, match, mode_table
from admixk.results.provenance import Provenance, Settings, Source
from admixk.workflows.result import SweepResult

NAMES = sorted({*PROGRAMS, *ADMIXTURE_FAMILY}, key=str.lower)
RUNS = {
    "k": int,
    "start": int,
    "log_likelihood": float,
    "cv_error": float,
    "score": float,
    "mode": int,
    "file": str,
}
FOLDS = {"k": pl.Int64, "fold": pl.Int64, "cv_error": pl.Float64}

Location = str | PathLike[str]


def import_runs(
    path: Location | Iterable[Location], *, samples: Any = None, program: str | None = None
) -> SweepResult:
    """Read other programs' runs, for their Evanno table, matched clusters, modes and report.

    Args:
        path: A folder, a zip file or a file, or several, with the output of STRUCTURE, ADMIXTURE,
            fastmixture, fastStructure, NGSadmix, sNMF, TESS, CLUMPP or CLUMPAK. Whatever cannot be read is
            named in the result's notes.
        samples: A sample sheet. For .Q files, with a row for each individual in order, such as the .fam.
            Those files have no ids. A column of populations will also do.
        program: Whose runs to import, where the files are of several programs.
    """
    given = list(path) if isinstance(path, Iterable) and not isinstance(path, str) else [path]
    if not given or not all(isinstance(each, str | PathLike) for each in given):
        raise AdmixkError("import_runs needs the path of a folder, a zip file or a file, or a list of them.")
    by_lower_case = {name.lower(): name for name in NAMES} | {"clumpak": structure.CLUMPP}
    if program is not None:
        program = by_lower_case[one_of("program", str(program).lower(), list(by_lower_case))]
    paths = [Path(each) for each in given]
    runs, notes = files.read(paths)
    if not runs:
        nothing_found = f"{listing(paths)}: no output of any of these was found: {listing(NAMES)}."
        raise AdmixkError(" ".join([nothing_found, *sentences(notes)]))
    runs, left_out = _of_one_program(runs, program)
    notes += left_out + structure.unify_labels(runs)
    _require_one_data_set(runs)
    return _assemble(runs, paths, samples, notes)


def _of_one_program(runs: list[Run], wanted: str | None) -> tuple[list[Run], list[Note]]:
    """The runs to import. Programs' scores cannot be compared, so a mixture needs one to be `wanted`."""
    notes: list[Note] = []
    if wanted:
        others = [run for run in runs if not _could_be_of(run, wanted)]
        if len(others) == len(runs):
            raise AdmixkError(f"There are no runs of {wanted}, only of {listing(_programs(others))}.")
        if others:
            whose = f"{counted(len(others), 'run')} of {listing(_programs(others))}"
            notes.append(Note("other_programs_left_out", f"Left out {whose}, as another program was chosen."))
        runs = [run for run in runs if _could_be_of(run, wanted)]

    # CLUMPP's files are made from another program's runs, so beside those they would count them again.
    kept = [run for run in runs if run.program != structure.CLUMPP] or structure.choose_of_clumpp(runs)
    left_out = {run.output or run.name for run in set(runs) - set(kept)} - {run.output for run in kept}
    if left_out:
        text = (
            f"Left out {counted(len(left_out), 'file')} of CLUMPP's, with the same runs in another form or"
            f" a minor mode: {listing(sorted(left_out), 5)}. To see one, import it alone."
        )
        notes.append(Note("clumpp_files_left_out", text))
    return kept, notes


def _could_be_of(run: Run, program: str) -> bool:
    """A .Q file, or a line from a log, does not show which of ADMIXTURE's family wrote it."""
    return run.program == program or (run.program == family(program) and run.n_loci is None)


def _programs(runs: list[Run]) -> list[str]:
    return sorted({run.program for run in runs})


def _require_one_data_set(runs: list[Run]) -> None:
    """Refuse runs whose scores cannot be compared, and name those that differ from the rest."""
    # ADMIXTURE's family shares a likelihood, but each member has its own way to cross-validate.
    scores: dict[str, Callable[[Run], Hashable]] = {
        "likelihood or score": lambda run: family(run.program),
        "cross-validation": lambda run: run.program if run.cv_error is not None and run.n_loci else None,
    }
    for score, kind_of in scores.items():
        usual, odd = _odd_ones(runs, kind_of)
        if odd:
            raise AdmixkError(
                f"These runs are not of one data set. {listing((run.name for run in odd), 5)}: another kind"
                f" of {score} ({listing(_programs(odd))}), unlike {usual.name} ({usual.program}). Import each"
                f" program's runs apart, or choose one, as with --program {usual.program}."
            )
    for name, unit in (("n_individuals", "individuals"), ("n_loci", "loci"), ("missing", None)):
        value_of = attrgetter(name)
        usual, odd = _odd_ones(runs, value_of)
        if odd:
            difference = f"other individuals, to judge by their missing calls, unlike {usual.name}"
            if unit:
                counts = listing(sorted(set(map(value_of, odd))), 5)
                difference = f"{counts} {unit}, where {usual.name} has {value_of(usual)} {unit}"
            raise AdmixkError(
                f"These runs are not of one data set. {listing(run.name for run in odd)}: {difference}."
                " Import each set apart, and copy again any file that is cut short."
            )


def _odd_ones(runs: list[Run], value_of: Callable[[Run], Hashable]) -> tuple[Run, list[Run]]:
    """A run with the commonest value, and the runs with another. A value of None is unknown."""
    counts = Counter(value for value in map(value_of, runs) if value is not None)
    usual = max(runs, key=lambda run: counts[value_of(run)])
    return usual, [run for run in runs if value_of(run) not in (None, value_of(usual))]


def _assemble(runs: list[Run], paths: list[Path], samples: Any, notes: list[Note]) -> SweepResult:
    """The result of these runs, which are of one data set. `notes` has what was noticed in reading them."""
    runs = sorted(runs, key=_by_k_then_merit)
    ((program, _),) = Counter(run.program for run in runs).most_common(1)
    ranked = _with_ancestry_by_k(runs)
    matched = match({k: _ancestries(at_k) for k, at_k in ranked.items()})
    fits = {k: _reported_fit(at_k[0], matched[k]) for k, at_k in ranked.items()}
    run_table = _run_table(runs, ranked, matched, PROGRAMS[family(program)].score)
    assessment = assess(run_table, program)
    dataset = _individuals(runs, samples)

    source = Source(
        path=listing(paths),
        layout=f"{counted(len(runs), 'run')} of {program}",
        checksum=_checksum(run_table, fits),
        samples_checksum=samples_checksum(dataset.individuals),
        n_individuals=dataset.n_individuals,
        n_loci=next((run.n_loci for run in runs if run.n_loci), None),
    )
    notes = notes + [note for run in runs for note in run.notes] + assessment.notes
    if runs[0].is_of_populations:
        text = (
            "CLUMPP's rows are populations, so each individual of this result stands for a population's mean."
            " For the individuals themselves, import its file for individuals."
        )
        notes.append(Note("rows_are_populations", text))
    provenance = Provenance(
        package_version=_core.__version__,
        name=paths[0].resolve().stem or "imported",
        source=source,
        settings=Settings(k=sorted({run.k for run in runs}), imported=program),
        notes=[*warn_all(notes), *dataset.remarks],
    )
    log_likelihoods = {k: [run.log_likelihood for run in at_k] for k, at_k in ranked.items()}
    result = SweepResult(
        answer=Answer(assessment.k),
        recommendation="",
        criteria=assessment.criteria,
        choices=assessment.choices,
        runs=run_table,
        folds=pl.DataFrame(schema=FOLDS),
        modes=mode_table(matched, log_likelihoods),
        individuals=dataset.individuals,
        loci=locus_table(0),
        fits=fits,
        mode_ancestries={k: at_k.representatives for k, at_k in matched.items()},
        tables={},
        provenance=provenance,
    )
    return replace(result, recommendation=wording.recommendation(result))


def _by_k_then_merit(run: Run) -> tuple[int, float]:
    """The best run of a K sorts first, and those without a likelihood or a score last."""
    if run.any_score is None:
        return run.k, math.inf
    key = PROGRAMS[family(run.program)].score
    is_lowest_best = key and SCORES[key].best == "lowest"
    return run.k, run.any_score if is_lowest_best else -run.any_score


def _with_ancestry_by_k(runs: list[Run]) -> dict[int, list[Run]]:
    """The runs that have a Q, with the one to report first at each K. `runs` has the best first."""
    by_k: dict[int, list[Run]] = {}
    for run in runs:
        if run.q is not None:
            by_k.setdefault(run.k, []).append(run)
    for k, at_k in by_k.items():
        if at_k[0].any_score is None:
            # With no scores to rank the runs, one of the commonest mode is reported.
            modes = match({k: _ancestries(at_k)})[k].modes
            by_k[k] = [at_k[index] for index in np.argsort(modes, kind="stable")]
    return by_k


def _ancestries(runs: list[Run]) -> list[Floats]:
    return [run.q for run in runs if run.q is not None]


def _reported_fit(best: Run, matched: Matched) -> Fit:
    """Frequencies are not imported, so its P is empty."""
    log_likelihood = math.nan if best.log_likelihood is None else best.log_likelihood
    return Fit(
        k=best.k,
        q=matched.ancestries[0],
        p=np.empty((best.k, 0)),
        log_likelihood=log_likelihood,
        log_likelihood_admixture=log_likelihood,
        iterations=0,
        converged=True,
    )


def _run_table(
    runs: list[Run], ranked: dict[int, list[Run]], matched: dict[int, Matched], score: str | None
) -> pl.DataFrame:
    """`result.runs`. The starts of a K are numbered in the order of their files' names."""
    modes = {run: mode for k in ranked for run, mode in zip(ranked[k], matched[k].modes, strict=True)}
    rows = [
        (k, start, run.log_likelihood, run.cv_error, run.score, modes.get(run), as_text(run.name))
        for k, at_k in groupby(sorted(runs, key=attrgetter("k", "name")), attrgetter("k"))
        for start, run in enumerate(at_k, 1)
    ]
    table = pl.DataFrame(rows, RUNS, orient="row")
    return table.rename({"score": score}) if score else table.drop("score")


def _checksum(runs: pl.DataFrame, fits: dict[int, Fit]) -> str:
    """There are no genotypes to identify the data, so the runs and their ancestry do."""
    ancestries = b"".join(fit.q.tobytes() for fit in fits.values())
    return hashlib.sha256(repr(runs.rows()).encode() + ancestries).hexdigest()


def _individuals(runs: list[Run], samples: Any) -> Dataset:
    """The individuals as a data set without loci, so that ids and sheets are treated as everywhere else."""
    samples = [
        read_fam(Path(each))
        if isinstance(each, str | PathLike) and Path(each).suffix.lower() == ".fam"
        else each
        for each in sheets_in(samples)
    ]
    n_individuals = next((run.n_individuals for run in runs if run.n_individuals), 1)
    tables = [run.individuals for run in runs if run.individuals is not None]
    # The fullest table has ids, and then the most columns.
    fullest = max(tables, key=lambda table: ("individual" in table, table.width), default=pl.DataFrame())
    table = numbered_individuals(n_individuals).with_columns(fullest)
    notes: list[Note] = []
    if "individual" in fullest:
        ids, notes = structure.restore_cut_labels(fullest["individual"].to_list(), samples)
        table = table.with_columns(individual=pl.Series(ids))
    no_calls = _core.Builder(n_individuals).finish()
    dataset = Dataset(no_calls, table, locus_table(0), has_ids="individual" in fullest)
    return add_samples(dataset.noting(*notes), samples)
