"""Least-squares ancestry whose smoothing is estimated from the data.

Without its bounds, alternating least squares is a power iteration for K - 1 axes of the individuals'
covariance. Here each round smooths those axes, and a simplex is fitted to them at the end.

An axis is modelled as a smooth field, plus each individual's own departure from it, plus noise of a known
variance. The first two variances, and how smooth the field is, maximise the marginal likelihood, and the
smoothed axis is the posterior mean. So clear genotypes, and structure that ignores geography, are left as
they are. The constants were tuned on the worlds of benches/tess_worlds.py, at seeds 0 to 5.
"""

from typing import NamedTuple

import numpy as np

from admixk import _core
from admixk.analyses.tess.alternating import Solution, onto_simplex
from admixk.arrays import Floats
from admixk.geo.sites import Sites

# The core multiplies this many vectors at a time, so spare axes up to a multiple of it are free.
VECTORS_AT_ONCE = 4
# An individual's axes are divided by its share of the usual number of calls, but by no less than this.
MIN_CALL_RATE = 0.1
# The rounds stop when each clear axis has turned by a squared sine of less than this.
TOLERANCE = 1e-4
# Weak axes never come to rest. So the tolerance grows each round by this share of an axis's squared error.
ERROR_SHARE = 0.02
MAX_ROUNDS = 100
# An axis that has not become clear in this many rounds is taken for noise, and is not waited for.
PATIENCE = 10
# After this many rounds, an unclear axis keeps this share of what is not smooth. Structure that ignores
# geography can then grow in it.
SPATIAL_ROUNDS = 3
SEARCH_GAIN = 0.2
# The log Bayes factor above which an axis is clear. Unstructured data seldom reach it.
MIN_EVIDENCE = 10
# The last smoothing takes the noise to be this much larger, since the axes were chosen to fit it.
NOISE_MARGIN = 1.1
# A corner moves to the mean of the individuals within about this many standard errors of it, or beyond it.
CORNER_REACH = 2
# That reach is at most this much ancestry, and the corners move this many times.
MAX_CORNER_REACH = 0.18
CORNER_ROUNDS = 5

# The field is built on evenly spread sites: one for this many individuals, within the bounds that follow.
# In simulations, more did not lower the error.
INDIVIDUALS_PER_KNOT = 5
KNOT_RANGE = (24, 128)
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


def adapt(smoother: "Smoother", data: _core.LeastSquares, k: int) -> Solution:
    """Fit K clusters. Nothing in it depends on a seed."""
    n_calls, _, diagonal = data.totals().T
    n = len(n_calls)
    if k == 1 or not diagonal.any():
        even = np.full((n, k), 1 / k)
        return Solution(even, even, 0, True, 0)
    rates = np.maximum(n_calls / n_calls.mean(), MIN_CALL_RATE)[:, None]
    variance = diagonal.mean()

    def covariance_times(vectors: Floats) -> Floats:
        # An individual's covariance with itself is mostly noise, which would pass for its own ancestry.
        product: Floats = (data.covariance_times(vectors) - diagonal[:, None] * vectors) / rates
        return product

    width = min(k + -k % VECTORS_AT_ONCE, n - 1)
    used = slice(k - 1)
    axes, probes = _first_axes(smoother, n, width)
    images, probe_images = np.hsplit(covariance_times(np.hstack([axes, probes])), [width])
    min_gains = np.full(width, MIN_GAIN)
    for rounds in range(1, MAX_ROUNDS + 1):
        # The axes are turned so that the strongest comes first.
        overlaps = axes.T @ images
        values, vectors = np.linalg.eigh((overlaps + overlaps.T) / 2)
        previous = axes @ vectors[:, ::-1]
        images = images @ vectors[:, ::-1]

        # What random vectors give, apart from the axes, measures the noise. It counts linkage too.
        unexplained = probe_images - axes[:, used] @ (axes[:, used].T @ probe_images)
        base_noise = max(np.mean(unexplained**2), 1e-12 * variance**2)
        # A strong axis has large loadings, which pick up more of it.
        noises = np.sqrt(base_noise * (1 + values[::-1].clip(min=0) / variance))
        smoothed = smoother.smooth(images / noises, min_gains)
        axes, triangle = np.linalg.qr(smoothed.axes)
        squared_errors = (smoothed.freedom / np.maximum(triangle.diagonal() ** 2, 1e-24))[used]

        is_clear = smoothed.evidence[used] > MIN_EVIDENCE
        turns = 1 - np.square(previous[:, used].T @ axes[:, used]).sum(axis=0)
        is_still = turns < np.maximum(TOLERANCE, ERROR_SHARE * rounds * squared_errors)
        converged = bool(np.where(is_clear, is_still, rounds >= PATIENCE).all())
        if converged or rounds == MAX_ROUNDS:
            break
        if rounds >= SPATIAL_ROUNDS:
            min_gains = np.where(smoothed.evidence > MIN_EVIDENCE, MIN_GAIN, SEARCH_GAIN)
        # The axes hold noise that the next product would find again. Onsager's term of approximate message
        # passing takes that out, so that it does not grow into a false signal.
        echo = base_noise / noises * smoothed.freedom * (previous + images / variance)
        images = covariance_times(axes) - echo @ np.linalg.pinv(triangle)

    last = smoother.smooth_residents(images[:, used] / (NOISE_MARGIN * noises[used]))
    # A constant last coordinate makes the weights that reproduce a point sum to one.
    points = np.column_stack([np.linalg.qr(last).Q, np.full(n, n**-0.5)])
    to_ancestry = _fit_simplex(points, squared_errors / n)
    # An axis of noise would be stretched from corner to corner like any other, and so map a false pattern.
    trust = np.append((smoothed.evidence[used] / MIN_EVIDENCE).clip(0, 1) ** 2, 1)
    q = onto_simplex(points * trust @ to_ancestry)
    return Solution(q, onto_simplex(points @ to_ancestry), rounds, converged, int(is_clear.sum()))


