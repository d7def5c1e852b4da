"""The sentences, from answers built by hand, and the terminal's limit on them."""

import io
import sys
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import polars as pl
import pytest
from admixk.judging.answer.meanings import MEANINGS
from rich.cells import cell_len

import admixk
from admixk.cli import display
from admixk.judging import criteria
from admixk.output import wording
from admixk.output.wording import screening
from admixk.results import phrases
from admixk.results.answers import (
    DUPLICATE,
    LOW_DEPTH,
    OUTGROUP,
    OUTLIER_LOCI,
    RELATIVE,
    SET_ASIDE,
    Answer,
    Grounds,
    Match,
    Statistic,
)
from admixk.results.verdicts import MergedGroups

KINDS = ("unstructured", "clusters", "cline", "clusters_and_cline")
AMPLE = Grounds("axes", 200, 5000, n_axes=2, weakest_p=1e-9, group_sizes=[90, 70, 40], fst_range=[0.05, 0.2])


@pytest.fixture(scope="module")
def swept():
    g = admixk.simulate.discrete(36, 200, 3, fst=0.3, admixed=0, seed=1)
    return admixk.sweep(g, range(1, 6), starts=2, folds=2, threads=1)


def answer(verdict="clusters", k=3, probability=0.97, levels=(), supported_k=None, **facts):
    return Answer(k, verdict, probability, [*levels] or [k], supported_k or k, replace(AMPLE, **facts))


def unclear(first, second, **facts):
    chances = dict.fromkeys(KINDS, 0.05) | {first: 0.5, second: 0.4}
    return answer("unclear", probability=0.5, probabilities=chances, **facts)


def with_picks(result, given, **picks):
    choices = pl.DataFrame({"criterion": list(picks), "k": list(picks.values()), "note": ""})
    return replace(result, answer=given, choices=choices)


def with_set_aside(result, rows):
    return replace(result, set_aside=pl.DataFrame(rows, SET_ASIDE, orient="row"))


def said(result, label):
    return {paragraph.label: paragraph.text for paragraph in wording.summary(result)}.get(label)


def test_the_plain_case(swept):
    assert wording.recommendation(with_picks(swept, answer(), cv=3, bic=3)) == (
        "Recommended K = 3. Two principal components are significant (p < 0.001), and cross-validation"
        " agrees."
    )


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        (
            answer("unstructured", 1, n_axes=0, next_p=0.43),
            "No principal component is significant (the first has p = 0.43)",
        ),
        (answer(k=2, n_axes=1, weakest_p=0.004), "One principal component is significant (p = 0.004)"),
        (answer(n_axes=4, n_faint=2), "but two splits are too slight to count"),
        (answer(basis="evidence", n_loci=9), "The marginal likelihood of the 9 loci favours K = 3"),
        (answer("clusters_and_cline", basis="boundaries"), "Boundaries divide a gradient into three groups"),
        (answer("cline", 2, basis="gradient"), "K = 2 only marks the two ends of a gradient"),
        (answer("unclear", 1, basis="too_little"), "too few individuals or varying loci"),
        (answer(k=5, supported_k=13), "K = 13 was not fitted"),
        (answer(levels=[2, 3, 5]), "levels at K = 2, 3 and 5"),
    ],
)
def test_the_first_line_gives_the_grounds(swept, given, phrase):
    text = wording.recommendation(with_picks(swept, given, cv=None))
    assert text.startswith(f"Recommended K = {given.k}")
    assert phrase in text
    assert "\n" not in text
    assert "cross-validation" not in text


@pytest.mark.parametrize(
    ("paired_se", "ending"),
    [
        (0.02, ", but K = 3 is within one paired standard error of it."),
        (0.002, "; at K = 3 it is 0.01 higher (paired SE 0.002)."),
    ],
)
def test_a_disagreement_is_explained_only_by_what_was_measured(swept, paired_se, ending):
    criteria = swept.criteria.with_columns(
        cv_error=pl.Series([0.9, 0.7, 0.51, 0.5, 0.6]), cv_paired_se=paired_se
    )
    result = with_picks(swept, answer(levels=[2, 3]), cv=4, delta_k=2, bic=1, aic=1, dic=5, axes=5)
    assert wording.recommendation(replace(result, criteria=criteria)).splitlines()[1] == (
        f"Cross-validation error is lowest at K = 4{ending} BIC and AIC pick K = 1."
        " Evanno's delta K picks K = 2, which is one of the levels. DIC picks K = 5."
    )


