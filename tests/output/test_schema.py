"""Every `run.json` that admixk writes follows its schema, which refuses what admixk would not write."""

import json
import shutil
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator

import admixk
from admixk.output.folder.record import Record
from paths import TESTS

SCHEMA = json.loads(files("admixk.output.folder").joinpath("run.schema.json").read_text("utf-8"))
VALIDATOR = Draft202012Validator(SCHEMA)
QUICK = {"starts": 1, "folds": 2, "report": False}


def record_in(folder):
    return json.loads((folder / "run.json").read_text("utf-8"))


@pytest.fixture
def written(monkeypatch):
    """Each state of each record, from the first that a sweep writes to the last."""
    states, write = [], Record.write

    def keeping(record, folder):
        write(record, folder)
        states.append(record_in(folder))

    monkeypatch.setattr(Record, "write", keeping)
    return states


def test_the_schema_is_one():
    Draft202012Validator.check_schema(SCHEMA)


def test_every_state_of_every_kind_of_folder_follows_it(small, written, tmp_path, cli):
    g = admixk.qc(small, remove=["ind2"], min_maf=0.1)
    admixk.sweep(g, [1, 2], out=tmp_path / "sweep", **QUICK)
    admixk.sweep(g, [1, 2, 3], out=tmp_path / "sweep", diagnose=True, bootstrap=2, **QUICK)
    admixk.sweep(g, 2, out=tmp_path / "sweep", overwrite=True, inbreeding=True, sweeps=40, **QUICK)
    admixk.sweep(g, supervised="population", out=tmp_path / "supervised", **QUICK)
    admixk.sweep(admixk.simulate.cline(), [1, 2], out=tmp_path / "cline", **QUICK)
    admixk.sweep(admixk.read(TESTS / "worlds/full_sibs.vcf.gz"), 1, out=tmp_path / "screened", **QUICK)
    admixk.hierarchy(g, [1, 2], depth=2, out=tmp_path / "hierarchy", **QUICK)
    admixk.import_runs(tmp_path / "cline").save(tmp_path / "imported", report=False)
    cli("fit", admixk.write_plink(small, tmp_path / "small")[0], "-k", 2, "-o", tmp_path / "fit")
    assert {("answer" in state, "unfinished" in state) for state in written} == {
        (False, True),
        (True, True),
        (True, False),
    }
    for state in written:
        VALIDATOR.validate(state)


@pytest.mark.parametrize(
    "saved", sorted(TESTS.glob("saved/*/*/run.json")), ids=lambda path: "/".join(path.parts[-3:-1])
)
def test_a_saved_record_follows_it_once_written_again(saved, tmp_path):
    shutil.copy(saved, tmp_path)
    Record.read(tmp_path).write(tmp_path)
    VALIDATOR.validate(record_in(tmp_path))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda record: record.update(extra=1),
        lambda record: record.pop("answer"),
        lambda record: record["settings"].update(new_option=1),
        lambda record: record["settings"].pop("seed"),
        lambda record: record["input"].update(n_individuals="21"),
        lambda record: record["answer"].update(verdict="perhaps"),
    ],
)
def test_it_refuses_other_keys_and_types(spoil, tmp_path):
    Record.read(TESTS / "saved/2/finished").write(tmp_path)
    record = record_in(tmp_path)
    assert VALIDATOR.is_valid(record)
    spoil(record)
    assert not VALIDATOR.is_valid(record)
