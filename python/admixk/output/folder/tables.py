"""A result as files, and back. Some look like ADMIXTURE's, for the scripts and viewers that expect those."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError
from admixk.files import together, wide_ancestry, write_exact, write_matrix, write_table
from admixk.io.dataset import allele_table
from admixk.models.subsets import LEFT_OUT, Subset
from admixk.output.folder.record import INPUTS, SKETCHES, TABLES, Summary, read_fit
from admixk.results import clusters
from admixk.results.answer import Diagnosis
from admixk.results.clusters import populations_in
from admixk.results.divergence import Comparison
from admixk.results.result import Result

R = TypeVar("R", bound=Result)


def write(result: Result, folder: Path) -> None:
    (folder / "exact").mkdir(exist_ok=True)
    tables = {name: getattr(result, name) for name in TABLES} | result.tables
    steps = [partial(_write_fit, result, k, folder) for k in reversed(result.fits)]
    steps += [partial(_write_both, table, folder, name) for name, table in tables.items()]
    together([partial(_write_divergence, result, folder), partial(_write_derived, result, folder), *steps])
    write_diagnosis(result, folder)
    if result.sketches:
        np.savez(folder / SKETCHES, allow_pickle=False, **result.sketches)


def _write_fit(result: Result, k: int, folder: Path) -> None:
    fit = result.fit(k)
    write_table(wide_ancestry(result.individuals, result.shown_q(k)), folder / f"ancestry.{k}.tsv")
    np.savez(folder / f"exact/fit.{k}.npz", q=fit.q, p=fit.p, modes=result.mode_ancestries[k])
    name = result.provenance.name
    # Viewers stop at a NaN. Equal shares are the nearest that they have to no cluster.
    write_matrix(np.nan_to_num(result.shown_q(k), nan=1 / k), folder / f"{name}.{k}.Q")
    if fit.p.size:
        write_matrix(fit.p.T, folder / f"{name}.{k}.P")
        (folder / f"log{k}.out").write_text(_log(result, k), "utf-8")
    errors = result.tables.get("standard_errors")
    if errors is not None and k in errors["k"]:
        for column in ("se", "bias"):
            values = errors.filter(k=k)[column].to_numpy().reshape(-1, k)
            write_matrix(values, folder / f"{name}.{k}.Q_{column}")


def _write_derived(result: Result, folder: Path) -> None:
    """The tables that the result does not hold as such."""
    write_table(allele_table(result.loci), folder / "alleles.tsv")
    # Names and colours can change after this is written, so they have a file of their own.
    write_table(replace(result, styles={}).clusters, folder / "clusters.tsv")
    if result.fits and populations_in(result.individuals):
        write_table(result.mean_ancestry(), folder / "mean_ancestry.tsv")
    subset = next((fit.subset for fit in result.fits.values()), None)
    write_exact(_left_out(subset), folder / "exact/left_out.parquet")


def _write_divergence(result: Result, folder: Path) -> None:
    """A sweep's tree and informative loci at the recommended K. Like the tables, the tree has no names."""
    k = result.recommended_k
    if k not in result.fits or result.provenance.settings.is_plain_fit:
        return
    compared = Comparison(replace(result, styles={}), k)
    if len(compared.clusters) > 1:
        newick, _ = compared.tree()
        (folder / f"tree.{k}.nwk").write_text(f"{newick}\n", "utf-8")
        write_table(compared.ranked_loci(), folder / f"informative_loci.{k}.tsv")


def inputs_of(g: Genotypes, set_aside: pl.DataFrame, subset: Subset | None) -> dict[str, pl.DataFrame]:
    """The tables that `INPUTS` names."""
    return dict(zip(INPUTS, (g.individuals, g.loci, set_aside, _left_out(subset)), strict=True))


def _left_out(subset: Subset | None) -> pl.DataFrame:
    """Ids would not do, as two loci may have the same."""
    return subset.to_table() if subset else pl.DataFrame(schema=LEFT_OUT)


def write_diagnosis(result: Result, folder: Path) -> None:
    tables = result.diagnosis.evidence if result.diagnosis else {}
    together(partial(_write_both, table, folder, f"diagnosis/{name}") for name, table in tables.items())


