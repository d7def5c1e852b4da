"""Assignment, its exclusion test, and the test of projected individuals."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import admixk
from admixk import AdmixkError, Genotypes, _core
from admixk.models.numerics import normal_deviates
from admixk.workflows.sweep import fit_only


def snps(counts, prefix, **columns):
    names = [f"{prefix}{i}" for i in range(len(counts))]
    return Genotypes.from_array(counts, samples=pl.DataFrame({"individual": names, **columns}))


def drifted(random, fst, n_populations, n_loci=1000):
    ancestor = random.uniform(0.1, 0.9, n_loci)
    return random.beta(ancestor * (1 / fst - 1), (1 - ancestor) * (1 / fst - 1), (n_populations, n_loci))


def world(seed, fst=0.05, size=30, n_new=200):
    """A reference of A and B; members of A; even mixtures of the two; and strangers."""
    random = np.random.default_rng(seed)
    p = drifted(random, fst, 3)
    labels = np.repeat(["A", "B"], size)
    reference = snps(random.binomial(2, np.repeat(p[:2], size, axis=0)), "old", population=labels)
    new = (random.binomial(2, each, (n_new, 1000)) for each in (p[0], p[:2].mean(axis=0), p[2]))
    return reference, *(snps(counts, "new") for counts in new)


@pytest.fixture(scope="module")
def weak():
    return world(1)


@pytest.fixture(scope="module")
def strong():
    reference, *new = world(2, fst=0.25)
    return fit_only(reference, 2), *new


def slow_terms(calls, labels, individual, population, n_seen):
    """One locus's four terms, by enumeration. `calls` are lists of alleles."""
    own = calls[individual]
    others = [call for i, call in enumerate(calls) if i != individual and labels[i] == population and call]
    if not own:
        return np.zeros(4)
    seen = [allele for call in others for allele in call]
    chance = math.factorial(len(own)) / math.prod(math.factorial(own.count(a)) for a in set(own))
    for allele in own:
        chance *= (seen.count(allele) + 1 / n_seen) / (len(seen) + 1)
        seen.append(allele)
    if len(set(seen)) == 1:
        return np.array([math.log(chance), 0, 0, 0])
    pool = [own, *others]
    ploidies = np.array([len(call) for call in pool])
    scores = np.array(
        [
            sum(math.log((seen.count(a) - call.count(a) + 0.5) / (len(seen) - len(call) + 1)) for a in call)
            for call in pool
        ]
    )
    residuals = scores - ploidies * scores.sum() / ploidies.sum()
    moments = [(residuals**power).sum() * ploidies[0] / ploidies.sum() for power in (2, 3)]
    return np.array([math.log(chance), residuals[0], *moments])


@pytest.mark.parametrize(("n_alleles", "ploidy", "n"), [(2, 2, 70), (5, 2, 20), (3, 4, 20)])
def test_scores_match_an_enumeration(n_alleles, ploidy, n):
    random = np.random.default_rng(n_alleles)
    copies = random.integers(0, n_alleles, (7, n, ploidy))
    copies[random.random((7, n)) < 0.2] = -1
    copies[:, :3, 2:] = -1
    labels = np.arange(n) % 4 - 1
    copies[0, labels == 1] = -1
    expected = np.zeros((n, 3, 4))
    for locus in copies.tolist():
        calls = [[allele for allele in call if allele >= 0] for call in locus]
        n_seen = len({allele for call in calls for allele in call})
        expected += [[slow_terms(calls, labels, i, group, n_seen) for group in range(3)] for i in range(n)]
    found = _core.assignment_scores(Genotypes.from_array(copies).calls, labels, None, False, 1)
    assert_allclose(found.reshape(n, 3, 4), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("method", "first_cat"),
    [("rannala_mountain", [-13.752148, -31.636597]), ("paetkau", [-13.393611, -29.619665])],
)
def test_nancycats(data, method, first_cat):
    cats = admixk.read(data / "nancycats/nancycats.str")
    table = admixk.assign(cats, method=method, all_populations=True)
    assert admixk.confusion(table).select("correct", "n").sum().row(0) == (165, 237)
    first = dict(table.head(17).select("population", "log_likelihood").rows())
    colonies = cats.individuals["population"].unique(maintain_order=True)
    assert_allclose([first[name] for name in colonies[:2]], first_cat, atol=1e-5)


