"""The answer's parts against what theory says of them, and the answer's independence of all but the data."""

from dataclasses import replace

import numpy as np
import pytest
from admixk.judging.answer.meanings import MEANINGS

import admixk
from admixk import Genotypes, simulate
from admixk.judging.answer import reading, verdict
from admixk.judging.answer.levels import Levels
from judged import assess, drifted, islands, sampled, with_columns

pytestmark = pytest.mark.filterwarnings("error")


def statistics(x):
    return assess(x).reading.statistics


def chain(random, n_demes, n_loci, step, tip=None):
    """Each deme drifts on from the last. With a `tip` it is a ladder tree, whose demes also drift alone."""
    stems = [random.uniform(0.2, 0.8, n_loci)]
    for _ in range(n_demes - 1):
        stems.append(drifted(random, stems[-1], step))
    return [drifted(random, stem, tip) for stem in stems] if tip else stems


def test_held_out_statistics_are_standard_normal_among_islands():
    draws = [islands(np.random.default_rng(seed), [20, 25, 30], 300, 0.2) for seed in range(30)]
    places = np.random.default_rng(0).random(75)
    found = [statistics(with_columns(Genotypes.from_array(x), x=places)) for x in draws]
    for name in ("arch", "continuum", "next_axes", "distance_within", "neighbours"):
        values = np.array([each[name] for each in found])
        assert abs(values.mean()) < 0.6, name
        assert 0.6 < values.std() < 1.6, name


def test_a_tree_is_not_a_chain():
    random = np.random.default_rng(1)
    line, ladder = (sampled(random, chain(random, 7, 3000, 0.03, tip), 15) for tip in (None, 0.04))
    # A deme within a chain has no drift of its own. A ladder's tip is 0.04 of the 0.11 to the next.
    assert statistics(line)["angle"] == pytest.approx(0, abs=0.08)
    assert statistics(ladder)["corner_drift"] == pytest.approx(0.04 / 0.11, abs=0.08)
    assert assess(line).answer.verdict == "cline"
    assert (assess(ladder).answer.k, assess(ladder).answer.verdict) == (7, "clusters")


def test_f2_is_four_times_fst():
    ordination = assess(islands(np.random.default_rng(1), [10, 10], 20_000, 0.02)).reading.ordination
    assert ordination.divergences(ordination.labels)[0, 1] == pytest.approx(4 * 0.02, rel=0.15)
    assert ordination.splits[0].fst == pytest.approx(0.02, rel=0.2)


def test_distance_explains_an_unsampled_stretch_but_not_a_barrier():
    random = np.random.default_rng(1)
    demes = np.r_[0:8, 22:30]
    g = Genotypes.from_array(sampled(random, np.array(chain(random, 30, 2000, 0.004))[demes], 6))
    apart, adjacent = (assess(with_columns(g, x=np.repeat(x, 6))) for x in (demes, np.arange(16)))
    assert apart.reading.statistics["jump"] < 0.2
    # Side by side, 14 of the 22 steps between the patches' middles are a jump.
    assert adjacent.reading.statistics["jump"] == pytest.approx(14 / 22, abs=0.1)
    assert (adjacent.answer.k, adjacent.answer.verdict) == (2, "clusters_and_cline")
    assert apart.answer.verdict in ("cline", "unclear")


def nested(random, within, between=0.1):
    regions = [drifted(random, np.full(15_000, 0.5), between) for _ in range(3)]
    return sampled(random, [drifted(random, region, within) for region in regions for _ in range(2)], 30)


def test_a_hierarchy_has_two_levels_and_slight_splits_do_not_count():
    clear, slight = (assess(nested(np.random.default_rng(1), within)).answer for within in (0.02, 0.007))
    assert (clear.k, clear.levels) == (6, [3, 6])
    assert (slight.supported_k, slight.levels, slight.grounds.n_faint) == (3, [3, 6], 3)


