"""From genotypes with coordinates to the tables of a migration surface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk.arrays import Floats, Indices, whole
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError, counted
from admixk.geo.coordinates import Coordinates
from admixk.geo.projection import wrapped
from admixk.geo.sites import Sites
from admixk.models.migration.choosing import choose
from admixk.models.migration.fitting import Model
from admixk.models.migration.graph import Graph, lie_on_a_line
from admixk.models.migration.observed import Observed
from admixk.models.numerics import one_blas_thread
from admixk.notes import Note, sentences, warn

# A judgement: five sites have ten distances, and fewer leave too little to cross-validate.
MIN_SITES = 5
# A fit at one given smoothing needs only distances that can differ.
MIN_SITES_TO_FIT = 3
# The default lattice has this many nodes for each site, within the range that suits a map on a page.
NODES_PER_SITE = 2
DEFAULT_NODES = (400, 1000)
# A node's support is a half where the nearest sample is this share of the graph's width away. A judgement.
REACH = 0.15
TABLES = ("edges", "nodes", "distances", "cross_validation")
# The names of its tables begin so among those of a sweep.
PREFIX = "migration_"


@dataclass(frozen=True, eq=False)
class MigrationSurface:
    """The fields of `admixk.Migration`."""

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


S = TypeVar("S", bound=MigrationSurface)


def to_tables(surface: MigrationSurface, prefix: str = "") -> dict[str, pl.DataFrame]:
    """All but the notes. The single values are the one row of `fit`."""
    values = {each.name: getattr(surface, each.name) for each in fields(surface) if each.name != "notes"}
    tables = {name: values.pop(name) for name in TABLES}
    tables["fit"] = pl.DataFrame([values])
    return {prefix + name: table for name, table in tables.items()}


def from_tables(
    kind: type[S], tables: Mapping[str, pl.DataFrame], prefix: str = "", notes: Sequence[str] = ()
) -> S:
    edges, nodes, distances, cross_validation = (whole(tables[prefix + name]) for name in TABLES)
    values = tables[f"{prefix}fit"].row(0, named=True)
    return kind(edges, nodes, distances, cross_validation, **values, notes=list(notes))


def surface_among(kind: type[S], tables: Mapping[str, pl.DataFrame]) -> S | None:
    """That of a sweep's tables, if they hold one."""
    return from_tables(kind, tables, PREFIX) if f"{PREFIX}fit" in tables else None


@dataclass(frozen=True)
class Settings:
    """The checked arguments of `admixk.migration`."""

    smoothings: Sequence[float] | None = None
    node_variances: bool | None = None
    folds: int = 5
    n_nodes: int | None = None
    outline: Any = None
    graph: Sequence[ArrayLike] | None = None


