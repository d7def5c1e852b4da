"""VCF and BCF, with calls or likelihoods, which the Rust core streams."""

import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import Dataset, VcfOrigin, locus_table
from admixk.io.depth import FIELDS, Data, Limit, lacks_values, record_limits
from admixk.io.formats import Format
from admixk.io.text import content
from admixk.io.text.rows import Source
from admixk.notes import Note, warn

# How many of the records that were left out a note names.
N_EXAMPLES = 3
# The ways in which callers write "any other allele", which the core passes over too.
UNSEEN_ALLELES = ["<NON_REF>", "<*>", "<X>"]
TO_CHOOSE_CALLS = "--no-likelihoods (likelihoods=False in Python)"
TO_CHOOSE_LIKELIHOODS = "--likelihoods (likelihoods=True in Python)"
# Why biased calls were kept, by the core's name for the reason.
OBSTACLES = {
    "imputed": "they are imputed",
    "incomplete": "many have more than two alleles or no likelihoods",
    "filtered": "a filter has already made many of them missing",
}
# Why records have no likelihoods, by the core's name for the reason.
RECORD_FAULTS = {
    "multiallelic": "more than two alleles",
    "invariant": "only one allele",
    "without_likelihoods": "none of PL, GL and AD",
}
LIKELIHOODS_UNUSABLE = Note(
    "likelihoods_unusable",
    "The calls were used, since the file's genotype likelihoods are of polyploids or cannot be read."
    f" To see where, give {TO_CHOOSE_LIKELIHOODS}.",
)


def note_choice(found: "_core.Variants") -> list[Note]:
    """Which of calls and likelihoods the core chose, if it had a choice."""
    reason, n_shallow = found["choice"]
    if reason in OBSTACLES:
        text = (
            f"The calls were used, since {OBSTACLES[reason]}. But the first records have {_bias(n_shallow)},"
            " and depth can then look like structure. To use genotype likelihoods, give"
            f" {TO_CHOOSE_LIKELIHOODS}."
        )
        return [Note("shallow_calls_kept", text)]
    notes = {
        "shallow": Note(
            "likelihoods_chosen",
            f"Genotype likelihoods were used, not the calls: the first records have {_bias(n_shallow)}."
            f" To use the calls, give {TO_CHOOSE_CALLS}.",
            items=(n_shallow,),
        ),
        "no_calls": Note(
            "only_likelihoods", "Genotype likelihoods were used, since the first records have no calls."
        ),
        "deep": Note(
            "calls_deep_enough",
            "The calls were used, since the first records have enough reads for them. To use genotype"
            f" likelihoods, give {TO_CHOOSE_LIKELIHOODS}.",
        ),
        "unusable": LIKELIHOODS_UNUSABLE,
    }
    return [notes[reason]] if reason in notes else []


def _bias(n_shallow: int) -> str:
    return f"so few reads in {counted(n_shallow, 'sample')} that calls miss over a tenth of the heterozygotes"


def _left_out(found: "_core.Variants") -> dict[str, list[int]]:
    return {
        "multiallelic": found["multiallelic"],
        "invariant": found["invariant"],
        "without_likelihoods": found["without_likelihoods"],
    }


def kept_records(found: "_core.Variants") -> NDArray[np.bool_]:
    """Which of the file's records became loci."""
    left_out = [record for records in _left_out(found).values() for record in records]
    is_kept = np.ones(found["calls"].n_loci + len(left_out), bool)
    is_kept[left_out] = False
    return is_kept


def with_likelihood_loci(g: Dataset, found: "_core.Variants", threads: int | None) -> Dataset:
    """Cut a table of all records down to those with likelihoods, and their alleles to the two that count."""
    is_kept = kept_records(found)
    if not is_kept.any() or (not g.calls.individual_totals(threads)[:, 0].any() and not found["effects"]):
        raise AdmixkError(
            f"{g.source} has no genotype likelihoods: no record with two alleles has reads in PL, GL or AD."
            f" GP is not used, as it includes a prior. To read the calls, give {TO_CHOOSE_CALLS}."
        )
    names = g.loci["locus"]
    notes = [
        Note(
            "records_left_out",
            f"The genotype likelihoods leave out {counted(len(records), 'record')} with"
            f" {RECORD_FAULTS[fault]}, starting with {listing(names.gather(records[:N_EXAMPLES]))}.",
        )
        for fault, records in _left_out(found).items()
        if records
    ]
    if found["n_bare_calls"]:
        text = f"Read as missing: {counted(found['n_bare_calls'], 'call')} with no value in PL, GL or AD."
        notes.append(Note("calls_without_likelihoods", text))
    alts = pl.col("alleles").list.slice(1).list.set_difference(pl.lit(UNSEEN_ALLELES))
    loci = g.loci.filter(is_kept).with_columns(counted_allele=alts.list.first())
    loci = loci.with_columns(alleles=pl.concat_list(pl.col("alleles").list.first(), "counted_allele"))
    origin = g.origin and g.origin.keeping_records(is_kept)
    return replace(g, loci=loci, origin=origin).noting(*notes)


