"""Joining sample sheets to genotypes: by the individuals' ids, or else by their sites, or else by order.

The sheet may be a popmap, CSV, TSV, spreadsheet or data frame. `title` is what messages call it.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from admixk.errors import AdmixkError, NoIdsInCommon, counted, listing
from admixk.io.columns import (
    COORDINATES,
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
from admixk.io.sheets.notation import is_one_coordinate, is_plainly_a_pair
from admixk.io.sheets.sheet_file import Sheet, other_spellings, read_sheet, typed_ids
from admixk.io.text.rows import Source
from admixk.notes import Note

# What this package, base R, readr and pandas call a first column that has no heading.
ROW_NUMBER_HEADINGS = ("column_1", "X", "...1", "Unnamed: 0")
# The values in the sex column of an EIGENSTRAT .ind file.
SEXES = {"M", "F", "U"}
# The path of a file of aligned reads, with its name less the suffix as the group.
ALIGNMENT_PATH = r"(?i)([^/\\]+)\.(?:bam|cram|sam)$"


class Matched(NamedTuple):
    """A sheet with a row for each individual, in the genotypes' order, and notes on what did not match."""

    table: pl.DataFrame
    has_ids: bool
    notes: list[Note]


class Opened(NamedTuple):
    """A sheet that was read. A data frame has no `source`."""

    title: str
    sheet: Sheet
    source: Source | None


def match(g: Dataset, sheets: Sequence[Any]) -> Matched:
    """Join each sheet by its own key, and read its coordinates."""
    ids = _ids(g)
    opened = [_open(each, ids, "" if len(sheets) == 1 else f" {n}") for n, each in enumerate(sheets, 1)]

    def coverage(each: Opened) -> tuple[int, bool]:
        n_ids = (len(ids & set(text)) for text in _possible_keys(each.sheet.table).values())
        return max(n_ids, default=0), len(each.sheet.table) == g.n_individuals

    columns: dict[str, tuple[pl.Series, str]] = {}
    notes: list[Note] = []
    # Sheets of individuals go first, as they may name the sites by which the others are joined.
    for title, sheet, source in sorted(opened, key=coverage, reverse=True):
        with source.naming_other_sheets() if source else nullcontext():
            matched = _match(g, sheet, _ids(g), title)
        notes += [*(source.notes if source else ()), *matched.notes]
        for values in matched.table:
            _add_column(columns, values, title, g.individuals["individual"])
        keys = [values for name, (values, _) in columns.items() if name == "individual" or names_sites(name)]
        g = replace(g, individuals=g.individuals.with_columns(keys), has_ids=g.has_ids or matched.has_ids)
    return Matched(pl.DataFrame([values for values, _ in columns.values()]), g.has_ids, notes)


def _ids(g: Dataset) -> set[str]:
    return {*g.individuals["individual"], *typed_ids(g)} if g.has_ids else set()


def _open(samples: Any, ids: set[str], number: str) -> Opened:
    if is_frame(samples):
        frame = Sheet(to_polars(samples), has_header=True, separator=None, lines=[])
        return Opened(f"The sample table{number}", frame, None)
    if not isinstance(samples, str | PathLike):
        raise AdmixkError(f"samples must be a path or a data frame, not {type(samples).__name__}.")
    source = Source(Path(samples))
    with source.naming_other_sheets():
        return Opened(str(samples), read_sheet(source, ids), source)


def _add_column(
    columns: dict[str, tuple[pl.Series, str]], values: pl.Series, title: str, ids: pl.Series
) -> None:
    """`columns` has each with its sheet's title. Two sheets may fill each other's gaps, but not disagree."""
    if re.fullmatch(r"column_\d+", values.name):
        # Columns without headings share their names only by chance.
        values = values.alias(unique([*columns, values.name])[-1])
    if values.name in columns:
        earlier, earlier_title = columns[values.name]
        if earlier.dtype != values.dtype:
            earlier, values = _as_text(earlier), _as_text(values)
        if rows := (earlier != values).arg_true().to_list():
            raise AdmixkError(
                f"{earlier_title} and {title} disagree on the {values.name} of {listing(ids[rows], 3)}: the"
                f" first has {earlier[rows[0]]!r} where the second has {values[rows[0]]!r}. Make them the"
                " same, or rename or remove that column in one of them."
            )
        values, title = earlier.fill_null(values), earlier_title
    columns[values.name] = values, title


