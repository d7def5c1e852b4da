"""Reading the outline of a habitat."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.io.text.rows import read_text


def read_polygon(path: Path) -> Floats:
    """The corners of one polygon, from GeoJSON, or from two columns as in the `.outer` files of EEMS."""
    text = read_text(path)
    return _from_geojson(text, path) if text.lstrip().startswith("{") else _from_columns(text, path)


def _from_geojson(text: str, path: Path) -> Floats:
    try:
        rings = [np.array(ring, dtype=float)[:, :2] for ring in _rings(json.loads(text))]
    except (AttributeError, IndexError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise AdmixkError(f"{path} is not valid GeoJSON ({error}). Export it again.") from None
    if len(rings) != 1:
        raise AdmixkError(f"{path} has {len(rings)} rings. An outline must be one polygon without holes.")
    return rings[0]


def _rings(item: dict[str, Any]) -> list[Any]:
    match item["type"]:
        case "FeatureCollection":
            return [ring for feature in item["features"] for ring in _rings(feature)]
        case "Feature":
            return _rings(item["geometry"])
        case "MultiPolygon":
            return [ring for polygon in item["coordinates"] for ring in polygon]
        case "Polygon":
            return list(item["coordinates"])
    return []


def _from_columns(text: str, path: Path) -> Floats:
    corners = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            x, y = map(float, re.split(r"[\s,;]+", line.strip()))
        except ValueError:
            is_heading = number == 1 and not re.search(r"\d", line)
            if not is_heading:
                raise AdmixkError(
                    f"{path}, line {number}: a corner is two numbers, longitude and latitude or x and y."
                ) from None
        else:
            corners.append((x, y))
    return np.array(corners)