# The columns of the tab-separated text in which the core returns the records.
SITE_COLUMNS = ["CHROM", "POS", "ID", "FILTER", "alleles"]
# The values of FILTER that are not a failure. Old versions of VCF write 0 for a pass.
PASSING = ["PASS", ".", "0"]
BCF_MAGIC = b"BCF\x02"
# After any byte-order mark, spaces or quote. Other tables are headed #CHROM and POS too, but lack the rest.
HEADER_LINE = re.compile(
    rb'(?:^|[\r\n])[\xef\xbb\xbf "]*(?:##fileformat=VCF|#CHROM\W+POS\W+ID\W+REF\W+ALT\W+QUAL)', re.IGNORECASE
)


def looks_like_vcf(source: Source) -> bool:
    """Only the start is looked at, as the file may be huge, or a pipe."""
    return source.start.startswith(BCF_MAGIC) or bool(HEADER_LINE.search(source.start))


def read_vcf(
    source: Source,
    *,
    likelihoods: bool | None = None,
    limits: tuple[Limit, ...] = (),
    threads: int | None = None,
) -> Dataset:
    with content.lent(source.pipe) as pipe:
        found = _core.read_variants(source.path, pipe, limits, (None, None), likelihoods, threads)
    return as_dataset(found, source, limits, threads)


def as_dataset(
    found: "_core.Variants", source: Source, limits: tuple[Limit, ...], threads: int | None
) -> Dataset:
    if not found["sites"]:
        raise AdmixkError(f"{source.path} has a header but no records. Check the step that wrote it.")
    _refuse_filler_depths(found, source.path, threads)
    g = Dataset(
        found["calls"],
        pl.DataFrame({"individual": found["samples"]}),
        _loci(found),
        source=str(source.path),
        layout=found["layout"],
        remarks=(*_notes(found), *note_choice(found)),
        origin=VcfOrigin(None if source.pipe else source.path.absolute(), _fingerprint(found)),
    )
    if g.has_likelihoods:
        g = with_likelihood_loci(g, found, threads)
    return record_limits(g, limits, found["effects"])


def read_again(g: Data, limits: tuple[Limit, ...], threads: int) -> Data:
    """Apply more limits to data that came from a VCF, whatever filters they have been through since."""
    if g.origin is None:
        raise lacks_values(g.source or "These genotypes", limits[0])
    if g.origin.path is None:
        raise AdmixkError(
            f"{g.source} was a pipe, which cannot be read again for its depths and qualities. Give"
            f" {limits[0].step} to admixk.read instead."
        )
    found, calls = _scan_again(g, limits, g.has_likelihoods, threads)
    return record_limits(replace(g, calls=calls), limits, found["effects"][-len(limits) :])


def own_calls(g: Data, purpose: str, threads: int | None = None) -> Data:
    """The file's calls of the same individuals and loci, if it was only the default that chose likelihoods.

    Any other data come back as they are. So do a pipe's, which cannot be read again.
    """
    choice = next((note for note in g.remarks if note.code == "likelihoods_chosen"), None)
    if choice is None or g.origin is None or g.origin.path is None:
        return g
    found, calls = _scan_again(g, (), False, threads)
    # Calls count alleles such as <NON_REF>, which likelihoods pass over.
    loci = _loci(found) if g.origin.records is None else _loci(found).filter(g.origin.records)
    loci = g.loci.with_columns(loci.select("counted_allele", "alleles"))
    remarks = [
        note for note in g.remarks if note.code not in ("likelihoods_chosen", "calls_without_likelihoods")
    ]
    (n_shallow,) = choice.items
    text = (
        f"The file's calls were used for {purpose}, as genotype likelihoods cannot serve. But the first"
        f" records have {_bias(n_shallow)}, and low depth can then look like inbreeding or structure."
    )
    notes = [Note("calls_used_instead", text), *_notes(found)]
    return replace(g, calls=calls, loci=loci, remarks=(*remarks, *map(warn, notes)))


