"""What a sweep is to run: its request, once checked, and the work that it means after the screen."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import _core
from admixk.arguments import check_threads, whole_number
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled
from admixk.data.info import note_pairs
from admixk.errors import LOGGER, AdmixkError, counted, listing
from admixk.io.dataset import samples_checksum
from admixk.judging.criteria import gibbs, select
from admixk.judging.criteria.criterion import GenotypeCriterion
from admixk.judging.fitted_range import MIN_TOP_K, default_range
from admixk.models.costs import Workload, copy_bytes
from admixk.models.fit import Labels, Start, Supervision, check_k, check_start, largest_k
from admixk.models.folds import Layout, is_one_fold_enough, lay_out
from admixk.models.options import Options
from admixk.models.priors import Prior
from admixk.models.projection import copies_per_genotype
from admixk.models.runs import Fits, Job, Optimiser, Role
from admixk.models.subsets import Subset
from admixk.notes import Note, warn
from admixk.results.answer import OUTGROUP, REASONS, SET_ASIDE
from admixk.results.provenance import Provenance, Settings, Source
from admixk.work import digest
from admixk.work.memory import Shape

if TYPE_CHECKING:
    from admixk.judging.assessment import Assessment

Init = Callable[[int, Role, int], Start]
Group = TypeVar("Group")


@dataclass(frozen=True)
class Design:
    """Which runs to make."""

    k: int | Iterable[int] | None
    starts: int
    folds: int | ArrayLike | None
    holdout: str
    init: Init | None
    supervised: Labels | None
    bootstrap: int
    keep_failed: bool


@dataclass(frozen=True)
class Judging:
    """What to say about K."""

    screen: bool
    find_relatives: bool
    criteria: str | Iterable[str] | None
    diagnose: bool


@dataclass(frozen=True)
class Resources:
    """Where to make the runs. None of it changes their results."""

    threads: int | None
    memory: float | None
    executor: Executor | str | None
    progress: Callable[[int, int], object] | None


@dataclass(frozen=True)
class Saving:
    out: str | PathLike[str] | None
    overwrite: bool
    report: bool


@dataclass(frozen=True)
class Request:
    """`judging` is None for a plain fit. What depends on the genotypes is checked by `Plan.of`."""

    g: Genotypes
    design: Design
    judging: Judging | None
    optimiser: Optimiser
    options: Options
    resources: Resources
    saving: Saving

    @staticmethod
    def of(arguments: Mapping[str, Any], judges: bool) -> "Request":
        def group(kind: type[Group]) -> Group:
            names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
            return kind(**{name: arguments[name] for name in names if name in arguments})

        return Request(
            g=arguments["g"],
            design=group(Design),
            judging=group(Judging) if judges else None,
            optimiser=group(Optimiser),
            options=Options.parse(arguments["options"]),
            resources=group(Resources),
            saving=group(Saving),
        )


@dataclass(frozen=True)
class Plan:
    """A request that was checked, without a pass over the data. It covers all individuals and loci.

    Attributes:
        g: The request's, less any records that failed FILTER.
        supervision: Also that of the fit from which USEPOPINFO's chains start.
        ks: While the range `is_open`, the least that it will be.
        jobs: While the range is open, they lack any `init`, which is asked only once for each.
    """

    request: Request
    g: Genotypes
    threads: int
    prior: Prior
    supervision: Supervision | None
    screens: bool
    starts: int
    layout: Layout | None
    bootstrap: int
    is_open: bool = True
    ks: list[int] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)

    @staticmethod
    def of(request: Request) -> "Plan":
        design, judging = request.design, request.judging
        starts = whole_number("starts", design.starts, 1, 1000)
        g = qc(request.g, keep_failed=design.keep_failed)
        prior = Prior.of(g.individuals, request.options)
        supervision = _supervise(g, design.supervised, prior)
        if judging and not isinstance(judging.screen, bool | np.bool_):
            raise AdmixkError(f"screen must be True or False, not {judging.screen!r}.")
        if design.init is not None and not callable(design.init):
            raise AdmixkError('In a sweep, init is a function of (K, "start" or "fold", number from 1).')
        plan = Plan(
            request=request,
            g=g,
            threads=check_threads(request.resources.threads),
            prior=prior,
            supervision=supervision,
            screens=bool(judging and judging.screen) and supervision is None,
            starts=1 if supervision else starts,
            layout=lay_out(g, design.folds, design.holdout, request.optimiser.seed),
            bootstrap=0 if design.bootstrap == 0 else whole_number("bootstrap", design.bootstrap, 2, 10**6),
        )
        largest = largest_k(g, plan.threads)
        k = len(supervision.names) if supervision and design.k is None else design.k
        if k is None and judging:
            ks = list(range(1, min(MIN_TOP_K, largest) + 1))
            return replace(plan, ks=ks, jobs=plan._list_jobs(ks, None))
        return plan.with_range(check_ks(k, largest))

    def with_range(self, ks: list[int]) -> "Plan":
        self.prior.check_ks(ks)
        if self.supervision:
            self.supervision.check(ks, self.request.design.init is not None, self.optimiser.method)
        return replace(self, is_open=False, ks=ks, jobs=self._list_jobs(ks, self.request.design.init))

    def _list_jobs(self, ks: list[int], init: Init | None) -> list[Job]:
        counts: dict[Role, int] = {"start": self.starts, "fold": self.n_scored_folds}
        jobs = [
            Job(k, role, number, None if init is None else check_start(init(k, role, number), self.g, k))
            for k in ks
            for role, count in counts.items()
            for number in range(1, count + 1)
        ]
        # A sweep only compares a surplus K with the others, whereas a fit at that K is itself the result.
        jobs = [replace(job, may_be_rough=self.request.judging is not None) for job in jobs]
        return [self.supervision.apply(job, self.g) for job in jobs] if self.supervision else jobs

    @property
    def optimiser(self) -> Optimiser:
        return self.request.optimiser

    @property
    def options(self) -> Options:
        return self.request.options

    @property
    def diagnoses(self) -> bool:
        return bool(self.request.judging and self.request.judging.diagnose)

    @property
    def n_folds(self) -> int:
        return self.layout.n_folds if self.layout else 0

    @property
    def n_scored_folds(self) -> int:
        design = self.request.design
        return 1 if design.folds is None and is_one_fold_enough(self.g, design.holdout) else self.n_folds

    @property
    def has_given_folds(self) -> bool:
        return self.layout is not None and self.layout.cells.ndim == 2

    @property
    def has_other_model(self) -> bool:
        """Whether it was given a model that only the sampler fits."""
        options = self.options
        has_own_terms = bool(options.inbreeding or options.usepopinfo or options.locprior)
        return not options.admixture or options.frequencies != "independent" or has_own_terms

    @property
    def shows_posterior(self) -> bool:
        """The sampler holds nobody in a cluster, so a supervised fit stays as it is."""
        return self.has_other_model and self.request.design.supervised is None

    @property
    def criteria(self) -> list[GenotypeCriterion]:
        """Those that go back to the genotypes."""
        if self.request.judging is None:
            return []
        return select(self.request.judging.criteria, len(self.ks), samples=self.shows_posterior)

    @property
    def steps(self) -> list[str]:
        """What follows the runs in a folder."""
        wanted = {"tables": True, "diagnosis": self.diagnoses, "report": self.request.saving.report}
        return [step for step, is_wanted in wanted.items() if is_wanted]

    def workload(self, subset: Subset | None = None) -> Workload:
        drops_individuals = subset is not None and len(subset.other_rows) > 0
        copies_calls = drops_individuals and not is_large_file(self.g.calls)
        return Workload(
            Shape.of(self.g.calls),
            self.jobs,
            self.optimiser.precision,
            chains=self.options if gibbs.CRITERION in self.criteria else None,
            replicates=self.bootstrap,
            judges=self.request.judging is not None,
            copied_bytes=copy_bytes(self.g.calls) if copies_calls else 0,
        )

    def jobs_within(self, subset: Subset | None) -> list[Job]:
        if subset is None:
            return self.jobs
        n_alleles = self.g.calls.n_alleles()
        return [job.within(subset, n_alleles) for job in self.jobs]

    def layout_within(self, subset: Subset | None, fitted: Genotypes) -> Layout | None:
        """Folds are dealt among those that are fitted, so that they stay of one size."""
        if subset is None or self.layout is None:
            return self.layout
        if self.has_given_folds:
            return Layout(self.n_folds, len(subset.rows), self.layout.cells[np.ix_(subset.rows, subset.loci)])
        try:
            return lay_out(fitted, self.n_folds, self.request.design.holdout, self.optimiser.seed)
        except AdmixkError as error:
            raise AdmixkError(
                f"{error} That is without what the screen set aside: --no-screen (screen=False) keeps it."
            ) from error

    def provenance(self, source: Source) -> Provenance:
        """That of the result, as far as the plan settles it. `source` is from `describe`."""
        given = {} if self.supervision else {job.name: digest(job.init) for job in self.jobs if job.init}
        if self.layout and self.has_given_folds:
            given["folds"] = self.layout.digest
        labels = list(self.supervision.names) if self.supervision else None
        settings = Settings(
            k=self.ks,
            screen=self.screens,
            starts=self.starts,
            folds=self.n_folds,
            scored_folds=self.n_scored_folds,
            holdout="explicit" if self.has_given_folds else self.request.design.holdout,
            init="default" if self.request.design.init is None else "explicit",
            supervised=digest(self.supervision) if self.supervision else None,
            bootstrap=self.bootstrap,
            optimiser=self.optimiser,
            criteria=[name for criterion in self.criteria for name in criterion.names],
            options=self.options,
        )
        tables = [name for criterion in self.criteria for name in criterion.tables]
        tables += self.prior.tables
        if self.bootstrap:
            tables.append("standard_errors")
        return Provenance(
            package_version=_core.__version__,
            name=self.g.name,
            source=replace(source, given=given, labels=labels),
            filters=list(self.g.filters),
            settings=settings,
            notes=list(self.g.remarks),
            tables=tables,
        )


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


def _supervise(g: Genotypes, supervised: Labels | None, prior: Prior) -> Supervision | None:
    if supervised is None:
        populations = prior.populations
        return Supervision(populations.names, populations.labels.tolist()) if populations else None
    if prior.populations or prior.locations:
        raise AdmixkError(
            "supervised holds individuals in their clusters, which leaves no room for usepopinfo or locprior."
            " Give only one of them."
        )
    return Supervision.of(g, supervised)


def is_large_file(calls: _core.Calls) -> bool:
    """A copy of such calls is made on disk."""
    return calls.n_individuals * calls.n_loci > _core.LARGE_DATA and calls.is_mapped


def check_ks(k: int | Iterable[int] | None, largest: int) -> list[int]:
    # The slice keeps a mistyped, enormous range from being listed before it is refused.
    values = islice(k, 100_000) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    ks = sorted({check_k(value, largest) for value in values})
    if not ks:
        raise AdmixkError("k is empty. Give at least one value, such as k=range(1, 9).")
    return ks


def describe(g: Genotypes, called: NDArray[np.bool_], threads: int) -> Source:
    called_loci = g.calls.locus_totals(threads)[:, 0] > 0
    loci = g.loci.select("locus", "contig", "position", pl.col("alleles").list.join("\t"))
    return Source(
        path=g.source,
        layout=g.layout,
        has_likelihoods=g.has_likelihoods,
        checksum=g.calls.checksum(),
        samples_checksum=samples_checksum(g.individuals),
        loci_checksum=hashlib.sha256(loci.write_csv().encode()).hexdigest(),
        n_individuals=g.n_individuals,
        n_loci=g.n_loci,
        n_free_frequencies=int((g.calls.n_alleles()[called_loci] - 1).sum()),
        individuals_without_calls=g.individuals["individual"].filter(~called).to_list(),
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
        text = (
            f"The screen was not applied: it would leave only {counted(n_left, 'individual')} for"
            f" K = {plan.ks[-1]}. Give a smaller K."
        )
        return plan, found, [Note("screen_dropped", text), *notes]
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
    notes = []
    for reason, count in _count_reasons(set_aside).items():
        ids = set_aside.filter(reason=reason)["id"].to_list()
        notes.append(Note("set_aside", f"Set aside {counted(count, *REASONS[reason])}: {listing(ids, 5)}."))
    return notes


def _note_relatives(assessment: "Assessment") -> list[Note]:
    """On the pairs of which both shape the fits."""
    aside = assessment.set_aside.filter(kind="individual")["id"].to_list()
    pairs = assessment.relatives.filter(~pl.col("first").is_in(aside), ~pl.col("second").is_in(aside))
    return note_pairs(pairs)
