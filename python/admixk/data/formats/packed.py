"""Files with four calls in a byte that the core does not map: EIGENSOFT's TGENO and PLINK's old layout."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import locus_batches
from admixk.data.labels import calls_from_dosages

CALLS_PER_BYTE = 4


def bytes_for(n_calls: int) -> int:
    return math.ceil(n_calls / CALLS_PER_BYTE)


def byte_table(shifts: Sequence[int], dosages: Sequence[int]) -> NDArray[np.int8]:
    """256 x 4 dosages, from where each call's two bits lie in a byte, and the dosage of each value."""
    codes = (np.arange(256)[:, None] >> np.array(shifts)) & 0b11
    table: NDArray[np.int8] = np.array(dosages, np.int8)[codes]
    return table


def unpack_by_individual(records: NDArray[np.uint8], n_loci: int, table: NDArray[np.int8]) -> _core.Calls:
    """Calls from a record of bytes for each individual."""
    n_individuals = len(records)

    def unpack(loci: slice) -> NDArray[np.int8]:
        # A batch of loci may start and end in the middle of a byte.
        first_byte, offset = divmod(loci.start, CALLS_PER_BYTE)
        whole_bytes = table[records[:, first_byte : bytes_for(loci.stop)]].reshape(n_individuals, -1)
        return whole_bytes[:, offset : offset + loci.stop - loci.start].T

    return calls_from_dosages(map(unpack, locus_batches(n_loci, n_individuals)), n_individuals)
