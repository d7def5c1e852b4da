"""Genotypes that are already in memory."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from admixk import _core
from admixk.errors import AdmixkError
from admixk.genotypes import Genotypes, locus_table

# Genotypes converted at a time, so that no second copy of a large array is made.
BATCH = 1 << 20


def from_counts(counts: ArrayLike) -> Genotypes:
    try:
        values = np.asanyarray(counts)
    except ValueError as error:
        raise AdmixkError("The counts' rows differ in length. Give individuals x loci.") from error
    if values.ndim != 2 or values.size == 0:
        raise AdmixkError(
            f"The counts must be individuals x loci, and not empty. Their shape is {values.shape}."
        )
    if values.dtype.kind not in "biuf":
        raise AdmixkError(f"The counts must be numbers, not {values.dtype}.")
    n, n_loci = values.shape
    builder, step = _core.Builder(n), max(1, BATCH // n)
    for first in range(0, n_loci, step):
        batch = values[:, first : first + step].T
        missing = np.ma.getmaskarray(batch)
        batch = np.asarray(batch)
        missing = missing | (batch == -1) | (batch != batch)
        wrong = ~(missing | (batch == 0) | (batch == 1) | (batch == 2))
        if wrong.any():
            locus, row = np.argwhere(wrong)[0]
            raise AdmixkError(
                f"counts[{row}, {first + locus}] is {batch[locus, row]}. "
                "A count must be 0, 1 or 2, with -1 or NaN for a missing call."
            )
        builder.push_dosages(np.where(missing, np.int8(-1), batch).astype(np.int8, order="C"))
    individuals = pl.DataFrame({"individual": [f"ind{i + 1}" for i in range(n)]})
    return Genotypes(builder.finish(), individuals, locus_table(n_loci))
