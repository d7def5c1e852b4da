"""Which cells of a table make up each call, and the alleles in them."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.io.columns import meaning
from admixk.io.tables.cells import (
    MAX_SHARE_ODD,
    MISSING,
    NO_HEADING,
    SIZE,
    Kind,
    digits,
    kind,
    marked_alleles,
    odd_words,
)
from admixk.io.tables.columns import Block, name_column
from admixk.io.tables.grid import Grid
from admixk.io.text.labels import (
    IUPAC,
    MAX_ALLELE_DIGITS,
    Copies,
    allele_digits,
    call_lengths,
    calls_in,
    canonical,
    columns_pair_up,
    count_alleles,
    cut,
    spell_out,
)
from admixk.io.text.missing import count_mixed
from admixk.io.text.rows import SAMPLED_COLUMNS, SAMPLED_ROWS

REMEDY = (
    "If it means a missing call, give it as --missing. If the column is not a locus, remove it, or put it"
    " first and give --leading-columns."
)
# If this many calls lack a second allele and none has one twice, that is no accident.
MIN_LONE_ALLELES = 5
# Numbers of up to four digits are joined alleles if, read so, this share of the varying loci have two
# different homozygotes. Single alleles would need sizes as far apart as 101 and 202, or 11 and 22.
MIN_SHARE_WITH_TWO_HOMOZYGOTES = 0.2
# More columns in a series are loci that are numbered in turn, not the copies of one call.
MAX_COLUMNS_PER_LOCUS = 8
# The numbered columns that come in pairs without being a locus.
NUMBERED_FIELD = re.compile(r"(pc|coord|parent|pop|site|group|cluster|region|level|utm|id)[ _.]?[12]", re.I)
# What may follow a locus's name in its later columns, when the first has the bare name.
REPEAT_SUFFIX = re.compile(r"|[ ._-]\d|[ ._-]?[b-h]|\.\.\.\d+|_duplicated_\d+", re.I)
# What stands between a locus's name and the letter or digit that counts its columns.
BEFORE_COUNTER = re.compile(r"([ ._(-]*allele|[ ._(-]+al?)?[ ._(-]*$", re.I)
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
        is_call = all(each in MISSING or each == missing or SIZE.fullmatch(each) for each in alleles)
        return alleles if is_call else None
    if alleles is None and kind(cell) is Kind.LETTERS:
        alleles = list(label)
    if alleles is None:
        return [] if label in ("0", "9") or set(label) == {missing} else None
    # Among letters, 0 is only ever a missing allele.
    alleles = ["" if allele in MISSING or allele in ("0", missing) else allele for allele in alleles]
    if not any(alleles):
        return []
    return None if any(allele[:1].isdigit() for allele in alleles) else alleles


def _spell_all(block: Block, coding: Kind, missing: str | None) -> Spellings:
    """The alleles of every label. One that is not a call is refused."""
    spellings = {name: spell(name, coding, missing) for name in block.labels.names}
    block.refuse([name for name in spellings if spellings[name] is None], f"It is not a call. {REMEDY}")
    letters = {allele for alleles in spellings.values() for allele in alleles or [] if allele}
    if letters & {"C", "G", "T"}:
        three_bases = [name for name, alleles in spellings.items() if alleles in (["B"], ["H"])]
        block.refuse(three_bases, f"It is not one base or two. {REMEDY}")
    # One letter may stand for a heterozygote: IUPAC's, or the H of A, H and B.
    heterozygotes = {"H": "AB"} if letters <= {"A", "B", "H"} else IUPAC
    return {name: [*heterozygotes.get("/".join(each or []), each or [])] for name, each in spellings.items()}


def _writes_homozygotes_twice(spellings: Spellings) -> bool:
    """Whether there are calls such as "A/A". Without any, "A" beside "A/G" is short for one."""
    # 0/0 may be the missing call.
    return any(len(call) > len(set(call)) == 1 and call[0] != "0" for call in spellings.values())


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
        widths = np.sort(self.widths[self.widths > 0])
        self.usual_width = int(widths[len(widths) // 2]) if len(widths) else 0

    def count_calls(self, columns: list[int], ploidy: int) -> list[tuple[int, int]]:
        """How many different calls each column has if its numbers are joined, and how many homozygotes."""
        size = -(-self.usual_width // ploidy)
        sizes = {size, MAX_ALLELE_DIGITS} if self.usual_width > MAX_ALLELE_DIGITS else {size}
        # With one digit an allele, 00 may be a call.
        is_called = np.array([bool(n.strip("0")) or (size == 1 and len(n) == ploidy) for n in self.digits])
        is_alike = np.array([any(len(set(cut(n, each, ploidy))) == 1 for each in sizes) for n in self.digits])
        loci = (np.unique(self.labels.codes[:, at]) for at in columns)
        return [(is_called[labels].sum(), (is_called & is_alike)[labels].sum()) for labels in loci]

    def look_joined(self, ploidy: int) -> bool:
        """Whether numbers that are short enough for one allele often repeat one, as homozygotes do."""
        if self.usual_width < ploidy:
            return False
        counts = self.count_calls([*range(len(self.widths))[:SAMPLED_COLUMNS]], ploidy)
        has_two = [n_homozygotes > 1 for n_calls, n_homozygotes in counts if n_calls > 1]
        return any(has_two) and sum(has_two) >= MIN_SHARE_WITH_TWO_HOMOZYGOTES * len(has_two)

    def unlike_calls(self) -> NDArray[np.bool_]:
        """The columns of years, lengths and the like: too short, or oddly headed and never homozygous."""
        shortest = 0 if self.usual_width <= 2 else 3 if self.usual_width <= 4 else 4
        is_unlike: NDArray[np.bool_] = (self.widths > 0) & (self.widths < shortest)
        if odd := odd_words(self.block.headings):
            is_unlike[odd] |= [n_homozygotes == 0 for _, n_homozygotes in self.count_calls(odd, 2)]
        return is_unlike

    def split(self, ploidy: int) -> Copies:
        """The copies. Loci may differ in their digits an allele, as in GENEPOP."""
        self.block.refuse(self.wrong, f"It is not a call. {REMEDY}")
        numbers = zip(self.block.labels.names, self.digits, strict=True)
        too_long = [name for name, number in numbers if len(number) > MAX_ALLELE_DIGITS * ploidy]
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


class Groups(NamedTuple):
    """Runs of `size` columns that share a name. `are_numbered` if only digits tell a run's headings apart."""

    starts: list[int]
    names: list[str]
    size: int
    are_numbered: bool

    @property
    def columns(self) -> list[int]:
        return [start + offset for start in self.starts for offset in range(self.size)]


