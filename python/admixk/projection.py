"""The ancestry of new individuals, on frequencies that were fitted before."""

import math
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from admixk import _core
from admixk.alignment import Aligned, align, check_names
from admixk.arrays import Floats
from admixk.checks import note_uncalled
from admixk.errors import AdmixkError, counted, warn, whole_number
from admixk.files import refuse_existing, staged
from admixk.folds import lay_out
from admixk.forking import fork_safe
from admixk.genotypes import Genotypes, even_frequencies
from admixk.loading import load
from admixk.quality import qc
from admixk.readers.matrices import read_matrix
from admixk.readers.plink import read_bim
from admixk.result import SweepResult, long_ancestry
from admixk.runs import Fits, Job, Score, run_jobs
from admixk.settings import SHRINK, Optimiser, check_threads
from admixk.work import Part
from admixk.writing import wide_ancestry, write_matrix, write_table


@dataclass(frozen=True, eq=False)
class Projection:
    """Attributes:
    q: Individuals x K, with the reference's cluster numbers.
    loci: A row per locus of the new data: its id, and how it was `matched`, or why it was not.
    """

    q: Floats = field(repr=False)
    individuals: pl.DataFrame = field(repr=False)
    loci: pl.DataFrame = field(repr=False)
    name: str
    notes: list[str]

    @fork_safe
    def ancestry(self) -> pl.DataFrame:
        """A row per individual and cluster, as `SweepResult.ancestry` gives."""
        return long_ancestry(self.individuals, self.q)

    @fork_safe
    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write `projected.K.tsv`, `NAME.projected.K.Q` and `projected.K.loci.tsv` to a folder."""
        stem = f"projected.{self.q.shape[1]}"
        names = [f"{stem}.tsv", f"{self.name}.{stem}.Q", f"{stem}.loci.tsv"]
        refuse_existing([Path(path) / name for name in names], overwrite)
        with staged(Path(path)) as stage:
            write_table(wide_ancestry(self.individuals, self.q), stage / names[0])
            write_matrix(self.q, stage / names[1])
            write_table(self.loci, stage / names[2])


@fork_safe
def project(
    g: Genotypes,
    reference: SweepResult | str | PathLike[str],
    k: int | None = None,
    *,
    loci: str | PathLike[str] | None = None,
    keep_failed: bool = False,
    threads: int | None = None,
) -> Projection:
    """Estimate ancestry with the frequencies held as they are.

    Loci are matched by id, and their alleles by name, in whatever order and on either strand. Where
    strands differ, A/T and C/G loci are left out, because a change of strand looks like a swap.

    Args:
        reference: A result, its folder, or a `.P` file of ADMIXTURE's.
        k: Which of a result's fits. By default the recommended one.
        loci: For a `.P` file, the `.bim` of the data that it was fitted to. Without it, the file
            must have the new data's loci and counted alleles, in their order.
        keep_failed: Whether to use VCF records that failed FILTER.
    """
    threads, g = check_threads(threads), qc(g, keep_failed=keep_failed)
    k = None if k is None else whole_number("K", k, 1, _core.MAX_K)
    known, p, notes = _reference(g, reference, k, loci)
    found = align(g, known, p, threads)
    calls, job = _held(found, found.p, threads)
    (run,) = run_jobs(calls, [job], Optimiser(precision="float64", tolerance=1e-12), threads)
    q = np.where(found.called[:, None], run.q.reshape(-1, job.k)[: g.n_individuals], np.nan)
    notes = [*map(warn, notes + found.notes), *note_uncalled(g, found.called)]
    return Projection(q, g.individuals, found.matched, g.name, notes)


def held_out_likelihood(g: Genotypes, result: SweepResult, k: int, threads: int | None) -> float:
    """Per genotype: ancestry is projected from half of each individual's blocks, and the rest are scored."""
    threads, g = check_threads(threads), qc(g)
    found = align(g, *_reference(g, result, k, None)[:2], threads)
    # As in cross-validation, so that an allele that a cluster happened to lack does not rule the score.
    doubt = SHRINK / (SHRINK + np.nansum(result.fit(k).q, axis=0)[:, None])
    calls, job = _held(found, (1 - doubt) * found.p + doubt * even_frequencies(found.g.calls), threads)
    layout = lay_out(replace(found.g, calls=calls), 2, "blocks", 1)
    parts: dict[int, Part] = {}
    halves = [replace(job, role="fold", number=number) for number in (1, 2)]
    Fits(layout, Optimiser(fold_tolerance=0, shrink=0)).perform(calls, halves, threads, 1, parts.__setitem__)
    scores = [Score(*parts[half]["hidden"]) for half in range(2)]
    return sum(score.log_likelihood for score in scores) / sum(score.genotypes for score in scores)


def _held(found: Aligned, p: Floats, threads: int | None) -> tuple[_core.Calls, Job]:
    calls, k = found.g.calls, len(p)
    # A run takes at least K individuals, and each is fitted alone, so copies do no harm.
    if (n := calls.n_individuals) < k:
        calls = calls.select_individuals([*range(n)] * math.ceil(k / n), threads)
    return calls, Job(k, "start", 1, (np.full((calls.n_individuals, k), 1 / k), p), holds_frequencies=True)


def _reference(
    g: Genotypes,
    reference: SweepResult | str | PathLike[str],
    k: int | None,
    loci: str | PathLike[str] | None,
) -> tuple[pl.DataFrame, Floats, list[str]]:
    if not isinstance(reference, SweepResult | str | PathLike):
        raise AdmixkError("The reference must be a result, its folder, or a .P file.")
    if isinstance(reference, SweepResult) or Path(reference).is_dir():
        result = reference if isinstance(reference, SweepResult) else load(reference)
        result.require_tables("be a reference")
        if result.loci.is_empty():
            raise AdmixkError("Imported runs have no frequencies. Give a .P file as the reference.")
        if loci is not None:
            raise AdmixkError(
                "A result names its own loci. Give --loci (loci= in Python) only with a .P file."
            )
        p = result.fit(k or result.recommended_k or 0).p
        return result.loci, p, check_names(g, result.loci, result.info["filters"])
    p, known = read_matrix(Path(reference)).T, g.loci if loci is None else read_bim(Path(loci))
    if known["alleles"].list.len().max() != 2:
        raise AdmixkError(
            f"{reference} is taken as a row for each locus, but some loci have more than two alleles. Give a"
            " result folder as the reference, or the .bim that the file was fitted to as --loci (loci= in"
            " Python)."
        )
    if p.shape[1] != len(known):
        raise AdmixkError(
            f"{reference} has {counted(p.shape[1], 'row')}, and {loci or 'the new data'}"
            f" {counted(len(known), 'locus', 'loci')}. Give the .bim that it was fitted to as --loci (loci="
            " in Python)."
        )
    if np.isnan(p).any():
        row = np.isnan(p).any(axis=0).argmax() + 1
        raise AdmixkError(
            f"{reference}: row {row:,} has a missing frequency. Use the file as it was written."
        )
    if k not in (None, len(p)):
        raise AdmixkError(f"{reference} has {len(p)} clusters, not {k}.")
    unchecked = (
        f"{reference} names no loci, so they were taken to be the new data's, in order. --loci checks that."
    )
    return known, p, check_names(g, known, ()) if loci else [unchecked]
