"""The linear algebra behind the screen and the answer, against plain NumPy and SciPy."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import linkage

from admixk import AdmixkError, Genotypes, _core, simulate
from admixk.data.markers import Markers
from admixk.models.pca import axes, held_out
from admixk.models.pca.covariance import Residuals
from admixk.models.pca.subsample import Subsample
from judged import assess, islands

pytestmark = pytest.mark.filterwarnings("error")

N = 333
SPECTRA = {
    "axes above noise": np.r_[300, 40, 39.9, 5, np.linspace(1.5, 0.5, N - 4)],
    "equal axes": np.r_[[7] * 9, np.linspace(1.5, 0.5, N - 9)],
    "two values": np.r_[[4] * 12, [1] * (N - 12)],
    "low rank": np.r_[3, 2, 1, np.zeros(N - 3)],
    "negative values": np.linspace(1, -5, N),
    "zero": np.zeros(N),
}


def with_spectrum(values):
    vectors = np.linalg.qr(np.random.default_rng(0).normal(size=(len(values), len(values)))).Q
    return vectors * values @ vectors.T


def judged_of(g):
    return Subsample(Markers.of(g, np.ones(g.n_individuals, bool), 2))


@pytest.mark.parametrize("name", SPECTRA)
def test_leading_eigenpairs_are_the_matrixs(instruction_set, name):
    matrix = with_spectrum(SPECTRA[name])
    values, vectors = axes.leading_eigenpairs(matrix.astype(np.float32), 20)
    assert_allclose(values, SPECTRA[name][:20], rtol=1e-5, atol=2e-5)
    assert_allclose(vectors.T @ vectors, np.eye(20), atol=1e-5)
    assert_allclose(matrix @ vectors, vectors * values, atol=1e-4)


@pytest.mark.parametrize("n", [5, N])
def test_a_matrix_that_is_not_finite_is_refused(n):
    with pytest.raises(AdmixkError):
        _core.leading_eigenpairs(np.full((n, n), np.nan, np.float32), 2)


def test_centring_and_deflating_match_numpy():
    matrix, scales = with_spectrum(SPECTRA["axes above noise"]), np.linspace(0.5, 2, N)
    without_mean = np.eye(N) - np.outer(scales, scales) / (scales @ scales)
    expected = without_mean @ (matrix * np.outer(scales, scales)) @ without_mean
    centred = np.empty((N, N), np.float32)
    _core.centre(matrix, scales.tolist(), centred, 2)
    assert_allclose(centred, expected, atol=1e-4)
    values, vectors = np.linalg.eigh(expected)
    powers = _core.deflate(centred, values[-6:].tolist(), vectors[:, -6:], 2)
    assert_allclose(powers, vectors[:, :-6] ** 2 @ values[:-6, None] ** [1, 2, 3], rtol=1e-4)


def test_held_out_sums_are_those_of_one_axis_after_another(instruction_set):
    judged = judged_of(simulate.discrete(37, 500, 3, missing=0.1))
    fold, scales = judged.replication.folds[0], judged.axes.scales
    rest, leverage = fold.matrix.astype(np.float64), scales**2 / (scales @ scales)
    expected = []
    for vector in fold.vectors.T:
        weights = vector**2 / np.maximum(1 - leverage, 1 / 37)
        between = rest - np.diag(rest.diagonal())
        expected.append(
            [vector @ rest @ vector - weights @ rest.diagonal(), 2 * weights @ between**2 @ weights]
        )
        without_axis = np.eye(37) - np.outer(vector, vector)
        rest, leverage = without_axis @ rest @ without_axis, leverage + vector**2
    assert_allclose(np.transpose(held_out._test_axes(fold, judged.axes)), expected, rtol=1e-3, atol=1e-6)


def test_varimax_finds_axes_that_rest_on_their_own_loci():
    random = np.random.default_rng(0)
    simple = random.normal(size=(3000, 3))
    simple[np.arange(90), np.arange(90) % 3] *= 20
    turn = np.linalg.qr(random.normal(size=(3, 3))).Q
    mixed = (simple @ turn * [1, 5, 0.1]).astype(np.float32)
    directions = _core.varimax(mixed, 1)
    assert np.array_equal(directions, _core.varimax(mixed, 3))
    assert_allclose(np.linalg.norm(directions, axis=0), 1)
    correlations = np.corrcoef(simple.T, (mixed @ directions).T)[:3, 3:]
    assert np.abs(correlations).max(axis=1).min() > 0.995


def test_wards_joins_are_scipys():
    points = np.random.default_rng(0).normal(size=(70, 3))
    assert _core.ward(points) == linkage(points, "ward")[:, :2].tolist()


def test_slopes_are_right_where_neighbours_lack_nearly_the_same_calls(instruction_set):
    random = np.random.default_rng(0)
    x, patterns = random.binomial(2, 0.4, (30, 60)), random.normal(size=(30, 9))
    x[(random.random((30, 6)) < 0.4).repeat(10, axis=1) ^ (random.random(x.shape) < 0.02)] = -1
    calls = Genotypes.from_array(x).calls
    one_by_one = sum(_core.residual_gram(calls.select_loci([locus]), patterns, 1) for locus in range(60))
    assert_allclose(_core.residual_gram(calls, patterns, 1), one_by_one, atol=1e-4)


def test_noise_is_found_though_some_have_a_pattern_to_themselves():
    random = np.random.default_rng(0)
    patterns = np.column_stack([np.eye(4)[[0, 1, 1, 2, 2, 2, *[3] * 34]], random.normal(size=40) ** 5])
    variances = random.uniform(1, 3, 40)
    matrix = patterns @ patterns.T + np.diag(variances)
    assert_allclose(Residuals(patterns).noise(matrix)[3:], variances[3:], rtol=1e-4)
    assert_allclose(Residuals(patterns).take_from(matrix), 0, atol=1e-4)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_dropping_loci_gives_the_covariance_of_the_rest(missing):
    judged = judged_of(simulate.discrete(40, 900, 2, missing=missing))
    assert judged.varies
    fewer = judged.without_loci(np.arange(0, 900, 7)).without_loci(np.arange(50))
    assert fewer.covariance.wider is not None
    no_axes = np.empty((40, 0))
    assert_allclose(
        fewer.covariance.matrix(no_axes), Subsample(fewer.markers).covariance.matrix(no_axes), atol=1e-4
    )


def test_slight_linkage_in_a_large_sample_makes_no_axis(monkeypatch):
    random = np.random.default_rng(2)
    x = random.binomial(2, random.beta(0.3, 2, 2000).clip(0.003, 0.997), (1000, 2000))
    g = Genotypes.from_array(np.hstack([x, x[:, :100]]))
    assert judged_of(g).axes.count == 0
    monkeypatch.setattr(axes, "MIN_STRENGTH", 0)
    assert judged_of(g).axes.count > 0


def test_the_first_axis_leaves_a_clone_with_its_population(monkeypatch):
    x = islands(np.random.default_rng(0), [50, 50], 8000, 0.2)
    g = Genotypes.from_array(x[[*range(100), 0, 0, 0, 0, 0]])

    def is_with_its_population():
        scores = judged_of(g).axes.scores(1)[:, 0]
        own, other = scores[1:50].mean(), scores[50:100].mean()
        return abs(scores[0] - own) < abs(other - own)

    assert is_with_its_population()
    monkeypatch.setattr(axes, "MIN_NOISE", 0)
    assert not is_with_its_population()


def test_batches_that_miss_different_loci_make_no_axis(monkeypatch):
    random = np.random.default_rng(0)
    x = islands(random, [40, 40, 40], 1500, 0.5)
    for batch in range(4):
        x[batch::4, random.random(1500) < 0.5] = -1
    g = Genotypes.from_array(x)
    assert judged_of(g).axes.count == 2
    monkeypatch.setattr(axes, "MIN_MISSING", 1)
    assert judged_of(g).axes.count > 2


def test_a_few_missing_calls_are_not_worth_filling(monkeypatch):
    g = simulate.discrete(90, 1500, 3, fst=0.3, missing=0.005)
    unfilled = judged_of(g).axes
    monkeypatch.setattr(axes, "MIN_MISSING", 0)
    filled = judged_of(g).axes
    assert not np.array_equal(filled.values, unfilled.values)
    assert filled.count == unfilled.count == 2
    assert_allclose(filled.signals(2), unfilled.signals(2), rtol=0.01)


def test_a_large_sample_is_judged_alike_on_any_number_of_threads():
    x = islands(np.random.default_rng(0), [200, 150, 70], 600, 0.05)
    one, three = (assess(x, threads=threads) for threads in (1, 3))
    assert one.answer == three.answer and one.answer.k == 3
    assert one.spectrum.axes.equals(three.spectrum.axes)
    assert one.spectrum.components.equals(three.spectrum.components)


def test_a_sample_is_freed_as_soon_as_it_is_dropped():
    judged = judged_of(simulate.discrete(30, 200, 2))
    assert judged.unlinked is judged
    watched = weakref.ref(judged)
    del judged
    assert watched() is None
