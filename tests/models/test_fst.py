"""Fst between fitted clusters, against a worked value, a slow twin and the truth."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import admixk
from admixk import Genotypes, _core
from admixk.models import cluster_fst
from admixk.models.cluster_fst import diversity, hudson
from admixk.results import clusters


def estimates(g, k, **options):
    return clusters.fst(g, {k: admixk.fit(g, k, **options)}, 1)["fst"].to_numpy()


def slow_diversity(g, q):
    """Least squares with a row for each pair of individuals at each locus at which both are called."""
    design, excess, means = [], [], []
    for locus in range(g.n_loci):
        counts = g.calls.allele_counts(locus, locus + 1).T
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        pairs = list(permutations(np.flatnonzero(counts.any(axis=1)), 2))
        if pairs:
            differing = np.array([1 - shares[i] @ shares[j] for i, j in pairs])
            design += [np.outer(q[i], q[j]).ravel() for i, j in pairs]
            excess += list(differing - differing.mean())
            means += [differing.mean()] * len(pairs)
    return np.mean(means) + np.linalg.lstsq(design, excess, rcond=None)[0].reshape(q.shape[1], -1)


def test_the_worked_example():
    g = Genotypes.from_array(np.array([[0, 0, 1, 2], [0, 1, 0, 2], [1, 1, 1, 1], [2, 1, 2, 0], [2, 2, 1, 1]]))
    first = np.array([1, 1, 0.5, 0, 0])
    h = diversity(g.calls, np.c_[first, 1 - first], 1)
    assert_allclose(h, [[0.252976, 0.741071], [0.741071, 0.336310]], atol=1e-6)
    assert hudson(h)[0, 1] == pytest.approx(0.602410, abs=1e-6)


@pytest.mark.parametrize("n_alleles", [2, 5])
@pytest.mark.parametrize(
    ("admixed", "missing", "tolerance"), [(0.5, 0, 1e-9), (0, 0.4, 1e-9), (0.5, 0.3, 0.005)]
)
def test_it_is_least_squares_over_pairs(n_alleles, admixed, missing, tolerance):
    # Only with both admixture and missing calls does averaging over shared calls depart from least squares.
    g = admixk.simulate.discrete(18, 150, 3, admixed=admixed, missing=missing, n_alleles=n_alleles)
    assert_allclose(diversity(g.calls, g.truth.q, 1), slow_diversity(g, g.truth.q), atol=tolerance)


def test_calls_of_any_ploidy():
    copies = np.random.default_rng(1).integers(-1, 3, (40, 12, 4))
    copies[:, :4, 1:] = -1
    g, q = Genotypes.from_array(copies), np.eye(2)[np.arange(12) % 2]
    assert len(np.flatnonzero(g.calls.ploidy_counts())) == 5
    assert_allclose(diversity(g.calls, q, 1), slow_diversity(g, q), atol=1e-9)


@pytest.mark.parametrize(
    ("n", "n_loci", "fst", "options"),
    [
        (30, 5000, 0.018, {"admixed": 0}),
        (120, 5000, 0.018, {"admixed": 0.5}),
        (60, 2000, 0.1, {"admixed": 0.5}),
        (60, 5000, 0.03, {"admixed": 0, "missing": 0.5}),
        (60, 300, 0.03, {"admixed": 0, "n_alleles": 8}),
    ],
)
def test_it_finds_the_truth(n, n_loci, fst, options):
    g = admixk.simulate.discrete(n, n_loci, 3, fst=fst, **options)
    assert estimates(g, 3).mean() == pytest.approx(fst, rel=0.1, abs=0.004)


def test_frequencies_alone_overstate_it():
    g = admixk.simulate.discrete(30, 5000, 3, fst=0.018, admixed=0)
    assert clusters.fst_of_frequencies({3: admixk.fit(g, 3)}, g.loci)["fst"].min() > 0.07


def test_a_split_of_one_population_has_none():
    assert estimates(admixk.simulate.discrete(20, 5000, 1), 2)[0] < 0.005
    for seed in (1, 4, 7, 10):
        g = admixk.simulate.discrete(60, 2000, 2, fst=0.1, admixed=0, seed=seed)
        assert_allclose(np.sort(estimates(g, 3)), [0, 0.1, 0.1], atol=0.015)


def two_stocks(sizes, n_loci, fst, seed=0):
    """Each individual's allele frequencies in two Balding-Nichols populations, and the generator."""
    rng = np.random.default_rng(seed)
    p = rng.uniform(0.1, 0.9, n_loci)
    frequencies = rng.beta(p * (1 / fst - 1), (1 - p) * (1 / fst - 1), (2, n_loci))
    return np.repeat(frequencies, sizes, axis=0), rng


