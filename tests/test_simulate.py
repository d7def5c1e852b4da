import numpy as np
import pytest

from admixk import AdmixkError, simulate


def fst(p):
    """The sum of Ht - Hs over the sum of Ht."""
    total = p.mean(axis=0) * (1 - p.mean(axis=0))
    return (total - (p * (1 - p)).mean(axis=0)).sum() / total.sum()


def test_the_default_discrete_world():
    g = simulate.discrete()
    q = g.truth.q[:, 0]
    assert (g.n_individuals, g.n_loci, g.n_missing) == (120, 150, 0)
    assert q[:80].tolist() == [1] * 40 + [0] * 40
    assert 0.15 <= q[80:].min() < 0.25
    assert 0.75 < q[80:].max() <= 0.85


def test_sources_drift_by_f_and_genotypes_are_binomial():
    g = simulate.discrete(90, 20_000, missing=0.1)
    assert fst(g.truth.p) == pytest.approx(0.15 / (2 - 0.15), rel=0.03)
    counts, f = np.ma.masked_less(g.to_array(), 0), g.truth.q @ g.truth.p
    assert g.n_missing / counts.size == pytest.approx(0.1, rel=0.02)
    assert (counts - 2 * f).mean() == pytest.approx(0, abs=0.002)
    assert ((counts - 2 * f) ** 2).mean() == pytest.approx((2 * f * (1 - f)).mean(), rel=0.01)


def test_the_default_cline_has_the_tutorials_isolation_by_distance():
    p = simulate.cline().truth.p
    for apart, published in ((1, 0.0330), (5, 0.1202), (10, 0.1860)):
        pairs = np.stack([p[:-apart].ravel(), p[apart:].ravel()])
        assert fst(pairs) == pytest.approx(published, rel=0.2)


@pytest.mark.parametrize("world", [simulate.discrete, lambda **seed: simulate.cline(generations=20, **seed)])
def test_the_seed_fixes_the_data(world):
    first, again, other = (world(seed=seed).calls.checksum() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "options",
    [{"fst": 2}, {"k": 0}, {"n_loci": 0}, {"weights": [1]}, {"n_individuals": 10**7, "n_loci": 10**7}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(AdmixkError):
        simulate.discrete(**options)
