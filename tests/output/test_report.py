"""report.html: its words, the folder around it, and the page in a browser."""

import base64
import csv
import html
import json
import re
import shutil
import time
from dataclasses import replace
from inspect import signature
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib import colormaps
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import admixk
from admixk import plot
from admixk.judging.residuals import heatmap
from admixk.notes import RECORDED, Note
from admixk.output import wording
from admixk.output.report import bars, figures, methods, panels
from admixk.results.answer import MEANINGS, OUTLIER_LOCI, RELATIVE, SET_ASIDE, Answer, Grounds, Match, Test
from admixk.results.clusters import match, mode_table
from paths import TESTS

QUICK = {"starts": 1, "folds": 0, "threads": 1, "find_relatives": False}
NAMES = [
    *("<script>alert(1)</script>", "</script>", "<!--<script>", "<img src=x>", "{{ 7 * 7 }}", "$x^2$"),
    *("=1+1", "@SUM(A1)", "_x", '"it\'s" & so', "Якуты", "漢族"),
]
HEADINGS = [f"{name} site" for name in NAMES]
SVG = "{http://www.w3.org/2000/svg}"
GAP = Test("boundary", "gap", 0.9, 0.55)
FILE = '=1+1 <script> $x^2$ "it\'s" 漢'


def with_runs(result, runs):
    """The result, with these ancestries at each K."""
    matched = match(runs)
    return replace(
        result,
        tables={name: table for name, table in result.tables.items() if name != "misfit"},
        fits={k: replace(result.fit(1), k=k, q=matched[k].ancestries[0], p=np.empty((k, 0))) for k in runs},
        mode_ancestries={k: found.representatives for k, found in matched.items()},
        modes=mode_table(matched, {k: [None] * len(each) for k, each in runs.items()}),
    )


def with_answer(result, verdict, k, basis="step", tests=(GAP,), **facts):
    grounds = Grounds(basis, 30, 150, **{"n_axes": k - 1, "tests": list(tests)} | facts)
    return replace(result, answer=Answer(k, verdict, 0.8 if tests else None, [k], k, grounds))


def as_recorded(result, text, explanation):
    """As a folder of format version 1 gives it."""
    settings = replace(result.provenance.settings, screen=False)
    return replace(
        result,
        answer=Answer(3, "clusters"),
        recommendation=text,
        provenance=replace(result.provenance, settings=settings),
        diagnosis=admixk.Diagnosis("clusters", explanation, {"tests": pl.DataFrame({"test": ["axes"]})}, []),
    )


def paragraph(result):
    return methods.describe(result).paragraph


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])


def bar_rows(page, k):
    """The individuals' rows from left to right, while this K is chosen."""
    return data_of(page)["orders"][str(k)]


def part_under(heading, page):
    return html.unescape(re.split(f">{heading}</(?:h2|summary)>", page)[1].partition("</section>")[0])


@pytest.fixture(scope="module")
def three():
    return admixk.simulate.discrete(36, 200, 3, fst=0.3, admixed=0, seed=1)


@pytest.fixture(scope="module")
def plain(three):
    return admixk.sweep(three, range(1, 5), **QUICK)


@pytest.fixture(scope="module")
def awkward(three, tmp_path_factory):
    """A diagnosed sweep, from files in which every name is trouble, and its folder."""
    root = tmp_path_factory.mktemp("awkward")
    ids = [*NAMES, *(f"{name}{copy}" for copy in "ab" for name in NAMES)]
    counts = three.to_array()
    counts[1] = counts[6]
    counts[7] = -1
    pl.DataFrame({"individual": ids}).hstack(pl.DataFrame(counts)).write_csv(root / f"{FILE}.csv")
    x, y = np.random.default_rng(0).random((2, 36))
    sheet = {"individual": ids, "population": np.repeat(NAMES, 3), "x": x, "y": y}
    pl.DataFrame(sheet | dict.fromkeys(HEADINGS, NAMES * 3)).write_csv(root / "sheet.csv")
    g = admixk.read(root / f"{FILE}.csv", samples=root / "sheet.csv")
    assert (g.name, g.individuals["individual"].to_list()) == (FILE, ids)
    settings = QUICK | {"find_relatives": True, "criteria": "dic", "chains": 1, "sweeps": 40}
    return admixk.sweep(g, [2, 3], diagnose=True, out=root / "out", **settings), root / "out"


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    """A bootstrapped sweep of four populations, each at a site of its own, and its report."""
    g = admixk.simulate.discrete(48, 300, 3, fst=0.2, admixed=0.25, seed=2)
    site = g.individuals["population"].rank("dense")
    g = replace(g, individuals=g.individuals.with_columns(longitude=3.0 * site, latitude=44.0 + site % 2))
    out = tmp_path_factory.mktemp("mapped") / "out"
    return admixk.sweep(g, range(1, 5), bootstrap=5, out=out, **QUICK), out / "report.html"


