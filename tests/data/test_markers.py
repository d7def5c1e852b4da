"""Multi-allelic loci and any ploidy, against NumPy twins, and the choice of unlinked markers."""

import numpy as np
import pytest
from scipy.special import gammaln, xlogy

import admixk
from admixk import Genotypes
from admixk.data.markers import Markers
from judged import islands, on_one_contig


def simulate(n=60, n_loci=90, seed=0):
    """Three sources; 2 to 35 alleles; ploidies 1, 2, 4 and 6; some copies missing."""
    random = np.random.default_rng(seed)
    calls = np.empty((n_loci, n, 6), int)
    for locus in calls:
        alleles = random.choice([2, 2, 3, 8, 35])
        for source in range(3):
            locus[source::3] = random.choice(
                alleles, locus[source::3].shape, p=random.dirichlet(np.ones(alleles))
            )
    calls[:, np.arange(6) >= random.choice([1, 2, 4, 6], n)[:, None]] = -2
    calls[random.random(calls.shape) < 0.05] = -1
    # A third of the loci are plain diploid SNPs, which take the other kernel.
    calls[::3] = -2
    calls[::3, :, :2] = random.integers(0, 2, (len(calls[::3]), n, 2))
    return calls


class Twin:
    def __init__(self, g):
        self.counts = g.calls.allele_counts(0, g.n_loci).T.astype(float)
        sizes = g.calls.n_alleles()
        self.locus = np.repeat(np.arange(g.n_loci), sizes)
        self.members = np.eye(g.n_loci)[self.locus]

    def normalised(self, p):
        return p / (p @ self.members)[:, self.locus]

    def log_likelihood(self, q, p, visible=1):
        counts = self.counts * visible
        constant = gammaln(counts @ self.members + 1).sum() - gammaln(counts + 1).sum()
        return xlogy(counts, q @ p).sum() + constant

    def em(self, q, p, steps, visible=1, shrink=0):
        counts = self.counts * visible
        seen = counts.sum(axis=0)
        n_seen = ((seen > 0) @ self.members)[self.locus]
        prior = shrink * n_seen * (n_seen > 1) * self.normalised(seen[None])
        for _ in range(steps):
            ratios = counts / (q @ p)
            q, p = q * (ratios @ p.T), self.normalised(p * (q.T @ ratios) + prior)
            q, p = q / q.sum(axis=1, keepdims=True), self.normalised(np.maximum(p, 1e-6))
        return q, p

    def start(self, k):
        random = np.random.default_rng(k)
        return random.dirichlet(np.ones(k), len(self.counts)), self.normalised(
            random.uniform(0.1, 1, (k, len(self.locus)))
        )


@pytest.fixture(scope="module")
def mixed():
    return Genotypes.from_array(simulate())


@pytest.mark.parametrize("k", [1, 3, 8])
def test_em_matches_the_twin(mixed, k):
    twin = Twin(mixed)
    fit = admixk.fit(mixed, k, method="em", iterations=10, init=twin.start(k), precision="float64")
    q, p = twin.em(*twin.start(k), 10)
    np.testing.assert_allclose(fit.q, q, atol=1e-9)
    np.testing.assert_allclose(fit.p, p, atol=1e-9)
    assert fit.log_likelihood == pytest.approx(twin.log_likelihood(q, p), abs=1e-6)
    assert len(mixed.alleles) == fit.p.shape[1]


@pytest.mark.parametrize("k", [2, 3, 5])
def test_em_cannot_improve_a_converged_fit(mixed, k):
    twin, fit = Twin(mixed), admixk.fit(mixed, k)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(twin.log_likelihood(fit.q, twin.normalised(fit.p)), abs=1e-4)
    nudged = 0.999 * fit.q + 0.001 / k, twin.normalised(fit.p + 0.0005)
    assert twin.log_likelihood(*twin.em(*nudged, 300)) < fit.log_likelihood + 0.1


@pytest.mark.parametrize(("method", "tolerance"), [("em", 1e-9), ("newton", 1e-3)])
def test_folds_hide_whole_genotypes(mixed, method, tolerance):
    twin, numbers = Twin(mixed), admixk.fold_numbers(mixed, 2)
    best = admixk.fit(mixed, 3)
    start = 0.9 * best.q + 0.1 / 3, twin.normalised(best.p + 0.01)
    options = {"method": method, "iterations": 400, "precision": "float64", "fold_tolerance": 0}
    row = admixk.sweep(mixed, 3, starts=1, folds=2, init=lambda *_: start, **options).folds.row(0, named=True)
    hidden = (numbers == 1)[:, twin.locus]
    q, p = twin.em(*start, 400, visible=~hidden, shrink=0.5)
    assert row["hidden_genotypes"] == ((twin.counts * hidden) @ twin.members > 0).sum()
    assert row["cv_error"] == pytest.approx(
        -twin.log_likelihood(q, p, hidden) / row["hidden_genotypes"], abs=tolerance
    )


