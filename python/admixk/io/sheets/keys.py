"""The column by which a sheet is joined: the individuals' ids, or else their sites."""

import re
import unicodedata
from typing import NamedTuple

import polars as pl

from admixk.errors import AdmixkError, NoIdsInCommon, counted, listing
from admixk.io.columns import describes_location, meaning, names_sites, unnamed_column
from admixk.io.dataset import Dataset
from admixk.io.sheets.notation import is_in_degrees
from admixk.notes import Note

# The path of a file of aligned reads, with its name less the suffix as the group.
ALIGNMENT_PATH = r"(?i)([^/\\]+)\.(?:bam|cram|sam)$"


def typed_ids(g: Dataset) -> pl.Series:
    """The ids as the genotype file has them, before any repeats were made unique."""
    return g.individuals["name" if "name" in g.individuals else "individual"]


def known_ids(g: Dataset) -> set[str]:
    """Every id by which a sheet may name an individual."""
    return {*g.individuals["individual"], *typed_ids(g)} if g.has_ids else set()


def lists_angsd_names(listed: pl.Series, g: Dataset) -> bool:
    """Whether a sheet has just ANGSD's Ind0, Ind1 and so on. They are no ids, but do show a sheet's order."""
    names = g.individuals["individual"]
    return names[0] == "Ind0" and len(listed) == len(names) and set(listed) == set(names)


def with_ids_from_alignments(table: pl.DataFrame, g: Dataset) -> pl.DataFrame:
    """In a list of BAM files, as ANGSD takes one, the files' names are the ids."""
    for column in table.select(pl.col(pl.String)):
        names = column.str.extract(ALIGNMENT_PATH)
        has_other_ids = "individual" in table and column.name != "individual"
        if names.has_nulls() or has_other_ids or known_ids(g) & set(column):
            continue
        if g.has_ids and not known_ids(g) & set(names):
            continue
        # Where each sample has a folder, the files may all have one name.
        return _with_ids(table, column.name, names if names.is_unique().all() else column)
    return table


def name_id_column(table: pl.DataFrame, g: Dataset, title: str, has_header: bool) -> pl.DataFrame:
    """The table with its column of ids, if it has one, as text and named `individual`."""
    columns = {name: as_text(table[name]) for name in table.columns if not table[name].dtype.is_nested()}
    by_family = _name_by_family_and_id(table, columns, g)
    if by_family is not None:
        return by_family

    name = _column_that_matches(columns, known_ids(g), title)
    if name is not None:
        return _with_ids(table, name, _resolve_repeats(columns[name], g, title))

    name = _column_that_looks_like_ids(columns, has_header)
    if name is None:
        return table
    if g.has_ids and columns[name].is_null().all():
        raise AdmixkError(f"In {title}, the column of ids is empty. Fill it in, or remove it.")
    if g.has_ids:
        raise NoIdsInCommon(
            f"{title} has none of the genotypes' ids. It has {listing(columns[name].drop_nulls(), 3)}, and "
            f"the genotypes have {listing(g.individuals['individual'], 3)}. Make them the same."
        )
    return _with_ids(table, name, _resolve_repeats(columns[name], g, title))


def as_text(values: pl.Series) -> pl.Series:
    """A column of ids or names as text."""
    # pandas holds whole numbers as floats once one is missing, and the id 7 must not become "7.0".
    if values.dtype.is_float() and (values.fill_nan(None) % 1 == 0).all():
        values = values.cast(pl.Int64, strict=False)
    return values.cast(pl.String)


def _with_ids(table: pl.DataFrame, name: str, ids: pl.Series) -> pl.DataFrame:
    """The table with `ids` in place of a column. Any other column called `individual` becomes `other_id`."""
    table = table.with_columns(ids.alias(name))
    return table.rename({"individual": "other_id", name: "individual"}, strict=False)


def _name_by_family_and_id(
    table: pl.DataFrame, columns: dict[str, pl.Series], g: Dataset
) -> pl.DataFrame | None:
    """PLINK's ids may repeat between families, and then a sheet can name an individual by both columns."""
    ids_have_families = "name" in g.individuals and "family" in g.individuals
    if not ids_have_families or len(columns) < 2:
        return None
    if "family" in columns and "individual" in columns:
        family, name = "family", "individual"
    else:
        family, name = list(columns)[:2]
    joined = columns[family] + "_" + columns[name]
    n_matches = joined.is_in(g.individuals["individual"].implode()).sum()
    if n_matches > len(joined) / 2:
        return _with_ids(table.drop(family), name, joined)
    return None


