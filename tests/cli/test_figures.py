"""`admixk plot`, `admixk report -k`, and the names and colours that a folder keeps."""

import json
import re
import shutil
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_hex
from matplotlib.image import imread
from matplotlib.text import Text

import admixk
from admixk import AdmixkError, plot
from admixk.files import long_ancestry
from admixk.geo.coordinates import Coordinates
from admixk.output import drawable
from admixk.output.folder import styles
from admixk.plot.style import COLUMN_WIDTH
from paths import TESTS

QUICK = {"starts": 1, "folds": 0, "threads": 1, "report": False}
NAMES = ["$x$", "<b>", "=1+1"]
COLOURS = ["#008080", "#AABBCC", "#D55E01"]


@pytest.fixture(scope="module")
def world():
    return admixk.simulate.discrete(36, 200, 3, fst=0.3, admixed=0, seed=1)


@pytest.fixture(scope="module")
def swept(world, tmp_path_factory):
    root = tmp_path_factory.mktemp("figures")
    x, y = np.random.default_rng(0).random((2, 36))
    world.individuals.select("individual", "population").with_columns(x=x, y=y).write_csv(root / "sheet.csv")
    admixk.write_plink(world, root / "world")
    g = admixk.read(root / "world.bed", samples=root / "sheet.csv")
    admixk.sweep(g, [2, 3], out=root / "out", **QUICK)
    return root / "out"


@pytest.fixture
def folder(swept, tmp_path):
    return shutil.copytree(swept, tmp_path / "out")


def texts(svg):
    return {text.text for text in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")}


def has_style(svg):
    return set(NAMES) <= texts(svg) and all(colour.lower() in svg for colour in COLOURS)


def test_python_draws_the_largest_k_where_none_is_recommended(folder):
    result = admixk.import_runs(sorted(folder.glob("*.Q")))
    assert result.recommended_k is None
    assert plot.ancestry(result).axes[0].get_ylabel() == "K = 3"


def test_the_ordination_shows_any_pair_of_axes(cli, folder):
    assert cli("plot", folder, "ordination", "--axes", 3, 2, "-o", folder / "pair.svg")[0] == 0
    labels = {text[:3] for text in texts((folder / "pair.svg").read_text("utf-8")) if text.startswith("PC")}
    assert labels == {"PC2", "PC3"}


def test_names_and_colours_reach_later_figures_and_the_report(cli, folder):
    given = ("--names", ",".join(NAMES), "--colours", "teal", "#abc", "d55e01")
    assert cli("plot", folder, *given)[:2] == (0, f"{folder / 'figures/ancestry.K3.pdf'}\n")
    for figure in ("ancestry", "map", "ordination"):
        assert has_style(admixk.write_figure(folder, figure, format="svg").read_text("utf-8"))
    result = admixk.load(folder)
    assert result.clusters["cluster_name"].to_list() == [None, None, *NAMES]
    plot.map(result.ancestry(), 3).savefig(folder / "own.svg")
    assert has_style((folder / "own.svg").read_text("utf-8"))
    page = result.report()
    clusters = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])["clusters"]["3"]
    assert [(each["name"], each["colour"]) for each in clusters] == list(zip(NAMES, COLOURS, strict=True))
    # Among the clusters, and in their diversity.
    assert page.count(">&lt;b&gt;</td>") == 2

    assert cli("plot", folder, "--clear", "-k", 2)[0] == 0
    assert list(admixk.load(folder).styles) == [3]
    assert cli("plot", folder, "--clear")[0] == 0
    assert "cluster_name" not in admixk.load(folder).ancestry(3)


def test_the_report_leads_with_another_k(cli, folder):
    assert cli("report", folder, "-k", 2)[0] == 0
    page = (folder / "report.html").read_text("utf-8")
    assert json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])["k"] == 2
    assert 'data-k="2"><summary>The clusters' in page and "apart, at K = 2" in page and "are of K = 3" in page
    assert "K = 9 was not fitted" in cli("report", folder, "-k", 9)[2]


