"""Large data get one fold of cross-validation, with a standard error from parts of the loci."""

import numpy as np
import pytest
from scipy.stats import binom

import admixk
from admixk import Genotypes, _core
from admixk.cli.display import show_sweep
from admixk.models.folds import is_one_fold_enough, lay_out
from admixk.models.runs import Job, Optimiser, Run

QUICK = {"starts": 1, "screen": False, "find_relatives": False, "report": False}


def test_by_default_only_the_first_of_five_folds_is_scored(tmp_path, capsys):
    g = admixk.simulate.discrete(200, 40_000, 2, fst=0.05, missing=0.02, seed=3)
    one = admixk.sweep(g, [1, 2, 3], out=tmp_path, **QUICK)
    show_sweep(admixk.load(tmp_path))
    assert "1 of 5 folds" in capsys.readouterr().out

    five = admixk.sweep(g, [1, 2, 3], folds=5, out=tmp_path, **QUICK)
    show_sweep(five)
    assert "of 5 folds" not in capsys.readouterr().out
    assert len(five.folds) == 15 and one.folds.equals(five.folds.filter(fold=1))
    assert admixk.sweep(g, [1, 2, 3], out=tmp_path, **QUICK).folds.equals(five.folds)
    # One fold's error is about the root of five times that of the mean of five.
    for column in ("cv_se", "cv_paired_se"):
        ratios = (one.criteria[column] / five.criteria[column]).drop_nans()
        assert len(ratios) >= 2 and 1 < ratios.min() <= ratios.max() < 10


@pytest.mark.parametrize(
    ("shape", "holdout", "is_enough"),
    [
        ((800, 10_000), "blocks", True),
        ((799, 10_000), "blocks", False),
        ((1000, 9000), "blocks", False),
        ((800, 10_000), "individuals", False),
    ],
)
def test_small_data_and_folds_of_individuals_get_all_five(shape, holdout, is_enough):
    assert is_one_fold_enough(Genotypes.from_array(np.ones(shape, np.int8)), holdout) == is_enough


def test_the_parts_match_numpy():
    g = admixk.simulate.discrete(40, 5000, 2, missing=0.05, seed=1)
    folds, parts = lay_out(g, 5, "blocks", 1).folds(), []
    sweep = _core.Sweep(g.calls, folds, Optimiser(precision="float64"), 1, None)
    sweep.run([Job(2, "fold", 1)], [None], lambda _, part: parts.append(part))
    run, counts = Run.of(parts[0]), g.to_array()

    scores = binom.logpmf(counts, 2, run.q.reshape(-1, 2) @ run.p.reshape(2, -1))
    is_hidden = folds.numbers() == 0
    part_of_locus = np.arange(g.n_loci) // 256 % 16
    in_parts = [(counts >= 0) & (part_of_locus == part) for part in range(16)]
    expected = [scores[chosen & ~is_hidden].mean() - scores[chosen & is_hidden].mean() for chosen in in_parts]
    assert run.optimism == pytest.approx(expected, abs=1e-9)
