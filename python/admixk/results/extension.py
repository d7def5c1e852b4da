"""From the result of the fitted individuals and loci to one that also covers those that were set aside.

A "newcomer" is an individual that was set aside and is projected. A duplicate takes its original's ancestry.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, evenly_spaced
from admixk.data.genotypes import Genotypes
from admixk.models.fit import Fit
from admixk.models.pca.subsample import SURVEY_LOCI
from admixk.models.projection import Copies, ancestry_of, frequencies_of, projected
from admixk.models.sampler import SUMMARY
from admixk.models.subsets import Subset, frequency_columns, select
from admixk.results.result import Result

# Only the reported mode keeps its frequencies, so those of the others are fitted again to this tolerance.
# On the 1000 Genomes, a tight one moved no proportion by 0.001.
MODE_TOLERANCE = 1e-3

AnyResult = TypeVar("AnyResult", bound=Result)


def extend(result: AnyResult, g: Genotypes, fitted: Genotypes, subset: Subset, threads: int) -> AnyResult:
    """Give ancestry to every individual of `g`, and frequencies to every locus.

    Args:
        result: The result of `fitted`.
        fitted: The `subset` of `g` that was fitted.
    """
    newcomers = subset.newcomer_calls(g.calls, threads)
    other_loci = select(g.calls, subset.rows, subset.other_loci, threads) if len(subset.other_loci) else None
    copies = result.provenance.source.copies_per_genotype
    fits = {}
    modes: dict[int, list[Floats]] = {}
    for k, fit in result.fits.items():
        newcomers_q = None if newcomers is None else _project(newcomers, fit, result, threads)
        other_p = None if other_loci is None else frequencies_of(other_loci, fit.q, threads)
        fits[k] = _whole_fit(fit, newcomers_q, other_p, subset, g.calls.n_alleles())
        modes[k] = []
        for mode_q in result.mode_ancestries[k]:
            if np.array_equal(mode_q, fit.q, equal_nan=True):
                modes[k].append(fits[k].q)
                continue
            in_mode = None
            if newcomers is not None:
                in_mode = _project_on_minor_mode(newcomers, fitted.calls, fit, mode_q, copies, threads)
            modes[k].append(subset.whole_q(mode_q, in_mode))
    tables = dict(result.tables)
    if "posterior" in tables:
        tables["posterior"] = _whole_posterior(tables["posterior"], g.individuals["individual"], subset, fits)
    return replace(
        result, individuals=g.individuals, loci=g.loci, fits=fits, mode_ancestries=modes, tables=tables
    )


def extend_with_blanks(
    result: AnyResult, individuals: pl.DataFrame, loci: pl.DataFrame, subset: Subset
) -> AnyResult:
    """Extend a result without the genotypes, as for an unfinished folder. What needs them is NaN."""
    n_alleles = loci["alleles"].list.len().to_numpy().astype(np.int64)
    fits = {k: _whole_fit(fit, None, None, subset, n_alleles) for k, fit in result.fits.items()}
    modes = {k: [subset.whole_q(q, None) for q in at_k] for k, at_k in result.mode_ancestries.items()}
    return replace(result, individuals=individuals, loci=loci, fits=fits, mode_ancestries=modes)


def _whole_fit(
    fit: Fit, newcomers_q: Floats | None, other_p: Floats | None, subset: Subset, n_alleles: NDArray[np.int64]
) -> Fit:
    q = subset.whole_q(fit.q, newcomers_q)
    p = subset.whole_p(fit.p, other_p, n_alleles)
    return replace(fit, q=q, p=p, subset=subset)


def _project(newcomers: _core.Calls, fit: Fit, result: Result, threads: int) -> Floats:
    """The newcomers' ancestry, under the model whose ancestry the result shows."""
    if result.shown_model != "posterior":
        copies = result.provenance.source.copies_per_genotype
        return ancestry_of(newcomers, fit.q, fit.p, threads, copies=copies)
    # The prior has already shrunk the noise in the frequencies, so there is nothing to correct.
    q = projected(newcomers, fit.p, threads)
    if result.provenance.settings.options.admixture:
        return q
    # Without admixture, each individual belongs wholly to its main cluster.
    memberships = np.eye(fit.k)[q.argmax(axis=1)]
    return np.where(np.isnan(q), np.nan, memberships)


def _project_on_minor_mode(
    newcomers: _core.Calls, fitted: _core.Calls, reported: Fit, q: Floats, copies: Copies | None, threads: int
) -> Floats:
    """`q` is the fitted individuals' ancestry in that mode."""
    # At Fst 0.05 these give a proportion to about 0.02, which is enough to draw a minor mode.
    loci = evenly_spaced(fitted.n_loci, SURVEY_LOCI)
    # Each cluster starts with the frequencies that its members have in the reported mode.
    overlaps = np.einsum("ia,ib->ab", np.nan_to_num(q), np.nan_to_num(reported.q)) + 1e-9
    reported_p = reported.p[:, frequency_columns(fitted.n_alleles(), loci)]
    start = np.einsum("ab,bl->al", overlaps / overlaps.sum(axis=1, keepdims=True), reported_p).clip(0, 1)
    p = frequencies_of(fitted.select_loci(loci.tolist()), q, threads, start=start, tolerance=MODE_TOLERANCE)
    return ancestry_of(newcomers.select_loci(loci.tolist()), q, p, threads, copies=copies)


def _whole_posterior(
    posterior: pl.DataFrame, ids: pl.Series, subset: Subset, fits: dict[int, Fit]
) -> pl.DataFrame:
    """The sampler's summaries, with rows for the individuals that were set aside."""
    everybody = pl.DataFrame(
        {"individual": ids, "original": ids.gather(subset.originals), "row": np.arange(len(ids))}
    )
    blocks = []
    for block in posterior.partition_by("k", "parameter", maintain_order=True):
        is_by_individual = not block["individual"].has_nulls()
        q = fits[block["k"][0]].q
        blocks.append(_whole_block(block, everybody, q) if is_by_individual else block)
    return pl.concat(blocks).rechunk()


def _whole_block(block: pl.DataFrame, everybody: pl.DataFrame, q: Floats) -> pl.DataFrame:
    """The summaries of one parameter at one K, for everybody who has ancestry.

    A duplicate repeats its original's rows. A newcomer was not sampled, so it has only a mean ancestry.
    """
    keys = block.select("k", "parameter", "cluster").unique(maintain_order=True)
    with_ancestry = everybody.filter(np.isfinite(q[:, 0]))
    wanted = with_ancestry.join(keys, how="cross", maintain_order="left_right")
    sampled = block.select("cluster", *SUMMARY, original="individual")
    whole = wanted.join(
        sampled, on=["original", "cluster"], how="left", nulls_equal=True, maintain_order="left"
    )
    if block["parameter"][0] == "ancestry":
        estimates = q[whole["row"].to_numpy(), whole["cluster"].to_numpy() - 1]
        whole = whole.with_columns(pl.col("mean").fill_null(pl.Series(estimates)))
    return whole.select(block.columns)
