"""The weighted axes against a NumPy twin, and the Tracy-Widom test against known values."""

import numpy as np
import pytest
from scipy.special import airy

import admixk
from admixk import Genotypes, _core, simulate
from admixk.data.markers import Markers, in_canonical_order
from admixk.judging.criteria.counts import count_significant
from admixk.models.pca import SOURCE, WEAK, axes, subsample, tabulate
from admixk.models.pca.covariance import Covariance
from admixk.models.pca.subsample import Subsample
from judged import islands

pytestmark = pytest.mark.filterwarnings("error")


def standardised(g):
    """For each locus, individuals x alleles. Unlike the core, it keeps both columns of a SNP."""
    counts = g.calls.allele_counts(0, g.n_loci).astype(float)
    for locus in np.split(counts.T, np.cumsum(g.calls.n_alleles())[:-1], axis=1):
        ploidy, totals = locus.sum(axis=1, keepdims=True), locus.sum(axis=0)
        copies = max(totals.sum(), 1)
        yield (locus - ploidy * totals / copies) / np.maximum(ploidy, 1) * np.sqrt(2 * copies / (totals + 1))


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


def weighted(g, n_axes=10):
    whole, order = in_canonical_order(g, np.ones(g.n_individuals, bool), 1)
    return tabulate(
        Subsample(subsample.draw(whole, order)).unlinked, n_axes, whole, g.individuals["individual"]
    )


def test_tracy_widom_has_its_tabulated_values():
    tails = axes.tail([0.979316, 2.023449, 3.272196, 0])
    assert tails == pytest.approx([0.05, 0.01, 0.001, 0.168091934], rel=2e-6)


