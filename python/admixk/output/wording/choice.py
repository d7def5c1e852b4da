"""The recommended K, its grounds, and the criteria that differ from it."""

import polars as pl

from admixk.errors import counted
from admixk.judging import criteria
from admixk.judging.criteria.criterion import SCORES
from admixk.models.pca.ordination import MIN_GROUP
from admixk.results import phrases
from admixk.results.answer import Answer, Grounds
from admixk.results.phrases import Sentence, capitalised, joined, prose, spelled
from admixk.results.result import Result

# The answer is made from these two criteria, so it is not compared with them.
PARTS_OF_ANSWER = ("axes", "evidence")
# A sentence has this many numbers, or this many names, and counts the rest. That keeps it to a line.
MAX_NUMBERS = 6
MAX_NAMED = 3


def recommendation(result: Result) -> str:
    """The answer on one line, and any disagreements on a second. It is ASCII, so that it prints anywhere."""
    lines = [prose([*recommended(result), *unconverged(result)]), prose(disagreements(result))]
    return phrases.in_ascii("\n".join(line for line in lines if line))


def picks(result: Result) -> dict[str, int]:
    """The K of each criterion that chose one."""
    return {name: k for name, k, _ in result.choices.iter_rows() if k}


def recommended(result: Result) -> list[Sentence]:
    """The recommended K, the reason for it, and the levels of the structure."""
    answer = result.answer
    grounds = answer.current_grounds
    if grounds is None or answer.k is None:
        return [Sentence(_recommended_by_runs(result))]
    supported = answer.supported_k or answer.k
    reason = _reason(grounds, supported)
    settings = result.provenance.settings
    if supported == answer.k:
        texts = [f"Recommended K = {answer.k}.", f"{reason}."]
        if grounds.basis not in ("gradient", "too_little") and _cross_validation_agrees(result):
            texts.append("Cross-validation agrees.")
    elif settings.supervised or settings.options.usepopinfo:
        texts = [
            f"K = {answer.k} is the number of populations. The genotypes alone support K = {supported}.",
            f"{reason}.",
        ]
    elif grounds.basis == "gradient":
        texts = [f"Recommended K = {answer.k} of those fitted.", f"{reason}."]
    else:
        texts = [
            f"Recommended K = {answer.k} of those fitted, but the genotypes support K = {supported}.",
            f"K = {supported} was not fitted: sweep again with it in the range.",
            f"{reason}.",
        ]
    return [*map(Sentence, texts), *_levels(result)]


def _cross_validation_agrees(result: Result) -> bool:
    """Whether the error at every other K is higher, by more than its paired standard error."""
    if picks(result).get("cv") != result.answer.k or "cv_paired_se" not in result.criteria:
        return False
    others = result.criteria.with_columns(excess=pl.col("cv_error") - pl.col("cv_error").min())
    others = others.filter(pl.col("k") != result.answer.k)
    return not others.is_empty() and bool((others["excess"] > others["cv_paired_se"]).all(ignore_nulls=False))


def _levels(result: Result) -> list[Sentence]:
    levels = result.answer.levels
    if len(levels) < 2:
        return []
    if result.answer.verdict == "cline":
        return [Sentence(f"The data resolve it into as many as {levels[-1]} parts.")]
    unfitted = ", and the finest was not fitted" if levels[-1] not in result.fits else ""
    is_short = len(levels) <= MAX_NUMBERS
    listed = f"at K = {joined(levels)}" if is_short else f"from K = {levels[0]} to {levels[-1]}"
    return [Sentence(f"The structure has levels {listed}{unfitted}.")]


