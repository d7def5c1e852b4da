import html
import json
import math
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import admixk
from admixk import AdmixkError, Answer
from admixk.files import write_table
from admixk.output import wording
from admixk.output.folder.record import TABLES, plain, read_answer
from admixk.results.answer import Grounds, Test
from comparing import assert_same, plain_files
from paths import TESTS

SAVED = TESTS / "saved"


@pytest.fixture(scope="module")
def result(small):
    names = ["=1+1", "007", "NA", "a\tb", "-9", "Ωmega", *(f"s{i}" for i in range(39))]
    individuals = small.individuals.with_columns(individual=pl.Series(names))
    return admixk.sweep(replace(small, individuals=individuals), range(1, 4), starts=2)


def test_a_saved_result_loads_exactly(result, tmp_path):
    result.save(tmp_path)
    back = admixk.load(tmp_path)
    assert all(getattr(back, name).equals(getattr(result, name)) for name in TABLES)
    assert back.ancestry(3).equals(result.ancestry(3))
    assert np.array_equal(back.fit(2).p, result.fit(2).p)
    assert (back.info, back.recommended_k) == (result.info, 2)
    assert back.answer == result.answer


def test_the_plain_files_open_without_us(result, tmp_path):
    result.save(tmp_path)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "discrete.2.Q"), result.fit(2).q, atol=1e-6)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "discrete.3.P").T, result.fit(3).p, atol=1e-6)
    ids = pl.read_csv(tmp_path / "ancestry.2.tsv", separator="\t", infer_schema=False)["individual"]
    assert ids[:6].to_list() == ["'=1+1", "007", "NA", "a\tb", "-9", "Ωmega"]
    record = json.loads((tmp_path / "run.json").read_text("utf-8"))
    assert (record["format_version"], record["settings"]["seed"]) == (3, 1)
    assert record["answer"]["verdict"] == "clusters" and record["answer"]["grounds"]["n_axes"] == 1


