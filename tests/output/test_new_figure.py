"""A new figure in the report is one function and one line, as the manual shows."""

import base64
import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
from matplotlib.figure import Figure

import admixk
import manual
from admixk.output.report import figures
from admixk.output.report.figures import ReportFigure, Section
from paths import ROOT

PAGE = ROOT / "docs/extending/figure.md"


def add_the_example(package):
    """Add the page's function and its line to the file that the page names, and return the function."""
    page = PAGE.read_text("utf-8")
    file = package / re.search(r"`python/admixk/(\S+\.py)`", page)[1]
    code, line = (text for _, text in manual.FENCED.findall(page))
    assert line.count("\n") == 1
    file.write_text(file.read_text("utf-8").replace("FIGURES = [\n", f"{code}FIGURES = [\n{line}"), "utf-8")
    return code


def section_under(heading, report):
    """The section whose heading this is, unescaped."""
    return html.unescape(
        re.split(f">{re.escape(heading)}</(?:h2|summary)>", report)[1].partition("</section>")[0]
    )


def test_the_manuals_figure_reaches_the_report_that_the_command_line_writes(bed, tmp_path):
    package = shutil.copytree(Path(admixk.__file__).parent, tmp_path / "copy/admixk")
    code = add_the_example(package)

    options = ["-k", "1-3", "--starts", "1", "--folds", "0", "--no-diagnose", "-o", "out"]
    done = subprocess.run(
        [sys.executable, "-m", "admixk", "sweep", bed, *options],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(package.parent), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    section = section_under("Ancestry", (tmp_path / "out/report.html").read_text("utf-8"))
    caption = re.search(r'caption = "(.*)"', code)[1]
    assert f'<figcaption>{caption} <a download="admixed.svg"' in section
    (svg,) = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]+)"', section)
    assert b">Largest ancestry proportion</text>" in base64.b64decode(svg)


@pytest.fixture(scope="module")
def result(small):
    return admixk.sweep(small, 2, starts=1, folds=0, threads=1)


@pytest.mark.parametrize("section", get_args(Section))
def test_each_section_shows_its_figures_in_order_under_the_manuals_heading(result, section, monkeypatch):
    registered = [
        ReportFigure("second", section, lambda _: (Figure(), "<b>As typed</b>")),
        ReportFigure("absent", section, lambda _: None),
        ReportFigure("first", section, lambda result: (Figure(), f"At K = {result.recommended_k}")),
    ]
    monkeypatch.setattr(figures, "FIGURES", registered)
    report = result.report()
    heading = re.search(rf"^\| `{section}` \| ([^.|]*[^.| ])", PAGE.read_text("utf-8"), re.M)[1]
    captions = re.findall(r"<figcaption>(?!<span>)(.*) <a download", section_under(heading, report))
    assert captions == ["<b>As typed</b>", "At K = 2"]
    assert report.count("<figure>") == 2
    assert "<b>As typed" not in report


def test_no_two_figures_share_a_name():
    assert len({figure.name for figure in figures.FIGURES}) == len(figures.FIGURES)
