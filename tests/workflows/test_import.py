import gzip
import shutil

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import admixk
from admixk import AdmixkError, import_runs
from admixk.io.matrices import read_matrix
from other_programs import SAVED, N, admixture, ancestry, fastmixture, matrix, says, structure, write

LN_PD = {1: (-900, -902), 2: (-700, -704), 3: (-690, -696), 4: (-688, -698)}


@pytest.fixture
def runs(tmp_path):
    files = {f"k{k}_r{r}_f": structure(k, x) for k, pair in LN_PD.items() for r, x in enumerate(pair, 1)}
    return write(tmp_path / "runs", files)


def at(result, k):
    return result.criteria.filter(k=k).row(0, named=True)


@pytest.mark.parametrize(("name", "best"), [("harvester_example", 3), ("hgdp_rosenberg2002", 4)])
def test_evanno_tables_match_structure_harvester(data, name, best):
    result = import_runs(data / name)
    columns = "k", "starts", "mean_log_likelihood", "run_sd", "mean_gain", "second_difference", "delta_k"
    expected = np.genfromtxt(data / name / "evanno.harvester.txt")
    assert_allclose(result.criteria.select(columns).to_numpy(), expected, rtol=0, atol=1e-4)
    assert result.recommended_k == best
    if name.startswith("hgdp"):
        assert result.modes.filter(k=3).select("runs", "is_reported").rows() == [(4, True), (1, False)]
        assert result.runs.filter(k=3, mode=2)["file"].to_list() == ["structure_runs/k3_r2_f"]


def test_real_structure_oddities(data):
    bad = import_runs(data / "harvester_bad_value")
    assert all(says(bad, file.name, "-1.$") for file in (data / "harvester_bad_value").iterdir())
    assert (bad.recommended_k, list(bad.fits)) == (None, [2, 5, 6])
    priors = import_runs(data / "harvester_usepopinfo")
    assert at(priors, 2)["mean_log_likelihood"] == pytest.approx(-5422.5)
    assert_allclose(priors.fit(2).q[[0, 7]], [[1, 0], [0.75, 0.25]], atol=0.01)


def test_real_admixture_output(data):
    logs = import_runs(data / "hgdp_snp_admixture_logs")
    assert (logs.recommended_k, logs.criteria["starts"].to_list(), logs.fits) == (7, [5] * 10, {})
    pong = import_runs(data / "pong_1kg_admixtureQ", samples=data / "pong_1kg_admixtureQ/ind2pop.txt")
    assert (pong.recommended_k, list(pong.fits), len(pong.runs)) == (None, [2, 3, 4, 5, 6], 20)
    assert pong.individuals["population"][0] == "GBR"
    hapmap = import_runs(data / "hapmap3/admixture", samples=data / "hapmap3/hapmap3.fam")
    assert hapmap.criteria["cv_error"].to_list() == [0.55248, 0.48190, 0.47835, 0.48236, 0.49001]
    assert (hapmap.recommended_k, hapmap.fit(3).log_likelihood) == (3, -3799887.171935)
    assert hapmap.individuals["individual"][0].startswith("NA")


def test_evanno_by_hand(runs):
    result = import_runs(runs)
    assert result.criteria["mean_log_likelihood"].to_list() == [-901, -702, -693, -693]
    assert result.criteria["delta_k"].to_list() == pytest.approx([None, 190 / 8**0.5, 9 / 18**0.5, None])
    assert (result.recommended_k, result.notes) == (2, [])


@pytest.mark.parametrize("label", ["s{}", "", "{}", "s({})"])
@pytest.mark.parametrize("pops", [True, False])
def test_structure_columns(tmp_path, label, pops):
    text = structure(3, -5.5, label=label, pops=pops, intervals=pops)
    result = import_runs(write(tmp_path, {"a_f": text}))
    assert_allclose(result.fit(3).q, ancestry(3))
    assert result.individuals["individual"][1] == (label.format(1) or "ind2")
    assert ("population" in result.individuals) == pops
    assert result.info["input"]["n_loci"] == 30