def test_slight_splits_explain_only_the_picks_that_they_reach(swept):
    text = wording.recommendation(with_picks(swept, answer(n_faint=1), eigen=4, dic=5))
    assert text.endswith(
        "K = 4, which is within the splits that are significant but slight. DIC picks K = 5."
    )


def test_results_without_grounds_claim_no_test(swept):
    single = replace(with_picks(swept, Answer(3), bic=3), criteria=swept.criteria.filter(k=3))
    assert wording.recommendation(single).startswith("Only K = 3 was fitted")
    assert wording.recommendation(with_picks(swept, Answer(None), cv=None)).startswith("No K is recommended")
    assert (
        wording.recommendation(replace(swept, answer=Answer(None), unfinished="Unfinished.")) == "Unfinished."
    )
    assert "probability" not in wording.explanation(Answer(3, "clusters"))
    assert wording.recommendation(with_picks(swept, Answer(3), cv=3)) == (
        "Recommended K = 3. It has the lowest cross-validation error."
    )


def test_the_verdict_has_its_numbers():
    name = next(iter(MEANINGS))
    statistics = [Statistic("against", 1, -3), Statistic(name, 0.314, 2)]
    text = wording.explanation(answer(mantel_r=0.534, statistics=statistics, is_subsampled=True))
    for phrase in (
        "probability 0.97",
        "90, 70 and 40 individuals",
        "Fst = 0.050 to 0.20",
        "Mantel r = 0.53",
    ):
        assert phrase in text
    assert f"most: {phrases.in_ascii(MEANINGS[name].label)} = 0.31." in text
    assert "a sample of 200 individuals at 5,000" in text


@pytest.mark.parametrize(("value", "text"), [(1.0, ">0.99"), (0.995, ">0.99"), (0.99, "0.99"), (0, "<0.01")])
def test_no_probability_is_certain(value, text):
    assert f"(probability {text})" in wording.explanation(answer(probability=value))


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        (unclear("clusters", "cline"), "add longitude and latitude"),
        (unclear("clusters", "cline", has_coordinates=True), "sample the ground between the groups."),
        (
            unclear("cline", "clusters", has_coordinates=True, is_one_spot_each=True),
            "sample each group at more than",
        ),
        (unclear("clusters", "clusters_and_cline", has_coordinates=True), "sample each cluster across"),
        (unclear("cline", "clusters_and_cline", has_coordinates=True), "sample densely on both sides"),
        (unclear("clusters", "unstructured", n_loci=9), "genotype more loci."),
        (unclear("unstructured", "cline", n_individuals=20), "sample more individuals."),
    ],
)
def test_an_unclear_verdict_names_its_rivals_and_the_sampling_that_would_settle_it(given, remedy):
    text = wording.explanation(given)
    second, first = sorted(KINDS, key=given.grounds.probabilities.get)[-2:]
    assert f"{phrases.VERDICTS[first]} (probability 0.50) and {phrases.VERDICTS[second]} (0.40)." in text
    assert f"To settle it, {remedy}" in text


def test_every_pair_of_rivals_has_a_remedy():
    for pair in permutations(KINDS, 2):
        assert "To settle it" in wording.explanation(unclear(*pair, has_coordinates=True))
    assert "too little to go on" in wording.explanation(answer("unclear", probability=None))


