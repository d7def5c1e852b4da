"""What a sweep is to run, and its record of the data and settings."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import check_threads, whole_number
from admixk.data.dataset import samples_checksum
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError
from admixk.judging.choosing import MIN_TOP_K
from admixk.judging.criteria import GenotypeCriterion, gibbs, select
from admixk.models.checks import check_k, check_start, largest_k
from admixk.models.costs import Workload, copy_bytes
from admixk.models.folds import Layout, is_one_fold_enough, lay_out
from admixk.models.optimiser import Optimiser
from admixk.models.options import Options
from admixk.models.priors import Prior
from admixk.models.runs import Job, Role
from admixk.models.subsets import Subset
from admixk.models.supervision import Labels, Supervision
from admixk.results.provenance import Provenance, Settings, Source
from admixk.work import digest
from admixk.work.memory import Shape
from admixk.workflows.request import Init, Request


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
