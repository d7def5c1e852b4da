"""Coordinates, isolation by distance, and the two models of covariance."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr, wishart

import admixk
from admixk import AdmixkError, Genotypes, simulate
from admixk.geo.coordinates import Coordinates
from admixk.models.spatial import distance, log_likelihood
from admixk.models.spatial.construct import Model as LayeredModel
from admixk.models.spatial.spacemix import Model

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def cline(worlds):
    return Genotypes.from_array(worlds["cline"]["geno"], samples=pl.DataFrame({"x": worlds["cline"]["pos"]}))


def on_earth(*points):
    return Coordinates(np.array(points, float), on_sphere=True)


@pytest.mark.parametrize(
    ("first", "second", "kilometres"),
    [
        ((-0.1278, 51.5074), (2.3522, 48.8566), 343.56),
        ((0, 0), (77, 90), 10_007.54),
        ((10, 20), (-170, -20), 20_015.09),
        ((179.5, 0), (-179.5, 0), 111.19),
        ((359.5, 0), (0.5, 0), 111.19),
    ],
)
def test_great_circles(first, second, kilometres):
    assert on_earth(first, second).distances()[0, 1] == pytest.approx(kilometres, abs=0.01)


def test_one_place_may_have_two_longitudes():
    assert on_earth((180, 10), (-180, 10)).is_one_spot
    assert on_earth((0, 90), (50, 90)).is_one_spot


def test_a_group_on_the_far_side_of_the_world_has_its_centre_there():
    places = on_earth((0, 0), (1, 0), (-1, 0), (179, 0), (-179, 0))
    assert np.abs(places.centres(np.array([0, 0, 0, 1, 1])).points) == pytest.approx(
        np.diag([0, 180])[:, ::-1]
    )


def test_the_flat_map_keeps_distances_across_the_date_line():
    places = on_earth((179, 60), (-179, 60), (180, 61), (178, 59))
    ratios = Coordinates(places.flat(), False).distances()[0, 1:] / places.distances()[0, 1:]
    assert ratios == pytest.approx(ratios[0], rel=1e-3)


def test_the_reference_clines_distances(cline):
    found = admixk.isolation_by_distance(cline)
    assert found.correlation.row(0) == pytest.approx((0.8339, 0.8769, 1 / 200), abs=5e-5)
    assert found.by_distance["distance"].to_list() == list(range(20))
    means = found.by_distance["genetic"].gather([0, 1, 5, 10, 19]).to_list()
    assert means == pytest.approx([0.2239, 0.2474, 0.3145, 0.3624, 0.3772], abs=5e-5)


def test_shuffled_places_pass_the_mantel_test(cline):
    shuffled = replace(cline, individuals=cline.individuals.with_columns(pl.col("x").shuffle(seed=1)))
    assert admixk.isolation_by_distance(shuffled).correlation["mantel_p"].item() > 0.05


def fst_by_separation(p):
    diversity = (p @ (1 - p).T + (1 - p) @ p.T) / p.shape[1]
    apart = np.abs(np.subtract.outer(*[np.arange(len(p), dtype=float)] * 2))
    return distance.fst_by_class(diversity, apart, distance.classify(apart[np.triu_indices(len(p), 1)]))


def test_the_reference_clines_fst(worlds):
    fst = fst_by_separation(worlds["cline"]["p_deme"].T)
    assert fst[[0, 4, 9, 18]] == pytest.approx([0.0330, 0.1202, 0.1860, 0.3052], abs=5e-5)


@pytest.mark.parametrize(("sizes", "ploidy"), [([1] * 5, 2), ([3] * 5, 2), ([3, 3, 3, 3, 1], 1)])
def test_fst_of_small_samples_is_unbiased(worlds, sizes, ploidy):
    p, deme = np.tile(worlds["cline"]["p_deme"].T[:5], 60), np.repeat(range(5), sizes)
    found = []
    for seed in range(10):
        counts = np.random.default_rng(seed).binomial(ploidy, p[deme])
        g = Genotypes.from_array(counts, samples=pl.DataFrame({"x": deme}), ploidy=ploidy)
        found.append(admixk.isolation_by_distance(g).by_distance.filter(distance=1)["fst"].item())
    # A lone haploid has no diversity of its own.
    truth = fst_by_separation(p[: 3 + ploidy])[0]
    naive = fst_by_separation(np.array([counts[deme == d].mean(axis=0) / ploidy for d in range(5)]))[0]
    assert np.mean(found) == pytest.approx(truth, abs=0.003)
    assert naive > 2 * truth


def test_genetic_distance_matches_the_twin(tmp_path):
    random, ploidy = np.random.default_rng(0), [1, 2, 2, 3, 4, 6]
    calls = [[random.integers(0, 4, n * (random.random() > 0.2)) for n in ploidy] for _ in range(40)]
    lines = ["##fileformat=VCFv4.2", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d e f"]
    for position, row in enumerate(calls, 1):
        lines += [f"1 {position} . A C,G,T . . . GT " + " ".join("/".join(map(str, c)) or "." for c in row)]
    (tmp_path / "a.vcf").write_text("\n".join(lines).replace(" ", "\t") + "\n")
    g = admixk.read(tmp_path / "a.vcf", samples=pl.DataFrame({"individual": list("abcdef"), "x": range(6)}))
    shares = [[np.bincount(c, minlength=4) / (len(c) or np.nan) for c in row] for row in calls]
    expected = [
        np.nanmean([np.abs(row[i] - row[j]).sum() / 2 for row in shares])
        for i, j in zip(*np.triu_indices(6, 1), strict=True)
    ]
    assert admixk.isolation_by_distance(g).pairs["genetic"].to_list() == pytest.approx(expected, abs=1e-6)


def test_scattered_places_get_even_classes_and_one_for_neighbours_at_a_spot():
    lengths = np.append(np.zeros(5), np.random.default_rng(0).random(120))
    assert np.bincount(distance.classify(lengths)).tolist() == [5] + [10] * 12


def problem(n=6):
    random = np.random.default_rng(0)
    y = random.normal(0, 0.4, (n, 50))
    return y @ y.T / 50, random.normal(size=(n, 2)), random


def assert_gradient(objective, theta):
    steps = 1e-5 * np.eye(len(theta))
    differences = [(objective(theta + step)[0] - objective(theta - step)[0]) / 2e-5 for step in steps]
    assert objective(theta)[1] == pytest.approx(differences, rel=1e-5, abs=1e-6)


def test_the_likelihood_is_the_wisharts():
    sample, models = problem()[0], [np.eye(6) / 4, np.eye(6) / 7 + 0.1]
    ours = [log_likelihood(model, sample, 50)[0] for model in models]
    assert np.diff(ours) == pytest.approx(np.diff([wishart.logpdf(50 * sample, 50, m) for m in models]))


@pytest.mark.parametrize("spatial", [False, True])
@pytest.mark.parametrize("k", [1, 3])
def test_constructs_gradient(k, spatial):
    sample, points, random = problem()
    model = LayeredModel(sample, 50, Coordinates(points, False).distances(), 0.1, k, spatial)
    assert_gradient(model.objective, random.normal(-1, 0.7, 1 + 6 + 4 * k + 6 * k))


@pytest.mark.parametrize("admixture", [False, True])
@pytest.mark.parametrize("moves", [False, True])
def test_spacemixs_gradient(moves, admixture):
    sample, points, random = problem()
    model = Model(sample, 50, random.uniform(2, 20, 6), points, moves, admixture)
    assert_gradient(model.objective, random.normal(0, 0.7, 3 + 6 * 6))


def test_spacemixs_likelihood_survives_rotation_but_not_stretching():
    sample, points, random = problem()
    model = Model(sample, 50, np.full(6, 10.0), points, True, True)
    p = model.unpack(random.normal(0, 0.7, 3 + 6 * 6))
    still, turned, stretched = (
        model.likelihood(p._replace(points=p.points @ change))[0]
        for change in (np.eye(2), np.array([[0.6, -0.8], [0.8, 0.6]]), np.diag([1, 2]))
    )
    assert turned == pytest.approx(still, abs=1e-9)
    assert abs(stretched - still) > 0.1


def test_one_spatial_layer_beats_its_twin_on_a_cline(cline):
    found = admixk.construct(cline, 2, folds=3, samples=20)
    scores = dict(found.comparison.filter(k=1)["model", "score"].rows())
    assert scores["spatial"] > scores["non-spatial"] + 20
    assert (found.supported, found.spatial) == (1, True)
    assert found.layers.group_by("model", "k").sum()["contribution"].to_list() == pytest.approx([1] * 4)
    totals = found.ancestry.group_by("model", "k", "sample").agg(pl.sum("proportion"))
    assert totals["proportion"].to_list() == pytest.approx([1] * 80)


def test_three_islands_are_three_layers():
    g = simulate.islands(90, 1000, 3)
    found = admixk.construct(g, 4, folds=3, samples=12)
    assert (found.supported, found.spatial) == (3, False)
    assert found.notes == ["It pooled the individuals into 12 samples."]
    main = found.ancestry.filter(pl.col("proportion") > 0.5, model="non-spatial", k=3)
    homes = found.members.join(main, on="sample").join(g.individuals, on="individual")
    assert homes.group_by("population", "layer").len()["len"].to_list() == [30] * 3
    assert homes["layer"].n_unique() == 3


def test_spacemix_orders_a_cline_without_coordinates(worlds):
    found = admixk.spacemix(Genotypes.from_array(worlds["cline"]["geno"]), samples=15)
    points = found.positions["geogenetic_x", "geogenetic_y"].to_numpy()[found.members["sample"] - 1]
    axes = np.linalg.svd(points, full_matrices=False)[0]
    assert abs(spearmanr(axes[:, 0], worlds["cline"]["pos"]).statistic) > 0.95


def test_held_positions_stay_at_their_places_with_admixture():
    found = admixk.spacemix(simulate.islands(30), positions=False, admixture=True, samples=6).positions
    assert found["geogenetic_x", "geogenetic_y"].to_numpy() == pytest.approx(found["x", "y"].to_numpy())
    assert found["admixture"].is_between(0, 0.1).all()


@pytest.mark.parametrize("function", [admixk.construct, admixk.spacemix, admixk.isolation_by_distance])
def test_anything_but_genotypes_is_refused(function):
    with pytest.raises(AdmixkError, match="Genotypes are needed"):
        function("a.vcf")


@pytest.mark.parametrize(
    ("function", "x", "options", "message"),
    [
        (admixk.construct, None, {}, "needs longitude and latitude"),
        (admixk.construct, [1] * 12, {}, "the same for every individual"),
        (admixk.construct, [1, 2] * 6, {}, "three or more places"),
        (admixk.construct, range(12), {}, "more varying loci than samples"),
        (admixk.construct, range(12), {"k": 0}, "k must be"),
        (admixk.isolation_by_distance, None, {}, "needs longitude and latitude"),
        (admixk.spacemix, None, {"positions": False}, "must be estimated"),
        (admixk.spacemix, None, {"admixture": "no"}, "True or False"),
    ],
)
def test_impossible_models_are_refused(small, function, x, options, message):
    g = Genotypes.from_array(small.to_array()[:12, :10], samples=x and pl.DataFrame({"x": x}))
    with pytest.raises(AdmixkError, match=message):
        function(g, **options)
