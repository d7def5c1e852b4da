"""The answer's parts against slow twins and theory, and the answer's independence of all but the data."""

from dataclasses import replace

import numpy as np
import pytest

import admixk
from admixk import Genotypes, simulate
from admixk.judging.answer import track_record
from admixk.models.pca.covariance import Residuals
from admixk.models.pca.ordination import Ordination
from admixk.results.answer import Answer
from judged import assess, drifted, islands, sampled, screened, with_columns

pytestmark = pytest.mark.filterwarnings("error")


def values(x):
    return {test.name: test.value for test in assess(x).answer.grounds.tests}


def outcome(x):
    answer = assess(x).answer
    return answer.k, answer.verdict


def labelled(x, labels, **columns):
    return with_columns(Genotypes.from_array(x), population=np.asarray(labels).astype(str), **columns)


def chain(random, n_demes, n_loci, step, tip=None):
    """Each deme drifts on from the last. With a `tip` it is a ladder tree, whose demes also drift alone."""
    stems = [random.uniform(0.2, 0.8, n_loci)]
    for _ in range(n_demes - 1):
        stems.append(drifted(random, stems[-1], step))
    return [drifted(random, stem, tip) for stem in stems] if tip else stems


def test_replication_matches_a_twin_that_sums_pair_by_pair():
    judged = screened(islands(np.random.default_rng(1), [14, 10, 8], 60, 0.2))
    axes, replication = judged.axes, judged.replication
    for axis in range(3):
        total = variance = 0
        for fold in replication.folds:
            basis = np.linalg.qr(np.column_stack([axes.scales, fold.vectors[:, :axis]])).Q
            projection = np.eye(axes.n) - basis @ basis.T
            residual, u = projection @ fold.matrix @ projection, fold.vectors[:, axis]
            scaled = residual / np.sqrt(np.outer(projection.diagonal(), projection.diagonal()))
            total += u @ residual @ u - np.square(u) @ scaled.diagonal()
            variance += (
                sum(2 * (u[i] * u[j] * scaled[i, j]) ** 2 for i in range(axes.n) for j in range(i)) * 2
            )
        assert replication.z_scores[axis] == pytest.approx(total / np.sqrt(2 * variance), abs=0.01)
    assert replication.n_axes == 2


def test_replication_is_about_standard_normal_in_one_population():
    draws = [islands(np.random.default_rng(seed), [50], 500, 0.01) for seed in range(30)]
    z_scores = np.array([screened(x).replication.z_scores[0] for x in draws])
    assert abs(z_scores.mean()) < 0.6
    assert 0.5 < z_scores.std() < 1.5


def test_residuals_leave_nothing_of_patterns_and_own_variances():
    random = np.random.default_rng(1)
    patterns, variances, other = (
        random.normal(size=(12, 3)),
        random.uniform(1, 3, 12),
        random.normal(size=(12, 1)),
    )
    explained = patterns @ np.diag([5, 3, 1]) @ patterns.T + np.diag(variances)
    residuals = Residuals(patterns)
    assert residuals.noise(explained) == pytest.approx(variances)
    assert residuals.take_from(explained.copy()) == pytest.approx(0, abs=1e-6)
    assert np.abs(residuals.take_from(explained + other @ other.T)).max() > 0.1
    # The entries that are left span just so many dimensions.
    left = [residuals.take_from(matrix + matrix.T).ravel() for matrix in random.normal(size=(80, 12, 12))]
    assert np.linalg.matrix_rank(left, tol=1e-4) == residuals.freedom


def test_the_trends_are_about_standard_normal_where_places_are_shuffled():
    x = sampled(random := np.random.default_rng(1), chain(random, 15, 400, 0.01), 6)
    found = []
    for _ in range(40):
        east, north = random.random((2, 15)).repeat(6, axis=1)
        found.append(values(with_columns(Genotypes.from_array(x), x=east, y=north)))
    for name in ("neighbours", "distance"):
        z_scores = np.array([each[name] for each in found])
        assert abs(z_scores.mean()) < 0.5, name
        assert 0.6 < z_scores.std() < 1.4, name


def test_a_tree_is_not_a_chain():
    random = np.random.default_rng(1)
    line = sampled(random, chain(random, 7, 3000, 0.03), 15)
    ladder = sampled(random, chain(random, 7, 3000, 0.03, tip=0.04), 15)
    assert outcome(line) == (2, "cline")
    assert outcome(ladder) == (7, "clusters")


