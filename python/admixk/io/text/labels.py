"""Calls written as allele labels. A label is only ever a name, never a dosage.

GENEPOP, FSTAT, Genetix and many spreadsheets join a call's alleles, as in 120124. Such labels must be read
verbatim, because leading zeros tell the diploid 0101 from the haploid 101. A missing one is empty.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import locus_batches
from admixk.errors import AdmixkError
from admixk.io.text.rows import THREADS, Row, Rows

# What means "no value" in any file, in upper case. `missing` has each format's further codes.
NO_CALL = frozenset({"", ".", "?", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE"})
# A number with a decimal point or comma. A float holds 15 digits exactly.
NUMBER = re.compile(r"[-+]?\d{1,15}([.,]\d+)?([eE][-+]?\d{1,2})?")
# Labels are numbered in 16-bit integers.
MAX_LABELS = _core.MAX_LABELS
# IUPAC's letters for a heterozygote.
IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
# Codes are looked up this many at a time. NumPy widens them first, and so many stay in the cache.
LOOKED_UP_CELLS = 2**15
# To bound the cost, the calls of this many loci show what loci are like.
SAMPLED_LOCI = 2000
# A pattern in the calls is beyond chance at this many standard errors.
MIN_Z = 3
# Columns pair up only if their excess of matches within pairs is this share too. With less, linked SNPs in a
# table of counts would pair up. With more, a dozen microsatellites would not.
MIN_PAIRING_EXCESS = 0.01
# None of these formats gives an allele more than three digits.
MAX_ALLELE_DIGITS = 3
DIGIT_CALL = re.compile(r"[0-9]{1,6}")
# The digits of an allele at a locus whose calls are single alleles, and so are not cut.
HAPLOID = 0

Value = TypeVar("Value", bound=np.generic)


def canonical(token: str) -> str:
    """One spelling of each label: "a" is "A", and "098" and "98.0" are "98"."""
    if not NUMBER.fullmatch(token):
        return token.upper()
    # Adding 0 turns -0 into 0.
    number = float(token.replace(",", ".")) + 0
    return f"{number:.15g}"


def look_up(values: NDArray[Value], codes: NDArray[np.integer]) -> NDArray[Value]:
    """`values[codes]` for a table of codes, in less time and memory."""
    if codes.ndim < 2 or codes.size <= LOOKED_UP_CELLS:
        return values.take(codes)
    if abs(codes.strides[0]) < abs(codes.strides[1]):
        return look_up(values, codes.swapaxes(0, 1)).swapaxes(0, 1)
    found = np.empty(codes.shape, values.dtype)
    step = max(1, LOOKED_UP_CELLS // codes[0].size)
    for first in range(0, len(codes), step):
        found[first : first + step] = values.take(codes[first : first + step])
    return found


@dataclass
class Labels:
    """A table of text. `codes` is rows x columns, and indexes `names`. `rows` are kept for error messages."""

    codes: NDArray[np.int16]
    names: list[str]
    rows: Rows

    @staticmethod
    def read(
        rows: Rows, width: int, columns: slice, *, skip_empty: bool = False, verbatim: bool = False
    ) -> tuple["Labels", list[pl.Series]]:
        """The table of a run of columns, and each other column as text.

        Every row must have `width` cells, and only empty ones after them.

        Args:
            skip_empty: Whether empty cells are passed over, as `Row.tokens` does.
            verbatim: Whether labels stay as they were typed. Otherwise they are `canonical`.
        """
        labels, cells = split_rows(rows, width, columns, skip_empty)
        n_others = width - labels.codes.shape[1]
        others = [cells.gather_every(n_others, offset) for offset in range(n_others)]
        return labels if verbatim else labels.merged(), others

    def column(self, index: int) -> pl.Series:
        return pl.Series(self.names, dtype=pl.String).gather(self.codes[:, index])

    def merged(self) -> "Labels":
        """The table with `canonical` labels."""
        numbering: dict[str, int] = {}
        numbers = [numbering.setdefault(canonical(name), len(numbering)) for name in self.names]
        are_distinct = len(numbering) == len(self.names)
        codes = self.codes if are_distinct else look_up(np.array(numbers, np.int16), self.codes)
        return Labels(codes, list(numbering), self.rows)

    def used(self) -> set[str]:
        """The labels that occur in the table."""
        return {self.names[code] for code in _core.used_codes(self.codes)}

    def where(self, names: Collection[str]) -> NDArray[np.bool_]:
        """Which cells hold one of these labels."""
        return look_up(np.array([name in names for name in self.names], bool), self.codes)

    def first_with(self, names: Collection[str]) -> tuple[Row, str]:
        """The first row that holds one of these labels, and that label."""
        row, column = np.unravel_index(self.where(names).argmax(), self.codes.shape)
        return self.rows[int(row)], self.names[self.codes[row, column]]

    def refuse(self, wrong: Collection[str], remedy: str) -> None:
        """Raise an error at the first of these labels, if there are any."""
        if wrong:
            row, label = self.first_with(wrong)
            raise row.fault(f"found the value {label[:30]!r}. {remedy}")

    def refuse_cut_ending(self) -> None:
        """Where the file has no final line end, refuse a last value that seems to be the start of one."""
        if not self.rows.ends_in_mid_line:
            return
        last = self.names[self.codes[-1, -1]]
        above = {self.names[code] for code in np.unique(self.codes[:-1, -1])}
        # A cut number would pass for one that lost its leading zeros, unless no other is so short.
        numbers = [name for name in self.names if name.isdigit() and name.strip("0")]
        lengths = [len(number) for number in numbers if number != last]
        is_shortest = last in numbers and len(last) < min(lengths, default=0)
        if last and last not in above and (is_shortest or any(label.startswith(last) for label in above)):
            raise self.rows[-1].fault(
                f"the file stops at {last!r}, which looks cut short. Copy it again or, if it is whole, end it"
                " with a line break."
            )

    def translate(self, values: dict[str, int], remedy: str) -> NDArray[np.int16]:
        """The table with each label replaced by its value. Any other label is refused."""
        unknown = set(self.names) - set(values)
        if unknown:
            self.refuse(unknown & self.used(), remedy)
        return look_up(np.array([values.get(name, -1) for name in self.names], np.int16), self.codes)

    def by_kind(self, kinds: NDArray[np.integer]) -> NDArray[np.integer]:
        """The codes, where labels are spelled once for each kind of locus, with one kind after another."""
        return self.codes + kinds.astype(np.int32) * len(self.names) if kinds.any() else self.codes


def split_rows(rows: Rows, width: int, columns: slice, skip_empty: bool = False) -> tuple[Labels, pl.Series]:
    """The labels in a run of columns as they were typed, and all the other cells, row after row."""
    start, stop, _ = columns.indices(width)
    stop = max(start, stop)
    layout = (start, stop, width)
    found = _core.number_labels(rows.text, rows.spans, rows.separator, layout, skip_empty, THREADS.get())
    if len(found) == 2:
        index, is_ragged = found
        row = rows[index]
        if is_ragged:
            raise row.ragged(row.sizes().filled if skip_empty else row.sizes().cells, width)
        raise row.fault(f"the file has over {MAX_LABELS:,} different values, so they are not calls.")
    codes, names, others = found
    # Each cell is followed by a newline, so the last piece is no cell.
    cells = pl.Series([others]).str.split("\n")[0].head(-1)
    return Labels(codes.reshape(len(rows), stop - start), names, rows), cells


class Copies(NamedTuple):
    """Rows x calls x ploidy indices into `names`, of which "" pads a call with fewer copies."""

    codes: NDArray[np.int16]
    names: list[str]


def spell_out(codes: NDArray[np.integer], spellings: Sequence[Sequence[str]]) -> Copies:
    """The copies in a table of indices into `spellings`, which list each call's alleles."""
    table, names = _number_alleles(spellings)
    ploidy = table.shape[1]
    # Each call's copies are looked up as one item, which is several times quicker.
    whole_calls = table.view(f"i{2 * ploidy}" if ploidy in (1, 2, 4) else f"V{2 * ploidy}")[:, 0]
    copies = np.ascontiguousarray(look_up(whole_calls, codes)).view(np.int16)
    return Copies(copies.reshape(*codes.shape, ploidy), names)