def _match(g: Dataset, sheet: Sheet, ids: set[str], title: str) -> Matched:
    table, has_header, separator, lines = sheet
    if table.is_empty():
        raise AdmixkError(f"{title} has no rows.")
    table = table.with_columns(pl.col(pl.String).replace(other_spellings(ids)))
    if has_header:
        table = _without_row_numbers(table, ids)
        table = table.rename(dict(zip(table.columns, standard_names(table.columns), strict=True)))
    site_key = _find_site_key(table, g, ids, title, has_header)
    if site_key is None:
        table = _with_ids_named(_with_alignments_named(table, ids), g, ids, title)
        table, notes = (table, []) if has_header else _name_columns(table, title, with_population=True)
        if "individual" in table and (g.has_ids or _lists_own_names(table["individual"], g)):
            table, unmatched = _join_by_id(table, g.individuals["individual"], title)
        else:
            table, unmatched = _join_by_order(table, g, title, lines)
        notes += unmatched
    else:
        table, notes = _join_by_site(table, site_key, g, title)
        table, guesses = (table, []) if has_header else _name_columns(table, title, with_population=False)
        notes += guesses
    has_ids = "individual" in table
    if "name" in g.individuals:
        table = table.rename({"name": "name_in_sheet"}, strict=False)
    names = (table if has_ids else g.individuals)["individual"].to_list()
    table, location_notes = read_locations(table, names, title, has_semicolons=separator == ";")
    return Matched(table, has_ids, notes + location_notes)


def _without_row_numbers(table: pl.DataFrame, ids: set[str]) -> pl.DataFrame:
    """R and pandas number the rows in a first column, which could be mistaken for the ids or for x."""
    first, *others = table.get_columns()
    meanings = {meaning(column.name) for column in others}
    # Beside a Y, an X that counts up is still a coordinate.
    if first.name not in ROW_NUMBER_HEADINGS or (first.name == "X" and meanings & {"x", "y"} == {"y"}):
        return table
    counts_up = first.cast(pl.Int64, strict=False).diff().eq(1).sum() == len(table) - 1
    has_key = any(
        meaning(name) == "individual" or ids & set(text) or (names_sites(name) and text.is_unique().all())
        for name, text in _possible_keys(table.drop(first.name)).items()
        if _is_mostly_unique(text)
    )
    return table.drop(first.name) if counts_up and has_key else table


def _possible_keys(table: pl.DataFrame) -> dict[str, pl.Series]:
    """As text, the columns that could hold ids or sites. Whole coordinates may equal those by chance."""
    # X is also R's heading for the row names.
    return {
        values.name: _as_text(values)
        for values in table
        if not values.dtype.is_nested() and (values.name == "X" or not describes_location(values.name))
    }


def _as_text(values: pl.Series) -> pl.Series:
    # pandas holds whole numbers as floats once one is missing, and the id 7 must not become "7.0".
    if values.dtype.is_float() and (values.fill_nan(None) % 1 == 0).all():
        values = values.cast(pl.Int64, strict=False)
    return values.cast(pl.String)


def _is_mostly_unique(text: pl.Series) -> bool:
    return text.n_unique() > len(text) / 2


