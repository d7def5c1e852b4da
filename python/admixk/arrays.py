"""Names for common arrays, and the batches in which large ones are handled."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# Cells at a time, so that memory holds little more than the packed genotypes.
BATCH = 1 << 20


def locus_batches(n_loci: int, n_individuals: int) -> list[slice]:
    step = max(1, BATCH // n_individuals)
    return [slice(first, min(first + step, n_loci)) for first in range(0, n_loci, step)]
