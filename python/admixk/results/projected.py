"""The ancestry of new individuals on a reference, and how well it explains them."""

from dataclasses import dataclass, field

import polars as pl

from admixk.arrays import Floats
from admixk.files import wide_ancestry
from admixk.results.clusters import ClusterStyle
from admixk.results.result import long_ancestry


@dataclass(frozen=True, eq=False)
class Projected:
    """The fields and tables of a `Projection`, which documents them and adds saving."""

    q: Floats = field(repr=False)
    individuals: pl.DataFrame = field(repr=False)
    loci: pl.DataFrame = field(repr=False)
    name: str
    notes: list[str]
    test: pl.DataFrame = field(repr=False)
    alpha: float
    reference: str
    is_corrected: bool
    style: ClusterStyle = field(repr=False)

    @property
    def k(self) -> int:
        """The reference's number of clusters."""
        return int(self.q.shape[1])

    def ancestry(self) -> pl.DataFrame:
        """A row per individual and cluster, as `SweepResult.ancestry` gives, with the columns of `test`."""
        table = long_ancestry(self.individuals, self.q)
        return self._with_test(self.style.added_to(table) if self.style else table)

    def table(self) -> pl.DataFrame:
        """A row per individual: its columns, `cluster_1` and so on, and the columns of `test`."""
        return self._with_test(wide_ancestry(self.individuals, self.q))

    def _with_test(self, table: pl.DataFrame) -> pl.DataFrame:
        # A sample sheet may have columns of the same names, as from an earlier projection.
        renamed = {name: f"{name}_in_sheet" for name in self.test.columns[1:] if name in table}
        return table.rename(renamed).join(self.test, on="individual", maintain_order="left")