def test_members_stay_and_strangers_are_excluded(weak):
    reference, members, _, strangers = weak
    table = admixk.assign(members, reference)
    assert table.columns[:4] == ["individual", "population", "probability", "p_value"]
    assert (table["population"] == "A").all()
    assert 0.005 <= (table["p_value"] <= 0.05).mean() <= 0.07
    assert admixk.assign(strangers, reference, alpha=0.05)["excluded"].mean() >= 0.9
    assert table.equals(admixk.assign(members, reference, threads=3))


def test_stray_alleles_and_their_cost_match_a_count():
    random = np.random.default_rng(6)
    copies = random.choice(4, (30, 50, 2), p=[0.68, 0.29, 0.02, 0.01])
    labels = np.arange(50) % 3 - 1
    individuals, populations = _core.strays(Genotypes.from_array(copies).calls, labels, None, 2)
    strays, exposed, losses = np.zeros(50), 0, []
    for locus in copies:
        pooled = np.bincount(locus.ravel())
        seen = np.flatnonzero(pooled)
        strays += (pooled[locus] - 1 <= 3).sum(axis=1)
        exposed += 2 * (pooled[seen] <= 3).sum() / (len(seen) - 1)
        own = locus[labels == 0].ravel()
        scores = np.log(np.bincount(own, minlength=4) + 0.5)
        losses.append([scores[allele] - scores[other] for allele in own for other in seen if other != allele])
    heterozygotes = (copies[..., 0] != copies[..., 1]).sum(axis=0)
    assert_allclose(individuals.T, np.broadcast_arrays(strays, exposed, 30, heterozygotes), rtol=1e-5)
    moments = [np.mean([np.mean(np.power(each, power)) for each in losses]) for power in (1, 2)]
    assert_allclose(populations[0, [0, 3, 4]], [strays[labels == 0].sum(), *moments], rtol=1e-4)


def test_errors_that_the_reference_lacks_exclude_nobody(caplog):
    random = np.random.default_rng(7)
    ancestor = np.exp(random.uniform(np.log(0.005), np.log(0.5), 4000))
    p = random.beta(5 * ancestor, 5 * (1 - ancestor), (3, 4000))
    counts = random.binomial(2, np.repeat(p[:2], 30, axis=0))
    reference = snps(counts, "old", population=np.repeat(["A", "B"], 30))
    called = random.binomial(2, 0.01 + 0.98 * np.repeat(p, [25, 25, 10], axis=0))
    is_lost = (called == 1) & (random.random(called.shape) < 0.1)
    new = snps(np.where(is_lost, 2 * random.integers(0, 2, called.shape), called), "new")
    fitted = fit_only(reference, 2, starts=1)
    for table in (admixk.assign(new, reference), admixk.project(new, fitted).test):
        is_rejected = table["p_value"] <= 0.05
        assert is_rejected[:50].mean() <= 0.06
        assert is_rejected[50:].all()
    assert caplog.text.count("Allowed for miscalls in about") == 2


def test_the_gamma_tail_is_the_simulated_one():
    """Ten loci whose scores are those of a rare, a scarce and a common genotype."""
    scores, chances = np.array([4.0, 1.3, 0.0]), np.array([0.03, 0.27, 0.7])
    scores -= scores @ chances
    random = np.random.default_rng(1)
    weights = random.uniform(0.5, 1.5, 10)
    sums = random.choice(scores, (40_000, 10), p=chances) @ weights
    variance, third = (np.array(scores**power @ chances * (weights**power).sum()) for power in (2, 3))
    deviates = normal_deviates(sums, variance, third)
    assert_allclose([(deviates > 1.645).mean(), (deviates > 2.326).mean()], [0.05, 0.01], rtol=0.15)


def test_linked_loci_widen_the_null(weak):
    reference, members = (snps(np.repeat(g.to_array(), 6, axis=1), str(i)) for i, g in enumerate(weak[:2]))
    table = admixk.assign(members, reference, by=weak[0].individuals["population"])
    assert (table["p_value"] <= 0.05).mean() < 0.12


def test_random_labels_are_at_chance(weak):
    table = admixk.confusion(admixk.assign(weak[1], by=np.arange(200) % 4))
    assert 0.15 < table["correct"].sum() / 200 < 0.35
    assert table.select(pl.sum_horizontal("^to_.*$")).to_series().to_list() == [50] * 4


