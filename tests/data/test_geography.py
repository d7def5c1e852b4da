"""Projections, the bundled land, and GeoJSON."""

import json

import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose

from admixk import AdmixkError
from admixk.geo import geojson
from admixk.geo.coordinates import EARTH_RADIUS_KM, Coordinates
from admixk.geo.land import is_land
from admixk.geo.projection import MapProjection
from admixk.io.outlines import read_outline
from paths import CASES


def fitting(points):
    return MapProjection.fitting(Coordinates(np.array(points, float), on_sphere=True))


def test_the_azimuthal_projection_gives_snyders_example():
    mapped = MapProjection("azimuthal", -100, 40).forward(np.array([[100.0, -20]]))
    assert_allclose(3 * mapped / EARTH_RADIUS_KM, [[-4.2339303, 4.0257775]], atol=1e-6)


@pytest.mark.parametrize(("kind", "name"), [("azimuthal", "laea"), ("equal_earth", "eqearth")])
@pytest.mark.parametrize("origin", [(0, 0), (179, -17), (-60, 90)])
def test_projections_agree_with_proj(kind, name, origin):
    points = np.random.default_rng(0).uniform([-179, -80], [179, 80], (200, 2))
    oracle = pyproj.Proj(proj=name, lon_0=origin[0], lat_0=origin[1], R=EARTH_RADIUS_KM)
    assert_allclose(MapProjection(kind, *origin).forward(points), np.transpose(oracle(*points.T)), atol=1e-5)


def test_equal_earth_has_its_published_shape():
    (half_width, _), (half_pole, half_height) = MapProjection("equal_earth").forward(
        np.array([[180.0, 0], [180, 90]])
    )
    assert half_width / half_height == pytest.approx(2.05458, abs=1e-5)
    assert half_pole / half_width == pytest.approx(0.59247, abs=1e-5)


@pytest.mark.parametrize("kind", ["azimuthal", "equal_earth"])
@pytest.mark.parametrize("origin", [(0, 0), (179, -17), (-60, 90), (20, -88)])
def test_projections_keep_areas_and_can_be_undone(kind, origin):
    projection = MapProjection(kind, *origin)
    points = np.random.default_rng(0).uniform([-179, -80], [179, 80], (200, 2))
    mapped = projection.forward(points)
    assert_allclose(projection.inverse(mapped), points, atol=1e-8)
    east, north = (projection.forward(points + step) - mapped for step in 1e-6 * np.eye(2))
    areas = east[:, 0] * north[:, 1] - east[:, 1] * north[:, 0]
    assert_allclose(areas, (EARTH_RADIUS_KM * np.radians(1e-6)) ** 2 * np.cos(np.radians(points[:, 1])), 1e-3)


@pytest.mark.parametrize(
    "points",
    [
        [[177, -18], [-179, -16], [181.5, -19]],
        [[2.3, 48.8], [2.301, 48.801], [np.nan, np.nan]],
        [[0, 86], [120, 87], [-120, 85], [33, 90]],
        [[5, 5]],
    ],
)
def test_a_region_keeps_its_distances(points):
    points = np.array(points, float)
    mapped = fitting(points).forward(points)
    distances = np.linalg.norm(mapped[:, None] - mapped, axis=2)
    assert_allclose(distances, Coordinates(points, on_sphere=True).distances(), rtol=2e-3)


def test_a_world_map_is_cut_where_there_are_no_sites():
    assert fitting([[-100, 20], [0, 50], [140, -30]]).longitude == 11
    assert fitting([[20, 0], [130, 30], [-170, 60], [-70, -10]]).longitude == 150
    assert fitting([[0, 0], [180, 0]]).kind == "equal_earth"


def test_known_places_are_land_or_water():
    land = [[2.3, 48.8], [178, -17.8], [180, 67], [-180, 67], [260, 40], [0, -90], [-91.1, -0.85]]
    # The Gulf of Guinea, Lake Superior, the Caspian, the North Pole, and nowhere.
    water = [[0, 0], [-87, 47.6], [51, 42], [0, 90], [np.nan, 0]]
    assert is_land(np.array(land + water)).tolist() == [True] * len(land) + [False] * len(water)
    assert is_land(np.empty((0, 2))).shape == (0,)


