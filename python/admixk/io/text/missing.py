"""Missing calls: each format's codes, and how a code that a file does not state is inferred.

`copies` are the codes of `labels`, arranged as rows x calls x ploidy.
"""

import re
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from admixk.errors import counted, listing
from admixk.io.text.labels import NO_CALL, SAMPLED_LOCI, Labels, canonical
from admixk.notes import Note

# All codes are `canonical`. Whether 0 and 9 are missing varies, even within a format.
NEGATIVE = {"-1", "-9", "-99", "-999"}
USUAL = NO_CALL | NEGATIVE | {"-", "--", "N"}
TYPED_MARKS = {"NN", "??", "..", "*", "**", "X", "<NA>", "N.A.", "ND", "N.D.", "\N{EN DASH}", "\N{EM DASH}"}
TYPED_WORDS = {"MISSING", "UNDETERMINED", "FAILED", "UNCALLABLE", "UNCALLED", "INVALID", "BAD"}
TYPED_PHRASES = {"NOCALL", "NO CALL", "NO_CALL", "NO AMP", "NOAMP", "NO DATA"}
# The formats whose codes are not the usual ones.
EXCEPTIONS = {
    # People and genotyping software fill these in.
    "table": USUAL | TYPED_MARKS | TYPED_WORDS | TYPED_PHRASES,
    "raw": USUAL | {"9"},
    # A dash may be a deletion.
    "ped": USUAL - {"-", "--"},
    # Alleles may be any whole numbers.
    "structure": USUAL - NEGATIVE,
    # -1 would show that the scores were centred.
    "dart": USUAL - {"-1"},
    # These have rules of their own for letters and dashes.
    "hapmap": NO_CALL,
    "arlequin": NO_CALL,
}

# The codes that may be inferred. These lie below the alleles, with the most trusted first.
LOW_CODES = (-9, -99, -999, -1, 0)
# These are also ordinary sizes, so they must never pair with an allele.
HIGH_CODES = (9999, 999, 99, 9)
# A high code lies apart if it is this many times the largest allele. Sizes leave no such gap.
MIN_HIGH_CODE_RATIO = 1.5
# At fewer loci than this, a label that never pairs may be an allele that is fixed in one population.
MIN_LOCI_WITH_CODE = 5
# Where fewer calls than this are heterozygous, true alleles too may never pair.
MIN_HETEROZYGOSITY = 0.2
# The calls in which a missing code pairs with an allele, as a share of those that it fills. Half-missing
# calls are rare, while a true allele is often heterozygous.
MAX_PARTLY_MISSING = 0.02


def missing_codes(format_name: str, given: str | None = None) -> set[str]:
    """A format's codes for a missing call or allele, with the one that the user gave."""
    return {*EXCEPTIONS.get(format_name, USUAL), canonical(given or "")}


def infer_missing_code(labels: Labels, copies: NDArray[np.int16], alleles: set[str]) -> str | None:
    """The one of `alleles` that is rather the missing code, as it lies apart from them or never pairs."""
    numbers = {int(name) for name in alleles if re.fullmatch("-?[0-9]+", name)}
    low = [code for code in LOW_CODES if code in numbers]
    apart = [code for code in low if _lies_apart(code, numbers, ploidy=copies.shape[2])]
    if len(apart) > 1:
        first, second = apart[:2]
        row, _ = labels.first_with({str(second)})
        raise row.fault(
            f"both {first} and {second} look like missing codes. Recode one as the other, "
            f"or give --missing={first} if {second} is an allele."
        )
    if apart:
        return str(apart[0])
    # SNPs are often coded 0 and 1, so with no larger number 0 is taken for an allele.
    for code in low:
        if (code != 0 or max(numbers) > 1) and _fills_whole_calls(str(code), labels, copies):
            return str(code)
    for code in HIGH_CODES:
        if code in numbers and len(alleles) > 1 and _is_high_code(code, numbers, labels, copies):
            return str(code)
    return None


def _lies_apart(code: int, numbers: set[int], ploidy: int) -> bool:
    # Bases may be coded 0 to 3, of which a file may use only some.
    neighbours = {-1, 1, 2, 3} if code == 0 else {code - 1, code + 1}
    # Haploid calls have no pairs to go by, so -1 is missing if it is the only negative number.
    return not numbers & neighbours or (code == -1 == min(numbers) and ploidy == 1)


def _fills_whole_calls(code: str, labels: Labels, copies: NDArray[np.int16]) -> bool:
    """It is an error if an allele could have done so by chance."""
    is_code = copies == labels.names.index(code)
    n_whole = np.count_nonzero(~_any_copy(~is_code))
    if count_mixed(is_code) > MAX_PARTLY_MISSING * n_whole:
        return False
    if n_whole * _heterozygosity(copies) < 1:
        row, _ = labels.first_with({code})
        raise row.fault(
            f"{code} may be an allele or the missing code. Give --missing={code} if it means missing, "
            "or --missing=-9 if it is an allele (missing= in Python)."
        )
    return True


def _is_high_code(code: int, numbers: set[int], labels: Labels, copies: NDArray[np.int16]) -> bool:
    is_code = copies == labels.names.index(str(code))
    if count_mixed(is_code):
        return False
    if code >= MIN_HIGH_CODE_RATIO * max(numbers - {code}, default=0):
        return True
    n_loci = np.count_nonzero(is_code[:, :, 0].any(axis=0))
    return bool(n_loci >= MIN_LOCI_WITH_CODE) and _heterozygosity(copies) > MIN_HETEROZYGOSITY


def count_mixed(is_label: NDArray[np.bool_]) -> int:
    """The calls in which some copies are a label, and others are not."""
    return int(np.count_nonzero(_any_copy(is_label) & _any_copy(~is_label)))


def _heterozygosity(copies: NDArray[np.int16]) -> float:
    sample = copies[:, :SAMPLED_LOCI]
    return float(_any_copy(sample != sample[:, :, :1]).mean())


def _any_copy(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """`flags.any(axis=2)`, which NumPy is many times slower to do along so short an axis."""
    found: NDArray[np.bool_] = reduce(np.logical_or, flags.transpose(2, 0, 1))
    return found


def note_codes_read_as_missing(codes: list[str], n_calls: int) -> Note:
    return Note(
        "codes_read_as_missing",
        f"No one allele of the locus is named by {listing(codes)}, which was read as missing in"
        f" {counted(n_calls, 'call')}.",
    )
