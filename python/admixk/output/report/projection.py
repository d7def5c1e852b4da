"""The report of a projection: one offline page, with the sweep's style and bar plot."""

from typing import Any

import numpy as np
import polars as pl

from admixk import _core
from admixk.errors import counted
from admixk.output.report import bars, environment, tables
from admixk.plot.bars import Arrangement, arrange, default_groups
from admixk.results.projected import Projected

UNEXPLAINED = "not explained"


def render(found: Projected) -> str:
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


def _in_words(shares: tuple[float, ...], found: Projected) -> str:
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


def _bars(found: Projected) -> dict[str, Any]:
    """What `bars.data` gives for a sweep."""
    order = _arrangement(found)
    ordered = found.test[order.rows]
    marks = {
        bar: f"{UNEXPLAINED if is_flagged else 'fits'}: p = {p_value:.2g}"
        for bar, (p_value, is_flagged) in enumerate(ordered.select("p_value", "unexplained").iter_rows())
        if p_value is not None
    }
    run = {"k": found.k, "mode": 1, "runs": 1, "is_reported": True, "q": bars.encode(found.q[order.rows])}
    return {
        "k": found.k,
        "scale": bars.SCALE,
        "ids": ordered["individual"].to_list(),
        "set_aside": marks,
        "groups": [("unknown" if name is None else str(name), size) for name, size in order.groups],
        "clusters": {found.k: bars.clusters(found.style, found.k)},
        "runs": [run],
    }


def _arrangement(found: Projected) -> Arrangement:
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