def test_a_different_result_is_replaced_only_on_request(result, small, tmp_path):
    result.save(tmp_path)
    result.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(AdmixkError, match=r"seed 1 \(not 2\)"):
        admixk.sweep(small, range(1, 4), starts=2, seed=2, out=tmp_path, progress=pytest.fail)
    admixk.sweep(small, 2, out=tmp_path, overwrite=True)
    assert sorted(path.name for path in tmp_path.glob("*.Q")) == ["discrete.2.Q"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_only_files_that_were_written_count_as_ours(result, tmp_path):
    result.save(tmp_path, report=False)
    (tmp_path / "report.html").write_text("mine")
    result.save(tmp_path, report=False)
    with pytest.raises(AdmixkError, match=r"report\.html"):
        result.save(tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_other_peoples_files_are_not_overwritten(result, tmp_path):
    (tmp_path / "discrete.2.Q").write_text("from ADMIXTURE")
    with pytest.raises(AdmixkError, match=r"discrete\.2\.Q"):
        result.save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["discrete.2.Q"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", "{", "damaged"),
        ("run.json", '{"format_version": 99}', "Upgrade"),
        ("exact/fit.2.npz", "x", r"fit\.2\.npz"),
        ("exact/loci.parquet", "", r"loci\.parquet"),
    ],
)
def test_a_damaged_folder_is_named(result, tmp_path, name, content, message):
    result.save(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(AdmixkError, match=message):
        admixk.load(tmp_path)


@pytest.mark.parametrize("folder", sorted(SAVED.glob("*/finished")), ids=lambda folder: folder.parent.name)
def test_a_folder_of_each_format_version_opens_whole(folder, tmp_path):
    result = admixk.load(folder)
    tables = {name: getattr(result, name) for name in (*TABLES, "clusters")} | result.tables
    if folder.parent.name == "1":
        assert tables.pop("set_aside").is_empty()
    tables |= {f"diagnosis/{name}": table for name, table in result.diagnosis.evidence.items()}
    assert {"chains", "standard_errors", "diagnosis/tests"} < tables.keys()
    for name, table in tables.items():
        write_table(table, tmp_path / "table.tsv")
        ours, theirs = (
            pl.read_csv(path, separator="\t") for path in (tmp_path / "table.tsv", folder / f"{name}.tsv")
        )
        assert_frame_equal(ours, theirs)
    np.testing.assert_allclose(result.fit(2).q, np.loadtxt(folder / "tiny.2.Q"), atol=1e-6)
    np.testing.assert_allclose(result.fit(2).p.T, np.loadtxt(folder / "tiny.2.P"), atol=1e-6)
    assert (result.recommended_k, result.diagnosis.verdict, result.missing) == (2, "clusters", ())
    assert "Recommended K = 2" in result.report()

    unfinished = admixk.load(folder.with_name("unfinished"))
    assert unfinished.missing == ("k2.fold2", "tables")
    assert unfinished.ancestry(2).equals(result.ancestry(2))


def test_numbers_that_json_lacks_are_saved_as_null():
    grounds = Grounds("step", np.int64(5), 9, tests=[Test("boundary", "gap", math.nan, np.float32(2))])
    text = json.dumps(plain(Answer(2, grounds=grounds)), allow_nan=False)
    (test,) = read_answer(json.loads(text)).grounds.tests
    assert math.isnan(test.value) and test.mark == 2


def copy_of_version_2(folder, *, is_diagnosed=True, **answer):
    """The folder and its record, in which the answer and its grounds may be changed."""
    shutil.copytree(SAVED / "2/finished", folder)
    record = json.loads((folder / "run.json").read_text("utf-8"))
    record["answer"] |= answer | {"grounds": record["answer"]["grounds"] | answer.get("grounds", {})}
    if not is_diagnosed:
        del record["diagnosis"]
    (folder / "run.json").write_text(json.dumps(record))
    return folder, record


def test_a_folder_of_version_2_keeps_every_number_of_its_answer_when_it_is_written_again(tmp_path):
    match = {"column": "plate", "axis": 1, "share": 0.5, "set_aside": None}
    old, record = copy_of_version_2(tmp_path / "old", grounds={"matches": [match]})
    first = admixk.load(old)
    first.save(tmp_path / "new", report=False)
    first.save(old, report=False)
    for result in (first, admixk.load(tmp_path / "new"), admixk.load(old)):
        assert_same(result, first)
        answer = plain(result.answer)
        reachable = answer["grounds"] | result.answer.grounds.recorded
        answer["grounds"] = {name: reachable[name] for name in record["answer"]["grounds"]}
        assert answer == record["answer"]
        assert result.recommendation == record["recommendation"]
        assert result.diagnosis.explanation == record["diagnosis"]["explanation"]


@pytest.mark.parametrize("is_diagnosed", [True, False])
def test_a_folder_of_version_2_reports_and_draws_the_rule_that_it_recorded(tmp_path, is_diagnosed):
    old, record = copy_of_version_2(tmp_path / "old", is_diagnosed=is_diagnosed)
    result = admixk.load(old)
    page = html.unescape(result.report())
    for phrase in (record["recommendation"], "(probability 0.91)", "neural network", ">-1.78<"):
        assert phrase in page
    assert 'download="verdict.svg"' in page
    assert "held-out loci:" not in page and "multiple of its mark" not in page
    upper, lower = admixk.plot.verdict(result.answer).axes
    grounds = record["answer"]["grounds"]
    assert [bar.get_width() for bar in upper.patches] == list(grounds["probabilities"].values())
    assert lower.patches[-1].get_width() == grounds["statistics"][0]["weight"]


def test_a_folder_of_version_2_is_widened_unless_the_screen_now_differs(small, tmp_path):
    quick = {"starts": 1, "folds": 2, "report": False, "threads": 1}
    fresh = admixk.sweep(small, [1, 2, 3], **quick)
    admixk.sweep(small, [1, 2], out=tmp_path, **quick)
    old = json.loads((SAVED / "2/finished/run.json").read_text("utf-8"))
    record = json.loads((tmp_path / "run.json").read_text("utf-8"))
    record |= {"format_version": 2, "answer": old["answer"]}

    otherwise_screened = record | {"input": record["input"] | {"fitted_checksum": "0"}}
    (tmp_path / "run.json").write_text(json.dumps(otherwise_screened))
    with pytest.raises(AdmixkError, match=r"set aside \(by an earlier release\)"):
        admixk.sweep(small, [1, 2, 3], out=tmp_path, **quick)
    assert admixk.load(tmp_path).answer.grounds.basis == "recorded"

    (tmp_path / "run.json").write_text(json.dumps(record))
    admixk.sweep(small, [1, 2, 3], out=tmp_path, **quick)
    assert_same(admixk.load(tmp_path), fresh)


def test_an_unclear_verdict_of_version_2_claims_nothing_that_it_did_not_record(tmp_path):
    torn, _ = copy_of_version_2(tmp_path / "torn", is_diagnosed=False, verdict="unclear", probability=0.5)
    assert "probability" not in wording.explanation(admixk.load(torn))
    grounds = {"basis": "too_little", "probabilities": {}, "statistics": []}
    scant, _ = copy_of_version_2(
        tmp_path / "scant", is_diagnosed=False, verdict="unclear", probability=None, grounds=grounds
    )
    page = admixk.load(scant).report()
    assert "too few individuals" in page and "neural network" not in page


@pytest.mark.parametrize(("name", "verdict"), [("finished", "clusters"), ("undiagnosed", None)])
def test_a_folder_of_version_1_keeps_its_answer_when_it_is_written_again(tmp_path, name, verdict):
    old = shutil.copytree(SAVED / "1" / name, tmp_path / "old")
    recorded = json.loads((old / "run.json").read_text("utf-8"))["recommendation"]
    first = admixk.load(old)
    assert (first.answer, first.recommendation) == (Answer(2, verdict), recorded)
    assert first.shown_model == "maximum_likelihood"
    admixk.write_report(old)
    reported = admixk.load(old)
    first.save(tmp_path / "new")
    first.save(old)
    for result in (reported, admixk.load(tmp_path / "new"), admixk.load(old)):
        assert_same(result, first)
        assert (result.diagnosis and result.diagnosis.verdict) == verdict


def test_a_folder_of_version_1_is_projected_on_diagnosed_and_widened(tmp_path):
    g = replace(admixk.simulate.discrete(14, 60, 2, fst=0.5, admixed=0), name="tiny")
    old = shutil.copytree(SAVED / "1/undiagnosed", tmp_path / "old")
    record = json.loads((old / "run.json").read_text("utf-8"))
    (old / "run.json").write_text(json.dumps(record | {"package_version": admixk.__version__}))
    first, before = admixk.load(old), plain_files(old)
    np.testing.assert_allclose(admixk.project(g, old).q, first.fit(2).q, atol=0.05)
    assert admixk.diagnose(g, first, refit=False).verdict == admixk.sweep(g, 2, screen=False).answer.verdict
    with pytest.raises(AdmixkError, match=r"K = 1 \(left out now\)"):
        admixk.sweep(g, [2, 3], starts=1, folds=2, out=old)
    assert plain_files(old) == before
    wider = admixk.sweep(g, [1, 2, 3], starts=1, folds=2, out=old)
    assert_same(admixk.load(old), wider)
    assert wider.answer.grounds is not None