def _column_that_matches(columns: dict[str, pl.Series], ids: set[str], title: str) -> str | None:
    """The column that holds the most of the genotypes' ids, if any holds some."""
    # Whole coordinates may equal ids that are numbers. X is also R's heading for the row names.
    columns = {name: text for name, text in columns.items() if not describes_location(name) or name == "X"}
    n_matches = {name: len(ids & set(text)) for name, text in columns.items()}

    def could_be_ids(name: str) -> bool:
        # Population numbers may equal some ids, but they repeat and match only a few.
        is_mostly_unique = columns[name].n_unique() > len(columns[name]) / 2
        return is_mostly_unique or n_matches[name] > len(ids) / 2

    candidates = [name for name in columns if n_matches[name] and could_be_ids(name)]
    max_matches = max((n_matches[name] for name in candidates), default=0)
    # A judgement: a column that is headed as the ids is trusted, unless another matches over twice as many.
    if n_matches.get("individual") and n_matches["individual"] >= max_matches / 2:
        return "individual"
    best = [name for name in candidates if n_matches[name] == max_matches]
    if not best:
        return None
    if not all(columns[name].equals(columns[best[0]]) for name in best):
        raise AdmixkError(
            f"In {title}, {' and '.join(best)} could each hold the ids. Give the right one the heading id."
        )
    return best[0]


def _column_that_looks_like_ids(columns: dict[str, pl.Series], has_header: bool) -> str | None:
    """The column headed as the ids, or else the first of unique words, or a first one of whole numbers."""
    if "individual" in columns:
        return "individual"
    for index, (name, text) in enumerate(columns.items()):
        has_other_meaning = has_header and (meaning(name) is not None or describes_location(name))
        if has_other_meaning or text.drop_nulls().n_unique() < len(text):
            continue
        is_words = text.str.replace(",", ".").cast(pl.Float64, strict=False).is_null().all()
        if is_words and all(map(is_in_degrees, text)):
            continue
        is_leading_number = index == 0 and len(columns) > 1 and text.str.contains(r"^\d+$").all()
        if is_words or is_leading_number:
            return name
    return None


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


class SiteKey(NamedTuple):
    """The column of the sheet and that of the individuals which name the same sites."""

    in_sheet: str
    in_genotypes: str
    # The sheet's column, with each site that the genotypes have spelled as they spell it.
    sites: pl.Series


def site_columns(g: Dataset) -> dict[str, pl.Series]:
    """The genotype file's columns that may name sites, best first. PLINK's family often is the population."""
    names = [name for name in g.individuals.columns if names_sites(name) or name == "family"]
    names.sort(key=lambda name: name != "population")
    columns = {name: as_text(g.individuals[name]) for name in names}
    # PLINK repeats the id as the family when there is none.
    return {name: sites for name, sites in columns.items() if not sites.equals(typed_ids(g))}


def find_site_key(table: pl.DataFrame, g: Dataset, title: str, has_header: bool) -> SiteKey | None:
    """How the sheet names the genotypes' sites, or None if it is not a sheet of sites."""
    columns = {name: as_text(table[name]) for name in table.columns if not table[name].dtype.is_nested()}
    key = _best_key(columns, g, has_header)
    if key is None:
        return None
    others = {name: text for name, text in columns.items() if name != key.in_sheet}
    if any(_lists_individuals(text, key, g) for name, text in others.items() if not describes_location(name)):
        return None
    named = table.with_columns(key.sites).drop_nulls(key.in_sheet)
    if named[key.in_sheet].is_duplicated().any():
        has_other_ids = "individual" in others or any(_is_unique_words(text) for text in others.values())
        if has_other_ids:
            return None
        sites = named.unique(maintain_order=True)[key.in_sheet]
        conflicting = sites.filter(sites.is_duplicated()).unique(maintain_order=True)
        if len(table) == g.n_individuals and (len(conflicting) or not others or not _is_reordered(key, g)):
            return None
        if len(conflicting):
            raise AdmixkError(
                f"{title} has differing rows for {listing(conflicting)}. Keep one row for each site, or give"
                " each individual a row with its id."
            )
    could_be_ids = set(columns[key.in_sheet].drop_nulls()) <= known_ids(g) and not names_sites(key.in_sheet)
    if could_be_ids:
        is_only_sites = set(key.sites.drop_nulls()) <= set(site_columns(g)[key.in_genotypes])
        if key.in_sheet == "individual" or not is_only_sites or len(table) == g.n_individuals:
            return None
        raise AdmixkError(
            f"In {title}, {listing(key.sites, 3)} could be ids or populations. Head that column id or"
            " population."
        )
    return key


def _is_reordered(key: SiteKey, g: Dataset) -> bool:
    """Whether the rows name the individuals' sites in another order, which rules out a join by order."""
    theirs = site_columns(g)[key.in_genotypes]
    return not key.sites.equals(theirs) and key.sites.sort().equals(theirs.sort())


