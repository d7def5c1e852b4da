"""VCF and BCF, with calls or likelihoods, which the Rust core streams, and the limits on depth and quality.

Depths are never kept in memory, where they would take many times the room of the calls. The limits are
applied as a VCF is read, and `admixk.qc` reads it again for them.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import number, whole_number
from admixk.errors import AdmixkError, UnusableLikelihoods, counted, listing
from admixk.io.dataset import Data, Dataset, FilterStep, VcfOrigin, locus_table, note_filtered, site_columns
from admixk.io.formats import Format
from admixk.io.text import content
from admixk.io.text.rows import Source
from admixk.notes import Note, warn

BCF_MAGIC = b"BCF\x02"
# After any byte-order mark, spaces or quote. Other tables are headed #CHROM and POS too, but lack the rest.
HEADER_LINE = re.compile(
    rb'(?:^|[\r\n])[\xef\xbb\xbf "]*(?:##fileformat=VCF|#CHROM\W+POS\W+ID\W+REF\W+ALT\W+QUAL)', re.IGNORECASE
)
# The values of FILTER that are not a failure. Old versions of VCF write 0 for a pass.
PASSING = ["PASS", ".", "0", ""]
# The ways in which callers write "any other allele", which the core passes over too.
UNSEEN_ALLELES = ["<NON_REF>", "<*>", "<X>"]
# Each limit, in the order in which they apply, and the fields that it needs.
FIELDS = {"min_depth": "DP or AD", "max_depth": "DP or AD", "min_gq": "GQ"}
# VCF's integers have 32 bits.
MAX_VALUE = 2**31 - 1

TO_CHOOSE_CALLS = "--no-likelihoods (likelihoods=False in Python)"
TO_CHOOSE_LIKELIHOODS = "--likelihoods (likelihoods=True in Python)"
BIAS = "the first records have so few reads in {} that calls miss over a tenth of the heterozygotes"
# Why biased calls were kept, by the core's name for the reason.
OBSTACLES = {
    "imputed": "they are imputed",
    "incomplete": "many have more than two alleles or no likelihoods",
    "filtered": "a filter has already made many of them missing",
    "limited": "a limit on their depth or quality was given",
}
# Why records have no likelihoods, in the order of the core's `left_out`.
RECORD_FAULTS = (
    "more than two alleles",
    "only one allele",
    "none of PL, GL and AD",
    "PL, GL or AD that contradict GT",
)
# What the core mended in the likelihoods, in the order of its `mended`: the unit, and the note.
MENDS = (
    ("call", "Read as missing: {} with no value in PL, GL or AD."),
    ("record", "Swapped REF and ALT in the likelihoods of {} to fit GT, as is needed after +fixref."),
    ("genotype", "GL is positive in {}, so it was read as Phred-scaled or, up to 1, as plain likelihoods."),
    ("genotype", "Read as missing: {} with likelihoods but a depth of 0."),
    (
        "call",
        "The likelihoods of {} come from GT and DP alone. They are rough: Fis stays too high if the caller"
        " asked for two reads of each allele, and is too low if it had a prior. PL or AD are better.",
    ),
)


class Limit(NamedTuple):
    step: str
    setting: float


def looks_like_vcf(source: Source) -> bool:
    """Only the start is looked at, as the file may be huge, or a pipe."""
    return source.start.startswith(BCF_MAGIC) or bool(HEADER_LINE.search(source.start))


def read_vcf(
    source: Source,
    *,
    likelihoods: bool | None = None,
    limits: tuple[Limit, ...] = (),
    threads: int | None = None,
    scan: Callable[..., "_core.Variants"] = _core.read_variants,
) -> Dataset:
    """`scan` reads the records. VCF Zarr has its own."""
    can_choose_again = likelihoods is None and not source.pipe
    # Under any limit the core keeps the calls. So limits that pass a single read, and with it the bias of low
    # depth, wait for a second reading.
    keeps_bias = all(step == "max_depth" or (step == "min_depth" and least <= 1) for step, least in limits)
    if limits and keeps_bias and can_choose_again:
        return read_again(read_vcf(source, threads=threads, scan=scan), limits, threads)
    try:
        with content.lent(source.pipe) as pipe:
            found = scan(source.path, pipe, limits, (None, None), likelihoods, threads)
    except UnusableLikelihoods as error:
        if not can_choose_again:
            raise UnusableLikelihoods(f"{error} To read the calls, give {TO_CHOOSE_CALLS}.") from None
        # Only the first records chose likelihoods, and a later one rules them out.
        found = scan(source.path, None, limits, (None, None), False, threads)
        found["choice"] = ("unusable", 0)
    if not len(found["sites"]["position"]):
        raise AdmixkError(f"{source.path} has a header but no records. Check the step that wrote it.")
    # Where no call at all has a read, DP=0 is a filler, and reading it would take away every 0/0.
    if found["n_uncalled"] and found["n_inferred"] == _n_called(found, threads):
        raise AdmixkError(
            f"{source.path}: every call has a depth of 0, so a true 0/0 cannot be told from an uncalled one."
            " If the depths are fillers, remove them: bcftools annotate -x '^FORMAT/GT'"
        )
    g = Dataset(
        found["calls"],
        pl.DataFrame({"individual": found["samples"]}),
        site_table(site_columns(found["sites"])),
        source=str(source.path),
        layout=found["layout"],
        remarks=(*_note_calls(found), *_note_choice(*found["choice"])),
        origin=VcfOrigin(None if source.pipe else source.path.absolute(), scan, _fingerprint(found)),
        has_dropout=found["has_dropout"],
    )
    if g.has_likelihoods:
        g = _with_likelihood_loci(g, found, threads)
    return _record_limits(g, limits, found["effects"])


def site_table(sites: pl.DataFrame) -> pl.DataFrame:
    """The table of loci, from `site_columns`. Its `filter` names the filters that a record failed."""
    contig = pl.col("contig").replace("", None)
    place = pl.format("{}:{}", contig, "position")
    table = sites.select(
        contig,
        "alleles",
        locus=pl.when(~pl.col("id").is_in([".", ""])).then("id").otherwise(place),
        position=pl.col("position").cast(pl.Int64, strict=False),
        filter=pl.when(~pl.col("filter").str.to_uppercase().is_in(PASSING)).then("filter"),
    )
    return locus_table(len(table), **table.drop("filter").to_dict()).with_columns(table["filter"])


def _n_called(found: "_core.Variants", threads: int | None) -> int:
    return int(found["calls"].individual_totals(threads)[:, 0].sum())


def _kept_records(found: "_core.Variants") -> NDArray[np.bool_]:
    """Which of the file's records became loci."""
    is_kept = np.ones(len(found["sites"]["position"]), bool)
    for records in found["left_out"]:
        is_kept[records] = False
    return is_kept


