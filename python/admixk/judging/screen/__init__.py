"""What is not population structure: the findings of `artefacts` and `relatives`, and their table."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import Floats, Indices
from admixk.data.genotypes import Genotypes
from admixk.errors import counted, listing
from admixk.models.subsets import Subset
from admixk.notes import Note
from admixk.results.answer import DUPLICATE, OUTLIER_LOCI, REASONS, SET_ASIDE

TO_KEEP = " To keep everything, give --no-screen (screen=False in Python)."


class Axis(NamedTuple):
    """The scores of the individuals in these rows of the data."""

    rows: Indices
    scores: Floats


@dataclass(frozen=True, eq=False)
class Finding:
    """Individuals or loci that are set aside together.

    Attributes:
        reason: A value of the column `reason` in `result.set_aside`.
        members: Their indices in the data.
        like: For duplicates and relatives, the individual that stays in each one's place.
        axis: For outlier loci and low depth, the axis that they made.
    """

    reason: str
    members: Indices
    like: Indices | None = None
    axis: Axis | None = None


def tabulate(g: Genotypes, findings: list[Finding]) -> tuple[pl.DataFrame, Subset]:
    """The table, and what is left to fit. Whatever was found twice has its first reason."""
    ids = {"individual": g.individuals["individual"], "locus": g.loci["locus"]}
    is_kept = {kind: np.ones(len(names), bool) for kind, names in ids.items()}
    tables = [pl.DataFrame(schema=SET_ASIDE)]
    n_groups = Counter[str]()
    for finding in findings:
        kind = "locus" if finding.reason == OUTLIER_LOCI else "individual"
        new = np.flatnonzero(is_kept[kind][finding.members])
        new = new[np.argsort(finding.members[new])]
        if len(new) == 0:
            continue
        is_kept[kind][finding.members] = False
        n_groups[finding.reason] += 1
        columns = {
            "kind": kind,
            "id": ids[kind].gather(finding.members[new]),
            "reason": finding.reason,
            "group": n_groups[finding.reason],
            "like": None if finding.like is None else ids[kind].gather(finding.like[new]),
        }
        tables.append(pl.DataFrame(columns, SET_ASIDE))
    # A copy's original may have been set aside later, for a reason of its own.
    fitted_ids = ids["individual"].filter(is_kept["individual"])
    is_fitted = pl.col("like").is_in(fitted_ids.implode())
    table = pl.concat(tables, rechunk=True).with_columns(like=pl.when(is_fitted).then("like"))
    row_of_id = {name: row for row, name in enumerate(g.individuals["individual"])}
    originals = np.arange(g.n_individuals)
    for name, original in table.filter(reason=DUPLICATE).select("id", "like").drop_nulls().rows():
        originals[row_of_id[name]] = row_of_id[original]
    rows, loci = np.flatnonzero(is_kept["individual"]), np.flatnonzero(is_kept["locus"])
    return table, Subset(rows, loci, originals, g.n_loci)


def note_set_aside(set_aside: pl.DataFrame, ending: str = "") -> list[Note]:
    """A note for each reason."""
    return [
        Note("set_aside", f"Set aside {counted(len(ids), *REASONS[reason])}: {listing(ids, 5)}.{ending}", ids)
        for reason, ids in set_aside.group_by("reason", maintain_order=True).agg("id").rows()
    ]
