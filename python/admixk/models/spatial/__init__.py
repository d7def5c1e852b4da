"""Models of covariance in space, which can represent a gradient as well as clusters.

Here is what conStruct and SpaceMix share: pooled samples, their covariance and its Wishart likelihood. Both
are fitted over `theta`, a flat vector of logarithms and logits in which no parameter has bounds.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats, Indices
from admixk.data.low_depth import independent_copies, note_one_copy
from admixk.data.markers import Markers
from admixk.errors import AdmixkError
from admixk.geo.coordinates import Coordinates
from admixk.geo.sites import group_points
from admixk.models.pca.axes import N_AXES
from admixk.notes import Note

# From theta to the log posterior and its gradient.
Objective = Callable[[Floats], tuple[float, Floats]]

# The cap on a fit's iterations, which bounds its time. Three or more layers can reach it.
MAX_ITERATIONS = 300
# Theta stays within this of zero. Beyond it a covariance can overflow or become singular. With SciPy's
# own `bounds`, SpaceMix ended 44 units of log-likelihood lower on a real data set.
BOUND = 12.0
# A fit ends when a step gains less than this, or no slope is steeper than the next. Both are divided by the
# number of loci, as the objective is. They are far below what tells two models apart.
MIN_GAIN = 2e-4
MIN_SLOPE = 1e-2
# The loss of a covariance that is not positive definite. L-BFGS cannot take an infinite one.
WORST_LOSS = 1e10

# The next three bound time and memory. Pooling compares all pairs of individuals.
MAX_INDIVIDUALS = 2000
MAX_LOCI = 20_000
MAX_SAMPLES = 1000
# Two samples are only one distance apart, which cannot show how covariance decays with distance.
MIN_SAMPLES = 3


@dataclass(frozen=True)
class Pools:
    """The allele frequencies of samples of individuals.

    Attributes:
        frequencies: Samples x alleles, for all alleles but each locus's first, in order of position. NaN
            where a sample has no calls.
        copies: Each sample's mean number of called allele copies at a locus.
        members: A row per pooled individual: its id and its `sample`, from 1.
        coordinates: Each sample's centre, if the individuals have coordinates.
    """

    frequencies: Floats
    copies: Floats
    members: pl.DataFrame
    coordinates: Coordinates | None
    notes: list[Note]

    @property
    def n_samples(self) -> int:
        return len(self.copies)

    @staticmethod
    def of_markers(
        markers: Markers,
        individuals: pl.DataFrame,
        coordinates: Coordinates | None,
        max_samples: int,
        notes: list[Note],
    ) -> "Pools":
        """`individuals` and `coordinates` are those of all the data, of which `markers` has some rows."""
        calls = independent_copies(markers.calls, markers.threads)
        if calls.n_loci == 0:
            raise AdmixkError("No locus varies, so there is no covariance to model.")
        individuals = individuals[markers.rows]
        if coordinates:
            coordinates = coordinates.take(markers.rows)
        labels = _assign_samples(markers, individuals, coordinates, max_samples)
        n_samples = int(labels.max()) + 1
        if n_samples < MIN_SAMPLES:
            who = "individuals from three or more places" if coordinates else "three individuals that differ"
            raise AdmixkError(f"A model of covariance needs {who}.")
        if n_samples < len(labels):
            notes = [*notes, Note("pooled", f"It pooled the individuals into {n_samples} samples.")]
        if markers.calls.has_likelihoods:
            notes = [*notes, note_one_copy("A spatial model")]
        frequencies, copies = _core.pool(calls, labels.tolist(), markers.threads)
        members = individuals.select("individual", sample=pl.Series(labels + 1, dtype=pl.Int64))
        centres = coordinates.centres(labels) if coordinates else None
        return Pools(frequencies, copies, members, centres, notes)

    def table(self) -> pl.DataFrame:
        """A row per sample: its number, its size and any coordinates."""
        sizes = np.bincount(self.members["sample"])[1:]
        columns = {"sample": np.arange(1, len(sizes) + 1), "individuals": sizes}
        if self.coordinates:
            columns.update(zip(self.coordinates.names, self.coordinates.points.T, strict=True))
        return pl.DataFrame(columns)


def _assign_samples(
    markers: Markers, individuals: pl.DataFrame, coordinates: Coordinates | None, max_samples: int
) -> Indices:
    """Each individual's sample, from 0: by its coordinates, or else its population, or else its genotypes."""
    if coordinates:
        return group_points(coordinates.cartesian(), max_samples)
    if "population" in individuals:
        populations = individuals["population"]
        if not populations.has_nulls() and MIN_SAMPLES <= populations.n_unique() <= max_samples:
            return np.unique(populations.to_numpy(), return_inverse=True)[1]
    return group_points(markers.scores(N_AXES), max_samples)


def covariance(centred: Floats) -> Floats:
    """Between the rows of samples x loci, over the loci at which both samples have calls."""
    is_known = np.isfinite(centred).astype(np.float64)
    values = np.nan_to_num(centred)
    n_shared = np.maximum(is_known @ is_known.T, 1)
    result: Floats = values @ values.T / n_shared
    return result


def log_likelihood(model: Floats, observed: Floats, n_loci: int) -> tuple[float, Floats]:
    """The Wishart log-likelihood without its constant, and its derivative in the model's covariance.

    For a model V and an observed covariance S at L loci, it is -(L / 2) (ln det V + tr(V^-1 S)).
    """
    from scipy.linalg import lapack

    cholesky, failed = lapack.dpotrf(model, lower=True)
    if failed:
        return -np.inf, np.zeros_like(model)
    inverse_cholesky = lapack.dtrtri(cholesky, lower=True)[0]
    inverse = inverse_cholesky.T @ inverse_cholesky
    log_determinant = 2 * np.log(cholesky.diagonal()).sum()
    value = -n_loci / 2 * (log_determinant + np.vdot(inverse, observed))
    derivative = n_loci / 2 * (inverse @ observed @ inverse - inverse)
    return float(value), derivative


def maximise(objective: Objective, starts: Iterable[Floats], n_loci: int) -> Floats:
    """The best theta that L-BFGS reaches from any of the starts."""
    from scipy.optimize import minimize

    def loss(theta: Floats) -> tuple[float, Floats]:
        """Per locus, so that one tolerance suits any number of them. Beyond the bounds it rises again."""
        bounded = theta.clip(-BOUND, BOUND)
        overshoot = theta - bounded
        value, gradient = objective(bounded)
        if not np.isfinite(value):
            return WORST_LOSS, overshoot
        slope = np.where(overshoot == 0, -gradient / n_loci, 2 * overshoot)
        return -value / n_loci + overshoot @ overshoot, slope

    options = {"maxiter": MAX_ITERATIONS, "ftol": MIN_GAIN / n_loci, "gtol": MIN_SLOPE / n_loci}
    fits = [
        minimize(loss, start, jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
        for start in starts
    ]
    best = min(fits, key=lambda fit: fit.fun)
    theta: Floats = best.x.clip(-BOUND, BOUND)
    return theta


def logistic(x: Floats) -> Floats:
    result: Floats = 1 / (1 + np.exp(-x))
    return result
