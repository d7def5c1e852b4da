"""Joining data sets: the individuals of all, at the loci that they share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import check_threads
from admixk.arrays import Floats, Indices
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.data.matching import (
    ABSENT,
    AMBIGUOUS,
    NOT_FOUND,
    NOVEL,
    REPEATED,
    SAME,
    Matches,
    are_numbered,
    check_names,
    examples,
    look_swapped,
    match_loci,
    second_allele_frequencies,
)
from admixk.errors import AdmixkError, UnusableLikelihoods, as_text, counted, listing
from admixk.io.columns import unique
from admixk.io.dataset import locus_table
from admixk.io.formats.vcf import TO_CHOOSE_CALLS
from admixk.io.samples import note_spellings
from admixk.notes import Note, warn

# The column that names each individual's data set.
SOURCE = "source"
# The reasons to drop a locus, besides those of matching.
NOT_SHARED = "not in every data set"
THIRD_ALLELE = "a third allele, which likelihoods cannot hold"

# Among loci with a clearly commoner allele, at most this share is opposite by drift: it takes an Fst of about
# 0.4, and alleles that are numbered at random give a half.
MAX_OPPOSITE_SHARE = 1 / 3
# That counts only frequencies this many standard errors from a half. Others are opposite as often as not.
MIN_Z = 3


class Merged(NamedTuple):
    """The genotypes, and a row for each locus that was dropped: `source`, `locus` and `reason`."""

    g: Genotypes
    dropped: pl.DataFrame


def merge(
    *genotypes: Genotypes,
    names: Sequence[str] | None = None,
    ambiguous: str = "auto",
    threads: int | None = None,
) -> Genotypes:
    """The individuals of two or more data sets, at the loci that all of them have.

    Loci are matched by place or else by id, and alleles by name, swapped or on the other strand. The loci
    keep the order, positions and strand of the first data set. The `notes` count what was dropped, and why.
    The `individuals` name each one's data set in `source`, which a sweep tests for a batch effect.

    Args:
        *genotypes: The data sets. If any has genotype likelihoods, so has the result.
        names: What to call each data set in the column source. By default, its file's name.
        ambiguous: For A/T and C/G SNPs, whose alleles cannot show their strand: auto, keep or drop.
            "auto" keeps them unless other SNPs, or their own frequencies, show a change of strand. "keep"
            trusts the alleles' names, whatever the frequencies.
        threads: By default, one per available core.
    """
    return merge_with_reasons(genotypes, names, ambiguous, threads).g


def merge_with_reasons(
    genotypes: Sequence[Genotypes], names: Sequence[str] | None, ambiguous: str, threads: int | None
) -> Merged:
    """`merge`, with the loci that were dropped."""
    threads = check_threads(threads)
    sets = [qc(require_genotypes(g), threads=threads) for g in genotypes]
    if len(sets) < 2:
        raise AdmixkError(f"Merging needs two or more data sets, not {len(sets)}.")
    names = _source_names(sets, names)
    first = sets[0]
    loci = first.loci.select("locus", "contig", "position", "alleles", reason=pl.lit(None, pl.String))
    frequencies = second_allele_frequencies(first, threads)
    matches = []
    notes: list[Note] = []
    for g, name in zip(sets[1:], names[1:], strict=True):
        found = _match(g, name, first, names[0], loci, frequencies, ambiguous, threads)
        loci = _with_matches(loci, found)
        matches.append(found)
        notes += [_in_source(name, note) for note in found.notes]
    if any(g.has_likelihoods for g in sets):
        third = pl.when(pl.col("alleles").list.len() > 2).then(pl.lit(THIRD_ALLELE))
        loci = loci.with_columns(pl.coalesce("reason", third))
        if with_calls := [name for g, name in zip(sets, names, strict=True) if not g.has_likelihoods]:
            text = (
                f"The calls of {listing(with_calls)} became genotype likelihoods: certain ones for diploids,"
                " and those of a single read for haploids."
            )
            notes.append(Note("calls_as_likelihoods", text))

    dropped = _dropped(sets, names, loci["reason"], matches)
    of_loci = [
        _note_dropped(g, name, dropped)
        for g, name in zip(sets, names, strict=True)
        if name in dropped[SOURCE]
    ]
    kept = np.flatnonzero(loci["reason"].is_null().to_numpy())
    if len(kept) == 0:
        is_ambiguous = AMBIGUOUS in loci["reason"]
        remedy = " If the strands are the same, give --ambiguous keep (ambiguous= in Python)." * is_ambiguous
        raise AdmixkError(f"The {len(sets)} data sets share no usable locus. {of_loci[0].text}{remedy}")

    own_places = first.loci[kept].select(pl.int_ranges(pl.col("alleles").list.len())).to_series()
    parts = [_part(first, kept, own_places)]
    for g, name, found in zip(sets[1:], names[1:], matches, strict=True):
        rows = _own_rows(found, len(loci))[kept]
        parts.append(_part(g, rows, found.column("places").gather(rows)))
        of_loci += _note_alleles(found, rows, name, names[0])
    loci = loci[kept].drop("reason")
    try:
        calls = _core.merge(parts, loci["alleles"].list.len().to_numpy().astype(np.uintp), threads)
    except UnusableLikelihoods as error:
        remedy = f"Leave the polyploids out, or read a VCF's own calls with {TO_CHOOSE_CALLS}."
        raise UnusableLikelihoods(f"{error} {remedy}") from None

    individuals, sheet_notes = join_sheets([g.individuals for g in sets], names)
    notes += [*of_loci, *sheet_notes]
    earlier = [_in_source(name, note) for g, name in zip(sets, names, strict=True) for note in g.remarks]
    g = Genotypes(
        calls,
        individuals,
        locus_table(len(loci), **loci.to_dict()),
        name="merged",
        layout="merged data sets",
        remarks=(*earlier, *map(warn, notes)),
        has_ids=any(g.has_ids for g in sets),
        has_dropout=any(g.has_dropout for g in sets),
        stated_haploids=_new_ids([g.rows_of(g.stated_haploids) for g in sets], individuals),
        found_haploids=_new_ids([g.rows_of(g.found_haploids) for g in sets], individuals),
    )
    return Merged(g, dropped)


def _match(
    g: Genotypes,
    name: str,
    first: Genotypes,
    first_name: str,
    loci: pl.DataFrame,
    of_first: tuple[Floats, float],
    ambiguous: str,
    threads: int,
) -> Matches:
    """Match a further data set to `loci`, which are the first's with the alleles of all so far."""
    try:
        notes = check_names(g, first.loci, first.filters)
    except AdmixkError as error:
        raise AdmixkError(f"{name} is the new data here, and {first_name} the reference. {error}") from None
    own = second_allele_frequencies(g, threads)
    found = match_loci(g.loci, loci, f"{first_name} and {name}", ambiguous, (own[0], of_first[0]))
    if found.rows.max() == NOT_FOUND:
        raise AdmixkError(
            f"{first_name} and {name} share no locus. The first has {examples(loci)}, and the second"
            f" {examples(g.loci)}. Give the same loci the same places or ids."
        )
    clear = [np.where(2 * np.abs(p - 0.5) * np.sqrt(n) > MIN_Z, p, np.nan) for p, n in (own, of_first)]
    if (
        ambiguous != "keep"
        and are_numbered(loci)
        and look_swapped(found.products(*clear), MAX_OPPOSITE_SHARE)
    ):
        raise AdmixkError(
            f"Many alleles that are common in {first_name} are rare in {name}, as if the two numbered them"
            " the other way round. Use files that name the bases. If the loci were chosen to differ, give"
            " --ambiguous keep (ambiguous= in Python)."
        )
    return found._replace(notes=[*notes, *found.notes])


