"""Which alleles of one locus are the same in two data sets, which may order, name or strand them apart."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from admixk.io.dataset import UNNAMED_ALLELE

# The ways in which a locus's alleles can match, and why they may not.
SAME = "same"
SWAPPED = "swapped"
FLIPPED = "other strand"
NOVEL = "only alleles that the reference lacks"
MISMATCH = "other alleles"
AMBIGUOUS = "strand unknown"

# The index of a locus or allele that the other data set lacks.
NOT_FOUND = -1
# What readers call an allele that was not seen.
UNSEEN = "."
# What files write for an allele that nobody carries, as PLINK and EIGENSOFT do at a monomorphic locus, and
# what stands for one that a file does not name.
PLACEHOLDERS = frozenset({"0", UNSEEN, "", "X", UNNAMED_ALLELE})
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
# Some programs number the four bases. Any larger number is a length, or the code of one.
MAX_BASE_CODE = 4


class Joined(NamedTuple):
    """One locus of two data sets.

    Attributes:
        places: Each new allele's index in `alleles`, or `NOT_FOUND` for a placeholder that has none.
            There are no places if the two cannot be one locus.
        alleles: The known ones in their places, with names for those that had none, and then any others.
        is_on_trust: Whether the new alleles would also match on the other strand, as A/T and C/G do.
    """

    outcome: str
    places: list[int]
    alleles: list[str]
    is_on_trust: bool = False


def has_lengths(loci: pl.DataFrame) -> bool:
    """Whether the alleles are numbers such as the lengths of microsatellites, which have no strand."""
    numbers = loci["alleles"].explode().unique().cast(pl.Float64, strict=False)
    return bool((numbers > MAX_BASE_CODE).any())


def join_alleles(new: list[str], known: list[str], may_be_lengths: bool) -> Joined:
    """Match the alleles as they are named, or failing that on the other strand."""
    if may_be_lengths and all(name.replace(".", "").isdigit() for name in {*new, *known} - {UNSEEN}):
        # A microsatellite is the same locus even if two populations share none of its alleles.
        indices = [known.index(name) if name in known and name != UNSEEN else NOT_FOUND for name in new]
        outcome = NOVEL if max(indices) == NOT_FOUND else SAME
        return _with_others(Joined(outcome, indices, list(known)), new, empty={UNSEEN})

    outcome, indices = _match_bases(new, known)
    # PLINK's 0 is no allele, but among numbers it is one.
    empty = {UNSEEN, ""} | ({"0"} if any(name.upper() in COMPLEMENT for name in new + known) else set())
    if _is_fixed_difference(new, known, empty):
        outcome, indices = _match_lone_alleles(new, known, empty)
        is_on_trust = any(name.upper() in COMPLEMENT for name in new)
    elif not indices:
        return Joined(outcome, [], known)
    else:
        other_strand = _on_other_strand(new)
        other_outcome, _ = _match_bases(other_strand, known)
        is_on_trust = outcome != FLIPPED and other_strand != new and other_outcome in (SAME, SWAPPED)
        new = other_strand if outcome == FLIPPED else new
    alleles = list(known)
    for name, index in zip(new, indices, strict=True):
        if index != NOT_FOUND and alleles[index] in PLACEHOLDERS and name not in PLACEHOLDERS:
            alleles[index] = name
    return _with_others(Joined(outcome, indices, alleles, is_on_trust), new, empty)


def _match_bases(new: list[str], known: list[str]) -> tuple[str, list[int]]:
    """The outcome, and each new allele's index among the known. No indices means no match."""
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
            is_ambiguous = set(_on_other_strand(list(new_named))) == known_named
            return (AMBIGUOUS, []) if is_ambiguous else _match_lone_alleles(new, known, PLACEHOLDERS)
    if indices := _allele_indices(new, known):
        return SWAPPED if indices[:2] == [1, 0] else SAME, indices
    indices = _allele_indices(_on_other_strand(new), known)
    return FLIPPED if indices else MISMATCH, indices


def _match_lone_alleles(new: list[str], known: list[str], empty: Collection[str]) -> tuple[str, list[int]]:
    """Each side names one allele, as a .raw does, and not the same: so each names the one the other lacks."""
    is_same_place = (new[0] in empty) == (known[0] in empty)
    return (SWAPPED, [1, 0]) if is_same_place else (SAME, [0, 1])


def _on_other_strand(alleles: list[str]) -> list[str]:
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
        if places[at] == NOT_FOUND and name not in empty:
            places[at] = next((index for index, other in enumerate(alleles) if other in empty), len(alleles))
            alleles[places[at] : places[at] + 1] = [name]
    return joined
