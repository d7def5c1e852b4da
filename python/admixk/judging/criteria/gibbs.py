"""Criteria from the Gibbs sampler.

They are DIC (Gao, Bryc & Bustamante 2011), STRUCTURE's ln P(D) (Pritchard, Stephens & Donnelly 2000), and
Evanno's delta K of that.
"""

import math
from typing import Any

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import counted, listing
from admixk.judging.criteria.criterion import (
    Choice,
    Findings,
    GenotypeCriterion,
    Inputs,
    Name,
    by_k,
    deviations,
    k_with_least,
    means,
)
from admixk.judging.criteria.likelihood import ENDS, second_difference
from admixk.models.options import GIBBS_OPTIONS
from admixk.models.sampler import run_chains

# An empty cluster costs nothing, so DIC is about as low at every K above the right one. A smaller K is
# preferred within this many units. In a small trial, surplus clusters won by about 2 or less.
NEAR_TIE = 5.0
# The margin where some chain emptied a cluster, as the others can hold on to that cluster for
# long, with a few rare alleles.
EMPTIED_TIE = 20.0
# A chain is passed over if another ran more than this many times as long. So short a chain has
# not left its overfitted start, and such chains made DIC overcount in panmictic samples.
MAX_LENGTH_RATIO = 3
# In the F model, a smaller K ties with the highest ln P(D) within this many units, and this many Monte Carlo
# errors of the difference. They did best of 0 to 10 units and 0 to 3 errors on replicates 1000 to 1002 of
# benches/study.py, where they named too many clusters about as often as too few.
LN_PD_TIE = 10.0
LN_PD_ERRORS = 3.0
# Chains disagree above this. It is the customary limit for R-hat.
MAX_R_HAT = 1.1
HIGHEST_LN_PD = "The highest value of STRUCTURE's estimate."
# The last two come only with their priors.
TABLES = ("chains", "posterior", "traces", "migrants", "locprior")
DIC_COLUMNS = ("dic", "dic_se", "dic_parameters", "occupied_clusters", "emptied")


def measure(inputs: Inputs) -> Findings:
    ks = list(inputs.ancestries)
    samples = run_chains(
        inputs.runner, inputs.g, inputs.called, inputs.ancestries, inputs.options, inputs.seed
    )
    chains = samples.chains

    lowest_dics = [_lowest_dic(chains_at_k) for chains_at_k in chains.partition_by("k")]
    columns = {name: np.array([row[name] for row in lowest_dics]) for name in DIC_COLUMNS}
    best_mode = chains.filter("in_best_mode")
    ln_pd = means(by_k(best_mode, "ln_pd", ks))
    ln_pd_of_chains = by_k(chains, "ln_pd", ks)
    mean = means(ln_pd_of_chains)
    sd = deviations(ln_pd_of_chains)
    differences = second_difference(ks, mean)
    r_hat = samples.posterior.filter(parameter="log_likelihood")["r_hat"].to_numpy()
    columns |= {
        "ln_pd": ln_pd,
        "ln_pd_mean": mean,
        "ln_pd_sd": sd,
        "delta_k_ln_pd": differences / np.where(sd > 0, sd, math.nan),
        "r_hat": r_hat,
    }

    if inputs.options.frequencies == "correlated":
        errors = np.array([math.hypot(*each) / len(each) for each in by_k(best_mode, "ln_pd_se", ks)])
        by_ln_pd = choose_on_plateau(ks, ln_pd, errors, columns["occupied_clusters"].tolist())
    else:
        by_ln_pd = Choice(k_with_least(ks, -ln_pd), HIGHEST_LN_PD)
    choices = {
        "dic": choose_by_dic(pl.DataFrame({"k": ks, **columns})),
        "ln_pd": by_ln_pd,
        "delta_k_ln_pd": _choose_by_delta_k(chains, ks, differences, sd),
    }
    caveat = _convergence_caveat(chains, ks, r_hat) + inputs.copies_note
    for name, choice in choices.items():
        if choice.k:
            choices[name] = Choice(choice.k, choice.note + caveat)
    tables = {name: table for name in TABLES if (table := getattr(samples, name)) is not None}
    return Findings(choices, tables, columns)


