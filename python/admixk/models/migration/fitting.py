"""Fits of the weights of a graph's edges."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from admixk import _core
from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.models.migration.graph import Graph
from admixk.models.migration.observed import Observed
from admixk.models.numerics import one_blas_thread

# The penalty on the differences between nodes' variances, which FEEMS calls lambda_q. A judgement: it leaves
# each sampled node's variance to the data.
VARIANCE_SMOOTHING = 1.0
# A fit ends when its steps gain less than this in deviance, for each locus and sampled node. On the poplars
# of FEEMS, that leaves the objective within 0.01 of the best known.
TOLERANCE = 1e-9
# As `TOLERANCE`, for fits that only give errors. A judgement: a third of the steps, and the same choices.
FOLD_TOLERANCE = 1e-5
# The penalty needs the constant fit's two values more exactly, and they are cheap.
CONSTANT_TOLERANCE = 1e-14
# Under strong structure the constant fit's variance runs to zero, from where nodes' own could not move.
# A judgement: this is a fiftieth of a diploid's sampling variance.
MIN_VARIANCE = 0.01
# With little smoothing there are many optima. On those poplars, the core's long steps end at worse ones than
# FEEMS does, unless this many plain steps come first.
N_PLAIN_STEPS = 50
# FEEMS's bound on the logarithms.
MAX_LOG = 20


class Model:
    """The likelihood of a graph's weights, and its constant fit.

    A fit's `values` are the edges' weights and then the nodes' variances, which `split` takes apart.
    """

    def __init__(self, graph: Graph, observed: Observed, threads: int) -> None:
        self.observed = observed
        self.graph = graph
        self._n_edges = len(graph.edges)
        self._threads = threads
        self._ranks = graph.ranks()
        self._core = _core.MigrationModel(
            self._ranks[graph.edges].tolist(),
            self._ranks[observed.nodes].tolist(),
            observed.sizes.tolist(),
            observed.root(),
            observed.n_loci,
        )
        self._scale = observed.n_loci * len(observed.nodes)
        # A lattice's resistances are about one over its weight, and a diploid's sampling variance is a half.
        guess = 2 / observed.distances.mean(), 0.5
        self.weight, variance = self._core.fit_constant(guess, CONSTANT_TOLERANCE * self._scale)
        self.variance = max(variance, MIN_VARIANCE)
        self.constant: Floats = np.repeat([self.weight, self.variance], [self._n_edges, graph.n_nodes])

    def fit(self, smoothing: float, node_variances: bool) -> _core.MigrationFit:
        """The fit to all samples."""
        start = self._plain_steps(smoothing, node_variances)
        (fit,) = self.fit_each([(start, [])], smoothing, node_variances, TOLERANCE)
        return fit

    def fit_each(
        self,
        starts: Sequence[tuple[Floats, Sequence[int]]],
        smoothing: float,
        node_variances: bool,
        tolerance: float | None,
    ) -> list[_core.MigrationFit]:
        """A fit from each start: its values, and the samples it hides. With no tolerance, none moves."""
        penalty = self.weight, self.variance, smoothing, VARIANCE_SMOOTHING if node_variances else None
        threads = min(self._threads, len(starts))
        return self._core.fit(starts, penalty, tolerance and tolerance * self._scale, threads)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """The weights, and the variances in the graph's own order of nodes."""
        return values[: self._n_edges], values[self._n_edges :][self._ranks]

    def resistances(self, values: Floats) -> Floats:
        """The effective resistance between each pair of sampled nodes."""
        return self.graph.resistances(values[: self._n_edges], self.observed.nodes)

    def _plain_steps(self, smoothing: float, node_variances: bool) -> Floats:
        """The values after some steps of plain L-BFGS on their logarithms, from the constant fit."""
        from scipy.optimize import minimize

        n_free = len(self.constant) if node_variances else self._n_edges
        lowest, best = np.inf, self.constant

        def objective(logarithms: Floats) -> tuple[float, Floats]:
            nonlocal lowest, best
            values = self.constant.copy()
            values[:n_free] *= np.exp(logarithms.clip(-MAX_LOG, MAX_LOG))
            (fit,) = self.fit_each([(values, [])], smoothing, node_variances, None)
            if fit.objective < lowest:
                lowest, best = fit.objective, values
            return fit.objective, fit.gradient * values[:n_free]

        # A step may reach weights that are too extreme to compute with. The best so far is then the start.
        with suppress(AdmixkError), one_blas_thread():
            minimize(
                objective, np.zeros(n_free), jac=True, method="L-BFGS-B", options={"maxiter": N_PLAIN_STEPS}
            )
        return best
