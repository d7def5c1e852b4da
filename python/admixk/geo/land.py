"""The outlines of land, lakes and borders, from Natural Earth's 1:10m maps, which are in the public domain.

`scripts/natural_earth.py` makes the file that holds them.
"""

from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from admixk.arrays import Floats, Indices
from admixk.geo.projection import wrapped

FILE = "natural_earth.npz"
# The file holds whole numbers of this many to a degree.
STEPS_PER_DEGREE = 400
# In degrees. A vertex of level n is needed to draw its outline to within this times 2 ** n.
FINEST_TOLERANCE = 0.005

Layer = Literal["land", "lakes", "borders"]
# An array of shapely's lines or rings.
Outlines = NDArray[Any]


def outlines(layer: Layer, tolerance: float = 0) -> Outlines:
    """A layer, without the vertices that change it by less than `tolerance` degrees.

    Borders are lines, and the others are rings with land on their left. None crosses the date line.
    """
    import shapely

    points, owners, levels = _vertices(layer)
    level = min(int(np.log2(max(tolerance / FINEST_TOLERANCE, 1))), levels.max())
    is_kept = levels >= level
    if layer != "borders":
        # A ring ends where it began, so it takes four vertices to enclose anything.
        is_kept &= np.bincount(owners, is_kept)[owners] >= 4
    numbers = np.diff(owners[is_kept], prepend=-1).astype(bool).cumsum() - 1
    make = shapely.linestrings if layer == "borders" else shapely.linearrings
    return np.asarray(make(points[is_kept], indices=numbers))


@cache
def _vertices(layer: Layer) -> tuple[Floats, Indices, NDArray[np.uint8]]:
    """Each vertex's longitude and latitude, the number of its outline, and its level."""
    with (files("admixk.geo") / FILE).open("rb") as stream, np.load(stream) as arrays:
        # Each vertex is stored as its step from the last, and those a byte at a time, which compresses well.
        folded = np.ascontiguousarray(arrays[f"{layer}_steps"].T).view("<i4")
        starts = arrays[f"{layer}_starts"]
        levels = arrays[f"{layer}_levels"]
    # The lowest bit is the sign.
    steps = (folded >> 1) ^ -(folded & 1)
    owners = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(steps)))
    return steps.cumsum(axis=0) / STEPS_PER_DEGREE, owners, levels


def is_land(points: Floats) -> NDArray[np.bool_]:
    """Which of n x 2 longitudes and latitudes are on land, and not in a lake. Coasts are good to 1-2 km."""
    import shapely

    known = np.flatnonzero(np.isfinite(points).all(axis=1))
    # The rings end at the date line and the South Pole, so a point exactly there is moved inside.
    x = wrapped(points[known, 0]).clip(-179.9999, 179.9999)
    y = points[known, 1].clip(min=-89.99)
    tree = shapely.STRtree(np.asarray(shapely.points(x, y)))
    rings = np.concatenate([outlines("land"), outlines("lakes")])
    ring, point = tree.query(shapely.polygons(rings), "contains")
    # A ring round water runs clockwise, and undoes the ring of land that it is in.
    turns = np.where(shapely.is_ccw(rings), 1, -1)[ring]
    return np.bincount(known[point], turns, len(points)) > 0
