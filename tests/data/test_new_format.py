"""The worked example of docs/extending/format.md, applied to a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import admixk
import manual
from paths import ROOT

PAGE = (ROOT / "docs/extending/format.md").read_text("utf-8")
# The page has one block of each language.
BLOCKS = dict(manual.FENCED.findall(PAGE))


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A folder that holds the package, with the example's file and its one line."""
    folder = tmp_path_factory.mktemp("extended")
    shutil.copytree(Path(admixk.__file__).parent, folder / "admixk")
    formats = folder / "admixk/io/formats"
    (formats / "toy.py").write_text(BLOCKS["python"], "utf-8")

    patch = BLOCKS["diff"].splitlines(keepends=True)
    assert [line[0] for line in patch if line[0] != " "] == ["+"]
    before = "".join(line[1:] for line in patch if line[0] == " ")
    after = "".join(line[1:] for line in patch)
    registry = (formats / "__init__.py").read_text("utf-8")
    assert registry.count(before) == 1
    (formats / "__init__.py").write_text(registry.replace(before, after), "utf-8")
    return folder


def run_command(package_folder, folder, arguments):
    environment = os.environ | {"PYTHONPATH": str(package_folder)}
    command = [sys.executable, "-m", "admixk", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")


def test_one_file_and_one_line_add_a_format_to_the_command_line(extended, tmp_path):
    (tmp_path / "voles.toy").write_text(BLOCKS["text"], "utf-8")
    command, _, shown = BLOCKS["console"].partition("\n")
    done = run_command(extended, tmp_path, command.removeprefix("$ admixk ").split())
    assert done.returncode == 0, done.stderr
    assert manual.is_excerpt(shown, done.stdout), done.stdout


def test_the_new_format_is_recognised_by_content_and_gets_its_option(extended, tmp_path):
    (tmp_path / "voles.txt").write_text(BLOCKS["text"].replace("??", "XX"), "utf-8")
    done = run_command(extended, tmp_path, ["info", "voles.txt", "--missing", "X"])
    assert manual.is_excerpt("Layout toy ... Missing 1 of 9", done.stdout), done.stdout + done.stderr
