"""The criteria that need only the scores of the runs: the elbow, delta K, cross-validation, AIC and BIC."""

import math

import numpy as np
from numpy.typing import NDArray

from admixk.arrays import Floats, Indices
from admixk.judging.criteria.criterion import (
    MIN_RESOLUTION,
    TOLERANCES_PER_OPTIMUM,
    Choice,
    Evidence,
    Findings,
    Name,
    RunsCriterion,
    at_offset,
    deviations,
    k_with_least,
    means,
)

ENDS = "Delta K can never pick either end of the range, so never K = 1."
NO_SPREAD = "The runs agree wherever it could be computed, so it has no value. Its numerator gives the elbow."


def elbow(evidence: Evidence) -> Findings:
    """The best log-likelihood, its gain from each added source, and the elbow of that curve."""
    ks = evidence.ks
    scores, converged = evidence.of_starts("log_likelihood"), evidence.of_starts("converged")
    best = evidence.best("log_likelihood")
    gain = best - at_offset(ks, best, -1)
    columns = {
        "log_likelihood": best,
        "log_likelihood_admixture": evidence.best("log_likelihood_admixture"),
        "starts": np.array([len(at_k) for at_k in scores]),
        "starts_at_best": np.array([(at_k >= at_k.max() - evidence.resolution).sum() for at_k in scores]),
        "converged": np.array([flags[at_k.argmax()] for flags, at_k in zip(converged, scores, strict=True)]),
        "capped_runs": _count_capped(converged) + _count_capped(evidence.of_folds("converged")),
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


def _count_capped(converged: list[NDArray[np.bool_]]) -> Indices:
    return np.array([(~at_k).sum() for at_k in converged])


ELBOW = RunsCriterion(names={"elbow": Name("likelihood elbow")}, assess=elbow)


def second_difference(ks: list[int], values: Floats) -> Floats:
    """Its absolute value at each K, or NaN where K - 1 or K + 1 was not fitted."""
    return np.abs(at_offset(ks, values, 1) - 2 * values + at_offset(ks, values, -1))


def evanno(
    ks: list[int], log_likelihoods: list[Floats], min_sd: float
) -> tuple[dict[str, Floats], int | None]:
    """The columns of Evanno's table, from each K's runs, and the K of the largest delta K.

    Runs that agree have an SD of rounding error, which must not decide the ranking. So it is floored.
    If they agree at every K, delta K has no value anywhere, and picks nothing.
    """
    mean = means(log_likelihoods)
    sd = deviations(log_likelihoods)
    differences = second_difference(ks, mean)
    floored_delta_k = differences / np.maximum(sd, min_sd)
    columns = {
        "mean_log_likelihood": mean,
        "run_sd": sd,
        "second_difference": differences,
        "delta_k": np.where(sd >= min_sd, floored_delta_k, math.nan),
    }
    has_values = not np.isnan(columns["delta_k"]).all()
    return columns, k_with_least(ks, -floored_delta_k) if has_values else None


def always_agree(columns: dict[str, Floats]) -> bool:
    """Whether Evanno's table lacks every delta K only because the runs agree."""
    has_both_parts = ~np.isnan(columns["second_difference"] + columns["run_sd"])
    return bool(has_both_parts.any() and np.isnan(columns["delta_k"]).all())


def delta_k(evidence: Evidence) -> Findings:
    """Of Evanno, Regnaut & Goudet (2005): |m(K+1) - 2 m(K) + m(K-1)| / sd(K), over the starts' scores."""
    ks = evidence.ks
    min_sd = evidence.resolution
    columns, k = evanno(ks, evidence.of_starts("log_likelihood"), min_sd)
    sd = columns["run_sd"]
    columns["delta_k_note"] = np.array(_caveats(evidence, columns["second_difference"], sd), object)
    if always_agree(columns):
        note = NO_SPREAD
    elif k is None:
        note = "Needs three consecutive values of K and two or more starts."
    elif sd[ks.index(k)] < min_sd:
        note = f"Its starts agree, so it was ranked with the SD floored at {min_sd:.2g}."
    else:
        note = "The largest second difference, relative to the SD of the starts."
    return Findings({"delta_k": Choice(k, f"{note} {ENDS}")}, columns=columns)


def _caveats(evidence: Evidence, differences: Floats, sds: Floats) -> list[str | None]:
    """For each K, why delta K has no value or is in doubt."""
    n_capped = _count_capped(evidence.of_starts("converged"))
    capped_ks = {k for k, count in zip(evidence.ks, n_capped, strict=True) if count}
    caveats: list[str | None] = []
    for k, difference, sd in zip(evidence.ks, differences, sds, strict=True):
        if math.isnan(difference):
            caveats.append("needs K - 1 and K + 1")
        elif math.isnan(sd):
            caveats.append("needs two or more starts")
        elif sd < evidence.resolution:
            caveats.append("the starts agree, so their SD is zero")
        elif capped_ks & {k - 1, k, k + 1}:
            caveats.append("includes unconverged starts")
        else:
            caveats.append(None)
    return caveats


DELTA_K = RunsCriterion(
    names={
        "delta_k": Name(
            "Evanno's ΔK",
            f"Evanno's ΔK with the starts' SD floored at {MIN_RESOLUTION:g} (or at"
            f" {TOLERANCES_PER_OPTIMUM} times the optimiser's tolerance, if larger)",
            citation="delta_k",
        )
    },
    assess=delta_k,
)


def cross_validation(evidence: Evidence) -> Findings:
    """The mean over folds of the hidden calls' mean negative log-likelihood."""
    errors = evidence.of_folds("cv_error")
    k = k_with_least(evidence.ks, means(errors))
    # A single fold has no others to vary against, so its parts stand in for them.
    replicates = [evidence.optimism[at] for at in evidence.ks] if len(errors[0]) == 1 else errors
    # Every K has the same folds, so differences within folds are less noisy than the errors themselves.
    at_best = replicates[evidence.ks.index(k) if k else 0]
    differences = [at_k - at_best for at_k in replicates]
    columns = {
        "cv_error": means(errors),
        "cv_se": deviations(replicates, of_mean=True),
        "cv_error_admixture": means(evidence.of_folds("cv_error_admixture")),
        "cv_paired_se": deviations(differences, of_mean=True),
    }
    note = "The lowest error on hidden calls." if k else "Cross-validation was skipped."
    return Findings({"cv": Choice(k, note)}, columns=columns)


CROSS_VALIDATION = RunsCriterion(
    names={"cv": Name("cross-validation", "the cross-validation error")}, assess=cross_validation
)


def information(evidence: Evidence) -> Findings:
    """AIC, and BIC with the called genotypes as its sample size."""
    k = np.array(evidence.ks)
    parameters = evidence.n_individuals * (k - 1) + evidence.n_free_frequencies * k
    deviance = -2 * evidence.best("log_likelihood")
    aic = deviance + 2 * parameters
    bic = deviance + math.log(evidence.n_genotypes) * parameters
    choices = {
        "aic": Choice(k_with_least(evidence.ks, aic), "The lowest AIC, a light penalty."),
        "bic": Choice(k_with_least(evidence.ks, bic), "The lowest BIC, a heavy penalty."),
    }
    return Findings(choices, columns={"parameters": parameters, "aic": aic, "bic": bic})


INFORMATION = RunsCriterion(names={"aic": Name("AIC", "AIC"), "bic": Name("BIC", "BIC")}, assess=information)
