"""Joining data sets: the individuals of all, at the loci that they share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import check_threads, one_of
from admixk.arrays import Floats, Indices
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.data.matching import (
    AMBIGUOUS,
    COMPLEMENT,
    FLIPPED,
    MISMATCH,
    NOT_FOUND,
    PLACEHOLDERS,
    REPEATED,
    SAME,
    SWAPPED,
    check_names,
    distinct_pairings,
    find_rows,
    has_lengths,
    match_alleles,
    match_lone_alleles,
    on_other_strand,
)
from admixk.errors import AdmixkError, UnusableLikelihoods, as_text, counted, listing
from admixk.io.columns import unique
from admixk.io.dataset import locus_table
from admixk.io.formats.vcf import TO_CHOOSE_CALLS
from admixk.notes import Note, warn

Ambiguous = Literal["auto", "keep", "drop"]

# The column that names each individual's data set.
SOURCE = "source"
# What readers call an allele that was not seen.
UNSEEN = "."
# The reasons to drop a locus, besides those of pairing.
NOT_SHARED = "not in every data set"
THIRD_ALLELE = "a third allele, which likelihoods cannot hold"

# So many SNPs that could show a flip, and do not, speak for one strand. A judgement: if a fifth of the SNPs
# were flipped, chance would hide that once in a hundred merges.
MIN_WITNESSES = 20
# If more than this share of loci disagree in their alleles, the ids or the codes mean different things. A
# judgement: unrelated SNPs disagree in about 60%, and the same ones in under 1%.
MAX_DISAGREEING_SHARE = 0.4
# With fewer loci, chance or a few mistakes could reach that share.
MIN_LOCI_TO_COMPARE = 5
# Two frequencies are opposite if the product of their distances from a half is below this, as for 0.3 and
# 0.7. A judgement: a flip does that to any SNP whose minor allele is under 0.3, and drift to few.
OPPOSITE = -0.04
# The level of the test that doubtful SNPs are opposite more often than the others. A judgement: to drop them
# needlessly costs little.
LEVEL = 0.01
# Among loci with a clearly commoner allele, at most this share is opposite by drift. A judgement: it takes an
# Fst of about 0.4, and alleles that are numbered at random give a half.
MAX_OPPOSITE_SHARE = 1 / 3
# The level of the test of that share. A judgement: it is strict, as the data are then refused.
SWAP_LEVEL = 1e-4
# It counts only frequencies that are this many standard errors from a half, the usual three. Those near a
# half are opposite as often as not.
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

    Loci are matched by id, and alleles by name, swapped or on the other strand if need be. The loci keep the
    order, positions and strand of the first data set. The result's `notes` count what was dropped, and why.
    Its `individuals` name each one's data set in `source`, which a sweep tests for a batch effect.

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
    one_of("ambiguous", ambiguous, get_args(Ambiguous))
    sets = [qc(require_genotypes(g), threads=threads) for g in genotypes]
    if len(sets) < 2:
        raise AdmixkError(f"Merging needs two or more data sets, not {len(sets)}.")
    names = _source_names(sets, names)
    shared = MergedLoci(sets[0], names[0])
    notes: list[Note] = []
    for g, name in zip(sets[1:], names[1:], strict=True):
        notes += [_in_source(name, note) for note in shared.add(g, name, ambiguous)]
    if any(g.has_likelihoods for g in sets):
        shared.drop(shared.loci["alleles"].list.len() > 2, THIRD_ALLELE)
        if with_calls := [name for g, name in zip(sets, names, strict=True) if not g.has_likelihoods]:
            text = (
                f"The calls of {listing(with_calls)} became genotype likelihoods: certain ones for diploids,"
                " and those of a single read for haploids."
            )
            notes.append(Note("calls_as_likelihoods", text))

    merged = _kept_rows(shared)
    calls = _merge_calls(shared, merged, threads)
    if ambiguous != "keep":
        _check_frequencies(calls, shared, threads)
    kept = _kept_rows(shared)
    calls = calls.select_loci(np.searchsorted(merged, kept).tolist())

    dropped = _dropped(shared)
    individuals, sheet_notes = join_sheets([g.individuals for g in sets], names)
    notes += [*_note_loci(shared, kept, dropped), *sheet_notes]
    earlier = [_in_source(name, note) for g, name in zip(sets, names, strict=True) for note in g.remarks]
    loci = shared.loci[kept].select("locus", "contig", "position", "alleles")
    g = Genotypes(
        calls,
        individuals,
        locus_table(len(loci), **loci.to_dict()),
        name="merged",
        layout="merged data sets",
        remarks=(*earlier, *map(warn, notes)),
        has_ids=any(g.has_ids for g in sets),
        stated_haploids=_new_ids([g.rows_of(g.stated_haploids) for g in sets], individuals),
        found_haploids=_new_ids([g.rows_of(g.found_haploids) for g in sets], individuals),
    )
    return Merged(g, dropped)


class Joined(NamedTuple):
    """One locus of two data sets.

    Attributes:
        outcome: As in `match_alleles`.
        places: Each new allele's index in `alleles`. There are none if the two cannot be one locus.
        alleles: The known ones in their places, with names for those that had none, and then any others.
        depends_on_strand: Whether the new alleles would also match on the other strand, as A/T and C/G do.
    """

    outcome: str
    places: list[int]
    alleles: list[str]
    depends_on_strand: bool = False


def join_lengths(new: list[str], known: list[str]) -> Joined:
    """Two populations need not share any allele of a microsatellite, so a locus always matches."""
    indices = [known.index(name) if name in known and name != UNSEEN else NOT_FOUND for name in new]
    return _with_others(Joined(SAME, indices, list(known)), new, empty={UNSEEN})


def join_bases(new: list[str], known: list[str]) -> Joined:
    """The alleles of SNPs and other short variants, which may be swapped or on the other strand."""
    outcome, indices = match_alleles(new, known)
    # PLINK's 0 is no allele, but among numbers it is one.
    empty = {UNSEEN, ""} | ({"0"} if any(name.upper() in COMPLEMENT for name in new + known) else set())
    if _is_fixed_difference(new, known, empty):
        outcome, indices = match_lone_alleles(new, known, empty)
        is_ambiguous = any(name.upper() in COMPLEMENT for name in new)
    elif not indices:
        return Joined(outcome, [], known)
    else:
        other_strand = on_other_strand(new)
        other_outcome, _ = match_alleles(other_strand, known)
        is_ambiguous = outcome != FLIPPED and other_strand != new and other_outcome in (SAME, SWAPPED)
        new = other_strand if outcome == FLIPPED else new
    alleles = list(known)
    for name, index in zip(new, indices, strict=True):
        if index != NOT_FOUND and alleles[index] in PLACEHOLDERS and name not in PLACEHOLDERS:
            alleles[index] = name
    return _with_others(Joined(outcome, list(indices), alleles, is_ambiguous), new, empty)


def _is_fixed_difference(new: list[str], known: list[str], empty: set[str]) -> bool:
    """Each data set has seen one allele only, and not the same one."""
    if len(new) != 2 or len(known) != 2:
        return False
    first, second = ({name.upper() for name in alleles} - empty for alleles in (new, known))
    return len(first) == len(second) == 1 and first != second and PLACEHOLDERS.isdisjoint(first | second)


def _with_others(joined: Joined, new: list[str], empty: set[str]) -> Joined:
    """Find a place for each new allele that has none yet. `empty` are the names that nobody carries."""
    _, places, alleles, _ = joined
    for at, name in enumerate(new):
        if places[at] != NOT_FOUND:
            continue
        vacant = [index for index, other in enumerate(alleles) if other in empty]
        if name in empty:
            # It has no copies to add, so any place will do.
            places[at] = 0
        elif vacant:
            places[at] = vacant[0]
            alleles[vacant[0]] = name
        else:
            places[at] = len(alleles)
            alleles.append(name)
    return joined


class Paired(NamedTuple):
    """The data set `g`, called `name`. Each other field has an entry for each locus of the first data set.

    Attributes:
        rows: Its own row for the locus, or `NOT_FOUND`.
        outcomes: How the locus matched, or why it did not.
        places: For each of its alleles, the index among those of all data sets.
        is_on_trust: Whether the locus was taken to be on the first data set's strand.
    """

    g: Genotypes
    name: str
    rows: Indices
    outcomes: pl.Series
    places: pl.Series
    is_on_trust: pl.Series


class MergedLoci:
    """The loci of the first data set, as each further one adds alleles to them or rules them out.

    Attributes:
        loci: The table, with the alleles so far.
        reasons: Why each locus is dropped, or null.
        paired: An entry for each data set so far.
    """

    def __init__(self, first: Genotypes, first_name: str) -> None:
        self.loci = first.loci.drop("filter", strict=False)
        self.reasons = pl.repeat(None, first.n_loci, dtype=pl.String, eager=True)
        own_places = self.loci.select(pl.int_ranges(pl.col("alleles").list.len())).to_series()
        is_on_trust = pl.repeat(False, first.n_loci, eager=True)
        self.paired = [
            Paired(first, first_name, np.arange(first.n_loci), self.reasons, own_places, is_on_trust)
        ]

    def add(self, g: Genotypes, name: str, ambiguous: str) -> list[Note]:
        """Match another data set. The notes say what had to be assumed."""
        first = self.paired[0]
        try:
            notes = check_names(g, first.g.loci, first.g.filters)
        except AdmixkError as error:
            raise AdmixkError(
                f"{name} is the new data here, and {first.name} the reference. {error}"
            ) from None
        known_rows, is_repeated = find_rows(g.loci, self.loci)
        if known_rows.max() == NOT_FOUND:
            raise AdmixkError(
                f"{first.name} and {name} share no locus. The first has ids such as"
                f" {listing(self.loci['locus'][:3])}, and the second such as {listing(g.loci['locus'][:3])}."
                " Give the same loci the same ids."
            )
        is_found = known_rows != NOT_FOUND
        rows = np.full(len(self.loci), NOT_FOUND)
        rows[known_rows[is_found]] = np.flatnonzero(is_found)
        comparable = np.flatnonzero((rows != NOT_FOUND) & ~is_repeated[rows])
        joined, pairing_of_row = self._join(g, name, rows[comparable], comparable, ambiguous)

        # Two more entries stand for the loci that could not be compared.
        joined += [Joined(REPEATED, [], []), Joined(NOT_SHARED, [], [])]
        entries = np.where(rows != NOT_FOUND, len(joined) - 2, len(joined) - 1)
        entries[comparable] = pairing_of_row
        schema = {"outcome": str, "places": list[int], "alleles": list[str], "is_on_trust": bool}
        outcomes, places, alleles, is_on_trust = pl.DataFrame(joined, schema, orient="row")[entries]
        is_match = places.list.len() > 0
        self.loci = self.loci.with_columns(alleles=alleles.zip_with(is_match, self.loci["alleles"]))
        self.drop(~is_match, outcomes)
        self.paired.append(Paired(g, name, rows, outcomes, places, is_on_trust))
        return notes

    def drop(self, is_dropped: pl.Series, reason: pl.Series | str) -> None:
        """A locus keeps the first reason that it was given."""
        self.reasons = pl.select(
            pl.coalesce(self.reasons, pl.when(is_dropped).then(pl.lit(reason)))
        ).to_series()

    def _join(
        self, g: Genotypes, name: str, rows: Indices, known_rows: Indices, ambiguous: str
    ) -> tuple[list[Joined], Indices]:
        """An entry for each distinct pairing of alleles at these rows, and which of them each row has."""
        pairings, pairing_of_row = distinct_pairings(
            g.loci["alleles"], self.loci["alleles"], rows, known_rows
        )
        n_loci = np.bincount(pairing_of_row, minlength=len(pairings))
        if has_lengths(g.loci) and has_lengths(self.loci):
            joined = [join_lengths(*pairing) for pairing in pairings]
            disagree = [set(new).isdisjoint(known) for new, known in pairings]
            # Two species may share few alleles, but hardly none.
            max_share = 1 - 1e-9
        else:
            joined = [join_bases(*pairing) for pairing in pairings]
            disagree = [each.outcome == MISMATCH for each in joined]
            max_share = MAX_DISAGREEING_SHARE
        n_disagreeing = int(n_loci[disagree].sum())
        if len(rows) >= MIN_LOCI_TO_COMPARE and n_disagreeing > max_share * len(rows):
            example = int(np.flatnonzero(np.array(disagree)[pairing_of_row])[0])
            new, known = pairings[pairing_of_row[example]]
            raise AdmixkError(
                f"{self.paired[0].name} and {name} have other alleles at {n_disagreeing:,} of the"
                f" {len(rows):,} loci that they both name: {self.loci['locus'][int(known_rows[example])]} has"
                f" {listing(known, 4)} in the first, and {listing(new, 4)} in the second. Check that an id"
                " means the same locus in both, and that both write alleles in the same way."
            )
        if ambiguous == "drop" or (ambiguous == "auto" and not _share_a_strand(joined, n_loci)):
            joined = [Joined(AMBIGUOUS, [], []) if each.depends_on_strand else each for each in joined]
        return joined, pairing_of_row


def _share_a_strand(joined: list[Joined], n_loci: Indices) -> bool:
    """No SNP is flipped, and either enough could have shown that, or no doubtful one is swapped."""
    if any(each.outcome == FLIPPED for each in joined):
        return False
    n_witnesses = n_loci[[bool(each.places) and not each.depends_on_strand for each in joined]].sum()
    has_swaps = any(each.depends_on_strand and each.outcome == SWAPPED for each in joined)
    return bool(n_witnesses >= MIN_WITNESSES or not has_swaps)


def _source_names(sets: list[Genotypes], names: Sequence[str] | None) -> list[str]:
    if names is None:
        return unique([as_text(g.name) for g in sets])
    given = [names] if isinstance(names, str) else [as_text(str(name)).strip() for name in names]
    if len(given) != len(sets) or len(set(given) - {""}) != len(sets):
        raise AdmixkError(f"names must be {len(sets)} different names, one for each data set, not {names!r}.")
    return given


def _kept_rows(shared: MergedLoci) -> Indices:
    """The rows of the first data set that are not dropped. There must be some."""
    kept = np.flatnonzero(shared.reasons.is_null().to_numpy())
    if len(kept) == 0:
        tally = _note_dropped(shared.paired[0], shared.reasons)
        is_ambiguous = (shared.reasons == AMBIGUOUS).any()
        remedy = " If the strands are the same, give --ambiguous keep (ambiguous= in Python)." * is_ambiguous
        sets = counted(len(shared.paired), "data set")
        raise AdmixkError(f"The {sets} share no usable locus. {tally.text}{remedy}")
    return kept


def _merge_calls(shared: MergedLoci, kept: Indices, threads: int) -> _core.Calls:
    parts = []
    for paired in shared.paired:
        places = paired.places.gather(kept).explode().to_numpy().astype(np.uintp)
        parts.append((paired.g.calls.select_loci(paired.rows[kept].tolist()), places))
    n_alleles = shared.loci["alleles"].gather(kept).list.len().to_numpy().astype(np.uintp)
    try:
        return _core.merge(parts, n_alleles, threads)
    except UnusableLikelihoods as error:
        remedy = f"Leave the polyploids out, or read a VCF's own calls with {TO_CHOOSE_CALLS}."
        raise UnusableLikelihoods(f"{error} {remedy}") from None


def frequency_products(
    calls: _core.Calls, sources: list[int], threads: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Data sets x loci: a frequency's distance from a half, times that in the first data set.

    It is negative where the two have different commoner alleles. It is NaN for a locus of over two alleles,
    or one without calls in either. The second array says where both distances are beyond chance.
    """
    n_columns = calls.n_alleles() - 1
    frequencies, copies = _core.pool(calls, sources, threads)
    centred = np.where(n_columns == 1, frequencies[:, np.cumsum(n_columns) - 1] - 0.5, np.nan)
    is_beyond_chance = 2 * np.abs(centred) * np.sqrt(copies)[:, None] > MIN_Z
    return centred * centred[0], is_beyond_chance & is_beyond_chance[0]


