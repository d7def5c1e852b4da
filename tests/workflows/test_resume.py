import json
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import admixk
import twins
from admixk import AdmixkError
from admixk.models.bootstrap import Replicates
from admixk.models.runs import Axes, Fits
from admixk.models.sampler import Chains
from admixk.work.tasks import Store
from admixk.workflows import diagnosis
from comparing import assert_kept, assert_same, plain_files, stored

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")
QUICK = {"starts": 2, "folds": 2, "report": False}
CHAINS = {"criteria": "dic", "chains": 2, "sweeps": 60}
COMMAND = [
    "sweep",
    "small.bed",
    "-k",
    "1-3",
    "--starts",
    "2",
    "--folds",
    "2",
    "--criteria",
    "dic",
    "--chains",
    "2",
    "--sweeps",
    "60",
    "--bootstrap",
    "2",
    "-o",
]
# Dies just before the first file whose name has this text is moved into place.
DIE_AT = """
import os, signal, sys
from admixk.cli import main
def die(event, arguments):
    if event == "os.rename" and sys.argv[1] in os.fspath(arguments[1]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
main(sys.argv[2:])
"""


@pytest.fixture
def computed(monkeypatch):
    """The names of the tasks that are computed from now on."""
    names = []
    for stage in (Axes, Fits, Chains, Replicates):

        def perform(self, calls, tasks, *rest, original=stage.perform):
            names.extend(task.name for task in tasks)
            original(self, calls, tasks, *rest)

        monkeypatch.setattr(stage, "perform", perform)
    return names


@pytest.fixture(scope="module")
def whole(small, tmp_path_factory):
    """A folder with the data, and in `whole` an uninterrupted sweep."""
    home = tmp_path_factory.mktemp("resume")
    admixk.write_plink(small, home / "small")
    subprocess.run(
        [sys.executable, "-m", "admixk", *COMMAND, "whole"], cwd=home, check=True, capture_output=True
    )
    return home


def stop_after(count):
    def progress(finished, total):
        if finished >= count:
            raise KeyboardInterrupt

    return progress


def interrupt(g, k, out, count=3, **settings):
    with pytest.raises(KeyboardInterrupt):
        admixk.sweep(g, k, out=out, progress=stop_after(count), **QUICK | settings)


@posix
@pytest.mark.parametrize(
    "point",
    [
        "run.json",
        "axes12.fold1",
        "k2.fold1",
        "k2.chain2",
        "replicate2",
        "exact/loci",
        "diagnosis/tests",
        "report",
    ],
)
def test_a_killed_sweep_resumes_to_the_same_bits(whole, point, tmp_path, cli, computed, monkeypatch):
    out = tmp_path / "out"
    killed = subprocess.run(
        [sys.executable, "-c", DIE_AT, point, *COMMAND, out], cwd=whole, capture_output=True
    )
    assert killed.returncode == -signal.SIGKILL
    before = stored(out)
    if point != "run.json":
        missing = admixk.load(out).missing
        runs = {name for name in stored(whole / "whole") if "axes" not in name}
        assert {*missing} & runs == runs - before.keys() and missing[-1] == "report"
    monkeypatch.chdir(whole)
    assert cli(*COMMAND, out)[0] == 0
    assert sorted(computed) == sorted(stored(whole / "whole").keys() - before.keys())
    assert_kept(before, out)
    assert plain_files(out) == plain_files(whole / "whole")
    assert_same(admixk.load(out), admixk.load(whole / "whole"))
    assert not list(out.rglob(".*"))


