"""Subsets and blocks of loci, for steps that assume independent loci or whose cost must be bounded."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices, evenly_spaced, k_means, squared_distances
from admixk.data.filters import LD_WINDOW, MAX_RAD_LENGTH, RAD_NAME, loci_by_contig
from admixk.data.genotypes import Genotypes
from admixk.data.low_depth import information, kept_r2

# Long contigs are hashed at about this many loci in all, to bound the cost.
HASHED_LOCI = 10_000

# A locus is pruned if its squared correlation with a neighbour is above this. Less would also prune the weak
# correlations that structure causes, and more would leave blocks of linked loci to make axes.
LD_R2 = 0.3
# The share of independent loci that chance may prune. With more, small samples would lose many of their rare
# alleles. With less, their linkage could not be shown.
PRUNED_BY_CHANCE = 0.01
# Linkage is present if this many standard errors more loci are pruned than chance explains. With fewer, the
# components would often be computed twice for nothing. With more, a short block would be missed.
MIN_LINKAGE_Z = 3.0
# To save time, it is first looked for in one of this many parts of the loci.
N_LINKAGE_PARTS = 8
# Without a map, all pairs of up to this many loci are compared. The time grows with its square.
MAX_UNMAPPED_LOCI = 5000
# With this many calls shared by two loci, a correlation at `LD_R2` has a standard error of 0.05, by the
# usual formula (1 - r^2) / sqrt(n).
SHARED_CALLS = 200
# Where most calls are missing, sharing that many takes many individuals. A judgement, to bound the cost.
MAX_PRUNING_INDIVIDUALS = 1000
# Long contigs are pruned in parallel, in blocks of this many loci. Few linked pairs lie across two blocks.
BLOCK_LENGTH = 2500

# Correlation is measured within groups of similar individuals, which are found at this many loci.
GROUPING_LOCI = 1000
# A judgement: only deep splits correlate loci above `LD_R2`, so a few rough groups absorb them.
MAX_GROUPS = 8
# A judgement: in smaller groups, the frequencies would be mostly noise.
MIN_GROUP_SIZE = 10
# A judgement: with fewer loci, the groups would follow single loci and hide their linkage.
MIN_LOCI_PER_GROUP = 20
# A judgement: the groups need only be rough, so k-means is not run to convergence.
K_MEANS_STEPS = 5


def rows_in_order(g: Genotypes) -> Indices:
    """The rows of `g.loci`, contig by contig and in order of position."""
    return loci_by_contig(g)["row"].explode().to_numpy().astype(np.intp)


@dataclass(frozen=True)
class Markers:
    """Calls at varying loci, contig by contig and in order of position.

    Attributes:
        rows, loci: The indices of their individuals and loci in the data. Without `loci`, the calls are taken
            to hold all loci of the data.
        contig_numbers: For each locus of the data, its contig. Without them, no locus is mapped.
        n_pruned: The loci that `unlinked` removed.
    """

    calls: _core.Calls
    rows: Indices
    threads: int | None
    loci: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    contig_numbers: Indices | None = None
    n_pruned: int = 0

    def __post_init__(self) -> None:
        if len(self.loci) == 0:
            object.__setattr__(self, "loci", np.arange(self.calls.n_loci))

    @staticmethod
    def of(g: Genotypes, called: NDArray[np.bool_], threads: int | None) -> "Markers":
        """The markers of the individuals that `called` selects, with the contigs in the file's order."""
        markers = Markers.at(g.calls, rows_in_order(g), called, threads)
        return replace(markers, contig_numbers=_places(g)["contig"].to_numpy().astype(np.intp))

    @staticmethod
    def at(calls: _core.Calls, loci: Indices, called: NDArray[np.bool_], threads: int | None) -> "Markers":
        """As `of`, but from these loci only, in the order given, and without their map."""
        everybody = Markers(calls.select_loci(loci.tolist()), np.arange(len(called)), threads, loci)
        return everybody.keep(np.flatnonzero(called))

    @property
    def contigs(self) -> Indices:
        """A number for each locus's contig. An unmapped locus is a contig of its own."""
        return self.loci if self.contig_numbers is None else self.contig_numbers[self.loci]

    def keep(self, individuals: Indices) -> "Markers":
        """These individuals, at the loci that vary among them. The indices count within these markers."""
        calls = self.calls
        if len(individuals) < len(self.rows):
            calls = calls.select_individuals(individuals.tolist(), self.threads)
        varying = calls.varying(self.threads)
        loci = self.loci
        if varying.n_loci < calls.n_loci:
            _, copies, major_copies = calls.locus_totals(self.threads).T
            loci = loci[major_copies < copies]
        return replace(self, calls=varying, rows=self.rows[individuals], loci=loci)

    def keep_loci(self, loci: Indices) -> "Markers":
        """These loci. The indices count within these markers, not within the data."""
        return replace(self, calls=self.calls.select_loci(loci.tolist()), loci=self.loci[loci])

    def at_most(self, n_individuals: int, n_loci: int) -> "Markers":
        """A subsample of evenly spaced loci and of random individuals, which is the same on every call."""
        subsample = self
        if self.calls.n_loci > n_loci:
            subsample = subsample.keep_loci(evenly_spaced(self.calls.n_loci, n_loci))
        if len(self.rows) > n_individuals:
            subsample = subsample.keep(self._draw_individuals(n_individuals))
        return subsample

    def scores(self, n_axes: int) -> Floats:
        """Plain principal components, for grouping similar individuals."""
        return _principal_components(self.calls, n_axes, self.threads)

    def unlinked(self) -> "Markers":
        """These markers without the loci that are correlated with a neighbour on their contig.

        Where the contigs are too short to show which loci lie close together, all pairs are compared as well.
        """
        n_loci = self.calls.n_loci
        starts = np.union1d(0, np.flatnonzero(np.diff(self.contigs)) + 1)
        # So few loci cannot show the groups, and all that ancestry correlates would pass for linked.
        if n_loci < 2 * MIN_LOCI_PER_GROUP or len(starts) == n_loci > MAX_UNMAPPED_LOCI:
            return self
        surveyed = evenly_spaced(n_loci, GROUPING_LOCI)
        individuals = self._individuals_for_pruning(surveyed)
        calls = self.calls
        if len(individuals) < len(self.rows):
            calls = calls.select_individuals(individuals.tolist(), self.threads)
        r2 = LD_R2 * kept_r2(calls.select_loci(surveyed.tolist()), self.threads)
        # The groups come from pruned loci, so that a block of linked loci cannot define them.
        ungrouped = _Pruner(calls, r2, [0] * len(individuals), self.threads)
        survey = calls.select_loci(ungrouped.prune(surveyed, [0], len(surveyed)).tolist())
        pruner = replace(ungrouped, groups=_group_individuals(survey, self.threads))

        kept = pruner.along_contigs(starts)
        if n_loci < LD_WINDOW * len(starts) and len(kept) <= MAX_UNMAPPED_LOCI:
            kept = pruner.among_all_pairs(kept)
        return replace(self.keep_loci(kept), n_pruned=self.n_pruned + n_loci - len(kept))

    def _draw_individuals(self, max_count: int) -> Indices:
        shuffled = np.random.default_rng(0).permutation(len(self.rows))
        return np.sort(shuffled[:max_count])

    def _individuals_for_pruning(self, loci: Indices) -> Indices:
        """Enough individuals for two of these loci to share about `SHARED_CALLS` calls."""
        n_called, _, _ = self.calls.select_loci(loci.tolist()).locus_totals(self.threads).T
        # The floor only avoids a division by zero.
        call_rate = max(float(n_called.mean()) / len(self.rows), 1e-3)
        n_needed = round(SHARED_CALLS / call_rate**2)
        return self._draw_individuals(min(n_needed, MAX_PRUNING_INDIVIDUALS))


