"""K and the verdict. The verdict follows from three questions: is there structure, a gradient, a boundary?"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files

import numpy as np
import polars as pl

from admixk.arrays import Indices
from admixk.judging.answer import boundary, few_loci, gradient, levels
from admixk.judging.answer.few_loci import Mixture
from admixk.judging.answer.levels import Levels
from admixk.judging.answer.sites import MIN_SITES, Sites, are_mapped
from admixk.models.pca import held_out
from admixk.models.pca.ordination import Ordination
from admixk.models.pca.subsample import Judged
from admixk.notes import Note
from admixk.results.answer import Answer, Grounds, Test, Verdict

# For each case, how many verdicts `benches/answers.py --record` gave, and how many were right.
RECORD = "track_record.json"


@dataclass(frozen=True, eq=False)
class Judgement:
    """The answer, with its `grounds`. `Assessment` describes the other fields."""

    answer: Answer
    grounds: Grounds
    groups: Indices
    notes: list[Note]
    sides: Indices | None = None
    mixtures: dict[int, Mixture] = field(default_factory=dict)


def judge(judged: Judged, individuals: pl.DataFrame, *, is_subsampled: bool) -> Judgement:
    """`individuals` is the sample sheet of all the data."""
    markers = judged.markers
    labels = levels.labels_of(individuals, markers.rows)
    sites, notes = Sites.of(individuals, markers.rows, labels)
    grounds = Grounds(
        basis="too_little",
        n_individuals=len(markers.rows),
        n_loci=markers.calls.n_loci,
        n_pruned=markers.n_pruned,
        is_subsampled=is_subsampled,
        sites=sites.kind,
        n_sites=len(sites.sizes),
    )
    if not judged.is_testable:
        answer = Answer(1, "unclear", levels=[1], supported_k=1)
        return Judgement(answer, grounds, np.zeros(len(markers.rows), np.intp), notes)

    n_axes = judged.replication.n_axes
    # Several steps need the same ordination, whose tree takes time to grow.
    on_axes = cache(lambda count: Ordination(judged.axes, min(count, judged.axes.n_tested)))
    ordination = on_axes(max(n_axes, 1))
    structure = _structure_tests(judged, ordination, sites)
    has_structure = n_axes > 0 and all(test.passes for test in structure)
    found = levels.of_signals(ordination) if has_structure else levels.NO_STRUCTURE
    grounds = replace(grounds, n_axes=n_axes, k_of_signals=found.k, step=found.step)
    if mixtures := few_loci.weigh(judged):
        found = found.at(few_loci.best_k(mixtures), "evidence")

    verdict: Verdict = "unclear"
    if structure:
        count = levels.count(ordination, labels)
        tests = structure + _shape_tests(judged, on_axes, found.k, sites)
        grounds = replace(grounds, n_populations=count.n_populations, tests=tests)
        if _populations_decide(count, found, grounds, ordination):
            found = found.at(count.n_distinct, "populations")
            grounds = replace(grounds, tests=structure + _shape_tests(judged, on_axes, found.k, sites))
        verdict = _verdict(grounds, found.k)
    if verdict == "cline":
        found = found.at(2, "gradient")
    if structure or found.k > 1:
        grounds = replace(grounds, basis=found.basis)

    answer = Answer(found.k, verdict, _probability(verdict, grounds), found.levels, supported_k=found.k)
    sides = ordination.groups(2) if found.k > 1 else None
    return Judgement(answer, grounds, on_axes(found.k - 1).labels, notes, sides, mixtures)


def _structure_tests(judged: Judged, ordination: Ordination, sites: Sites) -> list[Test]:
    """There are none if the individuals or loci are too few to hold any out."""
    if not judged.replication.folds:
        return []
    axes = judged.axes
    strength = float(axes.signals(ordination.n_axes)[0] / axes.threshold(ordination.n_axes))
    # A few relatives make an axis that replicates too, but it is faint, and does not follow the sites.
    n_between_sites = 0 if sites.kind == "individuals" else ordination.count_axes_between(sites.labels)
    return [
        Test(
            "structure", "replication", judged.replication.z_score, held_out.MIN_REPLICATION, effect=strength
        ),
        Test("structure", "above_noise", float(max(axes.count, n_between_sites)), 1),
    ]


def _shape_tests(judged: Judged, on_axes: Callable[[int], Ordination], k: int, sites: Sites) -> list[Test]:
    """Those for a gradient and for a boundary, given K clusters."""
    clusters = on_axes(k - 1)
    if k == 1:
        return gradient.tests(clusters, judged.replication, sites, judged.markers.threads)
    ordination = on_axes(max(judged.replication.n_axes, clusters.n_axes))
    boundaries = boundary.tests(ordination, clusters.n_axes, sites)
    # Among a few sites, a few axes explain anything. So clusters without a boundary keep only some of theirs.
    if sites.are_mapped and not any(test.passes for test in boundaries):
        clusters = on_axes(min(k - 1, len(sites.sizes) // MIN_SITES))
    return gradient.tests(clusters, judged.replication, sites, judged.markers.threads) + boundaries


def _populations_decide(count: levels.Count, found: Levels, grounds: Grounds, ordination: Ordination) -> bool:
    # With enough loci, all the sites along a gradient are told apart.
    is_gradient = grounds.shows("gradient") and (
        grounds.sites == "coordinates" or not grounds.shows("boundary")
    )
    if is_gradient and count.n_populations >= MIN_SITES:
        return False
    if count.n_distinct > found.k:
        return count.are_all_distinct or (count.are_mostly_distinct and found.step is None)
    # A further group within a population is taken for a family, unless a gap parts it from the rest.
    further_splits = ordination.splits[count.n_distinct - 1 : found.k - 1]
    is_finer = count.are_all_distinct and count.n_distinct < found.k
    return is_finer and boundary.widest_gap(further_splits, None) < boundary.MIN_UNEXPLAINED


def _verdict(grounds: Grounds, k: int) -> Verdict:
    if grounds.shows("gradient"):
        return "clusters_and_cline" if grounds.shows("boundary") else "cline"
    return "clusters" if k > 1 else "unstructured"


def case_of(verdict: Verdict, grounds: Grounds) -> str:
    """Verdicts of one case rest on the same kind of evidence."""
    is_tentative = verdict == "clusters" and not grounds.rules_out_a_plain_gradient
    is_mapped = are_mapped(grounds.sites, grounds.n_sites)
    return f"{verdict}{', no boundary' if is_tentative else ''}, {'with' if is_mapped else 'without'} a map"


def _probability(verdict: Verdict, grounds: Grounds) -> float | None:
    if verdict == "unclear":
        return None
    tally = track_record()[case_of(verdict, grounds)]
    return round(tally["right"] / tally["runs"], 2)


@cache
def track_record() -> dict[str, dict[str, int]]:
    record: dict[str, dict[str, int]] = json.loads(files(__package__).joinpath(RECORD).read_text("utf-8"))
    return record
