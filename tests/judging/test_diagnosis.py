"""The verdict, its evidence, and what becomes of bad coordinates."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import AdmixkError, Genotypes, simulate
from admixk.judging import diagnosis
from admixk.judging.diagnosis import draw
from admixk.output.wording import explanation

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {"starts": 1, "folds": 0, "find_relatives": False}


def diagnosed(g, k=range(1, 5), refit=False):
    return admixk.diagnose(g, admixk.sweep(g, k, **QUICK), refit=refit)


def placed(g, **columns):
    table = g.individuals.select("individual")
    return replace(g, individuals=table.with_columns(pl.Series(n, v) for n, v in columns.items()))


@pytest.fixture(scope="module")
def reference(worlds):
    genotypes = {name: Genotypes.from_array(world["geno"]) for name, world in worlds.items()}
    return {name: (g, admixk.sweep(g, range(1, 9), diagnose=True)) for name, g in genotypes.items()}


@pytest.fixture(scope="module")
def islands():
    g = simulate.islands(40, 300, 2)
    return g, admixk.sweep(g, [1, 2], **QUICK)


def test_the_reference_worlds(reference, worlds):
    assert reference["discrete"][1].diagnosis.verdict == "clusters"
    g, result = reference["cline"]
    found = admixk.diagnose(placed(g, x=worlds["cline"]["pos"]), result, refit=False)
    assert result.diagnosis.verdict == found.verdict == "cline"
    assert found.evidence["mantel"]["pearson"].item() == pytest.approx(0.8339, abs=5e-5)
    assert "mantel" not in result.diagnosis.evidence


LINE = {"n_loci": 400, "generations": 400}
WORLDS = {
    "panmixia": (lambda: simulate.islands(100, 400, 1), "unstructured"),
    "islands": (lambda: simulate.islands(120, 400, 4), "clusters"),
    "contact": (lambda: simulate.secondary_contact(120, 400), "clusters"),
    "grid": (lambda: simulate.cline(6, 4, 300, rows=6, generations=200), "cline"),
    "barrier": (lambda: simulate.cline(barrier=0.02, **LINE), "clusters_and_cline"),
    "spots": (lambda: simulate.islands(90, 400, 3, spread=0), "clusters"),
}


@pytest.mark.parametrize("name", WORLDS)
def test_each_world_gets_its_verdict(name):
    world, expected = WORLDS[name]
    found = diagnosed(world())
    assert found.verdict == expected
    assert ("the ground between them" in found.explanation) == (name == "spots")
    if name == "barrier":
        near = found.evidence["by_distance"].filter(pl.col("distance").is_between(1, 5))
        assert (near["across"] > 1.1 * near["within"]).all()


def test_a_cline_that_was_sampled_in_patches_is_not_taken_for_clusters():
    sampled = [1, 2, 3, 4, 9, 10, 11, 12, 17, 18, 19, 20]
    worlds = (simulate.cline(20, 10, sampled=sampled, seed=seed, **LINE) for seed in range(1, 11))
    verdicts = [admixk.sweep(g, 2, **QUICK).answer.verdict for g in worlds]
    assert set(verdicts) <= {"cline", "unclear"}
    assert verdicts.count("cline") >= 8


def test_the_verdict_and_its_tests_are_those_of_the_answer(reference):
    for g, result in reference.values():
        tests = [(test.name, test.value, test.mark) for test in result.answer.grounds.tests]
        for found in (result.diagnosis, admixk.diagnose(g, result, refit=False)):
            assert (found.verdict, found.explanation) == (result.answer.verdict, explanation(result))
            assert found.evidence["tests"].select("test", "value", "mark").rows() == tests


def test_a_subsample_keeps_small_groups():
    groups = np.repeat([0, 1, 2], [2000, 500, 6])
    chosen = draw(groups, 600)
    assert len(set(chosen)) == 600
    assert np.bincount(groups[chosen]).tolist() == [297, 297, 6]


def test_residuals_vanish_in_a_good_fit_and_show_a_missed_group():
    g = simulate.discrete(45, 2000, 3, admixed=0)
    first, second = np.array(np.triu_indices(45, 1)) // 15
    good, bad = (diagnosed(g, k).evidence["residuals"]["correlation"].to_numpy() for k in (3, 2))
    # Uncorrected, those within a group would average -1/14.
    assert abs(good[first == second].mean()) < 0.01
    assert abs(good[first != second].mean()) < 0.01
    assert max(bad[(first == group) & (second == group)].mean() for group in range(3)) > 0.05


def test_real_clusters_survive_refits_and_extra_ones_do_not():
    g = simulate.discrete(60, 600, 2, admixed=0)
    table = diagnosed(g, [1, 2, 4], refit=True).evidence["stability"]
    assert set(table["k", "refit"].rows()) == {
        (k, r) for k in (2, 4) for r in ("loci", "individuals", "evened")
    }
    assert table.filter(k=2, refit="individuals")["individual"].equals(g.individuals["individual"])
    assert table.filter(k=2)["stability"].min() == 1
    assert table.filter(k=4, refit="loci")["stability"].mean() < 0.7


def test_overlap_ignores_labels():
    assert diagnosis.jaccard(np.array([0, 0, 0, 1]), np.array([1, 1, 0, 0])) == pytest.approx(
        [2 / 3, 2 / 3, 1 / 4, 1 / 2]
    )


def test_evening_thins_a_dense_patch():
    x = np.concatenate([np.repeat(np.arange(15.0), 4), np.zeros(100), [np.nan]])
    kept = diagnosis._evened(x[:, None], np.random.default_rng(0))
    assert np.bincount(x[kept].astype(int)).tolist() == [4] * 15


def test_a_boundary_moves_only_if_a_larger_cluster_straddles_it(islands):
    result, homes = islands[1], {2: [0, 0, 0, 1, 1, 1], 3: [0, 0, 1, 1, 2, 2], 4: [3, 3, 2, 1, 0, 0]}
    qs = {k: np.vstack([np.eye(k)[home], np.full(k, np.nan)]) for k, home in homes.items()}
    table = diagnosis.boundaries(
        replace(result, fits={k: replace(result.fit(2), q=q) for k, q in qs.items()})
    )
    assert table.rows() == [(2, 3, pytest.approx(1 / 6)), (2, 4, 0), (3, 4, 0)]


def test_a_clines_cuts_move_and_its_gains_fade(reference):
    discrete, cline = (reference[name][1].diagnosis.evidence for name in ("discrete", "cline"))
    assert cline["boundaries"].filter(k=2, larger_k=3)["moved"].item() > 0.1
    assert discrete["curve"]["gain_over_next"][1] > 5 > cline["curve"]["gain_over_next"].max()
    assert discrete["curve"]["cv_excess"][1] == 0


RAMP = np.linspace(0, 30, 40)
FAULTS = {
    "has latitude but no longitude": {"latitude": RAMP},
    "40 of 40 individuals have none": {"x": RAMP * np.nan, "y": RAMP},
    "30 of 40 individuals have none": {"x": np.where(np.arange(40) < 10, RAMP, np.nan), "y": RAMP},
    "look swapped": {"longitude": RAMP, "latitude": RAMP - 120},
    "the same for every individual": {"longitude": 0 * RAMP + 5, "latitude": 0 * RAMP},
    "Use degrees": {"longitude": RAMP + 5e5, "latitude": RAMP + 4e6},
}


@pytest.mark.parametrize("message", FAULTS)
def test_unusable_coordinates_are_named_and_the_sweep_is_kept(islands, cli, tmp_path, message):
    g = placed(islands[0], **FAULTS[message])
    bed, *_, sheet = admixk.write_plink(replace(g, truth=None), tmp_path / "g")
    options = "-k", "1-2", "--starts", 1, "--folds", 0, "-o", tmp_path / "out"
    status, out, err = cli("sweep", bed, "--samples", sheet, *options)
    assert status == 0
    assert message in err
    assert "Verdict: clusters." in out
    result = admixk.load(tmp_path / "out")
    assert result.recommended_k == 2
    assert result.diagnosis.notes[0].startswith(
        "Coordinates can be mapped" if message.startswith("30 of") else "Coordinates were not used"
    )
    assert "mantel" not in result.diagnosis.evidence


@pytest.mark.parametrize("blank", [np.nan, np.inf, -1.7e308])
def test_a_few_without_coordinates_are_left_out_of_the_spatial_tests(islands, blank):
    g, result = islands
    x, y = g.individuals["x", "y"].to_numpy().T.copy()
    x[[0, 39]], y[0] = blank, -blank
    found = admixk.diagnose(placed(g, x=x, y=y), result, refit=False)
    assert found.verdict == "clusters"
    assert "2 individuals: ind1, ind40" in found.notes[0]
    assert (len(found.evidence["pairs"]), len(found.evidence["ordination"])) == (38 * 37 / 2, 40)


def test_x_and_y_stand_in_for_bad_degrees(islands):
    g = placed(islands[0], x=RAMP, y=RAMP, **FAULTS["Use degrees"])
    found = admixk.diagnose(g, islands[1], refit=False)
    assert found.notes[0].startswith("Longitude and latitude gave way to x and y")
    assert "mantel" in found.evidence


def test_the_place_of_an_individual_without_calls_does_not_count(islands):
    counts = islands[0].to_array()
    counts[0] = -1
    found = diagnosed(placed(Genotypes.from_array(counts), x=RAMP == 0), 2)
    assert "the same for every individual" in found.notes[0]
    assert "mantel" not in found.evidence


@pytest.mark.parametrize(
    "part", [np.s_[:11], np.s_[:, :1], np.s_[[0] * 20]], ids=["few", "one locus", "clones"]
)
def test_too_little_is_unclear(islands, part):
    found = diagnosed(Genotypes.from_array(islands[0].to_array()[part]), 2, refit=True)
    assert found.verdict == "unclear"
    assert "too little" in found.explanation


def test_two_sites_skip_the_spatial_models(islands):
    found = admixk.diagnose(placed(islands[0], x=np.arange(40) // 20), islands[1])
    assert found.verdict == "clusters"
    assert "the ground between them" in found.explanation
    assert "three or more places" in found.notes[-1]


def test_the_diagnosis_is_saved_and_loaded(islands, tmp_path):
    # The second run finds the files of the first.
    for _ in range(2):
        result = admixk.sweep(islands[0], [1, 2], diagnose=True, out=tmp_path / "a", **QUICK)
    admixk.load(tmp_path / "a").save(tmp_path / "b")
    found = result.diagnosis
    assert "conStruct supports 2 layers" in found.notes[-1]
    for folder in (tmp_path / "a", tmp_path / "b"):
        loaded = admixk.load(folder).diagnosis
        assert vars(loaded) | {"evidence": None} == vars(found) | {"evidence": None}
        assert all(loaded.evidence[name].equals(table) for name, table in found.evidence.items())
        assert {file.stem for file in (folder / "diagnosis").iterdir()} == set(found.evidence)


def test_an_interrupted_diagnosis_leaves_the_sweep(islands, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(diagnosis, "stability", interrupt)
    with pytest.raises(KeyboardInterrupt):
        admixk.sweep(islands[0], [1, 2], diagnose=True, out=tmp_path, **QUICK)
    result = admixk.load(tmp_path)
    assert (result.recommended_k, result.diagnosis) == (2, None)


def test_the_sweeps_coordinates_serve_genotypes_without_any(islands):
    assert "mantel" in admixk.diagnose(placed(islands[0]), islands[1], refit=False).evidence


def test_other_genotypes_are_refused(islands):
    g, result = islands
    for counts in (g.to_array()[::-1], g.to_array()[:, 1:], g.to_array()[1:]):
        with pytest.raises(AdmixkError, match="not the genotypes that were swept"):
            admixk.diagnose(Genotypes.from_array(counts), result)
    with pytest.raises(AdmixkError, match=r"result of admixk\.sweep"):
        admixk.diagnose(g, result.fit(2))


@pytest.mark.parametrize(
    ("genotypes", "sheet", "verdicts"),
    [
        ("poplars/poplar.bed", "poplars/poplar.coord", {"clusters_and_cline"}),
        (
            "anolis/punctatus_t70_s10_n46_filtered.recode.vcf.gz",
            "anolis/anolis_coordinates.csv",
            {"clusters_and_cline"},
        ),
        ("hgdp_rosenberg2002/diversitydata.str", None, {"clusters_and_cline"}),
    ],
)
def test_real_data(data, genotypes, sheet, verdicts):
    g = admixk.read(data / genotypes, samples=sheet and data / sheet)
    # The poplars' refits are slow, and take the same path as the lizards'.
    found = diagnosed(g, range(1, 4), refit=g.n_loci < 10_000)
    assert found.verdict in verdicts
    assert ("mantel" in found.evidence) == bool(sheet)
