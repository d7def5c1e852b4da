"""How a criterion declares itself, what it is given, and what it returns.

Values for each K are held as arrays, with NaN for no value. They are so few that a data frame's overhead
would outweigh the fits of a small sweep.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes
from admixk.data.low_depth import note_one_copy
from admixk.data.markers import Markers
from admixk.models.options import Options
from admixk.work import Runner

if TYPE_CHECKING:
    from admixk.judging.assessment import Assessment

# Two runs have reached one optimum if their log-likelihoods differ by less than this many times the
# optimiser's tolerance. A run ends when one step gains little, a few steps short of its optimum.
TOLERANCES_PER_OPTIMUM = 10
# So have two that differ by less than this. A likelihood ratio of 1.1 is no evidence.
MIN_RESOLUTION = 0.1


@dataclass(frozen=True)
class Evidence:
    """What a `RunsCriterion` is given. The sizes leave out individuals and loci without calls.

    Attributes:
        runs: `result.runs`, with a row for each start.
        folds: `result.folds`, with a row for each cross-validation fold at each K.
        n_free_frequencies: The sum over loci of one less than the number of alleles.
        n_genotypes: Those that are called.
        tolerance: The optimiser's, in units of log-likelihood.
        optimism: For each K, its first fold's error on hidden calls less that on fitted ones, in each of
            a few parts of the loci.
    """

    runs: pl.DataFrame
    folds: pl.DataFrame
    n_individuals: int
    n_free_frequencies: int
    n_genotypes: int
    tolerance: float
    optimism: dict[int, Floats] = field(default_factory=dict)

    @property
    def resolution(self) -> float:
        """Log-likelihoods closer than this are one optimum, as far as the optimiser can tell."""
        return max(TOLERANCES_PER_OPTIMUM * self.tolerance, MIN_RESOLUTION)

    @cached_property
    def ks(self) -> list[int]:
        return sorted(set(self.runs["k"]))

    def of_starts(self, column: str) -> list[NDArray[Any]]:
        """For each K, its starts' values in a column of `runs`."""
        return by_k(self.runs, column, self.ks)

    def of_folds(self, column: str) -> list[NDArray[Any]]:
        """For each K, its folds' values in a column of `folds`."""
        return by_k(self.folds, column, self.ks)

    def best(self, column: str) -> Floats:
        """For each K, the highest value among its starts."""
        return np.array([values.max() for values in self.of_starts(column)])


@dataclass(frozen=True)
class Inputs:
    """What a `GenotypeCriterion` is given.

    Attributes:
        g: The individuals and loci that were fitted.
        called: Which of those individuals have calls.
        assessment: The screen and the answer. Its rows and loci count among all the sweep's genotypes,
            with those that were set aside.
        ancestries: For each K, every start's Q, the best first.
    """

    g: Genotypes
    called: NDArray[np.bool_]
    assessment: "Assessment"
    ancestries: dict[int, list[Floats]]
    options: Options
    seed: int
    runner: Runner

    @cached_property
    def markers(self) -> Markers:
        """The individuals with calls, at the loci that vary."""
        return Markers.of(self.g, self.called, self.runner.threads)

    @property
    def copies_note(self) -> str:
        return f" {note_one_copy().text}" if self.g.has_likelihoods else ""


class Choice(NamedTuple):
    """A criterion's K, or None if it cannot say, and why."""

    k: int | None
    note: str


@dataclass(frozen=True)
class Findings:
    """What a criterion found.

    Attributes:
        choices: A choice for each of the criterion's names.
        tables: Additions to `result.tables`.
        columns: Additions to `result.criteria`, each with a value for every K, and NaN for none.
    """

    choices: dict[str, Choice]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)


class Name(NamedTuple):
    """What one row of `result.choices` is called.

    Attributes:
        label: The field's term, for the terminal, the report and the figures.
        in_methods: What follows "We compared that K with the choices of" in the report's methods. It may
            name options in braces. With None, the paragraph leaves the criterion out.
        citation: The key of its paper among the report's `REFERENCES`.
    """

    label: str
    in_methods: str | None = None
    citation: str | None = None


class RunsCriterion(NamedTuple):
    """A criterion that needs only the scores of the runs. That costs nothing, so every sweep has it."""

    names: dict[str, Name]
    assess: Callable[[Evidence], Findings]


class GenotypeCriterion(NamedTuple):
    """A criterion that needs the genotypes or the fitted ancestry.

    Attributes:
        cost: A cheap one runs in every sweep of two or more K, and a costly one only on request.
        options: The fields of `Options` that it reads.
        tables: The names of the tables that it makes.
    """

    names: dict[str, Name]
    measure: Callable[[Inputs], Findings]
    cost: Literal["cheap", "costly"]
    options: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()


def by_k(rows: pl.DataFrame, column: str, ks: list[int]) -> list[NDArray[Any]]:
    k_of_row = rows["k"].to_numpy()
    values = rows[column].to_numpy()
    return [values[k_of_row == k] for k in ks]


def means(groups: list[Floats]) -> Floats:
    """The mean of each group, ignoring NaN."""
    known = [values[~np.isnan(values)] for values in groups]
    return np.array([values.mean() if len(values) else math.nan for values in known])


def deviations(groups: list[Floats], of_mean: bool = False) -> Floats:
    """The sample standard deviation of each group, or the standard error of its mean, ignoring NaN."""
    known = [values[~np.isnan(values)] for values in groups]
    sds = np.array([values.std(ddof=1) if len(values) > 1 else math.nan for values in known])
    return sds / np.array([len(values) ** 0.5 for values in known]) if of_mean else sds


def at_offset(ks: list[int], values: Floats, offset: int) -> Floats:
    """The value at K + offset, or NaN where that K was not fitted."""
    known = dict(zip(ks, values, strict=True))
    return np.array([known.get(k + offset, math.nan) for k in ks])


def k_with_least(ks: list[int], scores: Floats) -> int | None:
    """The K with the least score, the smallest on a tie, or None if there are no scores."""
    return None if np.isnan(scores).all() else ks[np.nanargmin(scores)]


class Score(NamedTuple):
    """A criterion that another program computes itself. Its key in `SCORES` names its columns and its row.

    Attributes:
        label: The field's term.
        best: Whether the "highest" or the "lowest" value is best.
        of_runs: Whether a K has the "mean" of its runs' values, or the "best" of them.
        number_format: How tables print it.
    """

    label: str
    best: str
    of_runs: str
    number_format: str


SCORES = {
    # fastStructure's value is a lower bound, so that of the best run is the closest.
    "marginal_likelihood": Score("marginal likelihood", "highest", "best", ".6f"),
    "cross_entropy": Score("cross-entropy", "lowest", "mean", ".5f"),
    "dic": Score("DIC", "lowest", "mean", ".1f"),
}


def least_sd(program: str) -> float:
    """Runs agree if their log-likelihoods have a smaller SD than this, and ΔK then has no value."""
    # STRUCTURE's chains always differ by chance, so they agree only if it printed the same value for each.
    return 1e-6 if program == "STRUCTURE" else MIN_RESOLUTION