def test_land_is_29_percent_of_the_earth():
    longitude, sine = np.random.default_rng(0).uniform([-180, -1], [180, 1], (20_000, 2)).T
    points = np.column_stack([longitude, np.degrees(np.arcsin(sine))])
    assert is_land(points).mean() == pytest.approx(0.29, abs=0.012)


def areas(geometry):
    """The signed area of each ring of each polygon."""
    shapes = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    found = []
    for shape in shapes:
        assert all(ring[0] == ring[-1] and np.abs(ring).max() <= 180 for ring in shape)
        found.append([-np.trapezoid(*np.array(ring).T[::-1]) for ring in shape])
    return sorted(found)


def box(west, south, east, north):
    return np.array([[west, south], [east, south], [east, north], [west, north]], float)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("rings", "expected"),
    [
        ([box(0, 0, 4, 4), box(1, 1, 2, 2)], [[16, -1]]),
        ([box(178, 0, -177, 4), box(-179, 1, -178, 2)], [[8], [12, -1]]),
        ([box(178, 0, 183, 4), box(179, 1, 181, 2)], [[7], [11]]),
        ([box(178, 0, -180, 4)], [[8]]),
        ([box(180, 0, 183, 4)], [[12]]),
        ([box(-180, 0, -177, 4)], [[12]]),
        # A C whose arms cross the date line.
        (
            [np.array([[178, 0], [182, 0], [182, 1], [179, 1], [179, 2], [183, 2], [183, 3], [178, 3.0]])],
            [[2], [3], [5]],
        ),
        ([np.array([[0, 80], [120, 80], [-120, 80.0]])], [[3600]]),
        ([np.array([[0, -70], [120, -70], [-120, -70.0]])], [[7200]]),
    ],
)
def test_polygons_are_cut_at_the_date_line_and_run_anticlockwise(rings, expected, way):
    assert areas(geojson.polygons([[ring[::way] for ring in rings]])) == expected


def test_features_are_written_as_strict_json(tmp_path):
    line = geojson.line(np.array([[179.0, 0], [-177, 4]]))
    plain = geojson.line(np.array([[180.0, 0], [-179, 1]]))
    point = geojson.point(np.array([200.0, 5]))
    geojson.write(
        [(line, {"a": np.float64("nan")}), (plain, {}), (point, {"n": np.int64(2)})], tmp_path / "f"
    )
    features = json.loads((tmp_path / "f").read_text())["features"]
    assert [feature["properties"] for feature in features] == [{"a": None}, {}, {"n": 2}]
    assert [feature["geometry"] for feature in features] == [
        {"type": "MultiLineString", "coordinates": [[[179, 0], [180, 1]], [[-180, 1], [-177, 4]]]},
        {"type": "LineString", "coordinates": [[-180, 0], [-179, 1]]},
        {"type": "Point", "coordinates": [-160, 5]},
    ]


def test_an_outline_must_be_utf8(tmp_path):
    path = tmp_path / "a.outer"
    text = "Länge Breite\n0 0\n1 0\n0 1\n"
    path.write_text(text, "utf-8-sig")
    assert read_outline(path, on_sphere=True).area == 0.5
    path.write_text(text, "latin-1")
    with pytest.raises(AdmixkError, match=r"a\.outer, line 1: this is not UTF-8"):
        read_outline(path, on_sphere=True)


def test_an_outline_may_have_holes_and_be_cut_at_the_date_line(tmp_path):
    rings = [box(163, -27, -162, -9), box(170, -20, 172, -18)]
    closed = [np.vstack([ring, ring[:1]]).tolist() for ring in rings]
    (tmp_path / "uncut").write_text(json.dumps({"type": "Polygon", "coordinates": closed}))
    geojson.write([(geojson.polygons([rings]), {})], tmp_path / "cut")
    cut, uncut = (read_outline(tmp_path / name, on_sphere=True) for name in ("cut", "uncut"))
    assert cut == uncut
    assert cut.area == 35 * 18 - 4


def test_an_outline_that_is_cut_at_the_date_line_is_one_habitat():
    cut, whole = (
        read_outline(CASES / f"{name}.geojson", True) for name in ("maps/cut_at_180", "twins/uncut")
    )
    assert cut.geom_type == "Polygon"
    assert cut.equals(whole)