def test_f2_is_four_times_fst():
    ordination = Ordination(screened(islands(np.random.default_rng(1), [10, 10], 20_000, 0.02)).axes, 1)
    (first, between), (_, second) = ordination.covariance_between(ordination.labels)
    assert first + second - 2 * between == pytest.approx(4 * 0.02, rel=0.15)
    assert ordination.splits[0].fst == pytest.approx(0.02, rel=0.2)


def test_distance_explains_an_unsampled_stretch_but_not_a_barrier():
    random = np.random.default_rng(1)
    demes = np.r_[0:8, 22:30]
    g = Genotypes.from_array(sampled(random, np.array(chain(random, 30, 2000, 0.004))[demes], 6))
    apart, adjacent = (with_columns(g, x=np.repeat(x, 6)) for x in (demes, np.arange(16)))
    assert values(apart)["jump"] < 0.2
    # Side by side, 14 of the 22 steps between the patches' middles are a jump.
    assert values(adjacent)["jump"] == pytest.approx(14 / 22, abs=0.1)
    assert assess(adjacent).answer.verdict == "clusters_and_cline"
    assert outcome(apart) == (2, "cline")


def test_too_few_sites_show_no_gradient():
    x = sampled(random := np.random.default_rng(1), chain(random, 8, 3000, 0.003), 12)
    demes = np.arange(8).repeat(12)
    assert outcome(with_columns(Genotypes.from_array(x), x=demes)) == (2, "cline")
    fewer = assess(with_columns(Genotypes.from_array(x[:84]), x=demes[:84])).answer
    assert fewer.verdict == "clusters"
    assert fewer.is_tentative


def test_populations_serve_as_sites_without_coordinates():
    x = sampled(random := np.random.default_rng(1), chain(random, 16, 3000, 0.01), 8)
    answer = assess(labelled(x, np.arange(16).repeat(8))).answer
    assert (answer.k, answer.verdict, answer.grounds.sites) == (2, "cline", "populations")


def nested(random, within, between=0.1):
    regions = [drifted(random, np.full(15_000, 0.5), between) for _ in range(3)]
    return sampled(random, [drifted(random, region, within) for region in regions for _ in range(2)], 30)


def test_a_hierarchy_has_two_levels_and_slight_splits_do_not_count():
    clear, slight = (assess(nested(np.random.default_rng(1), within)).answer for within in (0.02, 0.007))
    assert (clear.k, clear.levels) == (6, [3, 6])
    assert (slight.supported_k, slight.levels) == (3, [3, 6])


def test_equally_slight_splits_count_and_uneven_islands_are_all_counted():
    random = np.random.default_rng(1)
    assert assess(islands(random, [60, 60, 60], 5000, 0.006)).answer.levels == [3]
    assert assess(islands(random, [12] * 5, 400, 0.3)).answer.levels == [5]
    assert assess(islands(random, [90, 60, 15, 8], 1000, 0.1)).answer.k == 4


def breeds(sizes):
    """Their drift fades, and so do their axes."""
    return islands(np.random.default_rng(2), sizes, 300, 0.3 * 0.72 ** np.arange(len(sizes)))


def test_the_sheet_corroborates_populations_whose_axes_fade():
    x = breeds([25] * 9)
    alone, with_sheet = assess(x).answer, assess(labelled(x, np.arange(9).repeat(25))).answer
    assert alone.k < 7 < alone.levels[-1]
    assert (with_sheet.k, with_sheet.verdict, with_sheet.grounds.basis) == (9, "clusters", "populations")
    assert with_sheet.grounds.k_of_signals == alone.k


def test_arbitrary_labels_change_nothing():
    x = breeds([25] * 9)
    assert assess(labelled(x, np.arange(225) % 7)).answer.k == assess(x).answer.k


def test_a_labelled_mixture_needs_no_cluster():
    random = np.random.default_rng(1)
    first, second = (drifted(random, np.full(1000, 0.5), 0.1) for _ in range(2))
    x = sampled(random, [first, second, (first + second) / 2], 25)
    assert assess(labelled(x, np.arange(3).repeat(25))).answer.k == 2