@pytest.fixture(scope="module")
def chromium():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for argument in ("headless=new", "no-sandbox", "disable-gpu", "disable-background-networking"):
        options.add_argument(f"--{argument}")
    options.add_argument("--window-size=1100,1400")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # With both paths given, selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def browse(chromium):
    """Open a file. Afterwards, the console must be empty, and nothing else may have been asked for."""
    opened = set()

    def visit(path, width=1100, height=1400):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        opened.add(path.as_uri())
        chromium.get(path.as_uri())
        assert chromium.execute_script("return [...document.images].every((image) => image.naturalWidth)")
        return chromium

    chromium.get("about:blank")
    chromium.get_log("performance")
    yield visit
    assert chromium.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    urls = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith(("data:", "blob:"))} == opened


SAMPLE_BARS = """
const [selector, n] = arguments, row = document.querySelector(selector);
const { width, height } = row.querySelector(".frame").getBBox();
const topFirst = [...row.querySelectorAll(".cluster")].reverse();
return Array.from({ length: n }, (_, bar) => Array.from({ length: 200 }, (_, step) => {
  const point = new DOMPoint(((bar + 0.5) * width) / n, ((step + 0.5) * height) / 200);
  return topFirst.find((path) => path.isPointInFill(point))?.getAttribute("fill") ?? "";
}));
"""
SAMPLE_PIES = """
return [...document.querySelectorAll("#map .pie")].map((pie) => {
  const { x, y, width } = pie.getBBox(), turns = Array.from({ length: 200 }, (_, step) => (step + 0.5) / 200);
  return [x, turns.map((turn) => {
    const angle = 2 * Math.PI * turn, along = (share) => (width * (1 + 0.8 * share)) / 2;
    const point = new DOMPoint(x + along(Math.sin(angle)), y + along(Math.cos(angle)));
    return [...pie.children].find((path) => path.isPointInFill(point))?.getAttribute("fill") ?? "";
  })];
});
"""
BOXES = """
return [...document.querySelectorAll(arguments[0])].map((shape) => {
  const { x, y, width, height } = shape.getBBox();
  return [x + width / 2, y + height / 2, shape.parentNode.getAttribute("fill")];
});
"""
HEATMAP_PIXELS = """
const image = new Image(), done = arguments[0];
image.onload = () => {
  const pen = new OffscreenCanvas(image.width, image.height).getContext("2d");
  pen.drawImage(image, 0, 0);
  done([...pen.getImageData(0, 0, image.width, image.height).data]);
};
image.src = document.querySelector("#residuals image").href.baseVal;
"""


def shares(fills, k):
    """Rows x clusters: the share of each cluster's colour among each row of sampled fills."""
    return (np.array(fills)[:, :, None] == [plot.colour(cluster + 1) for cluster in range(k)]).mean(axis=1)


def painted(browser, n, k, row="#bars .chosen"):
    """Bars x clusters: the share of each colour down the middle of each bar."""
    return shares(browser.execute_script(SAMPLE_BARS, row, n), k)


def point_at(browser, selector, across=0.5, down=0.5):
    """The lines of the tooltip, at these shares of an element's width and height."""
    element = browser.find_element("css selector", selector)
    browser.execute_async_script(
        "arguments[0].scrollIntoView({ block: 'center' }); requestAnimationFrame(arguments[1])", element
    )
    offsets = round((across - 0.5) * element.size["width"]), round((down - 0.5) * element.size["height"])
    webdriver.ActionChains(browser, duration=0).move_to_element_with_offset(element, *offsets).perform()
    return browser.find_element("id", "tip").get_attribute("textContent").split("\n")


def hover(browser, bar, n):
    return point_at(browser, "#bars .chosen .frame", (bar + 0.5) / n)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
    return browser.execute_script(script, selector)


def choose_k(browser, k):
    browser.find_element("css selector", f"#ks [value='{k}']").click()


def pick(browser, menu, text):
    element = browser.find_element("id", menu)
    browser.execute_script("arguments[0].scrollIntoView({ block: 'center' })", element)
    Select(element).select_by_visible_text(text)


def save_all(browser, folder):
    """Click every link that saves, and return each file's texts by its name."""
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    browser.execute_script("for (const part of document.querySelectorAll('details')) part.open = true")
    saved = {}
    for link in browser.find_elements("css selector", "figure:not([hidden]) .save"):
        browser.execute_script("arguments[0].scrollIntoView({ block: 'center' })", link)
        # Chromium drops the eleventh download within a second.
        if len(saved) == 10:
            time.sleep(1)
        link.click()
        file = folder / link.get_attribute("download")
        WebDriverWait(browser, 30, 0.02).until(lambda _, file=file: file.exists() and file.stat().st_size)
        saved[file.name] = [text.text for text in ElementTree.parse(file).iter(f"{SVG}text")]
    return saved