def test_what_was_set_aside_is_counted_and_named(swept):
    rows = [("individual", f"sib{n}", RELATIVE, 1 + n % 2, "kept") for n in range(5)]
    rows += [("individual", f"far{n}", OUTGROUP, 1, None) for n in range(2)]
    rows += [("locus", locus, OUTLIER_LOCI, 1, None) for locus in swept.loci["locus"][10:20]]
    result, position = with_set_aside(swept, rows), 1000 * pl.int_range(pl.len())
    together = said(
        replace(result, loci=swept.loci.with_columns(contig=pl.lit("X"), position=position)), "Set aside:"
    )
    for phrase in (
        "5 close relatives in 2 families (sib0, sib1, sib2 and 2 more)",
        "a group of their own (far0 and far1)",
        "10 outlier loci",
        swept.loci["locus"][10],
        "all at X:10,000-19,000",
        "inversion, sex linkage",
    ):
        assert phrase in together
    scattered = swept.loci.with_columns(contig=pl.format("X{}", position % 3), position=position)
    assert " at X" not in said(replace(result, loci=scattered), "Set aside:")
    assert said(swept, "Set aside:") == "nothing."


def with_kinds_set_aside(result, kinds):
    """Each kind is a reason, or "orphan" for a duplicate whose original was set aside too."""
    rows = []
    for number, kind in enumerate(kinds, 1):
        unit = "locus" if kind == OUTLIER_LOCI else "individual"
        reason = DUPLICATE if kind == "orphan" else kind
        like = "kept" if kind in (DUPLICATE, RELATIVE) else None
        rows.append((unit, f"id{number}", reason, number, like))
    return with_set_aside(result, rows)


@pytest.mark.parametrize(
    ("kinds", "ending"),
    [
        ([DUPLICATE], "This individual shaped no cluster, and has its original's ancestry."),
        ([DUPLICATE] * 2, "They shaped no cluster, and have their originals' ancestry."),
        ([RELATIVE], "This individual shaped no cluster, and has ancestry by projection."),
        (["orphan"], "This individual shaped no cluster, and has ancestry by projection."),
        ([RELATIVE, OUTGROUP], "They shaped no cluster, and have ancestry by projection."),
        (
            [DUPLICATE, "orphan", LOW_DEPTH],
            "They shaped no cluster. One duplicate has its original's ancestry, and the other individuals"
            " have ancestry by projection.",
        ),
        (
            [DUPLICATE, DUPLICATE, RELATIVE],
            "They shaped no cluster. Two duplicates have their originals' ancestry, and the other individual"
            " has ancestry by projection.",
        ),
    ],
)
def test_the_summary_says_where_the_ancestry_of_those_set_aside_comes_from(swept, kinds, ending):
    assert said(with_kinds_set_aside(swept, kinds), "Set aside:").endswith(f"). {ending}")


@pytest.mark.parametrize(
    ("kinds", "text"),
    [
        (
            [DUPLICATE],
            "This individual had no part in the clusters, K or the verdict. The duplicate has its original's"
            " ancestry.",
        ),
        (
            [RELATIVE, OUTGROUP],
            "These had no part in the clusters, K or the verdict. The individuals have ancestry by"
            " projection.",
        ),
        (
            [OUTLIER_LOCI] * 2,
            "These had no part in the clusters, K or the verdict. The loci have allele frequencies by"
            " projection.",
        ),
        (
            [LOW_DEPTH] * 2,
            "These did not shape the clusters, but had a part in K and the verdict, with their bias taken"
            " out. The individuals have ancestry by projection.",
        ),
        (
            [DUPLICATE, LOW_DEPTH, OUTLIER_LOCI],
            "These did not shape the clusters. Only the individual of low depth had a part in K and the"
            " verdict, with its bias taken out. One duplicate has its original's ancestry, and the other"
            " individual has ancestry by projection. The locus has allele frequencies by projection.",
        ),
    ],
)
def test_the_report_says_of_what_was_set_aside_only_what_applies(swept, kinds, text):
    assert screening.consequences(with_kinds_set_aside(swept, kinds)) == text


@pytest.mark.parametrize(
    ("groups", "opening"),
    [
        ([1], "1 outgroup individual, a group of its own ("),
        ([1, 1], "2 outgroup individuals, a group of their own ("),
        ([1, 1, 2], "3 outgroup individuals, in 2 groups of their own ("),
        ([1, 2, 3, 4], "4 outgroup individuals, each on its own ("),
    ],
)
def test_outgroups_are_told_by_how_they_group(swept, groups, opening):
    rows = [("individual", f"far{number}", OUTGROUP, group, None) for number, group in enumerate(groups)]
    assert said(with_set_aside(swept, rows), "Set aside:").startswith(opening)


