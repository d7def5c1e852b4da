"""GENEPOP, with alleles of two or three digits, haploid or diploid.

A title and the names of the loci come first. Each population then starts with a line that says "Pop", and
each individual has its name, a comma and its calls.

Each locus has its own width: 2 or 3 digits if it is haploid, and 4 or 6 if it is diploid. A spreadsheet drops
leading zeros, and the width then misleads: 0102 becomes 102, which looks haploid, and 001002 becomes 1002.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.errors import AdmixkError
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.text.labels import (
    DIGIT_CALL,
    HAPLOID,
    Labels,
    all_calls_are,
    allele_digits,
    call_lengths,
    keeps_zeros,
    split_calls,
)
from admixk.io.text.rows import PADDING, SAMPLED_CHARACTERS, WORD, Row, Rows, Source

# What a call is, by its number of digits.
KINDS = {2: "haploid, 2 digits", 3: "haploid, 3 digits", 4: "diploid, 2 digits", 6: "diploid, 3 digits"}
# A line that starts with the letters "Pop", and one in which they are a word or are numbered, as in "Pop1".
POP_PREFIX = re.compile(r'[\s"]*pop[^,]*[\s,;"]*', re.IGNORECASE)
POP_WORD = re.compile(r'[\s"]*pop(?![a-z])[^,;]*[\s,;"]*', re.IGNORECASE)
CALLS = re.compile(r'[\s,;"]*\d[\d\s,;"]*')
# The numbers of title lines that are tried, in order. The format's rule is one.
TITLE_LENGTHS = (1, 0, 2, 3)


def looks_like_genepop(source: Source) -> bool:
    rows = source.all_rows
    return any(_individual_follows(rows, at) for at in _pop_lines(rows, POP_WORD))


def read_genepop(source: Source, *, ploidy: int | None = None) -> Dataset:
    rows = source.all_rows
    # A line that says just "Pop" starts a population. One such as "Pop1" does if an individual follows it.
    starts = [
        at
        for at in _pop_lines(rows, POP_PREFIX)
        if rows[at].text.strip(PADDING).lower() == "pop" or _individual_follows(rows, at)
    ]
    if not starts:
        raise rows[-1].fault(
            'the file ends with no line that says "Pop", so it is truncated or is not GENEPOP.'
        )
    if starts[-1] == len(rows) - 1:
        raise rows[-1].fault('no individuals follow this "Pop", so the file is truncated. Copy it again.')
    individuals, body = _read_individuals(rows, starts)
    n_loci = body.usual_sizes().cells
    names = _locus_names(rows[: starts[0]].texts(), n_loci, body[0])

    labels, _ = Labels.read(body, n_loci, slice(None), verbatim=True)
    labels.refuse(
        [name for name in labels.names if not DIGIT_CALL.fullmatch(name)],
        "A GENEPOP call is 2, 3, 4 or 6 digits, with zeros for a missing allele.",
    )
    labels.refuse_cut_ending()
    widths = _call_widths(labels, ploidy)
    calls, alleles = split_calls(labels, np.where(widths > 3, widths // 2, HAPLOID))
    loci = locus_table(n_loci, locus=pl.Series(names), alleles=alleles)
    kinds = "; ".join(kind for width, kind in KINDS.items() if width in widths)
    return Dataset(calls, individuals, loci, layout=f"GENEPOP ({kinds})")


def _pop_lines(rows: Rows, pattern: re.Pattern[str]) -> Iterator[int]:
    """The first line is never one: it is the title, and may say anything."""
    return (at for at in rows.starting_with(b"Pp") if at > 0 and pattern.fullmatch(rows[at].text))


def _individual_follows(rows: Rows, at: int) -> bool:
    below = [text[:SAMPLED_CHARACTERS] for text in rows[at + 1 : at + 3].texts()]
    if not below or "," not in below[0]:
        return False
    _, _, calls = below[0].partition(",")
    # The calls may start on the line below the name.
    return CALLS.fullmatch(calls if calls.strip(PADDING) else below[-1]) is not None


def _read_individuals(rows: Rows, starts: list[int]) -> tuple[pl.DataFrame, Rows]:
    """The individuals below the "Pop" lines, and a row of calls for each, which may span several lines."""
    names: list[str] = []
    populations: list[str] = []
    firsts = []
    prefixes: list[str] = []
    for count, (start, end) in enumerate(zip(starts, [*starts[1:], len(rows)], strict=True), 1):
        population = rows[start].text.lstrip(PADDING)[len("pop") :].strip(PADDING + "_:=") or f"pop{count}"
        for at, row in enumerate(rows[start + 1 : end]):
            name, comma, calls = row.text.partition(",")
            # A line of calls with no name continues the one above. A comma that ends it is only padding.
            if at > 0 and not WORD.search(calls) and CALLS.fullmatch(name[:SAMPLED_CHARACTERS]):
                prefixes.append("")
                continue
            if not comma:
                raise row.fault("an individual's line needs a comma between its name and its calls.")
            names.append(name.strip(PADDING))
            populations.append(population)
            firsts.append(len(prefixes))
            prefixes.append(name + comma)
    body = rows.without([*range(starts[0]), *starts]).after(prefixes).joined_from(firsts)
    return pl.DataFrame({"individual": names, "population": populations}), body.as_words()


def _locus_names(header: list[str], n_loci: int, first_individual: Row) -> list[str]:
    """The names above the first "Pop", split in whichever way gives one for each locus."""
    for n_titles in TITLE_LENGTHS:
        text = ",".join(header[n_titles:])
        # Names may hold spaces, so spaces separate them only if nothing else fits.
        cells = text.replace(";", ",").replace("\t", ",").split(",")
        names = [name for cell in cells if (name := cell.strip(PADDING))]
        if len(names) != n_loci:
            names = WORD.findall(text)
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


def _call_widths(labels: Labels, ploidy: int | None) -> NDArray[np.intp]:
    """The digits that each locus's calls had when they were written, which is one of `KINDS`."""
    shortest, longest = call_lengths(labels)
    is_called = longest > 0
    is_uneven = shortest < longest
    # A locus that nobody has a call at takes the width of the longest call, or else of the longest zeros.
    longest = np.where(is_called, longest, longest.max() or max(map(len, labels.names)))
    has_zeros = keeps_zeros(labels)
    # 102 may be what is left of 0102.
    is_like_cut = all_calls_are("[1-9]0.", labels, is_called & (longest == 3))
    widths: NDArray[np.intp] = 2 * allele_digits(labels, longest, 2).clip(min=2)

    if ploidy is None:
        # Three digits are haploid only if nothing shows that zeros were lost.
        is_unclear = is_uneven | np.isin(longest, (1, 5)) | ((longest == 4) & (widths == 6))
        if not has_zeros and ("0" in labels.names or 4 in longest):
            is_unclear |= longest == 3
        elif longest.max() > 3 or is_like_cut[longest == 3].all():
            is_unclear |= is_like_cut
        remedy = (
            "has an unclear number of digits. Correct it or, if a spreadsheet dropped leading zeros, give "
            "--ploidy 1 or 2 (ploidy= in Python)."
        )
        _refuse_calls(labels, is_unclear & is_uneven, lambda call, at: len(call) < longest[at], remedy)
        _refuse_calls(labels, is_unclear & is_called, lambda call, at: True, remedy)
        return np.where(np.isin(longest, list(KINDS)), longest, max(KINDS))

    if ploidy == 1 and longest.max() <= 3:
        widths = longest.clip(min=2)
    elif ploidy == 2 and (longest.max() > 3 or not has_zeros or is_like_cut.any()):
        # Where zeros were kept, a narrow locus among diploid ones is haploid, as mitochondria are.
        is_haploid = np.isin(longest, (2, 3)) & ~is_uneven & ~is_like_cut & has_zeros
        widths[is_haploid] = longest[is_haploid]
    else:
        path = labels.rows.path
        raise AdmixkError(f"{path}: these calls of {longest.max()} digits cannot have ploidy {ploidy}.")
    # A call that still starts with a zero has lost none, so it must have its locus's whole width.
    remedy = "has fewer digits than others there. Give all of a locus's alleles the same number."
    _refuse_calls(
        labels, is_uneven & has_zeros, lambda call, at: call < "1" and len(call) < widths[at], remedy
    )
    return widths


def _refuse_calls(
    labels: Labels, loci: NDArray[np.bool_], is_wrong: Callable[[str, int], object], remedy: str
) -> None:
    """Raise an error at the first wrong call of these loci that is not missing, if there is one."""
    for locus in np.flatnonzero(loci).tolist():
        for index, call in enumerate(labels.column(locus)):
            if int(call) and is_wrong(call, locus):
                raise labels.rows[index].fault(f"the call {call!r} at locus {locus + 1} {remedy}")


FORMAT = Format(
    "genepop", read_genepop, suffixes=(".gen", ".genepop", ".gpop"), recognises=looks_like_genepop
)
