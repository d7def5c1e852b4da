"""The data behind the report's bar plot, which `report.js` draws in the browser."""

import base64
import json
from typing import Any

import numpy as np

from admixk.arrays import Floats
from admixk.output.wording import screen
from admixk.plot.bars import Arrangement, arrange, default_groups
from admixk.plot.style import cluster_colour
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

# Minor modes are left out, the rarest first, once figures, ids and ancestry take this many bytes.
# With its text and tables, the page then stays under 10 MB, which is small enough to email.
MAX_BYTES = 9_700_000
# A proportion is stored in one byte, as a whole number from 0 to this.
SCALE = 250


def shown_k(result: Result) -> int | None:
    """The K that the report opens at: that asked for, the recommended, or the largest. None without Q."""
    if result.leading_k is not None:
        return result.leading_k
    if result.recommended_k in result.fits:
        return result.recommended_k
    return max(result.fits, default=None)


def arrangement(result: Result, k: int) -> Arrangement:
    """The order of the bars while this K is shown. Without groups, each of its clusters is one block."""
    # At K = 1 everybody is alike, so the next K sorts them.
    next_k = min((other for other in result.fits if other > 1), default=1)
    sorting_k = next_k if k == 1 else k
    by = default_groups(result.individuals)
    return arrange(result.individuals, result.shown_q(sorting_k), by=by, along=None)


def data(result: Result, figure_bytes: int = 0) -> dict[str, Any] | None:
    """What the page holds as JSON, or None if there is no ancestry.

    Args:
        figure_bytes: How much of the page's size the other figures have taken.
    """
    k = shown_k(result)
    if k is None:
        return None
    order = arrangement(result, k)
    ids = result.individuals["individual"].gather(order.rows).to_list()
    marks = screen.marks(result)
    marks_by_bar = {bar: marks[name] for bar, name in enumerate(ids) if name in marks}
    bytes_left = MAX_BYTES - figure_bytes - len(json.dumps([ids, marks_by_bar]))
    return {
        "k": k,
        "scale": SCALE,
        "ids": ids,
        "set_aside": marks_by_bar,
        "groups": [("unknown" if name is None else str(name), size) for name, size in order.groups],
        "clusters": {each: clusters(result.style(each), each) for each in result.fits},
        "runs": _modes(result, order, bytes_left),
    }


def clusters(style: ClusterStyle, k: int) -> list[dict[str, str | None]]:
    """Each cluster's name, if it has one, and its colour."""
    return [
        {"name": style.names.get(cluster), "colour": cluster_colour(cluster, style)}
        for cluster in range(1, k + 1)
    ]


def _modes(result: Result, order: Arrangement, bytes_left: int) -> list[dict[str, Any]]:
    """The reported mode of every K, and then as many others as there is room for, the commonest first."""
    by_priority = result.modes.sort("is_reported", "support", descending=True, maintain_order=True)
    modes = []
    for k, mode, n_runs, is_reported in by_priority.select("k", "mode", "runs", "is_reported").iter_rows():
        q = result.shown_q(k, mode)
        # Base 64 takes four characters for every three bytes.
        bytes_left -= q.size * 4 // 3
        if is_reported or bytes_left > 0:
            encoded = encode(q[order.rows])
            modes.append({"k": k, "mode": mode, "runs": n_runs, "is_reported": is_reported, "q": encoded})
    return modes


def encode(q: Floats) -> str:
    as_bytes = np.rint(SCALE * np.nan_to_num(q)).astype(np.uint8).tobytes()
    return base64.b64encode(as_bytes).decode()
