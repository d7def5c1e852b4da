"""The figures, read back from their artists and files."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from numpy.testing import assert_allclose, assert_array_equal

import admixk
from admixk import AdmixkError, plot
from admixk.files import long_ancestry
from admixk.judging.criteria.criterion import Evidence
from admixk.judging.criteria.likelihood import delta_k
from admixk.models.pca import SOURCE
from admixk.plot import style
from admixk.results.answer import MEANINGS, QUESTIONS, Answer, Grounds, Test

NAMES = ["<script>", "</script>", "$x^2$", "$\\frac$", "=1+1", "_x", '"it\'s" & so', "Якуты"]


def shares(k, n=12):
    return np.random.default_rng(k).dirichlet(np.ones(k), n)


def long(q, **columns):
    return long_ancestry(pl.DataFrame({"individual": [f"i{row}" for row in range(len(q))]} | columns), q)


def every_k(ks, **columns):
    return pl.concat(long(shares(k), **columns).select(pl.lit(k).alias("k"), pl.all()) for k in ks)


TABLES = {
    "ancestry": long(shares(3), population=list("abc") * 4),
    "criteria": pl.DataFrame({"k": [1, 2, 3], "cv_error": [0.6, 0.4, 0.5], "cv_se": [0.01, 0.02, 0.03]}),
    "traces": pl.DataFrame(
        {"k": 2, "chain": [1, 1, 2, 2], "sweep": [1, 2, 1, 2], "log_likelihood": [-9.0, -5, -8, -4]}
    ),
    "ordination": pl.DataFrame(
        {"population": list("abab"), "pc1": [1.0, 2, 3, 4], "pc2": [5.0, 7, 6, 8], "cluster": [3, 1, 3, 1]}
    ),
    "distance": pl.DataFrame(
        {"distance": [1.0, 1, 2, 2], "genetic": [0.1, 0.3, 0.4, 0.8], "across": [False, False, False, True]}
    ),
    "pies": long(np.array([[1, 0], [0.5, 0.5], [0, 1]]), x=[0.0, 0, 3], y=[5.0, 5, 1]),
    "residuals": pl.DataFrame({"first": list("aab"), "second": list("bcc"), "correlation": [0.1, -0.2, 0.3]}),
    "scree": pl.DataFrame(
        {"axis": [1, 2, 3], "variance_share": [0.2, 0.1, 0.05], "reading": [SOURCE, None, "other"]}
    ),
    "triangle": pl.DataFrame({"hybrid_index": [0.5, 1], "heterozygosity": [1.0, 0], "class": ["f1", None]}),
    "stability": pl.DataFrame({"k": [2, 2, 3, 3], "refit": "loci", "stability": [1.0, 0.8, 0.6, 0.2]}),
}


TABLES["map"] = TABLES["pies"]


def drawn_shares(axis, n):
    """Individuals x clusters, from the height of each colour's outline over the middle of each bar."""
    tops = {}
    for area in (each for each in axis.collections if isinstance(each, PolyCollection)):
        edges = list(pairwise(area.get_paths()[0].vertices))
        tops[to_hex(area.get_facecolor()[0]).upper()] = [
            max(a[1] for a, b in edges if min(a[0], b[0]) < bar + 0.5 < max(a[0], b[0])) for bar in range(n)
        ]
    return np.diff([tops[plot.colour(cluster + 1)] for cluster in range(len(tops))], axis=0, prepend=0).T


def drawn_rows(axis, q):
    gaps = np.abs(drawn_shares(axis, len(q))[:, None] - q).max(axis=2)
    assert gaps.min(axis=1).max() < 1e-9
    assert sorted(gaps.argmin(axis=1)) == list(range(len(q)))
    return gaps.argmin(axis=1).tolist()


