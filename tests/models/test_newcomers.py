"""Projected individuals are on the scale of fitted ones."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import admixk
from admixk import Admixture, Genotypes, _core, project
from admixk.models import projection
from admixk.models.projection import ancestry_of, copies_per_genotype, frequencies_of, projected
from admixk.results import extension
from admixk.results.answer import SET_ASIDE
from admixk.workflows.sweep import fit_only

EACH = 20
# The first source's share in each parent of pure newcomers of either source, an F1 and a backcross.
PARENTS = np.repeat([[1, 1], [0, 0], [1, 0], [1, 0.5]], EACH, axis=0)


def two_sources(sizes, fst, n_loci, n_alleles=2, seed=1):
    """The allele copies of a pure reference and of the newcomers, as loci x individuals x 2."""
    random = np.random.default_rng(seed)
    ancestral = 0.05 / n_alleles + 0.95 * random.dirichlet(np.ones(n_alleles), n_loci)
    p = random.gamma(ancestral * (1 - fst) / fst, size=(2, n_loci, n_alleles))
    bounds = (p.cumsum(axis=2) / p.sum(axis=2, keepdims=True))[:, :, None, None, :-1]
    shares = np.r_[np.repeat([[1, 1], [0, 0]], sizes, axis=0), PARENTS][..., None]
    draws = random.random((n_loci, len(shares), 2, 1))
    copies = (draws > shares * bounds[0] + (1 - shares) * bounds[1]).sum(axis=3)
    return copies[:, : sum(sizes)], copies[:, sum(sizes) :]


def genotypes(copies):
    return Genotypes.from_array(copies.sum(axis=2).T.clip(-1) if copies.max() == 1 else copies)


def fitted_and_new(reference, new, k):
    both = genotypes(np.concatenate([reference, new], axis=1))
    n = reference.shape[1]
    g = replace(both, calls=both.calls.select_individuals(range(n), 1), individuals=both.individuals[:n])
    fit = admixk.fit(g, k)
    return fit.q, ancestry_of(both.calls.select_individuals(range(n, both.n_individuals), 1), fit.q, fit.p, 1)


def assert_one_scale(fitted, sizes, new, tolerance=0.05):
    """Adds up the clusters that are mostly of the first source."""
    is_first = fitted[: sizes[0]].sum(axis=0) / sizes[0] > fitted[sizes[0] :].sum(axis=0) / sizes[1]
    high, low = (part[:, is_first].sum(axis=1).mean() for part in np.split(fitted, sizes[:1]))
    found = new[:, is_first].sum(axis=1).reshape(4, EACH).mean(axis=1)
    assert high - low > 0.7
    assert_allclose(found, low + (high - low) * np.array([1, 0, 0.5, 0.75]), atol=tolerance)
    assert new.min() >= 0 and np.allclose(new.sum(axis=1), 1)


@pytest.fixture(scope="module")
def weak():
    reference, new = two_sources([20, 20], 0.03, 5000)
    return reference, new, fit_only(genotypes(reference), 2)


@pytest.mark.parametrize(
    ("sizes", "fst", "n_loci", "n_alleles", "k"),
    [
        ([5, 5], 0.5, 300, 2, 2),
        ([100, 100], 0.01, 4000, 2, 2),
        ([60, 8], 0.03, 5000, 2, 2),
        ([10, 10], 0.05, 400, 8, 2),
        ([20, 20], 0.1, 2000, 2, 5),
    ],
)
def test_newcomers_are_on_the_fitted_scale(sizes, fst, n_loci, n_alleles, k):
    fitted, found = fitted_and_new(*two_sources(sizes, fst, n_loci, n_alleles), k)
    assert_one_scale(fitted, sizes, found)


def test_they_are_on_the_scale_of_five_a_cluster_on_average():
    """So few members put all newcomers off by the same chance amount, so one reference cannot show a bias."""
    draws = [fitted_and_new(*two_sources([5, 5], 0.02, 20_000, seed=seed), 2) for seed in range(1, 7)]
    aligned = [np.r_[fitted, found][:, np.argsort(-fitted[:5].sum(axis=0))] for fitted, found in draws]
    fitted, found = np.split(np.mean(aligned, axis=0), [10])
    # Each one's error is near 0.1, and for a pure individual it can only point inwards.
    assert_one_scale(fitted, [5, 5], found, 0.07)


def test_clusters_that_do_not_differ_are_not_told_apart():
    reference, new = two_sources([20, 20], 1e-6, 3000)
    fit = admixk.fit(genotypes(reference), supervised=["a"] * 20 + ["b"] * 20)
    assert np.abs(ancestry_of(genotypes(new).calls, fit.q, fit.p, 1) - 0.5).mean() < 0.15


def test_an_empty_cluster_stays_empty(weak):
    _, new, result = weak
    fit = result.fit(2)
    q, p = np.c_[fit.q, np.zeros(40)], np.r_[fit.p, np.random.default_rng(1).random((1, 5000))]
    found = ancestry_of(genotypes(new).calls, q, p, 1)
    assert found[:, 2].mean() < 0.02
    assert_one_scale(q, [20, 20], found)


def test_it_is_near_a_refit_with_one_more_member(weak):
    reference, new, result = weak
    fit, rows = result.fit(2), [0, EACH, 2 * EACH, 3 * EACH]
    found = ancestry_of(genotypes(new[:, rows]).calls, fit.q, fit.p, 1)
    for row, ours in zip(rows, found, strict=True):
        g = genotypes(np.concatenate([reference, new[:, [row]]], axis=1))
        assert_allclose(ours, admixk.fit(g, 2, init=(np.r_[fit.q, [[0.5, 0.5]]], fit.p)).q[-1], atol=0.04)


def test_with_exact_frequencies_it_is_plain_projection():
    g = admixk.simulate.discrete(30, 300, 3, n_alleles=3, missing=0.1)
    found = ancestry_of(g.calls, g.truth.q, g.truth.p, 1, copies=1e12)
    assert_allclose(found, projected(g.calls, g.truth.p, 1), atol=1e-3)


def test_results_correct_and_frequency_files_do_not(weak, tmp_path):
    reference, new, result = weak
    found = project(genotypes(new), result).q
    assert_one_scale(result.fit(2).q, [20, 20], found)
    assert_allclose(Admixture(2).fit(genotypes(reference)).transform(genotypes(new)), found, atol=1e-3)
    np.savetxt(tmp_path / "a.P", result.fit(2).p.T)
    plain = project(genotypes(new), tmp_path / "a.P").q
    assert plain[: 2 * EACH].max(axis=1).mean() < 0.8 < 0.93 < found[: 2 * EACH].max(axis=1).mean()


def test_fitted_individuals_are_known_under_other_ids(weak):
    reference, new, result = weak
    found = project(genotypes(np.concatenate([new, reference[:, ::-1]], axis=1)), result).q
    assert_allclose(found[4 * EACH :], result.fit(2).q[::-1], atol=1e-3)
    assert_allclose(found[: 4 * EACH], project(genotypes(new), result).q, atol=1e-4)


def test_what_was_set_aside_takes_no_part(weak):
    reference, new, result = weak
    fit, extra = result.fit(2), 500
    copies = np.concatenate([reference, new], axis=1)
    g = genotypes(np.concatenate([copies, copies[:extra, ::-1]]))
    expected = np.r_[fit.q, project(genotypes(new), result).q]
    p = np.c_[fit.p, np.tile([[0.1], [0.9]], extra)]
    rows = [("individual", name, "relative", 1, None) for name in g.individuals["individual"][40:]]
    rows += [("locus", name, "outlier_loci", 1, None) for name in g.loci["locus"][-extra:]]
    screened = replace(
        result,
        individuals=g.individuals,
        loci=g.loci,
        fits={2: replace(fit, q=expected, p=p)},
        sketches=_core.sketch(g.calls, np.arange(len(copies)), expected, p, 1),
        set_aside=pl.DataFrame(rows, SET_ASIDE, orient="row"),
    )
    found = project(g, screened)
    assert_allclose(found.q, expected, atol=1e-3)
    assert (found.loci["matched"] == "set aside").sum() == extra


def test_dropout_is_not_taken_for_noise_in_the_frequencies(weak):
    _, new, result = weak
    random = np.random.default_rng(2)
    kept = np.take_along_axis(new, random.integers(0, 2, (*new.shape[:2], 1)), axis=2)
    homozygous = np.where(random.random(kept.shape) < 0.7, kept, new)
    assert_one_scale(result.fit(2).q, [20, 20], project(genotypes(homozygous), result).q, 0.06)


def test_a_reference_with_missing_calls_is_noisier():
    reference, new = two_sources([20, 20], 0.05, 5000)
    reference[np.random.default_rng(2).random(reference.shape[:2]) < 0.4] = -1
    reference[:1500] = -1
    g = genotypes(reference)
    fit, copies = admixk.fit(g, 2), copies_per_genotype(g.calls, 1)
    assert copies == pytest.approx(1.2, abs=0.01)
    told, untold = (ancestry_of(genotypes(new).calls, fit.q, fit.p, 1, copies=c) for c in (copies, None))
    assert_one_scale(fit.q, [20, 20], told, 0.06)
    assert untold[: 2 * EACH].max(axis=1).mean() < told[: 2 * EACH].max(axis=1).mean() - 0.05


def test_few_calls_no_calls_and_threads(weak):
    _, new, result = weak
    fit, sparse = result.fit(2), new.copy()
    for individual, n_calls in enumerate([0, 1, 2, 10] + [300] * (4 * EACH - 4)):
        sparse[n_calls:, individual] = -1
    q = np.r_[fit.q, [[np.nan, np.nan]]]
    found, again = (ancestry_of(genotypes(sparse).calls, q, fit.p, threads) for threads in (1, 3))
    assert np.array_equal(found, again, equal_nan=True) and np.isnan(found[0]).all()
    assert_allclose(found[1:].sum(axis=1), 1)
    assert found[4 : 2 * EACH].max(axis=1).mean() > 0.82
    assert found[2 * EACH : 3 * EACH, 0].mean() == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("n_alleles", [2, 4])
def test_frequencies_with_ancestry_held_are_the_fits(n_alleles):
    g = admixk.simulate.discrete(45, 200, 3, n_alleles=n_alleles, missing=0.1)
    fit = admixk.fit(g, 3)
    calls = g.calls.select_individuals([*range(45), 0], 1)
    assert_allclose(frequencies_of(calls, np.r_[fit.q, np.full((1, 3), np.nan)], 1), fit.p, atol=1e-3)


def test_a_newcomer_without_calls_at_the_loci_of_its_start_is_still_placed(weak, monkeypatch):
    _, new, result = weak
    fit, holed = result.fit(2), new.copy()
    holed[[0, -1]] = -1
    expected = ancestry_of(genotypes(holed).calls, fit.q, fit.p, 1)
    monkeypatch.setattr(projection, "START_LOCI", 2)
    assert_allclose(ancestry_of(genotypes(holed).calls, fit.q, fit.p, 1), expected, atol=1e-3)


def test_newcomers_follow_their_populations_in_a_minor_mode():
    g = admixk.simulate.discrete(120, 1500, 4, fst=0.1, admixed=0, missing=0.05)
    populations, is_new = g.truth.q.argmax(axis=1), np.arange(120) % 10 == 0
    fitted, new = (g.calls.select_individuals(np.flatnonzero(rows).tolist(), 1) for rows in (~is_new, is_new))
    # The two modes merge different populations.
    main, minor = (
        np.eye(3)[clusters][populations] * 0.997 + 0.001 for clusters in ([0, 0, 1, 2], [0, 1, 2, 2])
    )
    reported = SimpleNamespace(q=main[~is_new], p=frequencies_of(fitted, main[~is_new], 1))
    found = extension._project_on_minor_mode(new, fitted, reported, minor[~is_new], None, 1)
    exact = ancestry_of(new, minor[~is_new], frequencies_of(fitted, minor[~is_new], 1), 1)
    assert_allclose(found, exact, atol=0.005)
    assert np.array_equal(found.argmax(axis=1), minor[is_new].argmax(axis=1))
