"""The numbers of the other figures that the report's script draws, in the order of the page."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.judging.residuals import Heatmap, heatmap, scale_limit
from admixk.output.report import bars, figures
from admixk.plot.maps import Sites
from admixk.plot.points import component_label, correlation_matrix
from admixk.plot.style import column_looks
from admixk.results.divergence import Comparison
from admixk.results.result import Result

# A row of the heatmap for each of hundreds of populations would otherwise leave the page no room for modes.
MAX_HEATMAP_BYTES = 4_000_000
# Components keep this many digits of their range, which is finer than a screen or a printer.
PCA_DIGITS = 4
TREE_NODE = ("parent", "tip", "depth", "row", "support")


def pies(result: Result, k: int, address: str) -> dict[str, Any]:
    """The image of `figures.blank_map`, and the rows of the individuals in each of its pies."""
    sites = Sites.of(result.individuals, result.shown_q(k))
    return {"address": address, "rows": [rows.tolist() for rows in sites.rows]}


def pca(result: Result, k: int) -> dict[str, Any] | None:
    """Each component's label and values, and the look of each group of the bars."""
    if "pc2" not in result.tables.get("components", ()):
        return None
    axes = []
    for values in result.tables["components"].select(pl.col(r"^pc\d+$").fill_nan(None)):
        span = np.ptp(values.drop_nulls().to_numpy()) or 1
        decimals = max(PCA_DIGITS - int(np.ceil(np.log10(span))), 0)
        label = component_label(values.name, result.tables.get("axes"))
        axes.append({"label": label, "values": values.round(decimals).to_list()})
    looks = column_looks(name for name, _ in bars.arrangement(result, k).groups)
    return {"axes": axes, "looks": list(looks.values())}


def residuals(result: Result, k: int) -> dict[int, dict[str, Any]]:
    """The heatmaps, with each group's own mean. If not all have room, those nearest to this K do."""
    by_k: dict[int, dict[str, Any]] = {}
    for each, (matrix, names, sizes, limit) in _heatmaps(result, k):
        within = matrix.diagonal()[np.cumsum(sizes) - 1]
        means = [None if np.isnan(mean) else f"{mean:z.3f}" for mean in within]
        cells = _cells(matrix, limit)
        by_k[each] = {"groups": list(zip(names, sizes, strict=True)), "limit": limit}
        by_k[each] |= {"cells": cells, "means": means}
        if (len(by_k) + 1) * len(cells) > MAX_HEATMAP_BYTES:
            break
    return by_k


def _heatmaps(result: Result, k: int) -> Iterator[tuple[int, Heatmap]]:
    if "misfit" in result.tables:
        for each in sorted(result.fits, key=lambda each: abs(each - k)):
            yield each, heatmap(result, each)
    elif result.recommended_k and (pairs := figures.evidence(result, "residuals")) is not None:
        # An earlier release kept only pairs of some individuals, at one K.
        matrix = correlation_matrix(pairs, bars.ids_in_order(result, result.recommended_k))
        np.fill_diagonal(matrix, np.nan)
        yield result.recommended_k, Heatmap(matrix, ["individuals"], [len(matrix)], scale_limit(pairs))


def _cells(matrix: Floats, limit: float) -> str:
    """As shares of the colour scale. The greatest byte, which is beyond it, stands for no pair."""
    shares = (matrix / limit).clip(-1, 1) / 2 + 0.5
    return bars.encode(np.nan_to_num(shares, nan=np.iinfo(np.uint8).max / bars.SCALE))


def divergence(result: Result) -> dict[int, dict[str, Any]]:
    """At each K with clusters to compare: their numbers, their Fst, and from three on their tree."""
    by_k: dict[int, dict[str, Any]] = {}
    for k in result.fits:
        compared = Comparison(result, k)
        if len(compared.clusters) > 1:
            by_k[k] = {"clusters": compared.clusters, "fst": compared.fst.tolist()}
        if len(compared.clusters) > 2:
            by_k[k]["nodes"] = [dict(zip(TREE_NODE, node, strict=True)) for node in compared.tree()[1]]
    return by_k
