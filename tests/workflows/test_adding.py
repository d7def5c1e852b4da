"""Fits and sweeps at other K add to a folder."""

import shutil

import numpy as np
import pytest

import admixk
from admixk import AdmixkError
from admixk.workflows.sweep import fit_only
from comparing import assert_same

QUICK = {"starts": 1, "folds": 2, "threads": 1, "report": False}


@pytest.mark.parametrize("extra", [[], ["--overwrite"], ["--bootstrap", 3]])
def test_fits_in_a_loop_share_a_folder(cli, bed, small, tmp_path, extra):
    out = tmp_path / "out"
    assert cli("fit", bed, "-k", 2, "-o", out, *extra)[0] == 0
    first = {path: path.read_bytes() for path in out.glob("*.2.*")}
    for k in (4, 3, 2):
        status, printed, _ = cli("fit", bed, "-k", k, "-o", out, *extra)
        assert status == 0 and printed.startswith(f"K = {k}:") and printed.count("K =") == 1
    assert {path: path.read_bytes() for path in first} == first
    result = admixk.load(out)
    assert list(result.fits) == [2, 3, 4] and not result.missing
    assert result.recommended_k is None and "one by one" in result.recommendation
    assert "with -k" in cli("project", bed, out)[2] and cli("project", bed, out, "-k", 3)[0] == 0
    assert cli("report", out)[0] == 0
    for k in result.fits:
        assert result.fit(k).log_likelihood == admixk.fit(small, k).log_likelihood
        for suffix in ("Q", "Q_se") if "--bootstrap" in extra else ("Q",):
            assert np.loadtxt(out / f"small.{k}.{suffix}").shape == (45, k)


def test_an_earlier_fit_is_made_again_if_its_run_was_deleted(small, tmp_path):
    first = fit_only(small, 2, out=tmp_path)
    shutil.rmtree(tmp_path / "exact/parts")
    np.testing.assert_array_equal(fit_only(small, 3, out=tmp_path).fit(2).q, first.fit(2).q)


def test_sweeps_over_other_ranges_add_up_and_can_be_repeated(small, tmp_path):
    whole = admixk.sweep(small, [1, 2, 3], **QUICK)
    admixk.sweep(small, [1, 2], out=tmp_path, **QUICK)
    for k in (3, 3, [1, 2]):
        assert_same(admixk.sweep(small, k, out=tmp_path, **QUICK), whole)
    assert_same(admixk.load(tmp_path), whole)
    assert list(admixk.sweep(small, [2, 3], out=tmp_path, overwrite=True, **QUICK).fits) == [2, 3]
    with pytest.raises(AdmixkError, match=r"K = 3 \(left out now\)"):
        admixk.sweep(small, 2, out=tmp_path, **QUICK)


def test_other_data_or_settings_do_not_add(small, tmp_path):
    fit_only(small, 2, out=tmp_path)
    with pytest.raises(AdmixkError, match=r"a result with seed 1 \(not 2\)\."):
        fit_only(small, 3, out=tmp_path, seed=2)
    with pytest.raises(AdmixkError, match="other genotypes"):
        fit_only(admixk.qc(small, min_maf=0.2), 3, out=tmp_path)
    assert list(admixk.load(tmp_path).fits) == [2]
    assert list(fit_only(small, 3, out=tmp_path, seed=2, overwrite=True).fits) == [3]


def test_a_sweep_adds_to_fits_but_no_fit_to_a_sweep(small, tmp_path):
    fit_only(small, 4, out=tmp_path)
    result = admixk.sweep(small, [1, 2], out=tmp_path, **QUICK)
    assert list(result.fits) == [1, 2, 4]
    with pytest.raises(AdmixkError, match="a sweep's answer"):
        fit_only(small, 3, out=tmp_path)
    assert_same(admixk.load(tmp_path), result)
