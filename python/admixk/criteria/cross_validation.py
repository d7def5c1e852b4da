"""Cross-validation error: the mean over folds of the hidden calls' mean negative log-likelihood."""

import polars as pl

from admixk.criteria.evidence import Choice, Evidence, k_with_least, with_summary


def _standard_error(values: pl.Expr) -> pl.Expr:
    return values.std() / values.count().sqrt()


def add_columns(table: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    error = pl.col("cv_error")
    table = with_summary(
        table,
        evidence.folds,
        cv_error=error.mean(),
        cv_se=_standard_error(error),
        cv_error_admixture=pl.col("cv_error_admixture").mean(),
    )
    best = evidence.folds.filter(pl.col("k") == (k_with_least(table, error) or 0))
    paired = evidence.folds.join(best.select("fold", best=error), on="fold", maintain_order="left")
    return with_summary(table, paired, cv_paired_se=_standard_error(error - pl.col("best")))


def choose(table: pl.DataFrame, evidence: Evidence) -> dict[str, Choice]:
    k = k_with_least(table, pl.col("cv_error"))
    note = "Cross-validation was skipped." if k is None else "The lowest error on hidden calls."
    return {"cv": Choice(k, note)}
