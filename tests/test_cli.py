import pytest

import admixk


def test_simulate_then_sweep(cli, tmp_path):
    assert cli("simulate", "discrete", "-o", tmp_path / "s", "-k", 3, "--loci", 600)[0] == 0
    status, out, err = cli("sweep", tmp_path / "s.bed", "-k", "1-4", "-o", tmp_path / "out")
    assert status == 0
    assert "Recommended K = 3" in out
    assert all(word in out for word in ("CV error", "delta_k", "elbow", "aic", "bic"))
    assert "40/40 runs" in err
    assert admixk.load(tmp_path / "out").recommended_k == 3


def test_fit_matches_the_python_call(cli, bed, small, tmp_path):
    status, out, _ = cli("fit", bed, "-k", 2, "-o", tmp_path / "out")
    assert status == 0
    assert f"{admixk.fit(small, 2).log_likelihood:.2f}" in out
    assert (tmp_path / "out/small.2.Q").exists()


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


def test_an_unusable_output_folder_is_refused_before_any_run(cli, bed):
    status, _, err = cli("sweep", bed, "-o", bed / "out")
    assert status == 1
    assert "/80 runs" not in err
    assert "small.bed" in err.splitlines()[-1]
