"""The model of FEEMS: the genetic distances between sampled nodes, and the fits of a graph to them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from admixk import _core
from admixk.analyses.migration.graph import Graph
from admixk.arrays import Floats, Indices
from admixk.errors import AdmixkError, counted, listing
from admixk.notes import Note

# The model takes all distances to be equally sure. So a node is left out if it has calls at less than this
# share of the loci that is usual for a node: its distances would be three times as noisy.
MIN_CALLED_SHARE = 0.1
# Directions with less than this share of the largest variance are rounding error.
MIN_EIGENVALUE = 1e-12
# The penalty on the differences between nodes' variances, which FEEMS calls lambda_q. It is weak, so as to
# leave each sampled node's variance to the data.
VARIANCE_SMOOTHING = 1.0
# A fit ends when its steps gain less than this in deviance, for each locus and sampled node. On the poplars
# of FEEMS, that leaves the objective within 0.01 of the best known.
TOLERANCE = 1e-9
# The same for fits that only give errors. They take a third of the steps, and lead to the same choices.
TRIAL_TOLERANCE = 1e-5
# The penalty needs the constant fit's two values more exactly, and they are cheap.
CONSTANT_TOLERANCE = 1e-14
# Under strong structure the constant fit's variance runs to zero, from where nodes' own could not move.
# This is a fiftieth of a diploid's sampling variance.
MIN_VARIANCE = 0.01
# With little smoothing there are many optima. On those poplars, the core's long steps end at worse ones than
# FEEMS does, unless this many plain steps come first.
N_PLAIN_STEPS = 50
# FEEMS's bound on the logarithms.
MAX_LOG = 20


@dataclass(frozen=True)
class Observed:
    """The data, as the model sees them.

    Attributes:
        nodes: Those that have samples.
        individuals: The number at each.
        sizes: The same in diploids that are called, as a harmonic mean over loci.
        distances: Mean squared differences of standardised frequencies, over the loci that a pair shares.
        n_loci: Those that vary. Each counts its alleles less one.
        halves: The same nodes at the first and at the second half of the loci, if some vary in each.
    """

    nodes: Indices
    individuals: Indices
    sizes: Floats
    distances: Floats
    n_loci: float
    notes: list[Note]
    halves: list["Observed"]

    @staticmethod
    def of(calls: _core.Calls, homes: Indices, ids: pl.Series, threads: int) -> "Observed":
        """`homes` has each individual's node."""
        nodes, labels, individuals = np.unique(homes, return_inverse=True, return_counts=True)
        # Linked loci are neighbours, so they stay in one half.
        parts = [part.tolist() for part in np.array_split(np.arange(calls.n_loci), 2) if len(part)]
        sums = [_core.group_distances(calls.select_loci(part), labels.tolist(), threads) for part in parts]
        squares, shared, reciprocal_copies, n_loci = (
            np.sum(each, axis=0) for each in zip(*sums, strict=True)
        )
        if not squares.any():
            raise AdmixkError("No locus differs between the sites, so there are no distances to fit.")
        notes: list[Note] = []
        n_called = shared.diagonal()
        usual = np.median(n_called[n_called > 0])
        is_kept = n_called >= MIN_CALLED_SHARE * usual
        if not is_kept.all():
            left_out = ids.filter(~is_kept[labels])
            text = (
                f"The migration surface leaves out {counted(len(left_out), 'individual')} with too few calls"
                f" to measure distances: {listing(left_out)}."
            )
            notes.append(Note("poorly_called", text))
        sizes = n_called[is_kept] / reciprocal_copies[is_kept] / 2

        kept = np.ix_(is_kept, is_kept)
        # Two nodes that are barely kept share this many loci.
        min_shared = MIN_CALLED_SHARE**2 * usual
        is_known = shared[kept] >= min_shared
        distances = np.where(is_known, squares[kept] / shared[kept].clip(min=1), 0)
        if not is_known.all():
            n_pairs = int((~is_known).sum()) // 2
            text = (
                f"{counted(n_pairs, 'pair')} of sampled nodes share too few loci for a distance, so the"
                " migration surface gives them the mean of their other distances."
            )
            notes.append(Note("no_shared_loci", text))
            means = distances.sum(axis=1) / (is_known.sum(axis=1) - 1).clip(min=1)
            distances = np.where(is_known, distances, (means[:, None] + means) / 2)
        whole = Observed(nodes[is_kept], individuals[is_kept], sizes, distances, float(n_loci), notes, [])

        halves = []
        for squares, shared, _, n_loci in sums:
            # A pair whose loci are all in the other half keeps its distance from those.
            in_half = np.where(
                shared[kept] > min_shared / 2, squares[kept] / shared[kept].clip(min=1), distances
            )
            if squares[kept].any():
                halves.append(replace(whole, distances=in_half, n_loci=n_loci))
        return replace(whole, halves=halves if len(halves) == 2 else [])

    def root(self) -> Floats:
        """Points that have these distances, by classical scaling: their products are the covariance.

        With missing calls there may be no such points, and these are the nearest.
        """
        centred = self.distances - self.distances.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        values, vectors = _core.eigenpairs(-centred / 2, len(centred))
        rank = int((np.array(values) > MIN_EIGENVALUE * values[0]).sum())
        root: Floats = vectors[:, :rank] * np.sqrt(values[:rank])
        return root


class Model:
    """The likelihood of a graph's weights, and its constant fit.

    A fit's `values` are the edges' weights and then the nodes' variances, which `split` takes apart.
    """

    def __init__(self, graph: Graph, observed: Observed, threads: int) -> None:
        self.observed = observed
        self.graph = graph
        self._n_edges = len(graph.edges)
        self.threads = threads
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
        tolerance: float | None = TRIAL_TOLERANCE,
    ) -> list[_core.MigrationFit]:
        """A fit from each start: its values, and the samples it hides. With no tolerance, none moves."""
        penalty = self.weight, self.variance, smoothing, VARIANCE_SMOOTHING if node_variances else None
        threads = min(self.threads, len(starts))
        return self._core.fit(starts, penalty, tolerance and tolerance * self._scale, threads)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """The weights, and the variances in the graph's own order of nodes."""
        return values[: self._n_edges], values[self._n_edges :][self._ranks]

    def resistances(self, values: Floats) -> Floats:
        """The effective resistance between each pair of sampled nodes."""
        return self.graph.resistances(values[: self._n_edges], self.observed.nodes)

    def distances(self, values: Floats) -> Floats:
        """The expected genetic distances: the resistance, and the variance of each node's sample."""
        _, variances = self.split(values)
        noise = variances[self.observed.nodes] / self.observed.sizes
        distances: Floats = self.resistances(values) + noise + noise[:, None]
        np.fill_diagonal(distances, 0)
        return distances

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
        with suppress(AdmixkError):
            minimize(
                objective, np.zeros(n_free), jac=True, method="L-BFGS-B", options={"maxiter": N_PLAIN_STEPS}
            )
        return best