def _scan_again(
    g: Dataset, limits: tuple[Limit, ...], likelihoods: bool, threads: int | None
) -> tuple["_core.Variants", _core.Calls]:
    """What the file has under the earlier limits and these, and its genotypes of what the filters left."""
    origin = g.origin
    assert origin is not None and origin.path is not None
    wanted = f"{limits[0].step} needs its depths and qualities" if limits else "its calls are needed"
    remedy = "Read it again." if limits else "Read it again, with likelihoods=False."
    changed = AdmixkError(f"{origin.path} has changed or gone since it was read, and {wanted}. {remedy}")
    if not origin.path.exists():
        raise changed
    earlier = [
        Limit(step["step"], cast(float, step["setting"])) for step in g.filters if step["step"] in FIELDS
    ]
    samples, records = (None if kept is None else kept.tolist() for kept in (origin.samples, origin.records))
    scan = origin.scan or _core.read_variants
    found = scan(origin.path, None, [*earlier, *limits], (samples, records), likelihoods, threads)
    if _fingerprint(found) != origin.fingerprint:
        raise changed
    calls = found["calls"]
    if origin.records is not None:
        calls = calls.select_loci(np.flatnonzero(origin.records[kept_records(found)]).tolist())
    if origin.samples is not None:
        calls = calls.select_individuals(np.flatnonzero(origin.samples).tolist(), threads)
    if (calls.n_individuals, calls.n_loci) != (g.n_individuals, g.n_loci):
        remedy = f"Apply {limits[0].step} first." if limits else "Read the file with likelihoods=False."
        raise AdmixkError(f"These genotypes were subset by other means than qc. {remedy}")
    return found, calls


def _loci(found: "_core.Variants") -> pl.DataFrame:
    """A row for each of the file's records."""
    table = pl.read_csv(
        found["sites"].encode(),
        separator="\t",
        has_header=False,
        quote_char=None,
        schema=dict.fromkeys(SITE_COLUMNS, pl.String),
    )
    return site_table(table)


def _refuse_filler_depths(found: "_core.Variants", path: Path, threads: int | None) -> None:
    """Where no call at all has a read, DP=0 is a filler, and reading it would take away every 0/0."""
    if not found["n_uncalled"] or not found["n_inferred"]:
        return
    n_called, _ = found["calls"].individual_totals(threads).T
    if found["n_inferred"] == n_called.sum():
        raise AdmixkError(
            f"{path}: every call has a depth of 0, so a true 0/0 cannot be told from an uncalled one. If the"
            " depths are fillers, remove them: bcftools annotate -x '^FORMAT/GT'"
        )


def _fingerprint(found: "_core.Variants") -> tuple[int, int, int]:
    """What two readings of one file share, whatever their limits, and whether of calls or likelihoods."""
    names = zlib.crc32("\t".join(found["samples"]).encode())
    return names, len(kept_records(found)), found["digest"]


def _notes(found: "_core.Variants") -> tuple[Note, ...]:
    notes = []
    if count := found["n_without_calls"]:
        text = f"{counted(count, 'record')} without GT read as missing calls."
        notes.append(Note("records_without_calls", text))
    if count := found["n_uncalled"]:
        text = (
            f"Read {counted(count, 'call')} of 0/0 as missing, because no read supports them (DP=0, AD=0,0 or"
            " PL=0,0,0). GATK writes uncalled genotypes so."
        )
        notes.append(Note("uncalled_as_reference", text))
    if count := found["n_inferred"]:
        text = (
            f"Kept {counted(count, 'call')} with a depth of 0, in imputed records or with an ALT allele. To"
            " make such calls missing: --min-depth 1"
        )
        notes.append(Note("calls_without_reads", text))
    if count := found["n_unnamed_alleles"]:
        text = (
            f"In {counted(count, 'record')} without ALT, calls use allele 1 all the same. It was read as an"
            ' allele named ".".'
        )
        notes.append(Note("unnamed_alt", text))
    return tuple(notes)


def site_table(sites: pl.DataFrame) -> pl.DataFrame:
    """The table of loci, from the `SITE_COLUMNS`. Its `filter` names the filters that a record failed."""
    table = sites.select(
        locus=pl.when(pl.col("ID") != ".").then("ID").otherwise(pl.format("{}:{}", "CHROM", "POS")),
        contig="CHROM",
        position=pl.col("POS").cast(pl.Int64, strict=False),
        alleles=pl.col("alleles").str.split(","),
    )
    failed = pl.when(~pl.col("FILTER").str.to_uppercase().is_in(PASSING)).then("FILTER")
    return locus_table(len(sites), **table.to_dict()).hstack(sites.select(filter=failed))


FORMAT = Format("vcf", read_vcf, suffixes=(".vcf", ".bcf", ".bgz"), recognises=looks_like_vcf)
