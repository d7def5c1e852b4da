"""Regularisation as in TESS (Francois, Ancelet & Guillot 2006).

A chain starts with the clusters of the largest K, and the surplus ones empty out. With coordinates, a prior
draws neighbours into one cluster.
"""

import numpy as np

from admixk.arrays import Floats
from admixk.errors import counted
from admixk.geo.coordinates import Coordinates
from admixk.judging.criteria.criterion import Choice, Findings, GenotypeCriterion, Inputs, Name
from admixk.notes import sentences

# The cap on the chain's length. A judgement, which bounds the time of a chain that never settles.
MAX_SWEEPS = 3200
# SciPy's Delaunay triangulation needs four points.
MIN_POINTS = 4
# The SD of the jitter, as a share of the map's width. A judgement: far above rounding error, and far below
# the distance between sites.
JITTER = 1e-4


def measure(inputs: Inputs) -> Findings:
    options = inputs.options
    rows = inputs.partitioned.rows
    max_k = max(inputs.ancestries)
    coordinates, notes = Coordinates.find(inputs.g.individuals[rows])
    neighbours = delaunay_neighbours(coordinates.flat()) if coordinates else [[] for _ in rows]
    (labels,) = inputs.partition(
        "regularise", [max_k], options.pseudocount, neighbours, options.interaction, MAX_SWEEPS
    )

    k = len(set(labels))
    prior = "with a spatial prior" if any(neighbours) else "without a spatial prior"
    note = f"Of {counted(max_k, 'cluster')}, {k} kept members, {prior}."
    if k == max_k and k < len(labels):
        note += " None emptied, so K may be larger."
    note = " ".join([note, *sentences(notes)])
    return Findings({"regularisation": Choice(k, note + inputs.data_note)})


def delaunay_neighbours(points: Floats) -> list[list[int]]:
    """For each individual, those that share a Delaunay edge with it. One without coordinates has none."""
    from scipy.spatial import Delaunay

    neighbours: list[list[int]] = [[] for _ in points]
    located = np.flatnonzero(np.isfinite(points).all(axis=1))
    if len(located) < MIN_POINTS:
        return neighbours
    known = points[located]
    # A jitter separates individuals from one site, and lifts a transect off its line.
    width = np.ptp(known, axis=0).max()
    jitter = np.random.default_rng(0).normal(0, JITTER * width, (len(located), 2))
    offsets, vertices = Delaunay(known - known.mean(axis=0) + jitter).vertex_neighbor_vertices
    for index, individual in enumerate(located):
        adjacent = vertices[offsets[index] : offsets[index + 1]]
        neighbours[individual] = located[adjacent].tolist()
    return neighbours


CRITERION = GenotypeCriterion(
    names={"regularisation": Name("regularisation", "regularisation as in TESS", citation="regularisation")},
    measure=measure,
    cost="costly",
    options=("pseudocount", "interaction"),
)
