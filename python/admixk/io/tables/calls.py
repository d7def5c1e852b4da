"""Which cells of a table make up each call, and the alleles in them."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.io.columns import meaning
from admixk.io.tables.cells import MISSING, SIZE, Kind, digits, kind, marked_alleles
from admixk.io.tables.columns import Block, name_column
from admixk.io.tables.grid import Grid
from admixk.io.tables.headings import MAX_COLUMNS_PER_LOCUS, find_groups, odd_words
from admixk.io.tables.orientation import SAMPLED_NAMES
from admixk.io.text.digits import MAX_ALLELE_DIGITS, allele_digits, call_lengths, calls_in, count_alleles, cut
from admixk.io.text.labels import IUPAC, Copies, canonical, columns_pair_up, spell_out
from admixk.io.text.missing import count_mixed

REMEDY = (
    "If it means a missing call, give it as --missing. If the column is not a locus, remove it, or put it"
    " first and give --leading-columns."
)
# If this many calls lack a second allele and none has one twice, that is no accident.
MIN_LONE_ALLELES = 5
# The alleles of each label. A missing call has none.
Spellings = dict[str, list[str]]


def spell(cell: str, coding: Kind, missing: str | None) -> list[str] | None:
    """The alleles that a cell lists, or None if it is not a call in a table of this coding."""
    label = canonical(cell)
    if label == missing or kind(cell) is Kind.MISSING:
        return []
    alleles = marked_alleles(cell, missing)
    if coding is not Kind.LETTERS:
        alleles = alleles or [label]
        return (
            alleles
            if all(each in MISSING or each == missing or SIZE.fullmatch(each) for each in alleles)
            else None
        )
    if alleles is None and kind(cell) is Kind.LETTERS:
        alleles = list(label)
    if alleles is None:
        return [] if label in ("0", "9") or set(label) == {missing} else None
    # Among letters, 0 is only ever a missing allele.
    alleles = ["" if allele in MISSING or allele in ("0", missing) else allele for allele in alleles]
    if not any(alleles):
        return []
    return None if any(allele[:1].isdigit() for allele in alleles) else alleles


def spell_all(block: Block, coding: Kind, missing: str | None) -> Spellings:
    """The alleles of every label. One that is not a call is refused."""
    spellings = {name: spell(name, coding, missing) for name in block.labels.names}
    block.refuse(
        [name for name, alleles in spellings.items() if alleles is None], f"It is not a call. {REMEDY}"
    )
    return {name: alleles or [] for name, alleles in spellings.items()}


def with_heterozygote_letters(block: Block, spellings: Spellings) -> Spellings:
    """The spellings, with two alleles for IUPAC's letters and for the H of A, H and B."""
    letters = {allele for alleles in spellings.values() for allele in alleles if allele}
    heterozygotes = {"H": "AB"} if letters <= {"A", "B", "H"} else IUPAC
    if letters & {"C", "G", "T"}:
        three_bases = [name for name, alleles in spellings.items() if alleles in (["B"], ["H"])]
        block.refuse(three_bases, f"It is not one base or two. {REMEDY}")
    return {
        name: list(heterozygotes.get(alleles[0], alleles)) if len(alleles) == 1 else alleles
        for name, alleles in spellings.items()
    }


def writes_homozygotes_twice(spellings: Spellings) -> bool:
    """Whether there are calls such as "A/A". Without any, "A" beside "A/G" is short for one."""
    # 0/0 may be the missing call.
    return any(
        len(alleles) > 1 and len(set(alleles)) == 1 and alleles[0] != "0" for alleles in spellings.values()
    )


def without_bare_columns(block: Block, spellings: Spellings) -> Block:
    """Among calls such as "120/120", a column that never has two alleles is a measurement or a code."""
    single = [name for name, alleles in spellings.items() if len(alleles) == 1 and alleles != ["0"]]
    if not single or not writes_homozygotes_twice(spellings):
        return block
    several = [name for name, alleles in spellings.items() if len(alleles) > 1]
    return block.without((block.count(single) > 0) & (block.count(several) == 0))


