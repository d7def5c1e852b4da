"""Inputs are never written to, a rerun clears only its own leftovers, and what is written reads back."""

import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import AdmixkError, files
from admixk.geo import geojson
from admixk.work import memory

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs links, signals and ulimit")
FIT = "fit x.bed -k 2"
SHEET = "--samples x.samples.tsv"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def g(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    g = admixk.simulate.islands(30, 80, 2, seed=1)
    g = replace(g, individuals=g.individuals.with_columns(population=pl.Series(["a", "b"] * 15)))
    admixk.write_plink(g, "x")
    return g


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{FIT} --samples", "individuals.tsv"),
        (f"{FIT} --keep", "ancestry.2.tsv"),
        ("sweep x.bed -k 2 --samples", "set_aside.tsv"),
        ("info x.bed --samples", "info.individuals.tsv"),
        (f"diversity x.bed {SHEET} --keep", "diversity.by_population.tsv"),
        ("assign x.bed --samples", "assignment.loci.tsv"),
        ("hybrids x.bed --parents a b --samples", "hybrids.tsv"),
        ("merge x.bed x.bed --samples", "merged.samples.tsv"),
    ],
)
def test_a_command_refuses_to_replace_its_input_before_the_work(cli, g, command, name, tmp_path):
    Path(name).write_bytes(Path("x.samples.tsv").read_bytes())
    before = contents()
    status, out, err = cli(*command.split(), name, "-o", tmp_path, "--overwrite")
    assert (status, out) == (1, "") and f"{name} is an input" in err and "This needs" not in err
    assert contents() == before


@linux
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("suffix", ["bed", "bim", "fam", "samples.tsv"])
def test_an_input_is_known_through_links(g, link, suffix):
    link(Path(f"y.{suffix}"), f"x.{suffix}")
    filtered = admixk.qc(admixk.read("x", samples="x.samples.tsv"), min_mac=3)
    with pytest.raises(AdmixkError, match=rf"y\.{suffix} is an input"):
        admixk.write_plink(filtered, "y", overwrite=True)


