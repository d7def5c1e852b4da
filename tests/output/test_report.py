"""report.html: its words, the folder around it, and the page in a browser."""

import base64
import csv
import html
import json
import re
import shutil
from dataclasses import replace
from inspect import signature
from io import BytesIO

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread
from selenium import webdriver
from selenium.webdriver.support.select import Select

import admixk
from admixk import plot
from admixk.notes import RECORDED, Note
from admixk.output import wording
from admixk.output.report import bars, figures, methods
from admixk.results.answer import MEANINGS, OUTLIER_LOCI, RELATIVE, SET_ASIDE, Answer, Grounds, Match, Test
from admixk.results.clusters import match, mode_table
from paths import TESTS

QUICK = {"starts": 1, "folds": 0, "threads": 1, "find_relatives": False}
NAMES = [
    *("<script>alert(1)</script>", "</script>", "<!--<script>", "<img src=x>", "{{ 7 * 7 }}", "$x^2$"),
    *("=1+1", "@SUM(A1)", "_x", '"it\'s" & so', "Якуты", "漢族"),
]
HEADINGS = [f"{name} site" for name in NAMES]
GAP = Test("boundary", "gap", 0.9, 0.55)
FILE = '=1+1 <script> $x^2$ "it\'s" 漢'


def with_runs(result, runs):
    """The result, with these ancestries at each K."""
    matched = match(runs)
    return replace(
        result,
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

    def visit(path):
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
    assert {url for url in urls if not url.startswith("data:")} == opened


def painted(browser, n, k):
    """Bars x clusters: the share of each colour down the middle of each bar."""
    image = browser.execute_script("return document.getElementById('bars').toDataURL()").partition(",")[2]
    rows = np.rint(255 * imread(BytesIO(base64.b64decode(image))))[:220]
    pixels = rows[:, ((np.arange(n) + 0.5) * rows.shape[1] / n).astype(int), None].swapaxes(0, 1)
    colours = [[*bytes.fromhex(plot.colour(cluster + 1)[1:]), 255] for cluster in range(k)]
    return (pixels == colours).all(axis=3).mean(axis=1)


def hover(browser, bar, n):
    canvas = browser.find_element("id", "bars")
    browser.execute_script("arguments[0].scrollIntoView({ block: 'center' })", canvas)
    offset = round(((bar + 0.5) / n - 0.5) * canvas.size["width"])
    webdriver.ActionChains(browser, duration=0).move_to_element_with_offset(canvas, offset, -20).perform()
    return browser.find_element("id", "tip").get_attribute("textContent").split("\n")


def test_the_controls_draw_each_k_and_mode(plain, browse, tmp_path):
    random = np.random.default_rng(0)
    best, common, finer = (random.dirichlet(np.full(k, 0.3), 36) for k in (3, 3, 4))
    finer[0] = [0.988, 0.012, 0, 0]
    result = with_runs(plain, {3: [best, common, common], 4: [finer]})
    (tmp_path / "page.html").write_text(page := result.report(), "utf-8")
    browser, menu = browse(tmp_path / "page.html"), ("id", "modes")
    rows = [result.individuals["individual"].index_of(name) for name in data_of(page)["ids"]]
    assert sorted(rows) == list(range(36))
    assert painted(browser, 36, 3) == pytest.approx(best[rows], abs=0.01)
    choice = Select(browser.find_element(*menu))
    assert [option.text for option in choice.options] == ["2: 1 run, reported", "1: 2 runs"]
    choice.select_by_index(1)
    assert painted(browser, 36, 3) == pytest.approx(result.mode_ancestries[3][0][rows], abs=0.01)
    browser.find_element("css selector", "#ks [value='4']").click()
    assert painted(browser, 36, 4) == pytest.approx(result.fit(4).q[rows], abs=0.01)
    assert browser.find_element("css selector", "[aria-pressed=true]").text == "K = 4"
    assert not browser.find_element(*menu).is_displayed()


def test_the_bars_have_the_clusters_names_and_colours(plain, browse, tmp_path):
    names = NAMES[:2]
    result = plain.with_style(2, names=names, colours=[plot.colour(2), plot.colour(1)])
    (tmp_path / "page.html").write_text(page := result.report(k=2), "utf-8")
    browser = browse(tmp_path / "page.html")
    rows = [result.individuals["individual"].index_of(name) for name in data_of(page)["ids"]]
    q = result.fit(2).q[rows]
    assert painted(browser, 36, 2) == pytest.approx(q[:, ::-1], abs=0.01)
    assert [entry.text for entry in browser.find_elements("css selector", "#key span")] == names
    assert any(line.startswith(f"{names[q[0].argmax()]}: ") for line in hover(browser, 0, 36))
    browser.find_element("css selector", "#ks [value='3']").click()
    assert browser.find_element("css selector", "#key span").text == "cluster 1"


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
    assert browser.find_element("css selector", "#key .hatched").text == "no cluster"
    assert hover(browser, 26, 27)[1:] == ["set aside: outgroup individual", "no cluster"]


def test_hovering_names_the_individual_and_names_stay_text(awkward, browse):
    result, folder = awkward
    browser, ids = browse(folder / "report.html"), data_of((folder / "report.html").read_text("utf-8"))["ids"]
    assert browser.title == f"admixk: {FILE}"
    assert FILE in browser.find_element("class name", "source").text
    assert len(browser.find_elements("tag name", "script")) == 2
    assert (
        len(browser.find_elements("tag name", "img"))
        == len(browser.find_elements("tag name", "figure"))
        == 12
    )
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


def test_the_page_opens_with_the_summary_and_then_its_grounds(plain):
    rows = [("individual", NAMES[0], RELATIVE, 1, NAMES[3]), ("locus", NAMES[2], OUTLIER_LOCI, 1, None)]
    tests = [Test("structure", name, 1.5, 2.25, 0.04) for name in MEANINGS]
    result = with_answer(plain, "clusters", 3, tests=tests, matches=[Match(NAMES[3], 1, 0.9)])
    result = replace(result, set_aside=pl.DataFrame(rows, SET_ASIDE, orient="row"))
    page = result.report()
    assert not [name for name in (NAMES[0], NAMES[2], NAMES[3]) if name in page]
    opening, grounds, set_aside = map(html.unescape, page.split("<h2>")[:3])
    notebook = html.unescape(result._repr_html_())
    assert all(each.text in opening and each.text in notebook for each in wording.summary(result))
    assert re.findall(r'download="(\w+)', grounds) == ["scree", "verdict"]
    assert all(meaning.definition in grounds for meaning in MEANINGS.values())
    assert re.search(r">1\.5<.*?>2\.25<.*?>no<.*?>0\.04<", grounds, re.DOTALL)
    assert all(text in set_aside for text in ("1 close relative", NAMES[0], NAMES[3], "1 outlier locus"))


def test_a_duplicate_is_said_to_have_its_originals_ancestry_and_has_it(three):
    g = admixk.Genotypes.from_array(three.to_array()[[*range(36), 0]])
    result = admixk.sweep(g, 3, **QUICK)
    assert result.fit(3).q[36].tolist() == result.fit(3).q[0].tolist()
    opening, _, set_aside = html.unescape(result.report()).split("<h2>")[:3]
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
    assert usual in html.unescape(plain.report())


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
    assert len(browser.find_elements("tag name", "figure")) == (not has_ancestry)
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
    assert sorted(bars.data(result)["ids"]) == sorted(individuals["individual"])
    assert ("Mean ancestry at each place" in result.report()) == has_pies


def test_a_full_page_drops_the_rarest_modes_and_says_so(plain, monkeypatch):
    best, common, rare = np.random.default_rng(0).dirichlet(np.full(3, 0.3), (3, 36))
    result = with_runs(plain, {3: [best, rare, common, common]})
    monkeypatch.setattr(figures, "images", lambda result: {})
    assert "leaves out the rarest" not in result.report()
    ids = json.dumps([result.individuals["individual"].to_list(), {}])
    monkeypatch.setattr(bars, "MAX_BYTES", len(ids) + 3 * best.size)
    page = result.report()
    assert [(run["runs"], run["is_reported"]) for run in data_of(page)["runs"]] == [(1, True), (2, False)]
    assert "leaves out the rarest" in page


def test_10000_individuals_with_five_modes_at_every_k_take_under_10_mb(awkward):
    n, random, (small, _) = 10_000, np.random.default_rng(0), awkward
    x, y, pc1, pc2 = random.random((4, n))
    ids = [f"a_rather_long_sample_name_{row:05}" for row in range(n)]
    big = replace(
        small,
        answer=replace(small.answer, k=12, supported_k=12),
        fits={1: small.fit(2)},
        individuals=pl.DataFrame({"individual": ids, "population": np.arange(n) % 52, "x": x, "y": y}),
        tables=small.tables | {"components": pl.DataFrame({"individual": ids, "pc1": pc1, "pc2": pc2})},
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