def _name_columns(
    table: pl.DataFrame, title: str, *, with_population: bool
) -> tuple[pl.DataFrame, list[Note]]:
    """Name the coordinates, and perhaps the population, of a sheet that has no header."""
    headings = guess_headings(table)
    axes = [heading for heading in headings.values() if heading in COORDINATES]
    text = f"{title} has no header, so its coordinates were read as {' and '.join(axes)}."
    notes = [Note("coordinates_guessed", text)] if axes else []

    candidates = table.columns if with_population else []
    if "individual" in candidates:
        # PLINK puts the family before the id, so a column there counts only if none follows the id.
        at = candidates.index("individual")
        candidates = candidates[at + 1 :] or candidates[:at]
        candidates = [name for name in candidates if not table[name].equals(table["individual"])]
    # EIGENSTRAT puts the sex between the id and the population.
    candidates = sorted(candidates, key=lambda name: set(table[name]) <= SEXES)
    candidates = [name for name in candidates if name not in headings]
    if candidates:
        headings[candidates[0]] = "population"
    if len(candidates) > 1:
        number = candidates[0].removeprefix("column_")
        text = f"{title} has no header, so its column {number} was read as the population."
        notes.append(Note("population_guessed", text))
    return table.rename(headings), notes


def _with_alignments_named(table: pl.DataFrame, ids: set[str]) -> pl.DataFrame:
    """In a list of BAM files, as ANGSD takes one, the files' names are the ids."""
    for column in table.select("individual" if "individual" in table else pl.all()).select(pl.col(pl.String)):
        names = column.str.extract(ALIGNMENT_PATH)
        if names.has_nulls() or ids & set(column) or (ids and not ids & set(names)):
            continue
        # Where each sample has a folder, the files may all have one name.
        return _with_ids(table, column.name, names if names.is_unique().all() else column)
    return table


def _with_ids(table: pl.DataFrame, name: str, ids: pl.Series) -> pl.DataFrame:
    """The table with `ids` in place of a column. Any other column called `individual` becomes `other_id`."""
    table = table.with_columns(ids.alias(name))
    return table.rename({"individual": "other_id", name: "individual"}, strict=False)


def _with_ids_named(table: pl.DataFrame, g: Dataset, ids: set[str], title: str) -> pl.DataFrame:
    """The table with its column of ids, if it has one, as text and named `individual`."""
    columns = _possible_keys(table)
    if "name" in g.individuals and "family" in g.individuals and len(columns) > 1:
        # PLINK's ids may repeat between families, and then a sheet can name an individual by both columns.
        is_headed = "family" in columns and "individual" in columns
        family, within = ("family", "individual") if is_headed else list(columns)[:2]
        joined = columns[family] + "_" + columns[within]
        if joined.is_in(g.individuals["individual"].implode()).sum() > len(joined) / 2:
            return _with_ids(table.drop(family), within, joined)

    matching = _column_that_matches(columns, ids, title)
    name = matching or _column_that_looks_like_ids(columns, table)
    if name is None:
        return table
    if matching or not g.has_ids:
        return _with_ids(table, name, _resolve_repeats(columns[name], g, title))
    if columns[name].is_null().all():
        raise AdmixkError(f"In {title}, the column of ids is empty. Fill it in, or remove it.")
    raise NoIdsInCommon(
        f"{title} has none of the genotypes' ids. It has {listing(columns[name].drop_nulls(), 3)}, and "
        f"the genotypes have {listing(g.individuals['individual'], 3)}. Make them the same."
    )


def _column_that_matches(columns: dict[str, pl.Series], ids: set[str], title: str) -> str | None:
    """The column that holds the most of the genotypes' ids, if any holds some."""
    n_matches = {name: len(ids & set(text)) for name, text in columns.items()}
    # Population numbers may equal some ids, but they repeat and match only a few.
    n_matches = {
        name: count
        for name, count in n_matches.items()
        if count and (name == "individual" or _is_mostly_unique(columns[name]) or count > len(ids) / 2)
    }
    if not n_matches:
        return None
    most = max(n_matches.values())
    # A column that is headed as the ids is trusted, unless another matches over twice as many.
    if n_matches.get("individual", 0) >= most / 2:
        return "individual"
    best = [name for name, count in n_matches.items() if count == most]
    if not all(columns[name].equals(columns[best[0]]) for name in best):
        raise AdmixkError(
            f"In {title}, {' and '.join(best)} could each hold the ids. Give the right one the heading id."
        )
    return best[0]


