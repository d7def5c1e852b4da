"""The names of contigs: lists such as 1-22,X, and the numbers that stand for human sex chromosomes."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

Contigs = str | Iterable[str | int]

# PLINK numbers the human X, Y, XY and MT 23 to 26. EIGENSTRAT numbers MT 90, and XY 91.
NAME_OF_NUMBER = {"23": "X", "24": "Y", "25": "XY", "26": "MT", "90": "MT", "91": "XY"}
LAST_PLINK_NUMBER = 26
SEX_AND_MITOCHONDRIAL_CONTIGS = ["X", "Y", "XY", "Z", "W", "M", "MT"]


class ContigMatch(NamedTuple):
    """What a list of contigs names.

    Attributes:
        matched: The contigs, as the data spell them.
        unknown: The items that name none.
        translated: For each contig that was found only through the human numbering, what was asked for.
    """

    matched: list[str]
    unknown: list[str]
    translated: dict[str, str]


def could_be_human(contigs: pl.Series) -> bool:
    """A number that no human chromosome has shows another species, in which 23 to 26 are autosomes."""
    numbers = contigs.str.to_uppercase().str.strip_prefix("CHR").cast(pl.Int64, strict=False)
    is_not_human = numbers.is_between(27, 89) | (numbers > 91)
    return not is_not_human.any()


def match_contigs(wanted: Contigs, present: list[str]) -> ContigMatch:
    """Find the contigs that items such as X and 1-22 name."""
    items = str(wanted).split(",") if isinstance(wanted, str | int) else wanted
    names_of_code: dict[str, list[str]] = {}
    for name in present:
        names_of_code.setdefault(_code(name), []).append(name)
    # A draft assembly has very many contigs, so an item is looked up and not compared with each.
    numbered = sorted(filter(str.isdecimal, names_of_code), key=int)
    translations = _translations(list(names_of_code))
    match = ContigMatch([], [], {})
    for item in map(_code, items):
        numbers = _number_range(item)
        first = bisect_left(numbered, numbers.start, key=int)
        end = bisect_left(numbered, numbers.stop, key=int)
        found = [name for code in (item, *numbered[first:end]) for name in names_of_code.get(code, [])]
        # A range such as 1-40 is a loose way to ask for every autosome, and not for X.
        is_human_range = numbers.stop <= LAST_PLINK_NUMBER + 1
        asked = [item, *map(str, numbers if is_human_range else ())]
        translated = {
            name: ours for ours, theirs in translations if ours in asked for name in names_of_code[theirs]
        }
        match.translated.update(translated)
        match.matched.extend([*found, *translated])
        if not found and not translated:
            match.unknown.append(item)
    return match


def _translations(codes: list[str]) -> list[tuple[str, str]]:
    """Pairs of a code that the data lack, and the code that they have for the same human chromosome."""
    has_names = any(code in codes for code in SEX_AND_MITOCHONDRIAL_CONTIGS)
    numbers = [number for number in NAME_OF_NUMBER if number in codes]
    # Where there is both an X and a 23, the 23 is an autosome.
    if (has_names and numbers) or not could_be_human(pl.Series(codes, dtype=pl.String)):
        return []
    if has_names:
        return [(number, name) for number, name in NAME_OF_NUMBER.items() if name in codes]
    return [(NAME_OF_NUMBER[number], number) for number in numbers]


def _code(name: object) -> str:
    """A contig's name in upper case, without any "chr" in front, and with MT for M."""
    code = str(name).strip().upper().removeprefix("CHR")
    return "MT" if code == "M" else code


def _number_range(item: str) -> range:
    """The numbers in a range such as 1-22, or none if the item is not a range."""
    first, _, last = map(_code, item.partition("-"))
    if first.isdecimal() and last.isdecimal():
        return range(int(first), int(last) + 1)
    return range(0)
