"""Effective migration surfaces (Petkova et al. 2016), by the model of FEEMS (Marcus et al. 2021)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk.analyses import write_points
from admixk.analyses.migration.graph import Graph, edge_lengths, resistances
from admixk.analyses.migration.model import Model, Observed, choose, follows_geography, held_out_score
from admixk.arguments import check_threads, number, whole_number
from admixk.arrays import Floats, whole
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled
from admixk.errors import AdmixkError, Stopped, counted
from admixk.geo import geojson
from admixk.geo.coordinates import Coordinates
from admixk.geo.projection import wrapped
from admixk.io.outlines import read_outline
from admixk.judging.assessment import screened
from admixk.models.numerics import one_blas_thread
from admixk.notes import RECORDED, Note, sentences, warn_all
from admixk.output.analysis import Analysis, Contents, Files
from admixk.plot.migration import migration_fit, migration_map
from admixk.work.forking import protecting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Five sites have ten distances, and fewer leave too little to hold out.
MIN_SITES = 5
# Fewer nodes make no map, and at the most a fit takes minutes.
NODE_RANGE = (30, 5000)
# A sweep's grid is coarser than the default, so that it adds little to the sweep's time.
SWEEP_NODES = 250
# At either end, this is far beyond where the map stops changing.
SMOOTHING_RANGE = (1e-6, 1e9)
# A node's support is a half where the nearest sample is this share of the graph's width away.
REACH = 0.15
TABLES = ("edges", "nodes", "distances", "cross_validation")


@protecting("tables")
@dataclass(frozen=True, eq=False)
class Migration(Analysis):
    """An effective migration surface. `docs/maps.md` defines the columns.

    Attributes:
        edges: A row per edge: its ends `x1`, `y1`, `x2` and `y2`, and its `weight`, low at a barrier.
        nodes: A row per node, with the individuals there.
        distances: A row per pair of sampled nodes: its observed and its fitted genetic distance.
        cross_validation: A row per smoothing that was tried.
        smoothing: The penalty on differences between neighbouring edges, which FEEMS calls lambda.
        node_variances: Whether each node has its own residual variance.
        is_flat: Whether the data support no barrier or corridor.
        error_removed: The share of uniform migration's error on held-out loci that a surface removes.
            None if `smoothing` was given, or if distances do not follow geography.
        error_removed_se: Its standard error. The map is flat unless the share is clearly above zero.
        r_squared: The squared correlation of the observed and fitted distances, on the loci that were fitted.
        constant_r_squared: The same if all edges have `constant_weight`, and all nodes `constant_variance`.
        objective: Minus twice the log-likelihood, plus the penalties, as in FEEMS.
        on_sphere: Whether x and y are longitude and latitude.
        notes: Whatever was left out or assumed.
    """

    edges: pl.DataFrame = field(repr=False)
    nodes: pl.DataFrame = field(repr=False)
    distances: pl.DataFrame = field(repr=False)
    cross_validation: pl.DataFrame = field(repr=False)
    smoothing: float
    node_variances: bool
    is_flat: bool
    r_squared: float
    constant_r_squared: float
    objective: float = field(repr=False)
    constant_weight: float = field(repr=False)
    constant_variance: float = field(repr=False)
    on_sphere: bool = field(repr=False)
    notes: list[str] = field(default_factory=list, repr=False)
    error_removed: float | None = None
    error_removed_se: float | None = None

    KIND = "migration"

    def draw_map(self, k: int | None, by: str | None, **view: Any) -> "Figure":
        if k is not None or by is not None:
            raise AdmixkError("A migration surface has no clusters or groups, so map it without k and by.")
        return migration_map(self.tables(), **view)

    def other_figures(self) -> dict[str, Callable[[], "Figure"]]:
        return {"fit": partial(migration_fit, self)}

    @staticmethod
    def from_contents(tables: dict[str, pl.DataFrame], facts: dict[str, Any]) -> "Migration":
        large: dict[str, Any] = {name: whole(tables[name]) for name in TABLES}
        return Migration(**large, **tables["fit"].row(0, named=True), **facts)

    def tables(self) -> dict[str, pl.DataFrame]:
        """All but the notes. The single values are the one row of `fit`."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        del values["notes"], values["_inputs"]
        tables = {name: values.pop(name) for name in TABLES}
        return tables | {"fit": pl.DataFrame([values]).cast({pl.Null: pl.Float64})}

    def contents(self) -> Contents:
        points = self.nodes.select("x", "y").to_numpy()
        write_nodes = partial(write_points, points, self.nodes.drop("x", "y"))
        files: Files = {
            "edges.geojson": self._write_edges if self.on_sphere else None,
            "nodes.geojson": write_nodes if self.on_sphere else None,
            "map.pdf": migration_map(self.tables()).savefig,
            "fit.pdf": migration_fit(self).savefig,
        }
        return Contents(self.tables(), {"notes": self.notes}, files)

    def _write_edges(self, path: Path) -> None:
        ends = self.edges.select("x1", "y1", "x2", "y2").to_numpy().reshape(-1, 2, 2)
        properties = self.edges.drop("x1", "y1", "x2", "y2").to_dicts()
        geojson.write(zip(map(geojson.line, ends), properties, strict=True), path)


