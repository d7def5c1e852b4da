"""The result of `project`, and its report: one offline page, with the sweep's style and bar plot."""

from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats
from admixk.errors import counted
from admixk.files import long_ancestry, wide_ancestry, write_matrix
from admixk.inputs import FromFiles
from admixk.output.analysis import Files, save_files
from admixk.output.report import bars, environment, tables
from admixk.plot.bars import Arrangement, arrange, default_groups
from admixk.results.clusters import ClusterStyle
from admixk.work.forking import protecting

UNEXPLAINED = "not explained"


@protecting("ancestry", "save", "table")
@dataclass(frozen=True, eq=False)
class Projection(FromFiles):
    """What `project` found.

    Attributes:
        q: Individuals x K, with the reference's cluster numbers.
        test: A row per `individual`: the `p_value` of the test that it comes from its mixture of the
            clusters, whether it is therefore `unexplained`, and the two grounds. `excess` is how much less
            expected its alleles are than a member's, as the Fst that would make them so, and `inbreeding`
            the share of the mixture's heterozygotes that it lacks.
        loci: A row per locus of the new data: its id, and how it was `matched`, or why it was not.
        alpha: The p-value up to which an individual is unexplained.
        reference: The name of the result or file.
        is_corrected: Whether `q` allows for the noise in the reference's frequencies.
        style: The names and colours that the reference's clusters were given.
    """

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

    def save(self, path: str | PathLike[str], *, overwrite: bool = False, report: bool = True) -> None:
        """Write `projected.K.tsv`, `NAME.projected.K.Q`, `projected.K.loci.tsv` and `projected.K.html`."""
        stem = f"projected.{self.k}"
        files: Files = {
            f"{stem}.tsv": self.table(),
            f"{self.name}.{stem}.Q": partial(write_matrix, self.q),
            f"{stem}.loci.tsv": self.loci,
            f"{stem}.html": _report(self) if report else None,
        }
        save_files(files, Path(path), overwrite)

    def _with_test(self, table: pl.DataFrame) -> pl.DataFrame:
        # A sample sheet may have columns of the same names, as from an earlier projection.
        renamed = {name: f"{name}_in_sheet" for name in self.test.columns[1:] if name in table}
        return table.rename(renamed).join(self.test, on="individual", maintain_order="left")


def _report(found: Projection) -> str:
    tested = found.test.drop_nulls("p_value")
    flagged = found.table().filter("unexplained").sort("p_value", maintain_order=True)
    shares = flagged.select(f"cluster_{cluster + 1}" for cluster in range(found.k)).rows()
    flagged = flagged.with_columns(
        ancestry=pl.Series([_in_words(row, found) for row in shares], dtype=pl.String)
    )
    shown_columns = ("individual", "population", "p_value", "excess", "inbreeding", "ancestry")
    page = environment().get_template("projection.html")
    return page.render(
        found=found,
        version=_core.__version__,
        headline=_headline(len(flagged), len(tested), found.k),
        n_by_chance=found.alpha * len(tested),
        bars=_bars(found),
        flagged=tables.shown(flagged, shown_columns),
        matching=tables.shown(found.loci["matched"].value_counts(sort=True, name="loci")),
    )


def _in_words(shares: tuple[float, ...], found: Projection) -> str:
    """Such as "70% cluster 2, 30% cluster 1", without those that round to nothing."""
    ranked = sorted(enumerate(shares, 1), key=lambda each: -each[1])
    return ", ".join(
        f"{share:.0%} {found.style.names.get(cluster, f'cluster {cluster}')}"
        for cluster, share in ranked
        if round(share, 2)
    )


def _headline(n_flagged: int, n_tested: int, k: int) -> str:
    everybody = counted(n_tested, "individual")
    if n_flagged == 0:
        return f"Nobody is flagged among {everybody} projected at K = {k}"
    return f"The reference at K = {k} does not explain {n_flagged:,} of {everybody}"


def _bars(found: Projection) -> dict[str, Any]:
    """What `bars.data` gives for a sweep."""
    order = _arrangement(found)
    marks = {
        row: f"{UNEXPLAINED if is_flagged else 'fits'}: p = {p_value:.2g}"
        for row, (p_value, is_flagged) in enumerate(found.test.select("p_value", "unexplained").iter_rows())
        if p_value is not None
    }
    run = {"k": found.k, "is_reported": True, "q": bars.encode(found.q)}
    return {
        "k": found.k,
        "scale": bars.SCALE,
        "ids": found.test["individual"].to_list(),
        "marks": marks,
        "groups": bars.groups(order),
        "orders": {found.k: order.rows.tolist()},
        "clusters": {found.k: bars.clusters(found.style, found.k)},
        "runs": [run],
    }


def _arrangement(found: Projection) -> Arrangement:
    """The usual order, but with the flagged in a group of their own at the end."""
    is_flagged = found.test["unexplained"].fill_null(False).to_numpy()
    by = default_groups(found.individuals)
    if not is_flagged.any():
        return arrange(found.individuals, found.q, by=by, along=None)
    fitting = np.flatnonzero(~is_flagged)
    rows, groups = fitting, []
    if len(fitting):
        order = arrange(found.individuals[fitting], found.q[fitting], by=by, along=None)
        rows = fitting[order.rows]
        groups = order.groups or [("explained", len(fitting))]
    flagged = np.flatnonzero(is_flagged)
    flagged = flagged[arrange(found.individuals[flagged], found.q[flagged], by=by, along=None).rows]
    return Arrangement(np.append(rows, flagged), [*groups, (UNEXPLAINED, len(flagged))])
