"""The graph on which genes move: a triangular lattice over the sites, or the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from admixk.arrays import Floats, Indices
from admixk.errors import AdmixkError, counted, listing
from admixk.geo.coordinates import Coordinates
from admixk.geo.projection import MapProjection, wrapped
from admixk.geo.sites import Sites
from admixk.io.outlines import checked_points

# The distance between a lattice's rows, and so the area of a node, in units of its spacing.
ROW_HEIGHT = np.sqrt(3) / 2
# The default lattice has this many nodes for each site, within the range that suits a map on a page.
NODES_PER_SITE = 2
DEFAULT_NODES = (400, 1000)
# Sites lie on a line if their hull's area is under this share of its length squared. The default lattice
# would be only a few nodes wide.
MIN_WIDTH = 0.015
# An individual is off the graph if no node is within this many of the longest edge, which lets a coast be
# drawn roughly.
MAX_SNAP = 2
# In spacings of the lattice. Sites that are joined by gaps this small go to one node, unless they
# reach further than two nodes would. Positions are rounded to cells for that.
CLUMP_GAP = 0.5
MAX_CLUMP = 1.5
CELL = 0.1


@dataclass(frozen=True)
class Graph:
    """Nodes, and the edges between them.

    Attributes:
        edges: Pairs of rows of `nodes`.
        homes: Each individual's node.
        wider_edges: Those of a habitat with one more ring of nodes, which take the next numbers. If the user
            gave the habitat, they are `edges`.
    """

    nodes: Coordinates
    edges: Indices
    homes: Indices
    wider_edges: Indices

    @staticmethod
    def lattice(sites: Coordinates, ids: pl.Series, n_nodes: int | None, outline: Any) -> "Graph":
        """About `n_nodes` in an equal-area projection, over the outline or else the sites' convex hull."""
        import shapely

        projection = MapProjection.fitting(sites)
        polygon = shapely.MultiPoint(projection.forward(sites.points)).convex_hull
        # On the sphere, a transect may follow a great circle, or be straight in longitude and latitude.
        hulls = polygon, shapely.MultiPoint(sites.unwrapped()).convex_hull
        if any(hull.area <= MIN_WIDTH * (hull.length / 2) ** 2 for hull in hulls):
            raise AdmixkError(
                "The sites lie on a line, and a migration surface needs them spread over an area. Along a"
                " transect, plot ancestry against position."
            )
        n_nodes = n_nodes or int(np.clip(NODES_PER_SITE * len(Sites.of(sites)), *DEFAULT_NODES))
        if outline is not None:
            corners = shapely.get_coordinates(outline)
            projection = MapProjection.fitting(Coordinates(corners, sites.on_sphere))
            # Its sides are straight in longitude and latitude, as a GIS draws them.
            divided = outline.segmentize(np.ptp(corners, axis=0).max() / 100)
            polygon = shapely.transform(divided, projection.forward)
        # The hull passes through sites, so it gets a margin. With 0.6 spacings, every point of an outline
        # has its nearest node, which keeps a narrow isthmus connected.
        points, edges, wider_edges = _lattice_over(polygon, n_nodes, margin=1.0 if outline is None else 0.6)
        nodes = Coordinates(projection.inverse(points), sites.on_sphere)
        spacing = np.linalg.norm(points[edges[0, 0]] - points[edges[0, 1]])
        labels = _tight_clumps(projection.forward(sites.points) / spacing)
        centres = sites.centres(labels).take(labels)
        homes = _nearest_nodes(nodes, edges, centres, ids, "outline")
        return Graph(nodes, edges, homes, wider_edges if outline is None else edges)

    @staticmethod
    def given(parts: Sequence[ArrayLike], sites: Coordinates, rows: Indices, ids: pl.Series) -> "Graph":
        """From nodes, edges and perhaps every individual's node. `sites` and `ids` are everybody's."""
        if not isinstance(parts, tuple | list) or len(parts) not in (2, 3):
            raise AdmixkError("graph must be (nodes, edges), or (nodes, edges, each individual's node).")
        points = checked_points(parts[0], "The graph's nodes", sites.on_sphere)
        if sites.on_sphere:
            points[:, 0] = wrapped(points[:, 0])
        nodes = Coordinates(points, sites.on_sphere)
        edges = _checked_numbers(parts[1], len(points), "The graph's edges")
        if edges.shape[1:] != (2,) or (edges[:, 0] == edges[:, 1]).any():
            raise AdmixkError("Each of the graph's edges must be a pair of different nodes.")
        if len(np.unique(np.sort(edges, axis=1), axis=0)) < len(edges):
            raise AdmixkError("The graph has an edge twice. List each once, in either direction.")
        if len(parts) == 2:
            homes = _nearest_nodes(nodes, edges, sites.take(rows), ids[rows], "graph")
            return Graph(nodes, edges, homes, edges)
        homes = _checked_numbers(parts[2], len(points), "The individuals' nodes")
        if homes.shape != (len(ids),):
            raise AdmixkError(f"The graph must give one node for each of the {len(ids):,} individuals.")
        return Graph(nodes, edges, homes[rows], edges)

    def __post_init__(self) -> None:
        from scipy.sparse.csgraph import connected_components

        n_pieces, _ = connected_components(_adjacency(self.edges, 1, self.n_nodes))
        if n_pieces > 1:
            raise AdmixkError(
                f"The graph is in {n_pieces} pieces. Connect them with edges, or with a wider outline."
            )

    @property
    def n_nodes(self) -> int:
        return len(self.nodes.points)

    def ranks(self) -> Indices:
        """New numbers for the nodes, under which neighbours are close. The fit's time depends on that."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        by_search = reverse_cuthill_mckee(_adjacency(self.edges, 1, self.n_nodes), symmetric_mode=True)
        candidates = [np.arange(self.n_nodes), np.argsort(by_search)]
        return min(candidates, key=lambda ranks: int((np.diff(ranks[self.edges]) ** 2).sum()))


def _adjacency(edges: Indices, weights: Floats | float, n_nodes: int) -> Any:
    from scipy.sparse import coo_array

    one_way = coo_array((weights * np.ones(len(edges)), tuple(edges.T)), shape=(n_nodes, n_nodes))
    return (one_way + one_way.T).tocsr()


def resistances(edges: Indices, weights: Floats | float, among: Indices) -> Floats:
    """The effective resistance between each pair of these nodes."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    adjacency = _adjacency(edges, weights, edges.max() + 1)
    # Tying one node to the ground makes the Laplacian invertible, and changes no resistance.
    totals = adjacency.sum(axis=1)
    totals[0] *= 2
    grounded = diags_array(totals) - adjacency
    currents = np.zeros((len(totals), len(among)))
    currents[among, np.arange(len(among))] = 1
    potentials = splu(grounded.tocsc()).solve(currents)[among]
    own = potentials.diagonal()
    between: Floats = own[:, None] + own - 2 * potentials
    return between


