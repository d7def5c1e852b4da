"""The output of STRUCTURE, with the labels that it cuts short, and of CLUMPP, which keeps its layout.

CLUMPP's and CLUMPAK's files hold a mean of aligned runs, or the runs in turn.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import pairwise, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from admixk.errors import AdmixkError, counted, listing
from admixk.files import unescaped
from admixk.importers.run import (
    FLAGS,
    NUMBERED_ROW,
    SIGN_OF_ROW,
    Run,
    base_name,
    find,
    first_number,
    named_parts,
    proportions,
    split_values,
)
from admixk.io.columns import unique
from admixk.io.frames import is_frame, to_polars
from admixk.io.text.rows import BLANK, MAX_TITLE_LINES, Source
from admixk.notes import Note

STRUCTURE = "STRUCTURE"
# In a file of several runs, one starts at the banner, or after the last line that another printed.
BOUNDARY = re.compile(r"STRUCTURE by Pritchard|Final results printed to file.*", FLAGS)
K_ASSUMED = re.compile(r"\d\s+populations assumed", FLAGS)
# Only the screen shows any of these above the parameters.
ON_SCREEN = re.compile(r"starting MCMC|(BURNIN|MCMC) completed|Inferred ancestry|Output File:", FLAGS)
# An individual's row, such as "  7  vole7  (2)  1 :  0.912 0.088". The label and the population may be empty.
ANCESTRY_ROW = re.compile(
    r"\s*(?P<number>\d+)\s+(?:(?P<label>\S(?:.*?\S)??)\s*)??"
    r"\(\s*(?P<missing>\d+|x)\)\s*(?P<population>[^\s:()]*)\s*:(?P<values>.*)",
    re.IGNORECASE,
)
# With population priors, a row has a part such as "Pop 2: 0.100 0.200 0.000" for each other population.
OTHER_POPULATION = re.compile(r"\s*Pop\s*(?P<number>\d+):(?P<probabilities>.*)", re.IGNORECASE)
# STRUCTURE's output keeps this many bytes of a label.
LABEL_LENGTH = 11

CLUMPP = "CLUMPP"
# What follows the colon in either layout: a proportion first, and then nothing but numbers.
VALUES = re.compile(r'[\s,;"]*[01](?!\d)[\d\s.,;"eE+-]*')
NO_PROPORTIONS = re.compile(r"\s*\d+:(\s+0(\.0+)?)+\s+[1-9]\d*\s*")
# A spreadsheet may quote every cell.
QUOTING = re.compile(r'"[,;]"|"')
# CLUMPP can write each aligned run to a file of its own, and numbers those.
ALIGNED_RUN = re.compile(r"\.R_?\d+$", re.IGNORECASE)
# CLUMPAK's folder for the runs in the commonest mode at a K.
MAJOR_MODE = re.compile(r"(^|/)MajorCluster/", re.IGNORECASE)
# Two files hold the same run if no proportion differs by more. STRUCTURE prints three decimals.
MAX_ROUNDING = 0.001


def parse_structure(name: str, text: str) -> list[Run]:
    if not K_ASSUMED.search(text):
        return []
    ends = [boundary.end() for boundary in BOUNDARY.finditer(text)]
    parts = list(filter(K_ASSUMED.search, (text[start:end] for start, end in pairwise([0, *ends, None]))))
    if any(len(K_ASSUMED.findall(part)) > 1 for part in parts):
        raise AdmixkError(f"{name} mixes the lines of several runs. Give each run's own file.")
    return [_parse_run(run_name, part, name) for run_name, part in named_parts(name, parts)]


def _parse_run(name: str, text: str, file: str) -> Run:
    # The banner and the command line, above the parameters, hold numbers too.
    heading = re.search("run parameters", text, FLAGS)
    parameters_start = heading.start() if heading else 0
    parameters = text[parameters_start:]
    run = Run(
        name,
        STRUCTURE,
        k=_count_of("populations assumed", parameters) or 0,
        n_individuals=_count_of("individuals", parameters),
        n_loci=_count_of("loci", parameters),
        output=base_name(file.removesuffix(".gz")),
        is_screen_log=ON_SCREEN.search(text, 0, parameters_start) is not None,
    )
    if run.is_screen_log:
        run.output = base_name(find(r"(?:Output File:|Final results printed to file)(.+)", text))
        run.trace = hashlib.sha256("".join(text.split()).encode()).hexdigest()
    # Some space must follow the value, since one that ends the file may have lost digits.
    ln_pd = find(r"Estimated Ln Prob of Data\s*=[ \t]*(\S+)\s", parameters)
    run.log_likelihood = run.read_number(ln_pd, "ln P(D)")
    try:
        headings = r"Inferred ancestry of individuals|Estimated Allele Frequencies"
        section = re.split(headings, text, flags=FLAGS)[1]
        _read_rows(run, [row for row in map(ANCESTRY_ROW.match, section.split("\n")) if row])
    except (ValueError, IndexError):
        message = f"{name}: its table of individuals is missing, cut short or unreadable, and was left out."
        run.notes.append(Note("ancestry_unreadable", message))
    return run


def _count_of(what: str, text: str) -> int | None:
    """The number in a parameter's line, such as "30 loci"."""
    return first_number(text, rf"(\d{{1,9}})\s+{what}")