def _column_that_looks_like_ids(columns: dict[str, pl.Series], table: pl.DataFrame) -> str | None:
    """The column headed as the ids, or else the first of unique words, or a first one of whole numbers."""
    if "individual" in columns:
        return "individual"
    for name, text in columns.items():
        if meaning(name) or text.drop_nulls().n_unique() < len(text):
            continue
        is_leading_number = name == table.columns[0] and table.width > 1 and text.str.contains(r"^\d+$").all()
        if is_leading_number or _holds_names(text):
            return name
    return None


def _holds_names(text: pl.Series) -> bool:
    """Whether no cell is a number, and not all are coordinates."""
    has_no_number = text.str.replace(",", ".").cast(pl.Float64, strict=False).is_null().all()
    return has_no_number and not all(is_one_coordinate(cell) or is_plainly_a_pair(cell) for cell in text)


def _resolve_repeats(listed: pl.Series, g: Dataset, title: str) -> pl.Series:
    """The sheet's ids. One that repeats in the genotypes is clear only if the sheet lists all in order."""
    unique_ids = g.individuals["individual"]
    typed = typed_ids(g)
    is_ambiguous = typed.is_duplicated() & typed.is_in(listed.implode()) & ~unique_ids.is_in(listed.implode())
    if not is_ambiguous.any():
        return listed
    if listed.equals(typed):
        return unique_ids
    raise AdmixkError(
        f"{title} names individuals whose ids repeat in the genotypes. Use the unique ids, such as"
        f" {listing(unique_ids.filter(typed.is_duplicated()), 2)}, or give the rows in the genotypes' order"
        " with no id column."
    )


def _lists_own_names(listed: pl.Series, g: Dataset) -> bool:
    """Whether a sheet has just the names that ANGSD or admixk made up. They do show a sheet's order."""
    names = g.individuals["individual"]
    return len(listed) == len(names) and set(listed) == set(names)


def _join_by_id(table: pl.DataFrame, ids: pl.Series, title: str) -> tuple[pl.DataFrame, list[Note]]:
    """The sheet's rows in the genotypes' order, and notes on the ids that only one side has."""
    notes: list[Note] = []
    if absent := ids.filter(~ids.is_in(table["individual"].drop_nulls().implode())).to_list():
        notes.append(note_ids_only_in_genotypes(title, absent))
    table, unused = _join_on(table, "individual", ids, title, "id")
    return table, notes + unused


def note_ids_only_in_genotypes(title: str, ids: list[str]) -> Note:
    return Note("ids_only_in_genotypes", f"{title} has no row for {counted(len(ids), 'id')}: {listing(ids)}.")


def _join_on(
    table: pl.DataFrame, name: str, keys: pl.Series, title: str, unit: str
) -> tuple[pl.DataFrame, list[Note]]:
    """For each individual's id or site, its row or an empty one; and notes on the unused rows."""
    n_without_key = table[name].null_count()
    table = table.drop_nulls(name).unique(maintain_order=True)
    listed = table[name]
    is_used = listed.is_in(keys.drop_nulls().implode())
    if conflicting := listed.filter(listed.is_duplicated() & is_used).unique(maintain_order=True).to_list():
        remedy = f"Keep one row for each {unit}" + ", or give each individual a row with its id" * (
            unit != "id"
        )
        raise AdmixkError(f"{title} has differing rows for {listing(conflicting)}. {remedy}.")
    notes: list[Note] = []
    if unused := listed.filter(~is_used).unique(maintain_order=True).to_list():
        text = f"{title} has {counted(len(unused), unit)} that the genotypes lack: {listing(unused)}."
        notes.append(Note(f"{unit}s_only_in_sheet", text))
    if n_without_key:
        text = f"{title} has {counted(n_without_key, 'row')} with no {unit}, which went unused."
        notes.append(Note(f"rows_without_{unit}", text))
    return keys.to_frame(name).join(table, on=name, how="left", maintain_order="left"), notes


