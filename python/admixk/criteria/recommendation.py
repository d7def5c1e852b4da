"""The recommended K: the larger of what the principal components and the Bayesian evidence show.

Each seldom finds a cluster that is not there, and each finds some that the other misses.
"""

import polars as pl

from admixk.errors import listing

# Another K whose log evidence is this close is at most twenty times less likely.
CLOSE = 3.0
UNDIAGNOSED = "A smooth gradient gets a K too: admixk.diagnose tells the two apart."

_NO_ADMIXTURE = "gives clusters of their own to admixed individuals and, with little data, to chance groups"
_FLAT_PRIOR = "assumes unrelated allele frequencies, so it merges similar populations"
_TOP_LEVEL = "finds the deepest split, not the finest"
_OVERFITS = "also gains from inbreeding, linkage and relatives"
# Why a criterion is apt to say fewer clusters than the recommendation, and why more.
REASONS = {
    "cv": ("needs each cluster's frequencies estimated well, so it misses faint or small ones", _OVERFITS),
    "aic": ("charges for every frequency, so it misses faint clusters", _OVERFITS),
    "bic": ("charges heavily for every frequency, so it sees only strong structure", _OVERFITS),
    **dict.fromkeys(
        ["elbow", "delta_k", "delta_k_ln_pd"], (_TOP_LEVEL, "cannot say 1, and finds a bend in any curve")
    ),
    "eigen": ("has little power with few loci", "also counts relatives, outliers and marginal axes"),
    **dict.fromkeys(["dic", "ln_pd"], ("is apt to merge similar populations", _OVERFITS)),
    **dict.fromkeys(["dirichlet_process", "baps", "regularisation"], (_FLAT_PRIOR, _NO_ADMIXTURE)),
    "puechmaille": (
        "counts only clusters that hold most of a sampled population",
        "counts populations that differ by chance",
    ),
}


def recommend(table: pl.DataFrame, choices: pl.DataFrame) -> tuple[int, str]:
    """K, and a line that says why. Any second line says why other criteria differ."""
    ks, picks = table["k"].to_list(), {name: k for name, k, _ in choices.iter_rows() if k}
    if len(ks) == 1:
        return ks[0], f"Only K = {ks[0]} was fitted, so it was not compared with any other K."
    by_axes, by_evidence = picks.get("axes", 1), picks.get("evidence", 1)
    scores = {
        k: x for k, x in zip(ks, table.get_column("log_evidence", default=[]), strict=False) if x is not None
    }
    # The evidence compares only K that were fitted, and the lowest of those wins by default.
    is_default = by_axes > 1 and by_evidence == min(scores, default=0)
    found = by_axes if is_default else max(by_axes, by_evidence)
    k = max((k for k in ks if k <= found), default=ks[0])
    grounds = _grounds(found, picks, found > ks[-1])
    if found == k:
        sentences = [f"Recommended K = {k}: {grounds}."]
    else:
        sentences = [
            f"Recommended K = {k} of those fitted, but {grounds}.",
            f"K = {found} was not fitted: {'widen' if found > ks[-1] else 'add it to'} the range.",
        ]
    if found == ks[-1]:
        sentences.append("That is the top of the range, so a larger K may do better: widen the range.")
    if found in scores and (rivals := [j for j in scores if j != k and scores[j] > scores[k] - CLOSE]):
        sentences.append(f"It is a close call: the evidence for K = {listing(rivals)} is nearly as strong.")
    if capped := [j for j, count in zip(ks, table["capped_runs"], strict=True) if count]:
        sentences.append(f"Runs at K = {listing(capped)} stopped at their cap, unconverged.")
    if found > ks[-1]:
        # The count is then a lower bound, which a larger pick does not contradict.
        picks = {name: min(pick, found) for name, pick in picks.items()}
    answer = " ".join([*sentences, UNDIAGNOSED] if k > 1 else sentences)
    return k, f"{answer}\n{' '.join(_disagreements(picks, k, found))}".strip()


def with_verdict(recommendation: str, k: int | None, verdict: str) -> str:
    """The same once it is known whether there are clusters."""
    answer, newline, disagreements = recommendation.partition("\n")
    if verdict == "cline" and UNDIAGNOSED in answer:
        answer = (
            f"Recommended K = {k}, but only as a summary: these data are a gradient, which has no true K."
        )
    return answer.removesuffix(UNDIAGNOSED).rstrip() + newline + disagreements


def _grounds(found: int, picks: dict[str, int], is_bound: bool) -> str:
    if "axes" not in picks and "evidence" not in picks:
        return "there are too few individuals or varying loci to show structure"
    if found == 1:
        return "the genotypes show no more structure than one population would"
    if found == picks.get("axes"):
        count = f"{found} or more" if is_bound else found
        return f"the genotypes clearly vary as {count} ancestral sources would make them"
    return f"the genotypes are best explained by {found} clusters, more than principal components alone show"


def _disagreements(picks: dict[str, int], k: int, found: int) -> list[str]:
    """A sentence for each group of criteria that differ for the same likely reason."""
    groups: dict[str, list[str]] = {}
    for name, reasons in REASONS.items():
        if (pick := picks.get(name, k)) not in (k, found):
            groups.setdefault(reasons[pick > found], []).append(f"{name} says {pick}")
    return [
        f"{', '.join(claims)}: {'it' if len(claims) == 1 else 'each'} {reason}."
        for reason, claims in groups.items()
    ]