def find_groups(headings: dict[int, str]) -> Groups | None:
    """The loci, if most have several columns, as in "L1a,L1b". `headings` are of the possible calls."""
    runs = []
    taken = -1
    for start in headings:
        if start > taken and headings[start]:
            size, name, is_numbered = _run_at(headings, start)
            runs.append((start, size, name, is_numbered))
            taken = start + size - 1
    sizes = Counter(size for _, size, _, _ in runs if 1 < size <= MAX_COLUMNS_PER_LOCUS)
    if not sizes:
        return None
    usual = max(sizes, key=lambda size: size * sizes[size])
    kept = [run for run in runs if run[1] == usual and not NUMBERED_FIELD.fullmatch(headings[run[0]])]
    are_numbered = all(is_numbered for *_, is_numbered in kept)
    # "L1,L2" alone are two loci.
    if len(headings) - len(kept) * usual > MAX_SHARE_ODD * len(headings) or (are_numbered and len(kept) < 2):
        return None
    return Groups([start for start, *_ in kept], [name for _, _, name, _ in kept], usual, are_numbered)


def _run_at(headings: dict[int, str], start: int) -> tuple[int, str, bool]:
    """How many columns from this one on are of one locus, its name, and whether the columns are numbered."""
    first = headings[start]
    size = 1
    while start + size in headings and _repeats(first, headings[start + size]):
        size += 1
    if size > 1:
        return size, first.partition("...")[0], False

    # Otherwise one character counts the copies, as in "L1a", "L1.1" and "L1 (allele 1)".
    at = len(first) - 1
    second = headings.get(start + 1, "")
    while at > 0 and first[:at] != second[:at]:
        at -= 1
    before, counter, after = first[:at], first[at : at + 1], first[at + 1 :]
    if not before + after or counter not in ("0", "1", "a", "A"):
        return 1, first, False
    while headings.get(start + size) == before + chr(ord(counter) + size) + after:
        size += 1
    # Names such as "AL01" to "AL06" are a series. So are "L1" to "L4", though two could be one locus.
    if counter.isdecimal() and (before.endswith("0") or (size > 2 and before[-1:].isalnum())):
        return 1, first, False
    stem = BEFORE_COUNTER.sub("", before) if before[-1:] in " ._(-aAlLeE" else before
    return size, (stem + after.lstrip(")")).strip(" ._-") or first, counter.isdecimal()