def _join_by_order(
    table: pl.DataFrame, g: Dataset, title: str, lines: list[int]
) -> tuple[pl.DataFrame, list[Note]]:
    """Refuse a sheet that lacks exactly one row for each individual, and otherwise note how it is joined."""
    where = "in it" if g.has_ids else "in the genotypes"
    if len(table) != g.n_individuals:
        place = ""
        if len(lines) > g.n_individuals:
            place = f", and runs over at line {lines[g.n_individuals]}"
        elif lines:
            place = f", and stops at line {lines[-1]}"
        raise AdmixkError(
            f"{title} has {counted(len(table), 'row')} for {counted(g.n_individuals, 'individual')}{place}."
            f" With no ids {where} to match, it needs exactly one row for each, in the same order."
        )
    if "individual" in table:
        table = table.with_columns(individual=pl.Series(unique(table["individual"].fill_null("").to_list())))
    # An array in memory has no ids, so joining by order is what its user expects.
    is_bare_array = not g.has_ids and g.source is None
    text = f"{title} was joined by row order, as there are no ids {where} to match."
    return table, [] if is_bare_array else [Note("joined_by_order", text)]


class SiteKey(NamedTuple):
    """The column of the sheet and that of the individuals which name the same sites, both spelled alike."""

    in_sheet: pl.Series
    in_genotypes: pl.Series


def _site_columns(g: Dataset) -> list[pl.Series]:
    """The genotype file's columns that may name sites, best first. PLINK's family often is the population."""
    names = [name for name in g.individuals.columns if names_sites(name) or name == "family"]
    names.sort(key=lambda name: name != "population")
    columns = [_as_text(g.individuals[name]) for name in names]
    # PLINK repeats the id as the family when there is none.
    return [sites for sites in columns if not sites.equals(typed_ids(g))]


def _find_site_key(
    table: pl.DataFrame, g: Dataset, ids: set[str], title: str, has_header: bool
) -> SiteKey | None:
    """How the sheet names the genotypes' sites, or None if its rows are individuals."""
    columns = _possible_keys(table)
    # Numbers match by chance: they may be sample sizes or R's row numbers. Sites' numbers would come first.
    first = table.columns[0]
    key = _best_key(columns, g, numbered=None if has_header and first in ROW_NUMBER_HEADINGS else first)
    if key is None:
        _refuse_unmatched_sites(columns, g, ids, title)
        return None
    sites, theirs = key
    others = [text for name, text in columns.items() if name != sites.name]
    has_repeats = sites.drop_nulls().is_duplicated().any()
    site_of = dict(zip(typed_ids(g), theirs, strict=True))
    for text in others:
        shared = ids & set(text)
        # With a row for each site, numbers are ids only if those individuals do come from those sites.
        is_borne_out = text.name == "individual" and all(
            site_of.get(who, site) == site for who, site in zip(text, sites, strict=True)
        )
        if shared and (has_repeats or is_borne_out or not all(map(str.isdigit, shared))):
            return None
    if has_repeats:
        if any(text.name == "individual" or _is_unique_words(text) for text in others):
            return None
        # Only the individuals' sites in another order, each with one set of values, rule out a join by order.
        is_reordered = not sites.equals(theirs) and sites.sort().equals(theirs.sort())
        is_by_site = is_reordered and table.width > 1 and table.n_unique() == sites.n_unique()
        if len(table) == g.n_individuals and not is_by_site:
            return None
    if set(columns[sites.name].drop_nulls()) <= ids and not names_sites(sites.name):
        is_only_sites = set(sites.drop_nulls()) <= set(theirs)
        if sites.name == "individual" or not is_only_sites or len(table) == g.n_individuals:
            return None
        raise AdmixkError(
            f"In {title}, {listing(sites, 3)} could be ids or populations. Head that column id or population."
        )
    return key