@posix
@pytest.mark.parametrize(("sent", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_signal_from_outside_loses_no_reported_run(sent, status, tmp_path, cli, computed):
    bed = admixk.write_plink(admixk.simulate.discrete(200, 3000, 3), tmp_path / "x")[0]
    command = ["sweep", bed, "-k", "2-6", "--starts", 2, "--folds", 2, "--no-diagnose", "--threads", 1, "-o"]
    script = (
        "import signal, admixk.cli.terminal; admixk.cli.terminal.PROGRESS_DELAY_SECONDS = 0;"
        "signal.signal(2, signal.default_int_handler); admixk.cli.main()"
    )
    arguments = [sys.executable, "-c", script, *map(str, command), tmp_path / "out"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as child:
        next(line for line in child.stderr if line.startswith("2/20"))
        child.send_signal(getattr(signal, sent))
        rest = child.stderr.read()
    assert child.returncode == status and "Traceback" not in rest
    assert sent == "SIGKILL" or "The same command resumes" in rest
    assert cli(*command, tmp_path / "out")[0] == 0
    assert 0 < len(computed) <= 18
    assert_same(admixk.load(tmp_path / "out"), admixk.sweep(admixk.read(bed), range(2, 7), **QUICK))


@posix
@pytest.mark.parametrize("largest_file", [100, 9_000, 11_000, 40_000])
def test_a_full_disk_is_one_message_and_the_sweep_resumes(whole, largest_file, tmp_path, cli, monkeypatch):
    script = (
        f"import resource, admixk.cli; resource.setrlimit(resource.RLIMIT_FSIZE, [{largest_file}] * 2);"
        " admixk.cli.main()"
    )
    out = tmp_path / "out"
    full = subprocess.run(
        [sys.executable, "-B", "-c", script, *COMMAND, out], cwd=whole, capture_output=True, text=True
    )
    assert full.returncode == 1 and "Traceback" not in full.stderr
    assert full.stderr.splitlines()[-1].startswith(f"Error: {out}") and "File too large" in full.stderr
    monkeypatch.chdir(whole)
    assert cli(*COMMAND, out)[0] == 0
    assert plain_files(out) == plain_files(whole / "whole")


@pytest.mark.parametrize(
    ("first", "then", "new"),
    [
        (
            {"k": range(1, 5)},
            {"k": range(1, 7)},
            [f"k{k}.{r}{n}" for k in (5, 6) for r in ("fold", "start") for n in (1, 2)],
        ),
        ({}, {"starts": 3}, ["k1.start3", "k2.start3"]),
        ({"folds": 0}, {}, ["axes12.fold1", "axes12.fold2", "k1.fold1", "k1.fold2", "k2.fold1", "k2.fold2"]),
        ({}, CHAINS | {"inbreeding": True}, ["k1.chain1", "k1.chain2", "k2.chain1", "k2.chain2"]),
        (CHAINS, CHAINS | {"chains": 3}, ["k1.chain3", "k2.chain3"]),
        (CHAINS, {"criteria": "baps,dirichlet_process,regularisation"}, []),
        ({"bootstrap": 2}, {"bootstrap": 3}, ["replicate3"]),
    ],
)
def test_more_work_computes_only_what_is_new(small, tmp_path, computed, first, then, new):
    usual = QUICK | {"k": [1, 2]}
    admixk.sweep(small, out=tmp_path / "wider", **usual | first)
    computed.clear()
    wider = admixk.sweep(small, out=tmp_path / "wider", **usual | then)
    assert sorted(computed) == new
    assert_same(wider, admixk.sweep(small, out=tmp_path / "fresh", **usual | then))
    assert plain_files(tmp_path / "wider") == plain_files(tmp_path / "fresh")


def test_stored_partitions_give_the_same_choices(small, tmp_path):
    settings = QUICK | {"k": [1, 2, 3], "criteria": "baps,dirichlet_process,regularisation", "out": tmp_path}
    first, before = admixk.sweep(small, **settings), stored(tmp_path)
    assert_same(admixk.sweep(small, **settings), first)
    assert stored(tmp_path) == before and {"search", "regularise", "dirichlet_process"} < before.keys()


@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 2}, r"seed 1 \(not 2\)"),
        ({"folds": 3}, r"folds 2 \(not 3\)"),
        ({"holdout": "entries"}, "holdout blocks"),
        ({"sweeps": 80}, "sweeps 60"),
        ({"g": lambda g: replace(g, calls=g.calls.select_loci([*range(1, 300), 0]))}, "other genotypes"),
        ({"g": lambda g: replace(g, loci=g.loci.with_columns(pl.col("position").reverse()))}, "other loci"),
        ({"g": lambda g: admixk.qc(g, min_maf=0.2)}, r"filters none \(not min_maf 0.2\)"),
        ({"g": lambda g: replace(g, individuals=g.individuals.reverse())}, "other individuals"),
    ],
)
def test_other_data_or_settings_are_named_and_refused(small, tmp_path, is_finished, change, named):
    settings = QUICK | CHAINS | {"g": small, "k": [1, 2], "out": tmp_path}
    admixk.sweep(**settings) if is_finished else interrupt(**settings)
    before = plain_files(tmp_path), stored(tmp_path)
    settings |= {name: value(small) if callable(value) else value for name, value in change.items()}
    with pytest.raises(AdmixkError, match=named):
        admixk.sweep(**settings)
    assert (plain_files(tmp_path), stored(tmp_path)) == before
    assert_same(admixk.sweep(**settings, overwrite=True), admixk.sweep(**settings | {"out": None}))
    assert len(list(tmp_path.glob("exact/parts/k2.start1.*"))) == 1