def _number_alleles(spellings: Sequence[Sequence[str]]) -> tuple[NDArray[np.int16], list[str]]:
    ploidy = max(1, *map(len, spellings))
    numbers = {"": 0}
    table = [
        [numbers.setdefault(allele, len(numbers)) for allele in alleles] + [0] * (ploidy - len(alleles))
        for alleles in spellings
    ]
    return np.array(table).astype(np.int16), list(numbers)


def calls_from_spellings(
    codes: NDArray[np.integer], spellings: Sequence[Sequence[str]], missing: Collection[str], path: Path
) -> tuple[_core.Calls, pl.Series]:
    """Calls and each locus's alleles, from individuals x loci indices into `spellings`."""
    if len(spellings) > MAX_LABELS:
        return calls_from_copies(*spell_out(codes, spellings), {"", *missing}, path)
    # The core looks up whole calls, so the table need not be written out allele by allele.
    table, names = _number_alleles(spellings)
    return calls_from_copies(codes[:, :, None], names, {"", *missing}, path, table)


def calls_from_copies(
    copies: NDArray[np.integer],
    names: Sequence[str],
    missing: Collection[str],
    path: Path,
    whole_calls: NDArray[np.integer] | None = None,
) -> tuple[_core.Calls, pl.Series]:
    """Calls and each locus's sorted alleles, from individuals x loci x ploidy indices into `names`.

    With `whole_calls`, a table of calls x ploidy such indices, `copies` has one index into it for each call.
    """
    if len(names) > MAX_LABELS:
        raise AdmixkError(f"{path} has over {MAX_LABELS:,} different alleles, so they are not calls.")
    sorted_names = sorted((name for name in names if name not in missing), key=_allele_order)
    rank_of = {name: rank for rank, name in enumerate(sorted_names)}
    rank_of_name = np.array([rank_of.get(name, -1) for name in names])
    ranks = [rank_of_name.tolist()] if whole_calls is None else rank_of_name[whole_calls.T].tolist()
    try:
        calls, alleles = _core.calls_from_labels(copies.astype(np.int16, copy=False), ranks, THREADS.get())
    except AdmixkError as error:
        raise AdmixkError(f"{path}: {error}") from error
    # A locus has at least two alleles. One that was not seen has the rank -1, and so the last of these names.
    labels = pl.Series([*sorted_names, "."]).gather(alleles)
    loci = np.repeat(np.arange(calls.n_loci), calls.n_alleles().astype(np.intp))
    by_locus = pl.DataFrame({"locus": loci, "alleles": labels}).set_sorted("locus")
    return calls, by_locus.group_by("locus", maintain_order=True).agg("alleles")["alleles"]


