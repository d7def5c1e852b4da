"""What criteria read, and what they return."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl


@dataclass(frozen=True)
class Evidence:
    """The runs of a sweep, and the size of the data. Sizes leave out whatever has no calls."""

    runs: pl.DataFrame
    folds: pl.DataFrame
    n_individuals: int
    n_free_frequencies: int
    n_genotypes: int
    tolerance: float

    @property
    def resolution(self) -> float:
        """Log-likelihoods closer than this are one optimum, as far as the optimiser can tell."""
        return max(10 * self.tolerance, 0.1)


class Choice(NamedTuple):
    """A criterion's K, or None if it cannot say, and why."""

    k: int | None
    note: str


def at_offset(column: str, offset: int) -> pl.Expr:
    """The column's value at K + offset, or null where that K was not fitted."""
    return pl.when(pl.col("k").shift(-offset) == pl.col("k") + offset).then(pl.col(column).shift(-offset))


def k_with_least(table: pl.DataFrame, score: pl.Expr) -> int | None:
    """The K with the least score, the smallest on a tie, or None if all scores are null."""
    scored = table.select("k", score=score).drop_nulls().sort("score", "k")
    return None if scored.is_empty() else int(scored["k"][0])


def with_summary(table: pl.DataFrame, rows: pl.DataFrame, **columns: pl.Expr) -> pl.DataFrame:
    """Add columns that summarise each K's rows.

    Each K is summarised alone: a parallel group-by may add in an order that varies.
    """
    parts = [rows.filter(k=k).select(**columns) for k in table["k"]]
    return table.hstack(pl.concat(parts))
