"""The answer in words. Its summary ends the terminal's output, and opens the report."""

from typing import NamedTuple

import polars as pl

from admixk.errors import counted
from admixk.judging import criteria
from admixk.judging.residuals import worst_fitted
from admixk.models.priors import MAX_RESIDENT, note_many_migrants
from admixk.output.wording import choice, screen, verdict
from admixk.output.wording.choice import MAX_NAMED, recommendation
from admixk.output.wording.verdict import explanation
from admixk.results import phrases
from admixk.results.phrases import Sentence, prose
from admixk.results.result import Result

__all__ = ["Paragraph", "explanation", "headline", "likely_migrants", "picked", "recommendation", "summary"]

HEADLINES = {
    "unstructured": "One population (K = {k})",
    "clusters": "{k} ancestry clusters (K = {k})",
    "cline": "A gradient, not clusters (K = {k} only cuts it up)",
    "clusters_and_cline": "Clusters, with gradients (K = {k})",
    "unclear": "K = {k}, but the verdict is unclear",
}

# An individual is listed below this probability of being a resident.
# Against the prior's 0.99, that is worth a look.
MAX_LISTED_RESIDENT = 0.9
# Hubisz et al. (2009) read an r near or below 1 as informative. "Near" reaches this far.
MAX_INFORMATIVE_R = 2.0
ANCESTORS = {0: "itself", 1: "a parent", 2: "a grandparent", 3: "a great-grandparent"}


class Paragraph(NamedTuple):
    """One paragraph of the summary.

    Attributes:
        label: Its opening words, which a page sets in bold.
        is_optional: Whether it is the first to go where room is short.
    """

    label: str
    sentences: list[Sentence]
    is_optional: bool = False

    @property
    def text(self) -> str:
        return prose(self.sentences)

    @property
    def gist(self) -> str:
        """Without the sentences that it can spare, so that a report soon reaches its figures."""
        return prose(sentence for sentence in self.sentences if sentence.brief != "")


def headline(result: Result) -> str:
    """The answer in a few words, as the title of the report."""
    answer = result.answer
    if answer.k is None:
        return "No K can be recommended from these runs"
    if len(result.criteria) == 1:
        return f"K = {answer.k}, the only one fitted"
    if answer.verdict is None:
        return f"Recommended K = {answer.k}"
    if answer.supported_k not in (None, answer.k) and answer.verdict != "cline":
        return f"The genotypes support K = {answer.supported_k}, which was not fitted"
    is_one_cluster = answer.k == 1
    is_unstructured = answer.verdict == "unstructured"
    if is_one_cluster != is_unstructured:
        return f"K = {answer.k}, with the verdict {answer.verdict.replace('_', ' ')}"
    if answer.is_tentative:
        return f"{answer.k} groups, which may be stocks or parts of a gradient (K = {answer.k})"
    return HEADLINES[answer.verdict].format(k=answer.k)


def summary(result: Result) -> list[Paragraph]:
    """The paragraphs that have something to say of this result."""
    opening = _judged(result) if result.answer.current_grounds else _recorded(result)
    paragraphs = [
        *opening,
        Paragraph("Set aside:", screen.set_aside(result)),
        Paragraph("Fit:", misfit(result, result.recommended_k)),
        Paragraph("Ancestry:", _shown_model(result)),
        Paragraph("Migrants:", _migrants(result)),
        Paragraph("Locations:", _locations(result)),
        Paragraph("Caution:", verdict.cautions(result)),
    ]
    return [paragraph for paragraph in paragraphs if paragraph.sentences]


def _judged(result: Result) -> list[Paragraph]:
    return [
        Paragraph("", choice.recommended(result)),
        Paragraph(f"Verdict: {result.answer.verdict}.", verdict.explained(result)),
        Paragraph("Other criteria:", choice.disagreements(result, only_explained=True), is_optional=True),
    ]


def _recorded(result: Result) -> list[Paragraph]:
    """Imported runs and old folders were not judged by this rule, so this repeats their own words."""
    paragraphs = [Paragraph("", [Sentence(result.recommendation)])]
    diagnosis = result.diagnosis
    if diagnosis:
        paragraphs.append(Paragraph(f"Verdict: {diagnosis.verdict}.", [Sentence(diagnosis.explanation)]))
    elif result.answer.verdict:
        paragraphs.append(Paragraph(f"Verdict: {result.answer.verdict}.", verdict.explained(result)))
    return paragraphs


