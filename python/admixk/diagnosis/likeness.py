"""How alike the individuals are, which is what the tests behind the verdict read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from admixk import _core, spectrum
from admixk.arrays import Floats, Indices
from admixk.geography import group_points
from admixk.markers import Markers

MOST_AXES = 20
# With more axes than this, allowing for clumps as well would leave nothing to test.
MOST_CLUMPED_AXES = 6


@dataclass(frozen=True)
class Likeness:
    """Attributes:
    gram: The covariance of standardised calls between individuals.
    scores: Their positions on the axes of ancestry, with the noise's variance taken off each axis.
    vectors: Those axes, and any others that stand out, such as those of relatives.
    strength: The first axis's signal, as a multiple of the least that can be detected.
    """

    gram: Floats
    scores: Floats
    vectors: Floats
    strength: float

    @staticmethod
    def of(markers: Markers, readings: list[str | None], fewest_axes: int) -> "Likeness":
        """`readings` are those of `spectrum.analyse`. The first axes stand in for too few sources."""
        calls = markers.calls
        rates = calls.individual_totals(markers.threads)[:, 0] / calls.n_loci
        rates = np.maximum(rates / rates.mean(), 0.2)
        gram, n = calls.gram(markers.threads) / np.outer(rates, rates), len(rates)
        strong = [reading for reading in readings[:MOST_AXES] if reading != spectrum.WEAK]
        sources = [axis for axis, reading in enumerate(strong) if reading == spectrum.SOURCE]
        sources = (
            list(range(min(fewest_axes, n // 2))) if len(sources) < fewest_axes and not sources else sources
        )
        n_strong = max(len(strong), len(sources))
        eigenvalues, vectors = _core.eigenpairs(gram, n_strong)
        values = np.array(eigenvalues)
        noise = max(values[n_strong:].sum() / max(n - 1 - n_strong, 1), 1e-12 * values[0])
        signals = np.maximum(values[sources] - noise, 1e-9 * noise)
        threshold = noise * np.sqrt(n / (calls.n_alleles() - 1).sum())
        return Likeness(
            gram, vectors[:, sources] * np.sqrt(signals), vectors, signals.max(initial=0) / threshold
        )

    @property
    def n(self) -> int:
        return len(self.gram)

    @property
    def n_axes(self) -> int:
        return int(self.scores.shape[1])

    def take(self, rows: Indices) -> "Likeness":
        return replace(
            self, gram=self.gram[np.ix_(rows, rows)], scores=self.scores[rows], vectors=self.vectors[rows]
        )

    def clumps(self, most: int) -> Indices:
        return group_points(self.scores, most) if self.n_axes else np.zeros(self.n, np.intp)

    @cached_property
    def explained(self) -> Floats:
        """The patterns that discrete sources and their mixtures would account for, as columns."""
        clumps = indicators(self.clumps(self.n_axes + 1 if self.n_axes <= MOST_CLUMPED_AXES else 1))
        return np.hstack([clumps, self.vectors])

    def residual(self, patterns: Floats) -> tuple[Floats, Floats]:
        """The covariance that the patterns leave, less each individual's own noise, and that noise.

        Fitting patterns makes residuals negatively correlated, by -1 / (n - 1) within a group of n.
        Taking the noise off first removes that bias (van Waaij et al. 2023).
        """
        from scipy.linalg import orth

        basis, noise = orth(patterns, rcond=1e-6), np.zeros(self.n)
        kept = np.maximum(1 - np.square(basis).sum(axis=1), 0.3) ** 2
        residual = project_out(self.gram, basis)
        for _ in range(2):
            noise += residual.diagonal() / kept
            residual = project_out(self.gram - np.diag(noise), basis)
        np.fill_diagonal(residual, 0)
        return residual, np.maximum(noise, max(0.2 * float(np.median(noise)), 1e-12))

    def autocorrelation(self, patterns: Floats, distances: Floats) -> float:
        """How many standard errors more alike near individuals are than the patterns explain."""
        from scipy.linalg import orth

        residual, noise = self.residual(patterns)
        scales = np.sqrt(np.outer(noise, noise))
        correlations = residual / scales
        spread, near = correlations.std(), nearest(distances, self.n // 6)
        weights = project_out(near + near.T, orth(patterns, rcond=1e-6)) * scales
        np.fill_diagonal(weights, 0)
        error = spread * np.sqrt(2 * np.square(weights).sum())
        # Clipping keeps a few relatives from passing for a gradient.
        return (
            float((weights * correlations.clip(-4 * spread, 4 * spread)).sum() / error)
            if error > 1e-9 * scales.mean()
            else 0.0
        )


def indicators(labels: Indices) -> Floats:
    result: Floats = np.eye(labels.max() + 1)[labels]
    return result


def project_out(matrix: Floats, basis: Floats) -> Floats:
    half = matrix - basis @ (basis.T @ matrix)
    return half - (half @ basis) @ basis.T


def nearest(distances: Floats, count: int) -> Floats:
    """Rows that average each individual's nearest others, ties included."""
    others = distances + np.diag(np.full(len(distances), np.inf))
    is_near = others <= np.partition(others, count, axis=1)[:, count, None]
    weights: Floats = is_near / is_near.sum(axis=1, keepdims=True)
    return weights
