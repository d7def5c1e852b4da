"""The recommended K: the smallest whose CV error is within one paired SE of the best."""

import polars as pl

from admixk.criteria.evidence import Choice, at_offset
from admixk.errors import listing

# The curve is shallow if the last cluster lowers the error by less than this share of it.
SLIGHT = 0.002


def recommend(table: pl.DataFrame, capped: list[int]) -> Choice:
    """The recommendation and its sentences. `capped` lists each K with an unconverged run."""
    if table["cv_error"].is_null().all():
        return Choice(None, "No K is recommended, because cross-validation was skipped.")
    error = pl.col("cv_error")
    table = table.with_columns(
        excess=error - error.min(),
        margin=pl.col("cv_paired_se").fill_null(0),
        fall=at_offset("cv_error", -1) / error - 1,
    )
    row = table.filter(pl.col("excess") <= pl.col("margin")).row(0, named=True)
    k, ks = row["k"], table["k"].to_list()
    if len(ks) == 1:
        return Choice(k, f"Only K = {k} was fitted, so it was not compared with any other K.")
    how_well = "best" if row["excess"] == 0 else "as well as any larger K"
    clusters = "one cluster predicts" if k == 1 else f"{k} ancestry clusters predict"
    sentences = [f"Recommended K = {k}: {clusters} hidden genotypes {how_well}."]
    if k == ks[-1]:
        sentences.append("That is the top of the range, so a larger K may do better: widen the range.")
    if k == ks[0] > 1:
        sentences.append("That is the bottom of the range, so a smaller K may do as well: start from 1.")
    rivals = table.filter(pl.col("excess") <= 2 * pl.col("margin"), pl.col("k") != k)["k"]
    if len(rivals):
        sentences.append(f"The curve is shallow: K = {listing(rivals)} did about as well.")
    elif row["fall"] is not None and row["fall"] < SLIGHT:
        sentences.append(f"The curve is shallow: the error at K = {k - 1} is only {row['fall']:.2%} higher.")
    if capped:
        sentences.append(f"Runs at K = {listing(capped)} stopped at their cap, so this may change.")
    return Choice(k, " ".join(sentences))