def _lowest_dic(chains: pl.DataFrame) -> dict[str, Any]:
    """The row of the chain with the lowest DIC among those of one K, and whether any `emptied` a cluster."""
    long_enough = chains.filter(MAX_LENGTH_RATIO * pl.col("sweeps") >= pl.col("sweeps").max())
    row = long_enough.sort("dic").row(0, named=True)
    # A chain's own standard error misses the states that it never reached, so its error is taken to be at
    # least its lead over the next chain.
    dics = sorted(chains["dic"])
    runner_up = dics[1] if len(dics) > 1 else dics[0]
    error = max(row["dic_se"], runner_up - row["dic"])
    emptied = (chains["occupied_clusters"] < chains["k"]).any()
    return row | {"dic_se": error, "emptied": emptied}


def choose_by_dic(table: pl.DataFrame) -> Choice:
    ks = table["k"].to_list()
    dic, errors = table["dic"].to_numpy(), table["dic_se"].to_numpy()
    best = int(np.argmin(dic + errors))
    tie = EMPTIED_TIE if table["emptied"][best] else NEAR_TIE
    margins = np.full(len(ks), tie + errors[best])
    smaller = _smaller_k(
        "DIC is lowest", ks, best, dic - dic[best], margins, table["occupied_clusters"][best]
    )
    return smaller or Choice(ks[best], "The lowest DIC.")


def choose_on_plateau(ks: list[int], ln_pd: Floats, errors: Floats, occupied: list[int]) -> Choice:
    """In the F model an empty cluster is a copy of the ancestor, and costs nothing.

    So ln P(D) is level from the right K on, and is highest wherever the Monte Carlo `errors` put it.
    """
    best = int(np.argmax(ln_pd))
    margins = LN_PD_TIE + LN_PD_ERRORS * np.hypot(errors, errors[best])
    smaller = _smaller_k("ln P(D) is highest", ks, best, ln_pd[best] - ln_pd, margins, occupied[best])
    return smaller or Choice(ks[best], HIGHEST_LN_PD)


def _smaller_k(
    is_best: str, ks: list[int], best: int, gaps: Floats, margins: Floats, n_occupied: int
) -> Choice | None:
    """The smallest K below `ks[best]` that ties with it, or that has as many clusters as it occupies."""
    where = f"{is_best} at K = {ks[best]}"
    for k, gap, margin in zip(ks[:best], gaps, margins, strict=False):
        if gap <= margin:
            return Choice(k, f"{where}, but only by {gap:.1f}, where up to {margin:.1f} is a tie.")
        if k == n_occupied:
            return Choice(k, f"{where}, by {gap:.1f}, but with only {counted(k, 'cluster')} occupied.")
    return None


def _choose_by_delta_k(chains: pl.DataFrame, ks: list[int], differences: Floats, sd: Floats) -> Choice:
    # Chains that agree differ only by Monte Carlo error, which grows with K and would favour a small one.
    monte_carlo_errors = means(by_k(chains, "ln_pd_se", ks))
    min_sd = max(monte_carlo_errors.max(), 1e-9)
    k = k_with_least(ks, -differences / np.maximum(sd, min_sd))
    if k is None:
        note = "Needs three consecutive values of K and two or more chains."
    else:
        note = f"The largest second difference of ln P(D), over the chains' SD floored at {min_sd:.3g}."
    return Choice(k, f"{note} {ENDS}")


def _convergence_caveat(chains: pl.DataFrame, ks: list[int], r_hat: Floats) -> str:
    caveat = ""
    capped = chains.filter(~pl.col("converged"))["k"].unique().sort().to_list()
    if capped:
        caveat += f" Chains at K = {listing(capped)} stopped at their cap, short of the precision asked for."
    disagreeing = np.compress(r_hat > MAX_R_HAT, ks).tolist()
    if disagreeing:
        caveat += f" Chains at K = {listing(disagreeing)} disagree (R-hat above {MAX_R_HAT})."
    return caveat


CRITERION = GenotypeCriterion(
    names={
        "dic": Name("DIC", "the deviance information criterion", citation="dic"),
        "ln_pd": Name("STRUCTURE's ln P(D)", "ln P(D)", citation="structure"),
        "delta_k_ln_pd": Name("ΔK of ln P(D)"),
    },
    measure=measure,
    cost="costly",
    options=GIBBS_OPTIONS,
    tables=TABLES[:3],
)