def test_the_tail_is_that_of_the_fredholm_determinant():
    """The distribution function is det(I - B), with B_jk = sqrt(w_j w_k) Ai(x + t_j + t_k)."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    for x in np.linspace(-6.9, 29.9, 47):
        # The nodes t run from zero to where the Airy function has vanished.
        half_width = (12 + max(0, -x)) / 2
        t, roots = half_width * (nodes + 1), np.sqrt(half_width * weights)
        eigenvalues = np.linalg.eigvalsh(airy(x + t[:, None] + t)[0] * np.outer(roots, roots))
        expected = -np.expm1(np.log1p(-np.minimum(eigenvalues, 1 - 1e-16)).sum())
        assert axes.tail(x) == pytest.approx(expected, rel=1e-6, abs=0)


def test_the_tail_falls_from_one_to_zero():
    tails = axes.tail(np.linspace(-5, 29, 500))
    assert (np.diff(tails) < 0).all()
    assert axes.tail([-np.inf, -8, 31, np.inf]) == pytest.approx([1, 1, 0, 0], abs=1e-7)


def test_the_statistic_is_pattersons_where_all_are_equally_noisy():
    g = simulate.discrete(100, 4000, 1, fst=1e-6)
    values = np.linalg.svd(np.hstack(list(standardised(g))), compute_uv=False)[:-1] ** 2
    m, total = len(values), values.sum()
    n = (m + 2) * total**2 / (m * values @ values - total**2)
    root = np.sqrt(n - 1) + np.sqrt(m)
    expected = (n * m * values[0] / total - root**2) / (root * np.cbrt(1 / np.sqrt(n - 1) + 1 / np.sqrt(m)))
    first = weighted(g).axes.row(0, named=True)
    assert first["effective_markers"] == pytest.approx(n, rel=0.05)
    assert first["tracy_widom"] == pytest.approx(expected, abs=0.7)


def test_one_population_is_significant_as_often_as_the_level_says():
    draws = (simulate.discrete(50, 300, 1, fst=1e-6, seed=seed) for seed in range(100))
    counts = [count_significant(weighted(g).axes, 0.1) for g in draws]
    assert 0.01 < np.mean(np.array(counts) > 0) < 0.15


@pytest.mark.parametrize("name", DATA)
def test_gram_products_match_numpy(name):
    g = DATA[name]()
    x, vectors = np.hstack(list(standardised(g))), np.random.default_rng(2).normal(size=(g.n_individuals, 3))
    gram, images = g.calls.gram(1), g.calls.gram_times(vectors, 1)
    np.testing.assert_allclose(gram, x @ x.T, atol=1e-5 * g.n_loci)
    np.testing.assert_allclose(images, x @ (x.T @ vectors), atol=1e-4 * g.n_loci)
    loadings, _ = _core.loadings(g.calls, vectors, 1)
    np.testing.assert_allclose(loadings.T @ loadings, vectors.T @ images, rtol=1e-3, atol=1e-3 * g.n_loci)
    assert np.array_equal(gram, g.calls.gram(2))
    assert np.array_equal(images, g.calls.gram_times(vectors, 2))


@pytest.mark.parametrize("name", DATA)
def test_residuals_and_shared_calls_match_numpy(name):
    g = DATA[name]()
    g = Genotypes(g.calls.select_loci(range(45)), g.individuals, g.loci[:45])
    n, patterns = g.n_individuals, np.random.default_rng(2).normal(size=(g.n_individuals, 3))
    counts = np.split(g.calls.allele_counts(0, 45), np.cumsum(g.calls.n_alleles())[:-1])
    products, shared = np.zeros((n + 3, n + 3)), np.zeros((n, n))
    for locus, alleles in zip(standardised(g), counts, strict=True):
        called = patterns * alleles.any(axis=0)[:, None]
        slopes = np.linalg.solve(called.T @ called + np.eye(3), called.T @ locus)
        stacked = np.vstack([locus - called @ slopes, slopes])
        products += stacked @ stacked.T
        shared += (len(alleles) - 1) * np.outer(alleles.any(axis=0), alleles.any(axis=0))
    np.testing.assert_allclose(_core.residual_gram(g.calls, patterns, 1), products, atol=1e-3)
    np.testing.assert_allclose(_core.shared_calls(g.calls, 1), shared, atol=1e-3)


@pytest.mark.parametrize("is_filled", [False, True])
def test_missing_calls_do_not_shrink_the_covariance(is_filled):
    g = simulate.discrete(40, 8000, 2, fst=0.1, admixed=0)
    x, signs = g.to_array(), np.repeat([1.0, -1], 20)
    x[::2][np.random.default_rng(1).random((20, 8000)) < 0.6] = -1
    known = 0.3 * signs[:, None] if is_filled else np.empty((40, 0))
    whole, holed = (Covariance(each.calls, 1).matrix(known) for each in (g, Genotypes.from_array(x)))
    for rows in (np.s_[::2], np.s_[1::2]):
        across = np.outer(signs, signs)[rows, rows] < 0
        assert holed[rows, rows][across].mean() == pytest.approx(whole[rows, rows][across].mean(), rel=0.08)


def test_shapes_that_do_not_fit_are_refused(small):
    with pytest.raises(admixk.AdmixkError, match="each individual"):
        small.calls.gram_times(np.ones((3, 2)), 1)
    with pytest.raises(admixk.AdmixkError, match="square"):
        _core.eigenpairs(np.ones((3, 2)), 1)


@pytest.mark.parametrize("n_alleles", [2, 5])
def test_components_match_numpy(n_alleles):
    g = simulate.discrete(60, 600, 3, fst=0.1, ancestral=(0.3, 0.7), n_alleles=n_alleles, weights=[3, 2, 1])
    vectors, singular, _ = np.linalg.svd(np.hstack(list(standardised(g))), full_matrices=False)
    found = weighted(g, 4)
    scores = found.components.drop("individual").to_numpy()
    assert scores.shape == (60, 4)
    # They differ a little, as each individual is scaled by its noise.
    assert np.abs(np.diag(np.corrcoef(scores[:, :2].T, vectors[:, :2].T), 2)).min() > 0.99
    np.testing.assert_allclose(
        found.axes["variance_share"][:4], singular[:4] ** 2 / (singular @ singular), rtol=0.1
    )
    assert found.axes["reading"][:3].to_list() == [SOURCE, SOURCE, WEAK]


def test_a_large_sample_is_judged_by_a_part(monkeypatch):
    monkeypatch.setattr(subsample, "MAX_INDIVIDUALS", 100)
    found = weighted(simulate.discrete(130, 1500, 3, fst=0.1, missing=0.05), 2)
    assert "It used 100 of the 130 individuals." in found.notes
    assert found.axes["reading"].to_list().count(SOURCE) == 2


def test_many_duplicates_do_not_hide_a_fainter_source():
    x = simulate.discrete(160, 5000, 2, fst=0.004, admixed=0, seed=2).to_array()
    result = admixk.sweep(Genotypes.from_array(np.vstack([x, x[::14]])), [1], starts=1, folds=0)
    assert result.tables["weighted_axes"]["reading"].to_list()[:2] == [SOURCE, WEAK]


def test_pruning_removes_linkage_but_not_structure():
    x = simulate.discrete(100, 200, 1, fst=1e-6).to_array()
    assert markers_of(Genotypes.from_array(np.repeat(x, 3, axis=1))).unlinked().calls.n_loci == 200
    apart = markers_of(simulate.discrete(100, 600, 2, fst=0.6, admixed=0))
    assert apart.unlinked().calls.n_loci == apart.calls.n_loci


@pytest.mark.parametrize("seed", [1, 2])
def test_a_faint_population_of_40_among_5000_is_kept_in_the_sample(seed):
    x = islands(np.random.default_rng(seed), [2500, 2500, 40], 3000, [0.02, 0.02, 0.015])
    drawn = subsample.draw(*in_canonical_order(Genotypes.from_array(x), np.ones(5040, bool), 1))
    assert len(drawn.rows) == subsample.MAX_INDIVIDUALS
    # A random sample would hold ten of them, which make no axis.
    assert (drawn.rows >= 5000).sum() >= 28
    assert Subsample(drawn).axes.count == 2