def test_cautions_come_only_from_facts(swept):
    assert said(swept, "Caution:") is None
    matches = [Match("plate", 2, 0.6), Match(None, 1, 0.7), Match("plate", None, 0.8)]
    text = said(
        replace(swept, answer=answer(matches=matches), merged_groups=MergedGroups([[5, 5]], 4)), "Caution:"
    )
    for phrase in (
        '"plate" explains 80% of the clusters and 60% of PC2',
        "missing rate explains 70% of PC1",
        "merges distinct groups of 5 and 5 individuals",
        "apart at K = 4",
    ):
        assert phrase in text


def worst_case(result, stem, n_columns):
    """Everything that can be said, with the longest names and numbers."""
    reasons = (DUPLICATE, RELATIVE, OUTGROUP, LOW_DEPTH, OUTLIER_LOCI)
    rows = [("individual", f"{stem}{n}", reason, n % 9, stem) for reason in reasons[:4] for n in range(1200)]
    rows += [("locus", f"{stem}{n}", OUTLIER_LOCI, n % 9, None) for n in range(1200)]
    loci = pl.DataFrame({"locus": [f"{stem}{n}" for n in range(1200)], "contig": stem, "position": 10**9})
    given = unclear(
        "clusters_and_cline",
        "clusters",
        basis="gradient",
        n_axes=120,
        weakest_p=0.0012,
        n_individuals=10**6,
        n_loci=10**7,
        is_subsampled=True,
        has_coordinates=True,
        is_one_spot_each=True,
        mantel_r=-0.5,
        group_sizes=[10**5] * 5,
        matches=[Match(f"{n}{stem}", axis, 0.9) for n in range(n_columns) for axis in (None, 1, 2, 3, 4)],
    )
    chances = given.grounds.probabilities | {"cline": 0.2}
    given = replace(
        given, supported_k=64, levels=[*range(2, 65)], grounds=replace(given.grounds, probabilities=chances)
    )
    picks = {name: 1 + place % 5 for place, name in enumerate(criteria.NAMES)}
    settings = {"frequencies": "correlated", "inbreeding": "individual"}
    return replace(
        with_picks(with_set_aside(result, rows), given, **picks),
        loci=loci,
        criteria=result.criteria.with_columns(capped_runs=7),
        modes=result.modes.with_columns(support=0.2),
        merged_groups=MergedGroups([[1000] * 9] * 9, None),
        provenance=replace(
            result.provenance,
            settings=replace(result.provenance.settings, options=admixk.Options(**settings)),
            shown_model="posterior",
        ),
    )


@pytest.mark.parametrize(
    ("stem", "n_columns"), [("a", 1), ("long\nname " * 30, 40), ("漢" * 300, 40)], ids=range(3)
)
@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_terminal_ends_with_at_most_15_lines(swept, monkeypatch, tmp_path, stem, n_columns, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.chdir(tmp_path)
    (out := Path("a_long_path" * 14)).mkdir()
    (out / "report.html").touch()
    groups = pl.DataFrame({"group": ["all"] * 30, "individuals": 36, "recommended_k": 3, "note": ""})
    display.show_sweep(worst_case(swept, stem, n_columns), admixk.Hierarchy(groups, pl.DataFrame(), {}))
    display.show_saved(out)
    stream.seek(0)
    ending = stream.read().rsplit("\n\n", 1)[1]
    assert sum(-(-cell_len(line) // 100) for line in ending.splitlines()) <= 15
    assert ending.splitlines()[-1].endswith("report.html")
    text = " ".join(ending.split())
    for phrase in (
        "Recommended K = 3",
        "K = 64 was not fitted",
        "levels at K = 2",
        "Verdict: unclear.",
        "probability 0.50",
        "To settle it",
        "1,200 duplicates",
        "1,200 outlier loci",
        "posterior means",
        "Caution: The column",
    ):
        assert phrase in text