def _own_rows(found: Matches, n_loci: int) -> Indices:
    """For each locus of the first data set, its row in the other, or `NOT_FOUND`."""
    rows = np.full(n_loci, NOT_FOUND)
    # A locus that matched outranks a repeat of it that did not.
    for is_paired in (found.rows != NOT_FOUND, found.is_match):
        rows[found.rows[is_paired]] = np.flatnonzero(is_paired)
    return rows


def _with_matches(loci: pl.DataFrame, found: Matches) -> pl.DataFrame:
    """With the other data set's alleles, or a `reason` to drop the locus. It keeps the first that it gets."""
    rows = _own_rows(found, len(loci))
    is_paired = pl.Series(rows != NOT_FOUND)
    is_match = is_paired & pl.Series(found.is_match[rows])
    outcomes = pl.when(is_paired).then(found.column("outcome").gather(rows)).otherwise(pl.lit(NOT_SHARED))
    return loci.with_columns(
        alleles=found.column("alleles").gather(rows).zip_with(is_match, loci["alleles"]),
        reason=pl.coalesce("reason", pl.when(~is_match).then(outcomes)),
    )


def _part(g: Genotypes, rows: Indices, places: pl.Series) -> tuple[_core.Calls, NDArray[np.uintp]]:
    """A placeholder has no copies to add, so any place will do for it."""
    return g.calls.select_loci(rows.tolist()), places.explode().to_numpy().clip(min=0).astype(np.uintp)


