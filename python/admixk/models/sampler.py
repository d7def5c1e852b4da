"""The Gibbs sampler: posteriors of ancestry, drift, inbreeding and selfing."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import check_threads
from admixk.arrays import Floats, Indices
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called
from admixk.data.groups import NO_GROUP
from admixk.data.haploids import for_inbreeding
from admixk.data.low_depth import independent_copies, note_one_copy
from admixk.data.markers import Markers, rows_in_order
from admixk.errors import AdmixkError
from admixk.models.costs import Workload, chain_bytes, chain_names, pedigree_bytes
from admixk.models.fit import fit
from admixk.models.options import INBREEDING, Options
from admixk.models.priors import Populations, Prior, note_many_migrants
from admixk.models.runs import Job
from admixk.notes import sentences, warn
from admixk.work import Deliver, Part, Runner
from admixk.work.memory import Shape

# The cap on a chain's sweeps, for each unit of effective sample size that is asked for. A fifth is usual.
MAX_SWEEPS_PER_EFFECTIVE_DRAW = 200
# The cap is never below this. A chain needs its burn-in, however little is asked of it.
MIN_CAP = 1000

# The columns of the core's arrays, in its order.
COUNT_COLUMNS = ("sweeps", "burn_in", "occupied_clusters")
STATISTIC_COLUMNS = ("ess", "mean_log_likelihood", "ln_pd", "ln_pd_se", "dic", "dic_se", "dic_parameters")
CHAIN_COLUMNS = (*COUNT_COLUMNS, *STATISTIC_COLUMNS, "in_best_mode")
TRACE_COLUMNS = ("chain", "sweep", "log_likelihood", "alpha")
SUMMARY = ("mean", "lower", "upper", "r_hat", "ess")


@dataclass(frozen=True, eq=False)
class Samples:
    """What `sample` found. `docs/results.md` defines the columns.

    Attributes:
        posterior: A row per K and parameter: its mean, 95% interval, split R-hat and effective size.
        chains: A row per K and chain: its length, DIC and ln P(D).
        traces: Evenly spaced sweeps of each chain.
        notes: Anything else to know.
        migrants: With `usepopinfo`, a row per labelled individual and pedigree, with its probability.
        locprior: With `locprior`, a row per K above 1, with r.
    """

    posterior: pl.DataFrame
    chains: pl.DataFrame
    traces: pl.DataFrame
    notes: tuple[str, ...] = ()
    migrants: pl.DataFrame | None = None
    locprior: pl.DataFrame | None = None


def sample(
    g: Genotypes,
    k: int | None = None,
    *,
    seed: int = _core.DEFAULT_SEED,
    threads: int | None = None,
    memory: float | None = None,
    **options: Any,
) -> Samples:
    """Sample the posterior at one K, starting from `fit`, whose cluster numbers it keeps.

    Of genotype likelihoods it takes one random allele copy of each likeliest genotype.

    Args:
        k: The number of clusters. With `usepopinfo` it can be left out: each population is a cluster, and
            they are numbered in the order in which they first appear.
        options: The Gibbs settings of `admixk.Options`: `inbreeding`, `admixture`, `frequencies`,
            `usepopinfo` with `migrprior`, `gensback` and `pfrompopflagonly`, `locprior`,
            `chains`, `effective_size` and `sweeps`.
    """
    settings = Options.parse(options)
    g = qc(g)
    if settings.inbreeding:
        g = for_inbreeding(g)
    _check_inbreeding(g, settings)
    prior = Prior.of(g.individuals, settings)
    labels = None
    if prior.populations:
        if k is not None:
            prior.check_ks([k])
        # Numbers cannot be taken for a mark of the unknown, as a name such as NA could.
        labels = [None if label == NO_GROUP else label for label in prior.populations.labels.tolist()]
    start = fit(g, k, seed=seed, threads=threads, memory=memory, supervised=labels)
    threads = check_threads(threads)
    workload = Workload(Shape.of(g.calls), [Job(start.k, "start", 1)], _core.DEFAULT_PRECISION, settings)
    runner = Runner(g.calls, threads, workload.fit_to_memory(threads, memory))
    samples = run_chains(runner, g, find_called(g, threads), {start.k: [start.q]}, settings, int(seed))
    notes = [*prior.notes, *note_many_migrants(samples.migrants)]
    if g.has_likelihoods:
        notes.append(note_one_copy("The sampler"))
    return replace(samples, notes=tuple(sentences(map(warn, notes))))


def _check_inbreeding(g: Genotypes, options: Options) -> None:
    if g.has_likelihoods and options.inbreeding:
        raise AdmixkError(
            "The sampler cannot estimate inbreeding or selfing from genotype likelihoods, as it would take"
            " low depth for them. Leave out that option, or give calls of high depth."
        )


@dataclass(frozen=True)
class Sampler:
    """The sampler's settings, which the Rust core reads by these names.

    Attributes:
        target_size: A chain stops at this effective sample size. It is infinite for chains of a fixed length.
        most_sweeps: A chain stops at this length in any case.
        locations: For LOCPRIOR, that of each individual with calls.
    """

    admixture: bool
    frequencies: str
    inbreeding: str | None
    target_size: float
    most_sweeps: int
    seed: int
    populations: Populations | None
    locations: tuple[int, ...] | None

    @staticmethod
    def of(prior: Prior, called: NDArray[np.bool_], seed: int) -> "Sampler":
        options = prior.options
        cap = max(math.ceil(MAX_SWEEPS_PER_EFFECTIVE_DRAW * options.effective_size), MIN_CAP)
        return Sampler(
            admixture=options.admixture,
            frequencies=str(options.frequencies),
            inbreeding=options.inbreeding if isinstance(options.inbreeding, str) else None,
            target_size=math.inf if options.sweeps else options.effective_size,
            most_sweeps=options.sweeps or cap,
            seed=seed,
            populations=prior.populations_of(called),
            locations=prior.locations_of(called),
        )

    def has_alpha(self, k: int) -> bool:
        """Whether ancestry has a Dirichlet prior, whose parameter is sampled."""
        all_labelled = self.populations is not None and None not in self.populations.labels
        return self.admixture and k > 1 and not all_labelled


class Chain(NamedTuple):
    """One chain to run. `start` is the ancestry of the individuals with calls, and `number` counts from 0."""

    name: str
    start: Floats
    number: int

    @property
    def k(self) -> int:
        return int(self.start.shape[1])


@dataclass(frozen=True, eq=False)
class Chains:
    """The `work.Stage` that runs chains, on the `called` individuals and on the `loci` in that order."""

    sampler: Sampler
    loci: Indices
    called: NDArray[np.bool_]

    def basis(self, task: Chain) -> object:
        return astuple(self.sampler), task.start

    def memory(self, shape: Shape, task: Chain, threads: int) -> int:
        populations = self.sampler.populations
        for_pedigrees = pedigree_bytes(shape, task.k, populations.gensback) if populations else 0
        return chain_bytes(shape, task.k) + for_pedigrees

    def perform(
        self, calls: _core.Calls, tasks: Sequence[Chain], threads: int, at_once: int, deliver: Deliver
    ) -> None:
        varying = independent_copies(Markers.at(calls, self.loci, self.called, threads).calls, threads)
        if varying.n_loci == 0:
            raise AdmixkError("no locus varies, so there is nothing to sample")
        starts = [(task.start, task.number) for task in tasks]
        _core.run_chains(varying, starts, self.sampler, threads, at_once, deliver)


def run_chains(
    runner: Runner,
    g: Genotypes,
    called: NDArray[np.bool_],
    starts: dict[int, list[Floats]],
    options: Options,
    seed: int,
) -> Samples:
    """Sample at every K of `starts`, which has fitted ancestries for its chains to take in turn."""
    _check_inbreeding(g, options)
    prior = Prior.of(g.individuals, options)
    sampler = Sampler.of(prior, called, seed)
    ids = g.individuals["individual"].filter(called)
    draws: dict[int, dict[int, Part]] = {k: {} for k in starts}
    tables: dict[int, list[pl.DataFrame]] = {}
    migrants = None

    def receive(chain: Chain, part: Part) -> None:
        nonlocal migrants
        k = chain.k
        draws[k][chain.number] = part
        # Draws are large, so each K's are summarised and dropped as soon as they are all there.
        if len(draws[k]) == options.chains:
            by_number = draws.pop(k)
            in_order = [by_number[number] for number in range(options.chains)]
            posterior = _core.summarise_chains(in_order, starts[k][0][called], sampler)
            tables[k] = _tabulate(posterior, k, ids, sampler)
            # USEPOPINFO has only one K.
            migrants = prior.migrants(posterior, called)

    # The largest K is the slowest, and goes first.
    chains = []
    for k, ancestries in reversed(starts.items()):
        for number, name in enumerate(chain_names(k, options.chains)):
            start = ancestries[number % len(ancestries)]
            chains.append(Chain(name, start[called], number))
    runner.complete(Chains(sampler, rows_in_order(g), called), chains, receive)
    by_kind = zip(*(tables[k] for k in starts), strict=True)
    posterior, summaries, traces = (pl.concat(of_kind).rechunk() for of_kind in by_kind)
    locprior = None
    if prior.locations:
        locprior = posterior.filter(parameter="r").select("k", pl.col("mean").alias("r"), *SUMMARY[1:])
    return Samples(posterior, summaries, traces, migrants=migrants, locprior=locprior)


def _tabulate(found: _core.Posterior, k: int, ids: pl.Series, sampler: Sampler) -> list[pl.DataFrame]:
    """The posterior, the chains and the traces at one K."""
    # A chain of a fixed length has no target to fall short of.
    min_ess = 0 if math.isinf(sampler.target_size) else sampler.target_size
    chains = pl.DataFrame(found.chains, CHAIN_COLUMNS, orient="row").select(
        pl.int_range(1, pl.len() + 1).alias("chain"),
        pl.col(COUNT_COLUMNS).cast(pl.Int64),
        *STATISTIC_COLUMNS,
        pl.col("in_best_mode").cast(pl.Boolean),
        converged=pl.col("ess") >= min_ess,
    )
    traces = pl.DataFrame(found.traces, TRACE_COLUMNS, orient="row").with_columns(
        pl.col("chain", "sweep").cast(pl.Int64), pl.when(sampler.has_alpha(k)).then("alpha")
    )
    tables = _posterior_table(found, k, ids, sampler), chains, traces
    return [table.select(pl.lit(k, pl.Int64).alias("k"), pl.all()) for table in tables]


def _posterior_table(found: _core.Posterior, k: int, ids: pl.Series, sampler: Sampler) -> pl.DataFrame:
    # These say whom each of a parameter's rows is about.
    overall = pl.DataFrame(schema={"individual": pl.String, "cluster": pl.Int64}).clear(1)
    by_cluster = pl.DataFrame({"cluster": range(1, k + 1)})
    by_individual = ids.to_frame()
    by_both = by_individual.join(by_cluster, how="cross", maintain_order="left_right")

    parameters = [("log_likelihood", overall, found.log_likelihood)]
    if sampler.has_alpha(k):
        parameters.append(("alpha", overall, found.alpha))
    if sampler.locations and k > 1:
        parameters.append(("r", overall, found.prior))
    if sampler.frequencies == "correlated":
        parameters.append(("drift", by_cluster, found.drift))
    if sampler.inbreeding:
        name, unit = INBREEDING[sampler.inbreeding]
        parameters.append((name, by_cluster if unit == "cluster" else by_individual, found.rates))
    parameters.append(("ancestry", by_both, found.ancestry))
    parts = [
        subjects.with_columns(parameter=pl.lit(name)).hstack(pl.DataFrame(summaries, SUMMARY, orient="row"))
        for name, subjects, summaries in parameters
    ]
    table = pl.concat(parts, how="diagonal")
    return table.select("parameter", "individual", "cluster", pl.col(SUMMARY).fill_nan(None))
