"""GENEPOP, with alleles of two or three digits, haploid or diploid.

Each locus has its own width: 2 or 3 digits if it is haploid, and 4 or 6 if it is diploid. A spreadsheet drops
leading zeros, and the width then misleads: 0102 becomes 102, which looks haploid, and 001002 becomes 1002.

A title and the names of the loci come first. Each population then starts with a line that says "Pop", and
each individual has its name, a comma and its calls.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.errors import AdmixkError
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.text.digit_calls import HAPLOID, refuse_other_labels, split_calls
from admixk.io.text.labels import Labels, look_up
from admixk.io.text.rows import Row, Source, fault, usual_width
from admixk.io.text.sections import all_as_words

# What a call is, by its number of digits.
KINDS = {2: "haploid, 2 digits", 3: "haploid, 3 digits", 4: "diploid, 2 digits", 6: "diploid, 3 digits"}
MAX_WIDTH = max(KINDS)
# What is asked of the calls at each locus. A call of zeros alone is missing at any width, and has no say.
TRAITS = {
    **{f"width {width}": f".{{{width}}}" for width in range(1, MAX_WIDTH + 1)},
    # 102 may be what is left of 0102, and 1002 or 1012 of 001002 or 001012.
    "unlike a cut 4": "(?![1-9]0.$).*",
    "unlike a cut 6": "(?![1-9](0..)?$).*",
    "like a cut 6": "[1-9]00[1-9]",
}
# A judgement: in a file of even calls, this many individuals show what every locus is like.
FIRST_ROWS = 50

Loci = NDArray[np.bool_]


def call_widths(labels: Labels, ploidy: int | None) -> NDArray[np.integer]:
    """The digits that each locus's calls had when they were written, which is one of `KINDS`."""
    has = _find_traits(labels)
    widths = np.arange(1, MAX_WIDTH + 1)
    is_present = np.array([has[f"width {width}"] for width in widths])
    is_called = is_present.any(axis=0)
    longest = (is_present * widths[:, None]).max(axis=0)
    # A locus that nobody has a call at takes the width of the longest call, or else of the longest zeros.
    longest[~is_called] = longest.max() or max(map(len, labels.names))
    is_uneven = is_present.sum(axis=0) > 1

    keeps_zeros = any(name[0] == "0" and name != "0" for name in labels.names)
    is_cut_6 = (longest == 4) & has["like a cut 6"] & ~has["unlike a cut 6"] & (not keeps_zeros)
    is_like_cut_4 = (longest == 3) & is_called & ~has["unlike a cut 4"]
    if ploidy is None:
        is_unclear = is_uneven | is_cut_6 | (is_called & ~np.isin(longest, list(KINDS)))
        is_unclear |= _may_be_cut_4(labels, longest, is_like_cut_4, keeps_zeros) & is_called
        _refuse_unclear(labels, is_unclear, longest)
        return np.where(np.isin(longest, list(KINDS)), longest, MAX_WIDTH)

    if ploidy == 1 and longest.max() <= 3:
        restored = np.maximum(longest, 2)
    elif ploidy == 2 and (longest.max() > 3 or not keeps_zeros or is_like_cut_4.any()):
        restored = np.where((longest > 4) | is_cut_6, 6, 4)
        # Where zeros were kept, a narrow locus among diploid ones is haploid, as mitochondria are.
        is_haploid = np.isin(longest, (2, 3)) & ~is_uneven & ~is_like_cut_4 & keeps_zeros
        restored[is_haploid] = longest[is_haploid]
    else:
        path = labels.rows[0].path
        raise AdmixkError(f"{path}: these calls of {longest.max()} digits cannot have ploidy {ploidy}.")
    _refuse_short_with_zeros(labels, is_uneven, restored)
    return np.asarray(restored)


def _find_traits(labels: Labels) -> dict[str, Loci]:
    """For each of `TRAITS`, the loci at which some call has it. One pass finds all, with a bit for each."""
    patterns = [re.compile(pattern) for pattern in TRAITS.values()]
    bits = [
        sum(1 << bit for bit, pattern in enumerate(patterns) if int(name) and pattern.fullmatch(name))
        for name in labels.names
    ]
    traits = np.array(bits, np.uint16)
    found = np.bitwise_or.reduce(look_up(traits, labels.codes[:FIRST_ROWS]), axis=0)
    # If the first rows show every trait of the file at every locus, the others can add nothing.
    if (found != np.bitwise_or.reduce(traits)).any():
        found |= np.bitwise_or.reduce(look_up(traits, labels.codes[FIRST_ROWS:]), axis=0)
    return {trait: found & (1 << bit) != 0 for bit, trait in enumerate(TRAITS)}


