"""The best log-likelihood, its gain from each added source, and the elbow of that curve."""

import polars as pl

from admixk.criteria.evidence import Choice, Evidence, at_offset, k_with_least, with_summary


def add_columns(table: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    value = pl.col("log_likelihood")
    table = with_summary(
        table,
        evidence.runs,
        log_likelihood=value.max(),
        log_likelihood_admixture=pl.col("log_likelihood_admixture").max(),
        starts=pl.len().cast(pl.Int64),
        starts_at_best=(value >= value.max() - evidence.resolution).sum().cast(pl.Int64),
        converged=pl.col("converged").get(value.arg_max()),
    )
    every_run = pl.concat(rows.select("k", "converged") for rows in (evidence.runs, evidence.folds))
    table = with_summary(table, every_run, capped_runs=(~pl.col("converged")).sum().cast(pl.Int64))
    gain = value - at_offset("log_likelihood", -1)
    return table.with_columns(gain=gain, gain_per_genotype=gain / evidence.n_genotypes)


def choose(table: pl.DataFrame, evidence: Evidence) -> dict[str, Choice]:
    k = k_with_least(table, at_offset("gain", 1) - pl.col("gain"))
    if k is None:
        return {"elbow": Choice(None, "Needs three consecutive values of K.")}
    note = "The gain in log-likelihood drops most after this K. Never either end of the range."
    return {"elbow": Choice(k, note)}
