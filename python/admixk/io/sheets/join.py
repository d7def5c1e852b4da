"""Joining a sample sheet to genotypes. It may be a popmap, CSV, TSV, spreadsheet or data frame.

`sheet_file` reads the file, `keys` finds its ids or its sites, and `coordinates` reads its coordinates.
`title` is what messages call the sheet.
"""

from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from admixk.errors import AdmixkError, counted, listing
from admixk.io.columns import (
    COORDINATES,
    column_number,
    describes_location,
    meaning,
    names_sites,
    standard_names,
    unique,
)
from admixk.io.dataset import Dataset
from admixk.io.frames import is_frame, to_polars
from admixk.io.sheets.coordinate_columns import guess_headings
from admixk.io.sheets.coordinates import read_locations
from admixk.io.sheets.keys import (
    find_site_key,
    known_ids,
    lists_angsd_names,
    match_by_site,
    name_id_column,
    refuse_unmatched_sites,
    with_ids_from_alignments,
)
from admixk.io.sheets.sheet_file import Sheet, read_sheet
from admixk.notes import Note

# What this package, base R, readr and pandas call a first column that has no heading.
ROW_NUMBER_HEADINGS = ("column_1", "X", "...1", "Unnamed: 0")
# The values in the sex column of an EIGENSTRAT .ind file.
SEXES = {"M", "F", "U"}


class Matched(NamedTuple):
    """A sheet with a row for each individual, in the genotypes' order, and notes on what did not match."""

    table: pl.DataFrame
    has_ids: bool
    notes: list[Note]


def match(g: Dataset, samples: Any) -> Matched:
    """Join the sheet by ids, or else by sites, or else by order, and read its coordinates."""
    title, (table, has_header, separator, lines) = _load(samples, g)
    site_key = find_site_key(table, g, title, has_header)
    if site_key is None:
        table, notes = _match_individuals(table, g, title, has_header, lines)
    else:
        table, notes = match_by_site(table, site_key, g, title)
        if not has_header:
            table, guesses = _name_coordinates(table, title)
            notes += guesses
    has_ids = "individual" in table
    if "name" in g.individuals:
        table = table.rename({"name": "name_in_sheet"}, strict=False)
    ids = (table if has_ids else g.individuals)["individual"].to_list()
    table, location_notes = read_locations(table, ids, title, has_semicolons=separator == ";")
    return Matched(table, has_ids, notes + location_notes)


def _match_individuals(
    table: pl.DataFrame, g: Dataset, title: str, has_header: bool, lines: list[int]
) -> tuple[pl.DataFrame, list[Note]]:
    refuse_unmatched_sites(table, g, title)
    table = name_id_column(with_ids_from_alignments(table, g), g, title, has_header)
    notes: list[Note] = []
    if not has_header:
        table, notes = _guess_other_columns(table, title)
    if "individual" in table and (g.has_ids or lists_angsd_names(table["individual"], g)):
        table, unmatched = _match_by_id(table, g.individuals["individual"], title)
        return table, notes + unmatched
    notes += _check_match_by_order(table, g, title, lines)
    if "individual" in table:
        new_ids = unique(table["individual"].fill_null("").to_list())
        table = table.with_columns(individual=pl.Series(new_ids))
    return table, notes


def _load(samples: Any, g: Dataset) -> tuple[str, Sheet]:
    """The sheet's title, and the sheet with our names for its headings."""
    ids = known_ids(g)
    if is_frame(samples):
        title = "The sample table"
        sheet = Sheet(to_polars(samples), has_header=True, separator=None, lines=[])
    elif isinstance(samples, str | PathLike):
        title = str(samples)
        sheet = read_sheet(Path(samples), ids)
    else:
        raise AdmixkError(f"samples must be a path or a data frame, not {type(samples).__name__}.")
    if sheet.table.is_empty():
        raise AdmixkError(f"{title} has no rows.")
    if not sheet.has_header:
        return title, sheet
    table = _without_row_numbers(sheet.table, ids)
    table = table.rename(dict(zip(table.columns, standard_names(table.columns), strict=True)))
    return title, sheet._replace(table=table)


def _without_row_numbers(table: pl.DataFrame, ids: set[str]) -> pl.DataFrame:
    """R and pandas number the rows in a first column, which could be mistaken for the ids or for x."""
    first, *others = table.get_columns()
    if first.name not in ROW_NUMBER_HEADINGS or not others:
        return table
    steps = first.cast(pl.Int64, strict=False).diff().drop_nulls()
    counts_up = steps.eq(1).sum() == len(table) - 1
    mostly_unique = (column for column in others if column.n_unique() > len(table) / 2)
    has_other_ids = any(
        meaning(column.name) == "individual" or ids & set(column.cast(pl.String, strict=False))
        for column in mostly_unique
    )
    has_site_names = any(names_sites(column.name) and column.is_unique().all() for column in others)
    # Beside a Y, an X that counts up is still a coordinate.
    is_coordinate = first.name == "X" and any(meaning(column.name) == "y" for column in others)
    has_other_x = any(meaning(column.name) == "x" for column in others)
    if is_coordinate and not has_other_x:
        return table
    return table.drop(first.name) if counts_up and (has_other_ids or has_site_names) else table