def _allele_order(name: str) -> tuple[int, float, str]:
    """Numbers sort by value, and before any other label."""
    if NUMBER.fullmatch(name):
        return 0, float(name), ""
    return 1, 0.0, name


def calls_from_dosages(
    batches: Iterable[NDArray[np.integer]], n_individuals: int, ploidy: int | NDArray[np.integer] = 2
) -> _core.Calls:
    """Calls from batches of loci x individuals copies of the counted allele, negative where missing."""
    builder = _core.Builder(n_individuals)
    for dosages in batches:
        if np.all(ploidy == 2):
            builder.push_dosages(dosages.astype(np.int8, order="C"))
        else:
            both_alleles = np.stack([ploidy - dosages, dosages], axis=1)
            counts = np.where(dosages[:, None] < 0, 0, both_alleles)
            builder.push_counts(counts.reshape(-1, n_individuals).astype(np.uint8), [2] * len(dosages))
    return builder.finish()


def calls_from_matrix(dosages: NDArray[np.integer], ploidy: int = 2) -> _core.Calls:
    """`calls_from_dosages` for a whole loci x individuals matrix."""
    if ploidy == 2 and dosages.dtype == np.int16:
        return _core.calls_from_dosages(dosages.T.astype(np.int16, copy=False), THREADS.get())
    n_loci, n_individuals = dosages.shape
    batches = (dosages[loci] for loci in locus_batches(n_loci, n_individuals))
    return calls_from_dosages(batches, n_individuals, ploidy)


