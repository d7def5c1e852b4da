"""A user's own sheets and population column, from reading to the figures."""

import json
from html import unescape
from io import BytesIO
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import admixk
from admixk import AdmixkError, plot
from admixk.cli import main

IDS = [f"ind{row}" for row in range(40)]
SITES = np.repeat(["Ash", "Birch", "Cedar", "Elm"], 10).tolist()
STOCKS = np.repeat(["east", "west"], 20).tolist()
QUICK = {"starts": 1, "folds": 0, "threads": 1, "report": False}


@pytest.fixture(scope="module")
def counts():
    random = np.random.default_rng(0)
    return random.binomial(2, random.uniform(0.1, 0.9, (2, 200)).repeat(20, axis=0))


@pytest.fixture
def g(counts):
    sheet = pl.DataFrame({"id": IDS, "population": SITES, "stock": STOCKS, "x": range(40), "y": 1.0})
    return admixk.Genotypes.from_array(counts, samples=sheet)


@pytest.fixture
def files(counts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(counts).insert_column(0, pl.Series("id", IDS)).rename(
        lambda name: name.replace("column_", "snp")
    ).write_csv("calls.csv")
    pl.DataFrame([IDS, SITES]).reverse().write_csv("popmap.txt", separator="\t", include_header=False)
    pl.DataFrame({"id": IDS, "stock": STOCKS}).write_csv("stocks.csv")
    (tmp_path / "sites.csv").write_text("site,lat,lon\nElm,54,-1\nAsh,51,-4\nBirch,52,-3\nCedar,53,-2\n")


@pytest.mark.parametrize("sheets", list(permutations(["popmap.txt", "sites.csv", "stocks.csv"])))
def test_each_sheet_is_joined_by_its_own_key_in_any_order(files, sheets):
    found = admixk.read("calls.csv", samples=list(sheets)).individuals
    assert found.select("individual", "population", "stock", "latitude").rows() == list(
        zip(IDS, SITES, STOCKS, np.repeat([51, 52, 53, 54], 10), strict=True)
    )


def test_sheets_fill_each_others_gaps_and_may_not_disagree(files):
    sheet = pl.DataFrame({"id": IDS, "pop": SITES})
    found = admixk.read("calls.csv", samples=[sheet[:25], sheet[15:]])
    assert found.individuals["population"].to_list() == SITES
    sheet[3, "pop"] = "Elm"
    message = "popmap.txt and The sample table 2 disagree on the population of ind3: .* 'Ash' .* 'Elm'"
    with pytest.raises(AdmixkError, match=message):
        admixk.read("calls.csv", samples=["popmap.txt", sheet])


def test_by_is_the_population_everywhere_and_no_confounder(g):
    plain, result = (admixk.sweep(g, [1, 2], by=by, **QUICK) for by in (None, "Stock"))
    assert result.diversity["population"].to_list() == ["east", "west"]
    assert result.individuals["other_population"].to_list() == SITES
    assert [text.get_text() for text in plot.ancestry(result).axes[0].texts] == ["east", "west"]
    assert 'column "stock" explains' in unescape(plain.report())
    assert 'column "stock" explains' not in unescape(result.report())
    with pytest.raises(AdmixkError, match="Did you mean stock"):
        admixk.sweep(g, by="stocks")


def test_another_by_keeps_a_folders_runs_and_replaces_the_rest(g, tmp_path):
    def stored():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("exact/parts/*.npz")}

    admixk.sweep(g, [1, 2], out=tmp_path, **QUICK)
    runs = stored()
    for by, names in (("stock", STOCKS), (None, SITES)):
        admixk.sweep(g, [1, 2], by=by, out=tmp_path, **QUICK)
        assert admixk.load(tmp_path).individuals["population"].to_list() == names
        assert set(pl.read_csv(tmp_path / "mean_ancestry.tsv", separator="\t")["population"]) == set(names)
        assert json.loads((tmp_path / "run.json").read_text())["settings"].get("by") == by
        assert runs and stored() == runs


def test_a_fit_has_the_ancestry_of_a_sweep(g):
    result = admixk.sweep(g, [2], by="stock", screen=False, **QUICK)
    assert_frame_equal(result.fit(2).ancestry(), result.ancestry(2))
    fit = admixk.fit(g, 2, by="stock")
    assert_frame_equal(fit.ancestry().drop("proportion"), result.ancestry(2).drop("proportion"))
    assert fit.ancestry()["proportion"].to_list() == fit.q.ravel().tolist()
    assert [text.get_text() for text in plot.ancestry(fit).axes[0].texts] == ["east", "west"]
    assert plot.map(fit, by="population").axes[0].has_data()
    for message, draw in {
        "has K = 2": lambda: plot.ancestry(fit, 3),
        "only ancestry": lambda: plot.criteria(fit),
    }.items():
        with pytest.raises(AdmixkError, match=message):
            draw()


def test_the_commands_take_several_sheets_by_and_the_options_of_figures(files, tmp_path):
    for command in (
        "fit calls.csv -k 2 --samples sites.csv --samples popmap.txt --samples stocks.csv --by stock"
        " --bootstrap 3 -o out",
        "plot out --intervals -o bars.svg",
        "plot out map --extent -4.5,-1.5,50,53.5 --labels other_population --size column -o map.svg",
    ):
        assert not main(command.split())
    bars, pies = ((tmp_path / name).read_text() for name in ("bars.svg", "map.svg"))
    assert ">west<" in bars and "95% CI" in bars
    assert ">Cedar<" in pies and ">Elm<" not in pies and "10 individuals outside" in pies


def test_a_result_gives_the_figures_of_its_tables(g):
    def svg(figure):
        file = BytesIO()
        figure.savefig(file, format="svg", metadata={"Date": None})
        return file.getvalue()

    result = admixk.sweep(g, [1, 2, 3], **QUICK)
    axes = result.tables["axes"]
    clusters = result.components.with_columns(cluster=result.fit(3).q.argmax(axis=1) + 1)
    for from_result, from_tables in (
        (plot.ancestry(result, 3), plot.ancestry(result.ancestry(3))),
        (plot.scree(result), plot.scree(axes)),
        (plot.ordination(result, k=3), plot.ordination(clusters, by="cluster", variance=axes)),
        (
            plot.criteria(result, columns=["bic"]),
            plot.criteria(result.criteria, result.choices, columns=["bic"]),
        ),
    ):
        assert svg(from_result) == svg(from_tables)
    assert plot.verdict(result).axes[0].patches[0].get_width() == result.answer.probability
    for draw in (plot.distance, plot.stability, plot.traces):
        with pytest.raises(AdmixkError, match="needs a sweep with"):
            draw(result)
