"""Equal-area projections of longitude and latitude onto a map, in kilometres."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.polynomial import Polynomial

from admixk.arrays import Floats
from admixk.geo.coordinates import EARTH_RADIUS_KM, Coordinates

# Points within this many degrees of their centre get the azimuthal projection. At that distance it stretches
# lengths by a tenth, and soon afterwards the corners of a map would reach the far side of the Earth.
MAX_AZIMUTHAL_RADIUS = 50
# Equal Earth's y, as a function of its parametric latitude (Šavrič, Patterson and Jenny 2019).
EQUAL_EARTH_Y = Polynomial([0, 1.340264, 0, -0.081106, 0, 0, 0, 0.000893, 0, 0.003796])
EQUAL_EARTH_SLOPE = EQUAL_EARTH_Y.deriv()
# The sine of the parametric latitude at the pole.
EQUAL_EARTH_SINE = np.sqrt(3) / 2
# The parallels along which Equal Earth's scale is true, to the nearest degree.
EQUAL_EARTH_TRUE_LATITUDE = 40
# Central meridians whose opposite, the edge of a world map, cuts little land: in the Pacific or the Atlantic.
USUAL_MERIDIANS = (11.0, 150.0)
# In degrees: how far the edge of a world map should be from any point.
EDGE_CLEARANCE = 10


@dataclass(frozen=True)
class MapProjection:
    """Lambert's azimuthal projection for a region, Equal Earth for the world, or none for plain x and y.

    Attributes:
        longitude, latitude: The place that becomes the map's origin. North is up there.
    """

    kind: Literal["azimuthal", "equal_earth", "plane"]
    longitude: float = 0.0
    latitude: float = 0.0

    @staticmethod
    def fitting(coordinates: Coordinates) -> "MapProjection":
        """The projection that suits these points, of which at least one must be known."""
        if not coordinates.on_sphere:
            return MapProjection("plane")
        points = np.unique(coordinates.points[coordinates.known], axis=0)
        centre = Coordinates(points, on_sphere=True).centres(np.zeros(len(points), np.intp)).points[0]
        # The mean leans towards the dense sites, so it is moved to the middle of the map that it gives.
        for _ in range(3):
            regional = MapProjection("azimuthal", *centre.tolist())
            mapped = regional.forward(points)
            middle = (mapped.min(axis=0) + mapped.max(axis=0)) / 2
            centre = regional.inverse(middle[None])[0]
        if regional._cosines(points).min() >= np.cos(np.radians(MAX_AZIMUTHAL_RADIUS)):
            return regional
        return MapProjection("equal_earth", _central_meridian(points[:, 0]))

    @property
    def on_sphere(self) -> bool:
        return self.kind != "plane"

    def forward(self, points: Floats) -> Floats:
        """From n x 2 longitudes and latitudes to kilometres east and north. NaN stays NaN."""
        if self.kind == "plane":
            return np.array(points, dtype=float)
        east = np.radians(wrapped(points[:, 0] - self.longitude))
        latitude = np.radians(points[:, 1])
        if self.kind == "equal_earth":
            parametric = np.arcsin(EQUAL_EARTH_SINE * np.sin(latitude))
            return EARTH_RADIUS_KM * np.column_stack([east * _width(parametric), EQUAL_EARTH_Y(parametric)])
        # Snyder (1987), Map Projections: A Working Manual, chapter 24. The floor keeps the antipode finite.
        origin = np.radians(self.latitude)
        scale = np.sqrt(2 / np.maximum(1 + self._cosines(points), 1e-12))
        x = np.cos(latitude) * np.sin(east)
        y = np.cos(origin) * np.sin(latitude) - np.sin(origin) * np.cos(latitude) * np.cos(east)
        mapped: Floats = EARTH_RADIUS_KM * scale[:, None] * np.column_stack([x, y])
        return mapped

    def inverse(self, points: Floats) -> Floats:
        """From n x 2 kilometres to longitudes, from -180 to 180, and latitudes.

        Beyond the edge of a world map, longitude goes on round the Earth and latitude stops at the pole.
        """
        if self.kind == "plane":
            return np.array(points, dtype=float)
        x, y = points.T / EARTH_RADIUS_KM
        if self.kind == "equal_earth":
            east, latitude = _from_equal_earth(x, y)
        else:
            east, latitude = _from_azimuthal(x, y, np.radians(self.latitude))
        return np.column_stack([wrapped(self.longitude + np.degrees(east)), np.degrees(latitude)])

    def _cosines(self, points: Floats) -> Floats:
        """The cosine of each point's angle from the origin."""
        origin = Coordinates(np.array([[self.longitude, self.latitude]]), on_sphere=True)
        cosines: Floats = (Coordinates(points, on_sphere=True).cartesian() * origin.cartesian()).sum(axis=1)
        return cosines


def wrapped(longitudes: Floats) -> Floats:
    """The same meridians, from -180 to 180. Both of those ends stay as they are."""
    turns = np.sign(longitudes) * np.ceil((np.abs(longitudes) - 180) / 360)
    inside: Floats = longitudes - 360 * turns
    return inside


def _central_meridian(longitudes: Floats) -> float:
    """The middle of a world map, whose edge must lie in a wide gap between the points."""
    ordered = np.sort(longitudes % 360)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    widest = gaps.argmax()
    # Points that go more than half way round get a familiar map, if its edge is in a gap nearly as wide.
    if gaps[widest] < 180:
        for meridian in USUAL_MERIDIANS:
            into_gap = (meridian + 180 - ordered) % 360
            is_clear = (into_gap >= EDGE_CLEARANCE) & (into_gap <= gaps - EDGE_CLEARANCE)
            if (is_clear & (gaps >= 0.7 * gaps[widest])).any():
                return meridian
    return float((ordered[widest] + gaps[widest] / 2) % 360 - 180)


def _width(parametric: Floats) -> Floats:
    """Equal Earth's x for a radian of longitude."""
    width: Floats = np.cos(parametric) / (EQUAL_EARTH_SINE * EQUAL_EARTH_SLOPE(parametric))
    return width


def _from_equal_earth(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    pole = EQUAL_EARTH_Y(np.arcsin(EQUAL_EARTH_SINE))
    y = y.clip(-pole, pole)
    parametric = y / EQUAL_EARTH_SLOPE(0)
    # The polynomial is nearly a line, so Newton's method reaches the last bit in this many steps.
    for _ in range(5):
        parametric = parametric - (EQUAL_EARTH_Y(parametric) - y) / EQUAL_EARTH_SLOPE(parametric)
    sine = np.sin(parametric) / EQUAL_EARTH_SINE
    return x / _width(parametric), np.arcsin(sine.clip(-1, 1))


def _from_azimuthal(x: Floats, y: Floats, origin: float) -> tuple[Floats, Floats]:
    # The point's unit vector, along the origin's east, north and vertical.
    squared_radius = np.minimum(x**2 + y**2, 4)
    shrinkage = np.sqrt(1 - squared_radius / 4)
    east = x * shrinkage
    north = y * shrinkage
    up = 1 - squared_radius / 2
    # The same vector, along the Earth's axis and in the plane of the equator.
    polar = up * np.sin(origin) + north * np.cos(origin)
    equatorial = up * np.cos(origin) - north * np.sin(origin)
    return np.arctan2(east, equatorial), np.arctan2(polar, np.hypot(east, equatorial))
