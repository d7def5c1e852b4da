import os

import numpy as np
import pytest

import admixk
from admixk import _core
from admixk.cli import main
from paths import DATA, TESTS

FORCED_SET = os.environ.get("ADMIXK_INSTRUCTION_SET")


@pytest.fixture(params=[FORCED_SET] if FORCED_SET else _core.instruction_sets())
def instruction_set(request, monkeypatch):
    """Repeats a test under each instruction set of this CPU, as each gives a sampler other draws."""
    monkeypatch.setenv("ADMIXK_INSTRUCTION_SET", request.param)
    return request.param


@pytest.fixture(scope="session")
def data():
    """Other people's real files, which cannot be distributed with the project."""
    if not DATA.is_dir():
        pytest.skip(f"the real data files are not in {DATA}")
    return DATA


@pytest.fixture(scope="session")
def worlds():
    folder = TESTS / "reference"
    return {name: dict(np.load(folder / f"tutorial_{name}.npz")) for name in ("discrete", "cline")}


@pytest.fixture(scope="session")
def small():
    return admixk.simulate.discrete(45, 300, 2, missing=0.05, seed=3)


@pytest.fixture
def bed(small, tmp_path):
    return admixk.write_plink(small, tmp_path / "small")[0]


@pytest.fixture
def prompt_progress(monkeypatch):
    """Commands print their progress, however short they are."""
    monkeypatch.setattr("admixk.cli.terminal.PROGRESS_DELAY_SECONDS", 0)


@pytest.fixture
def cli(capsys):
    """Run the command line, and return its exit status, standard output and standard error."""

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
        out, err = capsys.readouterr()
        return (1, out, err + status) if isinstance(status, str) else (status, out, err)

    return run
