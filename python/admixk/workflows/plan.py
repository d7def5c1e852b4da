"""What a sweep is to run: its checked arguments, and the work that they mean after the screen."""

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import _core
from admixk.arguments import check_threads, whole_number
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled
from admixk.data.groups import find_column, with_population
from admixk.data.info import note_pairs
from admixk.errors import LOGGER, AdmixkError, counted
from admixk.io.dataset import samples_checksum
from admixk.judging.criteria import gibbs, select
from admixk.judging.criteria.criterion import GenotypeCriterion
from admixk.judging.screen import note_set_aside
from admixk.models.costs import Workload, copy_bytes
from admixk.models.fit import Labels, Start, Supervision, check_k, check_start, largest_k
from admixk.models.folds import DEFAULT_HOLDOUT, Layout, is_one_fold_enough, lay_out
from admixk.models.options import Options
from admixk.models.priors import Prior
from admixk.models.projection import copies_per_genotype
from admixk.models.runs import Fits, Job, Optimiser, Role
from admixk.models.subsets import Subset
from admixk.notes import Note, warn_all
from admixk.results.answer import MIN_TOP_K, OUTGROUP
from admixk.results.provenance import Provenance, Settings, Source
from admixk.work import Progress, Runner, digest
from admixk.work.memory import Shape

if TYPE_CHECKING:
    from admixk.judging.assessment import Assessment

Init = Callable[[int, Role, int], Start]