def with_single_alleles_repeated(spellings: Spellings, ploidy: int) -> Spellings:
    """The spellings, with a lone allele as a homozygote where the table writes those once."""
    are_homozygotes = not writes_homozygotes_twice(spellings)
    # A lone 0 or 999 is a whole missing call, unless it is an allele in other calls.
    paired = {allele for alleles in spellings.values() if len(set(alleles)) > 1 for allele in alleles}
    whole = ({"0", "99", "999"} - paired) if not are_homozygotes else set()
    return {
        name: alleles * ploidy if len(alleles) == 1 and (are_homozygotes or alleles[0] in whole) else alleles
        for name, alleles in spellings.items()
    }


def complete_homozygotes(copies: Copies, missing: set[str]) -> int:
    """Repeat lone first alleles in place, if that is how homozygotes are written, as by GeneMapper.

    Returns:
        How many calls were completed.
    """
    codes, names = copies
    if codes.shape[2] != 2:
        return 0
    is_called = np.array([bool(name) and name not in missing for name in names])
    first, second = codes[:, :, 0], codes[:, :, 1]
    # In most tables, the first row has a homozygote and so ends the search.
    if any((is_called[one] & (one == other)).any() for one, other in zip(first, second, strict=True)):
        return 0
    is_lone = is_called[first] & ~is_called[second]
    if is_lone.sum() < MIN_LONE_ALLELES:
        return 0
    second[is_lone] = first[is_lone]
    return int(is_lone.sum())


# Numbers of up to four digits are joined alleles if, read so, this share of the varying loci
# have two different homozygotes. Single alleles would need sizes as far apart as 101 and 202, or 11 and 22.
MIN_SHARE_WITH_TWO_HOMOZYGOTES = 0.2
# At a locus, the first and second alleles come from one pool. Among this many calls, at least
# this share of either is also seen in the other place.
MIN_CALLS_TO_SHOW_POOL = 12
MIN_SHARE_IN_POOL = 0.25
# To bound the cost.
SAMPLED_LOCI = 200


