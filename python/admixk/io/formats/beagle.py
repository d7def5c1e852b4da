"""Beagle's genotype likelihoods, as ANGSD and VCFtools write them. The Rust core streams them."""

import re

import polars as pl

from admixk import _core
from admixk.errors import AdmixkError
from admixk.io.dataset import Dataset, locus_table, numbered_individuals
from admixk.io.formats import Format
from admixk.io.text import content
from admixk.io.text.rows import Source
from admixk.notes import Note

POSTERIORS_AS_LIKELIHOODS = Note(
    "posteriors_as_likelihoods",
    "By its name, this file holds genotype probabilities, which were read as likelihoods. Their prior then"
    " counts twice, and hides structure. Use the likelihoods if you have them: ANGSD's -doGlf 2.",
)
SITE_COLUMNS = ["marker", "first", "second"]
BASE_OF_NUMBER = {"0": "A", "1": "C", "2": "G", "3": "T"}
# ANGSD names a marker CONTIG_POSITION, and VCFtools CONTIG:POSITION. A contig may have either mark in it.
PLACED_MARKER = r"^(?<contig>.+)[_:](?<position>\d{1,18})$"
ANGSD_NAME = re.compile(r"Ind\d+")
HEADING_SUFFIX = re.compile(r"[._:-][^._:-]+$")
DECIMAL = re.compile(r"[01]\.\d+(e-\d+)?|\d(\.\d+)?e-\d+|[01]", re.IGNORECASE)
# Beagle 3's file of calls, which PLINK writes too, starts each line with its type: ids, pedigree or marker.
CALLS_FILE = re.compile(rb"\s*[IP][ \t]+(id|FID|IID|pedigree|rsID)[ \t]", re.IGNORECASE)
# A judgement: values that were rounded to three decimals still sum to one this closely.
MAX_SUM_ERROR = 0.002


def looks_like_beagle(source: Source) -> bool:
    """Only the start is looked at, as the file may be huge, or a pipe."""
    text = source.start.decode("utf-8-sig", "replace").replace('"', "")
    rows = [line.split()[:9] for line in text.splitlines() if line.strip() and not line.startswith("##")]
    if not rows or len(rows[0]) < 6:
        return False
    first, *others = rows
    if not all(word.lower().startswith("allele") for word in first[1:3]):
        return all(word in "ACGT0123" for word in first[1:3]) and _starts_with_triples(first)
    # Other tables have these three headings too, but then a column for each individual, with calls.
    return len(set(first[3:6])) == 1 or any(map(_starts_with_triples, others[:1]))


def _starts_with_triples(row: list[str]) -> bool:
    values = row[3:]
    if not all(map(DECIMAL.fullmatch, values)) or "." not in "".join(values):
        return False
    sums = [sum(map(float, values[start : start + 3])) for start in range(0, len(values), 3)]
    return all(abs(total - 1) < MAX_SUM_ERROR for total in sums)


def read_beagle(source: Source, *, likelihoods: bool | None = None, threads: int | None = None) -> Dataset:
    if CALLS_FILE.match(source.start):
        raise AdmixkError(
            f"{source.path} is Beagle 3's file of calls, not of genotype likelihoods. Give the PLINK or VCF"
            " file that it was made from."
        )
    if likelihoods is False:
        raise AdmixkError(
            f"{source.path} has genotype likelihoods and no calls. Leave out --no-likelihoods (likelihoods="
            " in Python)."
        )
    with content.lent(source.pipe) as pipe:
        found = _core.read_beagle(source.path, pipe, threads)
    if not found["sites"]:
        raise AdmixkError(f"{source.path} has a header but no rows. Check the step that wrote it.")
    names = _names(found["headings"])
    individuals = (
        pl.DataFrame({"individual": names}) if names else numbered_individuals(found["calls"].n_individuals)
    )
    # ANGSD numbers the BAM files from Ind0, and files that were pasted side by side start again from there.
    is_numbered = not names or (names[0] == "Ind0" and all(map(ANGSD_NAME.fullmatch, names)))
    if is_numbered and names:
        individuals = pl.select(individual=pl.format("Ind{}", pl.int_range(len(names))))
    return Dataset(
        found["calls"],
        individuals,
        _loci(found["sites"]),
        layout=found["layout"],
        has_ids=not is_numbered,
        remarks=(POSTERIORS_AS_LIKELIHOODS,) if source.suffix == ".gprobs" else (),
    )


def _names(headings: list[str]) -> list[str]:
    """The name that each individual's three headings share, or none at all if they show no names."""
    names = []
    for start in range(0, len(headings), 3):
        first, *others = headings[start : start + 3]
        # R makes a name unique as A, A.1 and A.2. Others write A_AA, A_Aa and A_aa.
        stem = HEADING_SUFFIX.sub("", first)
        if all(other.startswith(first) for other in others):
            names.append(first)
        elif stem != first and all(HEADING_SUFFIX.sub("", other) == stem for other in others):
            names.append(stem)
        else:
            return []
    return names


def _loci(sites: str) -> pl.DataFrame:
    table = pl.read_csv(
        sites.encode(),
        separator="\t",
        has_header=False,
        quote_char=None,
        schema=dict.fromkeys(SITE_COLUMNS, pl.String),
    )
    alleles = pl.col("first", "second")
    # Other programs number the bases from 1 to 4, or the alleles 1 and 2, and those stay as they are.
    labels = {*table["first"].unique(), *table["second"].unique()}
    if labels <= set(BASE_OF_NUMBER) and labels != {"1", "2"}:
        table = table.with_columns(alleles.replace(BASE_OF_NUMBER))
    place = pl.col("marker").str.extract_groups(PLACED_MARKER).struct.unnest()
    table = table.select(place, locus="marker", alleles=pl.concat_list(alleles))
    return locus_table(len(table), **table.to_dict())


FORMAT = Format("beagle", read_beagle, suffixes=(".beagle", ".gprobs"), recognises=looks_like_beagle)
