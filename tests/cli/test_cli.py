import os
import subprocess
import sys
from pathlib import Path

import pytest

import admixk


def test_simulate_then_sweep(cli, tmp_path, prompt_progress):
    assert cli("simulate", "discrete", "-o", tmp_path / "s", "-k", 3, "--loci", 600)[0] == 0
    status, out, err = cli("sweep", tmp_path / "s.bed", "-k", "1-4", "-o", tmp_path / "out")
    assert status == 0
    assert "Recommended K = 3" in out
    assert all(word in out for word in ("CV error", "ΔK", "elbow", "AIC", "BIC", "Verdict: clusters."))
    # Both of its rows say that the runs agree, so it is not among the picks.
    assert out.count("runs agree") == 2 and "Evanno's ΔK" not in out
    assert "40/40 runs" in err
    assert admixk.load(tmp_path / "out").recommended_k == 3


def test_the_answer_and_then_the_report_end_the_output_in_any_locale(bed, tmp_path):
    command = [sys.executable, "-m", "admixk", "sweep", bed, "-k", "1-3", "--starts", "2", "--threads", "1"]
    printed = subprocess.run(
        [*command, "--folds", "0", "-o", "out"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=True,
    ).stdout.decode("ascii")
    before, ending = printed.rsplit("\n\n", 1)
    assert "delta K" in before
    assert ending.startswith("Recommended K = 2.")
    assert len(ending.splitlines()) <= 15
    assert ending.splitlines()[-1] == f"Saved in out. The report is {Path('out', 'report.html')}"


def test_fit_matches_the_python_call(cli, bed, small, tmp_path):
    status, out, _ = cli("fit", bed, "-k", 2, "-o", tmp_path / "out")
    assert status == 0
    assert f"{admixk.fit(small, 2).log_likelihood:.2f}" in out
    assert (tmp_path / "out/small.2.Q").exists()


def test_a_fit_computes_fst_only_to_save_it(cli, bed, tmp_path, monkeypatch):
    cli("fit", bed, "-k", 2, "-o", tmp_path / "out")
    assert admixk.load(tmp_path / "out").fst["fst"].count() == 1
    monkeypatch.setattr("admixk.results.clusters.fst", pytest.fail)
    assert cli("fit", bed, "-k", 2)[0] == 0


def test_capped_runs_show(cli, bed):
    _, out, err = cli("sweep", bed, "-k", "2,3", "--iterations", 2)
    assert "10 capped" in out
    assert "unconverged" in err
    assert "NOT converged" in cli("fit", bed, "-k", 3, "--iterations", 2)[1]


def test_simulate_keeps_existing_files(cli, tmp_path):
    arguments = "simulate", "cline", "-o", tmp_path / "c", "--generations", 5
    assert [cli(*arguments)[0], cli(*arguments)[0], cli(*arguments, "--overwrite")[0]] == [0, 1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-k", "6-1"], "not a list of numbers"),
        (["-k", "two"], "not a list of numbers"),
        (["-k", "0-3"], "K must be"),
        (["-k", "1-999999999"], "impossible"),
        (["--folds", "1"], "2 or more"),
        (["--starts", "many"], "many"),
    ],
)
def test_bad_input_gets_one_message(cli, bed, arguments, message):
    status, out, err = cli("sweep", bed, *arguments)
    assert status != 0
    assert out == ""
    assert message in err


def test_an_unusable_output_folder_is_refused_before_any_run(cli, bed, prompt_progress):
    status, _, err = cli("sweep", bed, "-o", bed / "out")
    assert status == 1
    assert "/80 runs" not in err
    assert "small.bed" in err.splitlines()[-1]


def test_a_fit_does_not_put_a_sweeps_answer_out_of_its_folder(bed, cli, tmp_path):
    cli("sweep", bed, "-k", 2, "--starts", 1, "--folds", 0, "--no-diagnose", "-o", tmp_path / "out")
    status, _, err = cli("fit", bed, "-k", 2, "-o", tmp_path / "out")
    assert status == 1 and "a sweep's answer" in err
    assert admixk.load(tmp_path / "out").answer.verdict == "clusters"


def test_a_projection_says_if_the_reference_lacks_its_supported_k(bed, cli, tmp_path):
    cli("sweep", bed, "-k", "3-4", "--starts", 1, "--folds", 0, "--no-diagnose", "-o", tmp_path / "out")
    assert "support K = 2" in cli("project", bed, tmp_path / "out")[2]
    assert "support K = 2" not in cli("project", bed, tmp_path / "out", "-k", 3)[2]