def _with_likelihood_loci(g: Dataset, found: "_core.Variants", threads: int | None) -> Dataset:
    """Cut a table of all records down to those with likelihoods, and their alleles to the two that count."""
    if not g.n_loci or not (found["effects"] or _n_called(found, threads)):
        raise AdmixkError(
            f"{g.source} has no genotype likelihoods: no biallelic record has PL, GL or AD that fit its GT."
            f" GP is not used, as it includes a prior. To read the calls, give {TO_CHOOSE_CALLS}."
        )
    for fault, records in zip(RECORD_FAULTS, found["left_out"], strict=True):
        if records:
            first = listing(g.loci["locus"].gather(records[:3]))
            text = f"The genotype likelihoods leave out {counted(len(records), 'record')} with {fault}"
            g = g.noting(Note("records_left_out", f"{text}, starting with {first}."))
    g = g.noting(*_note_mends(found))
    is_kept = _kept_records(found)
    alts = pl.col("alleles").list.slice(1).list.set_difference(pl.lit(UNSEEN_ALLELES))
    loci = g.loci.filter(is_kept).with_columns(counted_allele=alts.list.first())
    loci = loci.with_columns(alleles=pl.concat_list(pl.col("alleles").list.first(), "counted_allele"))
    return replace(g, loci=loci, origin=g.origin and g.origin.keeping_records(is_kept))


def _note_mends(found: "_core.Variants") -> list[Note]:
    mends = zip(MENDS, found["mended"], strict=True)
    return [Note("likelihoods_mended", text.format(counted(n, unit))) for (unit, text), n in mends if n]


def _note_choice(reason: str, n_shallow: int) -> list[Note]:
    """Which of calls and likelihoods the core chose, if it had a choice."""
    bias = BIAS.format(counted(n_shallow, "sample"))
    otherwise = f"To use genotype likelihoods, give {TO_CHOOSE_LIKELIHOODS}."
    if reason == "shallow":
        text = f"Genotype likelihoods were used, not the calls: {bias}. To use the calls, give"
        return [Note("likelihoods_chosen", f"{text} {TO_CHOOSE_CALLS}.", items=(n_shallow,))]
    if reason == "no_calls":
        text = "Genotype likelihoods were used, since the first records have no calls."
        return [Note("only_likelihoods", text)]
    if reason == "deep":
        text = f"The calls were used, since the first records have enough reads for them. {otherwise}"
        return [Note("calls_deep_enough", text)]
    if reason == "unusable":
        text = (
            "The calls were used, since the likelihoods are of polyploids, cannot be read or contradict GT."
        )
        return [Note("likelihoods_unusable", f"{text} To see where, give {TO_CHOOSE_LIKELIHOODS}.")]
    if reason in OBSTACLES:
        text = f"The calls were used, since {OBSTACLES[reason]}. But {bias}, and depth can then look like"
        return [Note("shallow_calls_kept", f"{text} structure. {otherwise}")]
    return []