def test_a_result_is_narrowed_only_on_request(small, tmp_path, computed):
    interrupt(small, range(1, 5), tmp_path)
    admixk.sweep(small, range(1, 4), out=tmp_path, **QUICK | CHAINS)
    for change, named in (({"k": [2]}, "K = 1, 3"), ({"starts": 1}, "starts 2"), ({"folds": 0}, "folds 2")):
        with pytest.raises(AdmixkError, match=named):
            admixk.sweep(small, out=tmp_path, **QUICK | {"k": range(1, 4)} | change)
    computed.clear()
    admixk.sweep(small, [1, 2], out=tmp_path, overwrite=True, **QUICK | CHAINS)
    assert not computed and not [*tmp_path.glob("discrete.3.*"), *tmp_path.glob("exact/parts/k3.*")]


def test_criteria_that_could_not_be_had_again_are_not_dropped(small, tmp_path):
    admixk.sweep(small, [1, 2], **QUICK | CHAINS).save(tmp_path, report=False)
    with pytest.raises(AdmixkError, match="the criteria dic"):
        admixk.sweep(small, [1, 2], out=tmp_path, **QUICK)


def test_a_command_that_overwrites_resumes_too(small, tmp_path, computed):
    old = admixk.sweep(small, [1, 2], out=tmp_path, **QUICK)
    settings = QUICK | CHAINS | {"seed": 2, "overwrite": True}
    interrupt(small, [1, 2], tmp_path, 9, **settings)
    meanwhile, before = admixk.load(tmp_path), stored(tmp_path)
    assert meanwhile.criteria.equals(old.criteria) and "a later sweep" in meanwhile.notes[-1]
    computed.clear()
    admixk.sweep(small, [1, 2], out=tmp_path, **settings)
    assert "chain" in "".join(before) and not before.keys() & {*computed}


def test_an_overwrite_that_is_cancelled_in_time_costs_nothing(small, tmp_path, computed):
    admixk.sweep(small, [1, 2], out=tmp_path, **QUICK | CHAINS)
    interrupt(small, [1, 2], tmp_path, 0, **CHAINS, seed=2, overwrite=True)
    assert {"k1.start1", "k2.chain2"} < {*admixk.load(tmp_path).missing}
    computed.clear()
    admixk.sweep(small, [1, 2], out=tmp_path, **QUICK | CHAINS)
    assert not computed


def test_any_error_from_progress_cancels_the_chains_too(small):
    def refuse(finished, total):
        if finished > 8:
            raise AdmixkError("enough")

    with pytest.raises(AdmixkError, match="enough"):
        admixk.sweep(small, [1, 2], progress=refuse, **QUICK | CHAINS)


def test_a_result_keeps_its_diagnosis_and_report_until_the_next_are_ready(small, tmp_path, monkeypatch):
    settings = QUICK | {"out": tmp_path, "diagnose": True, "report": True}
    first, before = admixk.sweep(small, [1, 2], **settings), plain_files(tmp_path)
    monkeypatch.setattr(diagnosis, "gather", lambda *_, **__: 1 / 0)
    assert admixk.sweep(small, [1, 2], **settings).recommendation == first.recommendation
    assert plain_files(tmp_path) == before
    with pytest.raises(ZeroDivisionError):
        admixk.sweep(small, [1, 2, 3], **settings)
    del before[Path("run.json")]
    assert before.items() < plain_files(tmp_path).items() and admixk.load(tmp_path).diagnosis