@dataclass(eq=False, kw_only=True)
class Plan:
    """The arguments of `sweep`, checked without a pass over the data. The defaults are those of a plain fit.

    Attributes:
        g: All individuals and loci, less any records that failed FILTER.
        judges: Whether K and the verdict are judged.
        measures_clusters: Whether to compute Fst between the clusters, and how well their members fit.
        supervision: Also that of the fit from which USEPOPINFO's chains start.
        is_open: Whether the range of K waits for the answer. Until then `ks` are the least that it will be.
    """

    g: Genotypes
    k: int | Iterable[int] | None
    optimiser: Optimiser
    options: Options = field(default_factory=Options)
    starts: int = 1
    folds: int | ArrayLike | None = 0
    holdout: str = DEFAULT_HOLDOUT
    init: Init | None = None
    supervised: Labels | None = None
    bootstrap: int = 0
    keep_failed: bool = False
    by: str | None = None

    judges: bool = False
    measures_clusters: bool = True
    screen: bool = False
    find_relatives: bool = False
    criteria: str | Iterable[str] | None = None
    diagnose: bool = False

    threads: int | None = None
    memory: float | None = None
    executor: Executor | str | None = None
    progress: Callable[[int, int], object] | None = None
    out: str | PathLike[str] | None = None
    overwrite: bool = False
    report: bool = False

    def __post_init__(self) -> None:
        self.starts = whole_number("starts", self.starts, 1, 1000)
        self.g = qc(self.g, keep_failed=self.keep_failed)
        # A folder knows the sheet as it was given, so that its runs serve for any `by`.
        self.sheet_checksum = samples_checksum(self.g.individuals)
        self.g = with_population(self.g, self.by)
        self.by = self.by and find_column(self.g.individuals, self.by)
        self.prior = Prior.of(self.g.individuals, self.options)
        self.supervision = _supervise(self.g, self.supervised, self.prior)
        if not isinstance(self.screen, bool | np.bool_):
            raise AdmixkError(f"screen must be True or False, not {self.screen!r}.")
        if self.init is not None and not callable(self.init):
            raise AdmixkError('In a sweep, init is a function of (K, "start" or "fold", number from 1).')
        self.n_threads = check_threads(self.threads)
        self.layout = lay_out(self.g, self.folds, self.holdout, self.optimiser.seed)
        self.n_folds = self.layout.n_folds if self.layout else 0
        scores_one_fold = self.folds is None and is_one_fold_enough(self.g, self.holdout)
        self.n_scored_folds = 1 if scores_one_fold else self.n_folds
        self.bootstrap = 0 if self.bootstrap == 0 else whole_number("bootstrap", self.bootstrap, 2, 10**6)
        self.screen = bool(self.screen) and not self.supervision
        if self.supervision:
            self.starts = 1
            self.k = len(self.supervision.names) if self.k is None else self.k
        largest = largest_k(self.g, self.n_threads)
        self.is_open = self.k is None and self.judges
        self.set_range([*range(1, min(MIN_TOP_K, largest) + 1)] if self.is_open else _ks(self.k, largest))

    def set_range(self, ks: list[int]) -> None:
        """List the jobs for these values of K. `init` is not asked for any while the range is open."""
        init = None if self.is_open else self.init
        self.prior.check_ks(ks)
        if self.supervision:
            self.supervision.check(ks, init is not None, self.optimiser.method)
        counts: dict[Role, int] = {"start": self.starts, "fold": self.n_scored_folds}
        runs = [(k, role, number) for k in ks for role in counts for number in range(1, counts[role] + 1)]
        self.ks = ks
        self.jobs: list[Job] = []
        for k, role, number in runs:
            start = None if init is None else check_start(init(k, role, number), self.g, k)
            # A sweep only compares a surplus K with the others, whereas a fit at that K is itself the result.
            job = Job(k, role, number, start, may_be_rough=self.judges)
            self.jobs.append(self.supervision.apply(job, self.g) if self.supervision else job)

    @property
    def has_other_model(self) -> bool:
        """Whether it was given a model that only the sampler fits."""
        options = self.options
        has_own_terms = bool(options.inbreeding or options.usepopinfo or options.locprior)
        return not options.admixture or options.frequencies != "independent" or has_own_terms

    @property
    def shows_posterior(self) -> bool:
        """The sampler holds nobody in a cluster, so a supervised fit stays as it is."""
        return self.has_other_model and self.supervised is None

    @property
    def genotype_criteria(self) -> list[GenotypeCriterion]:
        """The criteria that go back to the genotypes."""
        return select(self.criteria, len(self.ks), samples=self.shows_posterior) if self.judges else []

    @property
    def steps(self) -> list[str]:
        """What follows the runs in a folder."""
        wanted = {"tables": True, "diagnosis": self.diagnose, "report": self.report}
        return [step for step, is_wanted in wanted.items() if is_wanted]

    def workload(self, subset: Subset | None = None) -> Workload:
        calls = self.g.calls
        drops_individuals = subset is not None and len(subset.other_rows) > 0
        copies_to_disk = calls.is_mapped and calls.n_individuals * calls.n_loci > _core.LARGE_DATA
        return Workload(
            Shape.of(calls),
            self.jobs,
            self.optimiser.precision,
            chains=self.options if gibbs.CRITERION in self.genotype_criteria else None,
            replicates=self.bootstrap,
            judges=self.judges,
            copied_bytes=copy_bytes(calls) if drops_individuals and not copies_to_disk else 0,
        )

    def provenance(self, source: Source) -> Provenance:
        """That of the result, as far as the plan settles it."""
        given = {} if self.supervision else {job.name: digest(job.init) for job in self.jobs if job.init}
        if self.layout and self.layout.cells.ndim == 2:
            given["folds"] = self.layout.digest
        settings = Settings(
            k=self.ks,
            screen=self.screen,
            starts=self.starts,
            folds=self.n_folds,
            scored_folds=self.n_scored_folds,
            holdout="explicit" if "folds" in given else self.holdout,
            init="default" if self.init is None else "explicit",
            supervised=digest(self.supervision) if self.supervision else None,
            bootstrap=self.bootstrap,
            by=self.by,
            optimiser=self.optimiser,
            criteria=[name for criterion in self.genotype_criteria for name in criterion.names],
            options=self.options,
        )
        tables = [name for criterion in self.genotype_criteria for name in criterion.tables]
        tables += self.prior.tables
        if self.judges:
            tables += ["axes", "components"]
        if self.bootstrap:
            tables.append("standard_errors")
        labels = list(self.supervision.names) if self.supervision else None
        return Provenance(
            package_version=_core.__version__,
            name=self.g.name,
            source=replace(source, samples_checksum=self.sheet_checksum, given=given, labels=labels),
            filters=list(self.g.filters),
            settings=settings,
            tables=tables,
        )


@dataclass(frozen=True, eq=False)
class Work:
    """What the screen leaves to fit.

    Attributes:
        assessment: None for a plain fit.
        subset: None if nothing is set aside. `g` is then the plan's.
        g, called: The genotypes that shape the fits, and which of their individuals have calls.
        stage, jobs, runner: For those genotypes.
        provenance: The result's, but for what the runs add.
    """

    assessment: "Assessment | None"
    subset: Subset | None
    g: Genotypes
    called: NDArray[np.bool_]
    stage: Fits
    jobs: list[Job]
    runner: Runner
    provenance: Provenance


