"""Making sure that the runs are of one program and one data set, and have its individuals in one order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from admixk.errors import AdmixkError, counted, listing
from admixk.importers.programs import clumpp, family
from admixk.importers.run import Run
from admixk.io.columns import unique
from admixk.io.frames import is_frame, to_polars
from admixk.io.text.rows import Source
from admixk.notes import Note

# A judgement: a message names this many of the odd values, which keeps it to a line or two.
MAX_ODD_VALUES = 5

# STRUCTURE's output keeps this many bytes of a label.
LABEL_LENGTH = 11


def of_one_program(runs: list[Run], wanted: str | None) -> tuple[list[Run], list[Note]]:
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
    kept = [run for run in runs if run.program != clumpp.NAME] or clumpp.choose(runs)
    left_out = {run.output or run.name for run in set(runs) - set(kept)} - {run.output for run in kept}
    if left_out:
        text = (
            f"Left out {counted(len(left_out), 'file')} of CLUMPP's, with the same runs in another form or"
            f" a minor mode: {listing(sorted(left_out), 5)}. To see one, import it alone."
        )
        notes.append(Note("clumpp_files_left_out", text))

    _require_one_program(kept, lambda run: family(run.program), "likelihood or score")
    # ADMIXTURE's family shares a likelihood, but each member has its own way to cross-validate.
    whole_logs = [run for run in kept if run.cv_error is not None and run.n_loci]
    _require_one_program(whole_logs, lambda run: run.program, "cross-validation")
    return kept, notes


def _could_be_of(run: Run, program: str) -> bool:
    """A .Q file, or a line from a log, does not show which of ADMIXTURE's family wrote it."""
    return run.program == program or (run.program == family(program) and run.n_loci is None)


def _programs(runs: list[Run]) -> list[str]:
    return sorted({run.program for run in runs})


def _require_one_program(runs: list[Run], program_of: Callable[[Run], str], score: str) -> None:
    counts = Counter(map(program_of, runs))
    if len(counts) < 2:
        return
    ((usual, _),) = counts.most_common(1)
    usual_run = next(run for run in runs if program_of(run) == usual)
    odd_runs = [run for run in runs if program_of(run) != usual]
    raise AdmixkError(
        f"These runs are not of one data set. {listing((run.name for run in odd_runs), MAX_ODD_VALUES)}:"
        f" another kind of {score} ({listing(_programs(odd_runs))}), unlike {usual_run.name}"
        f" ({usual_run.program}). Import each program's runs apart, or choose one, as with --program"
        f" {usual_run.program}."
    )


def unify_labels(runs: list[Run]) -> list[Note]:
    """Give the commonest labels to every run that has labels.

    A run that has the same labels in another order is reordered. One with other labels is matched by row.
    """
    labelled = [
        (run, tuple(run.individuals["individual"]))
        for run in runs
        if run.individuals is not None and "individual" in run.individuals
    ]
    if not labelled:
        return []
    ((usual_ids, _),) = Counter(ids for _, ids in labelled).most_common(1)
    usual_table = next(run.individuals for run, ids in labelled if ids == usual_ids)
    matched_by_row = []
    for run, ids in labelled:
        run.individuals = usual_table
        if ids == usual_ids:
            continue
        if sorted(ids) == sorted(usual_ids) and run.q is not None and run.missing:
            rows = _rows_in_order(ids, usual_ids)
            run.q = run.q[rows]
            run.missing = tuple(run.missing[row] for row in rows)
        else:
            matched_by_row.append(run.name)
    if not matched_by_row:
        return []
    text = (
        f"{listing(matched_by_row)}: other labels, but as many individuals and loci, and the same missing"
        " calls. They were matched by row."
    )
    return [Note("runs_matched_by_row", text)]


