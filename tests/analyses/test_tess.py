"""`tess` against a dense NumPy twin, TESS3's own values, and simulations."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import false_discovery_control
from support.paths import DATA

import admixk
from admixk import AdmixkError, _core, simulate
from admixk.analyses.tess import model
from admixk.cli import main
from admixk.geo.land import is_land
from admixk.models.folds import lay_out


def placed(g, points, names=("x", "y")):
    table = g.individuals.select("individual").hstack(
        pl.DataFrame(np.array(points, float), names, orient="row")
    )
    return replace(g, individuals=table)


def error(q, truth):
    return np.sqrt(np.mean((q[:, _core.best_match(truth, q)] - truth) ** 2))


def random_calls(kind, n=37, n_loci=300):
    """Calls of that kind without any structure, a tenth of them missing."""
    random = np.random.default_rng(3)
    ploidies = np.resize({"haploid": [1], "tetraploid": [4], "mixed": [1, 2, 3]}.get(kind, [2]), n)
    copies = random.integers(0, 2, (n, n_loci, ploidies.max()))
    if kind == "microsatellites":
        copies[:, ::3] = random.integers(0, 11, copies[:, ::3].shape)
    copies[random.random((n, n_loci)) < 0.1] = -1
    return admixk.Genotypes.from_array(
        np.where(np.arange(ploidies.max()) < ploidies[:, None, None], copies, -2).transpose(1, 0, 2)
    )


def dense(g, by_genotype, hidden=None):
    """Each locus's columns of X, with NaN for a missing call."""
    blocks = []
    for locus in range(g.n_loci):
        counts = g.calls.allele_counts(locus, locus + 1).T.astype(float)
        ploidy = counts.sum(axis=1, keepdims=True)
        block = counts / np.maximum(ploidy, 1)
        if by_genotype and counts.shape[1] == 2 and len(set(ploidy[ploidy > 0])) == 1:
            block = (counts[:, 1:] == np.arange(ploidy.max() + 1)).astype(float)
        block[ploidy[:, 0] == 0] = np.nan
        if hidden is not None:
            block[hidden[:, locus]] = np.nan
        blocks.append(block)
    return blocks


def filled(blocks):
    return [np.where(np.isnan(block), np.nanmean(block, axis=0), block) for block in blocks]


def frequencies(blocks, q):
    floored = [np.maximum(np.linalg.pinv(q) @ block, 1e-5) for block in filled(blocks)]
    return [block / block.sum(axis=1, keepdims=True) for block in floored]


