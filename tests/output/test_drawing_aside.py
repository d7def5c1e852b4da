"""The report's figures from a second process, against those that one process draws."""

import os
import subprocess
import sys

import pytest

import admixk
from admixk import _core

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows draws in the one process")

SWEEP = """
import sys
from admixk.cli import main
{before}
try:
    main()
finally:
    print("matplotlib" in sys.modules)
"""


@pytest.mark.skipif(_core.available_cores() == 1, reason="there is no core for a second process")
@pytest.mark.parametrize(("before", "draws_itself"), [("", False), ("sys.executable = 'false'", True)])
def test_the_report_is_the_same_and_outlives_the_second_process(before, draws_itself, bed, tmp_path):
    out = tmp_path / "out"
    options = ["-k", "1-3", "--starts", "2", "--folds", "2", "--threads", "2", "-o", out]
    command = [sys.executable, "-c", SWEEP.format(before=before), "sweep", bed, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == str(draws_itself)
    page = (out / "report.html").read_text("utf-8")
    assert "scree.svg" in page and "stability.svg" in page
    assert page == admixk.load(out).report()
