"""Full disks, closed pipes, signals, odd names and narrow consoles give the right result or one message."""

import io
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import admixk
from admixk import AdmixkError, files
from admixk.errors import LOGGER

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, and any bytes in names")

COMMAND = [sys.executable, "-m", "admixk"]
QUICK = ["-k", "1-2", "--starts", "1", "--folds", "0", "--no-diagnose", "--threads", "1"]
NOT_UTF8 = os.fsdecode(b"caf\xe9")


@contextmanager
def full_disk(largest_file):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_full_disk_is_named_and_earlier_files_stay(small, tmp_path):
    result = admixk.sweep(small, 2, starts=1, folds=0, out=tmp_path / "result")
    figure = admixk.plot.ancestry(result.ancestry(2))
    info, projection = admixk.info(small), admixk.project(small, result)
    for write in (
        lambda: admixk.write_plink(small, tmp_path / "x", overwrite=True),
        lambda: info.save(tmp_path, overwrite=True),
        lambda: projection.save(tmp_path, overwrite=True),
        lambda: admixk.write_report(tmp_path / "result"),
        lambda: figure.savefig(tmp_path / "figure.png"),
        lambda: figure.savefig(tmp_path / "figure.svg"),
        lambda: figure.savefig(tmp_path / "figure.pdf"),
    ):
        write()
        before = contents(tmp_path)
        for largest_file in (100, 4000):
            with (
                pytest.raises(AdmixkError, match=r"too large\. Make room") as caught,
                full_disk(largest_file),
            ):
                write()
            assert str(caught.value).startswith(str(tmp_path)) and ".admixk" not in str(caught.value)
            assert contents(tmp_path) == before


@pytest.mark.parametrize("n_rows", [0, 1, 7])
def test_a_table_written_in_pieces_is_the_same_text(n_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BATCH_CELLS", 6)
    table = pl.DataFrame({"a": range(n_rows), "b": range(n_rows)})
    files.write_text(table, tmp_path / "x")
    assert (tmp_path / "x").read_text() == table.write_csv()


def test_lost_output_is_one_message_and_the_results_are_saved(bed, tmp_path):
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run([*COMMAND, "info", bed, "-o", tmp_path], stdout=full, stderr=subprocess.PIPE)
    assert ended.returncode == 1
    assert ended.stderr.splitlines()[-1].startswith(b"Error: standard output: No space left on device.")
    assert (tmp_path / "info.loci.tsv").exists()


def test_a_sweep_outlives_the_reader_of_its_output(bed, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "sweep", bed, *QUICK, "-o", tmp_path / "out"]
    assert subprocess.run(command, stdout=writer, stderr=writer).returncode == 1
    os.close(writer)
    assert not admixk.load(tmp_path / "out").missing


@pytest.mark.parametrize("is_script", [True, False])
def test_ctrl_c_during_start_up_is_one_line(is_script, tmp_path):
    # It stands in for a library that is being imported when the signal comes.
    (tmp_path / "polars.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    (tmp_path / "admixk").write_text("import sys; from admixk.cli import main; sys.exit(main())")
    ended = subprocess.run(
        [*([sys.executable, tmp_path / "admixk"] if is_script else COMMAND), "--version"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (ended.returncode, ended.stderr) == (130, b"Stopped by Ctrl-C.\n")


def test_importing_the_library_leaves_signals_alone():
    script = (
        "import signal; before = signal.getsignal(2); import admixk.cli;"
        " assert (signal.getsignal(2), signal.getsignal(15)) == (before, signal.SIG_DFL)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_kill_keeps_the_finished_runs_and_tidies_up(bed, tmp_path):
    out = tmp_path / "out"
    script = "import admixk.cli.terminal; admixk.cli.terminal.PROGRESS_DELAY_SECONDS = 0; admixk.cli.main()"
    options = ["-k", "2-9", "--starts", "40", "--threads", "1", "-o", out]
    command = [sys.executable, "-c", script, "sweep", bed, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        next(line for line in child.stderr if line.startswith("36/360"))
        child.terminate()
        rest = child.stderr.read()
    assert child.returncode == 143
    assert rest.endswith("The same command resumes from there.\nStopped by SIGTERM.\n")
    assert admixk.load(out).missing and not list(out.rglob(".*"))


def console(monkeypatch, encoding):
    raw = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(raw, encoding))
    monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(io.BytesIO(), encoding, "backslashreplace"))
    return raw


def test_names_that_are_not_utf8_work(cli, tmp_path, monkeypatch):
    # The workers of pytest-xdist cannot pass on a captured log that has such a name.
    monkeypatch.setattr(LOGGER, "propagate", False)
    printed = console(monkeypatch, "utf-8")
    stem = tmp_path / NOT_UTF8 / NOT_UTF8
    bed, sheet = f"{stem}.bed", f"{stem}.samples.tsv"
    for command in (
        ["simulate", "discrete", "--individuals", 30, "--loci", 200, "-o", stem],
        ["info", bed, "--samples", sheet, "-o", stem],
        ["sweep", bed, *QUICK, "-o", stem],
        ["project", bed, stem, "-o", stem],
        ["import", stem / f"{NOT_UTF8}.2.Q", "-o", stem / "imported"],
        ["report", stem],
    ):
        assert cli(*command) == (0, "", "")
    assert admixk.load(stem).provenance.name == NOT_UTF8
    assert printed.getvalue().endswith(os.fsencode(stem / "report.html") + b"\n")


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_console_gets_escapes(cli, small, tmp_path, monkeypatch, encoding):
    individuals = small.individuals.with_columns(individual="Łoś" + pl.col("individual"))
    bed = admixk.write_plink(replace(small, individuals=individuals), tmp_path / "x")[0]
    printed = console(monkeypatch, encoding)
    for command in (
        ["sweep", "--help"],
        ["simulate", "discrete", "--loci", 50, "-o", tmp_path / "Łoś"],
        ["fit", bed, "-k", 2, "-o", tmp_path / "out"],
        ["info", bed],
        ["project", bed, tmp_path / "out"],
    ):
        assert cli(*command)[0] == 0
    assert printed.getvalue().splitlines()[-1].strip().startswith(rb"\u0141o\u015b")


@pytest.mark.parametrize("command", [["info"], ["fit", "-k", 2]])
def test_a_file_is_no_output_folder(cli, bed, command, tmp_path):
    taken = shutil.copy(bed, tmp_path / "taken")
    for out in (taken, taken / "below"):
        status, _, err = cli(*command, bed, "-o", out)
        assert status == 1 and str(taken) in err.splitlines()[-1] and "folder" in err.splitlines()[-1]
    assert taken.read_bytes() == bed.read_bytes()
