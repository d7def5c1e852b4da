"""From a table of ancestry to what is drawn: Q at each K, and one order of the individuals for all K."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import Floats, Indices
from admixk.errors import AdmixkError, listing
from admixk.plot.style import require


class Arrangement(NamedTuple):
    """The order of the bars in a bar plot.

    Attributes:
        rows: The individuals' rows, from left to right.
        groups: Each group's name and size, from left to right. Empty if the individuals are not grouped.
    """

    rows: Indices
    groups: list[tuple[object, int]]


def ancestry_matrices(table: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, Floats]]:
    """From a long table of ancestry: a table with a row per individual, and Q at each K."""
    _check_ancestry(table)
    individuals = table.unique("individual", keep="first", maintain_order=True)
    ids = pl.Enum(individuals["individual"].cast(pl.String))
    rows = table["individual"].cast(pl.String).cast(ids).to_physical().to_numpy()
    clusters = table["cluster"].to_numpy()
    proportions = table["proportion"].to_numpy()
    ks = table["k"].to_numpy() if "k" in table else np.full(len(table), clusters.max())
    q_by_k = {}
    for k in np.unique(ks).tolist():
        is_at_k = ks == k
        q = np.zeros((len(individuals), k))
        q[rows[is_at_k], clusters[is_at_k] - 1] = proportions[is_at_k]
        q_by_k[k] = q
    return individuals, q_by_k


def _check_ancestry(table: pl.DataFrame) -> None:
    require(table, "result.ancestry(3)", columns=["individual"], numeric=["cluster", "proportion"])
    keys = ["k", "cluster"] if "k" in table else ["cluster"]
    if table["individual"].has_nulls() or not all(_counts_from_one(table[key]) for key in keys):
        raise AdmixkError(f"Every row needs an individual, and whole numbers from 1 in {listing(keys)}.")
    has_repeats = table.select("individual", *keys).is_duplicated().any()
    has_cluster_beyond_k = "k" in table and (table["cluster"] > table["k"]).any()
    if has_repeats or has_cluster_beyond_k:
        raise AdmixkError("The table must have one row for each individual and cluster of a K.")


def _counts_from_one(column: pl.Series) -> bool:
    return column.dtype.is_integer() and column.ge(1).fill_null(False).all()


def default_groups(individuals: pl.DataFrame) -> str | None:
    """The column to group by if the user names none: `population`, unless it hardly groups anybody."""
    if "population" not in individuals:
        return None
    # A judgement: groups that average under two members only clutter a figure.
    max_populations = max(len(individuals) // 2, 1)
    return "population" if individuals["population"].n_unique() <= max_populations else None


def arrange(
    individuals: pl.DataFrame,
    q: Floats,
    *,
    by: str | None,
    along: str | None,
    order: Sequence[object] = (),
    individual_order: Sequence[object] = (),
) -> Arrangement:
    """Put the individuals in the order of their bars.

    Args:
        q: The ancestry that sorts the individuals within a group.
        by: The column that groups the individuals.
        along: A numeric column that sorts them in place of `q`. Without `order`, it sorts the groups too.
        order: The groups that come first. The others follow as they first appear.
        individual_order: The ids that come first in their groups.
    """
    q = np.nan_to_num(q)
    group_of_row = individuals[by].to_list() if by else [None] * len(q)
    members: dict[object, list[int]] = {}
    for row, group in enumerate(group_of_row):
        members.setdefault(group, []).append(row)

    groups = _in_users_order(members, order, by)
    if along:
        coordinate = individuals[along].cast(pl.Float64, strict=False).to_numpy()
        if not order:
            groups.sort(key=lambda group: _mean_coordinate(coordinate[members[group]]))

    ranks = _ranks(individuals["individual"], individual_order)
    sorted_rows = []
    for group in groups:
        rows = np.array(members[group])
        within = np.argsort(coordinate[rows], kind="stable") if along else _by_main_cluster(q[rows])
        rows = rows[within]
        sorted_rows.append(rows[np.argsort(ranks[rows], kind="stable")])
    sizes = [(group, len(members[group])) for group in groups] if by else []
    return Arrangement(np.concatenate(sorted_rows), sizes)


def _in_users_order(groups: Iterable[object], order: Sequence[object], by: str | None) -> list[object]:
    """Names are compared as text, so that "1" finds the group 1."""
    groups = list(groups)
    by_text = {str(group): group for group in groups}
    unknown = [name for name in order if str(name) not in by_text]
    if unknown:
        known = listing(by_text, 20) if by else "not given"
        by_lower_case = {text.casefold(): text for text in by_text}
        near = get_close_matches(str(unknown[0]).casefold(), by_lower_case, 1)
        guess = f" Did you mean {by_lower_case[near[0]]}?" if near else ""
        raise AdmixkError(f"order names {listing(unknown)}, but the groups are {known}.{guess}")
    first = [by_text[str(name)] for name in order]
    return list(dict.fromkeys(first + groups))


def _ranks(ids: pl.Series, individual_order: Sequence[object]) -> Indices:
    """Each individual's place in the user's order. Those that it lacks share the last."""
    places = {name: place for place, name in enumerate(dict.fromkeys(map(str, individual_order)))}
    texts = ids.cast(pl.String).to_list()
    known = set(texts)
    if unknown := [name for name in places if name not in known]:
        raise AdmixkError(
            f"There is no individual {listing(unknown, 5)}. The ids are like {listing(texts, 3)}."
        )
    return np.array([places.get(name, len(places)) for name in texts])


def stacking_order(k: int, first: Sequence[int]) -> list[int]:
    """The clusters of a K from the foot of a bar up: any of `first` that it has, and then the others."""
    return [cluster for cluster in dict.fromkeys([*first, *range(1, k + 1)]) if cluster <= k]


def _mean_coordinate(coordinate: Floats) -> float:
    """The mean of the known values. If there are none it is infinite, which sorts last."""
    known = coordinate[np.isfinite(coordinate)]
    return float(known.mean()) if len(known) else np.inf


def _by_main_cluster(q: Floats) -> Indices:
    """Sort by main cluster, the commonest first, and within that from the most of it to the least.

    Those in no cluster come last.
    """
    main_cluster = q.argmax(axis=1)
    n_sharing_it = np.bincount(main_cluster, q.any(axis=1))[main_cluster]
    # lexsort sorts by its last key first.
    return np.lexsort((-q.max(axis=1), main_cluster, -n_sharing_it, ~q.any(axis=1)))