def test_styles_follow_their_clusters_and_leave_a_changed_fit(world, tmp_path, caplog):
    first = admixk.sweep(world, [4], out=tmp_path, **QUICK)
    admixk.style_clusters(tmp_path, 4, names=list("abcd"))
    for result in (admixk.sweep(world, [2, 3], out=tmp_path, **QUICK), admixk.load(tmp_path)):
        earlier_columns = ["abcd".index(name) for name in result.style(4).names.values()]
        assert earlier_columns != [0, 1, 2, 3]
        assert result.fit(4).q == pytest.approx(first.fit(4).q[:, earlier_columns])
    other = admixk.simulate.discrete(36, 200, 3, fst=0.3, admixed=0, seed=2)
    assert not admixk.sweep(other, [4], out=tmp_path, overwrite=True, **QUICK).styles
    assert not admixk.load(tmp_path).styles
    assert "no longer holds" in caplog.text


def test_a_style_is_saved_and_a_damaged_one_harms_nothing(folder, tmp_path, caplog):
    styled = admixk.load(folder).with_style(3, names=NAMES).with_style(3, colours=COLOURS)
    styled.save(tmp_path / "copy", report=False)
    assert admixk.load(tmp_path / "copy").styles == styled.styles
    (folder / styles.STYLES).write_text("{")
    assert not admixk.load(folder).styles
    assert "damaged" in caplog.text
    with pytest.raises(AdmixkError, match="damaged"):
        admixk.style_clusters(folder, names=NAMES)


def test_several_k_share_colours_and_the_largest_has_the_names(folder):
    path = admixk.write_figure(folder, k="all", names=NAMES, colours=COLOURS, size="100x50mm", format="png")
    assert path.name == "ancestry.K2-3.png"
    assert imread(path).shape[:2] == pytest.approx((50 / 25.4 * 300, 100 / 25.4 * 300), abs=1)
    result = admixk.load(folder)
    assert (result.style(2).names, list(result.style(2).colours.values())) == ({}, COLOURS[:2])
    other_mode = replace(result, mode_ancestries={3: [result.fit(3).q[::-1]]}).ancestry(3, mode=1)
    assert other_mode["cluster_name"].count() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--names a,b", "K = 3 needs 3 names, and got 2"),
        ("--names a,b,a", "Two clusters are named 'a'"),
        ("--names a,,c", "cluster 2 is empty"),
        ("--colours red,blue,gren", "Did you mean green?"),
        ("--order sorce2", "Did you mean source2?"),
        ("--cluster-order 4", "no cluster 4 at K = 3"),
        ("--sort height", "cannot be sorted by 'height'"),
        ("--by site", "no column 'site'"),
        ("-k 2-7", "K = 4 was not fitted"),
        ("-k 1-999999999", "whole number"),
        ("--format docx", "cannot be saved as 'docx'"),
        ("-o a.png --format svg", "named as a png file"),
        ("--size big", "not a size"),
        ("--size 85x40", "may end in mm"),
        ("--size 48x48in --dpi 2400", "too large"),
        ("verdict --size 1x1in", "no room"),
        ("pie", "no figure 'pie'. Its figures are: ancestry, pies"),
        ("traces", "no data for the figure traces"),
        ("traces -k 2", "no data for the figure traces at K = 2"),
        ("ordination --axes 1 11", "two axes from 1 to 10"),
        ("--axes 1 2", "no use for --axes"),
        ("map -k 2-3", "Give one K"),
        ("scree --names a,b,c --sort input", "no use for --sort"),
    ],
)
def test_mistakes_are_named_and_change_nothing(cli, folder, arguments, message, monkeypatch):
    monkeypatch.chdir(folder)
    before = sorted(folder.rglob("*"))
    status, _, error = cli("plot", folder, *arguments.split())
    assert status == 1 and message in error
    assert sorted(folder.rglob("*")) == before


@pytest.mark.filterwarnings("error")
def test_characters_that_the_font_lacks_are_named(folder, caplog):
    admixk.write_figure(folder, names=["Åsele", "Δ", "c"], format="png", dpi=30)
    admixk.write_figure(folder, names=["Åsele", "東", "c"], format="svg")
    assert "font lacks" not in caplog.text
    admixk.write_figure(folder, names=["Åsele", "東", "c"])
    assert "font lacks some characters of your names (東)" in caplog.text


def test_a_file_is_replaced_only_if_asked(cli, folder):
    (folder / "mine.svg").write_text("mine")
    assert "--overwrite" in cli("plot", folder, "-o", folder / "mine.svg", "--names", "a,b,c")[2]
    assert (folder / "mine.svg").read_text() == "mine" and not admixk.load(folder).styles
    assert cli("plot", folder, "-o", folder / "mine.svg", "--overwrite")[0] == 0
    assert "source1" in texts((folder / "mine.svg").read_text())


