"""The Gibbs sampler: posteriors of ancestry, drift, inbreeding and selfing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError
from admixk.fitting import fit
from admixk.genotypes import Genotypes
from admixk.markers import Markers
from admixk.options import Options
from admixk.quality import qc
from admixk.runs import find_called

# The cap on a chain, for each unit of effective sample size that is asked for.
SWEEPS_PER_SAMPLE = 200
WHOLE = ("sweeps", "burn_in", "occupied_clusters")
CHAINS = (
    *WHOLE,
    "ess",
    "mean_log_likelihood",
    "ln_pd",
    "ln_pd_se",
    "dic",
    "dic_se",
    "dic_parameters",
    "in_best_mode",
)
SUMMARY = ("mean", "lower", "upper", "r_hat", "ess")


@dataclass(frozen=True)
class Sampler:
    """What the Rust core reads."""

    admixture: bool
    frequencies: str
    inbreeding: str | None
    chains: int
    target_size: float
    most_sweeps: int
    seed: int
    instruction_set: str


@dataclass(frozen=True, eq=False)
class Samples:
    """What the chains found. `docs/results.md` defines the columns.

    Attributes:
        posterior: A row per K and parameter: its mean, 95% interval, split R-hat and effective size.
        chains: A row per K and chain: its length, DIC and ln P(D).
        traces: Evenly spaced sweeps of each chain.
    """

    posterior: pl.DataFrame
    chains: pl.DataFrame
    traces: pl.DataFrame


def sample(g: Genotypes, k: int, *, seed: int = 1, threads: int | None = None, **options: Any) -> Samples:
    """Sample the posterior at one K, starting from `fit`, whose cluster numbers it keeps.

    Args:
        options: The Gibbs settings of `admixk.Options`: `inbreeding`, `admixture`, `frequencies`,
            `chains`, `effective_size` and `sweeps`.
    """
    settings, g = Options.parse(options), qc(g)
    start = fit(g, k, seed=seed, threads=threads)
    markers = Markers.of(g, find_called(g, threads), threads)
    return run_chains(markers, g.individuals, {start.k: [start.q]}, settings, int(seed), None)


def run_chains(
    markers: Markers,
    individuals: pl.DataFrame,
    starts: dict[int, list[NDArray[np.float64]]],
    options: Options,
    seed: int,
    progress: Callable[[int], object] | None,
) -> Samples:
    if markers.calls.n_loci == 0:
        raise AdmixkError("no locus varies, so there is nothing to sample")
    sampler = Sampler(
        options.admixture,
        options.frequencies,
        options.inbreeding if isinstance(options.inbreeding, str) else None,
        options.chains,
        math.inf if options.sweeps else options.effective_size,
        options.sweeps or math.ceil(SWEEPS_PER_SAMPLE * max(options.effective_size, 5)),
        seed,
        _core.instruction_sets()[-1],
    )
    ancestries = [[q[markers.rows] for q in fits[: options.chains]] for fits in starts.values()]
    found = _core.sample(markers.calls, ancestries, sampler, markers.threads, progress)
    ids = individuals["individual"].gather(markers.rows)
    tables = [
        [
            table.select(pl.lit(k, pl.Int64).alias("k"), pl.all())
            for table in _tables(posterior, k, ids, sampler)
        ]
        for k, posterior in zip(starts, found, strict=True)
    ]
    return Samples(*map(pl.concat, zip(*tables, strict=True)))


def _tables(found: _core.Posterior, k: int, ids: pl.Series, sampler: Sampler) -> list[pl.DataFrame]:
    nobody = pl.DataFrame(
        {"individual": [None], "cluster": [None]}, {"individual": pl.String, "cluster": pl.Int64}
    )
    by_cluster = pl.DataFrame({"cluster": range(1, k + 1)})
    by_individual = ids.to_frame()
    blocks = {"log_likelihood": (nobody, found.log_likelihood)}
    if sampler.admixture and k > 1:
        blocks["alpha"] = nobody, found.alpha
    if sampler.frequencies == "correlated":
        blocks["drift"] = by_cluster, found.drift
    if model := sampler.inbreeding:
        name = "selfing_rate" if model.endswith("selfing") else "inbreeding"
        blocks[name] = by_cluster if model.startswith("cluster") else by_individual, found.rates
    blocks["ancestry"] = (
        by_individual.join(by_cluster, how="cross", maintain_order="left_right"),
        found.ancestry,
    )
    posterior = pl.concat(
        [
            owners.with_columns(parameter=pl.lit(name)).hstack(pl.DataFrame(values, SUMMARY, orient="row"))
            for name, (owners, values) in blocks.items()
        ],
        how="diagonal",
    )
    chains = pl.DataFrame(found.chains, CHAINS, orient="row").select(
        pl.int_range(1, pl.len() + 1).alias("chain"),
        pl.col(WHOLE).cast(pl.Int64),
        pl.exclude(*WHOLE, "in_best_mode"),
        pl.col("in_best_mode").cast(pl.Boolean),
        converged=pl.col("ess") >= (0 if math.isinf(sampler.target_size) else sampler.target_size),
    )
    traces = pl.DataFrame(found.traces, ("chain", "sweep", "log_likelihood", "alpha"), orient="row")
    return [
        posterior.select("parameter", "individual", "cluster", pl.col(SUMMARY).fill_nan(None)),
        chains,
        traces.with_columns(
            pl.col("chain", "sweep").cast(pl.Int64), pl.when("alpha" in blocks).then("alpha")
        ),
    ]