def _reason(grounds: Grounds, k: int) -> str:
    """Why the genotypes support this K, without a full stop."""
    if grounds.basis == "too_little":
        return "There are too few individuals or varying loci to show structure"
    if grounds.basis == "gradient":
        return "A gradient has no true K, and two clusters only mark its ends"
    if grounds.basis == "populations":
        every = "both" if k == 2 else f"all {k}"
        told_apart = every if k == grounds.n_populations else f"{k} of the {grounds.n_populations}"
        return (
            f"The populations' labels decided: the weighted axes tell apart {told_apart} populations"
            f" with {MIN_GROUP} or more individuals. Their signals alone give K = {grounds.k_of_signals}"
        )
    subject = spelled(grounds.n_axes, "weighted axis", "weighted axes")
    # A numeral straight after "K = 4." would be read as its decimals.
    subject = f"In all, {subject}" if subject[0].isdigit() else capitalised(subject)
    # With too little data for a verdict, there are too few loci or individuals to hold any out.
    hold, are = ("holds", "is") if grounds.n_axes <= 1 else ("hold", "are")
    axes = f"{subject} {hold} at held-out loci" if grounds.tests else f"{subject} {are} significant"
    if grounds.basis == "evidence":
        loci = counted(grounds.n_loci, "locus", "loci")
        return f"{axes}. The marginal likelihood of the {loci} favours K = {k}"
    if k == 1 and grounds.n_axes:
        return f"{axes}, but so faintly that a few relatives could explain it"
    if grounds.n_axes == k - 1:
        return axes
    if grounds.basis == "distinct_groups":
        return f"{axes}. K counts the strongest, and the smaller groups that stand as far apart"
    if grounds.basis == "step":
        return f"{axes}, but the signal falls {grounds.step:.1f}-fold after axis {k - 1}"
    return f"{axes}, but K counts only the {'first' if k == 2 else spelled(k - 1, 'main one')}"


def unconverged(result: Result) -> list[Sentence]:
    """A warning, if any runs stopped at their cap of iterations."""
    if "capped_runs" not in result.criteria or not result.criteria["capped_runs"].sum():
        return []
    ks = result.criteria.filter(pl.col("capped_runs") > 0)["k"]
    text = f"Runs at K = {joined(ks, MAX_NUMBERS)} stopped at their cap, unconverged: allow more iterations."
    return [Sentence(text, brief="Some runs did not converge.")]


def disagreements(result: Result, *, only_explained: bool = False) -> list[Sentence]:
    """A sentence for each other K that criteria picked, with whatever was measured that bears on it.

    Args:
        only_explained: Leave out the picks on which nothing bears. That of cross-validation always stays.
    """
    answer = result.answer
    if answer.k is None or len(result.criteria) < 2:
        return []
    others = {
        name: pick
        for name, pick in picks(result).items()
        if name not in PARTS_OF_ANSWER and pick not in (answer.k, answer.supported_k)
    }
    sentences = []
    if "cv" in others:
        sentences.append(_on_cross_validation(result, others.pop("cv")))
    for pick in sorted(set(others.values())):
        keys = [name for name, k in others.items() if k == pick]
        remark = _remark(answer, pick)
        if remark or not only_explained:
            subject = capitalised(joined(map(criteria.label, keys)))
            sentences.append(f"{subject} {'picks' if len(keys) == 1 else 'pick'} K = {pick}{remark}.")
    return [Sentence(text, brief="") for text in sentences]


def _remark(answer: Answer, pick: int) -> str:
    """A clause on how another K fits with the answer, or nothing if it does not."""
    return ", which is one of the levels" if pick in answer.levels and answer.verdict != "cline" else ""


def _on_cross_validation(result: Result, pick: int) -> str:
    """Where its error is lowest, and how much higher that is at the recommended K."""
    rows = {row["k"]: row for row in result.criteria.iter_rows(named=True)}
    k = result.answer.k
    lowest = f"Cross-validation error is lowest at K = {pick}{_remark(result.answer, pick)}"
    if rows[k]["cv_error"] is None:
        return f"{lowest}."
    excess = rows[k]["cv_error"] - rows[pick]["cv_error"]
    paired_se = rows[k].get("cv_paired_se")
    if not paired_se:
        return f"{lowest}; at K = {k} it is {excess:.2g} higher."
    if excess <= paired_se:
        return f"{lowest}, but K = {k} is within one paired standard error of it."
    return f"{lowest}; at K = {k} it is {excess:.2g} higher (paired SE {paired_se:.2g})."


def _recommended_by_runs(result: Result) -> str:
    """Where no genotypes were judged, as for imported runs."""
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
        texts = [f"Recommended K = {k}.", *_reasons(result, picks(result), k)]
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