def _source_names(sets: list[Genotypes], names: Sequence[str] | None) -> list[str]:
    if names is None:
        return unique([as_text(g.name) for g in sets])
    given = [names] if isinstance(names, str) else [as_text(str(name)).strip() for name in names]
    if len(given) != len(sets) or len(set(given) - {""}) != len(sets):
        raise AdmixkError(f"names must be {len(sets)} different names, one for each data set, not {names!r}.")
    return given


def _dropped(
    sets: list[Genotypes], names: list[str], reasons: pl.Series, matches: list[Matches]
) -> pl.DataFrame:
    """`reasons` are those of the first data set's loci."""
    # Of the loci that have one id, only one was paired.
    is_repeated = (pl.col("reason") == REPEATED).any().over("locus") & (pl.col("locus") != ".")
    repeated = pl.when(is_repeated).then(pl.lit(REPEATED)).otherwise("reason").alias("reason")
    tables = [sets[0].loci.select("locus", reason=reasons).drop_nulls("reason").with_columns(repeated)]
    for g, found in zip(sets[1:], matches, strict=True):
        own = found.column("outcome").replace(ABSENT, NOT_SHARED)
        reason = reasons.gather(found.rows).zip_with(pl.Series(found.is_match), own)
        tables.append(g.loci.select("locus", reason=reason).drop_nulls("reason"))
    return pl.concat(
        table.with_columns(pl.lit(name).alias(SOURCE)).select(SOURCE, "locus", "reason")
        for table, name in zip(tables, names, strict=True)
    )


def _note_alleles(found: Matches, rows: Indices, name: str, first_name: str) -> list[Note]:
    ways = ", ".join(_tally(found.column("outcome").gather(rows).replace(NOVEL, SAME)))
    text = f"At the merged loci, the alleles of {name} matched those of {first_name}: {ways}."
    notes = [Note("loci_joined", text)]
    if n_trusted := int(found.is_on_trust[rows].sum()):
        text = (
            f"At {counted(n_trusted, 'SNP')} such as A/T and C/G, whose alleles cannot show it, {name} was"
            f" taken to be on the strand of {first_name}. --ambiguous drop leaves them out."
        )
        notes.append(Note("strand_trusted", text))
    return notes


