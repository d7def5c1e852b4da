"""Converts Natural Earth's shapefiles into the outlines that admixk bundles.

    micromamba create -p ne -c conda-forge --no-deps cartopy_offlinedata
    python scripts/natural_earth.py ne/share/cartopy/shapefiles/natural_earth

Natural Earth (naturalearthdata.com) is in the public domain. `admixk/geo/land.py` reads the result.
"""

import struct
import sys
from pathlib import Path

import numpy as np

from admixk.geo import land

SHAPEFILES = {
    "land": "physical/ne_10m_land.shp",
    "lakes": "physical/ne_10m_lakes.shp",
    "borders": "cultural/ne_10m_admin_0_boundary_lines_land.shp",
}
# The coarsest level is good to 0.64 degrees, which is under a point on a map of the world.
N_LEVELS = 8


def read_parts(path):
    """Each ring or line of a shapefile of polygons or lines, as vertices x 2."""
    content = path.read_bytes()
    position = 100
    while position < len(content):
        (n_words,) = struct.unpack_from(">i", content, position + 4)
        record = content[position + 8 : position + 8 + 2 * n_words]
        position += 8 + 2 * n_words
        is_null = record[0] == 0
        if not is_null:
            n_parts, n_points = struct.unpack_from("<2i", record, 36)
            starts = np.frombuffer(record, "<i4", n_parts, 44)
            points = np.frombuffer(record, "<f8", 2 * n_points, 44 + 4 * n_parts)
            yield from np.split(points.reshape(-1, 2), starts[1:])


def levels_of(points, is_fixed):
    """The coarsest level at which Douglas and Peucker's simplification keeps each vertex, or else -1."""
    levels = np.where(is_fixed, N_LEVELS - 1, -1)
    for level in reversed(range(N_LEVELS)):
        open_rows = np.flatnonzero(levels < 0)
        while len(open_rows):
            kept = np.flatnonzero(levels >= 0)
            following = np.searchsorted(kept, open_rows)
            gaps = distances(points[open_rows], points[kept[following - 1]], points[kept[following]])
            widest = np.zeros(len(kept))
            np.maximum.at(widest, following, gaps)
            needs_vertex = widest[following] > land.FINEST_TOLERANCE * 2**level
            is_added = needs_vertex & (gaps == widest[following])
            levels[open_rows[is_added]] = level
            open_rows = open_rows[needs_vertex & ~is_added]
    return levels


def distances(points, starts, ends):
    """From each point to its segment, in degrees of latitude."""
    scale = np.column_stack([np.cos(np.radians(points[:, 1])), np.ones(len(points))])
    along = scale * (ends - starts)
    offset = scale * (points - starts)
    share = (offset * along).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1e-30)
    return np.hypot(*(offset - share.clip(0, 1)[:, None] * along).T)


def packed(layer, parts):
    points = np.concatenate(parts)
    ends = np.cumsum([len(part) for part in parts])
    is_start = np.isin(np.arange(len(points)), [0, *ends])
    # Rings are cut at the date line, and their two sides must still meet.
    is_on_cut = np.abs(points[:, 0]) > 179.999
    is_corner = is_on_cut & ~(np.roll(is_on_cut, 1) & np.roll(is_on_cut, -1))
    levels = levels_of(points, is_start | np.roll(is_start, -1) | is_corner)
    is_kept = levels >= 0
    steps = np.diff(np.round(points[is_kept] * land.STEPS_PER_DEGREE).astype(int), axis=0, prepend=0)
    folded = (2 * np.abs(steps) - (steps < 0)).astype("<i4")
    return {
        f"{layer}_steps": np.ascontiguousarray(folded.view(np.uint8).T),
        f"{layer}_starts": np.flatnonzero(is_start[is_kept]).astype("<i4"),
        f"{layer}_levels": levels[is_kept].astype(np.uint8),
    }


if __name__ == "__main__":
    arrays = {}
    for layer, name in SHAPEFILES.items():
        parts = list(read_parts(Path(sys.argv[1]) / name))
        if layer == "land":
            # A shapefile has the inside on the right. Natural Earth also has a made-up island at 0, 0.
            parts = [part[::-1] for part in parts if np.abs(part).max() > 0.1]
        arrays |= packed(layer, parts)
    np.savez_compressed(Path(land.__file__).with_name(land.FILE), **arrays)
