"""Calls written as allele labels. A label is only ever a name, never a dosage."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import locus_batches
from admixk.errors import AdmixkError, counted, listing
from admixk.io.text.rows import THREADS, Row
from admixk.notes import Note

# What means "no call" in every format, in upper case.
NO_CALL = frozenset({"", ".", "?", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE"})
# A number with a decimal point or comma. A float holds 15 digits exactly.
NUMBER = re.compile(r"[-+]?\d{1,15}([.,]\d+)?([eE][-+]?\d{1,2})?")
# Labels are numbered in 16-bit integers.
MAX_LABELS = _core.MAX_LABELS
# Codes are looked up this many at a time. A judgement: NumPy widens them first, and these stay in the cache.
LOOKED_UP_CELLS = 2**15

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
    rows: list[Row]

    @staticmethod
    def read(
        rows: Sequence[Row], width: int, columns: slice, *, skip_empty: bool = False, verbatim: bool = False
    ) -> tuple["Labels", list[list[str]]]:
        """The table of a run of columns, and each row's other cells.

        Every row must have `width` cells, and only empty ones after them.

        Args:
            skip_empty: Whether empty cells are passed over, as `Row.tokens` does.
            verbatim: Whether labels stay as they were typed. Otherwise they are `canonical`.
        """
        labels, others = _read_table(rows, width, columns, skip_empty, verbatim)
        n_others = width - labels.codes.shape[1]
        cells = others.split("\n")
        return labels, [cells[index * n_others : (index + 1) * n_others] for index in range(len(rows))]

    @staticmethod
    def read_long(
        rows: Sequence[Row], width: int, columns: slice, *, skip_empty: bool = False, verbatim: bool = False
    ) -> tuple["Labels", list[pl.Series]]:
        """`read` with the other cells as columns of text, which is far quicker where each locus has a row."""
        labels, others = _read_table(rows, width, columns, skip_empty, verbatim)
        n_others = width - labels.codes.shape[1]
        cells = pl.Series([others]).str.split("\n")[0].head(len(rows) * n_others)
        return labels, [cells.gather_every(n_others, offset) for offset in range(n_others)]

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
        return self.rows[row], self.names[self.codes[row, column]]

    def refuse(self, wrong: Collection[str], remedy: str) -> None:
        """Raise an error at the first of these labels, if there are any."""
        if wrong:
            row, label = self.first_with(wrong)
            raise row.fault(f"found the value {label[:30]!r}. {remedy}")

    def refuse_cut_ending(self) -> None:
        """For a file with no final line end: refuse a last value that is only the start of an allele."""
        last = self.names[self.codes[-1, -1]]
        above = {self.names[code] for code in np.unique(self.codes[:-1, -1])}
        if last not in above and any(label.startswith(last) for label in above):
            raise self.rows[-1].fault(
                f"the file stops at {last!r}, which looks cut short. Copy it again or, if it is whole, end it"
                " with a line break."
            )

    def translate(self, values: dict[str, int], remedy: str) -> NDArray[np.int16]:
        """The table with each label replaced by its value. Any other label is refused."""
        return look_up(self.values_of_names(values, remedy), self.codes)

    def values_of_names(self, values: dict[str, int], remedy: str) -> NDArray[np.int16]:
        """The value of each of `names`. Any other label in the table is refused."""
        unknown = set(self.names) - set(values)
        if unknown:
            self.refuse(unknown & self.used(), remedy)
        return np.array([values.get(name, -1) for name in self.names], np.int16)

    def calls(self, copies: NDArray[np.int16], missing: Collection[str]) -> tuple[_core.Calls, pl.Series]:
        """Calls and each locus's alleles, from the codes arranged as individuals x loci x ploidy."""
        return calls_from_copies(copies, self.names, missing, self.rows[0].path)


def _read_table(
    rows: Sequence[Row], width: int, columns: slice, skip_empty: bool, verbatim: bool
) -> tuple[Labels, str]:
    """The labels, and all the other cells with a newline after each."""
    start, stop, _ = columns.indices(width)
    stop = max(start, stop)
    found = _core.read_labels(rows, width, start, stop, skip_empty, THREADS.get())
    if len(found) == 2:
        index, is_ragged = found
        row = rows[index]
        if is_ragged:
            n_cells, _, n_tokens = row.sizes()
            raise row.ragged(n_tokens if skip_empty else n_cells, width)
        raise row.fault(f"the file has over {MAX_LABELS:,} different values, so they are not calls.")
    flat_codes, names, others = found
    codes = flat_codes.reshape(len(rows), stop - start)
    labels = Labels(codes, names, list(rows))
    return labels if verbatim else labels.merged(), others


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


def note_codes_read_as_missing(codes: list[str], n_calls: int) -> Note:
    return Note(
        "codes_read_as_missing",
        f"No one allele of the locus is named by {listing(codes)}, which was read as missing in"
        f" {counted(n_calls, 'call')}.",
    )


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


# Only this many columns are looked at, to bound the cost.
SAMPLED_COLUMNS = 4000
# Most files have an id and a population before the loci.
USUAL_LEADING = 2
# Columns pair up if their excess of matches within pairs is beyond chance, and not negligible.
MIN_PAIRING_Z = 3


MIN_PAIRING_EXCESS = 0.01


def columns_pair_up(codes: NDArray[np.int16], n_leading: int = USUAL_LEADING) -> bool:
    """Whether columns come in pairs. A locus's two alleles match more often than those of adjacent loci."""
    # The number of leading columns may not be known, so the pairs are counted from the last column.
    n_columns = min(SAMPLED_COLUMNS, codes.shape[1] - n_leading)
    # A standard error needs two comparisons, which take five columns.
    if n_columns < 5:
        return False
    codes = codes[:, ::-1][:, :n_columns]
    matches_next = (codes[:, 1:] == codes[:, :-1]).mean(axis=0)
    between_pairs = matches_next[1::2]
    within_pairs = matches_next[::2][: len(between_pairs)]
    excess = within_pairs - between_pairs
    beyond_chance = MIN_PAIRING_Z * excess.std(ddof=1) / np.sqrt(len(excess))
    return bool(excess.mean() > max(beyond_chance, MIN_PAIRING_EXCESS))
