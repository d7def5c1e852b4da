"""The screen and the answer on genotype likelihoods."""

from dataclasses import replace

import numpy as np
import pytest

import admixk
from admixk import Genotypes, _core, simulate
from admixk.data.genotypes import find_called
from admixk.data.markers import Markers
from admixk.judging import assessment
from admixk.models.pca.covariance import FLAT_PRIOR, Covariance
from judged import on_one_contig, screened


def assess(g):
    return assessment.assess(g, find_called(g, 1), screen=True, find_relatives=True, threads=1)


def in_batches(g, seed=1):
    """The first half at 0.5x to 1x with many errors, and the second at 4x to 8x with few."""
    half = g.n_individuals // 2
    depth = np.r_[np.linspace(0.5, 1, half), np.linspace(4, 8, g.n_individuals - half)]
    return simulate.reads(g, depth=depth, error=np.where(depth > 1, 0.002, 0.03), seed=seed)


def with_kin(dosages):
    """Then come a copy of the first individual, and six children of the next two."""
    children = np.random.default_rng(1).binomial(1, dosages[1:3, None] / 2, (2, 6, dosages.shape[1])).sum(0)
    return Genotypes.from_array(np.vstack([dosages, dosages[:1], children]))


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("k", "n_loci", "fst"), [(1, 40, 0.1), (1, 3000, 0.1), (3, 150, 0.25), (3, 3000, 0.05), (3, 8000, 0.4)]
)
def test_depth_is_neither_structure_nor_an_artefact(k, n_loci, fst, seed):
    g = in_batches(simulate.islands(72, n_loci, k, fst=fst, seed=seed), seed)
    found = assess(g)
    assert (found.answer.k, found.answer.verdict) == (k, "clusters" if k > 1 else "unstructured")
    assert found.set_aside.is_empty()
    assert len(found.sample_rows) == 72
    if k > 1:
        between = admixk.sweep(g, [k], starts=1, folds=0).fst["fst"].to_list()
        assert between == pytest.approx([fst] * 3, rel=0.25)


def test_ancestry_is_nearer_the_truth_than_from_calls():
    g = in_batches(simulate.islands(60, 3000, 3, fst=0.1))
    called = replace(g, calls=g.calls.as_calls())
    errors = [np.sqrt(np.square(1 - admixk.fit(each, 3).q.max(axis=1)).mean()) for each in (g, called)]
    # One world gives a ratio of about 0.75. benches/low_depth.py holds the mean of many to its mark.
    assert errors[0] < 0.85 * errors[1]


@pytest.mark.parametrize("depth", [0.5, 2])
def test_copies_and_families_are_found_in_shallow_reads(depth):
    g = simulate.reads(with_kin(simulate.discrete(40, 15_000, 1).to_array()), depth=depth, error=0.02)
    found = assess(g)
    copies = found.relatives.filter(relation="duplicate")
    assert copies.select("first", "second").rows() == [("ind1", "ind41")]
    family = found.relatives.filter(relation="first degree")
    assert {*family["first"], *family["second"]} == {f"ind{row}" for row in (2, 3, *range(42, 48))}
    assert family["kinship"].mean() == pytest.approx(0.25, abs=0.03)
    assert (found.answer.k, found.answer.verdict) == (1, "unstructured")


def test_hybrids_and_selfers_are_not_kin_in_shallow_reads():
    random = np.random.default_rng(1)
    p = simulate.discrete(2, 10_000, 2, fst=0.5).truth.p
    first, second, third = (random.random((3, 2, 10, 10_000)) < p[:, None]).astype(int)
    dosages = np.vstack([*(first + second), third.sum(axis=0), 2 * (random.random((10, 10_000)) < p[0])])
    g = Genotypes.from_array(random.permutation(dosages), ploidy=2)
    assert admixk.relatives(in_batches(g)).is_empty()


def test_heterozygosity_is_right_at_any_depth():
    dosages = simulate.discrete(4, 60_000, 1).to_array()
    dosages[1, dosages[1] == 1] = 2
    g = simulate.reads(Genotypes.from_array(dosages, ploidy=2), depth=[0.5, 1, 30, 0], error=0.05)
    found = _core.heterozygosities(g.calls, 1)
    assert found[:3] == pytest.approx((dosages[:3] == 1).mean(axis=1), abs=0.03)
    assert np.isnan(found[3])


def test_certain_likelihoods_give_the_answer_of_the_calls():
    g = with_kin(simulate.discrete(50, 1500, 3, missing=0).to_array())
    deep = simulate.reads(g, depth=500, error=0)
    from_calls, certain = assess(g), assess(deep)
    assert certain.set_aside.equals(from_calls.set_aside)
    assert certain.relatives["kinship"].to_list() == pytest.approx(from_calls.relatives["kinship"].to_list())
    assert certain.answer.k == from_calls.answer.k == 3
    assert certain.answer.probability == pytest.approx(from_calls.answer.probability, abs=1e-3)
    assert np.abs(screened(deep).axes.matrix - screened(g).axes.matrix).max() < 1e-3


def test_the_covariance_equals_a_numpy_twin():
    g = in_batches(simulate.discrete(30, 400, 1, ancestral=(0.3, 0.7), fst=0.01))
    triples = _core.triples(g.calls).astype(float)
    has_reads = np.ptp(triples, axis=2) > 0

    def posterior(f):
        joint = triples * np.stack([(1 - f) ** 2, 2 * f * (1 - f), f**2], axis=-1)
        joint /= joint.sum(axis=2, keepdims=True)
        mean = joint @ [0, 1, 2]
        return mean, joint @ [0, 1, 4] - mean**2

    f = np.full((400, 1), 0.5)
    for _ in range(100):
        f = posterior(f)[0].mean(axis=1, keepdims=True) / 2
    mean, variance = posterior(f)
    copies = 2 * has_reads.sum(axis=1, keepdims=True)
    columns = (mean / 2 - f) * np.sqrt(2 * copies / (copies * f + 1) + 2 * copies / (copies * (1 - f) + 1))
    reliabilities = 1 - (variance * has_reads).sum(axis=0) / (2 * f * (1 - f) * has_reads).sum(axis=0)
    weights = has_reads * reliabilities
    expected = columns.T @ columns / (weights.T @ weights)
    np.fill_diagonal(expected, np.square(columns).mean(axis=0) / weights.mean(axis=0) ** 2)

    # The covariance also holds each locus's mean, which is fitted with a weight of its own.
    covariance = Covariance(g.calls, 1)
    products = _core.residual_gram(g.calls, np.full((30, 1), FLAT_PRIOR), 1)
    assert np.abs(products[:30, :30] - columns.T @ columns).max() < 0.5
    assert np.abs(covariance.matrix(np.empty((30, 0))) - expected).max() < 0.01
    # An outbred diploid's variance is one over its share of information, whatever its depth.
    assert (expected.diagonal() * covariance.call_rates).mean() == pytest.approx(1, abs=0.1)


def test_linkage_is_pruned_though_shallow_reads_hide_it():
    dosages = simulate.discrete(400, 300, 1).to_array().repeat(2, axis=1)
    g = on_one_contig(simulate.reads(Genotypes.from_array(dosages), depth=0.7))
    assert 280 < Markers.of(g, np.ones(400, bool), 1).unlinked().calls.n_loci < 400
