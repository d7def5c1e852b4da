"""The verdict, with its numbers, and for an unclear one the sampling that would settle it."""

from admixk.errors import counted
from admixk.judging.answer.meanings import statistic_label
from admixk.judging.answer.verdict import MIN_PROBABILITY
from admixk.results import phrases
from admixk.results.answers import Answer, Grounds
from admixk.results.phrases import VERDICTS, Sentence, joined, prose

STATEMENTS = {
    "unstructured": "The individuals look like one population",
    "clusters": "The individuals come from distinct sources, or are mixtures of them",
    "cline": "Ancestry changes gradually, so its clusters are not populations",
    "clusters_and_cline": "There are discrete clusters, and gradients as well",
    "unclear": "The data cannot tell discrete clusters from a gradient",
}
# The sampling that tells two verdicts apart. Against "unstructured" it is always more data.
REMEDIES = {
    frozenset({"clusters", "cline"}): "sample the ground between the groups",
    frozenset({"clusters", "clusters_and_cline"}): "sample each cluster across its whole range",
    frozenset({"cline", "clusters_and_cline"}): "sample densely on both sides of the suspected boundary",
}
# Below these three, the advice is to get more data. They are judgements of the least that a SNP study
# usually has, and never affect the verdict itself.
MIN_LOCI = 500
MIN_INDIVIDUALS = 50
MIN_GROUP_SIZE = 10
# A judgement: a third verdict is worth naming if it is at least this likely.
MIN_RIVAL_PROBABILITY = 0.15
# How many of each a sentence lists. These are judgements of what fits on a line or two.
MAX_GROUP_SIZES = 5
MAX_STATISTICS = 3
MAX_REMEDIES = 2


def explanation(answer: Answer) -> str:
    """The verdict in plain sentences, with its numbers."""
    return phrases.in_ascii(prose(explained(answer)))


def explained(answer: Answer) -> list[Sentence]:
    """The sentences of `explanation`, apart, so that the terminal can abridge them."""
    if answer.verdict is None:
        return [Sentence("No genotypes were judged, so there is no verdict.")]
    grounds = answer.grounds
    if answer.verdict == "unclear":
        return _unclear(answer, grounds) if grounds else [Sentence(f"{STATEMENTS['unclear']}.")]
    certainty = ""
    if answer.probability is not None:
        certainty = f" (probability {phrases.probability(answer.probability)})"
    statement = Sentence(f"{STATEMENTS[answer.verdict]}{certainty}.")
    if grounds is None:
        return [statement]
    return [statement, *_doubt_about_gradients(answer, grounds), *_numbers(answer, grounds)]


def _unclear(answer: Answer, grounds: Grounds) -> list[Sentence]:
    probabilities = grounds.probabilities
    if len(probabilities) < 2:
        more_loci = ", at more loci" if grounds.n_loci < MIN_LOCI else ""
        advice = f"Genotype more unrelated individuals{more_loci}."
        return [Sentence(f"There is too little to go on: {_sample_size(grounds)}. {advice}")]
    likeliest_first = sorted(probabilities, key=lambda verdict: -probabilities[verdict])
    remedies = ", and ".join(_remedies(grounds, frozenset(likeliest_first[:2])))
    return [
        Sentence(f"The data do not decide between {_rivals(probabilities, likeliest_first)}."),
        Sentence(f"To settle it, {remedies}."),
        *_numbers(answer, grounds),
    ]


def _doubt_about_gradients(answer: Answer, grounds: Grounds) -> list[Sentence]:
    """A verdict is given below `MIN_PROBABILITY` only if its rival has clusters too."""
    if answer.probability is None or answer.probability >= MIN_PROBABILITY:
        return []
    remedy = _remedies(grounds, frozenset({"clusters", "clusters_and_cline"}))[0]
    return [
        Sentence(f"The clusters are sure, but not whether they hold gradients. To settle that, {remedy}.")
    ]


def _sample_size(grounds: Grounds) -> str:
    individuals = counted(grounds.n_individuals, "individual")
    loci = counted(grounds.n_loci, "locus", "loci")
    return f"{individuals} at {loci}"


