"""The ancestry of new individuals, on frequencies that were fitted before."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, counted, listing, warn
from admixk.genotypes import Genotypes
from admixk.quality import qc
from admixk.readers.matrices import read_matrix
from admixk.readers.plink import read_bim
from admixk.result import SweepResult, load, long_ancestry
from admixk.runs import Job, find_called, note_uncalled
from admixk.settings import Optimiser, check_threads
from admixk.writing import refuse_existing, staged, wide_ancestry, write_matrix, write_table

Floats = NDArray[np.float64]

UNSEEN = ("0", ".", "")
OTHER_STRAND = {"A": "T", "C": "G", "G": "C", "T": "A"}
# The ways in which a locus can be matched, and then those in which it cannot.
SAME, SWAPPED, FLIPPED = "same", "swapped", "other strand"
ABSENT, REPEATED, MISMATCH = "not in the reference", "id is repeated", "other alleles"
# New frequencies should rise with the reference's. Below this correlation, alleles are mislabelled.
LEAST_AGREEMENT = -0.2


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

    def ancestry(self) -> pl.DataFrame:
        """A row per individual and cluster, as `SweepResult.ancestry` gives."""
        return long_ancestry(self.individuals, self.q)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write `projected.K.tsv`, `NAME.projected.K.Q` and `projected.K.loci.tsv` to a folder."""
        stem = f"projected.{self.q.shape[1]}"
        names = [f"{stem}.tsv", f"{self.name}.{stem}.Q", f"{stem}.loci.tsv"]
        refuse_existing([Path(path) / name for name in names], overwrite)
        with staged(Path(path)) as stage:
            write_table(wide_ancestry(self.individuals, self.q), stage / names[0])
            write_matrix(self.q, stage / names[1])
            write_table(self.loci, stage / names[2])


def project(
    g: Genotypes,
    reference: SweepResult | str | PathLike[str],
    k: int | None = None,
    *,
    loci: str | PathLike[str] | None = None,
    threads: int | None = None,
) -> Projection:
    """Estimate ancestry with the frequencies held as they are.

    Loci are matched by id, and their alleles by name, in whatever order and on either strand.

    Args:
        reference: A result, its folder, or a `.P` file of ADMIXTURE's.
        k: Which of a result's fits. By default the recommended one.
        loci: For a `.P` file, the `.bim` of the data that it was fitted to. Without it, the file
            must have the new data's loci and counted alleles, in their order.
    """
    threads, g = check_threads(threads), qc(g)
    known, p, notes = _reference(g, reference, k, loci)
    how, kept, frequencies = _match(g.loci, known, p)
    table = g.loci.select("locus", matched=pl.Series(how, dtype=pl.String))
    tally = ", ".join(f"{count:,} {name}" for name, count in table["matched"].value_counts(sort=True).rows())
    if not kept:
        raise AdmixkError(
            f"No locus matches the reference ({tally}). The new data have ids such as"
            f" {listing(g.loci['locus'][:2])}, and the reference such as {listing(known['locus'][:2])}."
        )
    if set(how) != {SAME}:
        notes.append(f"Loci were matched to the reference so: {tally}. It used {len(kept):,}.")
    g = replace(g, calls=g.calls.select_loci(kept), loci=g.loci[kept])
    called, k = find_called(g, threads), len(p)
    if g.calls.n_alleles().max() == 2:
        frequencies = frequencies[:, 1::2]
        _check_agreement(g, frequencies, threads)
    # A run takes at least K individuals, and each is fitted alone, so copies do no harm.
    calls = (
        g.calls
        if g.n_individuals >= k
        else g.calls.select_individuals([i % g.n_individuals for i in range(k)], threads)
    )
    job = Job(k, "start", 1, (np.full((calls.n_individuals, k), 1 / k), frequencies), holds_frequencies=True)
    (run,) = _core.run_jobs(
        calls, None, [job], Optimiser(precision="float64", tolerance=1e-12), threads, None
    )
    q = np.where(called[:, None], run.q.reshape(-1, k)[: g.n_individuals], np.nan)
    return Projection(q, g.individuals, table, g.name, [*map(warn, notes), *note_uncalled(g, called)])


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
        if result.loci.is_empty():
            raise AdmixkError("Imported runs have no frequencies. Give a .P file as the reference.")
        return result.loci, result.fit(k or result.recommended_k or 0).p, []
    p, known = read_matrix(Path(reference)).T, g.loci if loci is None else read_bim(Path(loci))
    if p.shape[1] != len(known) or known["alleles"].list.len().max() != 2:
        raise AdmixkError(
            f"{reference} has {counted(p.shape[1], 'row')}, and {loci or 'the new data'}"
            f" {counted(len(known), 'locus', 'loci')}. Give the .bim that it was fitted to as --loci (loci="
            " in Python)."
        )
    if k not in (None, len(p)):
        raise AdmixkError(f"{reference} has {len(p)} clusters, not {k}.")
    unchecked = (
        f"{reference} names no loci, so they were taken to be the new data's, in order. --loci checks that."
    )
    return known, p, [] if loci else [unchecked]


