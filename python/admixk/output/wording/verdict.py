"""The verdict in the words of the field, with what should make a reader careful."""

from admixk.errors import counted
from admixk.output.wording import choice
from admixk.output.wording.choice import MAX_NAMED, MAX_NUMBERS
from admixk.results import phrases
from admixk.results.answer import MIN_SITES, Answer, Grounds, Match, Test
from admixk.results.phrases import Sentence, joined, name, prose
from admixk.results.result import Result

STATEMENTS = {
    "unstructured": "The individuals look like one population",
    "clusters": "The individuals come from distinct sources, or are mixtures of them",
    "cline": "Ancestry changes gradually, so its clusters are not populations",
    "clusters_and_cline": "There are discrete clusters, and gradients as well",
    "unclear": "The data cannot tell what kind of structure there is",
}
STOCKS_OR_GRADIENT = "Groups differ, but these data cannot tell stocks from a gradient"


def explanation(result: Result) -> str:
    """The verdict in plain sentences, with its numbers."""
    return phrases.in_ascii(prose(explained(result)))


def explained(result: Result) -> list[Sentence]:
    """The sentences of `explanation`, apart, so that the terminal can abridge them."""
    answer = result.answer
    if answer.verdict is None:
        return [Sentence("No genotypes were judged, so there is no verdict.")]
    statement = STOCKS_OR_GRADIENT if answer.is_tentative else STATEMENTS[answer.verdict]
    # An earlier release gave `unclear` the probability of the likeliest other verdict.
    if answer.probability is not None and answer.verdict != "unclear":
        of_what = " of stocks" if answer.is_tentative else ""
        statement += f" (probability{of_what} {phrases.probability(answer.probability)})"
    grounds = answer.current_grounds
    if grounds is None:
        return [Sentence(f"{statement}.")]
    usable = "usable " if answer.verdict == "unclear" else ""
    loci = counted(grounds.n_loci, f"{usable}locus", f"{usable}loci")
    sample = f"{counted(grounds.n_individuals, 'individual')} at {loci}"
    if answer.verdict == "unclear":
        return [
            Sentence(f"There is too little to go on: {sample}. Genotype more unrelated individuals and loci.")
        ]
    subsample = "a sample of " if grounds.is_subsampled else ""
    return [
        Sentence(f"{statement}."),
        *_boundary(grounds),
        *_gradient(answer, grounds),
        *_clusters(result),
        Sentence(f"This was judged on {subsample}{sample}.", brief=""),
    ]


def _boundary(grounds: Grounds) -> list[Sentence]:
    """The first of the tests that show one."""
    for test in grounds.tests_of("boundary"):
        if test.passes:
            reasons = {
                "gap": f"In the ordination, {test.value:.0%} of the space that a gradient would fill between"
                " two groups is empty",
                "jump": f"Distance leaves {test.value:.0%} of the divergence between two groups unexplained",
                "minority": "A small group stands apart from the rest",
            }
            return [Sentence(f"{reasons[test.name]}.", brief="")]
    return []


def _gradient(answer: Answer, grounds: Grounds) -> list[Sentence]:
    tests = {test.name: test for test in grounds.tests_of("gradient")}
    sites = counted(grounds.n_sites, "site" if grounds.sites == "coordinates" else "population")
    if grounds.shows("gradient") and grounds.sites == "coordinates":
        text = (
            f"Among {sites}, likeness falls with distance ({_trend(tests['distance'])}), and by more than"
            f" clusters explain ({_trend(tests['neighbours'])})."
        )
    elif grounds.shows("gradient"):
        text = (
            f"{phrases.capitalised(grounds.sites)} that are neighbours in the ordination are more alike than"
            f" mixtures of the clusters would be (z = {tests['curve'].value:.1f})."
        )
    elif answer.verdict == "unstructured":
        return []
    elif grounds.sites == "coordinates" and not grounds.is_mapped:
        text = f"With only {sites}, the ground between them may hold a gradient."
        return [Sentence(text, brief=f"There are only {sites}.")]
    elif "fading" in tests and not tests["fading"].passes:
        last = max(grounds.n_axes, (answer.supported_k or 1) - 1)
        fall = 1 / tests["fading"].value
        text = f"The signal falls {fall:,.0f}-fold after axis {last}, where a gradient's would fade slowly."
    elif grounds.sites != "coordinates":
        text = f"No gradient is shown, but coordinates for {MIN_SITES} or more sites would test that better."
    else:
        text = f"No gradient is shown among the {sites}."
    return [Sentence(text, brief="")]


