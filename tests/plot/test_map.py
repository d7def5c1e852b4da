"""Maps of pies, read back from their artists and pixels."""

import base64
import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

import admixk
from admixk import AdmixkError, plot
from admixk.files import long_ancestry
from admixk.geo.coordinates import Coordinates
from admixk.geo.land import is_land
from admixk.geo.projection import MapProjection
from admixk.output.report import bars, figures
from admixk.plot import basemap, maps

PLACES = {
    "Fiji": [[177, -18.3], [-179, -16]],
    "San Francisco": [[-122.5, 37.7], [-122.25, 37.9]],
    "the Arctic": [[0, 60], [90, 62], [-170, 55], [-80, 50]],
    "the Antarctic": [[0, -70], [160, -77], [-60, -63]],
    "the antipodes of China": [[-70, -50], [-55, -20]],
    "the Pacific": [[120, -30], [-100, 40], [-70, -30]],
}


def table(points, names=("longitude", "latitude"), q=None, **columns):
    points = np.array(points, float)
    if q is None:
        q = np.random.default_rng(0).dirichlet(np.ones(3), len(points))
    ids = {"individual": [f"i{row}" for row in range(len(points))]}
    return long_ancestry(pl.DataFrame(ids | dict(zip(names, points.T, strict=True)) | columns), np.array(q))


def artist(figure, name):
    return next((child for child in figure.axes[0].get_children() if child.get_gid() == name), None)


def discs(figure):
    circles = artist(figure, "pies").get_path().vertices.reshape(-1, 26, 2)
    bottom, top = circles[:, 0], circles[:, 12]
    return (top + bottom) / 2, (top - bottom)[:, 1] / 2


@pytest.fixture(scope="module")
def result():
    g = admixk.simulate.discrete(24, 200, 2, fst=0.3, seed=1)
    swept = admixk.sweep(g, [1, 2, 3], starts=1, folds=0, threads=1, find_relatives=False)
    longitude, latitude = np.repeat(PLACES["the Arctic"], 6, axis=0).T * 1.0
    individuals = swept.individuals.select("individual", longitude=longitude, latitude=latitude)
    return replace(swept, individuals=individuals)


@pytest.mark.parametrize("name", PLACES)
def test_land_is_drawn_where_it_is(name):
    points = np.array(PLACES[name], float)
    projection = MapProjection.fitting(Coordinates(points, on_sphere=True))
    drawn = basemap.Basemap.around(projection.forward(points), projection)
    canvas = FigureCanvasAgg(drawn.figure)
    canvas.draw()
    probes = np.random.default_rng(0).uniform(drawn.low, drawn.high, (500, 2))
    column, row = drawn.axis.transData.transform(probes).astype(int).T
    pixels = np.asarray(canvas.buffer_rgba())[-1 - row, column, :3] / 255
    looks_land, looks_sea = (cdist(pixels, [to_rgb(basemap.LAND), to_rgb(basemap.SEA)]) < 0.01).T
    on_land = is_land(projection.inverse(probes))
    assert (looks_land | looks_sea).mean() > 0.75
    assert on_land[looks_land].mean() > 0.97
    assert on_land[looks_sea].mean() < 0.03


def test_no_coast_follows_the_date_line():
    points = np.array([[178.0, 64], [-178, 70]])
    coasts = artist(plot.map(table(points)), "coasts").get_path()
    longitudes = MapProjection.fitting(Coordinates(points, on_sphere=True)).inverse(coasts.vertices)[:, 0]
    is_on_line = np.abs(longitudes) > 179.9999
    assert is_on_line.any()
    assert not (is_on_line[1:] & is_on_line[:-1] & (coasts.codes[1:] == coasts.LINETO)).any()


def test_borders_are_drawn_on_request():
    europe = table([[0, 45], [15, 52]])
    assert artist(plot.map(europe), "borders") is None
    assert len(artist(plot.map(europe, borders=True), "borders").get_path()) > 100


@pytest.mark.parametrize("latitude", [0.001, 0.2, 20])
def test_the_scale_bar_is_as_long_as_it_says(latitude):
    figure = plot.map(table([[30, 0], [30, latitude]]))
    (axis,) = figure.axes
    number, unit = axis.texts[0].get_text().replace(",", "").split()
    bar = np.ptp(artist(figure, "scale_bar").get_xdata()) * np.ptp(axis.get_xlim())
    degrees_per_unit = latitude / pdist(discs(figure)[0])[0]
    assert 111.2 * bar * degrees_per_unit == pytest.approx(float(number) / {"km": 1, "m": 1000}[unit], 0.01)


