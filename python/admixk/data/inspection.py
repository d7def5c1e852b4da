"""Looking at genotypes before fitting them: missingness, ploidy, duplicates and relatives."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from admixk import _core
from admixk.arguments import check_threads
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.data.relatives import check_relatives
from admixk.files import refuse_existing, staged
from admixk.notes import sentences
from admixk.work.forking import protecting
from admixk.writing import write_table


@protecting("save")
@dataclass(frozen=True, eq=False)
class Info:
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
        tables = {
            "info.ploidy.tsv": self.ploidy,
            "info.individuals.tsv": self.individuals,
            "info.loci.tsv": self.loci,
            "info.relatives.tsv": self.relatives,
        }
        refuse_existing([Path(path) / name for name in tables], overwrite)
        with staged(Path(path)) as stage:
            for name, table in tables.items():
                write_table(table, stage / name)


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
