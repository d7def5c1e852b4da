"""The sentences, from answers built by hand, and the terminal's limit on them."""

import io
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from rich.cells import cell_len

import admixk
from admixk.cli import display
from admixk.judging import criteria
from admixk.output import wording
from admixk.output.wording import screen
from admixk.results.answer import (
    DUPLICATE,
    LOW_DEPTH,
    OUTGROUP,
    OUTLIER_LOCI,
    RELATIVE,
    SET_ASIDE,
    Answer,
    Grounds,
    Match,
    MergedGroups,
    Test,
)

GAP = Test("boundary", "gap", 0.8, 0.55)
NO_GAP = replace(GAP, value=0.1)
NEAR = [Test("gradient", "neighbours", 6.2, 2, 0.36), Test("gradient", "distance", 9.6, 2, 0.58)]
NOT_NEAR = [NEAR[0], replace(NEAR[1], value=1)]
AMPLE = Grounds("main_axes", 200, 5000, n_axes=2, k_of_signals=3, tests=[GAP])


@pytest.fixture(scope="module")
def swept():
    g = admixk.simulate.discrete(36, 200, 3, fst=0.3, admixed=0, seed=1)
    return admixk.sweep(g, range(1, 6), starts=2, folds=2, threads=1)


def answer(verdict="clusters", k=3, probability=0.97, levels=(), supported_k=None, **facts):
    return Answer(k, verdict, probability, [*levels] or [k], supported_k or k, replace(AMPLE, **facts))


def with_picks(result, given, **picks):
    choices = pl.DataFrame({"criterion": list(picks), "k": list(picks.values()), "note": ""})
    return replace(result, answer=given, choices=choices)


def with_set_aside(result, rows):
    return replace(result, set_aside=pl.DataFrame(rows, SET_ASIDE, orient="row"))


def explanation(result, given):
    return wording.explanation(replace(result, answer=given))


def said(result, label):
    return {paragraph.label: paragraph.text for paragraph in wording.summary(result)}.get(label)


@pytest.mark.parametrize(("lead", "ending"), [(0.01, " Cross-validation agrees."), (6e-7, "")])
def test_cross_validation_agrees_only_by_more_than_its_error(swept, lead, ending):
    errors = pl.Series([0.9, 0.7, 0.5, 0.5 + lead, 0.6])
    result = replace(swept, criteria=swept.criteria.with_columns(cv_error=errors, cv_paired_se=0.002))
    assert wording.recommendation(with_picks(result, answer(), cv=3, bic=3)) == (
        f"Recommended K = 3. Two weighted axes hold at held-out loci.{ending}"
    )


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        (
            answer("unstructured", 1, basis="no_axis", n_axes=0),
            "No weighted axis holds at held-out loci.",
        ),
        (answer("unstructured", 1, basis="no_axis", n_axes=1), "a few relatives could explain it"),
        (answer(k=2, n_axes=1), "One weighted axis holds at held-out loci."),
        (answer("unclear", 2, n_axes=1, tests=[]), "One weighted axis is significant."),
        (answer(n_axes=4), "Four weighted axes hold at held-out loci, but K counts only the two main"),
        (answer(k=2, n_axes=4), "but K counts only the first."),
        (answer(basis="step", n_axes=4, step=3.21), "but the signal falls 3.2-fold after axis 2"),
        (answer(basis="distinct_groups", n_axes=4), "the smaller groups that stand as far apart"),
        (answer(basis="evidence", n_loci=9), "The marginal likelihood of the 9 loci favours K = 3"),
        (answer(k=4, basis="populations", n_populations=4), "all 4 populations with 4 or more individuals"),
        (
            answer(k=4, basis="populations", n_populations=5),
            "labels decided: the weighted axes tell apart 4 of the 5",
        ),
        (answer(k=4, basis="populations", n_populations=5), "Their signals alone give K = 3."),
        (answer("cline", 2, basis="gradient"), "A gradient has no true K"),
        (answer("cline", 2, basis="gradient", levels=[2, 3, 9]), "as many as 9 parts."),
        (answer(n_axes=14), "K = 3. In all, 14 weighted axes hold"),
        (answer("unclear", 1, basis="too_little"), "too few individuals or varying loci"),
        (answer(k=5, supported_k=13), "K = 13 was not fitted"),
        (answer(levels=[2, 3, 5]), "levels at K = 2, 3 and 5."),
        (answer(levels=[3, 9]), "levels at K = 3 and 9, and the finest was not fitted."),
    ],
)
def test_the_first_line_gives_the_grounds(swept, given, phrase):
    text = wording.recommendation(with_picks(swept, given, cv=None))
    assert text.startswith(f"Recommended K = {given.k}")
    assert phrase in text
    assert "\n" not in text
    assert "cross-validation" not in text.lower()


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