def test_a_label_does_not_hide_a_distinct_group():
    random = np.random.default_rng(1)
    stem = drifted(random, np.full(1000, 0.5), 0.2)
    x = sampled(random, [np.full(1000, 0.5), drifted(random, stem, 0.05), drifted(random, stem, 0.05)], 25)
    assert assess(labelled(x, np.repeat([0, 1], [25, 50]))).answer.k == 3


def test_faint_structure_within_the_populations_of_the_sheet_is_only_a_level():
    random = np.random.default_rng(1)
    stem = drifted(random, np.full(300, 0.5), 0.05)
    x = sampled(random, [np.full(300, 0.5), drifted(random, stem, 0.025), drifted(random, stem, 0.025)], 50)
    answer = assess(labelled(x, np.repeat([0, 1], [50, 100]))).answer
    assert (answer.k, answer.grounds.k_of_signals, answer.levels[-1]) == (2, 3, 3)


def test_a_small_group_that_stands_as_far_apart_counts_amid_a_fading_spectrum():
    random = np.random.default_rng(1)
    species = [drifted(random, np.full(1500, 0.5), 0.15) for _ in range(4)]
    # The sites within the first species make axes that hide the step after the small fourth one.
    sites = [drifted(random, species[0], fst) for fst in 0.09 * 0.75 ** np.arange(8)]
    x = sampled(random, [*sites, *species[1:]], [10] * 8 + [70, 70, 5])
    answer = assess(x).answer
    assert (answer.k, answer.grounds.basis) == (4, "distinct_groups")


@pytest.mark.parametrize(
    ("supported", "levels", "top"), [(1, [1], 5), (3, [3, 6], 8), (3, [3, 65], 10), (13, [13, 40], 15)]
)
def test_the_finest_level_is_fitted_within_a_cap(supported, levels, top):
    answer = Answer(supported, levels=levels, supported_k=supported)
    assert answer.default_range(100) == list(range(1, top + 1))


@pytest.mark.parametrize("world", [simulate.islands(90, 60, 4, fst=0.1), simulate.cline(generations=300)])
def test_the_answer_belongs_to_the_data(world):
    order = np.random.default_rng(1).permutation(world.n_individuals)
    calls = world.calls.select_individuals(order.tolist(), 1)
    shuffled = replace(world, calls=calls, individuals=world.individuals[order], truth=None)
    quick = {"starts": 1, "folds": 0}
    answer = admixk.sweep(world, **quick).answer
    assert admixk.sweep(shuffled, **quick).answer == answer
    assert admixk.sweep(world, range(1, 9), seed=7, threads=1, **quick).answer == answer


def test_every_case_has_a_track_record():
    record = track_record()
    kinds = ("unstructured", "clusters", "clusters, no boundary", "cline", "clusters_and_cline")
    assert set(record) == {f"{kind}, {had} a map" for kind in kinds for had in ("with", "without")}
    assert all(tally["runs"] >= max(tally["right"], 20) for tally in record.values())


@pytest.mark.parametrize("seed", range(40))
def test_any_small_odd_input_gets_an_answer(seed):
    random = np.random.default_rng(seed)
    n, n_loci = random.choice([1, 2, 3, 5, 12, 13, 17, 30]), random.choice([1, 2, 4, 5, 9, 60, 250])
    x = random.binomial(2, random.beta(0.3, 0.3, (3, n_loci))[random.integers(3, size=n)])
    x = x[random.integers(n, size=n)] if random.random() < 0.3 else x
    x[random.random(x.shape) < random.choice([0, 0.3, 0.9])] = -1
    x[0, 0] = 1
    places = np.where(random.random(n) < 0.1, np.nan, random.integers(random.choice([2, 50]), size=n))
    labels = random.integers(random.choice([1, 3, 9]), size=n)
    for g in (with_columns(Genotypes.from_array(x), x=places), labelled(x, labels)):
        answer = assess(g).answer
        assert 1 <= answer.k <= n
        assert answer.k in answer.levels
        assert (answer.probability is None) == (answer.verdict == "unclear")
        assert all(np.isfinite(test.value) for test in answer.grounds.tests)


def test_an_individual_with_hardly_any_calls_has_no_place_in_the_ordination():
    x = islands(np.random.default_rng(1), [30, 30], 500, 0.1)
    x[0, 3:] = -1
    assert assess(x).spectrum.components["pc1"].is_null().arg_true().to_list() == [0]
