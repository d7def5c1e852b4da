"""Clusters matched across runs and across K, modes, empty clusters and Fst."""

from dataclasses import replace
from itertools import combinations, pairwise, permutations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import admixk
from admixk.results import clusters
from admixk.results.clusters import match, mode_table, similarity

QUICK = {"folds": 0, "threads": 1, "find_relatives": False}


def shares(seed, k, n=40):
    return np.random.default_rng(seed).dirichlet(np.full(k, 0.4), n)


def memberships(groups):
    """Six populations of ten, each wholly in one cluster."""
    return np.eye(max(groups) + 1)[np.repeat(groups, 10)]


@pytest.fixture(scope="module")
def four():
    return admixk.simulate.discrete(60, 200, 4, fst=0.3, admixed=0, weights=[2, 5, 3, 4], seed=2)


@pytest.fixture(scope="module")
def swept(four):
    return admixk.sweep(four, range(1, 5), starts=4, criteria="dic", chains=1, sweeps=40, **QUICK)


@pytest.mark.parametrize("k", [2, 3, 5])
def test_runs_are_matched_as_by_brute_force(k):
    first, *others = (shares(seed, k) for seed in range(8))
    for q, found in zip(others, match({k: [first, *others]})[k].ancestries[1:], strict=True):
        best = min(permutations(range(k)), key=lambda order: ((first - q[:, order]) ** 2).sum())
        assert_array_equal(found, q[:, best])


@pytest.mark.parametrize("k", [3, 5])
def test_a_larger_k_is_matched_as_by_brute_force(k):
    for seed in range(5):
        below, q = shares(seed, 2), shares(seed + 10, k)
        best = max(permutations(range(k), 2), key=lambda kept: (below * q[:, kept]).sum())
        order = match({2: [below], k: [q]})[k].order
        assert tuple(order[:2]) == best
        assert order[2:] == sorted(set(range(k)) - set(best), key=lambda cluster: -q[:, cluster].sum())


def test_permuted_columns_are_the_same_run():
    q = shares(0, 4)
    q[3] = np.nan
    assert {similarity(q, q[:, order]) for order in permutations(range(4))} == {1}
    assert similarity(q, shares(1, 4)) < 0.8


def test_similarity_is_pongs():
    a, b = np.array([[1, 0], [0.8, 0.2], [0, 1]]), np.array([[0, 1], [0.4, 0.6], [1, 0]])
    assert similarity(a, b) == pytest.approx(1 - np.sqrt(0.2**2 / (2 * 2)))


@pytest.mark.parametrize("split", range(3))
def test_the_larger_part_of_a_split_cluster_keeps_its_number(split):
    q = shares(0, 3)
    finer = np.column_stack([q, 0.3 * q[:, split]])
    finer[:, split] *= 0.7
    for order in permutations(range(4)):
        assert_array_equal(match({3: [q], 4: [finer[:, order]]})[4].ancestries[0], finer)


def test_modes_are_numbered_by_support_and_the_best_run_is_reported():
    rare, common = memberships([0, 0, 0, 0, 1, 1]), memberships([0, 0, 1, 1, 1, 1])
    runs = [rare, common, 0.98 * common + 0.01, rare[:, ::-1], common[:, ::-1]]
    matched = match({2: runs})
    assert matched[2].modes == [2, 1, 1, 2, 1]
    assert_array_equal(matched[2].representatives, [common, rare])
    table = mode_table(matched, {2: [-1.0, -2.0, -3.0, -4.0, -5.0]})
    assert table.drop("similarity").rows() == [(2, 1, 3, 0.6, -2.0, False), (2, 2, 2, 0.4, -1.0, True)]
    assert table["similarity"].to_list() == pytest.approx([0.5, 1])


def test_a_cluster_keeps_its_number_in_every_table_and_file(four, swept, tmp_path):
    swept.save(tmp_path, report=False)
    counts = four.to_array()
    for below, fit in pairwise(swept.fits.values()):
        k = fit.k
        overlap = below.q.T @ fit.q
        assert max(permutations(range(k), k - 1), key=lambda kept: overlap[:, kept].trace()) == (
            *range(k - 1),
        )
        # The likelihood holds only if the rows of p moved with the columns of q.
        f = fit.q @ fit.p
        likelihood = (counts * np.log(f) + (2 - counts) * np.log(1 - f)).sum()
        assert likelihood == pytest.approx(fit.log_likelihood_admixture, rel=1e-5)
        assert_array_equal(swept.ancestry(k)["proportion"], fit.q.ravel())
        assert_array_equal(swept.ancestry().filter(k=k)["proportion"], fit.q.ravel())
        assert_allclose(np.loadtxt(tmp_path / f"{four.name}.{k}.Q"), fit.q, atol=1e-6)
        assert_allclose(np.loadtxt(tmp_path / f"{four.name}.{k}.P"), fit.p.T, atol=1e-6)
        assert_allclose(swept.clusters.filter(k=k)["share"], fit.fitted_q.mean(axis=0))
        written = pl.read_csv(tmp_path / f"ancestry.{k}.tsv", separator="\t")
        assert_allclose(written.select(f"cluster_{cluster + 1}" for cluster in range(k)), fit.q, atol=1e-6)
        posterior = swept.posterior(k).filter(parameter="ancestry")
        assert posterior["cluster"].to_list() == swept.ancestry(k)["cluster"].to_list()
        means = posterior["mean"].to_numpy().reshape(-1, k)
        assert (fit.q.T @ means).argmax(axis=1).tolist() == list(range(k))
    # A lone K is not renumbered, so this shows that the sweep had renumbering to do.
    lone = [admixk.sweep(four, k, starts=4, **QUICK).fit(k) for k in (3, 4)]
    assert any(not np.allclose(fit.q, swept.fit(fit.k).q, atol=0.1) for fit in lone)