def _is_unique_words(text: pl.Series) -> bool:
    return text.n_unique() == len(text) and bool(text.str.contains(r"^[A-Za-z]").all())


def _best_key(columns: dict[str, pl.Series], g: Dataset, numbered: str | None) -> SiteKey | None:
    """The pair of columns that share the most sites. On a tie, a heading such as "site" decides."""
    best, best_rank = None, (0, False)
    for theirs in _site_columns(g):
        known = set(theirs.drop_nulls())
        for name, text in columns.items():
            sites = _respelled(text, known)
            listed = set(sites.drop_nulls())
            shared = listed & known
            is_chance = name != numbered and all(map(str.isdigit, shared))
            if not names_sites(name) and (is_chance or len(shared) < min(len(listed), len(known)) / 2):
                continue
            rank = len(shared), names_sites(name)
            if shared and rank > best_rank:
                best, best_rank = SiteKey(sites, theirs), rank
    return best


def _respelled(text: pl.Series, known: set[str]) -> pl.Series:
    """Genotype formats forbid spaces in names, so "Rio Negro" may be "rio_negro", if no other site is too."""

    def loose(site: str) -> str:
        return re.sub(r"[\s_]|^0+(?=\d+$)", "", unicodedata.normalize("NFC", site).casefold())

    spellings: dict[str, list[str]] = {}
    for site in known:
        spellings.setdefault(loose(site), []).append(site)
    listed = set(text.drop_nulls())
    respelled = {
        site: matches[0]
        for site in listed - known
        if len(matches := spellings.get(loose(site), [])) == 1 and matches[0] not in listed
    }
    return text.replace(respelled) if respelled else text


def _refuse_unmatched_sites(columns: dict[str, pl.Series], g: Dataset, ids: set[str], title: str) -> None:
    """Explain a sheet that is headed as one of sites, and cannot be joined by them or in any other way."""
    headed = [name for name, text in columns.items() if names_sites(name) and text.is_unique().all()]
    if not headed or "individual" in columns or len(columns[headed[0]]) == g.n_individuals:
        return
    if any(ids & set(text) for name, text in columns.items() if name not in headed):
        return
    problem = "the genotypes name no populations. Give each individual a row with its id."
    if theirs := _site_columns(g):
        named = theirs[0].drop_nulls().unique(maintain_order=True)
        problem = f"the genotypes have {listing(named, 3)}. Make them the same."
    raise AdmixkError(f"{title} has a row for each site ({listing(columns[headed[0]], 3)}), but {problem}")


def _join_by_site(
    table: pl.DataFrame, key: SiteKey, g: Dataset, title: str
) -> tuple[pl.DataFrame, list[Note]]:
    """A row of the sheet for each individual, and notes on the sites that only one side has."""
    sites, theirs = key
    text = f"{title} has a row for each site, and was joined by the genotypes' {theirs.name}."
    notes = [Note("joined_by_site", text)]
    is_absent = ~theirs.is_in(sites.drop_nulls().implode()).fill_null(False)
    if absent := theirs.filter(is_absent).fill_null("(none)").unique(maintain_order=True).to_list():
        who = counted(int(is_absent.sum()), "individual")
        text = f"{title} has no row for {counted(len(absent), 'site')}, with {who}: {listing(absent)}."
        notes.append(Note("sites_only_in_genotypes", text))
    table, unused = _join_on(table.with_columns(sites), sites.name, theirs, title, "site")
    # The individuals keep their own ids and populations.
    clashes = {name: f"{name}_in_sheet" for name in ("population", theirs.name) if name in g.individuals}
    return table.drop(sites.name).rename({"individual": "other_id", **clashes}, strict=False), notes + unused