def fit_surface(
    g: Genotypes, is_called: NDArray[np.bool_], coordinates: Coordinates, settings: Settings, threads: int
) -> MigrationSurface:
    """From the individuals that have both calls and coordinates."""
    rows = np.flatnonzero(is_called & coordinates.known)
    ids = g.individuals["individual"]
    is_fixed = settings.smoothings is not None and len(settings.smoothings) == 1
    min_sites = MIN_SITES_TO_FIT if is_fixed else MIN_SITES
    with one_blas_thread():
        graph = _graph(rows, ids, coordinates, settings, min_sites)
        _require_nodes(
            len(np.unique(graph.homes)),
            min_sites,
            "Remove far-off individuals, or give admixk.migration more nodes.",
        )
        calls = g.calls if len(rows) == len(ids) else g.calls.select_individuals(rows.tolist(), threads)
        observed = Observed.of(calls, graph.homes, ids[rows], threads)
        _require_nodes(len(observed.nodes), min_sites, "The other sites have too few calls.")
        model = Model(graph, observed, threads)
        choice = choose(model, settings.smoothings, settings.node_variances, settings.folds)
        fit = model.fit(choice.smoothing, choice.node_variances)
        weights, variances = model.split(fit.values)
        distances = _distance_table(graph, observed, weights, variances)
        constant_distances = _distance_table(graph, observed, *model.split(model.constant))

    notes: list[Note] = list(observed.notes)
    if calls.has_likelihoods:
        text = (
            "The migration surface used the likeliest genotypes, whose frequencies are noisier than calls'."
        )
        notes.append(Note("likeliest_genotypes", text))
    if choice.ignores_geography:
        text = (
            "The migration surface is flat because nearby sites are not clearly more alike than distant ones"
            " (Mantel's test). If you expect them to be, check the coordinates."
        )
        notes.append(Note("ignores_geography", text))
    if not fit.converged:
        text = "The fit of the migration surface did not converge. Give more smoothing."
        notes.append(Note("surface_unconverged", text))
    nodes = _node_table(graph, observed, variances, coordinates.take(rows))
    return MigrationSurface(
        edges=_edge_table(graph, weights, nodes["support"].to_numpy()),
        nodes=nodes,
        distances=distances,
        cross_validation=whole(choice.table),
        smoothing=choice.smoothing,
        node_variances=choice.node_variances,
        is_flat=choice.is_flat,
        r_squared=_r_squared(distances),
        constant_r_squared=_r_squared(constant_distances),
        objective=fit.objective,
        constant_weight=model.weight,
        constant_variance=model.variance,
        on_sphere=coordinates.on_sphere,
        notes=sentences(map(warn, notes)),
    )


def _graph(
    rows: Indices, ids: pl.Series, coordinates: Coordinates, settings: Settings, min_sites: int
) -> Graph:
    sites = coordinates.take(rows)
    n_sites = len(Sites.of(sites))
    if n_sites < min_sites:
        raise AdmixkError(
            f"A migration surface needs {min_sites} or more sites, and these individuals come from {n_sites}."
        )
    if settings.graph is not None:
        return Graph.given(settings.graph, coordinates, rows, ids)
    if lie_on_a_line(sites):
        raise AdmixkError(
            "The sites lie on a line, and a migration surface needs them spread over an area. Along a"
            " transect, plot ancestry against position."
        )
    n_nodes = settings.n_nodes or int(np.clip(NODES_PER_SITE * n_sites, *DEFAULT_NODES))
    return Graph.lattice(sites, ids[rows], n_nodes, settings.outline)


def _require_nodes(n_sampled: int, min_sites: int, remedy: str) -> None:
    if n_sampled < min_sites:
        raise AdmixkError(
            f"A migration surface needs {min_sites} or more sites at different nodes of its grid, and these"
            f" fill {counted(n_sampled, 'node')}. {remedy}"
        )


def _node_table(graph: Graph, observed: Observed, variances: Floats, sites: Coordinates) -> pl.DataFrame:
    from scipy.spatial import KDTree

    points = graph.nodes.cartesian()
    to_sample, _ = KDTree(points[observed.nodes]).query(points)
    # The side of a square that has the graph's area.
    width = np.sqrt(graph.n_nodes) * graph.lengths().mean() or 1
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


def _distance_table(graph: Graph, observed: Observed, weights: Floats, variances: Floats) -> pl.DataFrame:
    noise = variances[observed.nodes] / observed.sizes
    fitted = graph.resistances(weights, observed.nodes) + noise + noise[:, None]
    pairs = np.triu_indices(len(observed.nodes), 1)
    return pl.DataFrame(
        {
            "node1": observed.nodes[pairs[0]],
            "node2": observed.nodes[pairs[1]],
            "geographic": graph.nodes.take(observed.nodes).distances()[pairs],
            "observed": observed.distances[pairs],
            "fitted": fitted[pairs],
        }
    )


def _r_squared(distances: pl.DataFrame) -> float:
    """The squared correlation, as EEMS and FEEMS give it. Zero if either kind of distance is constant."""
    observed, fitted = (distances[name].to_numpy() for name in ("observed", "fitted"))
    if not (observed.std() and fitted.std()):
        return 0.0
    return float(np.corrcoef(observed, fitted)[0, 1] ** 2)
