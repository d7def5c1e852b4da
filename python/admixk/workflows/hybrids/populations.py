"""Populations that lie between the parents without being their hybrids.

A third source has a middling index and next to no heterozygosity between the parents. One individual is
often too noisy to show that, and passes for an F2. Its population is not.
"""

import polars as pl

from admixk.notes import Note, warn

# Judgements. Fewer individuals give no usable standard error.
MIN_MEMBERS = 5
# A third source falls short by up to 0.5, and noise in a mix of pure individuals by under 0.1.
MIN_SHORTFALL = 0.2
# The shortfall must also be this many standard errors.
MIN_Z = 4.0


def flag_third_sources(table: pl.DataFrame) -> pl.DataFrame:
    """Clear `fits_class` for those who share their population's lack of heterozygosity, with a note."""
    if "population" not in table:
        return table
    index = pl.col("hybrid_index")
    # Random mating gives this much. Every class has as much or more.
    expected = 2 * index * (1 - index)
    shortfall = expected - pl.col("heterozygosity")
    others = table.filter(pl.col("reference").is_null()).drop_nulls(["population", "heterozygosity"])
    found = others.group_by("population", maintain_order=True).agg(
        pl.col("heterozygosity").mean(),
        expected=expected.mean(),
        shortfall=shortfall.mean(),
        error=shortfall.std() / pl.len().sqrt(),
        n=pl.len(),
    )
    found = found.filter(
        pl.col("n") >= MIN_MEMBERS,
        pl.col("shortfall") > MIN_SHORTFALL,
        pl.col("shortfall") > MIN_Z * pl.col("error"),
    )
    for name, heterozygosity, implied in found.select("population", "heterozygosity", "expected").rows():
        text = (
            f"Population {name} looks like a third source, or an inbred or long isolated mixture, and not"
            f" like recent hybrids. Its heterozygosity between the parents is {heterozygosity:.2f}, where its"
            f" indices imply {implied:.2f} or more."
        )
        warn(Note("too_homozygous", text))
    is_flagged = (
        pl.col("population").is_in(found["population"].implode())
        & ~pl.col("class").is_in(["parent_1", "parent_2"])
        & (shortfall > 0)
    )
    return table.with_columns(pl.col("fits_class") & ~is_flagged.fill_null(False))
