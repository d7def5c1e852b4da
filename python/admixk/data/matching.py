"""Which loci and alleles of two data sets are the same, for projection, assignment and merging."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Indices
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError, listing
from admixk.io.dataset import UNNAMED_ALLELE, FilterStep
from admixk.notes import Note

# One of the outcomes below, and each new allele's index among the reference's. No indices means no match.
LocusMatch = tuple[str, list[int]]
# The new alleles of a locus, and the reference's.
Pairing = tuple[list[str], list[str]]
Filters = Sequence[FilterStep]

# The ways in which a new locus can match.
SAME = "same"
SWAPPED = "swapped"
FLIPPED = "other strand"
NOVEL = "only alleles that the reference lacks"
# The reasons for which its alleles leave it out.
MISMATCH = "other alleles"
AMBIGUOUS = "strand unknown"
UNCALLED = "no calls"
# The reasons for which a locus is left out, whatever its alleles.
ABSENT = "not in the reference"
REPEATED = "id is repeated"
SET_ASIDE = "set aside"
# Genotype likelihoods are of two alleles, and say nothing of a third.
MULTIALLELIC = "over two alleles in the reference"
# An array of outcomes holds their places in this list.
OUTCOMES = [
    SAME,
    SWAPPED,
    FLIPPED,
    NOVEL,
    ABSENT,
    REPEATED,
    MISMATCH,
    AMBIGUOUS,
    UNCALLED,
    SET_ASIDE,
    MULTIALLELIC,
]

# The index of a locus or allele that the reference lacks.
NOT_FOUND = -1
# What files write for an allele that nobody carries, as PLINK and EIGENSOFT do at a monomorphic locus, and
# what stands for one that a file does not name.
PLACEHOLDERS = frozenset({"0", ".", "", "X", UNNAMED_ALLELE})
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
# These SNPs have the same alleles on both strands, so their names cannot show a flip.
PALINDROMIC = ({"A", "T"}, {"C", "G"})

# A judgement: if more than this share of loci are flipped, palindromic SNPs may be too, and are left out.
MAX_FLIPPED_SHARE = 0.01
# Some programs number the four bases. Any larger number is a length, or the code of one.
MAX_BASE_CODE = 4
# A microsatellite with more alleles than this, and none of the reference's, was sized on another scale. A
# judgement: one tetraploid stranger, or two diploids, can have this many.
MAX_NOVEL_ALLELES = 4
# A judgement: alleles are counts and not names if more than this share of them are 0, 1 or missing.
MAX_COUNTED_SHARE = 0.75


def match_alleles(new: list[str], known: list[str]) -> LocusMatch:
    """Match one locus's alleles as they are named, or failing that on the other strand."""
    if new == known:
        return SAME, list(range(len(new)))
    new = [allele.upper() for allele in new]
    known = [allele.upper() for allele in known]
    if UNNAMED_ALLELE in new + known:
        new_named, known_named = (set(alleles) - PLACEHOLDERS for alleles in (new, known))
        if max(len(new), len(known)) > 2:
            # The unnamed allele stands for several of the other's.
            return MISMATCH, []
        if len(new_named) == len(known_named) == 1 and new_named != known_named:
            # A lone A and a lone T could as well be one allele on two strands.
            is_ambiguous = (new_named | known_named) in PALINDROMIC
            return (AMBIGUOUS, []) if is_ambiguous else match_lone_alleles(new, known, PLACEHOLDERS)
    indices = _allele_indices(new, known)
    if indices:
        is_swapped = indices[:2] == [1, 0]
        return SWAPPED if is_swapped else SAME, indices
    indices = _allele_indices(on_other_strand(new), known)
    return FLIPPED if indices else MISMATCH, indices


def has_lengths(loci: pl.DataFrame) -> bool:
    """Whether the alleles are numbers such as the lengths of microsatellites, which have no strand."""
    numbers = loci["alleles"].explode().unique().cast(pl.Float64, strict=False)
    return bool((numbers > MAX_BASE_CODE).any())


def match_lengths(new: list[str], known: list[str]) -> LocusMatch:
    """Match a microsatellite, which is the same locus even if a few individuals have only new alleles.

    Those alleles are the best evidence of another origin, so the locus must not be left out for them.
    """
    outcome, indices = match_alleles(new, known)
    named = set(new) - PLACEHOLDERS
    are_numbers = all(allele.replace(".", "").isdigit() for allele in {*new, *known} - PLACEHOLDERS)
    if outcome != MISMATCH or not are_numbers or UNNAMED_ALLELE in new + known:
        return outcome, indices
    if not named:
        return UNCALLED, []
    if len(named) > MAX_NOVEL_ALLELES:
        return MISMATCH, []
    indices = [known.index(allele) if allele in named and allele in known else NOT_FOUND for allele in new]
    return NOVEL if named.isdisjoint(known) else SAME, indices


