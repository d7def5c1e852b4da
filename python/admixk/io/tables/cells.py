"""What the cells of a table can be, and what its headings say."""

import re
from enum import StrEnum
from functools import lru_cache
from itertools import takewhile
from statistics import mode

from admixk.io.columns import describes_individuals, meaning
from admixk.io.text.labels import IUPAC, NUMBER, canonical
from admixk.io.text.missing import missing_codes

MISSING = missing_codes("table")
# A size may have one decimal, as forensic microvariants such as 9.3 do.
SIZE = re.compile(r"\d{1,4}(\.\d)?")
# A fragment's size or a base. Smaller numbers rank the alleles, and so recur at every locus.
SIZE_OR_BASE = re.compile(r"[1-9]\d\d|0?[5-9]\d|[ACGT]")
# Nothing but a call is written as 120/124, A/G or 0/1. A date or a season has other numbers.
SURE_CALL = re.compile(rf"({SIZE_OR_BASE.pattern}|[01])([/|]({SIZE_OR_BASE.pattern}|[01]))+")
# Bases, the A and B of arrays, or I and D for an insertion and a deletion.
LETTERS = re.compile(r"[ACGT]+|[ABID]")
# The same with no mark between them. Of two, one may be missing.
JOINED_LETTERS = re.compile(r"[ACGT]{1,12}|[AB]{1,12}|[ID]{1,12}|[ACGTBID][N?0-]|[N?0-][ACGTBID]")
JOINED_MISSING = re.compile(r"N+|-+|\?+")
# Beyond this many alleles, a cell is rather a row whose separator differs.
MAX_ALLELES_IN_CELL = 16
# The marks between alleles. A cell is split at the first of these that it has, so that "-9/-9" is two
# alleles.
MARKS = [re.compile(mark) for mark in (r"\s*[/|\\]\s*", r"\s*[:;]\s*", "_", r"\s+", "(?<=.)-(?=.)")]
DATE = re.compile(r"(19|20)\d\d[-/]\d\d?[-/]\d\d?( .*)?|\d\d?[-/]\d\d?[-/](19|20)\d\d( .*)?")
# A comma or a full stop could be a decimal mark, so it only parts letters, or sizes of three digits.
DOUBTFUL_MARK = re.compile(r"([1-9]\d\d|[A-Z])(?:\.|, ?)([1-9]\d\d|[A-Z])")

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
# What R, pandas and Polars call a column that had no heading.
NO_HEADING = re.compile(r"|Unnamed: ?\d+|\.\.\.\d+|X\.\d+|NA(\.\d+)?|_duplicated_\d+|__UNNAMED__\d+")
HAS_DIGIT = re.compile("[0-9]")
# A trait's heading is a word, with one digit at most. Genes, such as MHC, Adh and Ccnd1, are shorter.
TRAIT_HEADING = re.compile(r"[A-Za-z][a-z]{3,}([ _.][A-Za-z]+)*|[A-Z]?[a-z]{4,}[ _.]?[0-9]")
# Headings stand out from those of the loci if no more than this share of all are like them.
MAX_SHARE_ODD = 1 / 3


class Kind(StrEnum):
    """What a cell holds."""

    MISSING = "missing"
    DIGIT = "0, 1, 2 or another single digit"
    NUMBER = "120 or 120124"
    MARKED = "120/124 or 0/1"
    LETTERS = "A, R, AG or A/G"
    TEXT = "anything else"


CALLS = (Kind.DIGIT, Kind.NUMBER, Kind.MARKED, Kind.LETTERS)


def digits(cell: str) -> str | None:
    """A whole number's digits, with any leading zeros, and without the ".0" that a spreadsheet may add."""
    if cell.isascii() and cell.isdecimal():
        return cell
    label = canonical(cell)
    return label if NUMBER.fullmatch(cell) and label.isascii() and label.isdecimal() else None


def marked_alleles(cell: str, missing: str | None = None) -> list[str] | None:
    """The alleles of a call such as "120/124" or "A G", or None if the cell is not one."""
    cell = cell.upper().strip("[]()'")
    if cell in MISSING or DATE.fullmatch(cell):
        return None
    doubtful = DOUBTFUL_MARK.fullmatch(cell)
    splits = (mark.split(cell) for mark in MARKS)
    parts = list(doubtful.groups()) if doubtful else next((parts for parts in splits if len(parts) > 1), [])
    alleles = [canonical(part) for part in parts]
    called = [allele for allele in alleles if allele not in MISSING and allele not in (missing, "0")]
    is_call = all(map(SIZE.fullmatch, called)) or all(map(LETTERS.fullmatch, called))
    return alleles if 0 < len(alleles) <= MAX_ALLELES_IN_CELL and is_call else None


@lru_cache(maxsize=4096)
def kind(cell: str) -> Kind:
    """What a cell would be if it were a call."""
    label = canonical(cell)
    if label in MISSING or JOINED_MISSING.fullmatch(label):
        return Kind.MISSING
    if label == "0" and len(digits(cell) or "") > 2:
        # This is the missing call among joined alleles, such as 000000, or among sizes.
        return Kind.NUMBER
    alleles = marked_alleles(cell)
    if alleles is not None:
        called = [allele for allele in alleles if allele not in MISSING]
        if not called:
            return Kind.MISSING
        return Kind.LETTERS if any(map(str.isalpha, called)) else Kind.MARKED
    number = digits(cell)
    if number is not None:
        return Kind.DIGIT if len(number) == 1 else Kind.NUMBER
    if label in IUPAC or label == "H" or JOINED_LETTERS.fullmatch(label):
        return Kind.LETTERS
    return Kind.TEXT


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
    if "locus" in sites or {"contig", "position"} <= set(sites) or {"ref", "alt"} <= set(sites):
        return True
    return None


def odd_words(headings: list[str]) -> list[int]:
    """Which headings have no number, where most have one as the names of loci do."""
    words = [at for at, heading in enumerate(headings) if heading and not HAS_DIGIT.search(heading)]
    return words if len(words) <= MAX_SHARE_ODD * len(headings) else []


def words_around_loci(headings: list[str]) -> list[int]:
    """Which headings at either end are words, such as "Infected" or "Treat1", where the loci have numbers."""

    def is_word(at: int) -> bool:
        stem = re.sub(r"[ _.]?[0-9]$", "", headings[at])
        return bool(TRAIT_HEADING.fullmatch(headings[at]) or FIELD_HEADING.fullmatch(stem))

    def is_outer(at: int) -> bool:
        return is_word(at) or not HAS_DIGIT.search(headings[at])

    columns = range(len(headings))
    outer = {*takewhile(is_outer, columns), *takewhile(is_outer, reversed(columns))}
    words = sorted(filter(is_word, outer))
    if not words or sum(not HAS_DIGIT.search(each) for each in headings) > MAX_SHARE_ODD * len(headings):
        return []
    # Loci may be words too, as in "locus1". They then start as most headings do, or as an inner one does.
    starts = [heading[:3] for heading in headings]
    locus_starts = {mode(starts), *(starts[at] for at in columns if at not in outer)}
    return [at for at in words if starts[at] not in locus_starts]
