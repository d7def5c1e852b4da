"""A new criterion is one file and one line, as the manual shows."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import polars as pl

import admixk
import manual
from admixk.judging import criteria as registry
from admixk.output.report.methods import REFERENCES
from paths import ROOT


def add_the_example(package):
    page = (ROOT / "docs/extending/criterion.md").read_text("utf-8")
    new_file, list_file = re.findall(r"`python/admixk/(\S+\.py)`:", page)
    code, diff = (text for _, text in manual.FENCED.findall(page))
    (line,) = re.findall(r"^\+(.*\n)", diff, re.M)
    (package / new_file).write_text(code, "utf-8")
    listed = (package / list_file).read_text("utf-8")
    end = listed.index("]\n", listed.index("FILES = ["))
    (package / list_file).write_text(listed[:end] + line + listed[end:], "utf-8")


def test_the_manuals_criterion_reaches_the_terminal_the_tables_and_the_report(tmp_path):
    package = shutil.copytree(Path(admixk.__file__).parent, tmp_path / "copy/admixk")
    add_the_example(package)
    admixk.write_plink(admixk.simulate.discrete(90, 300, 3, fst=0.3, admixed=0), tmp_path / "three")

    command = "-m admixk sweep three.bed -k 1-4 --starts 1 --folds 0 --no-diagnose -o out"
    environment = os.environ | {"PYTHONPATH": str(package.parent), "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, *command.split()],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"K = 3 by [^;]*Hannan-Quinn", " ".join(done.stdout.split()))
    choices = pl.read_csv(tmp_path / "out/choices.tsv", separator="\t", infer_schema=False)
    assert choices.filter(criterion="hqc")["k"].to_list() == ["3"]
    assert "hqc" in pl.read_csv(tmp_path / "out/criteria.tsv", separator="\t")
    assert "the Hannan-Quinn criterion" in (tmp_path / "out/report.html").read_text("utf-8")


def test_every_criterion_has_names_of_its_own_and_real_options_and_papers():
    criteria = registry.FROM_RUNS + registry.FROM_GENOTYPES
    assert {each[1].__module__.rpartition(".")[2] for each in criteria} == set(registry.FILES)
    assert sum(len(criterion.names) for criterion in criteria) == len(registry.NAMES)
    assert registry.options_of(set(registry.NAMES)) == {field.name for field in fields(admixk.Options)}
    assert {name.citation for name in registry.NAMES.values()} <= {None, *REFERENCES}
