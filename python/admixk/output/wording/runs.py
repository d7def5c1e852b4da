"""The recommendation where no genotypes were judged, so that it rests on the runs' own criteria."""

import polars as pl

from admixk.judging.criteria.imported import SCORES
from admixk.results.phrases import joined
from admixk.results.result import Result


def recommended(result: Result, picks: dict[str, int]) -> str:
    """`picks` has the K of each criterion that chose one."""
    k = result.answer.k
    if k is None and result.unfinished:
        return result.unfinished
    if k is not None and len(result.criteria) == 1:
        return f"Only K = {k} was fitted, so it was not compared with any other K."
    if k is None and result.provenance.settings.is_plain_fit:
        return f"K = {joined(result.fits)} were fitted one by one. A sweep would recommend a K."
    if k is None:
        texts = [f"No K is recommended: {_obstacle(result)}."]
    else:
        texts = [f"Recommended K = {k}.", *_reasons(result, picks, k)]
    if result.provenance.settings.imported is not None:
        texts.append(
            "A sweep of the genotypes would choose more reliably, and tell clusters from a gradient."
        )
    return " ".join(texts)


def _own_score(result: Result) -> str | None:
    """The key of the program's own criterion. Only imported runs have one among their columns."""
    return next((key for key in SCORES if key in result.runs), None)


def _ks_with(table: pl.DataFrame, column: str) -> list[int]:
    return table.drop_nulls(column)["k"].to_list() if column in table else []


def _obstacle(result: Result) -> str:
    score = _own_score(result)
    if score:
        return f"that needs {result.provenance.settings.imported}'s {SCORES[score].label} at two or more K"
    scored = _ks_with(result.criteria, "mean_log_likelihood")
    gaps = [k for k in range(scored[0], scored[-1]) if k not in scored] if scored else []
    if gaps:
        return (
            f"the range has a gap at K = {joined(gaps)}, and the best K may lie in it or beside it, where"
            " Evanno's ΔK has no value. Add runs there"
        )
    replicated = _ks_with(result.criteria, "run_sd")
    single = [k for k in scored[1:-1] if k not in replicated]
    if 0 < len(single) < len(scored[1:-1]):
        return f"the best K may be {joined(single)}, where a single run gives no ΔK. Add runs there"
    return "these runs allow neither cross-validation nor Evanno's ΔK"


def _reasons(result: Result, picks: dict[str, int], k: int) -> list[str]:
    table = result.criteria
    score = _own_score(result)
    if score and picks.get(score) == k:
        reason = f"It has the {SCORES[score].best} {SCORES[score].label}."
        compared = _ks_with(table, score)
    elif picks.get("cv") == k:
        reason = "It has the lowest cross-validation error."
        compared = _ks_with(table, "cv_error")
    elif picks.get("delta_k") == k:
        return ["Evanno's ΔK peaks there, though it could never choose K = 1."]
    elif picks.get("elbow") == k and result.provenance.settings.imported:
        return [
            "The runs agree, so Evanno's ΔK has no value.",
            "The likelihood has its elbow there, though that could never be at K = 1.",
        ]
    elif picks.get("ln_pd") == k:
        reason = "No larger K raises ln P(D) by more than the runs' noise."
        compared = _ks_with(table, "mean_log_likelihood")
    else:
        return _untried(table["k"].to_list(), k)
    return [reason, *_untried(compared, k)]


def _untried(compared: list[int], k: int) -> list[str]:
    """Warnings on the neighbours of K that it was not compared with."""
    texts = []
    in_gaps = [
        other for other in (k - 1, k + 1) if other not in compared and compared[0] < other < compared[-1]
    ]
    if in_gaps:
        texts.append(f"The range has a gap at K = {joined(in_gaps)}, which may do better.")
    if k == compared[-1]:
        texts.append("That is the top of the range, so a larger K may do better.")
    elif k == compared[0] and k > 1:
        texts.append("That is the bottom of the range, so a smaller K may do better.")
    return texts
