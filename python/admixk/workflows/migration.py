"""`admixk.migration`, and its result."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import plot
from admixk.arguments import check_threads, number, whole_number
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled
from admixk.errors import AdmixkError, Stopped
from admixk.geo import geojson
from admixk.geo.coordinates import Coordinates
from admixk.io.outlines import read_outline
from admixk.models.migration.surface import (
    PREFIX,
    MigrationSurface,
    Settings,
    fit_surface,
    from_tables,
    to_tables,
)
from admixk.notes import RECORDED, Note, sentences
from admixk.output.analysis import Analysis, Contents, Files
from admixk.plot.migration import migration_map

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Judgements. Fewer nodes make no map, and at the most a fit takes minutes.
NODE_RANGE = (30, 5000)
# A judgement: far beyond where the map stops changing, at either end.
SMOOTHING_RANGE = (1e-6, 1e9)
# A sweep's grid is coarser than the default, so that it adds little to the sweep's time. A judgement.
SWEEP_NODES = 250


class Migration(MigrationSurface, Analysis):
    """An effective migration surface. `docs/maps.md` defines the columns.

    Attributes:
        edges: A row per edge: its ends `x1`, `y1`, `x2` and `y2`, and its `weight`, low at a barrier.
        nodes: A row per node, with the individuals there.
        distances: A row per pair of sampled nodes: its observed and its fitted genetic distance.
        cross_validation: A row per smoothing that was tried.
        smoothing: The penalty on differences between neighbouring edges, which FEEMS calls lambda.
        node_variances: Whether each node has its own residual variance.
        is_flat: Whether the data support no barrier or corridor.
        r_squared: The squared correlation of the observed and fitted distances.
        constant_r_squared: The same if all edges have `constant_weight`, and all nodes `constant_variance`.
        objective: Minus twice the log-likelihood, plus the penalties, as in FEEMS.
        on_sphere: Whether x and y are longitude and latitude.
        notes: Whatever was left out or assumed.
    """

    KIND = "migration"

    def draw_map(self, k: int | None, by: str | None, borders: bool, ax: Any) -> "Figure":
        if k is not None or by is not None:
            raise AdmixkError("A migration surface has no clusters or groups, so map it without k and by.")
        return migration_map(self, borders=borders, ax=ax)

    def other_figures(self) -> dict[str, Callable[[], "Figure"]]:
        return {"fit": partial(plot.migration_fit, self)}

    @staticmethod
    def from_contents(tables: dict[str, pl.DataFrame], facts: dict[str, Any]) -> "Migration":
        return from_tables(Migration, tables, notes=facts["notes"])

    def contents(self) -> Contents:
        files: Files = {
            "edges.geojson": self._write_edges if self.on_sphere else None,
            "nodes.geojson": self._write_nodes if self.on_sphere else None,
            "map.pdf": plot.map(self).savefig,
            "fit.pdf": plot.migration_fit(self).savefig,
        }
        return Contents(to_tables(self), {"notes": self.notes}, files)

    def _write_edges(self, path: Path) -> None:
        ends = self.edges.select("x1", "y1", "x2", "y2").to_numpy().reshape(-1, 2, 2)
        properties = self.edges.drop("x1", "y1", "x2", "y2").to_dicts()
        geojson.write(zip(map(geojson.line, ends), properties, strict=True), path)

    def _write_nodes(self, path: Path) -> None:
        points = map(geojson.point, self.nodes.select("x", "y").to_numpy())
        geojson.write(zip(points, self.nodes.drop("x", "y").to_dicts(), strict=True), path)


def migration(
    g: Genotypes,
    *,
    smoothing: float | Iterable[float] | None = None,
    node_variances: bool | None = None,
    folds: int = 5,
    n_nodes: int | None = None,
    outline: ArrayLike | str | PathLike[str] | None = None,
    graph: Sequence[ArrayLike] | None = None,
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
        threads: By default, all cores.
    """
    threads = check_threads(threads)
    if graph is not None and (outline is not None or n_nodes is not None):
        raise AdmixkError("A graph replaces the grid, so give it without outline and n_nodes.")
    if not isinstance(node_variances, bool | None):
        raise AdmixkError(f"node_variances must be True, False or None, not {node_variances!r}.")
    g = qc(g)
    coordinates = Coordinates.require(g.individuals, "A migration surface")
    settings = Settings(
        smoothings=_smoothings(smoothing),
        node_variances=node_variances,
        folds=whole_number("folds", folds, 2, NODE_RANGE[1]),
        n_nodes=None if n_nodes is None else whole_number("n_nodes", n_nodes, *NODE_RANGE),
        outline=None if outline is None else read_outline(outline, coordinates.on_sphere),
        graph=graph,
    )
    _, notes = Coordinates.find(g.individuals)
    is_called = find_called(g, threads)
    notes += note_uncalled(g, is_called)
    surface = fit_surface(g, is_called, coordinates, settings, threads)
    return from_tables(Migration, to_tables(surface), notes=[*sentences(notes), *surface.notes])


def surface_for_sweep(
    g: Genotypes, is_called: NDArray[np.bool_], threads: int
) -> tuple[dict[str, pl.DataFrame], list[Note]]:
    """The tables that a sweep keeps, or a note on why it has none. Unusable coordinates were noted before."""
    coordinates, _ = Coordinates.find(g.individuals)
    if coordinates is None:
        return {}, []
    try:
        surface = fit_surface(g, is_called, coordinates, Settings(n_nodes=SWEEP_NODES), threads)
    except Stopped:
        raise
    except AdmixkError as error:
        return {}, [Note("no_surface", f"There is no migration surface. {error}")]
    return to_tables(surface, PREFIX), [Note(RECORDED, text) for text in surface.notes]


def _smoothings(given: float | Iterable[float] | None) -> list[float] | None:
    if given is None:
        return None
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise AdmixkError("smoothing is empty. Give one value or several, or leave it out.")
    return sorted({number("smoothing", value, *SMOOTHING_RANGE) for value in values})
