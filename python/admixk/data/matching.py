"""Which loci and alleles of two data sets are the same, for merging, projection and assignment alike."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import one_of
from admixk.arrays import Floats, Indices
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import UNNAMED_ALLELE, FilterStep
from admixk.notes import Note

Filters = Sequence[FilterStep]
Flags = NDArray[np.bool_]

# The ways in which a locus's alleles can match, and why they may not.
SAME = "same"
SWAPPED = "swapped"
FLIPPED = "other strand"
NOVEL = "only alleles that the reference lacks"
MISMATCH = "other alleles"
AMBIGUOUS = "strand unknown"
# The reasons for which a locus is left out, besides its alleles.
ABSENT = "not in the reference"
REPEATED = "id is repeated"
REPEATED_PLACE = "place is repeated"
UNCALLED = "no calls"
SET_ASIDE = "set aside"
# Genotype likelihoods are of two alleles, and say nothing of a third.
MULTIALLELIC = "over two alleles in the reference"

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

# If more than this share of loci disagree in their alleles, the ids or the codes mean different things.
# Unrelated SNPs disagree in about 60%, and the same ones in under 1%.
MAX_DISAGREEING_SHARE = 0.4
# With fewer loci, chance or a few mistakes could reach that share.
MIN_LOCI_TO_COMPARE = 5
# Ids that lie at other places are believed if their alleles disagree this many times less than by chance.
MIN_GAIN_OF_IDS = 10
# So many SNPs that could show a flip, and do not, speak for one strand. If a fifth of the SNPs were flipped,
# chance would hide that once in a hundred times.
MIN_WITNESSES = 20
# Two frequencies are opposite if the product of their distances from a half is below this, as for 0.3 and
# 0.7. A flip does that to any SNP whose minor allele is under 0.3, and drift to few.
OPPOSITE = -0.04
# The levels of the tests for too many opposite frequencies: loose to drop SNPs, and strict to refuse data.
FLIP_LEVEL = 0.01
SWAP_LEVEL = 1e-4
# A microsatellite with more alleles than this, and none of the reference's, was sized on another scale. One
# tetraploid stranger, or two diploids, can have this many.
MAX_NOVEL_ALLELES = 4
# Alleles are counts and not names if more than this share of them are 0, 1 or missing.
MAX_COUNTED_SHARE = 0.75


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


class Matches(NamedTuple):
    """How new loci match the known ones. Millions of SNPs have only a few dozen ways between them.

    Attributes:
        rows: Each new locus's row among the known, or `NOT_FOUND`.
        ways, way_of_locus: The distinct outcomes with their alleles, and which of them each new locus has.
    """

    rows: Indices
    ways: list[Joined]
    way_of_locus: Indices
    notes: list[Note]

    def column(self, name: str) -> pl.Series:
        """A field of `Joined`, for every new locus."""
        schema = {"outcome": str, "places": list[int], "alleles": list[str], "is_on_trust": bool}
        return pl.DataFrame(self.ways, schema, orient="row")[name].gather(self.way_of_locus)

    def where(self, flags: list[bool]) -> Flags:
        """From a flag for each way to one for each new locus."""
        return np.array(flags, bool)[self.way_of_locus]

    @property
    def is_match(self) -> Flags:
        return self.where([bool(way.places) for way in self.ways])

    @property
    def is_on_trust(self) -> Flags:
        return self.where([way.is_on_trust for way in self.ways])

    def without(self, is_left_out: Flags, reason: str) -> "Matches":
        way_of_locus = np.where(is_left_out, len(self.ways), self.way_of_locus)
        return self._replace(ways=[*self.ways, Joined(reason, [], [])], way_of_locus=way_of_locus)

    def products(self, new: Floats, known: Floats) -> Floats:
        """Of the two frequencies' distances from a half: negative where the commoner alleles differ.

        It is NaN but for matched loci of two alleles.
        """
        sign_of: dict[tuple[int, ...], float] = {(0, 1): 1, (1, 0): -1}
        signs = np.array([sign_of.get(tuple(way.places), np.nan) for way in self.ways])
        products: Floats = signs[self.way_of_locus] * (new - 0.5) * (known[self.rows] - 0.5)
        return products


def match_loci(
    new: pl.DataFrame,
    known: pl.DataFrame,
    names: str,
    ambiguous: str = "auto",
    frequencies: tuple[Floats, Floats] | None = None,
) -> Matches:
    """Pair the loci, match their alleles, and leave out the SNPs whose strand is in doubt.

    Args:
        names: The known and the new data set, for messages, such as "a and b".
        frequencies: The new and the known `second_allele_frequencies`. Without them, only names count.
    """
    one_of("ambiguous", ambiguous, ["auto", "keep", "drop"])
    found = _pair_loci(new, known, names)
    n_compared, is_disagreeing = _disagreement(found)
    n_disagreeing = int(is_disagreeing.sum())
    # Two species may share few alleles of their microsatellites, but hardly none.
    n_novel = found.where([way.outcome == NOVEL for way in found.ways]).sum()
    if n_novel == n_compared:
        n_disagreeing, is_disagreeing = n_compared, found.is_match
    if n_compared >= MIN_LOCI_TO_COMPARE and n_disagreeing > MAX_DISAGREEING_SHARE * n_compared:
        ours = int(is_disagreeing.argmax())
        theirs = int(found.rows[ours])
        raise AdmixkError(
            f"No locus matches for certain: {names} have other alleles at {n_disagreeing:,} of the"
            f" {n_compared:,} loci that they share. {known['locus'][theirs]} has"
            f" {listing(known['alleles'][theirs], 4)} in the first, and {listing(new['alleles'][ours], 4)} in"
            " the second. Check that an id or a place means the same locus in both, and that both write"
            " alleles in the same way."
        )
    if ambiguous == "drop" or (ambiguous == "auto" and not _share_a_strand(found, frequencies)):
        return found.without(found.is_on_trust, AMBIGUOUS)
    return found


def _pair_loci(new: pl.DataFrame, known: pl.DataFrame, names: str) -> Matches:
    """By place where both loci have one, and otherwise by id.

    An id that lies at two places is one locus only if the alleles bear that out, as between two builds of a
    genome. They do not if each file numbered its own loci.
    """
    ids = _ids(new), _ids(known)
    # In the same list, loci that share an id are told apart by their order.
    if ids[0].equals(ids[1]) and new["contig", "position"].equals(known["contig", "position"]):
        return _join(new, known, np.arange(len(new)))
    by_id, is_repeated = _look_up(*ids)
    new_places, known_places = _places(new, known)
    # Converters fill in positions that only count the rows. Numbered alleles cannot expose those.
    are_made_up = any((loci["position"] == np.arange(1, len(loci) + 1)).all() for loci in (new, known))
    if not (new_places.count() and known_places.count()) or (are_made_up and are_numbered(new)):
        return _join(new, known, by_id, is_repeated).without(is_repeated, REPEATED)

    is_named = (by_id != NOT_FOUND) & ~is_repeated
    differs = new_places != known_places.gather(by_id)
    is_moved = is_named & differs.fill_null(False).to_numpy()
    n_moved = int(is_moved.sum())
    is_believed, is_refuted = _judge_ids(new, known, np.where(is_moved, by_id, NOT_FOUND), are_made_up)
    are_most_moved = 2 * n_moved > is_named.sum()
    example = ids[0][int(is_moved.argmax())]
    moved = f"The positions of {counted(n_moved, 'id')}, such as {example}, differ between {names}"
    key = "id, as between two builds of a genome" if is_believed else "place"
    notes = [Note("ids_at_other_places", f"{moved}. Those loci were matched by {key}.")] if n_moved else []
    if is_believed and are_most_moved:
        return _join(new, known, by_id, is_repeated).without(is_repeated, REPEATED)._replace(notes=notes)

    rows, is_repeated = _look_up(new_places, known_places)
    # Records at one place, such as a split site's, are told apart by their alleles or else their ids.
    for detail in (pl.col("alleles").list.sort().list.join(","), pl.col("locus")):
        if is_repeated.any():
            new_keys, known_keys = (
                loci.select(pl.format("{} {}", places, detail)).to_series()
                for loci, places in ((new, new_places), (known, known_places))
            )
            finer, is_still_repeated = _look_up(new_keys, known_keys)
            is_settled = is_repeated & (finer != NOT_FOUND) & ~is_still_repeated
            rows[is_settled], is_repeated[is_settled] = finer[is_settled], False
    n_placed = (rows != NOT_FOUND).sum()
    if are_most_moved and (n_placed == 0 or (2 * n_placed < n_moved and not is_refuted)):
        raise AdmixkError(
            f"{moved}, and their alleles do not show that they are the same loci. If the genome builds"
            " differ, lift one data set over to the other's."
        )
    goes_by_id = (is_moved & is_believed) | (is_named & differs.is_null().to_numpy() & (rows == NOT_FOUND))
    rows[goes_by_id], is_repeated[goes_by_id] = by_id[goes_by_id], False
    is_paired = (rows != NOT_FOUND) & ~is_repeated
    is_repeated |= is_paired & (np.bincount(rows[is_paired], minlength=len(known))[rows] > 1)
    return _join(new, known, rows, is_repeated).without(is_repeated, REPEATED_PLACE)._replace(notes=notes)


def _judge_ids(new: pl.DataFrame, known: pl.DataFrame, rows: Indices, are_made_up: bool) -> tuple[bool, bool]:
    """Whether these pairs are the same loci despite their places, and whether their alleles deny it."""
    is_paired = rows != NOT_FOUND
    if not is_paired.any():
        return False, False
    shuffled = rows.copy()
    shuffled[is_paired] = np.roll(rows[is_paired], is_paired.sum() // 2)
    n_wrong, n_by_chance = (int(_disagreement(_join(new, known, each))[1].sum()) for each in (rows, shuffled))
    is_refuted = MIN_GAIN_OF_IDS * n_wrong > is_paired.sum()
    return not is_refuted and (are_made_up or MIN_GAIN_OF_IDS * (n_wrong + 1) <= n_by_chance), is_refuted


def _disagreement(found: Matches) -> tuple[int, Flags]:
    """How many loci had their alleles compared, and which of them have other alleles."""
    is_disagreeing = found.where([way.outcome == MISMATCH for way in found.ways])
    return int(found.where([bool(way.alleles) for way in found.ways]).sum()), is_disagreeing


def _ids(loci: pl.DataFrame) -> pl.Series:
    """Where a .bim has "." for no id, it is contig:position, as a VCF's reader gives it."""
    by_position = pl.format("{}:{}", "contig", "position").fill_null(".")
    return loci.select(pl.when(pl.col("locus") != ".").then("locus").otherwise(by_position)).to_series()