KINDS = ["diploid", "haploid", "tetraploid", "mixed", "microsatellites"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_published_fit_is_that_of_a_dense_twin(kind):
    random = np.random.default_rng(1)
    points = random.normal(size=(15, 2))[np.arange(37) % 15] ** 3
    points[4] = np.nan
    g = placed(random_calls(kind), points)
    q = random.dirichlet(np.ones(3), 37)
    found = admixk.tess(g, 3, smoothing=0.5, init=q)

    distances = cdist(points, points)
    weights = np.nan_to_num(np.exp(-((distances / (0.05 * np.nanmean(distances))) ** 2)))
    values, vectors = np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights)
    blocks = dense(g, by_genotype=True)
    x = np.hstack(filled(blocks))
    penalty = 0.5 * x.shape[1] / (3 * values.max())
    found_after = min(found.rounds, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model, "MAX_ROUNDS", found_after)
        found = admixk.tess(g, 3, smoothing=0.5, init=q)
    for _ in range(found_after):
        big_g = np.hstack(frequencies(blocks, q))
        rows = zip(vectors.T @ x @ big_g.T, values, strict=True)
        q = vectors @ [
            np.linalg.solve(big_g @ big_g.T + penalty * value * np.eye(3), row) for row, value in rows
        ]
        q = q.clip(min=1e-5) / q.clip(min=1e-5).sum(axis=1, keepdims=True)
    assert found.q == pytest.approx(q, abs=1e-4)
    assert found.residual == pytest.approx(np.sqrt(np.mean((x - q @ big_g) ** 2)), abs=1e-6)
    assert "from the genotypes alone" in found.notes[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("by_genotype", [False, True])
def test_passes_see_no_hidden_call_on_any_instruction_set(kind, by_genotype, monkeypatch):
    g = random_calls(kind, n_loci=270)
    folds = lay_out(g, 5, "entries", 1).folds()
    hidden = folds.numbers() == 2
    q = np.random.default_rng(2).dirichlet(np.ones(6), 37)
    visible = dense(g, by_genotype, hidden)
    x = np.hstack(filled(visible))
    means = x.mean(axis=0)
    covariance = (x - means) / (means + 0.05) @ (x - means).T
    big_g = frequencies(visible, q)
    losses = np.column_stack(
        [-(x * np.log(q @ p)).sum(axis=1) for x, p in zip(dense(g, by_genotype), big_g, strict=True)]
    )
    for name in _core.instruction_sets():
        monkeypatch.setenv("ADMIXK_INSTRUCTION_SET", name)
        data = _core.LeastSquares(g.calls, by_genotype, (folds, 2), 1)
        assert data.covariance_times(q) == pytest.approx(covariance @ q, abs=2e-3)
        assert data.totals()[:, 2] == pytest.approx(covariance.diagonal(), rel=1e-5)
        loss, count = data.score(np.linalg.pinv(q).T, q).T
        assert loss == pytest.approx(np.nansum(losses * hidden, axis=1), rel=1e-4)
        assert count.tolist() == (hidden & np.isfinite(losses)).sum(axis=1).tolist()
        if not by_genotype:
            assert data.frequencies(np.linalg.pinv(q).T) == pytest.approx(np.hstack(big_g), abs=1e-5)


@pytest.mark.skipif(not (DATA / "tess3").exists(), reason="needs the real data")
def test_the_values_of_tess3r():
    g = admixk.read(DATA / "tess3/arabidopsis.geno.gz", ploidy=1)
    g = placed(g, np.loadtxt(DATA / "tess3/arabidopsis.coord"), ("longitude", "latitude"))
    found = admixk.tess(g, 3, smoothing=1, planar=True, init=0.1 + 0.7 * np.eye(3)[np.arange(170) % 3])
    assert found.rounds == 13
    assert [found.residual, *found.q[0]] == pytest.approx([0.387904, 0.206144, 0.772298, 0.021558], abs=1e-6)
    scan = found.outliers(keep_fixed=True)
    assert scan.inflation == pytest.approx(17.0299, abs=1e-4)
    assert (scan.loci["p_value"].arg_min() + 1, (scan.loci["q_value"] < 1e-4).sum()) == (8529, 398)
    kriged = found.predict([[10, 50], [20, 60]], range=10, nugget=0.1)
    assert kriged[:, 0] == pytest.approx([0.039870, 0.663587], abs=1e-6)
    errors = admixk.tess(g, range(1, 5), smoothing=1, planar=True).cross_validation["cv_error"]
    # These come from other hidden calls and starts. Ours vary by 0.003 among seeds, and are lower at K = 2.
    assert errors.to_list() == pytest.approx([0.504, 0.495, 0.476, 0.467], abs=0.005)


@pytest.mark.parametrize("seed", [21, 22])
@pytest.mark.parametrize(
    "world",
    [
        lambda seed: simulate.secondary_contact(150, 600, fst=0.015, seed=seed),
        lambda seed: simulate.islands(150, 600, 3, fst=0.015, missing=0.2, seed=seed),
        lambda seed: simulate.islands(150, 20, 3, fst=0.03, n_alleles=8, seed=seed),
    ],
)
def test_weak_structure_is_found_better_than_by_fit(world, seed):
    g = world(seed)
    k = g.truth.q.shape[1]
    assert error(admixk.tess(g, k).q, g.truth.q) < 0.8 * error(admixk.fit(g, k).q, g.truth.q)


def test_clear_migrants_and_unplaced_individuals_keep_their_ancestry():
    g = simulate.islands(90, 1500, 3, fst=0.1)
    points = g.individuals.select("x", "y").to_numpy().copy()
    points[0] = points[-1]
    points[1] = np.nan
    found = admixk.tess(placed(g, points), 3)
    assert found.q[:2, found.q[5].argmax()].min() > 0.85


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_noise_makes_no_pattern(seed):
    g = placed(simulate.discrete(150, 800, 1), np.random.default_rng(seed).random((150, 2)))
    found = admixk.tess(g, 3)
    assert found.q.std(axis=0).max() < 0.05
    assert "no structure" in found.notes[0]
    assert admixk.tess(g, range(1, 4)).k == 1


def test_cross_validation_finds_k_with_the_same_bits_on_any_threads():
    g = simulate.islands(300, 4000, 3, fst=0.02)
    one, three = (admixk.tess(g, range(2, 6), threads=threads) for threads in (1, 3))
    assert one.k == 3
    assert one.cross_validation.equals(three.cross_validation)
    assert np.array_equal(one.q, three.q)
    assert pytest.approx(g.truth.p.T[:, _core.best_match(one.q, g.truth.q)], abs=0.25) == one.p.T


def test_the_scan_finds_a_planted_locus():
    g = simulate.islands(120, 500, 2, fst=0.03)
    dosages = g.to_array()
    dosages[:, 7] = 2 * g.truth.q[:, 0]
    dosages[:, 8] = 0
    loci = admixk.tess(replace(g, calls=admixk.Genotypes.from_array(dosages).calls), 2).outliers().loci
    assert (loci["q_value"] < 0.01).arg_true().to_list() == [7]
    assert loci["fst"][8] is None
    tested = loci.drop_nulls("fst")
    assert tested["q_value"].to_numpy() == pytest.approx(false_discovery_control(tested["p_value"]))


def test_kriging_by_site_is_kriging_by_individual():
    points = np.random.default_rng(1).random((20, 2))[np.arange(90) % 20]
    found = admixk.tess(placed(simulate.islands(90), points), 3)
    trend = np.column_stack([np.ones(90), points])
    system = np.block(
        [[np.exp(-cdist(points, points) / 0.3) + 0.2 * np.eye(90), trend], [trend.T, np.zeros((3, 3))]]
    )
    at = np.array([[0.2, 0.7], [1.5, -1]])
    terms = np.column_stack([np.exp(-cdist(at, points) / 0.3), np.ones(2), at])
    expected = terms @ np.linalg.solve(system, np.vstack([found.q, np.zeros((3, 3))]))
    assert found.predict(at, range=0.3, nugget=0.2, clip=False) == pytest.approx(expected)


@pytest.mark.parametrize("x", [np.arange(60) // 30, np.arange(60) // 6])
def test_two_sites_and_a_transect_have_a_surface(x):
    g = placed(simulate.islands(60, 200, 2), np.column_stack([x, 2 * x]))
    cells = admixk.tess(g, 2).surface(cells=40).cells.sort("x")
    assert abs(cells["cluster_1"][0] - cells["cluster_1"][-1]) > 0.8
    assert (cells["y"] - 2 * cells["x"]).abs().max() < 0.5 * x.max()


def test_the_sea_is_masked_unless_the_sites_are_in_it():
    g = simulate.islands(60)
    points = g.individuals.select("x", "y").to_numpy()
    for centre, is_marine in [((2, 46), False), ((180, -17), True)]:
        surface = admixk.tess(placed(g, centre + 4 * points, ("longitude", "latitude")), 3).surface(cells=60)
        assert (surface.on_land is None) == is_marine
        assert is_land(surface.cells[:, :2].to_numpy()).all() != is_marine
        assert surface.cells[:, 2:].sum_horizontal().to_numpy() == pytest.approx(1)


def test_likelihoods_and_individuals_without_calls():
    g = simulate.islands(60, 400)
    dosages = g.to_array()
    triples = np.where(dosages[..., None] == np.arange(3), 0.9, 0.05)
    triples[3] = 1 / 3
    # Likelihoods that claim errors which never happen make everybody look related.
    g = replace(g, calls=admixk.Genotypes.from_array(triples, likelihoods=True).calls)
    found = admixk.tess(g, 3, screen=False)
    assert np.isnan(found.q).any(axis=1).nonzero()[0].tolist() == [3]
    assert error(np.delete(found.q, 3, 0), np.delete(g.truth.q, 3, 0)) < 0.08
    assert "likeliest" in found.notes[0]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda g: simulate.discrete(30), {}, "needs longitude and latitude"),
        (lambda g: placed(g, np.ones((30, 2))), {}, "same for every individual"),
        (lambda g: g, {"k": 31}, "K = 31 is impossible"),
        (lambda g: g, {"k": []}, "k is empty"),
        (lambda g: g, {"k": "3"}, "whole number"),
        (lambda g: g, {"k": 2, "init": np.ones((30, 2))}, "given smoothing"),
        (lambda g: g, {"k": 2, "smoothing": 1, "init": np.ones((3, 2))}, "of shape"),
    ],
)
def test_bad_input_is_explained(change, options, message):
    with pytest.raises(AdmixkError, match=message):
        admixk.tess(change(simulate.islands(30)), **options)


