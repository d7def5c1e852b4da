"""The individuals and loci that shape a screened sweep's fits, and their positions among all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices
from admixk.data.genotypes import Genotypes

# A row for each individual and locus that is left out. `original` is the row of a duplicate's original.
LEFT_OUT = {"is_locus": pl.Boolean, "row": pl.Int64, "original": pl.Int64}


def frequency_columns(n_alleles: NDArray[np.int64], loci: Indices) -> Indices:
    """The columns of P for these loci, as a fit of them alone would have them.

    If all its loci are biallelic, P has a column for each locus's second allele. Otherwise it has one for
    every allele. `n_alleles` are those of all loci.
    """
    if n_alleles.max() <= 2:
        return loci
    first_columns = (np.cumsum(n_alleles) - n_alleles)[loci]
    counts = n_alleles[loci]
    if counts.max() <= 2:
        return first_columns + 1
    first_columns_in_selection = np.cumsum(counts) - counts
    shifts = np.repeat(first_columns - first_columns_in_selection, counts)
    return np.asarray(shifts + np.arange(counts.sum()))


@dataclass(frozen=True, eq=False)
class Subset:
    """The part of a sweep's genotypes that is fitted. Indices count among all its individuals and loci.

    Attributes:
        rows, loci: Those that are fitted, ascending.
        originals: For every individual, the row whose ancestry it has. That is its own, unless it is a
            duplicate that was set aside.
        n_loci: The number of all loci, fitted or not.
    """

    rows: Indices
    loci: Indices
    originals: Indices
    n_loci: int

    @staticmethod
    def of_loci(n_individuals: int, is_fitted: NDArray[np.bool_]) -> "Subset":
        everybody = np.arange(n_individuals)
        return Subset(everybody, np.flatnonzero(is_fitted), everybody, len(is_fitted))

    @staticmethod
    def from_table(left_out: pl.DataFrame, n_individuals: int, n_loci: int) -> "Subset":
        individuals = left_out.filter(is_locus=False)
        other_rows = individuals["row"].to_numpy()
        originals = np.arange(n_individuals)
        originals[other_rows] = individuals["original"].to_numpy()
        other_loci = left_out.filter(is_locus=True)["row"].to_numpy()
        rows = np.delete(np.arange(n_individuals), other_rows)
        loci = np.delete(np.arange(n_loci), other_loci)
        return Subset(rows, loci, originals, n_loci)

    def to_table(self) -> pl.DataFrame:
        rows = [(False, row, self.originals[row]) for row in self.other_rows]
        rows += [(True, locus, None) for locus in self.other_loci]
        return pl.DataFrame(rows, LEFT_OUT, orient="row")

    @cached_property
    def other_rows(self) -> Indices:
        return np.delete(np.arange(len(self.originals)), self.rows)

    @cached_property
    def other_loci(self) -> Indices:
        return np.delete(np.arange(self.n_loci), self.loci)

    @cached_property
    def newcomers(self) -> Indices:
        """The rows that are neither fitted nor duplicates, and so must be projected."""
        is_its_own_original = self.originals[self.other_rows] == self.other_rows
        return np.compress(is_its_own_original, self.other_rows)

    def take(self, g: Genotypes, threads: int) -> Genotypes:
        calls = select(g.calls, self.rows, self.loci, threads)
        return replace(
            g, calls=calls, individuals=g.individuals[self.rows], loci=g.loci[self.loci], truth=None
        )

    def at_loci(self, g: Genotypes, is_used: NDArray[np.bool_]) -> tuple[Genotypes, NDArray[np.bool_]]:
        """Everybody at the fitted loci, and which of the individuals that were to be used are fitted."""
        if len(self.loci) < g.n_loci:
            g = replace(g, calls=g.calls.select_loci(self.loci.tolist()), loci=g.loci[self.loci], truth=None)
        return g, is_used & np.isin(np.arange(len(is_used)), self.rows)

    def newcomer_calls(self, calls: _core.Calls, threads: int) -> _core.Calls | None:
        """The newcomers' calls at the fitted loci, or None if there are no newcomers."""
        return select(calls, self.newcomers, self.loci, threads) if len(self.newcomers) else None

    def whole_q(self, fitted: Floats, newcomers: Floats | None) -> Floats:
        """Q with a row for every individual. If `newcomers` is None, their rows are NaN."""
        q = np.full((len(self.originals), fitted.shape[1]), np.nan)
        q[self.rows] = fitted
        if newcomers is not None:
            q[self.newcomers] = newcomers
        return q[self.originals]

    def whole_p(self, fitted: Floats, others: Floats | None, n_alleles: NDArray[np.int64]) -> Floats:
        """P with columns for every locus. If `others` is None, those of the other loci are NaN."""
        if len(self.loci) == self.n_loci:
            return fitted
        has_all_alleles = n_alleles.max() > 2
        n_columns = n_alleles.sum() if has_all_alleles else self.n_loci
        p = np.full((len(fitted), n_columns), np.nan)
        for loci, frequencies in ((self.loci, fitted), (self.other_loci, others)):
            if frequencies is None:
                continue
            columns = frequency_columns(n_alleles, loci)
            p[:, columns] = frequencies
            # A fit of only biallelic loci has no column for their first alleles.
            if has_all_alleles and len(columns) == len(loci):
                p[:, columns - 1] = 1 - frequencies
        return p


def select(calls: _core.Calls, rows: Indices, loci: Indices, threads: int) -> _core.Calls:
    """The calls at `rows` and `loci`, which must ascend. They are copied only if individuals are dropped."""
    if len(loci) < calls.n_loci:
        calls = calls.select_loci(loci.tolist())
    if len(rows) < calls.n_individuals:
        calls = calls.select_individuals(rows.tolist(), threads)
    return calls