@dataclass(frozen=True)
class _Pruner:
    """Gives the loci to keep: all of them, unless there is more correlation than chance would give.

    Structure correlates loci too, so only correlation within the `groups` of similar individuals counts.
    """

    calls: _core.Calls
    r2: float
    groups: list[int]
    threads: int | None

    def along_contigs(self, starts: Indices) -> Indices:
        loci = np.arange(self.calls.n_loci)
        blocks = np.union1d(starts, loci[::BLOCK_LENGTH]).tolist()
        # Strong linkage shows in a part of the loci already.
        is_linked = any(self._shows_linkage(blocks, n_parts) for n_parts in (N_LINKAGE_PARTS, 1))
        return self.prune(loci, blocks, LD_WINDOW) if is_linked else loci

    def _shows_linkage(self, blocks: list[int], n_parts: int) -> bool:
        """Whether the first of so many parts has enough linked neighbours to stand out among all the loci."""
        loci = np.arange(max(self.calls.n_loci // n_parts, 1))
        starts = [start for start in blocks if start < len(loci)]
        # Whatever structure the groups miss correlates random pairs as much as adjacent loci.
        shuffled = np.random.default_rng(0).permutation(loci)
        n_adjacent, n_random = (len(loci) - len(self.prune(order, starts, 2)) for order in (loci, shuffled))
        return bool(n_adjacent - n_random > MIN_LINKAGE_Z * np.sqrt(n_parts * (n_adjacent + n_random)))

    def among_all_pairs(self, loci: Indices) -> Indices:
        kept = self.prune(loci, [0], len(loci))
        n_by_chance = PRUNED_BY_CHANCE * len(loci)
        is_linked = len(loci) - len(kept) - n_by_chance > MIN_LINKAGE_Z * np.sqrt(n_by_chance)
        return kept if is_linked else loci

    def prune(self, loci: Indices, starts: list[int], window: int) -> Indices:
        calls = self.calls.select_loci(loci.tolist())
        limits = (self.r2, PRUNED_BY_CHANCE)
        return loci[calls.prune_within_groups(starts, window, limits, self.groups, self.threads)]


def in_canonical_order(
    g: Genotypes, called: NDArray[np.bool_], threads: int | None
) -> tuple[Markers, Indices]:
    """As `Markers.of` with the contigs reordered, and an order of the individuals of those markers.

    Both orders come from hashes of the calls. So they are as good as random, yet the same however the file's
    rows, contigs and unmapped loci are ordered, and whichever allele is counted.
    """
    markers = Markers.of(g, called, threads)
    places = _places(g)[markers.loci].with_row_index("index").sort("contig", "position", "locus")
    starts = np.union1d(0, np.flatnonzero(np.diff(places["contig"])) + 1)
    lengths = np.diff(starts, append=places.height)
    rank_on_contig = np.arange(places.height) - np.repeat(starts, lengths)
    is_hashed = rank_on_contig % (1 + places.height // HASHED_LOCI) == 0
    hashed = markers.calls.select_loci(places["index"].filter(is_hashed).to_list())
    of_individuals, of_hashed = _core.fingerprints(hashed, threads)

    # Names only settle the order of contigs, or of individuals, whose calls are the same.
    of_loci = np.zeros(places.height, np.uint64)
    of_loci[is_hashed] = of_hashed
    contigs = (
        places.with_columns(hash=of_loci)
        .group_by("contig")
        .agg("index", pl.col("hash").sum(), pl.col("locus").first())
    )
    loci = contigs.sort("hash", "locus", "contig")["index"].explode().to_numpy().astype(np.intp)
    sheet = g.individuals[markers.rows]
    labels = [name for name in ("population", "longitude", "latitude") if name in sheet]
    # By its length first, ind9 comes before ind10.
    ids = [pl.col("individual").str.len_chars(), pl.col("individual")]
    order = sheet.select(pl.arg_sort_by([pl.Series(of_individuals), *labels, *ids]))
    return markers.keep_loci(loci), order.to_series().to_numpy().astype(np.intp)


def _places(g: Genotypes) -> pl.DataFrame:
    """Each `locus`, its `position` and a number for its `contig`. An unmapped locus has its own contig."""
    places = g.loci.select("locus", "contig", "position")
    # PLINK writes an unknown position as 0.
    is_placed = (pl.col("position") > 0).fill_null(False)
    if not places.select(is_placed.any()).item():
        from_names = places["locus"].str.extract_groups(RAD_NAME).struct.unnest()
        if not from_names["1"].has_nulls():
            places = places.with_columns(
                contig=from_names["1"], position=from_names["2"].cast(pl.Int64, strict=False)
            )
            is_placed = pl.lit(True)
    row = pl.int_range(pl.len())
    first_of_contig = pl.col("row").min().over("contig", "is_placed")
    return places.with_columns(row=row, is_placed=is_placed).select(
        "locus", "position", contig=pl.when("is_placed").then(first_of_contig).otherwise("row")
    )


def _principal_components(calls: _core.Calls, n_axes: int, threads: int | None) -> Floats:
    values, vectors = _core.leading_eigenpairs(calls.gram(threads).astype(np.float32), n_axes)
    scores: Floats = vectors * np.sqrt(np.maximum(values, 0))
    if calls.has_likelihoods:
        # Few reads draw an individual towards the centre, where it would be grouped by its depth.
        scores /= information(calls, threads)[:, None]
    return scores


def _group_individuals(calls: _core.Calls, threads: int | None) -> list[int]:
    """Each individual's group, by k-means on the leading principal components."""
    n_groups = min(calls.n_individuals // MIN_GROUP_SIZE, calls.n_loci // MIN_LOCI_PER_GROUP, MAX_GROUPS)
    if n_groups < 2:
        return [0] * calls.n_individuals
    scores = _principal_components(calls, n_groups - 1, threads)

    # The first centre is the most extreme individual, and each next one the furthest from those before.
    most_extreme = np.argmax((scores**2).sum(axis=1))
    centres = scores[[most_extreme]]
    while len(centres) < n_groups:
        furthest = squared_distances(scores, centres).min(axis=1).argmax()
        centres = np.vstack([centres, scores[furthest]])
    return [int(group) for group in k_means(scores, centres, K_MEANS_STEPS)]


# In base pairs. It is the usual block of Fst and f statistics (Reich et al. 2009).
BOOTSTRAP_BLOCK_LENGTH = 5_000_000
# With fewer blocks, an interval is rough. A judgement.
ENOUGH_BLOCKS = 20
# Neighbouring blocks are joined down to this many, which bounds time and memory. The width of an interval
# then has an error of 7%.
MAX_BLOCKS = 100


class Blocks(NamedTuple):
    """The rows of each block's loci, and whether the blocks had to be cut shorter than `BLOCK_LENGTH`."""

    rows: list[Indices]
    are_short: bool


def find_blocks(loci: pl.DataFrame, max_blocks: int = MAX_BLOCKS) -> Blocks:
    """Stretches of a contig, or without a map RAD loci or single loci, joined into runs of similar size."""
    # PLINK writes 0 for an unknown position.
    is_mapped = pl.col("contig").is_not_null() & (pl.col("position") > 0).fill_null(False)
    rad_locus = pl.col("locus").str.extract(RAD_NAME)
    table = loci.with_row_index("row").select(
        "row",
        position=pl.when(is_mapped).then("position"),
        contig=pl.when(is_mapped).then("contig").otherwise(rad_locus),
    )
    # Sorting keeps the intervals from depending on the order of mapped loci.
    table = table.sort("contig", "position", "row")
    stretch = (pl.col("position") // BOOTSTRAP_BLOCK_LENGTH).fill_null(0)
    is_first = pl.col("contig").ne(pl.col("contig").shift()).fill_null(True) | (stretch != stretch.shift())
    starts = np.flatnonzero(table.select(is_first).to_series().to_numpy())

    spans = table.group_by("contig").agg(span=pl.col("position").max() - pl.col("position").min())
    are_rad_loci = len(spans) > 1 and not (spans["span"] > MAX_RAD_LENGTH).any()
    are_short = len(starts) < min(ENOUGH_BLOCKS, len(table)) and not are_rad_loci
    if are_short:
        starts = np.arange(len(table))
        max_blocks = ENOUGH_BLOCKS
    if len(starts) > max_blocks:
        # Each run begins with the block that holds one of these evenly spaced loci.
        evenly_spaced = np.arange(max_blocks) * len(table) // max_blocks
        starts = np.unique(starts[np.searchsorted(starts, evenly_spaced, side="right") - 1])
    return Blocks(np.split(table["row"].to_numpy().astype(np.intp), starts[1:]), are_short)