def test_the_command_joins_a_sweep_and_takes_its_colours(tmp_path, capsys):
    g = simulate.islands(60, 300, weights=[1, 2, 3])
    admixk.write_plink(g, tmp_path / "g.bed")
    g.individuals.select("individual", longitude=pl.col("x") + 20, latitude="y").write_csv(
        tmp_path / "sheet.csv"
    )
    out = tmp_path / "out"
    admixk.sweep(g, [3], starts=1, folds=0, screen=False).save(out, report=False)
    admixk.style_clusters(out, 3, names=["a", "$b_{$", "c"])
    command = [
        "tess",
        str(tmp_path / "g.bed"),
        "--samples",
        str(tmp_path / "sheet.csv"),
        "-k",
        "2-4",
        "-o",
        str(out),
    ]
    main(command)
    assert "K = 3" in capsys.readouterr().out
    found = admixk.load(out / "tess")
    assert np.abs(found.q - admixk.load(out).fit(3).q).mean() < 0.1
    assert found.ancestry()["cluster_name"][1] == "$b_{$"
    assert len(found.outliers().loci) == 300
    zones = json.loads((out / "tess/surface.geojson").read_text())["features"]
    assert {zone["properties"]["colour"] for zone in zones} == {
        admixk.plot.colour(cluster) for cluster in (1, 2, 3)
    }
    with pytest.raises(SystemExit, match="already there"):
        main(command)
