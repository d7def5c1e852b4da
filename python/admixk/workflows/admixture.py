"""A run in ADMIXTURE's place: its inputs, its model and its files. Nothing is filtered or set aside."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes, find_called, note_uncalled
from admixk.data.haploids import settle_ploidy
from admixk.data.reader import read
from admixk.errors import AdmixkError
from admixk.files import refuse_existing, staged, write_matrix
from admixk.io.contigs import match_contigs
from admixk.io.formats.plink import PEDIGREE, SEX_COLUMN
from admixk.io.matrices import read_matrix
from admixk.io.text.rows import Source
from admixk.io.text.table import column, read_columns
from admixk.models.fit import Fit, fit_of_run
from admixk.models.projection import projection_job
from admixk.models.runs import Optimiser, run_jobs
from admixk.workflows.sweep import fit_only

# The notes with which a reader says that it left out individuals or loci.
ROWS_LEFT_OUT = ("negative_positions", "individuals_ignored", "commented_out")


def read_input(path: Path, haploid: str | None, threads: int | None) -> Genotypes:
    """Every row of a .bed, .ped or .geno file. All are diploid, but for those that `haploid` names."""
    if path.suffix not in (".bed", ".ped", ".geno"):
        raise AdmixkError(f"{path} is not a .bed, .ped or .geno file. For other formats, use admixk fit.")
    g = read(path, ploidy=2, threads=threads)
    for note in g.remarks:
        if note.code in ROWS_LEFT_OUT:
            raise AdmixkError(f"{path}: {note.text} .Q and .P need every row, so remove or unmark those.")
    if path.suffix == ".ped" and not set(g.loci["alleles"].explode()) <= {"1", "2", "."}:
        raise AdmixkError(f"{path} has other alleles than 1 and 2. Use plink --recode12, or admixk fit.")
    return g if haploid is None else _with_haploids(g, path, haploid, threads)


def _with_haploids(g: Genotypes, path: Path, haploid: str, threads: int | None) -> Genotypes:
    who, _, chromosomes = haploid.rpartition(":")
    if who not in ("", "all") and (who, path.suffix) != ("male", ".bed"):
        raise AdmixkError(f'--haploid={haploid} is unsupported. Give "*" or, for a .bed, "male:23" or so.')
    contigs = g.loci["contig"]
    is_listed = contigs.is_in(match_contigs(chromosomes, contigs.drop_nulls().unique().to_list()).matched)
    if chromosomes != "*" and not is_listed.all(ignore_nulls=False):
        raise AdmixkError(f"--haploid={haploid} must cover every locus. Fit those chromosomes alone.")
    ploidy = pl.lit("1")
    if who == "male":
        fam = read_columns(Source(path).companion(".fam"), range(5, 1000), PEDIGREE, sex=column(SEX_COLUMN))
        ploidy = pl.when(fam["sex"].tail(g.n_individuals) == "1").then(ploidy)
    return settle_ploidy(replace(g, individuals=g.individuals.with_columns(ploidy=ploidy)), 2, threads)


def run(g: Genotypes, k: int, projects: bool, **settings: Any) -> tuple[Fit, float | None]:
    """Write NAME.K.Q and the rest in the working folder. Returns the fit, and any CV error.

    If it `projects`, the frequencies are held at those of NAME.K.P.in. `settings` are as for `fit_only`.
    """
    endings = ["Q", "P", *(["Q_se", "Q_bias"] if settings["bootstrap"] else [])]
    paths = [Path(f"{g.name}.{k}.{ending}") for ending in endings]
    refuse_existing(paths, overwrite=True)
    # Where a .ped's locus has only allele 2, the reader counts the unseen one.
    is_flipped = (g.loci["alleles"].list.first() == "2").to_numpy() & (g.layout == "PLINK ped")
    cv_error, errors = None, []
    if projects:
        fit = _project(g, k, is_flipped, settings["threads"])
    else:
        # ADMIXTURE's folds hide single calls, and its frequencies have no prior.
        result = fit_only(g, k, holdout="entries", shrink=0, measures_clusters=False, **settings)
        fit, cv_error = result.fit(k), result.criteria["cv_error_admixture"].item()
        if (table := result.tables.get("standard_errors")) is not None:
            errors = [table[name].to_numpy().reshape(-1, k) for name in ("se", "bias")]
    # Viewers stop at a NaN, so an individual without calls gets equal shares.
    matrices = [np.nan_to_num(fit.q, nan=1 / k), np.where(is_flipped, 1 - fit.p, fit.p).T, *errors]
    with staged(Path()) as stage:
        for path, matrix in zip(paths, matrices, strict=True):
            write_matrix(matrix, stage / path)
    return fit, cv_error


def _project(g: Genotypes, k: int, is_flipped: NDArray[np.bool_], threads: int | None) -> Fit:
    path = Path(f"{g.name}.{k}.P.in")
    p = read_matrix(path).T
    if p.shape != (k, g.n_loci) or np.isnan(p).any():
        raise AdmixkError(f"-P needs {path} to have {k} frequencies for each of the {g.n_loci:,} loci.")
    called = find_called(g, threads)
    note_uncalled(g, called)
    calls, job = projection_job(g.calls, np.where(is_flipped, 1 - p, p).copy(), threads)
    (projection,) = run_jobs(calls, [job], Optimiser(precision="float64"), threads)
    # Fewer than K individuals are each fitted several times.
    repeats = calls.n_individuals // g.n_individuals
    fit = fit_of_run(job, projection, np.tile(called, repeats), None, 0)
    log_likelihood = fit.log_likelihood_admixture / repeats
    return replace(fit, q=fit.q[: len(called)], log_likelihood_admixture=log_likelihood)


def fst(a: Floats, b: Floats) -> float:
    """ADMIXTURE's Fst between two rows of P: the mean of each locus's Hudson's, weighted by its diversity."""
    mean = (a + b) / 2
    return float(np.average((a - b) ** 2 / (a * (1 - b) + b * (1 - a)), weights=mean * (1 - mean)))
