"""The estimators of Puechmaille (2016): a cluster counts only if a sampled population belongs to it.

A population belongs to a cluster if its members' median (Med) or mean (Mea) ancestry there passes a
threshold. Each start so gives a count of clusters, of which an estimator takes the median (Med) or the
maximum (Max). MedMedK is the choice.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from admixk.arrays import Floats, Indices
from admixk.judging.criteria.criterion import Choice, Findings, GenotypeCriterion, Inputs, Name

# Each estimator's column, and its name in the paper.
ESTIMATORS = {"med_med_k": "MedMedK", "med_mea_k": "MedMeaK", "max_med_k": "MaxMedK", "max_mea_k": "MaxMeaK"}


def measure(inputs: Inputs) -> Findings:
    populations = _populations(inputs)
    if len(populations) < 2:
        return Findings({"puechmaille": Choice(None, "Needs two or more populations in the sample sheet.")})

    rows = []
    for starts in inputs.ancestries.values():
        q = np.stack(starts)
        by_median = _count_clusters(q, populations, np.median, inputs.options.threshold)
        by_mean = _count_clusters(q, populations, np.mean, inputs.options.threshold)
        rows.append([np.median(by_median), np.median(by_mean), by_median.max(), by_mean.max()])
    columns = dict(zip(ESTIMATORS, np.transpose(rows), strict=True))

    estimates = {name: columns[column].max() for column, name in ESTIMATORS.items()}
    note = ", ".join(f"{name} {value:g}" for name, value in estimates.items())
    k = int(estimates["MedMedK"]) or None
    return Findings({"puechmaille": Choice(k, f"{note}.")}, columns=columns)


def _populations(inputs: Inputs) -> list[Indices]:
    """The rows of each population's members that have calls."""
    individuals = inputs.g.individuals
    if "population" not in individuals:
        return []
    numbered = individuals.select("population", row=pl.int_range(pl.len()))
    known = numbered.filter(inputs.called).drop_nulls()
    return [rows.to_numpy() for rows in known.group_by("population").agg("row")["row"]]


def _count_clusters(
    q: Floats, populations: list[Indices], average: Callable[..., Any], threshold: float
) -> Indices:
    """For each start, the clusters to which some population belongs. `q` is starts x individuals x K."""
    ancestries = [average(q[:, members], axis=1) for members in populations]
    has_population = np.max(ancestries, axis=0) > threshold
    counts: Indices = has_population.sum(axis=1)
    return counts


CRITERION = GenotypeCriterion(
    names={
        "puechmaille": Name(
            "Puechmaille", "Puechmaille's estimators at a threshold of {threshold:g}", citation="puechmaille"
        )
    },
    measure=measure,
    cost="cheap",
    options=("threshold",),
)
