"""Each constant of the answer has a world that is right with it, and wrong at another value."""

import re

import numpy as np
import pytest

import worlds
from admixk import judging
from admixk.judging.answer import clines, judge, levels
from admixk.models.pca import held_out, ordination
from judged import assess, islands, screened
from paths import ROOT
from worlds import field

# A module, a constant, its other value, and the family and seed of a world that needs it.
NEEDS = [
    (held_out, "MIN_REPLICATION", 2, "hybrid_zone", 1023),
    (held_out, "MIN_REPLICATION", 8, "balanced_tree", 1009),
    (levels, "MAIN_SHARE", 0, "continents", 1003),
    (levels, "MIN_STEP", 1, "barrier", 1016),
    (levels, "MIN_STEP", 99, "hierarchy", 1014),
    (levels, "MIN_TOLD_APART", 0, "sites_of_one_population", 1013),
    (levels, "MIN_TOLD_APART", 1, "five_loci", 1015),
    (clines, "SITE_EXTENT", 0, "species_with_clines", 1010),
    (clines, "MAX_SITES", 10, "species_with_clines", 1023),
    (clines, "MIN_Z", 0, "admixture", 1020),
    (clines, "MIN_Z", 5, "barrier", 1003),
    (clines, "NEAR_SHARE", 0, "many_small_demes", 1029),
    (clines, "MIN_PRECISION", 0, "hybrid_zone", 1029),
    (clines, "MIN_FADING", 0, "admixture", 1003),
    (clines, "MIN_SMOOTHNESS", 0, "many_small_demes", 1015),
    (clines, "MIN_UNEXPLAINED", 0.2, "line", 1007),
    (clines, "MIN_UNEXPLAINED", 2, "barrier", 1003),
    (clines, "MIN_KURTOSIS", 3, "grid", 1006),
    (clines, "MIN_KURTOSIS", 999, "faint_stocks", 1006),
    (ordination, "STRAY_SHARE", 0, "species_with_clines", 1001),
]


@pytest.mark.parametrize(
    ("module", "name", "value", "family", "seed"), NEEDS, ids=[f"{need[1]}={need[2]}" for need in NEEDS]
)
def test_a_world_needs_the_constant(monkeypatch, module, name, value, family, seed):
    world = (field if family in field.KINDS else worlds).draw(family, seed)
    judged = screened(world.g)

    def is_right():
        answer = judge(judged, world.g.individuals, is_subsampled=False).answer
        return answer.k in world.ks and answer.verdict == world.verdict

    assert is_right()
    monkeypatch.setattr(module, name, value)
    assert not is_right()


@pytest.mark.parametrize(
    ("name", "sizes", "fst", "seed"), [("STRUCTURE_COST", [60], 0.2, 4), ("CLUSTER_COST", [30] * 3, 0.4, 24)]
)
def test_ten_snps_give_too_many_clusters_without_the_cost(monkeypatch, name, sizes, fst, seed):
    x = islands(np.random.default_rng(seed), sizes, 10, fst)
    assert assess(x).answer.k == len(sizes)
    monkeypatch.setattr(levels, name, 0)
    assert assess(x).answer.k > len(sizes)


def test_ten_snps_gain_no_clusters_from_monte_carlo_error():
    assert assess(islands(np.random.default_rng(10), [30] * 3, 10, 0.4)).answer.k == 3


def test_a_gradient_within_one_of_several_species_is_shown():
    world = worlds.draw("species_with_clines", 14)
    assert assess(world.g).answer.verdict == "clusters_and_cline"


def test_the_manual_lists_every_constant_with_its_value():
    modules = (held_out, ordination, levels, clines, judging.answer)
    constants = {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if name.isupper() and isinstance(value, int | float)
    }
    # A code, and a multiple of `MIN_GROUP`.
    for name in ("NO_GROUP", "MIN_INDIVIDUALS"):
        del constants[name]
    rows = re.findall(r"`([A-Z_]+)` [|=] ([\d.]+) \|", (ROOT / "docs/answer.md").read_text("utf-8"))
    assert {name: float(value) for name, value in rows} == constants
    assert len(constants) <= 25