def match_lone_alleles(new: list[str], known: list[str], empty: Collection[str]) -> LocusMatch:
    """Each side names one allele, as a .raw does, and not the same: so each names the one the other lacks."""
    is_same_place = (new[0] in empty) == (known[0] in empty)
    return (SWAPPED, [1, 0]) if is_same_place else (SAME, [0, 1])


def on_other_strand(alleles: list[str]) -> list[str]:
    return [COMPLEMENT.get(allele.upper(), allele) for allele in alleles]


def _allele_indices(new: list[str], known: list[str]) -> list[int]:
    """Each new allele's index among the known ones, or an empty list if these cannot be the same locus.

    Two biallelic loci must share both alleles. Any others need share only one.
    """
    indices = [known.index(allele) if allele in known else NOT_FOUND for allele in new]
    if len(new) != 2 or len(known) != 2:
        return indices if max(indices) != NOT_FOUND else []
    first = NOT_FOUND if new[0] in PLACEHOLDERS else indices[0]
    second = NOT_FOUND if new[1] in PLACEHOLDERS else indices[1]
    if first != NOT_FOUND and second != NOT_FOUND:
        return indices
    if first == second or PLACEHOLDERS.isdisjoint(new + known):
        return []
    # One allele matches, and a placeholder stands for the other.
    return [1 - second, second] if first == NOT_FOUND else [first, 1 - first]


def leave_out_palindromic(matches: list[LocusMatch], n_loci: list[int], pairings: list[Pairing]) -> None:
    """If the other loci show that the strands are mixed, mark the A/T and C/G SNPs in `matches` ambiguous.

    Each list has an entry for each pairing of alleles.
    """
    n_matched = sum(count for count, (_, indices) in zip(n_loci, matches, strict=True) if indices)
    n_flipped = sum(count for count, (outcome, _) in zip(n_loci, matches, strict=True) if outcome == FLIPPED)
    if n_flipped <= MAX_FLIPPED_SHARE * n_matched:
        return
    for pairing, (_, indices) in enumerate(matches):
        if indices and any(set(map(str.upper, alleles)) in PALINDROMIC for alleles in pairings[pairing]):
            matches[pairing] = (AMBIGUOUS, [])


