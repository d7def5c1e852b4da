"""Least-squares ancestry: TESS3 as published (Caye et al. 2018), or with smoothing estimated from the data.

Without its bounds, alternating least squares is a power iteration for K - 1 axes of the individuals'
covariance. `adapt` smooths those axes in each round, and fits a simplex to them at the end.

An axis is modelled as a smooth field, plus each individual's own departure from it, plus noise of a known
variance. The first two variances maximise the marginal likelihood, and the smoothed axis is the posterior
mean. So clear genotypes, and structure that ignores geography, are left as they are.
The constants were tuned on the worlds of benches/tess_worlds.py, at seeds 0 to 5.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats
from admixk.geo.sites import Sites

# The next four are TESS3's. The graph's bandwidth is this share of the mean distance between individuals.
BANDWIDTH_SHARE = 0.05
MIN_PROPORTION = 1e-5
# The rounds stop when the residual, relative to the norm of X, changes by less than this.
TOLERANCE = 1e-5
MAX_ROUNDS = 200
# Beyond this many sites, neighbours are pooled. Its eigenvectors take about half a second and 100 MB.
MAX_SITES = 1500

# The rest are for estimated smoothing.
# The core multiplies this many vectors at a time, so spare axes up to a multiple of it are free.
VECTORS_AT_ONCE = 4
# An individual's axes are divided by its share of the usual number of calls, but by no less than this.
MIN_CALL_RATE = 0.1
# The rounds stop when each clear axis has turned by a squared sine of less than this.
MIN_TURN = 1e-4
# Weak axes never come to rest. So the tolerance grows each round by this share of an axis's squared error.
ERROR_SHARE = 0.02
# An axis that has not become clear in this many rounds is taken for noise, and is not waited for.
PATIENCE = 10
# The log Bayes factor above which an axis is clear. Unstructured data seldom reach it.
MIN_EVIDENCE = 10
# A corner moves to the mean of the individuals within about this many standard errors of it, or beyond it.
CORNER_REACH = 2
# That reach is at most this much ancestry, and the corners move this many times.
MAX_CORNER_REACH = 0.18
CORNER_ROUNDS = 5

# The field is built on at most this many evenly spread sites.
N_KNOTS = 48
# The eigenvalues of its exponential covariance are raised to this power, which makes it smoother.
POWER = 1.5
# The candidates for the broadest pattern's variance, over that of an individual's departure and noise.
RATIOS = np.geomspace(0.1, 1e6, 36)
# The least share of an individual's departure that is kept. With less, weak structure that ignores
# geography is smoothed away before it can grow.
MIN_GAIN = 0.05
# A resident passes for a migrant with a chance under e to minus this, by Laurent and Massart's bound.
MIGRANT_RARITY = 4

# Folds are fitted until about this many genotypes were hidden. The standard error of a
# difference between two K is then near 0.0003.
ENOUGH_HIDDEN = 100_000
CROSS_VALIDATION = {"k": pl.Int64, "cv_error": pl.Float64, "standard_error": pl.Float64}


class Solution(NamedTuple):
    """A fit at one K.

    Attributes:
        basis: The ancestry on which X is regressed to give G.
        n_clear_axes: With estimated smoothing, how many of the K - 1 axes stand out from noise.
        residual: With given smoothing, the root mean square of X - QG.
    """

    q: Floats
    basis: Floats
    rounds: int
    converged: bool
    n_clear_axes: int | None = None
    residual: float | None = None


# Fits the data at a K.
Solver = Callable[[_core.LeastSquares, int], Solution]


class Laplacian:
    """The eigenvectors of the Laplacian of the individuals' graph, without any N x N matrix.

    Individuals at one site have the same neighbours. So an eigenvector is either constant within each site,
    or a contrast within one site, whose eigenvalue is that site's degree.

    Attributes:
        largest: The largest eigenvalue.
        vectors: Sites x eigenvectors of the first kind, with the value of each individual there.
    """

    def __init__(self, sites: Sites) -> None:
        self.sites = sites.pooled(MAX_SITES)
        sizes = self.sites.sizes
        distances = self.sites.distances(self.sites.points)
        bandwidth = BANDWIDTH_SHARE * float(sizes @ distances @ sizes / sizes.sum() ** 2)
        weights = np.exp(-((distances / bandwidth) ** 2))
        self.degrees: Floats = weights @ sizes.astype(float)
        roots = np.sqrt(sizes)
        values, vectors = np.linalg.eigh(np.diag(self.degrees) - weights * np.outer(roots, roots))
        self.values = values.clip(min=0)
        self.vectors = vectors / roots[:, None]
        self.largest = float(self.degrees[sizes > 1].max(initial=self.values[-1]))

    def solve(self, right: Floats, shifts: Floats, penalty: float) -> Floats:
        """Solve (shift + penalty x Laplacian) x = right, for each column with its own shift."""
        sites = self.sites
        sums = sites.sums(right)
        between = self.vectors @ (self.vectors.T @ sums / (shifts + penalty * self.values[:, None]))
        contrasts = right[sites.placed] - (sums / sites.sizes[:, None])[sites.labels]
        within = contrasts / (shifts + penalty * self.degrees[sites.labels, None])
        # An individual without coordinates has no neighbours.
        solved = right / shifts
        solved[sites.placed] = between[sites.labels] + within
        return solved


def weights_of(q: Floats) -> Floats:
    """Q (Q'Q)^-1, which turns X into G. The ridge keeps it finite if a cluster is empty or has a twin."""
    return np.asarray(np.linalg.solve(q.T @ q + 1e-9 * np.eye(q.shape[1]), q.T).T, float)


def onto_simplex(q: Floats) -> Floats:
    floored = np.maximum(q, MIN_PROPORTION)
    proportions: Floats = floored / floored.sum(axis=1, keepdims=True)
    return proportions


def alternate(laplacian: Laplacian, smoothing: float, data: _core.LeastSquares, q: Floats) -> Solution:
    """Fit from the start `q`."""
    n, k = q.shape
    n_columns, squared_means = data.columns()
    squared_norm = data.totals()[:, 1].sum() + n * squared_means
    # The weight of tr(Q' Laplacian Q). It is zero if nobody has a neighbour, up to rounding.
    penalty = smoothing * n_columns / (k * laplacian.largest) if laplacian.largest > 1e-12 else 0.0
    previous = np.inf
    for rounds in range(1, MAX_ROUNDS + 1):  # noqa: B007
        basis = q
        with_calls, with_itself = data.products(weights_of(basis))
        # In the eigenvectors of GG', the clusters part into K separate systems.
        shifts, rotation = np.linalg.eigh(with_itself)
        shifts = shifts.clip(min=1e-10 * shifts[-1])
        q = onto_simplex(laplacian.solve(with_calls @ rotation, shifts, penalty) @ rotation.T)
        squares = max(squared_norm - 2 * np.sum(q * with_calls) + np.sum(q.T @ q * with_itself), 0)
        relative = np.sqrt(squares / squared_norm)
        converged = bool(abs(relative - previous) < TOLERANCE)
        if converged:
            break
        previous = relative
    return Solution(q, basis, rounds, converged, residual=float(np.sqrt(squares / (n * n_columns))))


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
    draws = np.random.default_rng(0).standard_normal((n, width + VECTORS_AT_ONCE))
    draws -= draws.mean(axis=0)
    axes, probes = np.hsplit(draws / np.linalg.norm(draws, axis=0), [width])
    # The start is the broadest patterns, with a random part that lets other structure in.
    patterns = smoother.patterns[:, :width]
    axes[smoother.sites.placed, : patterns.shape[1]] += 3 * patterns
    axes = np.linalg.qr(axes).Q
    images, probe_images = np.hsplit(covariance_times(np.hstack([axes, probes])), [width])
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
        smoothed = smoother.smooth(images / noises)
        axes, triangle = np.linalg.qr(smoothed.axes)
        squared_errors = (smoothed.freedom / np.maximum(triangle.diagonal() ** 2, 1e-24))[used]

        is_clear = smoothed.evidence[used] > MIN_EVIDENCE
        turns = 1 - np.square(previous[:, used].T @ axes[:, used]).sum(axis=0)
        is_still = turns < np.maximum(MIN_TURN, ERROR_SHARE * rounds * squared_errors)
        converged = bool(np.where(is_clear, is_still, rounds >= PATIENCE).all())
        if converged or rounds == MAX_ROUNDS:
            break
        # The axes hold noise that the next product would find again. Onsager's term of approximate message
        # passing takes that out, so that it does not grow into a false signal.
        echo = base_noise / noises * smoothed.freedom * (previous + images / variance)
        images = covariance_times(axes) - echo @ np.linalg.pinv(triangle)

    last = smoother.smooth_residents(images[:, used] / noises[used])
    # A constant last coordinate makes the weights that reproduce a point sum to one.
    points = np.column_stack([np.linalg.qr(last).Q, np.full(n, n**-0.5)])
    to_ancestry = _fit_simplex(points, squared_errors / n)
    # An axis of noise would be stretched from corner to corner like any other, and so map a false pattern.
    q = onto_simplex(points * np.append(is_clear, True) @ to_ancestry)
    return Solution(q, onto_simplex(points @ to_ancestry), rounds, converged, int(is_clear.sum()))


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
        knots, _ = sites.spread_out(N_KNOTS)
        distances = sites.distances(sites.points[knots])
        covariances = np.exp(-distances / distances.max())
        # Nyström's approximation, which is exact if every site is a knot. The ridge is for twin sites.
        root = np.linalg.cholesky(covariances[:, knots] + 1e-8 * np.eye(len(knots)))
        features = np.linalg.inv(root) @ covariances
        features -= (features @ sizes / sizes.sum())[:, None]
        values, vectors = np.linalg.eigh(features * sizes @ features.T)
        kept = np.flatnonzero(values > 1e-9 * values[-1])[::-1]
        patterns = features.T @ (vectors[:, kept] / np.sqrt(values[kept]))
        variances = 1 + np.outer(RATIOS, (values[kept] / values[-1]) ** POWER)
        self.sites = sites
        self.patterns: Floats = patterns[sites.labels]
        self.precisions: Floats = 1 / variances
        self.log_determinants: Floats = np.log(variances).sum(axis=1)

    def smooth(self, axes: Floats) -> Smoothed:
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

        own_gain = np.maximum(1 - 1 / variance, MIN_GAIN)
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


def solver(sites: Sites, smoothing: float | None, start: Floats | None) -> Solver:
    """Without a `start`, TESS3 starts from the fit whose smoothing is estimated."""
    adaptive = partial(adapt, Smoother(sites))
    if smoothing is None:
        return adaptive
    published = partial(alternate, Laplacian(sites), smoothing)
    return lambda data, k: published(data, adaptive(data, k).basis if start is None else start)


def cross_validate(solve: Solver, folds: Iterable[_core.LeastSquares], ks: list[int], n: int) -> pl.DataFrame:
    """A row per K: the mean cross-entropy of hidden calls, and the error of its excess over the least."""
    losses = np.zeros((len(ks), n))
    n_hidden = np.zeros(n)
    for data in folds:
        for at, k in enumerate(ks):
            solution = solve(data, k)
            loss, count = data.score(weights_of(solution.basis), solution.q).T
            losses[at] += loss
        n_hidden += count
        if n_hidden.sum() >= ENOUGH_HIDDEN:
            break
    total = n_hidden.sum()
    errors = losses.sum(axis=1) / total
    # Individuals are the units, since one's calls are not independent.
    best = errors.argmin()
    departures = losses - losses[best] - np.outer(errors - errors[best], n_hidden)
    standard_errors = np.sqrt(np.square(departures).sum(axis=1)) / total
    return pl.DataFrame([ks, errors, standard_errors], CROSS_VALIDATION, orient="col")


def choose_k(table: pl.DataFrame) -> int:
    """The smallest K whose error is within two standard errors of the least."""
    ks, errors, standard_errors = table.to_numpy().T
    # The margin is for values of K that differ only by rounding.
    return int(ks[errors <= errors.min() + 2 * standard_errors + 1e-6].min())
