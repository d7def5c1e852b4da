"""The best log-likelihood, its gain from each added source, and the elbow of that curve."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from admixk.judging.criteria.criterion import (
    Choice,
    Evidence,
    Findings,
    Name,
    RunsCriterion,
    at_offset,
    k_with_least,
)


def assess(evidence: Evidence) -> Findings:
    ks = evidence.ks
    best = evidence.best("log_likelihood")
    gain = best - at_offset(ks, best, -1)
    columns = {
        "log_likelihood": best,
        "log_likelihood_admixture": evidence.best("log_likelihood_admixture"),
        **_convergence_columns(evidence),
        "gain": gain,
        "gain_per_genotype": gain / evidence.n_genotypes,
    }

    change_in_gain = at_offset(ks, gain, 1) - gain
    k = k_with_least(ks, change_in_gain)
    if k is None:
        note = "Needs three consecutive values of K."
    else:
        note = "The gain in log-likelihood drops most after this K. Never either end of the range."
    return Findings({"elbow": Choice(k, note)}, columns=columns)


def _convergence_columns(evidence: Evidence) -> dict[str, NDArray[Any]]:
    """For each K: its starts, those that reached the best, whether that converged, and its capped runs."""
    columns: dict[str, list[Any]] = {"starts": [], "starts_at_best": [], "converged": [], "capped_runs": []}
    for log_likelihoods, starts_converged, folds_converged in zip(
        evidence.of_starts("log_likelihood"),
        evidence.of_starts("converged"),
        evidence.of_folds("converged"),
        strict=True,
    ):
        is_at_best = log_likelihoods >= log_likelihoods.max() - evidence.resolution
        columns["starts"].append(len(log_likelihoods))
        columns["starts_at_best"].append(is_at_best.sum())
        columns["converged"].append(starts_converged[log_likelihoods.argmax()])
        columns["capped_runs"].append((~starts_converged).sum() + (~folds_converged).sum())
    return {name: np.array(values) for name, values in columns.items()}


CRITERION = RunsCriterion(names={"elbow": Name("likelihood elbow")}, assess=assess)