def comparable_ids(new: pl.DataFrame, known: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """An id for each row of two tables of loci.

    ANGSD names every locus CONTIG_POSITION, whatever others call it, and a VCF without ids gives only the
    position too. Such loci are matched by position, if that matches more of them than their names do.
    """
    by_name = _names(new), _names(known)
    has_positions = all(loci["position"].count() and loci["contig"].count() for loci in (new, known))
    if has_positions and (_is_named_by_position(new) or _is_named_by_position(known)):
        by_position = _positions(new), _positions(known)
        if _count_shared(*by_position) > _count_shared(*by_name):
            return by_position
    return by_name


def _is_named_by_position(loci: pl.DataFrame) -> bool:
    """Whether most ids are absent, or the contig and the position with a colon or underscore between."""
    forms = [pl.format("{}_{}", "contig", "position"), pl.format("{}:{}", "contig", "position"), pl.lit(".")]
    is_so_named = pl.any_horizontal(pl.col("locus").eq_missing(form) for form in forms)
    return bool(loci.select(is_so_named.mean() > 0.5).item())


def _count_shared(first: pl.Series, second: pl.Series) -> int:
    return int(first.is_in(second.implode()).sum())


def _positions(loci: pl.DataFrame) -> pl.Series:
    """PLINK writes chr1 as 1."""
    position = pl.format("{}:{}", pl.col("contig").str.strip_prefix("chr"), "position")
    return loci.select(position.fill_null(pl.col("locus"))).to_series()


def _names(loci: pl.DataFrame) -> pl.Series:
    """The loci's ids. Where a .bim has "." for none, it is contig:position, as a VCF's reader gives it."""
    by_position = pl.format("{}:{}", "contig", "position").fill_null(".")
    return loci.select(pl.when(pl.col("locus") != ".").then("locus").otherwise(by_position)).to_series()


class Matches(NamedTuple):
    """How the new loci match the reference's.

    Attributes:
        outcomes: For every new locus, its place in `OUTCOMES`.
        kept: The rows of the new loci that matched.
        rows: Their rows in the reference.
        places: For each allele of those, its place among those of the reference's locus, or `NOT_FOUND`.
    """

    outcomes: NDArray[np.int8]
    kept: Indices
    rows: Indices
    places: Indices


def match_loci(g: Genotypes, known: pl.DataFrame, set_aside: Collection[int]) -> Matches:
    new = g.loci
    known_rows, is_repeated = find_rows(new, known)
    outcomes = np.full(len(new), OUTCOMES.index(SAME), np.int8)
    # Of several reasons to leave a locus out, the last of these is given.
    if g.has_likelihoods:
        is_multiallelic = known["alleles"].list.len().to_numpy() > 2
        outcomes[is_multiallelic[known_rows]] = OUTCOMES.index(MULTIALLELIC)
    outcomes[np.isin(known_rows, list(set_aside))] = OUTCOMES.index(SET_ASIDE)
    outcomes[is_repeated] = OUTCOMES.index(REPEATED)
    outcomes[known_rows == NOT_FOUND] = OUTCOMES.index(ABSENT)
    rows = np.flatnonzero(outcomes == OUTCOMES.index(SAME))

    # Millions of SNPs have only a few dozen pairings of alleles between them, so each is matched just once.
    pairings, pairing_of_row = distinct_pairings(new["alleles"], known["alleles"], rows, known_rows[rows])
    matches = [match_alleles(*pairing) for pairing in pairings]
    # If no locus has an allele in common, the two write their alleles in different ways.
    outcomes_so_far = {outcome for outcome, _ in matches}
    if MISMATCH in outcomes_so_far and len(outcomes_so_far) > 1 and has_lengths(known):
        matches = [match_lengths(*pairing) for pairing in pairings]
    n_loci = np.bincount(pairing_of_row).tolist()
    leave_out_palindromic(matches, n_loci, pairings)
    outcomes[rows] = np.array([OUTCOMES.index(outcome) for outcome, _ in matches], np.int8)[pairing_of_row]

    is_match = np.array([bool(indices) for _, indices in matches], bool)[pairing_of_row]
    kept = rows[is_match]
    by_pairing = pl.Series([indices for _, indices in matches], dtype=pl.List(pl.Int32))
    places = by_pairing.gather(pairing_of_row[is_match]).explode().to_numpy().astype(np.intp)
    return Matches(outcomes, kept, known_rows[kept], places)


def find_rows(new: pl.DataFrame, known: pl.DataFrame) -> tuple[Indices, NDArray[np.bool_]]:
    """For each new locus: its row in the reference, and whether either has its id more than once."""
    new_ids, known_ids = comparable_ids(new, known)
    # In the same list, loci that share an id are told apart by their order.
    if new_ids.equals(known_ids) and (new["position"].equals(known["position"]) or new_ids.is_unique().all()):
        return np.arange(len(new)), np.zeros(len(new), bool)
    numbers = pl.concat([new_ids, known_ids]).rank("dense").to_numpy()
    new_numbers, known_numbers = np.split(numbers, [len(new)])
    n_numbers = int(numbers.max()) + 1
    row_of_number = np.full(n_numbers, NOT_FOUND)
    row_of_number[known_numbers] = np.arange(len(known))
    is_repeated = np.bincount(new_numbers, minlength=n_numbers) > 1
    is_repeated |= np.bincount(known_numbers, minlength=n_numbers) > 1
    return row_of_number[new_numbers], is_repeated[new_numbers]


def distinct_pairings(
    new: pl.Series, known: pl.Series, new_rows: Indices, known_rows: Indices
) -> tuple[list[Pairing], Indices]:
    """The distinct pairings of new and known alleles at these rows, and which of them each row has."""
    new_lists, new_numbers = _distinct_lists(new)
    known_lists, known_numbers = _distinct_lists(known)
    codes = new_numbers[new_rows] * len(known_lists) + known_numbers[known_rows]
    distinct = np.unique(codes)
    numbers = (divmod(code, len(known_lists)) for code in distinct.tolist())
    pairings = [(new_lists[first], known_lists[second]) for first, second in numbers]
    return pairings, np.searchsorted(distinct, codes)


def _distinct_lists(alleles: pl.Series) -> tuple[list[list[str]], Indices]:
    """The distinct lists of alleles, and which of them each locus has."""
    # No allele's name has a null character.
    keys = alleles.list.join("\0")
    firsts = keys.arg_unique()
    numbers = keys.cast(pl.Enum(keys.gather(firsts))).to_physical()
    return alleles.gather(firsts).to_list(), numbers.to_numpy().astype(np.intp)


def check_names(g: Genotypes, known: pl.DataFrame, filters: Filters) -> list[Note]:
    """Refuse data whose automatic names for loci or alleles would match the reference's only by accident.

    Args:
        known, filters: The reference's loci, and the filters that it went through.
    """
    return _check_numbered_loci(g, known, filters) + _check_unnamed_alleles(g.loci, known)


def _check_numbered_loci(g: Genotypes, known: pl.DataFrame, filters: Filters) -> list[Note]:
    """Loci without ids are numbered in order, and the numbers agree only if both files have the same loci."""
    n_new = _count_if_numbered(g.loci, g.filters)
    n_known = _count_if_numbered(known, filters)
    if not (n_new and n_known):
        return []
    if n_new != n_known:
        raise AdmixkError(
            f"The loci have no ids but their numbers (locus1, locus2...), and the new data have {n_new:,}"
            f" where the reference had {n_known:,}, so they cannot be matched. Name the loci in both, or give"
            " the new data the reference's loci, in order."
        )
    text = "The loci have no ids but their numbers, so they were matched in order."
    return [Note("loci_matched_by_number", text)]


def _count_if_numbered(loci: pl.DataFrame, filters: Filters) -> int | None:
    """How many loci there were before any filter, if their ids are the automatic ones."""
    numbers = loci["locus"].str.extract(r"^locus(\d{1,15})$").cast(pl.Int64)
    n_removed: int = sum(step["removed"] for step in filters if step["unit"] == "loci")
    n_before = len(loci) + n_removed
    is_numbered = not numbers.has_nulls() and numbers.is_sorted() and numbers[-1] <= n_before
    return n_before if is_numbered else None


def _check_unnamed_alleles(new: pl.DataFrame, known: pl.DataFrame) -> list[Note]:
    """A table of counts calls its alleles 0 and 1, which must not be taken for PLINK's names 0, 1 and 2."""
    new_is_counted = _is_wholly_counted(new)
    known_is_counted = _is_wholly_counted(known)
    if new_is_counted and known_is_counted:
        text = "The alleles have no names, so both data sets were taken to count the same one at each locus."
        return [Note("alleles_unnamed", text)]
    if new_is_counted and not _is_mostly_counted(known):
        side = "new data"
    elif known_is_counted and not _is_mostly_counted(new):
        side = "reference"
    else:
        return []
    raise AdmixkError(
        f"Alleles are only counted in the {side}, and not named, so they cannot be matched. Use files"
        " that name their alleles, or a .P file without --loci for the same loci and counted alleles."
    )


def _is_wholly_counted(loci: pl.DataFrame) -> bool:
    """`write_plink` writes the allele 0 as X."""
    is_counted = loci["alleles"].list.join(" ").is_in(["0 1", "1 0", "X 1", "1 X"])
    return bool(is_counted.to_numpy().mean() == 1)


def _is_mostly_counted(loci: pl.DataFrame) -> bool:
    is_counted = loci["alleles"].explode().is_in(["0", "1", ".", "X"])
    return bool(is_counted.to_numpy().mean() > MAX_COUNTED_SHARE)


class Shared(NamedTuple):
    """The loci of new data that matched a reference's.

    Attributes:
        g: The new genotypes at those loci.
        rows: Each one's row in the reference.
        columns: For each of their alleles, its place among all the reference's alleles, or `NOT_FOUND`.
        places: The same, among the alleles of its own locus.
        matched: A row for every new locus, with how it matched or why it did not.
    """

    g: Genotypes
    rows: Indices
    columns: Indices
    places: Indices
    matched: pl.DataFrame
    notes: list[Note]


def share_loci(g: Genotypes, known: pl.DataFrame, set_aside: Collection[int] = ()) -> Shared:
    """Keep the new loci that the reference has. Data that have none of them are refused.

    Args:
        known: The reference's loci.
        set_aside: The rows of `known` that must not be used.
    """
    outcomes, kept, rows, places = match_loci(g, known, set_aside)
    table = g.loci.select("locus", matched=pl.Series(OUTCOMES).gather(outcomes))
    tally = ", ".join(f"{count:,} {way}" for way, count in table["matched"].value_counts(sort=True).rows())
    if len(kept) == 0:
        raise AdmixkError(
            f"No locus matches the reference ({tally}). The new data have ids such as"
            f" {listing(g.loci['locus'][:2])}, and the reference such as {listing(known['locus'][:2])}."
        )
    notes: list[Note] = []
    if not table["matched"].is_in([SAME, SET_ASIDE]).all():
        text = f"Loci were matched to the reference so: {tally}. It used {len(kept):,}."
        notes.append(Note("loci_matched", text))
    if len(kept) < g.n_loci:
        g = replace(g, calls=g.calls.select_loci(kept.tolist()), loci=g.loci[kept])

    columns = np.repeat(first_columns(known)[rows], g.calls.n_alleles())
    columns += places
    columns[places == NOT_FOUND] = NOT_FOUND
    return Shared(g, rows, columns, places, table, notes)


def first_columns(loci: pl.DataFrame) -> Indices:
    """The place of each locus's first allele among those of all loci."""
    n_alleles = loci["alleles"].list.len().to_numpy().astype(np.intp)
    firsts: Indices = np.cumsum(n_alleles) - n_alleles
    return firsts