def test_the_controls_draw_each_k_and_mode(plain, browse, tmp_path):
    random = np.random.default_rng(0)
    best, common, finer = (random.dirichlet(np.full(k, 0.3), 36) for k in (3, 3, 4))
    finer[0] = [0.988, 0.012, 0, 0]
    result = with_runs(plain, {3: [best, common, common], 4: [finer]})
    (tmp_path / "page.html").write_text(page := result.report(), "utf-8")
    browser, menu = browse(tmp_path / "page.html"), ("id", "modes")
    rows = bar_rows(page, 3)
    assert sorted(rows) == list(range(36))
    assert painted(browser, 36, 3) == pytest.approx(best[rows], abs=0.01)
    assert painted(browser, 36, 4, "#bars .other") == pytest.approx(result.fit(4).q[rows], abs=0.01)
    choice = Select(browser.find_element(*menu))
    assert [option.text for option in choice.options] == ["2: 1 run, reported", "1: 2 runs"]
    choice.select_by_index(1)
    assert painted(browser, 36, 3) == pytest.approx(result.mode_ancestries[3][0][rows], abs=0.01)
    assert browser.find_element("class name", "of-reported").is_displayed()
    pick(browser, "rows", "every K and mode")
    assert texts(browser, "#bars > * > svg > g:not(.key) text") == [
        *("K = 3", "1/3 runs", "mode 1", "2/3 runs", "K = 4")
    ]
    # A click on a row chooses it.
    browser.find_elements("css selector", "#bars .other")[-1].click()
    assert painted(browser, 36, 4) == pytest.approx(result.fit(4).q[bar_rows(page, 4)], abs=0.01)
    assert texts(browser, "[aria-pressed=true]") == ["4"]
    assert not browser.find_element(*menu).is_displayed()
    pick(browser, "rows", "only the chosen K")
    assert len(browser.find_elements("css selector", "#bars .frame")) == 1


def test_without_populations_each_cluster_is_one_block_at_the_chosen_k(plain, browse, tmp_path):
    random = np.random.default_rng(1)
    runs = {k: [0.6 * np.eye(k)[random.integers(k, size=36)] + 0.4 / k] for k in (2, 3, 4)}
    result = with_runs(replace(plain, individuals=plain.individuals.select("individual")), runs)
    (tmp_path / "page.html").write_text(result.report(), "utf-8")
    browser = browse(tmp_path / "page.html")
    for k in runs:
        choose_k(browser, k)
        assert np.count_nonzero(np.diff(painted(browser, 36, k).argmax(axis=1))) == k - 1