@pytest.mark.parametrize("layout", ["clump", "corner", "line", "scatter"])
def test_pies_stay_apart_and_in_the_frame_and_lead_to_their_sites(layout):
    random = np.random.default_rng(1)
    points = {
        "clump": np.vstack([random.normal(0, 0.01, (30, 2)), [[-5, -5], [5, 5]]]),
        "corner": np.vstack([random.normal(0, 1e-6, (149, 2)), [[5, 0]]]),
        "line": np.column_stack([np.zeros(60), np.arange(60)]),
        "scatter": random.random((150, 2)),
    }[layout]
    points = points[np.lexsort(points.T)]
    figure = plot.map(table(np.repeat(points, random.integers(1, 4, len(points)), axis=0), "xy"))
    centres, radii = discs(figure)
    first, second = np.triu_indices(len(points), 1)
    assert (pdist(centres) > radii[first] + radii[second]).all()
    low, high = np.transpose([figure.axes[0].get_xlim(), figure.axes[0].get_ylim()])
    assert ((centres - radii[:, None] > low) & (centres + radii[:, None] < high)).all()
    has_left = np.hypot(*(centres - points).T) > radii
    leaders = artist(figure, "leaders").get_xydata().reshape(-1, 3, 2)
    assert_allclose(leaders[:, :2], np.stack([points, centres], axis=1)[has_left], atol=1e-9)


def test_areas_follow_the_number_of_individuals():
    _, radii = discs(plot.map(table([[0, 0], *[[1, 0]] * 3], "xy")))
    assert (radii[1] / radii[0]) ** 2 == pytest.approx(3)


def test_groups_share_a_pie_at_their_centre_even_across_the_date_line():
    individuals = pl.DataFrame(
        {
            "individual": list("abcd"),
            "longitude": [179.0, -179, 178, -178],
            "latitude": [0.0, 0, 1, 1],
            "island": ["x", "x", None, None],
        }
    )
    found = maps.Sites.of(individuals, np.array([[1, 0], [0.5, 0.5], [0, 1], [0, 1]]), by="island")
    assert found.sizes.tolist() == [1, 1, 2]
    assert_allclose(found.q[2], [0.75, 0.25])
    assert_allclose(np.abs(found.projection.inverse(found.points)[2]), [180, 0], atol=1e-3)


def test_many_sites_are_pooled_with_their_neighbours_in_any_order():
    random = np.random.default_rng(0)
    clump = np.arange(600) % 6
    x, y = clump + random.normal(0, 0.002, (2, 600))
    individuals = pl.DataFrame({"individual": np.arange(600).astype(str), "x": x, "y": y})
    found = maps.Sites.of(individuals, np.eye(6)[clump])
    assert found.sizes.tolist() == [100] * 6
    assert_allclose(found.q, np.eye(6))
    assert "share a pie" in found.remark
    assert_allclose(maps.Sites.of(individuals.reverse(), np.eye(6)[clump[::-1]]).points, found.points)


def test_those_left_out_are_counted_even_if_they_are_most():
    q = [[1, 0], [0, 1], [np.nan] * 2, *[[1, 0]] * 4]
    figure = plot.map(table([[0, 0], [5, 5], [9, 9], *[[np.nan] * 2] * 4], q=q))
    assert len(discs(figure)[0]) == 2
    remark = " ".join(figure.axes[0].get_xlabel().split())
    assert remark == "Not shown: 4 individuals without coordinates, and 1 individual without ancestry."


def test_a_result_and_its_tables_give_the_same_map(result):
    def wedges(*arguments):
        return artist(plot.map(*arguments), "cluster_2").get_path().vertices.tolist()

    assert result.recommended_k == 2
    assert wedges(result) == wedges(result.ancestry(2)) == wedges(result.ancestry(), 2) != wedges(result, 3)


