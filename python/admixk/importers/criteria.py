"""The criteria that other programs' runs allow: Evanno's ΔK, and those that they compute themselves."""

from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import listing
from admixk.importers.programs import PROGRAMS, family
from admixk.importers.structure import STRUCTURE
from admixk.judging.criteria import CHOICES
from admixk.judging.criteria.criterion import (
    SCORES,
    Choice,
    at_offset,
    by_k,
    deviations,
    k_with_least,
    least_sd,
    means,
)
from admixk.judging.criteria.likelihood import ENDS, NO_SPREAD, always_agree, evanno
from admixk.notes import Note

# A larger K does better only if its mean ln P(D) is higher by this many standard errors, the usual 95% level.
STANDARD_ERRORS = 2
# It must also be higher by this much, since a few runs say little of their own noise. That is a Bayes factor
# of 20, where the usual scale starts to call evidence strong.
MIN_LN_PD_GAIN = 3.0
# One stuck chain can lower the mean and widen its error without limit. So a larger K also does better if its
# median is higher by this share of ln P(D). K = 2 gains 2% on the HGDP's microsatellites.
DECISIVE_SHARE = 0.01
# A K without a ΔK might have had the largest if its second difference could be this share of the pick's.
# ΔK divides by the runs' SD, which often differs fourfold from one K to the next.
RIVAL_SHARE = 0.25


class Assessment(NamedTuple):
    """The result's tables of criteria and choices, the recommended K, and notes on what limits ΔK."""

    criteria: pl.DataFrame
    choices: pl.DataFrame
    k: int | None
    notes: list[Note]


