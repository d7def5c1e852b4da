"""Writing features as GeoJSON (RFC 7946), cut at the date line.

Points are n x 2 longitudes and latitudes. With `on_sphere=False` they are x and y, and are not changed.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from admixk.arrays import Floats
from admixk.geo.land import Outlines, windings
from admixk.geo.projection import wrapped

Geometry = dict[str, Any]
# About 10 cm, as section 11.2 of the RFC advises.
DECIMALS = 6
# The corners of the world, by their distance in degrees anticlockwise round its edge from the south-east.
CORNERS = {0: (180, -90), 180: (180, 90), 540: (-180, 90), 720: (-180, -90)}
PERIMETER = 1080


def point(position: Floats, *, on_sphere: bool = True) -> Geometry:
    positions = _in_range(position[None]) if on_sphere else position[None]
    return {"type": "Point", "coordinates": _listed(positions, on_sphere)[0]}


def line(points: Floats, *, on_sphere: bool = True) -> Geometry:
    """A line, each of whose steps goes the short way round the Earth."""
    pieces = _cut(points) if on_sphere else [points]
    return _one_or_many("LineString", [_listed(piece, on_sphere) for piece in pieces])


def polygons(shapes: Iterable[Sequence[Floats]], *, on_sphere: bool = True) -> Geometry:
    """One or more polygons, each an outer ring and then its holes. Rings may be open, and run either way."""
    pieces = []
    for shape in shapes:
        rings = [_oriented(ring, on_sphere, is_hole=number > 0) for number, ring in enumerate(shape)]
        pieces += _cut_polygon(rings) if on_sphere else [rings]
    return _one_or_many("Polygon", [[_listed(ring, on_sphere) for ring in piece] for piece in pieces])


def write(features: Iterable[tuple[Geometry, Mapping[str, Any]]], path: Path) -> None:
    """Write each geometry with its properties. A number that is not finite becomes null."""
    listed = [
        {
            "type": "Feature",
            "geometry": geometry,
            "properties": {name: _plain(value) for name, value in properties.items()},
        }
        for geometry, properties in features
    ]
    collection = {"type": "FeatureCollection", "features": listed}
    path.write_text(json.dumps(collection, allow_nan=False, separators=(",", ":")) + "\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _listed(points: Floats, on_sphere: bool) -> Any:
    return (points.round(DECIMALS) if on_sphere else points).tolist()


def _one_or_many(kind: str, parts: list[Any]) -> Geometry:
    if len(parts) == 1:
        return {"type": kind, "coordinates": parts[0]}
    return {"type": f"Multi{kind}", "coordinates": parts}


def _in_range(points: Floats) -> Floats:
    return np.column_stack([wrapped(points[:, 0]), points[:, 1]])


def _oriented(ring: Floats, on_sphere: bool, is_hole: bool) -> Floats:
    """The ring, closed, with its polygon on its left."""
    if (ring[0] != ring[-1]).any():
        ring = np.vstack([ring, ring[:1]])
    x, y = ring.T
    if on_sphere:
        x = np.unwrap(x, period=360)
    # A ring that goes right round the Earth encloses the nearer pole.
    goes_round = abs(x[-1] - x[0]) > 180
    baseline = math.copysign(90, y.mean()) if goes_round else y[0]
    is_anticlockwise = np.trapezoid(baseline - y, x) > 0
    return ring[::-1] if is_anticlockwise == is_hole else ring


def _cut(points: Floats) -> list[Floats]:
    """The pieces of a line between its crossings of the date line."""
    points = _in_range(points)
    pieces = [[points[0]]]
    for start, end in pairwise(points):
        if abs(end[0] - start[0]) > 180:
            side = math.copysign(180, start[0])
            span = end[0] + 2 * side - start[0]
            share = (side - start[0]) / span if span else 0
            latitude = start[1] + share * (end[1] - start[1])
            pieces[-1].append(np.array([side, latitude]))
            pieces.append([np.array([-side, latitude])])
        pieces[-1].append(end)
    return [np.array(piece) for piece in pieces]


def _cut_polygon(rings: list[Floats]) -> list[list[Floats]]:
    cut_rings = [_cut(ring) for ring in rings]
    whole = [pieces[0] for pieces in cut_rings if len(pieces) == 1]
    # A ring's last piece runs on into its first.
    arcs = [
        arc
        for first, *others in cut_rings
        if others
        for arc in (np.vstack([others[-1], first[1:]]), *others[:-1])
    ]
    # An arc that only touches the date line encloses nothing.
    arcs = [arc for arc in arcs if (np.abs(arc[:, 0]) < 180).any()]
    if len(cut_rings[0]) == 1:
        return [whole]
    return [[outer, *(hole for hole in whole if _encloses(outer, hole))] for outer in _joined(arcs)]


def _joined(arcs: list[Floats]) -> list[Floats]:
    """Rings from arcs that end on the date line. Each goes on to the next that starts anticlockwise of it."""
    rings = []
    while arcs:
        ring = arcs.pop()
        while True:
            end = _round_the_edge(ring[-1])
            ahead = [(_round_the_edge(arc[0]) - end) % PERIMETER for arc in (*arcs, ring)]
            nearest = int(np.argmin(ahead))
            corners = sorted(((place - end) % PERIMETER, corner) for place, corner in CORNERS.items())
            passed = [corner for distance, corner in corners if distance < ahead[nearest]]
            if nearest == len(arcs):
                rings.append(np.vstack([ring, *passed, ring[0]]))
                break
            ring = np.vstack([ring, *passed, arcs.pop(nearest)])
    return rings


def _round_the_edge(position: Floats) -> float:
    """Where a point of the date line is, as the keys of `CORNERS` are measured."""
    longitude, latitude = position.tolist()
    return float(90 + latitude if longitude > 0 else 630 - latitude)


def _encloses(outer: Floats, hole: Floats) -> bool:
    return bool(windings(Outlines(outer, np.arange(len(outer)) == 0), hole).mean() > 0.5)