def _match(new: pl.DataFrame, known: pl.DataFrame, p: Floats) -> tuple[list[str], list[int], Floats]:
    """How each new locus matched, those that did, and K x their alleles' frequencies."""
    if p.shape[1] == len(known):
        p = np.stack([1 - p, p], axis=2).reshape(len(p), -1)
    theirs = known["alleles"].to_list()
    starts = np.cumsum([0, *map(len, theirs)]).tolist()
    if new["locus"].equals(known["locus"]):
        places, repeated = list(range(len(new))), set[str]()
    else:
        index = {name: place for place, name in enumerate(known["locus"])}
        places = [index.get(name, -1) for name in new["locus"]]
        repeated = {
            name for ids in (new["locus"], known["locus"]) for name in ids.filter(ids.is_duplicated())
        }
    how, kept, columns = [], [], []
    for row, (name, alleles, place) in enumerate(
        zip(new["locus"], new["alleles"].to_list(), places, strict=True)
    ):
        way, found = (
            (ABSENT, [])
            if place < 0
            else (REPEATED, [])
            if name in repeated
            else _match_alleles(alleles, theirs[place])
        )
        how.append(way)
        if found:
            kept.append(row)
            columns += [-1 if allele < 0 else starts[place] + allele for allele in found]
    # An allele that the reference lacks is as rare in every cluster, so it says nothing.
    return how, kept, np.column_stack([p, np.full(len(p), 1e-6)])[:, columns]


def _match_alleles(ours: list[str], theirs: list[str]) -> tuple[str, list[int]]:
    """The place of each of our alleles among theirs, or -1."""
    if ours == theirs:
        return SAME, list(range(len(ours)))
    ours, theirs = ([allele.upper() for allele in alleles] for alleles in (ours, theirs))
    is_pair = len(ours) == len(theirs) == 2
    for names in (ours, [OTHER_STRAND.get(allele, allele) for allele in ours]):
        found = [
            theirs.index(name) if name in theirs and (name not in UNSEEN or not is_pair) else -1
            for name in names
        ]
        if is_pair and found.count(-1) == 1 and set(UNSEEN) & {*names, *theirs}:
            # PLINK writes 0 for the allele that a monomorphic locus lacks.
            found[found.index(-1)] = 1 - max(found)
        if max(found) >= 0 and not (is_pair and -1 in found):
            return FLIPPED if names != ours else SWAPPED if found[:2] == [1, 0] else SAME, found
    return MISMATCH, []


def _check_agreement(g: Genotypes, p: Floats, threads: int | None) -> None:
    """Files that count alleles without naming them can disagree on which, and no name shows it."""
    (pooled,) = _core.run_jobs(g.calls, None, [Job(1, "start", 1)], Optimiser(), threads, None)
    ours, theirs = pooled.p - 0.5, p.mean(axis=0) - 0.5
    if len(ours) >= 50 and (ours * theirs).sum() < LEAST_AGREEMENT * np.sqrt(
        np.square(ours).sum() * np.square(theirs).sum()
    ):
        raise AdmixkError(
            "The alleles look swapped: those that are common in the reference are rare in the new data. Use"
            " files that name their alleles, and for a .P file give its .bim as --loci (loci= in Python)."
        )
