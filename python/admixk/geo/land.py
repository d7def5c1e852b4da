"""The outlines of land, lakes and borders, from Natural Earth's 1:10m maps, which are in the public domain.

`scripts/natural_earth.py` makes the file that holds them.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from admixk.arrays import BATCH_CELLS, Floats
from admixk.geo.projection import wrapped

FILE = "natural_earth.npz"
# The file holds whole numbers of this many to a degree.
STEPS_PER_DEGREE = 400
# In degrees. A vertex of level n is needed to draw its outline to within this times 2 ** n.
FINEST_TOLERANCE = 0.005

Layer = Literal["land", "lakes", "borders"]


@dataclass(frozen=True)
class Outlines:
    """Lines or closed rings, one after another. A ring has land on its left, and none crosses the date line.

    Attributes:
        points: Vertices x 2, as longitude and latitude.
        is_start: Whether each vertex is the first of its outline.
    """

    points: Floats
    is_start: NDArray[np.bool_]

    def take(self, is_kept: NDArray[np.bool_]) -> "Outlines":
        return Outlines(self.points[is_kept], self.is_start[is_kept])


def outlines(layer: Layer, tolerance: float = 0) -> Outlines:
    """A layer, without the vertices that change it by less than `tolerance` degrees."""
    whole, levels = _read(layer)
    if tolerance < 2 * FINEST_TOLERANCE:
        return whole
    level = min(int(np.log2(tolerance / FINEST_TOLERANCE)), levels.max())
    return whole.take(levels >= level)


@cache
def _read(layer: Layer) -> tuple[Outlines, NDArray[np.uint8]]:
    with (files("admixk.geo") / FILE).open("rb") as stream, np.load(stream) as arrays:
        # Each vertex is stored as its step from the last, and those a byte at a time, which compresses well.
        folded = np.ascontiguousarray(arrays[f"{layer}_steps"].T).view("<i4")
        starts = arrays[f"{layer}_starts"]
        levels = arrays[f"{layer}_levels"]
    # The lowest bit is the sign.
    steps = (folded >> 1) ^ -(folded & 1)
    is_start = np.zeros(len(steps), bool)
    is_start[starts] = True
    return Outlines(steps.cumsum(axis=0) / STEPS_PER_DEGREE, is_start), levels


def is_land(points: Floats) -> NDArray[np.bool_]:
    """Which of n x 2 longitudes and latitudes are on land, and not in a lake. Coasts are good to 1-2 km."""
    on_land = np.zeros(len(points), bool)
    is_known = np.isfinite(points).all(axis=1)
    if is_known.any():
        known = np.column_stack([wrapped(points[is_known, 0]), points[is_known, 1]])
        # The rings end at the date line and the South Pole, so a point exactly there is moved inside.
        known = known.clip([-179.9999, -89.99], [179.9999, 90])
        on_land[is_known] = windings(outlines("land"), known) + windings(outlines("lakes"), known) > 0
    return on_land


def windings(rings: Outlines, points: Floats) -> NDArray[np.int64]:
    """How often the rings go anticlockwise round each point, from the edges that cross due east of it."""
    order = np.argsort(points[:, 1])
    x, y = points[order].T
    ring_x, ring_y = rings.points.T
    # With the points in order of latitude, each edge passes a run of them.
    n_south = np.searchsorted(y, ring_y)
    edges = np.flatnonzero((np.diff(n_south) != 0) & ~rings.is_start[1:])
    edges = edges[np.maximum(ring_x[edges], ring_x[edges + 1]) >= x.min()]

    # An edge that is east of all the points counts for its whole run.
    is_east = np.minimum(ring_x[edges], ring_x[edges + 1]) > x.max()
    changes = np.bincount(n_south[edges[is_east]], minlength=len(y) + 1)
    changes -= np.bincount(n_south[edges[is_east] + 1], minlength=len(y) + 1)
    counts = changes.cumsum()[:-1]

    edges = edges[~is_east]
    runs = np.abs(n_south[edges + 1] - n_south[edges])
    for batch in np.array_split(np.arange(len(edges)), runs.sum() // BATCH_CELLS + 1):
        edge = np.repeat(edges[batch], runs[batch])
        place_in_run = np.arange(len(edge)) - np.repeat(runs[batch].cumsum() - runs[batch], runs[batch])
        point = np.minimum(n_south[edge], n_south[edge + 1]) + place_in_run
        rise = ring_y[edge + 1] - ring_y[edge]
        crossing = ring_x[edge] + (y[point] - ring_y[edge]) / rise * (ring_x[edge + 1] - ring_x[edge])
        counts += np.bincount(point, np.sign(rise) * (crossing > x[point]), len(y)).astype(np.int64)
    return counts[np.argsort(order)]