def test_those_alike_at_the_chosen_k_are_sorted_by_the_larger_k(plain):
    random = np.random.default_rng(2)
    finest = random.integers(4, size=36)
    strays = random.uniform(0, 0.005, (36, 1))
    runs = {k: [np.eye(k)[finest * k // 4] * (1 - k * strays) + strays] for k in (2, 4)}
    result = with_runs(replace(plain, individuals=plain.individuals.select("individual")), runs)
    assert np.count_nonzero(np.diff(finest[bars.arrangement(result, 2).rows])) == 3


@pytest.mark.parametrize(("width", "height", "k"), [(1280, 720, 4), (360, 640, 2)])
def test_one_control_drives_every_figure_and_each_saves_as_shown(mapped, browse, tmp_path, width, height, k):
    result, page = mapped
    browser = browse(page, width, height)
    assert browser.find_element("css selector", "#bars .frame").rect["y"] < 1.5 * height
    assert browser.execute_script("return document.body.scrollWidth <= document.body.clientWidth")
    # The control is within reach from the foot of the page.
    browser.execute_script("scrollTo(0, document.body.scrollHeight)")
    assert browser.execute_script("return document.querySelector('nav').getBoundingClientRect().top") == 0
    choose_k(browser, k)

    q = result.fit(k).q
    assert painted(browser, 48, k) == pytest.approx(q[bar_rows(page.read_text("utf-8"), k)], abs=0.01)
    _, west_to_east = zip(*sorted(browser.execute_script(SAMPLE_PIES)), strict=True)
    means = result.mean_ancestry(k).sort("population", "cluster")["proportion"].to_numpy().reshape(4, k)
    assert shares(west_to_east, k) == pytest.approx(means, abs=0.015)

    pick(browser, "across", "PC3")
    pick(browser, "up", "PC1")
    x, y, fills = zip(*browser.execute_script(BOXES, "#pca .points path"), strict=True)
    scores = result.components.select("pc3", -pl.col("pc1")).to_numpy()
    apart = cdist(zscore(scores), zscore(np.column_stack([x, y])))
    assert len(x) == 48 and apart.min(axis=1).max() < 0.005
    assert np.array(fills)[apart.argmin(axis=1)].tolist() == [plot.colour(c + 1) for c in q.argmax(axis=1)]
    pick(browser, "colours", "population")
    populations = result.individuals["population"].unique(maintain_order=True).to_list()
    assert texts(browser, "#pca .key text") == ["Population", *populations]
    assert not set(fills) & {fill for _, _, fill in browser.execute_script(BOXES, "#pca .points path")}

    matrix, _, _, limit = heatmap(result, k)
    pixels = np.reshape(browser.execute_async_script(HEATMAP_PIXELS), (*matrix.shape, 4))
    assert np.abs(pixels - colormaps["RdBu_r"](0.5 + matrix / limit / 2, bytes=True)).max() < 8
    summaries = [each.text for each in browser.find_elements("css selector", "[data-k] > summary")]
    assert list(filter(None, summaries)) == [f"The clusters at K = {k}"]

    saved = save_all(browser, tmp_path)
    drawn = ["bars", "map", "pca", "residuals", *["tree"] * (k > 2), "fst"]
    assert list(saved)[: len(drawn)] == [f"{name}.K{k}.svg" for name in drawn]
    assert {"loci.svg", "criteria.svg", "scree.svg", "verdict.svg"} <= saved.keys()
    for name in drawn:
        assert saved[f"{name}.K{k}.svg"] == texts(browser, f"#{name} text")
    assert any(text.startswith("PC3 (") for text in saved[f"pca.K{k}.svg"])
    within = result.misfit(k).filter(population_1=pl.col("population_2"))["correlation"]
    assert {f"{mean:z.3f}".replace("-", "\u2212") for mean in within} <= set(saved[f"residuals.K{k}.svg"])
    assert f"{result.fst.filter(k=k)['fst'][0]:.3f}" in saved[f"fst.K{k}.svg"]


def test_the_page_opens_at_its_top_in_a_tall_window(mapped, browse):
    browser = browse(mapped[1], height=3000)
    assert browser.execute_script("return window.scrollY") == 0


def test_pointing_tells_of_pies_points_cells_and_a_bootstraps_intervals(mapped, browse):
    result, page = mapped
    browser, rows = browse(page), bar_rows(page.read_text("utf-8"), 3)
    assert re.fullmatch(r"12 individuals \(\w+\)", point_at(browser, "#map .pie")[0])
    assert point_at(browser, "#pca .points path")[0].split()[0] in result.individuals["individual"]
    _, names, _, _ = heatmap(result, 3)
    who, mean = point_at(browser, "#residuals image", 0.1, 0.9)
    assert who == f"{names[-1]} and {names[0]}"
    expected = result.misfit(3).filter(population_1=names[0], population_2=names[-1])["correlation"].item()
    assert float(mean.removeprefix("mean: ")) == pytest.approx(expected, abs=0.003)

    q, errors = result.fit(3).q[rows], result.tables["standard_errors"]["se"].to_numpy().reshape(48, 3)[rows]
    # Of two clusters that are level to the page's precision, either is the main one.
    main = np.arange(48), np.rint(bars.SCALE * q).argmax(axis=1)
    ends = (q[main][:, None] + 1.96 * errors[main][:, None] * [-1, 1]).clip(0, 1)
    paths = "".join(path.get_attribute("d") for path in browser.find_elements("class name", "interval"))
    lines = np.array(sorted(map(tuple, np.array(re.findall(r"M(\S+) (\S+?)V([\d.]+)", paths), float))))
    assert 1 - lines[:, 1:] / 100 == pytest.approx(ends, abs=0.01)
    widest = int(errors[main].argmax())
    (line,) = (each for each in hover(browser, widest, 48) if f"cluster {main[1][widest] + 1}:" in each)
    assert list(map(int, re.findall(r"(\d+)%", line)[1:])) == pytest.approx(100 * ends[widest], abs=1.5)


@pytest.mark.parametrize("version", ["1", "2"])
def test_an_old_folders_page_draws_what_it_has(browse, tmp_path, version):
    result = admixk.load(TESTS / "saved" / version / "finished")
    (tmp_path / "page.html").write_text(result.report(), "utf-8")
    browser = browse(tmp_path / "page.html")
    assert any(text.startswith("Weighted axis 1") for text in texts(browser, "#pca text"))
    for k in result.fits:
        choose_k(browser, k)
        assert browser.find_element("id", "residuals").is_displayed() == (k == result.recommended_k)


def test_the_bars_have_the_clusters_names_and_colours(plain, browse, tmp_path):
    names = NAMES[:2]
    result = plain.with_style(2, names=names, colours=[plot.colour(2), plot.colour(1)])
    (tmp_path / "page.html").write_text(page := result.report(k=2), "utf-8")
    browser = browse(tmp_path / "page.html")
    q = result.fit(2).q[bar_rows(page, 2)]
    assert painted(browser, 36, 2) == pytest.approx(q[:, ::-1], abs=0.01)
    assert texts(browser, "#bars .key text") == texts(browser, "#pca .key text") == ["K = 2", *names]
    assert any(line.startswith(f"{names[q[0].argmax()]}: ") for line in hover(browser, 0, 36))
    choose_k(browser, 3)
    assert texts(browser, "#bars .key text")[1] == "cluster 1"


def test_an_outgroup_belongs_to_no_cluster_wherever_ancestry_is_shown(browse, tmp_path):
    g = admixk.read(TESTS / "worlds/outgroup.vcf.gz")
    g = replace(g, individuals=g.individuals.with_columns(population=pl.lit("all")))
    admixk.sweep(g, [3], out=tmp_path / "result", starts=1, folds=0, threads=1)
    result = admixk.load(tmp_path / "result")
    is_outgroup = g.individuals["individual"].is_in(["s1", "s3", "s16"]).to_numpy()

    assert np.array_equal(result.ancestry(3).filter(cluster=1)["proportion"].is_null(), is_outgroup)
    written = pl.read_csv(tmp_path / "result/ancestry.3.tsv", separator="\t")
    assert np.array_equal(written["cluster_1"].is_null(), is_outgroup)
    assert result.mean_ancestry(3)["n"].to_list() == [24] * 3
    assert np.allclose(np.loadtxt(tmp_path / "result/outgroup.3.Q")[is_outgroup], 1 / 3, atol=1e-6)
    assert np.allclose(result.fit(3).q.sum(axis=1), 1)
    page = (tmp_path / "result/report.html").read_text("utf-8")
    assert "Three outgroup samples belong to no cluster" in page
    assert "by projection" not in page

    (axis,) = plot.ancestry(result.ancestry(3)).axes
    assert [text.get_text() for text in axis.get_legend().get_texts()] == ["no cluster"]
    (hatched,) = (each for each in axis.collections if each.get_hatch())
    assert [hatched.get_paths()[0].contains_point((bar + 0.5, 0.5)) for bar in (23, 24, 26)] == [0, 1, 1]

    browser = browse(tmp_path / "result/report.html")
    assert np.array_equal(painted(browser, 27, 3).any(axis=1), np.arange(27) < 24)
    assert texts(browser, "#bars .key text")[-1] == texts(browser, "#pca .key text")[-1] == "no cluster"
    assert hover(browser, 26, 27)[1:] == ["set aside: outgroup individual", "no cluster"]


def test_hovering_names_the_individual_and_names_stay_text(awkward, browse, tmp_path):
    result, folder = awkward
    browser = browse(folder / "report.html")
    rows = bar_rows((folder / "report.html").read_text("utf-8"), result.recommended_k)
    ids = result.individuals["individual"].gather(rows).to_list()
    assert browser.title == f"admixk: {FILE}"
    assert FILE in browser.find_element("class name", "source").text
    assert len(browser.find_elements("tag name", "script")) == 2
    assert len(browser.find_elements("tag name", "img")) == 7
    assert len(browser.find_elements("tag name", "figure")) == 7 + 6
    originals = dict(result.set_aside.filter(kind="individual").select("id", "like").rows())
    assert originals.keys() & {NAMES[1], NAMES[6]}
    for bar in [*range(12), 35]:
        row = result.individuals["individual"].index_of(ids[bar])
        who, *lines = hover(browser, bar, 36)
        assert who == f"{ids[bar]} ({result.individuals['population'][row]})"
        if ids[bar] in originals:
            mark = lines.pop(0)
            assert mark.startswith("set aside: ")
            assert mark.endswith(originals[ids[bar]] or "")
        if row == 7:
            assert lines == ["no calls"]
            assert not painted(browser, 36, 3)[bar].any()
        else:
            q = result.fit(result.recommended_k).q[row]
            percents = dict(map(int, re.findall(r"\d+", line)) for line in lines)
            assert [percents.get(c + 1, 0) for c in range(len(q))] == pytest.approx(100 * q, abs=1)
    assert set(ids[:12]) == set(NAMES)
    pick(browser, "colours", "population")
    saved = save_all(browser, tmp_path)
    for name in ("bars", "pca", "residuals"):
        assert set(NAMES) <= set(saved[f"{name}.K{result.recommended_k}.svg"])


def test_names_are_no_formulas_in_any_table_and_load_unchanged(awkward):
    result, folder = awkward
    defused = set()
    for path in folder.rglob("*.tsv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells = {cell for row in csv.reader(file, delimiter="\t") for cell in row}
        assert not [cell for cell in cells if re.match(r"\s*([=@+]|-\D)", cell)], path.name
        if any(cell.startswith("'=1+1") for cell in cells):
            defused.add(path.relative_to(folder).as_posix())
    assert {"ancestry.3.tsv", "relatives.tsv", "posterior.tsv", "diagnosis/residuals.tsv"} <= defused
    loaded = admixk.load(folder)
    assert loaded.info["name"] == FILE
    assert loaded.individuals.equals(result.individuals)
    assert loaded.individuals.select(HEADINGS).rows() == [(name,) * len(NAMES) for name in NAMES * 3]
    assert loaded.individuals["population"].to_list() == np.repeat(NAMES, 3).tolist()
    assert loaded.relatives.equals(result.relatives)
    assert loaded.diagnosis.evidence["residuals"].equals(result.diagnosis.evidence["residuals"])


def test_names_stay_text_in_notes_and_in_a_notebook(plain):
    text = " ".join(NAMES)
    result = replace(
        plain,
        choices=plain.choices.with_columns(note=pl.lit(text)),
        provenance=replace(plain.provenance, notes=[Note(RECORDED, text)]),
    )
    result = as_recorded(result, text, text)
    for page, count in ((result._repr_html_(), 2), (result.report(), 3)):
        assert html.unescape(page).count(text) == count + len(plain.choices)
        assert not [name for name in NAMES[:4] if name != "</script>" and name in page]
    assert "mathjax_ignore" in result._repr_html_()


def test_the_page_opens_with_the_summary_and_has_its_grounds(plain):
    rows = [("individual", NAMES[0], RELATIVE, 1, NAMES[3]), ("locus", NAMES[2], OUTLIER_LOCI, 1, None)]
    tests = [Test("structure", name, 1.5, 2.25, 0.04) for name in MEANINGS]
    result = with_answer(plain, "clusters", 3, tests=tests, matches=[Match(NAMES[3], 1, 0.9)])
    result = replace(result, set_aside=pl.DataFrame(rows, SET_ASIDE, orient="row"))
    page = result.report()
    assert not [name for name in (NAMES[0], NAMES[2], NAMES[3]) if name in page]
    opening = html.unescape(page.partition("</header>")[0])
    grounds, set_aside = part_under("What decided", page), part_under("What was set aside", page)
    assert "This was judged on" in opening.partition("<details>")[2]
    assert "This was judged on" not in opening.partition("<details>")[0]
    notebook = html.unescape(result._repr_html_())
    assert all(each.text in opening and each.text in notebook for each in wording.summary(result))
    assert re.findall(r'download="(\w+)', grounds) == ["scree", "verdict"]
    assert all(meaning.definition in grounds for meaning in MEANINGS.values())
    assert re.search(r">1\.5<.*?>2\.25<.*?>no<.*?>0\.04<", grounds, re.DOTALL)
    assert all(text in set_aside for text in ("1 close relative", NAMES[0], NAMES[3], "1 outlier locus"))


def test_the_page_is_in_the_order_of_a_paper(mapped):
    assert re.findall("<h2>(.*)</h2>", mapped[1].read_text("utf-8")) == [
        *("Ancestry", "Ancestry on the map", "Principal components", "Does this K fit, and for whom?"),
        *("What parts the clusters?", "Where the criteria agree, and where they do not", "Populations"),
        *("What was set aside", "What was filtered or assumed", "Methods"),
    ]


def test_a_duplicate_is_said_to_have_its_originals_ancestry_and_has_it(three):
    g = admixk.Genotypes.from_array(three.to_array()[[*range(36), 0]])
    result = admixk.sweep(g, 3, **QUICK)
    assert result.fit(3).q[36].tolist() == result.fit(3).q[0].tolist()
    page = result.report()
    opening, set_aside = html.unescape(page.partition("</header>")[0]), part_under("What was set aside", page)
    for part in (opening, set_aside):
        assert "has its original's ancestry" in part
        assert "projection" not in part
    assert "low depth" not in set_aside
    assert "loci" not in set_aside


def test_an_old_folder_says_what_it_recorded_and_claims_no_new_rule(plain):
    page = as_recorded(plain, "Recommended K = 3: as recorded.", "A recorded reason.").report()
    for phrase in (
        "K = 3: as recorded.",
        "A recorded reason.",
        "larger of two counts",
        "shape of the ordination",
    ):
        assert phrase in page
    for phrase in ("neural network", "pairwise-complete", "probability", "What decided", "<b>Set aside"):
        assert phrase not in page
    saved = admixk.load(TESTS / "saved/1/finished")
    page = html.unescape(saved.report())
    for phrase in (saved.recommendation, saved.diagnosis.explanation, "The tests behind the verdict"):
        assert phrase in page
    for phrase in ("neural network", "pairwise-complete", "What decided", "<b>Set aside"):
        assert phrase not in page


def test_the_methods_follow_the_settings(three, plain):
    chosen = {"starts": 2, "folds": 3, "holdout": "entries", "shrink": 0.25, "seed": 77, "method": "em"}
    chosen |= {"iterations": 5, "bootstrap": 4, "level": 0.05, "criteria": "dic", "chains": 2, "sweeps": 44}
    chosen |= {"frequencies": "correlated", "inbreeding": "cluster"}
    g = admixk.qc(three, min_maf=0.2)
    text, usual = paragraph(admixk.sweep(g, [1, 3], **QUICK | chosen)), paragraph(plain)
    for phrase in (
        *(
            f"36 individuals at {g.n_loci} loci",
            "frequency of at least 0.2",
            "EM algorithm",
            "K = 1 and 3",
            "seed 77",
        ),
        *("best of 2 starts", "3-fold cross-validation hid single genotypes", "0.25 pseudo-counts"),
        *("stopped at 5 iterations", "4 bootstrap samples", "0.05 level", "2 chains of 44 sweeps"),
        *("correlated frequencies", "coefficient for each cluster", "grouped into modes"),
    ):
        assert phrase in text
        assert phrase not in usual
    for phrase in ("block Newton", "K = 1 to 4", "from one start", "K = 3 is one more", "values of K"):
        assert phrase in usual
    assert usual.replace("\n", "</p><p>") in html.unescape(plain.report())


def test_the_methods_name_pruning_only_where_loci_were_pruned():
    x = admixk.simulate.discrete(100, 150, 2, fst=0.1, ancestral=(0.3, 0.7)).to_array()
    assert "prun" not in paragraph(admixk.sweep(admixk.Genotypes.from_array(x), 2, screen=False, **QUICK))
    doubled = admixk.sweep(admixk.Genotypes.from_array(x.repeat(2, axis=1)), 2, screen=False, **QUICK)
    assert "150 loci (after LD pruning removed 150)" in paragraph(doubled)


def test_the_methods_put_every_filter_in_words(three):
    no_filters = {"g", "keep_failed", "ld_window", "threads"}
    assert set(methods.FILTERS) == set(signature(admixk.qc).parameters) - no_filters | {"failed_filter"}
    tags = three.loci.with_columns(
        locus=pl.format("{}_{}", pl.int_range(pl.len()) // 2, pl.int_range(pl.len()))
    )
    g = admixk.qc(replace(three, loci=tags.with_columns(position=1)), one_per_rad_locus=True)
    assert "after these filters: one SNP per RAD locus." in paragraph(admixk.sweep(g, 2, **QUICK))


def test_the_methods_give_the_floor_under_delta_k(three):
    result = admixk.sweep(three, [2, 3, 4, 5, 6], **QUICK | {"starts": 3})
    assert result.criteria["delta_k"].count()
    assert "SD floored at 0.1" in paragraph(result)


def test_the_methods_claim_no_matching_or_tests_that_were_not_done(three, plain):
    def start(k, role, number):
        return plain.fit(k).q, plain.fit(k).p

    text = paragraph(admixk.sweep(three, [2, 3], init=start, **QUICK))
    assert "our own choosing" in text
    assert "matched" not in text
    assert "components" not in paragraph(with_answer(plain, "unclear", 1, "too_little", tests=[]))
    assert "held-out" not in paragraph(with_answer(plain, "unclear", 2, tests=[]))
    assert "KING" not in paragraph(admixk.sweep(three, 2, screen=False, **QUICK))


@pytest.mark.parametrize(
    ("facts", "phrase"),
    [
        ({"basis": "main_axes"}, "50% of the first one's signal"),
        ({"basis": "distinct_groups"}, "smaller ones that differed as much"),
        ({"basis": "no_axis"}, "a single population"),
        ({"basis": "evidence"}, "correlated allele frequencies (Falush et al. 2003)"),
        ({"basis": "populations"}, "sampled populations that the components told apart"),
        ({"basis": "gradient"}, "the two ends of a gradient"),
        ({"is_subsampled": True}, "30 individuals (a subsample"),
        ({"tests": [GAP, Test("boundary", "jump", 0, 0.5)]}, "(Hausdorf & Hennig 2020)"),
        ({"tests": [Test("gradient", "neighbours", 0, 2)], "n_sites": 9}, "a gradient among 9 sites"),
        ({"tests": [Test("gradient", "fading", 0.1, 0.2)]}, "signal faded gradually"),
        ({"tests": [replace(GAP, value=0)]}, "Neither a gradient nor a boundary was shown"),
    ],
)
def test_the_methods_give_the_rule_that_ran_and_exactly_its_references(plain, facts, phrase):
    text, references = methods.describe(with_answer(plain, "clusters", 3, **facts))
    assert phrase in text
    assert phrase not in paragraph(with_answer(plain, "clusters", 3))
    cited = set(re.findall(r"\((\w+)[^()]* (\d{4})\)", text))
    assert ("Manichaikul", "2010") in cited
    assert [re.match(r"(\w+).*?\((\d{4})\)", each).groups() for each in references] == sorted(cited)


@pytest.mark.parametrize(
    ("verdict", "k", "headline"),
    [
        ("clusters", 3, "3 ancestry clusters"),
        ("unstructured", 1, "One population"),
        ("cline", 2, "A gradient, not clusters"),
        ("clusters_and_cline", 3, "Clusters, with gradients"),
        ("unclear", 3, "the verdict is unclear"),
        ("unstructured", 3, "K = 3, with the verdict unstructured"),
        ("clusters", 1, "K = 1, with the verdict clusters"),
    ],
)
def test_the_answer_follows_the_verdict(plain, verdict, k, headline):
    result = with_answer(plain, verdict, k, tests=[] if verdict == "unclear" else [GAP])
    page = result._repr_html_()
    assert headline in re.search("<h3>(.*)</h3>", page)[1]
    assert f"<b>Verdict: {verdict}.</b>" in page
    assert ("too few data" if verdict == "unclear" else methods.VERDICTS[verdict]) in paragraph(result)


@pytest.mark.parametrize("ks", [[1, 2, 5], [4, 5, 6]])
def test_a_range_that_misses_the_answer_says_so(three, ks):
    result = admixk.sweep(three, ks, **QUICK)
    assert wording.headline(result) == "The genotypes support K = 3, which was not fitted"
    assert "of the values fitted" in paragraph(result)


def test_the_command_line_writes_the_report(cli, bed, tmp_path):
    out, page = tmp_path / "out", tmp_path / "out/report.html"
    assert cli("sweep", bed, "-k", "1-3", "--starts", 1, "--folds", 0, "--threads", 1, "-o", out)[0] == 0
    first = page.read_text("utf-8")
    assert "<h1>2 ancestry clusters" in first
    page.unlink()
    assert cli("report", out)[:2] == (0, f"{page}\n")
    assert page.read_text("utf-8") == first
    status, _, error = cli("report", tmp_path)
    assert status != 0
    assert "not a result folder" in error


@pytest.mark.parametrize(
    ("k", "options", "expected"),
    [
        (3, {"folds": 2}, "K = 3, the only one fitted"),
        (1, {}, "K = 1, the only one fitted"),
        (None, {"supervised": NAMES[:3] * 12}, "<td[^>]*>&lt;/script&gt;</td>.*held in their clusters"),
    ],
)
def test_one_k_renders(three, browse, tmp_path, k, options, expected):
    result = admixk.sweep(three, k, out=tmp_path, **QUICK | options)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.search(expected, page, re.DOTALL)
    assert "We compared" not in page
    assert "all runs ended in one mode" not in page
    assert painted(browse(tmp_path / "report.html"), 36, result.recommended_k).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("has_ancestry", [True, False])
def test_imported_runs_render_with_only_ancestry_or_only_likelihoods(plain, browse, tmp_path, has_ancestry):
    plain.save(tmp_path / "ours", report=False)
    files = sorted((tmp_path / "ours").glob("*.Q" if has_ancestry else "log*.out"))
    result = admixk.import_runs(files)
    result.save(tmp_path / "out")
    browser = browse(tmp_path / "out/report.html")
    assert browser.find_element("tag name", "h1").text == "No K can be recommended from these runs"
    assert len(browser.find_elements("css selector", "#ks button")) == 4 * has_ancestry
    assert len(browser.find_elements("tag name", "img")) == (not has_ancestry)
    assert len(browser.find_elements("tag name", "svg")) == has_ancestry
    assert "We summarised 4 runs" in browser.find_element("id", "methods").text


@pytest.mark.parametrize(
    ("columns", "has_pies"),
    [
        ({"longitude": np.arange(36.0), "latitude": np.arange(36.0) * 10}, False),
        ({"longitude": ["east"] * 36, "latitude": ["north"] * 36}, False),
        ({"longitude": [1.0] * 36, "latitude": [2.0] * 36}, False),
        ({"latitude": np.arange(36.0)}, False),
        ({"x": [None, np.inf, *[0.0, 1.0] * 17]}, True),
    ],
)
def test_bad_coordinates_render(plain, columns, has_pies):
    individuals = plain.individuals.select("individual", **{a: pl.Series(b) for a, b in columns.items()})
    result = replace(plain, individuals=individuals)
    page = result.report()
    assert sorted(bar_rows(page, 3)) == list(range(36))
    assert ("Mean ancestry at each place" in page) == has_pies


def test_a_full_page_drops_the_rarest_modes_and_says_so(plain, monkeypatch):
    best, common, rare = np.random.default_rng(0).dirichlet(np.full(3, 0.3), (3, 36))
    result = with_runs(plain, {3: [best, rare, common, common]})
    monkeypatch.setattr(figures, "images", lambda result: {})
    whole = result.report()
    assert "leaves out the rarest" not in whole
    monkeypatch.setattr(bars, "MAX_BYTES", bars.n_bytes(data_of(whole)) - best.size)
    page = result.report()
    assert [(run["runs"], run["is_reported"]) for run in data_of(page)["runs"]] == [(1, True), (2, False)]
    assert "leaves out the rarest" in page


def test_heatmaps_that_would_fill_the_page_are_kept_nearest_to_its_k(plain, monkeypatch):
    monkeypatch.setattr(figures, "images", lambda result: {})
    monkeypatch.setattr(panels, "MAX_HEATMAP_BYTES", 3 * 36**2)
    page = plain.report(4)
    assert list(data_of(page)["residuals"]) == ["4", "3"]
    assert re.findall(r"no heatmap at K = (\d)", page) == ["1", "2"]


def test_10000_individuals_with_five_modes_at_every_k_take_under_10_mb(awkward):
    n, random, (small, _) = 10_000, np.random.default_rng(0), awkward
    x, y, *scores = random.random((12, n))
    components = {f"pc{axis}": values for axis, values in enumerate(scores, 1)}
    ids = [f"a_rather_long_sample_name_{row:05}" for row in range(n)]
    big = replace(
        small,
        answer=replace(small.answer, k=12, supported_k=12),
        fits={1: small.fit(2)},
        individuals=pl.DataFrame({"individual": ids, "population": np.arange(n) % 52, "x": x, "y": y}),
        tables=small.tables | {"components": pl.DataFrame({"individual": ids} | components)},
    )
    # The diagnosis takes at most 600 individuals.
    first, second = np.array(ids)[np.stack(np.triu_indices(600, 1))]
    noise = random.random((2, len(first)))
    evidence = small.diagnosis.evidence | {
        "residuals": pl.DataFrame({"first": first, "second": second, "correlation": noise[0] - 0.5}),
        "pairs": pl.DataFrame({"distance": noise[0], "genetic": noise[1]}),
    }
    big = with_runs(big, {k: list(random.dirichlet(np.ones(k), (5, n))) for k in range(1, 13)})
    page = replace(big, diagnosis=replace(small.diagnosis, evidence=evidence)).report()
    runs = data_of(page)["runs"]
    assert len(runs) == 1 + 11 * 5
    assert all(len(base64.b64decode(run["q"])) == n * run["k"] for run in runs)
    assert len(page.encode()) < 10e6


def test_a_projection_has_a_page_that_sets_strangers_apart(browse, tmp_path):
    random = np.random.default_rng(1)
    p = random.beta(0.5, 0.5, (3, 600))
    reference = admixk.Genotypes.from_array(random.binomial(2, p[[0] * 20 + [1] * 20]))
    sheet = pl.DataFrame({"individual": ["<img src=x>", "a", "b", "c"]})
    new = admixk.Genotypes.from_array(random.binomial(2, p[[2, 0, 0, 1]]), samples=sheet)
    found = admixk.project(new, admixk.sweep(reference, k=2, folds=0, starts=1, screen=False), 2)
    found.save(tmp_path)
    browser = browse(tmp_path / "projected.2.html")
    assert browser.find_element("tag name", "h1").text.endswith("does not explain 1 of 4 individuals")
    assert browser.find_element("css selector", "#flagged td").text == "<img src=x>"
    assert np.abs(painted(browser, 4, 2)[-1] - found.q[0]).max() < 0.02
    saved = pl.read_csv(tmp_path / "projected.2.tsv", separator="\t")
    assert saved["unexplained"].to_list() == [True, False, False, False]
