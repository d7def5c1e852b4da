"""The commands take their options from the Python functions."""

import inspect
import re
import subprocess
import sys
from dataclasses import fields

import pytest

import admixk
from admixk.cli import earlier_runs, sweeps
from admixk.cli.flags import flags, takes
from admixk.models.runs import Optimiser
from admixk.workflows import plan


def test_an_option_has_its_arguments_type_default_and_first_line(capsys):
    from cyclopts import App

    def analyse(depth: float = 2.5, smooth: bool = True):
        """Something.

        Args:
            depth: How deep to go.
                Only Python's users read this.
            smooth: Whether to smooth.
        """

    app, given = App(result_action="return_value"), []

    @app.default
    @takes(flags(analyse, "depth smooth"))
    def command(**options):
        given.append(options)

    app([])
    app(["--depth", "4", "--no-smooth"])
    assert given == [{"depth": 2.5, "smooth": True}, {"depth": 4.0, "smooth": False}]
    app(["--help"])
    shown = capsys.readouterr().out
    assert "How deep to go." in shown and "Only Python" not in shown


@pytest.mark.parametrize(("function", "not_options"), [(admixk.read, {"path"}), (admixk.qc, {"g"})])
def test_the_commands_have_every_option_for_reading_and_filtering(function, not_options):
    for command in (sweeps.sweep, sweeps.fit, sweeps.info, earlier_runs.project):
        assert (
            inspect.signature(function).parameters.keys() - inspect.signature(command).parameters.keys()
            == not_options
        )


def test_each_argument_of_sweep_is_in_its_plan():
    known = {field.name for field in (*fields(plan.Plan), *fields(Optimiser))}
    own = {"optimiser", "instruction_set", "judges", "measures_clusters"}
    assert known - own == set(inspect.signature(admixk.sweep).parameters)


def test_the_commands_work_without_docstrings():
    done = subprocess.run(
        [sys.executable, "-OO", "-m", "admixk", "--version"], capture_output=True, text=True
    )
    assert done.stdout.strip() == admixk.__version__


def test_the_help_lists_the_formats_and_the_costly_criteria(cli):
    shown = cli("sweep", "--help")[1]
    assert "genalex" in shown and "delta_k_ln_pd" in shown


@pytest.mark.parametrize("arguments", [["fit", "-k", "2"], ["info"]], ids=["fit", "info"])
def test_a_short_command_imports_only_what_it_needs(bed, tmp_path, arguments):
    command = [sys.executable, "-v", "-m", "admixk", *arguments, bed, "-o", tmp_path / "out"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"^import '([\w.]+)'", log, re.MULTILINE))
    assert "admixk.io.formats.plink" in imported and "admixk.data.merge" not in imported
    ours = "plot", "simulate", "output.report", "judging.assessment", "io.sheets", "io.formats.structure"
    assert not imported & {"scipy", "matplotlib", "jinja2", "rich", *(f"admixk.{name}" for name in ours)}
