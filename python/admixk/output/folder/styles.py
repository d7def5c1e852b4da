"""`cluster_styles.json`: the names and colours that a user gave to a folder's clusters.

`run.json` does not list the file, so no sweep replaces it. Adding a K can renumber the clusters of another,
and a new fit has other clusters altogether. So a cluster is known by a sketch of its ancestry.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import AdmixkError, file_errors, listing
from admixk.files import replacing
from admixk.notes import Note, warn
from admixk.output.folder.tables import reading
from admixk.results.clusters import ClusterStyle

STYLES = "cluster_styles.json"
REMEDY = "Correct it, or delete it and give the names and colours again."
# A sketch is this many weighted sums of a cluster's ancestry. Another cluster will not match them all.
SKETCH_SIZE = 8
# Sketches differ by about the root mean square difference in ancestry. This allows for rounding,
# which the order of the clusters can affect, and is far below what tells two solutions apart.
TOLERANCE = 1e-5


def read(folder: Path, individuals: pl.DataFrame, q_by_k: Mapping[int, Floats]) -> dict[int, ClusterStyle]:
    """The styles that belong to these fits. Any others get a note."""
    try:
        with reading(folder / STYLES, REMEDY):
            styles = {k: _style(entry, individuals, q_by_k.get(k)) for k, entry in _entries(folder).items()}
    except AdmixkError as error:
        warn(Note("styles_unreadable", f"The clusters' names and colours are not used: {error}"))
        return {}
    if outdated := [k for k, style in styles.items() if style is None]:
        text = (
            f"The names and colours for K = {listing(outdated)} were given to a fit that {folder} no"
            " longer holds, so they are not used. Give them again, or drop them: admixk plot with --clear -k"
            f" {','.join(map(str, outdated))}."
        )
        warn(Note("styles_outdated", text))
    return {k: style for k, style in styles.items() if style}


def write(
    folder: Path, individuals: pl.DataFrame, q_by_k: Mapping[int, Floats], styles: Mapping[int, ClusterStyle]
) -> None:
    """Replace the styles of these K, and keep the others. The caller holds the folder's lock."""
    if not styles:
        return
    entries = _entries(folder)
    for k, style in styles.items():
        entries[k] = {
            "names": list(style.names.values()) or None,
            "colours": list(style.colours.values()) or None,
            "individuals": _digest(individuals),
            "sketches": _sketches(q_by_k[k]).round(8).tolist(),
        }
    _write_entries(folder, {k: entry for k, entry in entries.items() if styles.get(k, True)})


def clear(folder: Path, ks: Collection[int] | None) -> None:
    """Drop the styles of these K, or all. The caller holds the folder's lock."""
    kept = {} if ks is None else {k: entry for k, entry in _entries(folder).items() if k not in ks}
    _write_entries(folder, kept)


def _entries(folder: Path) -> dict[int, Any]:
    with reading(folder / STYLES, REMEDY):
        if not (folder / STYLES).exists():
            return {}
        return {int(k): entry for k, entry in json.loads((folder / STYLES).read_text("utf-8")).items()}


def _write_entries(folder: Path, entries: dict[int, Any]) -> None:
    if not entries:
        with file_errors(folder / STYLES):
            (folder / STYLES).unlink(missing_ok=True)
        return
    with replacing(folder / STYLES) as stream:
        stream.write(f"{json.dumps(entries, indent=2, ensure_ascii=False)}\n".encode())


def _style(entry: dict[str, Any], individuals: pl.DataFrame, q: Floats | None) -> ClusterStyle | None:
    """The entry's style under the clusters' present numbers, or None if it was given to other clusters."""
    if q is None or entry["individuals"] != _digest(individuals):
        return None
    k = q.shape[1]
    given = ClusterStyle().updated(k, entry["names"], entry["colours"])
    unmatched = dict(enumerate(np.array(entry["sketches"], float), 1))
    earlier_numbers = []
    for sketch in _sketches(q):
        same = [number for number, other in unmatched.items() if np.abs(sketch - other).max() < TOLERANCE]
        if not same:
            return None
        earlier_numbers.append(same[0])
        del unmatched[same[0]]

    def renumbered(values: dict[int, str]) -> dict[int, str]:
        return {now: values[earlier] for now, earlier in enumerate(earlier_numbers, 1) if values}

    return ClusterStyle(renumbered(given.names), renumbered(given.colours))


def _digest(individuals: pl.DataFrame) -> str:
    return hashlib.sha256(json.dumps(individuals["individual"].to_list()).encode()).hexdigest()[:16]


def _sketches(q: Floats) -> Floats:
    """Clusters x `SKETCH_SIZE`. The weights come from a hash, which no version of NumPy can change."""
    noise = np.frombuffer(hashlib.shake_128(b"admixk").digest(len(q) * SKETCH_SIZE), np.int8)
    weights = noise.reshape(len(q), SKETCH_SIZE) / 128
    sketches: Floats = np.einsum("nk,ns->ks", np.nan_to_num(q), weights) / np.sqrt(len(q))
    return sketches