def _may_be_cut_4(
    labels: Labels, longest: NDArray[np.integer], is_like_cut_4: Loci, keeps_zeros: bool
) -> Loci:
    """The loci of three digits that may be diploid ones without their first zero."""
    has_three: Loci = longest == 3
    has_lost_zeros = "0" in labels.names or 4 in longest
    if has_lost_zeros and not keeps_zeros:
        return has_three
    # Sizes such as 102 and 104 pass for haploid only beside other haploid loci that have other sizes.
    is_suspect = bool(longest.max() > 3 or is_like_cut_4[has_three].all())
    return is_like_cut_4 & is_suspect


def _refuse_unclear(labels: Labels, is_unclear: Loci, longest: NDArray[np.integer]) -> None:
    if is_unclear.any():
        locus = int(is_unclear.argmax())
        remedy = (
            "has an unclear number of digits. Correct it or, if a spreadsheet dropped leading zeros, give "
            "--ploidy 1 or 2 (ploidy= in Python)."
        )
        _refuse_call(labels, locus, lambda call: len(call) < longest[locus], remedy)
        _refuse_call(labels, locus, lambda _: True, remedy)


def _refuse_short_with_zeros(labels: Labels, is_uneven: Loci, widths: NDArray[np.integer]) -> None:
    """A call that still starts with a zero has lost none, so it must have its locus's whole width."""
    lengths = [len(name) if name[0] == "0" and int(name) else MAX_WIDTH for name in labels.names]
    if min(lengths) == MAX_WIDTH or not is_uneven.any():
        return
    is_wrong = look_up(np.array(lengths, np.int8), labels.codes).min(axis=0) < widths
    if is_wrong.any():
        locus = int(is_wrong.argmax())
        remedy = "has fewer digits than others there. Give all of a locus's alleles the same number."
        _refuse_call(labels, locus, lambda call: call[0] == "0" and len(call) < widths[locus], remedy)


def _refuse_call(labels: Labels, locus: int, is_wrong: Callable[[str], object], remedy: str) -> None:
    """Raise an error at the first wrong call at a locus that is not missing, if there is one."""
    for row, code in zip(labels.rows, labels.codes[:, locus], strict=True):
        call = labels.names[code]
        if int(call) and is_wrong(call):
            raise row.fault(f"the call {call!r} at locus {locus + 1} {remedy}")


# What a spreadsheet may leave around a value.
PADDING = ' \t\xa0,;"'
# A line that starts with the letters "Pop", and one in which they are a word or are numbered, as in "Pop1".
POP_PREFIX = re.compile(r'[\s"]*pop[^,]*[\s,;"]*', re.IGNORECASE)
POP_WORD = re.compile(r'[\s"]*pop(?![a-z])[^,;]*[\s,;"]*', re.IGNORECASE)
# What such lines can start with. Testing that first passes over the others far more quickly.
POP_INITIALS = frozenset('Pp \t\xa0"')
CALLS = re.compile(r'[\s,;"]*\d[\d\s,;"]*')
# A judgement: this much of a line shows whether it is calls.
SAMPLED_CHARACTERS = 200
# The numbers of title lines that are tried, in order. The format's rule is one.
TITLE_LENGTHS = (1, 0, 2, 3)

Lines = list[tuple[int, str]]


class _Individuals(NamedTuple):
    """Each of `rows` has all of an individual's calls, and the number of the line on which they start."""

    names: list[str]
    populations: list[str]
    rows: list[Row]


def looks_like_genepop(source: Source) -> bool:
    _, texts = source.numbers_and_texts
    return any(
        POP_WORD.fullmatch(texts[index]) and _individual_follows(source.lines, index)
        for index in _possible_pop_lines(texts)
    )


