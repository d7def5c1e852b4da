"""AIC and BIC, with N (K - 1) + K sum(J - 1) parameters and n the called genotypes."""

import math

import polars as pl

from admixk.criteria.evidence import Choice, Evidence, k_with_least


def add_columns(table: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    k, deviance = pl.col("k"), -2 * pl.col("log_likelihood")
    parameters = evidence.n_individuals * (k - 1) + evidence.n_free_frequencies * k
    return table.with_columns(
        parameters=parameters,
        aic=deviance + 2 * parameters,
        bic=deviance + math.log(evidence.n_genotypes) * parameters,
    )


def choose(table: pl.DataFrame, evidence: Evidence) -> dict[str, Choice]:
    return {
        "aic": Choice(k_with_least(table, pl.col("aic")), "The lowest AIC, a light penalty."),
        "bic": Choice(k_with_least(table, pl.col("bic")), "The lowest BIC, a heavy penalty."),
    }
