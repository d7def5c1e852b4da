import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import admixk
from admixk import AdmixkError
from admixk.folder.record import TABLES
from admixk.writing import write_table

SAVED = Path(__file__).parent / "saved"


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


def test_the_plain_files_open_without_us(result, tmp_path):
    result.save(tmp_path)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "discrete.2.Q"), result.fit(2).q, atol=1e-6)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "discrete.3.P").T, result.fit(3).p, atol=1e-6)
    ids = pl.read_csv(tmp_path / "ancestry.2.tsv", separator="\t", infer_schema=False)["individual"]
    assert ids[:6].to_list() == ["'=1+1", "007", "NA", "a\tb", "-9", "Ωmega"]
    record = json.loads((tmp_path / "run.json").read_text("utf-8"))
    assert (record["format_version"], record["settings"]["seed"]) == (1, 1)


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
    tables = {name: getattr(result, name) for name in (*TABLES, "clusters", "fst")} | result.tables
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
