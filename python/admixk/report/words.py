"""The answer at the top of the report, in plain words."""

from admixk.errors import listing
from admixk.geography import Places
from admixk.result import SweepResult

HEADLINES = {
    "unstructured": "One population (K = {k})",
    "clusters": "{k} ancestry clusters (K = {k})",
    "cline": "A gradient, not clusters (the sweep's K = {k} only cuts it up)",
    "clusters_and_cline": "Clusters, with gradients in them (K = {k})",
    "unclear": "K = {k}, but it may be a gradient",
}
# These two make the recommendation, so their agreement with it says nothing.
PARTS = ("axes", "evidence")


def headline(result: SweepResult) -> str:
    k, diagnosis = result.recommended_k, result.diagnosis
    if k is None:
        return "No K can be recommended from these runs"
    if len(result.criteria) == 1:
        return f"K = {k}, the only one fitted"
    if diagnosis is None:
        return f"Recommended K = {k}"
    if _is_contradicted(result):
        return f"K = {k}, with the verdict {diagnosis.verdict.replace('_', ' ')}"
    return HEADLINES[diagnosis.verdict].format(k=k)


def _is_contradicted(result: SweepResult) -> bool:
    """Whether one of the sweep and the diagnosis sees a single population, and the other does not."""
    if result.diagnosis is None or len(result.criteria) == 1:
        return False
    return (result.recommended_k == 1) != (result.diagnosis.verdict == "unstructured")


def _doubts(result: SweepResult) -> list[tuple[str, str]]:
    """Each reason for doubt, and what to do about it."""
    k, table, doubts = result.recommended_k, result.criteria, []
    ks, verdict = table["k"].to_list(), result.diagnosis.verdict if result.diagnosis else ""
    if len(ks) == 1:
        doubts.append(("only one K was fitted", "Sweep a range of K, from 1."))
    elif verdict == "cline":
        doubts.append(
            (
                "a gradient has no true K",
                "Describe the gradient itself, with the ordination and isolation by distance.",
            )
        )
    elif "was not fitted" in result.recommendation and k != ks[-1]:
        doubts.append(("the K that the genotypes point to was not fitted", "Sweep again, with that K too."))
    elif k == ks[-1]:
        doubts.append(("it is the top of the range", f"Sweep beyond K = {k}."))
    if _is_contradicted(result) and verdict != "unclear":
        doubts.append(
            ("the sweep and the verdict disagree", "Look at the ordination, and add loci if you can.")
        )
    if verdict == "unclear":
        doubts.append(
            ("the data cannot rule out a gradient", "See the verdict for the sampling that would settle it.")
        )
    if verdict == "clusters_and_cline":
        doubts.append(
            (
                "gradients add clusters of their own",
                "Report as populations only the clusters that stay the same across K and refits.",
            )
        )
    if "close call" in result.recommendation:
        doubts.append(
            ("another K has nearly as much evidence", "Show the neighbouring K too, and add loci if you can.")
        )
    if "capped_runs" in table and table["capped_runs"].sum():
        doubts.append(("some runs did not converge", "Raise the cap on iterations."))
    if (result.modes.filter(k=k or 0, is_reported=True)["support"] <= 0.5).any() and verdict != "cline":
        doubts.append(
            ("its runs found different clusters", "Compare the modes in the bar plot, and use more starts.")
        )
    if "imported" in result.info["settings"]:
        doubts.append(
            (
                "it rests on other programs' criteria",
                "Sweep the genotypes themselves, for a better criterion and a verdict.",
            )
        )
    return doubts


def certainty(result: SweepResult) -> str:
    if result.recommended_k is None:
        return "No criterion could be computed."
    picks = {name: k for name, k, _ in result.choices.iter_rows() if k and name not in PARTS}
    agree = [name for name, k in picks.items() if k == result.recommended_k]
    support = f"Of {len(picks)} published criteria that could choose, {len(agree)} chose it" + (
        f": {listing(agree, 20)}." if agree else "."
    )
    doubts = "; ".join(doubt for doubt, _ in _doubts(result))
    opening = f"Take it with care: {doubts}." if doubts else "No check cast doubt on it."
    # With one K, a criterion that "chose" it had no choice.
    return f"{opening} {support}" if picks and len(result.criteria) > 1 else opening


def next_steps(result: SweepResult) -> list[str]:
    steps, diagnosis = [step for _, step in _doubts(result)], result.diagnosis
    if len(result.relatives):
        steps.append(
            "Look at the duplicates and relatives in relatives.tsv, and sweep again without one of each pair."
        )
    if diagnosis is None and "imported" not in result.info["settings"]:
        steps.append("Run admixk.diagnose, to learn whether these are clusters or a gradient.")
    elif diagnosis and not Places.find(result.individuals)[0] and diagnosis.verdict != "unstructured":
        steps.append("Add longitude and latitude to the sample sheet, for a firmer verdict.")
    return steps or ["Report this K with the figures and the methods paragraph below."]
