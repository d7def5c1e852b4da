"""The analyses beside the sweep, each with its model, result, notes and files; and what they share."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.geo import geojson
from admixk.notes import Note, warn
from admixk.output.folder import read_result
from admixk.results.result import Result


def open_sweep(path: str | PathLike[str]) -> Result:
    """The result in a folder, for an analysis that starts from its clusters."""
    result, unfinished = read_result(Path(path), Result)
    if unfinished:
        text = f"{path} holds a sweep that is unfinished. Run the same command again to finish it."
        if result is None:
            raise AdmixkError(text)
        warn(Note("sweep_unfinished", text))
    assert result is not None
    return result


def ancestry_by_id(ids: Iterable[str], fitted_ids: Iterable[str], q: Floats) -> Floats:
    """The row of `q` for each id, or NaN if it was not fitted."""
    row_of_id = {name: row for row, name in enumerate(fitted_ids)}
    rows = np.array([row_of_id.get(name, -1) for name in ids])
    return np.where(rows[:, None] >= 0, q[rows], np.nan)


def write_points(points: Floats, properties: pl.DataFrame, path: Path) -> None:
    """As GeoJSON, with a row of `properties` for each."""
    geojson.write(zip(map(geojson.point, points), properties.to_dicts(), strict=True), path)
