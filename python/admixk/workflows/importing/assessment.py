"""The criteria that other programs' runs allow: Evanno's ΔK, and those that they compute themselves."""

from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.judging.criteria.delta_k import ENDS, NO_SPREAD, always_agree, evanno
from admixk.judging.criteria.evidence import at_offset, by_k, deviations, k_with_least, means
from admixk.judging.criteria.imported import SCORES, least_sd
from admixk.judging.criteria.records import Choice
from admixk.notes import Note
from admixk.notes.folders import GapsInRange, RunsAgree, ScoresMissing, SingleRuns
from admixk.workflows.importing import choosing
from admixk.workflows.importing.programs import OWN_SCORES, structure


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
    if program in OWN_SCORES:
        key = OWN_SCORES[program]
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
        if program == structure.NAME:
            choices["ln_pd"], recommended = _by_ln_pd(ks, log_likelihoods, recommended)
        notes = _limits_of_delta_k(ks, log_likelihoods, sd, min_sd)

    rows = [(name, *choice) for name, choice in choices.items()]
    return Assessment(
        criteria=pl.DataFrame(
            [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
        ),
        choices=pl.DataFrame(rows, {"criterion": str, "k": int, "note": str}, orient="row"),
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
    if choosing.has_hidden_rival(ks, table, largest):
        return Choice(
            None, "It may peak where it has no value: in or beside a gap, or at a K with a single run."
        )
    rule = f"The largest second difference, over the SD of the runs, floored at {min_sd:g}."
    return Choice(largest, f"{rule} {ENDS}")


def _by_elbow(ks: list[int], table: dict[str, Floats]) -> Choice:
    """Where runs agree, the numerator of ΔK stands in for it."""
    k = k_with_least(ks, np.where(np.isnan(table["run_sd"]), np.nan, -table["second_difference"]))
    if k is None or choosing.has_hidden_rival(ks, table, k):
        return Choice(None, "It may lie in or beside a gap, or at a K with a single run.")
    return Choice(k, "The largest second difference. Never either end of the range.")


def _by_ln_pd(ks: list[int], ln_pds: list[Floats], by_delta_k: int | None) -> tuple[Choice, int | None]:
    """The choice of ln P(D), and the K to recommend. That is ΔK's, unless no K beats the lowest."""
    scored = {k: at_k for k, at_k in zip(ks, ln_pds, strict=True) if len(at_k)}
    highest = _by_lowest(ks, -means(ln_pds), "The highest mean ln P(D).", "ln P(D)")
    if highest.k is None or not choosing.lowest_is_unbeaten(list(scored.values())):
        return highest, by_delta_k
    lowest = min(scored)
    if lowest + 1 not in scored:
        # ln P(D) may have risen and fallen again within the gap.
        return highest, None
    return Choice(lowest, "No larger K has a higher mean ln P(D), beyond the noise of the runs."), lowest


def _missing_scores(ks: list[int], values: Floats, label: str) -> list[Note]:
    scored = [k for k, value in zip(ks, values, strict=True) if not np.isnan(value)]
    missing = [k for k in range(ks[0], ks[-1] + 1) if k not in scored]
    return [ScoresMissing(label, missing)] if missing else []


def _limits_of_delta_k(
    ks: list[int], log_likelihoods: list[Floats], sds: Floats, min_sd: float
) -> list[Note]:
    """Notes on the K at which it has no value: beside a gap, with one run, or with runs that agree."""
    gaps = [k for k in range(ks[0], ks[-1]) if k not in ks]
    with_one_run = [k for k, at_k in zip(ks, log_likelihoods, strict=True) if len(at_k) == 1]
    # At either end of the range it has no value in any case.
    with_agreeing_runs = [k for k, sd in zip(ks[1:-1], sds[1:-1], strict=True) if sd < min_sd]
    notes: list[Note] = []
    if gaps:
        notes.append(GapsInRange(gaps))
    if with_one_run:
        notes.append(SingleRuns(with_one_run))
    if with_agreeing_runs:
        notes.append(RunsAgree(with_agreeing_runs))
    return notes
