"""Quality control: filters that count what they remove."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arguments import check_threads, number, whole_number
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.data.haploids import with_haploid_copies
from admixk.data.low_depth import kept_r2
from admixk.errors import AdmixkError, counted, listing
from admixk.io.contigs import Contigs, match_contigs
from admixk.io.dataset import FAILED_FILTER, FilterStep, note_filtered
from admixk.io.formats import vcf
from admixk.notes import Note, warn, warn_all

Ids = str | PathLike[str] | Iterable[str]
Mask = NDArray[np.bool_]

INDIVIDUALS = ("individual", "individuals")
LOCI = ("locus", "loci")
# How many loci count as nearby, by default. A judgement: it is the window in the common recipe
# `plink --indep-pairwise 50 ...`.
LD_WINDOW = 50
# Stacks names a SNP 12:34:+ or 12_34, and ipyrad loc12_pos34, after RAD locus 12.
RAD_NAME = r"^(?:loc)?(\d+)[:_](?:pos)?(\d+)"
# In base pairs. A judgement: RAD loci span hundreds, so SNPs further apart than this lie on a real contig.
MAX_RAD_LENGTH = 10_000


def qc(
    g: Genotypes,
    *,
    min_depth: int | None = None,
    max_depth: int | None = None,
    min_gq: float | None = None,
    keep: Ids | None = None,
    remove: Ids | None = None,
    chromosomes: str | Iterable[str | int] | None = None,
    exclude_chromosomes: str | Iterable[str | int] | None = None,
    keep_failed: bool = False,
    max_individual_missing: float | None = None,
    max_locus_missing: float | None = None,
    min_mac: int | None = None,
    min_maf: float | None = None,
    one_per_rad_locus: bool = False,
    thin: int | None = None,
    ld_r2: float | None = None,
    ld_window: int = LD_WINDOW,
    threads: int | None = None,
) -> Genotypes:
    """Filter calls, individuals and loci, in the order of the arguments. `filters` records each step.

    Args:
        min_depth: VCF: a call with fewer reads becomes missing.
            Its reads are DP, or else the sum of AD. For this filter and the next two, the file is read again.
        max_depth: VCF: a call with more reads becomes missing.
        min_gq: VCF: a call with a lower genotype quality (GQ) becomes missing.
        keep: A file of the individuals to keep.
            It has an id on each line. In Python, the ids themselves will do.
        remove: A file of the individuals to remove.
        chromosomes: The contigs to keep, such as 1-22.
            In Python, as such text or as a list.
        exclude_chromosomes: The contigs to remove, such as X,Y,MT.
        keep_failed: Keep VCF records that failed FILTER.
            Whatever then analyses the result keeps them too.
        max_individual_missing: The largest share of missing genotypes in an individual.
        max_locus_missing: The largest share of missing genotypes at a locus.
        min_mac: The least minor allele count.
            It counts the copies of all alleles but a locus's commonest.
        min_maf: The least minor allele frequency.
            With genotype likelihoods, this and the count come from the likeliest frequency.
        one_per_rad_locus: Keep the SNP with the most calls in each RAD locus.
        thin: The least distance between loci, in base pairs.
        ld_r2: Prune loci until no nearby pair has a larger squared correlation.
            With genotype likelihoods, it allows for how much low depth weakens a correlation.
        ld_window: How many loci count as nearby.
        threads: By default, one per available core.
    """
    g = require_genotypes(g)
    threads = check_threads(threads)
    if limits := vcf.check_limits(min_depth, max_depth, min_gq):
        n_notes = len(g.remarks)
        g = vcf.read_again(g, limits, threads)
        g = replace(g, calls=with_haploid_copies(g, 1, threads))
        warn_all(g.remarks[n_notes:])
    if keep is not None:
        g = _filter_by_id(g, "keep", keep, threads, keep_listed=True)
    if remove is not None:
        g = _filter_by_id(g, "remove", remove, threads, keep_listed=False)
    if chromosomes is not None:
        g = _filter_by_contig(g, "chromosomes", chromosomes, keep_listed=True)
    if exclude_chromosomes is not None:
        g = _filter_by_contig(g, "exclude_chromosomes", exclude_chromosomes, keep_listed=False)
    if keep_failed:
        g = replace(g, keeps_failed=True)
    g = _filter_failed_records(g)
    if max_individual_missing is not None:
        g = _filter_individual_missing(g, max_individual_missing, threads)
    if max_locus_missing is not None:
        g = _filter_locus_missing(g, max_locus_missing, threads)
    if min_mac is not None:
        g = _filter_mac(g, min_mac, threads)
    if min_maf is not None:
        g = _filter_maf(g, min_maf, threads)
    if one_per_rad_locus:
        g = _keep_one_per_rad_locus(g, threads)
    if thin is not None:
        g = _thin(g, thin)
    if ld_r2 is not None:
        g = _prune_ld(g, ld_r2, ld_window, threads)
    return g


def passing_loci(g: Genotypes) -> Mask:
    """The one rule for VCF records that failed FILTER: no analysis uses them, unless `qc` was told to."""
    if g.keeps_failed or "filter" not in g.loci:
        return np.ones(g.n_loci, bool)
    return g.loci["filter"].is_null().to_numpy()


def loci_by_contig(g: Genotypes) -> pl.DataFrame:
    """A row for each `contig`, with lists of the `row` and `position` of its loci in order of position."""
    table = g.loci.with_row_index("row").sort("position", maintain_order=True)
    return table.group_by("contig", maintain_order=True).agg("row", "position")


def _filter_by_id(g: Genotypes, step: str, ids: Ids, threads: int, *, keep_listed: bool) -> Genotypes:
    from admixk.io.sheets.sheet_file import find_listed

    is_listed, unknown = find_listed(g, ids)
    if unknown:
        text = f"The genotypes lack {counted(len(unknown), 'id')} in {_describe(ids)}: {listing(unknown)}."
        g = g.noting(warn(Note("unknown_ids", text)))
    kept = is_listed if keep_listed else ~is_listed
    return _keep_individuals(g, step, _describe(ids), kept, threads)


def _filter_by_contig(g: Genotypes, step: str, wanted: Contigs, *, keep_listed: bool) -> Genotypes:
    contigs = g.loci["contig"]
    present = contigs.drop_nulls().unique(maintain_order=True).to_list()
    if not present:
        raise AdmixkError(f"{_origin(g)}: no chromosomes are given, so none can be chosen.")
    listed, unknown, translated = match_contigs(wanted, present)
    if translated:
        pairs = listing(f"{contig} for {asked}" for contig, asked in translated.items())
        text = (
            f"By PLINK's and EIGENSTRAT's numbering of human chromosomes, took contig {pairs}. For another"
            " species, name the contigs as the file does."
        )
        g = g.noting(warn(Note("contigs_translated", text)))
    if unknown:
        text = f"No loci lie on {listing(unknown)}. The contigs are {listing(present)}."
        if keep_listed and not listed:
            raise AdmixkError(text)
        g = g.noting(warn(Note("unknown_contigs", text)))
    is_listed = contigs.is_in(listed).fill_null(False).to_numpy()
    kept = is_listed if keep_listed else ~is_listed
    return _keep_loci(g, step, _describe(wanted), kept)


def _filter_failed_records(g: Genotypes) -> Genotypes:
    passes = passing_loci(g)
    if passes.all():
        return g
    failures = g.loci["filter"].drop_nulls().unique().sort()
    return _keep_loci(g, FAILED_FILTER, listing(failures, 5), passes)


def _filter_individual_missing(g: Genotypes, limit: float, threads: int) -> Genotypes:
    limit = number("max_individual_missing", limit, 0, 1)
    n_called, _ = g.calls.individual_totals(threads).T
    missing = (g.n_loci - n_called) / g.n_loci
    return _keep_individuals(g, "max_individual_missing", limit, missing <= limit, threads)


def _filter_locus_missing(g: Genotypes, limit: float, threads: int) -> Genotypes:
    limit = number("max_locus_missing", limit, 0, 1)
    n_called, _, _ = g.calls.locus_totals(threads).T
    missing = (g.n_individuals - n_called) / g.n_individuals
    return _keep_loci(g, "max_locus_missing", limit, missing <= limit)


def _filter_mac(g: Genotypes, limit: int, threads: int) -> Genotypes:
    limit = whole_number("min_mac", limit, 0, 10**9)
    _, copies, major_copies = g.calls.locus_totals(threads).T
    mac = copies - major_copies
    return _keep_loci(g, "min_mac", limit, mac >= limit)


def _filter_maf(g: Genotypes, limit: float, threads: int) -> Genotypes:
    limit = number("min_maf", limit, 0, 0.5)
    _, copies, major_copies = g.calls.locus_totals(threads).T
    maf = (copies - major_copies) / np.maximum(copies, 1)
    return _keep_loci(g, "min_maf", limit, maf >= limit)


def _keep_one_per_rad_locus(g: Genotypes, threads: int) -> Genotypes:
    """Keep the varying SNP with the most calls. The RAD locus is in each SNP's id, or else is its contig."""
    n_called, copies, major_copies = g.calls.locus_totals(threads).T
    varies = copies > major_copies
    from_ids = g.loci["locus"].str.extract(RAD_NAME)
    snps = g.loci.select(
        "position",
        rad_locus=g.loci["contig"] if from_ids.has_nulls() else from_ids,
        useful_calls=pl.Series(np.where(varies, n_called, 0)),
    )
    length = (pl.col("position").max() - pl.col("position").min()).over("rad_locus")
    if snps["rad_locus"].has_nulls() or snps.select((length > MAX_RAD_LENGTH).any()).item():
        raise AdmixkError(
            f"{_origin(g)}: neither the ids nor the contigs show RAD loci. "
            "Use thin, such as --thin 1000, or ld_r2 instead."
        )
    is_best = (pl.int_range(pl.len()) == pl.col("useful_calls").arg_max()).over("rad_locus")
    return _keep_loci(g, "one_per_rad_locus", True, snps.select(is_best).to_series().to_numpy())


