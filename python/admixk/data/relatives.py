"""Duplicates and close relatives."""

from collections.abc import Iterable, Sequence

import polars as pl

from admixk import _core
from admixk.arguments import check_threads
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes
from admixk.notes import Note
from admixk.notes.filters import ClosePairs, RelativesNotSought

# Comparing all pairs takes quadratic time. A summary of the data does so for up to this many individuals,
# which takes seconds.
MAX_COMPARED = 25_000
# The lower bound of first-degree kinship (Manichaikul et al. 2010).
MIN_FIRST_DEGREE_KINSHIP = 0.177
# `close_pairs` gives at most this many pairs that start with the same individual.
MAX_PARTNERS = _core.MAX_PARTNERS
# The columns of the table of relatives.
RELATIVES = {
    "first": pl.String,
    "second": pl.String,
    "relation": pl.String,
    "kinship": pl.Float64,
    "distance": pl.Float64,
}
# The rows of two individuals, their kinship and distance, and whether they are duplicates.
Pair = tuple[int, int, float | None, float, bool]


def relatives(g: Genotypes, *, threads: int | None = None) -> pl.DataFrame:
    """Pairs of duplicates or clones, and of relatives of the first or second degree.

    All pairs are compared, at about 8,000 evenly spaced markers, and each individual keeps its 64
    closest pairs. `kinship` is the KING-robust estimate (Manichaikul et al. 2010), corrected in
    hybrids for their excess of heterozygous calls. It is null for duplicates that are not diploid or
    have few such calls. `distance` is the squared difference in genotype, as a share of that between
    two random individuals. With genotype likelihoods, kinship allows for the heterozygotes that few
    reads hide.
    """
    g = qc(g)
    ids = g.individuals["individual"].to_list()
    return relatives_table(g.calls.close_pairs(check_threads(threads)), ids)


def relatives_table(pairs: Iterable[Pair], ids: Sequence[str]) -> pl.DataFrame:
    """The table of `relatives`. `ids` name the individuals in the order that the pairs count them."""
    rows = []
    for first, second, kinship, distance, is_duplicate in pairs:
        if is_duplicate:
            relation = "duplicate"
        elif kinship is not None and kinship > MIN_FIRST_DEGREE_KINSHIP:
            relation = "first degree"
        else:
            relation = "second degree"
        rows.append((ids[first], ids[second], relation, kinship, distance))
    return pl.DataFrame(rows, schema=RELATIVES, orient="row").sort("distance", maintain_order=True)


def check_relatives(g: Genotypes, threads: int | None) -> tuple[pl.DataFrame, list[Note]]:
    """`relatives` if the data are small enough, and what to tell the user."""
    if g.n_individuals > MAX_COMPARED:
        return pl.DataFrame(schema=RELATIVES), [RelativesNotSought(MAX_COMPARED)]
    pairs = relatives(g, threads=threads)
    return pairs, note_pairs(pairs)


def note_pairs(pairs: pl.DataFrame) -> list[Note]:
    """A note on any duplicates in a table of `relatives`, and a note on any other pairs."""
    notes: list[Note] = []
    for are_duplicates in (True, False):
        found = pairs.filter((pl.col("relation") == "duplicate") == are_duplicates)
        names = list(zip(found["first"], found["second"], strict=True))
        if names:
            notes.append(ClosePairs(names, are_duplicates))
    return notes