def look_flipped(products: Floats, is_on_trust: NDArray[np.bool_]) -> bool:
    """Whether SNPs whose strand was taken on trust have opposite frequencies more often than the rest."""
    doubtful = products[is_on_trust & np.isfinite(products)]
    others = products[~is_on_trust & np.isfinite(products)]
    n_opposite = int((doubtful < OPPOSITE).sum())
    # With no others to go by, one in fifty may be opposite. A judgement.
    usual_share = ((others < OPPOSITE).sum() + 1) / (len(others) + 50)
    return _exceeds(n_opposite, len(doubtful), usual_share, LEVEL)


def look_swapped(products: Floats) -> bool:
    """Whether far more loci are opposite than drift would make them."""
    n_opposite = int((products < OPPOSITE).sum())
    n_clear = int((np.abs(products) > -OPPOSITE).sum())
    return _exceeds(n_opposite, n_clear, MAX_OPPOSITE_SHARE, SWAP_LEVEL)


def _exceeds(count: int, n_loci: int, share: float, level: float) -> bool:
    """Whether a one-sided binomial test finds `count` to be more than this share of the loci."""
    from scipy.special import bdtrc

    return count > 0 and bool(bdtrc(count - 1, n_loci, share) < level)


def _check_frequencies(calls: _core.Calls, shared: MergedLoci, threads: int) -> None:
    """Drop the loci that look flipped, and refuse sets that look swapped. `calls` has all loci so far."""
    is_merged = shared.reasons.is_null().to_numpy()
    sources = np.repeat(np.arange(len(shared.paired)), [paired.g.n_individuals for paired in shared.paired])
    products, is_clear = frequency_products(calls, sources.tolist(), threads)
    has_bases = shared.loci["alleles"].explode().str.to_uppercase().is_in(list(COMPLEMENT)).any()
    are_numbered = not has_bases and not has_lengths(shared.loci)
    first, *others = shared.paired
    for at, paired in enumerate(others, 1):
        if look_flipped(products[at], paired.is_on_trust.to_numpy()[is_merged]):
            shared.drop(paired.is_on_trust, AMBIGUOUS)
        if are_numbered and look_swapped(products[at, is_clear[at]]):
            raise AdmixkError(
                f"Many alleles that are common in {first.name} are rare in {paired.name}, as if the two"
                " numbered them the other way round. Use files that name the bases. If the loci were chosen"
                " to differ, give --ambiguous keep (ambiguous= in Python)."
            )