def test_loci_and_alleles_are_matched_by_name():
    """The unknowns have their loci in reverse, and only some of the reference's alleles."""
    copies = np.random.default_rng(3).integers(100, 108, (12, 43, 2))
    labels = ["A"] * 20 + ["B"] * 20
    together = admixk.assign(Genotypes.from_array(copies), by=[*labels, None, None, None]).tail(3)
    new = Genotypes.from_array(copies[::-1, 40:])
    new = replace(new, loci=new.loci.with_columns(pl.col("locus").reverse()))
    apart = admixk.assign(new, Genotypes.from_array(copies[:, :40]), by=labels)
    for column in ("probability", "p_value", "log_likelihood"):
        assert_allclose(apart[column], together[column], rtol=1e-4)


def test_bad_references(weak, caplog):
    reference, members, *_ = weak
    with pytest.raises(AdmixkError, match="Did you mean population"):
        admixk.assign(reference, by="populaton")
    with pytest.raises(AdmixkError, match="two or more individuals"):
        admixk.assign(reference, by=range(60))
    renamed = replace(members, loci=members.loci.with_columns(locus="x" + pl.col("locus")))
    with pytest.raises(AdmixkError, match="No locus matches"):
        admixk.assign(renamed, reference)
    with pytest.raises(AdmixkError, match="look swapped"):
        admixk.assign(snps(2 - members.to_array(), "new"), reference)
    counts = reference.to_array()
    counts[1] = -1
    table = admixk.assign(snps(counts, "old"), by=["alone", *reference.individuals["population"][1:]])
    assert "only one individual" in caplog.text
    assert table.select("population", "origin").head(2).rows() == [("A", None), (None, None)]


def test_assign_command(cli, weak, tmp_path):
    reference, _, _, strangers = weak
    reference.individuals.write_csv(tmp_path / "sheet.csv")
    old, new = (admixk.write_plink(g, tmp_path / name)[0] for g, name in ((reference, "a"), (strangers, "b")))
    arguments = "assign", new, old, "--samples", tmp_path / "sheet.csv", "-o", tmp_path / "out"
    status, out, _ = cli(*arguments)
    assert status == 0
    assert "60 of the reference's 60" in out
    assert "none of these" in out
    saved = pl.read_csv(tmp_path / "out/assignment.confusion.tsv", separator="\t")
    assert saved.select("to_A", "to_B").rows() == [(30, 0), (0, 30)]
    assert len(pl.read_csv(tmp_path / "out/assignment.tsv", separator="\t")) == 200
    assert "already there" in cli(*arguments)[2]
    # Without unknowns there are two tables fewer, and the earlier ones must not pass for this run's.
    assert cli("assign", *arguments[2:], "--overwrite")[0] == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "assignment.tsv",
        "assignment.confusion.tsv",
    }


def test_projection_flags_only_strangers(strong):
    result, *new = strong
    members, mixtures, strangers = (admixk.project(g, result, alpha=0.05).test for g in new)
    assert members["unexplained"].mean() <= 0.07
    assert mixtures["unexplained"].mean() <= 0.07
    assert abs(mixtures["excess"].mean()) < 0.015
    assert strangers["unexplained"].mean() > 0.95


def test_a_p_file_is_tested_with_or_without_its_q_file(strong, tmp_path):
    result, members, _, strangers = strong
    result.save(tmp_path, report=False)
    (p_file,) = tmp_path.glob("*.2.P")
    for is_alone in (False, True):
        found = admixk.project(strangers, p_file)
        assert any("each cluster to come from 20" in note for note in found.notes) == is_alone
        assert found.test["unexplained"].mean() > 0.8
        assert admixk.project(members, p_file).test["unexplained"].mean() < 0.03
        p_file.with_suffix(".Q").unlink(missing_ok=True)


def test_one_microsatellite_genotype_alone_fits_as_it_does_in_company():
    copies = np.random.default_rng(4).integers(0, 9, (15, 60, 2)) + 100
    result = fit_only(Genotypes.from_array(copies[:, :40]), 1)
    alone, in_company = (admixk.project(Genotypes.from_array(copies[:, 40:end]), result) for end in (41, 60))
    assert_allclose(alone.test["p_value"][0], in_company.test["p_value"][0], rtol=1e-3)