class Numbers:
    """The digits of each label, which are empty for a missing call, and the most that each column has."""

    def __init__(self, block: Block, missing: str | None) -> None:
        names = block.labels.names
        found = ["" if canonical(name) in MISSING | {missing} else digits(name) for name in names]
        self.wrong = [name for name, number in zip(names, found, strict=True) if number is None]
        self.block = block
        self.digits = [number or "" for number in found]
        self.labels = replace(block.labels, names=self.digits)
        _, self.widths = call_lengths(self.labels)

    @property
    def usual_width(self) -> int:
        widths = self.widths[self.widths > 0]
        return int(np.sort(widths)[len(widths) // 2]) if len(widths) else 0

    def look_joined(self, ploidy: int) -> bool:
        """Whether the numbers are too long for one allele, or often repeat one as homozygotes do."""
        if self.usual_width > MAX_ALLELE_DIGITS + 1:
            return True
        size = -(-self.usual_width // ploidy)
        if self.usual_width < ploidy:
            return False
        sizes = {size, MAX_ALLELE_DIGITS} if self.usual_width > MAX_ALLELE_DIGITS else {size}
        is_homozygote = np.array(
            [any(len(set(cut(number, each, ploidy))) == 1 for each in sizes) for number in self.digits]
        )
        is_called = np.array(
            [bool(number.strip("0")) or (size == 1 and len(number) == ploidy) for number in self.digits]
        )
        loci = [np.unique(column) for column in self.block.labels.codes.T[:SAMPLED_LOCI]]
        varying = [labels[is_called[labels]] for labels in loci if is_called[labels].sum() > 1]
        n_with_two = sum(is_homozygote[labels].sum() > 1 for labels in varying)
        return n_with_two > 0 and n_with_two >= MIN_SHARE_WITH_TWO_HOMOZYGOTES * len(varying)

    def unlike_calls(self) -> NDArray[np.bool_]:
        """The columns of years, lengths and the like: too short, or oddly headed with unlike halves."""
        shortest = 0 if self.usual_width <= 2 else 3 if self.usual_width <= 4 else 4
        is_unlike: NDArray[np.bool_] = (self.widths > 0) & (self.widths < shortest)
        for at in odd_words(self.block.headings):
            numbers = [self.digits[code] for code in self.block.labels.codes[:, at].tolist()]
            size = -(-int(self.widths[at]) // 2)
            calls = [cut(number, size) for number in numbers if number.strip("0")]
            if len(calls) >= MIN_CALLS_TO_SHOW_POOL:
                first, second = np.array(calls).T
                shared = min(np.isin(first, second).mean(), np.isin(second, first).mean())
                is_unlike[at] |= shared < MIN_SHARE_IN_POOL
        return is_unlike

    def split(self, ploidy: int) -> Copies:
        """The copies. Loci may differ in their digits an allele, as in GENEPOP."""
        self.block.refuse(self.wrong, f"It is not a call. {REMEDY}")
        names = self.block.labels.names
        too_long = [
            name
            for name, number in zip(names, self.digits, strict=True)
            if len(number) > MAX_ALLELE_DIGITS * ploidy
        ]
        self.block.refuse(
            too_long, f"It is too long for {ploidy} alleles. For polyploids give --ploidy. {REMEDY}"
        )
        digits = allele_digits(self.labels, self.widths, ploidy).clip(min=1)
        sizes, kinds = np.unique(digits, return_inverse=True)
        spellings = []
        for size in sizes.tolist():
            used = calls_in(self.labels, digits == size)
            readings = [{number: cut(number, size, ploidy) for number in used}]
            if (size, ploidy) == (MAX_ALLELE_DIGITS, 2):
                readings.append({number: _cut_unpadded(number) for number in used})
            calls = min(readings, key=lambda reading: count_alleles(list(reading.values())))
            # With one digit, 0 may be an allele, as in 00, 01 and 11.
            zero = "0" if size == 1 else ""
            spellings += [
                [zero if each == "0" else each for each in calls.get(number, [])] for number in self.digits
            ]
        return spell_out(self.labels.by_kind(kinds), spellings)


def _cut_unpadded(number: str) -> list[str]:
    """Two sizes that were joined without zeros in front, as in 9898 and 10298: the two that are closest."""
    cuts = [[number[:at], number[at:]] for at in (2, 3) if 2 <= len(number) - at <= MAX_ALLELE_DIGITS]
    closest = min(
        cuts, key=lambda pair: abs(int(pair[0]) - int(pair[1])), default=cut(number, MAX_ALLELE_DIGITS)
    )
    return [canonical(allele) for allele in closest]


class Arranged(NamedTuple):
    """A table's copies, the name of each column of calls, and in words how a call is written."""

    block: Block
    copies: Copies
    names: list[str]
    description: str
    rows_per_call: int = 1


def count_rows_per_call(
    grid: Grid, others: dict[int, pl.Series], loci_in_rows: bool, ploidy: int | None
) -> int:
    """How many rows in turn have each id. Beyond two, a heading or the ploidy must confirm it."""
    at = name_column({at: grid.headings[at] for at in others}, others, loci_in_rows=loci_in_rows)
    if at is None:
        return 1
    runs = others[at].rle().struct.field("len").to_numpy()
    is_confirmed = runs[0] in (2, ploidy) or meaning(grid.headings[at]) == "individual"
    if len(runs) < 2 or runs[0] > MAX_COLUMNS_PER_LOCUS or not is_confirmed or np.median(runs) == 1:
        return 1
    return int(np.median(runs))


def arrange_numbers(
    block: Block, ploidy: int | None, missing: str | None, loci_in_rows: bool, one_row: bool
) -> Arranged:
    """A table whose cells are numbers: one allele each, or several that are joined."""
    numbers = Numbers(block, missing)
    if numbers.usual_width <= MAX_ALLELE_DIGITS + 1:
        # Coordinates in metres and the like are longer than any allele.
        shorter = block.without(numbers.widths > MAX_ALLELE_DIGITS + 1)
        arranged = _arrange_named_copies(shorter, Kind.NUMBER, ploidy, missing, loci_in_rows, one_row)
        if arranged:
            return arranged
        if shorter is not block and not Numbers(shorter, missing).look_joined(ploidy or 2):
            block, numbers = shorter, Numbers(shorter, missing)
    if ploidy == 1 or not numbers.look_joined(ploidy or 2):
        is_joined = ploidy not in (None, 1) and not columns_pair_up(block.labels.codes)
        if not (is_joined and numbers.usual_width > MAX_ALLELE_DIGITS):
            return _arrange_unnamed_copies(block, Kind.NUMBER, ploidy, missing)
    if ploidy in (None, 2):
        block = block.without(numbers.unlike_calls())
    copies = (numbers if numbers.block is block else Numbers(block, missing)).split(ploidy or 2)
    return Arranged(block, copies, block.headings, "alleles joined in one cell")


def arrange_spelled(
    block: Block, coding: Kind, ploidy: int | None, missing: str | None, loci_in_rows: bool, one_row: bool
) -> Arranged:
    """A table whose cells are letters, or numbers with marks between them."""
    spelled = {name: spell(name, coding, missing) or [] for name in block.labels.names}
    block = without_bare_columns(block, spelled)
    spellings = with_heterozygote_letters(block, spell_all(block, coding, missing))
    most = max(map(len, spellings.values()))
    if most <= 1:
        arranged = _arrange_named_copies(block, coding, ploidy, missing, loci_in_rows, one_row)
        if arranged or ploidy in (None, 1) or columns_pair_up(block.labels.codes):
            return arranged or _arrange_unnamed_copies(block, coding, ploidy, missing)
    if ploidy is not None:
        too_long = [name for name, alleles in spellings.items() if len(alleles) > ploidy]
        block.refuse(too_long, f"It has more alleles than the ploidy of {ploidy}. Leave out --ploidy.")
        if 1 < most < ploidy and writes_homozygotes_twice(spellings):
            raise block.grid.body[0].fault(f"no call has {ploidy} alleles. Leave out --ploidy.")
    spellings = with_single_alleles_repeated(spellings, ploidy or most)
    copies = spell_out(block.labels.codes, list(spellings.values()))
    return Arranged(block, copies, block.headings, "a call in each cell")


def _single_alleles(block: Block, coding: Kind, missing: str | None) -> Copies:
    """The copies of a table with one allele in each cell, as rows x columns."""
    spellings = spell_all(block, coding, missing)
    several = [name for name, alleles in spellings.items() if len(alleles) > 1]
    block.refuse(several, "The other cells have one allele each. Write all calls in one way.")
    codes, names = spell_out(block.labels.codes, list(spellings.values()))
    return Copies(codes[:, :, 0], names)


def _arrange_named_copies(
    block: Block, coding: Kind, ploidy: int | None, missing: str | None, loci_in_rows: bool, one_row: bool
) -> Arranged | None:
    """The calls, if repeated headings or ids show which single alleles belong together."""
    grid = block.grid
    groups = find_groups(dict(zip(block.columns.tolist(), block.headings, strict=True)))
    if groups and ploidy in (None, groups.size):
        block = block.without(~np.isin(block.columns, groups.columns))
        codes, names = _single_alleles(block, coding, missing)
        copies = Copies(codes.reshape(len(codes), -1, groups.size), names)
        if groups.are_numbered and ploidy is None:
            _refuse_possible_counts(grid, copies)
        return Arranged(block, copies, groups.names, f"{groups.size} columns a call")
    if loci_in_rows and ploidy != 1:
        block = _with_rows_of_a_locus_named_alike(block)
    n_rows = 1 if one_row or ploidy == 1 else count_rows_per_call(grid, block.others, loci_in_rows, ploidy)
    if n_rows == 1:
        return None
    ids = block.others[
        name_column(dict(enumerate(grid.headings)), block.others, loci_in_rows=loci_in_rows) or 0
    ]
    n_rows = ploidy or n_rows
    for end in ids.rle().struct.field("len").cum_sum():
        if end % n_rows:
            raise grid.body[end - 1].fault(
                f"{ids[end - 1]!r} does not have {n_rows} rows like the others. A row is lost or mislabelled:"
                " correct it, or give --ploidy with --one-row."
            )
    codes, names = _single_alleles(block, coding, missing)
    copies = Copies(codes.reshape(-1, n_rows, codes.shape[1]).transpose(0, 2, 1), names)
    if ploidy is None and meaning(grid.headings[0]) != "individual":
        _refuse_possible_counts(grid, copies)
    return Arranged(block, copies, block.headings, f"{n_rows} rows a call", n_rows)


def _with_rows_of_a_locus_named_alike(block: Block) -> Block:
    """The block with "L1" for both of two rows named "L1a" and "L1b", or "L1" and nothing."""
    at = name_column(dict(enumerate(block.grid.headings)), block.others, loci_in_rows=True)
    if at is None or not find_groups(dict(enumerate(block.others[at][:SAMPLED_NAMES]))):
        return block
    groups = find_groups(dict(enumerate(block.others[at])))
    if groups is None or len(groups.columns) != len(block.others[at]):
        return block
    return replace(block, others=block.others | {at: pl.Series(np.repeat(groups.names, groups.size))})


def _refuse_possible_counts(grid: Grid, copies: Copies) -> None:
    """Among alleles 1 and 2, 0 is the missing code and fills whole calls. If not, all may be counts."""
    if not {"0", "1", "2"} <= set(copies.names) <= {"", "0", "1", "2", "9"}:
        return
    if count_mixed(copies.codes == copies.names.index("0")):
        raise grid.body[0].fault(
            "0, 1 and 2 may be counts, or the alleles of calls that take several columns or rows. Give"
            " --format counts, or --format alleles with --ploidy (format= and ploidy= in Python)."
        )


def _arrange_unnamed_copies(block: Block, coding: Kind, ploidy: int | None, missing: str | None) -> Arranged:
    """Single alleles, with nothing but the data or the ploidy to show how many columns a call takes."""
    if ploidy != 1:
        # The columns of one locus are headed somewhat alike, so a lone word heads a measurement.
        starts = Counter(heading[:2] for heading in block.headings)
        lone = [at for at in odd_words(block.headings) if starts[block.headings[at][:2]] == 1]
        block = block.without(np.isin(np.arange(len(block.columns)), lone))
    codes, names = _single_alleles(block, coding, missing)
    n_columns = codes.shape[1]
    if ploidy is None and n_columns % 2 == 0 and columns_pair_up(codes):
        ploidy = 2
    if ploidy is None or n_columns % ploidy:
        raise block.grid.body[0].fault(
            f"the {n_columns} columns of calls have one allele in each cell, and their headings do not show"
            " which belong together. For haploids give --ploidy 1 (ploidy= in Python). For diploids give"
            " --ploidy 2, or head each locus's two columns alike, as in L1a,L1b."
        )
    copies = Copies(codes.reshape(len(codes), -1, ploidy), names)
    description = "an allele in each cell" if ploidy == 1 else f"{ploidy} columns a call"
    return Arranged(block, copies, block.headings[::ploidy], description)