def test_what_cannot_be_mapped_is_refused(result):
    for message, draw in {
        "same for every individual": lambda: plot.map(table([[5, 5], [5, 5]])),
        "2 of 2 individuals have none": lambda: plot.map(table([[np.nan] * 2] * 2)),
        "look swapped": lambda: plot.map(table([[5, 120], [6, 121]])),
        "both coordinates and ancestry": lambda: plot.map(table([[0, 0], [1, 1]], q=[[np.nan]] * 2)),
        "K = 9 was not fitted": lambda: plot.map(result, 9),
        "whole number": lambda: plot.map(result, "2"),
        "has K = 1, 2": lambda: plot.map(result.ancestry()),
        "no island": lambda: plot.map(result, by="island"),
        "draws from a result": lambda: plot.map("result"),
    }.items():
        with pytest.raises(AdmixkError, match=message):
            draw()


def test_the_reports_map_is_small_even_with_ragged_coasts_and_one_cluster(result):
    image = figures.image(figures.blank_map, replace(result, answer=replace(result.answer, k=1))).address
    assert len(image) < 500_000
    svg = base64.b64decode(image.partition(",")[2]).decode()
    coast = re.search(r'id="coasts">\s*<path d="([^"]+)"', svg)[1]
    for line in coast.split("M ")[1:]:
        assert len([float(number) for number in line.split()]) % 2 == 0
    assert coast.count("M ") > 100


@pytest.mark.parametrize("k", [2, 3])
def test_coordinates_do_not_break_up_the_blocks_of_the_reports_bars(result, k):
    scattered = replace(result, individuals=result.individuals.with_columns(pl.col("longitude").shuffle(1)))
    main = result.shown_q(k).argmax(axis=1)[bars.arrangement(scattered, k).rows]
    assert np.count_nonzero(np.diff(main)) == len(set(main)) - 1


def test_pies_keep_off_small_islands_and_leave_most_of_a_narrow_map():
    hawaii = np.array([[-159.5, 22.05], [-158.0, 21.45], [-157.0, 21.13], [-156.3, 20.78], [-155.5, 19.6]])
    centres, radii = discs(plot.map(table(hawaii)))
    projection = MapProjection.fitting(Coordinates(hawaii, on_sphere=True))
    is_on_site = cdist(centres, projection.forward(hawaii)).min(axis=1) < radii
    # Only the Big Island, which is the southernmost, has room for its pie.
    assert is_on_site.tolist() == (centres[:, 1] == centres[:, 1].min()).tolist()

    x, y = np.mgrid[:30, :5].reshape(2, -1)
    figure = plot.map(table(np.column_stack([x, y]), "xy"), extent=(-1, 30, -1, 5))
    assert np.pi * (discs(figure)[1] ** 2).sum() / (31 * 6) < 0.081


@pytest.mark.parametrize(("extent", "n_pies"), [((170, -170, -25, -10), 2), ("-180,180,-60,80", 3)])
def test_an_extent_sets_the_view_and_counts_those_beyond_it(extent, n_pies):
    figure = plot.map(table([*PLACES["Fiji"], [10, 50]]), extent=extent)
    (axis,) = figure.axes
    assert len(discs(figure)[0]) == n_pies
    assert ("1 individual outside the map" in axis.get_xlabel()) == (n_pies == 2)
    assert np.ptp(axis.get_xlim()) == pytest.approx({2: 2200, 3: 34_500}[n_pies], rel=0.03)


@pytest.mark.parametrize("extent", ["1,2,3", "a,b,c,d", 5, (0, 9, 9, 0), (0, 9, 0, 99), (50, 60, 0, 9)])
def test_a_wrong_extent_is_refused(extent):
    with pytest.raises(AdmixkError, match="extent"):
        plot.map(table([[0, 0], [5, 5]]), extent=extent)


@pytest.mark.parametrize("width", [None, 4])
def test_labels_name_their_own_pies_and_cover_nothing(width):
    points = np.random.default_rng(0).random((25, 2))
    names = [f"$ite {number}$" for number in range(25)]
    figure = plot.map(table(points, "xy", site=names), labels="Site", width=width)
    figure.draw_without_rendering()
    (axis,) = figure.axes
    texts = [text for text in axis.texts if text.get_text() in names]
    assert [names[at] for at in cdist([text.xy for text in texts], points).argmin(axis=1)] == [
        text.get_text() for text in texts
    ]
    boxes = [Text.get_window_extent(text).padded(-1) for text in texts]
    assert len(boxes) == 25
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert not any(box.count_contains(axis.transData.transform(discs(figure)[0])) for box in boxes)