def test_a_sweep_finds_the_sources_and_counts_the_parameters(mixed):
    one, many = (admixk.sweep(mixed, range(1, 6), starts=2, threads=n) for n in (1, 7))
    assert one.recommended_k == 3
    assert one.criteria.equals(many.criteria)
    assert one.criteria["parameters"][2] == 60 * 2 + 3 * (len(mixed.alleles) - 90)


def test_allele_codes_are_labels():
    calls = simulate()
    relabelled = np.where(calls >= 0, np.random.default_rng(1).permutation(100)[calls] + 100, calls)
    a, b = (admixk.fit(Genotypes.from_array(x), 3).log_likelihood for x in (calls, relabelled))
    assert a == pytest.approx(b, abs=0.05)


def test_biallelic_polyploids_have_one_column_per_locus():
    counts = np.random.default_rng(0).integers(0, 5, (20, 30))
    fit = admixk.fit(Genotypes.from_array(counts, ploidy=4), 1)
    np.testing.assert_allclose(fit.p[0], counts.mean(axis=0) / 4, atol=1e-6)


def markers_of(counts, is_mapped=False):
    g = Genotypes.from_array(counts)
    return Markers.of(on_one_contig(g) if is_mapped else g, np.ones(len(counts), bool), 1)


def test_markers_remember_their_rows_and_loci():
    counts = np.repeat(admixk.simulate.discrete(80, 300, 1, ancestral=(0.005, 0.5)).to_array(), 3, axis=1)
    markers = markers_of(counts).keep(np.arange(10, 80)).unlinked().at_most(30, 200)
    assert len(markers.loci) < 200
    found = markers.calls.allele_counts(0, markers.calls.n_loci)[1::2].T
    assert np.array_equal(found, counts[np.ix_(markers.rows, markers.loci)])


@pytest.mark.parametrize(
    ("n", "settings"),
    [(100, {"missing": 0.7}), (12, {}), (90, {"fst": 0.8}), (60, {"ancestral": (0.005, 0.1)})],
)
@pytest.mark.parametrize("is_mapped", [False, True])
def test_loci_that_chance_or_structure_correlates_are_not_pruned(n, settings, is_mapped):
    markers = markers_of(admixk.simulate.discrete(n, 4000, 3, **settings).to_array(), is_mapped)
    assert markers.unlinked().calls.n_loci == markers.calls.n_loci


@pytest.mark.parametrize("is_mapped", [False, True])
def test_linked_loci_of_distant_species_are_pruned_but_not_to_nothing(is_mapped):
    counts = admixk.simulate.discrete(120, 1000, 3, fst=0.8, admixed=0).to_array()
    markers = markers_of(np.repeat(counts, 3, axis=1), is_mapped)
    kept = markers.unlinked().loci
    # Copies of a fixed difference, or of an allele that a few carry, could as well be independent loci.
    is_common = (counts == 1).sum(axis=0) >= 15
    assert is_common[kept // 3].sum() < 0.36 * is_common[markers.loci // 3].sum()
    assert len(set(kept // 3)) > 0.97 * len(set(markers.loci // 3))


@pytest.mark.parametrize("is_mapped", [False, True])
def test_one_block_of_linked_loci_is_pruned(is_mapped):
    counts = admixk.simulate.discrete(200, 1000, 2, fst=0.05).to_array()
    counts[:, 400:480] = counts[:, [400]]
    assert markers_of(counts, is_mapped).unlinked().loci.tolist() == [*range(401), *range(480, 1000)]


def test_unmapped_loci_are_pruned_however_far_apart_they_lie_in_the_file():
    counts = islands(np.random.default_rng(0), [60, 60], 500, 0.05)
    assert markers_of(np.tile(counts, 2)).unlinked().loci.tolist() == list(range(500))
    assert markers_of(np.tile(counts, 2), is_mapped=True).unlinked().calls.n_loci == 1000


@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_panel_keeps_its_diagnostic_loci(is_mapped):
    neutral = islands(np.random.default_rng(0), [100], 60, 0.01)
    diagnostic = np.repeat([[0] * 50, [2] * 50], 50, axis=0)
    assert markers_of(np.hstack([neutral, diagnostic]), is_mapped).unlinked().calls.n_loci == 110
