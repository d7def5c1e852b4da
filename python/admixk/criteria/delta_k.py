"""Delta K of Evanno, Regnaut & Goudet (2005).

It is |m(K+1) - 2 m(K) + m(K-1)| / sd(K), with m and sd the mean and sample SD of the starts'
log-likelihoods. It has no value at either end of the range, or when the starts agree.
"""

import polars as pl

from admixk.criteria.evidence import Choice, Evidence, at_offset, k_with_least, with_summary

ENDS = "Delta K can never pick either end of the range, so never K = 1."


def add_columns(table: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    value = pl.col("log_likelihood")
    table = with_summary(table, evidence.runs, mean_log_likelihood=value.mean(), run_sd=value.std())
    below, here, above = (at_offset("mean_log_likelihood", offset) for offset in (-1, 0, 1))
    bend, sd = pl.col("second_difference"), pl.col("run_sd")
    capped = evidence.runs.filter(~pl.col("converged"))["k"].to_list()
    near_capped = pl.col("k").is_in([k + offset for k in capped for offset in (-1, 0, 1)])
    return table.with_columns(second_difference=(above - 2 * here + below).abs()).with_columns(
        delta_k=pl.when(sd >= evidence.resolution).then(bend / sd),
        delta_k_note=pl.when(bend.is_null())
        .then(pl.lit("needs K - 1 and K + 1"))
        .when(sd.is_null())
        .then(pl.lit("needs two or more starts"))
        .when(sd < evidence.resolution)
        .then(pl.lit("the starts agree, so their SD is zero"))
        .when(near_capped)
        .then(pl.lit("includes unconverged starts")),
    )


def choose(table: pl.DataFrame, evidence: Evidence) -> dict[str, Choice]:
    floored = pl.col("run_sd").clip(lower_bound=evidence.resolution)
    k = k_with_least(table, -pl.col("second_difference") / floored)
    if k is None:
        note = "Needs three consecutive values of K and two or more starts."
    elif table.filter(k=k)["delta_k"].item() is None:
        note = f"Its starts agree, so it was ranked with the SD floored at {evidence.resolution:.2g}."
    else:
        note = "The largest second difference, relative to the SD of the starts."
    return {"delta_k": Choice(k, f"{note} {ENDS}")}