def assess(runs: pl.DataFrame, program: str) -> Assessment:
    ks = sorted(set(runs["k"]))
    log_likelihoods = by_k(runs.drop_nulls("log_likelihood"), "log_likelihood", ks)
    cv_errors = by_k(runs, "cv_error", ks)
    best = np.array([max(at_k, default=np.nan) for at_k in log_likelihoods])
    min_sd = least_sd(program)
    table, largest_delta_k = evanno(ks, log_likelihoods, min_sd)
    mean = table["mean_log_likelihood"]
    sd = table["run_sd"]
    columns = {
        "k": np.array(ks),
        "starts": np.array([len(at_k) for at_k in cv_errors]),
        "log_likelihood": best,
        "gain": best - at_offset(ks, best, -1),
        "mean_log_likelihood": mean,
        "run_sd": sd,
        "mean_gain": mean - at_offset(ks, mean, -1),
        "second_difference": table["second_difference"],
        "delta_k": table["delta_k"],
        "cv_error": means(cv_errors),
        "cv_se": deviations(cv_errors, of_mean=True),
    }

    by_cv = _by_lowest(ks, columns["cv_error"], "The lowest mean of the logs' CV errors.", "CV errors")
    if key := PROGRAMS[family(program)].score:
        own_columns, by_own_score = _own_score(runs, ks, key)
        columns |= own_columns
        choices = {key: by_own_score, "cv": by_cv} if by_cv.k else {key: by_own_score}
        recommended = by_own_score.k or by_cv.k
        notes = _missing_scores(ks, columns[key], SCORES[key].label)
    else:
        choices = {"delta_k": _by_delta_k(ks, table, largest_delta_k, min_sd), "cv": by_cv}
        if always_agree(table):
            choices["elbow"] = _by_elbow(ks, table)
        # ΔK comes second, as it favours the deepest split and can never say 1.
        recommended = by_cv.k or choices.get("elbow", choices["delta_k"]).k
        if program == STRUCTURE:
            choices["ln_pd"], recommended = _by_ln_pd(ks, log_likelihoods, recommended)
        notes = _limits_of_delta_k(ks, log_likelihoods, sd, min_sd)

    rows = [(name, *choice) for name, choice in choices.items()]
    return Assessment(
        criteria=pl.DataFrame(
            [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
        ),
        choices=pl.DataFrame(rows, CHOICES, orient="row"),
        k=recommended,
        notes=notes,
    )


def _by_lowest(ks: list[int], values: Floats, rule: str, what: str) -> Choice:
    if np.isfinite(values).sum() < 2:
        return Choice(None, f"Needs {what} at two or more K.")
    return Choice(k_with_least(ks, values), rule)


def _own_score(runs: pl.DataFrame, ks: list[int], key: str) -> tuple[dict[str, Floats], Choice]:
    """The columns of a program's own criterion, and its choice."""
    score = SCORES[key]
    sign = 1 if score.best == "lowest" else -1
    values = by_k(runs.drop_nulls(key), key, ks)
    if score.of_runs == "mean":
        summary = means(values)
    else:
        summary = sign * np.array([min(sign * at_k, default=np.nan) for at_k in values])
    rule = f"The {score.best} {score.label}, taking the {score.of_runs} of the runs at each K."
    choice = _by_lowest(ks, sign * summary, rule, f"the {score.label}")
    return {key: summary, f"{key}_sd": deviations(values)}, choice


def _by_delta_k(ks: list[int], table: dict[str, Floats], largest: int | None, min_sd: float) -> Choice:
    if always_agree(table):
        return Choice(None, NO_SPREAD)
    if largest is None:
        return Choice(
            None, "Needs likelihoods at three consecutive K, with two or more runs at the middle one."
        )
    if has_hidden_rival(ks, table, largest):
        return Choice(
            None, "It may peak where it has no value: in or beside a gap, or at a K with a single run."
        )
    rule = f"The largest second difference, over the SD of the runs, floored at {min_sd:g}."
    return Choice(largest, f"{rule} {ENDS}")


def _by_elbow(ks: list[int], table: dict[str, Floats]) -> Choice:
    """Where runs agree, the numerator of ΔK stands in for it."""
    k = k_with_least(ks, np.where(np.isnan(table["run_sd"]), np.nan, -table["second_difference"]))
    if k is None or has_hidden_rival(ks, table, k):
        return Choice(None, "It may lie in or beside a gap, or at a K with a single run.")
    return Choice(k, "The largest second difference. Never either end of the range.")


def _by_ln_pd(ks: list[int], ln_pds: list[Floats], by_delta_k: int | None) -> tuple[Choice, int | None]:
    """The choice of ln P(D), and the K to recommend. That is ΔK's, unless no K beats the lowest."""
    scored = {k: at_k for k, at_k in zip(ks, ln_pds, strict=True) if len(at_k)}
    highest = _by_lowest(ks, -means(ln_pds), "The highest mean ln P(D).", "ln P(D)")
    if highest.k is None or not lowest_is_unbeaten(list(scored.values())):
        return highest, by_delta_k
    lowest = min(scored)
    if lowest + 1 not in scored:
        # ln P(D) may have risen and fallen again within the gap.
        return highest, None
    return Choice(lowest, "No larger K has a higher mean ln P(D), beyond the noise of the runs."), lowest


def _missing_scores(ks: list[int], values: Floats, label: str) -> list[Note]:
    scored = [k for k, value in zip(ks, values, strict=True) if not np.isnan(value)]
    missing = [k for k in range(ks[0], ks[-1] + 1) if k not in scored]
    if not missing:
        return []
    text = f"There is no {label} at K = {listing(missing)}, so no such K can be recommended."
    return [Note("scores_missing", text)]


def _limits_of_delta_k(
    ks: list[int], log_likelihoods: list[Floats], sds: Floats, min_sd: float
) -> list[Note]:
    """Notes on the K at which it has no value: beside a gap, with one run, or with runs that agree."""
    gaps = [k for k in range(ks[0], ks[-1]) if k not in ks]
    with_one_run = [k for k, at_k in zip(ks, log_likelihoods, strict=True) if len(at_k) == 1]
    # At either end of the range it has no value in any case.
    with_agreeing_runs = [k for k, sd in zip(ks[1:-1], sds[1:-1], strict=True) if sd < min_sd]
    limits = [
        ("gaps_in_range", gaps, "There are no runs at K = {}, so the K on either side have no delta K."),
        ("single_runs", with_one_run, "There is a single likelihood at K = {}, so no SD or delta K there."),
        ("runs_agree", with_agreeing_runs, "The runs at K = {} agree, so delta K is undefined there."),
    ]
    return [Note(code, text.format(listing(where))) for code, where, text in limits if where]


def lowest_is_unbeaten(ln_pds: list[Floats]) -> bool:
    """Whether no larger K has a higher ln P(D) than the first, beyond the noise of the runs.

    Args:
        ln_pds: The values at each K that has any, from the lowest K.
    """
    mean = means(ln_pds)
    errors = np.nan_to_num(deviations(ln_pds, of_mean=True))
    noise = np.maximum(STANDARD_ERRORS * np.hypot(errors[0], errors[1:]), MIN_LN_PD_GAIN)
    median = np.array([np.median(at_k) for at_k in ln_pds])
    decisive = max(DECISIVE_SHARE * abs(median[0]), MIN_LN_PD_GAIN)
    does_better = (mean[1:] - mean[0] > noise) | (median[1:] - median[0] > decisive)
    return not does_better.any()


def has_hidden_rival(ks: list[int], evanno: dict[str, Floats], pick: int) -> bool:
    """Whether ΔK might have peaked where it has no value: in or beside a gap, or at a K with a single run."""
    has_likelihood = ~np.isnan(evanno["mean_log_likelihood"])
    scored = np.array(ks)[has_likelihood]
    mean = evanno["mean_log_likelihood"][has_likelihood]
    bends = evanno["second_difference"][has_likelihood]
    is_single = np.isnan(evanno["run_sd"][has_likelihood])

    # The curve bends where it stops rising, so a bend near a gap is about as large as the gain before it.
    # To recover from a K whose runs were poor is no gain.
    gains = np.diff(np.maximum.accumulate(mean))
    is_step_over_gap = np.diff(scored) > 1
    is_step_before_gap = np.append(is_step_over_gap[1:], False)
    hidden = np.concatenate([gains[is_step_over_gap | is_step_before_gap], bends[is_single]])
    return bool((hidden > RIVAL_SHARE * bends[scored == pick][0]).any())
