"""The summary that ends the terminal's output, and opens the report and a notebook's display."""

from typing import NamedTuple

from admixk.judging import criteria
from admixk.output.wording import choice, priors, screen, verdict
from admixk.output.wording.verdict import cautions
from admixk.results import phrases
from admixk.results.phrases import Sentence, prose
from admixk.results.result import Result

HEADLINES = {
    "unstructured": "One population (K = {k})",
    "clusters": "{k} ancestry clusters (K = {k})",
    "cline": "A gradient, not clusters (K = {k} only cuts it up)",
    "clusters_and_cline": "Clusters, with gradients (K = {k})",
    "unclear": "K = {k}, but the verdict is unclear",
}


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
    if verdict.is_tentative(answer):
        return f"{answer.k} groups, which may be stocks or parts of a gradient (K = {answer.k})"
    return HEADLINES[answer.verdict].format(k=answer.k)


def summary(result: Result) -> list[Paragraph]:
    """The paragraphs that have something to say of this result."""
    opening = _judged(result) if result.answer.current_grounds else _recorded(result)
    paragraphs = [
        *opening,
        Paragraph("Set aside:", screen.set_aside(result)),
        Paragraph("Ancestry:", _shown_model(result)),
        Paragraph("Migrants:", priors.migrants(result)),
        Paragraph("Locations:", priors.locations(result)),
        Paragraph("Caution:", cautions(result)),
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