def test_results_remember_their_inputs_and_other_data_do_not(g):
    result = admixk.sweep(g, 2, starts=1, folds=0)
    for name, analyse in {
        "individuals.tsv": lambda g: admixk.sweep(g, 2, starts=1, folds=0),
        "info.loci.tsv": admixk.info,
        "projected.2.tsv": lambda g: admixk.project(g, result, 2),
        "tess/ancestry.tsv": lambda g: admixk.tess(g, 2),
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        files.write_table(g.individuals, Path(name))
        with pytest.raises(AdmixkError, match="is an input"):
            analyse(admixk.read("x.bed", samples=name)).save(".", overwrite=True)
    result.save(".", overwrite=True, report=False)
    admixk.write_plink(g, "x", overwrite=True)
    assert admixk.load(".").individuals.equals(g.individuals)


def test_imported_runs_are_not_replaced(cli, g):
    Path("runs").mkdir()
    Path("runs/runs.2.Q").write_text("0.25 0.75\n0.5 0.5\n")
    assert "runs.2.Q is an input" in cli("import", "runs", "-o", "runs", "--overwrite")[2]


@linux
def test_only_the_scratch_folder_of_a_dead_process_is_cleared(tmp_path):
    script = (
        "import pathlib, sys; from admixk.files import staged\n"
        "with staged(pathlib.Path()) as stage: (stage / 'half').touch(); print(flush=True); sys.stdin.read()"
    )
    (tmp_path / ".admixk-notes").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as child:
        child.stdout.readline()
        with files.staged(tmp_path):
            pass
        assert list(tmp_path.glob(".*/half"))
        child.kill()
    with files.staged(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [".admixk-notes"]


def test_a_rerun_clears_its_own_stale_files_and_no_others(cli, g):
    def run(command):
        assert cli(*command.split(), "-o", "out", "--overwrite")[0] == 0
        return {path.name for path in Path("out").iterdir()}

    assert "assignment.reference.tsv" in run(f"assign x.bed x.bed {SHEET}")
    assert "assignment.reference.tsv" not in run(f"assign x.bed {SHEET}")
    assert {"merged.bed", "merged.fam"} < run("merge x.bed x.bed --names a,b --plink")
    Path("out/merged.fam").write_text("edited")
    assert run("merge x.bed x.bed --names a,b") & {"merged.bed", "merged.bim", "merged.fam"} == {"merged.fam"}


@linux
@pytest.mark.parametrize(
    ("megabytes", "status", "last_words"), [(200, 1, "Raise that limit."), (800, 0, "tess")]
)
def test_a_command_under_a_ulimit_works_or_refuses(g, megabytes, status, last_words):
    line = f'ulimit -v {megabytes}000; "$0" -m admixk tess x.bed {SHEET} -k 2 -o out'
    ended = subprocess.run(["sh", "-c", line, sys.executable], capture_output=True, text=True)
    assert ended.returncode == status and ended.stderr.strip().endswith(last_words), ended.stderr


def test_protected_cells_join_back(g):
    ids = ["=a", "-b", "+c", "@d", "'=e", "-7", *(f"i{row}" for row in range(24))]
    sheet = pl.DataFrame({"individual": ids, "population": ["=north", "-south"] * 15, "=heading": "x"})
    named = admixk.Genotypes.from_array(g.to_array(), samples=sheet)
    saved = admixk.write_genotypes(named, "named")
    files.write_table(sheet.reverse(), Path("sheet.tsv"))
    files.write_table(sheet.head(6), Path("some.tsv"))
    assert "\n'=a\t'=north\t" in Path("sheet.tsv").read_text()
    assert admixk.read(saved, samples="sheet.tsv").individuals.equals(sheet)
    assert admixk.qc(named, keep="some.tsv").individuals.equals(sheet.head(6))


def test_saved_data_without_ids_take_a_sheet_by_order_or_by_their_own_numbers(g):
    saved = admixk.write_genotypes(admixk.Genotypes.from_array(g.to_array()), "bare")
    named = pl.DataFrame({"individual": [f"s{row}" for row in range(30)], "age": range(30)})
    assert admixk.read(saved, samples=named).individuals.equals(named)
    numbered = admixk.read(saved).individuals.with_columns(named["age"])
    assert admixk.read(saved, samples=numbered.reverse()).individuals.equals(numbered)


def test_clumpaks_empty_file_of_populations_is_not_called_damaged(tmp_path):
    (tmp_path / "ClumppIndFile.output").write_text("1 1 (0) 1 : 0.25 0.75\n2 2 (0) 1 : 0.5 0.5\n")
    (tmp_path / "ClumppPopFile").write_text("1:\t0.0 0.0 \t2\n")
    result = admixk.import_runs(tmp_path, program="clumpak")
    assert result.fit(2).q.shape == (2, 2)
    assert not any("damaged" in note for note in result.notes)


def test_no_piece_of_a_line_at_the_date_line_has_zero_length():
    longitudes = [179, 179.9999999, 180, -180, 180.0000001, -179, 181]
    for start, end in product(longitudes, repeat=2):
        line = geojson.line(np.array([[start, 10.0], [end, 11]]))
        steps = np.diff(np.reshape(line["coordinates"], (-1, 2, 2)), axis=1)[:, 0]
        assert steps.any(axis=1).all() and np.abs(steps).max() < 3


def test_loci_that_a_ulimit_has_no_room_for_are_refused_before_the_work(cli, g, monkeypatch):
    monkeypatch.setattr(memory, "find_room", lambda: memory.Room(10**9, 1000, "ulimit -v"))
    status, _, err = cli("tess", "x.bed", *SHEET.split())
    assert status == 1 and "ulimit -v allows 1.0 GB" in err
