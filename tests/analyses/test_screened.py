"""The other analyses allow for duplicates and outlier loci, and know individuals by their calls."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import admixk
from admixk import AdmixkError, Genotypes
from admixk.data import identity
from admixk.io.dataset import locus_table
from admixk.judging.screen import relatives
from admixk.models.projection import projected
from admixk.workflows.sweep import fit_only


def populations(sizes, n_loci, fst, seed=1):
    random = np.random.default_rng(seed)
    p = random.uniform(0.1, 0.9, n_loci)
    sources = random.beta(p * (1 / fst - 1), (1 - p) * (1 / fst - 1), (len(sizes), n_loci))
    return random.binomial(2, np.repeat(sources, sizes, axis=0))


def named(counts, prefix="i", loci=slice(None), alleles="AG", **columns):
    """At some of the loci, which keep their ids."""
    ids = pl.Series([f"rs{locus}" for locus in np.arange(counts.shape[1])[loci]])
    sheet = pl.DataFrame({"id": [f"{prefix}{row}" for row in range(len(counts))], **columns})
    g = Genotypes.from_array(counts[:, loci], samples=sheet, ploidy=2)
    places = {"contig": pl.lit("1"), "position": 1000 * (1 + ids.str.slice(2).cast(int))}
    loci = locus_table(len(ids), locus=ids, alleles=pl.Series([list(alleles)] * len(ids)), **places)
    return replace(g, loci=loci)


def typed_again(counts):
    draws = np.random.default_rng(2).random(counts.shape)
    return np.select([draws < 0.01, draws < 0.06], [(counts + 1) % 3, -1], counts)


@pytest.fixture(scope="module")
def replicated():
    """One population in two samples of 20, each with 8 replicates."""
    counts, labels = populations([40], 1500, 0.01), np.repeat(["A", "B"], 20)
    again = [*range(8), *range(20, 28)]
    both = np.r_[counts, typed_again(counts[again])]
    return named(counts, population=labels), named(both, population=np.r_[labels, labels[again]])


def test_replicates_count_once_in_diversity_and_fst(replicated, caplog):
    distinct, g = replicated
    assert_frame_equal(admixk.fst(g), admixk.fst(distinct))
    assert "Set aside 16 duplicates: i40" in caplog.text
    assert admixk.fst(g, screen=False)["lower"][0] > 0.005
    assert_frame_equal(admixk.diversity(g), admixk.diversity(distinct))
    for screen in (True, False):
        result = admixk.sweep(g, [1], starts=1, folds=0, screen=screen)
        assert_frame_equal(result.population_fst, admixk.fst(g, screen=screen))
        assert_frame_equal(result.diversity, admixk.diversity(g, screen=screen))


def test_a_clone_counts_in_each_population_that_has_it(monkeypatch):
    counts = populations([20, 20], 1000, 0.05)[[*range(40), 0, 0, 1, 1]]
    g = named(counts, population=[*"A" * 20, *"B" * 22, "C", "C"])
    assert admixk.diversity(g)["n"].to_list() == [20, 21, 1]
    assert admixk.fst(g).height == 3
    monkeypatch.setattr(relatives, "NEIGHBOURS_COMPARED", 12)
    assert admixk.diversity(g)["n"].to_list()[:2] == [20, 21]


def test_replicates_do_not_raise_the_accuracy_of_assignment(replicated):
    distinct, g = replicated
    found = admixk.assign(g)
    expected = admixk.assign(distinct)
    assert_frame_equal(found[:40].drop("p_value"), expected.drop("p_value"))
    # The replicates still count in which alleles are rare enough to show miscalls.
    assert_allclose(found["p_value"][:40], expected["p_value"], atol=0.001)
    assert_allclose(found["probability"][40:48], found["probability"][:8])
    assert admixk.confusion(admixk.assign(g, screen=False))["accuracy"].mean() > 0.7


def test_an_unknown_that_is_in_the_reference_is_left_out_of_it(replicated, caplog, monkeypatch):
    distinct, _ = replicated
    monkeypatch.setattr(identity, "MIN_BATCH", 1)
    unknowns = named(typed_again(distinct.to_array()[::4]), "u")
    found = admixk.assign(unknowns, distinct)
    assert_allclose(found["probability"], admixk.assign(distinct)["probability"][::4])
    assert "has the calls of 10 unknowns" in caplog.text
    assert admixk.assign(unknowns, distinct, screen=False)["probability"].min() > 0.999


@pytest.fixture(scope="module")
def inverted():
    """A weak gradient on a grid. At the first 60 loci, an inversion is common in the north only."""
    random = np.random.default_rng(3)
    x, y = np.repeat(np.indices((5, 4)).reshape(2, -1), 4, axis=1)
    p = random.uniform(0.3, 0.7, 1500) + np.outer(x - 2, random.normal(0, 0.025, 1500))
    counts = random.binomial(2, p.clip(0, 1))
    counts[:, :60] = random.binomial(2, np.where(y > 1, 0.8, 0.1))[:, None]
    rows = [*range(80), 0]
    without = named(counts, loci=slice(60, None), x=x, y=y)
    return without, named(counts[rows], x=x[rows], y=y[rows])


@pytest.mark.parametrize(
    "analyse",
    [
        lambda g, **options: admixk.isolation_by_distance(g, **options).correlation["pearson"],
        lambda g, **options: admixk.migration(g, smoothing=1, n_nodes=30, **options).edges["weight"],
        lambda g, **options: admixk.spacemix(g, samples=6, **options).positions["geogenetic_y"],
    ],
)
def test_the_spatial_analyses_leave_out_an_inversion_and_a_duplicate(inverted, analyse, caplog):
    without, g = inverted
    expected = analyse(without, screen=False)
    assert_allclose(analyse(g), expected, rtol=0.15)
    assert "Set aside 1 duplicate" in caplog.text and "outlier loci" in caplog.text
    assert not np.allclose(analyse(g, screen=False), expected, rtol=0.3)


def test_tess_covers_what_it_set_aside(inverted):
    without, g = inverted
    counts = g.to_array()
    child = (counts[5] + np.arange(1500) % 2) // 2 + (counts[6] + np.arange(1500) // 2 % 2) // 2
    x, y = (g.individuals[name].to_numpy()[[*range(81), 5]] for name in "xy")
    found = admixk.tess(named(np.vstack([counts, child]), x=x, y=y), 2)
    assert any("close relative" in note for note in found.notes)
    assert abs(np.corrcoef(found.q[:80, 0], admixk.tess(without, 2).q[:, 0])[0, 1]) > 0.99
    assert np.array_equal(found.q[80], found.q[0])
    assert_allclose(found.q[81], found.q[5], atol=0.2)
    assert found.p.shape == (2, 1500) and found.outliers().loci["fst"].count() == 1500
    assert abs(np.corrcoef(admixk.tess(g, 2, screen=False).q[:, 0], y[:81])[0, 1]) > 0.6


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The counts of 40 who were fitted and of 20 newcomers, and the result as it was saved."""
    counts, folder = populations([20, 40], 5000, 0.02), tmp_path_factory.mktemp("fitted")
    fit_only(named(counts[:40]), 2, out=folder, report=False)
    return counts[:40], counts[40:], folder