def _first_axes(smoother: "Smoother", n: int, width: int) -> tuple[Floats, Floats]:
    """The broadest patterns with a random part, which lets other structure in; and random unit vectors."""
    draws = np.random.default_rng(0).standard_normal((n, width + VECTORS_AT_ONCE))
    draws -= draws.mean(axis=0)
    draws /= np.linalg.norm(draws, axis=0)
    start = 0.3 * draws[:, :width]
    patterns = smoother.patterns[:, :width]
    start[smoother.sites.placed, : patterns.shape[1]] += patterns
    return np.linalg.qr(start).Q, draws[:, width:]


def _fit_simplex(points: Floats, variances: Floats) -> Floats:
    """The matrix that turns points into ancestry. `variances` are a point's errors, on all axes but the last.

    Genotypes cannot say how far beyond the individuals a cluster lies. So its most extreme members are taken
    to be unadmixed, as far as their errors allow.
    """
    # Each corner starts as the point that is farthest from the span of those before it.
    corners = []
    residuals = points.copy()
    for _ in points.T:
        squares = np.square(residuals).sum(axis=1)
        farthest = residuals[squares.argmax()]
        corners.append(points[squares.argmax()])
        residuals -= np.outer(residuals @ farthest, farthest / max(squares.max(), 1e-300))
    to_ancestry: Floats = np.linalg.pinv(np.array(corners))
    for _ in range(CORNER_ROUNDS):
        errors = np.sqrt(variances @ to_ancestry[:-1] ** 2)
        reach = (CORNER_REACH * errors).clip(1e-6, MAX_CORNER_REACH)
        q = points @ to_ancestry
        shortfalls = np.maximum(q.max(axis=0).clip(max=1) - q, 0)
        nearness = np.exp(-0.5 * (shortfalls / reach) ** 2)
        to_ancestry = np.linalg.pinv(nearness.T @ points / nearness.sum(axis=0)[:, None])
    return to_ancestry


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


class Smoother:
    """The patterns of a field, and the candidates for their variances.

    Attributes:
        patterns: Individuals x patterns, orthonormal and centred, the broadest first.
        precisions: Candidates x patterns: one over the variance, relative to that of what no pattern holds.
    """

    def __init__(self, sites: Sites) -> None:
        sizes = sites.sizes
        n_knots = int(np.clip(len(sites.placed) // INDIVIDUALS_PER_KNOT, *KNOT_RANGE))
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
        self.sites = sites
        self.patterns: Floats = patterns[sites.labels]
        self.precisions: Floats = 1 / variances
        self.log_determinants: Floats = np.log(variances).sum(axis=1)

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