def _rows_in_order(ids: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """The row in `ids` of each of `wanted`. Those that share a label keep their order."""
    rows = np.empty(len(ids), np.intp)
    rows[np.argsort(wanted, kind="stable")] = np.argsort(ids, kind="stable")
    return list(rows)


def require_one_data_set(runs: list[Run]) -> None:
    """Refuse runs whose likelihoods cannot be compared, and name those that differ from the rest."""
    _require_same(runs, lambda run: run.n_individuals, unit="individuals")
    _require_same(runs, lambda run: run.n_loci, unit="loci")
    _require_same(runs, lambda run: run.missing, fault="other individuals, to judge by their missing calls")


def _require_same(
    runs: list[Run], value_of: Callable[[Run], Hashable], *, unit: str = "", fault: str = ""
) -> None:
    """All runs that have a value must have the same one.

    Args:
        unit: What the value counts, if it is a count. The message then gives the numbers.
        fault: For any other value, what it means to differ.
    """
    values = [(run.name, value_of(run)) for run in runs]
    known = [(name, value) for name, value in values if value is not None]
    commonest_first = [value for value, _ in Counter(value for _, value in known).most_common()]
    if len(commonest_first) < 2:
        return
    usual, *odd_values = commonest_first
    usual_run = next(name for name, value in known if value == usual)
    odd_runs = listing(name for name, value in known if value != usual)
    if unit:
        odd_counts = " or ".join(map(str, odd_values[:MAX_ODD_VALUES]))
        difference = f"{odd_counts} {unit}, where {usual_run} has {usual} {unit}"
    else:
        difference = f"{fault}, unlike {usual_run}"
    raise AdmixkError(
        f"These runs are not of one data set. {odd_runs}: {difference}. Import each set apart, and copy"
        " again any file that is cut short."
    )


def restore_cut_labels(labels: list[str], sheet: Any) -> tuple[list[str], list[Note]]:
    """The labels, with each that was cut replaced by the id in the sheet that starts with it."""
    may_be_cut = {label for label in labels if len(label) <= LABEL_LENGTH <= len(label.encode())}
    if not may_be_cut:
        return labels, []
    columns = _columns(sheet)
    ids_as_they_are = set(unique(labels))
    if not columns or any(ids_as_they_are.issubset(column) for column in columns):
        return labels, []

    # The ids are the column that matches most. Of two that tie, the longer is more likely a file's name.
    matches = max(
        (_labels_of_ids(column, set(labels), may_be_cut) for column in columns),
        key=lambda found: (len(found), -sum(map(len, found))),
    )
    ids_by_label = defaultdict(list)
    for whole_id, label in matches.items():
        ids_by_label[label].append(whole_id)
    counts = Counter(labels)
    for label, ids in ids_by_label.items():
        if counts[label] == 1 and label in ids:
            ids_by_label[label] = [label]

    colliding = [label for label, ids in ids_by_label.items() if len(ids) > 1]
    if colliding and list(matches.values()) == labels:
        text = (
            f"STRUCTURE cut its labels to {LABEL_LENGTH} characters, so several individuals share"
            f" {listing(colliding, 3)}. They were joined to the sample sheet by order. Check that it has"
            " the order of STRUCTURE's input."
        )
        return list(matches), [Note("cut_labels_by_order", text)]
    # Individuals that share a label, and have one row between them, may be different individuals.
    colliding += [
        label for label, ids in ids_by_label.items() if counts[label] > len(ids) == 1 and ids != [label]
    ]
    if colliding:
        example = colliding[0]
        raise AdmixkError(
            f"STRUCTURE cut its labels to {LABEL_LENGTH} characters, so {listing(colliding, 3)} could be"
            f" several individuals. For {example} the sample sheet has {listing(ids_by_label[example], 3)}."
            " Give the sheet exactly one row for each individual, in the order of STRUCTURE's input."
        )
    restored = [ids_by_label.get(label, [label])[0] for label in labels]
    n_restored = sum(whole_id != label for whole_id, label in zip(restored, labels, strict=True))
    if not n_restored:
        return restored, []
    text = (
        f"STRUCTURE cut {counted(n_restored, 'label')} to {LABEL_LENGTH} characters. The whole ids are from"
        " the sample sheet."
    )
    return restored, [Note("cut_labels_restored", text)]


def _columns(sheet: Any) -> list[list[str]]:
    """The sheet's cells, as text. Titles and headings do no harm among them, as they match no label."""
    if is_frame(sheet):
        columns = [column for column in to_polars(sheet) if not column.dtype.is_nested()]
        return [column.cast(pl.String, strict=False).fill_null("").to_list() for column in columns]
    if isinstance(sheet, str | PathLike):
        rows = [row.trimmed() for row in Source(Path(sheet)).rows()]
        return [list(column) for column in zip_longest(*rows, fillvalue="")]
    return []


def _labels_of_ids(cells: list[str], labels: set[str], may_be_cut: set[str]) -> dict[str, str]:
    """The cells that are a label or were cut to one, in order, each with that label."""
    # Letters beyond ASCII take several bytes, so a label that has some is cut to fewer characters.
    lengths = sorted({len(label) for label in may_be_cut})
    found = {}
    for cell in cells:
        cut = (cell[:length] for length in lengths if cell[:length] in may_be_cut)
        label = cell if cell in labels else next(cut, None)
        if label:
            found[cell] = label
    return found
