"""From a plan to the work that it means: the screen and the answer, the range of K, and the data to fit."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.data.called import find_called, note_uncalled
from admixk.data.genotypes import Genotypes
from admixk.data.relatives import note_pairs
from admixk.errors import LOGGER
from admixk.judging.choosing import default_range
from admixk.models.projection import copies_per_genotype
from admixk.models.runs import Fits, Job
from admixk.models.subsets import Subset
from admixk.notes import Note, warn
from admixk.notes.filters import ScreenDropped, SetAside
from admixk.results.answers import OUTGROUP, SET_ASIDE
from admixk.results.provenance import Provenance, Source
from admixk.work import digest
from admixk.workflows.planning import Plan, describe

if TYPE_CHECKING:
    from admixk.judging.assessment import Assessment


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that is settled before the first run.

    Attributes:
        plan: With its final range of K.
        assessment: None for a plain fit.
        subset: None if nothing is set aside. `fitted` is then the plan's genotypes themselves.
        fitted, called: The genotypes that shape the fits, and which of their individuals have calls.
        stage, jobs: For those genotypes.
        identity: Stands for them in the names of stored tasks.
        at_once: How many runs may be under way at a time.
        provenance: The result's, but for what the runs add.
    """

    plan: Plan
    assessment: "Assessment | None"
    set_aside: pl.DataFrame
    subset: Subset | None
    fitted: Genotypes
    called: NDArray[np.bool_]
    stage: Fits
    jobs: list[Job]
    identity: str
    at_once: int
    provenance: Provenance


def prepare(plan: Plan, called: NDArray[np.bool_], source: Source) -> Prepared:
    """`called` and `source` describe all of the plan's genotypes."""
    g = plan.g
    resources = plan.request.resources
    assessment = None
    subset = None
    set_aside = pl.DataFrame(schema=SET_ASIDE)
    notes: list[Note] = []
    if plan.request.judging:
        plan, assessment, notes = _assess(plan, called)
        set_aside = assessment.set_aside
        subset = assessment.subset(g)
    at_once = plan.workload(subset).fit_to_memory(
        plan.threads, resources.memory, resources.executor is not None
    )

    fitted = g
    fitted_called = called
    fitted_source = source
    if subset:
        fitted = subset.take(g, plan.threads)
        fitted_called = find_called(fitted, plan.threads)
        fitted_source = describe(fitted, fitted_called, plan.threads)
        # One whose only calls are at loci that were set aside gets no ancestry either.
        called = called.copy()
        called[subset.rows] = fitted_called

    source = replace(
        source,
        fitted_checksum=fitted_source.checksum,
        copies_per_genotype=copies_per_genotype(fitted.calls, plan.threads),
        n_free_frequencies=fitted_source.n_free_frequencies,
        individuals_without_calls=g.individuals["individual"].filter(~called).to_list(),
    )
    notes = [*g.remarks, *note_uncalled(g, called), *map(warn, notes)]
    provenance = replace(plan.provenance(source), set_aside=_count_reasons(set_aside), notes=notes)
    if assessment:
        provenance = replace(provenance, in_no_cluster=_in_no_cluster(assessment))
    return Prepared(
        plan=plan,
        assessment=assessment,
        set_aside=set_aside,
        subset=subset,
        fitted=fitted,
        called=fitted_called,
        stage=Fits(plan.layout_within(subset, fitted), plan.optimiser),
        jobs=plan.jobs_within(subset),
        identity=digest(_core.__version__, fitted_source.checksum, fitted_source.loci_checksum),
        at_once=at_once,
        provenance=provenance,
    )


def _assess(plan: Plan, called: NDArray[np.bool_]) -> tuple[Plan, "Assessment", list[Note]]:
    """The plan with its final range, and notes. A screen that leaves too few for the K given is dropped."""
    from admixk.judging.assessment import assess

    LOGGER.info("%s the genotypes.", "Screening and judging" if plan.screens else "Judging")
    find_relatives = bool(plan.request.judging and plan.request.judging.find_relatives)
    found = assess(plan.g, called, screen=plan.screens, find_relatives=find_relatives, threads=plan.threads)
    n_left = int(called[found.rows].sum())
    if plan.is_open:
        plan = plan.with_range(default_range(found.answer, min(n_left, _core.MAX_K)))
    if plan.screens and n_left < plan.ks[-1]:
        plan, found, notes = _assess(replace(plan, screens=False), called)
        return plan, found, [ScreenDropped(n_left, plan.ks[-1]), *notes]
    return plan, found, [*_note_set_aside(found.set_aside), *_note_relatives(found), *found.notes]


def _count_reasons(set_aside: pl.DataFrame) -> dict[str, int]:
    return dict(set_aside.group_by("reason", maintain_order=True).len().rows())


def _in_no_cluster(assessment: "Assessment") -> list[str]:
    """The members of outgroups, with those that were set aside before as their copies or relatives."""
    members = assessment.set_aside.filter(reason=OUTGROUP)["id"].to_list()
    pairs = assessment.relatives.filter(pl.any_horizontal(pl.col("first", "second").is_in(members)))
    aside = assessment.set_aside.filter(kind="individual")["id"]
    return aside.filter(aside.is_in([*members, *pairs["first"], *pairs["second"]])).to_list()


def _note_set_aside(set_aside: pl.DataFrame) -> list[Note]:
    return [
        SetAside(reason, set_aside.filter(reason=reason)["id"].to_list())
        for reason in _count_reasons(set_aside)
    ]


def _note_relatives(assessment: "Assessment") -> list[Note]:
    """On the pairs of which both shape the fits."""
    aside = assessment.set_aside.filter(kind="individual")["id"].to_list()
    pairs = assessment.relatives.filter(~pl.col("first").is_in(aside), ~pl.col("second").is_in(aside))
    return note_pairs(pairs)
