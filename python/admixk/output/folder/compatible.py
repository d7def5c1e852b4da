"""The files of a result folder that look like ADMIXTURE's, for scripts and viewers that expect those."""

from pathlib import Path

import numpy as np

from admixk.results.result import Result
from admixk.writing import write_matrix


def write(result: Result, k: int, folder: Path) -> None:
    name = result.provenance.name
    errors = result.tables.get("standard_errors")
    fit = result.fit(k)
    # Viewers stop at a NaN. Equal shares are the nearest that they have to no cluster.
    write_matrix(np.nan_to_num(result.shown_q(k), nan=1 / k), folder / f"{name}.{k}.Q")
    if fit.p.size:
        write_matrix(fit.p.T, folder / f"{name}.{k}.P")
        (folder / f"log{k}.out").write_text(_log(result, k), "utf-8")
    if errors is not None and k in errors["k"]:
        for column in ("se", "bias"):
            values = errors.filter(k=k)[column].to_numpy().reshape(-1, k)
            write_matrix(values, folder / f"{name}.{k}.Q_{column}")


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