def _rivals(probabilities: dict[str, float], likeliest_first: list[str]) -> str:
    """The two or three likeliest verdicts, with their probabilities."""
    first, *others = likeliest_first[:3]
    if len(others) == 2 and probabilities[others[-1]] < MIN_RIVAL_PROBABILITY:
        others.pop()
    rivals = [f"{VERDICTS[first]} (probability {phrases.probability(probabilities[first])})"]
    rivals += [f"{VERDICTS[verdict]} ({phrases.probability(probabilities[verdict])})" for verdict in others]
    return joined(rivals)


def _remedies(grounds: Grounds, rivals: frozenset[str]) -> list[str]:
    """The sampling that would decide between two verdicts, the most useful first."""
    more_data = []
    if grounds.n_loci < MIN_LOCI:
        more_data.append("genotype more loci")
    if grounds.n_individuals < max(MIN_INDIVIDUALS, MIN_GROUP_SIZE * len(grounds.group_sizes)):
        more_data.append("sample more individuals")

    if "unstructured" in rivals:
        remedies = more_data or ["genotype more loci", "sample places that lie further apart"]
    elif not grounds.has_coordinates:
        remedies = ["add longitude and latitude to the sample sheet", *more_data, REMEDIES[rivals]]
    elif grounds.is_one_spot_each:
        remedies = ["sample each group at more than its one spot", "sample the ground between the groups"]
    else:
        remedies = [REMEDIES[rivals], *more_data]
    return remedies[:MAX_REMEDIES]


def _numbers(answer: Answer, grounds: Grounds) -> list[Sentence]:
    """What was measured: the groups, their geography, the statistics, and the sample that was judged."""
    sentences = _groups(answer, grounds)
    if answer.verdict == "clusters" and grounds.is_one_spot_each:
        text = "Each was sampled at about one spot, so the ground between them may hold a gradient."
        sentences.append(Sentence(text, brief="Each was sampled at one spot."))
    if grounds.mantel_r is not None:
        correlation = f"Mantel r = {grounds.mantel_r:.2f}."
        sentences.append(Sentence(f"Genetic against geographic distance: {correlation}", brief=correlation))
    if answer.verdict != "unclear":
        sentences += _weightiest_statistics(grounds)
    sample = "a sample of " if grounds.is_subsampled else ""
    coordinates = "" if grounds.has_coordinates else ", without coordinates"
    sentences.append(Sentence(f"It was judged on {sample}{_sample_size(grounds)}{coordinates}.", brief=""))
    return sentences


def _weightiest_statistics(grounds: Grounds) -> list[Sentence]:
    # The number of loci only scales the other statistics, and is no evidence in itself.
    in_favour = [each for each in grounds.statistics if each.weight > 0 and each.name != "loci"]
    if not in_favour:
        return []
    values = [
        f"{statistic_label(statistic.name)} = {phrases.statistic(statistic.value)}"
        for statistic in in_favour[:MAX_STATISTICS]
    ]
    return [Sentence(f"What weighed most: {'; '.join(values)}.", brief="")]


def _groups(answer: Answer, grounds: Grounds) -> list[Sentence]:
    sizes = grounds.group_sizes
    if len(sizes) < 2 or not grounds.fst_range:
        return []
    least_fst, greatest_fst = grounds.fst_range
    fst = _from_to(phrases.fst(least_fst), phrases.fst(greatest_fst))
    if answer.verdict == "cline" and len(sizes) == 2:
        return [Sentence(f"Its two halves differ by Fst = {fst}.")]
    if len(sizes) > MAX_GROUP_SIZES:
        members = _from_to(f"{min(sizes):,}", f"{max(sizes):,}")
    else:
        members = joined(f"{size:,}" for size in sizes)
    # Each individual is wholly in one group here. With admixture, that lowers Fst below the clusters' own.
    text = f"Assigned whole, groups of {members} individuals differ by Fst = {fst}."
    return [Sentence(text, brief=f"Fst = {fst}.")]


def _from_to(least: str, greatest: str) -> str:
    return least if least == greatest else f"{least} to {greatest}"
