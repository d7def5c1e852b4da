"""The optimisers, against NumPy twins and the conditions for an optimum."""

import numpy as np
import pytest

import admixk
import twins
from admixk import AdmixkError, Genotypes, _core
from admixk.models.runs import Job, Optimiser, run_jobs


@pytest.mark.parametrize("shape", [(2, 9, 1), (5, 3, 2), (17, 65, 3), (70, 257, 6), (131, 40, 11)])
@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
def test_em_is_the_textbook_algorithm(shape, precision, tolerance):
    n, n_loci, k = shape
    random = np.random.default_rng(n)
    counts = random.integers(0, 3, (n, n_loci))
    observed = random.random(counts.shape) > 0.2
    observed[0], observed[:, 0] = True, True
    start = twins.random_start(n, n_loci, k)
    options = {"method": "em", "iterations": 7, "precision": precision}
    fit = admixk.fit(Genotypes.from_array(counts), k, init=start, mask=observed, **options)
    visible = np.where(observed, counts, -1)
    q, p = twins.em(visible, *start, 7)
    np.testing.assert_allclose(fit.q, q, atol=tolerance)
    np.testing.assert_allclose(fit.p, p, atol=tolerance)
    assert fit.log_likelihood == pytest.approx(twins.log_likelihood(visible, fit.q, fit.p), abs=1e-5)


@pytest.mark.parametrize("method", ["em", "newton"])
@pytest.mark.parametrize("k", [2, 5, 9, 64])
def test_every_instruction_set_agrees_with_the_scalar_twin(method, k):
    g = admixk.simulate.discrete(67, 275, 3, missing=0.1)
    job = Job(k, "start", 1, twins.random_start(67, 275, k))
    runs = [
        run_jobs(g.calls, [job], Optimiser(method, "float64", 1, instruction_set=name), 2)[0]
        for name in _core.instruction_sets()
    ]
    for run in runs:
        np.testing.assert_allclose(run.q, runs[0].q, atol=1e-9)
        np.testing.assert_allclose(run.p, runs[0].p, atol=1e-9)
        expected = twins.log_likelihood(g.to_array(), run.q.reshape(-1, k), run.p.reshape(k, -1))
        assert run.fitted.log_likelihood == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_em_cannot_improve_a_converged_fit(seed):
    random = np.random.default_rng(seed)
    n, n_loci, k = random.integers(12, 90), random.integers(10, 500), random.integers(1, 7)
    g = admixk.simulate.discrete(n, n_loci, 3, ancestral=(0.01, 0.99), fst=0.3, missing=0.1, seed=seed)
    fit, counts = admixk.fit(g, k, precision=["float32", "float64"][seed % 2]), g.to_array()
    assert fit.converged
    np.testing.assert_allclose(fit.q.sum(axis=1), 1)
    assert fit.q.min() >= 0
    # EM cannot leave a boundary, so it starts a little inside.
    nudged = 0.999 * fit.q + 0.001 / k, np.clip(fit.p, 0.001, 0.999)
    assert twins.log_likelihood(counts, *twins.em(counts, *nudged, 200)) < fit.log_likelihood + 0.05


@pytest.mark.parametrize("method", ["em", "newton"])
def test_the_likelihood_never_falls(small, method):
    start = twins.random_start(45, 300, 4)
    options = {"method": method, "init": start, "precision": "float64"}
    values = [admixk.fit(small, 4, iterations=n, **options).log_likelihood for n in range(40)]
    assert np.diff(values).min() > -1e-8
    assert values[-1] > values[1] + 100


def test_one_source_gives_the_sample_frequencies(small):
    counts = np.ma.masked_less(small.to_array(), 0)
    fit = admixk.fit(small, 1)
    np.testing.assert_allclose(fit.p[0], counts.mean(axis=0) / 2, atol=2e-6)
    assert fit.converged
    assert (fit.q == 1).all()


def test_a_capped_fit_says_so(small, caplog):
    fit = admixk.fit(small, 4, iterations=3)
    assert (fit.converged, fit.iterations) == (False, 3)
    assert "cap" in caplog.text


def test_monomorphic_and_uncalled_loci_change_nothing(small):
    extra = np.tile([0, 2, -1], (45, 1))
    padded = admixk.fit(Genotypes.from_array(np.hstack([small.to_array(), extra])), 2)
    assert padded.log_likelihood == pytest.approx(admixk.fit(small, 2).log_likelihood, abs=0.01)
    np.testing.assert_allclose(padded.p[:, -3:], [[0, 1, 0.5]] * 2, atol=2e-6)


@pytest.mark.parametrize(
    "counts", [[[1]], [[0, 0], [0, 0], [0, 0]], [[0], [2], [1]], [[0, 1, 2]] * 6, [[2, -1], [-1, 0]]]
)
@pytest.mark.parametrize("method", ["em", "newton"])
def test_degenerate_data_give_finite_fits(counts, method):
    result = admixk.sweep(Genotypes.from_array(counts), method=method, starts=2)
    for fit in result.fits.values():
        assert np.isfinite(fit.q).all()
        assert fit.log_likelihood == pytest.approx(
            twins.log_likelihood(np.array(counts), fit.q, fit.p), abs=1e-4
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "K must be"),
        ({"k": 2.5}, "K must be"),
        ({"k": 46}, "only 45 individuals"),
        ({"k": 2, "method": "adam"}, "newton, em"),
        ({"k": 2, "threads": 0}, "threads"),
        ({"k": 2, "seed": -1}, "seed"),
        ({"k": 2, "mask": np.ones((3, 3), bool)}, "shape"),
        ({"k": 2, "mask": np.zeros((45, 300), bool)}, "every call is missing"),
        ({"k": 2, "init": twins.random_start(45, 300, 3)}, "shapes"),
        ({"k": 1, "init": (np.ones((45, 1)), np.full((1, 300), 1.5))}, "from 0 to 1"),
    ],
)
def test_bad_arguments_are_named(small, options, message):
    with pytest.raises(AdmixkError, match=message):
        admixk.fit(small, **options)