def migration(
    g: Genotypes,
    *,
    smoothing: float | Iterable[float] | None = None,
    node_variances: bool | None = None,
    folds: int = 5,
    n_nodes: int | None = None,
    outline: ArrayLike | str | PathLike[str] | None = None,
    graph: Sequence[ArrayLike] | None = None,
    screen: bool = True,
    threads: int | None = None,
) -> Migration:
    """Map where gene flow is low or high for the distance: an effective migration surface, as in FEEMS.

    It needs `longitude` and `latitude`, or `x` and `y`, among the columns of the individuals.

    Args:
        smoothing: One value to use, or several to cross-validate. By default it is chosen.
        node_variances: Give each site its own residual variance. By default, only if that predicts better.
            With one value of `smoothing`, the default is one variance for all.
        folds: The folds of cross-validation, each of which hides whole nodes.
        n_nodes: About how many nodes the grid has. By default 400, and up to 1,000 for many sites.
        outline: The habitat's polygons, as GeoJSON or a file of two columns. By default the sites' hull.
            In Python it may also be an array of its corners.
        graph: `(nodes, edges)` in place of the grid: n x 2 coordinates, and m x 2 rows of them, from 0.
            Each individual goes to the nearest node, unless a third item lists their nodes.
        screen: Set aside what a sweep would: duplicates, relatives, outgroups, low depth and outlier loci.
        threads: By default, all cores.
    """
    threads = check_threads(threads)
    if graph is not None and (outline is not None or n_nodes is not None):
        raise AdmixkError("A graph replaces the grid, so give it without outline and n_nodes.")
    if not isinstance(node_variances, bool | None):
        raise AdmixkError(f"node_variances must be True, False or None, not {node_variances!r}.")
    g = qc(g)
    coordinates = Coordinates.require(g.individuals, "A migration surface")
    _, notes = Coordinates.find(g.individuals)
    is_called = find_called(g, threads)
    notes += note_uncalled(g, is_called)
    subset, of_screen = screened(g, is_called, screen, threads)
    surface = _fit_surface(
        *subset.at_loci(g, is_called),
        coordinates,
        threads,
        smoothings=_smoothings(smoothing),
        node_variances=node_variances,
        folds=whole_number("folds", folds, 2, NODE_RANGE[1]),
        n_nodes=None if n_nodes is None else whole_number("n_nodes", n_nodes, *NODE_RANGE),
        outline=None if outline is None else read_outline(outline, coordinates.on_sphere),
        given_graph=graph,
    )
    return replace(surface, notes=[*sentences(notes + of_screen), *surface.notes])


def surface_for_sweep(
    g: Genotypes, is_called: NDArray[np.bool_], threads: int
) -> tuple[dict[str, pl.DataFrame], list[Note]]:
    """The tables that a sweep keeps, or a note on why it has none. Unusable coordinates were noted before."""
    coordinates, _ = Coordinates.find(g.individuals)
    if coordinates is None:
        return {}, []
    try:
        surface = _fit_surface(g, is_called, coordinates, threads, n_nodes=SWEEP_NODES)
    except Stopped:
        raise
    except AdmixkError as error:
        return {}, [Note("no_surface", f"There is no migration surface. {error}")]
    tables = {f"migration_{name}": table for name, table in surface.tables().items()}
    return tables, [Note(RECORDED, text) for text in surface.notes]