def misfit(result: Result, k: int | None) -> list[Sentence]:
    """Names the populations that this K fits worst, if any is clearly fitted badly."""
    worst = worst_fitted(result, k)
    if not worst:
        return []
    named = phrases.joined((f"{phrases.name(name)} ({mean:.2f})" for name, mean in worst.items()), MAX_NAMED)
    text = f"K = {k} leaves structure unexplained. Residuals correlate beyond chance within {named}."
    return [Sentence(text, brief=f"K = {k} fits worst for {phrases.names(worst, MAX_NAMED)}.")]


def _shown_model(result: Result) -> list[Sentence]:
    if result.shown_model != "posterior":
        return []
    model = phrases.joined(phrases.sampler_model(result.provenance.settings.options))
    return [Sentence(f"the Gibbs sampler's posterior means, with {model}.", brief="posterior means.")]


def picked(result: Result) -> str:
    """What each criterion chose, or nothing if none had a choice."""
    by_k: dict[int, list[str]] = {}
    for name, k in choice.picks(result).items():
        if name not in choice.PARTS_OF_ANSWER:
            by_k.setdefault(k, []).append(criteria.label(name))
    if not by_k or len(result.criteria) == 1:
        return ""
    return "Picks: " + "; ".join(f"K = {k} by {', '.join(by_k[k])}" for k in sorted(by_k)) + "."


def likely_migrants(result: Result) -> pl.DataFrame:
    """A row for each individual that may be no resident, with its likeliest immigrant, the surest first."""
    migrants = result.tables["migrants"]
    is_resident = pl.col("generation").is_null()
    residents = migrants.filter(is_resident, pl.col("probability") < MAX_LISTED_RESIDENT)
    residents = residents.select("individual", "population", resident="probability")
    pedigrees = migrants.filter(~is_resident).sort("probability", descending=True, maintain_order=True)
    likeliest = pedigrees.unique("individual", keep="first", maintain_order=True)
    likeliest = likeliest.select("individual", "generation", "source", "probability")
    table = residents.join(likeliest, on="individual", maintain_order="left")
    ancestors = [ANCESTORS.get(back, f"{back} generations back") for back in table["generation"]]
    table = table.with_columns(generation=pl.Series(ancestors, dtype=pl.String))
    return table.rename({"generation": "immigrant"}).sort("resident", maintain_order=True)


def _migrants(result: Result) -> list[Sentence]:
    if "migrants" not in result.tables:
        return []
    labelled = counted(result.tables["migrants"]["individual"].n_unique(), "labelled individual")
    found = likely_migrants(result).filter(pl.col("resident") < MAX_RESIDENT)["individual"]
    if found.is_empty():
        return [Sentence(f"none of the {labelled} is likely to be an immigrant, or to descend from one.")]
    verb = "is" if len(found) == 1 else "are"
    what = "an immigrant or its descendant" if len(found) == 1 else "immigrants or their descendants"
    claim = f"{len(found):,} of the {labelled} {verb} likely to be {what}"
    doubts = [
        Sentence(note.text, brief="So many may be false: see the notes.")
        for note in note_many_migrants(result.tables["migrants"])
    ]
    return [Sentence(f"{claim}: {phrases.names(found, MAX_NAMED)}.", brief=f"{claim}."), *doubts]


def _locations(result: Result) -> list[Sentence]:
    table = result.tables.get("locprior")
    if table is None or table.is_empty():
        return []
    ks = table.filter(pl.col("r") < MAX_INFORMATIVE_R)["k"].to_list()
    if not ks:
        return [Sentence("LOCPRIOR's r is well above 1 at every K, so they say little of ancestry.")]
    k = result.recommended_k if result.recommended_k in ks else ks[0]
    r = table.filter(k=k)["r"].item()
    informative = f"they are informative at K = {phrases.joined(ks)} (LOCPRIOR's r is {r:.2g} at K = {k})."
    if result.answer.supported_k != 1:
        return [Sentence(informative)]
    caveat = (
        "The recommended K comes from the genotypes alone, and can miss structure that shows only with the"
        " locations: compare ln P(D)."
    )
    return [Sentence(informative), Sentence(caveat, brief="The recommended K does not use them.")]