def marks_by_height(axis):
    """The K of each drawn point, from the lowest on the page to the highest."""
    axis.figure.draw_without_rendering()
    marks = [
        (height, k)
        for line in axis.lines
        if line.get_marker() in ("o", "^", "x")
        for k, (_, height) in zip(
            line.get_xdata(orig=False), line.get_transform().transform(line.get_xydata()), strict=True
        )
    ]
    return [k for _, k in sorted(mark for mark in marks if np.isfinite(mark[0]))]


def names_on(axis):
    return [text.get_text() for text in axis.texts]


def saved(figure, kind):
    file = BytesIO()
    figure.savefig(file, format=kind)
    return file.getvalue()


def svg_texts(svg):
    return {text.text for text in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")}


def test_every_figure_but_those_of_records_has_a_table_here():
    of_results = {"tree", "fst", "informative_loci"}
    assert set(plot.__all__) - set(TABLES) == {"verdict", "migration_fit", "colour", "save"} | of_results


@pytest.mark.parametrize("name", TABLES)
def test_each_draws_on_its_own_figure_or_on_a_given_axis(name):
    draw, figure = getattr(plot, name), Figure()
    given, other = figure.subplots(1, 2)
    assert draw(TABLES[name]).axes[0].has_data()
    assert draw(TABLES[name], ax=given) is figure
    assert given.has_data()
    assert not other.has_data()


def test_the_verdict_draws_on_an_axis_for_each_panel():
    grounds = Grounds("step", 50, 500, tests=[Test("boundary", "gap", 0.9, 0.5)])
    figure = Figure()
    *given, other = figure.subplots(3)
    assert plot.verdict(Answer(3, "clusters", 0.9, [3], 3, grounds), ax=given) is figure
    assert (
        plot.verdict(Answer(3, "clusters", 0.9, [3], 3, grounds), ax=Figure().subplots()).axes[0].child_axes
    )
    assert all(axis.has_data() for axis in given)
    assert not other.has_data()


@pytest.mark.parametrize("name", TABLES)
def test_wrong_tables_are_refused(name):
    table = TABLES[name]
    worded = table.with_columns(pl.selectors.numeric().cast(pl.String) + " km")
    for wrong in (table.to_numpy(), table.clear(), pl.DataFrame({"other": [1]}), worded):
        with pytest.raises(AdmixkError):
            getattr(plot, name)(wrong)
    with pytest.raises(AdmixkError, match="axis"):
        getattr(plot, name)(table, ax=Figure())


def test_wrong_options_and_rows_are_refused():
    table = TABLES["ancestry"]
    for message, draw in {
        "order names z": lambda: plot.ancestry(table, order=["z"]),
        "no site": lambda: plot.ancestry(table, by="site"),
        "no depth": lambda: plot.ancestry(table, along="depth"),
        "column of numbers": lambda: plot.ancestry(table, along="population"),
        "sort_k": lambda: plot.ancestry(table, sort_k=2),
        "from 1": lambda: plot.ancestry(table.with_columns(pl.col("cluster") - 1)),
        "one row for each": lambda: plot.ancestry(pl.concat([table, long(shares(2), population=["a"] * 12)])),
        "3 panels": lambda: plot.ancestry(every_k([2, 3, 4]), ax=Figure().subplots(2)),
        "coordinates": lambda: plot.pies(table),
        "nothing to draw": lambda: plot.ordination(TABLES["ordination"].with_columns(pc1=None)),
        "dictionary": lambda: plot.criteria(
            {"a": TABLES["criteria"]}, pl.DataFrame({"criterion": ["cv"], "k": [2]})
        ),
    }.items():
        with pytest.raises(AdmixkError, match=message):
            draw()


@pytest.mark.parametrize("sort_k", [None, 2])
def test_bars_are_sorted_within_groups_and_in_one_order_at_every_k(sort_k):
    axes = plot.ancestry(every_k([2, 3, 4], population=list("ba") * 6), sort_k=sort_k).axes
    rows, *others = (drawn_rows(axis, shares(k)) for axis, k in zip(axes, [2, 3, 4], strict=True))
    assert others == [rows, rows]
    assert [row % 2 for row in rows] == [0] * 6 + [1] * 6
    assert names_on(axes[-1]) == ["b", "a"]
    for q in shares(sort_k or 4)[rows].reshape(2, 6, -1):
        main = q.argmax(axis=1)
        assert np.count_nonzero(np.diff(main)) == len(set(main)) - 1
        for cluster in set(main):
            assert len(set(np.sign(np.diff(q[main == cluster, cluster])))) <= 1


def test_a_gradient_is_sorted_without_a_false_step():
    first = np.random.default_rng(0).permutation(np.linspace(0, 1, 40))
    q = np.column_stack([first, 1 - first])
    rows = drawn_rows(plot.ancestry(long(q)).axes[0], q)
    assert_allclose(np.abs(np.diff(first[rows])), 1 / 39)
    # The two that share ancestry are neighbours, though another is commoner than one of them.
    q = np.repeat([[0.8, 0, 0.2], [0, 1, 0], [0.2, 0, 0.8]], [5, 4, 3], axis=0)
    assert (
        drawn_shares(plot.ancestry(long(q)).axes[0], 12).argmax(axis=1).tolist()
        == [0] * 5 + [2] * 3 + [1] * 4
    )


def test_intervals_are_those_of_each_bars_main_cluster():
    q, se = shares(3), shares(3)[::-1] / 4
    table = long(q).with_columns(se=se.ravel())
    bars, below = plot.ancestry(table, intervals=True).axes
    rows = drawn_rows(bars, q)
    main = q[rows].argmax(axis=1)
    ends = q[rows, main][:, None] + se[rows, main][:, None] * [-1.96, 1.96]
    lines = below.collections[0]
    assert_allclose(np.array(lines.get_segments())[:, :, 1], ends.clip(0, 1))
    assert [to_hex(shade).upper() for shade in lines.get_colors()] == [plot.colour(each + 1) for each in main]
    with pytest.raises(AdmixkError, match="--bootstrap"):
        plot.ancestry(long(q), intervals=True)


def test_many_k_share_one_given_axis():
    host = Figure().subplots()
    plot.ancestry(every_k([2, 3]), ax=host)
    upper, lower = host.child_axes
    assert drawn_rows(upper, shares(2)) == drawn_rows(lower, shares(3))


@pytest.mark.parametrize("order", [["c", "a"], pl.Series(["c", "a"]), np.array(["c", "a", "b"])])
def test_groups_follow_the_users_order(order):
    (axis,) = plot.ancestry(TABLES["ancestry"], order=order).axes
    assert names_on(axis) == ["c", "a", "b"]
    assert [row % 3 for row in drawn_rows(axis, shares(3))] == [2] * 4 + [0] * 4 + [1] * 4


def test_bars_along_a_coordinate():
    latitude = [9.0, 8, 7, 6, 5, 4, 3, 2, None, 0, -1, -2]
    table = long(shares(3), latitude=latitude, site=["north"] * 6 + ["south"] * 6)
    (axis,) = plot.ancestry(table, along="latitude").axes
    assert drawn_rows(axis, shares(3)) == [11, 10, 9, 7, 6, 5, 4, 3, 2, 1, 0, 8]
    # One member without a place does not move its group.
    (axis,) = plot.ancestry(table, by="site", along="latitude").axes
    assert drawn_rows(axis, shares(3)) == [11, 10, 9, 7, 6, 8, 5, 4, 3, 2, 1, 0]


def test_criteria_have_their_values_error_bars_and_picks():
    table, choices = TABLES["criteria"], pl.DataFrame({"criterion": ["cv"], "k": [2]})
    sets = {"one": table, "two": table.with_columns(pl.col("cv_error") * 2).reverse()}
    axes = plot.criteria(sets, {"one": choices, "two": choices.with_columns(k=3)}).axes
    for axis, name, scale, pick in zip(axes, sets, (1, 2), (2, 3), strict=True):
        line, _, (bars,) = axis.containers[0]
        values = scale * table["cv_error"].to_numpy()
        assert_allclose(line.get_xydata().T, [[1, 2, 3], values])
        assert_allclose([np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()], table["cv_se"])
        assert_allclose(axis.lines[-1].get_xydata(), [[pick, values[pick - 1]]])
        assert axis.get_title().strip() == name


@pytest.mark.parametrize(
    ("spreads", "pick", "crossed"),
    [((3, 3, 3), 2, []), ((0, 3, 3), 2, []), ((3, 0, 0), 3, [4]), ((0.2, 3, 0), 2, [4])],
)
def test_delta_k_peaks_at_the_k_that_it_labels(spreads, pick, crossed):
    levels, spreads = [-900, -500, -400, -390, -385], [0, *spreads, 3]
    values = [
        level + sign * spread for level, spread in zip(levels, spreads, strict=True) for sign in (-1, 1)
    ]
    runs = pl.DataFrame(
        {"k": np.repeat(range(1, 6), 2), "log_likelihood": np.array(values, float), "converged": True}
    )
    found = delta_k(Evidence(runs, pl.DataFrame(), 10, 10, 100, 0))
    assert found.choices["delta_k"].k == pick
    numbers = {name: found.columns[name] for name in ("delta_k", "second_difference", "run_sd")}
    table = pl.DataFrame({"k": range(1, 6)} | numbers).fill_nan(None)
    (axis,) = plot.criteria(table, pl.DataFrame({"criterion": ["delta_k"], "k": [pick]})).axes
    assert marks_by_height(axis)[-1] == pick
    assert [k for line in axis.lines if line.get_marker() == "x" for k in line.get_xdata()] == crossed
    assert (axis.get_ylabel(), axis.get_title("right")) == ("Evanno's ΔK", f"Evanno's ΔK: K = {pick}")


def test_a_value_that_only_the_floor_outranked_leaves_the_curve():
    table = pl.DataFrame({"k": [2, 3, 4], "delta_k_ln_pd": [900.0, 50, 2]})
    choices = pl.DataFrame({"criterion": ["delta_k_ln_pd"], "k": [3]})
    assert marks_by_height(plot.criteria(table, choices, columns=["delta_k_ln_pd"]).axes[0])[-1] == 3


def test_the_scree_colours_the_axes_that_count():
    (axis,) = plot.scree(TABLES["scree"].reverse()).axes
    (dots,) = axis.collections
    assert_allclose(dots.get_offsets(), [[1, 20], [2, 10], [3, 5]])
    assert [to_hex(shade).upper() == plot.colour(1) for shade in dots.get_facecolors()] == [
        True,
        False,
        False,
    ]


def test_the_verdict_has_its_probability_and_each_test_against_its_mark():
    tests = [
        Test("structure", "replication", 400, 4),
        Test("boundary", "gap", 0.25, 0.5),
        Test("boundary", "minority", 8, 8),
        Test("boundary", "jump", -1, 0.5),
    ]
    upper, lower = plot.verdict(
        Answer(3, "clusters", 0.999, [3], 3, Grounds("step", 50, 500, tests=tests))
    ).axes
    assert [bar.get_width() for bar in upper.patches] == [0.999]
    assert names_on(upper) == [">0.99"]
    assert [bar.get_width() for bar in lower.patches] == [3, 0.5, 1, 0]
    assert names_on(lower) == ["400 (mark 4)", "0.25 (mark 0.5)", "8 (mark 8)", "-1 (mark 0.5)"]
    passed, failed, *others = (bar.get_facecolor() for bar in lower.patches)
    assert passed != failed and others == [passed, failed]
    labels = [text.get_text() for text in lower.get_yticklabels()]
    assert [labels[0], labels[2]] == [QUESTIONS["structure"], QUESTIONS["boundary"]]
    assert [labels[round(bar.get_center()[1])] for bar in lower.patches] == [
        MEANINGS[test.name].label for test in tests
    ]
    for wrong in (Answer(3), Answer(1, "unclear", grounds=Grounds("too_little", 3, 1)), TABLES["scree"]):
        with pytest.raises(AdmixkError):
            plot.verdict(wrong)


def test_axes_are_labelled_with_their_variance_and_units():
    variance = TABLES["scree"].head(1).with_columns(reading=pl.lit("significant"))
    (axis,) = plot.ordination(TABLES["ordination"], variance=variance).axes
    assert (axis.get_xlabel(), axis.get_ylabel()) == ("PC1 (20.0% of variance)", "PC2")
    g = admixk.simulate.discrete(8, 50, 2, seed=1)
    for names, unit in ((("longitude", "latitude"), "km"), (("x", "y"), "units of x and y")):
        sheet = g.individuals.select("individual", **dict.fromkeys(names, pl.Series(np.arange(8.0))))
        pairs = admixk.isolation_by_distance(replace(g, individuals=sheet), threads=1).pairs
        assert plot.distance(pairs).axes[0].get_xlabel() == f"Geographic distance ({unit})"


def test_traces_have_a_line_for_each_chain_and_take_an_axis_for_each_k():
    table = pl.concat(TABLES["traces"].with_columns(pl.col("log_likelihood") * k, k=k) for k in range(1, 5))
    axes = Figure().subplots(2, 2)
    plot.traces(table, ax=axes)
    for k, axis in enumerate(axes.ravel(), 1):
        assert_allclose([line.get_ydata() for line in axis.lines], k * np.array([[-9, -5], [-8, -4]]))


def test_ordination_has_its_points_and_colours():
    table = TABLES["ordination"]
    lettered = table.with_columns(cluster="population")
    for each, by, colours in (
        (table, "population", style.COLUMN_COLOURS[:2]),
        (table, "cluster", (plot.colour(3), plot.colour(1))),
        (lettered, "cluster", style.COLUMN_COLOURS[:2]),
    ):
        groups = plot.ordination(each, by=by).axes[0].collections
        assert_array_equal([dots.get_offsets() for dots in groups], [[[1, 5], [3, 6]], [[2, 7], [4, 8]]])
        assert tuple(to_hex(dots.get_facecolor()[0]).upper() for dots in groups) == colours


def test_distance_has_its_pairs_and_their_means():
    (axis,) = plot.distance(TABLES["distance"]).axes
    pairs = sorted(map(tuple, axis.collections[0].get_offsets().tolist()))
    assert pairs == TABLES["distance"]["distance", "genetic"].rows()
    assert_allclose(axis.lines[0].get_xydata(), [[1, 0.2], [2, 0.4]])
    assert_allclose(axis.lines[1].get_xydata(), [[2, 0.8]])


def test_pies_have_each_places_mean_ancestry():
    wedges = {}
    for patch in plot.pies(TABLES["pies"]).axes[0].patches:
        if patch.get_fill():
            for wedge in patch.get_path().transformed(Affine2D().scale(1e4)).to_polygons():
                x, y = (wedge - wedge[0]).T
                share = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 / np.pi / (x[1] ** 2 + y[1] ** 2)
                wedges[*(wedge[0] / 1e4).round(9), to_hex(patch.get_facecolor()).upper()] = share
    first, second = plot.colour(1), plot.colour(2)
    assert wedges == pytest.approx({(0, 5, first): 0.75, (0, 5, second): 0.25, (3, 1, second): 1}, abs=0.01)


def test_pies_of_many_individuals_take_little_memory():
    plot.pies(TABLES["pies"])
    x, y = np.random.default_rng(0).integers(0, 15, (2, 8000)) * 1.0
    table = long(shares(1, 8000), x=x, y=y)
    tracemalloc.start()
    try:
        plot.pies(table)
        # Distances between all pairs would take 256 MB.
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_residuals_are_a_symmetric_matrix_in_the_order_given():
    (image,) = plot.residuals(TABLES["residuals"], order=pl.Series(["c", "absent", "a"])).axes[0].images
    assert_allclose(image.get_array(), [[0, -0.2, 0.3], [-0.2, 0, 0.1], [0.3, 0.1, 0]])
    (image,) = (
        plot.residuals(TABLES["residuals"].with_columns(correlation=pl.Series([0.2, None, 0]))).axes[0].images
    )
    # The scale ends at six times the median size, among the pairs that have a value.
    assert image.get_clim() == pytest.approx((-0.6, 0.6))


def test_stability_has_its_means():
    assert_allclose(plot.stability(TABLES["stability"]).axes[0].lines[0].get_xydata(), [[2, 0.9], [3, 0.4]])


def test_files_keep_their_text_editable():
    figure = plot.ancestry(TABLES["ancestry"])
    assert {"a", "b", "c", "K = 3"} <= svg_texts(saved(figure, "svg"))
    pdf = saved(figure, "pdf")
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    pixels = imread(BytesIO(saved(figure, "png")))
    assert pixels.shape[1] == round(300 * figure.get_figwidth())
    assert np.isclose(pixels[::10, ::10, :3], to_rgb(plot.colour(3)), atol=0.002).all(axis=2).mean() > 0.1
    own, file = plot.ancestry(TABLES["ancestry"], ax=Figure().subplots()), BytesIO()
    plot.save(own, file, format="svg")
    assert "K = 3" in svg_texts(file.getvalue())


def test_names_stay_text():
    n, maths = len(NAMES), "$x^2$"
    points = pl.DataFrame({maths: NAMES, "pc1": range(n), "$y^2$": np.arange(n) / 2})
    for figure, expected in (
        (plot.ancestry(long(shares(2, 2 * n), population=NAMES * 2)), NAMES),
        (plot.ancestry(long(shares(2, n), individual=NAMES)), NAMES),
        (
            plot.ancestry(long(shares(2, 70), **{maths: range(70)}), along=maths),
            [f"70 individuals, by {maths}"],
        ),
        (plot.ordination(points, y="$y^2$", by=maths), [*NAMES, "PC1", "$y^2$"]),
        (plot.ordination(points, y="pc1", by="$y^2$"), ["$y^2$"]),
        (plot.criteria(dict.fromkeys(NAMES[1:4], TABLES["criteria"])), NAMES[1:4]),
    ):
        assert set(expected) <= svg_texts(saved(figure, "svg"))


def test_52_long_names_are_legible():
    names = [f"Population {number} of the Western Highlands" for number in range(52)]
    groups = np.repeat(names, [300, *[2] * 30, 200, *[5] * 20])
    figure = plot.ancestry(long(shares(5, len(groups)), population=groups))
    figure.draw_without_rendering()
    texts = figure.axes[0].texts
    # An annotation's own extent includes its leading line.
    boxes = [Text.get_window_extent(text) for text in texts]
    assert names_on(figure.axes[0]) == names
    assert min(text.get_fontsize() for text in texts) >= 6
    assert all(a.x1 <= b.x0 for a, b in pairwise(boxes))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_50000_individuals_give_a_small_file():
    q = shares(6, 50_000)
    figure = plot.ancestry(long(q, population=np.arange(50_000) % 7))
    assert len(saved(figure, "svg")) < 1.5e6
    points = pl.DataFrame(q[:, :2], ["pc1", "pc2"])
    assert len(saved(plot.ordination(points), "svg")) < 1.5e6


def test_importing_admixk_leaves_out_matplotlib_and_scipy():
    code = "import sys; from admixk import *; print(*{'matplotlib', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