def read_genepop(source: Source, *, ploidy: int | None = None) -> Dataset:
    lines = source.lines
    last_line, _ = lines[-1]
    _, texts = source.numbers_and_texts
    starts = [index for index in _possible_pop_lines(texts) if _starts_population(lines, index)]
    if not starts:
        message = 'the file ends with no line that says "Pop", so it is truncated or is not GENEPOP.'
        raise fault(source.path, last_line, message)
    if starts[-1] == len(lines) - 1:
        message = 'no individuals follow this "Pop", so the file is truncated. Copy it again.'
        raise fault(source.path, last_line, message)
    individuals = _read_individuals(source.path, lines, starts)
    n_loci = usual_width(individuals.rows)
    names = _locus_names([text for _, text in lines[: starts[0]]], n_loci, individuals.rows[0])

    labels, _ = Labels.read_long(individuals.rows, n_loci, slice(None), verbatim=True)
    refuse_other_labels(labels, "A GENEPOP call is 2, 3, 4 or 6 digits, with zeros for a missing allele.")
    if source.ends_in_mid_line:
        labels.refuse_cut_ending()
    widths = call_widths(labels, ploidy)
    calls, alleles = split_calls(labels, np.where(widths > 3, widths // 2, HAPLOID))

    table = pl.DataFrame({"individual": individuals.names, "population": individuals.populations})
    loci = locus_table(n_loci, locus=pl.Series(names), alleles=alleles)
    kinds = "; ".join(kind for width, kind in KINDS.items() if width in widths)
    return Dataset(calls, table, loci, layout=f"GENEPOP ({kinds})")


def _possible_pop_lines(texts: list[str]) -> list[int]:
    """The first line is never one: it is the title, and may say anything."""
    return [index for index, text in enumerate(texts) if text[0] in POP_INITIALS and index > 0]


def _starts_population(lines: Lines, index: int) -> bool:
    """A line that says just "Pop" always does. One such as "Pop1" does only if an individual follows it."""
    _, text = lines[index]
    if not POP_PREFIX.fullmatch(text):
        return False
    return text.strip(PADDING).lower() == "pop" or _individual_follows(lines, index)


def _individual_follows(lines: Lines, index: int) -> bool:
    below = [text[:SAMPLED_CHARACTERS] for _, text in lines[index + 1 : index + 3]]
    if not below or "," not in below[0]:
        return False
    _, _, calls = below[0].partition(",")
    # The calls may start on the line below the name.
    return CALLS.fullmatch(calls if calls.strip(PADDING) else below[-1]) is not None


def _spaced(text: str) -> str:
    """The text with spaces for whatever a spreadsheet may put between values."""
    return text.replace(",", " ").replace(";", " ").replace('"', " ")


def _read_individuals(path: Path, lines: Lines, starts: list[int]) -> _Individuals:
    """The individuals below the "Pop" lines, whose indices are `starts`."""
    individuals = _Individuals([], [], [])
    for count, (start, end) in enumerate(zip(starts, [*starts[1:], len(lines)], strict=True), 1):
        _, pop_line = lines[start]
        population = pop_line.lstrip(PADDING)[len("pop") :].strip(PADDING + "_:=") or f"pop{count}"
        names, rows = _read_population(path, lines[start + 1 : end])
        individuals.names.extend(names)
        individuals.populations.extend([population] * len(names))
        individuals.rows.extend(rows)
    return individuals


def _read_population(path: Path, lines: Lines) -> tuple[list[str], list[Row]]:
    """Each individual's name and calls. A line of calls with no name continues the one above it."""
    names = []
    rows: list[Row] = []
    continuations: dict[int, list[str]] = {}
    for number, text in lines:
        name, comma, calls = text.partition(",")
        # A comma that only ends a line of digits is a spreadsheet's padding.
        if rows and CALLS.fullmatch(name[:SAMPLED_CHARACTERS]) and not calls.strip(PADDING):
            continuations.setdefault(len(rows) - 1, []).append(name)
        elif comma:
            names.append(name.strip(PADDING))
            rows.append(Row(path, number, calls, None))
        else:
            raise fault(path, number, "an individual's line needs a comma between its name and its calls.")
    for index, more in continuations.items():
        rows[index].text = " ".join([rows[index].text, *more])
    return names, all_as_words(rows)


def _locus_names(header: list[str], n_loci: int, first_individual: Row) -> list[str]:
    """The names above the first "Pop", split in whichever way gives one for each locus."""
    for n_titles in TITLE_LENGTHS:
        text = ",".join(header[n_titles:])
        # Names may hold spaces, so spaces separate them only if nothing else fits.
        cells = text.replace(";", ",").replace("\t", ",").split(",")
        names = [name for cell in cells if (name := cell.strip(PADDING))]
        if len(names) != n_loci:
            names = _spaced(text).split()
        if len(names) == n_loci > 0 and not _hides_a_miscount(header, n_titles, names):
            return names
    raise first_individual.fault(
        f"individuals have {n_loci} calls, which is not the number of loci named above the first "
        '"Pop". The file needs a title line, then one name for each locus.'
    )


def _hides_a_miscount(header: list[str], n_titles: int, names: list[str]) -> bool:
    """Whether the names fit only because a title was counted as one, or one as a title."""
    if n_titles == 0:
        # A first name with spaces, where no other has any, is the title.
        return len(names) > 1 and " " in names[0] and not any(" " in name for name in names[1:])
    # A further title such as "Loc1" above "Loc2" is a name.
    last_title = header[n_titles - 1].strip(PADDING)
    return n_titles > 1 and re.sub(r"\d+", "0", last_title) == re.sub(r"\d+", "0", names[0])


FORMAT = Format(
    "genepop", read_genepop, suffixes=(".gen", ".genepop", ".gpop"), recognises=looks_like_genepop
)
