"""Writing features as GeoJSON (RFC 7946), cut at the date line.

Points are n x 2 longitudes and latitudes. The format has no place for x and y.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from admixk.arrays import Floats
from admixk.geo.projection import wrapped

Geometry = dict[str, Any]
# About 10 cm, as section 11.2 of the RFC advises.
DECIMALS = 6


def point(position: Floats) -> Geometry:
    longitude, latitude = position
    return {"type": "Point", "coordinates": np.round([wrapped(longitude), latitude], DECIMALS).tolist()}


def line(ends: Floats) -> Geometry:
    """The short way round the Earth between two points."""
    ends = np.column_stack([wrapped(ends[:, 0]), ends[:, 1]]).round(DECIMALS)
    pieces = [ends]
    if np.ptp(ends[:, 0]) > 180:
        (start, start_latitude), (end, end_latitude) = ends
        side = math.copysign(180, start)
        span = end + 2 * side - start
        share = (side - start) / span if span else 0
        latitude = start_latitude + share * (end_latitude - start_latitude)
        halves = np.array([[ends[0], [side, latitude]], [[-side, latitude], ends[1]]]).round(DECIMALS)
        # An end on the date line leaves nothing on its side.
        pieces = [half for half in halves if np.ptp(half, axis=0).any()] or [halves[0]]
    if len(pieces) == 1:
        return {"type": "LineString", "coordinates": pieces[0].tolist()}
    return {"type": "MultiLineString", "coordinates": [piece.tolist() for piece in pieces]}


def polygons(shapes: Iterable[Sequence[Floats]]) -> Geometry:
    """One or more polygons, each an outer ring and then its holes. Rings may be open, and run either way."""
    import shapely

    parts = []
    for outer, *holes in shapes:
        area = _enclosed(outer).difference(shapely.union_all([_enclosed(hole) for hole in holes]))
        parts += [part for part in shapely.get_parts(area) if part.area > 0]
    whole = parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
    return dict(shapely.orient_polygons(whole).__geo_interface__)


def _enclosed(ring: Floats) -> Any:
    """The area inside a ring, as shapely's polygons between 180 degrees west and east."""
    import shapely

    corners = np.vstack([ring, ring[:1]]).astype(float)
    corners[:, 0] = np.unwrap(wrapped(corners[:, 0]), period=360)
    first, last = corners[[0, -1], 0]
    if abs(last - first) > 180:
        # A ring that goes right round the Earth encloses the nearer pole.
        pole = math.copysign(90, corners[:, 1].mean())
        corners = np.vstack([corners, [[last, pole], [first, pole]]])
    copies = [shapely.Polygon((corners + np.array([shift, 0])).round(DECIMALS)) for shift in (-360, 0, 360)]
    valid = shapely.make_valid(copies, method="structure", keep_collapsed=False)
    return shapely.union_all(shapely.clip_by_rect(valid, -180, -90, 180, 90))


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