def test_the_report_command_ends_a_sweep_that_lacked_only_that(small, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("admixk.output.report.render", lambda *_: 1 / 0)
        admixk.sweep(small, 2, out=tmp_path)
    assert admixk.load(tmp_path).missing == ("report",)
    assert "unfinished" not in admixk.write_report(tmp_path).read_text("utf-8")
    assert admixk.load(tmp_path).missing == ()


def test_a_table_that_cannot_be_replaced_leaves_a_whole_result(small, tmp_path):
    admixk.sweep(small, [1, 2], out=tmp_path, **QUICK)
    (tmp_path / "criteria.tsv").unlink()
    (tmp_path / "criteria.tsv/held").mkdir(parents=True)
    with pytest.raises(AdmixkError, match=r"criteria\.tsv"):
        admixk.sweep(small, [1, 2, 3], out=tmp_path, **QUICK)
    found = admixk.load(tmp_path)
    assert (found.recommended_k, list(found.fits), found.missing) == (2, [1, 2, 3], ("tables",))


def test_given_starts_and_folds_resume_only_if_they_are_the_same(small, tmp_path, computed):
    def starts(seed):
        random = np.random.default_rng
        return lambda k, role, number: (
            random(seed + number).dirichlet([1] * k, 45),
            twins.random_start(45, 300, k)[1],
        )

    folds = admixk.fold_numbers(small, 2)
    settings = QUICK | {"k": 2, "out": tmp_path, "init": starts(0), "folds": folds}
    admixk.sweep(small, **settings)
    admixk.sweep(small, **settings)
    assert len(computed) == 4
    for change, named in (({"init": starts(5)}, "k2.start1"), ({"folds": 3 - folds}, "for folds")):
        with pytest.raises(AdmixkError, match=named):
            admixk.sweep(small, **settings | change)


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-40], lambda content: content[:900] + b"x" + content[901:]]
)
def test_a_damaged_run_is_made_again(small, tmp_path, computed, damage):
    first = admixk.sweep(small, [1, 2], out=tmp_path, **QUICK)
    (file,) = tmp_path.glob("exact/parts/k2.start1.*")
    file.write_bytes(damage(file.read_bytes()))
    computed.clear()
    assert_same(admixk.sweep(small, [1, 2], out=tmp_path, **QUICK), first)
    assert computed == ["k2.start1"]


def test_an_unfinished_folder_opens_and_recommends_nothing(small, tmp_path):
    interrupt(small, [1, 2, 3], tmp_path, 0)
    assert (admixk.load(tmp_path).fits, len(admixk.load(tmp_path).missing)) == ({}, 13)
    assert admixk.load(tmp_path).alleles.is_empty()
    interrupt(small, [1, 2, 3], tmp_path, 12)
    for file in [*tmp_path.glob("exact/parts/k3.*"), *tmp_path.glob("exact/parts/k2.fold2.*")]:
        file.unlink()
    found, fresh = admixk.load(tmp_path), admixk.sweep(small, [1, 2], **QUICK)
    assert found.missing == ("k2.fold2", "k3.start1", "k3.start2", "k3.fold1", "k3.fold2", "tables")
    assert "5 of 12 runs" in found.recommendation and found.notes[-1] == found.recommendation
    assert (
        found.recommended_k is None and found.choices["k"].count() == found.criteria["cv_error"].count() == 0
    )
    assert found.ancestry(2).equals(fresh.ancestry(2))
    for use in (found.report, lambda: found.save(tmp_path / "copy"), lambda: admixk.project(small, found, 2)):
        with pytest.raises(AdmixkError, match="unfinished"):
            use()


def test_a_second_writer_is_refused_while_the_first_works(bed, tmp_path):
    g, out, refusals = admixk.read(bed), tmp_path / "out", []

    def rival_thread():
        with pytest.raises(AdmixkError) as caught:
            admixk.sweep(g, 2, out=out, overwrite=True)
        refusals.append(str(caught.value))

    def intrude(finished, total):
        if finished == 1:
            command = [sys.executable, "-m", "admixk", "fit", bed, "-k", "2", "-o", out, "--overwrite"]
            refusals.append(subprocess.run(command, capture_output=True, text=True).stderr)
            (thread := threading.Thread(target=rival_thread)).start()
            thread.join()

    result = admixk.sweep(g, [1, 2], out=out, progress=intrude, **QUICK)
    assert ["is in use" in refusal for refusal in refusals] == [True, True]
    assert_same(admixk.load(out), result)


