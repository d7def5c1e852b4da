"""What the headings of a table say: which columns are not calls, and which belong to one locus."""

import re
from collections import Counter
from itertools import takewhile
from statistics import mode
from typing import NamedTuple

from admixk.io.columns import describes_individuals, meaning

LOCUS_HEADING = re.compile(r"#?(snp|locus|loci|marker|variant|rs)s?[ _.#]?(id|name)?#?", re.I)
# These head the names of the rows, whether those are individuals or loci.
NEUTRAL_HEADING = re.compile(r"\W*(ids?|name|label)\W*", re.I)
# The other columns that describe a locus, with our name for each.
SITE_HEADINGS = {
    **dict.fromkeys(["chr", "chrom", "chromosome", "contig", "scaffold", "seqid", "lg"], "contig"),
    **dict.fromkeys(["pos", "position", "bp"], "position"),
    **dict.fromkeys(["ref", "reference"], "ref"),
    **dict.fromkeys(["alt", "alternate", "alternative"], "alt"),
    **dict.fromkeys(["cm", "(c)m", "counted", "alleles", "a1", "a2", "major", "minor", "strand"], "other"),
    **dict.fromkeys(["qual", "filter", "info", "format", "maf", "start", "end"], "other"),
}
# What else is noted in the field and the laboratory, often as numbers that would pass for calls. A unit or a
# second word may follow, but no number, since loci have such names as "Well12". Only the last few words
# may have one.
FIELD_HEADING = re.compile(
    r"(age|alt|altitude|area|batch|clade|class|cluster|cohort|colony|comments?|coord\w*|date|day|deme|depth"
    r"|east|elev|elevation|gender|generation|gps|habitat|height|index|lane|length|mass|month|nest|no|north"
    r"|notes?|nr|num|number|order|pheno|plate|plot|remarks?|rep|replicate|row|run|season|size|stage|status"
    r"|subpop\w*|transect|treatment|type|utm[a-z]*|weight|well|zone|[xy][ _.]?coord\w*"
    r"|(pop|population|site|group|region|sex|year)(?=[ _.]))([ _.(]\D*)?"
    r"|(date|length|parent|weight|year)[ _.]?\d{1,4}",
    re.I,
)
# The numbered columns that come in pairs without being a locus.
NUMBERED_FIELD = re.compile(r"(pc|coord|parent|pop|site|group|cluster|region|level|utm|id)[ _.]?[12]", re.I)
# What R, pandas and Polars call a column that had no heading.
NO_HEADING = re.compile(r"|Unnamed: ?\d+|\.\.\.\d+|X\.\d+|NA(\.\d+)?|_duplicated_\d+|__UNNAMED__\d+")
# What may follow a locus's name in its later columns, when the first has the bare name.
REPEAT_SUFFIX = re.compile(r"|[ ._-]\d|[ ._-]?[b-h]|\.\.\.\d+|_duplicated_\d+", re.I)
# What stands between a locus's name and the letter or digit that counts its columns.
BEFORE_COUNTER = re.compile(r"([ ._(-]*allele|[ ._(-]+al?)?[ ._(-]*$", re.I)
HAS_DIGIT = re.compile("[0-9]")
# Genes that name loci, such as MHC, vWA and Adh, are shorter or have capitals.
PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{4,}([ _.][A-Za-z]+)*")
# A heading without a number stands out if no more than this share of them lack one.
MAX_SHARE_OF_WORDS = 0.3
# More columns in a series are loci that are numbered in turn, not the copies of one call.
MAX_COLUMNS_PER_LOCUS = 8
# The share of the possible loci's columns that must be in groups. The rest describe the rows.
MIN_SHARE_IN_GROUPS = 0.6


def site_meaning(heading: str) -> str | None:
    """Our name for a heading that a table with loci in rows has, if this is one."""
    if LOCUS_HEADING.fullmatch(heading):
        return "locus"
    return SITE_HEADINGS.get(heading.lower().lstrip("#"))


def describes_rows(heading: str, *, loci_in_rows: bool) -> bool:
    """Whether a heading shows that its column holds no calls."""
    if loci_in_rows:
        return site_meaning(heading) is not None or meaning(heading) == "individual"
    return describes_individuals(heading) or FIELD_HEADING.fullmatch(heading) is not None


def names_loci_in_rows(headings: list[str]) -> bool | None:
    """Whether the headings of the outer columns say that the rows are loci. None if they do not say."""
    sites = [site_meaning(heading) for heading in headings]
    meanings = [meaning(heading) for heading in headings if not NEUTRAL_HEADING.fullmatch(heading)]
    if "population" in meanings:
        return False
    if sites[0] in ("locus", "contig"):
        return True
    # "Position" may be a sample's place on a plate, and "Alt" its altitude.
    if "individual" in meanings:
        return False
    if {"contig", "position"} <= set(sites) or {"ref", "alt"} <= set(sites):
        return True
    return None


def odd_words(headings: list[str]) -> list[int]:
    """Which headings have no number, where most have one as the names of loci do."""
    words = [at for at, heading in enumerate(headings) if heading and not HAS_DIGIT.search(heading)]
    return words if len(words) <= MAX_SHARE_OF_WORDS * len(headings) else []


def words_around_loci(headings: list[str]) -> list[int]:
    """Which headings at either end are words, such as "Infected" or "Treat1", where the loci have numbers."""

    def is_word(at: int) -> bool:
        # Traits are few, so they are numbered with one digit at most.
        stem = re.sub(r"[ _.]?[0-9]$", "", headings[at])
        return not HAS_DIGIT.search(stem) and bool(
            PLAIN_WORD.fullmatch(stem) or FIELD_HEADING.fullmatch(stem)
        )

    def is_unlike_a_locus(at: int) -> bool:
        return is_word(at) or not HAS_DIGIT.search(headings[at])

    columns = range(len(headings))
    outer = {*takewhile(is_unlike_a_locus, columns), *takewhile(is_unlike_a_locus, reversed(columns))}
    if not outer:
        return []
    unnumbered = {at for at in columns if headings[at] and not HAS_DIGIT.search(headings[at])}
    if not unnumbered <= outer or len(unnumbered) > MAX_SHARE_OF_WORDS * len(headings):
        return []
    # Loci may be words too, as in "locus1". They then start as most headings do, or as an inner one does.
    starts = [heading[:3] for heading in headings]
    locus_starts = {mode(starts), *(starts[at] for at in columns if at not in outer)}
    return [at for at in sorted(outer) if is_word(at) and starts[at] not in locus_starts]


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
    if len(kept) * usual < MIN_SHARE_IN_GROUPS * len(headings) or (are_numbered and len(kept) < 2):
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