def test_ancestry_of_a_minor_mode(four, tmp_path):
    def start(k, role, number):
        q = four.truth.q @ np.eye(2)[[0, 1, 0, 1] if number == 1 else [0, 1, 1, 0]]
        return 0.9 * q + 0.05, (q.T @ four.to_array() / 2 / q.sum(axis=0)[:, None]).clip(0.01, 0.99)

    admixk.sweep(four, 2, starts=3, init=start, iterations=1, out=tmp_path, report=False, **QUICK)
    result = admixk.load(tmp_path)
    assert result.runs["mode"].to_list() == [2, 1, 1]
    assert result.modes["support"].to_list() == pytest.approx([2 / 3, 1 / 3])
    for mode, number in ((1, 2), (2, 1)):
        q = result.ancestry(2, mode=mode)["proportion"].to_numpy().reshape(-1, 2)
        assert similarity(q.round(), start(2, "start", number)[0].round()) == 1
    assert result.ancestry(2, mode=result.modes.filter("is_reported")["mode"].item()).equals(
        result.ancestry(2)
    )
    for wrong in ({"k": 2, "mode": 0}, {"k": 2, "mode": 3}, {"mode": 1}):
        with pytest.raises(admixk.AdmixkError, match="mode"):
            result.ancestry(**wrong)


def test_a_cluster_that_is_nobodys_main_source_is_flagged(swept):
    q = np.array([[0.9, 0.1, 0], [0.7, 0.3, 0], [np.nan] * 3, [0, 0.2, 0.8]])
    table = clusters.sizes({3: replace(swept.fit(3), q=q)})
    assert table.select("members", "is_empty").rows() == [(2, False), (0, True), (1, False)]
    assert_allclose(table["share"], np.array([1.6, 0.6, 0.8]) / 3)
    assert not swept.clusters["is_empty"].any()


@pytest.mark.parametrize("n_alleles", [2, 4])
def test_fst_of_frequencies_is_hudsons(n_alleles):
    g = admixk.simulate.discrete(45, 80, 3, n_alleles=n_alleles, seed=1)
    result = admixk.sweep(g, 3, starts=1, **QUICK)
    p = result.fit(3).p
    p = np.stack([p, 1 - p], axis=2) if n_alleles == 2 else p.reshape(3, 80, 4)
    expected = []
    for a, b in combinations(range(3), 2):
        between = (1 - (p[a] * p[b]).sum(axis=1)).sum()
        expected.append((3, a + 1, b + 1, ((p[a] - p[b]) ** 2).sum() / 2 / between))
    assert_allclose(clusters.fst_of_frequencies(result.fits, g.loci).rows(), expected, atol=1e-4)


def test_loci_without_calls_do_not_dilute_fst(four):
    counts = four.to_array()
    plain, padded = (
        admixk.sweep(admixk.Genotypes.from_array(each), 4, starts=1, **QUICK)
        for each in (counts, np.hstack([counts, np.full_like(counts, -1)]))
    )
    assert_allclose(padded.fst["fst"].sort(), plain.fst["fst"].sort(), atol=0.002)
    # Results without genotypes have their Fst from the frequencies, where such loci hold a placeholder.
    expected = clusters.fst_of_frequencies(plain.fits, plain.loci)
    found = clusters.fst_of_frequencies(padded.fits, padded.loci)
    assert_allclose(found["fst"].sort(), expected["fst"].sort(), atol=0.002)


def test_fst_is_near_admixtures(data):
    result = admixk.sweep(admixk.read(data / "hapmap3/hapmap3.bed"), 3, starts=1, screen=False, **QUICK)
    folder = data / "hapmap3/admixture"
    lines = (folder / "log3.out").read_text().splitlines()
    theirs = [[float(x) for x in line.split()[1:]] for line in lines if line.startswith("Pop")]
    place = (result.fit(3).q.T @ np.loadtxt(folder / "hapmap3.3.Q")).argmax(axis=1)
    p = np.loadtxt(folder / "hapmap3.3.P").T[place]
    uncorrected = clusters.fst_of_frequencies(result.fits, result.loci)
    # Sampling error adds about 1 / (2n) to Fst from frequencies, and the smallest cluster has some 50.
    assert (uncorrected["fst"] - result.fst["fst"]).is_between(0, 0.015).all()
    for a, b, fst in uncorrected.select(pl.col("cluster", "other") - 1, "fst").rows():
        low, high = sorted(place[[a, b]])
        hudsons = ((p[a] - p[b]) ** 2).sum() / (p[a] + p[b] - 2 * p[a] * p[b]).sum()
        assert fst == pytest.approx(hudsons, abs=0.001)
        # ADMIXTURE prints another estimator, which is 5 to 10% below Hudson's on its own frequencies.
        assert fst == pytest.approx(theirs[high][low], rel=0.12)
        reported = result.fst.filter(cluster=a + 1, other=b + 1)["fst"].item()
        # ADMIXTURE's value still has its sampling error.
        sampling_error = np.mean(0.5 / result.fit(3).q.sum(axis=0)[[a, b]])
        assert reported == pytest.approx(theirs[high][low] - sampling_error, rel=0.12)
