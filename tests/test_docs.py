"""The manual: its examples run and print what it shows, its links lead somewhere, and it omits no name."""

import inspect
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import griffe
import pytest

import admixk
import manual
from admixk.cli import app_for
from admixk.io.formats import FORMATS
from paths import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
# The commit whose documented calls and commands must go on working.
RELEASE = "f1fca93"


@pytest.fixture
def enter_new_folder(small, tmp_path_factory, monkeypatch):
    """A function that moves into a new folder, which has the files that the examples name."""

    def enter():
        folder = tmp_path_factory.mktemp("example")
        manual.write_files(folder, small)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    return enter


@pytest.mark.parametrize(
    "story",
    [
        pytest.param(story, id=page.name)
        for page in PAGES
        for story in manual.stories(page.read_text("utf-8"))
    ],
)
def test_examples_run_and_print_what_the_page_shows(story, enter_new_folder):
    enter_new_folder()
    for example in story:
        printed = manual.run(example)
        assert manual.is_excerpt(example.shown, printed), f"Shown:\n{example.shown}\nPrinted:\n{printed}"


@pytest.mark.parametrize(
    ("shown", "is_true"),
    [("K = 3.\n  Fst = 0.1", True), ("K = ... 0.1", True), ("K = 4", False), ("Fst ... K", False)],
)
def test_shown_output_may_leave_things_out_but_not_change_them(shown, is_true):
    assert manual.is_excerpt(shown, "Recommended K = 3. Fst = 0.1\n") == is_true


def test_the_table_of_formats_has_every_format_and_suffix_in_the_order_of_recognition():
    table = (DOCS / "formats.md").read_text("utf-8").partition("\n## ")[0]
    files = dict(re.findall(r"^\| `(\w+)` \|([^|]+)\|[^|]+\|[^|]+\|$", table, re.M))
    assert list(files) == list(FORMATS)
    for name, declared in FORMATS.items():
        shown = set(re.findall(r"`(\.\w+)`", files[name]))
        assert set(declared.suffixes) <= shown <= {*declared.suffixes, *declared.companions}, name


def test_the_microsatellite_layouts_that_are_shown_hold_the_same_calls(tmp_path):
    blocks = manual.FENCED.findall((DOCS / "how-to/microsatellites.md").read_text("utf-8"))
    sheets = [text for language, text in blocks if language == "text"]
    for sheet, layout in zip(sheets, ["a table of alleles", "a table of alleles", "GenAlEx"], strict=True):
        (tmp_path / "sheet.csv").write_text(sheet)
        g = admixk.read(tmp_path / "sheet.csv")
        assert g.layout.startswith(layout)
        assert (g.n_individuals, g.n_loci, g.n_missing) == (2, 2, 1)
    assert "latitude" in g.individuals


def test_examples_of_the_release_still_run(enter_new_folder):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8")

    def code_of(story):
        return [example.code for example in story]

    if not (ROOT / ".git").exists() or git("cat-file", "-e", RELEASE).returncode:
        pytest.skip(f"this copy has no git history, or one without the commit {RELEASE}")
    files = git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs").stdout.split()
    # The recipes for extending admixk add files to its source, so they follow its layout.
    pages = [file for file in files if file.endswith(".md") and "extending/" not in file]
    released = [story for page in pages for story in manual.stories(git("show", f"{RELEASE}:{page}").stdout)]
    assert len(released) == 42
    # Those that today's manual still has are run above.
    current = [code_of(story) for page in PAGES for story in manual.stories(page.read_text("utf-8"))]
    for story in released:
        if code_of(story) not in current:
            enter_new_folder()
            for example in story:
                manual.run(example)


@pytest.mark.skipif(not shutil.which("cargo"), reason="Cargo is not installed")
def test_no_locked_crate_needs_a_later_rust_than_the_manual_states():
    command = ["cargo", "metadata", "--locked", "--format-version", "1"]
    packages = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
    needs = {(crate["name"], crate["version"]): crate["rust_version"] or "1.0" for crate in packages}
    stated = needs["admixk-core", admixk.__version__]

    def numbers(version):
        return [int(part) for part in f"{version}.0".split(".")[:3]]

    assert not {crate: version for crate, version in needs.items() if numbers(version) > numbers(stated)}
    text = " ".join(page.read_text("utf-8") for page in PAGES)
    assert set(re.findall(r"Rust (1\.\d+)", text)) == {stated}


def test_links_lead_somewhere_in_the_repository():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            file = page.parent / target if target else page
            assert file.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in anchors, (page, target, anchor)


def test_the_example_draws_both_worlds(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["two_worlds.py", str(tmp_path)])
    runpy.run_path(str(DOCS / "two_worlds.py"))
    sources, cline = capsys.readouterr().out.splitlines()
    assert sources.startswith("Two sources: K = 2, clusters.")
    assert ", cline. " in cline
    # docs/development.md says how the others are drawn.
    others = {"voles.png", "map.png", "tess.png", "migration.png", "triangle.png", "report.png"}
    drawn = {path.name for path in tmp_path.iterdir()} | others
    assert drawn == {path.name for path in DOCS.glob("figures/*.png")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each page of the built manual, by its path."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert built.returncode == 0, built.stderr
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in folder.rglob("*.html")}


def public_names():
    """Every public name, and every method and property of a public class that has a docstring."""
    for module in (admixk, admixk.plot, admixk.simulate):
        for name in module.__all__:
            public = getattr(module, name)
            if not inspect.ismodule(public):
                yield f"{module.__name__}.{name}"
            if inspect.isclass(public):
                yield from (f"{module.__name__}.{name}.{member}" for member in documented_members(public))


def documented_members(cls):
    for name, member in inspect.getmembers(cls):
        is_written_in_python = inspect.isfunction(member) or isinstance(member, property)
        if is_written_in_python and member.__doc__ and not name.startswith("_"):
            yield name


def commands(group, path=("admixk",)):
    for name in group:
        if not name.startswith("-"):
            yield (*path, name)
            yield from commands(group[name], (*path, name))


def test_the_reference_has_every_public_name(site):
    reference = "".join(html for path, html in site.items() if path.startswith("reference/"))
    names = set(public_names())
    assert {"admixk.SweepResult.ancestry", "admixk.Genotypes.to_array"} <= names
    assert names - set(re.findall(r'<h\d id="([^"]+)"', reference)) == set()


def test_the_reference_shows_no_module_in_place_of_a_function(site):
    assert "doc-module" not in site["reference/python.html"]


def test_the_reference_has_every_command(site):
    anchors = {"-".join(command) for command in commands(app_for([]))}
    assert {"admixk-sweep", "admixk-simulate-cline"} <= anchors
    assert anchors - set(re.findall(r'<h\d id="([^"]+)"', site["reference/commands.html"])) == set()


def test_the_reference_has_docstrings_as_they_are_after_import(monkeypatch):
    monkeypatch.setattr(admixk.sweep, "__doc__", "Completed at import.")
    extensions = griffe.load_extensions(str(DOCS / "hooks/docstrings.py"))
    package = griffe.load("admixk", search_paths=[ROOT / "python"], extensions=extensions)
    assert package["sweep"].docstring.value == "Completed at import."


def test_the_site_loads_nothing_from_the_network(site):
    for path, html in site.items():
        assert not re.findall(r'<(?:script|link|img|iframe)\b[^>]*="(?:https?:)?//[^>]*>', html), path
