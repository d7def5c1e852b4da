"""From a reading to an `Answer`."""

from dataclasses import replace

import numpy as np

from admixk.arrays import Floats, Indices
from admixk.judging.answer import distance, reading, verdict
from admixk.judging.answer.reading import Reading
from admixk.models.divergence import Divergence
from admixk.models.pca.covariance import indicators
from admixk.models.pca.subsample import Judged
from admixk.results.answers import Answer, Grounds, Match


def decide(found: Reading | None, judged: Judged, has_coordinates: bool, is_subsampled: bool) -> Answer:
    """K and the verdict. `found` is None if the sample had no axis that could be tested."""
    grounds = Grounds(
        basis="too_little",
        n_individuals=len(judged.markers.rows),
        n_loci=judged.markers.calls.n_loci,
        n_pruned=judged.markers.n_pruned,
        is_subsampled=is_subsampled,
        has_coordinates=has_coordinates,
    )
    if found is None:
        return Answer(k=1, verdict="unclear", levels=[1], supported_k=1, grounds=grounds)
    # A few individuals or loci can show clusters, but not whether those are cuts of a gradient.
    if found.statistics is None:
        k, levels, _ = found.candidates.clusters
        if k > 1:
            grounds = replace(grounds, basis=found.candidates.basis)
        return Answer(k=k, verdict="unclear", levels=levels, supported_k=k, grounds=grounds)

    model = verdict.trained(has_coordinates)
    probabilities = model.probabilities(found.statistics)
    decision = reading.decide(found.candidates, probabilities)
    k, levels, n_faint = decision.levels
    grounds = replace(
        grounds,
        basis=decision.basis,
        n_faint=n_faint,
        probabilities=dict(probabilities.items()),
        statistics=model.weigh(found.statistics, decision.likeliest),
    )
    probability = probabilities[decision.likeliest]
    return Answer(k, decision.verdict, probability, levels, supported_k=k, grounds=grounds)


def describe(
    answer: Answer,
    found: Reading,
    judged: Judged,
    groups: Indices,
    distances: Floats | None,
    matches: list[Match],
) -> Answer:
    """With the numbers that a reader would ask for, though the answer does not rest on them."""
    assert answer.grounds is not None
    axes = judged.axes
    n_axes = found.n_axes
    grounds = replace(
        answer.grounds,
        n_axes=n_axes,
        weakest_p=float(axes.p_values[n_axes - 1]) if n_axes else None,
        next_p=float(axes.p_values[n_axes]) if n_axes < axes.n_tested else None,
        group_sizes=sorted(np.bincount(groups).tolist(), reverse=True),
        fst_range=_fst_range(judged, groups),
        mantel_r=None if distances is None else distance.mantel_r(axes.matrix, axes.noise, distances),
        is_one_spot_each=distances is not None and distance.is_one_spot_each(groups, distances),
        matches=matches,
    )
    return replace(answer, grounds=grounds)


def _fst_range(judged: Judged, groups: Indices) -> list[float] | None:
    if not groups.any():
        return None
    fst = Divergence(judged.markers.calls, judged.markers.threads).fst(indicators(groups))
    values = fst[np.triu(np.isfinite(fst), 1)]
    return [float(values.min()), float(values.max())] if len(values) else None