def _fit_surface(
    g: Genotypes,
    is_called: NDArray[np.bool_],
    coordinates: Coordinates,
    threads: int,
    *,
    smoothings: Sequence[float] | None = None,
    node_variances: bool | None = None,
    folds: int = 5,
    n_nodes: int | None = None,
    outline: Any = None,
    given_graph: Sequence[ArrayLike] | None = None,
) -> Migration:
    """From the individuals that have both calls and coordinates."""
    rows = np.flatnonzero(is_called & coordinates.known)
    ids = g.individuals["individual"]
    sites = coordinates.take(rows)
    with one_blas_thread():
        if given_graph is None:
            graph = Graph.lattice(sites, ids[rows], n_nodes, outline)
        else:
            graph = Graph.given(given_graph, coordinates, rows, ids)
        remedy = "If far-off individuals crowd the others together, remove them, or ask for more nodes."
        _require_nodes(len(np.unique(graph.homes)), remedy)
        calls = g.calls if len(rows) == len(ids) else g.calls.select_individuals(rows.tolist(), threads)
        observed = Observed.of(calls, graph.homes, ids[rows], threads)
        _require_nodes(len(observed.nodes), "The other sites have too few calls.")
        model = Model(graph, observed, threads)

        uniform = resistances(graph.edges, 1, observed.nodes)
        # A smoothing that the user gives is drawn without a test.
        ignores_geography = not smoothings and not follows_geography(observed, uniform)
        score = None if smoothings or ignores_geography else held_out_score(model, uniform)
        is_flat = not smoothings and not (score and score.is_clear)
        choice = choose(model, smoothings, node_variances, folds, is_flat)
        fit = model.fit(choice.smoothing, choice.node_variances)
        distances = _distance_table(model, fit.values)
        constant_distances = _distance_table(model, model.constant)

    notes = list(observed.notes)
    if calls.has_likelihoods:
        text = (
            "The migration surface used the likeliest genotypes, whose frequencies are noisier than calls'."
        )
        notes.append(Note("likeliest_genotypes", text))
    if ignores_geography:
        text = (
            "The migration surface is flat because nearby sites are not clearly more alike than distant ones"
            " (Mantel's test). If you expect them to be, check the coordinates."
        )
        notes.append(Note("ignores_geography", text))
    if not fit.converged:
        text = "The fit of the migration surface did not converge. Give more smoothing."
        notes.append(Note("surface_unconverged", text))
    weights, variances = model.split(fit.values)
    nodes = _node_table(graph, observed, variances, sites)
    return Migration(
        edges=_edge_table(graph, weights, nodes["support"].to_numpy()),
        nodes=nodes,
        distances=distances,
        cross_validation=whole(choice.table),
        smoothing=choice.smoothing,
        node_variances=choice.node_variances,
        is_flat=is_flat,
        error_removed=score.share if score else None,
        error_removed_se=score.standard_error if score else None,
        r_squared=_r_squared(distances),
        constant_r_squared=_r_squared(constant_distances),
        objective=fit.objective,
        constant_weight=model.weight,
        constant_variance=model.variance,
        on_sphere=coordinates.on_sphere,
        notes=sentences(warn_all(notes)),
    )


def _require_nodes(n_sampled: int, remedy: str) -> None:
    if n_sampled < MIN_SITES:
        raise AdmixkError(
            f"A migration surface needs {MIN_SITES} or more sites at different nodes of its grid, and these"
            f" fill {counted(n_sampled, 'node')}. {remedy}"
        )


def _node_table(graph: Graph, observed: Observed, variances: Floats, sites: Coordinates) -> pl.DataFrame:
    from scipy.spatial import KDTree

    points = graph.nodes.cartesian()
    to_sample, _ = KDTree(points[observed.nodes]).query(points)
    # The side of a square that has the graph's area.
    width = np.sqrt(graph.n_nodes) * edge_lengths(graph.nodes, graph.edges).mean() or 1
    x, y = graph.nodes.points.T
    support = 1 / (1 + (to_sample / (REACH * width)) ** 4)
    nodes = pl.DataFrame({"node": np.arange(graph.n_nodes), "x": x, "y": y, "support": support})

    homes, labels = np.unique(graph.homes, return_inverse=True)
    site_x, site_y = sites.centres(labels).points[np.isin(homes, observed.nodes)].T
    sampled = pl.DataFrame(
        {
            "node": observed.nodes,
            "individuals": observed.individuals,
            "site_x": wrapped(site_x) if sites.on_sphere else site_x,
            "site_y": site_y,
            "variance": variances[observed.nodes],
        }
    )
    joined = nodes.join(sampled, "node", "left").sort("node")
    return whole(joined.with_columns(pl.col("individuals").fill_null(0)))


def _edge_table(graph: Graph, weights: Floats, node_support: Floats) -> pl.DataFrame:
    first, second = graph.edges.T
    (x1, y1), (x2, y2) = graph.nodes.points[first].T, graph.nodes.points[second].T
    support = node_support[graph.edges].mean(axis=1)
    relative = np.log10(weights) - np.average(np.log10(weights), weights=support)
    ends = {"x1": x1, "y1": y1, "x2": x2, "y2": y2}
    values = {"weight": weights, "log10_relative": relative, "support": support}
    return pl.DataFrame(ends | values | {"node1": first, "node2": second})


def _distance_table(model: Model, values: Floats) -> pl.DataFrame:
    observed = model.observed
    pairs = np.triu_indices(len(observed.nodes), 1)
    return pl.DataFrame(
        {
            "node1": observed.nodes[pairs[0]],
            "node2": observed.nodes[pairs[1]],
            "geographic": model.graph.nodes.take(observed.nodes).distances()[pairs],
            "observed": observed.distances[pairs],
            "fitted": model.distances(values)[pairs],
        }
    )


def _r_squared(distances: pl.DataFrame) -> float:
    """The squared correlation, as EEMS and FEEMS give it. Zero if either kind of distance is constant."""
    return float(distances.select(pl.corr("observed", "fitted").fill_nan(0)).item() ** 2)


def _smoothings(given: float | Iterable[float] | None) -> list[float] | None:
    if given is None:
        return None
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise AdmixkError("smoothing is empty. Give one value or several, or leave it out.")
    return sorted({number("smoothing", value, *SMOOTHING_RANGE) for value in values}, reverse=True)