def _note_calls(found: "_core.Variants") -> list[Note]:
    notes = []
    if count := found["n_without_calls"]:
        text = f"{counted(count, 'record')} without GT read as missing calls."
        notes.append(Note("records_without_calls", text))
    if count := found["n_uncalled"]:
        text = (
            f"Read {counted(count, 'call')} as missing, because no read supports them (DP=0, AD=0,0 or"
            " PL=0,0,0). GATK writes uncalled genotypes so as 0/0, and ANGSD as 1/1."
        )
        notes.append(Note("uncalled_genotypes", text))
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
    return notes


def check_limits(min_depth: object, max_depth: object, min_gq: object) -> tuple[Limit, ...]:
    """The limits that were given, in order."""
    limits = []
    for step, depth in (("min_depth", min_depth), ("max_depth", max_depth)):
        if depth is not None:
            limits.append(Limit(step, whole_number(step, depth, 0, MAX_VALUE)))
    if len(limits) == 2 and limits[0].setting > limits[1].setting:
        raise AdmixkError(f"min_depth ({min_depth}) is above max_depth ({max_depth}), so no call could pass.")
    if min_gq is not None:
        quality = number("min_gq", min_gq, 0, MAX_VALUE)
        limits.append(Limit("min_gq", int(quality) if quality.is_integer() else quality))
    return tuple(limits)


def lacks_values(origin: object, step: str) -> AdmixkError:
    """The error for data to which a limit cannot be applied."""
    return AdmixkError(
        f"{origin}: no call has {FIELDS[step]}, which {step} needs. Leave the filter out, or use the VCF or"
        " BCF that the variant caller wrote."
    )


def _record_limits(g: Data, limits: Sequence[Limit], effects: Sequence[tuple[int, int, int]]) -> Data:
    """Add each limit to `filters` and to the notes, or refuse one that judged no call or would leave none."""
    for (step, setting), (n_passed, n_removed, n_unknown) in zip(limits, effects, strict=True):
        n_left = n_passed + n_unknown
        if n_passed + n_removed == 0:
            raise lacks_values(g.source, step)
        if n_left == 0:
            everything = counted(n_removed, "genotype")
            raise AdmixkError(f"The filter {step} ({setting}) would remove all {everything}. Loosen it.")
        entry = FilterStep(step=step, setting=setting, unit="genotypes", removed=n_removed, left=n_left)
        g = replace(g, filters=(*g.filters, entry)).noting(*note_filtered(entry, ("genotype", "genotypes")))
        if n_unknown:
            text = f"Kept {counted(n_unknown, 'call')} without {FIELDS[step]}, which {step} cannot judge."
            g = g.noting(Note("calls_not_judged", text))
    return g


def read_again(g: Data, limits: tuple[Limit, ...], threads: int | None) -> Data:
    """Apply more limits to data that came from a VCF, whatever filters they have been through since."""
    if g.origin is None:
        raise lacks_values(g.source or "These genotypes", limits[0].step)
    if g.origin.path is None:
        raise AdmixkError(
            f"{g.source} was a pipe, which cannot be read again for its depths and qualities. Give"
            f" {limits[0].step} to admixk.read instead."
        )
    found, calls = _scan_again(g, limits, g.has_likelihoods, threads)
    return _record_limits(replace(g, calls=calls), limits, found["effects"][-len(limits) :])


def own_calls(g: Data, purpose: str, threads: int | None = None) -> Data:
    """The file's calls of the same individuals and loci, if it was only the default that chose likelihoods.

    Any other data come back as they are. So do a pipe's, which cannot be read again.
    """
    choice = next((note for note in g.remarks if note.code == "likelihoods_chosen"), None)
    if choice is None or g.origin is None or g.origin.path is None:
        return g
    found, calls = _scan_again(g, (), False, threads)
    # Calls count alleles such as <NON_REF>, which likelihoods pass over.
    sites = site_table(site_columns(found["sites"])).select("counted_allele", "alleles")
    loci = g.loci.with_columns(sites if g.origin.records is None else sites.filter(g.origin.records))
    kept = [note for note in g.remarks if note.code not in (choice.code, "likelihoods_mended")]
    bias = BIAS.format(counted(choice.items[0], "sample"))
    text = (
        f"The file's calls were used for {purpose}, as genotype likelihoods cannot serve. But {bias}, and low"
        " depth can then look like inbreeding or structure."
    )
    notes = [Note("calls_used_instead", text), *_note_calls(found)]
    return replace(g, calls=calls, loci=loci, remarks=(*kept, *map(warn, notes)))