def _dropped(shared: MergedLoci) -> pl.DataFrame:
    tables = []
    for paired in shared.paired:
        is_paired = paired.rows != NOT_FOUND
        reasons = pl.repeat(NOT_SHARED, paired.g.n_loci, eager=True)
        reasons = reasons.scatter(paired.rows[is_paired], shared.reasons.filter(is_paired))
        table = paired.g.loci.select(pl.lit(paired.name).alias(SOURCE), "locus", reason=reasons)
        # Of the loci that have one id, only one was paired.
        is_repeated = (pl.col("reason") == REPEATED).any().over("locus") & (pl.col("locus") != ".")
        table = table.drop_nulls("reason")
        tables.append(
            table.with_columns(reason=pl.when(is_repeated).then(pl.lit(REPEATED)).otherwise("reason"))
        )
    return pl.concat(tables)


def _note_loci(shared: MergedLoci, kept: Indices, dropped: pl.DataFrame) -> list[Note]:
    notes = []
    for paired in shared.paired:
        reasons = dropped.filter(source=paired.name)["reason"]
        if len(reasons):
            notes.append(_note_dropped(paired, reasons))
    first, *others = shared.paired
    for paired in others:
        ways = ", ".join(_tally(paired.outcomes.gather(kept)))
        text = f"At the merged loci, the alleles of {paired.name} matched those of {first.name} so: {ways}."
        notes.append(Note("loci_joined", text))
        if n_trusted := int(paired.is_on_trust.gather(kept).sum()):
            text = (
                f"At {counted(n_trusted, 'SNP')} such as A/T and C/G, whose alleles cannot show it,"
                f" {paired.name} was taken to be on the strand of {first.name}. --ambiguous drop leaves"
                " them out."
            )
            notes.append(Note("strand_trusted", text))
    return notes


def _note_dropped(paired: Paired, reasons: pl.Series) -> Note:
    loci = counted(paired.g.n_loci, "locus", "loci")
    text = f"Merging dropped {len(reasons):,} of the {loci} of {paired.name}: {'; '.join(_tally(reasons))}."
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
