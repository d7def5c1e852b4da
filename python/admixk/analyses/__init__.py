"""The analyses beside the sweep, each with its model, result, notes and files; and what they share."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from admixk.arrays import Floats, Indices
from admixk.data.genotypes import Genotypes
from admixk.data.groups import NO_GROUP, Groups
from admixk.data.identity import find_by_sketches, rows_of_ids
from admixk.data.matching import NOT_FOUND, check_names, share_loci
from admixk.errors import AdmixkError, counted, listing
from admixk.geo import geojson
from admixk.judging.screen import TO_KEEP, Finding, note_set_aside, relatives, tabulate
from admixk.notes import Note, warn
from admixk.output.folder import read_result
from admixk.results.answer import DUPLICATE
from admixk.results.result import Result


def open_sweep(path: str | PathLike[str]) -> Result:
    """The result in a folder, for an analysis that starts from its clusters."""
    result, unfinished = read_result(Path(path), Result)
    if unfinished:
        text = f"{path} holds a sweep that is unfinished. Run the same command again to finish it."
        if result is None:
            raise AdmixkError(text)
        warn(Note("sweep_unfinished", text))
    assert result is not None
    return result


def without_duplicates(
    g: Genotypes, groups: Groups, screen: bool, threads: int, *, across: bool = False
) -> tuple[Groups, Indices, list[Note]]:
    """The groups with one of each clone in each, or with `across` in all; and everybody's original."""
    rows = np.arange(g.n_individuals)
    originals = relatives.find_originals(g.calls, groups.labels, threads, across=across) if screen else rows
    is_copy = (originals != rows) & (groups.labels != NO_GROUP)
    table, _ = tabulate(g, [Finding(DUPLICATE, rows[is_copy])])
    kept = replace(groups, labels=np.where(is_copy, NO_GROUP, groups.labels))
    return kept, originals, note_set_aside(table, TO_KEEP)


def ancestry_in(result: Result, q: Floats, g: Genotypes, threads: int) -> Floats:
    """For each individual of `g`, its row of the result's `q`, or NaN if the result lacks it.

    One whose calls are not recognised, as at other loci, is known by its id unless the calls deny that.
    """
    if g.calls.checksum() == result.provenance.source.checksum:
        return q
    rows = rows_of_ids(g.individuals["individual"], result.individuals["individual"])
    shared = None
    # Data that share no loci with the result are refused here, and go by their ids.
    with suppress(AdmixkError):
        check_names(g, result.loci, result.provenance.filters)
        shared = share_loci(g, result.loci)
    found = find_by_sketches(shared, result.sketches, np.arange(len(q)), rows, threads) if shared else rows
    if namesakes := g.individuals["individual"].filter((found == NOT_FOUND) & (rows != NOT_FOUND)).to_list():
        who = counted(len(namesakes), "individual")
        text = f"The result has the ids of {who}, but not their calls, so no cluster: {listing(namesakes)}."
        warn(Note("only_namesakes", text, namesakes))
    if found.max() == NOT_FOUND:
        raise AdmixkError("The result has none of these individuals. Give genotypes that it was fitted to.")
    return np.where(found[:, None] == NOT_FOUND, np.nan, q[found])


def write_points(points: Floats, properties: pl.DataFrame, path: Path) -> None:
    """As GeoJSON, with a row of `properties` for each."""
    geojson.write(zip(map(geojson.point, points), properties.to_dicts(), strict=True), path)