def own_likelihoods(g: Dataset, purpose: str, threads: int | None) -> tuple[_core.Calls, list[Note]]:
    """For a step that missed heterozygotes would bias: the file's likelihoods, if its calls miss some.

    They are of the same individuals and loci, and missing at those without two alleles. Other data come back
    as they are, with a note if the bias stays.
    """
    if g.has_likelihoods or not g.has_dropout:
        return g.calls, []
    try:
        found, likelihoods = _scan_beside_calls(g, threads)
    except AdmixkError as error:
        text = f"Low depth makes these calls miss heterozygotes, which can bias {purpose}. The VCF's genotype"
        return g.calls, [Note("dropout_left", f"{text} likelihoods could not correct that. {error}")]
    text = f"The file's likelihoods were used for {purpose}, as calls with few reads miss heterozygotes."
    if any(step["step"] == "min_gq" for step in g.filters):
        text += " min_gq would favour heterozygotes, so there it removed only calls of 20 reads or more."
    if count := len(found["left_out"][0]):
        text += f" They lack {counted(count, 'record')} with more than two alleles."
    if count := len(found["left_out"][3]):
        text += f" They contradict GT in {counted(count, 'record')}, where the calls were kept."
    return likelihoods, [Note("likelihoods_used", text), *_note_mends(found)]


def _scan_beside_calls(g: Dataset, threads: int | None) -> tuple["_core.Variants", _core.Calls]:
    if g.origin is None or g.origin.path is None:
        raise AdmixkError("Piped, merged and saved calls lack them. Give the VCF itself, or --likelihoods.")
    n_called, copies = g.calls.individual_totals(threads).T
    if ((copies == n_called) & (n_called > 0)).any():
        raise AdmixkError("They are for diploids, and some individuals are haploid. Remove those.")
    found, likelihoods = _scan_again(g, (), "beside_calls", threads)
    if 2 * len(found["left_out"][0]) > g.n_loci - len(found["left_out"][1]):
        raise AdmixkError("They are for two alleles, and most loci have more.")
    return found, likelihoods


def _scan_again(
    g: Dataset, limits: tuple[Limit, ...], likelihoods: bool | str, threads: int | None
) -> tuple["_core.Variants", _core.Calls]:
    """What the file has under the earlier limits and these, and its genotypes of what the filters left."""
    origin = g.origin
    assert origin is not None and origin.path is not None
    changed = AdmixkError(
        f"{origin.path} has changed or gone since it was read, and is needed. Read it again."
    )
    if not origin.path.exists():
        raise changed
    earlier = [(step["step"], cast(float, step["setting"])) for step in g.filters if step["step"] in FIELDS]
    samples, records = (None if kept is None else kept.tolist() for kept in (origin.samples, origin.records))
    found = origin.scan(origin.path, None, [*earlier, *limits], (samples, records), likelihoods, threads)
    if _fingerprint(found) != origin.fingerprint:
        raise changed
    calls = found["calls"]
    if origin.records is not None and likelihoods != "beside_calls":
        calls = calls.select_loci(np.flatnonzero(origin.records[_kept_records(found)]).tolist())
    if origin.samples is not None:
        calls = calls.select_individuals(np.flatnonzero(origin.samples).tolist(), threads)
    if (calls.n_individuals, calls.n_loci) != (g.n_individuals, g.n_loci):
        remedy = f"Apply {limits[0].step} first." if limits else "Subset them with qc, or give likelihoods=."
        raise AdmixkError(f"These genotypes were subset by other means than qc. {remedy}")
    return found, calls


def _fingerprint(found: "_core.Variants") -> tuple[int, int, int]:
    """What two readings of one file share, whatever their limits, and whether of calls or likelihoods."""
    names = zlib.crc32("\t".join(found["samples"]).encode())
    return names, len(found["sites"]["position"]), found["digest"]


FORMAT = Format("vcf", read_vcf, suffixes=(".vcf", ".bcf", ".bgz"), recognises=looks_like_vcf)
