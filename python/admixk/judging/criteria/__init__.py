"""The criteria for K: their list, which of them a sweep runs, and the tables of their findings.

docs/extending/criterion.md adds one.
"""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arguments import one_of
from admixk.errors import AdmixkError, Stopped
from admixk.judging.criteria import gibbs
from admixk.judging.criteria.counts import EIGEN
from admixk.judging.criteria.criterion import (
    SCORES,
    Choice,
    Evidence,
    Findings,
    GenotypeCriterion,
    Inputs,
    RunsCriterion,
)

# The files of this folder that declare criteria. `result.choices` has those that need only the runs first,
# and is otherwise in this order.
FILES = [
    "likelihood",
    "counts",
    "gibbs",
    "partitions",
]

_DECLARED = [value for file in FILES for value in vars(import_module(f"{__name__}.{file}")).values()]
FROM_RUNS = [criterion for criterion in _DECLARED if isinstance(criterion, RunsCriterion)]
FROM_GENOTYPES = [criterion for criterion in _DECLARED if isinstance(criterion, GenotypeCriterion)]
NAMES = {key: name for criterion in FROM_RUNS + FROM_GENOTYPES for key, name in criterion.names.items()}

CHOICES = {"criterion": pl.String, "k": pl.Int64, "note": pl.String}


def select(criteria: str | Iterable[str] | None, n_ks: int, samples: bool = False) -> list[GenotypeCriterion]:
    """The criteria that a sweep must measure, besides those that need only its runs.

    Args:
        criteria: Those that the user asked for.
        n_ks: How many values of K are fitted. With one there is nothing to choose, so only the principal
            components come unasked.
        samples: Whether the Gibbs sampler must run, whatever the criteria.
    """
    asked = _parse(criteria)
    if samples:
        asked.update(gibbs.CRITERION.names)
    asked.update(EIGEN.names)

    selected = []
    for criterion in FROM_GENOTYPES:
        is_asked = "all" in asked or not asked.isdisjoint(criterion.names)
        is_default = criterion.cost == "cheap" and n_ks > 1
        if is_asked or is_default:
            selected.append(criterion)
    return selected


def measure(criterion: GenotypeCriterion, inputs: Inputs) -> Findings:
    """If the criterion refuses the data, it makes no choice, its note says why, and the sweep goes on."""
    try:
        return criterion.measure(inputs)
    except AdmixkError as error:
        if isinstance(error, Stopped) or inputs.runner.progress.is_cancelled:
            raise
        refusal = Choice(None, f"It cannot be used: {error}")
        return Findings(dict.fromkeys(criterion.names, refusal))


def evaluate(evidence: Evidence, findings: Iterable[Findings] = ()) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables of criteria and of choices, from the runs and from whatever else was measured."""
    from_runs = [criterion.assess(evidence) for criterion in FROM_RUNS]
    columns = {"k": np.array(evidence.ks)}
    choices: dict[str, Choice] = {}
    for found in (*from_runs, *findings):
        columns |= found.columns
        choices |= found.choices

    all_converged = evidence.runs["converged"].all() and evidence.folds["converged"].all()
    rows = []
    for name, (k, note) in choices.items():
        # The principal components do not depend on the runs.
        if k and not all_converged and name not in EIGEN.names:
            note += " Some runs stopped at their cap, unconverged."
        rows.append((name, k, note))

    criteria = pl.DataFrame([_series(name, values) for name, values in columns.items()])
    return criteria, pl.DataFrame(rows, CHOICES, orient="row")


def label(key: str) -> str:
    """What the field calls a row of `result.choices`. A key that is not registered is its own label."""
    named = NAMES.get(key) or SCORES.get(key)
    return named.label if named else key


def costly_names() -> list[str]:
    """Those of the criteria that run only on request."""
    return [name for criterion in FROM_GENOTYPES if criterion.cost == "costly" for name in criterion.names]


def options_of(names: set[str]) -> set[str]:
    """The fields of `Options` that the criteria of these names read."""
    named = [criterion for criterion in FROM_GENOTYPES if not names.isdisjoint(criterion.names)]
    return {option for criterion in named for option in criterion.options}


def _parse(criteria: str | Iterable[str] | None) -> set[str]:
    if isinstance(criteria, str):
        criteria = criteria.replace(",", " ").split()
    if not isinstance(criteria, Iterable | None):
        raise AdmixkError(f'criteria must be a list of names, or "all"; not {criteria!r}.')
    keys = [str(name).lower().replace("-", "_") for name in criteria or ()]
    return {one_of("A criterion", key, [*NAMES, "all"]) for key in keys}


def _series(name: str, values: NDArray[Any]) -> pl.Series:
    if values.dtype == object:
        return pl.Series(name, values.tolist(), pl.String)
    return pl.Series(name, values, nan_to_null=True)