def test_population_priors(tmp_path):
    rests = [
        "0.500 | Pop 2: 0.100 0.200 0.000  | Pop 3: 0.000 0.000 0.200  |  *",
        "1.000 | Pop 1: 0.000 0.000 0.000  | Pop 3: 0.000 0.000 0.000  |",
        "0.200 0.300 0.500",
    ]
    result = import_runs(write(tmp_path, {"a_f": structure(3, -5.5, n=3, rests=rests)}))
    assert_allclose(result.fit(3).q, [[0.75, 0.2, 0.05], [0, 1, 0], [0.2, 0.3, 0.5]])
    cut = structure(3, -5.5, n=1, rests=rests).partition("Pop 3")[0]
    assert says(import_runs(write(tmp_path, {"a_f": cut})), "a_f", "cut short")


def test_individuals_in_another_order_are_one_mode(tmp_path):
    files = {"a_f": structure(3, -5), "b_f": structure(3, -4, order=[3, 0, 1, 2, 7, 5, 6, 4])}
    result = import_runs(write(tmp_path, files | {"c_f": structure(3, -3, label="")}))
    assert result.modes["runs"].to_list() == [3]
    assert result.individuals["individual"].to_list() == [f"s{i}" for i in range(N)]


def test_gap_single_run_and_bad_value_are_named(runs):
    files = {"k6_f": structure(6, -680), "bad_f": structure(2, "-1.$"), "photo.png": b"\x89PNG\0"}
    result = import_runs(write(runs, files))
    assert says(result, "no runs at K = 5") and says(result, "single", "K = 6")
    assert says(result, "bad_f", "-1.$") and says(result, "photo.png")
    assert at(result, 2)["delta_k"] == pytest.approx(190 / 8**0.5)


@pytest.mark.parametrize(("end", "mean"), [("= -7", -702), ("s5", -704), ("Run param", -702)])
def test_cut_off_structure_file(runs, end, mean):
    text = structure(2, -708)
    result = import_runs(write(runs, {"cut_f": text[: text.index(end) + len(end)]}))
    assert says(result, "cut_f")
    assert (at(result, 2)["mean_log_likelihood"], result.modes.filter(k=2)["runs"].sum()) == (mean, 2)


@pytest.mark.parametrize(
    "text",
    [
        admixture(3, -708).partition("08.0")[0],
        admixture(3, -708).partition("Summary")[0],
        fastmixture(3, -708, 0.5).partition("Results")[0],
    ],
    ids=["in the value", "ADMIXTURE", "fastmixture"],
)
def test_cut_off_log(tmp_path, text):
    result = import_runs(write(tmp_path, {"a.log": admixture(3, -700), "K3_cut.log": text}))
    assert says(result, "K3_cut.log", "log-likelihood is missing")
    assert result.criteria["mean_log_likelihood"].to_list() == [-700]


def test_a_cut_off_table_of_fst_does_not_give_k(tmp_path):
    text = admixture(5, -700).partition("\nPop3")[0]
    assert import_runs(write(tmp_path, {"log5.out": text})).runs["k"].to_list() == [5]


def test_a_faulty_member_of_a_zip_is_called_by_its_own_name(tmp_path):
    runs = write(tmp_path / "runs", {"a.2.Q": matrix(2), "a.3.Q": matrix(3) + "0.5 0.5 0.5\n"})
    result = import_runs(shutil.make_archive(tmp_path / "all", "zip", runs))
    assert says(result, "a.3.Q: the proportions", "left out")


@pytest.mark.parametrize("lost", [12, 29, 34])
def test_cut_off_q_file(tmp_path, lost):
    result = import_runs(write(tmp_path, {"a.2.Q": matrix(2), "a.3.Q": matrix(3)[:-lost]}))
    assert says(result, "a.3.Q", "left out") and list(result.fits) == [2]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (structure(2, -1, n=9), "9 individuals"),
        (structure(2, -1, loci=31), "31 loci"),
        (structure(2, -1).replace("(3)", "(33)"), "other individuals"),
        (admixture(2, -1), "another kind of likelihood"),
    ],
    ids=["individuals", "loci", "missing calls", "program"],
)
def test_other_data_sets_are_refused_by_name(runs, text, why):
    with pytest.raises(AdmixkError, match=f"not of one data set. odd_f: {why}"):
        import_runs(write(runs, {"odd_f": text}))


