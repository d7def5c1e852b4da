"""The files of CLUMPP and CLUMPAK, in either layout: a mean of aligned runs, or the runs in turn."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from admixk.errors import AdmixkError
from admixk.importers.programs.structure import ANCESTRY_ROW, read_rows
from admixk.importers.run import NUMBERED_ROW, SIGN_OF_ROW, Run, named_parts, proportions, split_values
from admixk.io.text.rows import BLANK, MAX_TITLE_LINES

NAME = "CLUMPP"
# What follows the colon in either layout: a proportion first, and then nothing but numbers.
VALUES = re.compile(r'[\s,;"]*[01](?!\d)[\d\s.,;"eE+-]*')
# A spreadsheet may quote every cell.
QUOTING = re.compile(r'"[,;]"|"')
# CLUMPP can write each aligned run to a file of its own, and numbers those.
ALIGNED_RUN = re.compile(r"\.R_?\d+$", re.IGNORECASE)
# CLUMPAK's folder for the runs in the commonest mode at a K.
MAJOR_MODE = re.compile(r"(^|/)MajorCluster/", re.IGNORECASE)
# Two files hold the same run if no proportion differs by more. STRUCTURE prints three decimals.
MAX_ROUNDING = 0.001


def parse(name: str, text: str) -> list[Run]:
    lines = [line for line in QUOTING.sub(" ", text).split("\n") if not BLANK.fullmatch(line)]
    for start, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        for layout in (ANCESTRY_ROW, NUMBERED_ROW):
            first = layout.match(line)
            if first and VALUES.fullmatch(first["values"]):
                damaged_rows = list(filter(SIGN_OF_ROW.search, lines[:start]))
                return _parse_rows(name, damaged_rows + lines[start:], layout)
    return []


def _parse_rows(name: str, lines: list[str], layout: re.Pattern[str]) -> list[Run]:
    rows = [row for row in map(layout.match, lines) if row]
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
    run = Run(name, NAME, k=len(split_values(rows[0]["values"])), n_individuals=len(rows))
    read_rows(run, rows)
    # CLUMPP takes only numbers as labels, so they are usually the rows' numbers, which no sheet has as ids.
    if run.individuals is not None and all(row["label"] == row["number"] for row in rows):
        run.individuals = run.individuals.drop("individual")
    return run


def _read_populations(name: str, rows: list[re.Match[str]]) -> Run:
    """Rows such as "7: 0.912 0.088 25". Where every size is 1, the rows are individuals."""
    values = [split_values(row["values"]) for row in rows]
    q = proportions([[float(value) for value in row[:-1]] for row in values])
    run = Run(name, NAME, k=q.shape[1], q=q, n_individuals=len(q))
    sizes = [int(row[-1]) for row in values]
    if set(sizes) != {1}:
        numbers = [row["number"] for row in rows]
        run.individuals = pl.DataFrame({"individual": numbers, "population": numbers})
        run.is_of_populations = True
    return run


def choose(runs: list[Run]) -> list[Run]:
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