def columns_pair_up(codes: NDArray[np.int16]) -> bool:
    """Whether columns come in pairs. A locus's two alleles match more often than those of adjacent loci."""
    # A standard error needs two comparisons, which take five columns.
    if codes.shape[1] < 5:
        return False
    # Some first columns may not be loci, so the pairs are counted from the last column.
    codes = codes[:, ::-1][:, : 2 * SAMPLED_LOCI]
    matches_next = (codes[:, 1:] == codes[:, :-1]).mean(axis=0)
    between_pairs = matches_next[1::2]
    within_pairs = matches_next[::2][: len(between_pairs)]
    excess = within_pairs - between_pairs
    beyond_chance = MIN_Z * excess.std(ddof=1) / np.sqrt(len(excess))
    return bool(excess.mean() > max(beyond_chance, MIN_PAIRING_EXCESS))


def call_lengths(labels: Labels) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The digits of each column's shortest and longest call. Zeros alone have no say, as they are missing."""
    lengths = np.array([len(name) if name.strip("0") else 0 for name in labels.names]).clip(max=127)
    if len(set(lengths.tolist()) - {0}) <= 1:
        longest = np.full(labels.codes.shape[1], lengths.max())
        return longest, longest
    found = look_up(lengths.astype(np.uint8), labels.codes)
    # Subtracting 1 wraps 0 round to the largest value, which no minimum takes.
    shortest = (found - np.uint8(1)).min(axis=0) + np.uint8(1)
    return shortest.astype(np.intp), found.max(axis=0).astype(np.intp)


def keeps_zeros(labels: Labels) -> bool:
    """Whether any call starts with a zero. A spreadsheet would have dropped it."""
    return any(name.startswith("0") and name != "0" for name in labels.names)


def all_calls_are(pattern: str, labels: Labels, columns: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those of the columns in which every call that is not missing has this form."""
    if not columns.any():
        return columns
    others = {name for name in labels.names if name.strip("0") and not re.fullmatch(pattern, name)}
    if len(others) == sum(bool(name.strip("0")) for name in labels.names):
        return np.zeros_like(columns)
    found: NDArray[np.bool_] = columns & ~labels.where(others).any(axis=0)
    return found


def allele_digits(labels: Labels, longest: NDArray[np.intp], ploidy: int) -> NDArray[np.intp]:
    """The digits of an allele in each column: the fewest that hold its longest call.

    Only 1002 and its like have two readings, 10/02 and 001/002. The one with fewer alleles is taken.
    """
    digits = -(-longest // ploidy)
    is_doubtful = all_calls_are("[1-9](0..)?", labels, (longest == 4) & (ploidy == 2))
    if is_doubtful.any():
        numbers = calls_in(labels, is_doubtful)
        digits[is_doubtful] = min((2, 3), key=lambda size: count_alleles([cut(n, size) for n in numbers]))
    return digits


def calls_in(labels: Labels, columns: NDArray[np.bool_]) -> set[str]:
    return replace(labels, codes=labels.codes.compress(columns, axis=1)).used()


def count_alleles(calls: list[list[str]]) -> int:
    return len({allele for call in calls for allele in call} - {"0"})


def cut(number: str, digits: int, ploidy: int = 2) -> list[str]:
    """A call's alleles, after any lost zeros are put back. One that is too long has none."""
    if digits == HAPLOID:
        return [number.lstrip("0")]
    if not 0 < len(number) <= digits * ploidy:
        return []
    whole = number.zfill(digits * ploidy)
    return [whole[at : at + digits].lstrip("0") or "0" for at in range(0, len(whole), digits)]


def split_calls(labels: Labels, digits: int | NDArray[np.intp]) -> tuple[_core.Calls, pl.Series]:
    """Calls and each locus's alleles, from a table of individuals x loci. An allele of zeros is missing.

    Args:
        digits: The digits in one allele of a diploid call, or `HAPLOID`: for all loci, or for each.
    """
    sizes, kinds = np.unique(digits, return_inverse=True)
    spellings = [cut(name, size) for size in sizes.tolist() for name in labels.names]
    return calls_from_spellings(labels.by_kind(kinds), spellings, {"0"}, labels.rows.path)