def test_the_input_path_does_not_identify_the_data(runs):
    moved = structure(2, -702).replace("/data/12 loci/in.str", r"C:\other\project_data")
    assert at(import_runs(write(runs, {"moved_f": moved})), 2)["starts"] == 3


def test_zip_files_and_several_paths(runs, tmp_path):
    expected = import_runs(runs).criteria
    write(runs, {"k1_r1_f.gz": gzip.compress((runs / "k1_r1_f").read_bytes()), "__MACOSX/._a_f": b"\0"})
    (runs / "k1_r1_f").unlink()
    archive = shutil.make_archive(tmp_path / "all", "zip", runs)
    for paths in (archive, sorted(runs.glob("k*")), [runs, runs, runs / "k2_r1_f"]):
        result = import_runs(paths)
        assert result.criteria.equals(expected) and not result.notes


def test_folders_of_one_name_stay_apart(tmp_path):
    other = "".join(reversed(matrix(2).splitlines(keepends=True)))
    folders = [
        write(tmp_path / name / "out", {"x.2.Q": text, "log2.out": admixture(2, value)})
        for name, text, value in (("a", matrix(2), -5), ("b", other, -6))
    ]
    assert import_runs(folders).runs.select("log_likelihood", "mode").rows() == [(-5, 1), (-6, 2)]


def test_fastmixture_logs_find_their_q_files(tmp_path):
    files = {}
    for k, seed in ((2, 1), (2, 2), (3, 1), (3, 2)):
        files[f"x.K{k}.s{seed}.log"] = fastmixture(k, -100 / k - seed, k / 10)
        files[f"x.K{k}.s{seed}.Q"] = matrix(k)
    result = import_runs(write(tmp_path, files))
    assert result.criteria.select("starts", "cv_error").rows() == [(2, 0.2), (2, 0.3)]
    assert (result.fit(2).log_likelihood, result.info["settings"]["imported"]) == (-51, "fastmixture")


def test_a_log_without_k_takes_it_from_the_q_file_of_its_name(tmp_path):
    files = {"seed.7.log": "Loglikelihood: -5.000000\n", "seed.7.Q": matrix(3)}
    assert import_runs(write(tmp_path, files)).runs.select("k", "log_likelihood").rows() == [(3, -5)]


def test_an_absurd_score_is_left_out(runs):
    result = import_runs(write(runs, {"absurd_f": structure(2, -1e200)}))
    assert says(result, "absurd_f", "unreadable") and at(result, 2)["mean_log_likelihood"] == -702


def test_too_large_a_file_is_left_out_and_too_many_are_refused(runs, monkeypatch):
    monkeypatch.setattr("admixk.importers.files.MAX_BYTES", 50_000)
    assert says(import_runs(write(runs, {"large_f": structure(2, -5) + " " * 50_000})), "large_f", "limit")
    monkeypatch.setattr("admixk.importers.files.MAX_FILES", 5)
    with pytest.raises(AdmixkError, match="over 5 files"):
        import_runs(runs)


def test_collected_lines_do_not_hide_the_logs(tmp_path):
    files = {"cv.txt": "log2.out:CV error (K=2): 0.50000\nlog3.out:CV error (K=3): 0.40000\n"}
    assert import_runs(write(tmp_path, files)).recommended_k == 3
    for k, cv in ((2, 0.5), (3, 0.4)):
        files |= {f"log{k}.out": admixture(k, -k, cv), f"hapmap3.{k}.Q": matrix(k)}
    result = import_runs(write(tmp_path, files))
    assert (len(result.runs), result.fit(3).log_likelihood) == (2, -3)


@pytest.mark.parametrize(
    "log",
    [admixture, fastmixture, "Loglikelihood: {1}\nCV error (K={0}): {2}\n".format],
    ids=["ADMIXTURE", "fastmixture", "grep"],
)
def test_several_runs_in_one_log(tmp_path, log):
    result = import_runs(write(tmp_path, {"job.out": log(2, -20, 0.5) + log(3, -10, 0.4)}))
    assert result.runs.select("k", "log_likelihood", "cv_error").rows() == [(2, -20, 0.5), (3, -10, 0.4)]