def _read_rows(run: Run, rows: list[re.Match[str]]) -> None:
    """Fill in the run's Q and individuals from matches of `ANCESTRY_ROW`. Damage raises ValueError."""
    q = proportions([_proportions(row["values"], row["population"], run.k) for row in rows])
    if q.shape != (run.n_individuals, run.k):
        raise ValueError("The table lacks rows or columns.")
    run.q = q
    run.missing = tuple(row["missing"] for row in rows)
    columns = {
        "individual": [row["label"] or "" for row in rows],
        "population": [row["population"] for row in rows],
    }
    run.individuals = pl.DataFrame({name: values for name, values in columns.items() if any(values)})


def _proportions(text: str, population: str, k: int) -> list[float]:
    if "|" in text:
        return _proportions_with_priors(text.replace(",", "."), int(population), k)
    # Intervals may follow, in brackets.
    values, _, _ = text.partition("(")
    return [float(value) for value in split_values(values)]


def _proportions_with_priors(text: str, own_population: int, k: int) -> list[float]:
    """Ancestry from the row of an individual whose population was given as a prior.

    For each other population, the row has the probabilities that the individual is a migrant from it, or has
    a parent or a grandparent from it. Those would give 1, 1/2 or 1/4 of its ancestry. The rest is its own.
    """
    others = [other for other in map(OTHER_POPULATION.match, text.split("|")[1:-1]) if other]
    populations = [own_population] + [int(other["number"]) for other in others]
    if len(populations) != k or sorted(populations) != list(range(1, k + 1)):
        raise ValueError("The row does not have each population once.")
    q = [0.0] * k
    for other in others:
        probabilities = map(float, other["probabilities"].split())
        share = sum(probability / 2**generation for generation, probability in enumerate(probabilities))
        q[int(other["number"]) - 1] = share
    q[own_population - 1] = max(1 - sum(q), 0)
    return q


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
            # Those that share a label keep their order.
            rows = np.empty(len(ids), np.intp)
            rows[np.argsort(usual_ids, kind="stable")] = np.argsort(ids, kind="stable")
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


def restore_cut_labels(labels: list[str], sheets: list[Any]) -> tuple[list[str], list[Note]]:
    """The labels, with each that was cut replaced by the id in the sheet that starts with it."""
    may_be_cut = {label for label in labels if len(label) <= LABEL_LENGTH <= len(label.encode())}
    if not may_be_cut:
        return labels, []
    columns = [column for sheet in sheets for column in _columns(sheet)]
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
        rows = [map(unescaped, row.trimmed()) for row in Source(Path(sheet)).rows()]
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