@pytest.mark.parametrize("seed", range(3))
def test_weak_stocks_keep_their_fst(seed):
    frequencies, rng = two_stocks([230, 75], 1200, 0.005, seed=seed)
    g = Genotypes.from_array(rng.binomial(2, frequencies))
    assert estimates(g, 2)[0] == pytest.approx(0.005, abs=0.002)


@pytest.mark.parametrize("seed", range(3))
def test_few_microsatellites_do_not_inflate_it(seed):
    g = admixk.simulate.discrete(150, 15, 3, fst=0.05, admixed=0, n_alleles=8, seed=seed)
    assert estimates(g, 3).mean() == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("ploidy", [1, 4])
@pytest.mark.parametrize(("fst", "tolerance"), [(1e-6, 0.008), (0.02, 0.005)])
def test_the_noise_follows_the_ploidy(ploidy, fst, tolerance):
    frequencies, rng = two_stocks([50, 50], 500, fst)
    g = Genotypes.from_array(rng.binomial(ploidy, frequencies), ploidy=ploidy)
    assert estimates(g, 2)[0] == pytest.approx(fst, abs=tolerance)


def test_small_sisters_in_a_large_sample_keep_their_fst():
    sisters, rng = two_stocks([5, 5], 2000, 0.05)
    others = np.tile(rng.uniform(0.1, 0.9, 2000), (300, 1))
    g = Genotypes.from_array(rng.binomial(2, np.vstack([sisters, others])))
    q = np.repeat(np.eye(3), [5, 5, 300], axis=0)
    assert cluster_fst.Divergence(g.calls, 1).fst(q)[0, 1] == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("n_alleles", [2, 5])
def test_likeness_is_the_product_of_centred_shares(n_alleles):
    g = admixk.simulate.discrete(18, 60, 3, missing=0.2, n_alleles=n_alleles)
    columns, covariances = [], []
    for locus in range(g.n_loci):
        counts = g.calls.allele_counts(locus, locus + 1).T
        called = counts.any(axis=1)
        p = counts[called].mean(axis=0) / 2
        columns.append((counts / 2 - p) * called[:, None])
        covariances.append(np.diag(p) - np.outer(p, p))
    products = np.hstack(columns) @ np.hstack(columns).T
    sums = cluster_fst.PairSums(**_core.pair_sums(g.calls, g.truth.q, 1))
    assert_allclose(sums.likeness, products @ g.truth.q, atol=1e-9)
    assert_allclose(sums.own_likeness, products.diagonal())
    assert sums.n_frequencies == sum(map(np.linalg.matrix_rank, covariances))
    squares = sum(np.square(each).sum() for each in covariances)
    assert sums.n_effective == pytest.approx(sum(map(np.trace, covariances)) ** 2 / squares)