@pytest.mark.parametrize("loci", [slice(None), slice(1, None, 2), slice(400)])
def test_fitted_individuals_are_known_by_their_calls(fitted, loci):
    old, new, folder = fitted
    g = named(np.r_[new, typed_again(old)], loci=loci)
    found = admixk.project(g, folder).q
    plain = projected(g.calls, np.ascontiguousarray(admixk.load(folder).fit(2).p[:, loci]), 1)
    assert_allclose(found[20:], plain[20:], atol=1e-6)
    assert found[:20].max(axis=1).mean() > plain[:20].max(axis=1).mean() + 0.1
    assert_allclose(found[:20], admixk.project(named(new, "other", loci), folder).q, atol=1e-4)


def test_a_result_is_joined_by_calls_and_failing_those_by_ids(fitted, caplog):
    old, new, folder = fitted
    result = admixk.load(folder)
    expected = admixk.fst(named(old), by=result)["fst"].item()
    shuffled = named(np.r_[new[:10], old[np.r_[0:40:2, 1:40:2]]])
    assert admixk.fst(shuffled, by=result)["fst"].item() == pytest.approx(expected)
    assert "the ids of 10 individuals, but not their calls" in caplog.text
    assert admixk.hybrids(shuffled, (1, 2), result=result)["reference"][:10].count() == 0
    with pytest.raises(AdmixkError, match="none of these individuals"):
        admixk.fst(named(new), by=result)
    elsewhere = named(np.c_[old, old], loci=slice(5000, None))
    assert admixk.fst(elsewhere, by=result)["fst"].item() == pytest.approx(expected)


def test_a_result_without_sketches_still_projects(fitted):
    old, _, folder = fitted
    result = replace(admixk.load(folder), sketches=None)
    assert_allclose(admixk.project(named(old[::-1]), result).q, result.fit(2).q[::-1], atol=1e-3)


def test_ambiguous_snps_are_dropped_on_request():
    g = named(populations([10, 10], 100, 0.1), alleles="AT", population=np.repeat(["A", "B"], 10))
    result = fit_only(g, 2)
    assert admixk.project(g, result).loci["matched"].unique().to_list() == ["same"]
    for analyse, reference in ((admixk.project, result), (admixk.assign, g)):
        with pytest.raises(AdmixkError, match="100 strand unknown"):
            analyse(g, reference, ambiguous="drop")


def test_batches_without_loci_in_common_are_refused():
    counts = populations([40, 40], 2000, 0.05)
    counts[::2, 1200:] = counts[1::2, :800] = -1
    assert admixk.sweep(named(counts), [2], starts=1, folds=0).answer.supported_k == 2
    counts[::2, 820:] = -1
    with pytest.raises(AdmixkError, match="50% of the pairs of individuals have hardly any loci in common"):
        admixk.sweep(named(counts))
    # In a small, patchy panel many pairs share nothing by chance.
    patchy = np.where(np.random.default_rng(1).random((80, 9)) < 0.6, -1, populations([80], 9, 0.05))
    assert admixk.sweep(named(patchy), [1], starts=1, folds=0).recommended_k == 1