def test_our_own_folder(small, tmp_path):
    ours = admixk.sweep(small, [1, 2, 3], starts=1, folds=2, out=tmp_path, report=False)
    result = import_runs(tmp_path)
    assert_allclose(result.criteria["cv_error"], ours.criteria["cv_error_admixture"], atol=1e-5)
    for k, fit in ours.fits.items():
        assert_allclose(result.fit(k).q, fit.q, atol=1e-5)
        assert result.fit(k).log_likelihood == pytest.approx(fit.log_likelihood_admixture)


@pytest.mark.parametrize(
    "files",
    [{"a_f": structure(2, -5, label="=1+{}")}, {"a.2.Q": matrix(2)}, {"a.log": admixture(2, -5, 0.5)}],
    ids=["STRUCTURE", "Q", "log"],
)
def test_save_and_load(tmp_path, files):
    result = import_runs(write(tmp_path, files))
    result.save(tmp_path / "out", report=False)
    loaded = admixk.load(tmp_path / "out")
    for name in ("criteria", "runs", "modes", "individuals"):
        assert getattr(loaded, name).equals(getattr(result, name))
    assert [fit.q.tolist() for fit in loaded.fits.values()] == [f.q.tolist() for f in result.fits.values()]
    # The saved copy lies among the runs, and is not one more of them.
    assert import_runs(tmp_path).runs.equals(result.runs)


def test_command_line(cli, runs, tmp_path):
    status, out, _ = cli("import", runs, "-o", tmp_path / "out")
    assert status == 0 and "Recommended K = 2" in out
    assert "STRUCTURE" in (tmp_path / "out/report.html").read_text("utf-8")
    assert pl.read_csv(tmp_path / "out/criteria.tsv", separator="\t")["run_sd"][1] == pytest.approx(8**0.5)


def test_bad_paths(tmp_path):
    write(tmp_path, {"a.zip": "no archive"})
    cases = [(tmp_path, "no output"), (tmp_path / "a.zip", "unzip"), (tmp_path / "b", "No such"), (3, "path")]
    for path, message in cases:
        with pytest.raises(AdmixkError, match=message):
            import_runs(path)


TABLES = {
    "tabs": lambda text: text.replace(" ", "\t"),
    "R": lambda text: '"V1","V2","V3"\n' + text.replace(" ", ","),
    "pandas": lambda text: "0,1,2\n" + text.replace(" ", ","),
    "semicolons": lambda text: text.replace(" ", ";").replace(".", ","),
    "title of three words": lambda text: "K = 3\n" + text,
}


@pytest.mark.parametrize("change", SAVED.values(), ids=SAVED)
def test_output_as_users_save_it(tmp_path, change):
    for text in (structure(3, -5.5), admixture(3, -5.5), fastmixture(3, -5.5, 0.4)):
        clean = import_runs(write(tmp_path, {"run": text}))
        saved = import_runs(write(tmp_path, {"run": change(text)}))
        assert saved.runs.equals(clean.runs) and saved.notes == clean.notes


@pytest.mark.parametrize("change", (SAVED | TABLES).values(), ids=SAVED | TABLES)
def test_matrices_as_users_save_them(tmp_path, change):
    assert_allclose(read_matrix(write(tmp_path, {"a.Q": change(matrix(3))}) / "a.Q"), ancestry(3))


def test_a_first_row_is_never_dropped_as_a_title(tmp_path):
    q = read_matrix(write(tmp_path, {"a.Q": "NA NA NA\n" + matrix(3)}) / "a.Q")
    assert len(q) == N + 1 and np.isnan(q[0]).all()
    for first in ("0.5 0.5\n", "0.5 x 0.5\n", "nan 0.5 0.5\n"):
        with pytest.raises(AdmixkError, match=r"a\.Q, line 1"):
            read_matrix(write(tmp_path, {"a.Q": first + matrix(3)}) / "a.Q")
