"""K and the verdict. The verdict follows from three questions: is there structure, a gradient, a boundary?"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files

import numpy as np
import polars as pl

from admixk.arrays import Indices
from admixk.judging.answer import clines, levels
from admixk.judging.answer.clines import Sites
from admixk.judging.answer.levels import Levels, Mixture
from admixk.models.pca import held_out
from admixk.models.pca.ordination import Ordination
from admixk.models.pca.subsample import Subsample
from admixk.notes import Note
from admixk.results.answer import MIN_SITES, Answer, Grounds, Test, Verdict

# For each case, how many verdicts `benches/answers.py --record` gave, and how many were right.
RECORD = "track_record.json"


@dataclass(frozen=True, eq=False)
class Judgement:
    """The answer, and the groups of the sample that it was read from.

    Attributes:
        answer: With `k` equal to `supported_k`.
        groups: Each individual's group at that K, from 0.
        notes: What was wrong with the coordinates, and what was not looked for.
        sides: Each individual's side of the deepest split, if there is structure.
        mixtures: The marginal likelihood of each K, where loci are few.
    """

    answer: Answer
    groups: Indices
    notes: list[Note]
    sides: Indices | None = None
    mixtures: dict[int, Mixture] = field(default_factory=dict)


def judge(sample: Subsample, individuals: pl.DataFrame, *, is_subsampled: bool) -> Judgement:
    """`individuals` is the sample sheet of all the data."""
    markers = sample.markers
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
    if not sample.is_testable:
        answer = Answer(1, "unclear", levels=[1], supported_k=1, grounds=grounds)
        return Judgement(answer, np.zeros(len(markers.rows), np.intp), notes)

    n_axes = sample.replication.n_axes
    # Several steps need the same ordination, whose tree takes time to grow.
    on_axes = cache(lambda count: Ordination(sample.axes, min(count, sample.axes.n_tested)))
    ordination = on_axes(max(n_axes, 1))
    structure = _structure_tests(sample, ordination, sites)
    has_structure = n_axes > 0 and all(test.passes for test in structure)
    found = levels.of_signals(ordination) if has_structure else levels.NO_STRUCTURE
    grounds = replace(grounds, n_axes=n_axes, k_of_signals=found.k, step=found.step)
    if mixtures := levels.weigh_mixtures(sample):
        found = found.at(levels.best_k(mixtures), "evidence")

    verdict: Verdict = "unclear"
    if structure:
        count = levels.count(ordination, labels)
        of_structure = replace(grounds, n_populations=count.n_populations, tests=structure)
        grounds = _with_shape_tests(of_structure, sample, on_axes, found.k, sites)
        if _populations_decide(count, found, grounds, ordination):
            found = found.at(count.n_distinct, "populations")
            grounds = _with_shape_tests(of_structure, sample, on_axes, found.k, sites)
        verdict = _verdict(grounds, found.k)
    if verdict == "cline":
        found = found.at(2, "gradient")
    if structure or found.k > 1:
        grounds = replace(grounds, basis=found.basis)

    answer = Answer(found.k, verdict, None, found.levels, supported_k=found.k, grounds=grounds)
    if verdict != "unclear":
        tally = track_record()[case_of(answer)]
        answer = replace(answer, probability=round(tally["right"] / tally["runs"], 2))
    sides = ordination.groups(2) if found.k > 1 else None
    return Judgement(answer, on_axes(found.k - 1).labels, notes, sides, mixtures)


def _structure_tests(sample: Subsample, ordination: Ordination, sites: Sites) -> list[Test]:
    """There are none if the individuals or loci are too few to hold any out."""
    if not sample.replication.folds:
        return []
    axes = sample.axes
    strength = float(axes.signals(ordination.n_axes)[0] / axes.threshold(ordination.n_axes))
    # A few relatives make an axis that replicates too, but it is faint, and does not follow the sites.
    n_between_sites = 0 if sites.kind == "individuals" else ordination.count_axes_between(sites.labels)
    return [
        Test(
            "structure", "replication", sample.replication.z_score, held_out.MIN_REPLICATION, effect=strength
        ),
        Test("structure", "above_noise", float(max(axes.count, n_between_sites)), 1),
    ]


def _with_shape_tests(
    grounds: Grounds, sample: Subsample, on_axes: Callable[[int], Ordination], k: int, sites: Sites
) -> Grounds:
    """Adds those for a gradient and for a boundary, given K clusters."""
    clusters = on_axes(k - 1)
    boundaries = []
    if k > 1:
        ordination = on_axes(max(grounds.n_axes, clusters.n_axes))
        boundaries = clines.boundary_tests(ordination, clusters.n_axes, sites, grounds.is_mapped)
    if grounds.is_mapped:
        # Among a few sites, a few axes explain anything. So clusters without a boundary keep only some.
        if not replace(grounds, tests=boundaries).shows("boundary"):
            clusters = on_axes(min(k - 1, grounds.n_sites // MIN_SITES))
        gradients = clines.tests_on_map(clusters, sites)
    else:
        gradients = clines.tests_without_map(clusters, sample, sites)
    return replace(grounds, tests=grounds.tests + gradients + boundaries)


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
    return is_finer and clines.widest_gap(further_splits, None) < clines.MIN_UNEXPLAINED


def _verdict(grounds: Grounds, k: int) -> Verdict:
    if grounds.shows("gradient"):
        return "clusters_and_cline" if grounds.shows("boundary") else "cline"
    return "clusters" if k > 1 else "unstructured"


def case_of(answer: Answer) -> str:
    """Verdicts of one case rest on the same kind of evidence."""
    doubt = ", no boundary" if answer.is_tentative else ""
    has_map = answer.grounds is not None and answer.grounds.is_mapped
    return f"{answer.verdict}{doubt}, {'with' if has_map else 'without'} a map"


@cache
def track_record() -> dict[str, dict[str, int]]:
    record: dict[str, dict[str, int]] = json.loads(files(__package__).joinpath(RECORD).read_text("utf-8"))
    return record
