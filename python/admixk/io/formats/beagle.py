"""Beagle's genotype likelihoods, as ANGSD and VCFtools write them. The Rust core streams them."""

import codecs
import re

import numpy as np
import polars as pl

from admixk import _core
from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import Dataset, locus_table, numbered_individuals, site_columns
from admixk.io.formats import Format
from admixk.io.text import content
from admixk.io.text.rows import Source
from admixk.notes import Note

POSTERIORS_AS_LIKELIHOODS = Note(
    "posteriors_as_likelihoods",
    "By its name, this file holds genotype probabilities, which were read as likelihoods. Their prior then"
    " counts twice, and hides structure. Use the likelihoods if you have them: ANGSD's -doGlf 2.",
)
BASE_OF_NUMBER = {"0": "A", "1": "C", "2": "G", "3": "T"}
ANGSD_NAME = re.compile(r"Ind\d+")
HEADING_SUFFIX = re.compile(r"[._:-][^._:-]+$")
DECIMAL = re.compile(rb"[01]\.\d+(e-\d+)?|\d(\.\d+)?e-\d+|[01]", re.IGNORECASE)
# Beagle 3's file of calls, which PLINK writes too, starts each line with its type: ids, pedigree or marker.
CALLS_FILE = re.compile(rb"\s*[IP][ \t]+(id|FID|IID|pedigree|rsID)[ \t]", re.IGNORECASE)
# Likelihoods with three decimals sum to one this closely. Any looser, and dosages may pass for them.
MAX_SUM_ERROR = 0.002


def looks_like_beagle(source: Source) -> bool:
    """Only the start is looked at, as the file may be huge, or a pipe."""
    text = source.start.removeprefix(codecs.BOM_UTF8).replace(b'"', b"")
    rows = [line.split()[:9] for line in text.splitlines() if line.strip() and not line.startswith(b"##")]
    if not rows or len(rows[0]) < 6:
        return False
    first, *others = rows
    if not all(word.lower().startswith(b"allele") for word in first[1:3]):
        return all(word in b"ACGT0123" for word in first[1:3]) and _starts_with_triples(first)
    # Other tables have these three headings too, but then a column for each individual, with calls.
    return len(set(first[3:6])) == 1 or any(map(_starts_with_triples, others[:1]))


def _starts_with_triples(row: list[bytes]) -> bool:
    values = row[3:]
    if not all(map(DECIMAL.fullmatch, values)) or b"." not in b"".join(values):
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
    if not found["calls"].n_loci:
        raise AdmixkError(f"{source.path} has a header but no rows. Check the step that wrote it.")
    names = _names(found["headings"])
    # ANGSD numbers the BAM files from Ind0, and files that were pasted side by side start again from there.
    is_angsd = names[:1] == ["Ind0"] and all(map(ANGSD_NAME.fullmatch, names))
    if is_angsd:
        names = [f"Ind{number}" for number in range(len(names))]
    loci = _loci(site_columns(found["sites"]))
    kept = np.delete(np.arange(len(loci)), found["repeats"])
    notes = [POSTERIORS_AS_LIKELIHOODS] if source.suffix == ".gprobs" else []
    if repeats := loci["locus"].gather(found["repeats"]).to_list():
        text = f"Left out {counted(len(repeats), 'repeat')} of an earlier row: {listing(repeats, 3)}."
        notes.append(Note("repeated_rows", text))
    return Dataset(
        found["calls"].select_loci(kept.tolist()) if repeats else found["calls"],
        pl.DataFrame({"individual": names}) if names else numbered_individuals(found["calls"].n_individuals),
        loci[kept] if repeats else loci,
        layout=found["layout"],
        has_ids=bool(names) and not is_angsd,
        remarks=tuple(notes),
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


def _loci(sites: pl.DataFrame) -> pl.DataFrame:
    alleles = sites["alleles"]
    # Other programs number the bases from 1 to 4, or the alleles 1 and 2, and those stay as they are.
    labels = set(alleles.explode().unique())
    if labels <= set(BASE_OF_NUMBER) and labels != {"1", "2"}:
        alleles = alleles.list.eval(pl.element().replace(BASE_OF_NUMBER))
    places = sites.select(pl.when(pl.col("contig") != "").then(pl.col("contig", "position")))
    return locus_table(len(sites), locus=sites["id"], alleles=alleles, **places.to_dict())


FORMAT = Format("beagle", read_beagle, suffixes=(".beagle", ".gprobs"), recognises=looks_like_beagle)