@pytest.mark.parametrize(("of_reference", "flagged"), [(0, [False, True]), (0.5, [False, False])])
def test_a_lack_of_heterozygotes_counts_only_beyond_the_references(of_reference, flagged, tmp_path):
    random = np.random.default_rng(5)
    p = random.uniform(0.1, 0.9, 1000)

    def inbred(rates):
        is_identical = random.random((len(rates), 1000)) < np.array(rates)[:, None]
        shape = is_identical.shape
        return np.where(is_identical, 2 * random.binomial(1, p, shape), random.binomial(2, p, shape))

    fit_only(snps(inbred([of_reference] * 40), "old"), 1, out=tmp_path)
    found = admixk.project(snps(inbred([0.1, 0.5]), "new"), tmp_path).test
    assert found["unexplained"].to_list() == flagged
    assert_allclose(found["inbreeding"], [0.1, 0.5], atol=0.08)


def microsatellites(path, calls, population=None):
    """A spreadsheet of individuals x loci x 2 allele sizes, read back."""
    columns = {"id": [f"{path.stem}{row}" for row in range(len(calls))]}
    if population is not None:
        columns["population"] = population
    for locus in range(calls.shape[1]):
        columns |= {f"L{locus}_{copy + 1}": calls[:, locus, copy] for copy in (0, 1)}
    pl.DataFrame(columns).write_csv(path)
    return admixk.read(path)


def test_a_lone_stranger_keeps_the_loci_at_which_it_has_new_alleles(tmp_path):
    random = np.random.default_rng(3)
    calls = 120 + 2 * random.integers(0, 5, (44, 12, 2))
    calls[20:40] += 4
    calls[:, 0] = random.choice([120, 122], (44, 2))
    calls[40, :6] = [[120, 160], [160, 160], [160, 162], [160, 162], [160, 162], [0, 0]]
    reference = microsatellites(tmp_path / "old.csv", calls[:40], ["A"] * 20 + ["B"] * 20)
    lone = microsatellites(tmp_path / "lone.csv", calls[40:41])
    alone = admixk.assign(lone, reference)
    assert alone.select("loci", "excluded").row(0) == (11, True)
    four = microsatellites(tmp_path / "four.csv", calls[40:])
    in_company = admixk.assign(four, reference)
    assert alone["log_likelihood"][0] == pytest.approx(in_company["log_likelihood"][0])
    fitted = fit_only(reference, 2)
    # The p-values also allow for the miscalls of each sample.
    alone, in_company = (admixk.project(g, fitted).test["excess"][0] for g in (lone, four))
    assert alone == pytest.approx(in_company, rel=1e-3)

    # Sizes on another scale are no evidence of origin.
    calls[:, 7] += 1
    assert admixk.assign(microsatellites(tmp_path / "one.csv", calls[:20]), reference)["loci"].max() == 11
    with pytest.raises(AdmixkError, match="No locus matches"):
        admixk.assign(microsatellites(tmp_path / "all.csv", calls[:1] + 101), reference)


def test_the_command_names_a_migrant_in_the_reference(cli, weak, tmp_path):
    reference = weak[0]
    reference.individuals.with_columns(population=pl.Series(["A"] * 31 + ["B"] * 29)).write_csv(
        tmp_path / "s.csv"
    )
    bed = admixk.write_plink(reference, tmp_path / "a")[0]
    _, out, _ = cli("assign", bed, "--samples", tmp_path / "s.csv")
    assert ["old30", "A", "B"] in [line.split()[:3] for line in out.splitlines()]


def test_one_sheet_of_a_merge_may_lack_the_unknowns(cli, weak, tmp_path):
    reference, members, *_ = weak
    reference.individuals.write_csv(tmp_path / "s.csv")
    old, new = (admixk.write_plink(g, tmp_path / name)[0] for g, name in ((reference, "a"), (members, "b")))
    options = "--samples", tmp_path / "s.csv", "-o", tmp_path / "out", "--overwrite"
    assert cli("merge", new, old, *options)[0] == 0
    merged = admixk.read(tmp_path / "out/merged.admixk")
    assert merged.individuals["population"].tail(60).equals(reference.individuals["population"])
    assert any("new0" in note for note in merged.notes)
    assert "none of the genotypes' ids" in cli("merge", new, new, *options)[2]


def test_tables_by_cluster_use_the_names_that_were_given(strong):
    named = strong[0].with_style(2, names=["East", "West"])
    g = world(2, fst=0.25, n_new=1)[0]
    assert admixk.diversity(g, by=named, k=2)["population"].to_list() == ["East", "West"]
    assert admixk.fst(g, by=named, k=2).row(0)[:2] == ("East", "West")
