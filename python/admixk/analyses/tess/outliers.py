"""TESS3's scan for loci that differ among the clusters more than the rest do (Caye et al. 2016)."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.models.numerics import q_values

# The floor on frequencies gives a locus that does not vary a heterozygosity of up to 4e-5.
MIN_HETEROZYGOSITY = 5e-5


@dataclass(frozen=True, eq=False)
class Outliers:
    """What the scan of a `tess` result found.

    Attributes:
        loci: A row per locus: `locus`, `contig`, `position`, `fst`, `p_value`, and `q_value`, which is the
            false discovery rate at which it passes. The last three are null if it was not tested.
        inflation: The genomic inflation factor, by which the statistics were divided.
    """

    loci: pl.DataFrame = field(repr=False)
    inflation: float


def scan(q: Floats, p: Floats, loci: pl.DataFrame, keep_fixed: bool) -> Outliers:
    """`q` has the individuals that were fitted, and `p` is laid out as `Fit.p` is."""
    from scipy.special import fdtrc, fdtri

    n, k = q.shape
    if not 1 < k < n:
        raise AdmixkError("A scan for outliers compares clusters, so needs K from 2 to one less than N.")
    n_alleles = loci["alleles"].list.len().to_numpy().astype(np.int64)
    shares = q.mean(axis=0)
    total = _heterozygosity((shares @ p)[None], n_alleles)[0]
    within = shares @ _heterozygosity(p, n_alleles)
    varies = total > MIN_HETEROZYGOSITY
    is_tested = varies | keep_fixed
    fst = np.where(varies, 1 - within / np.maximum(total, MIN_HETEROZYGOSITY), 0).clip(0, 1 - 1e-12)[
        is_tested
    ]

    # Each allele beyond the second adds as many degrees of freedom as a SNP has.
    extra_alleles, kinds = np.unique(n_alleles[is_tested] - 1, return_inverse=True)
    between_df = (k - 1) * extra_alleles
    within_df = (n - k) * extra_alleles
    statistics = fst / (1 - fst) * (n - k) / (k - 1)
    inflation = float(np.median(statistics / fdtri(between_df, within_df, 0.5)[kinds])) if len(fst) else 0.0
    if inflation == 0:
        raise AdmixkError("Most loci do not differ among the clusters, so the scan has no scale.")
    p_values = fdtrc(between_df[kinds], within_df[kinds], statistics / inflation)

    columns = np.full((3, len(loci)), np.nan)
    columns[:, is_tested] = fst, p_values, q_values(p_values)
    found = pl.DataFrame(columns.T, ["fst", "p_value", "q_value"], orient="row").fill_nan(None)
    return Outliers(loci.select("locus", "contig", "position").hstack(found), inflation)


def _heterozygosity(p: Floats, n_alleles: NDArray[np.int64]) -> Floats:
    """Rows of `p` x loci."""
    if p.shape[1] == len(n_alleles):
        return 2 * p * (1 - p)
    return 1 - np.add.reduceat(p**2, n_alleles.cumsum() - n_alleles, axis=1)
