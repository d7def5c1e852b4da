"""Principal components against a NumPy twin, and the Tracy-Widom test against known values."""

import numpy as np
import pytest

import admixk
from admixk import Genotypes, _core, simulate, spectrum, tracy_widom
from admixk.criteria.eigen import count_significant
from admixk.markers import Markers

pytestmark = pytest.mark.filterwarnings("error")


def standardised(g):
    """For each locus, individuals x alleles. Unlike the core, it keeps both columns of a SNP."""
    counts = g.calls.allele_counts(0, g.n_loci).astype(float)
    for locus in np.split(counts.T, np.cumsum(g.calls.n_alleles())[:-1], axis=1):
        ploidy, totals = locus.sum(axis=1, keepdims=True), locus.sum(axis=0)
        copies = max(totals.sum(), 1)
        yield (locus - ploidy * totals / copies) / np.sqrt(np.maximum(ploidy, 1) * (totals + 1) / copies)


def mixed_ploidy():
    random, ploidy = np.random.default_rng(1), np.resize([1, 2, 4], 40)
    x = random.binomial(ploidy[:, None], random.random(60), (40, 60))
    x[random.random(x.shape) < 0.1] = -1
    x[:, 0], x[:, 1] = -1, 0
    return Genotypes.from_array(x, ploidy=ploidy)


DATA = {
    # More than one tile of individuals, and more than one task of loci.
    "snps": lambda: simulate.discrete(270, 4000, 3, missing=0.1),
    "alleles": lambda: simulate.discrete(50, 45, 3, n_alleles=6, missing=0.1),
    "ploidy": mixed_ploidy,
}


def markers_of(g):
    return Markers.of(g, np.ones(g.n_individuals, bool), 1)


def test_tracy_widom_has_its_tabulated_values():
    tails = tracy_widom.tail([0.979316, 2.023449, 3.272196, 0])
    assert tails == pytest.approx([0.05, 0.01, 0.001, 0.168091934], rel=2e-6)


def test_the_tail_falls_from_one_to_zero():
    tails = tracy_widom.tail(np.linspace(-5, 29, 500))
    assert (np.diff(tails) < 0).all()
    assert tracy_widom.tail([-np.inf, -8, 31, np.inf]) == pytest.approx([1, 1, 0, 0], abs=1e-7)


def test_twelve_eigenvalues_give_the_worked_statistic():
    markers, x, _ = spectrum.statistic(12, np.array([12.0, 6, 5, 5, 4, 4, 3, 3, 2, 2, 1, 1]), 12)
    assert (markers, x, tracy_widom.tail(x)) == pytest.approx((27.428571, 1.220330, 0.035450), abs=1e-6)


def test_one_population_is_significant_as_often_as_the_level_says():
    draws = (simulate.discrete(50, 300, 1, fst=1e-6, seed=seed) for seed in range(100))
    counts = [count_significant(admixk.pca(g, threads=1).axes, 0.1) for g in draws]
    assert 0.01 < np.mean(np.array(counts) > 0) < 0.15


@pytest.mark.parametrize("name", DATA)
def test_gram_products_match_numpy(name):
    g = DATA[name]()
    loci = list(standardised(g))
    x, vectors = np.hstack(loci), np.random.default_rng(2).normal(size=(g.n_individuals, 3))
    gram, (images, energies) = g.calls.gram(1), g.calls.gram_times(vectors, 7, 1)
    np.testing.assert_allclose(gram, x @ x.T, atol=1e-5 * g.n_loci)
    np.testing.assert_allclose(images, x @ (x.T @ vectors), atol=1e-4 * g.n_loci)
    blocks = [np.hstack(loci[b * g.n_loci // 7 : (b + 1) * g.n_loci // 7]) for b in range(7)]
    np.testing.assert_allclose(energies, [np.square(b.T @ vectors).sum(axis=0) for b in blocks], rtol=1e-4)
    assert np.array_equal(gram, g.calls.gram(2))
    assert np.array_equal(images, g.calls.gram_times(vectors, 7, 2)[0])


def test_shapes_that_do_not_fit_are_refused(small):
    with pytest.raises(admixk.AdmixkError, match="each individual"):
        small.calls.gram_times(np.ones((3, 2)), 1, 1)
    with pytest.raises(admixk.AdmixkError, match="square"):
        _core.eigenpairs(np.ones((3, 2)), 1)


@pytest.mark.parametrize("n_alleles", [2, 5])
def test_components_match_numpy(n_alleles):
    g = simulate.discrete(60, 90, 3, fst=0.1, ancestral=(0.3, 0.7), n_alleles=n_alleles, missing=0.15)
    rates = g.calls.individual_totals(1)[:, 0]
    scale = np.sqrt(rates.mean() / rates)[:, None]
    vectors, singular, _ = np.linalg.svd(scale * np.hstack(list(standardised(g))), full_matrices=False)
    values = singular[singular > 1e-3 * singular[0]] ** 2
    expected = scale * vectors[:, :4] * np.sqrt(values[:4] / values.mean())
    found = admixk.pca(g, 4)
    scores = found.components.drop("individual").to_numpy()
    np.testing.assert_allclose(scores, expected * np.sign((scores * expected).sum(axis=0)), atol=1e-3)
    np.testing.assert_allclose(found.axes["variance_share"][:4], values[:4] / values.sum(), rtol=1e-4)
    assert found.axes["reading"][:3].to_list() == [spectrum.SOURCE, spectrum.SOURCE, spectrum.WEAK]


@pytest.mark.parametrize("n_individuals", [130, 300])
def test_those_left_out_of_a_large_sample_are_projected(monkeypatch, n_individuals):
    g = simulate.discrete(n_individuals, 1500, 3, fst=0.1, missing=0.05)
    monkeypatch.setattr(spectrum, "MOST_INDIVIDUALS", 100)
    found = admixk.pca(g, 2)
    assert "It used 100 individuals, drawn at random." in found.notes
    assert found.axes["reading"].to_list().count(spectrum.SOURCE) == 2
    # A linear map from ancestry, learnt on the sample, must also place the others.
    scores, drawn = found.components.drop("individual").to_numpy(), markers_of(g).draw(100)
    expected = g.truth.q @ np.linalg.lstsq(g.truth.q[drawn], scores[drawn])[0]
    assert np.delete(scores - expected, drawn, axis=0).std() < 0.3 * scores.std()


def test_an_individual_without_calls_has_no_components(small):
    x = small.to_array()
    x[3] = -1
    found, without = (admixk.pca(Genotypes.from_array(a)).components for a in (x, np.delete(x, 3, axis=0)))
    assert found["pc1"].is_null().arg_true().to_list() == [3]
    assert found.drop_nulls().drop("individual").equals(without.drop("individual"))


def test_many_duplicates_do_not_hide_a_fainter_source():
    x = simulate.discrete(160, 5000, 2, fst=0.004, admixed=0, seed=2).to_array()
    readings = admixk.pca(Genotypes.from_array(np.vstack([x, x[::14]]))).axes["reading"].to_list()
    assert readings[:14] == [spectrum.KIN] * 12 + [spectrum.SOURCE, spectrum.WEAK]


def test_pruning_removes_linkage_but_not_structure():
    x = simulate.discrete(100, 200, 1, fst=1e-6).to_array()
    assert markers_of(Genotypes.from_array(np.repeat(x, 3, axis=1))).unlinked().calls.n_loci == 200
    apart = markers_of(simulate.discrete(100, 600, 2, fst=0.6, admixed=0))
    assert apart.unlinked().calls.n_loci == apart.calls.n_loci