def prepare(plan: Plan, called: NDArray[np.bool_], source: Source) -> Work:
    """Screen and judge the genotypes, which settles the range of K. `called` and `source` are of them all."""
    g, threads = plan.g, plan.n_threads
    assessment, notes = _assess(plan, called) if plan.judges else (None, [])
    subset = assessment.subset if assessment and len(assessment.set_aside) else None
    workload = plan.workload(subset)
    at_once = workload.fit_to_memory(threads, plan.memory, plan.executor is not None)

    fitted, fitted_called, fitted_source = g, called, source
    layout, jobs = plan.layout, plan.jobs
    if subset:
        fitted = subset.take(g, threads)
        fitted_called = find_called(fitted, threads)
        fitted_source = source_of(fitted, fitted_called, threads)
        layout = _layout_within(plan, subset, fitted)
        n_alleles = g.calls.n_alleles()
        jobs = [job.within(subset, n_alleles) for job in jobs]
        # One whose only calls are at loci that were set aside gets no ancestry either.
        called = called.copy()
        called[subset.rows] = fitted_called

    source = replace(
        source,
        fitted_checksum=fitted_source.checksum,
        copies_per_genotype=copies_per_genotype(fitted.calls, threads),
        n_free_frequencies=fitted_source.n_free_frequencies,
        individuals_without_calls=g.individuals["individual"].filter(~called).to_list(),
    )
    provenance = replace(
        plan.provenance(source),
        notes=[*g.remarks, *note_uncalled(g, called), *warn_all(notes)],
        set_aside=_count_reasons(assessment) if assessment else {},
        in_no_cluster=_in_no_cluster(assessment) if assessment else [],
    )
    identity = digest(_core.__version__, fitted_source.checksum, fitted_source.loci_checksum)
    runner = Runner(fitted.calls, threads, at_once, Progress(workload.efforts(), plan.progress), identity)
    stage = Fits(layout, plan.optimiser)
    return Work(assessment, subset, fitted, fitted_called, stage, jobs, runner, provenance)


def source_of(g: Genotypes, called: NDArray[np.bool_], threads: int) -> Source:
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


def _ks(k: int | Iterable[int] | None, largest: int) -> list[int]:
    # The slice keeps a mistyped, enormous range from being listed before it is refused.
    values = islice(k, 100_000) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    ks = sorted({check_k(value, largest) for value in values})
    if not ks:
        raise AdmixkError("k is empty. Give at least one value, such as k=range(1, 9).")
    return ks


def _assess(plan: Plan, called: NDArray[np.bool_]) -> tuple["Assessment", list[Note]]:
    """This closes the plan's range of K, and drops a screen that leaves too few for the K given."""
    from admixk.judging.assessment import assess

    LOGGER.info("%s the genotypes.", "Screening and judging" if plan.screen else "Judging")
    found = assess(
        plan.g, called, screen=plan.screen, find_relatives=bool(plan.find_relatives), threads=plan.n_threads
    )
    n_left = int(called[found.subset.rows].sum())
    if plan.is_open:
        plan.is_open = False
        plan.set_range(found.answer.default_range(min(n_left, _core.MAX_K)))
    if plan.screen and n_left < plan.ks[-1]:
        plan.screen = False
        found, notes = _assess(plan, called)
        text = (
            f"The screen was not applied: it would leave only {counted(n_left, 'individual')} for"
            f" K = {plan.ks[-1]}. Give a smaller K."
        )
        return found, [Note("screen_dropped", text), *notes]
    return found, [*_note_screen(found), *found.notes]


def _layout_within(plan: Plan, subset: Subset, fitted: Genotypes) -> Layout | None:
    """Folds that were not given are dealt among those that are fitted, so that they stay of one size."""
    if plan.layout and plan.layout.cells.ndim == 2:
        return Layout(plan.n_folds, len(subset.rows), plan.layout.cells[np.ix_(subset.rows, subset.loci)])
    try:
        return lay_out(fitted, plan.n_folds, plan.holdout, plan.optimiser.seed)
    except AdmixkError as error:
        raise AdmixkError(
            f"{error} That is without what the screen set aside: --no-screen (screen=False) keeps it."
        ) from error


def _count_reasons(assessment: "Assessment") -> dict[str, int]:
    return dict(assessment.set_aside.group_by("reason", maintain_order=True).len().rows())


def _in_no_cluster(assessment: "Assessment") -> list[str]:
    """The members of outgroups, with those that were set aside before as their copies or relatives."""
    members = assessment.set_aside.filter(reason=OUTGROUP)["id"].to_list()
    pairs = assessment.relatives.filter(pl.any_horizontal(pl.col("first", "second").is_in(members)))
    aside = assessment.set_aside.filter(kind="individual")["id"]
    return aside.filter(aside.is_in([*members, *pairs["first"], *pairs["second"]])).to_list()


def _note_screen(assessment: "Assessment") -> list[Note]:
    """On what was set aside, and on the pairs of relatives of which both still shape the fits."""
    aside = assessment.set_aside.filter(kind="individual")["id"].to_list()
    pairs = assessment.relatives.filter(~pl.col("first").is_in(aside), ~pl.col("second").is_in(aside))
    return note_set_aside(assessment.set_aside) + note_pairs(pairs)
