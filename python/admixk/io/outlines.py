"""Reading the outline of a habitat."""

import json
import re
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.geo.coordinates import MAX_LATITUDE, MAX_LONGITUDE, Coordinates
from admixk.io.text.rows import read_text

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry


def read_outline(source: ArrayLike | str | PathLike[str], on_sphere: bool) -> "BaseGeometry":
    """From GeoJSON, from two columns as in the `.outer` files of EEMS, or from an array of corners.

    Longitudes may pass 180, so that a habitat across the date line is in one piece, even if it came in two.
    """
    import shapely

    shapes = _read_shapes(Path(source)) if isinstance(source, str | PathLike) else [[source]]
    checked = [[checked_points(ring, "The outline", on_sphere) for ring in shape] for shape in shapes]
    polygons = shapely.transform(
        [shapely.Polygon(outer, holes) for outer, *holes in checked],
        lambda corners: Coordinates(corners, on_sphere).unwrapped(),
    )
    whole = shapely.union_all(shapely.make_valid(polygons, method="structure", keep_collapsed=False))
    if not whole.area > 0:
        raise AdmixkError("The outline encloses no area. Give its corners in order round its edge.")
    # Neither the first corner nor one where two pieces were joined should change a grid.
    return whole.normalize().simplify(0)


def checked_points(values: ArrayLike, name: str, on_sphere: bool) -> Floats:
    """The user's own corners or nodes, as n x 2."""
    try:
        points = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise AdmixkError(f"{name} must be an array of numbers.") from None
    if points.shape[1:] != (2,) or len(points) < 3 or not np.isfinite(points).all():
        raise AdmixkError(f"{name} must be three or more rows of two finite coordinates.")
    if on_sphere and (np.abs(points) > [MAX_LONGITUDE, MAX_LATITUDE]).any():
        raise AdmixkError(
            f"{name} must be in degrees of longitude and then latitude, as the individuals are."
        )
    return points


def _read_shapes(path: Path) -> list[list[Any]]:
    """Each polygon's outer ring, and then its holes."""
    import shapely.geometry
    from shapely.errors import ShapelyError

    text = read_text(path)
    if not text.lstrip().startswith("{"):
        return [[_from_columns(text, path)]]
    try:
        whole = json.loads(text)
        items = [item.get("geometry", item) for item in whole.get("features", [whole])]
        parts = shapely.get_parts(np.array([shapely.geometry.shape(item) for item in items], object))
    except (AttributeError, LookupError, RecursionError, ShapelyError, TypeError, ValueError) as error:
        raise AdmixkError(f"{path} is not valid GeoJSON ({error}). Export it again.") from None
    shapes = [list(map(shapely.get_coordinates, shapely.get_rings(part))) for part in parts]
    if not any(shapes):
        raise AdmixkError(f"{path} has no polygon. Export the habitat as an area, not as lines or points.")
    return list(filter(None, shapes))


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
