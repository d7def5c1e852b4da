"""Criteria, on tables small enough to work out on paper."""

import math

import polars as pl
import pytest

from admixk.judging.criteria import evaluate
from admixk.judging.criteria.criterion import Evidence


def criteria(starts, errors=None):
    runs = pl.DataFrame(
        {"k": k, "log_likelihood": float(x), "log_likelihood_admixture": x - 1.0, "converged": True}
        for k, values in starts.items()
        for x in values
    )
    rows = [(k, f, x, x, True) for k, values in (errors or {}).items() for f, x in enumerate(values)]
    schema = {"k": int, "fold": int, "cv_error": float, "cv_error_admixture": float, "converged": bool}
    folds = pl.DataFrame(rows, schema=schema, orient="row")
    table, choices = evaluate(Evidence(runs, folds, 10, 20, 200, 1e-4))
    return table, {name: (k, note) for name, k, note in choices.iter_rows()}


def test_likelihood_criteria():
    table, choices = criteria({1: [-500, -500], 2: [-400, -402], 3: [-390, -396], 4: [-388, -388]})
    assert table["gain"].to_list() == [None, 100, 10, 2]
    assert table["gain_per_genotype"][1] == 0.5
    assert table["starts_at_best"].to_list() == [2, 1, 1, 2]
    assert table["second_difference"].to_list() == [None, 91, 3, None]
    assert table["delta_k"][1] == pytest.approx(91 / math.sqrt(2))
    assert table["aic"][1] == 800 + 2 * 50
    assert table["bic"][1] == pytest.approx(800 + 50 * math.log(200))
    assert [choices[name][0] for name in ("elbow", "delta_k", "aic", "bic", "cv")] == [2, 2, 2, 2, None]


def test_delta_k_is_null_with_a_reason_when_starts_agree():
    table, choices = criteria({1: [-500] * 2, 2: [-400, -400 + 1e-7], 3: [-390, -396], 4: [-388] * 2})
    assert table["delta_k"][1] is None
    assert "agree" in table["delta_k_note"][1]
    assert table["second_difference"][1] == pytest.approx(93)
    assert choices["delta_k"][0] == 2
    assert "never K = 1" in choices["delta_k"][1]


def test_the_floor_keeps_rounding_noise_from_choosing_k():
    starts = {1: [-900] * 2, 2: [-400, -400.01], 3: [-390, -390 + 1e-9], 4: [-381, -383], 5: [-375] * 2}
    assert criteria(starts)[1]["delta_k"][0] == 2


def test_delta_k_picks_nothing_if_it_has_no_value_at_any_k():
    table, choices = criteria({1: [-900] * 2, 2: [-400, -400.01], 3: [-390] * 2, 4: [-381, -389]})
    assert table["delta_k"].is_null().all()
    assert (choices["delta_k"][0], choices["elbow"][0]) == (None, 2)
    assert "agree" in choices["delta_k"][1]


def test_gaps_in_k_and_single_starts_give_nulls():
    table, choices = criteria({1: [-500], 2: [-400], 4: [-380], 5: [-370]})
    assert table["gain"].to_list() == [None, 100, None, 10]
    assert (choices["delta_k"][0], choices["elbow"][0]) == (None, None)


def test_the_paired_standard_error_removes_what_folds_share():
    starts = {1: [-3], 2: [-2], 3: [-1]}
    # K = 1 is worse in every fold, although well within the folds' own spread. K = 2 is a toss-up.
    errors = {1: [0.51, 0.71, 0.91], 2: [0.49, 0.72, 0.90], 3: [0.5, 0.7, 0.9]}
    table, choices = criteria(starts, errors)
    assert table["cv_se"][2] == pytest.approx(0.2 / math.sqrt(3))
    assert table["cv_paired_se"].to_list() == pytest.approx([0, math.sqrt(7) / 300, 0])
    assert choices["cv"][0] == 3