def _best_key(columns: dict[str, pl.Series], g: Dataset, has_header: bool) -> SiteKey | None:
    """The pair of columns that share the most sites. On a tie, a heading such as "site" decides."""
    best, best_rank = None, (0, False)
    for in_genotypes, theirs in site_columns(g).items():
        known = set(theirs.drop_nulls())
        for index, (name, text) in enumerate(columns.items()):
            sites = _respelled(text, known)
            listed = set(sites.drop_nulls())
            shared = listed & known
            if not names_sites(name):
                # Numbers match by chance: they may be sample sizes, coordinates or R's row numbers.
                could_be_numbered = index == 0 and not (has_header and name == unnamed_column(0))
                is_chance = all(site.isdigit() for site in shared) and not could_be_numbered
                if is_chance or describes_location(name) or len(shared) < min(len(listed), len(known)) / 2:
                    continue
            rank = len(shared), names_sites(name)
            if shared and rank > best_rank:
                best, best_rank = SiteKey(name, in_genotypes, sites), rank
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


def _is_unique_words(text: pl.Series) -> bool:
    return text.n_unique() == len(text) and bool(text.str.contains(r"^[A-Za-z]").all())


def _lists_individuals(text: pl.Series, key: SiteKey, g: Dataset) -> bool:
    """Whether a column holds the genotypes' ids, and not numbers that happen to equal some."""
    ids = known_ids(g)
    shared = ids & set(text)
    if not shared:
        return False
    if not all(value.isdigit() for value in shared):
        return True
    if key.sites.drop_nulls().is_duplicated().any():
        return True
    # With a row for each site, the numbers are ids only if those individuals do come from those sites.
    site_of = dict(zip(typed_ids(g), site_columns(g)[key.in_genotypes], strict=True))
    agrees = all(site_of.get(who, site) == site for who, site in zip(text, key.sites, strict=True))
    return agrees and meaning(text.name) == "individual"


def match_by_site(
    table: pl.DataFrame, key: SiteKey, g: Dataset, title: str
) -> tuple[pl.DataFrame, list[Note]]:
    """A row of the sheet for each individual, and notes on the sites that only one side has."""
    theirs = site_columns(g)[key.in_genotypes]
    listed = key.sites.drop_nulls().unique(maintain_order=True)
    named = theirs.drop_nulls().unique(maintain_order=True)
    text = f"{title} has a row for each site, and was joined by the genotypes' {key.in_genotypes}."
    if key.sites.has_nulls():
        text += f" {counted(key.sites.null_count(), 'row')} with no site went unused."
    notes = [Note("joined_by_site", text)]
    is_absent = ~theirs.is_in(listed.implode()).fill_null(False)
    if is_absent.any():
        absent = theirs.filter(is_absent).fill_null("(none)").unique(maintain_order=True).to_list()
        who = counted(int(is_absent.sum()), "individual")
        text = f"{title} has no row for {counted(len(absent), 'site')}, with {who}: {listing(absent)}."
        notes.append(Note("sites_only_in_genotypes", text))
    if only_in_sheet := listed.filter(~listed.is_in(named.implode())).to_list():
        how_many = counted(len(only_in_sheet), "site")
        text = f"{title} has {how_many} that the genotypes lack: {listing(only_in_sheet)}."
        notes.append(Note("sites_only_in_sheet", text))

    row_of = {site: row for row, site in enumerate(key.sites) if site is not None}
    rows = pl.Series([row_of.get(site) for site in theirs], dtype=pl.UInt32)
    # The individuals keep their own ids and populations.
    clashes = {name: f"{name}_in_sheet" for name in ("population", key.in_genotypes) if name in g.individuals}
    table = table.drop(key.in_sheet).rename({"individual": "other_id", **clashes}, strict=False)
    return table.select(pl.all().gather(rows)), notes


def refuse_unmatched_sites(table: pl.DataFrame, g: Dataset, title: str) -> None:
    """Explain a sheet that is headed as one of sites, and cannot be joined by them or in any other way."""
    headed = [name for name in table.columns if names_sites(name) and table[name].is_unique().all()]
    if not headed or "individual" in table or len(table) == g.n_individuals:
        return
    ids = known_ids(g)
    others = (values for values in table if values.name not in headed and not values.dtype.is_nested())
    if any(ids & set(as_text(values)) for values in others if not describes_location(values.name)):
        return
    sites = as_text(table[headed[0]])
    theirs = next(iter(site_columns(g).values()), None)
    if theirs is None:
        problem = "the genotypes name no populations. Give each individual a row with its id."
    else:
        named = theirs.drop_nulls().unique(maintain_order=True)
        problem = f"the genotypes have {listing(named, 3)}. Make them the same."
    raise AdmixkError(f"{title} has a row for each site ({listing(sites, 3)}), but {problem}")
