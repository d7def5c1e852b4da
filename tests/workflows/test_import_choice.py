"""The K that an import recommends, where Evanno's ΔK alone would mislead."""

import pytest

from admixk import import_runs
from other_programs import admixture, structure, write

RISES_TO_3 = {1: -1200, 2: -1080, 3: -960, 4: -965, 5: -975, 6: -990, 7: -1000}


def pairs(*ks):
    return {k: (RISES_TO_3[k] - 1, RISES_TO_3[k] + 1) for k in ks}


CURVES = {
    "gap after the bend": (pairs(1, 2, 3, 5), None, "gap at K = 4"),
    "gap at the bend": (pairs(1, 2, 4, 5, 6), None, "gap at K = 3"),
    "gap before the bend": (pairs(1, 3, 4, 5), None, "gap at K = 2"),
    "only gaps": (pairs(1, 3, 5), None, "gap at K = 2 and 4"),
    "gap on the plateau": (pairs(1, 2, 3, 4, 5, 7), 3, "peaks there"),
    "gap among poor runs": (
        pairs(1, 2, 3, 4) | {5: (-980, -1100), 6: (-1100, -1900), 8: (-999, -1001)},
        3,
        "peaks there",
    ),
    "unreadable values": (pairs(1, 2, 3, 5) | {4: ("nan", "nan")}, None, "gap at K = 4"),
    "single run at the bend": (pairs(1, 2, 4, 5) | {3: (-960,)}, None, "may be 3"),
    "single run elsewhere": (pairs(1, 3, 4, 5) | {2: (-1080,)}, 3, "peaks there"),
    "range starts at the top": (pairs(3, 4, 5, 6), 3, "bottom of the range"),
    "tie within noise": ({1: (-1200, -1201), 2: (-1190, -1202), 3: (-1230, -1231)}, 1, "noise"),
    "trivial gain": ({1: (-1200, -1200.1), 2: (-1199, -1199.1), 3: (-1230, -1231)}, 1, "noise"),
    "small but clear gain": ({1: (-1200, -1201), 2: (-1192, -1193), 3: (-1230, -1231)}, 2, "peaks there"),
    "single runs": ({1: (-1200,), 2: (-1210,)}, 1, "noise"),
    "stuck chains": ({1: (-1200, -1201), 2: (-900, -901, -5000), 3: (-910, -911, -7000)}, 2, "peaks there"),
    "gap after K = 1": ({1: (-900, -901)} | pairs(4, 5, 6), None, "gap at K = 2 and 3"),
}


@pytest.mark.parametrize(("curve", "k", "words"), CURVES.values(), ids=CURVES)
def test_structure(tmp_path, curve, k, words):
    files = {f"{at}_{r}_f": structure(at, x) for at, values in curve.items() for r, x in enumerate(values)}
    result = import_runs(write(tmp_path, files))
    assert result.recommended_k == k and words in result.recommendation


def test_a_direct_criterion_names_the_gap_beside_its_pick(tmp_path):
    files = {f"{k}.log": admixture(k, -9, cv) for k, cv in ((2, 0.5), (3, 0.4), (5, 0.6))}
    result = import_runs(write(tmp_path, files))
    assert result.recommended_k == 3 and "gap at K = 4" in result.recommendation


def test_one_cv_error_is_no_comparison(tmp_path):
    files = {"2.log": admixture(2, -9, 0.5), "3.log": admixture(3, -8)}
    assert import_runs(write(tmp_path, files)).recommended_k is None


@pytest.mark.parametrize(
    ("spread", "criterion", "words"), [(0, "elbow", "no value"), (1, "delta_k", "peaks")]
)
def test_delta_k_is_named_only_where_it_has_a_value(tmp_path, spread, criterion, words):
    files = {
        f"{k}.{r}.log": admixture(k, RISES_TO_3[k] + r * spread, None) for k in range(1, 6) for r in (0, 1)
    }
    result = import_runs(write(tmp_path, {name: text.replace("43", name[2]) for name, text in files.items()}))
    assert result.choices.drop_nulls("k").select("criterion", "k").rows() == [(criterion, 3)]
    assert result.recommended_k == 3 and words in result.recommendation
    assert ("SD floored at 0.1" in result.report()) == (criterion == "delta_k")