def test_individuals_and_clusters_are_drawn_in_the_order_given(folder):
    result = admixk.load(folder).with_style(3, names=NAMES)
    ids = result.individuals["individual"]

    def drawn(**choices):
        (axis,) = drawable.draw(result, "ancestry", [3], None, **choices).axes
        return axis, [text.get_text() for text in axis.texts]

    assert drawn(by="none", sort="input")[1] == ids.to_list()
    assert drawn(by="none", sort=[ids[9], ids[4]])[1][:2] == [ids[9], ids[4]]
    assert drawn(sort="x")[1] == result.individuals.sort("x")["individual"].to_list()
    shares = dict(zip(ids, result.fit(3).q[:, 1], strict=True))
    assert (np.diff([shares[name] for name in drawn(by="none", sort="<b>")[1]]) <= 0).all()
    axis, groups = drawn(order=["source3"], cluster_order=["=1+1", 1])
    assert groups == ["source3", "source1", "source2"]
    # The topmost cluster is painted first.
    painted = [to_hex(area.get_facecolor()[0]).upper() for area in axis.collections[:3]]
    assert painted == [plot.colour(cluster) for cluster in (2, 1, 3)]
    foot = axis.collections[2].get_paths()[0]
    is_mostly_third = [foot.contains_point((bar + 0.5, 0.5)) for bar in range(36)]
    assert sum(is_mostly_third) == (result.fit(3).q[:, 2] > 0.5).sum() > 0


def test_a_tess_result_is_drawn_and_keeps_its_own_names(cli, folder, swept, tmp_path):
    g = admixk.read(swept.parent / "world.bed", samples=swept.parent / "sheet.csv")
    result = admixk.tess(g, 3, smoothing=1, threads=1)
    shutil.copytree(result.save(folder), tmp_path / "alone/tess")
    path = admixk.write_figure(folder, "tess", names=NAMES, colours=COLOURS, format="svg")
    assert path == folder / "tess/figures/map.svg" and has_style(path.read_text("utf-8"))
    assert has_style(admixk.write_figure(folder / "tess", format="svg").read_text("utf-8"))
    assert not admixk.load(folder).styles
    assert cli("plot", tmp_path / "alone", "--list")[1].split() == ["ancestry", "map", "pies"]
    assert "has K = 3" in cli("plot", tmp_path / "alone", "-k", 2)[2]


def test_a_folder_of_format_1_takes_names(cli, tmp_path):
    folder = shutil.copytree(TESTS / "saved/1/finished", tmp_path / "old")
    record = (folder / "run.json").read_bytes()
    assert cli("plot", folder, "-k", 2, "--names", "a, b", "c")[0] == 0
    assert admixk.load(folder).style(2).names == {1: "a, b", 2: "c"}
    assert (folder / "run.json").read_bytes() == record


@pytest.mark.parametrize("n_groups", [17, 52])
def test_names_are_legible_in_a_journals_column(n_groups):
    random = np.random.default_rng(n_groups)
    groups = np.repeat([f"Village {number}" for number in range(n_groups)], random.integers(2, 50, n_groups))
    individuals = pl.DataFrame({"individual": np.arange(len(groups)), "population": groups})
    table = long_ancestry(individuals, random.dirichlet(np.ones(5), len(groups)))
    figure = plot.ancestry(
        table.with_columns(cluster_name=pl.format("Source {}", "cluster")), width=COLUMN_WIDTH
    )
    figure.draw_without_rendering()
    (axis,) = figure.axes
    boxes = [*map(Text.get_window_extent, axis.texts), axis.get_legend().get_window_extent(), axis.bbox]
    assert len(axis.texts) == n_groups and min(text.get_fontsize() for text in axis.texts) >= 6
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_the_note_on_scarce_coordinates_agrees_with_the_map():
    table = pl.DataFrame({"individual": list("abcde"), "x": [0, 1, None, None, None], "y": [0, 1, 2, 3, 4]})
    (note,) = Coordinates.find(table)[1]
    assert note.text.startswith("Coordinates can be mapped")
    assert "3 individuals without" in plot.map(long_ancestry(table, np.ones((5, 1)))).axes[0].get_xlabel()
