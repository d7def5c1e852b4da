"""The files of a `tess` result."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from admixk import plot
from admixk.errors import AdmixkError
from admixk.files import wide_ancestry, write_table
from admixk.geo import geojson
from admixk.io.dataset import allele_table
from admixk.models.tess.surface import Surface
from admixk.output.folder.spatial import Saved
from admixk.plot.saving import drawing_lock
from admixk.plot.style import cluster_colour
from admixk.plot.surfaces import draw_ancestry_surface
from admixk.results.clusters import ClusterStyle
from admixk.results.tess import TessResult

KIND = "tess"
FACTS = ("k", "smoothing", "planar", "rounds", "converged", "residual", "notes")
T = TypeVar("T", bound=TessResult)


def to_saved(result: TessResult) -> Saved:
    tables = {
        "ancestry": wide_ancestry(result.individuals, result.q),
        "frequencies": wide_ancestry(allele_table(result.loci), result.p.T),
        "loci": result.loci,
        "cross_validation": result.cross_validation,
    }
    facts = {name: getattr(result, name) for name in FACTS}
    facts |= {"names": list(result.style.names.values()), "colours": list(result.style.colours.values())}
    return Saved(KIND, tables, facts)


def from_saved(saved: Saved, kind: type[T]) -> T:
    facts = {name: saved.facts[name] for name in FACTS}
    facts["notes"] = tuple(facts["notes"])
    k = facts["k"]
    ancestry = saved.tables["ancestry"]
    return kind(
        q=ancestry[:, -k:].to_numpy(order="c"),
        p=np.ascontiguousarray(saved.tables["frequencies"][:, -k:].to_numpy().T),
        individuals=ancestry[:, :-k],
        loci=saved.tables["loci"],
        cross_validation=saved.tables["cross_validation"],
        style=ClusterStyle().updated(k, saved.facts["names"] or None, saved.facts["colours"] or None),
        **facts,
    )


def write_extras(result: TessResult, folder: Path) -> None:
    """Whatever can be made again from the saved tables."""
    surface = result.surface()
    write_table(surface.cells.with_columns(pl.col("^cluster_.*$").round(4)), folder / "surface.tsv")
    if surface.projection.on_sphere:
        _write_zones(surface, result.style, folder / "surface.geojson")
        _write_individuals(result, folder / "individuals.geojson")
    # One cluster has no outliers.
    with suppress(AdmixkError):
        write_table(result.outliers().loci, folder / "outliers.tsv")
    with drawing_lock():
        figure = draw_ancestry_surface(result, surface)
        figure.savefig(folder / "map.png")
        figure.savefig(folder / "map.pdf")
        plot.ancestry(result.ancestry()).savefig(folder / "bars.pdf")


def _write_zones(surface: Surface, style: ClusterStyle, path: Path) -> None:
    projection = surface.projection
    features = []
    for zone in surface.zones():
        shapes = [[projection.inverse(ring) for ring in shape] for shape in zone.shapes]
        properties = {
            "cluster": zone.cluster,
            "min_proportion": zone.level,
            "colour": cluster_colour(zone.cluster, style),
        }
        features.append((geojson.polygons(shapes), properties))
    geojson.write(features, path)


def _write_individuals(result: TessResult, path: Path) -> None:
    coordinates = result.coordinates
    rows = wide_ancestry(result.individuals.select("individual"), result.q).iter_rows(named=True)
    features = [
        (geojson.point(point), row)
        for point, row, is_known in zip(coordinates.points, rows, coordinates.known, strict=True)
        if is_known
    ]
    geojson.write(features, path)