def _lattice_over(polygon: Any, n_nodes: int, margin: float) -> tuple[Floats, Indices, Indices]:
    """The nodes in the polygon or within `margin` spacings of it, their edges, and `Graph.wider_edges`."""
    import shapely
    from scipy.spatial import KDTree

    low, high = np.reshape(polygon.bounds, (2, 2))
    centre = (low + high) / 2
    side = (high - low).max()
    area = polygon.area / side**2
    if area < MIN_WIDTH / 10:
        raise AdmixkError("The outline encloses next to no area. Give its corners in order round its edge.")
    # The spacing at which the nodes' area equals that of the polygon and its margin.
    rim = margin * polygon.length / side
    spacing = np.roots([ROW_HEIGHT * n_nodes - np.pi * margin**2, -rim, -area]).max()
    polygon = shapely.transform(polygon, lambda corners: (corners - centre) / side / spacing)

    # Nodes are numbered across the shorter side first, which keeps neighbours' numbers close.
    n_columns, n_rows = np.ceil(np.array(polygon.bounds[2:]) / [1, ROW_HEIGHT] + 3).astype(int)
    column, row = np.mgrid[-n_columns : n_columns + 1, -n_rows : n_rows + 1].reshape(2, -1)
    points = np.column_stack([column + row % 2 / 2, row * ROW_HEIGHT])
    if n_rows > n_columns:
        points = points[np.lexsort((column, row))]
    gaps = shapely.distance(polygon, shapely.points(points))
    inner = points[gaps <= margin]
    ring = points[(gaps > margin) & (gaps <= margin + 1)]
    pairs = KDTree(np.vstack([inner, ring])).query_pairs(1.1, output_type="ndarray")
    edges = np.unique(pairs, axis=0).astype(np.intp)
    return centre + side * spacing * inner, edges[edges.max(axis=1) < len(inner)], edges


def _tight_clumps(points: Floats) -> Indices:
    """A label for each point, in spacings of the lattice, which it shares with the rest of a tight clump.

    Otherwise one population could fall on two nodes, and the edge between them would be taken for a corridor.
    """
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    # Points are first put in small cells, which bounds the number of pairs.
    cells, cell_of_point = np.unique(np.round(points / CELL) * CELL, axis=0, return_inverse=True)
    tree = KDTree(cells)
    n_clumps, clumps = connected_components(tree.sparse_distance_matrix(tree, CLUMP_GAP))
    low, high = np.full((n_clumps, 2), np.inf), np.full((n_clumps, 2), -np.inf)
    np.minimum.at(low, clumps, cells)
    np.maximum.at(high, clumps, cells)
    is_tight = np.linalg.norm(high - low, axis=1) <= MAX_CLUMP
    labels = np.where(is_tight[clumps], clumps, n_clumps + np.arange(len(cells)))
    return np.unique(labels[cell_of_point.ravel()], return_inverse=True)[1]


def edge_lengths(nodes: Coordinates, edges: Indices) -> Floats:
    """In the units of `Coordinates.cartesian`."""
    first, second = nodes.cartesian()[edges.T]
    lengths: Floats = np.linalg.norm(first - second, axis=1)
    return lengths


def _nearest_nodes(
    nodes: Coordinates, edges: Indices, sites: Coordinates, ids: pl.Series, name: str
) -> Indices:
    from scipy.spatial import KDTree

    distances, homes = KDTree(nodes.cartesian()).query(sites.cartesian())
    outside = ids.filter(distances > MAX_SNAP * edge_lengths(nodes, edges).max())
    if len(outside):
        raise AdmixkError(
            f"The {name} is far from {counted(len(outside), 'individual')}: {listing(outside)}. Check that it"
            f" gives {sites.names[0]} and then {sites.names[1]}. Widen it, or remove those individuals."
        )
    return np.asarray(homes, np.intp)


def _checked_numbers(values: ArrayLike, n_nodes: int, name: str) -> Indices:
    try:
        numbers = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise AdmixkError(f"{name} must be an array of numbers.") from None
    if numbers.size == 0 or not np.isin(numbers, np.arange(n_nodes)).all():
        raise AdmixkError(f"{name} must be rows of the nodes, numbered from 0 to {n_nodes - 1}.")
    return numbers.astype(np.intp)
