"""Criteria for K, computed from the tables of runs and folds.

A criterion is a module with `add_columns(table, evidence)`, which extends the table that has a
row per K, and `choose(table, evidence)`, which returns its choices by name.
"""

import polars as pl

from admixk.criteria import cross_validation, delta_k, information, likelihood
from admixk.criteria.evidence import Choice, Evidence
from admixk.criteria.recommendation import recommend

__all__ = ["Choice", "Evidence", "evaluate"]

CRITERIA = (likelihood, delta_k, cross_validation, information)


def evaluate(evidence: Evidence) -> tuple[pl.DataFrame, pl.DataFrame, Choice]:
    """The criteria table, the choices table and the recommendation."""
    table = evidence.runs.select(pl.col("k").unique().sort())
    choices: dict[str, Choice] = {}
    for criterion in CRITERIA:
        table = criterion.add_columns(table, evidence)
        choices |= criterion.choose(table, evidence)
    capped = table.filter(pl.col("capped_runs") > 0)["k"].to_list()
    caveat = " Some runs stopped at their cap, unconverged." if capped else ""
    rows = [(name, k, note + ("" if k is None else caveat)) for name, (k, note) in choices.items()]
    schema = {"criterion": pl.String, "k": pl.Int64, "note": pl.String}
    return table, pl.DataFrame(rows, schema=schema, orient="row"), recommend(table, capped)
