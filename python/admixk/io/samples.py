"""The table of individuals, whatever the format: unique ids, and the columns of a sample sheet."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from admixk.errors import counted, listing
from admixk.io.columns import COORDINATES, meaning, unique
from admixk.io.dataset import Dataset, numbered_individuals
from admixk.notes import Note, warn_all

# Names that result tables use for their own columns.
RESERVED = re.compile(r"cluster(_\d+)?|k|pc\d+|se|bias|proportion|missing|called_ploidy")
# All that most formats say of an individual. None of these columns is read as coordinates.
IDS_AND_GROUPS = {"individual", "name", "family", "population"}


def sheets_in(samples: Any) -> list[Any]:
    """The option `samples` is one sheet, a list of them, or None."""
    if isinstance(samples, list | tuple):
        return list(samples)
    return [] if samples is None else [samples]


def add_samples(g: Dataset, samples: Any) -> Dataset:
    """Finish the table of individuals, with any sample sheets, and log all notes so far."""
    g = _with_unique_ids(g)
    sheet = None
    if sheets := sheets_in(samples):
        from admixk.io.sheets.join import match

        sheet = match(g, sheets)
    g = _with_numeric_coordinates(g, replaced=sheet.table.columns if sheet else [])
    if sheet is not None:
        individuals = g.individuals.with_columns(sheet.table)
        g = replace(g, individuals=individuals, has_ids=g.has_ids or sheet.has_ids).noting(*sheet.notes)
    individuals = g.individuals.with_columns(pl.col("^population$").cast(pl.String))
    if "population" in individuals:
        g = g.noting(*note_spellings("population", individuals["population"].unique(maintain_order=True)))
        individuals = individuals.with_columns(pl.col("population").str.strip_chars().str.normalize("NFC"))
    individuals.columns = unique([_unreserved(name) for name in individuals.columns])
    warn_all(g.remarks)
    return replace(g, individuals=individuals)


def note_spellings(title: str, labels: Iterable[str | None]) -> list[Note]:
    """A note on labels that may be one name typed in two ways. `title` is what they name, such as "site"."""
    plain = {label: label.strip().casefold() for label in labels if label}
    n_spellings = Counter(plain.values())
    alike = sorted((label for label in plain if n_spellings[plain[label]] > 1), key=plain.__getitem__)
    text = (
        f"Some names of a {title} differ only in case or in surrounding spaces: {listing(map(repr, alike))}."
        " Spaces are ignored, but another case makes another group. If they are the same, spell them alike."
    )
    return [Note("spelled_alike", text, alike)] if alike else []


def _with_unique_ids(g: Dataset) -> Dataset:
    """Where ids repeat, `name` keeps them as typed and `individual` tells them apart. Blanks are numbered."""
    typed = g.individuals["individual"].cast(pl.String).fill_null("")
    numbered = numbered_individuals(len(typed))["individual"]
    typed = typed.zip_with(typed != "", numbered)
    individuals = g.individuals.select(typed, pl.exclude("individual"))
    n_repeats = len(typed) - typed.n_unique()
    if n_repeats == 0:
        return replace(g, individuals=individuals)

    has_families = "family" in individuals
    ids = typed
    if has_families:
        ids = individuals["family"].cast(pl.String).fill_null("") + "_" + typed
    individuals = individuals.with_columns(name=typed, individual=pl.Series(unique(ids.to_list())))
    repeats = counted(n_repeats, "id is a repeat", "ids are repeats")
    how = "the family in front" if has_families else "a number after each repeat"
    text = f"{repeats}, so ids were made unique with {how}. The column `name` has them as typed."
    return replace(g, individuals=individuals).noting(Note("repeated_ids", text))


def _with_numeric_coordinates(g: Dataset, replaced: list[str]) -> Dataset:
    """Read the genotype file's own coordinates, except those that the sheet's columns will replace."""
    if set(g.individuals.columns) <= IDS_AND_GROUPS:
        return g
    from admixk.io.sheets.coordinates import read_locations

    individuals = g.individuals.with_columns(
        pl.lit(None, pl.Float64).alias(heading)
        for heading in g.individuals.columns
        if meaning(heading) in set(replaced) & set(COORDINATES)
    )
    ids = individuals["individual"].to_list()
    individuals, notes = read_locations(individuals, ids, g.source or "The table of individuals")
    return replace(g, individuals=individuals).noting(*notes)


def _unreserved(name: str) -> str:
    return f"{name}_in_sheet" if RESERVED.fullmatch(name) else name
