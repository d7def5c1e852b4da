"""The data behind the report's bar plot, which its script draws in the browser."""

import base64
import json
from typing import Any

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.output.wording import screen
from admixk.plot.bars import Z_95, Arrangement, arrange, default_groups
from admixk.plot.style import cluster_colour
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

# Minor modes are left out, the rarest first, once the figures and their numbers take this many bytes.
# With its text and tables, the page then stays under 10 MB, which is small enough to email.
MAX_BYTES = 9_300_000
# A proportion is stored in one byte, as a whole number from 0 to this.
SCALE = 250
SEPARATORS = (",", ":")


def arrangement(result: Result, k: int) -> Arrangement:
    """The order of the bars while this K is shown. Without groups, each of its clusters is one block."""
    finer = [q for other, q in sorted(result.q_by_k.items()) if other > k]
    by = default_groups(result.individuals)
    return arrange(result.individuals, result.shown_q(k), by=by, along=None, finer=finer)


def ids_in_order(result: Result, k: int) -> list[str]:
    return result.individuals["individual"].gather(arrangement(result, k).rows).to_list()


def data(result: Result, k: int, other_bytes: int = 0) -> dict[str, Any]:
    """What the page holds as JSON. Individuals are in the result's order, and `orders` has the bars'.

    Args:
        other_bytes: How much of the page's size the other figures have taken.
    """
    orders = {each: arrangement(result, each) for each in result.fits}
    ids = result.individuals["individual"].to_list()
    marks = screen.marks(result)
    found = {
        "k": k,
        "scale": SCALE,
        "ids": ids,
        "marks": {row: marks[name] for row, name in enumerate(ids) if name in marks},
        "groups": groups(orders[k]),
        "orders": {each: order.rows.tolist() for each, order in orders.items()},
        "clusters": {each: clusters(result.style(each), each) for each in result.fits},
    }
    return found | {"runs": _modes(result, MAX_BYTES - other_bytes - n_bytes(found))}


def n_bytes(found: object) -> int:
    return len(json.dumps(found, separators=SEPARATORS))


def groups(order: Arrangement) -> list[tuple[str, int]]:
    return [("unknown" if name is None else str(name), size) for name, size in order.groups]


def clusters(style: ClusterStyle, k: int) -> list[dict[str, str | None]]:
    """Each cluster's name, if it has one, and its colour."""
    return [
        {"name": style.names.get(cluster), "colour": cluster_colour(cluster, style)}
        for cluster in range(1, k + 1)
    ]


def _modes(result: Result, bytes_left: int) -> list[dict[str, Any]]:
    """The reported mode of every K, and then as many others as there is room for, the commonest first."""
    table = result.modes.with_columns(of_runs=pl.sum("runs").over("k"))
    by_priority = table.sort("is_reported", "support", descending=True, maintain_order=True)
    errors = result.tables.get("standard_errors")
    modes = []
    for mode in by_priority.select("k", "mode", "runs", "of_runs", "is_reported").to_dicts():
        mode["q"] = encode(result.shown_q(mode["k"], mode["mode"]))
        if mode["is_reported"] and errors is not None and mode["k"] in errors["k"]:
            mode["margins"] = encode(np.minimum(Z_95 * errors.filter(k=mode["k"])["se"].to_numpy(), 1))
        bytes_left -= n_bytes(mode)
        if mode["is_reported"] or bytes_left > 0:
            modes.append(mode)
    return modes


def encode(q: Floats) -> str:
    as_bytes = np.rint(SCALE * np.nan_to_num(q)).astype(np.uint8).tobytes()
    return base64.b64encode(as_bytes).decode()