def parse_clumpp(name: str, text: str) -> list[Run]:
    lines = [line for line in QUOTING.sub(" ", text).split("\n") if not BLANK.fullmatch(line)]
    for start, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        for layout in (ANCESTRY_ROW, NUMBERED_ROW):
            first = layout.match(line)
            if first and VALUES.fullmatch(first["values"]):
                damaged_rows = list(filter(SIGN_OF_ROW.search, lines[:start]))
                return _parse_clumpp_rows(name, damaged_rows + lines[start:], layout)
    return []


def _parse_clumpp_rows(name: str, lines: list[str], layout: re.Pattern[str]) -> list[Run]:
    rows = [row for row in map(layout.match, lines) if row]
    # Where the runs have no table of populations, CLUMPAK's file for those has only zeros and sizes.
    if all(NO_PROPORTIONS.fullmatch(line) for line in lines):
        return []
    # A run starts wherever the first row's number comes again.
    starts = [index for index, row in enumerate(rows) if row["number"] == rows[0]["number"]]
    blocks = [rows[start:end] for start, end in pairwise([*starts, len(rows)])]
    read = _read_individuals if layout is ANCESTRY_ROW else _read_populations
    try:
        if len(rows) < len(lines) or len({len(block) for block in blocks}) > 1:
            raise ValueError("Rows are missing.")
        runs = [read(run_name, block) for run_name, block in named_parts(name, blocks)]
    except (ValueError, IndexError) as error:
        raise AdmixkError(
            f"{name}: its rows of proportions are cut short or damaged. Copy it again."
        ) from error
    for run in runs:
        run.output = name
        run.is_mean = len(runs) == 1 and not ALIGNED_RUN.search(name)
    return runs


def _read_individuals(name: str, rows: list[re.Match[str]]) -> Run:
    """Rows as in STRUCTURE's table: "7 7 (2) 1 : 0.912 0.088"."""
    run = Run(name, CLUMPP, k=len(split_values(rows[0]["values"])), n_individuals=len(rows))
    _read_rows(run, rows)
    # CLUMPP takes only numbers as labels, so they are usually the rows' numbers, which no sheet has as ids.
    if run.individuals is not None and all(row["label"] == row["number"] for row in rows):
        run.individuals = run.individuals.drop("individual")
    return run


def _read_populations(name: str, rows: list[re.Match[str]]) -> Run:
    """Rows such as "7: 0.912 0.088 25". Where every size is 1, the rows are individuals."""
    values = [split_values(row["values"]) for row in rows]
    q = proportions([[float(value) for value in row[:-1]] for row in values])
    run = Run(name, CLUMPP, k=q.shape[1], q=q, n_individuals=len(q))
    sizes = [int(row[-1]) for row in values]
    if set(sizes) != {1}:
        numbers = [row["number"] for row in rows]
        run.individuals = pl.DataFrame({"individual": numbers, "population": numbers})
        run.is_of_populations = True
    return run


def choose_of_clumpp(runs: list[Run]) -> list[Run]:
    """The runs to import of all that were found, as a folder of CLUMPP's holds each in several forms."""
    runs = _preferring(runs, lambda run: not run.is_of_populations)
    chosen = []
    for k in sorted({run.k for run in runs}):
        at_k = [run for run in runs if run.k == k]
        # CLUMPAK's other means are of rarer modes, or across modes. As runs, they would count as its equals.
        at_k = _preferring(at_k, lambda run: MAJOR_MODE.search(run.name) is not None)
        at_k = _preferring(at_k, lambda run: run.is_mean)
        # The layout for individuals says more about them, so it comes first.
        at_k.sort(key=lambda run: run.missing is None)
        kept: list[Run] = []
        for run in at_k:
            if not any(_is_copy(run, other) for other in kept):
                kept.append(run)
        chosen += kept
    return chosen


def _preferring(runs: list[Run], is_preferred: Callable[[Run], bool]) -> list[Run]:
    return [run for run in runs if is_preferred(run)] or runs


def _is_copy(run: Run, other: Run) -> bool:
    """Whether another file has the same run, perhaps with its clusters in another order."""
    if run.output == other.output or run.q is None or other.q is None or run.q.shape != other.q.shape:
        return False
    return bool(np.abs(np.sort(run.q) - np.sort(other.q)).max() <= MAX_ROUNDING)