def _repeats(first: str, later: str) -> bool:
    """Whether a later heading is absent, or is the first one again."""
    if NO_HEADING.fullmatch(later) or later == "X":
        return True
    # readr numbers every repeated heading by its column, as in "L1...3,L1...4".
    name = first.partition("...")[0]
    return later.startswith(name) and REPEAT_SUFFIX.fullmatch(later[len(name) :]) is not None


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
    at = name_column(grid.headings, others, loci_in_rows=loci_in_rows)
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
    numbers = single = Numbers(block, missing)
    is_joined = numbers.usual_width > MAX_ALLELE_DIGITS + 1
    if not is_joined:
        # Coordinates in metres and the like are longer than any allele.
        is_long = numbers.widths > MAX_ALLELE_DIGITS + 1
        single = Numbers(block.without(is_long), missing) if is_long.any() else numbers
        if arranged := _arrange_named_copies(
            single.block, Kind.NUMBER, ploidy, missing, loci_in_rows, one_row
        ):
            return arranged
        could_be_joined = ploidy is not None and single.usual_width > MAX_ALLELE_DIGITS
        is_joined = could_be_joined and not columns_pair_up(single.labels.codes)
    if ploidy == 1 or not (is_joined or single.look_joined(ploidy or 2)):
        return _arrange_unnamed_copies(single.block, Kind.NUMBER, ploidy, missing)
    if ploidy in (None, 2):
        block = block.without(numbers.unlike_calls())
    copies = (numbers if numbers.block is block else Numbers(block, missing)).split(ploidy or 2)
    return Arranged(block, copies, block.headings, "alleles joined in one cell")


def arrange_spelled(
    block: Block, coding: Kind, ploidy: int | None, missing: str | None, loci_in_rows: bool, one_row: bool
) -> Arranged:
    """A table whose cells are letters, or numbers with marks between them."""
    spelled = {name: spell(name, coding, missing) or [] for name in block.labels.names}
    bare = [name for name, alleles in spelled.items() if len(alleles) == 1 and alleles != ["0"]]
    if bare and _writes_homozygotes_twice(spelled):
        # Among calls such as "120/120", a column that never has two alleles is a measurement or a code.
        several = [name for name, alleles in spelled.items() if len(alleles) > 1]
        block = block.without((block.count(bare) > 0) & (block.count(several) == 0))
    spellings = _spell_all(block, coding, missing)
    is_written_twice = _writes_homozygotes_twice(spellings)
    most = max(map(len, spellings.values()))
    if most <= 1:
        arranged = _arrange_named_copies(block, coding, ploidy, missing, loci_in_rows, one_row)
        if arranged or ploidy in (None, 1) or columns_pair_up(block.labels.codes):
            return arranged or _arrange_unnamed_copies(block, coding, ploidy, missing)
    if ploidy is not None:
        too_long = [name for name, alleles in spellings.items() if len(alleles) > ploidy]
        block.refuse(too_long, f"It has more alleles than the ploidy of {ploidy}. Leave out --ploidy.")
        if 1 < most < ploidy and is_written_twice:
            raise block.grid.body[0].fault(f"no call has {ploidy} alleles. Leave out --ploidy.")
    # A lone 0 or 999 is a whole missing call, unless it is an allele in other calls.
    whole = {"0", "99", "999"}.difference(*(call for call in spellings.values() if len(set(call)) > 1))
    calls = [
        call * (ploidy or most) if len(call) == 1 and (not is_written_twice or call[0] in whole) else call
        for call in spellings.values()
    ]
    copies = spell_out(block.labels.codes, calls)
    return Arranged(block, copies, block.headings, "a call in each cell")


def _single_alleles(block: Block, coding: Kind, missing: str | None) -> Copies:
    """The copies of a table with one allele in each cell, as rows x columns."""
    spellings = _spell_all(block, coding, missing)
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
    ids = block.others[name_column(grid.headings, block.others, loci_in_rows=loci_in_rows) or 0]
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
    at = name_column(block.grid.headings, block.others, loci_in_rows=True)
    if at is None or not find_groups(dict(enumerate(block.others[at][:SAMPLED_ROWS]))):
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
