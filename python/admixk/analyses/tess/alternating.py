"""TESS3's alternating projected least squares, with a penalty of a given weight (Caye et al. 2018)."""

from typing import NamedTuple

import numpy as np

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