def _thin(g: Genotypes, distance: int) -> Genotypes:
    distance = whole_number("thin", distance, 1, 10**12)
    if g.loci["position"].has_nulls():
        raise AdmixkError(
            f"{_origin(g)}: thinning needs positions, and there are none. Prune with ld_r2 instead."
        )
    kept = np.zeros(g.n_loci, bool)
    for _, rows, positions in loci_by_contig(g).iter_rows():
        next_allowed = positions[0]
        for row, position in zip(rows, positions, strict=True):
            if position >= next_allowed:
                kept[row] = True
                next_allowed = position + distance
    return _keep_loci(g, "thin", distance, kept)


def _prune_ld(g: Genotypes, max_r2: float, window: int, threads: int) -> Genotypes:
    max_r2 = number("ld_r2", max_r2, 0, 1)
    window = whole_number("ld_window", window, 2, 10_000)
    contigs = loci_by_contig(g)["row"].to_list()
    kept = np.zeros(g.n_loci, bool)
    max_shown_r2 = max_r2 * kept_r2(g.calls, threads)
    kept[g.calls.prune(contigs, window, max_shown_r2, threads)] = True
    return _keep_loci(g, "ld_r2", f"{max_r2} within {window} loci", kept)


def _keep_individuals(g: Genotypes, step: str, setting: object, kept: Mask, threads: int) -> Genotypes:
    removed_ids = g.individuals["individual"].filter(~kept).to_list()
    g = _record(g, step, setting, kept, INDIVIDUALS, removed_ids)
    if kept.all():
        return g
    calls = g.calls.select_individuals(np.flatnonzero(kept).tolist(), threads)
    origin = g.origin and g.origin.keeping_samples(kept)
    return replace(g, calls=calls, individuals=g.individuals.filter(kept), origin=origin)


