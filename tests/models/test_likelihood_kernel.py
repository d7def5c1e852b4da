"""Fits to genotype likelihoods, against NumPy twins and the fits to calls."""

import numpy as np
import pytest

import admixk
import twins
from admixk import Genotypes


def test_the_twin_gives_a_value_worked_by_hand():
    value = twins.log_likelihood_of_triples(
        np.array([[[0.1, 0.6, 0.3]]]), np.ones((1, 1)), np.array([[0.25]])
    )
    assert value == pytest.approx(np.log(0.3))


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("shape", [(9, 30, 2), (17, 65, 3), (70, 257, 6), (131, 40, 11)])
@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 2e-6), ("float32", 1e-4)])
def test_em_is_the_textbook_algorithm(shape, precision, tolerance):
    n, n_loci, k = shape
    g = Genotypes.from_array(twins.draw_triples(n, n_loci, n, qualities=(10, 40)), likelihoods=True)
    # These come back in single precision, which sets the tolerance for double.
    stored = g.to_likelihoods().astype(float)
    start = twins.random_start(n, n_loci, k)
    fit = admixk.fit(g, k, init=start, method="em", iterations=4, precision=precision)
    q, p = twins.em_of_triples(stored, *start, 4)
    np.testing.assert_allclose(fit.q, q, atol=tolerance)
    np.testing.assert_allclose(fit.p, p, atol=tolerance)
    assert fit.log_likelihood == pytest.approx(
        twins.log_likelihood_of_triples(stored, fit.q, fit.p), abs=5e-3
    )


def test_one_source_has_the_frequencies_at_which_em_ends():
    g = Genotypes.from_array(twins.draw_triples(40, 30, 1), likelihoods=True)
    _, p = twins.em_of_triples(g.to_likelihoods(), *twins.random_start(40, 30, 1), 100)
    np.testing.assert_allclose(admixk.fit(g, 1).p, p, atol=1e-4)


@pytest.mark.usefixtures("instruction_set")
def test_certain_likelihoods_give_the_fit_to_the_calls(small):
    counts = small.to_array()
    triples = np.where(counts[..., None] < 0, 1, np.eye(3)[counts])
    options = {"init": twins.random_start(*counts.shape, 2), "precision": "float64", "tolerance": 1e-12}
    ours = admixk.fit(Genotypes.from_array(triples, likelihoods=True), 2, **options)
    expected = admixk.fit(small, 2, **options)
    assert ours.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(ours.q, expected.q, atol=1e-5)


@pytest.mark.parametrize("qualities", [(20, 20), (10, 40)])
def test_rounding_to_two_bytes_changes_no_result(qualities):
    exact = twins.draw_triples(30, 600, 3, depth=3, qualities=qualities)
    g = Genotypes.from_array(exact, likelihoods=True)
    fit = admixk.fit(g, 3, precision="float64")
    value = twins.log_likelihood_of_triples(exact, fit.q, fit.p)
    assert fit.log_likelihood == pytest.approx(value, rel=5e-5)
    # From the optimum of the rounded triples, EM on the exact ones finds nothing better, and stays put.
    q, p = twins.em_of_triples(exact, fit.q, fit.p, 60)
    assert twins.log_likelihood_of_triples(exact, q, p) < value + 0.1
    np.testing.assert_allclose(q, fit.q, atol=2e-3)


@pytest.mark.parametrize(("method", "steps", "tolerance"), [("em", 10, 1e-5), ("newton", 3000, 1e-3)])
def test_a_fold_is_shrunk_towards_the_pooled_frequencies_of_its_own_reads(method, steps, tolerance):
    g = Genotypes.from_array(twins.draw_triples(40, 60, 1, depth=4), likelihoods=True)
    stored, is_hidden = g.to_likelihoods().astype(float), (admixk.fold_numbers(g, 2) == 1)[..., None]
    training, hidden = np.where(is_hidden, 1, stored), np.where(is_hidden, stored, 1)
    best = admixk.fit(g, 2)
    start = 0.9 * best.q + 0.05, 0.9 * best.p + 0.05
    options = {"method": method, "iterations": steps, "precision": "float64", "fold_tolerance": 0}
    result = admixk.sweep(g, 2, starts=1, folds=2, init=lambda *_: start, screen=False, **options)
    row = result.folds.row(0, named=True)
    _, (pooled,) = twins.em_of_triples(training, *twins.random_start(40, 60, 1), 200)
    q, p = twins.em_of_triples(training, *start, steps, shrink=0.5, pooled=pooled)
    expected = -twins.log_likelihood_of_triples(hidden, q, p) / row["hidden_genotypes"]
    assert row["cv_error"] == pytest.approx(expected, abs=tolerance)
