"""A smoother that takes its strength from the data.

An axis of ancestry is modelled as a smooth field, plus each individual's own departure from it, plus noise
of a known variance. The first two variances, and how smooth the field is, maximise the marginal likelihood.
The smoothed axis is then the posterior mean. So clear genotypes, and structure that ignores geography, are
left as they are.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from admixk.arrays import Floats
from admixk.geo.sites import Sites

# The field is built on evenly spread sites: one for this many individuals, within the bounds that follow.
# In simulations, more did not lower the error.
INDIVIDUALS_PER_KNOT = 5
MIN_KNOTS = 24
MAX_KNOTS = 128
# The field's covariance is exp(-distance / range), with the range this share of the largest distance.
RANGE_SHARE = 0.5
# The candidates. The covariance's eigenvalues are raised to a power, which is higher for a smoother field.
POWERS = np.array([0.75, 1, 1.5, 2])
# The variance of the broadest pattern, over that of an individual's departure and noise.
RATIOS = np.geomspace(0.1, 1e6, 36)
# The least share of an individual's departure that is kept, so that the axes stay linearly independent.
MIN_GAIN = 1e-3
# A resident passes for a migrant with a chance under e to minus this, by Laurent and Massart's bound.
MIGRANT_RARITY = 4


class Smoothed(NamedTuple):
    """Smoothed axes, and for each:

    Attributes:
        freedom: Its effective number of parameters, which is the trace of its smoother.
        evidence: The log of its marginal likelihood over that of pure noise.
        variance: That of an individual about the field, with its noise.
    """

    axes: Floats
    freedom: Floats
    evidence: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Smoother:
    """The patterns of a field, and the candidates for their variances.

    Attributes:
        patterns: Individuals x patterns, orthonormal and centred, the broadest first.
        precisions: Candidates x patterns: one over the variance, relative to that of what no pattern holds.
    """

    sites: Sites
    patterns: Floats
    precisions: Floats
    log_determinants: Floats

    @staticmethod
    def of(sites: Sites) -> "Smoother":
        sizes = sites.sizes
        n_knots = min(max(len(sites.placed) // INDIVIDUALS_PER_KNOT, MIN_KNOTS), MAX_KNOTS)
        knots, _ = sites.spread_out(n_knots)
        distances = sites.distances(sites.points[knots])
        covariances = np.exp(-distances / (RANGE_SHARE * distances.max()))
        # Nyström's approximation, which is exact if every site is a knot. The ridge is for twin sites.
        root = np.linalg.cholesky(covariances[:, knots] + 1e-8 * np.eye(len(knots)))
        features = np.linalg.inv(root) @ covariances
        features -= (features @ sizes / sizes.sum())[:, None]
        values, vectors = np.linalg.eigh(features * sizes @ features.T)
        kept = np.flatnonzero(values > 1e-9 * values[-1])[::-1]
        patterns = features.T @ (vectors[:, kept] / np.sqrt(values[kept]))
        shapes = (values[kept] / values[-1]) ** POWERS[:, None]
        variances = 1 + np.multiply.outer(RATIOS, shapes).reshape(-1, len(kept))
        return Smoother(sites, patterns[sites.labels], 1 / variances, np.log(variances).sum(axis=1))

    def smooth(self, axes: Floats, min_gain: Floats | float = MIN_GAIN) -> Smoothed:
        """Smooth each column of individuals x axes, whose noise has variance one."""
        placed = self.sites.placed
        centre = axes[placed].mean(axis=0)
        centred = axes[placed] - centre
        n_free = len(placed) - 1
        loadings = self.patterns.T @ centred
        squares = np.square(centred).sum(axis=0)

        # Candidates x axes. The variance of an individual's departure and noise has a closed form.
        weighted = squares - (1 - self.precisions) @ loadings**2
        variances = np.maximum(weighted / n_free, 1)
        deviances = self.log_determinants[:, None] + n_free * np.log(variances) + weighted / variances
        best = deviances.argmin(axis=0)
        variance = variances[best, np.arange(len(best))]

        own_gain = np.maximum(1 - 1 / variance, min_gain)
        extra_gains = (1 - self.precisions[best].T) / variance
        # An individual without coordinates is drawn towards the mean of all, as far as its noise warrants.
        smoothed = (axes - centre) * np.maximum(1 - n_free / np.maximum(squares, n_free), MIN_GAIN)
        smoothed[placed] = own_gain * centred + self.patterns @ (extra_gains * loadings)
        freedom = own_gain * (len(axes) - 1) + extra_gains.sum(axis=0)
        evidence = (squares - deviances.min(axis=0)) / 2
        return Smoothed(smoothed - smoothed.mean(axis=0), freedom, evidence, variance)

    def smooth_residents(self, axes: Floats) -> Floats:
        """The smoothed axes, but an individual that is plainly unlike its neighbours keeps its own values."""
        smoothed = self.smooth(axes)
        moves = axes - axes.mean(axis=0) - smoothed.axes
        # For a resident this is a chi-square, with a degree of freedom for each axis.
        surprises = moves**2 @ smoothed.variance
        n_axes = axes.shape[1]
        limit = n_axes + 2 * np.sqrt(n_axes * MIGRANT_RARITY) + 2 * MIGRANT_RARITY
        is_migrant = (1 + np.tanh((surprises - limit) / 4)) / 2
        kept: Floats = smoothed.axes + is_migrant[:, None] * moves
        centred: Floats = kept - kept.mean(axis=0)
        return centred