def _guess_other_columns(table: pl.DataFrame, title: str) -> tuple[pl.DataFrame, list[Note]]:
    """Name the coordinates and the population of a sheet that has no header."""
    table, notes = _name_coordinates(table, title)
    candidates = [name for name in _population_candidates(table) if not describes_location(name)]
    if candidates:
        table = table.rename({candidates[0]: "population"})
    if len(candidates) > 1:
        text = (
            f"{title} has no header, so its column {column_number(candidates[0])} was read as the population."
        )
        notes.append(Note("population_guessed", text))
    return table, notes


def _name_coordinates(table: pl.DataFrame, title: str) -> tuple[pl.DataFrame, list[Note]]:
    headings = guess_headings(table)
    axes = [heading for heading in headings.values() if heading in COORDINATES]
    text = f"{title} has no header, so its coordinates were read as {' and '.join(axes)}."
    return table.rename(headings), [Note("coordinates_guessed", text)] if axes else []


def _population_candidates(table: pl.DataFrame) -> list[str]:
    """The columns that could hold the population, with the likeliest first."""
    candidates = table.columns
    if "individual" in table:
        # PLINK puts the family before the id, so a column there counts only if none follows the id.
        id_index = table.columns.index("individual")
        candidates = table.columns[id_index + 1 :] or table.columns[:id_index]
        candidates = [name for name in candidates if not table[name].equals(table["individual"])]
    # EIGENSTRAT puts the sex between the id and the population.
    return sorted(candidates, key=lambda name: set(table[name]) <= SEXES)


def _match_by_id(table: pl.DataFrame, ids: pl.Series, title: str) -> tuple[pl.DataFrame, list[Note]]:
    """The sheet's rows in the genotypes' order, and notes on the ids that only one side has."""
    n_without_id = table["individual"].null_count()
    table = table.drop_nulls("individual").unique(maintain_order=True)
    listed = table["individual"]
    is_in_genotypes = listed.is_in(ids.implode())
    conflicting = listed.filter(listed.is_duplicated() & is_in_genotypes).unique(maintain_order=True)
    if len(conflicting):
        raise AdmixkError(f"{title} has differing rows for {listing(conflicting)}. Keep one row for each id.")

    only_in_genotypes = ids.filter(~ids.is_in(listed.implode())).to_list()
    only_in_sheet = listed.filter(~is_in_genotypes).to_list()
    notes: list[Note] = []
    if only_in_genotypes:
        notes.append(note_ids_only_in_genotypes(title, only_in_genotypes))
    if only_in_sheet:
        how_many = counted(len(only_in_sheet), "id")
        text = f"{title} has {how_many} that the genotypes lack: {listing(only_in_sheet)}."
        notes.append(Note("ids_only_in_sheet", text))
    if n_without_id:
        text = f"{title} has {counted(n_without_id, 'row')} with no id, which went unused."
        notes.append(Note("rows_without_id", text))
    return ids.to_frame().join(table, on="individual", how="left", maintain_order="left"), notes


def note_ids_only_in_genotypes(title: str, ids: list[str]) -> Note:
    return Note("ids_only_in_genotypes", f"{title} has no row for {counted(len(ids), 'id')}: {listing(ids)}.")


def _check_match_by_order(table: pl.DataFrame, g: Dataset, title: str, lines: list[int]) -> list[Note]:
    """Refuse a sheet that lacks exactly one row for each individual, and otherwise note how it is joined."""
    n_individuals = len(g.individuals)
    if len(table) != n_individuals:
        where = "in it" if g.has_ids else "in the genotypes"
        place = ""
        if len(lines) > n_individuals:
            place = f", and runs over at line {lines[n_individuals]}"
        elif lines:
            place = f", and stops at line {lines[-1]}"
        raise AdmixkError(
            f"{title} has {counted(len(table), 'row')} for {counted(n_individuals, 'individual')}{place}."
            f" With no ids {where} to match, it needs exactly one row for each, in the same order."
        )
    # An array in memory has no ids, so joining by order is what its user expects.
    is_bare_array = not g.has_ids and g.source is None
    where = "in it" if g.has_ids else "in the genotypes"
    text = f"{title} was joined by row order, as there are no ids {where} to match."
    return [] if is_bare_array else [Note("joined_by_order", text)]