def _keep_loci(g: Genotypes, step: str, setting: object, kept: Mask) -> Genotypes:
    g = _record(g, step, setting, kept, LOCI, names=[])
    calls = g.calls.select_loci(np.flatnonzero(kept).tolist())
    origin = g.origin and g.origin.keeping_records(kept)
    return replace(g, calls=calls, loci=g.loci.filter(kept), origin=origin)


def _record(
    g: Genotypes, step: str, setting: object, kept: Mask, unit: tuple[str, str], names: list[str]
) -> Genotypes:
    """Add a step to `filters` and to the notes, or refuse it if it would leave nothing."""
    n_left = int(kept.sum())
    n_removed = len(kept) - n_left
    if n_left == 0:
        remedy = "Loosen it."
        if step == FAILED_FILTER:
            remedy = "Give --keep-failed (keep_failed=True) to use them."
        raise AdmixkError(
            f"The filter {step} ({setting}) would remove all {counted(n_removed, *unit)}. {remedy}"
        )
    _, plural = unit
    entry = FilterStep(step=step, setting=setting, unit=plural, removed=n_removed, left=n_left)
    if names:
        entry["names"] = names
    # A simulation's truth describes the unfiltered data, so it is dropped.
    g = replace(g, filters=(*g.filters, entry), truth=None)
    return g.noting(*warn_all(note_filtered(entry, unit)))


def _describe(setting: object) -> str:
    return str(setting) if isinstance(setting, str | PathLike) else "a list"


def _origin(g: Genotypes) -> str:
    return g.source or "These genotypes"