def test_no_k_is_said_to_be_supported_by_a_gradient(swept):
    result = with_picks(swept, answer("cline", 3, supported_k=2, basis="gradient"), cv=None)
    assert wording.recommendation(result).startswith("Recommended K = 3 of those fitted. A gradient has no")
    assert wording.headline(result) == "A gradient, not clusters (K = 3 only cuts it up)"


def test_a_supervised_fit_is_not_told_to_try_another_k():
    g = admixk.simulate.discrete(36, 200, 3, fst=0.3, admixed=0, seed=1)
    result = admixk.sweep(g, supervised=["a", "b"] * 18, starts=1, folds=0, threads=1)
    assert result.recommendation.startswith(
        "K = 2 is the number of populations. The genotypes alone support K = 3."
    )


def test_results_without_grounds_claim_no_test(swept):
    single = replace(with_picks(swept, Answer(3), bic=3), criteria=swept.criteria.filter(k=3))
    assert wording.recommendation(single).startswith("Only K = 3 was fitted")
    assert wording.recommendation(with_picks(swept, Answer(None), cv=None)).startswith("No K is recommended")
    assert (
        wording.recommendation(replace(swept, answer=Answer(None), unfinished="Unfinished.")) == "Unfinished."
    )
    assert "probability" not in explanation(swept, Answer(3, "clusters"))
    assert wording.recommendation(with_picks(swept, Answer(3), cv=3)) == (
        "Recommended K = 3. It has the lowest cross-validation error."
    )


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        (answer(), "(probability 0.97). In the ordination, 80% of the space that a gradient would fill"),
        (answer(is_subsampled=True), "a sample of 200 individuals at 5,000 loci"),
        (
            answer(tests=[NO_GAP, Test("boundary", "jump", 0.7, 0.55)]),
            "Distance leaves 70% of the divergence",
        ),
        (answer(tests=[NO_GAP, Test("boundary", "minority", 9, 8)]), "A small group stands apart"),
        (answer(tests=[Test("gradient", "fading", 0.05, 0.2)]), "falls 20-fold after axis 2"),
        (answer(), "coordinates for 8 or more sites"),
        (answer(sites="coordinates", n_sites=3), "With only 3 sites"),
        (
            answer(tests=[GAP, *NOT_NEAR], sites="coordinates", n_sites=20),
            "No gradient is shown among the 20 sites",
        ),
        (
            answer("cline", 2, tests=NEAR, sites="coordinates", n_sites=20),
            "Among 20 sites, likeness falls with distance (r = 0.58, z = 9.6), and by more than clusters"
            " explain (r = 0.36, z = 6.2). The gradient's two ends differ by Fst",
        ),
        (
            answer("cline", 2, tests=[Test("gradient", "curve", 7, 2)], sites="populations"),
            "Populations that are neighbours in the ordination are more alike",
        ),
        (answer("unclear", 1, None, tests=[]), "too little to go on: 200 individuals at 5,000 usable loci"),
    ],
)
def test_the_verdict_has_its_numbers(swept, given, phrase):
    assert phrase in explanation(swept, given)


def test_groups_without_a_boundary_or_a_gradient_are_said_to_be_either(swept):
    either = replace(swept, answer=answer(tests=[NO_GAP, Test("gradient", "fading", 0.5, 0.2), *NOT_NEAR]))
    assert wording.explanation(either).startswith(
        "Groups differ, but these data cannot tell stocks from a gradient (probability of stocks 0.97)."
    )
    assert "may be stocks or parts of a gradient" in wording.headline(either)
    assert "cannot tell" not in explanation(swept, answer())


def test_the_clusters_of_another_k_are_not_quoted_for_the_verdict(swept):
    assert "12, 12 and 12 members" in explanation(swept, answer())
    assert "members" not in explanation(swept, answer(supported_k=7))


@pytest.mark.parametrize(("value", "text"), [(1.0, ">0.99"), (0.995, ">0.99"), (0.99, "0.99"), (0, "<0.01")])
def test_no_probability_is_certain(swept, value, text):
    assert f"(probability {text})" in explanation(swept, answer(probability=value))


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
    assert screen.consequences(with_kinds_set_aside(swept, kinds)) == text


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
        '"plate" explains 80% of the clusters and 60% of weighted axis 2',
        "missing rate explains 70% of weighted axis 1",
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
    given = answer(
        probability=0.5,
        supported_k=64,
        levels=range(2, 65),
        basis="populations",
        n_axes=120,
        k_of_signals=30,
        n_populations=80,
        n_individuals=10**6,
        n_loci=10**7,
        is_subsampled=True,
        sites="coordinates",
        n_sites=7,
        tests=[NO_GAP],
        matches=[Match(f"{n}{stem}", axis, 0.9) for n in range(n_columns) for axis in (None, 1, 2, 3, 4)],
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
        "levels from K = 2 to 64",
        "Verdict: clusters.",
        "cannot tell stocks from a gradient",
        "probability of stocks 0.50",
        "only 7 sites",
        "1,200 duplicates",
        "1,200 outlier loci",
        "posterior means",
        "Caution: The column",
    ):
        assert phrase in text
