"""The Dirichlet process, BAPS, regularisation and Puechmaille's estimators."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import Genotypes, Options, _core, simulate
from admixk.judging.criteria.counts import puechmaille
from admixk.judging.criteria.criterion import Inputs
from admixk.judging.criteria.partitions import concentration_for, delaunay_neighbours
from admixk.work import Runner

pytestmark = pytest.mark.filterwarnings("error")
PARTITIONS = ["dirichlet_process", "baps", "regularisation"]


@pytest.fixture
def toy():
    """Two diploids at one locus: AA and aa."""
    return _core.Partitioner(Genotypes.from_array([[0], [2]]).calls, 1, 1)


def choices(g, k, criteria, **options):
    result = admixk.sweep(g, k, starts=2, folds=0, criteria=criteria, **options)
    return {name: (k, note) for name, k, note in result.choices.rows()}


def located(g, **columns):
    return replace(g, individuals=g.individuals.with_columns(pl.DataFrame(columns)))


def test_the_concentration_gives_the_expected_number_of_clusters():
    assert concentration_for(2, 100) == pytest.approx(0.204695, abs=1e-6)
    # Neither limit can be reached, so both are approached.
    assert 0 < concentration_for(1, 100) < 0.01
    assert 100 < concentration_for(50, 3) < np.inf


def test_the_process_separates_the_toy_pair_ten_times_in_thirteen():
    calls = Genotypes.from_array([[0], [2]]).calls
    chains = (
        _core.Partitioner(calls, seed, 1).dirichlet_process([(1, [0, 0])], 1, 1, 127) for seed in range(200)
    )
    assert np.mean(np.array(list(chains)) == 2) == pytest.approx(10 / 13, abs=0.01)


def test_baps_scores_the_toy_pair(toy):
    ((apart, high),), ((together, low),) = (toy.search([(k, [0, 0])]) for k in (2, 1))
    assert (len(set(apart)), len(set(together))) == (2, 1)
    assert np.exp([high, low]) == pytest.approx([9 / 64, 3 / 128])


def test_the_evidence_for_one_cluster_is_exact(toy):
    ((log_evidence, _),) = toy.evidence([(1, [0, 0])], 1)
    assert np.exp(log_evidence) == pytest.approx(3 / 128)


@pytest.mark.parametrize("k", [1, 3])
def test_partition_models_find_clear_populations(k):
    found = choices(simulate.discrete(60, 200, k, fst=0.2, admixed=0), range(1, 6), PARTITIONS)
    assert [found[name][0] for name in PARTITIONS] == [k] * 3


def test_only_the_process_looks_beyond_the_range():
    found = choices(simulate.discrete(60, 200, 4, fst=0.3, admixed=0), [1, 2], PARTITIONS)
    assert [found[name][0] for name in PARTITIONS] == [4, 2, 2]
    assert "every cluster allowed" in found["baps"][1]
    assert "K may be larger" in found["regularisation"][1]


def test_without_information_the_process_follows_its_prior():
    # Only one individual is called at the locus that varies.
    g = Genotypes.from_array([[0, 1]] + [[0, -1]] * 29)
    few, many = (choices(g, [1, 2], PARTITIONS[:1], expected_clusters=k)[PARTITIONS[0]][0] for k in (1, 10))
    assert few == 1
    assert 7 <= many <= 11


def count_clusters(*runs, **options):
    """Puechmaille's findings for runs at one K, with two populations of three and one individual of none."""
    g = located(Genotypes.from_array(np.eye(7, dtype=int)), population=[*"aaabbb", None])
    ancestries = {len(runs[0][0]): [np.array(q, float) for q in runs]}
    return puechmaille(
        Inputs(g, np.ones(7, bool), None, ancestries, Options(**options), 1, Runner(g.calls, 1, 1))
    )


@pytest.mark.parametrize("k", [2, 3])
def test_uniform_ancestry_counts_no_cluster(k):
    found = count_clusters(np.full((7, k), 1 / k))
    assert [column.tolist() for column in found.columns.values()] == [[0]] * 4
    assert found.choices["puechmaille"].k is None


def test_the_four_estimators_differ_as_defined():
    # In the second population the second cluster's median is 0.6 and its mean 0.4.
    skewed = [[1, 0, 0]] * 3 + [[0.4, 0.6, 0]] * 2 + [[1, 0, 0], [0, 0, 1]]
    merged = [[1, 0, 0]] * 7
    found = count_clusters(skewed, merged, merged)
    assert found.choices["puechmaille"] == (1, "MedMedK 1, MedMeaK 1, MaxMedK 2, MaxMeaK 1.")
    assert [count_clusters(skewed, threshold=t).choices["puechmaille"].k for t in (0.5, 0.7)] == [2, 1]


def edges(points):
    pairs = {(i, j) for i, others in enumerate(delaunay_neighbours(np.array(points, float))) for j in others}
    assert pairs == {(j, i) for i, j in pairs}
    return pairs


def test_neighbours_share_a_delaunay_edge():
    pairs = edges([[0, 0], [0, 2], [2, 2], [2, 0], [1, 1], [np.nan, 1]])
    assert {(i, j) for i, j in pairs if i < j} == {
        (0, 1),
        (1, 2),
        (2, 3),
        (0, 3),
        *((i, 4) for i in range(4)),
    }


def test_a_transect_is_a_chain():
    assert edges([[5e6 + i, 7] for i in range(30)]) >= {(i, i + 1) for i in range(29)}


def test_individuals_from_one_site_are_neighbours():
    pairs = edges(np.repeat([[0, 0], [0, 1], [1, 0]], 10, axis=0))
    assert {i for i, j in pairs if i // 10 == j // 10} == set(range(30))


@pytest.mark.parametrize(
    "places",
    [
        {"x": np.arange(60.0), "y": np.zeros(60)},
        {"longitude": np.repeat([179.0, -179], 30), "latitude": np.full(60, 10.0)},
        {"x": [None if i % 10 == 0 else i for i in range(60)], "y": np.arange(60) % 3},
    ],
    ids=["transect", "shared sites", "some missing"],
)
def test_a_spatial_prior_empties_clusters_that_few_loci_leave_in_use(places):
    g = simulate.discrete(60, 8, 2, fst=0.5, admixed=0)
    plain, spatial = (
        choices(data, [6], ["regularisation"], interaction=1.5)["regularisation"]
        for data in (g, located(g, **places))
    )
    assert "without a spatial prior" in plain[1]
    assert "with a spatial prior" in spatial[1]
    assert plain[0] > spatial[0] == 2


def test_impossible_coordinates_cost_only_the_spatial_prior(small):
    found = choices(located(small, longitude=np.zeros(45), latitude=np.arange(80, 125)), [1, 2], PARTITIONS)
    assert "without a spatial prior" in found["regularisation"][1]
    assert "latitude" in found["regularisation"][1]
    assert found["baps"][0] == 2