def test_a_file_that_arrives_during_the_sweep_is_not_overwritten(small, tmp_path):
    interrupt(small, [1, 2], tmp_path)
    theirs = tmp_path / "discrete.2.Q"
    with pytest.raises(AdmixkError, match=r"discrete\.2\.Q"):
        admixk.sweep(small, [1, 2], out=tmp_path, progress=lambda *_: theirs.write_text("mine"), **QUICK)
    assert theirs.read_text() == "mine"


def test_an_edited_record_cannot_delete_files_elsewhere(small, tmp_path):
    out, victim = tmp_path / "out", tmp_path / "victim.txt"
    victim.write_text("mine")
    interrupt(small, [1, 2], out)
    record = json.loads((out / "run.json").read_text("utf-8"))
    record["files"] = ["../victim.txt", str(victim), "exact/../../victim.txt"]
    (out / "run.json").write_text(json.dumps(record))
    admixk.sweep(small, [1, 2], out=out, **QUICK)
    assert victim.exists()


def test_a_newer_format_is_neither_resumed_nor_changed(small, tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(AdmixkError, match=r"format version 99.*Upgrade"):
        admixk.sweep(small, 2, out=tmp_path)
    assert plain_files(tmp_path) == {Path("run.json"): b'{"format_version": 99}'}


def test_arrays_come_back_from_the_store_with_the_same_bits(tmp_path):
    double = np.random.default_rng(1).random(1000)
    single = double.astype(np.float32)
    part = {"double": double, "single": single, "wide": single.astype(float), "huge": np.array([1e300])}
    Store(tmp_path).put("part.npz", part)
    back = Store(tmp_path).get("part.npz")
    assert back.keys() == part.keys()
    assert all(back[name].tobytes() == array.tobytes() for name, array in part.items())
    with np.load(tmp_path / "part.npz") as archive:
        assert archive["wide"].dtype == np.float32


def test_only_starts_that_beat_all_earlier_ones_keep_their_frequencies(small, tmp_path, computed):
    settings = {"folds": 0, "report": False}
    result = admixk.sweep(small, [1, 4], starts=6, out=tmp_path, **settings)
    store = Store(tmp_path / "exact/parts")
    files = stored(tmp_path)
    runs = result.runs.with_columns(before=pl.col("log_likelihood").cum_max().shift().over("k"))
    for k, start, score, before in runs.select("k", "start", "log_likelihood", "before").rows():
        part = store.get(files[f"k{k}.start{start}"][0])
        assert bool(part["p"].size) == (before is None or score > before)

    fresh = admixk.sweep(small, [1, 4], starts=3, **settings)
    computed.clear()
    narrowed = admixk.sweep(small, [1, 4], starts=3, out=tmp_path, overwrite=True, **settings)
    assert not computed and np.array_equal(narrowed.fit(4).p, fresh.fit(4).p)


def test_a_start_without_frequencies_is_made_again_if_it_becomes_the_best(small, tmp_path):
    settings = {"starts": 2, "folds": 0, "report": False, "out": tmp_path}
    expected = admixk.sweep(small, 1, **settings).fit(1)
    store = Store(tmp_path / "exact/parts")
    file, *_ = stored(tmp_path)["k1.start1"]
    part = store.get(file)
    part["fitted"][0] -= 1
    store.put(file, part)
    assert np.array_equal(admixk.sweep(small, 1, **settings).fit(1).p, expected.p)


def test_an_unfinished_folder_opens_without_the_start_that_had_the_frequencies(small, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("admixk.workflows.sweep.collect", stop)
    with pytest.raises(KeyboardInterrupt):
        admixk.sweep(small, [1, 2], starts=2, folds=2, out=tmp_path)
    next(tmp_path.glob("exact/parts/k1.start1.*")).unlink()
    assert list(admixk.load(tmp_path).fits) == [2]


def test_folds_that_were_stored_under_another_prior_are_fitted_again(small, tmp_path, monkeypatch):
    def parts():
        admixk.sweep(small, [2], starts=1, folds=2, out=tmp_path, report=False)
        return {path.name for path in tmp_path.glob("exact/parts/k2.*")}

    with monkeypatch.context() as patch:
        patch.setattr("admixk.models.runs.FOLD_PRIOR", "even")
        earlier = parts()
    assert sorted(name.split(".")[1] for name in parts() - earlier) == ["fold1", "fold2"]