def _trend(test: Test) -> str:
    return f"r = {test.effect:.2f}, z = {test.value:.1f}"


def _clusters(result: Result) -> list[Sentence]:
    """The sizes and the Fst that the result's tables have, at the K that the verdict is about."""
    k = result.answer.k
    fst = result.fst.filter(k=k)["fst"].drop_nulls().to_list()
    if k != result.answer.supported_k or not fst:
        return []
    divergence = f"Fst = {from_to(phrases.fst(min(fst)), phrases.fst(max(fst)))}"
    if result.answer.verdict == "cline":
        return [Sentence(f"The gradient's two ends differ by {divergence}.")]
    sizes = sorted(result.clusters.filter(k=k)["members"], reverse=True)
    members = joined(f"{size:,}" for size in sizes) + " members"
    if len(sizes) > MAX_NUMBERS:
        members = from_to(f"{sizes[-1]:,}", f"{sizes[0]:,}") + " members each"
    return [Sentence(f"The clusters have {members}, and differ by {divergence}.", brief=f"{divergence}.")]


def from_to(least: str, greatest: str) -> str:
    return least if least == greatest else f"{least} to {greatest}"


def cautions(result: Result) -> list[Sentence]:
    return [
        *_matches(result),
        *_merged_groups(result),
        *_fitted_relatives(result),
        *choice.unconverged(result),
        *_disagreeing_runs(result),
    ]


def _matches(result: Result) -> list[Sentence]:
    """A sentence for the missing rate, or each column of the sample sheet, that the structure follows."""
    if result.answer.grounds is None:
        return []
    by_column: dict[str | None, list[Match]] = {}
    for match in result.answer.grounds.matches:
        is_population = match.column is not None and match.column == result.provenance.settings.by
        # Matches with what was set aside are told with it.
        if match.set_aside is None and not is_population:
            by_column.setdefault(match.column, []).append(match)
    return [_explained_by(column, matches) for column, matches in by_column.items()]


def _explained_by(column: str | None, matches: list[Match]) -> Sentence:
    if column is None:
        cause = "The missing rate"
        advice = "rule out an artefact of genotyping"
    else:
        cause = f'The column "{name(column)}"'
        advice = "check that it is not the cause"
    strongest_first = sorted(matches, key=lambda match: -match.share)
    effects = joined((f"{match.share:.0%} of {_target(match)}" for match in strongest_first), MAX_NAMED)
    brief = f"{cause} follows {_target(strongest_first[0])}."
    return Sentence(f"{cause} explains {effects}: {advice}.", brief=brief)


def _target(match: Match) -> str:
    return "the clusters" if match.axis is None else f"weighted axis {match.axis}"


def _merged_groups(result: Result) -> list[Sentence]:
    merged = result.merged_groups
    if merged is None:
        return []
    groups = joined((f"of {joined(sizes, MAX_NAMED)} individuals" for sizes in merged.sizes), MAX_NAMED)
    claim = f"The fit at K = {result.answer.k} merges distinct groups"
    remedy = f"They are apart at K = {merged.apart_at}." if merged.apart_at else "Even out the sample sizes."
    return [Sentence(f"{claim} {groups}, as uneven sampling does. {remedy}", brief=f"{claim}.")]


def _fitted_relatives(result: Result) -> list[Sentence]:
    if result.relatives.is_empty() or result.provenance.settings.screen:
        return []
    claim = f"{counted(len(result.relatives), 'pair')} of duplicates or close relatives shaped the fits"
    return [Sentence(f"{claim}, and a family can pass for a cluster: see relatives.tsv.", brief=f"{claim}.")]


def _disagreeing_runs(result: Result) -> list[Sentence]:
    k = result.answer.k
    # A gradient can be cut anywhere, so its runs are expected to differ.
    if k is None or result.answer.verdict == "cline":
        return []
    modes = result.modes.filter(k=k)
    reported = modes.filter("is_reported")
    # The clusters shown are in doubt unless a majority of the runs found them.
    if reported.is_empty() or 2 * reported["runs"][0] > modes["runs"].sum():
        return []
    claim = f"Only {reported['runs'][0]} of {modes['runs'].sum()} runs at K = {k} found the clusters shown"
    return [Sentence(f"{claim}: compare the modes in the report.", brief=f"{claim}.")]
