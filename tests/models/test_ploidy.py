"""SNPs of any ploidy, against binomial twins and against the same calls fitted with a row per allele."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import xlogy
from scipy.stats import binom

import admixk
import twins
from admixk import Genotypes, _core
from admixk.models.costs import copy_bytes
from admixk.models.projection import projected
from admixk.work.memory import Shape

N, N_LOCI, K = 70, 300, 3
# The core counts up to 15 copies in half a byte, and fits a locus with more in another way.
PLOIDIES = {
    "haploid": [1],
    "tetraploid": [4],
    "mixed": [1, 2, 3, 4, 6],
    "one haploid": [1] + [2] * (N - 1),
    "up to 15": [15, 8, 2],
    "one of 16": [16] + [2] * (N - 1),
}


@dataclass
class Panel:
    """`calls` is loci x individuals x copies. `second` and `copies` are counts, individuals x loci."""

    calls: np.ndarray
    g: Genotypes
    second: np.ndarray
    copies: np.ndarray

    def log_likelihood(self, q, p, visible=True):
        return (binom.logpmf(self.second, self.copies, q @ p) * visible).sum()

    def em(self, q, p, steps, visible=True, shrink=0.0):
        second, first = self.second * visible, (self.copies - self.second) * visible
        pooled = second.sum(axis=0) / np.maximum((first + second).sum(axis=0), 1)
        prior = twins.pseudo_counts(pooled, shrink)
        for _ in range(steps):
            a, b = second / (q @ p), first / (1 - q @ p)
            expected_second, expected_first = p * (q.T @ a) + prior[0], (1 - p) * (q.T @ b) + prior[1]
            q = q * (a @ p.T + b @ (1 - p).T)
            q = q / q.sum(axis=1, keepdims=True)
            p = np.clip(expected_second / (expected_second + expected_first), twins.FLOOR, 1 - twins.FLOOR)
        return q, p


@pytest.fixture(scope="module", params=list(PLOIDIES))
def panel(request):
    random = np.random.default_rng(list(PLOIDIES).index(request.param))
    ploidy = np.resize(PLOIDIES[request.param], N)
    chances = random.dirichlet(np.full(K, 0.3), N) @ random.uniform(0.05, 0.95, (K, N_LOCI))
    calls = (random.random((N_LOCI, N, ploidy.max())) < chances.T[:, :, None]).astype(int)
    # Whole calls are missing, and at every other locus also single copies.
    calls[random.random((N_LOCI, N)) < 0.05] = -1
    calls[::2][random.random(calls[::2].shape) < 0.02] = -1
    calls[:, np.arange(ploidy.max()) >= ploidy[:, None]] = -2
    return Panel(calls, Genotypes.from_array(calls), (calls == 1).sum(axis=2).T, (calls >= 0).sum(axis=2).T)


@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-9), ("float32", 1e-4)])
def test_em_matches_the_twin(panel, precision, tolerance):
    start = twins.random_start(N, N_LOCI, K)
    fit = admixk.fit(panel.g, K, method="em", iterations=10, init=start, precision=precision)
    q, p = panel.em(*start, 10)
    np.testing.assert_allclose(fit.q, q, atol=tolerance)
    np.testing.assert_allclose(fit.p, p, atol=tolerance)


def test_em_cannot_improve_a_converged_fit(panel):
    fit = admixk.fit(panel.g, K)
    assert fit.converged
    # With a row per allele, `p` leaves out the first allele's frequency, which was rounded on its own.
    slack = 1e-6 if panel.copies.max() <= 15 else 1e-4
    assert fit.log_likelihood == pytest.approx(panel.log_likelihood(fit.q, fit.p), abs=slack)
    nudged = 0.999 * fit.q + 0.001 / K, 0.999 * fit.p + 0.0005
    assert panel.log_likelihood(*panel.em(*nudged, 300)) < fit.log_likelihood + 0.1


def test_a_row_per_allele_reaches_the_same_optimum(panel):
    # One copy in a new individual carries a third allele at each locus, which a source of its own takes.
    stranger = np.full((N_LOCI, 1, panel.calls.shape[2]), -2)
    stranger[:, :, 0] = 2
    fit = admixk.fit(panel.g, K, precision="float64")
    q = np.block([[fit.q, np.zeros((N, 1))], [np.zeros(K), 1]])
    p = np.zeros((K + 1, N_LOCI, 3))
    p[:K, :, 0], p[:K, :, 1], p[K, :, 2] = 1 - fit.p, fit.p, 1
    g = Genotypes.from_array(np.concatenate([panel.calls, stranger], axis=1))
    other = admixk.fit(g, K + 1, init=(q, p.reshape(K + 1, -1)), precision="float64")
    # The floor under the third allele's frequency costs each copy that much.
    expected = fit.log_likelihood - twins.FLOOR * panel.copies.sum()
    assert other.log_likelihood == pytest.approx(expected, abs=0.05)


def test_a_fold_matches_the_twin(panel):
    start, hidden = twins.random_start(N, N_LOCI, K), admixk.fold_numbers(panel.g, 2) == 1
    options = {"method": "em", "iterations": 20, "precision": "float64", "screen": False}
    result = admixk.sweep(panel.g, K, starts=1, folds=2, init=lambda *_: start, **options)
    row, n_hidden = result.folds.row(0, named=True), (hidden & (panel.copies > 0)).sum()
    q, p = panel.em(*start, 20, visible=~hidden, shrink=0.5)
    assert row["hidden_genotypes"] == n_hidden
    assert row["cv_error"] == pytest.approx(-panel.log_likelihood(q, p, hidden) / n_hidden, abs=1e-9)
    first, expected = panel.copies - panel.second, np.maximum(panel.copies, 1) * (q @ p)
    terms = xlogy(panel.second, panel.second / expected)
    terms += xlogy(first, first / (np.maximum(panel.copies, 1) - expected))
    assert row["cv_error_admixture"] == pytest.approx(terms[hidden].sum() / n_hidden, abs=1e-9)


def test_a_projection_solves_the_likelihood_equations(panel):
    p = twins.random_start(N, N_LOCI, K)[1]
    q = projected(panel.g.calls, p, 1)
    slopes = (panel.second / (q @ p)) @ p.T + ((panel.copies - panel.second) / (1 - q @ p)) @ (1 - p).T
    # At the optimum no source's slope exceeds the individual's copies, which is their mean under q.
    np.testing.assert_allclose(slopes.max(axis=1), panel.copies.sum(axis=1), rtol=1e-5)


def test_the_bits_do_not_depend_on_the_threads(panel):
    one, many = (admixk.fit(panel.g, K, threads=threads) for threads in (1, 3))
    assert np.array_equal(one.q, many.q)
    assert np.array_equal(one.p, many.p)


def test_the_memory_estimate_counts_the_bytes_of_each_ploidy():
    calls = [Genotypes.from_array(np.eye(64, 500, dtype=int), ploidy=m).calls for m in (2, 1, 4)]
    assert [copy_bytes(each) / (64 * 500) for each in calls] == [1 / 4, 1 / 4, 2]
    assert [_core.bytes_for_packing(Shape.of(each)) for each in calls] == [0, 0, 64 * 500]
    diploid, haploid, _ = map(Shape.of, calls)
    extra = _core.bytes_for_view(haploid, "float32") - _core.bytes_for_view(diploid, "float32")
    assert extra == 64 * 500 * (1 - 1 / 4)
