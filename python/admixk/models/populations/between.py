"""Tables of Fst: for each pair of populations, or among all."""

from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.data.markers import ENOUGH_BLOCKS, MAX_BLOCKS
from admixk.models.populations.counting import Counter
from admixk.models.populations.intervals import Ratios, divide, effective_blocks, resample

Estimator = Literal["hudson", "weir-cockerham"]
# In the column `estimator`: Hudson's, with Hs in place of uHe for either population.
HUDSON_WITH_HS = "hudson-hs"

# A population counts as inbred if its Fis differs from 0 at this level, or by more than `CLEAR_FIS`. Both are
# judgements. Inbreeding that passes unseen then moves Fst by less than about one standard error.
INBREEDING_LEVEL = 0.001
CLEAR_FIS = 0.25
# Unless allowing for it would change Fst by less than this, which no table shows.
MIN_CORRECTION = 0.0005
# The core sums each pair within each block. A judgement: this many sums take 320 MB, with their copy.
MAX_SUMS = 10**7
# A judgement: two million pairs are the most that anybody means to ask for.
MAX_POPULATIONS = 2000


def max_blocks(n_populations: int) -> int:
    n_pairs = n_populations * (n_populations - 1) // 2
    return max(ENOUGH_BLOCKS, min(MAX_BLOCKS, MAX_SUMS // n_pairs))


def pairwise_table(counter: Counter, estimator: str, inbreeding: bool | None, seed: int) -> pl.DataFrame:
    """`admixk.fst` describes the arguments and columns."""
    first, second = np.triu_indices(len(counter.groups.names), 1)
    if estimator == "hudson":
        is_inbred = _find_inbred(counter, inbreeding)
        terms = np.array(counter.core.hudson(is_inbred.tolist()))
        estimators = pl.Series([estimator, HUDSON_WITH_HS]).gather((is_inbred[first] | is_inbred[second]) * 1)
    else:
        terms = np.array(counter.core.weir_cockerham())
        estimators = pl.repeat(estimator, len(first), eager=True)
    names = pl.Series(counter.groups.names)
    fst = resample(terms[:, :, 0], terms[:, :, 1], seed)
    return _table(names.gather(first), names.gather(second), fst, estimators)


def overall_table(counter: Counter, seed: int) -> pl.DataFrame:
    """One row, with Weir & Cockerham's Fst and Fis among all the populations."""
    a, b, c = counter.core.variance_components().T[:, :, None]
    nobody = pl.Series([None], dtype=pl.String)
    table = _table(nobody, nobody, resample(a, a + b + c, seed), pl.Series(["weir-cockerham"]))
    # Haploids have no variance within individuals, and so no Fis.
    has_pairs = c.any() or counter.core.within(None)["paired_loci"].any()
    fis = resample(b, (b + c) * has_pairs, seed)
    columns = pl.DataFrame({"fis": fis.estimate, "fis_lower": fis.lower, "fis_upper": fis.upper})
    return table.hstack(columns.fill_nan(None))


def _table(first: pl.Series, second: pl.Series, fst: Ratios, estimators: pl.Series) -> pl.DataFrame:
    columns = {"fst": fst.estimate, "lower": fst.lower, "upper": fst.upper, "estimator": estimators}
    return pl.DataFrame({"population_1": first, "population_2": second, **columns}).fill_nan(None)


def _find_inbred(counter: Counter, inbreeding: bool | None) -> NDArray[np.bool_]:
    """The populations in which two copies of one individual cannot count as two independent draws."""
    from scipy.special import stdtr

    # Where there are few reads, the likeliest genotypes lack heterozygotes, as if inbred.
    if counter.read_heterozygosities is not None:
        inbreeding = True
    if inbreeding is not None:
        return np.full(len(counter.groups.names), inbreeding)
    sums = counter.core.within(None)
    expected = sums["expected"]
    deficit = expected - sums["observed"]
    fis = divide(deficit.sum(axis=0), expected.sum(axis=0))
    # The standard error of a ratio of sums over blocks. Its floor only avoids a division by zero.
    n_blocks = effective_blocks(expected)
    squares = np.square(deficit - fis * expected).sum(axis=0) * n_blocks / (n_blocks - 1)
    error = divide(np.sqrt(squares), expected.sum(axis=0)).clip(1e-12)
    is_significant = 2 * stdtr(n_blocks - 1, -np.abs(fis) / error) < INBREEDING_LEVEL
    correction = 1 - divide(sums["among_copies"].sum(axis=0), sums["among_members"].sum(axis=0))
    # Without any diversity the correction is NaN, and there is nothing to correct.
    is_inbred: NDArray[np.bool_] = (is_significant | (np.abs(fis) > CLEAR_FIS)) & (
        np.abs(correction) > MIN_CORRECTION
    )
    return is_inbred