def _places(new: pl.DataFrame, known: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """A number for each locus's place, if it has one. PLINK writes chr1 as 1, and 0 for what is not known."""
    contig = pl.col("contig").str.to_uppercase().str.strip_prefix("CHR").replace("M", "MT")
    position = pl.col("position")
    place = position * (len(new) + len(known) + 1) + contig.rank("dense").cast(pl.Int64)
    both = pl.concat(loci.select("contig", "position") for loci in (new, known))
    places = both.select(pl.when(contig != "0", position > 0).then(place)).to_series()
    return places[: len(new)], places[len(new) :]


def _look_up(new: pl.Series, known: pl.Series) -> tuple[Indices, Flags]:
    """For each new key: a row of the known that has it, and whether either has it more than once."""
    numbers = pl.concat([new, known]).rank("dense").fill_null(0).to_numpy()
    new_numbers, known_numbers = np.split(numbers, [len(new)])
    row_of_number = np.full(int(numbers.max()) + 1, NOT_FOUND)
    row_of_number[known_numbers] = np.arange(len(known))
    # A missing key matches nothing.
    row_of_number[0] = NOT_FOUND
    counts = [np.bincount(each, minlength=len(row_of_number)) for each in (new_numbers, known_numbers)]
    rows = row_of_number[new_numbers]
    return rows, (np.maximum(*counts) > 1)[new_numbers] & (rows != NOT_FOUND)


def _join(new: pl.DataFrame, known: pl.DataFrame, rows: Indices, is_skipped: Flags | bool = False) -> Matches:
    """Match the alleles of these pairs of loci, once for each distinct pairing."""
    is_paired = (rows != NOT_FOUND) & np.logical_not(is_skipped)
    new_lists, new_numbers = _distinct_lists(new["alleles"])
    known_lists, known_numbers = _distinct_lists(known["alleles"])
    codes = new_numbers[is_paired] * len(known_lists) + known_numbers[rows[is_paired]]
    distinct = np.unique(codes)
    may_be_lengths = all(_has_lengths(pl.Series(each)) for each in (new_lists, known_lists))
    pairings = (divmod(code, len(known_lists)) for code in distinct.tolist())
    ways = [_join_alleles(new_lists[ours], known_lists[theirs], may_be_lengths) for ours, theirs in pairings]
    way_of_locus = np.full(len(new), len(ways))
    way_of_locus[is_paired] = np.searchsorted(distinct, codes)
    return Matches(rows, [*ways, Joined(ABSENT, [], [])], way_of_locus, [])


def _distinct_lists(alleles: pl.Series) -> tuple[list[list[str]], Indices]:
    """The distinct lists of alleles, and which of them each locus has."""
    # No allele's name has a null character.
    keys = alleles.list.join("\0")
    firsts = keys.arg_unique()
    numbers = keys.cast(pl.Enum(keys.gather(firsts))).to_physical()
    return alleles.gather(firsts).to_list(), numbers.to_numpy().astype(np.intp)


def _has_lengths(alleles: pl.Series) -> bool:
    """Whether the alleles are numbers such as the lengths of microsatellites, which have no strand."""
    numbers = alleles.explode().unique().cast(pl.Float64, strict=False)
    return bool((numbers > MAX_BASE_CODE).any())


def _join_alleles(new: list[str], known: list[str], may_be_lengths: bool) -> Joined:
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


def second_allele_frequencies(g: Genotypes, threads: int | None) -> tuple[Floats, float]:
    """NaN at a locus of over two alleles, or without calls. Also the mean number of copies at a locus."""
    n_columns = g.calls.n_alleles() - 1
    (frequencies,), (copies,) = _core.pool(g.calls, [0] * g.n_individuals, threads)
    return np.where(n_columns == 1, frequencies[np.cumsum(n_columns) - 1], np.nan), copies


def _share_a_strand(found: Matches, frequencies: tuple[Floats, Floats] | None) -> bool:
    """Whether no SNP is flipped, enough could have shown it, and the doubtful ones' frequencies agree."""
    if any(way.outcome == FLIPPED for way in found.ways):
        return False
    is_on_trust = found.is_on_trust
    has_swaps = any(way.is_on_trust and way.outcome == SWAPPED for way in found.ways)
    if has_swaps and (found.is_match & ~is_on_trust).sum() < MIN_WITNESSES:
        return False
    if frequencies is None:
        return True
    products = found.products(*frequencies)
    doubtful, others = (products[flags & np.isfinite(products)] for flags in (is_on_trust, ~is_on_trust))
    # With no others to go by, one in fifty may be opposite.
    usual_share = ((others < OPPOSITE).sum() + 1) / (len(others) + 50)
    return not _are_opposite(doubtful, usual_share, FLIP_LEVEL)


def look_swapped(products: Floats, max_share: float) -> bool:
    """Whether over this share of the loci that have a clearly commoner allele have opposite ones."""
    return _are_opposite(products[np.abs(products) > -OPPOSITE], max_share, SWAP_LEVEL)


def _are_opposite(products: Floats, share: float, level: float) -> bool:
    """Whether a one-sided binomial test finds more than this share of the frequencies to be opposite."""
    n_opposite = int((products < OPPOSITE).sum())
    if n_opposite <= share * len(products):
        return False
    from scipy.special import bdtrc

    return bool(bdtrc(n_opposite - 1, len(products), share) < level)


def are_numbered(loci: pl.DataFrame) -> bool:
    """Whether the alleles are neither bases nor lengths, so that two files may number them differently."""
    has_bases = loci["alleles"].explode().unique().str.to_uppercase().is_in(list(COMPLEMENT)).any()
    return not has_bases and not _has_lengths(loci["alleles"])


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
    if not (n_new and n_known) or all(places.count() for places in _places(g.loci, known)):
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


def share_loci(
    g: Genotypes, known: pl.DataFrame, set_aside: Collection[int] = (), ambiguous: str = "auto"
) -> Shared:
    """Keep the new loci that the reference has. Data that have none of them are refused.

    Args:
        known: The reference's loci.
        set_aside: The rows of `known` that must not be used.
    """
    found = match_loci(g.loci, known, "the reference and the new data", ambiguous)
    n_known = known["alleles"].list.len().to_numpy()
    if any(way.outcome == NOVEL for way in found.ways):
        # A few new alleles are the best evidence of another origin, so the locus is not left out for them.
        is_novel = found.where([way.outcome == NOVEL for way in found.ways])
        n_named = g.loci["alleles"].list.set_difference([UNSEEN]).list.len().to_numpy()
        found = found.without(is_novel & (n_named > MAX_NOVEL_ALLELES), MISMATCH)
        found = found.without(is_novel & (n_named == 0), UNCALLED)
    if g.has_likelihoods:
        found = found.without((found.rows != NOT_FOUND) & (n_known[found.rows] > 2), MULTIALLELIC)
    found = found.without(np.isin(found.rows, list(set_aside)), SET_ASIDE)

    kept = np.flatnonzero(found.is_match)
    table = g.loci.select("locus", matched=found.column("outcome"))
    tally = ", ".join(f"{count:,} {way}" for way, count in table["matched"].value_counts(sort=True).rows())
    if len(kept) == 0:
        raise AdmixkError(
            f"No locus matches the reference ({tally}). The new data have {examples(g.loci)}, and the"
            f" reference {examples(known)}."
        )
    notes = list(found.notes)
    if not table["matched"].is_in([SAME, SET_ASIDE]).all():
        text = f"Loci were matched to the reference: {tally}. The analysis used {len(kept):,}."
        notes.append(Note("loci_matched", text))
    if len(kept) < g.n_loci:
        g = replace(g, calls=g.calls.select_loci(kept.tolist()), loci=g.loci[kept])

    rows = found.rows[kept]
    n_alleles = g.calls.n_alleles()
    places = found.column("places").gather(kept).explode().to_numpy().astype(np.intp)
    places[places >= np.repeat(n_known[rows], n_alleles)] = NOT_FOUND
    columns = np.where(
        places == NOT_FOUND, NOT_FOUND, np.repeat(first_columns(known)[rows], n_alleles) + places
    )
    return Shared(g, rows, columns, places, table, notes)


def examples(loci: pl.DataFrame) -> str:
    """The first loci, for a message on data sets that share none."""
    place = pl.format("{} at {}:{}", "locus", "contig", "position").fill_null(pl.col("locus"))
    return f"loci such as {listing(loci.head(2).select(place).to_series())}"


def first_columns(loci: pl.DataFrame) -> Indices:
    """The place of each locus's first allele among those of all loci."""
    n_alleles = loci["alleles"].list.len().to_numpy().astype(np.intp)
    firsts: Indices = np.cumsum(n_alleles) - n_alleles
    return firsts