def _note_dropped(g: Genotypes, name: str, dropped: pl.DataFrame) -> Note:
    reasons = dropped.filter(source=name)["reason"]
    loci = counted(g.n_loci, "locus", "loci")
    text = f"Merging dropped {len(reasons):,} of the {loci} of {name}: {'; '.join(_tally(reasons))}."
    return Note("loci_dropped", text)


def _in_source(name: str, note: Note) -> Note:
    return Note("in_source", f"{name}: {note.text}")


def _tally(values: pl.Series) -> list[str]:
    """Each value after its count, the commonest first."""
    counts = sorted(values.value_counts().rows(), key=lambda row: (-row[1], row[0]))
    return [f"{count:,} {value}" for value, count in counts]


def join_sheets(sheets: list[pl.DataFrame], names: list[str]) -> tuple[pl.DataFrame, list[Note]]:
    """The columns of all. An id that an earlier data set has gets its own data set's name after it."""
    notes: list[Note] = []
    # "Site" and "site" are one column.
    spellings: dict[str, str] = {}
    sheets = [_respelled(sheet, spellings) for sheet in sheets]
    kinds = {name: {sheet[name].dtype for sheet in sheets if name in sheet} for name in spellings.values()}
    mixed = [
        name
        for name, found in kinds.items()
        if len(found) > 1 and not all(kind.is_numeric() for kind in found)
    ]
    table = pl.concat([_with_text(sheet, mixed) for sheet in sheets], how="diagonal_relaxed")
    partial = [name for name in table.columns if not all(name in sheet for sheet in sheets)]
    if partial:
        text = f"These columns are empty for the data sets that lack them: {listing(partial)}."
        notes.append(Note("columns_not_in_all", text))

    if SOURCE in table:
        *_, renamed = unique([*table.columns, SOURCE])
        table = table.rename({SOURCE: renamed})
        text = f"The column source now names the data sets, and the earlier one is called {renamed}."
        notes.append(Note("source_column_renamed", text))
    sources = pl.Series(
        SOURCE, [name for name, sheet in zip(names, sheets, strict=True) for _ in range(len(sheet))]
    )
    table = table.with_columns(sources)
    if "population" in table:
        notes += note_spellings("population", table["population"])

    typed = table["individual"]
    is_repeat = ~typed.is_first_distinct()
    if is_repeat.any():
        marked = (typed + "_" + sources).filter(is_repeat)
        # The ids that need no change come first, so that none of them is numbered.
        new_ids = unique([*typed.filter(~is_repeat), *marked])[-len(marked) :]
        ids = typed.clone().scatter(is_repeat.arg_true(), new_ids)
        table = table.with_columns(individual=ids, name=pl.coalesce(pl.col("^name$").cast(pl.String), typed))
        text = (
            f"{counted(len(new_ids), 'id')} came again in a later data set:"
            f" {listing(typed.filter(is_repeat), 5)}. Both were kept, the later under an id such as"
            f" {new_ids[0]}. admixk info shows whether they are duplicates."
        )
        notes.append(Note("ids_in_several", text))
    return table, notes


def _respelled(sheet: pl.DataFrame, spellings: dict[str, str]) -> pl.DataFrame:
    """With each heading as the first sheet to have it spelled it, unless this sheet has both spellings."""
    for name in sheet.columns:
        first = spellings.setdefault(name.casefold(), name)
        if first not in sheet:
            sheet = sheet.rename({name: first})
    return sheet


def _with_text(sheet: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Python's own `str` is used, since Polars cannot cast every type."""
    return sheet.with_columns(
        pl.Series(name, [None if value is None else str(value) for value in sheet[name].to_list()], pl.String)
        for name in columns
        if name in sheet
    )


def _new_ids(rows_by_set: list[list[int]], individuals: pl.DataFrame) -> tuple[str, ...]:
    """The ids in the merged table of these rows of each data set."""
    parts = individuals.partition_by(SOURCE)
    return tuple(
        id for part, rows in zip(parts, rows_by_set, strict=True) for id in part["individual"].gather(rows)
    )
