"""The criteria that count what a sweep has found already: components, mixtures, and populations' clusters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from admixk.arrays import Floats, Indices
from admixk.errors import counted
from admixk.judging.answer.levels import MAX_FREQUENCIES, best_k
from admixk.judging.criteria.criterion import Choice, Findings, GenotypeCriterion, Inputs, Name
from admixk.models.pca.axes import count_to_last

# The column of each of Puechmaille's estimators, and its name in the paper.
ESTIMATORS = {"med_med_k": "MedMedK", "med_mea_k": "MedMeaK", "max_med_k": "MaxMedK", "max_mea_k": "MaxMeaK"}


def count_significant(axes: pl.DataFrame, level: float) -> int:
    """The components before the first that fails the test.

    Later components inflate the noise of an earlier one, so a failure is forgiven before one that passes and
    also holds at held-out loci.
    """
    passes = axes["p_value"].to_numpy() < level
    passes[: count_to_last(passes & axes["stands_clear"].to_numpy())] = True
    return len(passes) if passes.all() else int(passes.argmin())


def eigen(inputs: Inputs) -> Findings:
    """One more cluster than there are significant principal components (Patterson, Price & Reich 2006).

    `eigen` counts by the Tracy-Widom test alone, and `axes` by the answer's test at held-out loci.
    """
    pca = inputs.assessment.spectrum
    tables = {"weighted_axes": pca.axes}
    if pca.axes.is_empty():
        no_choice = Choice(None, "Too few individuals or varying loci for a test.")
        return Findings({"eigen": no_choice, "axes": no_choice}, tables)

    level = inputs.options.level
    n_significant = count_significant(pca.axes, level)
    last = f"Axis {n_significant} is the last" if n_significant else "There is no"
    sentences = [f"{last} weighted axis that is significant by Tracy-Widom at {level:g}."]
    if n_significant == len(pca.axes):
        sentences.append("That is all that could be tested, so K may be larger.")

    n_clear = int(pca.axes["stands_clear"].sum())
    clear_note = f"{counted(n_clear, 'weighted axis', 'weighted axes')} stood clear of noise."
    choices = {
        "eigen": Choice(n_significant + 1, " ".join(sentences + pca.notes)),
        "axes": Choice(n_clear + 1, clear_note),
    }
    return Findings(choices, tables)


EIGEN = GenotypeCriterion(
    names={
        "eigen": Name("Tracy-Widom", "Tracy-Widom tests at the {level:g} level", citation="eigen"),
        "axes": Name("weighted axes"),
    },
    measure=eigen,
    cost="cheap",
    options=("level",),
    tables=("weighted_axes",),
)


def marginal_likelihood(inputs: Inputs) -> Findings:
    """That of a mixture without admixture. The answer computes it where loci are few."""
    mixtures = inputs.assessment.mixtures
    scores = np.array([mixtures[k].score if k in mixtures else np.nan for k in inputs.ancestries])
    choice = Choice(
        None, f"It is computed only for calls with {MAX_FREQUENCIES} free allele frequencies or fewer."
    )
    if mixtures:
        choice = Choice(
            best_k(mixtures), "The marginal likelihood's first peak, with correlated frequencies."
        )
    return Findings({"evidence": choice}, columns={"log_evidence": scores})


MARGINAL_LIKELIHOOD = GenotypeCriterion(
    names={"evidence": Name("marginal likelihood")}, measure=marginal_likelihood, cost="cheap"
)


def puechmaille(inputs: Inputs) -> Findings:
    """The estimators of Puechmaille (2016): a cluster counts only if a sampled population belongs to it.

    A population belongs to a cluster if its members' median (Med) or mean (Mea) ancestry there passes a
    threshold. Each start so gives a count of clusters, of which an estimator takes the median (Med) or the
    maximum (Max). MedMedK is the choice.
    """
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


PUECHMAILLE = GenotypeCriterion(
    names={
        "puechmaille": Name(
            "Puechmaille", "Puechmaille's estimators at a threshold of {threshold:g}", citation="puechmaille"
        )
    },
    measure=puechmaille,
    cost="cheap",
    options=("threshold",),
)
