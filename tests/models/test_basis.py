"""The change of basis between Q and P: fits that would creep take few iterations, and end at an optimum."""

import numpy as np
import pytest

import admixk
from admixk import Genotypes


def admixed(ploidy, n_alleles, n=120, n_loci=6000):
    """Nobody is pure and no allele is rare, so the bounds hardly hold the basis."""
    random = np.random.default_rng(1)
    p = random.dirichlet(np.full(n_alleles, 12.0), (3, n_loci))
    q = random.dirichlet([1.0] * 3, n)
    thresholds = np.einsum("ik,kla->lia", q, p).cumsum(axis=2)[:, :, None, :-1]
    return Genotypes.from_array((random.random((n_loci, n, ploidy, 1)) > thresholds).sum(axis=3))


WORLDS = {
    "diploids": lambda: admixed(2, 2),
    "three alleles": lambda: admixed(2, 3, n=180, n_loci=4000),
    "tetraploids": lambda: admixed(4, 3, n_loci=4000),
    "likelihoods": lambda: admixk.simulate.reads(admixed(2, 2), depth=6),
}


@pytest.mark.parametrize("world", WORLDS)
def test_a_fit_ends_soon_and_leaves_nothing_to_gain(world):
    g = WORLDS[world]()
    fit = admixk.fit(g, 3)
    # Block steps alone take 35 to 55.
    assert fit.converged and fit.iterations < 25
    for method in ("em", "newton"):
        further = admixk.fit(
            g, 3, init=(fit.q, fit.p), method=method, iterations=30, tolerance=1e-14, precision="float64"
        )
        assert further.log_likelihood - fit.log_likelihood < 0.02
