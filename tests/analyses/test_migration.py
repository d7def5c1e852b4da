"""The migration surface: its likelihood against dense algebra, and its maps of worlds that are known."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.linalg import helmert
from support.paths import TESTS

import admixk
from admixk import AdmixkError, _core
from admixk.analyses.migration.model import Observed
from admixk.cli import main
from migration_worlds import world

QUICK = {"n_nodes": 100, "threads": 1}
WIDTH, HEIGHT = 8, 5


def laplacian_of(edges, weights):
    laplacian = np.zeros((np.max(edges) + 1,) * 2)
    laplacian[tuple(edges.T)] = laplacian[tuple(edges.T[::-1])] = -weights
    return laplacian - np.diag(laplacian.sum(axis=1))


def grid(barrier, n_loci=600, per_deme=4, seed=1, corridor=1):
    """Demes whose frequencies have the covariance of drift at equilibrium. The barrier is at x = 3.5.

    The corridor runs along y = 0.
    """
    random = np.random.default_rng(seed)
    places = np.argwhere(np.ones((WIDTH, HEIGHT))).astype(float)
    edges = np.argwhere(np.triu(np.abs(places[:, None] - places).sum(axis=2) == 1))
    weights = np.where(places[edges, 0].mean(axis=1) == 3.5, barrier, 1) * 10
    weights = np.where(places[edges, 1].mean(axis=1) == 0, corridor, 1) * weights
    rates, modes = np.linalg.eigh(laplacian_of(edges, weights))
    drift = modes[:, 1:] / np.sqrt(rates[1:]) @ random.standard_normal((len(places) - 1, n_loci))
    frequencies = np.sin(np.pi / 4 + drift / 2).repeat(per_deme, axis=0) ** 2
    return at(admixk.Genotypes.from_array(random.binomial(2, frequencies)), places.repeat(per_deme, axis=0))


def at(g, points, names=("x", "y")):
    columns = dict(zip(names, np.transpose(points).astype(float), strict=True))
    return replace(g, individuals=g.individuals.select("individual").with_columns(**columns))


def places_of(g):
    return g.individuals.select("x", "y").to_numpy().copy()


def lowest_lie_on_barrier(surface):
    lowest = surface.edges.sort("weight").head(12)
    return (((lowest["x1"] + lowest["x2"]) / 2 - 3.5).abs() < 1).all()


@pytest.fixture(scope="module")
def divided():
    return grid(0.05)


@pytest.fixture(scope="module")
def surface(divided):
    return admixk.migration(divided, **QUICK)


def test_the_objective_and_gradient_have_their_worked_values():
    covariance = [[1, 0.6, 0.3], [0.6, 0.9, 0.4], [0.3, 0.4, 1.2]]
    edges = [[0, 1], [0, 2], [1, 2], [1, 3], [2, 3]]
    model = _core.MigrationModel(edges, [0, 1, 3], [2, 4, 5], np.linalg.cholesky(covariance), 10)
    starts = [(np.array([1, 2, 0.5, 1, 3, 0.5, 0.5, 0.5, 0.5]), [])]
    (fit,) = model.fit(starts, (1, 0.5, 1, 1), None, 1)
    assert fit.objective == pytest.approx(25.092764)
    by_weights = [-1.439969, 3.749647, -18.882650, 0.493953, 7.883686]
    assert fit.gradient == pytest.approx([*by_weights, -0.721915, -0.374751, 0, -3.458108], abs=1e-6)
    assert model.fit(starts, (1, 0.5, 0, None), None, 1)[0].objective == pytest.approx(11.450683)


@pytest.mark.parametrize(("n_nodes", "reach"), [(9, 2), (30, 12), (60, 20), (60, 59)])
def test_the_banded_likelihood_equals_the_dense_one_and_its_differences(n_nodes, reach):
    random = np.random.default_rng(reach)
    pairs = combinations(range(n_nodes), 2)
    edges = np.array([(u, v) for u, v in pairs if v == u + 1 or (v - u <= reach and random.random() < 0.1)])
    sampled = random.permutation(n_nodes)[: n_nodes * 2 // 3]
    sizes = random.uniform(1, 9, len(sampled))
    root = random.normal(size=(len(sampled), len(sampled))) / 5
    values = random.lognormal(size=len(edges) + n_nodes)
    model = _core.MigrationModel(edges.tolist(), sampled.tolist(), sizes.tolist(), root, 7)

    def evaluate(values):
        return model.fit([(values, [0, 1])], (2, 0.5, 3, 0.7), None, 1)[0]

    weights, variances = np.split(values, [len(edges)])
    expected = np.linalg.pinv(laplacian_of(edges, weights), hermitian=True, rcond=1e-10)[
        np.ix_(sampled, sampled)
    ]
    expected += np.diag(variances[sampled] / sizes)
    shown = helmert(len(sampled) - 2) @ np.eye(len(sampled))[2:]
    inner = shown @ expected @ shown.T
    deviance = np.linalg.slogdet(inner)[1] + np.trace(np.linalg.solve(inner, shown @ root @ root.T @ shown.T))
    t, t_nodes = np.log(np.expm1(weights / 2)), np.log(np.expm1(variances / 0.5))
    meeting = [(e, f) for e, f in combinations(range(len(edges)), 2) if {*edges[e]} & {*edges[f]}]
    penalty = 3 * (np.diff(t[meeting]) ** 2).sum() + 0.7 * (np.diff(t_nodes[edges]) ** 2).sum()
    fit = evaluate(values)
    assert fit.objective == pytest.approx(7 * deviance + penalty / 2)

    everyone = helmert(len(sampled))
    precision = everyone.T @ np.linalg.solve(everyone @ expected @ everyone.T, everyone)
    errors = np.linalg.solve(precision[:2, :2], (precision @ root)[:2])
    assert fit.errors[:2] == pytest.approx((errors**2).sum(axis=1))

    for direction in random.normal(size=(5, len(values))) * 1e-6:
        difference = evaluate(values + direction).objective - evaluate(values - direction).objective
        assert difference / 2 == pytest.approx(fit.gradient @ direction, rel=1e-4)


@pytest.mark.parametrize(("n_alleles", "ploidy"), [(2, 2), (5, 2), (3, 4), (2, 1)])
def test_distances_are_over_the_loci_that_a_pair_shares(n_alleles, ploidy):
    random = np.random.default_rng(n_alleles)
    calls = random.integers(n_alleles, size=(300, 12, ploidy))
    calls[20:][random.random((280, 12)) < 0.4] = -1
    calls[:5] = 0
    homes = np.arange(12) // 2
    g = admixk.Genotypes.from_array(calls)
    observed = Observed.of(g.calls, homes, g.individuals["individual"], 1)

    squares, shared = np.zeros((2, 6, 6))
    for locus in calls[5:]:
        counts = (locus.reshape(6, -1, 1) == np.unique(locus[locus >= 0])).sum(axis=1)
        called = np.flatnonzero(counts.sum(axis=1))
        frequencies = counts[called] / counts[called].sum(axis=1, keepdims=True)
        differences = (frequencies[:, None] - frequencies) ** 2 / frequencies.mean(axis=0)
        squares[np.ix_(called, called)] += differences.sum(axis=2)
        shared[np.ix_(called, called)] += (counts.shape[1] - 1) * (len(called) > 1)
    assert observed.distances == pytest.approx(squares / shared)


def test_a_barrier_is_found_and_a_uniform_world_is_flat(surface):
    assert lowest_lie_on_barrier(surface)
    assert not surface.is_flat
    assert surface.r_squared > max(surface.constant_r_squared, 0.9)
    uniform = admixk.migration(grid(1), **QUICK)
    assert uniform.is_flat
    assert uniform.edges["log10_relative"].abs().max() < 0.05


def test_a_corridor_is_found():
    found = admixk.migration(grid(1, n_loci=2000, corridor=20), **QUICK)
    assert not found.is_flat
    assert found.edges.sort("weight").tail(12)["y1"].median() < 1


def test_a_surface_is_drawn_from_two_standard_errors():
    uniform = admixk.migration(world("uniform", is_clumped=True, seed=116).g, threads=1)
    assert 1.5 < uniform.error_removed / uniform.error_removed_se < 2
    assert uniform.is_flat
    g = admixk.simulate.cline(10, per_deme=6, n_loci=300, rows=6, barrier=0.1, generations=200)
    divided = admixk.migration(g, threads=1)
    assert 2 < divided.error_removed / divided.error_removed_se < 3
    assert not divided.is_flat


def test_a_young_uniform_world_is_flat():
    g = admixk.simulate.cline(10, per_deme=6, n_loci=300, rows=6, generations=200)
    assert admixk.migration(g, threads=1).is_flat


def test_a_grids_mismatch_with_a_uniform_habitat_is_not_drawn_however_many_loci_show_it():
    found = admixk.migration(grid(1, n_loci=20_000), **QUICK)
    assert found.error_removed > 0
    assert found.is_flat


def test_a_habitat_that_reaches_beyond_the_sites_is_no_pattern():
    g = world("uniform", is_clumped=True, seed=122).g
    found = admixk.migration(g, threads=1)
    assert found.is_flat
    # Given as the user's own, the same grid is the whole habitat.
    graph = found.nodes.select("x", "y").to_numpy(), found.edges.select("node1", "node2").to_numpy()
    assert not admixk.migration(g, graph=graph, threads=1).is_flat


def test_a_fit_at_the_users_smoothing_has_no_score(divided):
    assert admixk.migration(divided, smoothing=1, **QUICK).error_removed is None


def test_the_released_folders_open_and_are_drawn():
    surface = admixk.load(TESTS / "saved/analyses/migration")
    assert (surface.smoothing, surface.is_flat, surface.error_removed) == (100, True, None)
    assert len(admixk.plot.migration_fit(surface).axes) == 3
    assert "No barrier" in admixk.plot.map(surface).axes[0].get_xlabel()
    smooth = admixk.load(TESTS / "saved/analyses/tess")
    assert (smooth.q.shape, smooth.p.shape, smooth.rounds) == ((24, 2), (2, 40), 10)
    assert admixk.plot.map(smooth).axes[0].collections


@pytest.mark.parametrize("n_loci", [1, 2, 5])
def test_a_few_loci_give_a_flat_map(n_loci):
    assert admixk.migration(grid(1, n_loci), **QUICK).is_flat


def test_a_population_with_scattered_positions_stays_on_one_node():
    g = grid(1)
    scatter = np.random.default_rng(0).uniform(-0.1, 0.1, (g.n_individuals, 2))
    found = admixk.migration(at(g, places_of(g) + scatter), **QUICK)
    assert set(found.nodes["individuals"]) == {0, 4}
    assert found.is_flat


def test_the_figures_draw_on_given_axes(surface):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert admixk.plot.map(surface, ax=left) is admixk.plot.migration_fit(surface, ax=right) is figure
    assert len(left.collections[0].get_offsets()) == WIDTH * HEIGHT
    assert np.array_equal(right.child_axes[1].lines[0].get_xdata(), surface.distances["fitted"])


def test_missing_calls_do_not_mimic_migration():
    g = grid(1, n_loci=2000, per_deme=1)
    dosages = g.to_array()
    dosages[(places_of(g)[:, :1] > 3) & (np.random.default_rng(0).random(dosages.shape) < 0.6)] = -1
    dosages[0, 20:] = -1
    found = admixk.migration(at(admixk.Genotypes.from_array(dosages), places_of(g)), **QUICK)
    assert found.edges["log10_relative"].abs().max() < 0.15
    assert "leaves out 1 individual" in found.notes[0]


def test_likelihoods_show_the_barrier(divided):
    found = admixk.migration(admixk.simulate.reads(divided, depth=2), **QUICK)
    assert lowest_lie_on_barrier(found)
    assert "likeliest genotypes" in found.notes[0]


def test_neither_threads_nor_the_order_of_rows_matter(divided, surface):
    backwards = at(admixk.Genotypes.from_array(divided.to_array()[::-1]), places_of(divided)[::-1])
    assert admixk.migration(backwards, n_nodes=100, threads=3).edges.equals(surface.edges)


def test_a_given_graph_may_number_its_nodes_in_any_order(divided, surface):
    order = np.random.default_rng(0).permutation(len(surface.nodes))
    nodes = surface.nodes.select("x", "y").to_numpy()[order]
    edges = np.argsort(order)[surface.edges.select("node1", "node2").to_numpy()]
    settings = {"smoothing": surface.smoothing, "node_variances": surface.node_variances}
    found = admixk.migration(divided, graph=(nodes, edges), **settings)
    assert found.objective == pytest.approx(surface.objective)
    assert found.distances["fitted"].sum() == pytest.approx(surface.distances["fitted"].sum(), rel=1e-3)


def test_an_outline_across_the_date_line_shapes_the_grid(divided, tmp_path):
    points = places_of(divided) + np.array([177, 10])
    points[points > 180] -= 360
    g = at(divided, points, ("longitude", "latitude"))
    corners = [[176, 9], [-175, 9], [-175, 15], [-179, 15], [-179, 22], [176, 22], [176, 9]]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))
    np.savetxt(tmp_path / "a.outer", corners, header="longitude latitude", comments="")
    first, second = (
        admixk.migration(g, outline=tmp_path / name, smoothing=10, **QUICK)
        for name in ("a.geojson", "a.outer")
    )
    assert first.edges.equals(second.edges)
    features = json.loads((first.save(tmp_path / "out") / "edges.geojson").read_text())["features"]
    assert [feature["properties"]["weight"] for feature in features] == first.edges["weight"].to_list()
    north = first.nodes.filter(pl.col("y") > 17)
    assert (north["x"] % 360).is_between(175, 182).all()
    assert north["support"].max() < 0.3


@pytest.mark.parametrize(
    ("move", "options", "message"),
    [
        (lambda points: points * 0, {}, "one spot|same"),
        (lambda points: points // 4, {}, "5 or more sites .* fill 4 nodes"),
        (lambda points: points[:, [0, 0]] * [1, 2], {}, "on a line"),
        (lambda points: np.vstack([points[2:] / 1000, [[0, 99], [99, 0]]]), {}, "fill 3 nodes"),
        (np.copy, {"smoothing": 0}, "smoothing must be"),
        (np.copy, {"smoothing": []}, "empty"),
        (np.copy, {"outline": [[0, 0], [1, 0], [0, 1]]}, "outline is far from"),
        (np.copy, {"outline": [[0, 0], [1, 1], [2, 2]]}, "no area"),
        (np.copy, {"graph": ([[0, 0], [7, 0], [0, 4], [7, 4]], [[0, 1], [2, 3]])}, "in 2 pieces"),
        (np.copy, {"graph": ([[0, 0], [7, 0], [0, 4]], [[1, 2], [2, 3]])}, "from 0 to 2"),
    ],
)
def test_what_cannot_be_mapped_is_refused(divided, move, options, message):
    with pytest.raises(AdmixkError, match=message):
        admixk.migration(at(divided, move(places_of(divided))), **options)


def test_the_command_saves_what_load_gives_back(divided, surface, tmp_path, capsys):
    admixk.write_plink(divided, tmp_path / "grid.bed")
    divided.individuals.write_csv(tmp_path / "sheet.csv")
    command = f"migration {tmp_path}/grid.bed --samples {tmp_path}/sheet.csv --n-nodes 100 -o {tmp_path}/out"
    main_until_exit(command)
    assert f"removes {surface.error_removed:.0%} of the error" in " ".join(capsys.readouterr().out.split())
    loaded = admixk.load(tmp_path / "out/migration")
    assert loaded.smoothing == surface.smoothing
    assert loaded.edges["weight"].to_numpy() == pytest.approx(surface.edges["weight"].to_numpy(), rel=1e-3)
    assert not list(tmp_path.rglob("*.geojson")), "GeoJSON has no place for x and y"
    for figure, name in ((None, "map.svg"), ("fit", "fit.svg")):
        path = admixk.write_figure(tmp_path / "out", figure, format="svg")
        assert path == tmp_path / "out/migration/figures" / name
        assert ("relative to the mean" in path.read_text("utf-8")) == (figure is None)
    with pytest.raises(AdmixkError, match="no clusters to name"):
        admixk.write_figure(tmp_path / "out", names=["a", "b"])
    with pytest.raises(AdmixkError, match="already there"):
        loaded.save(tmp_path / "out")


def main_until_exit(command):
    try:
        main(command.split())
    except SystemExit as ended:
        if ended.code:
            raise


def test_the_report_of_a_gradient_has_its_surface_before_its_pies(tmp_path):
    g = grid(1, per_deme=3)
    result = admixk.sweep(g, [2], starts=1, folds=0, out=tmp_path, threads=1)
    assert result.answer.verdict == "cline"
    assert admixk.load(tmp_path).migration.edges.equals(result.migration.edges)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index('id="surface"') < page.index('id="map"')
    assert "Marcus" in page
    assert "On held-out loci" in page

    transect = admixk.sweep(at(g, places_of(g) * [1, 0]), [2], starts=1, folds=0, threads=1)
    assert transect.migration is None
    assert "There is no migration surface. The sites lie on a line" in " ".join(transect.notes)


@pytest.mark.parametrize("seed", range(3))
def test_populations_that_ignore_geography_give_a_flat_map(seed):
    """Ten microsatellites in 17 populations, some of which have drifted far more than others."""
    random = np.random.default_rng(seed)
    frequencies = [random.dirichlet(np.full(8, size), 10) for size in np.geomspace(0.5, 20, 17)]
    calls = [[random.choice(8, (12, 2), p=locus) for locus in population] for population in frequencies]
    g = admixk.Genotypes.from_array(np.concatenate(calls, axis=1))
    found = admixk.migration(at(g, random.random((17, 2)).repeat(12, axis=0)), **QUICK)
    assert found.is_flat
    assert "check the coordinates" in found.notes[0]


def test_demes_that_are_scattered_over_several_nodes_are_no_pattern():
    g = grid(1, per_deme=6)
    is_sampled = np.random.default_rng(3).random(WIDTH * HEIGHT).repeat(6) < 0.6
    points = places_of(g) + np.random.default_rng(3).uniform(-0.4, 0.4, (g.n_individuals, 2))
    g = at(admixk.Genotypes.from_array(g.to_array()[is_sampled]), points[is_sampled])
    assert admixk.migration(g, threads=1).is_flat


def test_a_thin_barrier_shows_although_it_predicts_few_sites_better():
    g = admixk.simulate.cline(10, per_deme=6, n_loci=300, rows=6, barrier=0.1, generations=200, seed=0)
    found = admixk.migration(g, threads=1)
    lowest = found.edges.sort("weight").head(20)
    assert not found.is_flat
    assert (lowest["x1"] - g.individuals["x"].mean()).abs().median() < 1
