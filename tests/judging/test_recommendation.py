"""The recommended K on worlds whose answer is known, and the sentences that explain it."""

import numpy as np
import pytest

import admixk
from admixk import Genotypes, simulate
from admixk.judging import criteria
from judged import drifted, on_one_contig

pytestmark = pytest.mark.filterwarnings("error")
EVERYTHING = {"k": range(1, 4), "starts": 2, "folds": 2, "criteria": "all", "sweeps": 40, "chains": 2}


def sweep(g, k=range(1, 5), **options):
    g = g if isinstance(g, Genotypes) else Genotypes.from_array(g)
    return admixk.sweep(g, k, **{"starts": 2, "folds": 0, "find_relatives": False, "threads": 1} | options)


def picks(result):
    return dict(result.choices.select("criterion", "k").rows())


def panmictic(random, n=60, n_loci=200, ploidy=2):
    return random.binomial(ploidy, random.uniform(0.1, 0.9, n_loci), (n, n_loci))


def with_siblings(random):
    x = panmictic(random, 66, 1000)
    children = random.binomial(1, x[:6] / 2, (2, 6, 1000)).reshape(6, 2, -1).sum(axis=1)
    return np.vstack([x[6:], children])


def with_inversion(random):
    x, copies, p = panmictic(random, 100, 2000), random.binomial(2, 0.4, (100, 1)), np.full(100, 0.5)
    x[:, 700:800] = sum(random.binomial(n, drifted(random, p, 0.2)) for n in (copies, 2 - copies))
    return on_one_contig(Genotypes.from_array(x))


ONE_POPULATION = {
    "outbred": panmictic,
    "inbred": lambda random: 2 * panmictic(random, ploidy=1),
    "linked": lambda random: np.repeat(panmictic(random, n_loci=60), 5, axis=1),
    "linked, too few to prune": lambda random: np.repeat(panmictic(random, n_loci=18), 5, axis=1),
    "haploid": lambda random: Genotypes.from_array(panmictic(random, ploidy=1), ploidy=1),
    "tetraploid": lambda random: Genotypes.from_array(panmictic(random, ploidy=4), ploidy=4),
    "microsatellite": lambda random: simulate.discrete(60, 15, 1, n_alleles=10, seed=random.integers(99)),
    "siblings": with_siblings,
    "duplicates": lambda random: panmictic(random, n_loci=1000)[[*range(60), 0, 1, 2]],
    "inversion": with_inversion,
}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("world", ONE_POPULATION)
def test_one_population_is_one_cluster(world, seed):
    result = sweep(ONE_POPULATION[world](np.random.default_rng(seed)), range(1, 4))
    assert result.recommended_k == 1
    reason = {"siblings": "relative", "duplicates": "duplicate", "inversion": "outlier_loci"}.get(world)
    reasons = set(result.set_aside["reason"])
    # This inversion is so faint that the screen can miss it, and the answer must be right all the same.
    is_missed = world == "inversion" and not reasons
    assert is_missed or reasons == {reason} - {None}


def test_a_family_is_no_cluster():
    random = np.random.default_rng(1)
    x = panmictic(random, 62, 500)
    result = sweep(np.vstack([x[2:], random.binomial(1, x[:2] / 2, (4, 2, 500)).sum(axis=1)]))
    assert result.recommended_k == 1
    assert result.set_aside["reason"].to_list() == ["relative"] * 3


def test_a_sample_of_two_clones_is_two_clusters_without_the_screen():
    x = np.repeat(panmictic(np.random.default_rng(1), 2), 10, axis=0)
    assert sweep(x, screen=False).recommended_k == 2


def nested():
    random = np.random.default_rng(1)
    tops = [drifted(random, np.full(500, 0.5), 0.25).clip(0.01, 0.99) for _ in range(2)]
    return np.vstack([random.binomial(2, drifted(random, top, 0.05), (25, 500)) for top in tops * 2])


@pytest.mark.parametrize(
    ("world", "k"),
    [
        (lambda: simulate.discrete(), 2),
        (lambda: simulate.discrete(120, 400, 3, admixed=0.5), 3),
        (lambda: simulate.discrete(106, 400, 3, admixed=0, weights=[50, 50, 6]), 3),
        (lambda: simulate.discrete(90, 20, 3, fst=0.1, admixed=0, n_alleles=8), 3),
        (lambda: simulate.discrete(4, 400, 2, fst=0.3, admixed=0), 2),
        (lambda: simulate.discrete(6, 400, 2, fst=0.3, admixed=0), 2),
        (lambda: simulate.discrete(12, 400, 3, fst=0.3, admixed=0), 3),
    ],
    ids=["two admixed", "three admixed", "small cluster", "microsatellites", "2 + 2", "3 + 3", "4 + 4 + 4"],
)
def test_sources_are_counted(world, k):
    assert sweep(world()).recommended_k == k