def test_equally_slight_splits_count_and_uneven_islands_have_one_level():
    random = np.random.default_rng(1)
    assert assess(islands(random, [60, 60, 60], 5000, 0.006)).answer.levels == [3]
    assert assess(islands(random, [90, 60, 15, 8], 1000, 0.1)).answer.levels == [4]


@pytest.mark.parametrize("world", [simulate.islands(90, 60, 4, fst=0.1), simulate.cline(generations=300)])
def test_the_answer_belongs_to_the_data(world):
    order = np.random.default_rng(1).permutation(world.n_individuals)
    calls = world.calls.select_individuals(order.tolist(), 1)
    shuffled = replace(world, calls=calls, individuals=world.individuals[order], truth=None)
    quick = {"starts": 1, "folds": 0}
    answer = admixk.sweep(world, **quick).answer
    assert admixk.sweep(shuffled, **quick).answer == answer
    assert admixk.sweep(world, range(1, 9), seed=7, threads=1, **quick).answer == answer


@pytest.mark.parametrize("has_coordinates", [False, True])
def test_the_model_reads_defined_statistics_and_gives_probabilities(has_coordinates):
    model, random = verdict.trained(has_coordinates), np.random.default_rng(1)
    for _ in range(20):
        inputs = dict(zip(MEANINGS, random.standard_cauchy(len(MEANINGS)), strict=True))
        chances = model.probabilities(inputs)
        assert sum(chances.values()) == pytest.approx(1)
        assert min(chances.values()) >= 0
        # More of an arch can only argue for a gradient.
        assert model.gradient.chance(inputs | {"arch": inputs["arch"] + 3}) >= model.gradient.chance(inputs)
    read = {statistic.name for statistic in model.weigh(inputs, "cline")}
    assert (read == set(MEANINGS)) == has_coordinates


@pytest.mark.parametrize(
    ("chances", "expected"),
    [
        ((0.9, 0.1, 0, 0), ("unstructured", 1)),
        ((0, 0.9, 0.1, 0), ("clusters", 7)),
        ((0, 0.1, 0.9, 0), ("cline", 2)),
        ((0, 0.1, 0, 0.9), ("clusters_and_cline", 3)),
        ((0, 0.45, 0.55, 0), ("unclear", 7)),
        ((0, 0, 0.45, 0.55), ("unclear", 3)),
        ((0, 0.45, 0, 0.55), ("clusters_and_cline", 7)),
        ((0, 0.55, 0, 0.45), ("clusters", 7)),
        ((0, 0.55, 0.05, 0.4), ("unclear", 7)),
    ],
)
def test_k_follows_the_verdict(chances, expected):
    candidates = reading.Candidates(Levels(7, [3, 7]), Levels(3, [3]), "axes")
    verdicts = "unstructured", "clusters", "cline", "clusters_and_cline"
    decision = reading.decide(candidates, dict(zip(verdicts, chances, strict=True)))
    assert (decision.verdict, decision.levels.k) == expected


@pytest.mark.parametrize("seed", range(40))
def test_any_small_odd_input_gets_an_answer(seed):
    random = np.random.default_rng(seed)
    n, n_loci = random.choice([1, 2, 3, 5, 12, 13, 17, 30]), random.choice([1, 2, 4, 5, 9, 60, 250])
    x = random.binomial(2, random.beta(0.3, 0.3, (3, n_loci))[random.integers(3, size=n)])
    x = x[random.integers(n, size=n)] if random.random() < 0.3 else x
    x[random.random(x.shape) < random.choice([0, 0.3, 0.9])] = -1
    x[0, 0] = 1
    places = np.where(random.random(n) < 0.1, np.nan, random.integers(random.choice([2, 50]), size=n))
    answer = assess(with_columns(Genotypes.from_array(x), x=places)).answer
    assert 1 <= answer.k <= n
    assert answer.k in answer.levels
    assert answer.probability is None or 0.25 <= answer.probability <= 1
