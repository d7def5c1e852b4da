"""Looking at genotypes before fitting them: missingness, ploidy, duplicates and relatives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from admixk import _core
from admixk.arguments import check_threads
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.errors import counted, listing
from admixk.files import refuse_earlier, staged, write_table
from admixk.inputs import FromFiles
from admixk.io.formats.vcf import own_likelihoods
from admixk.notes import Note, sentences, warn_all
from admixk.work.forking import protecting

# Comparing all pairs takes quadratic time. A summary of the data does so for up to this many individuals,
# which takes seconds.
MAX_COMPARED = 25_000
FILES = {f"info.{table}.tsv": table for table in ("ploidy", "individuals", "loci", "relatives")}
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
    threads = check_threads(threads)
    g = qc(g)
    calls, notes = own_likelihoods(g, "kinship", threads)
    warn_all(notes)
    ids = g.individuals["individual"].to_list()
    return relatives_table(calls.close_pairs(threads), ids)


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
        text = (
            f"With over {MAX_COMPARED:,} individuals, duplicates and relatives were not looked for."
            " admixk.relatives does so at any size."
        )
        return pl.DataFrame(schema=RELATIVES), [Note("relatives_not_sought", text)]
    pairs = relatives(g, threads=threads)
    return pairs, note_pairs(pairs)


def note_pairs(pairs: pl.DataFrame) -> list[Note]:
    """A note on any duplicates in a table of `relatives`, and a note on any other pairs."""
    notes: list[Note] = []
    for are_duplicates, kind in ((True, "duplicates or clones"), (False, "close relatives")):
        found = pairs.filter((pl.col("relation") == "duplicate") == are_duplicates)
        names = [f"{first} & {second}" for first, second in found.select("first", "second").rows()]
        if names:
            how_many = counted(len(names), "pair")
            text = f"Found {how_many} of {kind}, which can form clusters of their own: {listing(names, 3)}."
            notes.append(Note("close_pairs", text))
    return notes


@protecting("save")
@dataclass(frozen=True, eq=False)
class Info(FromFiles):
    """What `info` found.

    Attributes:
        ploidy: How many `genotypes` have each number of called `copies`. 0 is a missing genotype.
        individuals: With `missing`, the share of missing genotypes, and mean `called_ploidy`. Genotype
            likelihoods also get `reliability`: the share of the other genotypes' variance that the reads
            reveal, from about a half for single reads to 1.
        loci: With `missing`, and the count (`mac`) and share (`maf`) of copies that are not the
            commonest allele.
        relatives: As `admixk.relatives` gives them.
    """

    layout: str
    n_missing: int
    ploidy: pl.DataFrame
    individuals: pl.DataFrame
    loci: pl.DataFrame
    relatives: pl.DataFrame
    notes: list[str]
    has_likelihoods: bool = False

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the four tables to a folder, as info.NAME.tsv."""
        refuse_earlier(FILES, Path(path), overwrite)
        with staged(Path(path)) as stage:
            for name, table in FILES.items():
                write_table(getattr(self, table), stage / name)


def info(g: Genotypes, *, threads: int | None = None) -> Info:
    """The layout, ploidy and missingness of genotypes, with any duplicates and relatives."""
    threads = check_threads(threads)
    individuals = _describe_individuals(require_genotypes(g), threads)
    loci = _describe_loci(g, threads)
    by_ploidy = g.calls.ploidy_counts()
    ploidy = pl.DataFrame({"copies": range(len(by_ploidy)), "genotypes": by_ploidy})
    pairs, notes = check_relatives(g, threads)
    return Info(
        layout=g.layout,
        n_missing=by_ploidy[0],
        ploidy=ploidy.filter(pl.col("genotypes") > 0),
        individuals=individuals,
        loci=loci,
        relatives=pairs,
        notes=sentences(notes),
        has_likelihoods=g.has_likelihoods,
    )


def _describe_individuals(g: Genotypes, threads: int) -> pl.DataFrame:
    n_called, copies = g.calls.individual_totals(threads).T
    table = g.individuals.with_columns(
        missing=pl.Series(1 - n_called / g.n_loci),
        called_ploidy=pl.Series(copies / np.maximum(n_called, 1)).replace(0, None),
    )
    if not g.has_likelihoods:
        return table
    reliability = np.where(n_called > 0, _core.reliabilities(g.calls, threads), np.nan)
    return table.with_columns(reliability=pl.Series(reliability, nan_to_null=True))


def _describe_loci(g: Genotypes, threads: int) -> pl.DataFrame:
    n_called, copies, major_copies = g.calls.locus_totals(threads).T
    minor_copies = copies - major_copies
    return g.loci.with_columns(
        missing=pl.Series(1 - n_called / g.n_individuals),
        mac=pl.Series(minor_copies),
        maf=pl.Series(minor_copies / np.maximum(copies, 1)),
    )