def test_nested_splits_are_counted_to_the_finest():
    result = sweep(nested(), range(1, 6), starts=3)
    assert (result.recommended_k, picks(result)["elbow"]) == (4, 2)
    assert result.answer.levels == [2, 4]
    assert "K = 2, which is one of the levels" in result.recommendation


def test_the_evidence_finds_what_few_loci_hide_from_components():
    result = sweep(simulate.discrete(150, 10, 5, fst=0.4, admixed=0, seed=3), range(1, 8))
    assert picks(result)["axes"] < result.recommended_k == 5
    assert "marginal likelihood of the 10 loci favours K = 5" in result.recommendation


@pytest.mark.parametrize(
    ("ks", "k", "words"),
    [
        ([2, 3, 4], 3, "Recommended K = 3. Two weighted axes hold at held-out loci"),
        ([1, 3, 5], 3, "Recommended K = 3. Two weighted axes hold at held-out loci"),
        ([2, 3], 3, "Recommended K = 3. Two weighted axes hold at held-out loci"),
        ([1, 2], 2, "the genotypes support K = 3. K = 3 was not fitted"),
        ([1, 2, 4, 5], 2, "the genotypes support K = 3. K = 3 was not fitted"),
        ([4, 5], 4, "K = 4 of those fitted, but the genotypes support K = 3"),
        ([2], 2, "K = 3 was not fitted"),
    ],
)
def test_a_range_need_not_hold_the_answer(ks, k, words):
    result = sweep(simulate.discrete(60, 300, 3, admixed=0), ks)
    assert result.recommended_k == k
    assert words in result.recommendation


def test_one_cluster_is_weighed_even_if_not_fitted():
    result = sweep(panmictic(np.random.default_rng(1)), [2, 3])
    assert (result.recommended_k, result.answer.supported_k) == (2, 1)
    assert "K = 1 was not fitted" in result.recommendation


def test_a_k_far_beyond_the_range_is_named():
    result = sweep(simulate.discrete(140, 800, 14, fst=0.2, admixed=0), [1, 2])
    assert picks(result)["eigen"] == 14
    assert "K = 14 was not fitted" in result.recommendation


def test_the_folds_play_no_part():
    # With so few loci, the marginal likelihood is computed too.
    g = simulate.discrete(60, 15, 2, fst=0.4, admixed=0, seed=3)
    with_folds, without = sweep(g, folds=3), sweep(g)
    assert (picks(with_folds)["cv"], picks(without)["cv"]) == (2, None)
    assert with_folds.recommended_k == without.recommended_k == 2
    assert with_folds.answer == without.answer
    assert without.criteria["log_evidence"].count() >= 2
    assert with_folds.criteria["log_evidence"].equals(without.criteria["log_evidence"])


@pytest.mark.parametrize(
    "x", [np.zeros((20, 30), int), [[0] * 50, [2] * 50]], ids=["monomorphic", "two individuals"]
)
def test_data_that_allow_no_test_are_not_called_one_population(x):
    result = sweep(x, [1, 2], criteria="all", sweeps=40)
    assert result.recommended_k == 1
    assert "too few individuals or varying loci" in result.recommendation


@pytest.fixture(scope="module")
def everything(small):
    return admixk.sweep(small, threads=1, **EVERYTHING)


def test_all_gives_a_row_for_every_criterion(everything):
    assert everything.choices["criterion"].to_list() == list(criteria.NAMES)
    # The loci are too many for the evidence. The starts agree at each K.
    assert [name for name, k in picks(everything).items() if k is None] == ["delta_k", "evidence"]


def test_all_from_the_command_line(cli, bed, tmp_path):
    status, out, _ = cli("sweep", bed, "-k", "1-3", "--criteria", "all", "--sweeps", 40, "-o", tmp_path / "o")
    assert status == 0
    # Puechmaille's estimators need populations, which this file lacks. Delta K needs starts that differ.
    silent = ("axes", "evidence", "puechmaille", "delta_k")
    published = [name for name in criteria.NAMES if name not in silent]
    assert [name for name in published if criteria.label(name) not in " ".join(out.split())] == []
    assert admixk.load(tmp_path / "o").choices["criterion"].to_list() == list(criteria.NAMES)


def assert_same(a, b):
    assert a.recommendation == b.recommendation
    assert a.choices.equals(b.choices)
    assert a.criteria.equals(b.criteria)
    assert list(a.tables) == list(b.tables)
    assert {"axes", "components"} <= set(a.tables)
    for name, table in a.tables.items():
        assert table.schema == b.tables[name].schema, name
        assert table.equals(b.tables[name]), name


def test_threads_do_not_change_a_bit(small, everything):
    assert_same(everything, admixk.sweep(small, threads=2, **EVERYTHING))


def test_tables_survive_saving(everything, tmp_path):
    everything.save(tmp_path / "out")
    assert_same(everything, admixk.load(tmp_path / "out"))


def test_empty_tables_survive_saving(tmp_path):
    result = sweep(np.zeros((5, 5), int), out=tmp_path / "out")
    assert admixk.load(tmp_path / "out").tables["axes"].columns == result.tables["axes"].columns
