"""--json, --quiet and --no-report, progress, and the manual's workflow."""

import json
import re
import shlex
import time
from pathlib import Path

import pytest

import admixk
import manual
from admixk.cli import COMMANDS
from admixk.cli.terminal import logging_to_stderr, progress_bar
from admixk.errors import LOGGER
from paths import ROOT

QUICK = "-k 1-2 --starts 1 --folds 0 --no-diagnose"
SHEET = "x.bed --samples x.samples.tsv"
# For each command, its arguments and one key of its result.
EXAMPLES = {
    "sweep": (f"{SHEET} {QUICK} --no-report -o out", "verdict"),
    "fit": ("x.bed -k 2 -o out", "log_likelihood"),
    "info": ("x.bed -o out", "n_loci"),
    "import": ("runs --no-report -o out", "levels"),
    "project": ("x.bed result --no-report -o out", "ancestry"),
    "report": ("result", "files"),
    "plot": ("result -o out/bars.svg", "files"),
    "pca": (f"{SHEET} -o out", "axes"),
    "tess": (f"{SHEET} -k 2", "k"),
    "migration": (f"{SHEET} --smoothing 1 --n-nodes 40", "is_flat"),
    "diversity": (f"{SHEET} -o out", "diversity"),
    "fst": (f"{SHEET} -o out", "fst"),
    "merge": ("x.bed y.bed --plink -o out", "n_individuals"),
    "hybrids": (f"{SHEET} --parents source1 source2", "hybrids"),
    "assign": (f"{SHEET} -o out", "assignments"),
    "admixture": ("x.bed 2", "cv_error_admixture"),
    "simulate": ("--loci 50 -o out/s", "n_loci"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    g = admixk.simulate.islands(40, 200, 2)
    ids = g.individuals["individual"].to_list()
    admixk.write_plink(admixk.qc(g, keep=ids[1:]), folder / "x")
    admixk.write_plink(admixk.qc(g, keep=ids[:1]), folder / "y")
    admixk.sweep(admixk.read(folder / "x.bed"), 2, starts=1, folds=0, out=folder / "result", report=False)
    (folder / "runs").mkdir()
    (folder / "runs/x.2.Q").write_text("0.2 0.8\n0.7 0.3\n" * 20)
    return folder


def stamps():
    files = (path for path in Path().rglob("*") if path.is_file() and path.parent.name != "parts")
    return {(str(path), path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_prints_strict_json_with_the_files_that_it_wrote(command, folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    arguments, key = EXAMPLES[command]
    before = stamps()
    status, out, err = cli(command, *arguments.replace("out", command).split(), "--json", "--quiet")
    assert (status, err) == (0, "")
    printed = json.loads(out, parse_constant=pytest.fail)
    assert key in printed and isinstance(printed["notes"], list)
    assert set(printed["files"]) == {name for name, *_ in stamps() - before}
    assert any(name.endswith(".html") for name in printed["files"]) == (command == "report")


def test_a_sweeps_json_has_the_answer_and_the_notes_of_its_folder(bed, cli, tmp_path):
    options = [*QUICK.split(), "--min-maf", 0.2, "--no-report", "-o", tmp_path / "out"]
    _, out, err = cli("sweep", bed, *options, "--json")
    printed, result = json.loads(out), admixk.load(tmp_path / "out")
    for name in ("k", "verdict", "probability", "levels"):
        assert printed[name] == getattr(result.answer, name)
    assert printed["set_aside"] == result.set_aside.to_dicts()
    assert printed["notes"] == result.notes and f"Note: {result.notes[0]}" in err


def test_only_errors_are_printed_when_quiet(bed, cli, prompt_progress):
    assert cli("fit", bed, "-k", 2, "--min-maf", 0.2, "--quiet") == (0, "", "")
    status, out, err = cli("fit", bed, "-k", 99, "--quiet", "--json")
    assert (status, out) == (1, "") and err.startswith("Error: K = 99")


def test_a_filter_that_removes_nothing_is_recorded_without_a_note(small):
    g = admixk.qc(small, max_locus_missing=1, max_individual_missing=1)
    assert [step["removed"] for step in g.filters] == [0, 0] and g.notes == small.notes


def test_progress_waits_until_the_work_is_slow_but_notes_do_not(capsys, monkeypatch):
    with logging_to_stderr(), progress_bar():
        LOGGER.info("Working.")
        LOGGER.warning("Beware.")
    assert capsys.readouterr().err == "Note: Beware.\n"
    monkeypatch.setattr("admixk.cli.terminal.PROGRESS_DELAY_SECONDS", 0.05)
    with logging_to_stderr(), progress_bar():
        LOGGER.info("Working.")
        time.sleep(0.5)
    assert capsys.readouterr().err == "Working.\n"


def test_the_commands_of_the_manuals_snakefile_make_its_outputs(small, cli, tmp_path, monkeypatch):
    manual.write_files(tmp_path, small)
    monkeypatch.chdir(tmp_path)
    snakefile = dict(manual.FENCED.findall((ROOT / "docs/how-to/pipelines.md").read_text("utf-8")))[
        "snakemake"
    ]
    sweep, plot = (
        "".join(re.findall('"(.*)"', text)) for text in re.findall(r'shell:((?:\s+".*")+)', snakefile)
    )
    for name, file in re.findall(r'(\w+)="(.*)",', snakefile):
        sweep = sweep.replace(f"{{input.{name}}}", file)
    _, *arguments = shlex.split(sweep.removesuffix("> {output}").format(threads=2))
    assert json.loads(cli(*arguments)[1])["k"] == 2
    for figure in json.loads(re.search(r"figure=(\[.*\])", snakefile)[1]):
        output = f"figures/{figure}.pdf"
        _, *arguments = shlex.split(plot.replace("{wildcards.figure}", figure).format(output=output))
        assert cli(*arguments) == (0, "", "")
        assert Path(output).read_bytes().startswith(b"%PDF")
