"""Delta K of Evanno, Regnaut & Goudet (2005).

It is |m(K+1) - 2 m(K) + m(K-1)| / sd(K), with m and sd the mean and sample SD of the starts'
log-likelihoods. It has no value at either end of the range, or when the starts agree.
"""

import math

import numpy as np

from admixk.arrays import Floats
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


def assess(evidence: Evidence) -> Findings:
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
    converged = evidence.of_starts("converged")
    capped_ks = {k for k, starts in zip(evidence.ks, converged, strict=True) if not starts.all()}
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


CRITERION = RunsCriterion(
    names={
        "delta_k": Name(
            "Evanno's ΔK",
            f"Evanno's ΔK with the starts' SD floored at {MIN_RESOLUTION:g} (or at"
            f" {TOLERANCES_PER_OPTIMUM} times the optimiser's tolerance, if larger)",
            citation="delta_k",
        )
    },
    assess=assess,
)