@pytest.mark.parametrize(("ploidy", "n_alleles"), [(2, 2), (3, 4)])
def test_the_sums_hold_for_many_clusters_and_for_loci_that_lack_calls_or_alleles(ploidy, n_alleles):
    rng = np.random.default_rng(2)
    copies = rng.integers(0, n_alleles, (200, 37, ploidy))
    copies[::2] = copies[::2].clip(1)
    copies[rng.random((200, 37)) < 0.2] = -1
    copies[5::30, 1:] = -1
    g, q = Genotypes.from_array(copies), rng.dirichlet(np.ones(9), 37)
    excess, likeness, n_frequencies = 0, 0, 0
    for locus in range(g.n_loci):
        shares = g.calls.allele_counts(locus, locus + 1).T / ploidy
        called = shares.any(axis=1)
        is_pair = np.outer(called, called) & ~np.eye(37, dtype=bool)
        if is_pair.any():
            differing = 1 - shares @ shares.T
            excess += q.T @ ((differing - differing[is_pair].mean()) * is_pair) @ q
            centred = (shares - shares[called].mean(axis=0)) * called[:, None]
            likeness += centred @ centred.T @ q
            n_frequencies += shares.any(axis=0).sum() - 1
    sums = cluster_fst.PairSums(**_core.pair_sums(g.calls, q, 1))
    assert_allclose(sums.excess, excess, atol=1e-9)
    assert_allclose(sums.likeness, likeness, atol=1e-9)
    assert sums.n_frequencies == n_frequencies


def test_labelled_clusters_are_compared_as_given():
    g = admixk.simulate.discrete(60, 1000, 2, fst=0.005, admixed=0)
    assert estimates(g, 2, supervised="population")[0] == pytest.approx(0.005, abs=0.002)


def test_batches_with_different_loci_do_not_diverge():
    g = admixk.simulate.discrete(40, 4000, 2, fst=0.05, admixed=0, ancestral=(0.02, 0.98))
    counts = g.to_array()
    is_common = np.abs(counts.mean(axis=0) - 1) < 0.5
    counts[np.ix_(np.flatnonzero(g.truth.q[:, 0])[3:], is_common)] = -1
    h = diversity(Genotypes.from_array(counts).calls, g.truth.q, 1)
    assert hudson(h)[0, 1] == pytest.approx(0.05, abs=0.02)


def test_small_clusters_and_individuals_without_calls():
    g = admixk.simulate.discrete(20, 500, 2, admixed=0)
    padded = Genotypes.from_array(np.vstack([g.to_array(), np.full(500, -1)]))
    assert_allclose(estimates(padded, 2), estimates(g, 2), atol=1e-4)
    q = np.c_[g.truth.q, np.zeros((20, 2))]
    q[0] = [0, 0, 1, 0]
    table = clusters.fst(g, {1: admixk.fit(g, 1), 4: replace(admixk.fit(g, 4), q=q)}, 1)
    assert table["fst"].is_null().to_list() == [False] + [True] * 5
    assert table["fst"][0] == pytest.approx(0.15, abs=0.03)


def test_threads_and_other_fits_change_no_bit():
    g = admixk.simulate.discrete(40, 1000, 2, fst=0.03, missing=0.1)
    fits = {k: admixk.fit(g, k) for k in (2, 3, 12)}
    table = clusters.fst(g, fits, 1)
    assert table.equals(clusters.fst(g, fits, 3))
    assert table.filter(k=3).equals(clusters.fst(g, {3: fits[3]}, 2))


def test_many_loci_are_thinned_evenly(monkeypatch):
    g = admixk.simulate.discrete(30, 900, 2)
    fits = {2: admixk.fit(g, 2)}
    counts = g.to_array()
    counts[:, np.arange(900) % 3 > 0] = 0
    expected = clusters.fst(Genotypes.from_array(g.to_array()[:, ::3]), fits, 1)
    monkeypatch.setattr(cluster_fst, "MAX_LOCI", 300)
    thinned = clusters.fst(g, fits, 1)
    assert thinned.equals(clusters.fst(Genotypes.from_array(counts), fits, 1))
    # The fit saw three times as many loci, so less is taken off for its overfit.
    assert thinned["fst"][0] == pytest.approx(expected["fst"][0], rel=0.05)
