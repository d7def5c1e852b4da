"""Calls whose alleles are written side by side in digits, as 120124 is for the alleles 120 and 124.

GENEPOP, FSTAT, Genetix and many spreadsheets write calls like this. An allele of zeros is missing. The labels
must have been read verbatim, because leading zeros tell the diploid 0101 from the haploid 101.
"""

import re
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import locus_batches
from admixk.io.text.labels import Labels, calls_from_copies

# None of these formats gives an allele more than three digits.
MAX_ALLELE_DIGITS = 3
DIGIT_CALL = re.compile(r"[0-9]{1,6}")
# The `allele_digits` of a locus whose calls are single alleles, and so are not split.
HAPLOID = 0


def refuse_other_labels(labels: Labels, remedy: str, missing: Collection[str] = ()) -> None:
    """Raise an error at the first call that is neither one to six digits nor in `missing`."""
    wrong = {name for name in labels.names if not DIGIT_CALL.fullmatch(name) and name not in missing}
    if wrong:
        labels.refuse(wrong & labels.used(), remedy)


def call_lengths(labels: Labels) -> NDArray[np.int8]:
    """Individuals x loci: the digits in each call, with its leading zeros, or 0 for any other label."""
    lengths = [len(name) if DIGIT_CALL.fullmatch(name) else 0 for name in labels.names]
    return np.array(lengths, np.int8)[labels.codes]


def split_calls(labels: Labels, allele_digits: int | NDArray[np.integer]) -> tuple[_core.Calls, pl.Series]:
    """Calls and each locus's alleles, from a table of individuals x loci.

    The second allele is a call's last digits and the first is what is left, so lost leading zeros do no harm.
    A label that is not digits is a missing call: `refuse_other_labels` comes first.

    Args:
        allele_digits: The digits in one allele of a diploid call, or `HAPLOID`: for all loci, or for each.
    """
    numbers = np.array([int(name) if DIGIT_CALL.fullmatch(name) else 0 for name in labels.names], np.int32)
    # Every label is split in every way, which is far less work than splitting every call. Dividing a haploid
    # call by 1 leaves it whole, with a remainder of 0, which is a missing allele.
    divisors = 10 ** np.arange(MAX_ALLELE_DIGITS + 1)
    splits = np.stack(np.divmod(numbers, divisors[:, None]), axis=2)

    n_individuals, n_loci = labels.codes.shape
    digits = np.broadcast_to(allele_digits, n_loci)
    is_used = np.zeros(len(divisors), bool)
    is_used[digits] = True
    splits[~is_used] = 0
    alleles, indices = np.unique(splits, return_inverse=True)
    pairs: NDArray[np.integer] = indices.reshape(-1, 2).astype(np.int16 if len(alleles) < 2**15 else np.int32)
    names = [str(allele) for allele in alleles]
    first_pair = digits.astype(np.intp) * len(numbers)
    path = labels.rows[0].path
    if is_used.sum() == 1:
        # A label is the same call at every locus, so the table need not be written out allele by allele.
        whole_calls = pairs[first_pair[0] :][: len(numbers)]
        return calls_from_copies(labels.codes[:, :, None], names, {"0"}, path, whole_calls)

    copies = np.empty((n_individuals, n_loci, 2), pairs.dtype)
    for rows in locus_batches(n_individuals, n_loci):
        copies[rows] = pairs.take(labels.codes[rows] + first_pair, axis=0)
    return calls_from_copies(copies, names, {"0"}, path)
