"""The order of individuals in a bar plot, which is the same at every K."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats
from admixk.errors import AdmixkError, listing
from admixk.plot.style import require


class Arrangement(NamedTuple):
    """Rows in the order drawn, and each group's name and size."""

    rows: NDArray[np.intp]
    groups: list[tuple[object, int]]


def arrange(
    individuals: pl.DataFrame, q: Floats, by: str | None, order: Sequence[object] | None, along: str | None
) -> Arrangement:
    """Groups that `order` leaves out follow it as they first appear. Within a group, individuals go by
    `along`, or else by their main source in `q` and how much they have of it."""
    q, names = np.nan_to_num(q), individuals[by].to_list() if by else [None] * len(q)
    members: dict[object, list[int]] = {}
    for row, name in enumerate(names):
        members.setdefault(name, []).append(row)
    known = {str(name): name for name in members}
    order = [] if order is None else list(order)
    if unknown := [name for name in order if str(name) not in known]:
        raise AdmixkError(
            f"order names {listing(unknown)}, but the groups are {listing(known) if by else 'not given'}."
        )
    places = individuals[along].cast(pl.Float64, strict=False).to_numpy() if along else None
    groups = list(dict.fromkeys([*(known[str(name)] for name in order), *members]))
    if places is not None and not order:
        groups.sort(key=lambda name: _middle(places[members[name]]))
    parts = []
    for rows in (np.array(members[name]) for name in groups):
        main = q[rows].argmax(axis=1)
        keys = (-q[rows].max(axis=1), main, -np.bincount(main)[main]) if places is None else (places[rows],)
        parts.append(rows[np.lexsort(keys)])
    return Arrangement(np.concatenate(parts), [(name, len(members[name])) for name in groups] if by else [])


def _middle(places: Floats) -> float:
    known = places[np.isfinite(places)]
    return float(known.mean()) if len(known) else np.inf


def default_groups(individuals: pl.DataFrame) -> str | None:
    """Populations, unless nearly everybody has their own."""
    has_groups = "population" in individuals and individuals["population"].n_unique() <= max(
        len(individuals) // 2, 1
    )
    return "population" if has_groups else None


def matrices(table: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, Floats]]:
    """From a long table of ancestry: a row per individual, and Q at each K."""
    require(table, ["individual"], "result.ancestry(3)", ["cluster", "proportion"])
    has_ks = "k" in table
    keys = ["k", "cluster"] if has_ks else ["cluster"]
    if table["individual"].has_nulls() or not all(
        table[key].dtype.is_integer() and table[key].ge(1).fill_null(False).all() for key in keys
    ):
        raise AdmixkError(f"Every row needs an individual, and whole numbers from 1 in {listing(keys)}.")
    has_repeats = table.select("individual", *keys).is_duplicated().any()
    if has_repeats or (has_ks and (table["cluster"] > table["k"]).any()):
        raise AdmixkError("The table must have one row for each individual and cluster of a K.")
    individuals = table.unique("individual", keep="first", maintain_order=True)
    rows = (
        table["individual"]
        .cast(pl.String)
        .cast(pl.Enum(individuals["individual"].cast(pl.String)))
        .to_physical()
        .to_numpy()
    )
    clusters, shares = table["cluster"].to_numpy(), table["proportion"].to_numpy()
    ks, found = table["k"].to_numpy() if has_ks else np.full(len(table), clusters.max()), {}
    for k in np.unique(ks).tolist():
        found[k] = np.zeros((len(individuals), k))
        found[k][rows[ks == k], clusters[ks == k] - 1] = shares[ks == k]
    return individuals, found