def _write_both(table: pl.DataFrame, folder: Path, name: str) -> None:
    """For people, and as the exact copy. Those of a subfolder's tables have its name and a dot in front."""
    plain, exact = folder / f"{name}.tsv", folder / f"exact/{name.replace('/', '.')}.parquet"
    for path in (plain, exact):
        path.parent.mkdir(exist_ok=True)
    write_table(table, plain)
    write_exact(table, exact)


@contextmanager
def reading(file: Path, remedy: str = "Run the sweep again.") -> Iterator[None]:
    try:
        yield
    except (AdmixkError, MemoryError):
        raise
    except Exception as error:  # JSON, zip, NumPy and Parquet each have their own for damage.
        raise AdmixkError(f"{file} is missing or damaged ({error}). {remedy}") from error


def read_parquet(file: Path) -> pl.DataFrame:
    with reading(file):
        return pl.read_parquet(file.read_bytes()).rechunk()


def read_table(folder: Path, name: str) -> pl.DataFrame:
    return read_parquet(folder / "exact" / Path(f"{name}.parquet").name)


def read_diagnosis(folder: Path, summary: Summary) -> Diagnosis | None:
    if not (found := summary.diagnosis):
        return None
    evidence = {name: read_table(folder, f"diagnosis.{name}") for name in found["evidence"]}
    return Diagnosis(found["verdict"], found["explanation"], evidence, found["notes"])


def read(folder: Path, summary: Summary, files: set[str], kind: type[R]) -> R:
    """The whole result, as that kind of `Result`. `files` are those that its record lists."""
    provenance = summary.provenance
    # Format version 1 lacks two tables.
    lacking = () if "exact/fst.parquet" in files else ("set_aside", "fst")
    names = [name for name in TABLES if name not in lacking]
    frames: dict[str, Any] = {name: read_table(folder, name) for name in names}
    subset = None
    if provenance.set_aside:
        left_out = read_table(folder, "left_out")
        subset = Subset.from_table(left_out, len(frames["individuals"]), len(frames["loci"]))
    fits, modes = {}, {}
    for fit in summary.fits:
        k = int(fit["k"])
        file = folder / f"exact/fit.{k}.npz"
        with reading(file), file.open("rb") as stream, np.load(stream) as arrays:
            fits[k] = read_fit(fit, arrays["q"], arrays["p"], subset)
            modes[k] = list(arrays["modes"])
    if lacking:
        frames["fst"] = clusters.fst_of_frequencies(fits, frames["loci"])
    if (file := folder / SKETCHES).is_file():
        with reading(file, "Delete it: the folder opens without it."), file.open("rb") as stream:
            frames["sketches"] = dict(np.load(stream))
    return kind(
        answer=summary.answer,
        recommendation=summary.recommendation,
        merged_groups=summary.merged_groups,
        diagnosis=read_diagnosis(folder, summary),
        fits=fits,
        mode_ancestries=modes,
        tables={name: read_table(folder, name) for name in provenance.tables},
        provenance=provenance,
        **frames,
    )


def _log(result: Result, k: int) -> str:
    fit = result.fit(k)
    source = result.provenance.source
    error = result.criteria.filter(k=k)["cv_error_admixture"].item()
    n_individuals = source.n_individuals - result.set_aside.filter(kind="individual").height
    n_loci = result.loci.height - result.set_aside.filter(kind="locus").height
    lines = [
        f"admixk {result.provenance.package_version}",
        f"K={k}",
        f"Random seed: {result.provenance.settings.optimiser.seed}",
        f"Size of G: {n_individuals}x{n_loci}",
        f"{'Converged in' if fit.converged else 'Stopped, unconverged, after'} {fit.iterations} iterations",
        f"Loglikelihood: {fit.log_likelihood_admixture:.6f}",
        *([] if error is None else [f"CV error (K={k}): {error:.5f}"]),
    ]
    if not result.set_aside.is_empty():
        lines.append("That size, the likelihood and the CV error leave out what set_aside.tsv lists.")
        lines.append(f"Size of Q and P: {source.n_individuals}x{source.n_loci}")
    if source.has_likelihoods:
        lines.append("The data were genotype likelihoods, so the log-likelihood is on NGSadmix's scale.")
    return "\n".join(lines) + "\n"
